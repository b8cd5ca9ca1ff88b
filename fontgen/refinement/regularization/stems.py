"""Selection of the final y coordinate of each edge, so that stems and counters agree.

Constraints are applied in order of priority, and one that would move an edge too far is skipped.
All distances are integers, so that equal widths stay equal when the outline is rounded.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fontgen.refinement.regularization.edges import EdgePairs, Edges, list_facing_edges

MAX_STEM_WIDTH = 300
"""Edges that are farther apart are the two ends of a stroke. Also the limit for counters."""
_MAX_THINNING = 0.15
"""The fraction of a stroke's width by which one side may retreat to open a gap."""


class StemWidth(NamedTuple):
    """A width that is frequent in the key glyphs, in font units."""

    width: int
    capture_range: float
    """A stem that differs by at most this much takes `width`."""


class StemStyle(NamedTuple):
    """The stems along one axis, in font units."""

    widths: Sequence[StemWidth]
    median_width: float
    min_gap: float
    """The narrowest gap that the style leaves between parallel strokes."""


def compute_edge_offsets(edges: Edges, style: StemStyle, movable_count: int) -> list[float]:
    """Return the y coordinate of each edge. Those of segments from `movable_count` on are fixed."""
    max_shift = 2.5 + 0.04 * style.median_width
    groups = _RigidGroups(edges, movable_count, max_shift)
    stems, gaps = list_facing_edges(edges)
    for i, j in _find_collinear_edges(edges, style.median_width):
        groups.link(i, j, 0)
    groups.solve_constraints()
    _open_gaps(groups, edges, gaps, style.min_gap)
    offsets = groups.offsets
    # The same error is more visible in a smaller distance, so narrow gaps precede the stems.
    max_narrow_gap = max(style.min_gap + 1, 0.4 * style.median_width)
    narrow_gaps = {
        (i, j): length
        for (i, j), length in gaps.items()
        if offsets[j] - offsets[i] <= max_narrow_gap
    }
    for pairs, widths, min_span in (
        (narrow_gaps, (), max_shift),
        (stems, style.widths, 0.0),
        (_select_repeated_gaps(offsets, stems, gaps), (), 0.0),
    ):
        for mean_distance, cluster in _cluster_distances(pairs, offsets, min_span):
            distance = round(_snap_width(mean_distance, widths))
            for i, j in cluster:
                groups.link(i, j, distance)
    groups.solve_constraints()
    return groups.offsets


class _RigidGroups:
    """Disjoint sets of edges with fixed distances within each set."""

    def __init__(self, edges: Edges, movable_count: int, max_shift: float) -> None:
        self.offsets: list[float] = edges["offset"].tolist()
        """The position of each edge before the links since the last `settle`."""
        self.members = [[index] for index in range(len(edges))]
        """For each edge, the edges of its set. They all share one list."""
        self.is_fixed: list[bool] = (edges["first"] >= movable_count).tolist()
        self._weights = (edges["x_max"] - edges["x_min"]).tolist()
        self._shifts = [0.0] * len(edges)
        self._max_shift = max_shift

    def link(self, i: int, j: int, distance: float) -> None:
        """Fix edge `j` at `distance` above edge `i`, unless that contradicts earlier links."""
        lower, upper, shifts = self.members[i], self.members[j], self._shifts
        if lower is upper or (self.is_fixed[i] and self.is_fixed[j]):
            return
        change = self.offsets[i] + shifts[i] + distance - self.offsets[j] - shifts[j]
        if self.is_fixed[j]:
            lower, upper, change = upper, lower, -change
        merged_shifts = [shifts[k] for k in lower] + [shifts[k] + change for k in upper]
        if max(merged_shifts) - min(merged_shifts) > 2 * self._max_shift:
            return
        for k in upper:
            shifts[k] += change
            self.members[k], self.is_fixed[k] = lower, self.is_fixed[lower[0]]
        lower += upper

    def solve_constraints(self) -> None:
        """Update `offsets`: move each set to the integer position that displaces it least."""
        offsets, shifts, weights = self.offsets, self._shifts, self._weights
        for index, members in enumerate(self.members):
            if members[0] != index:
                continue
            change = 0.0
            if not self.is_fixed[index]:
                total_weight = sum([weights[k] for k in members])
                mean_shift = sum([shifts[k] * weights[k] for k in members]) / total_weight
                position = offsets[index] + shifts[index]
                change = round(position - mean_shift) - position
            for k in members:
                offsets[k], shifts[k] = offsets[k] + shifts[k] + change, 0.0


