"""Train `compact` from scratch, in full and without each of HF-Font's components.

python -m benchmarks.ablation CORPUS [--steps N]

The models have half the default width, and share their initial weights and batches, so that small
differences are measurable. A second seed estimates the noise. Scores are on the held-out families.
"""

import argparse
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import torch

from fontgen.distributed import DistributedContext
from fontgen.model.compact.codebook import CodebookFusion
from fontgen.model.compact.model import Compact, CompactConfig
from fontgen.model.layers.attention import Gate, GroupedResidualAttention
from fontgen_train.config import TrainConfig
from fontgen_train.corpus.loader import load_batch
from fontgen_train.corpus.sampler import Sampler
from fontgen_train.corpus.store import Corpus
from fontgen_train.evaluation.evaluate import evaluate
from fontgen_train.evaluation.splits import EvalSettings
from fontgen_train.objectives import compact
from fontgen_train.schedule import Progress, compute_learning_rate_factor
from fontgen_train.trainer import Trainer

HALF_WIDTH_CONFIG = CompactConfig(width=32, layout_width=24)
EVAL_SETTINGS = EvalSettings(splits=("ufuc", "hangul"), faces=99)


def apply_style_vector_only(self, content, style, apply_codes=CodebookFusion.apply_codes):
    """Replace `apply_codes`, leaving the content without the codes' style features."""
    return content, apply_codes(self, content, style)[1]


ABLATION_PATCHES = {
    "full model": nullcontext(),
    "full model, another seed": nullcontext(),
    "no codebook": patch.object(CodebookFusion, "apply_codes", apply_style_vector_only),
    "no grouped attention": patch.object(GroupedResidualAttention, "forward", lambda *_: 0),
    "no Laplacian branch": patch(
        "fontgen.model.compact.networks.apply_laplacian", torch.zeros_like
    ),
    "no gate": patch.object(Gate, "forward", lambda _, tokens: torch.ones_like(tokens[..., :1])),
    "no content alignment": patch(
        "fontgen.model.compact.codebook.compute_content_similarity",
        lambda content, references: content.new_zeros(*content.shape[:2], *references.shape[1:3]),
    ),
    "no contrastive loss": patch.object(
        compact, "compute_contrastive_loss", lambda embeddings, _: embeddings.new_zeros(())
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--steps", type=int, default=500)
    options = parser.parse_args()
    corpus = Corpus(options.corpus)
    config = TrainConfig(out=Path(), corpus=options.corpus, steps=options.steps, warmup=20)
    sampler, trainers = Sampler(corpus), {}
    for name in ABLATION_PATCHES:
        torch.manual_seed("seed" in name)
        objective = compact.CompactObjective(
            Compact(HALF_WIDTH_CONFIG), compact.CompactTraining(), sampler.labels
        )
        trainers[name] = Trainer(objective, config, DistributedContext(torch.device("cpu")))

    second_half_losses = dict.fromkeys(ABLATION_PATCHES, 0.0)
    for step in range(config.steps):
        batch = load_batch(
            sampler, objective.get_batch_spec(config.styles, config.references), str(step)
        )
        aligned = compact.augment_and_align(batch, torch.manual_seed(step))
        lr_factor = compute_learning_rate_factor(config, Progress(step), step)
        for name, trainer in trainers.items():
            with (
                ABLATION_PATCHES[name],
                patch.object(compact, "augment_and_align", return_value=aligned),
            ):
                losses = trainer.run_step(batch, str(step), lr_factor, step)
            second_half_losses[name] += (
                losses["strokes"] * (step >= config.steps / 2) * 2 / config.steps
            )

    for name, trainer in trainers.items():
        with ABLATION_PATCHES[name], patch("fontgen.model.compact.model.Compact.finetune_style"):
            scores = evaluate(trainer.ema_model, corpus, EVAL_SETTINGS).flat()
        means = {
            metric: (scores[f"ufuc/{metric}"] + scores[f"hangul/{metric}"]) / 2
            for metric in ("style", "shape")
        }
        print(
            f"{name:24} loss {second_half_losses[name]:.4f}",
            *(f"{metric} {mean:.4f}" for metric, mean in means.items()),
        )


if __name__ == "__main__":
    main()
