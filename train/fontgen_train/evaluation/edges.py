"""The `edge` style distance, which compares the edge statistics of two sets of glyphs.

Pixel metrics reward soft, rounded shapes. These statistics ignore position and penalize such
shapes: blur lowers the gradient magnitude, noise spreads the edge directions and bends straight
segments, and a rounded corner spreads its turning angle over a lower curvature.
"""

import math

import torch
from torch import Tensor

from fontgen.cell import SDF_RESOLUTION
from fontgen.style.warp import blur_maps, get_pixel_grid, sample_maps, to_coverage

BLUR_SIGMA = 0.9
"""In pixels: the minimum blur that removes aliasing from second derivatives."""
MIN_GRADIENT = 0.04
"""Minimum gradient magnitude of an edge pixel, in coverage per pixel."""
LINEAR_CURVATURE_LIMIT = 0.04
"""Curvature bins are linear below this value, in radians per pixel, and logarithmic above it."""
MAX_STROKE_WIDTH = 24
"""In pixels. An edge with a longer foreground run behind it is a stroke's end, not its side."""
SUBDIVISIONS_PER_BIN = 16
"""Values are quantized to this many steps per bin before smoothing."""
BATCH_SIZE = 32


def compute_edge_distance(prediction: Tensor, target: Tensor) -> float:
    """Return 100 × the mean Hellinger distance of the histograms: 0 is equal, 100 is disjoint."""
    histogram_pairs = zip(
        compute_edge_statistics(prediction).values(),
        compute_edge_statistics(target).values(),
        strict=True,
    )
    distances = [
        (1 - (first * second).sqrt().sum()).clamp(min=0).sqrt() for first, second in histogram_pairs
    ]
    return 100 * torch.stack(distances).mean().item()


def compute_edge_statistics(sdfs: Tensor) -> dict[str, Tensor]:
    """Return histograms over the edges of all glyphs. Each sums to 1, or to 0 for blank glyphs."""
    batches = [_compute_histograms(to_coverage(batch.cpu())) for batch in sdfs.split(BATCH_SIZE)]
    totals = {name: torch.stack([batch[name] for batch in batches]).sum(0) for name in batches[0]}
    return {name: counts / counts.sum().clamp(min=1e-9) for name, counts in totals.items()}


def _compute_histograms(coverage: Tensor) -> dict[str, Tensor]:
    grad_y, grad_x = torch.gradient(blur_maps(coverage, BLUR_SIGMA)[:, 0], dim=(1, 2))
    edge_mask = grad_x.hypot(grad_y) > MIN_GRADIENT
    yy, xy = (derivative[edge_mask] for derivative in torch.gradient(grad_y, dim=(1, 2)))
    xx, x, y = torch.gradient(grad_x, dim=2)[0][edge_mask], grad_x[edge_mask], grad_y[edge_mask]
    magnitude = x.hypot(y)  # Sums to the edge length, so it is also each pixel's weight.
    x, y = x / magnitude, y / magnitude
    curvature = -(xx * y * y - 2 * xy * x * y + yy * x * x) / magnitude
    curvature_range = 2 * math.asinh(1 / LINEAR_CURVATURE_LIMIT)
    scaled_curvature = (curvature / LINEAR_CURVATURE_LIMIT).asinh() / curvature_range + 0.5
    widths = _measure_stroke_widths(coverage, edge_mask, torch.stack([x, y]))
    scaled_widths = widths.clamp(min=1).log() / math.log(MAX_STROKE_WIDTH)
    # Corners are a small fraction of an outline's length, but most of its turning angle.
    turning_angle = magnitude * curvature.abs().clamp(max=1)
    # Vertical and horizontal strokes are binned separately, since their contrast defines a style.
    width_histograms = [_build_histogram(scaled_widths, magnitude * axis**2, 24) for axis in (x, y)]
    return {
        "direction": _build_histogram(y.atan2(x) / math.pi % 1, magnitude, 48, is_circular=True),
        "curvature": _build_histogram(scaled_curvature, magnitude, 25),
        "turning": _build_histogram(scaled_curvature, turning_angle, 41),
        "width": torch.cat(width_histograms),
        "steepness": _build_histogram(magnitude / 0.45, magnitude, 8),
    }


def _measure_stroke_widths(coverage: Tensor, edge_mask: Tensor, inward_normals: Tensor) -> Tensor:
    """Return, for each edge pixel, the coverage integrated along its normal across the stroke."""
    offsets, widths = torch.arange(-2.0, MAX_STROKE_WIDTH), []
    normals_by_glyph = inward_normals.split(edge_mask.sum((1, 2)).tolist(), 1)
    for image, mask, normals in zip(coverage, edge_mask, normals_by_glyph, strict=True):
        origins = get_pixel_grid(SDF_RESOLUTION, image.device)[:, mask]
        rays = origins[..., None] + normals[..., None] * offsets
        samples = sample_maps(image[None], rays[None])[0, 0]
        running_max = samples.cummax(1).values
        has_exited = ((running_max > 0.3) & (samples < 0.1)).cummax(1).values
        widths.append((samples * ~has_exited).sum(1))
    return torch.cat(widths)


def _build_histogram(
    values: Tensor, weights: Tensor, bin_count: int, is_circular: bool = False
) -> Tensor:
    """Bin `values` in 0..1, with smoothing so that an imperceptible change has a small effect."""
    step_count = SUBDIVISIONS_PER_BIN * bin_count
    indices = (values * step_count).long().clamp(0, step_count - 1)
    counts = torch.bincount(indices, weights.double(), step_count)
    step_centers = (torch.arange(step_count) + 0.5) / SUBDIVISIONS_PER_BIN
    distances = ((torch.arange(bin_count) + 0.5)[:, None] - step_centers).abs()
    if is_circular:
        distances = distances.minimum(bin_count - distances)
    return (-distances.double().square()).softmax(0) @ counts.double()
