"""A glyph as font files store it: identified by name, with an optional code point."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from fontTools.misc.transform import Scale

from fontgen.em import EM, EM_TOP
from fontgen.glyph import Glyph
from fontgen.names import get_glyph_name
from fontgen.outlines.outline import Outline


class ComponentReference(NamedTuple):
    """The glyph `base_name`, translated by whole units."""

    base_name: str
    x_offset: int
    y_offset: int


@dataclass(frozen=True)
class NamedGlyph:
    name: str
    code_point: int | None
    """None for an unencoded glyph, such as .notdef or a vertical form."""
    outline: Outline
    """The glyph's own contours, without those of `components`."""
    advance: int
    note: str = ""
    """The findings of a flagged glyph. Empty for any other."""
    components: tuple[ComponentReference, ...] = ()
    units_per_em: int = EM
    """Of `outline`, `advance` and `components`. It is also the advance height."""

    @classmethod
    def from_glyph(cls, glyph: Glyph) -> Self:
        note = "; ".join(f"{finding.kind}: {finding.detail}" for finding in glyph.findings)
        return cls(get_glyph_name(glyph.char), ord(glyph.char), glyph.outline, glyph.advance, note)

    def scale_to(self, units_per_em: int) -> Self:
        if units_per_em == self.units_per_em:
            return self
        scale = units_per_em / self.units_per_em
        return replace(
            self,
            outline=self.outline.transformed(Scale(scale)),
            advance=round(self.advance * scale),
            components=tuple(
                ComponentReference(name, round(x * scale), round(y * scale))
                for name, x, y in self.components
            ),
            units_per_em=units_per_em,
        )


def get_vertical_origin(units_per_em: float) -> int:
    """Return the y of the top of the em box."""
    return round(EM_TOP * units_per_em / EM)
