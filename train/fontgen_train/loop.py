"""The training loop, which all models share."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from typing import Any, Protocol

from fontgen.distributed import join_process_group
from fontgen.errors import FontgenError
from fontgen.model.device import select_device
from fontgen.model.interface import Model
from fontgen_train.checkpoint import lock_run_directory, save_checkpoint
from fontgen_train.config import TrainConfig
from fontgen_train.corpus.loader import iterate_batches
from fontgen_train.corpus.sampler import Batch, BatchSpec
from fontgen_train.metrics_logger import MetricsLogger
from fontgen_train.schedule import (
    Progress,
    compute_learning_rate_factor,
    get_fraction_done,
    is_pretraining,
)
from fontgen_train.setup import Run, set_up_run

MAX_CONSECUTIVE_SKIPS = 50
"""More consecutive non-finite gradients than this mean divergence, not one bad batch."""


class TrainingCallback(Protocol):
    """The caller's hooks. `on_message` and `on_step` are called in the main process only."""

    def on_message(self, message: str) -> None: ...

    def on_start(self) -> None:
        """Called before the first step. From then on, `should_stop` is polled after every step."""

    def on_step(self, step: int, fraction_done: float, losses: Mapping[str, float]) -> None:
        """`losses` is empty for a skipped step."""

    def should_stop(self) -> bool: ...


@dataclass(frozen=True)
class TrainingResult:
    model: Model
    """The model with the EMA weights."""
    progress: Progress
    finished: bool
    """False if the callback stopped the run early. A checkpoint was saved in either case."""


def run_training(settings: Mapping[str, Any], callback: TrainingCallback) -> TrainingResult:
    """Start or resume a run. `settings` are `TrainConfig` arguments that override the defaults."""
    requested_config = TrainConfig(**settings)
    device = select_device(requested_config.device)
    with join_process_group(device) as distributed, ExitStack() as stack:
        on_message: Callable[[str], None] = (
            callback.on_message if distributed.is_main_process else lambda message: None
        )
        if distributed.is_main_process:
            stack.enter_context(lock_run_directory(requested_config.out))
        run, progress = set_up_run(settings, distributed, on_message)
        config, objective = run.config, run.trainer.objective
        metrics_logger = None
        if distributed.is_main_process:
            metrics_logger = stack.enter_context(MetricsLogger(run, progress, on_message))
            if config.start_from and config.validate_every and not progress.step:
                metrics_logger.run_validation(0)
        loop = _TrainingLoop(run, progress, callback, metrics_logger)
        callback.on_start()
        if pretraining_spec := objective.get_pretraining_batch_spec():
            loop.run_stage(pretraining_spec, pretraining=True)
        loop.run_stage(objective.get_batch_spec(config.styles, config.references))
        finished = get_fraction_done(config, loop.progress) >= 1
        if metrics_logger:
            metrics_logger.finish_run(loop.progress, finished)
        distributed.barrier()
        return TrainingResult(run.trainer.ema_model, loop.progress, finished)


class _TrainingLoop:
    """The state that spans both stages. `metrics_logger` is None except in the main process."""

    def __init__(
        self,
        run: Run,
        progress: Progress,
        callback: TrainingCallback,
        metrics_logger: MetricsLogger | None,
    ) -> None:
        self._run, self.progress = run, progress
        self._callback, self._metrics_logger = callback, metrics_logger
        self._start_time = time.monotonic() - progress.seconds
        self._seed = f"{run.config.seed} {run.distributed.rank}"
        self._stop_requested = False

    def run_stage(self, batch_spec: BatchSpec, pretraining: bool = False) -> None:
        run, device = self._run, self._run.distributed.device
        run.trainer.objective.pretraining = pretraining
        worker_count = run.config.workers
        if worker_count is None:
            worker_count = 0 if device.type == "cpu" else 4
        batches = iterate_batches(
            run.sampler, batch_spec, self._seed, self.progress.step, worker_count, device
        )
        with closing(batches):
            self._run_steps(batches, batch_spec, pretraining)

    def _run_steps(
        self, batches: Iterator[Batch], batch_spec: BatchSpec, pretraining: bool
    ) -> None:
        trainer, config = self._run.trainer, self._run.config
        consecutive_skips = 0
        while self._should_continue() and (
            not pretraining or is_pretraining(config, self.progress)
        ):
            step, step_start_time = self.progress.step, time.monotonic()
            batch = next(batches)
            loading_seconds = time.monotonic() - step_start_time
            stage_step = step if pretraining else step - self.progress.pretrained
            lr_factor = compute_learning_rate_factor(config, self.progress, stage_step)
            losses = trainer.run_step(batch, f"{self._seed} {step}", lr_factor, stage_step)
            skipped = not losses
            consecutive_skips = consecutive_skips + 1 if skipped else 0
            if consecutive_skips > MAX_CONSECUTIVE_SKIPS:
                raise FontgenError(
                    f"The last {consecutive_skips} steps all had non-finite gradients. Start a "
                    f"new run with --from {config.out} and a lower objective.learning_rate."
                )
            self._update_progress(batch_spec, pretraining, skipped)
            if self._metrics_logger:
                step_seconds = time.monotonic() - step_start_time
                self._metrics_logger.log_step(
                    self.progress, losses, lr_factor, loading_seconds, step_seconds
                )
                fraction_done = get_fraction_done(config, self.progress)
                self._callback.on_step(self.progress.step, fraction_done, losses or {})
                self._save_checkpoint_if_due(skipped)
                if not pretraining and self._is_validation_due():
                    self._metrics_logger.run_validation(self.progress.step)

    def _should_continue(self) -> bool:
        return not self._stop_requested and get_fraction_done(self._run.config, self.progress) < 1

    def _update_progress(self, batch_spec: BatchSpec, pretraining: bool, skipped: bool) -> None:
        previous, distributed = self.progress, self._run.distributed
        # Reduced over all ranks, so that they stop at the same step.
        seconds, stop_flag = distributed.all_reduce_max(
            time.monotonic() - self._start_time, self._callback.should_stop()
        )
        self._stop_requested = bool(stop_flag)
        sample_count = (
            0 if pretraining or skipped else batch_spec.sample_count * distributed.world_size
        )
        self.progress = replace(
            previous,
            step=previous.step + 1,
            pretrained=previous.pretrained + pretraining,
            skipped=previous.skipped + skipped,
            samples=previous.samples + sample_count,
            seconds=seconds,
        )

    def _save_checkpoint_if_due(self, skipped: bool) -> None:
        run, config, progress = self._run, self._run.config, self.progress
        # Finite weights can still produce NaN, so a skipped step must not evict a good checkpoint.
        if (progress.step % config.save_every == 0 and not skipped) or not self._should_continue():
            keep_last = 0 if skipped else config.keep
            provenance = run.build_provenance(progress)
            save_checkpoint(config.out, run.trainer, progress, provenance, keep_last)

    def _is_validation_due(self) -> bool:
        """False at the last step, where `MetricsLogger.finish_run` validates a finished run."""
        interval = self._run.config.validate_every
        return bool(interval) and self.progress.step % interval == 0 and self._should_continue()
