"""Placement of loosely cropped letters and punctuation, by their bounds in a source face.

Their ink bounds determine neither their size nor their position in the em box.
"""

import statistics
from collections.abc import Sequence

import numpy as np

from fontgen.cell import Bounds
from fontgen.em import EM, EM_CENTER
from fontgen.images.decoding import GrayImage
from fontgen.images.placement import GlyphCrop, pad_to_square

_EM_TOP = EM_CENTER[1] + EM / 2
_X_HEIGHT_LETTERS = "acemnorsuvwxz"
_DESCENDER_LETTERS = "gpqy"
_MAX_BASELINE_DISTANCE = 60
"""In font units. A glyph whose bottom is nearer than this stands on the baseline."""


def fits_frame(crop: GlyphCrop, bounds: Bounds) -> bool:
    """Return whether the glyph has about the source's `bounds`, if its image is one em high."""
    scale = EM / crop.image_size[0]
    top = _EM_TOP - crop.offset[0] * scale
    bottom = top - crop.coverage.shape[0] * scale
    # The em box clips a descender.
    return abs(bottom - max(bounds[1], _EM_TOP - EM)) < 170 and -280 < top - bounds[3] < 190


def place_letters(
    crops: Sequence[GlyphCrop],
    chars: Sequence[str],
    source_bounds: Sequence[Bounds],
    shared_em_size: float | None,
    is_single_image: bool,
    max_resolution: int,
) -> list[tuple[GrayImage, float]]:
    """Return each glyph's em box, and the y offset in font units that moves it to its position.

    `shared_em_size` is the em of full-width glyphs that were drawn with them, in original pixels.
    """
    own_em_sizes = list(map(_estimate_em_size, crops, source_bounds))
    letter_em_sizes = [
        size for size, char in zip(own_em_sizes, chars, strict=True) if char.isalnum()
    ]
    common_em_size = statistics.median(letter_em_sizes or [shared_em_size or max(own_em_sizes)])
    if is_single_image and shared_em_size and 0.75 < shared_em_size / common_em_size < 1.33:
        common_em_size = shared_em_size
    scales = []
    for crop, own_em_size, char in zip(crops, own_em_sizes, chars, strict=True):
        # A larger difference comes from another resolution or camera distance.
        max_ratio = 1.3 if char.isalnum() else 2
        is_inlier = is_single_image or 1 / max_ratio < own_em_size / common_em_size < max_ratio
        em_size = max(common_em_size if is_inlier else own_em_size, crop.size / 0.98)
        scales.append(EM * crop.downscale_factor / em_size)
    heights = [crop.coverage.shape[0] * scale for crop, scale in zip(crops, scales, strict=True)]
    x_heights = [
        height for height, char in zip(heights, chars, strict=True) if char in _X_HEIGHT_LETTERS
    ]

    placements = []
    for crop, char, bounds, scale in zip(crops, chars, source_bounds, scales, strict=True):
        height, width = crop.coverage.shape
        bottom = _compute_bottom(char, bounds, height * scale, x_heights)
        size = round(EM / scale)
        exact_top = (_EM_TOP - bottom) / scale - height
        top = int(np.clip(round(exact_top), min(2, size - height), max(size - height - 2, 0)))
        center = EM / 2 if char < "\u2000" else (bounds[0] + bounds[2]) / 2
        left = int(np.clip(round(center / scale - width / 2), 0, size - width))
        em_box = pad_to_square(crop.coverage, top, left, size, max_resolution)
        placements.append((em_box, (top - exact_top) * scale))
    return placements


def _estimate_em_size(crop: GlyphCrop, bounds: Bounds) -> float:
    """Heights vary less between faces than widths do, except those of dashes."""
    source_width, source_height = bounds[2] - bounds[0], bounds[3] - bounds[1]
    height, width = crop.coverage.shape
    ratio = width / source_width if source_width > 2 * source_height else height / source_height
    return EM * ratio * crop.downscale_factor


def _compute_bottom(char: str, bounds: Bounds, height: float, x_heights: Sequence[float]) -> float:
    _, bottom, _, top = bounds
    if char in _DESCENDER_LETTERS and x_heights:
        return statistics.median(x_heights) - height
    if bottom < _MAX_BASELINE_DISTANCE:
        return bottom * height / (top - bottom)
    return (bottom + top - height) / 2
