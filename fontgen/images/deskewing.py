"""Correction of tilt and perspective in an image of several glyphs, from the glyphs alone.

The direction of the lines of text determines the tilt, so that a slanted style keeps its slant.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from fontgen.images.components import find_components
from fontgen.images.decoding import GrayImage
from fontgen.images.lines import Points
from fontgen.images.rectification import (
    Homography,
    create_rotation,
    transform_points,
    warp_coverage,
)

_MIN_TILT = math.radians(0.8)
_BIN_COUNT = 360
_MIN_ALIGNMENT_GAIN = 1.27
"""A smaller gain in the parallelism of strokes may be an accident of handwriting."""


@dataclass(frozen=True)
class _Edges:
    """Samples of the strokes' edges, centered and scaled so that the text has a radius of 1."""

    points: Points
    tangents: Points
    normalization: Homography

    def compute_histogram(self, homography: Homography) -> NDArray[np.float64]:
        """Return the smoothed distribution of the transformed edges' angles, over 180°."""
        starts = transform_points(homography, self.points)
        x, y = (transform_points(homography, self.points + 1e-3 * self.tangents) - starts).T
        bins = np.round(np.arctan2(y, x) / np.pi * _BIN_COUNT).astype(int) % _BIN_COUNT
        counts = np.bincount(bins, minlength=_BIN_COUNT) / len(bins)
        return ndimage.gaussian_filter1d(counts, 2, mode="wrap")


def deskew_text(coverage: GrayImage) -> tuple[GrayImage, str | None]:
    """Return the rectified `coverage`, and a description of the correction if there was one."""
    factor = math.ceil(math.sqrt(coverage.size) / 900)
    thumbnail = np.asarray(Image.fromarray(coverage).reduce(factor))
    edges = _sample_edges(thumbnail)
    if len(edges.points) < 200:
        return coverage, None
    perspective = _estimate_perspective(edges)
    ink_points = np.argwhere(thumbnail > 0.3)[:, ::-1].astype(float)
    ink_points = transform_points(perspective @ edges.normalization, ink_points)
    boxes = find_components(thumbnail).boxes
    line_length = (boxes[:, 2:].max(0) - boxes[:, :2].min(0)).max() / (
        1.2 * (boxes[:, 2:] - boxes[:, :2]).max()
    )
    text_direction = _estimate_text_direction(ink_points)
    tilt = _refine_tilt(text_direction, edges.compute_histogram(perspective), line_length)
    has_perspective = bool(perspective[2, :2].any())
    if not has_perspective and abs(tilt) < _MIN_TILT:
        return coverage, None
    normalization = edges.normalization @ np.diag([1 / factor, 1 / factor, 1])
    homography = np.linalg.inv(normalization) @ create_rotation(tilt) @ perspective @ normalization
    description = (
        "the perspective" if has_perspective else f"a tilt of {abs(math.degrees(tilt)):.0f}°"
    )
    return warp_coverage(coverage, homography), description


