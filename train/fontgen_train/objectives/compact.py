"""The training objective of the compact model.

Each glyph of a style is a target once, with the other glyphs as its references, so one encoder pass
serves both roles. The stroke network receives the predicted and straightened layout, as in `make`.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from fontgen.model.compact.losses import (
    compute_layout_loss,
    compute_stroke_loss,
)
from fontgen.model.compact.model import Compact, build_guide
from fontgen.model.device import disable_mixed_precision, enable_mixed_precision
from fontgen.style.fit import AlignedReferences, align_sources, fit_source
from fontgen.style.retrieval import compute_descriptors
from fontgen.style.slopes import estimate_stem_parallelism
from fontgen.style.structure import compute_reference_support, compute_structure_difference
from fontgen.style.warp import blur_maps, warp_sdf
from fontgen_train.corpus.augmentation import augment_styles
from fontgen_train.corpus.sampler import Batch, BatchSpec, Labels
from fontgen_train.objectives.correspondence import estimate_correspondence
from fontgen_train.objectives.interface import Objective
from fontgen_train.objectives.losses import compute_contrastive_loss
from fontgen_train.objectives.patch_critic import PatchCritic
from fontgen_train.optimizers import build_muon_and_adamw

FIT_GLYPH_COUNT = 3
"""Glyphs per style that are used only to fit the source. A fit that included the target would leak
it: the model could infer the target from the references' residuals, which inference cannot do."""
CROSS_SCRIPT_COUNT = 2
"""Glyphs per style from another script. Most fonts' kana, hangul and letters are generated from
hanzi references."""
TEACHER_FORCING_PROBABILITY = 0.3
"""Such a style's guides follow the smoothed true layout, which makes its loss less noisy."""


@dataclass(frozen=True)
class CompactTraining:
    """The field names are keys of the `[objective]` table."""

    learning_rate: float = 2e-3
    contrastive: float = 0.01
    """The weight of the style contrastive loss."""
    adversarial: float = 0.0
    """The norm of the patch critic's gradient, relative to that of the stroke loss."""
    synthetic: float = 0.4
    """The fraction of styles that are synthetic, if the corpus holds outlines."""


