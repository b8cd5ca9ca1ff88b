"""Fitting a source face to references, in scale, slant, position and stroke width.

Tensors are shaped (styles, glyphs, channels, resolution, resolution), and coordinates are those of
`fontgen.style.warp`. Training and inference share this code, so the model's inputs have the same
distribution in both.
"""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from fontgen.cell import SDF_RESOLUTION
from fontgen.style.registration import compute_ridges, compute_skeleton, register_ridges
from fontgen.style.slopes import estimate_slant
from fontgen.style.warp import (
    FLOW_RESOLUTION,
    apply_affine,
    blur_maps,
    embolden_sdf,
    get_pixel_grid,
    sample_sdf,
    to_coverage,
    upsample_maps,
)

MIN_SHEAR = 0.02
"""A smaller shear is noise, and applying it would tilt a face's exactly axis-aligned stems."""
MIN_STROKE_WIDTH_RATIO = 0.55
"""The fraction of a source's stroke width that must remain after thinning."""


@dataclass(frozen=True)
class AlignedReferences:
    """Reference SDFs, each paired with the source's glyph for the same character."""

    references: Tensor
    affine_source: Tensor
    """The source glyphs after `affine` and `stroke_offset`."""
    flow: Tensor
    """The smooth warp that registers each glyph of `affine_source` to its reference."""
    warped_source: Tensor
    """`affine_source` after `flow`."""
    affine: Tensor
    """Shaped (styles, 2, 3). Maps a position in the style to a position in the source."""
    stroke_offset: Tensor
    """Per style, the distance in pixels by which the source's edges move outward."""

    @property
    def glyph_count(self) -> int:
        return self.references.shape[1]

    def to(self, device: torch.device) -> "AlignedReferences":
        return AlignedReferences(*(tensor.to(device) for tensor in vars(self).values()))

    def select_glyphs(self, indices: Tensor | slice) -> "AlignedReferences":
        return replace(
            self,
            references=self.references[:, indices],
            affine_source=self.affine_source[:, indices],
            flow=self.flow[:, indices],
            warped_source=self.warped_source[:, indices],
        )

    def compute_mismatch(self) -> Tensor:
        """Return each source glyph's distance from its reference, in stroke shape and layout."""
        glyph_dims = (-3, -2, -1)
        difference = (0.7 * self.references).tanh() - (0.7 * self.warped_source).tanh()
        edge_error = difference.abs().sum(glyph_dims) / _estimate_perimeter(self.references)
        weights = blur_maps(to_coverage(self.references), 2.0, FLOW_RESOLUTION)
        deformation = (self.flow - blur_maps(self.flow, 16.0)).norm(dim=-3, keepdim=True)
        total_deformation = (deformation * weights).sum(glyph_dims)
        return edge_error + 0.3 * total_deformation / (weights.sum(glyph_dims) + 1e-3)


def fit_and_align(
    references: Tensor, sources: Tensor, fit_count: int | None = None
) -> AlignedReferences:
    """Fit each style on its first `fit_count` glyphs (default: all), then align every glyph."""
    affine, stroke_offset = fit_source(references[:, :fit_count], sources[:, :fit_count])
    return align_sources(references, sources, affine, stroke_offset)


def fit_source(references: Tensor, sources: Tensor) -> tuple[Tensor, Tensor]:
    """Return each style's `affine` and `stroke_offset`, as `AlignedReferences` defines them."""
    shear = estimate_slant(references) - estimate_slant(sources)
    shear_x, shear_y = (shear * (shear.abs() > MIN_SHEAR)).unbind(-1)
    diagonal = torch.ones_like(shear_x)
    unshear = torch.stack([diagonal, -shear_x, -shear_y, diagonal], -1).view(-1, 1, 2, 2)
    glyph_scales, center, source_center = _match_moments(
        compute_ridges(references), compute_ridges(sources), unshear
    )
    scale = _compute_winsorized_mean(glyph_scales)
    translation = _compute_winsorized_mean(source_center - scale * center)
    affine = torch.cat([scale * unshear, translation], -1)

    source_half_width = estimate_half_stroke_width(sources) / scale.mean((1, 2, 3))
    min_offset = (MIN_STROKE_WIDTH_RATIO - 1) * source_half_width
    stroke_offset = (estimate_half_stroke_width(references) - source_half_width).maximum(min_offset)
    return affine[:, 0], stroke_offset.clamp(-2, 2.5)


