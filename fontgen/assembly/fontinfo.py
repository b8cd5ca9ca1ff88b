"""Converts `FontInfo` to UFO font info, the source of the names and metrics of every format."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from fontgen.em import EM, EM_BOTTOM, EM_TOP
from fontgen.errors import InputError
from fontgen.font import LANGUAGE_IDS, LINKED_STYLES, Font, FontInfo, LineMetrics
from fontgen.licences import Notices
from fontgen.names import build_postscript_name

CODE_PAGES_KEY = "openTypeOS2CodePageRanges"
HEIGHT_CHARS = {"xHeight": "x", "capHeight": "H"}
"""The character from which each height is measured."""

_LEGAL_KEYS = {
    "copyright": "copyright",
    "licence": "openTypeNameLicense",
    "licence_url": "openTypeNameLicenseURL",
}
_TEXT_KEYS = {
    "family": "familyName",
    "style": "styleName",
    "vendor_id": "openTypeOS2VendorID",
    "designer": "openTypeNameDesigner",
    "designer_url": "openTypeNameDesignerURL",
    "manufacturer": "openTypeNameManufacturer",
    "manufacturer_url": "openTypeNameManufacturerURL",
    **_LEGAL_KEYS,
}
"""The key of fontinfo.plist for each text field of `FontInfo`."""
_LINE_METRICS_KEYS = ("openTypeHheaAscender", "openTypeHheaDescender", "openTypeHheaLineGap")
_LATIN_1_CODE_PAGE = 0
_USE_TYPO_METRICS_BIT = 7
_SCRIPT_BY_CODE_PAGE = {
    0: "Latn",
    2: "Cyrl",
    3: "Grek",
    17: "Jpan",
    18: "Hans",
    19: "Kore",
    20: "Hant",
}
# Names are matched as substrings, so compound names must come first.
_WEIGHT_CLASSES = {
    "extralight": 200,
    "ultralight": 200,
    "semibold": 600,
    "demibold": 600,
    "extrabold": 800,
    "ultrabold": 800,
    "thin": 100,
    "light": 300,
    "medium": 500,
    "bold": 700,
    "black": 900,
    "heavy": 900,
}


def build_fontinfo(font: Font, units_per_em: int = EM) -> dict[str, Any]:
    """Return fontinfo.plist. Values that ufo2ft derives are omitted, so they track manual edits."""
    info, line_metrics = font.info, font.info.line_metrics
    major, _, minor = info.version.partition(".")
    default_postscript_name = f"{info.family}-{info.style}".replace(" ", "")
    postscript_name = build_postscript_name(info.family, info.style)
    texts = {
        **{key: getattr(info, name) for name, key in _TEXT_KEYS.items()},
        "postscriptFontName": postscript_name if postscript_name != default_postscript_name else "",
    }
    lengths = {
        "unitsPerEm": EM,
        "ascender": EM_TOP,
        "descender": EM_BOTTOM,
        "xHeight": _measure_glyph_height(font, HEIGHT_CHARS["xHeight"], 540),
        "capHeight": _measure_glyph_height(font, HEIGHT_CHARS["capHeight"], 730),
        "openTypeOS2TypoAscender": line_metrics.ascender,
        "openTypeOS2TypoDescender": line_metrics.descender,
        "openTypeOS2TypoLineGap": line_metrics.line_gap,
        **dict(zip(_LINE_METRICS_KEYS, vars(line_metrics).values(), strict=True)),
        "openTypeVheaVertTypoAscender": EM // 2,
        "openTypeVheaVertTypoDescender": -EM // 2,
        "openTypeVheaVertTypoLineGap": 0,
    }
    return {
        # XML parsers normalize line endings.
        **{key: re.sub("\r\n?", "\n", text) for key, text in texts.items() if text},
        **{key: round(length * units_per_em / EM) for key, length in lengths.items()},
        "versionMajor": int(major),
        "versionMinor": int(minor.ljust(3, "0")),
        "openTypeNameRecords": _build_localized_name_records(info),
        "openTypeOS2WeightClass": info.weight_class or _infer_weight_class(info.style),
        "openTypeOS2Type": [bit for bit in range(16) if info.fs_type >> bit & 1],
        # Microsoft Word ignores a font that declares no code page.
        CODE_PAGES_KEY: sorted(font.code_pages) or [_LATIN_1_CODE_PAGE],
        "openTypeOS2Selection": [_USE_TYPO_METRICS_BIT],
        # Baseline at y = 0, left side bearing point at x = 0, and integer ppem.
        "openTypeHeadFlags": [0, 1, 3],
        "openTypeGaspRangeRecords": [{"rangeMaxPPEM": 0xFFFF, "rangeGaspBehavior": [0, 1, 2, 3]}],
    }


def parse_fontinfo(fontinfo: Mapping[str, Any], legal_texts: Mapping[str, str]) -> FontInfo:
    """The inverse of `build_fontinfo`, with `legal_texts` as the copyright and licence fields."""
    texts = {name: fontinfo[key] for name, key in _TEXT_KEYS.items() if key in fontinfo}
    names = {
        (record["languageID"], record["nameID"]): record["string"]
        for record in fontinfo["openTypeNameRecords"]
    }
    weight_class, scale = fontinfo["openTypeOS2WeightClass"], EM / fontinfo["unitsPerEm"]
    return FontInfo(
        **texts | dict(legal_texts),
        version=f"{fontinfo['versionMajor']}.{fontinfo['versionMinor']:03d}",
        local_families={
            language: names.get((language_id, 16), names[language_id, 1])
            for language, language_id in LANGUAGE_IDS.items()
            if (language_id, 1) in names
        },
        # A class that was inferred from the style follows a new style.
        weight_class=None if weight_class == _infer_weight_class(texts["style"]) else weight_class,
        fs_type=sum(1 << bit for bit in fontinfo["openTypeOS2Type"]),
        line_metrics=LineMetrics(*(round(fontinfo[key] * scale) for key in _LINE_METRICS_KEYS)),
    )


def get_units_per_em(fontinfo: Mapping[str, Any], ufo_path: Path) -> int:
    units_per_em = fontinfo.get("unitsPerEm", EM)
    if not (isinstance(units_per_em, int | float) and 16 <= units_per_em <= 16_384):
        raise InputError(f"{ufo_path} has unitsPerEm {units_per_em!r}. Set it to 16 to 16,384.")
    return round(units_per_em)


def get_legal_texts(fontinfo: Mapping[str, Any]) -> dict[str, str]:
    """Return the copyright, licence and licence URL, by their field names in `FontInfo`."""
    return {name: str(fontinfo.get(key, "")) for name, key in _LEGAL_KEYS.items()}


def add_fontinfo_notices(fontinfo: Mapping[str, Any], notices: Notices) -> dict[str, Any]:
    texts = notices.add_to(get_legal_texts(fontinfo))
    return {**fontinfo, **{_LEGAL_KEYS[name]: text for name, text in texts.items() if text}}


def build_script_tags(code_pages: Collection[int]) -> dict[str, list[str]]:
    """Return the meta table's design (`dlng`) and supported (`slng`) script tags."""
    tags = {bit: tag for bit, tag in _SCRIPT_BY_CODE_PAGE.items() if bit in code_pages} or {
        0: "Latn"
    }
    east_asian_tags = [tag for bit, tag in tags.items() if bit >= 17]
    return {"dlng": east_asian_tags or list(tags.values()), "slng": list(tags.values())}


def _measure_glyph_height(font: Font, char: str, default: int) -> int:
    """Return the maximum y of `char` in font units, or `default` if it has no outline."""
    outlines = [glyph.outline for glyph in font.glyphs if glyph.char == char and glyph.outline]
    return round(outlines[0].points[:, 1].max()) if outlines else default


def _infer_weight_class(style: str) -> int:
    letters = re.sub("[^a-z]", "", style.lower())
    return next((weight for name, weight in _WEIGHT_CLASSES.items() if name in letters), 400)


def _build_localized_name_records(info: FontInfo) -> list[dict[str, Any]]:
    records = []
    for language, family in sorted(info.local_families.items()):
        is_style_linked = info.style.lower() in LINKED_STYLES
        names = {
            1: info.get_menu_name(family),
            2: info.style.title() if is_style_linked else "Regular",
            4: f"{family} {info.style}",
            **({} if is_style_linked else {16: family, 17: info.style}),
        }
        record_ids = {"platformID": 3, "encodingID": 1, "languageID": LANGUAGE_IDS[language]}
        records += [
            {**record_ids, "nameID": name_id, "string": text} for name_id, text in names.items()
        ]
    return records
