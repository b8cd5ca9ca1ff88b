"""Polarity detection: which of an image's two tones is the foreground.

Area does not determine it, because a heavy glyph covers more than half of its image.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

Mask = NDArray[np.bool_]


def is_dark_foreground(dark_mask: Mask) -> bool:
    """Return whether the pixels of `dark_mask` are the glyph.

    The tone along the border is the background, except in a tight crop, where it may be either.
    """
    for mask in (dark_mask, ~dark_mask):
        if mask.all() or _is_horizontal_bar(mask):
            return mask is dark_mask
    is_square = dark_mask.shape[0] == dark_mask.shape[1]
    for mask in (dark_mask, ~dark_mask):
        border_fractions = compute_border_fractions(mask)
        # In a tight crop of a rounded 国, the background also touches a little of all four sides.
        if border_fractions.max() < 0.35 and (border_fractions.min() == 0 or is_square):
            return mask is dark_mask
    # A dark foreground is more common, so the comparison is biased toward it.
    return _compute_foreground_score(dark_mask) + 1 > _compute_foreground_score(~dark_mask)


def may_be_inverted(foreground: Mask) -> bool:
    """Return whether the background of `foreground` could be a tightly cropped glyph instead."""
    if foreground.all() or not foreground.any():
        return False
    margin = 2.5 if compute_border_fractions(foreground).min() > 0 else 0
    score_gain = _compute_foreground_score(~foreground) - _compute_foreground_score(foreground)
    return bool(score_gain + margin > 0 or foreground.mean() > 0.62)


def compute_inscribed_radius(mask: Mask) -> float:
    """Return the radius, in pixels, of the largest disc that fits in `mask`."""
    return float(ndimage.distance_transform_edt(mask).max())


def compute_border_fractions(mask: Mask) -> NDArray[np.float64]:
    """Return the fraction of each of the image's four sides that `mask` covers."""
    return np.array([border.mean() for border in (mask[0], mask[-1], mask[:, 0], mask[:, -1])])


def _is_horizontal_bar(mask: Mask) -> bool:
    """Return whether `mask` resembles 一, cropped to its ink bounds."""
    height, width = mask.shape
    interior = mask[height // 4 : height - height // 4, width // 10 : width - width // 10]
    return bool(width > 4 * height and mask.mean() > 0.7 and interior.all())


def _compute_foreground_score(mask: Mask) -> float:
    """Return a score that is higher the more `mask` resembles a tightly cropped glyph.

    Strokes are narrow and uniform in width, and touch a crop's sides but seldom its corners.
    The coefficients are a logistic regression on 787 crops of 70 faces.
    """
    distances = ndimage.distance_transform_edt(np.pad(mask, 1))
    radii = distances[(distances > 0) & (distances > ndimage.maximum_filter(distances, 3) - 0.3)]
    # The outermost pixels of a crop are half covered, so they may be classified as either tone.
    interior = mask[1:-1, 1:-1] if min(mask.shape) > 2 else mask
    touches_all_sides = compute_border_fractions(interior).min() > 0
    corner_fraction = mask[[0, 0, -1, -1], [0, -1, 0, -1]].mean()
    width_variation = radii.std() / radii.mean()
    return float(
        5.5 * touches_all_sides
        - 4.8 * corner_fraction
        - 5.7 * width_variation
        - 2.5 * math.log(radii.max())
    )
