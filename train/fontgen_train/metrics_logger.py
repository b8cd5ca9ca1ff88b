"""A run's reporting: messages, TensorBoard scalars, validation scores and sample grids."""

import json
from collections import defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path
from statistics import fmean
from typing import Self

from fontgen.files import atomic_write
from fontgen_train.evaluation.evaluate import evaluate
from fontgen_train.evaluation.results import BASELINE
from fontgen_train.evaluation.sheet import draw_sheet
from fontgen_train.evaluation.splits import EvalSettings
from fontgen_train.schedule import Progress
from fontgen_train.setup import Run
from fontgen_train.tensorboard import TensorBoardWriter

LOG_INTERVAL_STEPS = 50
"""Each TensorBoard point is the mean over this many steps, and costs one flush to disk."""
VALIDATION_SPLITS = ("ufuc", "sfuc", "hangul")
"""The splits whose characters are all held out."""


class MetricsLogger:
    """Writes `tensorboard/` and `validation/` in the run directory, and reports to `on_message`."""

    def __init__(self, run: Run, progress: Progress, on_message: Callable[[str], None]) -> None:
        self._run, self._on_message = run, on_message
        self._pending_scalars: dict[str, list[float]] = defaultdict(list)
        self._total_loading_seconds = self._total_step_seconds = 0.0
        if progress.step:
            on_message(f"Resumed at step {progress.step}")
        self._writer = TensorBoardWriter(run.config.out / "tensorboard", progress.step + 1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self._writer.close()

    def log_step(
        self,
        progress: Progress,
        losses: Mapping[str, float] | None,
        lr_factor: float,
        loading_seconds: float,
        step_seconds: float,
    ) -> None:
        """Record a step. `step_seconds` includes `loading_seconds`, the wait for the batch."""
        self._total_loading_seconds += loading_seconds
        self._total_step_seconds += step_seconds
        if not losses:
            self._on_message(f"Skipped step {progress.step}: its gradient has NaN or infinity.")
        scalars = {f"loss/{name}": loss for name, loss in (losses or {}).items()}
        scalars |= {
            "run/rate": lr_factor,
            "run/step_seconds": step_seconds,
            "run/loading_seconds": loading_seconds,
        }
        for tag, value in scalars.items():
            self._pending_scalars[tag].append(value)
        if progress.step % LOG_INTERVAL_STEPS == 0:
            self._flush_scalars(progress.step)

    def run_validation(self, step: int) -> None:
        """Evaluate the EMA weights, on the same glyphs at every step."""
        run = self._run
        settings = EvalSettings(
            splits=VALIDATION_SPLITS, faces=6, chars=16, references=run.config.references
        )
        evaluation = evaluate(run.trainer.ema_model, run.corpus, settings)
        if not evaluation.splits:
            self._on_message("Skipped validation: no face has enough held-out hanzi or hangul.")
            return
        scores = {"model": evaluation.flat(), "baseline": evaluation.flat(BASELINE)}
        scores_path = self._get_scores_path(step)
        with atomic_write(scores_path.with_suffix(".png")) as temp_path:
            draw_sheet(evaluation).save(temp_path)
        with atomic_write(scores_path) as temp_path:
            temp_path.write_text(json.dumps({"format": 1, "step": step, **scores}, indent=1))
        self._writer.write_scalars(step, scores["model"])
        self._log_comparison(f"Step {step}, baseline -> model", scores["baseline"], scores["model"])

    def finish_run(self, progress: Progress, finished: bool) -> None:
        """Flush the scalars, validate if the run is `finished`, and report a summary."""
        self._flush_scalars(progress.step)
        initial_path, final_path = self._get_scores_path(0), self._get_scores_path(progress.step)
        if finished and self._run.config.validate_every and not final_path.exists():
            self.run_validation(progress.step)
        if finished and initial_path.exists() and final_path.exists():
            scores = (json.loads(path.read_bytes())["model"] for path in (initial_path, final_path))
            self._log_comparison("Held-out scores, before -> after", *scores)
        if self._total_step_seconds:
            loading_fraction = self._total_loading_seconds / self._total_step_seconds
            self._on_message(
                f"{progress.samples:,} samples in {progress.seconds / 60:.1f} minutes; "
                f"data loading took {loading_fraction:.1%} of the step time."
            )
        if finished:
            self._on_message(
                f"Finished at step {progress.step}. "
                f"Use it: fontgen make --weights {self._run.config.out}"
            )
        else:
            self._on_message(f"Saved at step {progress.step}. Run the same command to resume.")

    def _get_scores_path(self, step: int) -> Path:
        return self._run.config.out / "validation" / f"step-{step}.json"

    def _log_comparison(
        self, title: str, before: Mapping[str, float], after: Mapping[str, float]
    ) -> None:
        for split in VALIDATION_SPLITS:
            if f"{split}/ssim" in before.keys() & after.keys():
                changes = (
                    f"{metric} {before[f'{split}/{metric}']:.3f} -> "
                    f"{after[f'{split}/{metric}']:.3f}"
                    for metric in ("l1", "ssim", "shape", "style")
                )
                self._on_message(f"{title}, {split}: {', '.join(changes)}")

    def _flush_scalars(self, step: int) -> None:
        means = {tag: fmean(values) for tag, values in self._pending_scalars.items()}
        self._writer.write_scalars(step, means)
        self._pending_scalars.clear()
