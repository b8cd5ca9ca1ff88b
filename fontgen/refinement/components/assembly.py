"""A traced glyph in which contours are being replaced by parts, without collisions."""

from collections.abc import Sequence

import numpy as np

from fontgen.outlines.crossings import find_crossings
from fontgen.outlines.editing import concatenate_outlines, remove_overlaps, select_contours
from fontgen.outlines.outline import Outline
from fontgen.refinement.components.boundary import (
    Boundary,
    Contours,
    find_nearest,
    sample_outline,
)
from fontgen.refinement.components.parts import Placement

_AMPLE_CLEARANCE = 26.0
_MIN_CLEARANCE = 6.0
_MIN_CLEARANCE_RATIO = 0.5
"""A part keeps this much of the gap that the traced contours had, up to `_AMPLE_CLEARANCE`."""
_MAX_OVERLAP_RATIO = 1.5
"""The area by which touching parts may overlap, in squared stroke widths."""
_MIN_CONTOUR_AREA = 1200.0
"""A union that creates a smaller contour has trapped a sliver between two parts."""


class GlyphAssembly:
    def __init__(self, traced: Outline) -> None:
        self._traced_outline, self.traced = traced, sample_outline(traced)
        self.remaining_contours = set(range(len(traced.ends)))
        self.placements: list[Placement] = []
        self.reused_outlines: list[Outline] = []

    def get_remaining_outline(self) -> Outline:
        return select_contours(self._traced_outline, sorted(self.remaining_contours))

    def try_replace(self, contours: Contours, placements: Sequence[Placement]) -> bool:
        """Replace the traced `contours`, unless `placements` would crowd the rest of the glyph."""
        others = tuple(sorted(self.remaining_contours.difference(contours)))
        neighbors = [placement.boundary for placement in self.placements]
        neighbors += [self.traced.get_boundary(others)] if others else []
        clearance = min(measure_clearance(p.boundary, neighbors) for p in placements)
        if clearance < _MIN_CLEARANCE:
            return False
        if clearance < _MIN_CLEARANCE_RATIO * _AMPLE_CLEARANCE:
            traced_clearance = measure_clearance(self.traced.get_boundary(contours), neighbors)
            if clearance < _MIN_CLEARANCE_RATIO * traced_clearance:
                return False
        if not (outline := self._unite_placements(placements)):
            return False
        self.reused_outlines.append(outline)
        self.remaining_contours.difference_update(contours)
        self.placements += placements
        return True

    def _unite_placements(self, placements: Sequence[Placement]) -> Outline:
        """Return the union, or an empty outline unless any contact is that of a stroke's end."""
        outline = concatenate_outlines([placement.get_outline() for placement in placements])
        if len(placements) == 1:
            return outline
        union = remove_overlaps(outline)
        if not union or find_crossings(union):
            return Outline.empty()
        separate, united = sample_outline(outline), sample_outline(union)
        overlap_area = sum(separate.areas) - sum(united.areas)
        if overlap_area > _MAX_OVERLAP_RATIO * separate.stroke_width**2:
            return Outline.empty()
        if min(map(abs, united.areas)) < min(_MIN_CONTOUR_AREA, *map(abs, separate.areas)) - 1:
            return Outline.empty()
        islands = [united.get_boundary(island) for island in united.islands]
        gaps = (measure_clearance(island, islands[:i]) for i, island in enumerate(islands))
        return union if min(gaps) >= _MIN_CLEARANCE else Outline.empty()


def measure_clearance(boundary: Boundary, neighbors: Sequence[Boundary]) -> float:
    """Return the distance from `boundary` to `neighbors`, at most `_AMPLE_CLEARANCE`."""
    if not neighbors:
        return _AMPLE_CLEARANCE
    points = np.concatenate([neighbor.points for neighbor in neighbors])
    tangents = np.concatenate([neighbor.tangents for neighbor in neighbors])
    offsets, reach = (
        points - boundary.box.center,
        boundary.box.size / 2 + _AMPLE_CLEARANCE * (1 + 1j),
    )
    is_near = (abs(offsets.real) < reach.real) & (abs(offsets.imag) < reach.imag)
    nearby = Boundary(points[is_near], tangents[is_near], boundary.box)
    return float(find_nearest(nearby, boundary, 0.0)[0].min(initial=_AMPLE_CLEARANCE))
