"""Conversion of a cubic outline to quadratic TrueType contours."""

import math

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
    intersect_lines,
    norm,
    round_point,
    to_complex,
)
from fontgen.outlines.outline import Outline

_TOLERANCE = 1.0
"""Maximum approximation error, in font units, before the points are rounded."""
_MAX_SEGMENTS_PER_CUBIC = 16
_NOT_QUADRATIC = complex(math.nan, math.nan)


def to_quadratic(
    outline: Outline,
) -> tuple[NDArray[np.int64], NDArray[np.bool_], NDArray[np.int64]]:
    """Return `points`, `on_curve` and `ends` in the form that a glyf table stores.

    Contours are reversed, so outer ones run clockwise, and each starts with an on-curve point.
    On-curve points that TrueType implies are omitted. As in `Outline`, end indices are exclusive:
    one more than `endPtsOfContours`.
    """
    cubic_points = to_complex(outline.points)
    capacity = _MAX_SEGMENTS_PER_CUBIC * len(cubic_points)
    points, on_curve = np.empty(capacity, np.complex128), np.empty(capacity, np.bool_)
    ends = outline.ends.astype(np.int64)
    point_count = _convert_contours(
        cubic_points, np.ascontiguousarray(outline.on_curve), ends, points, on_curve
    )
    coordinates = points[:point_count].view(np.float64).reshape(-1, 2).astype(np.int64)
    return coordinates, on_curve[:point_count].copy(), ends


@jit_helper
def _is_within_tolerance(
    p0: complex, p1: complex, p2: complex, p3: complex, controls: Points
) -> bool:
    """Return whether the quadratic spline with `controls` is within `_TOLERANCE` of the cubic."""
    segment_count = len(controls)
    for k in range(segment_count):
        control = controls[k]
        start = (controls[k - 1] + control) * 0.5 if k else p0
        end = (controls[k + 1] + control) * 0.5 if k + 1 < segment_count else p3
        for eighths in range(1, 9):
            u = eighths / 8
            point = start * ((1 - u) * (1 - u)) + control * (2 * u * (1 - u)) + end * (u * u)
            # Project onto the cubic: a difference in parameterization does not change the shape.
            t = (k + u) / segment_count
            derivative = bezier_derivative(p0, p1, p2, p3, t)
            t += dot(point - evaluate_bezier(p0, p1, p2, p3, t), derivative) / (
                dot(derivative, derivative) + 1e-9
            )
            if norm(point - evaluate_bezier(p0, p1, p2, p3, clamp(t, 0.0, 1.0))) > _TOLERANCE:
                return False
    return True


@jit_helper
def _find_quadratic_control(p0: complex, p1: complex, p2: complex, p3: complex) -> complex:
    """Return the control point of a degree-elevated quadratic, or else `_NOT_QUADRATIC`."""
    control = p1 * 1.5 - p0 * 0.5
    return control if norm(p2 * 1.5 - p3 * 0.5 - control) < 1e-6 else _NOT_QUADRATIC


@jit_helper
def _approximate_cubic(p0: complex, p1: complex, p2: complex, p3: complex, controls: Points) -> int:
    """Fill `controls` with the fewest that fit the cubic and its end tangents; return the count."""
    controls[0] = intersect_lines(p0, p1 - p0, p3, p2 - p3)
    if cross(p1 - p0, p2 - p3) == 0:
        controls[0] = (p1 + p2) * 0.5
    # Tangents that intersect behind an endpoint would create a spike there.
    is_between_ends = dot(controls[0] - p0, p1 - p0) >= 0 and dot(controls[0] - p3, p2 - p3) >= 0
    if is_between_ends and _is_within_tolerance(p0, p1, p2, p3, controls[:1]):
        return 1
    for segment_count in range(2, _MAX_SEGMENTS_PER_CUBIC + 1):
        for k in range(segment_count):
            # Each end tangent of a segment gives an estimate of its control point. Blend from the
            # start estimate to the end estimate along the spline.
            t0, t1, blend = k / segment_count, (k + 1) / segment_count, k / (segment_count - 1)
            start_estimate = evaluate_bezier(p0, p1, p2, p3, t0) + bezier_derivative(
                p0, p1, p2, p3, t0
            ) * (0.5 / segment_count)
            end_estimate = evaluate_bezier(p0, p1, p2, p3, t1) - bezier_derivative(
                p0, p1, p2, p3, t1
            ) * (0.5 / segment_count)
            controls[k] = start_estimate + (end_estimate - start_estimate) * blend
        if _is_within_tolerance(p0, p1, p2, p3, controls[:segment_count]):
            return segment_count
    return _MAX_SEGMENTS_PER_CUBIC


@jit_entry
def _convert_contours(
    cubic_points: Points,
    cubic_on_curve: NDArray[np.bool_],
    ends: NDArray[np.int64],
    points: Points,
    on_curve: NDArray[np.bool_],
) -> int:
    """Fill `points` and `on_curve`, update `ends` in place, and return the point count."""
    point_count = start = 0
    for contour in range(len(ends)):
        end, first = ends[contour], point_count
        current_point, index = cubic_points[start], end - 1
        control = _NOT_QUADRATIC
        while index >= start:
            points[point_count], on_curve[point_count] = round_point(current_point), True
            point_count += 1
            previous_control, control = control, _NOT_QUADRATIC
            if not cubic_on_curve[index]:
                control = _find_quadratic_control(
                    current_point,
                    cubic_points[index],
                    cubic_points[index - 1],
                    cubic_points[index - 2],
                )
                segment_count = _approximate_cubic(
                    current_point,
                    cubic_points[index],
                    cubic_points[index - 1],
                    cubic_points[index - 2],
                    points[point_count:],
                )
                if point_count - 1 > first and not on_curve[point_count - 2]:
                    midpoint = (points[point_count - 2] + round_point(points[point_count])) * 0.5
                    is_implied = norm(midpoint - current_point) < 0.75
                    # Between two degree-elevated quadratics, the designer's node is kept unless it
                    # is exactly implied.
                    if norm(control - previous_control) < math.inf:
                        is_implied = norm((control + previous_control) * 0.5 - current_point) < 0.01
                else:
                    is_implied = False
                shift = 1 if is_implied else 0
                for k in range(point_count, point_count + segment_count):
                    points[k - shift], on_curve[k - shift] = round_point(points[k]), False
                point_count += segment_count - shift
                index -= 2
            current_point = cubic_points[index]
            index -= 1
        start, ends[contour] = end, point_count
    return point_count
