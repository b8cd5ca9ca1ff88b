"""Lists of code points and ranges, in the notations of Unicode, font tools and source code."""

import re
import sys
import unicodedata
from collections.abc import Iterable
from itertools import pairwise

from fontTools.agl import AGL2UV

from fontgen.errors import InputError

# A font holds 65,535 glyphs, including .notdef and the vertical forms.
MAX_CHARS = 65_000

# After a prefix, all letters match as digits, so that a typo such as U+4EO0 is an error.
_DIGITS = r"(?:(?!U\+|0x[0-9A-F]{2})[0-9A-Z?])"
_HEX_START = r"(?=[A-F]{0,3}\d|(?-i:[A-F]{4}))"
"""Tells the glyph name uniFACE or uni5c71 from a word such as unique."""
_CODE = rf"""
    (?<![G-Z])U\+{_DIGITS}+
  | (?<![G-Z\d])0x(?=[0-9A-F]{{2}}){_DIGITS}+ | (?<=[0-9A-F]{{4}})0x{_DIGITS}{{4,}}
  | \\[ux]\{{\w+\}}
  | \\uD[89AB][0-9A-F]{{2}}\\uD[C-F][0-9A-F]{{2}}
  | (?-i:\\U)000[0-9A-F]{{5}} | [\\%]u(?=[0-9A-F]{{2}})\w+
  | &\#x\w+;? | &\#\d+;?
  | \b(?:uni{_HEX_START}\w{{4,}} | u{_HEX_START}[0-9A-F]{{4,6}}\b)(?:\.[A-Z]\w*)*
"""
_RANGE_DELIMITER = r"[ \t]*(?:[-‐–—−－~～〜‥…→至到]+|\.\.+)[ \t]*"
_FLAGS = re.IGNORECASE | re.ASCII | re.VERBOSE
_RANGE_PATTERN = re.compile(
    rf"({_CODE})(?:{_RANGE_DELIMITER}({_CODE}|(?=[0-9A-F]{{2}}){_DIGITS}+))?", _FLAGS
)
_COLON_PAIR_PATTERN = re.compile(rf"(?:{_CODE})[ ]*:[ ]*(?:{_CODE})", _FLAGS)
_COMMENT_PATTERN = re.compile(r"(?<![^\s,;])(?:#(?![!-\"$-/:-@])|#\$ |//).*|(?<=\w)#\s.*")
_TWO_CODES_PATTERN = re.compile(r"\s*0x[0-9A-F]+[ \t]+(?:0x|U\+)[0-9A-F]+\s*", re.IGNORECASE)
_SEPARATOR_PATTERN = re.compile(r"""[\t ,;:/|"'()\[\]{}，、；]+""")
_WORD_PATTERN = re.compile(r"[A-Za-z0-9]+")
_UNSUPPORTED_NOTATION_PATTERN = re.compile(
    r"(?:(?:%|\\x)[0-9A-Fa-f]{2}){2,}|\\[0-9A-Fa-f]{4}|[Ｕｕ][+＋][０-９Ａ-Ｆ]+|[Uu]＋\w+|&[a-z]{2,};"
)
_GLYPH_NAME_PATTERN = re.compile(r"\.notdef|cid\d+|\w+-(?:hira|kata|ko|han|cy)(?:\.\w+)?")
_FIRST_CJK_CODE_POINT = 0x2E80


def has_code_point(text: str) -> bool:
    return bool(_RANGE_PATTERN.search(text))


