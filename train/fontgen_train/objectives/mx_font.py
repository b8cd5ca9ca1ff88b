"""The MX-Font++ objective: MX-Font's losses, plus the homogeneity loss of equation 9."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fontgen.errors import InputError
from fontgen.model.device import enable_mixed_precision
from fontgen.model.mx_font.model import ExpertFeatures, MxFont
from fontgen_train.corpus.sampler import Batch, BatchSpec, Labels
from fontgen_train.objectives.adversarial import (
    TRAINING_DEFAULTS,
    apply_loss_weights,
    build_paired_batch_spec,
    compute_adversarial_losses,
    prepare_images,
)
from fontgen_train.objectives.discriminator import Discriminator
from fontgen_train.objectives.disentangling import (
    compute_component_loss,
    compute_entropy_loss,
    compute_homogeneity_loss,
    compute_independence_loss,
)
from fontgen_train.objectives.interface import Objective
from fontgen_train.objectives.losses import freeze_module

ADAM_BETAS = (0.0, 0.9)
"""Not from the MX-Font++ paper, which specifies no optimizer."""


@dataclass(frozen=True)
class MxFontTraining:
    """The `[objective]` settings. Each loss weight must have the name of its loss key."""

    learning_rate: float = 2e-4
    discriminator_rate: float = 1e-3
    adversarial: float = 1.0
    image: float = 0.1
    feature: float = 1.0
    style: float = 1.0
    component: float = 1.0
    entropy: float = 1.0
    independence: float = 1.0
    homogeneity: float = 1.0
    """0 is the paper's ablation without this loss."""
    targets: int = 1
    """Glyphs generated per set of references. Higher values amortize the encoding cost."""

    def __post_init__(self) -> None:
        if not self.targets:
            raise InputError("The setting objective.targets is 0. Use 1 or more.")


class MxFontObjective(Objective):
    Settings = MxFontTraining
    defaults: ClassVar[Mapping[str, Any]] = TRAINING_DEFAULTS
    uses_components = True
    model: MxFont

    def __init__(self, model: MxFont, settings: MxFontTraining, labels: Labels) -> None:
        super().__init__()
        self.model, self._settings = model, settings
        vocabulary = sorted(set().union(*labels.components))
        label_by_component = {component: index for index, component in enumerate(vocabulary)}
        self._component_labels = [
            [label_by_component[component] for component in char_components]
            for char_components in labels.components
        ]
        channels = model.config.width
        self.style_classifier = _build_classifier(
            model.config.experts * channels, channels, labels.face_count
        )
        self.component_classifier = _build_classifier(channels, channels, len(vocabulary))
        self.discriminator = Discriminator(channels, labels)

    def get_batch_spec(self, style_count: int, reference_count: int) -> BatchSpec:
        return build_paired_batch_spec(style_count, reference_count, self._settings.targets)

    def build_optimizers(self) -> list[torch.optim.Optimizer]:
        generator = nn.ModuleList([self.model, self.style_classifier, self.component_classifier])
        settings = self._settings
        return [
            torch.optim.Adam(generator.parameters(), settings.learning_rate, ADAM_BETAS),
            torch.optim.Adam(
                self.discriminator.parameters(), settings.discriminator_rate, ADAM_BETAS
            ),
        ]

    def forward(self, batch: Batch, generator: torch.Generator) -> dict[str, Tensor]:
        references, sources = prepare_images(batch, self._settings.targets)
        with enable_mixed_precision(sources.device):
            prediction, features = self.predict(references, sources)
        losses = compute_adversarial_losses(self.discriminator, prediction, batch)
        losses |= self._compute_disentangling_losses(features, batch, references.shape[1])
        return apply_loss_weights(losses, self._settings)

    def predict(self, references: Tensor, sources: Tensor) -> tuple[Tensor, ExpertFeatures]:
        """Return the generated coverage, and the features of all references and sources."""
        images, reference_count = torch.cat([references, sources], 1), references.shape[1]
        features = self.model.extract_features(images.flatten(0, 1))
        style, content, skip = (
            tensor.unflatten(0, images.shape[:2])
            for tensor in (features.style, features.content, features.skip)
        )
        style = style[:, :reference_count].mean(1).repeat_interleave(sources.shape[1], 0)
        content, skip = (tensor[:, reference_count:].flatten(0, 1) for tensor in (content, skip))
        return self.model.decoder(style, content, skip).sigmoid(), features

    def _compute_disentangling_losses(
        self, features: ExpertFeatures, batch: Batch, reference_count: int
    ) -> dict[str, Tensor]:
        """Equations 6 to 9, with the entropy and independence losses.

        The face must be predictable from style features only, and the components from content
        features only.
        """
        style, content = features.style, features.content
        with enable_mixed_precision(batch.face_labels.device):
            face_logits = self.style_classifier(style.flatten(1, 2))
            component_logits = self.component_classifier(content.flatten(0, 1))
            # Unless frozen, the classifiers could minimize the entropy loss by ignoring
            # information that remains in the features.
            content_face_logits = freeze_module(self.style_classifier)(content.flatten(1, 2))
            style_component_logits = freeze_module(self.component_classifier)(style.flatten(0, 1))
        # The face label applies to the references, but not to the source glyphs.
        face_logits = face_logits.unflatten(0, batch.char_labels.shape)
        face_logits = face_logits[:, :reference_count].flatten(0, 1)
        face_labels = batch.face_labels.repeat_interleave(reference_count)
        component_labels = [
            self._component_labels[label] for label in batch.char_labels.flatten().tolist()
        ]
        return {
            "style": F.cross_entropy(face_logits.float(), face_labels),
            "component": compute_component_loss(
                component_logits.unflatten(0, (len(component_labels), -1)), component_labels
            ),
            "entropy": compute_entropy_loss(content_face_logits)
            + compute_entropy_loss(style_component_logits),
            "independence": compute_independence_loss(features.combined, style, content),
            "homogeneity": compute_homogeneity_loss(style, content),
        }


def _build_classifier(in_channels: int, channels: int, class_count: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(in_channels, channels, 3, 2, 1),
        nn.ReLU(),
        nn.Conv2d(channels, 2 * channels, 3, 2, 1),
        nn.ReLU(),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(2 * channels, class_count),
    )