def align_sources(
    references: Tensor, sources: Tensor, affine: Tensor, stroke_offset: Tensor
) -> AlignedReferences:
    """Apply a result of `fit_source` to `sources`, and register each glyph to its reference."""
    style_to_source, device = affine[:, None], references.device
    pixel_grid = get_pixel_grid(SDF_RESOLUTION, device)
    fixed = compute_ridges(references)
    sampling_grid = apply_affine(style_to_source, pixel_grid)
    affine_source = sample_sdf(sources, sampling_grid.expand(*sources.shape[:2], -1, -1, -1))
    moving = compute_ridges(affine_source)

    # The flow starts from each glyph's scale and offset, which registration is slow to recover.
    scale, center, source_center = _match_moments(fixed, moving, torch.eye(2, device=device))
    flow_grid = get_pixel_grid(FLOW_RESOLUTION, device)
    initial_flow = (
        scale[..., None] * (flow_grid - center[..., None]) + source_center[..., None] - flow_grid
    )
    flow = register_ridges(moving, fixed, initial_flow)

    warped_grid = apply_affine(style_to_source, pixel_grid + upsample_maps(flow, SDF_RESOLUTION))
    warped_source = sample_sdf(sources, warped_grid)
    offset = stroke_offset.view(-1, 1, 1, 1, 1)
    return AlignedReferences(
        references=references,
        affine_source=embolden_sdf(affine_source, offset),
        flow=flow,
        warped_source=embolden_sdf(warped_source, offset),
        affine=affine,
        stroke_offset=stroke_offset,
    )


def estimate_half_stroke_width(sdfs: Tensor) -> Tensor:
    """Return half of each style's mean stroke width, in pixels: area divided by perimeter."""
    return to_coverage(sdfs).sum((1, 2, 3, 4)) / _estimate_perimeter(sdfs).sum(1)


def compute_moments(mass: Tensor, matrix: Tensor) -> tuple[Tensor, Tensor]:
    """Return the centroid and standard deviation of `mass` in x and y, each shaped (..., 2, 1).

    Pixel positions are first transformed by the 2 × 2 `matrix`.
    """
    coordinates = matrix @ get_pixel_grid(mass.shape[-1], mass.device).flatten(1)
    weights = mass.flatten(-2) / (mass.sum((-2, -1))[..., None] + 1e-6)
    center = (coordinates * weights).sum(-1, keepdim=True)
    variance = ((coordinates - center).square() * weights).sum(-1, keepdim=True)
    return center, (variance + 16).sqrt()  # The constant is for 一, whose height is nearly zero.


def _match_moments(fixed: Tensor, moving: Tensor, unshear: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """From two ridge maps, return the scale of `moving` relative to `fixed`, and both centroids."""
    fixed_center, fixed_spread = compute_moments(compute_skeleton(fixed), unshear)
    moving_center, moving_spread = compute_moments(
        compute_skeleton(moving), torch.eye(2, device=moving.device)
    )
    return (moving_spread / fixed_spread).clamp(0.5, 2.5), fixed_center, moving_center


def _compute_winsorized_mean(values: Tensor) -> Tensor:
    """Average over glyphs, clamped to the quartiles to resist a misidentified reference."""
    low, high = values.quantile(values.new_tensor([0.25, 0.75]), 1, keepdim=True)
    return values.clamp(low, high).mean(1, keepdim=True)


def _estimate_perimeter(sdfs: Tensor) -> Tensor:
    return (1 - sdfs.abs()).relu().sum((-3, -2, -1)) + 1e-3
