"""Detects the terms of a licence that conflict with generating or extending a font.

Licence texts are free-form, so only explicit statements are detected. Each `find_*` function
returns the statement that it matched, for an error message, or an empty string.
"""

import re
from collections.abc import Iterable

from fontgen.licences import APACHE, OFL, disclaims_ofl, identify_licence

_MODIFICATION = r"\b(?:modif|alter(?!nat)|adapt|derivat|derive|edit(?!ion|or)|reverse.engineer)\w*"
_PROHIBITION = r"\b(?:prohibit|forbid|disallow)\w*"
_NO_MODIFICATION_PATTERN = re.compile(
    rf"(?:\b(?:(?:may|must|shall|can|do|agree|are|is) ?not|can['’]t|don['’]t|no (?:right|part))\b"
    rf"|{_PROHIBITION})[^.;]{{0,80}}?{_MODIFICATION}"
    rf"|{_MODIFICATION}[^.;]{{0,80}}?(?:{_PROHIBITION}|\bnot (?:be )?(?:allowed|permitted))"
    r"|\bno[ -]?(?:deriv|modif|alterat)\w*|\bBY(?:-NC)?-ND\b"
    r"|(?:禁止|不得|不可|不允[许許]|[严嚴]禁)[^。；]{0,30}?(?:修改|改[编編动動作]|更改)"
    r"|(?:改変|修正|加工)[^。]{0,30}?(?:禁止|禁じ|できません|不可)"
    r"|(?:수정|변형|개작)[^.]{0,30}?(?:금지|금합|불가|수 없)",
    re.IGNORECASE,
)
_OFL_INCOMPATIBLE_PATTERN = re.compile(
    r"all rights (?:are )?reserved|proprietary|\bEULA\b|end.user licen[sc]e"
    r"|licen[sc]e agreement|commercial (?:font )?licen[sc]e|non.?commercial|no commercial"
    r"|(?:personal|internal|evaluation) use|confidential"
    r"|\b(?:not|no)\b[^.;]{0,40}?\b(?:(?:re)?distribut|cop(?:y|ied|ying)\b|commercial)\w*"
    rf"|distribut\w*[^.;]{{0,40}}?{_PROHIBITION}"
    r"|\b[AL]?GPL|General Public Licen[sc]e|IPA Font Licen[sc]e|Arphic Public|\bBY-(?:NC|SA)\b"
    r"|版[权權]所有|保留(?:所有|一切)[权權]利|禁止商|不得商|[个個]人使用|無断|商用不可|무단|비상업",
    re.IGNORECASE,
)
_PERMISSIVE_LICENCE_PATTERN = re.compile(
    r"\b(?:MIT|BSD|CC0|CC.BY|WTFPL|(?i:Apache|public domain|Creative Commons|Unlicense))\b"
    r"|Permission is hereby granted|Redistribution and use in source"
)
_RESERVED_NAMES_PATTERN = re.compile(
    r"""(?:\bwith\s+(?:the\s+)?Reserved\s+Font\s+Names?|Reserved\s+Font\s+Names?\s*(?=:|\s["'“‘]))"""
    r"""[:\s]*((?:["'“‘][^"'”’\n]+["'”’](?:,|and\b|&|\s)*)+|[^.;()<\n]+)"""
    r"""|["'“‘]([^"'”’\n]+)["'”’]\s+is\s+a\s+Reserved\s+Font\s+Name""",
    re.IGNORECASE,
)
_WORD_PATTERN = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W_]")
"""Splits `NanumSquare` as well as `Nanum Square`. Each CJK character is a word."""
_FORMAT_WORDS = ("ttf", "otf")
_USAGE_PERMISSIONS_MASK, _RESTRICTED_LICENCE = 0xE, 2


def is_restricted_fs_type(fs_type: int) -> bool:
    """Return whether OS/2 fsType forbids modification. A more permissive bit takes precedence."""
    return fs_type & _USAGE_PERMISSIONS_MASK == _RESTRICTED_LICENCE


def find_modification_ban(text: str) -> str:
    """Find a statement that a font may not be modified. The open licences only set conditions."""
    if identify_licence(text) in (OFL, APACHE):
        return ""
    return _search_statement(_NO_MODIFICATION_PATTERN, text)


def find_ofl_incompatibility(licence: str) -> str:
    """Find a statement that prevents a font, or one derived from it, from being under the OFL."""
    if disclaims_ofl(licence):
        return identify_licence(licence)
    if identify_licence(licence) in (OFL, APACHE):
        return ""
    # The BSD licences start with "All rights reserved".
    if _PERMISSIVE_LICENCE_PATTERN.search(licence):
        licence = re.sub("(?i)all rights reserved", "", licence)
    return find_modification_ban(licence) or _search_statement(_OFL_INCOMPATIBLE_PATTERN, licence)


def find_other_licence(licence: str) -> str:
    """Find a statement that puts a font under other terms than the OFL, even more liberal ones."""
    if identify_licence(licence) == OFL:
        return ""
    return find_ofl_incompatibility(licence) or _search_statement(
        _PERMISSIVE_LICENCE_PATTERN, licence
    )


def find_reserved_name(texts: Iterable[str], families: Iterable[str]) -> str:
    """Find a Reserved Font Name that `texts` declare and that one of `families` contains."""
    family_words = [_split_words(family) for family in families]
    for match in _RESERVED_NAMES_PATTERN.finditer("\n".join(texts)):
        for name in re.split(r"""["'“”‘’,&]|\band\b""", match[1] or match[2]):
            joined_name = "".join(word for word in _split_words(name) if word not in _FORMAT_WORDS)
            if any(_contains_words(words, joined_name) for words in family_words):
                return name.strip()
    return ""


def _search_statement(pattern: re.Pattern[str], text: str) -> str:
    match = pattern.search(" ".join(text.split()))
    return match[0] if match else ""


def _split_words(name: str) -> list[str]:
    return [word.casefold() for word in _WORD_PATTERN.findall(name)]


def _contains_words(words: list[str], joined_name: str) -> bool:
    """Return whether some consecutive `words` spell `joined_name`."""
    return any(
        "".join(words[start:end]) == joined_name
        for end in range(len(words) + 1)
        for start in range(end)
    )
