"""Non-rigid registration of a source glyph to the same character in another style."""

import torch
import torch.nn.functional as F
from torch import Tensor

from fontgen.cell import SDF_RESOLUTION
from fontgen.style.warp import (
    FLOW_RESOLUTION,
    blur_maps,
    get_pixel_grid,
    sample_maps,
    upsample_maps,
)

PYRAMID_LEVELS = ((32, 6.0, 18.0, 3), (32, 3.5, 11.0, 4), (64, 2.2, 7.0, 3), (64, 1.6, 5.5, 2))
"""Each is (resolution, ridge_sigma, window_sigma, step_count). Sigmas are in SDF pixels, and a
larger window gives a stiffer warp."""
DAMPING = 2e-3


def compute_ridges(sdf: Tensor) -> Tensor:
    """Return stroke center lines at half resolution, as vertical, horizontal and diagonal channels.

    An SDF's second derivative peaks equally along a hairline and along a heavy stroke. Matching
    ridges instead of coverage keeps weight and contrast out of the warp; the model predicts those.
    """
    smoothed = blur_maps(sdf, 1.1, SDF_RESOLUTION // 2)
    padded = F.pad(smoothed.flatten(0, -4), (1, 1, 1, 1), "replicate").view(
        *smoothed.shape[:-2], -1, SDF_RESOLUTION // 2 + 2
    )
    vertical = 2 * smoothed - padded[..., 1:-1, 2:] - padded[..., 1:-1, :-2]
    horizontal = 2 * smoothed - padded[..., 2:, 1:-1] - padded[..., :-2, 1:-1]
    diagonal = (
        padded[..., 2:, :-2] + padded[..., :-2, 2:] - padded[..., 2:, 2:] - padded[..., :-2, :-2]
    )
    ridges = torch.cat([vertical.relu(), horizontal.relu(), diagonal / 2], -3)
    return ridges * (smoothed + 1.5).clamp(0, 1)


def compute_skeleton(ridges: Tensor) -> Tensor:
    """Reduce the output of `compute_ridges` to one channel, independent of direction."""
    return ridges[..., :2, :, :].sum(-3, keepdim=True)


def register_ridges(moving: Tensor, fixed: Tensor, flow: Tensor, first_level: int = 0) -> Tensor:
    """Refine `flow` to warp the ridges `moving` onto `fixed`, by coarse-to-fine Lucas-Kanade."""
    for resolution, ridge_sigma, window_sigma, step_count in PYRAMID_LEVELS[first_level:]:
        blurred_moving = _normalize_rms(blur_maps(moving, ridge_sigma, resolution))
        blurred_fixed = _normalize_rms(blur_maps(fixed, ridge_sigma, resolution))
        for _ in range(step_count):
            level_flow = flow if resolution == FLOW_RESOLUTION else upsample_maps(flow, resolution)
            sampling_grid = get_pixel_grid(resolution, flow.device) + level_flow
            warped = sample_maps(blurred_moving, sampling_grid)
            update = _solve_flow_update(warped, blurred_fixed, window_sigma)
            flow = flow + blur_maps(update.clamp(-ridge_sigma, ridge_sigma), window_sigma / 2)
        # Without this smoothing, small updates accumulate into a discontinuous warp.
        flow = blur_maps(flow, window_sigma / 2)
    return flow


def _normalize_rms(maps: Tensor) -> Tensor:
    return maps * (maps.square().mean((-3, -2, -1), keepdim=True) + 1e-6).rsqrt()


def _solve_flow_update(warped: Tensor, fixed: Tensor, window_sigma: float) -> Tensor:
    """Return the least-squares shift at each position, over a Gaussian window around it."""
    resolution = warped.shape[-1]
    # The factor averages the two maps, and converts central differences to SDF pixels.
    padded = F.pad((warped + fixed) * (resolution / SDF_RESOLUTION / 4), (1, 1, 1, 1))
    grad_x = padded[..., 1:-1, 2:] - padded[..., 1:-1, :-2]
    grad_y = padded[..., 2:, 1:-1] - padded[..., :-2, 1:-1]
    error = fixed - warped
    factors = (
        (grad_x, grad_x),
        (grad_x, grad_y),
        (grad_y, grad_y),
        (grad_x, error),
        (grad_y, error),
    )
    products = torch.stack([(left * right).sum(-3) for left, right in factors], -3)
    xx, xy, yy, error_x, error_y = blur_maps(products, window_sigma, FLOW_RESOLUTION).unbind(-3)
    # The shift along an isolated stroke is unconstrained (the aperture problem), so the system is
    # damped in proportion to the gradient energy.
    damping = DAMPING + 0.05 * (xx + yy)
    xx, yy = xx + damping, yy + damping
    determinant = (xx * yy - xy * xy).unsqueeze(-3)
    return torch.stack([yy * error_x - xy * error_y, xx * error_y - xy * error_x], -3) / determinant
