"""Blurring, resampling and warping of batched maps and SDFs.

Maps are shaped (..., channels, resolution, resolution). Positions, flows and sigmas are in SDF
pixels at any resolution, with the origin at the center and y down. Warps are backward mappings:
they give the input position from which each output pixel is sampled.
"""

from collections.abc import Callable
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

from fontgen.cell import SDF_MAX_DISTANCE, SDF_RESOLUTION

FLOW_RESOLUTION = 32


def to_coverage(sdf: Tensor) -> Tensor:
    """Return the fraction of each pixel, 0..1, that is inside the outline."""
    return (sdf + 0.5).clamp(0, 1)


def _cache_tensor(build_tensor: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Memoize `build_tensor` outside inference mode, so that training can reuse its results."""
    return cache(torch.inference_mode(False)(build_tensor))


@_cache_tensor
def _get_pixel_centers(resolution: int, device: torch.device) -> Tensor:
    pixel_size = SDF_RESOLUTION / resolution
    return (torch.arange(resolution, device=device) + 0.5) * pixel_size - SDF_RESOLUTION / 2


@_cache_tensor
def get_pixel_grid(resolution: int, device: torch.device) -> Tensor:
    """Return the x and y of every pixel center, shaped (2, resolution, resolution)."""
    centers = _get_pixel_centers(resolution, device)
    return torch.stack(torch.meshgrid(centers, centers, indexing="xy"))


@_cache_tensor
def _get_gaussian_matrix(
    in_resolution: int, out_resolution: int, sigma: float, device: torch.device
) -> Tensor:
    out_centers = _get_pixel_centers(out_resolution, device)
    distances = out_centers[:, None] - _get_pixel_centers(in_resolution, device)
    weights = (-0.5 * (distances / sigma) ** 2).softmax(1)
    return weights * (weights > 1e-6)  # Arithmetic on denormal numbers is very slow on a CPU.


def blur_maps(maps: Tensor, sigma: float, resolution: int | None = None) -> Tensor:
    """Apply a Gaussian blur, and resample to `resolution` if it is given.

    Two matrix products are faster than a convolution.
    """
    kernel = _get_gaussian_matrix(maps.shape[-1], resolution or maps.shape[-1], sigma, maps.device)
    return kernel @ (maps @ kernel.T)


def upsample_maps(maps: Tensor, resolution: int) -> Tensor:
    """Interpolate with a Gaussian. A linearly interpolated flow would kink stems at every knot."""
    return blur_maps(maps, 0.6 * SDF_RESOLUTION / maps.shape[-1], resolution)


def sample_maps(maps: Tensor, sampling_grid: Tensor, mode: str = "bilinear") -> Tensor:
    """Return the values of `maps` at the positions in `sampling_grid`, and zero out of bounds."""
    normalized_grid = (sampling_grid * (2 / SDF_RESOLUTION)).flatten(0, -4).permute(0, 2, 3, 1)
    samples = F.grid_sample(maps.flatten(0, -4), normalized_grid, mode, align_corners=False)
    return samples.unflatten(0, maps.shape[:-3])


def sample_sdf(sdf: Tensor, sampling_grid: Tensor) -> Tensor:
    """Sample `sdf` bicubically. Positions out of bounds are background, -SDF_MAX_DISTANCE."""
    if sdf.is_mps:  # MPS has no bicubic sampling in torch 2.6.
        return sample_sdf(sdf.cpu(), sampling_grid.cpu()).to(sdf)
    return sample_maps(sdf + SDF_MAX_DISTANCE, sampling_grid, "bicubic") - SDF_MAX_DISTANCE


def warp_sdf(sdf: Tensor, flow: Tensor) -> Tensor:
    """Resample `sdf` at each pixel's position plus `flow`, which is upsampled first."""
    pixel_grid = get_pixel_grid(SDF_RESOLUTION, sdf.device)
    return sample_sdf(sdf, pixel_grid + upsample_maps(flow, SDF_RESOLUTION))


def apply_affine(affine: Tensor, coordinates: Tensor) -> Tensor:
    """Transform `coordinates` (..., 2, resolution, resolution) by `affine` (..., 2, 3)."""
    transformed = affine[..., :2] @ coordinates.flatten(-2) + affine[..., 2:]
    return transformed.unflatten(-1, coordinates.shape[-2:])


def embolden_sdf(sdf: Tensor, offset: Tensor | float) -> Tensor:
    """Move every edge outward by `offset` pixels.

    The offset fades with distance from the edge, so the background stays at -SDF_MAX_DISTANCE.
    """
    return sdf + offset * ((SDF_MAX_DISTANCE - sdf.abs()) / 3).clamp(0, 1)
