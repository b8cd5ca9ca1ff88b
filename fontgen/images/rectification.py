"""Correction of tilt and perspective, from a page's guides or from its outline.

A homography is a 3 × 3 matrix that maps (x, y, 1) in the image to the rectified page.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from fontgen.images.decoding import GrayImage
from fontgen.images.foreground import create_thumbnail
from fontgen.images.lines import Line, Points
from fontgen.images.polarity import compute_border_fractions

Homography = NDArray[np.float64]

_MIN_TILT = math.radians(0.3)
_MIN_CONVERGENCE = math.radians(1.5)


def create_rotation(angle: float) -> Homography:
    """Return the rotation that levels a line at `angle`, in radians clockwise from the x axis."""
    cos, sin = math.cos(angle), math.sin(angle)
    return np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])


def transform_points(homography: Homography, points: Points) -> Points:
    projected = points @ homography[:, :2].T + homography[:, 2]
    return projected[..., :2] / projected[..., 2:]


def warp_coverage(coverage: GrayImage, homography: Homography) -> GrayImage:
    """Return the transformed `coverage`, cropped to its ink bounds with a margin."""
    from skimage.transform import warp

    rows, columns = np.nonzero(coverage)
    points = transform_points(homography, np.column_stack([columns, rows]).astype(float))
    origin = np.floor(points.min(0)) - 8
    width, height = np.minimum(points.max(0) - origin + 9, 3 * max(coverage.shape)).astype(int)
    translation = np.array([[1, 0, origin[0]], [0, 1, origin[1]], [0, 0, 1]])
    inverse = np.linalg.inv(homography) @ translation
    warped = warp(coverage, inverse, output_shape=(height, width), order=3)
    # Bicubic interpolation rings faintly around each stroke.
    return np.where(warped > 0.03, warped, 0).astype(np.float32)


def fit_guides(guides: Sequence[Line]) -> Homography | None:
    """Return the homography that aligns `guides` with the axes, or None if they are aligned."""
    angles = np.array([math.atan2(*guide.direction[::-1]) for guide in guides])
    lengths = np.array([guide.length for guide in guides])
    # The diagonals of a cell are longer than its sides, but further from the axes of the image.
    tilts = (angles + np.pi / 4) % (np.pi / 2) - np.pi / 4
    is_axial = np.abs(tilts) < math.radians(28)
    if not is_axial.any():
        return None
    is_axial &= np.abs(tilts - tilts[np.argmax(lengths * is_axial)]) < math.radians(20)
    is_horizontal = np.abs(np.cos(angles)) > 0.7
    families = [
        _select_outer_lines(list(itertools.compress(guides, is_axial & mask)), axis)
        for axis, mask in ((1, is_horizontal), (0, ~is_horizontal))
    ]
    tilt = float(np.average(tilts[is_axial], weights=lengths[is_axial] ** 2))
    if np.average(np.abs(tilts[is_axial]), weights=lengths[is_axial] ** 2) < _MIN_TILT:
        return None
    if not any(families):
        return create_rotation(tilt)
    # Ruled paper lacks one family, which is replaced by perpendiculars through the rules' ends.
    rotation = create_rotation(tilt)
    ends = np.concatenate([guide.ends for guide in guides]) @ rotation[:2, :2].T
    sides = [
        [np.append(line.normal, -line.normal @ line.ends[0]) for line in family]
        or [
            np.append(rotation[axis, :2], -limit)
            for limit in (min(ends[:, axis]), max(ends[:, axis]))
        ]
        for axis, family in zip((1, 0), families, strict=True)
    ]
    (top, bottom), (left, right) = sides
    corners = np.cross([top, top, bottom, bottom], [left, right, right, left])
    return _fit_quadrilateral(corners[:, :2] / corners[:, 2:], has_square_cells=all(families))


def isolate_page(gray: GrayImage) -> tuple[GrayImage, Homography | None] | None:
    """Find a light page on a dark surface, all of which shows.

    Return `gray` with the surface in the paper's tone, and the homography that rectifies the page.
    """
    from scipy.spatial import ConvexHull
    from skimage.filters import threshold_otsu

    thumbnail = create_thumbnail(gray)
    is_light = thumbnail > threshold_otsu(thumbnail)
    # The closing joins the parts of the page across its rules.
    labels, count = ndimage.label(ndimage.grey_closing(is_light, 5))
    if not count:
        return None
    paper = labels == np.bincount(labels[labels > 0]).argmax()
    page = ndimage.binary_fill_holes(paper)
    border = np.concatenate([page[0], page[-1], page[:, 0], page[:, -1]])
    if border.mean() > 0.02 or page.mean() < 0.2 or not 0.6 < is_light[page].mean() < 1:
        return None
    # A vignette has no sharp edge, and the enclosure of 国 has a light margin around it.
    inner_ring = page & ~ndimage.binary_erosion(page, iterations=3)
    outer_ring = ndimage.binary_dilation(page, iterations=3) & ~page
    has_edge = np.median(thumbnail[outer_ring]) < 0.8 * np.median(thumbnail[inner_ring])
    if not has_edge or compute_border_fractions(is_light).mean() > 0.2:
        return None
    points = np.argwhere(page & ~ndimage.binary_erosion(page))[:, ::-1].astype(float)
    corners = points[np.argmax(points @ [[-1, 1, 1, -1], [-1, -1, 1, 1]], axis=0)]
    if len(np.unique(corners, axis=0)) < 4 or ConvexHull(corners).volume < 0.93 * page.sum():
        return None
    is_surface = ~ndimage.binary_erosion(page, iterations=3)
    nearest = ndimage.distance_transform_edt(
        is_surface, return_distances=False, return_indices=True
    )
    paper_tone = ndimage.grey_closing(ndimage.uniform_filter(thumbnail, 3), 9)[tuple(nearest)]
    mask, fill = (
        np.asarray(Image.fromarray(image).resize(gray.shape[::-1], Image.Resampling.BILINEAR))
        for image in (is_surface.astype(np.float32), paper_tone)
    )
    homography = _fit_quadrilateral(corners * len(gray) / len(thumbnail), has_square_cells=False)
    return np.where(mask > 0.5, fill, gray), homography


def _select_outer_lines(lines: Sequence[Line], axis: int) -> list[Line]:
    """Return the first and the last along `axis` of the longer `lines`, if they are apart."""
    lines = [line for line in lines if line.length > 0.6 * max(other.length for other in lines)]
    if len(lines) < 2:
        return []
    normal = lines[0].normal * np.sign(lines[0].normal[axis])
    lines.sort(key=lambda line: line.ends.mean(0) @ normal)
    distance = (lines[-1].ends.mean(0) - lines[0].ends.mean(0)) @ normal
    return [lines[0], lines[-1]] if distance > 0.05 * lines[0].length else []


def _fit_quadrilateral(corners: Points, has_square_cells: bool) -> Homography | None:
    """Map `corners`, clockwise from the top left, to a rectangle of about their size."""
    from skimage.transform import estimate_transform

    edges = np.roll(corners, -1, 0) - corners
    lengths = np.linalg.norm(edges, axis=1)
    tilts = (np.arctan2(edges[:, 1], edges[:, 0]) + np.pi / 4) % (np.pi / 2) - np.pi / 4
    if np.abs(tilts).max() < 2 * _MIN_TILT:
        return None
    width, height = lengths[::2].mean(), lengths[1::2].mean()
    if has_square_cells and np.ptp(tilts) > _MIN_CONVERGENCE:
        # Perspective foreshortens one axis. A line of square cells has an integer aspect ratio.
        ratio = max(width, height) / min(width, height)
        if abs(math.log(correction := round(ratio) / ratio)) < 0.12:
            height *= correction if height > width else 1 / correction
    rectangle = np.array([[0, 0], [width, 0], [width, height], [0, height]])
    return estimate_transform("projective", corners, rectangle).params
