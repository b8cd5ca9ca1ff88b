"""The possible readings of a page: with or without its frame and guides, in either polarity.

Geometry cannot tell a printed box from the enclosure of 国, so the caller may choose among the
variants by comparing each with the expected characters.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from fontgen.images.components import estimate_stroke_width, remove_speckles
from fontgen.images.decoding import GrayImage, Page
from fontgen.images.foreground import create_thumbnail, extract_foreground
from fontgen.images.frames import trim_frame
from fontgen.images.guides import remove_guides
from fontgen.images.polarity import compute_border_fractions, may_be_inverted
from fontgen.images.rectification import Homography, fit_guides, isolate_page, warp_coverage


@dataclass(frozen=True, eq=False)
class Variant:
    coverage: GrayImage
    corrections: tuple[str, ...] = ()
    """Phrases for a note, such as `removed the frame`."""
    is_rectified: bool = False
    """Whether guides or the page's outline determined the tilt."""
    is_certain: bool = False
    """Whether the corrections are evident without a comparison with the characters."""
    is_inverted: bool = False
    may_lack_strokes: bool = False
    """Whether a removed guide could have hidden a stroke."""


def extract_variants(page: Page) -> list[Variant]:
    """Return the non-blank variants of `page`, with the most probable one first."""
    coverage, is_two_tone = extract_foreground(page.gray)
    plain = Variant(remove_speckles(coverage, is_two_tone))
    is_boxed = _is_boxed(coverage)
    unframed = _remove_frame(page.gray)
    variants = [plain, unframed]
    # The gaps between a tightly cropped 一 and the edges of its image resemble rules.
    is_bar = coverage.shape[1] > 2.5 * len(coverage) and estimate_stroke_width(
        coverage + 1e-6
    ) > 0.2 * len(coverage)
    if (is_boxed or not is_two_tone or _has_pale_marks(coverage)) and not is_bar:
        variants.append(_remove_guides(page))
    if (is_boxed or not is_two_tone) and not unframed:
        variants += _remove_surface(page.gray, is_two_tone)
    if (
        is_boxed
        and (is_two_tone or coverage.mean() > 0.5)
        and may_be_inverted(create_thumbnail(coverage) > 0.5)
    ):
        variants.append(
            Variant(
                remove_speckles(1 - coverage, True), ("inverted the polarity",), is_inverted=True
            )
        )
    return sorted(
        (variant for variant in variants if variant and variant.coverage.max() >= 0.5),
        key=lambda variant: not variant.is_certain,
    )


def _is_boxed(coverage: GrayImage) -> bool:
    """Return whether the marks span the image or enclose much of their bounds, as guides do."""
    mask = create_thumbnail(coverage) > 0.04
    if not mask.any():
        return False
    extents = [np.ptp(np.flatnonzero(mask.any(axis))) + 1 for axis in (1, 0)]
    if (np.divide(extents, mask.shape) > 0.99).any() or max(extents) > 1.6 * min(extents):
        return True
    closed = ndimage.maximum_filter(mask, 5)
    return bool(ndimage.binary_fill_holes(closed).sum() > 0.7 * np.prod(extents))


def _has_pale_marks(coverage: GrayImage) -> bool:
    """Return whether some partly covered pixels are not the anti-aliasing of a stroke."""
    is_pale = (coverage > 0.1) & ~ndimage.maximum_filter(coverage > 0.8, 5)
    return np.count_nonzero(is_pale) > min(coverage.shape) / 2


def _remove_surface(gray: GrayImage, is_two_tone: bool) -> list[Variant]:
    """Return the variants of a page that lies on a dark surface, with and without its guides."""
    if not (isolated := isolate_page(gray)):
        return []
    paper, homography = isolated
    # The counter of 国 is a light rectangle too, but an upright one, in a two-tone image.
    is_certain = not is_two_tone or homography is not None
    coverage = remove_speckles(*extract_foreground(paper, is_known_dark=True))
    if not coverage.any():
        return []
    variant = Variant(coverage, ("isolated the page",), is_certain=is_certain)
    variants = [_rectify_variant(variant, homography)]
    if unlined := _remove_guides(Page(paper, 1, None)):
        variants.insert(
            not unlined.is_certain, replace(unlined, is_certain=is_certain and unlined.is_certain)
        )
    return variants


def _remove_frame(gray: GrayImage) -> Variant | None:
    if not (trimmed := trim_frame(gray)):
        return None
    interior, frame_width = trimmed
    coverage, is_two_tone = extract_foreground(interior)
    border_fraction = compute_border_fractions(coverage > 0.1).max()
    if coverage.max() < 0.5 or border_fraction > 0.25:
        return None
    is_thin = frame_width < min(0.5 * estimate_stroke_width(coverage), 0.03 * max(gray.shape))
    rings = [np.median(np.rot90(gray, turns)[:frame_width], axis=1) for turns in range(4)]
    ink_tone = np.median(interior[coverage >= 0.9 * coverage.max()])
    has_third_tone = frame_width > 1 and np.abs(np.array(rings) - ink_tone).min() > 0.15
    is_certain = bool((is_thin or has_third_tone) and border_fraction < 0.04)
    if _is_boxed(coverage) and (unlined := _remove_guides(Page(interior, 1, None))):
        is_certain &= not unlined.is_certain  # The frame is the outline of a cell.
    return Variant(
        remove_speckles(coverage, is_two_tone), ("removed the frame",), is_certain=is_certain
    )


def _remove_guides(page: Page) -> Variant | None:
    if not (removal := remove_guides(page)):
        return None
    coverage = remove_speckles(extract_foreground(removal.gray, is_known_dark=True)[0], False)
    variant = Variant(
        coverage,
        ("removed the guide lines",),
        len(removal.guides) > 1,
        removal.is_certain,
        may_lack_strokes=removal.may_hide_strokes,
    )
    return _rectify_variant(variant, fit_guides(removal.guides)) if coverage.any() else None


def _rectify_variant(variant: Variant, homography: Homography | None) -> Variant:
    if homography is None:
        return variant
    corrections = (*variant.corrections, "rectified the page")
    coverage = warp_coverage(variant.coverage, homography)
    return replace(variant, coverage=coverage, corrections=corrections, is_rectified=True)
