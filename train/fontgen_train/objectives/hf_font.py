"""The two training stages of HF-Font. Equation numbers and defaults are from its paper."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fontgen.errors import InputError
from fontgen.model.device import enable_mixed_precision
from fontgen.model.hf_font.model import HfFont, build_decoder
from fontgen.style.warp import to_coverage
from fontgen_train.corpus.sampler import Batch, BatchSpec, Labels
from fontgen_train.objectives.adversarial import (
    TRAINING_DEFAULTS,
    apply_loss_weights,
    build_paired_batch_spec,
    compute_adversarial_losses,
    prepare_images,
)
from fontgen_train.objectives.discriminator import Discriminator
from fontgen_train.objectives.interface import Objective
from fontgen_train.objectives.losses import compute_contrastive_loss

ADAM_BETAS = (0.9, 0.99)


@dataclass(frozen=True)
class HfFontTraining:
    """The `[objective]` settings. Each loss weight must have the name of its loss key."""

    learning_rate: float = 2e-4
    discriminator_rate: float = 4e-4
    adversarial: float = 1.0
    image: float = 1.0
    feature: float = 1.0
    contrastive: float = 0.2
    targets: int = 1
    """Glyphs generated per set of references. Higher values amortize the encoding cost."""
    pretrain_batch: int = 64
    commitment: float = 0.25
    """The weight γ of the commitment term in equation 2."""

    def __post_init__(self) -> None:
        for name in ("targets", "pretrain_batch"):
            if not getattr(self, name):
                raise InputError(f"The setting objective.{name} is 0. Use 1 or more.")


class HfFontObjective(Objective):
    Settings = HfFontTraining
    defaults: ClassVar[Mapping[str, Any]] = TRAINING_DEFAULTS
    model: HfFont

    def __init__(self, model: HfFont, settings: HfFontTraining, labels: Labels) -> None:
        super().__init__()
        self.model, self._settings = model, settings
        channels = model.config.width
        self.rebuilder = build_decoder(channels)  # The VQ-VAE decoder, for pre-training only.
        self.contrast = nn.Sequential(  # The projection head of the contrastive loss.
            nn.Linear(channels, channels), nn.ReLU(), nn.Linear(channels, channels)
        )
        self.discriminator = Discriminator(channels, labels)

    def get_batch_spec(self, style_count: int, reference_count: int) -> BatchSpec:
        return build_paired_batch_spec(style_count, reference_count, self._settings.targets)

    def get_pretraining_batch_spec(self) -> BatchSpec:
        return BatchSpec(
            self._settings.pretrain_batch,
            1,
            cross_script_probability=0.1,
            source_as_style_probability=1,
            misidentified_probability=0,
        )

    def build_optimizers(self) -> list[torch.optim.Optimizer]:
        """Return optimizers for both stages: Adam skips parameters that have no gradient."""
        generator = nn.ModuleList([self.model, self.rebuilder, self.contrast])
        settings = self._settings
        return [
            torch.optim.Adam(generator.parameters(), settings.learning_rate, ADAM_BETAS),
            torch.optim.Adam(
                self.discriminator.parameters(), settings.discriminator_rate, ADAM_BETAS
            ),
        ]

    def forward(self, batch: Batch, generator: torch.Generator) -> dict[str, Tensor]:
        if self.pretraining:
            return self._compute_vqvae_losses(to_coverage(batch.sources).flatten(0, 1))
        references, sources = prepare_images(batch, self._settings.targets)
        with enable_mixed_precision(sources.device):
            prediction, embeddings = self.predict(references, sources)
        losses = compute_adversarial_losses(self.discriminator, prediction, batch)
        if embeddings is not None:
            face_labels = batch.face_labels.repeat_interleave(references.shape[1])
            losses["contrastive"] = compute_contrastive_loss(embeddings, face_labels)
        return apply_loss_weights(losses, self._settings)

    def predict(self, references: Tensor, sources: Tensor) -> tuple[Tensor, Tensor | None]:
        """Return the generated coverage, and each reference's high-frequency embedding if any."""
        style = self.model.encode_references(references)
        prediction = self.model.predict_logits(style, sources).sigmoid().flatten(0, 1)
        if style.high_frequency is None:
            return prediction, None
        return prediction, self.contrast(style.high_frequency.mT).mean(2).flatten(0, 1)

    def _compute_vqvae_losses(self, images: Tensor) -> dict[str, Tensor]:
        with enable_mixed_precision(images.device):
            latents = self.model.content_encoder(images.to(memory_format=torch.channels_last))
        codes, latent_loss = quantize_latents(
            latents.float(), self.model.codebook, self._settings.commitment
        )
        with enable_mixed_precision(images.device):
            reconstruction = self.rebuilder(codes).float().sigmoid()
        return {"reconstruction": F.l1_loss(reconstruction, images), "latent": latent_loss}


def quantize_latents(
    latents: Tensor, codebook: Tensor, commitment_weight: float
) -> tuple[Tensor, Tensor]:
    """Equations 1 and 2: return the nearest codes to `latents` (N, C, H, W) and the latent loss.

    Gradients reach `latents` through the straight-through estimator.
    """
    vectors = latents.movedim(1, -1)
    code_indices = torch.cdist(vectors.detach().flatten(0, -2), codebook.detach()).argmin(-1)
    codes = F.embedding(code_indices, codebook).view_as(vectors)
    codebook_loss = F.mse_loss(codes, vectors.detach())
    loss = codebook_loss + commitment_weight * F.mse_loss(vectors, codes.detach())
    return (vectors + (codes - vectors).detach()).movedim(-1, 1), loss
