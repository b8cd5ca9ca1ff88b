"""Extraction of a source font's kerning by shaping every pair, which covers all lookup types."""

import io
from collections.abc import Iterable, Sequence
from pathlib import Path

import uharfbuzz as hb
from fontTools import unicodedata
from fontTools.ttLib import TTFont
from fontTools.ttLib.sfnt import SFNTWriter

from fontgen.em import EM

_KERNED_SCRIPTS = ("Latn", "Grek", "Cyrl")
_COMMON_SCRIPT = "Zyyy"
_PAIR_SEPARATOR = 0x0A
"""No font kerns a line feed, and the shaper does not skip it as it does a joiner."""
_SHAPING_TABLES = ("head", "maxp", "cmap", "hhea", "hmtx", "GDEF", "GPOS", "kern", "fvar", "avar")
"""GSUB is omitted, so that no ligature replaces a pair."""


def read_kerning(source: Path, chars: Iterable[str]) -> dict[tuple[str, str], int]:
    """Return the kerning of Latin, Greek and Cyrillic letters and punctuation, scaled to `EM`.

    `source` must be a file that `Face` can load. For a collection, the first member is read.
    """
    font = _load_harfbuzz_font(source)
    chars_by_script: dict[str, list[str]] = {
        script: [] for script in (*_KERNED_SCRIPTS, _COMMON_SCRIPT)
    }
    for char in sorted(set(chars)):
        if is_kernable(char) and font.get_nominal_glyph(ord(char)):
            chars_by_script.get(unicodedata.script(char), []).append(char)
    kerning: dict[tuple[str, str], int] = {}
    for script in _KERNED_SCRIPTS:
        if chars_by_script[script]:
            script_chars = chars_by_script[script] + chars_by_script[_COMMON_SCRIPT]
            kerning = _measure_kerning(font, script, script_chars) | kerning
    return kerning


def is_kernable(char: str) -> bool:
    """Exclude symbols and East Asian forms, because the pair count grows quadratically."""
    is_in_range = char < "\u0250" or "\u0370" <= char < "\u0530" or "\u2010" <= char <= "\u203a"
    return is_in_range and char.isprintable()


def _load_harfbuzz_font(path: Path) -> hb.Font:
    # HarfBuzz cannot read WOFF. Copying individual tables also avoids reading the outlines.
    sfnt_stream = io.BytesIO()
    with TTFont(path, fontNumber=0, lazy=True) as source_font:
        tags = [tag for tag in _SHAPING_TABLES if tag in source_font]
        writer = SFNTWriter(sfnt_stream, len(tags))
        for tag in tags:
            writer[tag] = source_font.reader[tag]
        writer.close()
    font = hb.Font(hb.Face(hb.Blob(sfnt_stream.getvalue())))
    font.scale = (EM, EM)
    font.set_variations({"wght": 400})
    return font


def _measure_kerning(
    font: hb.Font, script: str, chars: Sequence[str]
) -> dict[tuple[str, str], int]:
    """Return each pair's advance with `kern` enabled minus its advance without, where nonzero."""
    pairs = [(left, right) for left in chars for right in chars]
    code_points = [
        code_point
        for left, right in pairs
        for code_point in (ord(left), ord(right), _PAIR_SEPARATOR)
    ]
    adjustments = [0] * len(pairs)
    for sign, is_kerning_enabled in ((1, True), (-1, False)):
        buffer = hb.Buffer()
        buffer.add_codepoints(code_points)
        buffer.direction, buffer.script, buffer.language = "ltr", script, "und"
        hb.shape(font, buffer, {"kern": is_kerning_enabled})
        for info, position in zip(buffer.glyph_infos, buffer.glyph_positions, strict=True):
            adjustments[info.cluster // 3] += sign * position.x_advance
    return {pair: value for pair, value in zip(pairs, adjustments, strict=True) if value}
