"""Tracing of a scalar field into an editable outline.

The stages measure lengths in tolerance units. A tolerance unit is one pixel, but at least
`_MIN_TOLERANCE_UNIT` font units, so a larger image gives a more accurate outline without an
unbounded point count.

The stages share three parameters. `samples` is a contour from `resample_polygon`, in tolerance
units. `tolerance_scale` multiplies the tolerances at each sample. `tolerance_unit` is the size of
the unit in font units.
"""

import logging
import math
from functools import partial

import numpy as np
from fontTools.misc.transform import Transform
from numpy.typing import NDArray

from fontgen.outlines.contours import (
    extract_zero_contours,
    is_one_bit,
    resample_polygon,
    smooth_aliasing,
)
from fontgen.outlines.corners import find_corners
from fontgen.outlines.crossings import find_crossings
from fontgen.outlines.curves import fit_curves
from fontgen.outlines.extrema import add_extrema
from fontgen.outlines.geometry import Points
from fontgen.outlines.knots import drop_first_knot
from fontgen.outlines.lines import find_lines
from fontgen.outlines.outline import Outline

logger = logging.getLogger(__name__)

Contour = tuple[Points, NDArray[np.bool_]]
"""Points in font units, and their on-curve flags."""

_MIN_TOLERANCE_UNIT = 4.0
"""In font units."""
_ALIASED_TOLERANCE_UNIT = 2.5
"""In pixels, for a one-bit image, whose edges are only accurate to half a pixel."""
_MIN_CONTOUR_AREA = 1.2
"""Smaller contours are dropped. In square pixels, a pixel being at least `_MIN_TOLERANCE_UNIT`."""
_MIN_STROKE_WIDTH, _MIN_HOLE_WIDTH = 2.0, 5.0
"""Limits on `coarseness`: a contour's mean width stays at least this many tolerance units.

The limits preserve both sides of a hairline and the ends of a small counter.
"""
_MAX_REFITS = 3
_REFIT_RADIUS = 3.0
"""Radius around an intersection within which tolerances are halved, in tolerance units."""


def trace(
    field: NDArray[np.float32],
    transform: Transform,
    coarseness: float = 1.0,
    detects_lines: bool = True,
) -> Outline:
    """Trace the zero level set of the 2D array `field`, which is positive inside the glyph.

    The center of pixel (row, column) is at (column + 0.5, row + 0.5), and `transform` maps that to
    font units with the same scale on both axes. Everything outside the array is background.
    On-curve points have integer coordinates, and outer contours run counterclockwise. `coarseness`
    multiplies the tolerance unit, so that rounder bends become corners and less straight edges
    become lines. Without `detects_lines`, nearly straight edges are fitted by curves too.
    """
    xx, xy, yx, yy, dx, dy = transform
    determinant = xx * yy - xy * yx
    pixel_size, is_aliased = math.sqrt(abs(determinant)), is_one_bit(field)
    base_unit = max(
        pixel_size * (_ALIASED_TOLERANCE_UNIT if is_aliased else 1), _MIN_TOLERANCE_UNIT
    )
    vertices, ends, areas = extract_zero_contours(field)
    vertices = vertices.real * complex(xx, xy) + vertices.imag * complex(yx, yy) + complex(dx, dy)
    polygons, contour_samples, tolerance_units = [], [], []
    for start, end, area in zip([0, *ends], ends, areas, strict=False):
        min_width = _MIN_STROKE_WIDTH if area > 0 else _MIN_HOLE_WIDTH
        area = abs(area * determinant)
        if area < _MIN_CONTOUR_AREA * max(pixel_size, _MIN_TOLERANCE_UNIT) ** 2:
            continue
        polygon = vertices[start:end] if determinant < 0 else vertices[start:end][::-1]
        mean_width = 2 * area / abs(polygon[1:] - polygon[:-1]).sum()
        tolerance_unit = max(base_unit, min(coarseness * base_unit, mean_width / min_width))
        smoothed = smooth_aliasing(polygon, pixel_size / 2) if is_aliased else polygon
        polygons.append(polygon)
        contour_samples.append(resample_polygon(smoothed / tolerance_unit))
        tolerance_units.append(tolerance_unit)
    return _fit_without_crossings(polygons, contour_samples, tolerance_units, detects_lines)


