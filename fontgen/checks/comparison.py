"""Comparison of a finished font's strokes with those of a sufficiently similar source."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from fontTools.misc.transform import Identity, Transform

from fontgen.cell import fit_to_canvas
from fontgen.checks.registration import estimate_common_transform, register_source
from fontgen.checks.strokes import detect_stroke_defects
from fontgen.em import EM
from fontgen.glyph import Finding
from fontgen.sources.face import Face
from fontgen.sources.font_set import SourceFontSet

_FIT_SAMPLE_SIZE, _VALIDATION_SAMPLE_SIZE = 12, 100
"""Glyph counts for selecting and aligning a source, and for validating the comparison."""
_MIN_AGREEMENT, _SAME_DESIGN_AGREEMENT = 0.6, 0.98
"""Fractions of matching edge: the minimum for a comparison, and that of an identical design."""
_MAX_FLAGGED_FRACTION = 0.05
"""A larger flagged fraction indicates a different design or regional form, not defects."""


@dataclass(frozen=True)
class Comparison:
    """A font, a source, and the transform that aligns them for one script."""

    face: Face
    source: Face
    source_transform: Transform = Identity
    """Maps horizontally centered source glyphs to those of `face`, in font units."""

    @classmethod
    def from_sample(cls, face: Face, source: Face, chars: str) -> Self:
        """Estimate `source_transform` from `chars`, which both faces must contain."""
        glyphs, sources = (
            [
                sampled_face.render_sdf(char, _get_centering_transform(sampled_face, char))
                for char in chars
            ]
            for sampled_face in (face, source)
        )
        return cls(face, source, estimate_common_transform(glyphs, sources))

    def compare_glyph(self, char: str) -> tuple[tuple[Finding, ...], float]:
        """Return the glyph's findings, and the fraction of its edge that matches the source."""
        centering = _get_centering_transform(self.face, char)
        canvas_transform = fit_to_canvas(self.face.get_bounds(char, centering), centered=False)
        glyph = self.face.render_sdf(char, canvas_transform.transform(centering))
        source_to_canvas = canvas_transform.transform(self.source_transform).transform(
            _get_centering_transform(self.source, char)
        )
        source, agreement = register_source(glyph, self.source.render_sdf(char, source_to_canvas))
        return detect_stroke_defects(glyph, source).findings, agreement


def compare_script(
    face: Face, chars: str, source_fonts: SourceFontSet
) -> tuple[Face, dict[str, tuple[Finding, ...]]] | None:
    """Return the most similar source and the findings for each of `chars` that it contains.

    Returns None if no source is similar enough for a reliable comparison.
    """
    candidates = []
    for source in source_fonts.faces:
        if shared_chars := "".join(filter(source.has_glyph, source.filter_mapped(chars))):
            sample = _sample_chars(shared_chars, _FIT_SAMPLE_SIZE)
            comparison = Comparison.from_sample(face, source, sample)
            agreement = float(np.median([comparison.compare_glyph(char)[1] for char in sample]))
            candidates.append((agreement, comparison, shared_chars))
    if not candidates:
        return None
    agreement, comparison, shared_chars = max(candidates, key=lambda candidate: candidate[0])
    if agreement < _MIN_AGREEMENT:
        return None
    findings_by_char = {
        char: comparison.compare_glyph(char)[0]
        for char in _sample_chars(shared_chars, _VALIDATION_SAMPLE_SIZE)
    }
    # A source that the user specified is exempt from this test.
    if (
        source_fonts.is_bundled
        and agreement < _SAME_DESIGN_AGREEMENT
        and _has_too_many_flagged(list(findings_by_char.values()))
    ):
        return None
    findings_by_char |= {
        char: comparison.compare_glyph(char)[0]
        for char in shared_chars
        if char not in findings_by_char
    }
    return comparison.source, findings_by_char


def _get_centering_transform(face: Face, char: str) -> Transform:
    """Return the translation that centers the advance width of `char` in the em."""
    return Transform().translate((EM - face.get_advance(char)) / 2, 0)


def _sample_chars(chars: str, max_count: int) -> str:
    """Return up to `max_count` evenly spaced characters of `chars`."""
    return chars[:: max(1, len(chars) // max_count)][:max_count]


def _has_too_many_flagged(findings_per_glyph: Sequence[tuple[Finding, ...]]) -> bool:
    return sum(map(bool, findings_per_glyph)) > max(
        1, _MAX_FLAGGED_FRACTION * len(findings_per_glyph)
    )
