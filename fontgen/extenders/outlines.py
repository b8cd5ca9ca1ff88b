"""Appends glyphs to a font's glyf or CFF table without decoding the existing ones."""

from collections.abc import Mapping, Sequence
from itertools import count, islice

import numpy as np
from fontTools.cffLib import TopDict
from fontTools.misc.arrayTools import unionRect
from fontTools.ttLib import TTFont

from fontgen.assembly.charstrings import pack_charstrings
from fontgen.assembly.glyf import pack_glyphs, write_glyf_and_loca
from fontgen.assembly.packing import BoundingBox
from fontgen.assembly.sfnt import MAX_CFF_NAMES
from fontgen.errors import InputError
from fontgen.extenders.base import find_unused_name
from fontgen.glyph import Glyph


def allocate_glyph_names(font: TTFont, preferred_names: Sequence[str]) -> list[str]:
    """Return a name that `font` does not use yet for each of `preferred_names`."""
    existing_names = set(font.getGlyphOrder())
    if "CFF " in font and _is_cid_keyed(_get_top_dict(font)):
        # fontTools derives a glyph's CID from its name.
        names = (f"cid{cid:05d}" for cid in count(1))
        unused_names = (name for name in names if name not in existing_names)
        return list(islice(unused_names, len(preferred_names)))
    glyph_count = len(existing_names) + len(preferred_names)
    if "CFF " in font and glyph_count > MAX_CFF_NAMES:
        raise InputError(
            f"The extended OTF would have {glyph_count:,} glyphs, but a name-keyed CFF table is "
            f"limited to {MAX_CFF_NAMES:,}. Request fewer characters."
        )
    return [find_unused_name(name, existing_names) for name in preferred_names]


def append_glyf(font: TTFont, glyphs: Mapping[str, Glyph]) -> dict[str, BoundingBox | None]:
    """Append `glyphs` to the glyf table, and return their bounds by name."""
    packed = pack_glyphs({name: glyph.outline for name, glyph in glyphs.items()})
    write_glyf_and_loca(font, packed.values())
    return {name: glyph.bounds for name, glyph in packed.items()}


def append_cff(font: TTFont, glyphs: Mapping[str, Glyph]) -> dict[str, BoundingBox | None]:
    """Append `glyphs` to the CFF table, and return their bounds by name."""
    top_dict = _get_top_dict(font)
    charstrings = top_dict.CharStrings
    packed = pack_charstrings({name: glyph.outline for name, glyph in glyphs.items()})
    if _is_cid_keyed(top_dict):
        # The Font DICT with the most glyphs is the one for ideographs.
        fd_index = int(np.bincount(top_dict.FDSelect.gidArray).argmax())
        private_dict = top_dict.FDArray[fd_index].Private
        top_dict.FDSelect.gidArray.extend([fd_index] * len(packed))
        top_dict.CIDCount = max([top_dict.CIDCount, *(int(name[3:]) + 1 for name in packed)])
        # In a registered collection, such as Adobe-Japan1, the new CIDs mean other characters.
        top_dict.ROS = ("Adobe", "Identity", 0)
    else:
        private_dict = top_dict.Private
    for name, packed_glyph in packed.items():
        charstring = packed_glyph.to_charstring(
            glyphs[name].advance, private_dict.defaultWidthX, private_dict.nominalWidthX
        )
        charstring.private, charstring.globalSubrs = private_dict, top_dict.GlobalSubrs
        charstrings.charStrings[name] = len(charstrings.charStringsIndex)
        charstrings.charStringsIndex.append(charstring)
        if packed_glyph.bounds:
            top_dict.FontBBox = list(unionRect(top_dict.FontBBox, packed_glyph.bounds))
    top_dict.charset = [*top_dict.charset, *packed]
    top_dict.numGlyphs = len(top_dict.charset)
    return {name: glyph.bounds for name, glyph in packed.items()}


def _get_top_dict(font: TTFont) -> TopDict:
    return font["CFF "].cff.topDictIndex[0]


def _is_cid_keyed(top_dict: TopDict) -> bool:
    return hasattr(top_dict, "ROS")
