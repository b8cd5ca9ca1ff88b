"""Checks of a finished font file, whether or not fontgen generated it."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf
from pathlib import Path

from fontTools.ttLib import TTFont

from fontgen.charsets import get_script
from fontgen.checks.alignment import flag_font_misalignments
from fontgen.checks.comparison import compare_script
from fontgen.checks.contours import detect_contour_defects
from fontgen.checks.stroke_weight import flag_weight_outliers
from fontgen.em import EM
from fontgen.errors import InputError
from fontgen.font import MAX_MENU_NAME_LENGTH, Font, FontInfo, sanitize_name, validate_char_count
from fontgen.glyph import Finding, Glyph
from fontgen.licences import AssetProvenance
from fontgen.sources.face import Face
from fontgen.sources.font_set import SourceFontSet

_MAX_SPECK_FRACTION = 0.1
"""Specks in a larger fraction of the glyphs are a texture of the design, such as dry brush."""
_INVISIBLE_NAME_PARTS = (
    "FILLER",
    "BLANK",
    "VARIATION SELECTOR",
    "JOINER",
    "INHERENT",
    "FILL SPACE",
)
"""Substrings of the Unicode names of characters that are blank by design."""


@dataclass(frozen=True)
class CheckedFont:
    """A finished font, with the findings of every check."""

    font: Font
    """Every mapped glyph except those in `blank_chars`. Each glyph carries its findings."""
    sources: list[AssetProvenance]
    """The sources used for stroke comparison. Scripts that none lists were not compared."""
    blank_chars: dict[str, str]
    """Visible characters that are mapped to a blank glyph, each with a reason for the report."""


def check_font(path: Path, sources: Sequence[Path] = ()) -> CheckedFont:
    """Check every mapped glyph of the font at `path`.

    Strokes are compared with the fonts in `sources`, or with the bundled sources if it is empty.
    """
    face, source_fonts = Face(path), SourceFontSet.open(sources)
    info, chars, descent, ascent = _read_tables(path, face.family)
    validate_char_count(len(chars))
    mapped_glyphs = [
        Glyph(char, face.get_outline(char), round(face.get_advance(char)), "copied")
        for char in chars
    ]
    blank_chars = {
        glyph.char: "is mapped to a blank glyph"
        for glyph in mapped_glyphs
        if _is_unexpectedly_blank(glyph)
    }
    nonblank_glyphs = [glyph for glyph in mapped_glyphs if glyph.outline]

    findings_by_char = _collect_contour_findings(nonblank_glyphs, descent, ascent)
    scripts_by_source = defaultdict(list)
    for script in ("hanzi", "kana", "hangul", "latin"):
        letters = "".join(
            glyph.char
            for glyph in nonblank_glyphs
            if glyph.char.isalnum() and get_script(glyph.char) == script
        )
        if comparison := compare_script(face, letters, source_fonts):
            scripts_by_source[comparison[0]].append(script)
            for char, stroke_findings in comparison[1].items():
                kinds = {finding.kind for finding in findings_by_char[char]}
                findings_by_char[char] += [f for f in stroke_findings if f.kind not in kinds]

    glyphs = [
        replace(glyph, findings=tuple(findings_by_char.get(glyph.char, ())))
        for glyph in mapped_glyphs
        if glyph.char not in blank_chars
    ]
    return CheckedFont(
        Font(info, flag_weight_outliers(flag_font_misalignments(glyphs))),
        sources=[source.get_provenance(scripts) for source, scripts in scripts_by_source.items()],
        blank_chars=blank_chars,
    )


def get_mapped_chars(font: TTFont) -> str:
    """Return the characters in the Unicode cmap of `font`, in code point order."""
    return "".join(map(chr, sorted(font.getBestCmap() or ())))


def _read_tables(path: Path, family: str) -> tuple[FontInfo, str, float, float]:
    """Return the font's info, its mapped characters, and its Windows clipping bounds.

    The bounds are the minimum and maximum y, scaled to `EM`, and infinite if the font sets none.
    """
    try:
        with TTFont(path, fontNumber=0, lazy=True) as font:
            chars, os2_table = get_mapped_chars(font), font.get("OS/2")
            scale = EM / font["head"].unitsPerEm
            style, version = font["name"].getBestSubFamilyName(), font["head"].fontRevision
    except Exception as error:  # fontTools raises many exception types for a damaged table.
        raise InputError(f"Font {path} has a damaged table. Specify an intact font.") from error
    if not chars:
        raise InputError(f"Font {path} has no Unicode character map. Specify a Unicode font.")
    style = sanitize_name(style or "", MAX_MENU_NAME_LENGTH // 3) or "Regular"
    family = sanitize_name(family, MAX_MENU_NAME_LENGTH - len(style) - 1) or "Untitled"
    info = FontInfo(family=family, style=style, version=f"{min(abs(version), 9999):.3f}")
    if os2_table is None or not os2_table.usWinAscent:
        return info, chars, -inf, inf
    return info, chars, -os2_table.usWinDescent * scale, os2_table.usWinAscent * scale


def _is_unexpectedly_blank(glyph: Glyph) -> bool:
    if glyph.outline or unicodedata.category(glyph.char)[0] in "CZ":
        return False
    return not any(
        name_part in unicodedata.name(glyph.char, "") for name_part in _INVISIBLE_NAME_PARTS
    )


def _collect_contour_findings(
    glyphs: list[Glyph], descent: float, ascent: float
) -> dict[str, list[Finding]]:
    """Return the contour findings by character, without specks if they are a texture."""
    findings_by_char = {
        glyph.char: list(detect_contour_defects(glyph, descent, ascent)) for glyph in glyphs
    }
    speck_count = sum(f.kind == "speck" for findings in findings_by_char.values() for f in findings)
    if speck_count <= max(5, _MAX_SPECK_FRACTION * len(glyphs)):
        return findings_by_char
    return {
        char: [f for f in findings if f.kind != "speck"]
        for char, findings in findings_by_char.items()
    }
