"""Evaluation results. The fields of `FaceResult` and `SplitResult` are keys of the JSON file."""

from dataclasses import dataclass

from torch import Tensor

from fontgen.model.publishing.scores import BASELINE as BASELINE
from fontgen_train.evaluation.metrics import Metrics
from fontgen_train.evaluation.splits import EvalSettings

DEFAULT_MODEL_NAME = "model"


@dataclass(frozen=True)
class FaceResult:
    face: str
    source: str
    references: str
    chars: str
    scores: dict[str, Metrics]
    """The metrics of the baseline and of each model, by name."""


@dataclass(frozen=True)
class SplitResult:
    seen_fonts: bool
    scores: dict[str, Metrics]
    """Means over the faces, except FID, which pools all glyphs of the split."""
    faces: list[FaceResult]


@dataclass(frozen=True)
class Sample:
    """The first glyphs of one face, as SDFs on the CPU, for `draw_sheet`."""

    split: str
    title: str
    references: Tensor
    target: Tensor
    predictions: dict[str, Tensor]


@dataclass(frozen=True)
class Evaluation:
    settings: EvalSettings
    splits: dict[str, SplitResult]
    throughputs: dict[str, float]
    """Each model's median glyphs per second. It is the only field that varies between runs."""
    samples: list[Sample]

    def flat(self, name: str = DEFAULT_MODEL_NAME) -> Metrics:
        """Return one model's metrics under keys such as `ufuc/shape`, for logging."""
        return {
            f"{split}/{metric}": value
            for split, result in self.splits.items()
            for metric, value in result.scores[name].items()
        }
