"""Recognition of edges that are near the x axis, but tilted or curved by design."""

import numpy as np

from fontgen.outlines.segments import Segments
from fontgen.refinement.regularization.edges import MIN_LONG_LINE_LENGTH, Edges

_MIN_DELIBERATE_SLOPE = 0.035
"""A stroke is tilted by design if both of its sides have at least this slope, which is 2°."""
_MIN_CONTINUED_SLOPE = 0.01
"""A lower slope suffices if the stroke continues, beyond a crossing, at the deliberate slope."""
_MAX_CROSSING_WIDTH, _MAX_CONTINUATION_STEP = 200.0, 12.0
_MAX_UNPAIRED_DEVIATION = 3.0
"""A part of a curve that deviates more is straightened only if the other side of the stroke is."""
_MAX_RELATIVE_DEVIATION = 0.35
"""Straightening one side of a stroke by more than this fraction of its width would deform it."""


def drop_deliberate_edges(segments: Segments, edges: Edges) -> Edges:
    """Return the `edges` that may be straightened, with their neighbor indices updated."""
    indices = [
        index
        for index in (edges["deviation"] > 2).nonzero()[0].tolist()
        if _is_tilted(segments, edges[index]) or _is_curved(edges[index])
    ]
    if not indices:
        return edges
    # The extra element maps the index -1 to itself.
    is_kept = np.ones(len(edges) + 1, np.bool_)
    is_kept[[*indices, -1]] = False
    new_indices = np.where(is_kept, is_kept.cumsum() - 1, -1)
    edges = edges[is_kept[:-1]]
    for name in ("stem_neighbors", "gap_neighbors"):
        edges[name] = new_indices[edges[name]]
    return edges


def _is_curved(edge: np.void) -> bool:
    return edge["deviation"] > 2 + _MAX_RELATIVE_DEVIATION * edge["thickness"] or (
        edge["is_part_of_curve"]
        and edge["deviation"] > _MAX_UNPAIRED_DEVIATION
        and edge["stem_neighbors"].max() < 0
    )


def _is_tilted(segments: Segments, edge: np.void) -> bool:
    direction = 1 if edge["slope"] > 0 else -1
    stroke_slope = min(direction * edge["slope"], direction * edge["opposite_slope"])
    if stroke_slope < _MIN_CONTINUED_SLOPE or edge["x_max"] - edge["x_min"] < MIN_LONG_LINE_LENGTH:
        return False
    if stroke_slope > _MIN_DELIBERATE_SLOPE:
        return True

    start, end = segments.controls[edge["first"], 0], segments.controls[edge["last"], 3]
    chords, axis = segments.chords * edge["sign"], (end - start) / abs(end - start)
    is_tilted = (chords.real > 50) & (direction * chords.imag > _MIN_DELIBERATE_SLOPE * chords.real)
    controls = segments.controls[is_tilted & (abs(chords.imag) < 0.2 * chords.real)]
    gaps = np.concatenate([controls[:, 0] - end, start - controls[:, 3]]) / axis
    is_adjacent = (gaps.real > 0) & (gaps.real < _MAX_CROSSING_WIDTH)
    return bool((is_adjacent & (abs(gaps.imag) < _MAX_CONTINUATION_STEP)).any())
