"""Losses shared by several models. Equation numbers refer to the HF-Font paper."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

CONTRASTIVE_TEMPERATURE = 0.07


def compute_contrastive_loss(embeddings: Tensor, style_labels: Tensor) -> Tensor:
    """Equation 10: the supervised contrastive loss of `embeddings` (N, C) with labels (N,)."""
    normalized = F.normalize(embeddings.float(), dim=-1)
    diagonal_mask = torch.eye(len(normalized), dtype=torch.bool, device=normalized.device)
    logits = normalized @ normalized.T / CONTRASTIVE_TEMPERATURE
    log_probabilities = logits.masked_fill(diagonal_mask, -1e4).log_softmax(1)
    positive_mask = (style_labels[:, None] == style_labels) & ~diagonal_mask
    return -((log_probabilities * positive_mask).sum(1) / positive_mask.sum(1).clamp(min=1)).mean()


def compute_hinge_loss(real_logits: Tensor, fake_logits: Tensor) -> Tensor:
    """Equation 8: the discriminator's hinge loss."""
    return (1 - real_logits).relu().mean() + (1 + fake_logits).relu().mean()


def compute_feature_matching_loss(
    fake_features: list[Tensor], real_features: list[Tensor]
) -> Tensor:
    """Equation 9: the mean absolute feature difference, summed over the discriminator's layers."""
    feature_pairs = zip(fake_features, real_features, strict=True)
    layer_losses = [F.l1_loss(fake.float(), real.float()) for fake, real in feature_pairs]
    return torch.stack(layer_losses).sum()


def freeze_module(module: nn.Module) -> Callable[..., Any]:
    """Return `module` as a function that backpropagates to its inputs but not its parameters."""
    parameters = {name: parameter.detach() for name, parameter in module.named_parameters()}
    return lambda *inputs: torch.func.functional_call(module, parameters, inputs)
