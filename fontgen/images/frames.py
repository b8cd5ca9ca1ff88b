"""Detection of a uniform frame on the edges of an image, such as a screenshot's."""

import numpy as np

from fontgen.images.decoding import GrayImage

_MAX_FRAME_RATIO = 0.3
_MIN_STEP = 0.04


def trim_frame(gray: GrayImage) -> tuple[GrayImage, int] | None:
    """Return `gray` without its frame, and the frame's greatest width, or None if it has none.

    The frame may be on any of the sides. The enclosure of a tightly cropped 国 also qualifies.
    """
    top, right, bottom, left = (_measure_frame(np.rot90(gray, turns)) for turns in range(4))
    if not (width := max(top, right, bottom, left)):
        return None
    return gray[top : gray.shape[0] - bottom, left : gray.shape[1] - right], width


def _measure_frame(gray: GrayImage) -> int:
    """Return the number of leading rows that are uniform and differ from the background."""
    height, width = gray.shape
    # The outer columns are left out, because they may belong to the adjacent sides.
    rows = gray[: int(_MAX_FRAME_RATIO * height) + 1, width // 8 : width - width // 8]
    if np.ptp(gray[0]) > 0.25:
        return 0
    rows = rows[:, :: 1 + width // 128]
    low, median, high = np.percentile(rows, [3, 50, 97], axis=1)
    is_uniform = high - low < 0.12
    # A frame may have several layers, such as a border and its shadow, or a blurred inner edge.
    uniform_count = int(np.argmin(np.append(is_uniform, False)))
    is_step = np.abs(np.diff(median[: uniform_count + 1])) > _MIN_STEP
    if uniform_count < len(rows) and (high - low)[uniform_count] > 0.12:
        # A step into the first non-uniform row counts only if most of that row takes part in it.
        deviations = np.abs(rows[uniform_count] - median[uniform_count])
        is_step[uniform_count - 1 :] &= np.mean(deviations < 0.12) > 0.9
    steps = np.flatnonzero(is_step)
    if not len(steps) or abs(median[steps[-1] + 1] - median[0]) < _MIN_STEP:
        return 0
    return int(steps[-1]) + 1