def parse_code_list(text: str, label: str, is_table: bool = False) -> tuple[set[str], str]:
    """Return the characters that `text` gives as code points, and the rest as literal text.

    Comments, separators and the Unicode names of listed characters are dropped. Any other ASCII
    word could be a heading, a count or characters to generate, so it raises `InputError`.
    """
    if re.search(r"^#\$ *include", text, re.MULTILINE):
        raise InputError(f"{label} includes another list. Pass each with its own --charset-file.")
    lines = _COMMENT_PATTERN.sub("", text).split("\n")
    nonblank_lines = list(filter(str.strip, lines))
    if len(nonblank_lines) > 1 and all(map(_TWO_CODES_PATTERN.fullmatch, nonblank_lines)):
        raise InputError(
            f"{label} has two codes on each line, which may be ranges or a mapping from another "
            "encoding. Keep only the Unicode column, or write ranges as 0x4E00-0x4E0F."
        )
    has_glyph_names = bool(re.search(r"\buni[0-9A-F]{4}", text))
    ranges, literals = set(), []
    for line_number, line in enumerate(lines, 1):
        location = f"{label}, line {line_number}" if len(lines) > 1 else label
        line_ranges = {_parse_range(match, location) for match in _RANGE_PATTERN.finditer(line)}
        ranges |= line_ranges
        if len(line_ranges) > 1 and _COLON_PAIR_PATTERN.search(line):
            raise InputError(
                f"{location}: a colon between two codes may be a range or a mapping. "
                "Write U+4E00-U+4E0F or U+4E00,U+4E0F."
            )
        literal = _RANGE_PATTERN.sub(" ", line)
        if line_ranges or is_table or re.fullmatch(r"\s*(?:[\[\]{}]|[,;\s]{2,})[,;\s]*", line):
            literal = _SEPARATOR_PATTERN.sub(" ", literal)
        if has_glyph_names:
            literal = re.sub(r"\.?[A-Za-z]\w*", _resolve_glyph_name, literal)
        if len(line_ranges) == 1 and _WORD_PATTERN.search(literal):
            literal = _remove_description(literal, chr(min(line_ranges)[0]))
        for word in _WORD_PATTERN.findall(literal):
            has_other_fields = line_ranges or (is_table and word != literal.strip())
            is_letter = len(word) == 1 and (has_glyph_names or not has_other_fields)
            if not (is_letter or _is_alphabet_run(word)):
                raise InputError(
                    f"{location}: {word[:40]!r} may be a heading, a value or characters to "
                    "generate. Remove it, put # before it, or write its characters as U+0041."
                )
        literals.append(literal)
    return _expand_ranges(ranges, label), "\n".join(literals)


def reject_unmarked_codes(text: str, label: str) -> None:
    """Raise `InputError` if `text` looks like codes or glyph names instead of literal text."""
    tokens = re.findall(r"""[^\s,;:/|"'()\[\]{}，、；]+""", _COMMENT_PATTERN.sub("", text))
    codes = [token for token in tokens if _is_unmarked_code(token)]
    # Many glyph names are English words too, so they must be most of the text.
    if 3 * sum(token in AGL2UV for token in tokens) > 2 * len(tokens):
        codes += [token for token in tokens if len(token) > 3 and token in AGL2UV]
    unsupported = _UNSUPPORTED_NOTATION_PATTERN.search(text)
    if unsupported or (codes and 4 * len(codes) >= len(tokens)):
        example = unsupported[0] if unsupported else codes[0]
        raise InputError(
            f"{label}: {example[:40]!r} may be a code, a glyph name or literal text. Write code "
            "points as U+5C71, or put spaces between literal characters."
        )


def is_graphic(char: str) -> bool:
    """Return False for controls, line breaks, format characters and variation selectors."""
    is_selector = "\ufe00" <= char <= "\ufe0f" or "\U000e0100" <= char <= "\U000e01ef"
    return not is_selector and unicodedata.category(char) not in ("Cc", "Cf", "Cs", "Zl", "Zp")


def _is_unmarked_code(token: str) -> bool:
    if not token.isascii():
        return False
    if _GLYPH_NAME_PATTERN.fullmatch(token):
        return True
    match = re.fullmatch(r"(?:U-0*|x)?([0-9A-F]{4,6})h?(?:[-.~]+[0-9A-F]{4,6})?", token, re.I)
    if not match or _is_alphabet_run(token) or (token.isalpha() and not token.isupper()):
        return False
    # A number such as 2024 is more likely text than the code point of a punctuation mark.
    return not token.isdigit() or token[0] == "0" or int(token, 16) >= _FIRST_CJK_CODE_POINT


