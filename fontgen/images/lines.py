"""Detection of long, thin lines, solid or dashed, by a Hough transform of ridge points."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from fontgen.images.decoding import GrayImage

Points = NDArray[np.float64]
"""Shape (..., 2): x and y in pixels, with the center of the first pixel at the origin."""

_MAX_WORKING_SIZE = 1100
_ANGLE_COUNT = 720
_VOTE_OFFSETS = np.arange(-20, 21)
"""A ridge point votes for the angles within 5° of its own."""
_MAX_PEAKS = 1500
_MIN_ELONGATION = 20


@dataclass(frozen=True, eq=False)
class Line:
    ends: Points
    width: float
    """In pixels, including the line's deviation from straightness."""
    samples: Points
    """Points on the line at which no stroke hides it."""
    is_solid: bool

    @property
    def length(self) -> float:
        return math.dist(*self.ends)

    @property
    def direction(self) -> Points:
        return (self.ends[1] - self.ends[0]) / self.length

    @property
    def normal(self) -> Points:
        return self.direction[::-1] * (-1, 1)

    def compute_distances(self, points: Points) -> NDArray[np.float64]:
        """Return the distance of each of `points` from the segment."""
        offsets = points - self.ends[0]
        along = np.clip(offsets @ self.direction, 0, self.length)
        return np.linalg.norm(offsets - along[..., None] * self.direction, axis=-1)


def detect_lines(gray: GrayImage) -> list[Line]:
    """Return the dark lines of `gray`. They include the straight strokes of a light style."""
    factor = math.ceil(max(gray.shape) / _MAX_WORKING_SIZE)
    gray = np.asarray(Image.fromarray(gray).reduce(factor))
    window = int(np.clip(0.045 * min(gray.shape), 9, 21)) | 1
    # White padding turns a dark edge of the image into a ridge.
    padded = np.pad(gray, window, constant_values=1)
    background = ndimage.grey_closing(ndimage.uniform_filter(padded, 2), window)
    background = np.minimum(
        background, np.pad(ndimage.maximum_filter(gray, window), window, "edge")
    )
    contrast = np.maximum(background - padded, 0) / np.maximum(background, 0.3 * gray.max() + 1e-3)
    points, angles = _find_ridge_points(contrast)
    is_dark = padded < 0.7 * ndimage.maximum_filter(padded, 5 * window)
    lines = _extract_lines(points, angles, contrast, is_dark, max(40, 0.08 * min(gray.shape)))
    offset = (factor - 1) / 2 - factor * window
    return [
        Line(
            line.ends * factor + offset,
            line.width * factor,
            line.samples * factor + offset,
            line.is_solid,
        )
        for line in lines
    ]


def sample_image(image: NDArray, points: Points) -> GrayImage:
    """Interpolate `image` at `points`. It is 0 out of bounds."""
    coordinates = [points[..., 1], points[..., 0]]
    return ndimage.map_coordinates(image, coordinates, np.float32, 1, "grid-constant")


