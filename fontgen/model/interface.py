"""The interface that the pipeline requires of a model."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

from torch import Tensor, nn

from fontgen.progress import ProgressCallback
from fontgen.style.fit import AlignedReferences


class Model(nn.Module, ABC):
    """A network that encodes a style once, then generates batches of glyphs in that style.

    Input and output glyphs are float32 signed distance fields in pixels, positive inside the
    glyph, with shape (glyphs, 1, SDF_RESOLUTION, SDF_RESOLUTION).
    """

    name: ClassVar[str]
    """The value of `--model`, and of `model` in config.json."""
    Config: ClassVar[type]
    """A frozen dataclass of JSON-serializable values: the constructor's only argument."""
    config: Any

    @abstractmethod
    def encode_style(self, aligned: AlignedReferences) -> Any:
        """Encode one set of references as the `style` argument of the other methods."""

    def finetune_style(
        self, style: Any, aligned: AlignedReferences, on_progress: ProgressCallback
    ) -> None:
        """Adapt `style` in place to the references that it encodes, and report each step."""

    def predict_layout(self, style: Any, affine_source: Tensor) -> Tensor:
        """Warp the source glyphs to the stroke positions of `style`, keeping the stroke shapes."""
        return affine_source

    @abstractmethod
    def generate(self, style: Any, warped_source: Tensor) -> Tensor:
        """Restyle the source glyphs that `predict_layout` returned."""
