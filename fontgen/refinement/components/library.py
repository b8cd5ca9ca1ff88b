"""The components of the key glyphs, and their substitution in a traced glyph."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
from fontTools.misc.transform import Transform

from fontgen.glyph import Component
from fontgen.outlines.crossings import find_crossings
from fontgen.outlines.editing import concatenate_outlines, remove_overlaps
from fontgen.outlines.outline import Outline
from fontgen.refinement.components.assembly import GlyphAssembly
from fontgen.refinement.components.boundary import SampledGlyph, sample_outline, sample_source
from fontgen.refinement.components.by_jamo import JamoComposer
from fontgen.refinement.components.by_source import SourceMatcher
from fontgen.refinement.components.pairing import pair_contours
from fontgen.refinement.components.parts import KeyGlyph
from fontgen.sources.face import Face


class Substitution(NamedTuple):
    components: tuple[Component, ...]
    reused: Outline
    """The union of `components`."""
    traced: Outline
    """The traced contours that were not replaced."""
    verified_contours: Collection[int] = ()
    """The contours of `original` whose replacement was verified against the source."""
    original: SampledGlyph | None = None

    @classmethod
    def without_components(cls, traced: Outline) -> Self:
        return cls((), Outline.empty(), traced)

    def has_replaced(self, points: Sequence[complex]) -> bool:
        """Return whether a verified contour was the nearest to each of `points`.

        Without `points`, return whether the whole glyph was replaced and verified.
        """
        if self.verified_contours and not self.traced:
            return True
        if not (points and self.original):
            return False
        nearest = abs(self.original.points - np.array(points)[:, None]).argmin(1)
        return set(self.original.get_contour_indices(nearest)) <= set(self.verified_contours)


class ComponentLibrary:
    """The parts of `key_outlines` of one script, indexed by their counterparts in `face`.

    `placement` maps the glyphs of `face` to the size and slant of the key glyphs. Thread-safe.
    """

    def __init__(
        self, key_outlines: Mapping[str, Outline], face: Face, placement: Transform
    ) -> None:
        self._face, self._placement = face, placement
        outlines = {char: remove_overlaps(outline) for char, outline in key_outlines.items()}
        keys = [KeyGlyph(char, o, sample_outline(o)) for char, o in outlines.items() if o]
        sourced_keys = [(k, self._sample_source(k.char)) for k in keys if face.has_glyph(k.char)]
        self._source_matcher = SourceMatcher(sourced_keys)
        self._jamo_composer = JamoComposer(sourced_keys)

    def substitute_components(self, char: str, traced: Outline) -> Substitution:
        """Replace the contours of the non-empty `traced` for which the designer drew a part."""
        source = self._sample_source(char)
        if not (
            self._jamo_composer.has_keys(char) or self._source_matcher.has_recurring_island(source)
        ):
            return Substitution.without_components(traced)
        assembly = GlyphAssembly(traced)
        pairs = pair_contours(source, assembly.traced)
        self._source_matcher.substitute_parts(assembly, char, source, pairs)
        self._jamo_composer.substitute_parts(assembly, char, source, pairs)
        verified = set(range(len(traced.ends))) - assembly.remaining_contours
        if sum(len(pair.source) for pair in pairs) < len(source.slices):
            verified = set()  # The traced glyph may lack the strokes that were not paired.
        if assembly.placements:
            reused = concatenate_outlines(assembly.reused_outlines)
            remaining = assembly.get_remaining_outline()
            if not find_crossings(concatenate_outlines([reused, remaining])):
                components = tuple(placement.component for placement in assembly.placements)
                return Substitution(components, reused, remaining, verified, assembly.traced)
        return Substitution.without_components(traced)

    def _sample_source(self, char: str) -> SampledGlyph:
        return sample_source(self._face, char, self._placement)
