"""Derives the glyphs for vertical text by rotating or translating the horizontal ones."""

from collections.abc import Iterable

from fontTools.misc.transform import Offset, Transform
from fontTools.pens.reverseContourPen import ReverseContourPen

from fontgen.assembly.named_glyph import NamedGlyph
from fontgen.em import EM, EM_CENTER, EM_TOP
from fontgen.outlines.outline import Outline, OutlinePen

VERTICAL_SUFFIX = ".vert"

_ROTATED = "（）［］｛｝｟｠〈〉《》「」『』【】〔〕〖〗〘〙〚〛＿￣｜＝－゠‖—―…‥"
_ROTATED_AND_MIRRORED = "ー〜～〰"
_QUOTES = "‘’“”"
_COMMAS_AND_PERIODS = "、。，．"
_TALL_PUNCTUATION = "！？：；"
_SMALL_KANA = "ぁぃぅぇぉっゃゅょゎゕゖァィゥェォッャュョヮヵヶ" + "".join(
    map(chr, range(0x31F0, 0x3200))
)
_PUNCTUATION = _QUOTES + _COMMAS_AND_PERIODS + _TALL_PUNCTUATION
_CODE_POINTS = frozenset(map(ord, _ROTATED + _ROTATED_AND_MIRRORED + _PUNCTUATION + _SMALL_KANA))
_MAX_SMALL_KANA_SHIFT = 110
"""In font units, up and to the right."""
_MIN_CENTER_OFFSET = 100
"""In font units. Punctuation closer to the center is centered, as in Taiwan, and is not moved."""


def build_vertical_forms(glyphs: Iterable[NamedGlyph]) -> list[NamedGlyph]:
    """Return an unencoded `NAME.vert` glyph for each of `glyphs` that needs one."""
    return [
        NamedGlyph(glyph.name + VERTICAL_SUFFIX, None, outline, EM)
        for glyph in glyphs
        if glyph.code_point in _CODE_POINTS
        and glyph.outline
        and (outline := _build_vertical_outline(chr(glyph.code_point), glyph))
    ]


def _build_vertical_outline(char: str, glyph: NamedGlyph) -> Outline | None:
    """Return the outline for vertical text, or None if the horizontal glyph serves for both."""
    outline, (center_x, center_y) = glyph.outline, EM_CENTER
    min_corner, max_corner = outline.points.min(axis=0), outline.points.max(axis=0)
    dx, dy = (center_x, center_y) - (min_corner + max_corner) / 2
    rotation = Transform(0, -1, 1, 0, center_x - center_y, center_y + glyph.advance / 2)
    # A narrow glyph belongs to Latin text, which the layout engine rotates as a run.
    if glyph.advance < 0.8 * EM:
        return None
    if char in _ROTATED or char in _QUOTES:
        return outline.transformed(rotation)
    if char in _ROTATED_AND_MIRRORED:
        pen = OutlinePen()
        mirror = Transform(-1, 0, 0, 1, EM, 0)
        outline.transformed(mirror.transform(rotation)).draw(ReverseContourPen(pen))
        return pen.to_outline()
    if char in _SMALL_KANA:
        shift = ((EM, EM_TOP) - max_corner).clip(0, _MAX_SMALL_KANA_SHIFT)
        return outline.transformed(Offset(*shift))
    if dx < _MIN_CENTER_OFFSET:
        return None
    return outline.transformed(Offset(2 * dx, 2 * dy if char in _COMMAS_AND_PERIODS else 0))
