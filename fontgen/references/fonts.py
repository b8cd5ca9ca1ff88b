"""Style references and key glyphs from an existing font."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
from fontTools.misc.transform import Offset, Transform

from fontgen.charsets import get_charset, get_script
from fontgen.em import EM_CENTER
from fontgen.errors import InputError, format_chars
from fontgen.images.naming import parse_ref_text
from fontgen.outlines.outline import Outline
from fontgen.raster.rasterizer import rasterize_em_box
from fontgen.references.load import MAX_REFERENCES, Reference
from fontgen.sources.face import Face

MAX_FONT_REFERENCES = 500
"""The number of glyphs that the model analyzes."""
MIN_FONT_REFERENCES = 4
MAX_KEY_GLYPHS = 5_000
"""The number of glyphs per script whose outlines are reused."""
_KEY_GLYPHS_PER_REQUESTED_CHAR = 10
"""Beyond `MAX_FONT_REFERENCES`. A few new characters do not justify indexing a large font."""
_REFERENCE_RESOLUTION = 256


def select_reference_chars(
    has_glyph: Callable[[str], bool], ref_text: str, requested_chars: str, font_name: str
) -> str:
    """Return the characters of `ref_text`, or if it has none, a sample of the font's letters.

    The sample is from a single script: among those with at least `MIN_FONT_REFERENCES` letters,
    the most frequent in `requested_chars`. `font_name` is for error messages.
    """
    if ref_chars := "".join(dict.fromkeys(parse_ref_text(ref_text))):
        if len(ref_chars) > MAX_REFERENCES:
            raise InputError(
                f"--ref-text has {len(ref_chars):,} characters, which exceeds the limit of "
                f"{MAX_REFERENCES}. Use fewer characters."
            )
        if missing_chars := [char for char in ref_chars if not has_glyph(char)]:
            raise InputError(f"{font_name} lacks {format_chars(missing_chars)}. Change --ref-text.")
        return ref_chars
    common_chars = get_charset("gb2312") + get_charset("ksx1001") + get_charset("ascii")
    font_letters = [
        char
        for char in common_chars
        if char.isalpha() and get_script(char) != "other" and has_glyph(char)
    ]
    if not font_letters:
        raise InputError(
            f"{font_name} has no common letters. Select its reference glyphs with --ref-text."
        )
    font_counts = Counter(map(get_script, font_letters))
    requested_counts = Counter(map(get_script, requested_chars))
    selected_script = max(
        font_counts,
        key=lambda script: (
            font_counts[script] >= MIN_FONT_REFERENCES,
            requested_counts[script],
            font_counts[script],
        ),
    )
    letters = [char for char in font_letters if get_script(char) == selected_script]
    return _sample_evenly(letters, MAX_FONT_REFERENCES)


def select_key_chars(
    font_chars: Iterable[str], ref_text: str, reference_chars: str, requested_chars: str
) -> str:
    """Return the characters of the key glyphs: `reference_chars`, and more of `font_chars`.

    Those are the letters of the scripts of `requested_chars`, unless `ref_text` limits the choice.
    """
    if parse_ref_text(ref_text):
        return reference_chars
    key_chars, letters = reference_chars, defaultdict(list)
    for char in sorted(filter(str.isalpha, font_chars)):
        letters[get_script(char)].append(char)
    for script, count in Counter(map(get_script, requested_chars)).items():
        if script != "other":
            limit = MAX_FONT_REFERENCES + _KEY_GLYPHS_PER_REQUESTED_CHAR * count
            key_chars += _sample_evenly(letters[script], min(limit, MAX_KEY_GLYPHS))
    return "".join(dict.fromkeys(key_chars))


def read_key_outlines(
    font: Face, ref_text: str, reference_chars: str, requested_chars: str
) -> dict[str, Outline]:
    """Return the outlines of `select_key_chars`, positioned as those of `reference_chars` are."""
    font_chars = filter(font.has_glyph, filter(str.isalpha, map(chr, range(0x10000))))
    chars = select_key_chars(font_chars, ref_text, reference_chars, requested_chars)
    outlines = {char: font.get_outline(char) for char in chars}
    translation = _compute_centering(outlines[char] for char in reference_chars)
    return {char: outline.transformed(translation) for char, outline in outlines.items()}


def rasterize_references(outlines: Mapping[str, Outline]) -> list[Reference]:
    """Return a reference for each character's outline, which is positioned in fontgen's em box."""
    return [
        Reference(char, char, rasterize_em_box(outline, _REFERENCE_RESOLUTION), "em-box")
        for char, outline in outlines.items()
    ]


def center_outlines(outlines: Mapping[str, Outline]) -> dict[str, Outline]:
    """Translate all outlines by one offset, so that their median center is `EM_CENTER`.

    Fonts differ in where they position the em box relative to the baseline.
    """
    translation = _compute_centering(outlines.values())
    return {char: outline.transformed(translation) for char, outline in outlines.items()}


def _compute_centering(outlines: Iterable[Outline]) -> Transform:
    """Return a translation by whole units, which keeps the designer's points on the grid."""
    centers = [(outline.points.min(0) + outline.points.max(0)) / 2 for outline in outlines]
    return Offset(*np.round(EM_CENTER - np.median(centers, axis=0)))


def _sample_evenly(chars: Sequence[str], max_count: int) -> str:
    count = min(len(chars), max_count)
    return "".join(chars[index * len(chars) // count] for index in range(count))
