"""Loading and saving of weights: a directory with `model.safetensors` and `config.json`.

No file is ever unpickled.
"""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError

from fontgen.errors import InputError
from fontgen.model.compact.model import Compact
from fontgen.model.hf_font.model import HfFont
from fontgen.model.hub import HubLocation, download_files, is_hub_location
from fontgen.model.interface import Model
from fontgen.model.mx_font.model import MxFont
from fontgen_weights import MODEL_DIRECTORY

FORMAT_VERSION = 2
"""Format 2 adds the setting `attention` of `compact`. Other weights are written in format 1."""
TENSORS_FILE, CONFIG_FILE, CARD_FILE = "model.safetensors", "config.json", "README.md"
MODELS: dict[str, type[Model]] = {model.name: model for model in (Compact, HfFont, MxFont)}


@dataclass(frozen=True)
class Provenance:
    """The training data and runs of a model. The data determines the licence of its fonts."""

    licences: dict[str, list[str]] = field(default_factory=dict)
    """Face names by licence, for the corpus, its source fonts and any initial weights."""
    training: list[dict[str, Any]] = field(default_factory=list)
    """The settings of each training run that contributed to the weights, oldest first."""

    def __post_init__(self) -> None:
        if not (
            isinstance(self.licences, dict)
            and all(isinstance(faces, list) for faces in self.licences.values())
            and all(isinstance(name, str) for faces in self.licences.values() for name in faces)
            and all(isinstance(run, dict) for run in self.training)
        ):
            raise TypeError("provenance is malformed")


@dataclass(frozen=True)
class Weights:
    """A loaded model, in evaluation mode, with its metadata."""

    model: Model
    provenance: Provenance
    directory: Path
    sha256: str
    """The hex digest of `model.safetensors`."""


def list_checkpoints(run_directory: Path) -> list[Path]:
    """Return the checkpoint directories of a training run, oldest first."""
    paths = (path for path in run_directory.glob("checkpoints/step-*") if path.name[5:].isdecimal())
    return sorted(paths, key=lambda path: int(path.name[5:]))


def load_weights(location: str | Path | None = None, force_download: bool = False) -> Weights:
    """Load and validate weights.

    `location` is a weights directory, a training run (its latest checkpoint is loaded),
    `hf://OWNER/REPO[@REVISION]`, or None for the bundled weights. `force_download` bypasses
    the Hub cache.
    """
    resolved_location: HubLocation | Path
    if location is not None and is_hub_location(location):
        resolved_location = HubLocation.parse(location)
        file_names = (TENSORS_FILE, CONFIG_FILE)
        directory = download_files(resolved_location, file_names, force_download, [CARD_FILE])
        remedy = f"Run `fontgen weights pull {resolved_location} --force`, or use other weights."
    else:
        directory = MODEL_DIRECTORY if location is None else Path(location)
        resolved_location = directory = [directory, *list_checkpoints(directory)][-1]
        remedy = "Replace them with an intact copy." if location else "Reinstall fontgen."
    if not (directory / TENSORS_FILE).is_file() or not (directory / CONFIG_FILE).is_file():
        raise InputError(
            f"{resolved_location} contains no weights. Specify a training run, or a directory with "
            f"{TENSORS_FILE} and {CONFIG_FILE}; pickled files are never loaded."
        )
    try:
        config = json.loads((directory / CONFIG_FILE).read_bytes())
        _validate_config(config, resolved_location)
        model_class = MODELS[config["model"]]
        model = model_class(model_class.Config(**_migrate_settings(config)))
        data = (directory / TENSORS_FILE).read_bytes()
        tensors = safetensors.torch.load(data)
        model.load_state_dict(tensors)
        if not all(tensor.isfinite().all() for tensor in tensors.values()):
            raise ValueError("a tensor contains NaN or infinity")
        provenance = Provenance(**config["provenance"])
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
        cause = str(error).partition("\n")[0].rstrip(":.")
        raise InputError(
            f"The weights in {resolved_location} are damaged or are not fontgen weights ({cause}). "
            f"{remedy}"
        ) from error
    return Weights(model.eval(), provenance, directory, hashlib.sha256(data).hexdigest())


def _migrate_settings(config: dict[str, Any]) -> dict[str, Any]:
    """Return the network settings of a config.json, in terms of the current format."""
    if config["format"] == 1 and config["model"] == Compact.name:
        return {"attention": 0, **config["settings"]}
    return dict(config["settings"])


def _validate_config(config: dict[str, Any], location: HubLocation | Path) -> None:
    """Raise `InputError` unless this version supports the format and model of a config.json."""
    if "format" not in config:
        raise InputError(
            f"The weights in {location} belong to another program: {CONFIG_FILE} has no `format` "
            "key. Use weights written by fontgen."
        )
    if config["format"] > FORMAT_VERSION:
        raise InputError(
            f"The weights in {location} use a newer format ({config['format']}) than this version "
            f"supports ({FORMAT_VERSION}). Upgrade fontgen."
        )
    if config["model"] not in MODELS:
        raise InputError(
            f"The weights in {location} are for the model {config['model']!r}, which is unknown. "
            f"Use weights for one of: {', '.join(MODELS)}."
        )


def save_weights(
    model: Model, provenance: Provenance, directory: Path, dtype: torch.dtype = torch.float32
) -> None:
    """Write `model.safetensors`, with tensors of `dtype`, and `config.json` to `directory`."""
    directory.mkdir(parents=True, exist_ok=True)
    tensors = {
        name: value.to("cpu", dtype).contiguous() for name, value in model.state_dict().items()
    }
    (directory / TENSORS_FILE).write_bytes(safetensors.torch.save(tensors))
    settings = asdict(model.config)
    if not (has_attention := settings.get("attention")):
        settings.pop("attention", None)
    config = {
        "format": FORMAT_VERSION if has_attention else 1,
        "model": model.name,
        "settings": settings,
        "provenance": asdict(provenance),
    }
    (directory / CONFIG_FILE).write_text(
        json.dumps(config, indent=1, ensure_ascii=False) + "\n", "utf-8"
    )
