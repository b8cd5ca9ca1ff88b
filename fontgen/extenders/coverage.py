"""The region of an existing font, and the script tags that its new glyphs add."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence

from fontgen.assembly.fontinfo import build_script_tags
from fontgen.charsets import (
    JAPANESE,
    KOREAN,
    SIMPLIFIED_CHINESE,
    TRADITIONAL_CHINESE,
    get_charset,
    get_script,
)

_KOREAN_JOHAB = 21
CJK_CODE_PAGES = frozenset(
    {JAPANESE, SIMPLIFIED_CHINESE, KOREAN, TRADITIONAL_CHINESE, _KOREAN_JOHAB}
)
_REGION_BY_SCRIPT_TAG = {
    "Hans": SIMPLIFIED_CHINESE,
    "Jpan": JAPANESE,
    "Hant": TRADITIONAL_CHINESE,
    "Kore": KOREAN,
}
_CHARSET_BY_REGION = {SIMPLIFIED_CHINESE: "gb2312", JAPANESE: "jis", TRADITIONAL_CHINESE: "big5"}
_REGION_BY_LANGUAGE_ID = {
    0x804: SIMPLIFIED_CHINESE,
    0x411: JAPANESE,
    0x404: TRADITIONAL_CHINESE,
    0xC04: TRADITIONAL_CHINESE,
    0x412: KOREAN,
}
_MIN_CHARSET_COVERAGE = 0.9


def infer_region(
    code_pages: Collection[int],
    design_tags: Iterable[str],
    language_ids: Iterable[int],
    chars: Collection[str],
) -> int | None:
    """Return the code page bit of a font's region, or None if nothing marks it as a CJK font.

    In order of precedence, the evidence is its OS/2 `code_pages`, its `dlng` tags, the Windows
    languages of its names, and its characters. Each narrows the candidates that the last one left.
    """
    design_subtags = _split_subtags(design_tags)
    candidates = all_regions = list(_REGION_BY_SCRIPT_TAG.values())
    for evidence in (
        code_pages,
        [bit for tag, bit in _REGION_BY_SCRIPT_TAG.items() if tag in design_subtags],
        [_REGION_BY_LANGUAGE_ID.get(language_id) for language_id in language_ids],
        _infer_regions_from_chars(chars),
    ):
        candidates = [bit for bit in candidates if bit in evidence] or candidates
    return None if candidates is all_regions else candidates[0]


def extend_script_tags(
    meta: Mapping[str, Sequence[str]], code_pages: Collection[int]
) -> dict[str, list[str]]:
    """Return the `dlng` and `slng` that `meta` has, with the scripts of `code_pages` added."""
    added_tags = build_script_tags(code_pages)["slng"] if code_pages else []
    extended = {}
    for key in ("dlng", "slng"):
        if key in meta:
            subtags = _split_subtags(meta[key])
            missing_tags = [tag for tag in added_tags if tag not in subtags]
            # Letters do not change the languages that a CJK font is designed for.
            if key == "dlng" and subtags & _REGION_BY_SCRIPT_TAG.keys():
                missing_tags = [tag for tag in missing_tags if tag in _REGION_BY_SCRIPT_TAG]
            extended[key] = [*meta[key], *missing_tags]
    return extended


def _split_subtags(tags: Iterable[str]) -> set[str]:
    return {subtag for tag in tags for subtag in re.findall(r"\w+", tag)}


def _infer_regions_from_chars(chars: Collection[str]) -> list[int]:
    hanzi = {char for char in chars if get_script(char) == "hanzi"}
    script_counts = Counter(get_script(char) for char in chars if char.isalpha())

    def covers_charset(name: str) -> bool:
        charset = get_charset(name)
        return len(hanzi.intersection(charset)) >= _MIN_CHARSET_COVERAGE * len(charset)

    # Chinese and Korean fonts have kana too, so kana are the last test.
    if covers_charset("gb2312-1"):
        return [SIMPLIFIED_CHINESE]
    if script_counts["hangul"] > script_counts["kana"]:
        return [KOREAN]
    if covers_charset("big5"):
        return [TRADITIONAL_CHINESE]
    if not hanzi:
        return [JAPANESE] if script_counts["kana"] else []
    counts = {
        bit: len(hanzi.intersection(get_charset(name))) for bit, name in _CHARSET_BY_REGION.items()
    }
    regions = [bit for bit, count in counts.items() if count == max(counts.values())]
    return [JAPANESE] if script_counts["kana"] and JAPANESE in regions else regions
