"""Corner detection, and reconstruction of the tips that sampling and the model have rounded."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fontgen.jit import jit_entry, jit_helper
from fontgen.outlines.geometry import Points, cross, dot, intersect_lines, norm, normalize
from fontgen.outlines.knots import KNOT_DTYPE, MAX_TIP_DISTANCE, Knots, close_knots, set_smooth_knot

# The turning angle at a sample is the angle between the chords to the samples one tolerance unit
# before and after it. On a circle it is 1 / radius; at a corner it forms a narrow peak.
_MIN_CORNER_ANGLE = math.radians(19)
# Maximum width of a corner's peak at half its height, in samples.
_MAX_CORNER_WIDTH = 5.2
# A wider peak is the flat end of a hairline if its angle exceeds that of any round terminal.
_MIN_HAIRLINE_END_ANGLE = math.radians(52)
_MAX_HAIRLINE_END_WIDTH = 10
# The largest angle on the smallest round terminal, whose radius is 1.5 tolerance units.
_MAX_ROUND_TERMINAL_ANGLE = math.radians(47)
_MAX_TANGENT_SAMPLES = 4


def find_corners(samples: Points, tolerance_scale: NDArray[np.float64]) -> Knots:
    """Return the contour's corners as knots, or one smooth knot if it has no corner."""
    sample_count = len(samples) // 2
    corner_ranges = np.empty((sample_count, 3), np.int64)
    corner_count = _find_corner_ranges(samples, np.empty(2 * sample_count), corner_ranges)
    knots = np.empty(2 * corner_count + 2, KNOT_DTYPE)
    return knots[
        : _build_corner_knots(samples, tolerance_scale, corner_ranges[:corner_count], knots)
    ]


@jit_helper
def _measure_peak_half_width(turning_angles: NDArray[np.float64], peak: int, step: int) -> float:
    """Return the distance in samples from `peak` to half its height, in direction `step` (±1).

    The result is 99 if there is no narrow peak at that index.
    """
    previous_height = 1.0
    for distance in range(1, 8):
        height = turning_angles[peak + step * distance] / turning_angles[peak]
        if height > 1 or (height == 1 and step < 0):
            break
        if height < 0.5:
            return distance - (0.5 - height) / (previous_height - height)
        previous_height = height
    return 99.0


@jit_entry
def _find_corner_ranges(
    samples: Points, turning_angles: NDArray[np.float64], corner_ranges: NDArray[np.int64]
) -> int:
    """Fill `corner_ranges` with each corner's first, peak and last index, and return the count."""
    sample_count = len(samples) // 2
    for i in range(sample_count):
        chord_in, chord_out = samples[i] - samples[i - 2], samples[i + 2] - samples[i]
        sine, cosine = cross(chord_in, chord_out), dot(chord_in, chord_out)
        # Small-angle approximation, which avoids atan2.
        angle = sine / cosine if abs(sine) < 0.2 * cosine else math.atan2(sine, cosine)
        turning_angles[i] = turning_angles[i + sample_count] = angle
    count = 0
    for i in range(sample_count):
        angle = abs(turning_angles[i])
        if angle < _MIN_CORNER_ANGLE:
            continue
        width_before, width_after = (
            _measure_peak_half_width(turning_angles, i, -1),
            _measure_peak_half_width(turning_angles, i, 1),
        )
        width = width_before + width_after
        # Sampling adds false peaks to a small circle, but there the flanks of each peak keep
        # turning.
        if width > _MAX_HAIRLINE_END_WIDTH:
            continue
        flank_angle = (
            turning_angles[i - int(width_before + 1.7)] + turning_angles[i + int(width_after + 1.7)]
        )
        is_isolated = angle > _MAX_ROUND_TERMINAL_ANGLE or flank_angle / turning_angles[i] < 0.6
        if (width < _MAX_CORNER_WIDTH and is_isolated) or angle > _MIN_HAIRLINE_END_ANGLE:
            corner_ranges[count, 0] = i - int(width_before + 1.2)
            corner_ranges[count, 1] = i
            corner_ranges[count, 2] = i + int(width_after + 1.2)
            count += 1
    return count


