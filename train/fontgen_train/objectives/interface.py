"""The interface that the training loop requires of a model's objective."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from fontgen.model.interface import Model
from fontgen_train.corpus.sampler import Batch, BatchSpec


class Objective(nn.Module, ABC):
    """A model with its losses and training-only modules, such as a discriminator.

    The constructor takes the model, an instance of `Settings` and the sampler's `Labels`.
    Submodule names are keys in a checkpoint's `state.safetensors`.
    """

    Settings: ClassVar[type]
    """A frozen dataclass, populated from the `[objective]` table of the config."""
    defaults: ClassVar[Mapping[str, Any]] = {}
    """Overrides of the `TrainConfig` defaults."""
    uses_components: ClassVar[bool] = False
    """Whether the objective requires `Labels.components`."""
    find_unused_parameters: ClassVar[bool] = True
    """Whether a stage or an ablation may leave parameters without gradients."""
    model: Model
    predict: Callable[..., Any]
    """The fixed-shape network calls of `forward`, which benefit from `torch.compile`."""
    pretraining = False
    """Set by the training loop during the pre-training stage."""

    def get_batch_spec(self, style_count: int, reference_count: int) -> BatchSpec:
        return BatchSpec(style_count, reference_count + 2)

    def get_pretraining_batch_spec(self) -> BatchSpec | None:
        """Return None if the model has no pre-training stage."""
        return None

    @abstractmethod
    def build_optimizers(self) -> list[torch.optim.Optimizer]: ...

    @abstractmethod
    def forward(self, batch: Batch, generator: torch.Generator) -> dict[str, Tensor]:
        """Return the weighted losses by name. One backward pass of their sum trains all modules."""
