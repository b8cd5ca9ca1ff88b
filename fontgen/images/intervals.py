"""Grouping of the intervals that connected components span on one axis, into lines or glyphs."""

import numpy as np
from numpy.typing import NDArray

GroupIndices = NDArray[np.int64]
"""For each connected component, the index of the row or glyph that it belongs to."""

# No glyph has more separate parts side by side, and the bound keeps the search linear.
_MAX_RUNS_PER_GROUP = 24


def partition_intervals(
    starts: NDArray[np.int64], stops: NDArray[np.int64], group_count: int
) -> GroupIndices | None:
    """Split intervals into contiguous groups, minimizing the sum of squared group lengths.

    Returns None if `group_count` groups are impossible.
    """
    run_indices, run_starts, run_stops = _find_runs(starts, stops)
    run_count = len(run_starts)
    if run_count < group_count:
        return None

    # Dynamic programming: a group that ends with run i may begin with any run in candidates[i].
    candidates = np.maximum(np.arange(run_count)[:, None] - np.arange(_MAX_RUNS_PER_GROUP), 0)
    group_costs = np.square(run_stops[:, None] - run_starts[candidates], dtype=float)
    min_costs = np.append(0, np.full(run_count, np.inf))
    backpointers = []
    for _ in range(group_count):
        total_costs = min_costs[candidates] + group_costs
        backpointers.append(candidates[np.arange(run_count), total_costs.argmin(1)])
        min_costs = np.append(np.inf, total_costs.min(1))
    if np.isinf(min_costs[-1]):
        return None
    group_by_run, end = np.empty(run_count, np.int64), run_count
    for group_index in reversed(range(group_count)):
        begin = backpointers[group_index][end - 1]
        group_by_run[begin:end], end = group_index, begin
    return group_by_run[run_indices]


def merge_intervals(
    starts: NDArray[np.int64], stops: NDArray[np.int64], max_length: float
) -> GroupIndices:
    """Merge adjacent runs, the shortest union first, into groups of at most `max_length`."""
    run_indices, run_starts, run_stops = _find_runs(starts, stops)
    first_runs = np.arange(len(run_starts))
    while len(first_runs) > 1:
        lengths = np.maximum.reduceat(run_stops, first_runs)[1:] - run_starts[first_runs[:-1]]
        padded = np.pad(lengths.astype(float), 1, constant_values=np.inf)
        is_merged = (lengths <= max_length) & (lengths < padded[:-2]) & (lengths <= padded[2:])
        if not is_merged.any():
            break
        first_runs = first_runs[np.append(True, ~is_merged)]
    return np.searchsorted(first_runs, run_indices, "right") - 1


def _find_runs(
    starts: NDArray[np.int64], stops: NDArray[np.int64]
) -> tuple[GroupIndices, NDArray[np.int64], NDArray[np.int64]]:
    """Return each interval's run of overlapping intervals, and the start and stop of each run."""
    # The inset tolerates the overlap of adjacent slanted glyphs.
    inset = 0.15 * (stops - starts)
    order = np.argsort(starts + inset)
    max_stops = np.maximum.accumulate((stops - inset)[order])
    is_run_start = np.append(True, (starts + inset)[order][1:] > max_stops[:-1])
    first_indices = np.flatnonzero(is_run_start)
    run_indices = np.empty(len(starts), np.int64)
    run_indices[order] = np.cumsum(is_run_start) - 1
    run_starts = np.minimum.reduceat(starts[order], first_indices)
    return run_indices, run_starts, np.maximum.reduceat(stops[order], first_indices)
