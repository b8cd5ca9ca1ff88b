"""The named character sets, and selection of the repertoire that a font must cover."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

from fontgen.charlists import parse_chars, read_char_list
from fontgen.codepoints import MAX_CHARS
from fontgen.errors import InputError

Script = Literal["hanzi", "kana", "hangul", "latin", "other"]

# Bits of ulCodePageRange1 in the OS/2 table.
LATIN_1 = 0
CYRILLIC = 2
JAPANESE = 17
SIMPLIFIED_CHINESE = 18
KOREAN = 19
TRADITIONAL_CHINESE = 20


@dataclass(frozen=True)
class Repertoire:
    chars: str
    """Unique characters, in code point order."""
    code_pages: frozenset[int]
    """OS/2 code page bits of the requested sets: the kana in GB2312 do not set `JAPANESE`."""


def _list_char_range(first: int, last: int) -> str:
    """Return the characters from code point `first` to `last`, inclusive."""
    return "".join(map(chr, range(first, last + 1)))


def _decode_char_range(encoding: str, first: int, last: int) -> str:
    """Return the characters whose two-byte code in `encoding` is from `first` to `last`."""
    chars = []
    for code in range(first, last + 1):
        char = code.to_bytes(2).decode(encoding, "ignore")
        # An unassigned code decodes to nothing, or to its second byte alone.
        if not char.isascii():
            chars.append(char)
    return "".join(chars)


_RUSSIAN_LETTERS = _list_char_range(0x410, 0x44F) + "Ёё"

NAMED_CHARSETS: Mapping[str, Callable[[], str]] = {
    # Python decodes two codes to U+30FB and U+2015; GBK and Windows, to U+00B7 and U+2014.
    "gb2312": lambda: _decode_char_range("gb2312", 0xA1A1, 0xF7FE) + "\u00b7\u2014",
    "gb2312-1": lambda: _decode_char_range("gb2312", 0xB0A1, 0xD7FE),
    "kana": lambda: (
        _list_char_range(0x3041, 0x3096)
        + _list_char_range(0x309B, 0x309E)
        + _list_char_range(0x30A1, 0x30FE)
    ),
    "ksx1001": lambda: _decode_char_range("euc_kr", 0xB0A1, 0xC8FE),
    "hangul": lambda: _list_char_range(0xAC00, 0xD7A3),
    "ascii": lambda: _list_char_range(0x20, 0x7E),
    # U+00AD, the soft hyphen, is a format character.
    "latin": lambda: (
        _list_char_range(0x20, 0x7E)
        + _list_char_range(0xA0, 0xAC)
        + _list_char_range(0xAE, 0xFF)
        + "Œœ–—‘’‚“”„†‡•…‰‹›€™−"
    ),
    "cyrillic": lambda: _RUSSIAN_LETTERS,
    "kazakh-cyrillic": lambda: _RUSSIAN_LETTERS + "ӘәҒғҚқҢңӨөҰұҮүҺһІі",
    "kazakh-latin": lambda: _list_char_range(0x20, 0x7E) + "ÄäÇçĞğİıÑñÖöŞşŪūÜü",
    "uyghur-cyrillic": lambda: _RUSSIAN_LETTERS + "ӘәҒғҖҗҚқҢңӨөҮүҺһ",
    # Its vowel ë is also written é.
    "uyghur-latin": lambda: _list_char_range(0x20, 0x7E) + "ÉéËëÖöÜü",
    # The codes between these ranges are vendor extensions, which differ among mapping tables.
    "big5": lambda: (
        _decode_char_range("cp950", 0xA140, 0xC67E) + _decode_char_range("cp950", 0xC940, 0xF9D5)
    ),
    "jis": lambda: _decode_char_range("euc_jp", 0xA1A1, 0xF4FE),
    "gbk": lambda: _decode_char_range("gbk", 0x8140, 0xFEFE) + "\u30fb",
}

_NATIONAL_CODE_PAGES = {
    "gb2312": SIMPLIFIED_CHINESE,
    "gb2312-1": SIMPLIFIED_CHINESE,
    "gbk": SIMPLIFIED_CHINESE,
    "big5": TRADITIONAL_CHINESE,
    "jis": JAPANESE,
    "ksx1001": KOREAN,
    "hangul": KOREAN,
}
_CODE_PAGES = _NATIONAL_CODE_PAGES | {
    "kana": JAPANESE,
    "ascii": LATIN_1,
    "latin": LATIN_1,
    "cyrillic": CYRILLIC,
    "kazakh-cyrillic": CYRILLIC,
    "kazakh-latin": LATIN_1,
    "uyghur-cyrillic": CYRILLIC,
    "uyghur-latin": LATIN_1,
}

# The first match wins. U+30A0 and U+30FB lie among the kana, but are punctuation.
_SCRIPT_PATTERNS: Mapping[Script, re.Pattern[str]] = {
    "hanzi": re.compile(
        "[\u2e80-\u2fdf\u3005\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]"
    ),
    "kana": re.compile(
        "[\u3041-\u309f\u30a1-\u30fa\u30fc-\u30ff\u31f0-\u31ff\uff66-\uff9f\U0001aff0-\U0001b16f]"
    ),
    "hangul": re.compile("[\u1100-\u11ff\u3131-\u318e\ua960-\ua97f\uac00-\ud7ff\uffa0-\uffdc]"),
    "latin": re.compile("[\u0000-\u1fff]"),
}


def get_script(char: str) -> Script:
    """Return the script of `char`.

    `latin` covers the code points below U+2000 other than hangul jamo, so it includes Greek,
    Cyrillic, digits and their punctuation.
    """
    for script, pattern in _SCRIPT_PATTERNS.items():
        if pattern.match(char):
            return script
    return "other"


@cache
def get_charset(name: str) -> str:
    """Return a named set in code point order, without the ASCII that `select` may add to it."""
    if name.lower() not in NAMED_CHARSETS:
        raise InputError(f"Unknown --charset {name!r}. Choose from {', '.join(NAMED_CHARSETS)}.")
    return "".join(sorted(set(NAMED_CHARSETS[name.lower()]())))


def select(
    charsets: Sequence[str] = (),
    chars: str = "",
    files: Sequence[Path] = (),
    encoding: str = "utf-8",
    hanzi_code_page: int | None = None,
    existing_chars: Collection[str] = (),
) -> Repertoire:
    """Return the union of the named `charsets`, `chars` and the list `files`.

    An item of `charsets` may hold several comma-separated names. `encoding` applies to `files`.
    Space and no-break space are always added, and ASCII is added to the national CJK sets.
    Hanzi outside a named set declare `hanzi_code_page`, by default `SIMPLIFIED_CHINESE`.
    `existing_chars`, those of a font that is being extended, declare none.
    """
    names = re.findall(r"[^,，\s]+", ",".join(charsets).lower())
    explicit_chars = parse_chars(chars).union(*(read_char_list(path, encoding) for path in files))
    selected_chars = explicit_chars.union(*map(get_charset, names))
    if all(char.isspace() for char in selected_chars):
        raise InputError("No characters were requested. Pass --charset, --chars or --charset-file.")
    selected_chars.update(" \u00a0")
    if _NATIONAL_CODE_PAGES.keys() & names:
        selected_chars.update(get_charset("ascii"))
    if len(selected_chars) > MAX_CHARS:
        raise InputError(
            f"{len(selected_chars):,} characters were requested, but a font can hold "
            f"{MAX_CHARS:,}. Split them among several fonts."
        )
    code_pages = infer_code_pages(explicit_chars.difference(existing_chars), hanzi_code_page)
    return Repertoire(
        "".join(sorted(selected_chars)), code_pages | {_CODE_PAGES[name] for name in names}
    )


def infer_code_pages(chars: Iterable[str], hanzi_code_page: int | None = None) -> frozenset[int]:
    """Return the code page bits of characters outside a named set, as `select` does."""
    bits = (_infer_code_page(char, hanzi_code_page) for char in chars)
    return frozenset(bit for bit in bits if bit is not None)


def _infer_code_page(char: str, hanzi_code_page: int | None) -> int | None:
    script = get_script(char)
    if script == "latin" and char.isalpha():
        return {"LATIN": LATIN_1, "CYRILLIC": CYRILLIC}.get(unicodedata.name(char).split()[0])
    # The long vowel mark also serves as a dash in Chinese and Korean text.
    if hanzi_code_page and (script == "hanzi" or char == "ー"):
        return hanzi_code_page
    return {"hanzi": SIMPLIFIED_CHINESE, "kana": JAPANESE, "hangul": KOREAN}.get(script)
