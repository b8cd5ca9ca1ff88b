"""Glyph boundaries as evenly spaced, oriented samples, and the distances between them.

A point or a size is a complex number, x + iy, in font units.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from fontTools.misc.transform import Transform
from numpy.typing import NDArray

from fontgen.jit import jit_entry
from fontgen.outlines.contours import extract_zero_contours
from fontgen.outlines.geometry import Points, cross, dot, norm, to_complex
from fontgen.outlines.outline import Outline
from fontgen.raster.viewport import Viewport
from fontgen.sources.face import Face

SAMPLE_SPACING = 14.0
_MIN_SAMPLE_COUNT = 6
_CHORDS_PER_SEGMENT = 5
_SOURCE_VIEWPORT = Viewport(-100, 980, 1200)
_SOURCE_RESOLUTION = 200

Contours = tuple[int, ...]
"""Contour indices of one glyph, in ascending order."""


class Box(NamedTuple):
    center: complex
    size: complex


class Boundary(NamedTuple):
    """The samples of one or more contours."""

    points: Points
    tangents: Points
    """Unit vectors, with the filled area on their left."""
    box: Box

    def fit_to_box(self, box: Box) -> "Boundary":
        """Return a copy that is scaled and translated onto `box`. Tangents are not rotated."""
        relative, size = self.points - self.box.center, self.box.size
        x = relative.real * (box.size.real / max(size.real, 1))
        y = relative.imag * (box.size.imag / max(size.imag, 1))
        return Boundary(x + 1j * y + box.center, self.tangents, box)

    def translate(self, offset: complex) -> "Boundary":
        box = Box(self.box.center + offset, self.box.size)
        return Boundary(self.points + offset, self.tangents, box)


@dataclass(frozen=True, eq=False)
class SampledGlyph:
    points: Points
    tangents: Points
    slices: list[slice]
    """The samples of each contour."""
    bounds: list[list[float]]
    """The x_min, y_min, x_max and y_max of each contour."""
    areas: list[float]
    """The signed area of each contour: negative for a counter."""
    islands: list[Contours]
    """The connected filled regions: each is an outer contour with its counters."""

    @property
    def stroke_width(self) -> float:
        return 2 * sum(self.areas) / max(len(self.points) * SAMPLE_SPACING, 1)

    def get_box(self, contours: Iterable[int]) -> Box:
        lefts, bottoms, rights, tops = zip(*(self.bounds[i] for i in contours), strict=True)
        low, high = complex(min(lefts), min(bottoms)), complex(max(rights), max(tops))
        return Box((low + high) / 2, high - low)

    def get_boundary(self, contours: Contours | None = None) -> Boundary:
        """Return the samples of `contours`, by default of the whole glyph."""
        if contours is None:
            return Boundary(self.points, self.tangents, self.get_box(range(len(self.slices))))
        points = np.concatenate([self.points[self.slices[i]] for i in contours])
        tangents = np.concatenate([self.tangents[self.slices[i]] for i in contours])
        return Boundary(points, tangents, self.get_box(contours))

    def get_contour_indices(self, sample_indices: NDArray[np.int64]) -> NDArray[np.int64]:
        return np.searchsorted([contour.stop for contour in self.slices], sample_indices, "right")

    def count_contours(self, contours: Contours) -> tuple[int, int]:
        """Return how many of `contours` are outer contours, and how many are counters."""
        outer_count = sum(self.areas[index] > 0 for index in contours)
        return outer_count, len(contours) - outer_count


def sample_outline(outline: Outline) -> SampledGlyph:
    """Sample a non-empty outline, keeping its contour order."""
    vertices = to_complex(outline.sample_segments(_CHORDS_PER_SEGMENT)[:, :-1].reshape(-1, 2))
    ends = np.cumsum(outline.on_curve)[outline.ends - 1] * _CHORDS_PER_SEGMENT
    return _sample_polygons(vertices, ends)


def sample_source(face: Face, char: str, placement: Transform) -> SampledGlyph:
    """Sample a source glyph under `placement`. Rasterizing it first removes its overlaps."""
    to_pixels = _SOURCE_VIEWPORT.get_font_to_pixels(_SOURCE_RESOLUTION).transform(placement)
    coverage = face.rasterize(char, to_pixels, _SOURCE_RESOLUTION).astype(np.float32)
    pixels, ends, _ = extract_zero_contours(coverage / np.float32(255) - np.float32(0.5))
    left, top, size = _SOURCE_VIEWPORT
    vertices = pixels.conj() * (size / _SOURCE_RESOLUTION) + complex(left, top)
    return _sample_polygons(vertices, np.array(ends, np.int64))


def bound_samples(points: Points, tangents: Points) -> Boundary:
    """Return a non-empty subset of a glyph's samples as a boundary."""
    low = complex(points.real.min(), points.imag.min())
    high = complex(points.real.max(), points.imag.max())
    return Boundary(points, tangents, Box((low + high) / 2, high - low))


