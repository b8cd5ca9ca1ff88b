"""The workflow of `fontgen eval`: load the weights, score them, and write the results."""

import json
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from fontgen.errors import InputError
from fontgen.files import atomic_write
from fontgen.model.device import select_device
from fontgen.model.publishing.scores import BASELINE, Report
from fontgen.model.store import Weights, load_weights
from fontgen.progress import ProgressCallback
from fontgen_train.corpus.store import Corpus
from fontgen_train.evaluation.dino import DINO_NETWORKS, DinoEncoder
from fontgen_train.evaluation.evaluate import compare
from fontgen_train.evaluation.job import EvalJob
from fontgen_train.evaluation.perceptual import PERCEPTUAL_NETWORKS, PretrainedMetrics
from fontgen_train.evaluation.report import build_report
from fontgen_train.evaluation.results import Evaluation
from fontgen_train.evaluation.sheet import draw_sheet
from fontgen_train.evaluation.splits import EvalSettings


@dataclass(frozen=True)
class EvalResult:
    evaluation: Evaluation
    report: Report


def run_eval(
    job: EvalJob,
    settings: EvalSettings,
    on_message: Callable[[str], None],
    on_progress: ProgressCallback,
) -> EvalResult:
    """Score the job's weights. `write_eval_outputs` writes the result."""
    if job.finished:
        _validate_reference_count(settings)
    device = select_device(job.device)
    weights_by_name = _load_named_weights(job)
    perceptual_metrics = PretrainedMetrics(device) if job.perceptual else None
    networks = dict(PERCEPTUAL_NETWORKS) if job.perceptual else {}
    if job.finished:
        # Imported here because it needs skia, which evaluation on a corpus does not.
        from fontgen_train.evaluation.finished import compare_finished_fonts

        networks |= DINO_NETWORKS
        evaluation = compare_finished_fonts(
            weights_by_name,
            job.fonts,
            job.source,
            settings,
            device,
            perceptual_metrics=perceptual_metrics,
            dino_encoder=DinoEncoder(device),
            on_message=on_message,
            on_progress=on_progress,
        )
    else:
        models = {name: weights.model.to(device) for name, weights in weights_by_name.items()}
        provenances = [weights.provenance for weights in weights_by_name.values()]
        with _open_corpus(job, settings, on_message) as corpus:
            evaluation = compare(
                models, corpus, settings, provenances, perceptual_metrics, on_progress
            )

    if not evaluation.splits:
        raise InputError(
            f"No face shares the references ({settings.reference_text or settings.references}) "
            f"and the characters of --split {','.join(settings.splits)} with a source. "
            "Add fonts with hanzi or hangul, or change --split, --references or --ref-text."
        )
    if empty_splits := [name for name in settings.splits if name not in evaluation.splits]:
        on_message(f"No face fits these splits: {', '.join(empty_splits)}.")
    return EvalResult(evaluation, build_report(evaluation, weights_by_name, networks, job.finished))


def write_eval_outputs(job: EvalJob, result: EvalResult) -> None:
    """Write the JSON file and the sample sheet."""
    with atomic_write(job.out) as temp_path:
        text = json.dumps(result.report, indent=1, ensure_ascii=False)
        temp_path.write_text(text + "\n", "utf-8")
    with atomic_write(job.sheet_path) as temp_path:
        draw_sheet(result.evaluation).save(temp_path)


def _validate_reference_count(settings: EvalSettings) -> None:
    from fontgen.references.load import MAX_REFERENCES

    if settings.references > MAX_REFERENCES:
        raise InputError(
            f"--references {settings.references} is over the limit of {MAX_REFERENCES} that "
            "--finished shares with `make`. Use fewer."
        )


def _load_named_weights(job: EvalJob) -> dict[str, Weights]:
    """Return the weights by location. A directory named `baseline` gets a distinct name."""
    return {
        f"./{location}" if location == BASELINE else location: load_weights(location)
        for location in job.weights
    } or {"bundled": load_weights()}


@contextmanager
def _open_corpus(
    job: EvalJob, settings: EvalSettings, on_message: Callable[[str], None]
) -> Iterator[Corpus]:
    if job.corpus:
        yield Corpus(job.corpus)
        return
    # Imported here because it needs skia, which evaluation on a corpus does not.
    from fontgen_train.evaluation.fonts import prepare_eval_corpus

    # Windows cannot delete the file while it is open.
    with tempfile.TemporaryDirectory(prefix="fontgen-", ignore_cleanup_errors=True) as directory:
        path = Path(directory, "corpus.sqlite")
        prepare_eval_corpus(path, job.fonts, job.source, settings, on_message)
        yield Corpus(path)
