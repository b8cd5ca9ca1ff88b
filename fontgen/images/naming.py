"""Assignment of characters to images, from `--ref-text` or from file names."""

import re
import sys
from collections.abc import Sequence
from pathlib import Path

from fontgen.charlists import normalize_text
from fontgen.charsets import get_script
from fontgen.codepoints import has_code_point
from fontgen.errors import InputError

# The `u` prefix requires a decimal digit, or `uface.png` would be U+FACE.
_CODE_POINT_PATTERN = re.compile(r"(?:uni|u\+|u(?=.*[0-9]))([0-9a-f]{4,6})", re.IGNORECASE)
_ORDINAL_SEQUENCES = ("一二三四五六七八九十", "甲乙丙丁戊己庚辛壬癸")


def parse_char_from_filename(path: Path) -> str | None:
    """Return the character that a file name such as `uni6C38.png` or `永.png` specifies.

    `u20BB7.png` and `U+6C38.png` also specify one. `a.png` and `①.png` give None.
    """
    if match := _CODE_POINT_PATTERN.fullmatch(path.stem):
        code_point = int(match[1], 16)
        if code_point > sys.maxunicode or 0xD800 <= code_point <= 0xDFFF:
            return None
        return normalize_text(chr(code_point)) or None
    # Bytes that the locale could not decode arrive as surrogates; decode them as UTF-8.
    stem = path.stem.encode("utf-8", "surrogateescape").decode("utf-8", "replace")
    char = normalize_text(stem)
    if len(char) != 1 or char == "\ufffd":
        return None
    script = get_script(char)
    return None if script == "latin" or (script == "other" and char.isalnum()) else char


def parse_ref_text(text: str) -> str:
    """Return the characters of `--ref-text`, without the spaces or commas that separate them."""
    if has_code_point(text):
        raise InputError("--ref-text takes characters, not code points. Write 永 for U+6C38.")
    chars = "".join(normalize_text(text).split())
    return chars[::2] if len(chars) > 2 and set(chars[1::2]) <= set(",，、") else chars


def assign_chars_to_images(paths: Sequence[Path], chars: str) -> list[str | None]:
    """Return a character or None for each image: from `chars`, or else from its file name."""
    filename_chars = [parse_char_from_filename(path) for path in paths]
    if chars:
        # File names take precedence if they are a permutation of `chars`, because a directory of
        # 永.png and 和.png is not necessarily listed in the order of `chars`.
        is_permutation = sorted(filter(None, filename_chars)) == sorted(chars)
        return filename_chars if is_permutation else list(chars)
    # Ambiguous names are ignored: a wrong character maps a glyph to the wrong code point, whereas
    # an unlabeled image still contributes its style.
    stems = {path.stem for path in paths}
    if len(stems) > 2 and any(stems == set(series[: len(stems)]) for series in _ORDINAL_SEQUENCES):
        return [None] * len(paths)
    numbered_prefixes = {stem[0] for stem in stems if re.fullmatch(r".[\W_]*\d+\W*", stem)}
    return [
        None if path.stem in numbered_prefixes else char
        for path, char in zip(paths, filename_chars, strict=True)
    ]