def trace_or_empty(
    field: NDArray[np.float32],
    transform: Transform,
    coarseness: float = 1.0,
    glyph_name: str = "",
    detects_lines: bool = True,
) -> Outline:
    """Return the result of `trace`, or an empty outline if it raises for this glyph.

    One untraceable glyph must not abort the run. The failure is logged at INFO level, with
    `glyph_name` and the traceback. `MemoryError` and `OSError` propagate.
    """
    try:
        return trace(field, transform, coarseness, detects_lines)
    except (MemoryError, OSError):
        raise  # A system failure is not specific to this glyph, and would blank all of them.
    except Exception:
        # Not WARNING, which Python prints even when the application has not configured logging.
        logger.info("Failed to trace glyph %r; its outline is empty.", glyph_name, exc_info=True)
        return Outline.empty()


def _fit_without_crossings(
    polygons: list[Points],
    contour_samples: list[Points],
    tolerance_units: list[float],
    detects_lines: bool,
) -> Outline:
    """Fit every contour, then refit with tighter tolerances around each intersection."""
    tolerance_scales = [np.ones(len(samples)) for samples in contour_samples]
    fit_contour = partial(_fit_contour, detects_lines=detects_lines)
    contours = list(map(fit_contour, contour_samples, tolerance_scales, tolerance_units))
    refit_counts = [0] * len(contour_samples)
    while True:
        outline = _build_outline(contours)
        crossings = [
            crossing
            for crossing in find_crossings(outline)
            if refit_counts[crossing[0]] <= _MAX_REFITS
        ]
        if not crossings:
            # A contour less than one font unit wide can degenerate when rounded.
            valid_contours = [contour for contour in contours if len(contour[0]) > 2]
            return (
                outline if len(valid_contours) == len(contours) else _build_outline(valid_contours)
            )
        for index in {index for index, _ in crossings}:
            refit_counts[index] += 1
            if refit_counts[index] > _MAX_REFITS:
                contours[index] = _round_polygon(polygons[index])
                continue
            is_near_crossing = np.zeros(len(contour_samples[index]), np.bool_)
            for point in (point for contour_index, point in crossings if contour_index == index):
                is_near_crossing |= (
                    abs(contour_samples[index] - point / tolerance_units[index]) < _REFIT_RADIUS
                )
            tolerance_scales[index][is_near_crossing] *= 0.5
            contours[index] = fit_contour(
                contour_samples[index], tolerance_scales[index], tolerance_units[index]
            )


def _fit_contour(
    samples: Points,
    tolerance_scale: NDArray[np.float64],
    tolerance_unit: float,
    detects_lines: bool,
) -> Contour:
    """Run the stages on one contour, retrying with tighter tolerances if the fit degenerates."""
    knots = find_corners(samples, tolerance_scale)
    if detects_lines:
        knots = find_lines(samples, tolerance_scale, knots, tolerance_unit)
    knots = add_extrema(samples, knots)
    if knots["is_smooth"][0] and len(knots) > 3:
        # A contour without corners was started at an arbitrary knot, which is now redundant.
        knots = add_extrema(samples, drop_first_knot(knots, len(samples) // 2))
    points, on_curve = fit_curves(samples, tolerance_scale, knots, tolerance_unit)
    polygon = samples[: len(samples) // 2] * tolerance_unit
    if len(points) > 2 and _compute_signed_area(points) / _compute_signed_area(polygon) > 0.6:
        return points, on_curve
    # A contour barely wider than the tolerances can collapse or reverse its orientation.
    return (
        _fit_contour(samples, tolerance_scale / 2, tolerance_unit, detects_lines)
        if tolerance_scale.max() > 0.3
        else _round_polygon(polygon)
    )


def _compute_signed_area(polygon: Points) -> float:
    offsets = polygon - polygon[0]
    return np.vdot(offsets[:-1], offsets[1:]).imag / 2


def _round_polygon(polygon: Points) -> Contour:
    """Return `polygon` rounded to integer font units, as the fallback when curve fitting fails.

    Rounding preserves the order of the vertices around each pixel, so no edges intersect.
    """
    points = np.floor(polygon.real + 0.5) + 1j * np.floor(polygon.imag + 0.5)
    points = points[points != np.roll(points, 1)]
    edge_products = (np.roll(points, -1) - points) * (points - np.roll(points, 1)).conj()
    points = points[(edge_products.imag != 0) | (edge_products.real < 0)]
    if len(points) < 3 or _compute_signed_area(points) * _compute_signed_area(polygon) <= 0:
        points = polygon[:1].round()
    return points, np.ones(len(points), np.bool_)


def _build_outline(contours: list[Contour]) -> Outline:
    if not contours:
        return Outline.empty()
    points, on_curve = zip(*contours, strict=True)
    return Outline(
        np.concatenate(points).view(np.float64).reshape(-1, 2),
        np.concatenate(on_curve),
        np.cumsum([len(contour) for contour in points], dtype=np.int64),
    )
