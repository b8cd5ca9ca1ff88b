"""Removal of printed guides: boxes, ruled lines, and 田字格 or 米字格 cells, in any color."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from fontgen.images.components import estimate_stroke_width, find_components
from fontgen.images.decoding import GrayImage, Page
from fontgen.images.erasure import MAX_PALE_LEVEL, draw_bands, erase_guides
from fontgen.images.foreground import estimate_illumination
from fontgen.images.lines import Line, detect_lines, sample_cross_sections
from fontgen.images.polarity import Mask, compute_border_fractions

_MIN_LEVEL = 0.06


@dataclass(frozen=True)
class GuideRemoval:
    gray: GrayImage
    """The page with a dark foreground, and without the guides."""
    guides: Sequence[Line]
    is_certain: bool
    """False if the guides resemble the strokes, like the enclosure of 国."""
    may_hide_strokes: bool
    """Whether guides that are as dark and as wide as a stroke run through the glyphs."""


def remove_guides(page: Page) -> GuideRemoval | None:
    """Return the page without its guides, or None if it has none."""
    low, median, high = np.percentile(page.gray[::2, ::2], [0.2, 50, 99.8])
    # A heavy glyph covers most of its image too, but not the border.
    has_light_border = compute_border_fractions(page.gray > (low + high) / 2).mean() > 0.6
    may_be_inverted = high - median > median - low and not has_light_border
    for is_inverted in (False, True) if may_be_inverted else (False,):
        channels = [page.gray]
        if page.rgb is not None:
            channels += [
                np.divide(page.rgb[..., index], 255, dtype=np.float32) for index in range(3)
            ]
        if removal := _remove_dark_guides([1 - item if is_inverted else item for item in channels]):
            return removal
    return None


def _remove_dark_guides(channels: Sequence[GrayImage]) -> GuideRemoval | None:
    lines = detect_lines(channels[0])
    contrast = _compute_contrast(channels[0])[0]
    max_width = 2 + 0.04 * min(contrast.shape)
    lines = [
        line
        for line in lines
        if line.width < max_width
        and _measure_level(line, contrast) > _MIN_LEVEL
        and _is_ridge(line, channels[0])
    ]
    if not lines:
        return None
    lines = _exclude_dark_strokes(lines, contrast)
    unlined = contrast * ~draw_bands(lines, contrast.shape)
    smoothed = ndimage.uniform_filter(unlined, 2)
    ink_mask = smoothed > max(0.12, 0.6 * np.percentile(smoothed, 99.95))
    if np.count_nonzero(ink_mask) < 20:
        return None
    guides = _select_guides(lines, contrast, ink_mask)
    if not guides:
        return None

    # Colored guides nearly vanish in the channel of their own color.
    measurements = [_compute_contrast(channel) for channel in channels]
    ink_levels = np.array([np.percentile(values[ink_mask], 70) for values, _ in measurements])
    guide_levels = np.array(
        [[_measure_level(guide, values) for guide in guides] for values, _ in measurements]
    )
    ratios = np.percentile(guide_levels, 90, axis=1) / np.maximum(ink_levels, 1e-3)
    penalties = np.where(ink_levels < 0.5 * ink_levels.max(), np.inf, 0.1)
    penalties[0] = 0  # JPEG keeps luma sharpest.
    index = int(np.argmin(ratios + penalties))
    (contrast, illumination), ink_level = measurements[index], float(ink_levels[index])

    erased = erase_guides(contrast, guides, guide_levels[index], ink_level)
    stroke_width = estimate_stroke_width(
        np.clip(erased / ink_level * 2 - 0.5, 1e-6, 1, dtype=np.float32)
    )
    is_thin = len(guides) >= 4 and max(guide.width for guide in guides) < 0.55 * stroke_width
    gray = (channels[index] + (contrast - erased) * illumination).astype(np.float32)
    is_certain = bool(ratios[index] < MAX_PALE_LEVEL or is_thin)
    crossed_area = np.count_nonzero(erased[draw_bands(guides, erased.shape)] > ink_level / 2)
    is_crossing = crossed_area > 0.08 * np.count_nonzero(erased > ink_level / 2)
    return GuideRemoval(gray, guides, is_certain, bool(is_crossing) and not is_certain)


def _compute_contrast(gray: GrayImage) -> tuple[GrayImage, GrayImage]:
    """Return the fraction of the light that each pixel absorbs, and the illumination."""
    # The padding keeps a line on the edge of the image out of the background.
    margin = max(4, min(gray.shape) // 40)
    padded = np.pad(gray, margin, "maximum", stat_length=3 * margin)
    illumination = estimate_illumination(padded)[margin:-margin, margin:-margin]
    illumination = np.maximum(illumination, 0.02)
    contrast = (illumination - gray) / np.maximum(illumination, 0.3 * illumination.max())
    return contrast - np.median(contrast[::3, ::3]), illumination


def _measure_level(line: Line, contrast: GrayImage) -> float:
    """Return the contrast on the center of `line`. Collinear strokes are at most half of it."""
    peaks = sample_cross_sections(contrast, line.samples, line.normal, 1).max(1)
    lower_quartile = np.percentile(peaks, 25)
    return float(np.percentile(peaks[peaks <= 1.5 * abs(lower_quartile) + 0.05], 80))


def _is_ridge(line: Line, gray: GrayImage) -> bool:
    """Return whether both sides of `line` are lighter than it, unlike those of a stroke's edge."""
    radius = int(line.width) + 3
    profiles = sample_cross_sections(1 - gray, line.samples, line.normal, radius)
    peaks = profiles[:, radius - 1 : radius + 2].max(1, keepdims=True)
    # On the edge of the image, a line has only one side, and shading alone gives a slight step.
    center = line.ends.mean(0)
    is_on_edge = np.minimum(center, gray.shape[::-1] - center).min() < radius
    step = np.percentile(peaks - profiles[:, [0, -1]], 60, axis=0).min()
    return bool(step > (0.1 if is_on_edge else 0.03))


