"""Model inputs and predictions for a case. As in `make`, they depend only on the references."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from fontgen.cell import SDF_RESOLUTION
from fontgen.generation.inference import encode_references, run_inference
from fontgen.model.interface import Model
from fontgen.style.fit import AlignedReferences, fit_and_align
from fontgen.style.source_ranking import rank_sources
from fontgen.style.warp import apply_affine, embolden_sdf, get_pixel_grid, sample_sdf
from fontgen_train.corpus.store import Corpus
from fontgen_train.evaluation.splits import EvalCase

BATCH_SIZE = 32


@dataclass(frozen=True)
class EvalInput:
    case: EvalCase
    source_index: int
    references: AlignedReferences
    """Holds no data from the target glyphs."""
    affine_source: Tensor
    """The fitted source glyphs, which are both the model input and the baseline."""
    target: Tensor


def prepare_inputs(
    corpus: Corpus, cases: Iterable[EvalCase], device: torch.device
) -> Iterator[EvalInput]:
    """Select and fit the source of each case."""

    def read_sdfs(face_index: int, chars: str) -> Tensor:
        sdfs = np.stack([corpus.read_sdf(face_index, char) for char in chars])
        return torch.from_numpy(sdfs)[:, None].to(device)

    # Cached, because several splits share the references of a face.
    closest_sources: dict[tuple[int, str, tuple[int, ...]], int] = {}
    for case in cases:
        reference_count = len(case.references)
        face_sdfs = read_sdfs(case.face_index, case.references + case.chars)
        key = case.face_index, case.references, case.source_indices
        if key not in closest_sources:
            candidates = [read_sdfs(index, case.references) for index in case.source_indices]
            ranking = rank_sources(face_sdfs[:reference_count], candidates)
            closest_sources[key] = case.source_indices[ranking[0]]
        closest_index = closest_sources[key]
        source_index = closest_index if case.fallback_index is None else case.fallback_index
        source_sdfs = torch.cat(
            [read_sdfs(closest_index, case.references), read_sdfs(source_index, case.chars)]
        )
        aligned = fit_and_align(face_sdfs[None], source_sdfs[None], fit_count=reference_count)
        references = replace(
            aligned,
            references=aligned.references[:, :reference_count],
            affine_source=aligned.affine_source[:, :reference_count],
            flow=aligned.flow[:, :reference_count],
            warped_source=aligned.warped_source[:, :reference_count],
        )
        affine_source = (
            _fit_letters(source_sdfs[reference_count:], references)
            if case.is_proportional
            else aligned.affine_source[0, reference_count:]
        )
        yield EvalInput(case, source_index, references, affine_source, face_sdfs[reference_count:])


def _fit_letters(sdfs: Tensor, references: AlignedReferences) -> Tensor:
    """Apply the style's fit without its translation, because letters are centered on the canvas."""
    linear_map = F.pad(references.affine[..., :2], (0, 1)).expand(len(sdfs), -1, -1)
    sampling_grid = apply_affine(linear_map, get_pixel_grid(SDF_RESOLUTION, sdfs.device))
    return embolden_sdf(sample_sdf(sdfs, sampling_grid), references.stroke_offset)


def generate_predictions(model: Model, eval_input: EvalInput) -> tuple[Tensor, list[float]]:
    """Return the predicted SDFs, and the glyphs per second of each batch."""
    was_training = model.training
    predictions, throughputs = [], []
    model.eval()
    try:
        style = encode_references(model, eval_input.references)
        for batch in eval_input.affine_source.split(BATCH_SIZE):
            full_width_mask = torch.full((len(batch),), not eval_input.case.is_proportional)
            start_time = time.perf_counter()
            output = run_inference(model, style, batch, full_width_mask)
            predictions.append(output.prediction.float().cpu())  # Synchronizes with the device.
            throughputs.append(len(batch) / (time.perf_counter() - start_time))
    finally:
        model.train(was_training)
    return torch.cat(predictions).to(eval_input.affine_source.device), throughputs
