"""Export of weights to a directory or the Hub.

An export consists of the tensors, the config and the model card. It never has optimizer state.
"""

import tempfile
from dataclasses import replace
from pathlib import Path

import torch

from fontgen.errors import InputError
from fontgen.files import atomic_write
from fontgen.model.hub import HubLocation, upload_files
from fontgen.model.publishing.card import build_model_card
from fontgen.model.publishing.scores import read_score_table
from fontgen.model.store import (
    CARD_FILE,
    CONFIG_FILE,
    TENSORS_FILE,
    Weights,
    load_weights,
    save_weights,
)


def export_weights(
    weights: Weights, output_directory: Path, scores_path: Path | None = None
) -> None:
    """Write the weights in float16, which halves their size, with their config and model card.

    `scores_path` is a JSON file from `fontgen eval`, whose results are added to the card.
    """
    tensors = weights.model.state_dict().values()
    if not all(tensor.half().isfinite().all() for tensor in tensors):
        raise InputError(
            f"The weights in {weights.directory} overflow float16. Use them without exporting."
        )
    with tempfile.TemporaryDirectory() as temp_directory:
        save_weights(weights.model, weights.provenance, Path(temp_directory), torch.float16)
        float16_weights = load_weights(temp_directory)
        if scores_path:
            score_table = read_score_table(scores_path, {weights.sha256, float16_weights.sha256})
            card = build_model_card(float16_weights, score_table)
        else:
            card = _read_or_build_card(replace(float16_weights, directory=weights.directory))
        _write_files(_collect_files(float16_weights, card), output_directory)


def copy_weights(weights: Weights, output_directory: Path) -> None:
    """Copy the tensors and config unchanged, together with a model card."""
    _write_files(_collect_files(weights, _read_or_build_card(weights)), output_directory)


def push_weights(
    weights: Weights, location: HubLocation, public: bool = False, scores_path: Path | None = None
) -> tuple[HubLocation, bool]:
    """Upload the weights. Return the new commit's location and whether the repository is public."""
    if scores_path:
        card = build_model_card(weights, read_score_table(scores_path, {weights.sha256}))
    else:
        card = _read_or_build_card(weights)
    commit_hash, is_public = upload_files(_collect_files(weights, card), location, public)
    return replace(location, revision=commit_hash), is_public


def _read_or_build_card(weights: Weights) -> str:
    """Return the existing card, with its scores and edits, if it contains the weights' hash."""
    path = weights.directory / CARD_FILE
    text = path.read_text("utf-8", "replace") if path.is_file() else ""
    return text if weights.sha256 in text else build_model_card(weights)


def _collect_files(weights: Weights, card: str) -> dict[str, bytes]:
    files = {name: (weights.directory / name).read_bytes() for name in (TENSORS_FILE, CONFIG_FILE)}
    return files | {CARD_FILE: card.encode()}


def _write_files(files: dict[str, bytes], output_directory: Path) -> None:
    if (output_directory / CARD_FILE).exists() and not (output_directory / TENSORS_FILE).exists():
        raise InputError(
            f"--out {output_directory} contains a {CARD_FILE} that is not a model card. "
            "Specify another directory."
        )
    for name, data in files.items():
        with atomic_write(output_directory / name) as temp_path:
            temp_path.write_bytes(data)
