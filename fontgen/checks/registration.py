"""Registration of a source glyph to a glyph of unknown layout, such as one in a finished font.

`fontgen.style.registration` does the same for the model, batched and with gradients. This module is
separate because the checks must not import torch.
"""

from collections.abc import Sequence

import numpy as np
from fontTools.misc.transform import Transform
from numpy.typing import NDArray

from fontgen.cell import FIELD_TO_FONT, SDF, SDF_RESOLUTION
from fontgen.checks.regions import sample_bilinear
from fontgen.jit import jit_entry, jit_helper
from fontgen.outlines.geometry import clamp

Grid = NDArray[np.float64]

_GRID_SPACING = 8
"""Distance between the control points of the flow field, in pixels."""
_GRID_SIZE = SDF_RESOLUTION // _GRID_SPACING + 1
_SMOOTHING_SIGMAS = (4.0, 2.5, 1.6, 1.2, 1.2)
"""For each iteration, the standard deviation of the flow's smoothing, in control points."""
_DAMPING = 0.6
_EDGE_TOLERANCE = 0.75
"""Maximum distance between matching edges, in pixels, after correcting for stroke weight."""


def _build_smoothing_matrix(sigma: float) -> Grid:
    weights = np.exp(-0.5 * ((np.arange(_GRID_SIZE)[:, None] - np.arange(_GRID_SIZE)) / sigma) ** 2)
    return weights / weights.sum(1, keepdims=True)


_SMOOTHING_MATRICES = [_build_smoothing_matrix(sigma) for sigma in _SMOOTHING_SIGMAS]


def estimate_common_transform(glyphs: Sequence[SDF], sources: Sequence[SDF]) -> Transform:
    """Return the scale, slant and translation, in font units, that map `sources` to `glyphs`."""
    transforms = [
        _compute_moment_transform(glyph).transform(_compute_moment_transform(source).inverse())
        for glyph, source in zip(glyphs, sources, strict=True)
    ]
    xx, _, yx, yy, _, _ = np.median(transforms, 0).tolist()
    # Translations depend on the scales, so their median is taken after that of the scales.
    linear = Transform(xx, 0, yx, yy)
    center = FIELD_TO_FONT.transformPoint((SDF_RESOLUTION / 2, SDF_RESOLUTION / 2))
    target_center = np.median([transform.transformPoint(center) for transform in transforms], 0)
    return Transform().translate(*target_center - linear.transformPoint(center)).transform(linear)


def _compute_moment_transform(sdf: SDF) -> Transform:
    """Return the map from an isotropic unit distribution to `sdf`'s moments, in font units."""
    rows, columns = np.nonzero(sdf > -1)
    if len(rows) < 2:
        return FIELD_TO_FONT
    (xx, xy), (_, yy) = np.cov(columns, rows) + np.eye(2)
    linear = Transform(np.sqrt(xx - xy * xy / yy), 0, xy / np.sqrt(yy), np.sqrt(yy))
    return FIELD_TO_FONT.translate(columns.mean() + 0.5, rows.mean() + 0.5).transform(linear)


def register_source(glyph: SDF, source: SDF) -> tuple[SDF, float]:
    """Return `source` warped onto `glyph`, and the fraction of `glyph`'s edge that matches.

    Uses Lucas-Kanade. A difference in stroke weight displaces a stroke's two edges in opposite
    directions, and so cancels.
    """
    edge_pixels = np.flatnonzero(abs(glyph) < 0.5)
    if not len(edge_pixels):
        return source, 0.0
    flat_source, sampled_pixels = source.ravel(), edge_pixels[::2].copy()
    flow = np.zeros((2, _GRID_SIZE, _GRID_SIZE))
    for smoothing in _SMOOTHING_MATRICES:
        sums = np.zeros((5, _GRID_SIZE, _GRID_SIZE))
        _accumulate_normal_equations(glyph.ravel(), flat_source, sampled_pixels, flow, sums)
        xx, xy, yy, ex, ey = smoothing @ sums @ smoothing.T
        xx, yy = xx + _DAMPING, yy + _DAMPING
        step = np.array([yy * ex - xy * ey, xx * ey - xy * ex]) / (xx * yy - xy * xy)
        flow += 1.5 * step
    warped = np.empty(SDF_RESOLUTION * SDF_RESOLUTION, np.float32)
    _warp_source(flat_source, flow, warped)
    residuals = glyph.ravel()[edge_pixels] - warped[edge_pixels]
    return warped.reshape(SDF_RESOLUTION, SDF_RESOLUTION), float(
        (abs(residuals - np.median(residuals)) < _EDGE_TOLERANCE).mean()
    )


@jit_helper
def _interpolate_flow(flow: Grid, axis: int, index: int) -> float:
    """Return the displacement of pixel `index` along `axis` (0 for x, 1 for y), in pixels."""
    row, column = index // SDF_RESOLUTION // _GRID_SPACING, index % SDF_RESOLUTION // _GRID_SPACING
    y_fraction, x_fraction = (
        index // SDF_RESOLUTION % _GRID_SPACING / _GRID_SPACING,
        index % _GRID_SPACING / _GRID_SPACING,
    )
    upper = (1 - x_fraction) * flow[axis, row, column] + x_fraction * flow[axis, row, column + 1]
    lower = (1 - x_fraction) * flow[axis, row + 1, column] + x_fraction * flow[
        axis, row + 1, column + 1
    ]
    return upper + y_fraction * (lower - upper)


@jit_entry
def _accumulate_normal_equations(
    glyph: SDF, source: SDF, edge_pixels: NDArray[np.int64], flow: Grid, sums: Grid
) -> None:
    """Add each edge pixel's normal-equation terms to `sums` at its nearest control point."""
    for index in edge_pixels:
        x, y = _interpolate_flow(flow, 0, index), _interpolate_flow(flow, 1, index)
        value = sample_bilinear(source, index, x, y)
        dx, dy = (
            sample_bilinear(source, index, x + 0.5, y) - value,
            sample_bilinear(source, index, x, y + 0.5) - value,
        )
        dx, dy = 2 * dx, 2 * dy
        # Clamping limits how far a stroke that only one SDF has can displace its neighbors.
        error = clamp(glyph[index] - value, -3.0, 3.0)
        row = (index // SDF_RESOLUTION + _GRID_SPACING // 2) // _GRID_SPACING
        column = (index % SDF_RESOLUTION + _GRID_SPACING // 2) // _GRID_SPACING
        sums[0, row, column] += dx * dx
        sums[1, row, column] += dx * dy
        sums[2, row, column] += dy * dy
        sums[3, row, column] += dx * error
        sums[4, row, column] += dy * error


@jit_entry
def _warp_source(source: SDF, flow: Grid, warped: SDF) -> None:
    for index in range(SDF_RESOLUTION * SDF_RESOLUTION):
        x, y = _interpolate_flow(flow, 0, index), _interpolate_flow(flow, 1, index)
        warped[index] = sample_bilinear(source, index, x, y)
