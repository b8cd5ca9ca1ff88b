"""Decomposition of characters into components.

Hanzi are decomposed by ideographic description sequences (IDS), and hangul into jamo.
"""

import re
import unicodedata
from collections.abc import Mapping
from pathlib import Path

from fontgen.errors import InputError

Descriptions = Mapping[str, tuple[str, ...]]
"""The IDS of each character, as operator and operand tokens in prefix order."""

# Operators, mapped to their operand counts.
_LAYOUT_OPERATORS = dict.fromkeys("⿰⿱⿴⿵⿶⿷⿸⿹⿺⿼⿽", 2) | dict.fromkeys("⿲⿳", 3)
# Overlay, subtraction, mirroring and rotation: their operands are not visible in the glyph.
_TRANSFORM_OPERATORS = {"⿻": 2, "㇯": 2, "⿾": 1, "⿿": 1}
_OPERAND_COUNTS = _LAYOUT_OPERATORS | _TRANSFORM_OPERATORS
_UNKNOWN_COMPONENT, _VARIATION_INDICATOR = "？", "〾"
_STROKE_PATTERN = re.compile("[\u31c0-\u31e5一丨丶丿乀乁乙乚乛亅𠃊𠃋𠃌𠃍𠃑𠄌𠄎]")

_CODE_POINT_PATTERN = re.compile(r"U[+-]([0-9A-Fa-f]{4,8})")
# A component with no code point is written {12} or &CDP-8BF1;.
_TOKEN_PATTERN = re.compile(r"\{\d+\}|&[\w+-]+;|[^\x00-\x7f]")
# The regions that use this form follow it, as (GHT) or [GHT].
_SEQUENCE_PATTERN = re.compile(
    rf"\^?((?:{_TOKEN_PATTERN.pattern})+)\$?(?:\([^()]*\)|\[[^\[\]]*\])?"
)


def read_ids(path: Path) -> Descriptions:
    """Return the first sequence of each character. Regional variants are only validated."""
    try:
        lines = path.read_bytes().removeprefix(b"\xef\xbb\xbf").splitlines()
    except OSError as error:
        raise InputError(f"Cannot read --ids {path}: {error.strerror}. Check the path.") from error
    descriptions: dict[str, tuple[str, ...]] = {}
    for line_number, line in enumerate(lines, 1):
        if not line.strip() or line.startswith((b"#", b";")):
            continue
        try:
            descriptions.setdefault(*_parse_line(line.decode()))
        except ValueError as error:
            cause = "it is not UTF-8" if isinstance(error, UnicodeError) else error
            raise InputError(
                f"--ids {path}, line {line_number}: {cause}. "
                "Use the form U+548C<TAB>和<TAB>⿰禾口, or remove the line."
            ) from error
    if not descriptions:
        raise InputError(f"--ids {path} describes no characters. Use a file such as IDS.TXT.")
    return descriptions


def _parse_line(line: str) -> tuple[str, tuple[str, ...]]:
    # A field that starts with * is a comment.
    fields = [field.strip() for field in line.strip().split("\t") if not field.startswith("*")]
    if len(fields) < 3:
        raise ValueError("it lacks a code point, a character or a sequence")
    code_point, char, *sequences = fields
    code_point_match = _CODE_POINT_PATTERN.fullmatch(code_point)
    if not code_point_match or len(char) != 1 or int(code_point_match[1], 16) != ord(char):
        raise ValueError(f"{code_point[:20]!r} is not the code point of {char[:20]!r}")
    first_sequence, *_ = map(_parse_sequence, sequences)
    return char, first_sequence


def _parse_sequence(text: str) -> tuple[str, ...]:
    match = _SEQUENCE_PATTERN.fullmatch(text)
    tokens = (
        tuple(_TOKEN_PATTERN.findall(match[1].replace(_VARIATION_INDICATOR, ""))) if match else ()
    )
    missing_operand_count = 1
    for token in tokens:
        if not missing_operand_count:
            raise ValueError(f"{text[:40]!r} has more operands than its operators take")
        missing_operand_count += _OPERAND_COUNTS.get(token, 0) - 1
    if missing_operand_count:
        raise ValueError(f"{text[:40]!r} is not a complete description sequence")
    return tokens


def decompose_char(char: str, descriptions: Descriptions) -> tuple[str, ...]:
    """Return the distinct components in writing order, or `char` if it is indivisible."""
    if "\uac00" <= char <= "\ud7a3":
        # NFD implements Unicode's hangul decomposition: 19 initials × 21 vowels × 28 finals.
        return tuple(unicodedata.normalize("NFD", char))
    return tuple(dict.fromkeys(_split_char(char, descriptions, ())))


def _split_char(char: str, descriptions: Descriptions, ancestors: tuple[str, ...]) -> list[str]:
    """Split `char` recursively, but never into single strokes, which nearly all hanzi contain.

    `ancestors` are the characters being split, and detect circular descriptions.
    """
    operands = [token for token in descriptions.get(char, ()) if token not in _LAYOUT_OPERATORS]
    is_indivisible = len(operands) < 2 or any(
        operand in (*_TRANSFORM_OPERATORS, _UNKNOWN_COMPONENT, char, *ancestors)
        or _STROKE_PATTERN.match(operand)
        for operand in operands
    )
    if is_indivisible:
        return [char]
    return [
        leaf
        for operand in operands
        for leaf in _split_char(operand, descriptions, (*ancestors, char))
    ]
