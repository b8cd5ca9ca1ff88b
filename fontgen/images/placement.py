"""Placement of a glyph in its em box: the image frame, or a box centered on the ink bounds."""

import itertools
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from fontgen.images.decoding import GrayImage

_TYPICAL_SIZE_RATIO = 0.9
"""The longer side of a typical hanzi, as a fraction of the em."""
ORIENTATION_COUNT = 8
"""0 to 3 are counterclockwise quarter turns, and 4 to 7 are the same turns of the mirror image."""


@dataclass(frozen=True)
class GlyphCrop:
    """A glyph cropped to its ink bounds. Lengths are in pixels of `coverage`."""

    coverage: GrayImage
    offset: tuple[int, int]
    """(top, left) of the crop in the uncropped image."""
    image_size: tuple[int, int]
    """(height, width) of the uncropped image."""
    downscale_factor: float
    """Pixels of the original file per pixel of `coverage`."""

    @property
    def size(self) -> float:
        """The longer side of the ink bounds, in pixels of the original file."""
        return max(self.coverage.shape) * self.downscale_factor


def crop_glyph(coverage: GrayImage, downscale_factor: float, max_resolution: int) -> GlyphCrop:
    """Crop to the ink bounds, within `max_resolution`, so that many large images fit in memory.

    `downscale_factor` is the factor by which `coverage` has already been downscaled.
    """
    bounds = _find_ink_bounds(coverage)
    if (size := max(coverage[bounds].shape)) > max_resolution:
        coverage = _rescale_image(coverage, max_resolution / size)
        downscale_factor = downscale_factor * size / max_resolution
        bounds = _find_ink_bounds(coverage)
    height, width = coverage.shape
    offset = (bounds[0].start, bounds[1].start)
    return GlyphCrop(coverage[bounds].copy(), offset, (height, width), downscale_factor)


def orient_image(image: GrayImage, orientation: int) -> GrayImage:
    return np.rot90(image[:, ::-1] if orientation >= 4 else image, orientation)


def uncrop_glyph(crop: GlyphCrop) -> GrayImage:
    (top, left), (height, width) = crop.offset, crop.coverage.shape
    image = np.zeros(crop.image_size, np.float32)
    image[top : top + height, left : left + width] = crop.coverage
    return image


def orient_crop(crop: GlyphCrop, orientation: int) -> GlyphCrop:
    """Return the crop that the uncropped image would give in `orientation`."""
    image = orient_image(uncrop_glyph(crop), orientation)
    return crop_glyph(image, crop.downscale_factor, max(crop.coverage.shape))


def are_em_boxes(crops: Sequence[GlyphCrop]) -> bool:
    """Return whether the uncropped images are the em boxes of their glyphs.

    The decision applies to the set, since a single small or asymmetric glyph is inconclusive.
    """
    image_sizes = np.array([crop.image_size for crop in crops])
    crop_sizes = np.array([crop.coverage.shape for crop in crops])
    offsets = np.array([crop.offset for crop in crops])
    size_ratios = (crop_sizes / image_sizes).max(1)
    center_offsets = np.abs((offsets + crop_sizes / 2) / image_sizes - 0.5).max(1)
    is_square = image_sizes.min(1) >= 0.98 * image_sizes.max(1)
    # Some glyphs of a heavy face touch an edge; only tight crops all touch two opposite edges.
    is_tightly_cropped = size_ratios.min() > 0.99
    # Punctuation is off center by design, but a full-size glyph is not.
    is_off_center = (center_offsets > 0.2) & (size_ratios > 0.6 * np.median(size_ratios))
    return bool(
        is_square.all()
        and not is_tightly_cropped
        and not is_off_center.any()
        and np.median(size_ratios) >= 0.45
        and np.median(center_offsets) <= 0.13
    )


def place_in_frame(crop: GlyphCrop, max_resolution: int) -> GrayImage:
    """Return the uncropped image as the em box, padded symmetrically if it is not square."""
    size = max(crop.image_size)
    top, left = np.add(crop.offset, (size - np.array(crop.image_size)) // 2)
    return pad_to_square(crop.coverage, top, left, size, max_resolution)


def place_by_ink_bounds(
    crops: Sequence[GlyphCrop], max_resolution: int, is_single_image: bool
) -> list[GrayImage]:
    """Center each glyph in an em box, at a common scale, so that 口 stays smaller than 國.

    Unless `is_single_image`, a glyph whose size is an outlier is scaled independently.
    """
    median_size, inlier_flags = _find_inliers(crops, is_single_image)
    em_size = estimate_em_size(crops, is_single_image)
    em_boxes = []
    for crop, is_inlier in zip(crops, inlier_flags, strict=True):
        scale = 1 if is_inlier else crop.size / median_size
        size = round(em_size * scale / crop.downscale_factor)
        height, width = crop.coverage.shape
        top, left = (size - height) // 2, (size - width) // 2
        em_boxes.append(pad_to_square(crop.coverage, top, left, size, max_resolution))
    return em_boxes


def estimate_em_size(crops: Sequence[GlyphCrop], is_single_image: bool) -> float:
    """Return the em size of full-width glyphs, in pixels of the original files."""
    median_size, inlier_flags = _find_inliers(crops, is_single_image)
    max_size = max(crop.size for crop in itertools.compress(crops, inlier_flags))
    return max(median_size / _TYPICAL_SIZE_RATIO, max_size / 0.98)


def _find_inliers(crops: Sequence[GlyphCrop], is_single_image: bool) -> tuple[float, list[bool]]:
    """Return the median size, and whether each crop is at the scale of that size."""
    median_size = statistics.median_high(crop.size for crop in crops)
    # Sizes that differ more than any two hanzi do come from another resolution or camera distance.
    return median_size, [is_single_image or 0.6 < crop.size / median_size < 1.3 for crop in crops]


def pad_to_square(
    coverage: GrayImage, top: int, left: int, size: int, max_resolution: int
) -> GrayImage:
    """Paste `coverage` into a square of `size` pixels, and downscale it to `max_resolution`."""
    square = np.zeros((size, size), np.float32)
    square[top : top + coverage.shape[0], left : left + coverage.shape[1]] = coverage
    return square if size <= max_resolution else _rescale_image(square, max_resolution / size)


def _find_ink_bounds(coverage: GrayImage) -> tuple[slice, slice]:
    rows, columns = np.flatnonzero(coverage.any(1)), np.flatnonzero(coverage.any(0))
    return slice(int(rows[0]), int(rows[-1]) + 1), slice(int(columns[0]), int(columns[-1]) + 1)


def _rescale_image(image: GrayImage, scale: float) -> GrayImage:
    height, width = (max(1, round(length * scale)) for length in image.shape)
    # The Hamming filter has no negative lobes, so it does not ring and stays within 0 to 1.
    return np.array(Image.fromarray(image).resize((width, height), Image.Resampling.HAMMING))
