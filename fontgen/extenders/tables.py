"""Appends glyphs to a compiled font and updates every table that depends on the glyph set."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from fontTools import unicodedata
from fontTools.ttLib import TTFont
from fontTools.ttLib.tables.O_S_2f_2 import calcCodePageRanges, intersectUnicodeRanges

from fontgen.assembly.cmap import build_unicode_subtables
from fontgen.assembly.packing import BoundingBox
from fontgen.assembly.vertical import VERTICAL_SUFFIX
from fontgen.extenders.base import Additions
from fontgen.extenders.coverage import CJK_CODE_PAGES, extend_script_tags
from fontgen.extenders.layout import add_kerning, add_vertical_substitutions
from fontgen.extenders.outlines import allocate_glyph_names, append_cff, append_glyf
from fontgen.licences import append_notices
from fontgen.names import get_glyph_name

_PER_GLYPH_TABLES = ("hmtx", "vmtx", "cmap", "post", "hdmx", "LTSH", "TSI1", "TSI3", "TSI5")
_MAX_POST_FORMAT_2_GLYPHS = 0xFFFF - 258
"""Name indices have 16 bits, and the first 258 are the standard Macintosh names."""
_COPYRIGHT_NAME_ID, _LICENCE_NAME_ID = 0, 13


@dataclass(frozen=True)
class VerticalMetrics:
    """The advance height and the y of the vertical origin, in the extended font's own units."""

    advance: int
    origin: int


def extend_font(
    font: TTFont, additions: Additions, vertical: VerticalMetrics, region: int | None
) -> None:
    """Apply `additions` to `font` in place. Every new glyph gets the `vertical` metrics.

    `region` is the CJK code page bit to set if the font declares no code page at all.
    """
    old_glyph_order = font.getGlyphOrder()[:]
    # These tables must be decompiled before the glyph count changes.
    for tag in filter(font.has_key, _PER_GLYPH_TABLES):
        font[tag]
    names = allocate_glyph_names(
        font,
        [get_glyph_name(glyph.char) for glyph in additions.glyphs]
        + [get_glyph_name(glyph.char) + VERTICAL_SUFFIX for glyph in additions.vertical_forms],
    )
    glyphs = dict(zip(names, [*additions.glyphs, *additions.vertical_forms], strict=True))
    encoded_names, form_names = names[: len(additions.glyphs)], names[len(additions.glyphs) :]
    font.setGlyphOrder([*old_glyph_order, *glyphs])
    boxes = append_cff(font, glyphs) if "CFF " in font else append_glyf(font, glyphs)
    advances = {name: glyph.advance for name, glyph in glyphs.items()}
    _add_metrics(font, advances, boxes, vertical)
    _add_device_metrics(font, advances)
    _extend_clipping_metrics(font, [box for box in boxes.values() if box])
    _add_os2_coverage(font, additions, region)
    _add_script_tags(font, additions)
    _add_cmap_entries(font, {ord(glyphs[name].char): name for name in encoded_names})
    _add_layout(font, additions, {glyphs[name].char: name for name in form_names})
    _append_name_text(font, _COPYRIGHT_NAME_ID, additions.notices)
    _append_name_text(font, _LICENCE_NAME_ID, [additions.licence])
    if "post" in font and font["post"].formatType not in (2, 3):
        font["post"].formatType, font["post"].extraNames, font["post"].mapping = 2, [], {}
    if "post" in font and len(old_glyph_order) + len(glyphs) > _MAX_POST_FORMAT_2_GLYPHS:
        font["post"].formatType = 3
    if "DSIG" in font:
        del font["DSIG"]


def _add_metrics(
    font: TTFont,
    advances: Mapping[str, int],
    boxes: Mapping[str, BoundingBox | None],
    vertical: VerticalMetrics,
) -> None:
    for name, advance in advances.items():
        left, bottom, right, top = boxes[name] or (0, 0, 0, 0)
        font["hmtx"][name] = advance, left
        _update_minima(font["head"], xMin=left, yMin=bottom)
        _update_maxima(font["head"], xMax=right, yMax=top)
        _update_minima(font["hhea"], minLeftSideBearing=left, minRightSideBearing=advance - right)
        _update_maxima(font["hhea"], advanceWidthMax=advance, xMaxExtent=right)
        if "vmtx" in font:
            top_bearing, extent = vertical.origin - top, vertical.origin - bottom
            font["vmtx"][name] = vertical.advance, top_bearing
            _update_minima(
                font["vhea"],
                minTopSideBearing=top_bearing,
                minBottomSideBearing=vertical.advance - extent,
            )
            _update_maxima(font["vhea"], advanceHeightMax=vertical.advance, yMaxExtent=extent)


