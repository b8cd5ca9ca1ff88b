"""Detection of straight segments between corners, and alignment of the corners to them."""

import math

import numpy as np
from numpy.typing import NDArray

from fontgen.jit import jit_entry, jit_helper
from fontgen.outlines.geometry import (
    Points,
    cross,
    dot,
    intersect_lines,
    norm,
    normalize,
    round_point,
)
from fontgen.outlines.knots import KNOT_DTYPE, MAX_TIP_DISTANCE, Knots, close_knots, set_smooth_knot

# Lengths are in tolerance units, unless stated otherwise.
_CORNER_LINE_TOLERANCE = 0.34
"""Maximum distance from a sample to a line that connects two corners."""
_TANGENT_LINE_TOLERANCE = 0.24
"""Maximum distance from a sample to a line that joins a curve. It also sets the line's end."""
_MAX_SAGITTA = 0.24
"""Maximum height of an arc that a line may replace."""
_AXIS_SNAP_TOLERANCE = 0.3
"""A line is made horizontal or vertical if it deviates by less than this from end to end."""
_MIN_LINE_SAMPLES = 10
"""Minimum length, in samples, of a line that joins a curve."""
_MAX_CORNER_COSINE = math.cos(math.radians(10))
"""Two lines whose directions have a larger cosine are treated as parts of one curve."""
_MIN_CURVE_SAMPLES = 3
"""Minimum length, in samples, of a curve next to a line."""