def find_nearest(
    queries: Boundary, targets: Boundary, tangent_weight: float, limit: float = math.inf
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Return each query's distance to `targets`, and the index of the nearest target.

    Tangents that differ by 60° add a distance of `tangent_weight`, in quadrature. The search stops
    at the first distance above `limit`, and the remaining distances are infinite.
    """
    distances = np.full(len(queries.points), np.inf)
    indices = np.zeros(len(queries.points), np.int64)
    _fill_nearest(*queries[:2], *targets[:2], tangent_weight, limit, distances, indices)
    return distances, indices


def measure_mismatch(
    first: Boundary, second: Boundary, tangent_weight: float, limit: float
) -> float:
    """Return the RMS distance in both directions, or infinity if any distance exceeds `limit`."""
    total = 0.0
    for queries, targets in ((first, second), (second, first)):
        distances, _ = find_nearest(queries, targets, tangent_weight, limit)
        if distances[-1] > limit:
            return math.inf
        total += float(distances @ distances) / len(distances)
    return math.sqrt(total / 2)


def _sample_polygons(vertices: Points, ends: NDArray[np.int64]) -> SampledGlyph:
    # Closing edges are no longer than the rest of their polygon.
    length = 2 * abs(np.diff(vertices)).sum()
    capacity = int(length / SAMPLE_SPACING) + (_MIN_SAMPLE_COUNT + 1) * len(ends)
    samples = np.zeros((2, capacity), np.complex128)
    sample_ends, measures = np.zeros(len(ends), np.int64), np.zeros((len(ends), 5))
    _fill_samples(vertices, ends, samples, sample_ends, measures)
    parents = np.arange(len(ends))
    _fill_parents(vertices, ends, measures, parents)
    islands: dict[int, list[int]] = {}
    for contour, parent in enumerate(parents.tolist()):
        islands.setdefault(parent, []).append(contour)
    limits = [0, *sample_ends.tolist()]
    points, tangents = samples[:, : limits[-1]].copy()
    return SampledGlyph(
        points,
        tangents,
        list(map(slice, limits, limits[1:])),
        measures[:, :4].tolist(),
        measures[:, 4].tolist(),
        list(map(tuple, islands.values())),
    )


@jit_entry
def _fill_samples(
    vertices: Points,
    ends: NDArray[np.int64],
    samples: Points,
    sample_ends: NDArray[np.int64],
    measures: NDArray[np.float64],
) -> None:
    """Fill `samples` with points and tangents, and `measures` with each bounds and signed area."""
    start = count = 0
    for contour in range(len(ends)):
        end, perimeter, area = ends[contour], 0.0, 0.0
        left, bottom, right, top = 1e9, 1e9, -1e9, -1e9
        for i in range(start, end):
            point, following = vertices[i], vertices[i + 1 if i + 1 < end else start]
            perimeter += norm(following - point)
            area += cross(point, following) / 2
            left = point.real if point.real < left else left
            right = point.real if point.real > right else right
            bottom = point.imag if point.imag < bottom else bottom
            top = point.imag if point.imag > top else top
        measures[contour, 0], measures[contour, 1], measures[contour, 2] = left, bottom, right
        measures[contour, 3], measures[contour, 4] = top, area
        sample_count = int(perimeter / SAMPLE_SPACING) + 1
        step = perimeter / (sample_count if sample_count > _MIN_SAMPLE_COUNT else _MIN_SAMPLE_COUNT)
        position = step / 2
        for i in range(start, end):
            edge = vertices[i + 1 if i + 1 < end else start] - vertices[i]
            length = norm(edge)
            while position < length:
                samples[1, count] = edge * (1 / length)
                samples[0, count] = vertices[i] + samples[1, count] * position
                count, position = count + 1, position + step
            position -= length
        start, sample_ends[contour] = end, count


@jit_entry
def _fill_parents(
    vertices: Points,
    ends: NDArray[np.int64],
    measures: NDArray[np.float64],
    parents: NDArray[np.int64],
) -> None:
    """Set the parent of each counter to the smallest outer contour that contains it."""
    for counter in range(len(ends)):
        if measures[counter, 4] > 0:
            continue
        point, smallest_area, start = vertices[ends[counter] - 1], 1e18, 0
        for contour in range(len(ends)):
            end, is_inside = ends[contour], False
            if -measures[counter, 4] < measures[contour, 4] < smallest_area:
                for i in range(start, end):
                    a, b = vertices[i] - point, vertices[i + 1 if i + 1 < end else start] - point
                    if (a.imag > 0) != (b.imag > 0) and (cross(a, b) > 0) == (b.imag > 0):
                        is_inside = not is_inside
            if is_inside:
                parents[counter], smallest_area = contour, measures[contour, 4]
            start = end


@jit_entry
def _fill_nearest(
    points: Points,
    tangents: Points,
    target_points: Points,
    target_tangents: Points,
    tangent_weight: float,
    limit: float,
    distances: NDArray[np.float64],
    indices: NDArray[np.int64],
) -> None:
    """Treat each target as a line segment of length `SAMPLE_SPACING` along its tangent."""
    nearest, target_count = 0, len(target_points)
    for i in range(len(points) if target_count else 0):
        best = radius = 1e18
        # Consecutive queries have nearby results, so the first target gives a tight `radius`.
        first = nearest
        for k in range(first, first + target_count):
            j = k if k < target_count else k - target_count
            delta = points[i] - target_points[j]
            if dot(delta, delta) >= radius:
                continue
            along = abs(dot(delta, target_tangents[j])) - SAMPLE_SPACING / 2
            across, turn = cross(delta, target_tangents[j]), tangents[i] - target_tangents[j]
            squared = across * across + tangent_weight * tangent_weight * dot(turn, turn)
            squared += along * along if along > 0 else 0.0
            if squared < best:
                best, nearest = squared, j
                radius = math.sqrt(best) + SAMPLE_SPACING / 2
                radius *= radius
        distances[i], indices[i] = math.sqrt(best), nearest
        if distances[i] > limit:
            return
