"""Evaluation of the SDFs that models output, before repair and tracing."""

from collections.abc import Mapping, Sequence

import torch

from fontgen.errors import FontgenError
from fontgen.generation.inference import get_model_device
from fontgen.model.interface import Model
from fontgen.model.store import Provenance
from fontgen.progress import ProgressCallback
from fontgen_train.corpus.store import Corpus
from fontgen_train.evaluation.inputs import EvalInput, generate_predictions, prepare_inputs
from fontgen_train.evaluation.results import BASELINE, DEFAULT_MODEL_NAME, Evaluation
from fontgen_train.evaluation.scoring import CaseOutput, PerceptualMetrics, score_outputs
from fontgen_train.evaluation.splits import EvalSettings, select_cases

DEFAULT_SETTINGS = EvalSettings()


def evaluate(
    model: Model,
    corpus: Corpus,
    settings: EvalSettings = DEFAULT_SETTINGS,
    provenance: Provenance | None = None,
) -> Evaluation:
    """Score `model` on its current device, under the name `model`.

    Without `provenance`, the corpus's training faces count as seen. The model's training mode and
    the global random state are preserved, so this can run during training.
    """
    provenances = [provenance] if provenance else []
    return compare({DEFAULT_MODEL_NAME: model}, corpus, settings, provenances)


@torch.no_grad()
def compare(
    models: Mapping[str, Model],
    corpus: Corpus,
    settings: EvalSettings = DEFAULT_SETTINGS,
    provenances: Sequence[Provenance] = (),
    perceptual_metrics: PerceptualMetrics | None = None,
    on_progress: ProgressCallback = lambda scored_count, glyph_count: None,
) -> Evaluation:
    """Score `models` on the same glyphs. All must be on the same device."""
    device = get_model_device(next(iter(models.values())))
    cases = select_cases(corpus, settings, provenances)
    outputs = (
        _run_models(models, corpus, eval_input)
        for eval_input in prepare_inputs(corpus, cases, device)
    )
    glyph_count = sum(len(case.chars) for case in cases)
    return score_outputs(outputs, settings, glyph_count, on_progress, perceptual_metrics)


def _run_models(models: Mapping[str, Model], corpus: Corpus, eval_input: EvalInput) -> CaseOutput:
    predictions, throughputs = {BASELINE: eval_input.affine_source}, {}
    for name, model in models.items():
        predictions[name], throughputs[name] = generate_predictions(model, eval_input)
        if not predictions[name].isfinite().all():
            raise FontgenError(
                f"The weights {name!r} output NaN or infinity. Use an earlier checkpoint."
            )
    return CaseOutput(
        eval_input.case,
        corpus.faces[eval_input.case.face_index].name,
        corpus.faces[eval_input.source_index].name,
        eval_input.references.references[0],
        eval_input.target,
        predictions,
        throughputs,
    )
