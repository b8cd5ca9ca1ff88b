"""Composition of hangul jamo that touch in one contour, from key syllables that share a jamo.

A composition is accepted only if the source's strokes under its parts tile the source's contour:
none of them is missing, and none is left over.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fontgen.refinement.components.assembly import GlyphAssembly
from fontgen.refinement.components.boundary import (
    Boundary,
    Box,
    SampledGlyph,
    bound_samples,
    find_nearest,
)
from fontgen.refinement.components.jamo import (
    Jamo,
    decompose_syllable,
    list_jamo_contexts,
    locate_jamo,
)
from fontgen.refinement.components.pairing import ContourPair, group_pairs, register_source
from fontgen.refinement.components.parts import KeyGlyph, Part

_MAX_KEYS_PER_JAMO = 8
_MAX_PARTS = 4
_MAX_SEED_COUNT = 4
_TANGENT_WEIGHT = 25.0
_MAX_KEY_DISTANCE = 85.0
_SEARCH_MARGIN = 70.0
_FIT_STEPS = 3
_MATCH_DISTANCE = 30.0
_MIN_MATCHED_FRACTION = 0.85
"""The other samples of a jamo may be hidden where it touches another."""
_MAX_CONTACT_DISTANCE = 60.0
_MAX_UNCOVERED_DISTANCE = 45.0


class _Patch(NamedTuple):
    """A part, with the samples of the source's glyph that draw the same strokes."""

    part: Part
    source: Boundary
    jamo: frozenset[Jamo]


class _FittedPatch(NamedTuple):
    part: Part
    box: Box
    """Of the part in the new glyph."""
    distances: NDArray[np.float64]
    """From each sample of the new source to the patch."""
    cost: float


class _KeySyllable:
    def __init__(self, key: KeyGlyph, source: SampledGlyph) -> None:
        self._key, self._source = key, source

    @cached_property
    def patches(self) -> list[_Patch]:
        """The designer's islands and groups of them, even if the source joins them to others."""
        glyph, source = self._key.samples, self._source
        registered = register_source(source, glyph)
        distances, nearest = find_nearest(registered, glyph.get_boundary(), 2 * _TANGENT_WEIGHT)
        labels = glyph.get_contour_indices(nearest)
        patches, jamo_by_sample = [], locate_jamo(self._key.char, source.points)
        for group in group_pairs([ContourPair(island, island) for island in glyph.islands], glyph):
            mask = np.isin(labels, group.target)
            if mask.any() and distances[mask].max() < _MAX_KEY_DISTANCE:
                under = bound_samples(registered.points[mask], registered.tangents[mask])
                gaps, _ = find_nearest(glyph.get_boundary(group.target), under, _TANGENT_WEIGHT)
                if gaps.max() < _MAX_KEY_DISTANCE:
                    samples = bound_samples(source.points[mask], source.tangents[mask])
                    jamo = frozenset(j for index, j in jamo_by_sample.items() if mask[index])
                    patches.append(_Patch(Part(self._key, group.target), samples, jamo))
        return patches


class JamoComposer:
    def __init__(self, keys: Iterable[tuple[KeyGlyph, SampledGlyph]]) -> None:
        """`keys` pairs each key glyph with the source's glyph. Only syllables are used."""
        self._syllables: dict[Hashable, list[_KeySyllable]] = defaultdict(list)
        for key, source in keys:
            syllable = _KeySyllable(key, source)
            for context in list_jamo_contexts(key.char):
                self._syllables[context].append(syllable)

    def has_keys(self, char: str) -> bool:
        return any(context in self._syllables for context in list_jamo_contexts(char))

    def substitute_parts(
        self, assembly: GlyphAssembly, char: str, source: SampledGlyph, pairs: Sequence[ContourPair]
    ) -> None:
        syllables = dict.fromkeys(
            syllable
            for context in list_jamo_contexts(char)
            for syllable in self._syllables.get(context, [])[:_MAX_KEYS_PER_JAMO]
        )
        jamo = set(decompose_syllable(char))
        for pair in pairs:
            if syllables and assembly.remaining_contours.issuperset(pair.target):
                target = source.get_boundary(pair.source)
                patches = (patch for syllable in syllables for patch in syllable.patches)
                fitted = (_fit_patch(patch, target) for patch in patches if patch.jamo <= jamo)
                for tiling in _find_tilings([patch for patch in fitted if patch]):
                    placements = [patch.part.compute_placement(patch.box) for patch in tiling]
                    if assembly.try_replace(pair.target, placements):
                        break


