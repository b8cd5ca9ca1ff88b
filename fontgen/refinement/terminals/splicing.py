"""Replacement of traced features by the cores of aligned prototypes. Lengths are in font units."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fontgen.jit import jit_entry, jit_helper
from fontgen.outlines.geometry import (
    Points,
    bezier_derivative,
    clamp,
    cross,
    dot,
    norm,
    normalize,
    round_point,
)
from fontgen.outlines.outline import Outline
from fontgen.refinement.terminals.alignment import apply_pose
from fontgen.refinement.terminals.prototypes import Prototypes
from fontgen.refinement.terminals.sampling import (
    SEGMENT_DTYPE,
    Records,
    SampledOutline,
    is_on_axis,
)

_MIN_SIDE_SAMPLES = 2
_MAX_HANDLE_SHIFT = 3.0
"""How far a handle may move to align with the opposite handle, if that one is on an axis."""


def select_disjoint_matches(outline: SampledOutline, matches: Records) -> Records:
    """Return, in contour order, each of `matches` that overlaps no earlier selected one."""
    is_selected = np.zeros(len(matches), np.bool_)
    _select_disjoint(outline.contours, matches, is_selected)
    selected = matches[is_selected]
    return selected[selected["entry_sample"].argsort()]


def splice_matches(outline: SampledOutline, prototypes: Prototypes, matches: Records) -> Outline:
    """Return `outline` with the cores of `matches`, which come from `select_disjoint_matches`."""
    records = prototypes.records[matches["prototype"]]
    core_size = records["segment_count"].sum()
    capacity = len(outline.segments) // 3 + len(matches) + core_size
    points, on_curve = np.empty(3 * capacity, np.complex128), np.zeros(3 * capacity, np.bool_)
    ends = np.empty(len(outline.contours), np.int64)
    _splice_contours(
        outline.contours,
        outline.segments,
        outline.parameters,
        prototypes.records,
        prototypes.segments,
        matches,
        np.empty(capacity, SEGMENT_DTYPE),
        points,
        on_curve,
        ends,
    )
    coordinates = points[: ends[-1]].view(np.float64).reshape(-1, 2)
    return Outline(coordinates.copy(), on_curve[: ends[-1]].copy(), ends)


@jit_entry
def _select_disjoint(contours: Records, matches: Records, is_selected: NDArray[np.bool_]) -> None:
    """Set `is_selected`, after moving each match so that it starts in its contour's middle copy."""
    for i in range(len(matches)):
        match = matches[i]
        contour = contours[match.contour]
        copy = (match.entry_sample - contour.sample) // contour.sample_count
        match.entry_sample -= copy * contour.sample_count
        match.exit_sample -= copy * contour.sample_count
        match.entry_side -= copy * contour.segment_count
        match.exit_side -= copy * contour.segment_count
        is_selected[i] = True
        for j in range(i + 1):
            if is_selected[j] and matches[j].contour == match.contour:
                is_before = matches[j].entry_sample < match.entry_sample
                first, second = (matches[j], match) if is_before else (match, matches[j])
                is_ordered = i == j or (
                    first.exit_sample + _MIN_SIDE_SAMPLES <= second.entry_sample
                    and first.exit_side <= second.entry_side
                )
                is_selected[i] &= (
                    is_ordered
                    and second.exit_sample + _MIN_SIDE_SAMPLES
                    <= first.entry_sample + contour.sample_count
                    and second.exit_side <= first.entry_side + contour.segment_count
                )


@jit_helper
def _trim_side(side: Any, start: complex, start_t: float, end: complex, end_t: float) -> None:
    """Reduce `side` to the parameters [start_t, end_t], and move its ends to `start` and `end`."""
    if side.is_line:
        side.p1, side.p2 = end, start
    else:
        start_t, end_t = clamp(start_t, 0.0, 1.0), clamp(end_t, 0.0, 1.0)
        scale = (end_t - start_t) / 3
        start_handle = bezier_derivative(side.p0, side.p1, side.p2, side.p3, start_t) * scale
        end_handle = bezier_derivative(side.p0, side.p1, side.p2, side.p3, end_t) * scale
        side.p1, side.p2 = start + start_handle, end - end_handle
    side.p0, side.p3 = start, end