def _exclude_dark_strokes(lines: Sequence[Line], contrast: GrayImage) -> list[Line]:
    """Return `lines` without those much darker than the outermost, which are straight strokes."""
    ends = np.array([line.ends for line in lines])
    low, high = ends.min((0, 1)), ends.max((0, 1))
    axis = np.argmax(high - low)
    is_outermost = np.minimum(ends - low, high - ends)[..., axis].min(1) < 0.02 * (high - low)[axis]
    levels = np.array([_measure_level(line, contrast) for line in lines])
    lengths = np.array([line.length for line in lines])
    max_level = 1.35 * levels[is_outermost | (lengths > 0.7 * lengths.max())].max()
    return list(itertools.compress(lines, levels <= max_level))


def _select_guides(lines: Sequence[Line], contrast: GrayImage, ink_mask: Mask) -> list[Line]:
    """Return the lines that are too long for strokes, and those of cells around the glyphs."""
    ink_level = np.percentile(contrast[ink_mask], 70)
    # A row of glyphs with aligned bars resembles a dashed line of the strokes' own width.
    stroke_mass = ink_level * estimate_stroke_width(ink_mask.astype(np.float32))
    levels = {line: _measure_level(line, contrast) for line in lines}
    lines = [
        line
        for line in lines
        if line.is_solid
        or levels[line] < 0.75 * ink_level
        or levels[line] * line.width < 0.6 * stroke_mass
    ]
    boxes = find_components(ndimage.maximum_filter(ink_mask, 5).astype(np.float32)).boxes
    component_size = (boxes[:, 2:] - boxes[:, :2]).max()
    rows, columns = np.nonzero(ink_mask)
    ink_points = np.column_stack([columns, rows])[:: 1 + len(rows) // 2000].astype(float)

    def is_rule(line: Line) -> bool:
        positions = (ink_points - line.ends[0]) @ line.direction
        is_pale = levels[line] < 0.75 * ink_level or levels[line] * line.width < 0.3 * stroke_mass
        overhangs = np.percentile(positions, 3) > 0 and np.percentile(positions, 97) < line.length
        if not (line.is_solid or overhangs):
            return False
        return bool(line.length > (1.1 if is_pale and overhangs else 2.5) * component_size)

    rules = [line for line in lines if is_rule(line)]
    guides = _prune_open_lines(lines, rules, contrast.shape)
    # Closed shapes within a glyph, such as 口, are smaller than the cells, and paler than none.
    groups = _group_connected_lines(guides)
    sizes = [max(line.length for line in group) for group in groups]
    guides = [
        line
        for group, size in zip(groups, sizes, strict=True)
        if size > min(0.7 * max(sizes), 1.5 * component_size) and size > component_size
        for line in group
    ]
    if not guides:
        return []
    ends = np.concatenate([line.ends for line in guides])
    is_inside = ((ink_points >= ends.min(0)) & (ink_points <= ends.max(0))).all(1)
    spans_image = np.any(np.ptp(ends, axis=0) > 0.9 * np.array(contrast.shape[::-1]))
    if not (rules or spans_image or is_inside.mean() > 0.8):
        return []
    # A pale line that is dashed or starts on a guide is one too, even if an end of it is hidden.
    max_level = min(1.2 * max(levels[line] for line in guides), MAX_PALE_LEVEL * float(ink_level))
    is_guide = np.array([line in guides for line in lines])
    touches_guide = (_find_contacts(lines) & is_guide).any((1, 2))
    return [
        line
        for line, is_selected, is_attached in zip(lines, is_guide, touches_guide, strict=True)
        if is_selected or (levels[line] < max_level and (is_attached or not line.is_solid))
    ]


def _find_contacts(lines: Sequence[Line]) -> NDArray[np.bool_]:
    """Return whether each line's two ends touch each transverse line: (lines, 2, lines)."""
    ends = np.array([line.ends for line in lines])
    directions = np.array([line.direction for line in lines])
    lengths = np.array([line.length for line in lines])
    distances = np.stack([line.compute_distances(ends) for line in lines], -1)
    # A ridge ends before a junction, and a dashed line may end in a gap.
    tolerances = np.array([6 + 2 * line.width for line in lines])
    tolerances += np.minimum(lengths, np.median(lengths)) * [
        0.02 if line.is_solid else 0.06 for line in lines
    ]
    is_transverse = np.abs(directions @ directions.T) < 0.95
    return (distances < tolerances[:, None, None]) & is_transverse[:, None]


def _prune_open_lines(
    lines: Sequence[Line], rules: Sequence[Line], shape: tuple[int, ...]
) -> list[Line]:
    """Return `rules`, and the lines that end on each other or on the edges of the image."""
    if not lines:
        return []
    ends = np.array([line.ends for line in lines])
    edge_distances = np.minimum(ends, np.array(shape[::-1]) - 1 - ends).min(-1)
    is_on_edge = edge_distances < np.array(
        [[4 if line.is_solid else 14] for line in lines]
    ) + 0.005 * max(shape)
    contacts, is_rule = _find_contacts(lines), np.array([line in rules for line in lines])
    is_kept = np.ones(len(lines), bool)
    while True:
        is_supported = is_rule | (is_on_edge | (contacts & is_kept).any(-1)).all(1)
        if is_supported[is_kept].all():
            return [line for line, flag in zip(lines, is_kept, strict=True) if flag]
        is_kept &= is_supported


def _group_connected_lines(lines: Sequence[Line]) -> list[list[Line]]:
    if not lines:
        return []
    from scipy.sparse.csgraph import connected_components

    count, labels = connected_components(_find_contacts(lines).any(1), directed=False)
    return [list(itertools.compress(lines, labels == label)) for label in range(count)]
