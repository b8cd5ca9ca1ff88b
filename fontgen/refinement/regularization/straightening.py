"""Replacement of edges by lines that are exactly parallel to the x axis."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from fontgen.jit import jit_entry
from fontgen.outlines.geometry import Points, norm
from fontgen.outlines.segments import Segments
from fontgen.refinement.regularization.edges import Edges
from fontgen.refinement.regularization.slots import square_slot_ends

_INFLUENCE_LENGTH = 150.0
"""The distance along the contour, in font units, over which an edge's displacement decays."""
_MAX_SMOOTH_SLOPE = 0.15
"""A handle next to an edge is made parallel to it if its slope is lower."""


def straighten_edges(
    segments: Segments, edges: Edges, offsets: list[float], squares_slots: bool
) -> Segments:
    """Return `segments` with each edge replaced by one line at its y coordinate in `offsets`.

    Nearby points follow, so that terminals and corners keep their shape.
    """
    moved = replace(segments, controls=segments.controls.copy(), is_line=segments.is_line.copy())
    is_kept = np.ones(len(moved.is_line), np.bool_)
    _move_edges(
        moved.controls,
        moved.is_line,
        moved.next_indices,
        moved.previous_indices,
        edges,
        np.array(offsets, np.float64),
        np.full(len(is_kept), np.nan),
        np.zeros(len(is_kept)),
        is_kept,
    )
    if squares_slots:
        square_slot_ends(moved, edges, is_kept)
    return _merge_collinear_lines(moved.select(is_kept))


def _merge_collinear_lines(segments: Segments) -> Segments:
    """Remove the points that are left between two edges after they have moved onto one line."""
    is_on_axis = segments.is_line & (abs(segments.chords.imag) < 1e-6)
    is_redundant = is_on_axis & is_on_axis[segments.previous_indices]
    if not is_redundant.any():
        return segments
    # A contour without height would have no segment left.
    kept_counts = np.add.reduceat(~is_redundant, [0, *segments.ends[:-1]])
    return segments.select(~is_redundant) if kept_counts.min() > 1 else segments


@jit_entry
def _move_edges(
    controls: Points,
    is_line: NDArray[np.bool_],
    next_indices: NDArray[np.int64],
    previous_indices: NDArray[np.int64],
    edges: Edges,
    offsets: NDArray[np.float64],
    edge_shifts: NDArray[np.float64],
    shifts: NDArray[np.float64],
    is_kept: NDArray[np.bool_],
) -> None:
    """Update `controls`, `is_line` and `is_kept` in place.

    `edge_shifts` and `shifts` are work arrays for the displacement of each segment's start. The
    former stays NaN for a point that is on no edge.
    """
    for k in range(len(edges)):
        edge = edges[k]
        index, before, after = edge.first, previous_indices[edge.first], next_indices[edge.last]
        is_line[index] = True
        while index != after:
            edge_shifts[index] = offsets[k] - controls[index, 0].imag
            is_kept[index] = index == edge.first
            index = next_indices[index]
        edge_shifts[after] = offsets[k] - controls[after, 0].imag
        for index, handle, node, sign in ((before, 2, 3, -edge.sign), (after, 1, 0, edge.sign)):
            tangent = controls[index, handle] - controls[index, node]
            if abs(tangent.imag) < _MAX_SMOOTH_SLOPE * tangent.real * sign:
                controls[index, handle] -= 1j * tangent.imag

    for index in range(len(shifts)):
        if not np.isnan(edge_shifts[index]):
            shifts[index] = edge_shifts[index]
            continue
        # The constant term ends the search on a contour that has neither edges nor length.
        before, after, before_distance, after_distance = index, index, 0.0, 0.0
        while np.isnan(edge_shifts[before]) and before_distance < _INFLUENCE_LENGTH:
            before = previous_indices[before]
            before_distance += 1 + norm(controls[before, 3] - controls[before, 0])
        while np.isnan(edge_shifts[after]) and after_distance < _INFLUENCE_LENGTH:
            after_distance += 1 + norm(controls[after, 3] - controls[after, 0])
            after = next_indices[after]
        span = min(before_distance + after_distance, _INFLUENCE_LENGTH)
        if before_distance < span:
            shifts[index] += edge_shifts[before] * (1 - before_distance / span)
        if after_distance < span:
            shifts[index] += edge_shifts[after] * (1 - after_distance / span)

    for index in range(len(shifts)):
        for k in range(4):
            controls[index, k] += 1j * shifts[index if k < 2 else next_indices[index]]
