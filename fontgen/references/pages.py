"""Cutting a page into drawings, with the variant and the layout that are the most legible."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from fontgen.errors import InputError
from fontgen.glyph import Finding
from fontgen.images.components import estimate_stroke_width, find_components
from fontgen.images.decoding import GrayImage, list_page_indices, read_page
from fontgen.images.deskewing import deskew_text
from fontgen.images.loading import create_blank_error
from fontgen.images.placement import GlyphCrop, crop_glyph
from fontgen.images.segmentation import propose_segmentations
from fontgen.images.variants import Variant, extract_variants
from fontgen.references.drawing import Drawing
from fontgen.references.matching import CharMatcher

_MAX_SCORED_GLYPHS = 24
_MAX_STROKE_LENGTH = 15
"""The total length of one glyph's strokes, relative to its size. That of 鬱 is about 12."""
_MAX_ELONGATED_STROKE_LENGTH = 2.8


@dataclass(frozen=True)
class PageSource:
    path: Path
    index: int
    name: str


def list_pages(path: Path) -> list[PageSource]:
    indices = list_page_indices(path)
    return [
        PageSource(path, index, f"{path.name} page {number}" if len(indices) > 1 else path.name)
        for number, index in enumerate(indices, 1)
    ]


@dataclass(frozen=True)
class _Candidate:
    crops: Sequence[GlyphCrop]
    corrections: tuple[str, ...]
    is_plausible: bool
    """Whether the sizes and the spacing of `crops` are those of separate glyphs."""
    matcher: CharMatcher
    chars: str

    @cached_property
    def similarities(self) -> np.ndarray:
        """Each crop's similarity to the nearest of `chars`, or if there are none, of the index."""
        coverages = [crop.coverage for crop in self.crops]
        if not self.chars:
            coverages = coverages[:: 1 + len(coverages) // _MAX_SCORED_GLYPHS]
            return self.matcher.compare(coverages, "").best_similarities[0]
        similarities = self.matcher.compare(coverages, self.chars).similarities.max(2)
        if similarities.mean() < 0.6:
            similarities = self.matcher.compare(coverages, self.chars, 4).similarities.max(2)
        # Punctuation cannot be compared, and accounts for the least similar crops.
        unverifiable_count = sum(not self.matcher.can_verify(char) for char in self.chars)
        ranked = np.sort(similarities[similarities.mean(1).argmax()])
        return ranked[min(unverifiable_count, len(ranked) - 1) :]

    @property
    def score(self) -> float:
        return float(self.similarities.mean())


@dataclass(frozen=True)
class PageReader:
    matcher: CharMatcher
    chars: str
    """The characters that the pages show, in any order. Empty if they are not all known."""
    max_resolution: int
    is_only_page: bool
    may_segment: bool = True

    def read_drawings(self, source: PageSource, glyph_count: int | None) -> list[Drawing]:
        """Return the page's glyphs in row-major order, without characters.

        Raises `InputError` if `glyph_count` is given, and the page has another count.
        """
        page = read_page(source.path, source.index)
        label = str(source.path.parent / source.name)
        if not (variants := extract_variants(page)):
            raise create_blank_error(label)
        candidates = [
            self._select_layout(variant, page.downscale_factor, glyph_count) for variant in variants
        ]
        variant_index = self._select_variant(variants, candidates, glyph_count)
        candidate = candidates[variant_index]
        count = len(candidate.crops)
        if count == 1 and self.may_segment and _has_several_glyphs(candidate):
            raise InputError(
                f"{label} contains several glyphs that cannot be separated. Leave a gap around "
                "each, on paper without other marks, and give their characters with --ref-text."
            )
        if glyph_count == 1 < count:
            raise InputError(
                f"{label} contains {count} glyphs, but only one character is specified. "
                "Pass one character per glyph to --ref-text, in order."
            )
        if glyph_count and count != glyph_count:
            raise InputError(
                f"--ref-text has {glyph_count} characters, but {label} contains {count} separate "
                f"glyph{'s' * (count > 1)}. Check the text, and leave a gap around each glyph."
            )
        notes = (f"{source.name}: {' and '.join(candidate.corrections)}.",) * bool(
            candidate.corrections
        )
        findings: tuple[Finding, ...] = ()
        if variants[variant_index].may_lack_strokes:
            detail = f"{source.name} has guides that resemble its strokes, and may hide some"
            findings, notes = (Finding("reference-guides", detail, 1),), (*notes, f"{detail}.")
        if count == 1:
            return [Drawing(source.name, candidate.crops[0], notes=notes, findings=findings)]
        return [
            Drawing(
                f"{source.name} #{number}",
                crop,
                page_name=source.name,
                notes=notes,
                findings=findings,
            )
            for number, crop in enumerate(candidate.crops, 1)
        ]

    def _select_variant(
        self, variants: Sequence[Variant], candidates: Sequence[_Candidate], glyph_count: int | None
    ) -> int:
        if len(candidates) == 1:
            return 0
        # Without its enclosure, an unnamed 国 is an equally legible 玉.
        # The same holds for a character that no source has: it could only resemble another one.
        is_known = bool(self.chars) and all(
            self.matcher.can_verify(char) for char in self.chars if char.isalnum()
        )
        margin = 0.07 if is_known else 0.22

        def compute_rank(index: int) -> float:
            candidate, variant = candidates[index], variants[index]
            has_wrong_count = glyph_count is not None and len(candidate.crops) != glyph_count
            bias = 0.14 - 0.02 * index if variant.is_certain else margin * (index == 0)
            # The background of any tight crop faintly resembles 田 or 回.
            if variant.is_inverted:
                bias += -1 if candidate.score < (0.62 if is_known else 0.8) else margin - 0.07
            return (
                candidate.score
                + bias
                - 0.15 * has_wrong_count
                - 0.5 * _has_several_glyphs(candidate)
            )

        return max(range(len(candidates)), key=compute_rank)

    def _select_layout(self, variant: Variant, factor: int, glyph_count: int | None) -> _Candidate:
        """Return the best layout of `glyph_count` glyphs, unless another count is clearly right."""
        crop = crop_glyph(variant.coverage, factor, self.max_resolution)
        whole = _Candidate([crop], variant.corrections, True, self.matcher, self.chars)
        expects_several = (glyph_count or 0) > 1
        if not expects_several and not (self.may_segment and _may_have_parts(crop.coverage)):
            return whole
        # A row of glyphs resembles 一.
        is_line = (
            _compute_elongation(crop.coverage) > 1.9 and _compute_stroke_length(crop.coverage) > 1.3
        )
        if not (expects_several or is_line) and whole.score > 0.75:
            return whole
        layouts = list(
            self._list_layouts(variant, factor, glyph_count if expects_several else None)
        )
        best = max((item for item in layouts if item.is_plausible), key=_rank_layout, default=None)
        if expects_several:
            matches = [
                layout
                for layout in layouts
                if len(layout.crops) == glyph_count and (layout.is_plausible or _is_legible(layout))
            ]
            match = max(
                matches, key=lambda item: item.score + 0.05 * item.is_plausible, default=None
            )
            if match and not (best and best.score > match.score + 0.12):
                return match
            return best if best and (is_line or best.score > whole.score - 0.1) else whole
        if not best:
            return whole
        # The parts of one glyph, such as 器, are legible too.
        margin = -0.05 if self.is_only_page and not glyph_count else 0.2
        is_page = len(best.crops) > 6 and _compute_stroke_length(crop.coverage) > 8
        is_line &= not self.chars or whole.score < 0.5 or len(best.crops) > 3
        return best if is_line or is_page or best.score > whole.score + margin else whole

    def _list_layouts(
        self, variant: Variant, factor: int, glyph_count: int | None
    ) -> Iterator[_Candidate]:
        coverage, corrections = variant.coverage, variant.corrections
        if not variant.is_rectified:
            coverage, description = deskew_text(coverage)
            corrections += (f"corrected {description}",) * bool(description)
        for crops, is_plausible in propose_segmentations(
            coverage, glyph_count, factor, self.max_resolution
        ):
            yield _Candidate(crops, corrections, is_plausible, self.matcher, self.chars)


def _rank_layout(candidate: _Candidate) -> float:
    """Fragments of illegible glyphs resemble simple characters, so fewer glyphs rank higher."""
    return candidate.score - 0.2 * float(np.log(len(candidate.crops)))


def _is_legible(candidate: _Candidate) -> bool:
    """Return whether every crop resembles a character, which merged or split glyphs do not."""
    similarities = candidate.similarities
    if not any(map(candidate.matcher.can_verify, candidate.chars)):
        return True
    return bool(candidate.score > 0.3 and similarities.min() > np.median(similarities) - 0.33)


def _may_have_parts(coverage: GrayImage) -> bool:
    """Return whether the tightly cropped `coverage` could be more than one glyph."""
    boxes = find_components(coverage).boxes
    component_size = (boxes[:, 2:] - boxes[:, :2]).max()
    return bool(component_size < 0.55 * max(coverage.shape))


def _compute_elongation(coverage: GrayImage) -> float:
    return max(coverage.shape) / min(coverage.shape)


def _compute_stroke_length(coverage: GrayImage) -> float:
    """Return the total length of the strokes, relative to the longer side."""
    return float(coverage.sum() / estimate_stroke_width(coverage) / max(coverage.shape))


def _has_several_glyphs(candidate: _Candidate) -> bool:
    """Return whether the only crop of `candidate` is too complex for one glyph."""
    if len(candidate.crops) > 1:
        return False
    coverage = candidate.crops[0].coverage
    is_line = _compute_elongation(coverage) > 2.3
    # Texture lengthens the edges of one glyph too, but not when it is downscaled.
    coverage = crop_glyph(coverage, 1, 256 if is_line else 160).coverage
    stroke_length = _compute_stroke_length(coverage)
    if is_line:
        return stroke_length > _MAX_ELONGATED_STROKE_LENGTH and (
            not candidate.chars or candidate.score < 0.5
        )
    return stroke_length > _MAX_STROKE_LENGTH and candidate.score < 0.6