@jit_helper
def _estimate_tangent(samples: Points, start: int, available_count: int, step: int) -> complex:
    """Return the unit tangent of the side that leaves a corner at `start`, in direction `step`.

    The tangent points in the contour's direction. `available_count` is the number of samples before
    the adjacent corner.
    """
    if available_count < 2:
        return normalize(samples[start + 1] - samples[start - 1])
    chord_span = available_count if available_count < _MAX_TANGENT_SAMPLES else _MAX_TANGENT_SAMPLES
    return normalize(samples[start + step * chord_span] - samples[start]) * step


@jit_helper
def _set_corner_knot(
    knot: Any,
    index_in: int,
    index_out: int,
    point: complex,
    tangent_in: complex,
    tangent_out: complex,
) -> None:
    knot.index_in, knot.index_out, knot.point = index_in, index_out, point
    knot.tangent_in, knot.tangent_out = tangent_in, tangent_out
    knot.is_smooth = knot.starts_line = False


@jit_entry
def _build_corner_knots(
    samples: Points,
    tolerance_scale: NDArray[np.float64],
    corner_ranges: NDArray[np.int64],
    knots: Knots,
) -> int:
    """Fill `knots` with the reconstructed corners, close them, and return the row count."""
    sample_count, count = len(samples) // 2, 0
    for k in range(len(corner_ranges)):
        # Subtracting `sample_count` keeps the indices of the repeated knot in range.
        first, peak, last = (
            corner_ranges[k, 0] - sample_count,
            corner_ranges[k, 1] - sample_count,
            corner_ranges[k, 2] - sample_count,
        )
        previous_last = corner_ranges[k - 1, 2] - (sample_count if k else 2 * sample_count)
        next_first = (
            corner_ranges[k + 1, 0] - sample_count
            if k + 1 < len(corner_ranges)
            else corner_ranges[0, 0]
        )
        if previous_last > first:
            first = (previous_last + first) // 2
        if next_first < last:
            last = (next_first + last) // 2
        a, b, tip = samples[first], samples[last], samples[peak]
        tangent_in = _estimate_tangent(samples, first, first - previous_last, -1)
        tangent_out = _estimate_tangent(samples, last, next_first - last, 1)
        apex = intersect_lines(a, tangent_in, b, tangent_out)
        if tolerance_scale[peak] < 0.3:
            # The scale was halved twice: reconstructing this tip caused two intersections.
            _set_corner_knot(knots[count], peak, peak, tip, tangent_in, tangent_out)
        elif (
            norm(apex - tip) < MAX_TIP_DISTANCE * tolerance_scale[peak]
            and dot(apex - a, tangent_in) > 0
            and dot(b - apex, tangent_out) > 0
        ):
            _set_corner_knot(knots[count], first, last, apex, tangent_in, tangent_out)
        elif dot(tangent_in, tangent_out) < -0.5:
            # The sides are nearly parallel: add a square cap through the outermost sample.
            outward = normalize(tangent_in - tangent_out)
            cap_direction = outward * (1j if cross(outward, b - a) > 0 else -1j)
            for i in range(first, last):
                if dot(samples[i] - tip, outward) > 0:
                    tip = samples[i]
            _set_corner_knot(
                knots[count],
                first,
                peak,
                intersect_lines(a, tangent_in, tip, cap_direction),
                tangent_in,
                cap_direction,
            )
            count += 1
            _set_corner_knot(
                knots[count],
                peak,
                last,
                intersect_lines(b, tangent_out, tip, cap_direction),
                cap_direction,
                tangent_out,
            )
        else:
            _set_corner_knot(knots[count], peak, peak, tip, tangent_in, tangent_out)
        count += 1
    if count == 0:
        return _add_start_knot(samples, knots)
    return close_knots(knots, count, sample_count)


@jit_helper
def _add_start_knot(samples: Points, knots: Knots) -> int:
    """Start a contour without corners at its maximum curvature, which no line can pass through."""
    sample_count = len(samples) // 2
    best_index, max_curvature = 0, -1.0
    for i in range(-sample_count, 0):
        curvature = abs(cross(samples[i] - samples[i - 4], samples[i + 4] - samples[i]))
        if curvature > max_curvature:
            best_index, max_curvature = i, curvature
    set_smooth_knot(
        knots[0],
        best_index,
        samples[best_index],
        normalize(samples[best_index + 2] - samples[best_index - 2]),
    )
    return close_knots(knots, 1, sample_count)
