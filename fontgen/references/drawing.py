"""A glyph that was cut from an image, while it is verified and placed."""

from dataclasses import dataclass, replace
from typing import Self

from fontgen.glyph import Finding
from fontgen.images.placement import GlyphCrop


@dataclass(frozen=True, eq=False)
class Drawing:
    name: str
    """The file name, with the page and the glyph's number if there are several."""
    crop: GlyphCrop
    char: str | None = None
    page_name: str | None = None
    """Set if the page has several glyphs, which then share their scale."""
    notes: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    recognized_char: str = ""
    """The character that it clearly resembles, if any."""

    def add_note(self, note: str) -> Self:
        return replace(self, notes=(*self.notes, note))
