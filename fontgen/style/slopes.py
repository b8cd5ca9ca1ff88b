"""Statistics of a style's stem and bar directions.

SDFs are shaped (styles, glyphs, 1, SDF_RESOLUTION, SDF_RESOLUTION).
"""

import torch
from torch import Tensor

from fontgen.cell import SDF_RESOLUTION
from fontgen.style.warp import blur_maps, get_pixel_grid, sample_maps

HANDWRITTEN_PARALLEL_FRACTION, GEOMETRIC_PARALLEL_FRACTION = 0.35, 0.5
"""Fractions of edge length that is parallel. Brush and pen faces are below the first, and sans and
serif faces above the second."""
_CURVATURE_REACH = 7.0
"""In pixels: the distance along an edge over which its curvature is measured."""


def estimate_stem_parallelism(sdfs: Tensor) -> Tensor:
    """Return a score per style, from 0 for handwriting to 1 for exactly parallel stems and bars."""
    slopes, weights = _compute_edge_slopes(sdfs)
    deviation = (slopes - estimate_slant(sdfs)[..., None]).abs()
    parallel_length = (weights * (deviation < 0.015)).sum((1, 2))
    total_length = (weights * (deviation < 0.2)).sum((1, 2))
    parallel_fraction = parallel_length / (total_length + 1e-3)
    return (
        (parallel_fraction - HANDWRITTEN_PARALLEL_FRACTION)
        / (GEOMETRIC_PARALLEL_FRACTION - HANDWRITTEN_PARALLEL_FRACTION)
    ).clamp(0, 1)


def estimate_slant(sdfs: Tensor) -> Tensor:
    """Return the modal slope of stems (dx/dy) and of bars (dy/dx), shaped (styles, 2)."""
    slopes, weights = _compute_edge_slopes(sdfs)
    mode = slopes.new_zeros(len(sdfs), 2, 1)
    for bandwidth in (0.2, 0.12, 0.08, 0.06, 0.05):  # Mean shift with a shrinking bandwidth.
        kernel = weights * (1 - ((slopes - mode) / (2 * bandwidth)).square()).relu().square()
        mode = (kernel * slopes).sum(-1, keepdim=True) / (kernel.sum(-1, keepdim=True) + 1e-3)
    return mode[..., 0]


def _compute_edge_slopes(sdfs: Tensor) -> tuple[Tensor, Tensor]:
    """Return dx/dy along stems and dy/dx along bars, and their weights: (styles, 2, pixels)."""
    smoothed = blur_maps(sdfs, 1.0, SDF_RESOLUTION // 2)
    grad_x = (smoothed[..., 1:-1, 2:] - smoothed[..., 1:-1, :-2]).flatten(1)
    grad_y = (smoothed[..., 2:, 1:-1] - smoothed[..., :-2, 1:-1]).flatten(1)
    edge_weights = (1.5 - smoothed[..., 1:-1, 1:-1].abs()).relu().flatten(1)[:, None]
    normal, tangential = torch.stack([grad_x, grad_y], 1), torch.stack([grad_y, grad_x], 1)
    slopes = (-tangential * normal / (normal.square() + 1e-6)).clamp(-1, 1)
    return slopes, edge_weights * (normal.abs() > 1.5)


def estimate_diagonal_straightness(sdfs: Tensor) -> float:
    """Return the straight fraction of the diagonal edges of SDFs shaped (glyphs, 1, H, W).

    It is about 0.1 for curved sweeps, and 0.7 for a style that draws them as lines. Registration
    bends a curved sweep onto a straight one, so no aligned error shows this trait.
    """
    smoothed = blur_maps(sdfs, 1.0)
    grad_y, grad_x = torch.gradient(smoothed, dim=(-2, -1))
    slope = grad_x.hypot(grad_y)
    step = torch.cat([-grad_y, grad_x], 1) * (_CURVATURE_REACH / slope.clamp(min=0.1))
    grid = get_pixel_grid(SDF_RESOLUTION, sdfs.device)
    ahead, behind = (sample_maps(smoothed, grid + side * step) - smoothed for side in (1, -1))
    bend = (ahead + behind).abs()
    is_diagonal = grad_x.abs().minimum(grad_y.abs()) > 0.3 * slope
    # Near a corner or a junction, the tangent leaves the edge far behind.
    is_on_run = (smoothed.abs() < 1) & (slope > 0.5) & (ahead.abs().maximum(behind.abs()) < 1)
    straight = ((0.22 - bend) / 0.14).clamp(0, 1)
    weights = is_diagonal & is_on_run
    # A few diagonals are weak evidence, so some curved edge is always assumed.
    return ((straight * weights).sum() / (weights.sum() + 100)).item()
