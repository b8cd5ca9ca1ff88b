"""Foreground extraction: polarity detection, level normalization and illumination correction."""

import math

import numpy as np
from PIL import Image
from scipy import ndimage

from fontgen.images.decoding import GrayImage
from fontgen.images.polarity import compute_inscribed_radius, is_dark_foreground

_MIN_CONTRAST = 0.1
_MAX_STROKE_WIDTH_RATIO = 0.3
"""Relative to the image's shorter side."""


def extract_foreground(gray: GrayImage, is_known_dark: bool = False) -> tuple[GrayImage, bool]:
    """Return the foreground's coverage, and whether the image is two-tone rather than a photo."""
    low, high = float(gray.min()), float(gray.max())
    if high < 0.5 and max(gray.shape) > 4 * min(gray.shape) and high - low < _MIN_CONTRAST:
        return np.ones_like(gray), True  # 一, cropped so tightly that no background remains.
    if high - low < _MIN_CONTRAST:
        return np.zeros_like(gray), True
    thumbnail = create_thumbnail(gray)
    if _has_two_tones((thumbnail - low) / (high - low)):
        is_dark = is_known_dark or is_dark_foreground(
            thumbnail < (thumbnail.min() + thumbnail.max()) / 2
        )
        return _normalize_levels(gray if is_dark else 1 - gray), True
    return _correct_illumination(gray, thumbnail, is_known_dark), False


def create_thumbnail(image: GrayImage) -> GrayImage:
    """Downscale `image` by an integer factor, to at most 256 × 256 pixels in area."""
    return np.asarray(Image.fromarray(image).reduce(math.ceil(math.sqrt(image.size) / 256)))


def estimate_illumination(gray: GrayImage) -> GrayImage:
    """Return the background level at each pixel of an image with a dark foreground."""
    thumbnail = ndimage.uniform_filter(create_thumbnail(gray), 2)
    return _upscale_background(_estimate_background(thumbnail), gray.shape)


def _upscale_background(background: GrayImage, shape: tuple[int, ...]) -> GrayImage:
    # At the edge of a shadow or of the page, the darker side must not become foreground.
    image = Image.fromarray(ndimage.minimum_filter(background, 5))
    return np.asarray(image.resize((shape[1], shape[0]), Image.Resampling.BILINEAR))


def _has_two_tones(thumbnail: GrayImage) -> bool:
    """Return whether, away from edges, the dark and the light pixels each have a single value."""
    interior = thumbnail[ndimage.morphological_gradient(thumbnail, 3) < 0.1]
    tones = (interior[interior < 0.5], interior[interior >= 0.5])
    # A rare tone is skipped: a hairline has few interior pixels, and they are partly covered.
    return all(
        np.ptp(np.percentile(tone, [2, 98])) < 0.04
        for tone in tones
        if tone.size > 0.05 * thumbnail.size
    )


def _normalize_levels(gray: GrayImage) -> GrayImage:
    """Return the coverage of a dark glyph on a uniform background. Black on white is exact."""
    # Inversion leaves a rounding error, which would make a negative give another font.
    gray = np.rint(gray * 65535)
    low, high = gray.min(), gray.max()
    sample = gray[:: 1 + len(gray) // 256]
    light_pixels = sample[sample > (low + high) / 2]
    background_level = np.percentile(light_pixels, 75) if light_pixels.size else high
    dark_pixels = gray[gray < low + 0.2 * (background_level - low)]
    # JPEG overshoots on both sides of an edge, so the levels are percentiles, not extrema.
    foreground_level = np.percentile(dark_pixels, 25)
    coverage = (background_level - gray) / (background_level - foreground_level)
    # Ringing and noise are faint and detached from the strokes; anti-aliasing is adjacent to them.
    faint = (coverage > 0) & (coverage < 0.12)
    if faint.any():
        coverage[faint & ~ndimage.maximum_filter(coverage >= 0.12, 3)] = 0
    return np.clip(coverage, 0, 1).astype(np.float32)


def _correct_illumination(gray: GrayImage, thumbnail: GrayImage, is_known_dark: bool) -> GrayImage:
    """Return the coverage of an unevenly lit photo, of either polarity."""
    thumbnail = ndimage.uniform_filter(thumbnail, 2)
    background = _estimate_background(thumbnail)
    inverted_background = _estimate_background(1 - thumbnail)
    # With the wrong polarity, the glyph remains in the estimate and raises its total variation.
    # A light foreground must also be the smaller one, or a page on a dark surface would qualify.
    light_area = (inverted_background - (1 - thumbnail)).sum()
    dark_area = (background - thumbnail).sum()
    max_variation = 0.8 * _compute_total_variation(background)
    may_be_light = not is_known_dark and light_area < dark_area
    if may_be_light and _compute_total_variation(inverted_background) < max_variation:
        gray, thumbnail, background = 1 - gray, 1 - thumbnail, inverted_background
    background = _refine_background_at_border(thumbnail, background)
    illumination = _upscale_background(background, gray.shape)
    # Strokes absorb a fraction of the light. The lower bound avoids amplifying noise in dark areas.
    contrast = (illumination - gray) / np.maximum(illumination, max(0.25 * background.max(), 0.05))
    sample = contrast[::3, ::3]
    noise_level = float(np.median(np.abs(np.diff(sample))))
    if noise_level > 0.03:
        contrast = ndimage.uniform_filter(contrast, 3)
    if (background_values := sample[np.abs(sample) < 0.15]).size:
        contrast -= np.median(background_values)
    stroke_values = contrast[contrast > max(_MIN_CONTRAST, 4 * noise_level, 0.4 * contrast.max())]
    # Noise averages out in the thumbnail, and strokes do not.
    if not stroke_values.size or (background - thumbnail).max() < 0.07 * background.max():
        return np.zeros_like(gray)
    # Clipping both ends equally removes background and foreground noise without shifting edges.
    return np.clip((contrast / float(np.percentile(stroke_values, 60)) - 0.2) / 0.6, 0, 1)


def _estimate_background(thumbnail: GrayImage) -> GrayImage:
    """Remove narrow dark features by morphological closing. Gradients and shadows remain."""
    window = int(_MAX_STROKE_WIDTH_RATIO * min(thumbnail.shape)) | 1
    closed = ndimage.grey_closing(np.pad(thumbnail, window, "edge"), window)
    return closed[window:-window, window:-window]


def _refine_background_at_border(thumbnail: GrayImage, background: GrayImage) -> GrayImage:
    """Return `background`, or an estimate without the strokes on the border of a tight crop.

    Dark regions on the border are the surface around the page, unless they touch all four sides
    and are about as narrow as the other strokes.
    """
    window = int(2 * _MAX_STROKE_WIDTH_RATIO * min(thumbnail.shape)) | 1
    closed = ndimage.grey_closing(thumbnail, window)
    dark, strokes = thumbnail < 0.5 * closed, thumbnail < 0.5 * background
    if not all(border.any() for border in (dark[:2], dark[-2:], dark[:, :2], dark[:, -2:])):
        return background
    is_narrow = compute_inscribed_radius(np.pad(dark, 1)) < 1.5 * compute_inscribed_radius(strokes)
    return closed if is_narrow else background


def _compute_total_variation(image: GrayImage) -> float:
    return float(sum(np.abs(np.diff(image, axis=axis)).sum() for axis in (0, 1)))
