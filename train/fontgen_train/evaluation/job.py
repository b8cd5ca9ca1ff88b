"""The options of `fontgen eval`. This module does not import torch, so validation is fast."""

from dataclasses import dataclass
from pathlib import Path

from fontgen.errors import InputError


@dataclass(frozen=True, kw_only=True)
class EvalJob:
    """The options other than `EvalSettings`. Field names are flag names."""

    weights: tuple[str, ...] = ()
    """Empty selects the bundled weights."""
    fonts: tuple[Path, ...] = ()
    corpus: Path | None = None
    source: tuple[Path, ...] = ()
    finished: bool = False
    perceptual: bool = False
    device: str = "auto"
    out: Path = Path("eval.json")

    def __post_init__(self) -> None:
        if bool(self.fonts) == bool(self.corpus):
            raise InputError("Give either --fonts DIR or --corpus FILE: exactly one is required.")
        if self.corpus and self.source:
            raise InputError(
                f"--corpus {self.corpus} contains its own sources. Omit --source, or use --fonts."
            )
        if self.corpus and self.finished:
            raise InputError(
                f"--finished needs font files, which --corpus {self.corpus} does not contain. "
                "Use --fonts."
            )
        if self.out.suffix.lower() != ".json":
            raise InputError(f"--out {self.out} is not a JSON file. Use the suffix .json.")

    @property
    def sheet_path(self) -> Path:
        return self.out.with_suffix(".png")
