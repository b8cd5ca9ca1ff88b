"""Measurement of an outline's areas and perimeter, in font units."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fontgen.jit import jit_entry
from fontgen.outlines.geometry import Points, cross, evaluate_bezier, norm
from fontgen.outlines.outline import Outline

_CHORDS_PER_CURVE = 4
"""Number of line segments that approximate each curve."""


class OutlineMeasurements(NamedTuple):
    areas: NDArray[np.float64]
    """Signed area of each contour, negative for a counter."""
    perimeter: float
    horizontal_fraction: float
    """Length-weighted mean of the squared cosine of the outline's angle to the x axis, 0 to 1."""

    @property
    def stroke_width(self) -> float:
        """Mean stroke width, estimated as twice the area divided by the perimeter."""
        return 2 * abs(float(self.areas.sum())) / self.perimeter


def measure_outline(outline: Outline) -> OutlineMeasurements:
    points = np.ascontiguousarray(outline.points).view(np.complex128).ravel()
    areas = np.zeros(len(outline.ends))
    perimeter, horizontal_fraction = _measure_contours(
        points, outline.on_curve, outline.ends, areas
    )
    _correct_reversed_areas(points, outline.ends, areas)
    return OutlineMeasurements(areas, perimeter, horizontal_fraction)


@jit_entry
def _correct_reversed_areas(
    points: Points, ends: NDArray[np.int64], areas: NDArray[np.float64]
) -> None:
    """Negate the area of each clockwise contour that no other contour encloses.

    Some fonts reverse the direction of a separate stroke, which is filled nonetheless.
    """
    for contour in range(len(ends)):
        if areas[contour] >= 0:
            continue
        point = points[ends[contour - 1] if contour else 0]
        winding_number = start = 0
        for other_contour in range(len(ends)):
            for index in range(start, start if other_contour == contour else ends[other_contour]):
                a, b = (
                    points[index] - point,
                    points[index + 1 if index + 1 < ends[other_contour] else start] - point,
                )
                if (a.imag > 0) != (b.imag > 0) and (cross(a, b) > 0) == (b.imag > 0):
                    winding_number += 1 if b.imag > 0 else -1
            start = ends[other_contour]
        if not winding_number:
            areas[contour] = -areas[contour]


@jit_entry
def _measure_contours(
    points: Points, on_curve: NDArray[np.bool_], ends: NDArray[np.int64], areas: NDArray[np.float64]
) -> tuple[float, float]:
    """Fill `areas`, and return the perimeter and the horizontal fraction."""
    perimeter, horizontal_length, start = 1e-6, 0.0, 0
    for contour in range(len(ends)):
        end = ends[contour]
        for index in range(start, end):
            if not on_curve[index]:
                continue
            is_curve = index + 1 < end and not on_curve[index + 1]
            next_index = index + (3 if is_curve else 1)
            chord_start, segment_end = (
                points[index],
                points[next_index if next_index < end else start],
            )
            for chord in range(1 if is_curve else _CHORDS_PER_CURVE, _CHORDS_PER_CURVE + 1):
                chord_end = segment_end
                if chord < _CHORDS_PER_CURVE:
                    chord_end = evaluate_bezier(
                        points[index],
                        points[index + 1],
                        points[index + 2],
                        segment_end,
                        chord / _CHORDS_PER_CURVE,
                    )
                areas[contour] += cross(chord_start, chord_end) / 2
                chord_length = norm(chord_end - chord_start)
                perimeter += chord_length
                horizontal_length += (chord_end - chord_start).real ** 2 / (chord_length + 1e-9)
                chord_start = chord_end
        start = end
    return perimeter, horizontal_length / perimeter
