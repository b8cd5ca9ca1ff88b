"""Projection of a flow onto those that keep a glyph's stems and bars straight."""

import torch
import torch.nn.functional as F
from torch import Tensor

from fontgen.style.warp import FLOW_RESOLUTION, blur_maps, get_pixel_grid, sample_maps

RIGIDITY = 3000.0
"""The cost of bending a straight stroke, relative to that of departing from the flow."""
_MAX_COORDINATE = 62.0
_MIN_RUN = 5
"""In cells of 4 px. A shorter straight edge is a terminal or part of a curve."""


def straighten_flow(flow: Tensor, sdfs: Tensor, axes: Tensor) -> Tensor:
    """Return the flow nearest to `flow` under which the straight strokes of `sdfs` only slide.

    Diagonals and curves still follow `flow`. `axes`, shaped (2, 2) or (glyphs, 2, 2), makes the
    style's stems vertical and its bars horizontal.
    """
    # Only the shear matters. Not every device supports linear algebra.
    shear = (axes / axes.diagonal(dim1=-2, dim2=-1)[..., None]).expand(len(flow), 2, 2)
    inverse = shear.cpu().inverse().to(flow)
    upright_flow = _transform_vectors(shear, _resample_maps(flow, inverse))
    stems, bars = _find_straight_strokes(_resample_maps(F.avg_pool2d(sdfs, 2), inverse))
    ink = blur_maps((sdfs + 2).sigmoid(), 3.0, FLOW_RESOLUTION)
    weights = _resample_maps(ink, inverse)[:, 0] + 0.05
    x = _smooth_rows(upright_flow[:, 0].mT, weights.mT, stems.mT).mT
    y = _smooth_rows(upright_flow[:, 1], weights, bars)
    return _transform_vectors(inverse, _resample_maps(torch.stack([x, y], 1), shear))


def _transform_vectors(matrices: Tensor, vectors: Tensor) -> Tensor:
    return (matrices @ vectors.flatten(-2)).unflatten(-1, vectors.shape[-2:])


def _resample_maps(maps: Tensor, matrices: Tensor) -> Tensor:
    grid = _transform_vectors(matrices, get_pixel_grid(maps.shape[-1], maps.device))
    return sample_maps(maps, grid.clamp(-_MAX_COORDINATE, _MAX_COORDINATE))


def _find_straight_strokes(sdfs: Tensor) -> tuple[Tensor, Tensor]:
    """Return masks at FLOW_RESOLUTION of the cells near long vertical and horizontal edges."""

    def find_bars(maps: Tensor) -> Tensor:
        grad_y, grad_x = torch.gradient(maps, dim=(-2, -1))
        is_level = (grad_x.abs() < 0.06 * grad_y.abs()) & (grad_y.abs() > 0.7) & (maps.abs() < 2.5)
        cells = F.max_pool2d(is_level.to(maps), 2)
        # A crossing stroke interrupts an edge, so runs are found by density and then extended.
        is_run = F.avg_pool2d(cells, (1, _MIN_RUN), 1, (0, _MIN_RUN // 2)) > 0.7
        return F.max_pool2d(is_run.to(maps), (3, _MIN_RUN + 2), 1, (1, _MIN_RUN // 2 + 1))[:, 0]

    return find_bars(sdfs.mT).mT, find_bars(sdfs)


def _smooth_rows(values: Tensor, weights: Tensor, mask: Tensor) -> Tensor:
    """Minimize the weighted squared change plus the squared slope along each row within `mask`.

    The normal equations are tridiagonal, and are solved by the Thomas algorithm.
    """
    couplings = (RIGIDITY * mask[..., 1:] * mask[..., :-1] + 0.3).unbind(-1)
    stiffness, loads = list(weights.unbind(-1)), list((weights * values).unbind(-1))
    ratios = []
    for index, coupling in enumerate(couplings):
        ratios.append(coupling / (coupling + stiffness[index]))
        stiffness[index + 1] = stiffness[index + 1] + ratios[-1] * stiffness[index]
        loads[index + 1] = loads[index + 1] + ratios[-1] * loads[index]
    solution = [loads[-1] / stiffness[-1]]
    for index in reversed(range(len(couplings))):
        solution.append(ratios[index] * (solution[-1] + loads[index] / couplings[index]))
    return torch.stack(solution[::-1], -1)
