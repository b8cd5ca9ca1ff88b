"""The base of the three-way UFO merge, stored in lib.plist."""

import hashlib
from dataclasses import dataclass, field
from typing import Any, Self

from ufoLib2.objects import Glyph as UfoGlyph

from fontgen.assembly.fontinfo import get_legal_texts
from fontgen.assembly.glif import canonicalize_glif
from fontgen.assembly.ufo_directory import UfoDirectory
from fontgen.errors import InputError
from fontgen.licences import Notices

LIB_KEY = "org.fontgen.record"
FORMAT_VERSION = 2
PINNED = "pinned"
"""Stored instead of a hash for a glyph that the user chose, so that it counts as edited."""


@dataclass(frozen=True)
class MergeBase:
    """What fontgen last wrote to a UFO. Any difference from it is a manual edit.

    The field names are the keys of the dictionary under `LIB_KEY`.
    """

    glyphs: dict[str, str] = field(default_factory=dict)
    """The hash of each GLIF, by glyph name. A name that the UFO lacks was deleted manually."""
    info: dict[str, Any] = field(default_factory=dict)
    kerning: dict[str, dict[str, int]] = field(default_factory=dict)
    meta: dict[str, list[str]] = field(default_factory=dict)
    features: str = ""
    drawn: list[str] = field(default_factory=list)
    """The glyphs that were traced from the user's images. Only another image replaces one."""
    shapes: list[str] = field(default_factory=list)
    """The glyphs that exist only as components of others."""
    own_texts: dict[str, str] = field(default_factory=dict)
    """The copyright, licence and licence URL as the user gave them."""
    notices: dict[str, list[str]] = field(default_factory=dict)
    """The `Notices` of the glyphs' sources, which follow `own_texts` in `info`."""

    @classmethod
    def from_lib(cls, directory: UfoDirectory, lib: dict[str, Any]) -> Self | None:
        """Return the merge base in `lib`, or None if fontgen did not create the UFO."""
        if LIB_KEY not in lib:
            return None
        stored = lib[LIB_KEY]
        version = stored.get("version") if isinstance(stored, dict) else None
        if version == 1:
            stored = _migrate_from_version_1(stored)
        elif version != FORMAT_VERSION:
            raise InputError(
                f"{directory.path} was written by another version of fontgen: {LIB_KEY} has "
                f"version {version!r}, expected at most {FORMAT_VERSION}. Upgrade fontgen."
            )
        return cls(**{key: stored.get(key, default) for key, default in vars(cls()).items()})

    def to_lib(self) -> dict[str, Any]:
        return {"version": FORMAT_VERSION, **vars(self)}

    def get_required_notices(self) -> Notices:
        """Return the notices that are not the user's own, and that an edit must not remove."""
        return Notices.from_dict(
            {
                name: [text for text in texts if text not in self.own_texts.get(name, "")]
                for name, texts in self.notices.items()
            }
        )

    def matches_glif(self, name: str, glif: bytes | None) -> bool:
        return glif is not None and self.glyphs.get(name) == hash_glif(glif)

    def matches_glyph(self, glyph: UfoGlyph, units_per_em: int) -> bool:
        """Return whether `glyph` is unedited, however an editor has formatted its file."""
        return self.matches_glif(str(glyph.name), canonicalize_glif(glyph, units_per_em))


def hash_glif(glif: bytes) -> str:
    return hashlib.sha256(glif).hexdigest()[:16]


def _migrate_from_version_1(stored: dict[str, Any]) -> dict[str, Any]:
    """Version 1 does not tell the user's texts from the sources', so each counts as both."""
    texts = get_legal_texts(stored.get("info", {}))
    return {**stored, "own_texts": texts, "notices": Notices.from_texts(**texts).to_dict()}