def _is_alphabet_run(word: str) -> bool:
    """Return whether `word` consists of consecutive characters, as ABCabc and 1234567890 do."""
    continues = [ord(b) - ord(a) == 1 or a + b == "90" for a, b in pairwise(word)]
    return len(word) > 2 and all(map(max, [False, *continues], [*continues, False]))


def _resolve_glyph_name(match: re.Match[str]) -> str:
    if match[0] in (".notdef", ".null", "nonmarkingreturn"):
        return ""
    return chr(AGL2UV[match[0]]) if match[0] in AGL2UV else match[0]


def _remove_description(literal: str, char: str) -> str:
    """Return `literal` without the Unicode name of `char`, or an ASCII `char` itself."""
    name = unicodedata.name(char, "")
    words = literal.upper().replace(name, " ") if name else literal.upper()
    return (
        literal
        if set(_WORD_PATTERN.findall(words)) - {char.upper()}
        else re.sub(r"[\x00-\x7f]", "", literal)
    )


def _parse_range(match: re.Match[str], location: str) -> tuple[int, int]:
    """Return the first and last code points of a match of `_RANGE_PATTERN`."""
    try:
        # In CSS, U+4E?? is the range from U+4E00 to U+4EFF.
        first = _parse_code(match[1].replace("?", "0"))
        last = _parse_code((match[2] or match[1]).replace("?", "F"))
        if first <= last <= sys.maxunicode:
            return first, last
    except ValueError:
        pass
    raise InputError(
        f"{location}: {match[0][:40]} is not a code point or an ascending range. "
        "Write U+4E00 or U+4E00-U+4E0F, up to U+10FFFF."
    )


def _parse_code(code: str) -> int:
    """Return the value of a match of `_CODE`, or of bare hex digits. May raise `ValueError`."""
    if decimal := re.fullmatch(r"&#(\d+);?", code):
        return int(decimal[1])
    if code.lower().count("\\u") == 2:
        return ord(bytes.fromhex(code.lower().replace("\\u", "")).decode("utf-16-be"))
    digits = re.sub(r"^(?:U\+|0x|\\[ux]\{?|%u|&#x|uni|u)|[};.].*", "", code, flags=re.IGNORECASE)
    # JSON reads only four digits after \u, and other languages read all of them.
    is_ambiguous = re.fullmatch(r"[\\%]u\w*", code) and len(digits) != 4
    is_lone_surrogate = code[0] in "\\%" and 0xD800 <= int(digits, 16) <= 0xDFFF
    if is_ambiguous or is_lone_surrogate or not re.fullmatch("[0-9A-Fa-f]{1,8}", digits):
        raise ValueError(code)
    return int(digits, 16)


def _expand_ranges(ranges: Iterable[tuple[int, int]], label: str) -> set[str]:
    """Return the graphic characters of the inclusive `ranges`. `label` is for error messages."""
    chars: set[str] = set()
    next_code_point = 0
    for first, last in sorted(ranges):
        for code_point in range(max(first, next_code_point), last + 1):
            char, plane = chr(code_point), code_point >> 16
            # A range often spans an entire Unicode block, including unassigned code points. Planes
            # 2 and 3 are not filtered, since they gain ideographs faster than Python's tables do.
            is_unassigned = unicodedata.category(char) == "Cn" and plane not in (2, 3)
            if is_graphic(char) and not (is_unassigned and first < last):
                chars.add(char)
            if len(chars) > MAX_CHARS:
                raise InputError(
                    f"{label} lists more than the {MAX_CHARS:,} characters that a font can hold. "
                    "Narrow its ranges."
                )
        next_code_point = max(next_code_point, last + 1)
    return chars
