"""The optimization step, and the state that it updates: networks, optimizers and EMA weights."""

import copy
import math
import warnings
import zlib
from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

from fontgen.distributed import DistributedContext
from fontgen_train.config import TrainConfig
from fontgen_train.corpus.sampler import Batch
from fontgen_train.objectives.interface import Objective


class Trainer:
    """Optimizes `objective`. `ema_model` is the moving average of its model's parameters."""

    def __init__(
        self, objective: Objective, config: TrainConfig, distributed: DistributedContext
    ) -> None:
        self.objective, self._config = objective, config
        device = distributed.device
        objective.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        self.ema_model = copy.deepcopy(objective.model).eval().requires_grad_(False)
        self._optimizers = objective.build_optimizers()
        self._base_learning_rates = [group["lr"] for group in self._get_parameter_groups()]
        if device.type == "cuda":
            torch.backends.cudnn.benchmark = True
        should_compile = device.type == "cuda" if config.compile is None else config.compile
        if should_compile:
            # The cached functions return only constants, so tracing through them is safe.
            warnings.filterwarnings("ignore", "Dynamo detected a call to a `functools.lru_cache`")
            objective.predict = torch.compile(objective.predict)
        self._compute_losses = distributed.wrap_ddp(objective, objective.find_unused_parameters)

    def run_step(
        self, batch: Batch, seed: str, lr_factor: float, stage_step: int
    ) -> dict[str, float] | None:
        """Train on `batch` and return its losses, or skip it and return None.

        A step is skipped if its gradient is not finite. `seed` determines all of the step's
        randomness, `lr_factor` multiplies the learning rates, and `stage_step` is the number of
        earlier steps in the current stage.
        """
        losses = self._compute_losses(batch, torch.manual_seed(zlib.crc32(seed.encode())))
        self.objective.zero_grad()
        torch.stack(list(losses.values())).sum().backward()
        # The gradients have been averaged over ranks, so every process skips the same steps.
        max_norm = self._config.clip or math.inf
        if not torch.nn.utils.clip_grad_norm_(self.objective.parameters(), max_norm).isfinite():
            return None
        for group, base_lr in zip(
            self._get_parameter_groups(), self._base_learning_rates, strict=True
        ):
            group["lr"] = base_lr * lr_factor
        for optimizer in self._optimizers:
            optimizer.step()
        with torch.no_grad():
            torch._foreach_lerp_(
                list(self.ema_model.parameters()),
                list(self.objective.model.parameters()),
                max(1 / self._config.average, 10 / (stage_step + 10)),
            )
        return dict(zip(losses, torch.stack(list(losses.values())).tolist(), strict=True))

    def get_state(self) -> dict[str, Tensor]:
        """Return the tensors that resuming needs in addition to the EMA weights."""
        state = {f"objective/{key}": tensor for key, tensor in self.objective.state_dict().items()}
        for optimizer_index, optimizer in enumerate(self._optimizers):
            for parameter_index, buffers in optimizer.state_dict()["state"].items():
                prefix = f"optimizer/{optimizer_index}/{parameter_index}"
                state |= {f"{prefix}/{key}": tensor for key, tensor in buffers.items()}
        return {name: tensor.cpu().contiguous() for name, tensor in state.items()}

    def load_state(self, state: dict[str, Tensor]) -> None:
        """Restore the objective and the optimizers from a result of `get_state`."""
        objective_state = {}
        optimizer_states: list[dict[int, dict[str, Tensor]]] = [
            defaultdict(dict) for _ in self._optimizers
        ]
        for name, tensor in state.items():
            match name.split("/"):
                case ["objective", key]:
                    objective_state[key] = tensor
                case ["optimizer", optimizer_index, parameter_index, key]:
                    # A memory format other than the parameter's would change the rounding.
                    if tensor.ndim == 4:
                        tensor = tensor.contiguous(memory_format=torch.channels_last)
                    optimizer_states[int(optimizer_index)][int(parameter_index)][key] = tensor
        self.objective.load_state_dict(objective_state)
        for optimizer, optimizer_state in zip(self._optimizers, optimizer_states, strict=True):
            optimizer.load_state_dict(optimizer.state_dict() | {"state": optimizer_state})

    def _get_parameter_groups(self) -> list[dict[str, Any]]:
        """Not cached, because `Optimizer.load_state_dict` replaces the groups with copies."""
        return [group for optimizer in self._optimizers for group in optimizer.param_groups]
