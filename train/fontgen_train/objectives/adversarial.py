"""Batch preparation and adversarial losses shared by `hf-font` and `mx-font++`."""

import torch
import torch.nn.functional as F
from torch import Tensor

from fontgen.model.device import enable_mixed_precision
from fontgen.style.fit import fit_and_align
from fontgen.style.warp import to_coverage
from fontgen_train.corpus.sampler import Batch, BatchSpec
from fontgen_train.objectives.discriminator import Discriminator
from fontgen_train.objectives.losses import (
    compute_feature_matching_loss,
    compute_hinge_loss,
    freeze_module,
)

TRAINING_DEFAULTS = {
    "steps": 600_000,
    "styles": 8,
    "warmup": 0,
    "cooldown": 0.0,
    "clip": 0.0,
    "save_every": 5_000,
    "validate_every": 10_000,
}
"""`TrainConfig` defaults for the HF-Font paper's schedule. The MX-Font++ paper specifies none."""


def build_paired_batch_spec(style_count: int, reference_count: int, target_count: int) -> BatchSpec:
    """Return the spec of a batch in which each style's references precede its targets."""
    # The discriminator needs correct face and character labels, so no glyph is substituted.
    return BatchSpec(
        style_count,
        reference_count + target_count,
        reference_count,
        cross_script_probability=0.1,
        source_as_style_probability=0,
        misidentified_probability=0,
    )


def prepare_images(batch: Batch, target_count: int) -> tuple[Tensor, Tensor]:
    """Return coverage images of each style's references, and of its targets' source glyphs.

    The targets are the last `target_count` glyphs. Their sources are fitted to the references.
    """
    reference_count = batch.char_labels.shape[1] - target_count
    aligned = fit_and_align(batch.targets, batch.sources, fit_count=reference_count)
    return (
        to_coverage(batch.targets[:, :reference_count]),
        to_coverage(aligned.affine_source[:, reference_count:]),
    )


def compute_adversarial_losses(
    discriminator: Discriminator, prediction: Tensor, batch: Batch
) -> dict[str, Tensor]:
    """Return the unweighted generator and discriminator losses.

    `prediction` holds the coverage generated for the last glyphs of each style, with shape
    (styles × targets, 1, SDF_RESOLUTION, SDF_RESOLUTION).
    """
    target_count = len(prediction) // len(batch.face_labels)
    target = to_coverage(batch.targets[:, -target_count:]).flatten(0, 1)
    labels = (
        batch.face_labels.repeat_interleave(target_count),
        batch.char_labels[:, -target_count:].flatten(),
    )
    with enable_mixed_precision(target.device):
        real_and_fake = torch.cat([target, prediction.detach()])
        logits, features = discriminator(real_and_fake, *(label.repeat(2) for label in labels))
        fake_logits, fake_features = freeze_module(discriminator)(prediction, *labels)
    real_features = [layer_features[: len(target)].detach() for layer_features in features]
    return {
        "image": F.l1_loss(prediction, target),
        "feature": compute_feature_matching_loss(fake_features, real_features),
        "adversarial": -fake_logits.mean(),
        "discriminator": compute_hinge_loss(*logits.chunk(2)),
    }


def apply_loss_weights(losses: dict[str, Tensor], settings: object) -> dict[str, Tensor]:
    """Multiply each loss by the field of `settings` with the same name.

    The discriminator's loss has weight 1, because it has a separate learning rate.
    """
    weights = vars(settings) | {"discriminator": 1.0}
    return {name: weights[name] * loss for name, loss in losses.items()}
