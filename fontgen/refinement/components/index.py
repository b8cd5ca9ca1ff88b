"""Nearest-neighbor search among groups of contours, by shape, size and position."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from fontgen.jit import jit_entry
from fontgen.outlines.geometry import Points, clamp
from fontgen.refinement.components.boundary import Boundary, Contours, SampledGlyph

Item = TypeVar("Item")

_GRID_SIZE = 4
_HISTOGRAM_SIZE = 4 * _GRID_SIZE**2
_SIZE_WEIGHT = 0.9
"""Descriptor distance per unit of log size."""
_POSITION_WEIGHT = 0.0005
"""Descriptor distance per font unit. A designer draws a dot differently in 氵 and in 灬."""
_MAX_DESCRIPTOR_DISTANCE = 0.4


class ShapeIndex(Generic[Item]):
    """Items, each indexed by some contours of a glyph. Only equal contour counts can match."""

    def __init__(self, entries: Iterable[tuple[SampledGlyph, Contours, Item]]) -> None:
        self._items: dict[tuple[int, int], list[Item]] = defaultdict(list)
        descriptors = defaultdict(list)
        for glyph, contours, item in entries:
            counts = glyph.count_contours(contours)
            self._items[counts].append(item)
            descriptors[counts].append(_compute_descriptor(glyph.get_boundary(contours)))
        self._descriptors = {counts: np.array(rows) for counts, rows in descriptors.items()}
        self._squared_norms = {
            counts: np.square(rows).sum(1) for counts, rows in self._descriptors.items()
        }

    def find_similar(self, glyph: SampledGlyph, contours: Contours, max_count: int) -> list[Item]:
        """Return the items that resemble `contours` of `glyph`, the most similar first."""
        counts = glyph.count_contours(contours)
        if counts not in self._descriptors:
            return []
        query = _compute_descriptor(glyph.get_boundary(contours))
        squared = self._squared_norms[counts] - self._descriptors[counts] @ (2 * query)
        indices = np.flatnonzero(squared < _MAX_DESCRIPTOR_DISTANCE**2 - query @ query)
        nearest = indices[squared[indices].argsort(kind="stable")[:max_count]]
        return [self._items[counts][index] for index in nearest]


def _compute_descriptor(boundary: Boundary) -> NDArray[np.float32]:
    descriptor = np.zeros(_HISTOGRAM_SIZE + 4, np.float32)
    _fill_descriptor(boundary.points, boundary.tangents, *boundary.box, descriptor)
    return descriptor


@jit_entry
def _fill_descriptor(
    points: Points,
    tangents: Points,
    center: complex,
    size: complex,
    descriptor: NDArray[np.float32],
) -> None:
    """Fill a unit-length histogram of edge directions over the box, then its size and position."""
    last = _GRID_SIZE - 1
    for i in range(len(points)):
        offset, tangent = points[i] - center, tangents[i]
        x = clamp(offset.real / (size.real + 1) + 0.5, 0.0, 0.999) * last
        y = clamp(offset.imag / (size.imag + 1) + 0.5, 0.0, 0.999) * last
        for column in range(int(x), int(x) + 2):
            for row in range(int(y), int(y) + 2):
                weight = (1 - abs(x - column)) * (1 - abs(y - row)) / len(points)
                cell = 4 * (row * _GRID_SIZE + column)
                descriptor[cell + (tangent.real > 0)] += weight * tangent.real * tangent.real
                descriptor[cell + 2 + (tangent.imag > 0)] += weight * tangent.imag * tangent.imag
    for i in range(_HISTOGRAM_SIZE):
        descriptor[i] = math.sqrt(descriptor[i])
    # The constant keeps small shapes from being told apart by a few units.
    descriptor[_HISTOGRAM_SIZE] = _SIZE_WEIGHT * math.log((size.real + 60) / 400)
    descriptor[_HISTOGRAM_SIZE + 1] = _SIZE_WEIGHT * math.log((size.imag + 60) / 400)
    descriptor[_HISTOGRAM_SIZE + 2] = _POSITION_WEIGHT * center.real
    descriptor[_HISTOGRAM_SIZE + 3] = _POSITION_WEIGHT * center.imag
