"""Muon for a network's weight matrices, and AdamW for its other parameters."""

from collections import defaultdict
from typing import Any, cast

import torch
from torch import Tensor, nn


class Muon(torch.optim.Optimizer):
    """Nesterov momentum with orthogonalized updates (Jordan et al., 2024).

    `torch.optim.Muon` needs torch 2.9, and does not accept convolution kernels.
    """

    def __init__(self, parameters: list[nn.Parameter], lr: float, weight_decay: float) -> None:
        super().__init__(parameters, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            # Batched by shape, because launching a thousand small kernels would stall a GPU.
            parameters_by_shape = defaultdict(list)
            for parameter in group["params"]:
                if parameter.grad is not None:
                    parameters_by_shape[parameter.shape].append(parameter)
            for parameters in parameters_by_shape.values():
                self._update_parameters(parameters, group["lr"], group["weight_decay"])

    def _update_parameters(self, parameters: list[Tensor], lr: float, weight_decay: float) -> None:
        for parameter in parameters:
            if not self.state[parameter]:
                self.state[parameter]["momentum"] = torch.zeros_like(parameter)
        gradients = [cast(Tensor, parameter.grad) for parameter in parameters]
        momenta = [self.state[parameter]["momentum"] for parameter in parameters]
        torch._foreach_lerp_(momenta, gradients, 0.07)
        lookahead = torch.stack(gradients).lerp(torch.stack(momenta), 0.93)
        updates = _orthogonalize_matrices(lookahead.flatten(2))
        # This scale matches the magnitude of AdamW's updates, so one learning rate serves both.
        scale = 0.2 * max(updates.shape[1:]) ** 0.5
        torch._foreach_mul_(parameters, 1 - lr * weight_decay)
        torch._foreach_sub_(parameters, updates.reshape(lookahead.shape).unbind(), alpha=lr * scale)


def _orthogonalize_matrices(matrices: Tensor) -> Tensor:
    """Move the singular values of a batch of matrices toward 1, by Newton-Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalize_matrices(matrices.mT).mT
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = matrices @ matrices.mT
        factor = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrices = torch.baddbmm(matrices, factor, matrices, beta=3.4445)
    return matrices


def build_muon_and_adamw(network: nn.Module, lr: float) -> list[torch.optim.Optimizer]:
    """Return Muon at `lr` for the weight matrices, and AdamW at `lr / 2` for everything else."""

    def is_matrix(name: str, parameter: Tensor) -> bool:
        return name.endswith("weight") and parameter.ndim > 1 and min(parameter.shape[:2]) >= 16

    matrices: list[nn.Parameter] = []
    other_parameters: list[nn.Parameter] = []
    for name, parameter in network.named_parameters():
        (matrices if is_matrix(name, parameter) else other_parameters).append(parameter)
    adamw = torch.optim.AdamW(other_parameters, lr / 2, (0.9, 0.99), weight_decay=0, foreach=True)
    return [Muon(matrices, lr, weight_decay=0.05), adamw]
