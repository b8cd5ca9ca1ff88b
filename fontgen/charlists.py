"""Parsing of character input: literal text, code points in the common notations, and JSON."""

import json
import re
import unicodedata
from pathlib import Path
from typing import Any

from fontgen.codepoints import has_code_point, is_graphic, parse_code_list, reject_unmarked_codes
from fontgen.errors import InputError

MAX_LIST_BYTES = 16 * 2**20

_DOCUMENT_PATTERN = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*(?:\{\\rtf|%PDF|PK\x03\x04|\xd0\xcf\x11\xe0|<\?xml|<!doctype|<html)",
    re.IGNORECASE,
)
_JSON_START_PATTERN = re.compile(r'\s*[\[{]\s*(?:\[\s*|\{\s*)*(?:"|\d\d)')
_TABLE_SUFFIXES = (".csv", ".tsv")
_DELIMITED_LETTER = r"""["']?[^\W\x00-\x7f]["']?"""
_DELIMITED_LETTERS_PATTERN = re.compile(
    rf"[\s\[({{]*{_DELIMITED_LETTER}(?:\s*[,;|\n][,;|\s]*+{_DELIMITED_LETTER})++[,;|\s\])}}]*"
)
_COMMENT_LINE_PATTERN = re.compile(r"^[ \t]*(?:#+|//) ?[A-Za-z]*[a-z]{2}.*", re.MULTILINE)


def normalize_text(text: str) -> str:
    """Return `text` with decomposed letters composed and non-graphic characters removed."""
    unique_chars = set(text)
    if any(unicodedata.category(char) == "Cs" for char in unique_chars):
        raise InputError(
            "The specified characters are not valid text in this terminal's encoding. "
            "Use a UTF-8 locale, or list them in a file for --charset-file."
        )
    # NFC would replace these by canonical equivalents (U+F900 by U+8C48), which have other glyphs.
    preserved = "".join(char for char in unique_chars if not unicodedata.is_normalized("NFC", char))
    parts = re.split(f"([{re.escape(preserved)}])", text) if preserved else [text]
    parts[::2] = [unicodedata.normalize("NFC", part) for part in parts[::2]]
    deletions = {ord(char): None for char in unique_chars if not is_graphic(char)}
    return "".join(parts).translate(deletions)


def parse_chars(text: str, label: str = "--chars", suffix: str = "") -> set[str]:
    """Return the characters that `text` lists. Raise `InputError` if its meaning is ambiguous.

    `label` names the text in error messages. `suffix` is that of its file, in lower case.
    """
    text = re.sub("\r\n?", "\n", text.replace("\ufeff", ""))
    if "\ufffd" in text and len(text.strip()) > 1:
        raise InputError(
            f"{label} contains U+FFFD, which replaces text that was decoded with the wrong "
            "encoding. Export it again as UTF-8, or write U+FFFD as a code point."
        )
    if suffix == ".json" or _JSON_START_PATTERN.match(text):
        try:
            return _parse_json_value(json.loads(text), label)
        except (ValueError, RecursionError) as error:
            if suffix == ".json":
                raise InputError(f"{label} is not JSON: {error}. Fix the syntax error.") from error
    return _parse_text(text, label, suffix)


def read_char_list(path: Path, encoding: str = "utf-8") -> set[str]:
    """Return the characters that a file lists in any notation of `parse_chars`."""
    chars = parse_chars(_read_text(path, encoding), str(path), path.suffix.lower())
    if all(char.isspace() for char in chars):
        raise InputError(f"{path} lists no characters. Add them as text or in the form U+4E00.")
    return chars


def _parse_text(text: str, label: str, suffix: str = "") -> set[str]:
    if suffix == ".nam":
        # The rest of a line describes its code point, and an indented line is an unencoded glyph.
        text = re.sub(r"(?m)^(0[xX]\w+)[ \t]+(?!0[xX]).*|^[ \t]+(?!0[xX])[\w.]+$", r"\1", text)
    if suffix in _TABLE_SUFFIXES or suffix == ".nam" or has_code_point(text):
        chars, literal_text = parse_code_list(text, label, suffix in _TABLE_SUFFIXES)
        return chars | set(normalize_text(literal_text))
    reject_unmarked_codes(text, label)
    comment = _COMMENT_LINE_PATTERN.search(text)
    if comment and not re.search("[A-Za-z]{2}", _COMMENT_LINE_PATTERN.sub("", text)):
        raise InputError(
            f"{label}: {comment[0].strip()[:40]!r} may be a comment or characters to generate. "
            "Remove the line, or its comment marker."
        )
    if _DELIMITED_LETTERS_PATTERN.fullmatch(text):
        text = re.sub(r"[\x00-\x7f]", "\n", text)
    return set(normalize_text(text))


def _parse_json_value(value: Any, label: str) -> set[str]:
    """Accept text, a decimal code point, an array of them, or an object with one such list."""
    if isinstance(value, str) and not re.search("[\ud800-\udfff]", value):
        return _parse_text(value, label)
    if type(value) is int and value >= ord(" "):
        return _parse_text(f"&#{value};", label)
    if isinstance(value, list):
        return set().union(*(_parse_json_value(item, label) for item in value))
    if isinstance(value, dict):
        if all(len(key) == 1 or has_code_point(key) for key in value):
            # Values with characters of their own, as in a conversion table, may be the list too.
            if json.dumps(list(value.values()), ensure_ascii=False).isascii():
                return _parse_json_value(list(value), label)
        elif len(value) == 1:
            return _parse_json_value(list(value.values()), label)
    raise InputError(
        f"{label}: the JSON value {json.dumps(value)[:40]} is not one list of characters. "
        'Use a string, or an array such as ["山", "U+5DDD"].'
    )


def _read_text(path: Path, encoding: str) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_LIST_BYTES + 1)
        if len(data) > MAX_LIST_BYTES:
            raise InputError(
                f"{path} exceeds the {MAX_LIST_BYTES >> 20} MiB limit for a character list. "
                "List each character once."
            )
        if _DOCUMENT_PATTERN.match(data):
            raise InputError(
                f"{path} is a formatted document (RTF, PDF, Office, HTML or XML), not a character "
                "list. Save it as plain text in UTF-8."
            )
        text = data.decode(encoding)
        if "\0" in text:
            raise UnicodeError("UTF-16 or UTF-32 without a BOM")
        return text
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except LookupError as error:
        raise InputError(
            f"--charset-encoding {encoding!r} is not a text encoding. Use a name such as gb18030."
        ) from error
    except UnicodeError as error:
        raise InputError(
            f"{path} is not {encoding} text. Specify its encoding with --charset-encoding "
            "(such as gb18030, big5, shift_jis or utf-16)."
        ) from error
