"""Detection of edges: runs of consecutive segments that follow one axis.

All functions take the axis to be the x axis; the caller rotates a vertical axis onto it. Lengths
are in font units.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fontgen.jit import jit_entry, jit_helper
from fontgen.outlines.geometry import Points, dot, norm
from fontgen.outlines.segments import CHORD_COUNT, Segments

MAX_EXACT_DEVIATION = 1.2
"""An edge that deviates by less is on its axis, apart from the rounding of its points."""
MAX_WOBBLE = 11.0
"""The largest deviation of a run of any length, at a wobble factor of 1."""
MIN_LONG_LINE_LENGTH = 100.0
_MIN_EXACT_LENGTH, _MIN_INEXACT_LENGTH = 6.0, 20.0
_MAX_TANGENT_SLOPE = 0.09
_MAX_CORNER_COSINE = 0.94
_RAY_COUNT = 3
_CORNER, _TANGENT, _BEND = range(3)
"""Kinds of ends: a corner, or smooth along or off the axis. Straightening a bend leaves a kink."""

EDGE_DTYPE = np.dtype(
    [
        ("first", np.int64),  # Indices of the first and last segment.
        ("last", np.int64),
        ("sign", np.float64),  # 1 if the edge runs toward +x, so that the stroke is above it.
        ("offset", np.float64),  # The y coordinate of the line that replaces the edge.
        ("x_min", np.float64),
        ("x_max", np.float64),
        ("deviation", np.float64),  # The range of y.
        ("slope", np.float64),  # From end to end.
        ("is_part_of_curve", np.bool_),  # Its seed is a curve, and it ends at a smooth point.
        ("opposite_slope", np.float64),  # The least slope of the other side of the stroke.
        ("thickness", np.float64),  # The least distance to the other side of the stroke.
        ("stem_neighbors", np.int64, _RAY_COUNT),  # Indices of edges across the stroke, or -1.
        ("gap_neighbors", np.int64, _RAY_COUNT),  # Indices of edges across the background, or -1.
    ],
    align=True,
)
Edges = NDArray[np.void]
EdgePairs = dict[tuple[int, int], float]
"""Maps the indices of a lower and an upper edge to the length along which they face each other."""


class Tolerance(NamedTuple):
    """How far an edge may be from its axis."""

    wobble_factor: float
    """Multiplies the deviation that a run of lines and curves may have for its length."""
    line_slope: float
    """The slope that a long single line may have, if that allows a larger deviation."""


def find_edges(segments: Segments, tolerance: Tolerance, movable_count: int) -> Edges:
    """Return the edges of `segments`. No two share an on-curve point.

    A segment whose index is at least `movable_count` is an edge only if it is an exact line.
    """
    samples = segments.sample()
    order = (-abs(segments.chords.real)).argsort(kind="stable")
    edges, edge_indices = np.empty(len(order), EDGE_DTYPE), np.full(len(order), -1)
    edge_count = _find_runs(
        segments.controls,
        samples,
        segments.is_line,
        segments.next_indices,
        segments.previous_indices,
        order,
        *tolerance,
        movable_count,
        edges,
        edge_indices,
    )
    edges = edges[:edge_count]
    _find_neighbors(samples, edge_indices, edges)
    return edges


@jit_helper
def _classify_end(node: complex, handle: complex, adjacent_handle: complex) -> int:
    """Return the kind of the end of a run, given the handles inside and outside of the run."""
    tangent, adjacent_tangent = node - handle, adjacent_handle - node
    if dot(tangent, adjacent_tangent) < _MAX_CORNER_COSINE * norm(tangent) * norm(adjacent_tangent):
        return _CORNER
    return _TANGENT if abs(tangent.imag) <= _MAX_TANGENT_SLOPE * abs(tangent.real) else _BEND


@jit_helper
def _measure_segment(samples: Points, index: int, sign: float) -> tuple[bool, float, float]:
    """Return whether the segment advances along `sign` at a low slope, and its range of y."""
    low = high = samples[index, 0].imag
    for k in range(1, CHORD_COUNT + 1):
        y = samples[index, k].imag
        low, high = y if y < low else low, y if y > high else high
    advance = sign * (samples[index, CHORD_COUNT].real - samples[index, 0].real)
    return advance >= 0 and high - low <= 0.3 * advance + 2, low, high


@jit_entry
def _find_runs(
    controls: Points,
    samples: Points,
    is_line: NDArray[np.bool_],
    next_indices: NDArray[np.int64],
    previous_indices: NDArray[np.int64],
    order: NDArray[np.int64],
    wobble_factor: float,
    line_slope: float,
    movable_count: int,
    edges: Edges,
    edge_indices: NDArray[np.int64],
) -> int:
    """Fill `edges` with the longest valid run around each seed in `order`, and return their count.

    `edge_indices` receives the edge of each segment.
    """
    edge_count = 0
    for seed in order:
        edge, best_length = edges[edge_count], 0.0
        sign = 1.0 if controls[seed, 3].real > controls[seed, 0].real else -1.0
        factor = wobble_factor if seed < movable_count else 0.0
        first, head_low, head_high = seed, np.inf, -np.inf
        while edge_indices[first] < 0 and edge_indices[previous_indices[first]] < 0:
            is_flat, low, high = _measure_segment(samples, first, sign)
            if not is_flat:
                break
            head_low, head_high = min(head_low, low), max(head_high, high)
            start, before = controls[first, 0], previous_indices[first]
            start_kind = _classify_end(start, controls[first, 1], controls[before, 2])
            can_start = is_line[first] or start_kind != _BEND
            last, run_low, run_high = seed, head_low, head_high
            while can_start and edge_indices[next_indices[last]] < 0:
                is_flat, low, high = _measure_segment(samples, last, sign)
                end, after = controls[last, 3], next_indices[last]
                if not is_flat or after == first:
                    break
                run_low, run_high = min(run_low, low), max(run_high, high)
                length, deviation = abs(end.real - start.real), run_high - run_low
                is_single_line = first == last and is_line[seed]
                if is_single_line and deviation <= MAX_EXACT_DEVIATION:
                    is_valid = length >= _MIN_EXACT_LENGTH
                else:
                    limit = factor * min(2 + 0.02 * length, MAX_WOBBLE)
                    if is_single_line and factor > 0 and length >= MIN_LONG_LINE_LENGTH:
                        limit = max(limit, line_slope * length)
                    is_valid = length >= _MIN_INEXACT_LENGTH and deviation <= limit
                end_kind = _classify_end(end, controls[last, 2], controls[after, 1])
                if is_valid and length > best_length and (is_line[last] or end_kind != _BEND):
                    edge.is_part_of_curve = not is_line[seed] and (
                        start_kind != _CORNER or end_kind != _CORNER
                    )
                    best_length, edge.first, edge.last = length, first, last
                    edge.x_min = min(start.real, end.real)
                    edge.x_max, edge.sign = edge.x_min + length, sign
                    edge.deviation, edge.slope = deviation, sign * (end.imag - start.imag) / length
                last = after
            first = before
            if first == seed:
                break
        if best_length == 0:
            continue
        index, area = edge.first, 0.0
        while index != next_indices[edge.last]:
            edge_indices[index] = edge_count
            for k in range(CHORD_COUNT):
                a, b = samples[index, k], samples[index, k + 1]
                area += (b.real - a.real) * (a.imag + b.imag)
            index = next_indices[index]
        edge.offset = area * sign / (2 * best_length)
        chord = controls[seed, 3] - controls[seed, 0]
        if is_line[seed] and chord.imag == 0 and abs(chord.real) > best_length / 2:
            edge.offset = controls[seed, 0].imag
        edge_count += 1
    return edge_count


@jit_entry
def _find_neighbors(samples: Points, edge_indices: NDArray[np.int64], edges: Edges) -> None:
    """Cast rays to both sides of each edge, and store what they hit in `edges`."""
    for edge_index in range(len(edges)):
        edge = edges[edge_index]
        edge.thickness, edge.opposite_slope = np.inf, np.inf
        for ray in range(_RAY_COUNT):
            x = edge.x_min + (edge.x_max - edge.x_min) * (ray + 0.5) / _RAY_COUNT
            thickness, gap, opposite_slope = np.inf, np.inf, 0.0
            edge.stem_neighbors[ray] = edge.gap_neighbors[ray] = -1
            for index in range(len(samples)):
                for k in range(CHORD_COUNT):
                    a, b = samples[index, k], samples[index, k + 1]
                    if (a.real < x) == (b.real < x) or (b.real - a.real) * edge.sign > 0:
                        continue
                    slope = (b.imag - a.imag) / (b.real - a.real)
                    distance = (a.imag + slope * (x - a.real) - edge.offset) * edge.sign
                    if 0 < distance < thickness:
                        thickness, opposite_slope = distance, slope
                        edge.stem_neighbors[ray] = edge_indices[index]
                    elif 0 <= -distance < gap:
                        gap, edge.gap_neighbors[ray] = -distance, edge_indices[index]
            edge.thickness = min(edge.thickness, thickness)
            if abs(opposite_slope) < abs(edge.opposite_slope):
                edge.opposite_slope = opposite_slope


def list_facing_edges(edges: Edges) -> tuple[EdgePairs, EdgePairs]:
    """Return the pairs of edges that bound a stem, and those that bound a gap between strokes."""
    stems: EdgePairs = {}
    gaps: EdgePairs = {}
    signs, x_mins, x_maxs = (edges[name].tolist() for name in ("sign", "x_min", "x_max"))
    for pairs, name, direction in ((stems, "stem_neighbors", 1), (gaps, "gap_neighbors", -1)):
        for i, neighbors in enumerate(edges[name].tolist()):
            for j in set(neighbors) - {-1}:
                overlap = min(x_maxs[i], x_maxs[j]) - max(x_mins[i], x_mins[j])
                pairs[(i, j) if signs[i] == direction else (j, i)] = max(overlap, 1.0)
    return stems, gaps