@jit_helper
def _align_handles(before: Any, after: Any) -> None:
    """Make the handles collinear at the smooth node between the segments `before` and `after`."""
    node = after.p0
    handle_in, handle_out = node - before.p2, after.p1 - node
    shift = abs(cross(handle_in, handle_out))
    if before.is_line:
        tangent = handle_in
    elif after.is_line:
        tangent = handle_out
    elif is_on_axis(handle_in, 1e-3) and shift < _MAX_HANDLE_SHIFT * norm(handle_in):
        tangent = handle_in
    elif is_on_axis(handle_out, 1e-3) and shift < _MAX_HANDLE_SHIFT * norm(handle_out):
        tangent = handle_out
    else:
        tangent = handle_in + handle_out
    tangent = normalize(tangent)
    if not before.is_line:
        before.p2 = node - tangent * abs(dot(handle_in, tangent))
    if not after.is_line:
        after.p1 = node + tangent * abs(dot(handle_out, tangent))


@jit_entry
def _splice_contours(
    contours: Records,
    segments: Records,
    parameters: NDArray[np.float64],
    prototypes: Records,
    cores: Records,
    matches: Records,
    output: Records,
    points: Points,
    on_curve: NDArray[np.bool_],
    ends: NDArray[np.int64],
) -> None:
    """Fill `points`, `on_curve` and `ends`. `output` is a work array for one contour's segments."""
    first_match = point_count = 0
    for contour_index in range(len(contours)):
        contour = contours[contour_index]
        match_end, count = first_match, 0
        while match_end < len(matches) and matches[match_end].contour == contour_index:
            match_end += 1
        if match_end == first_match:
            for count in range(1, contour.segment_count + 1):
                output[count - 1] = segments[contour.segment + count - 1]

        # Each iteration writes one core, then the traced segments up to the next core.
        for match_index in range(first_match, match_end):
            match = matches[match_index]
            prototype = prototypes[match.prototype]
            for i in range(prototype.segment_count):
                core = cores[prototype.first_segment + i]
                output[count] = core
                segment = output[count]
                start = apply_pose(match, prototype, core.p0)
                end = apply_pose(match, prototype, core.p3)
                segment.p0, segment.p3 = round_point(start), round_point(end)
                segment.p1 = apply_pose(match, prototype, core.p1) - start + segment.p0
                segment.p2 = apply_pose(match, prototype, core.p2) - end + segment.p3
                count += 1
            is_last = match_index + 1 == match_end
            following = matches[first_match if is_last else match_index + 1]
            following_prototype = prototypes[following.prototype]
            offset = contour.segment_count if is_last else 0
            for i in range(match.exit_side, following.entry_side + offset + 1):
                output[count] = segments[i]
                side = output[count]
                start, start_t, end, end_t = side.p0, 0.0, side.p3, 1.0
                if i == match.exit_side:
                    start = round_point(apply_pose(match, prototype, prototype.exit_node))
                    start_t = parameters[match.exit_sample] - i
                    side.is_smooth = prototype.is_exit_smooth
                if i == following.entry_side + offset:
                    end = apply_pose(following, following_prototype, following_prototype.entry_node)
                    end, end_t = round_point(end), parameters[following.entry_sample] + offset - i
                _trim_side(side, start, start_t, end, end_t)
                count += 1

        for i in range(count if match_end > first_match else 0):
            before, after = output[i - 1 if i else count - 1], output[i]
            if after.is_smooth:
                _align_handles(before, after)
        for i in range(count):
            segment = output[i]
            if segment.is_line and segment.p0 == segment.p3 and match_end > first_match:
                continue
            points[point_count], on_curve[point_count] = segment.p0, True
            if not segment.is_line:
                points[point_count + 1], points[point_count + 2] = segment.p1, segment.p2
            point_count += 1 if segment.is_line else 3
        ends[contour_index], first_match = point_count, match_end
