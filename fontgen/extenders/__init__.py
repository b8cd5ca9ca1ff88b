"""Adds glyphs to an existing font without changing its existing glyphs."""

from pathlib import Path

from fontgen.assembly.ufo_directory import reject_zipped_ufo
from fontgen.extenders.base import FontExtender
from fontgen.extenders.sfnt import SfntExtender
from fontgen.extenders.ufo import UfoExtender


def open_extender(path: Path) -> FontExtender:
    """Open a TTF, OTF or UFO. Raise `InputError` if it cannot be extended safely."""
    reject_zipped_ufo(path)
    is_ufo = path.is_dir() or path.suffix.lower() == ".ufo"
    return UfoExtender(path) if is_ufo else SfntExtender(path)
