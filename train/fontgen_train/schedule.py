"""A run's progress, and the training stage and learning rate that follow from it."""

from dataclasses import dataclass

from fontgen_train.config import TrainConfig

MAIN_STEPS_PER_PRETRAINING_STEP = 12
"""The HF-Font paper's ratio, 600,000 to 50,000."""


@dataclass(frozen=True)
class Progress:
    """The field names are keys of a checkpoint's metadata."""

    step: int = 0
    """Steps taken in both stages, including skipped ones."""
    pretrained: int = 0
    """Steps taken in the pre-training stage."""
    skipped: int = 0
    """Steps skipped for a non-finite gradient."""
    samples: int = 0
    """Glyphs generated after pre-training, summed over processes."""
    seconds: float = 0.0


def get_fraction_done(config: TrainConfig, progress: Progress) -> float:
    """Return the used fraction of `config.minutes` if that is set, or else of `config.steps`."""
    if config.minutes:
        return progress.seconds / (60 * config.minutes)
    return (progress.step - progress.pretrained) / config.steps


def is_pretraining(config: TrainConfig, progress: Progress) -> bool:
    """Return whether the next step is pre-training, for a model that has that stage.

    With `start_from`, the stage is skipped unless `pretrain_steps` is set.
    """
    if progress.step > progress.pretrained:
        return False
    if config.pretrain_steps is not None:
        # A timed run must reach the main stage, however large `pretrain_steps` is.
        return progress.step < config.pretrain_steps and get_fraction_done(config, progress) < 0.5
    if config.start_from:
        return False
    if config.minutes:
        return get_fraction_done(config, progress) < 1 / (MAIN_STEPS_PER_PRETRAINING_STEP + 1)
    return progress.step < config.steps / MAIN_STEPS_PER_PRETRAINING_STEP


def compute_learning_rate_factor(config: TrainConfig, progress: Progress, stage_step: int) -> float:
    """Return the learning rate's multiplier: linear warmup in each stage, 1, then linear decay."""
    warmup_factor = (stage_step + 1) / max(config.warmup, 1)
    fraction_left = 1 - get_fraction_done(config, progress)
    decay_factor = 0.02 + fraction_left / config.cooldown if config.cooldown else 1
    return min(warmup_factor, 1, decay_factor)