def find_lines(
    samples: Points, tolerance_scale: NDArray[np.float64], corners: Knots, tolerance_unit: float
) -> Knots:
    """Return `corners` with the lines marked, and smooth knots added where lines join curves."""
    knots = np.empty(len(corners) + len(samples) // 4, KNOT_DTYPE)
    anchors = np.empty(len(knots), np.complex128)
    knots = knots[
        : _split_into_lines(samples, tolerance_scale, corners, tolerance_unit, knots, anchors)
    ]
    _align_line_ends(samples, tolerance_scale, knots, anchors)
    return knots


@jit_helper
def _fit_line(samples: Points, first: int, last: int) -> tuple[complex, complex, float]:
    """Return the least-squares line's center, direction and sagitta, by Legendre polynomials."""
    count = last - first + 1
    stride = 1 + count // 32
    term_count = (count - 1) // stride + 1
    first += (count - 1 - (term_count - 1) * stride) // 2
    total = slope = curvature = 0j
    mean_square, parabola_norm = (term_count * term_count - 1) / 12, 1e-9
    for k in range(term_count):
        t = k - (term_count - 1) / 2
        point, parabola = samples[first + k * stride], t * t - mean_square
        total += point
        slope += point * t
        curvature += point * parabola
        parabola_norm += parabola * parabola
    direction = normalize(slope)
    sagitta = abs(cross(direction, curvature)) / parabola_norm * (term_count - 1) ** 2 / 4
    return total * (1 / term_count), direction, sagitta


@jit_helper
def _is_axis_aligned(direction: complex) -> bool:
    return direction.real * direction.imag == 0


@jit_helper
def _snap_to_axis(
    center: complex, direction: complex, length: float, tolerance_unit: float
) -> tuple[complex, complex]:
    """Return the line's center and direction, snapped to an axis and to integer font units.

    A line that is not nearly horizontal or vertical is returned unchanged.
    """
    max_slope = (_AXIS_SNAP_TOLERANCE + 0.003 * length) / (length + 1)
    if abs(direction.imag) < max_slope:
        direction = complex(math.copysign(1.0, direction.real), 0.0)
    elif abs(direction.real) < max_slope:
        direction = complex(0.0, math.copysign(1.0, direction.imag))
    else:
        return center, direction
    return round_point(center * tolerance_unit) * (1 / tolerance_unit), direction


@jit_helper
def _find_last_inlier(
    samples: Points,
    tolerance_scale: NDArray[np.float64],
    start: int,
    stop: int,
    center: complex,
    direction: complex,
    tolerance: float,
) -> int:
    """Return the last index from `start` toward `stop` before a sample exceeds `tolerance`."""
    step = 1 if stop > start else -1
    while start != stop:
        if (
            abs(cross(direction, samples[start + step] - center))
            > tolerance * tolerance_scale[start + step]
        ):
            break
        start += step
    return start


@jit_helper
def _find_tangent_point(
    samples: Points, end: int, stop: int, center: complex, direction: complex
) -> int:
    """Return the index, from `end` toward `stop`, at which the curve starts to leave the line."""
    step = 1 if stop > end else -1
    offset = cross(direction, samples[end] - center)
    sign = math.copysign(1.0, offset)
    while end != stop and offset * sign > 0.02:
        next_offset = cross(direction, samples[end + step] - center)
        if (offset - next_offset) * sign < 0.002:
            break
        end, offset = end + step, next_offset
    return end


@jit_helper
def _grow_line(
    samples: Points, tolerance_scale: NDArray[np.float64], seed: int, low: int, high: int
) -> tuple[int, int, complex, complex, float]:
    """Return the first and last index of the longest line around `seed`, and its `_fit_line`."""
    first, last = seed - _MIN_LINE_SAMPLES // 2, seed + _MIN_LINE_SAMPLES // 2
    center, direction, sagitta = _fit_line(samples, first, last)
    if sagitta > _MAX_SAGITTA:
        return seed, seed, center, direction, sagitta
    for _ in range(8):
        seed = (first + last) // 2
        start = _find_last_inlier(
            samples, tolerance_scale, seed, low, center, direction, _TANGENT_LINE_TOLERANCE
        )
        stop = _find_last_inlier(
            samples, tolerance_scale, seed, high, center, direction, _TANGENT_LINE_TOLERANCE
        )
        if start > low:
            start = _find_tangent_point(samples, start, seed, center, direction)
        if stop < high:
            stop = _find_tangent_point(samples, stop, seed, center, direction)
        has_grown = stop - start > last - first
        first, last = start, stop
        if last - first < _MIN_LINE_SAMPLES:
            break
        center, direction, sagitta = _fit_line(samples, first, last)
        if not has_grown:
            break
    return first, last, center, direction, sagitta


@jit_helper
def _fit_single_line(
    samples: Points,
    tolerance_scale: NDArray[np.float64],
    first: int,
    last: int,
    tolerance_unit: float,
) -> tuple[bool, complex, complex]:
    """Return whether one line fits samples `first` to `last`, and its center and direction."""
    center, direction, sagitta = _fit_line(samples, first, last)
    center, direction = _snap_to_axis(
        center, direction, norm(samples[last] - samples[first]) + 2, tolerance_unit
    )
    # A curve is rarely axis-aligned by chance, so an axis-aligned line gets a larger tolerance.
    tolerance_factor = 1.4 if _is_axis_aligned(direction) else 1.0
    last_inlier = _find_last_inlier(
        samples,
        tolerance_scale,
        first - 1,
        last,
        center,
        direction,
        _CORNER_LINE_TOLERANCE * tolerance_factor,
    )
    return (
        last_inlier == last
        and sagitta < _MAX_SAGITTA * tolerance_factor * tolerance_factor * tolerance_scale[first],
        center,
        direction,
    )


@jit_helper
def _has_distinct_ends(
    samples: Points, first: int, last: int, low: int, high: int, center: complex, direction: complex
) -> bool:
    """Return whether a line ends on both sides in a corner or in a curve that diverges quickly.

    Any short part of a gentle curve is nearly straight, so only its ends distinguish a real line.
    """
    probe_distance = (last - first) // 2
    probe_before = first - probe_distance if first - probe_distance > low else low
    probe_after = last + probe_distance if last + probe_distance < high else high
    return (
        first - low < _MIN_CURVE_SAMPLES
        or abs(cross(direction, samples[probe_before] - center)) > 1.2
    ) and (
        high - last < _MIN_CURVE_SAMPLES
        or abs(cross(direction, samples[probe_after] - center)) > 1.2
    )


@jit_entry
def _split_into_lines(
    samples: Points,
    tolerance_scale: NDArray[np.float64],
    corners: Knots,
    tolerance_unit: float,
    knots: Knots,
    anchors: Points,
) -> int:
    """Fill `knots` with the corners and line ends, and return the row count.

    For each knot that starts a line, `anchors` receives a point on that line.
    """
    count = 0
    for k in range(len(corners) - 1):
        start, end = corners[k], corners[k + 1]
        low, high = start.index_out, end.index_in
        knots[count] = start
        count += 1
        if not start.is_smooth:
            if high - low > 3:
                is_straight, center, direction = _fit_single_line(
                    samples, tolerance_scale, low, high, tolerance_unit
                )
            else:
                chord, center = end.point - start.point, (start.point + end.point) * 0.5
                center, direction = _snap_to_axis(
                    center, normalize(chord), norm(chord), tolerance_unit
                )
                is_straight = True
            if is_straight:
                anchors[count - 1] = center
                knots[count - 1].tangent_out, knots[count - 1].starts_line = direction, True
                continue
        seed, line_start, follows_line = low + _MIN_LINE_SAMPLES // 2, low, False
        while seed + _MIN_LINE_SAMPLES // 2 <= high:
            first, last, center, direction, sagitta = _grow_line(
                samples, tolerance_scale, seed, low, high
            )
            seed = (seed + last) // 2 + 3 if last > seed else seed + 3
            if last - first < _MIN_LINE_SAMPLES or sagitta > _MAX_SAGITTA:
                continue
            length = norm(samples[last] - samples[first])
            center, direction = _snap_to_axis(center, direction, length, tolerance_unit)
            min_length = 4 if _is_axis_aligned(direction) else 9
            if length < min_length or not (
                (length > 3 * min_length and sagitta < _MAX_SAGITTA / 2)
                or _has_distinct_ends(samples, first, last, low, high, center, direction)
            ):
                continue
            is_merged, merged_center, merged_direction = False, center, direction
            if follows_line:
                is_merged, merged_center, merged_direction = _fit_single_line(
                    samples, tolerance_scale, line_start, last, tolerance_unit
                )
            if is_merged:
                # Only noise separated this line from the previous one, so merge them.
                center, direction, first = merged_center, merged_direction, line_start
                count -= 1
            elif first - low >= _MIN_CURVE_SAMPLES or (start.is_smooth and not follows_line):
                point = center + direction * dot(samples[first] - center, direction)
                set_smooth_knot(knots[count], first, point, direction)
                count += 1
            elif follows_line and dot(direction, knots[count - 1].tangent_in) > _MAX_CORNER_COSINE:
                continue
            else:
                # The line starts at the corner, or forms a shallow corner with the previous line.
                knots[count - 1].is_smooth = False
            anchors[count - 1] = center
            knots[count - 1].tangent_out, knots[count - 1].starts_line = direction, True
            if high - last < _MIN_CURVE_SAMPLES and not end.is_smooth:
                break
            point = center + direction * dot(samples[last] - center, direction)
            set_smooth_knot(knots[count], last, point, direction)
            count += 1
            low, seed, line_start, follows_line = last, last + _MIN_LINE_SAMPLES // 2, first, True
    return close_knots(knots, count, len(samples) // 2)


@jit_entry
def _align_line_ends(
    samples: Points, tolerance_scale: NDArray[np.float64], knots: Knots, anchors: Points
) -> None:
    """Move each end of a line to its intersection with the adjacent segment.

    A line fitted to all its samples is more accurate than the tangent estimated at a corner.
    """
    count = len(knots) - 1
    for k in range(count):
        j = k - 1 if k else count - 1
        knot, previous = knots[k], knots[j]
        a = b = knot.point
        if previous.starts_line:
            a, knot.tangent_in = anchors[j], previous.tangent_out
        if knot.starts_line:
            b = anchors[k]
        apex = intersect_lines(a, knot.tangent_in, b, knot.tangent_out)
        tip = samples[(knot.index_in + knot.index_out) // 2]
        if (
            norm(apex - tip) < MAX_TIP_DISTANCE * tolerance_scale[knot.index_out]
            and not knot.is_smooth
        ):
            knot.point = apex
        elif knot.starts_line and not (previous.starts_line and _is_axis_aligned(knot.tangent_in)):
            knot.point = b + knot.tangent_out * dot(knot.point - b, knot.tangent_out)
        else:
            knot.point = a + knot.tangent_in * dot(knot.point - a, knot.tangent_in)
    close_knots(knots, count, len(samples) // 2)
