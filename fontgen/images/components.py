"""Connected components of an image's foreground, and removal of those that are noise."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from fontgen.images.decoding import GrayImage

Boxes = NDArray[np.int64]
"""Bounding boxes of shape (count, 4): top, left, bottom, right, in pixels."""

_MAX_COMPONENTS = 10_000


@dataclass(frozen=True)
class ConnectedComponents:
    labels: NDArray[np.int32]
    """For each pixel, the component's index plus 1, or 0 where the coverage is 0."""
    boxes: Boxes


def find_components(coverage: GrayImage) -> ConnectedComponents:
    """Label the 8-connected components of the pixels with nonzero coverage."""
    labels, _ = ndimage.label(coverage > 0, np.ones((3, 3)))
    boxes = [(y.start, x.start, y.stop, x.stop) for y, x in ndimage.find_objects(labels)]
    return ConnectedComponents(labels, np.array(boxes, np.int64).reshape(-1, 4))


def remove_speckles(coverage: GrayImage, is_two_tone: bool) -> GrayImage:
    """Return `coverage` without speckles and isolated dots, or zeros if it contains no glyph.

    Thresholds are relative to the stroke width, since a glyph's dot is about as wide as a stroke.
    If `is_two_tone`, speckles are kept as dry-brush texture, unless some lie outside the glyph.
    """
    components = find_components(coverage)
    labels, boxes = components.labels, components.boxes
    if not len(boxes):
        return coverage
    foreground = labels > 0
    areas = np.bincount(labels[foreground], coverage[foreground])[1:]
    if not is_two_tone:
        # Background texture and the edges of shadows are seldom as dark as strokes.
        solid_areas = np.bincount(labels[coverage > 0.7], minlength=len(areas) + 1)[1:]
        areas[solid_areas < 0.3 * areas] = 0
    top, left, bottom, right = boxes[areas.argmax()]
    size = max(bottom - top, right - left)
    region = np.s_[top:bottom, left:right]
    stroke_width = estimate_stroke_width(coverage[region] * (labels[region] == areas.argmax() + 1))
    min_size = min(6 * stroke_width, 0.06 * min(coverage.shape))
    if not areas.any() or (not is_two_tone and size < min_size):
        return np.zeros_like(coverage)  # Even the largest component is noise.

    is_stroke = areas >= min(4 * stroke_width**2, 0.2 * areas.max())
    is_speckle = ~is_stroke & (areas < min(0.4 * stroke_width**2, (0.06 * size) ** 2) + 1)
    if np.count_nonzero(~is_speckle) > _MAX_COMPONENTS:
        return np.zeros_like(coverage)  # This many components are a texture.
    is_dot = ~is_stroke & ~is_speckle
    is_isolated = np.zeros_like(is_stroke)
    is_isolated[is_dot] = [
        _compute_gaps(box, boxes[is_stroke]).min() > 0.5 * size for box in boxes[is_dot]
    ]
    if is_two_tone and not is_isolated.any():
        glyph_boxes = boxes[~is_speckle]
        glyph_bounds = np.append(glyph_boxes[:, :2].min(0), glyph_boxes[:, 2:].max(0))
        if not (_compute_gaps(glyph_bounds, boxes[is_speckle]) > 0.05 * size).any():
            return coverage
    return coverage * np.append(False, ~is_speckle & ~is_isolated)[labels]


def estimate_stroke_width(coverage: GrayImage) -> float:
    """Return twice the area divided by the perimeter, in pixels."""
    grad_y, grad_x = np.gradient(np.pad(coverage, 2))
    return float(2 * coverage.sum() / np.hypot(grad_y, grad_x).sum())


def _compute_gaps(box: Boxes, other_boxes: Boxes) -> NDArray[np.int64]:
    """Return the Chebyshev distance from `box` to each other box, negative where they overlap."""
    return np.maximum(other_boxes[:, :2] - box[2:], box[:2] - other_boxes[:, 2:]).max(1)
