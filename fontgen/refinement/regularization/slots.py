"""The closed ends of slots: narrow gaps between two edges along the x axis.

A slot is only two or three pixels of the model's output wide, so its end is traced as round,
pointed or square at random.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from fontgen.outlines.geometry import Points
from fontgen.outlines.segments import CHORD_COUNT, Segments
from fontgen.refinement.regularization.edges import Edges

MAX_SLOT_WIDTH = 45.0
_MAX_KEY_SLOT_WIDTH = 150.0
"""Key glyphs may have no slots, but their wider counters show the same corners."""
_MAX_END_SEGMENT_COUNT = 5
_MIN_ROUND_TURN, _MIN_ROUND_CHORD = 0.7, 60.0
"""In radians and font units, for a curve on the outside of a round stroke."""
_MAX_ROUND_STROKE_WIDTH = 220.0


def compute_square_slot_fraction(
    key_glyphs: Sequence[Segments], edges_by_glyph: Sequence[Edges]
) -> float:
    """Return the fraction of the key glyphs' slots that end in one line, or 0 if there are none."""
    is_square = [
        len(indices) == 1 and glyph.is_line[indices[0]]
        for glyph, edges in zip(key_glyphs, edges_by_glyph, strict=True)
        for indices in _find_slot_ends(glyph, edges, _MAX_KEY_SLOT_WIDTH)
    ]
    return sum(is_square) / max(len(is_square), 1)


def is_in_round_stroke(segments: Segments, points: Points) -> bool:
    """Return whether a round stroke, such as a hangul ieung, is near enough to enclose `points`."""
    is_round = (segments.turns > _MIN_ROUND_TURN) & (abs(segments.chords) > _MIN_ROUND_CHORD)
    distances = abs(segments.sample()[is_round, CHORD_COUNT // 2, None] - points.ravel())
    return bool((distances < _MAX_ROUND_STROKE_WIDTH).any())


def square_slot_ends(segments: Segments, edges: Edges, is_kept: NDArray[np.bool_]) -> None:
    """Replace each slot end by a perpendicular line that preserves the slot's area, in place.

    The segments that become redundant are marked in `is_kept`.
    """
    controls = segments.controls
    for indices in _find_slot_ends(segments, edges, MAX_SLOT_WIDTH):
        if len(indices) == 1 and segments.is_line[indices[0]]:
            continue
        samples = segments.sample()[indices].ravel()
        if is_in_round_stroke(segments, samples):
            continue
        x = np.trapezoid(samples.real, samples.imag) / (samples[-1] - samples[0]).imag
        controls.real[[indices[0], segments.next_indices[indices[-1]]], 0] = x
        segments.is_line[indices[0]], is_kept[indices[1:]] = True, False


def _find_slot_ends(segments: Segments, edges: Edges, max_width: float) -> Iterator[list[int]]:
    """Yield the indices of the segments that lead from one side of a slot to the other."""
    next_indices, nodes = segments.next_indices.tolist(), segments.controls[:, 0].tolist()
    signs = edges["sign"].tolist()
    sign_by_first = dict(zip(edges["first"].tolist(), signs, strict=True))
    for last, sign in zip(edges["last"].tolist(), signs, strict=True):
        indices = [next_indices[last]]
        while (after := next_indices[indices[-1]]) not in sign_by_first:
            indices.append(after)
            if len(indices) > _MAX_END_SEGMENT_COUNT:
                break
        else:
            start = nodes[indices[0]]
            width = sign * (start - nodes[after]).imag
            if (
                sign_by_first[after] == -sign
                and 2 < width <= max_width
                and all(
                    abs((nodes[index] - start).real) <= 15 + width / 2
                    and -2 <= sign * (start - nodes[index]).imag <= width + 2
                    for index in (*indices, after)
                )
            ):
                yield indices
