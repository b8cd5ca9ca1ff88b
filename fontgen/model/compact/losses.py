"""The compact model's losses, for training and for fine-tuning on references.

Each function returns one loss per glyph. The logarithm down-weights unpredictable glyphs.
"""

from torch import Tensor

from fontgen.cell import SDF_RESOLUTION
from fontgen.style.structure import SIGNIFICANT_DIFFERENCE
from fontgen.style.warp import (
    FLOW_RESOLUTION,
    blur_maps,
    to_coverage,
    upsample_maps,
)

GLYPH_DIMS = (-3, -2, -1)


def compute_stroke_loss(prediction: Tensor, target: Tensor, unexplained: Tensor) -> Tensor:
    """Return the log of the L1 error near the edges, normalized by the target's edge length.

    The strokes of the two SDFs must lie on each other. `unexplained` is the structure difference
    to down-weight, since the model would learn to drop a stroke that only the source has.
    """
    weights = (
        0.15 + 0.85 * (-upsample_maps(unexplained, SDF_RESOLUTION) / SIGNIFICANT_DIFFERENCE).exp()
    )
    squashed_target = (0.7 * target).tanh()
    difference = (0.7 * prediction).tanh() - squashed_target
    error = (difference.abs() * weights).sum(GLYPH_DIMS)
    error = error + 1.5 * _compute_total_variation(difference, weights)
    # Far from any edge the tanh saturates, and no other term keeps the output a distance field.
    error = error + 0.02 * (prediction - target).abs().sum(GLYPH_DIMS)
    edge_length = ((1 - squashed_target * squashed_target) * weights).sum(GLYPH_DIMS)
    return (error / edge_length.clamp(min=50) + 0.6).log()


def compute_layout_loss(predicted_flow: Tensor, target_flow: Tensor, target: Tensor) -> Tensor:
    """Return the log of the flow's L1 error, weighted by the blurred coverage of the SDF `target`.

    The total variation term keeps stems straight in the styles that have straight stems.
    """
    weights = blur_maps(to_coverage(target), 4.0, FLOW_RESOLUTION) + 0.02
    difference = predicted_flow - target_flow
    error = (difference.abs() * weights).sum(GLYPH_DIMS)
    error = error + 3 * _compute_total_variation(difference, weights)
    return (error / weights.sum(GLYPH_DIMS) + 1.5).log()


def _compute_total_variation(difference: Tensor, weights: Tensor) -> Tensor:
    horizontal = (difference.diff(dim=-1).abs() * weights[..., 1:]).sum(GLYPH_DIMS)
    vertical = (difference.diff(dim=-2).abs() * weights[..., 1:, :]).sum(GLYPH_DIMS)
    return horizontal + vertical