def sample_cross_sections(
    image: GrayImage, points: Points, normal: Points, radius: int
) -> GrayImage:
    """Return the profile of `image` along `normal` at up to 64 of `points`."""
    offsets = np.arange(-radius, radius + 1)[:, None] * normal
    return sample_image(image, points[:: 1 + len(points) // 64, None] + offsets)


def _find_ridge_points(contrast: GrayImage) -> tuple[Points, NDArray[np.float64]]:
    """Return the points on the center lines of thin features, and the angles of their normals."""
    smoothed = ndimage.gaussian_filter(contrast, 1.2)
    median = np.median(smoothed[::3, ::3])
    threshold = median + max(0.02, 6 * np.median(np.abs(smoothed[::3, ::3] - median)))
    grad_y, grad_x = np.gradient(smoothed)
    rows, columns = np.nonzero(smoothed > threshold)
    # The structure tensor's principal direction is normal to the line, also on its center.
    xx, xy, yy = (
        ndimage.gaussian_filter(product, 2.5)[rows, columns]
        for product in (grad_x**2, grad_x * grad_y, grad_y**2)
    )
    angles = (np.arctan2(2 * xy, xx - yy) / 2 % np.pi).astype(float)
    points = np.column_stack([columns, rows]).astype(float)
    normals = np.column_stack([np.cos(angles), np.sin(angles)])
    before, after = (sample_image(smoothed, points + sign * normals) for sign in (-1, 1))
    values = smoothed[rows, columns]
    is_ridge = (
        (values >= before) & (values >= after) & (np.hypot(xx - yy, 2 * xy) > 0.4 * (xx + yy))
    )
    shifts = (after - before) / np.maximum(2 * (2 * values - before - after), 1e-4)
    return (points + shifts.clip(-0.5, 0.5)[:, None] * normals)[is_ridge], angles[is_ridge]


def _find_hough_peaks(
    points: Points, angles: NDArray, min_votes: float
) -> list[tuple[float, float]]:
    """Return the (angle, distance from the origin) of straight lines, by descending vote count."""
    step, radius = np.pi / _ANGLE_COUNT, int(np.linalg.norm(points, axis=1).max()) + 3
    indices = ((angles / step).astype(int)[:, None] + _VOTE_OFFSETS) % _ANGLE_COUNT
    table = np.arange(_ANGLE_COUNT) * step
    distances = points[:, :1] * np.cos(table)[indices] + points[:, 1:] * np.sin(table)[indices]
    bins = indices * radius + ((distances + radius) / 2).astype(int)
    votes = np.bincount(bins.ravel(), minlength=_ANGLE_COUNT * radius).reshape(-1, radius)
    votes = votes[:, 1:] + votes[:, :-1]
    rows, columns = np.nonzero((votes >= min_votes) & (votes == ndimage.maximum_filter(votes, 5)))
    order = np.argsort(-votes[rows, columns], kind="stable")[:_MAX_PEAKS]
    return list(zip(rows[order] * step, 2.0 * (columns[order] + 1) - radius, strict=True))


def _extract_lines(
    points: Points, angles: NDArray, contrast: GrayImage, is_dark: NDArray, min_length: float
) -> Iterator[Line]:
    """Yield the segments along each Hough peak. A point belongs to at most one peak."""
    min_votes = 0.35 * min_length
    if len(points) < min_votes:
        return
    normals = np.column_stack([np.cos(angles), np.sin(angles)])
    is_free, is_unvisited = np.ones((2, len(points)), bool)
    for angle, distance in _find_hough_peaks(points, angles, min_votes):
        normal = np.array([math.cos(angle), math.sin(angle)])
        nearby = np.flatnonzero(is_free & (np.abs(points @ normal - distance) < 8))
        nearby = nearby[np.abs(normals[nearby] @ normal) > 0.97]
        # Most peaks are weaker copies of an earlier one.
        if np.count_nonzero(is_unvisited[nearby]) < min_votes:
            continue
        for _ in range(3):
            inliers = nearby[np.abs(points[nearby] @ normal - distance) < 2.2]
            if len(inliers) < min_votes:
                break
            center, normal = _fit_line(points[inliers])
            distance = float(center @ normal)
        else:
            is_unvisited[inliers] = False
            for run, is_solid in _split_runs(points[inliers], center, normal, is_dark, min_length):
                line = _create_line(points[inliers[run]], contrast, is_solid)
                if line.length >= max(min_length, _MIN_ELONGATION * (line.width - 1)):
                    is_free[inliers[run]] = False
                    yield line


def _fit_line(points: Points) -> tuple[Points, Points]:
    """Return the centroid and the unit normal of the total least squares line."""
    center = points.mean(0)
    return center, np.linalg.eigh((points - center).T @ (points - center))[1][:, 0]


def _split_runs(
    points: Points, center: Points, normal: Points, is_dark: NDArray, min_length: float
) -> Iterator[tuple[NDArray[np.int64], bool]]:
    """Yield the indices of each run of collinear `points`, and whether it is without gaps.

    A run continues across the gap between two dashes, and under a stroke.
    """
    direction = normal[::-1] * (-1, 1)
    positions = (points - center) @ direction
    indices = (positions - positions.min()).astype(int)
    track = center + (np.arange(indices.max() + 1) + positions.min())[:, None] * direction
    is_visible = np.bincount(indices) > 0
    is_present = is_visible | (sample_image(is_dark.view(np.uint8), track) > 0.3)
    max_gap = int(np.clip(0.04 * min(is_dark.shape), 16, 26))
    labels, run_count = ndimage.label(ndimage.maximum_filter1d(is_present, max_gap))
    for label in range(1, run_count + 1):
        run = np.flatnonzero(labels[indices] == label)
        if len(run) >= 10 and np.ptp(indices[run]) >= min_length:
            extent = np.s_[indices[run].min() : indices[run].max() + 1]
            if is_visible[extent].mean() > 0.2:
                yield run, bool(ndimage.maximum_filter1d(is_present, 3)[extent].mean() > 0.93)


def _create_line(points: Points, contrast: GrayImage, is_solid: bool) -> Line:
    center, normal = _fit_line(points)
    direction = normal[::-1] * (-1, 1)
    positions = (points - center) @ direction
    ends = center + np.outer([positions.min(), positions.max()], direction)
    profile = np.percentile(sample_cross_sections(contrast, points, normal, 10), 40, axis=0)
    width = np.count_nonzero(profile > (profile.max() + profile.min()) / 2)
    deviation = np.percentile(np.abs((points - center) @ normal), 70)
    return Line(ends, width + 2 * float(deviation), points, is_solid)
