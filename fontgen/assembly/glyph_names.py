"""Finds the glyphs of a UFO under their current names, since editors rename them."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from fontTools import agl
from ufoLib2.objects import Glyph as UfoGlyph

from fontgen.assembly.vertical import VERTICAL_SUFFIX

_Value = TypeVar("_Value")


@dataclass(frozen=True)
class GlyphNames:
    names: Collection[str]
    edited_names_by_code_point: Mapping[int, str] = field(default_factory=dict)

    def resolve_name(self, name: str) -> str:
        """Return `name`, or if it is missing, that of the glyph which encodes its character."""
        if name in self.names or "." in name or len(text := agl.toUnicode(name)) != 1:
            return name
        return self.edited_names_by_code_point.get(ord(text), name)

    def resolve_pairs(
        self, kerning: Mapping[tuple[str, str], _Value]
    ) -> dict[tuple[str, str], _Value]:
        """Return `kerning` under current names. A pair that already has them takes precedence."""
        resolved: dict[tuple[str, str], _Value] = {}
        for pair, value in kerning.items():
            current_pair = self.resolve_name(pair[0]), self.resolve_name(pair[1])
            resolved[current_pair] = kerning.get(current_pair, value)
        return resolved

    def find_vertical_forms(self) -> dict[str, str]:
        """Return the name of each vertical form, by that of its horizontal glyph."""
        forms: dict[str, str] = {}
        for name in sorted(name for name in self.names if name.endswith(VERTICAL_SUFFIX)):
            stem = name.removesuffix(VERTICAL_SUFFIX)
            horizontal_name = self.resolve_name(stem)
            if horizontal_name == stem or horizontal_name not in forms:
                forms[horizontal_name] = name
        return {name: form for name, form in forms.items() if name in self.names}


def index_by_code_point(glyphs: Iterable[UfoGlyph]) -> dict[int, str]:
    return {code: str(glyph.name) for glyph in glyphs for code in glyph.unicodes}