def _fit_patch(patch: _Patch, target: Boundary) -> _FittedPatch | None:
    """Scale and translate `patch` onto a subset of `target`, or return None if it is not one."""
    offset = patch.source.box.center - target.box.center
    slack = (target.box.size - patch.source.box.size) / 2 + _SEARCH_MARGIN * (1 + 1j)
    if abs(offset.real) > slack.real or abs(offset.imag) > slack.imag:
        return None
    moving = patch.source
    for _ in range(_FIT_STEPS):
        distances, indices = find_nearest(moving, target, _TANGENT_WEIGHT, 3 * _SEARCH_MARGIN)
        if distances[-1] == math.inf:
            return None
        moving = moving.fit_to_box(_refit_box(moving, target.points[indices], distances))
    distances, _ = find_nearest(moving, target, _TANGENT_WEIGHT, _MAX_CONTACT_DISTANCE)
    is_matched = distances < _MATCH_DISTANCE
    if distances[-1] > _MAX_CONTACT_DISTANCE or is_matched.mean() < _MIN_MATCHED_FRACTION:
        return None
    growth = moving.box.size - patch.source.box.size
    box = patch.part.predict_box(patch.source.box, moving.box)
    if not patch.part.can_fill(box):
        return None
    cost = distances[is_matched].mean() + 0.05 * abs(growth)
    return _FittedPatch(patch.part, box, find_nearest(target, moving, _TANGENT_WEIGHT)[0], cost)


def _refit_box(
    moving: Boundary, matches: NDArray[np.complex128], distances: NDArray[np.float64]
) -> Box:
    """Return the box that best moves each sample to its match, along the sample's normal."""
    normals, (center, size) = -1j * moving.tangents, moving.box
    relative = moving.points - center
    x, y = relative.real / max(size.real, 1), relative.imag / max(size.imag, 1)
    jacobian = np.array([normals.real, normals.imag, normals.real * x, normals.imag * y])
    residuals = ((matches - moving.points) * normals.conj()).real
    weighted = jacobian / (1 + (distances / _MATCH_DISTANCE) ** 2)
    step = np.linalg.solve(weighted @ jacobian.T + 0.1 * np.eye(4), weighted @ residuals)
    return Box(center + complex(*step[:2]), size + complex(*step[2:]))


def _find_tilings(patches: Sequence[_FittedPatch]) -> Iterator[list[_FittedPatch]]:
    """Yield sets of `patches` that cover the source once, greedily from each of the best."""
    if not patches:
        return
    distances = np.array([patch.distances for patch in patches])
    covers = distances < _MATCH_DISTANCE
    gains = 1 / (1 + np.array([patch.cost for patch in patches]) / _MATCH_DISTANCE)
    for seed in np.argsort(-covers.sum(1) * gains, kind="stable")[:_MAX_SEED_COUNT]:
        chosen = [seed]
        while distances[chosen].min(0).max() > _MAX_UNCOVERED_DISTANCE:
            new_counts = covers[:, ~covers[chosen].any(0)].sum(1)
            scores = new_counts * gains * (new_counts > 0.8 * covers.sum(1))
            if len(chosen) == _MAX_PARTS or not scores.any():
                break
            chosen.append(scores.argmax())
        else:
            yield [patches[index] for index in chosen]
