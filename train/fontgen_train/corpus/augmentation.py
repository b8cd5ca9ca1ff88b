"""Style augmentation. A corpus has a few dozen designs, which a model would otherwise memorize.

Each transformation is sampled once per style and applied to all of its glyphs, so the references
predict it. SDFs are shaped (styles, glyphs, 1, SDF_RESOLUTION, SDF_RESOLUTION), and lengths are in
pixels. The order of the random draws is part of a run's reproducibility.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from fontgen.cell import SDF_MAX_DISTANCE, SDF_RESOLUTION
from fontgen.style.fit import estimate_half_stroke_width
from fontgen.style.registration import compute_ridges, compute_skeleton
from fontgen.style.warp import blur_maps, embolden_sdf, get_pixel_grid, sample_sdf, upsample_maps

HALF_RESOLUTION = SDF_RESOLUTION // 2


class RandomSampler:
    """Samples one random number per style, shaped to broadcast over a batch of SDFs."""

    def __init__(self, sdfs: Tensor, generator: torch.Generator) -> None:
        self._sdfs, self._generator = sdfs, generator

    def sample_uniform(self, low: float, high: float, probability: float = 1.0) -> Tensor:
        """Return values that are uniform in `low`..`high` with `probability`, and otherwise 0."""
        fraction, trial = torch.rand(2, len(self._sdfs), 1, 1, 1, 1, generator=self._generator)
        values = (low + (high - low) * fraction) * (trial < probability)
        return values.to(self._sdfs, non_blocking=self._sdfs.is_cuda)

    def sample_bernoulli(self, probability: float) -> Tensor:
        return self.sample_uniform(1, 1, probability)


def augment_styles(sdfs: Tensor, generator: torch.Generator) -> Tensor:
    """Randomize each style's contrast, terminals, stroke width, corners and geometry."""
    rng = RandomSampler(sdfs, generator)
    half_width = estimate_half_stroke_width(sdfs).view(-1, 1, 1, 1, 1)
    local_offset = rng.sample_bernoulli(0.3) * (
        _sample_contrast_offsets(sdfs, half_width, rng)
        + _sample_terminal_offsets(sdfs, half_width, rng)
    )
    uniform_offset = half_width * rng.sample_uniform(-0.3, 0.35, 0.5)
    uniform_offset = uniform_offset.minimum((4.5 - half_width).relu())
    offset = (local_offset + uniform_offset).maximum(-_compute_max_erosion(sdfs)).clamp(max=2.5)
    return _distort_geometry(_round_corners(embolden_sdf(sdfs, offset), half_width, rng), rng)


def _compute_gradients(maps: Tensor) -> tuple[Tensor, Tensor]:
    grad_x, grad_y = torch.gradient(maps, spacing=SDF_RESOLUTION / maps.shape[-1], dim=(-1, -2))
    return grad_x, grad_y


def _compute_max_erosion(sdfs: Tensor) -> Tensor:
    """Return how far the edges at each pixel can move inward before a hairline vanishes."""
    local_maxima = F.max_pool2d(F.max_pool2d(sdfs.flatten(0, 1), 2), 3, 1, 1)
    return 0.7 * (blur_maps(local_maxima, 2.0, SDF_RESOLUTION) - 0.9).relu().view_as(sdfs)


def _sample_contrast_offsets(sdfs: Tensor, half_width: Tensor, rng: RandomSampler) -> Tensor:
    """Return edge offsets that depend on the edge normal, like a broad nib at a random angle."""
    grad_x, grad_y = _compute_gradients(sdfs)
    anisotropy = (
        rng.sample_uniform(-0.25, 0.55, 0.6) * (grad_x * grad_x - grad_y * grad_y)
        + rng.sample_uniform(-0.7, 0.7, 0.3) * grad_x * grad_y
    )
    gradient_energy = blur_maps(grad_x * grad_x + grad_y * grad_y, 1.0)
    return half_width.clamp(max=3.5) * blur_maps(anisotropy, 1.0) / (gradient_energy + 0.02)


