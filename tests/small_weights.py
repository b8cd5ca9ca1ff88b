"""Tiny weights for tests of evaluation, storage and the Hub."""

from pathlib import Path

import torch

from fontgen.model.compact.model import Compact, CompactConfig
from fontgen.model.store import Provenance, save_weights

PROVENANCE = Provenance(
    {"OFL-1.1": ["Garden Mincho", "永 Kai"], "Apache-2.0": ["Plain Gothic"]},
    [{"command": "fontgen train --fonts library --out run", "settings": {"seed": 7}, "steps": 40}],
)


def create_small_model(seed: int | None = None) -> Compact:
    """Return a minimal model. Without `seed`, it outputs the fitted source until fine-tuned."""
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(seed or 0)
        model = Compact(CompactConfig(width=8, blocks=1, codes=4, layout_width=8))
        if seed is not None:
            for parameter in model.parameters():
                parameter += 0.05 * torch.randn_like(parameter)
    return model


def create_small_run(
    run_directory: Path, seed: int = 1, provenance: Provenance = PROVENANCE
) -> Path:
    """Write a run with one checkpoint that contains both weights and optimizer state."""
    checkpoint_directory = run_directory / "checkpoints" / "step-40"
    save_weights(create_small_model(seed), provenance, checkpoint_directory)
    (checkpoint_directory / "optimizer.safetensors").write_bytes(b"moments")
    return run_directory
