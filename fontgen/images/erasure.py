"""Erasure of guide lines from a contrast image, which keeps the strokes that cross them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from scipy import ndimage

from fontgen.images.decoding import GrayImage
from fontgen.images.lines import Line, sample_image
from fontgen.images.polarity import Mask

MAX_PALE_LEVEL = 0.65
"""A guide whose contrast is below this fraction of the strokes' is separable by a threshold."""


def _get_band_radius(line: Line) -> float:
    return 0.6 * line.width + 1.5


def draw_bands(lines: Sequence[Line], shape: tuple[int, ...]) -> Mask:
    """Return the pixels on and beside `lines`, which are extended into their junctions."""
    image = Image.new("1", (shape[1], shape[0]))
    draw = ImageDraw.Draw(image)
    for line in lines:
        start, end = line.ends + np.outer([-1, 1], line.direction * (8 + 2 * line.width))
        offset = _get_band_radius(line) * line.normal
        corners = np.round([start - offset, start + offset, end + offset, end - offset])
        draw.polygon(corners.ravel().tolist(), 1)
    return np.asarray(image)


def erase_guides(
    contrast: GrayImage, guides: Sequence[Line], levels: NDArray, ink_level: float
) -> GrayImage:
    """Return `contrast` without `guides`. The strokes that cross or follow them are kept."""
    erased, all_bands = contrast.copy(), draw_bands(guides, contrast.shape)
    outside = contrast * ~all_bands
    kept = np.zeros_like(contrast)
    floor = np.zeros_like(contrast)
    for guide, level in zip(guides, levels, strict=True):
        rows, columns = np.nonzero(draw_bands([guide], contrast.shape))
        floor[rows, columns] = np.maximum(floor[rows, columns], 1.15 * level + 0.05)
        bridged = _bridge_band(outside, guide, np.column_stack([columns, rows]).astype(float))
        kept[rows, columns] = np.maximum(kept[rows, columns], bridged)
    is_dark_band = floor > (MAX_PALE_LEVEL + 0.15) * ink_level
    excess = (contrast - floor) * ink_level / np.maximum(ink_level - floor, 0.2 * ink_level)
    kept = np.maximum(kept, excess * ~is_dark_band)
    if is_dark_band.any():
        # A stroke that is wider than the guide survives an opening.
        radius = np.percentile([guide.width for guide in guides], 90) / 2 + 1
        offsets = np.arange(-int(radius), int(radius) + 1)
        disc = np.hypot(offsets[:, None], offsets) <= radius
        kept = np.maximum(kept, ndimage.grey_opening(contrast, footprint=disc) * is_dark_band)
    erased[all_bands] = np.minimum(contrast, kept)[all_bands]
    if is_dark_band.any():
        # A heavy glyph hides too much of an inner guide for it to be detected. If the style has
        # no hairlines, whatever is as thin as the guides is one of them.
        opened = ndimage.grey_opening(erased, footprint=disc)
        opened = np.minimum(erased, ndimage.maximum_filter(opened, 3))
        if np.count_nonzero(opened > ink_level / 4) > 0.97 * np.count_nonzero(
            erased > ink_level / 4
        ):
            erased = opened

    # Junctions, and pale guides that are too curved or too short to detect, have no stroke nearby.
    pale_floor = floor[~is_dark_band].max()
    threshold = np.clip(pale_floor, 0.3 * ink_level, 0.7 * ink_level)
    labels, _ = ndimage.label(erased > threshold, np.ones((3, 3)))
    stroke_areas = np.bincount(labels[outside > threshold], minlength=labels.max() + 1)
    is_stroke = stroke_areas > 0.15 * np.bincount(labels.ravel())
    is_stroke[0] = False
    reach = 3 + 2 * (max(contrast.shape) // 1000)
    return erased * ndimage.maximum_filter(is_stroke[labels], reach)


def _bridge_band(outside: GrayImage, guide: Line, points: NDArray[np.float64]) -> GrayImage:
    """Return the contrast at `points` of the strokes that continue on both sides of `guide`."""
    offsets = ((points - guide.ends[0]) @ guide.normal)[:, None]
    reach = _get_band_radius(guide) + 1.5
    bridges = [
        np.minimum(
            sample_image(outside, points + (reach - offsets) * step),
            sample_image(outside, points - (reach + offsets) * step),
        )
        for step in guide.normal + np.outer([-1.5, -1, -0.5, 0, 0.5, 1, 1.5], guide.direction)
    ]
    return np.max(bridges, axis=0)