class CompactObjective(Objective):
    Settings = CompactTraining
    find_unused_parameters = False
    model: Compact

    def __init__(self, model: Compact, settings: CompactTraining, labels: Labels) -> None:
        super().__init__()
        self.model, self._settings = model, settings
        channels = model.config.width
        # The projection head of the contrastive loss.
        self.contrast = nn.Sequential(
            nn.SiLU(), nn.Conv2d(channels, channels, 1, stride=2), nn.SiLU()
        )
        self.contrast_vector = nn.Linear(channels, channels)
        self.critic = PatchCritic() if settings.adversarial else None

    def get_batch_spec(self, style_count: int, reference_count: int) -> BatchSpec:
        return BatchSpec(
            style_count,
            glyph_count=FIT_GLYPH_COUNT + reference_count + 1 + CROSS_SCRIPT_COUNT,
            reference_only_count=FIT_GLYPH_COUNT,
            cross_script_count=CROSS_SCRIPT_COUNT,
            related_probability=0.55,
            synthetic_probability=self._settings.synthetic,
        )

    def build_optimizers(self) -> list[torch.optim.Optimizer]:
        networks = nn.ModuleList([self.model, self.contrast, self.contrast_vector])
        optimizers = build_muon_and_adamw(networks, self._settings.learning_rate)
        if self.critic:
            optimizers += build_muon_and_adamw(self.critic, self._settings.learning_rate)
        return optimizers

    def forward(self, batch: Batch, generator: torch.Generator) -> dict[str, Tensor]:
        examples, aligned = augment_and_align(batch, generator)
        style_count, glyph_count = aligned.references.shape[:2]
        mask = _sample_reference_mask(style_count, glyph_count, generator).to(examples.device)
        target = aligned.references.flatten(0, 1)
        valid_mask = batch.valid_mask[:, FIT_GLYPH_COUNT:].flatten()
        full_width_mask = batch.full_width_mask[:, FIT_GLYPH_COUNT:].flatten()
        stem_parallelism = estimate_stem_parallelism(examples)
        is_forced = torch.rand(style_count, generator=generator) < TEACHER_FORCING_PROBABILITY
        with enable_mixed_precision(target.device):
            flow, guide_flow, prediction, high_frequency = self.predict(
                aligned, mask, full_width_mask, stem_parallelism, is_forced.to(target)
            )
            embeddings = self.contrast_vector(self.contrast(high_frequency).mean((2, 3)))
        unexplained = _compute_unexplained_difference(aligned, mask)
        target_flow = aligned.flow.flatten(0, 1)
        correspondence = estimate_correspondence(prediction, guide_flow, target, target_flow)
        stroke_loss = compute_stroke_loss(warp_sdf(prediction, correspondence), target, unexplained)
        layout_loss = compute_layout_loss(flow, target_flow, target)
        style_labels = torch.arange(len(target), device=target.device) // glyph_count
        losses = {
            "strokes": (stroke_loss * valid_mask).mean(),
            "layout": (layout_loss * valid_mask * full_width_mask).mean(),
            "contrastive": self._settings.contrastive
            * compute_contrastive_loss(embeddings, style_labels),
        }
        if self.critic:
            adversarial, losses["discriminator"] = self.critic(
                prediction, target, examples, losses["strokes"]
            )
            losses["adversarial"] = self._settings.adversarial * adversarial
        return losses

    def predict(
        self,
        aligned: AlignedReferences,
        mask: Tensor,
        full_width_mask: Tensor,
        stem_parallelism: Tensor,
        is_forced: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor, Tensor | None]:
        """Return the layout flow, the guide's flow, the SDFs and the high-frequency features."""
        layout, strokes = self.model.layout, self.model.strokes
        source = aligned.affine_source.flatten(0, 1)
        encoding = layout.encode_references(aligned, mask.float())
        flow = layout(source, encoding, layout.retrieve(source, encoding, mask))
        with disable_mixed_precision(source.device):
            true_flow = blur_maps(aligned.flow, 6.0)
        guide_flow = (
            flow.detach().view_as(true_flow).lerp(true_flow, is_forced.view(-1, 1, 1, 1, 1))
        )
        guide, guide_flow = build_guide(
            source,
            guide_flow.flatten(0, 1) * full_width_mask.view(-1, 1, 1, 1),
            aligned.affine[..., :2].repeat_interleave(aligned.glyph_count, 0),
            (stem_parallelism * (1 - is_forced)).repeat_interleave(aligned.glyph_count),
        )
        encoding = strokes.encode_references(aligned, mask.float())
        prediction = strokes(guide, encoding, strokes.retrieve(guide, encoding, mask))
        return flow, guide_flow, prediction, encoding.high_frequency


def augment_and_align(batch: Batch, generator: torch.Generator) -> tuple[Tensor, AlignedReferences]:
    """Augment the targets, and return the glyphs that fit each source, and the aligned rest."""
    targets, sources = augment_styles(batch.targets, generator), batch.sources
    examples = targets[:, :FIT_GLYPH_COUNT]
    fit = fit_source(examples, sources[:, :FIT_GLYPH_COUNT])
    return examples, align_sources(targets[:, FIT_GLYPH_COUNT:], sources[:, FIT_GLYPH_COUNT:], *fit)


def _compute_unexplained_difference(aligned: AlignedReferences, mask: Tensor) -> Tensor:
    """Return each target's structure difference, less what its references show as well."""
    difference = compute_structure_difference(
        aligned.references.flatten(0, 1), aligned.warped_source.flatten(0, 1)
    )
    descriptors = compute_descriptors(aligned.warped_source)
    support = compute_reference_support(descriptors, descriptors, difference, mask[..., None])
    return (difference - 3 * support).relu()


def _sample_reference_mask(
    style_count: int, glyph_count: int, generator: torch.Generator
) -> Tensor:
    """Return a boolean mask shaped (styles, targets, references).

    Half of the styles use every other glyph as a reference. The rest use four at random, or
    sometimes fewer. Cross-script glyphs are never references.
    """
    scores = torch.rand(style_count, glyph_count, glyph_count, generator=generator)
    scores = scores - torch.eye(glyph_count) * 2
    scores[..., -CROSS_SCRIPT_COUNT:] = -1
    choices = torch.tensor([1, 2, 3, *[4] * 7, *[glyph_count] * 10])
    counts = choices[torch.randint(len(choices), (style_count, 1, 1), generator=generator)]
    ranks = scores.argsort(-1, descending=True).argsort(-1)
    return (scores >= 0) & (ranks < counts)
