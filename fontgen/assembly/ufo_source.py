"""The input of the binary compilers: an in-memory UFO, with the outlines stored as arrays."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import ufoLib2
from ufo2ft.constants import OPENTYPE_META_KEY
from ufo2ft.fontInfoData import getAttrWithFallback

from fontgen.assembly.components import decompose_glyph, split_components
from fontgen.assembly.features import build_feature_text
from fontgen.assembly.fontinfo import add_fontinfo_notices, build_fontinfo, build_script_tags
from fontgen.assembly.glyph_names import GlyphNames
from fontgen.assembly.named_glyph import NamedGlyph, get_vertical_origin
from fontgen.assembly.vertical import build_vertical_forms
from fontgen.em import EM, EM_BOTTOM, EM_TOP
from fontgen.font import Font
from fontgen.glyph import Glyph
from fontgen.names import get_glyph_name
from fontgen.outlines.outline import Outline

_SPACES = " \N{NO-BREAK SPACE}"


@dataclass(frozen=True)
class UfoSource:
    ufo: ufoLib2.Font
    """Everything except the outlines: info, kerning, features, glyph metrics and anchors."""
    outlines: Mapping[str, Outline]
    """By glyph name, with components decomposed."""

    @classmethod
    def from_font(cls, font: Font) -> Self:
        named_glyphs, shapes = build_named_glyphs(font)
        fontinfo = add_fontinfo_notices(build_fontinfo(font), font.notices)
        ufo = ufoLib2.Font(info=ufoLib2.objects.Info(**fontinfo))
        ufo.kerning.update(build_kerning_pairs(font))
        ufo.lib[OPENTYPE_META_KEY] = build_script_tags(font.code_pages)
        ufo.glyphOrder = [glyph.name for glyph in named_glyphs]
        ufo.features.text = build_feature_text(GlyphNames(set(ufo.glyphOrder)))
        for glyph in named_glyphs:
            ufo.addGlyph(create_ufo_glyph(glyph))
        return cls(ufo, {glyph.name: decompose_glyph(glyph, shapes) for glyph in named_glyphs})

    @property
    def family(self) -> str:
        return str(getAttrWithFallback(self.ufo.info, "openTypeNamePreferredFamilyName"))

    @property
    def glyphs(self) -> list[Glyph]:
        """The encoded glyphs in code point order, in the UFO's own units."""
        glyphs = (
            Glyph(chr(code), outline, round(self.ufo[name].width), "copied")
            for name, outline in self.outlines.items()
            for code in self.ufo[name].unicodes
        )
        return sorted(glyphs, key=lambda glyph: glyph.char)


def build_named_glyphs(font: Font) -> tuple[list[NamedGlyph], dict[str, NamedGlyph]]:
    """Return all glyphs in glyph order, with .notdef, both spaces and the vertical forms added.

    Encoded glyphs are sorted by code point, which keeps the cmap table small. The second value
    holds the shapes that they use as components, by name.
    """
    glyphs = {glyph.char: glyph for glyph in font.glyphs}
    advance = next((glyphs[space].advance for space in _SPACES if space in glyphs), EM // 4)
    for space in _SPACES:
        glyphs.setdefault(space, Glyph(space, Outline.empty(), advance))
    shapes: dict[str, NamedGlyph] = {}
    sorted_glyphs = [glyphs[char] for char in sorted(glyphs)]
    named_glyphs = [split_components(glyph, shapes) for glyph in sorted_glyphs]
    vertical_forms = build_vertical_forms(map(NamedGlyph.from_glyph, sorted_glyphs))
    return [create_notdef(), *named_glyphs, *vertical_forms], shapes


def build_kerning_pairs(font: Font) -> dict[tuple[str, str], int]:
    """Return the nonzero kerning between glyphs of `font`, by pair of glyph names."""
    chars = {glyph.char for glyph in font.glyphs}
    return {
        (get_glyph_name(first), get_glyph_name(second)): value
        for (first, second), value in font.kerning.items()
        if value and first in chars and second in chars
    }


def create_ufo_glyph(glyph: NamedGlyph) -> ufoLib2.objects.Glyph:
    """Return the entry of `glyph` in `UfoSource.ufo`, which has no contours."""
    return ufoLib2.objects.Glyph(
        glyph.name,
        width=glyph.advance,
        height=glyph.units_per_em,
        unicodes=[] if glyph.code_point is None else [glyph.code_point],
        lib={"public.verticalOrigin": get_vertical_origin(glyph.units_per_em)},
    )


def create_notdef() -> NamedGlyph:
    """Return a .notdef glyph: a hollow rectangle as tall as the em box."""

    def build_rectangle(inset: int) -> list[tuple[int, int]]:
        left, right, bottom, top = 100 + inset, EM - 100 - inset, EM_BOTTOM + inset, EM_TOP - inset
        return [(left, bottom), (right, bottom), (right, top), (left, top)]

    points = np.array(build_rectangle(0) + build_rectangle(50)[::-1], np.float64)
    return NamedGlyph(".notdef", None, Outline(points, np.ones(8, np.bool_), np.array([4, 8])), EM)
