"""Compiles a `UfoSource` to TTF or OTF data.

ufo2ft builds the tables from the UFO's info, kerning, anchors and features, so that whatever a
designer sets there takes effect. The outlines bypass it, since it needs seconds to encode them.
"""

import io
from collections.abc import Mapping
from typing import Any

from fontTools.feaLib.error import FeatureLibError
from ufo2ft.errors import Error as Ufo2ftError
from ufo2ft.featureCompiler import FeatureCompiler
from ufo2ft.fontInfoData import getAttrWithFallback
from ufo2ft.instructionCompiler import InstructionCompiler
from ufo2ft.outlineCompiler import (
    BaseOutlineCompiler,
    BoundingBox,
    OutlineOTFCompiler,
    OutlineTTFCompiler,
)

from fontgen.assembly.charstrings import pack_charstrings
from fontgen.assembly.cmap import build_unicode_subtables
from fontgen.assembly.glyf import create_raw_table, pack_glyphs, write_glyf_and_loca
from fontgen.assembly.ufo_source import UfoSource
from fontgen.errors import InputError
from fontgen.font import MAX_GLYPHS
from fontgen.names import build_postscript_name

MAX_CFF_NAMES = 64_000
"""CFF string IDs end at 64,999, and several hundred are reserved for standard strings."""
MAX_POST_NAMES = 32_000
"""Older parsers read the post table's name indices as signed integers."""
_DROPOUT_CONTROL = bytes.fromhex("b801ff85b0048d")
"""PUSHW 511, SCANCTRL, PUSHB 4, SCANTYPE: keeps thin strokes of an unhinted font visible."""


def compile_ttf(source: UfoSource) -> bytes:
    return _compile_sfnt(source, _TrueTypeCompiler, pack_glyphs(source.outlines))


def compile_otf(source: UfoSource) -> bytes:
    if len(source.outlines) > MAX_CFF_NAMES:
        raise InputError(
            f"The font has {len(source.outlines):,} glyphs, but an OTF is limited to "
            f"{MAX_CFF_NAMES:,}. Write a TTF instead."
        )
    # Where the encoder splits a run of operators depends on the glyphs that precede it.
    outlines = dict(sorted(source.outlines.items()))
    return _compile_sfnt(source, _CffCompiler, pack_charstrings(outlines))


def _compile_sfnt(
    source: UfoSource, compiler_class: type["_PackedOutlineCompiler"], packed: Mapping[str, Any]
) -> bytes:
    if len(packed) > MAX_GLYPHS:
        raise InputError(
            f"The font has {len(packed):,} glyphs, but the limit is {MAX_GLYPHS:,}. Remove glyphs."
        )
    ufo = source.ufo
    glyphs = {name: ufo[name] for name in packed}
    try:
        font = compiler_class(ufo, glyphs, packed).compile()
        _QuietFeatureCompiler(ufo, font, glyphs).compile()
    except (FeatureLibError, Ufo2ftError, ValueError) as error:
        cause = " ".join(str(error).split())
        raise InputError(
            f"{ufo.path or source.family!s} does not compile: {cause}. Correct the UFO."
        ) from error
    font.recalcBBoxes = False
    buffer = io.BytesIO()
    font.save(buffer)
    return buffer.getvalue()


class _QuietFeatureCompiler(FeatureCompiler):
    def _write_temporary_feature_file(self, features: str) -> None:
        """Do nothing: after an error, ufo2ft would log it again and leave a temporary file."""


class _PackedOutlineCompiler(BaseOutlineCompiler):
    """Takes encoded outlines from `packed`. ufo2ft dictates the method names."""

    def __init__(self, ufo: Any, glyphs: dict[str, Any], packed: Mapping[str, Any]) -> None:
        super().__init__(ufo, glyphs)
        self.packed = packed

    def makeGlyphsBoundingBoxes(self) -> dict[str, BoundingBox | None]:
        return {
            name: glyph.bounds and BoundingBox(*glyph.bounds) for name, glyph in self.packed.items()
        }

    def setupTable_name(self) -> None:
        info = self.ufo.info
        if not (info.postscriptFontName and info.postscriptFontName.isascii()):
            # ufo2ft would replace each hanzi with a question mark.
            info.postscriptFontName = build_postscript_name(
                getAttrWithFallback(info, "openTypeNamePreferredFamilyName"),
                getAttrWithFallback(info, "openTypeNamePreferredSubfamilyName"),
            )
        super().setupTable_name()

    def setupTable_cmap(self) -> None:
        super().setupTable_cmap()
        cmap = self.otf["cmap"]
        variation_subtables = [table for table in cmap.tables if table.format == 14]
        mapping, glyph_ids = self.unicodeToGlyphNameMapping, self.otf.getReverseGlyphMap()
        cmap.tables = build_unicode_subtables(mapping, glyph_ids) + variation_subtables

    def setupTable_OS2(self) -> None:
        super().setupTable_OS2()
        # Windows clips glyphs to these metrics, so they default to the font's bounding box.
        table, info = self.otf["OS/2"], self.ufo.info
        _, y_min, _, y_max = self.fontBoundingBox
        table.usWinAscent = info.openTypeOS2WinAscent or max(y_max, 0)
        table.usWinDescent = info.openTypeOS2WinDescent or max(-y_min, 0)


class _TrueTypeCompiler(_PackedOutlineCompiler, OutlineTTFCompiler):
    def setupTable_post(self) -> None:
        super().setupTable_post()
        if len(self.glyphOrder) > MAX_POST_NAMES or not "".join(self.glyphOrder).isascii():
            self.otf["post"].formatType = 3.0

    def setupTable_glyf(self) -> None:
        write_glyf_and_loca(self.otf, [self.packed[name] for name in self.glyphOrder])
        maxp = self.otf["maxp"]
        maxp.maxCompositePoints = maxp.maxCompositeContours = 0
        maxp.maxStackElements = 1

    def setupOtherTables(self) -> None:
        self.setupTable_glyf()
        InstructionCompiler(self.ufo, self.otf).setupTable_gasp()
        self.otf["prep"] = create_raw_table("prep", _DROPOUT_CONTROL)


class _CffCompiler(_PackedOutlineCompiler, OutlineOTFCompiler):
    def compileGlyphs(self) -> dict[str, Any]:
        widths = self.getDefaultAndNominalWidths()
        return {
            name: glyph.to_charstring(self.otf["hmtx"][name][0], *widths)
            for name, glyph in self.packed.items()
        }

    def setupTable_CFF(self) -> None:
        super().setupTable_CFF()
        cff = self.otf["CFF "].cff
        top_dict = cff.topDictIndex[0]
        # CFF strings are ASCII. Applications read the Unicode names from the name table.
        if not (top_dict.FullName + top_dict.FamilyName).isascii():
            top_dict.FullName = cff.fontNames[0]
            top_dict.FamilyName = cff.fontNames[0].partition("-")[0]
        if not "".join(self.glyphOrder).isascii():
            raise ValueError("an OTF's glyph names must be ASCII")