def _find_collinear_edges(edges: Edges, stem_width: float) -> Iterator[tuple[int, int]]:
    """Yield the pairs of edges that are one side of a stroke, interrupted by a crossing stroke."""
    max_step, max_interruption = 2 + 0.06 * stem_width, 60 + 1.6 * stem_width
    columns = (edges[name].tolist() for name in ("sign", "offset", "x_min", "x_max"))
    rows = sorted(zip(*columns, range(len(edges)), strict=True))
    for rank, (sign, offset, x_min, x_max, i) in enumerate(rows):
        for other_sign, other_offset, other_min, other_max, j in rows[rank + 1 :]:
            if other_sign != sign or other_offset - offset > max_step:
                break
            if other_min - x_max <= max_interruption and x_min - other_max <= max_interruption:
                yield i, j


def _open_gaps(groups: _RigidGroups, edges: Edges, gaps: EdgePairs, min_gap: float) -> None:
    """Thin the strokes on both sides of each gap that is narrower than `min_gap`."""
    offsets, thicknesses = groups.offsets, edges["thickness"].tolist()
    narrow_gaps = [(i, j) for i, j in gaps if offsets[j] - offsets[i] < min_gap]
    initial_offsets = offsets.copy()
    for i, j in sorted(narrow_gaps, key=lambda pair: offsets[pair[1]] - offsets[pair[0]]):
        for index, sign, fraction in ((i, -1, 0.5), (j, 1, 1.0), (i, -1, 1.0)):
            members = groups.members[index]
            max_retreat = _MAX_THINNING * min([thicknesses[k] for k in members])
            available = max_retreat - abs(offsets[index] - initial_offsets[index])
            retreat = round(min(fraction * (min_gap - offsets[j] + offsets[i]), available))
            if retreat > 0 and not groups.is_fixed[index]:
                for k in members:
                    offsets[k] += sign * retreat


def _get_cluster_span(distance: float) -> float:
    """Return the largest difference from `distance` that is noise and not design."""
    return 4 + 0.05 * distance


def _cluster_distances(
    pairs: EdgePairs, offsets: list[float], min_span: float
) -> list[tuple[float, list[tuple[int, int]]]]:
    """Return the mean and the pairs of each cluster of similar distances, longest cluster first."""
    rows = sorted((offsets[j] - offsets[i], length, (i, j)) for (i, j), length in pairs.items())
    rows = [row for row in rows if 0 < row[0] <= MAX_STEM_WIDTH]
    clusters = []
    # Each cluster grows from the longest remaining pair, so that a short one cannot split it.
    while rows:
        center = max(rows, key=lambda row: row[1])[0]
        span = max(_get_cluster_span(center), min_span)
        cluster = [row for row in rows if abs(row[0] - center) <= span]
        rows = [row for row in rows if abs(row[0] - center) > span]
        cluster.sort(key=lambda row: -row[1])
        mean = sum([row[0] * row[1] for row in cluster]) / sum([row[1] for row in cluster])
        clusters.append((mean, [row[2] for row in cluster]))
    return clusters


def _snap_width(width: float, style_widths: Sequence[StemWidth]) -> float:
    candidates = [
        mode.width for mode in style_widths if abs(mode.width - width) <= mode.capture_range
    ]
    return min(candidates, key=lambda candidate: abs(candidate - width), default=width)


def _select_repeated_gaps(offsets: list[float], stems: EdgePairs, gaps: EdgePairs) -> EdgePairs:
    """Return the gaps that have a gap of similar size on the other side of a stem."""
    repeated_gaps = {}
    gap_below = {j: (i, j) for i, j in sorted(gaps, key=gaps.__getitem__)}
    gap_above = {i: (i, j) for i, j in sorted(gaps, key=gaps.__getitem__)}
    for i, j in stems:
        if i in gap_below and j in gap_above:
            below, above = gap_below[i], gap_above[j]
            size = offsets[i] - offsets[below[0]]
            if abs(offsets[above[1]] - offsets[j] - size) <= _get_cluster_span(size):
                repeated_gaps[below], repeated_gaps[above] = gaps[below], gaps[above]
    return repeated_gaps
