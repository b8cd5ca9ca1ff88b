"""Encoder dimensions and output conversion shared by the models that generate coverage images.

`hf-font` and `mx-font++` predict coverage logits, whereas the pipeline traces distance fields.
"""

import torch
from torch import Tensor

from fontgen.cell import SDF_MAX_DISTANCE, SDF_RESOLUTION

FEATURE_RESOLUTION = SDF_RESOLUTION // 8
"""Height and width of the feature maps that the encoders output."""

ENCODER_BATCH_SIZE = 64
"""Maximum images per encoder call. Hundreds of references in one call would need gigabytes."""


def convert_logits_to_sdf(logits: Tensor) -> Tensor:
    """Convert coverage logits (..., H, W) to a signed distance field in pixels.

    Each image is divided by its mean gradient magnitude at the glyph's edge. This approximates
    the distance near the edge, and does not move the zero contour.
    """
    grad_y, grad_x = torch.gradient(logits, dim=(-2, -1))
    edge_weights = (-logits.square()).exp() + 1e-9
    edge_gradient = (grad_x.hypot(grad_y) * edge_weights).sum((-2, -1)) / edge_weights.sum((-2, -1))
    distances = logits / edge_gradient.clamp(min=0.1)[..., None, None]
    return distances.clamp(-SDF_MAX_DISTANCE, SDF_MAX_DISTANCE)
