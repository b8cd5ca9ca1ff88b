"""Scoring of predictions, and aggregation by split. Both kinds of evaluation end here."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean, median
from typing import Protocol

import torch
from torch import Tensor

from fontgen.progress import ProgressCallback
from fontgen_train.evaluation.dino import DinoEncoder, compute_dino_distance
from fontgen_train.evaluation.metrics import Metrics, compute_metrics
from fontgen_train.evaluation.results import Evaluation, FaceResult, Sample, SplitResult
from fontgen_train.evaluation.splits import EvalCase, EvalSettings

MAX_SAMPLE_CHARS, MAX_SAMPLE_REFERENCES, MAX_SAMPLE_FACES = 8, 4, 8


class PerceptualMetrics(Protocol):
    """LPIPS and FID, which need pretrained networks. Glyphs are SDFs."""

    def compute_lpips(self, prediction: Tensor, target: Tensor) -> float: ...

    def extract_features(self, sdfs: Tensor) -> Tensor: ...

    def compute_fid(self, prediction_features: Tensor, target_features: Tensor) -> float: ...


@dataclass(frozen=True)
class CaseOutput:
    """The glyphs of one case, as SDFs shaped (glyphs, 1, SDF_RESOLUTION, SDF_RESOLUTION)."""

    case: EvalCase
    face_name: str
    source_name: str
    references: Tensor
    target: Tensor
    predictions: dict[str, Tensor]
    """By model name, with the baseline first."""
    throughputs: dict[str, list[float]]
    """Measurements in glyphs per second, by model name."""


def score_outputs(
    outputs: Iterable[CaseOutput],
    settings: EvalSettings,
    glyph_count: int,
    on_progress: ProgressCallback,
    perceptual_metrics: PerceptualMetrics | None = None,
    dino_encoder: DinoEncoder | None = None,
) -> Evaluation:
    """Score `outputs` one at a time, so that only the samples' glyphs stay in memory."""
    face_results: dict[str, list[FaceResult]] = defaultdict(list)
    target_features: dict[str, list[Tensor]] = defaultdict(list)
    prediction_features: dict[tuple[str, str], list[Tensor]] = defaultdict(list)
    throughputs: dict[str, list[float]] = defaultdict(list)
    is_seen_by_split, samples, scored_count = {}, [], 0
    on_progress(scored_count, glyph_count)
    for output in outputs:
        case = output.case
        is_seen_by_split[case.split] = case.is_seen
        scores = _score_case(output, perceptual_metrics, dino_encoder)
        face_results[case.split].append(
            FaceResult(output.face_name, output.source_name, case.references, case.chars, scores)
        )
        if perceptual_metrics:
            extract_features = perceptual_metrics.extract_features
            target_features[case.split].append(extract_features(output.target))
            for name, prediction in output.predictions.items():
                prediction_features[case.split, name].append(extract_features(prediction))
        for name, measurements in output.throughputs.items():
            throughputs[name] += measurements
        if len(face_results[case.split]) <= MAX_SAMPLE_FACES:
            samples.append(_extract_sample(output))
        scored_count += len(case.chars)
        on_progress(scored_count, glyph_count)

    splits = {}
    for split, results in face_results.items():
        means = {name: _average_metrics(results, name) for name in results[0].scores}
        if perceptual_metrics:
            for name, metrics in means.items():
                metrics["fid"] = perceptual_metrics.compute_fid(
                    torch.cat(prediction_features[split, name]), torch.cat(target_features[split])
                )
        splits[split] = SplitResult(is_seen_by_split[split], means, results)
    medians = {name: median(measurements) for name, measurements in throughputs.items()}
    return Evaluation(settings, splits, medians, samples)


@torch.no_grad()
def _score_case(
    output: CaseOutput,
    perceptual_metrics: PerceptualMetrics | None,
    dino_encoder: DinoEncoder | None,
) -> dict[str, Metrics]:
    predictions, target = output.predictions, output.target
    scores = {name: compute_metrics(prediction, target) for name, prediction in predictions.items()}
    if perceptual_metrics:
        for name, prediction in predictions.items():
            scores[name]["lpips"] = perceptual_metrics.compute_lpips(prediction, target)
    if dino_encoder:
        target_embedding = dino_encoder.embed_glyphs(target)
        for name, prediction in predictions.items():
            embedding = dino_encoder.embed_glyphs(prediction)
            scores[name]["dino"] = compute_dino_distance(embedding, target_embedding)
    return scores


def _average_metrics(results: list[FaceResult], model_name: str) -> Metrics:
    return {
        metric: fmean(result.scores[model_name][metric] for result in results)
        for metric in results[0].scores[model_name]
    }


def _extract_sample(output: CaseOutput) -> Sample:
    def copy_first(sdfs: Tensor, count: int = MAX_SAMPLE_CHARS) -> Tensor:
        return sdfs[:count].to("cpu", copy=True)  # A view would keep the whole tensor alive.

    return Sample(
        output.case.split,
        f"{output.face_name}, from {output.source_name}",
        copy_first(output.references, MAX_SAMPLE_REFERENCES),
        copy_first(output.target),
        {name: copy_first(prediction) for name, prediction in output.predictions.items()},
    )
