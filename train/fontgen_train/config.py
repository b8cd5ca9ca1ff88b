"""The settings of a training run. This module imports no torch, so invalid settings fail fast."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from fontgen.errors import InputError
from fontgen.licences import UNSTATED
from fontgen.settings import read_toml, resolve_weights_location, validate_settings

MAX_GLYPHS_PER_FACE = 3500
"""The default limit of a corpus, as in the HF-Font paper."""


@dataclass(frozen=True, kw_only=True)
class TrainConfig:
    """The field names are TOML keys, and are recorded in the provenance of the weights.

    The defaults are for `compact`. Other models override them in `Objective.defaults`.
    """

    out: Path
    """The run directory."""
    corpus: Path | None = None
    fonts: tuple[Path, ...] = ()
    """Rasterized into a corpus inside `out`, when no `corpus` is given."""
    sources: tuple[Path, ...] = ()
    licence: str = UNSTATED
    """Recorded for the faces in `fonts` and `sources` that declare no licence."""
    model: str = "compact"
    ids: Path | None = None
    """Ideographic description sequences, for a model that learns the components of hanzi."""
    start_from: str | None = None
    """The weights to fine-tune."""
    steps: int = 20_000
    """The steps of the main stage, excluding any pre-training."""
    minutes: float | None = None
    """Replaces `steps`: the time budget of both stages, summed over restarts."""
    pretrain_steps: int | None = None
    styles: int = 4
    """The batch size per process, in styles."""
    references: int = 4
    """References per style."""
    seed: int = 0
    warmup: int = 60
    """The steps over which the learning rate rises linearly."""
    cooldown: float = 0.6
    """The final fraction of the run, over which the learning rate decays linearly to 2%."""
    clip: float = 5.0
    """The maximum gradient norm. 0 disables clipping."""
    average: int = 250
    """Saved weights are an exponential moving average (EMA) over about this many steps."""
    save_every: int = 500
    keep: int = 3
    """The number of newest checkpoints to keep. 0 keeps all."""
    validate_every: int = 2000
    """0 disables validation."""
    device: str = "auto"
    compile: bool | None = None
    """Whether to use torch.compile. By default only on CUDA: on a CPU it takes minutes to save a
    tenth of the step time."""
    workers: int | None = None
    """Data loader processes: by default 4 for a GPU and 0 for a CPU."""
    network: dict[str, Any] = field(default_factory=dict)
    """Arguments for the model's `Config`."""
    objective: dict[str, Any] = field(default_factory=dict)
    """Arguments for the objective's `Settings`."""

    def __post_init__(self) -> None:
        for name in ("steps", "minutes", "styles", "references", "average", "save_every"):
            if getattr(self, name) == 0:
                raise InputError(f"The setting {name} is 0. Use a positive number.")
        if bool(self.corpus) == bool(self.fonts):
            raise InputError(
                "Pass exactly one of --fonts and --corpus (a file from `fontgen prepare`)."
            )
        if self.corpus and self.sources:
            raise InputError(
                f"--source conflicts with --corpus {self.corpus}, which contains its own sources. "
                "Pass --source to `fontgen prepare`."
            )

    def to_provenance(self) -> dict[str, Any]:
        """Return the settings that determine the weights, with paths reduced for publication."""
        settings = {name: _strip_directories(value) for name, value in asdict(self).items()}
        if self.start_from and not self.start_from.startswith("hf://"):
            settings["start_from"] = Path(self.start_from).name
        unused = "steps" if self.minutes else "minutes"
        for name in ("out", "save_every", "keep", "validate_every", "workers", "device", unused):
            del settings[name]
        return settings


def read_settings(config_path: Path | None, flags: Mapping[str, Any]) -> dict[str, Any]:
    """Return the explicit settings as arguments for `TrainConfig`. `flags` override the file."""
    flag_settings = validate_settings(TrainConfig, flags)
    file_settings = _read_config_file(config_path) if config_path else {}
    for exclusive_names in ({"steps", "minutes"}, {"corpus", "fonts"}):
        if exclusive_names & flag_settings.keys():
            file_settings = {
                name: value for name, value in file_settings.items() if name not in exclusive_names
            }
    settings = file_settings | flag_settings
    if {"steps", "minutes"} <= settings.keys():
        raise InputError(
            f"--steps is {settings['steps']} and --minutes is {settings['minutes']:g}. "
            "Set one of them, not both."
        )
    if "out" not in settings:
        raise InputError("--out is missing. Set it to the directory for the run.")
    TrainConfig(**settings)  # Raises InputError for an invalid combination.
    return settings


def _read_config_file(path: Path) -> dict[str, Any]:
    """Relative paths in the file are resolved against its directory."""
    settings = validate_settings(TrainConfig, read_toml(path), base_directory=path.parent)
    if "start_from" in settings:
        settings["start_from"] = resolve_weights_location(path.parent, settings["start_from"])
    return settings


def _strip_directories(value: Any) -> Any:
    """Replace every path in `value`, recursively, by its last component."""
    if isinstance(value, dict):
        return {name: _strip_directories(item) for name, item in value.items()}
    if isinstance(value, tuple):
        return [_strip_directories(item) for item in value]
    return value.absolute().name if isinstance(value, Path) else value
