"""Substitution through the source: where its contours recur, the designer's contours recur."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fontgen.refinement.components.assembly import GlyphAssembly
from fontgen.refinement.components.boundary import (
    Boundary,
    Box,
    Contours,
    SampledGlyph,
    measure_mismatch,
)
from fontgen.refinement.components.index import ShapeIndex
from fontgen.refinement.components.jamo import Jamo, decompose_syllable, locate_jamo
from fontgen.refinement.components.pairing import ContourPair, group_pairs, pair_contours
from fontgen.refinement.components.parts import KeyGlyph, Part, Placement

_CANDIDATE_COUNT = 5
_TANGENT_WEIGHT = 20.0
_BASE_TOLERANCE = 25.0
_TOLERANCE_PER_UNIT = 0.012
"""Two source shapes are one component if no edge differs by more than the base plus this fraction
of their diagonal. The bars of 土 and 士 differ by over twice that."""
_OTHER_JAMO_TOLERANCE = 22.0
"""For a part of a jamo that the syllable lacks, such as the ㄱ of ㄲ. A heavy ㅁ is nearly a ㅂ."""
_MAX_TRACED_DISTANCE = 110.0
_TRACED_BOX_WEIGHTS = (0.25, 0.7, 1.0, 0.0)
"""Boxes to try in order: 0 is the one predicted from the key glyph, and 1 the traced one."""


class _SourcedPart(NamedTuple):
    """A part, with the contours that draw the same strokes in the source's glyph."""

    part: Part
    source: SampledGlyph
    source_contours: Contours

    def get_jamo(self) -> set[Jamo]:
        jamo_by_sample = locate_jamo(self.part.key.char, self.source.points)
        contours = self.source.get_contour_indices(np.array(list(jamo_by_sample), np.int64))
        labels = zip(contours, jamo_by_sample.values(), strict=True)
        return {jamo for contour, jamo in labels if contour in self.source_contours}


class SourceMatcher:
    def __init__(self, keys: Sequence[tuple[KeyGlyph, SampledGlyph]]) -> None:
        """`keys` pairs each key glyph with the source's glyph."""
        self._islands = ShapeIndex(
            (source, island, (source, island)) for _, source in keys for island in source.islands
        )
        self._index = ShapeIndex(
            (source, group.source, _SourcedPart(Part(key, group.target), source, group.source))
            for key, source in keys
            for group in group_pairs(pair_contours(source, key.samples), source)
        )

    def has_recurring_island(self, source: SampledGlyph) -> bool:
        """A quick necessary condition for a match, which most glyphs fail if keys are few."""
        for island in source.islands:
            for key_source, key_island in self._islands.find_similar(
                source, island, _CANDIDATE_COUNT
            ):
                boundary = source.get_boundary(island)
                fitted = key_source.get_boundary(key_island).fit_to_box(boundary.box)
                tolerance = _get_tolerance(boundary)
                if measure_mismatch(fitted, boundary, _TANGENT_WEIGHT, tolerance) < math.inf:
                    return True
        return False

    def substitute_parts(
        self, assembly: GlyphAssembly, char: str, source: SampledGlyph, pairs: Sequence[ContourPair]
    ) -> None:
        """Replace groups of `pairs`, the largest first, so that a radical is from one key glyph."""
        for group in sorted(group_pairs(pairs, source), key=lambda group: -len(group.source)):
            if not assembly.remaining_contours.issuperset(group.target):
                continue
            candidates = self._index.find_similar(source, group.source, _CANDIDATE_COUNT)
            if len(group.source) == len(source.slices):
                # Two characters never have the same glyph, however alike they look.
                candidates = [c for c in candidates if not _is_other_glyph(c.part, char)]
            if candidates:
                boundaries = (
                    source.get_boundary(group.source),
                    assembly.traced.get_boundary(group.target),
                )
                for placement in _propose_placements(candidates, char, *boundaries):
                    if assembly.try_replace(group.target, [placement]):
                        break


def _get_tolerance(source: Boundary) -> float:
    return _BASE_TOLERANCE + _TOLERANCE_PER_UNIT * abs(source.box.size)


def _is_other_glyph(part: Part, char: str) -> bool:
    return part.key.char != char and len(part.contours) == len(part.key.outline.ends)


def _propose_placements(
    candidates: Sequence[_SourcedPart], char: str, source: Boundary, traced: Boundary
) -> Iterator[Placement]:
    costs = [_compute_cost(candidate, char, source, traced) for candidate in candidates]
    for index in np.argsort(costs, kind="stable"):
        if costs[index] == math.inf:
            return
        part, key_source, key_source_contours = candidates[index]
        center, size = part.predict_box(key_source.get_box(key_source_contours), source.box)
        for weight in _TRACED_BOX_WEIGHTS:
            box = Box(
                center + weight * (traced.box.center - center),
                size + weight * (traced.box.size - size),
            )
            if part.can_fill(box):
                yield part.compute_placement(box)


def _compute_cost(candidate: _SourcedPart, char: str, source: Boundary, traced: Boundary) -> float:
    """Return how badly `candidate` stands for `source`, or infinity if it is another component.

    The comparison with `traced` is loose, since the designer's structure may not be the source's.
    """
    key_source = candidate.source.get_boundary(candidate.source_contours)
    tolerance = _get_tolerance(source)
    if (jamo := decompose_syllable(char)) and not candidate.get_jamo().issubset(jamo):
        tolerance = _OTHER_JAMO_TOLERANCE
    cost = measure_mismatch(key_source.fit_to_box(source.box), source, _TANGENT_WEIGHT, tolerance)
    if cost == math.inf:
        return cost
    drawn = candidate.part.get_boundary().fit_to_box(traced.box)
    cost += 0.5 * measure_mismatch(drawn, traced, _TANGENT_WEIGHT, _MAX_TRACED_DISTANCE)
    return cost + 0.05 * abs(key_source.box.size - source.box.size)