def _add_device_metrics(font: TTFont, advances: Mapping[str, int]) -> None:
    """The new glyphs have no hints, so their advances scale linearly at every size."""
    if "LTSH" in font:
        font["LTSH"].yPels.update(dict.fromkeys(advances, 1))
    if "hdmx" in font:
        units_per_em, widths_by_ppem = font["head"].unitsPerEm, font["hdmx"].hdmx
        for ppem, widths in widths_by_ppem.items():
            added = {
                name: min(255, int(advance * ppem / units_per_em + 0.5))
                for name, advance in advances.items()
            }
            widths_by_ppem[ppem] = {**widths, **added}


def _extend_clipping_metrics(font: TTFont, boxes: Sequence[BoundingBox]) -> None:
    """Windows clips ink to the OS/2 win metrics, or to VDMX at the sizes that it lists."""
    y_min, y_max = min([0, *(box[1] for box in boxes)]), max([0, *(box[3] for box in boxes)])
    if "OS/2" in font:
        _update_maxima(font["OS/2"], usWinAscent=y_max, usWinDescent=-y_min)
    for group in font["VDMX"].groups if "VDMX" in font else ():
        for ppem, (top, bottom) in group.items():
            scale = ppem / font["head"].unitsPerEm
            group[ppem] = max(top, math.ceil(y_max * scale)), min(bottom, math.floor(y_min * scale))


def _add_layout(font: TTFont, additions: Additions, form_names: Mapping[str, str]) -> None:
    """`form_names` has the glyph name of each character's vertical form."""
    names = font.getBestCmap()
    if form_names:
        substitutions = {names[ord(char)]: name for char, name in form_names.items()}
        add_vertical_substitutions(font, substitutions, ("hang", "hani", "kana"))
    if additions.kerning:
        kerning = {
            (names[ord(left)], names[ord(right)]): value
            for (left, right), value in additions.kerning.items()
        }
        scripts = set(map(unicodedata.script, set().union(*additions.kerning)))
        add_kerning(font, kerning, set().union(*map(unicodedata.ot_tags_from_script, scripts)))


def _add_script_tags(font: TTFont, additions: Additions) -> None:
    data = font["meta"].data if "meta" in font else {}
    old_tags = {key: data[key].split(",") for key in ("dlng", "slng") if key in data}
    for key, tags in extend_script_tags(old_tags, additions.code_pages).items():
        data[key] = ",".join(filter(None, tags))


def _add_cmap_entries(font: TTFont, added: Mapping[int, str]) -> None:
    cmap, mapping, other_subtables = font["cmap"], {}, []
    for subtable in cmap.tables:
        if subtable.isUnicode() and not subtable.isSymbol() and subtable.format != 14:
            mapping.update(subtable.cmap)
        else:
            other_subtables.append(subtable)
    glyph_ids = font.getReverseGlyphMap()
    mapping = {
        code: name for code, name in (mapping | font.getBestCmap()).items() if name in glyph_ids
    }
    cmap.tables = other_subtables + build_unicode_subtables({**mapping, **added}, glyph_ids)


def _add_os2_coverage(font: TTFont, additions: Additions, region: int | None) -> None:
    if "OS/2" not in font:
        return
    table = font["OS/2"]
    range_bits = intersectUnicodeRanges(ord(glyph.char) for glyph in additions.glyphs)
    for bit in range_bits:
        _set_bit(table, f"ulUnicodeRange{bit // 32 + 1}", bit % 32)
    code_pages = set(additions.code_pages)
    if code_pages and not table.getCodePageRanges():
        # With any bit set, applications stop inferring the font's own code pages from its cmap.
        code_pages |= calcCodePageRanges(set(font.getBestCmap())).difference(CJK_CODE_PAGES)
        code_pages |= {region} if region else set()
        table.version, table.ulCodePageRange1, table.ulCodePageRange2 = table.version or 1, 0, 0
    for bit in code_pages:
        _set_bit(table, f"ulCodePageRange{bit // 32 + 1}", bit % 32)


def _append_name_text(font: TTFont, name_id: int, notices: Sequence[str]) -> None:
    """Append to Unicode name records only: legacy encodings cannot represent every notice."""
    table = font["name"]
    records = [record for record in table.names if record.nameID == name_id and record.isUnicode()]
    for record in records:
        record.string = append_notices(record.toUnicode("replace"), notices)
    if not records and any(notices):
        table.setName(append_notices(table.getDebugName(name_id), notices), name_id, 3, 1, 0x409)


def _set_bit(table: Any, field: str, bit: int) -> None:
    setattr(table, field, getattr(table, field) | 1 << bit)


def _update_minima(table: Any, **values: int) -> None:
    for field, value in values.items():
        setattr(table, field, min(value, getattr(table, field)))


def _update_maxima(table: Any, **values: int) -> None:
    for field, value in values.items():
        setattr(table, field, max(value, getattr(table, field)))