def _sample_edges(coverage: GrayImage) -> _Edges:
    grad_y, grad_x = (ndimage.gaussian_filter(coverage, 1.2, order) for order in ((1, 0), (0, 1)))
    rows, columns = np.nonzero(np.hypot(grad_x, grad_y) > 0.1)
    if not len(rows):
        return _Edges(np.empty((0, 2)), np.empty((0, 2)), np.eye(3))
    rows, columns = (values[:: 1 + len(values) // 12_000] for values in (rows, columns))
    xx, xy, yy = (
        ndimage.gaussian_filter(product, 2)[rows, columns]
        for product in (grad_x**2, grad_x * grad_y, grad_y**2)
    )
    angles = np.arctan2(2 * xy, xx - yy) / 2
    points = np.column_stack([columns, rows]).astype(float)
    center = (points.min(0) + points.max(0)) / 2
    radius = np.linalg.norm(points - center, axis=1).max()
    normalization = np.array([[1, 0, -center[0]], [0, 1, -center[1]], [0, 0, radius]]) / radius
    tangents = np.column_stack([-np.sin(angles), np.cos(angles)])
    is_straight = np.hypot(xx - yy, 2 * xy) > 0.9 * (xx + yy)
    return _Edges(((points - center) / radius)[is_straight], tangents[is_straight], normalization)


def _estimate_perspective(edges: _Edges) -> Homography:
    """Return the projective distortion under which the strokes are the most parallel."""

    def create_homography(coefficients: NDArray) -> Homography:
        return np.array([[1, 0, 0], [0, 1, 0], [*coefficients, 1]], float)

    def compute_alignments(coefficients: NDArray) -> NDArray[np.float64]:
        """Return the concentration of the bars' angles, and that of the stems'."""
        histogram = edges.compute_histogram(create_homography(coefficients))
        halves = np.roll(histogram, _BIN_COUNT // 4).reshape(2, -1)
        return (np.square(halves).sum(1) + 1e-4) * (1 - 0.3 * np.abs(coefficients).sum())

    coefficients = np.zeros(2)
    multiples = [0, -1, 1, -2, 2, -3, 3, -5, 5, -7, 7]
    for step in (0.04, 0.01, 0.003):
        for axis in np.eye(2):
            candidates = coefficients + np.outer(multiples, step * axis)
            coefficients = max(candidates, key=lambda item: compute_alignments(item).prod())
    gain = (compute_alignments(coefficients) / compute_alignments(np.zeros(2))).prod()
    return create_homography(coefficients * (gain > _MIN_ALIGNMENT_GAIN))


def _estimate_text_direction(points: Points) -> float:
    """Return the angle at which the projections of the ink leave the most empty space."""
    points = points[:: 1 + len(points) // 20_000]

    def compute_occupancy(angle: float, axis: int) -> float:
        positions = points @ create_rotation(angle)[axis, :2]
        counts = np.bincount(((positions - positions.min()) * 300).astype(int)) / len(points)
        # The square root rewards empty space, and not strokes that are parallel to the projection.
        return float(np.sqrt(ndimage.gaussian_filter1d(np.pad(counts, 12), 3)).sum())

    angles = np.radians(np.arange(-30, 30.1, 0.25))
    occupancies = np.log([[compute_occupancy(angle, axis) for angle in angles] for axis in (0, 1)])
    # A slant narrows the projections of the glyphs in a row, so only the sharper minimum counts.
    depths = np.median(occupancies, axis=1) - occupancies.min(1)
    return float(angles[occupancies[depths.argmax()].argmin()])


def _refine_tilt(
    text_direction: float, histogram: NDArray[np.float64], line_length: float
) -> float:
    """Return the tilt of the stems or the bars if it agrees with `text_direction`.

    `line_length` is the extent of the text, in glyphs.
    Upright glyphs on a rising line are not tilted, so strokes that contradict it give 0.
    """
    offsets = np.arange(-70, 71)
    angles = offsets * np.pi / _BIN_COUNT
    bar_tilt, stem_tilt = (
        angles[ndimage.gaussian_filter1d(histogram, 1, mode="wrap")[offsets + start].argmax()]
        for start in (0, _BIN_COUNT // 2)
    )
    nearest = min(stem_tilt, bar_tilt, key=lambda tilt: abs(tilt - text_direction))
    if abs(stem_tilt - bar_tilt) < _MIN_TILT and abs(nearest - text_direction) < math.radians(4):
        return float(stem_tilt + bar_tilt) / 2
    # An offset of a tenth of a glyph tilts a short line by several degrees.
    is_significant = abs(text_direction) > max(math.radians(1.5), 0.13 / max(line_length - 1, 1))
    if abs(nearest - text_direction) < math.radians(1):
        is_confirmed = is_significant or (nearest == stem_tilt and abs(nearest) > math.radians(2.5))
        return float(nearest) if is_confirmed else 0.0
    is_contradicted = (
        abs(text_direction) < math.radians(6) and stem_tilt / (text_direction or 1) < 0.25
    )
    return text_direction if is_significant and not is_contradicted else 0.0
