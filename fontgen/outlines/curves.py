"""Fitting of lines and least-squares cubics between knots, subdividing where the error is large."""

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
    evaluate_bezier,
    norm,
    normalize,
    round_point,
    solve_linear_system,
)
from fontgen.outlines.knots import KNOT_DTYPE, Knots, set_smooth_knot

_TOLERANCE = 0.24
"""Maximum distance from a curve to a sample, in tolerance units."""
_FLATNESS_TOLERANCE = 0.3
"""A curve between corners becomes a line if its handles' distances from the chord sum to less."""
_MAX_ITERATIONS = 3
_MAX_FIT_SAMPLES = 48
_MAX_STACK_DEPTH = 64


def fit_curves(
    samples: Points, tolerance_scale: NDArray[np.float64], knots: Knots, tolerance_unit: float
) -> tuple[Points, NDArray[np.bool_]]:
    """Return one contour's points, in font units, and their on-curve flags."""
    capacity = 3 * (len(knots) + len(samples) // 2)
    points, on_curve = np.empty(capacity, np.complex128), np.empty(capacity, np.bool_)
    stack, parameters, system = (
        np.empty(_MAX_STACK_DEPTH, KNOT_DTYPE),
        np.empty(_MAX_FIT_SAMPLES),
        np.empty((4, 5)),
    )
    point_count = _fit_segments(
        samples, tolerance_scale, knots, tolerance_unit, stack, parameters, system, points, on_curve
    )
    return points[:point_count], on_curve[:point_count]


@jit_helper
def _constrain_handle(
    handle: complex, tangent: complex, chord: complex, is_smooth: bool
) -> complex:
    """Return `handle`, limited to prevent a cusp, a loop or a new extremum next to a corner."""
    chord_length = norm(chord)
    if is_smooth:
        length = clamp(dot(handle, tangent), 0.1 * chord_length, 0.85 * chord_length)
        for axis in (1 + 0j, 1j):
            overshoot_ratio = dot(tangent, axis) * length / dot(chord, axis)
            if 1 < overshoot_ratio < 4:
                length /= overshoot_ratio
        return tangent * length
    handle = complex(
        chord.real * clamp(handle.real / (chord.real + 1e-9), 0.0, 1.0),
        chord.imag * clamp(handle.imag / (chord.imag + 1e-9), 0.0, 1.0),
    )
    return handle if norm(handle) > 0.05 * chord_length else chord * 0.05


@jit_helper
def _get_sample_offset(k: int, count: int, span: int) -> int:
    """Return the offset of the kth of `count` interior samples of a range of `span` samples.

    Spacing is denser at the ends, where a bend is otherwise easily missed.
    """
    t = (k + 1) / (count + 1)
    return k + 1 + int((span - 1 - count) * t * t * (3 - 2 * t) + 0.5)


@jit_helper
def _fit_cubic(
    samples: Points,
    tolerance_scale: NDArray[np.float64],
    start: Any,
    end: Any,
    parameters: NDArray[np.float64],
    system: NDArray[np.float64],
) -> tuple[complex, complex, float, int]:
    """Return both handles, the maximum error relative to the tolerance, and its sample index.

    Gauss-Newton on the distance along the curve's normal converges in a few iterations, whereas
    fitting points at fixed parameters takes dozens. A handle's unknowns are its components parallel
    and perpendicular to the knot's tangent; at a smooth knot the second is fixed at zero.
    """
    p0, p3, t0, t3 = start.point, end.point, start.tangent_out, -end.tangent_in
    first, last, chord = start.index_out, end.index_in, end.point - start.point
    count = int(clamp((last - first) / 3, 9.0, float(len(parameters))))
    if count > last - first - 1:
        count = last - first - 1
    start_gap = norm(samples[first] - p0)
    arc_length = start_gap + (last - first) * 0.5 + norm(p3 - samples[last])
    for k in range(count):
        parameters[k] = (start_gap + 0.5 * _get_sample_offset(k, count, last - first)) / arc_length
    h0, h3 = t0 * (arc_length / 3), t3 * (arc_length / 3)
    max_error, max_error_index = 0.0, first
    for iteration in range(_MAX_ITERATIONS + 1):
        h0, h3 = (
            _constrain_handle(h0, t0, chord, start.is_smooth),
            _constrain_handle(h3, t3, -chord, end.is_smooth),
        )
        p1, p2, max_error = p0 + h0, p3 + h3, 0.0
        for row in range(4):
            for column in range(5):
                system[row, column] = 0.002 * (count + 1) if row == column else 0.0
        for k in range(count):
            i, t = first + _get_sample_offset(k, count, last - first), parameters[k]
            derivative = bezier_derivative(p0, p1, p2, p3, t)
            step = dot(samples[i] - evaluate_bezier(p0, p1, p2, p3, t), derivative) / (
                dot(derivative, derivative) + 1e-9
            )
            parameters[k] = t = clamp(t + clamp(step, -0.2, 0.2), 0.0, 1.0)
            residual = samples[i] - evaluate_bezier(p0, p1, p2, p3, t)
            error = norm(residual) / (_TOLERANCE * tolerance_scale[i])
            if error > max_error:
                max_error, max_error_index = error, i
            tangent = normalize(derivative)
            w0, w3 = 3 * t * (1 - t) * (1 - t), 3 * t * t * (1 - t)
            terms = (
                w0 * cross(tangent, t0),
                0.0 if start.is_smooth else w0 * dot(tangent, t0),
                w3 * cross(tangent, t3),
                0.0 if end.is_smooth else w3 * dot(tangent, t3),
                cross(tangent, residual),
            )
            for row in range(4):
                for column in range(5):
                    system[row, column] += terms[row] * terms[column]
        if iteration == _MAX_ITERATIONS or (iteration and max_error < 0.3):
            break
        solve_linear_system(system)
        h0 += t0 * complex(system[0, 4], system[1, 4])
        h3 += t3 * complex(system[2, 4], system[3, 4])
    return h0, h3, max_error, max_error_index


@jit_helper
def _find_overshoot(
    p0: complex, p1: complex, p2: complex, p3: complex, threshold: float
) -> tuple[float, complex]:
    """Return the parameter and tangent where a cubic is farthest outside its endpoints' bounds.

    The parameter is zero if the overshoot never exceeds `threshold`.
    """
    center, half_chord = (p0 + p3) * 0.5, (p3 - p0) * 0.5
    peak_t, tangent = 0.0, 0j
    for twelfths in range(1, 12):
        offset = evaluate_bezier(p0, p1, p2, p3, twelfths / 12) - center
        for axis in (1 + 0j, 1j):
            overshoot = abs(dot(offset, axis)) - abs(dot(half_chord, axis))
            if overshoot > threshold:
                threshold, peak_t, tangent = overshoot, twelfths / 12, axis * 1j
    return peak_t, tangent if dot(tangent, half_chord) > 0 else -tangent


@jit_entry
def _fit_segments(
    samples: Points,
    tolerance_scale: NDArray[np.float64],
    knots: Knots,
    tolerance_unit: float,
    stack: Knots,
    parameters: NDArray[np.float64],
    system: NDArray[np.float64],
    points: Points,
    on_curve: NDArray[np.bool_],
) -> int:
    """Fill `points` and `on_curve` with the segments between `knots`; return the point count."""
    segment_count, point_count = len(knots) - 1, 0
    for k in range(segment_count + 1):
        knots[k].point = round_point(knots[k].point * tolerance_unit) * (1 / tolerance_unit)
    # Rounding rotates a line slightly, so the tangents of adjoining curves must be updated.
    for k in range(segment_count):
        if knots[k].starts_line:
            direction = normalize(knots[k + 1].point - knots[k].point)
            line_start, line_end = (
                knots[k if k else segment_count],
                knots[k + 1 if k + 1 < segment_count else 0],
            )
            if line_start.is_smooth:
                line_start.tangent_in = direction
            if line_end.is_smooth:
                line_end.tangent_out = direction
    for k in range(segment_count):
        # Row 0 is the current point. Higher rows are pending knots, with the next one on top.
        stack[0], stack[1], depth = knots[k], knots[k + 1], 1
        while depth:
            start, end = stack[0], stack[depth]
            first, last = start.index_out, end.index_in
            h0 = h3 = 0j
            if not start.starts_line and last > first:
                h0, h3, error, max_error_index = _fit_cubic(
                    samples, tolerance_scale, start, end, parameters, system
                )
                p1, p2 = start.point + h0, end.point + h3
                if error > 1 and last - first > 3:
                    margin = (last - first) // 4 + 1
                    split_index = int(
                        clamp(float(max_error_index), float(first + margin), float(last - margin))
                    )
                    tangent_radius = 1 + margin // 3 if margin < 15 else 6
                    point, tangent = (
                        samples[split_index],
                        normalize(
                            samples[split_index + tangent_radius]
                            - samples[split_index - tangent_radius]
                        ),
                    )
                else:
                    # The fitted curve can have a shallow extremum that the samples do not.
                    peak_t, tangent = _find_overshoot(
                        start.point, p1, p2, end.point, 0.8 / tolerance_unit
                    )
                    split_index = first + int(peak_t * (last - first) + 0.5)
                    point = evaluate_bezier(start.point, p1, p2, end.point, peak_t)
                if first < split_index < last and depth + 1 < len(stack):
                    depth += 1
                    set_smooth_knot(
                        stack[depth],
                        split_index,
                        round_point(point * tolerance_unit) * (1 / tolerance_unit),
                        tangent,
                    )
                    continue
            chord_direction = normalize(end.point - start.point)
            is_flat = (
                abs(cross(chord_direction, h0)) + abs(cross(chord_direction, h3))
                < _FLATNESS_TOLERANCE
            )
            if end.point != start.point:
                points[point_count], on_curve[point_count] = (
                    round_point(start.point * tolerance_unit),
                    True,
                )
                point_count += 1
                if h0 != 0 and (start.is_smooth or end.is_smooth or not is_flat):
                    points[point_count] = points[point_count - 1] + h0 * tolerance_unit
                    points[point_count + 1] = (
                        round_point(end.point * tolerance_unit) + h3 * tolerance_unit
                    )
                    on_curve[point_count] = on_curve[point_count + 1] = False
                    point_count += 2
            stack[0] = end
            depth -= 1
    return point_count