def _sample_terminal_offsets(sdfs: Tensor, half_width: Tensor, rng: RandomSampler) -> Tensor:
    """Return edge offsets for flares, wedges, balls and tapers, sampled per terminal direction."""
    ridges = compute_ridges(sdfs)
    blurred_ridges = blur_maps(ridges, 3.0)
    orientation = blurred_ridges[..., :2, :, :] / (compute_skeleton(blurred_ridges) + 0.02)
    vertical, horizontal = orientation.square().split(1, -3)
    extent = rng.sample_uniform(0, 1)
    skeleton = compute_skeleton(ridges)
    density = torch.lerp(blur_maps(skeleton, 3.5), blur_maps(skeleton, 8.0), extent)
    grad_x, grad_y = (
        gradient * (3.5 + 4.5 * extent) / (density + 0.02)
        for gradient in _compute_gradients(density)
    )
    terminal_masks = (
        horizontal * grad_x.relu(),
        horizontal * (-grad_x).relu(),
        vertical * grad_y.relu(),
        vertical * (-grad_y).relu(),
    )
    common_amplitude = rng.sample_uniform(-0.6, 0.9, 0.5)
    amplitude = sum(
        mask.clamp(max=1.2) * (common_amplitude + rng.sample_uniform(-0.7, 0.9, 0.5))
        for mask in terminal_masks
    )
    normal_x, normal_y = _compute_gradients(blur_maps(sdfs, 1.5, HALF_RESOLUTION))
    asymmetry = (
        1 + rng.sample_uniform(-1, 1, 0.4) * normal_x + rng.sample_uniform(-1, 1, 0.4) * normal_y
    )
    return upsample_maps(half_width.clamp(1.5, 3) * amplitude * asymmetry, SDF_RESOLUTION)


def _round_corners(sdfs: Tensor, half_width: Tensor, rng: RandomSampler) -> Tensor:
    """Round the convex corners of some styles, and sometimes fill the concave ones too."""
    blurred = torch.lerp(
        blur_maps(sdfs, 0.9), blur_maps(sdfs, 2.2), ((half_width - 2) / 2).clamp(0, 1)
    )
    blurred = torch.lerp(blurred, blur_maps(sdfs, 3.4), ((half_width - 4) / 1.5).clamp(0, 1))
    lost_width = half_width - estimate_half_stroke_width(blurred).view_as(half_width)
    blurred = embolden_sdf(blurred, lost_width.clamp(0, 0.3))
    rounded = torch.lerp(blurred.minimum(sdfs), blurred, rng.sample_bernoulli(0.4))
    # Blurring erases hairlines, so a style that has them is left unchanged.
    skeleton = compute_skeleton(compute_ridges(sdfs))
    is_erased = F.avg_pool2d(rounded.flatten(0, 1), 2).view_as(skeleton) < 0.3
    erased_length = (skeleton * is_erased).flatten(1).sum(1)
    erased_fraction = (erased_length / skeleton.flatten(1).sum(1)).view_as(half_width)
    return torch.lerp(sdfs, rounded, rng.sample_bernoulli(0.25) * (erased_fraction < 0.125))


def _distort_geometry(sdfs: Tensor, rng: RandomSampler) -> Tensor:
    """Randomize scale, aspect ratio, shear in x and y, waist height, counter size and position."""
    x, y = get_pixel_grid(SDF_RESOLUTION, sdfs.device) / HALF_RESOLUTION
    shear_x = rng.sample_uniform(-0.06, 0.24, 0.15)
    shear_y = rng.sample_uniform(-0.03, 0.12, 0.12)
    # These scale the sampling grid, so a value above 1 shrinks the glyph.
    scale = 1 + rng.sample_uniform(-0.03, 0.25, 0.6)
    scale_x = scale + rng.sample_uniform(0, 0.25, 0.2) + 0.7 * shear_x.abs()
    scale_y = scale + rng.sample_uniform(0, 0.2, 0.15) + 0.7 * shear_y.abs()
    is_nonlinear = rng.sample_bernoulli(0.25)
    pinch = is_nonlinear * rng.sample_uniform(-0.12, 0.15, 0.6)
    waist_shift = is_nonlinear * rng.sample_uniform(-0.08, 0.08, 0.6)
    keystone = is_nonlinear * rng.sample_uniform(-0.08, 0.08, 0.3)
    grid_x = scale_x * (x + shear_x * y) + pinch * x * (1 - x * x) + keystone * x * y
    grid_y = scale_y * (y + shear_y * x) + (pinch * y + waist_shift) * (1 - y * y)
    translation = torch.cat([rng.sample_uniform(-1, 1), rng.sample_uniform(-1, 1)], -3)
    sampling_grid = HALF_RESOLUTION * torch.cat([grid_x, grid_y], -3) + translation
    warped = sample_sdf(sdfs, sampling_grid.expand(*sdfs.shape[:2], -1, -1, -1))
    warped = warped.clamp(-SDF_MAX_DISTANCE, SDF_MAX_DISTANCE)
    # Distances near an edge shrink with the glyph, and the background stays at -SDF_MAX_DISTANCE.
    return warped * torch.lerp(
        2 / (scale_x + scale_y), torch.ones_like(scale_y), warped.abs() / SDF_MAX_DISTANCE
    )
