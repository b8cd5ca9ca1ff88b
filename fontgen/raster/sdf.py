"""Conversion of a glyph's coverage to a signed distance field (SDF)."""

import numpy as np
from fontTools.misc.transform import Transform
from numba import njit
from numpy.typing import NDArray
from PIL import Image

from fontgen.cell import CANVAS_SIZE, FIELD_TO_FONT, SDF, SDF_MAX_DISTANCE, SDF_RESOLUTION
from fontgen.em import EM
from fontgen.jit import enable_disk_cache

SUPERSAMPLED_RESOLUTION = 2 * SDF_RESOLUTION
"""Width and height, in pixels, of the bitmap that an SDF is computed from."""
FONT_TO_SUPERSAMPLED = (
    Transform().scale(SUPERSAMPLED_RESOLUTION / SDF_RESOLUTION).transform(FIELD_TO_FONT.inverse())
)
"""Maps font units (y up) to the pixel coordinates of that bitmap (y down)."""

_PADDING = 8
"""SDF pixels on each side of the distance buffer, so that updates need no bounds checks."""
_PADDED_RESOLUTION = SDF_RESOLUTION + 2 * _PADDING


def convert_coverage_to_sdf(coverage: NDArray[np.float32]) -> SDF:
    """Return the SDF of a square image of the em box, with coverage from 0 to 1."""
    margin = len(coverage) * (CANVAS_SIZE - EM) / (2 * EM)
    padding = int(margin) + 1
    start, stop = padding - margin, padding + len(coverage) + margin
    canvas = Image.fromarray(np.pad(coverage, padding)).resize(
        (SUPERSAMPLED_RESOLUTION, SUPERSAMPLED_RESOLUTION),
        Image.Resampling.BICUBIC,
        (start, start, stop, stop),
    )
    return compute_sdf((np.asarray(canvas).clip(0, 1) * 255).round().astype(np.uint8))


@enable_disk_cache
@njit(nogil=True, fastmath=True)
def compute_sdf(bitmap: NDArray[np.uint8]) -> SDF:
    """Return the SDF of an anti-aliased bitmap of the canvas, with coverage from 0 to 255.

    `bitmap` has shape (SUPERSAMPLED_RESOLUTION, SUPERSAMPLED_RESOLUTION). Marching squares locates
    the edge with subpixel precision. A distance transform of the thresholded bitmap would alias
    every slanted stroke, and takes ten times as long.
    """
    squared_distances = np.full(
        _PADDED_RESOLUTION * _PADDED_RESOLUTION, SDF_MAX_DISTANCE * SDF_MAX_DISTANCE, np.float32
    )
    xs, ys = np.empty(4, np.float32), np.empty(4, np.float32)
    for row in range(SUPERSAMPLED_RESOLUTION - 1):
        for column in range(SUPERSAMPLED_RESOLUTION - 1):
            a, b = bitmap[row, column], bitmap[row, column + 1]
            c, d = bitmap[row + 1, column], bitmap[row + 1, column + 1]
            # The high bit is set inside the glyph, so no edge passes if all four corners agree.
            if (a & b & c & d & 128) == ((a | b | c | d) & 128):
                continue
            crossing_count = 0
            for start_value, end_value, x, y, dx, dy in (
                (a, b, 0, 0, 1, 0),
                (a, c, 0, 0, 0, 1),
                (b, d, 1, 0, 0, 1),
                (c, d, 0, 1, 1, 0),
            ):
                if (start_value ^ end_value) & 128:
                    fraction = (127.5 - start_value) / (float(end_value) - start_value)
                    xs[crossing_count] = (column + x + dx * fraction - 0.5) / 2
                    ys[crossing_count] = (row + y + dy * fraction - 0.5) / 2
                    crossing_count += 1
            for i in range(0, crossing_count, 2):
                _update_distances(squared_distances, xs[i], ys[i], xs[i + 1], ys[i + 1])
    sdf = np.empty((SDF_RESOLUTION, SDF_RESOLUTION), np.float32)
    for row in range(SDF_RESOLUTION):
        for column in range(SDF_RESOLUTION):
            y, x = 2 * row, 2 * column
            total = int(bitmap[y, x]) + bitmap[y, x + 1] + bitmap[y + 1, x] + bitmap[y + 1, x + 1]
            index = (row + _PADDING) * _PADDED_RESOLUTION + column + _PADDING
            distance = np.sqrt(squared_distances[index])
            sdf[row, column] = distance if total > 510 else -distance
    return sdf


@enable_disk_cache
@njit(nogil=True, fastmath=True)
def _update_distances(
    squared_distances: NDArray[np.float32],
    x0: np.float32,
    y0: np.float32,
    x1: np.float32,
    y1: np.float32,
) -> None:
    """Lower `squared_distances` near the edge segment from (x0, y0) to (x1, y1), in SDF pixels.

    `squared_distances` is a flattened square buffer with `_PADDING` pixels on each side.
    """
    dx, dy = x1 - x0, y1 - y0
    inverse_squared_length = np.float32(1) / (dx * dx + dy * dy + np.float32(1e-9))
    left, top = int(x0 + 1) - 8, int(y0 + 1) - 7
    for row in range(top, top + 14):
        y = np.float32(row) - y0
        # Unsigned indices and float32 throughout let the compiler vectorize the inner loop.
        start = np.uint64((row + _PADDING) * _PADDED_RESOLUTION + left + _PADDING)
        for offset in range(16):
            x = np.float32(left + offset) - x0
            t = min(max((x * dx + y * dy) * inverse_squared_length, np.float32(0)), np.float32(1))
            normal_x, normal_y = x - t * dx, y - t * dy
            index = start + np.uint64(offset)
            squared_distances[index] = min(
                squared_distances[index], normal_x * normal_x + normal_y * normal_y
            )
