"""A font as the pipeline passes it to the writers: metadata, finished glyphs and kerning."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from fontgen.errors import InputError, format_char, format_chars
from fontgen.glyph import Glyph
from fontgen.licences import Notices

MAX_GLYPHS = 65_535
"""OpenType stores the glyph count in 16 bits."""
MAX_ENCODED_GLYPHS = MAX_GLYPHS - 135
"""Reserves glyph IDs for .notdef, two spaces and the vertical forms."""
MAX_MENU_NAME_LENGTH = 31
MAX_TEXT_LENGTH = 20_000
"""UTF-16 code units in all text fields together. The name table is limited to 65,535 bytes."""

LINKED_STYLES = ("regular", "bold", "italic", "bold italic")
"""Styles that share one entry of a font menu. Any other becomes part of the menu name."""

LANGUAGE_IDS = {"zh-Hans": 0x804, "zh-Hant": 0x404, "zh-HK": 0xC04, "ja": 0x411, "ko": 0x412}
"""The Windows language ID of each language that is supported for localized family names."""

_EMBEDDING_PERMISSIONS = (0, 2, 4, 8)
_EMBEDDING_RESTRICTION_BITS = 0x300


@dataclass(frozen=True)
class LineMetrics:
    """In font units. The default pads the em box by 12%, as Google Fonts' CJK guide advises."""

    ascender: int = 940
    descender: int = -180
    line_gap: int = 0

    def __post_init__(self) -> None:
        if not (
            0 < self.ascender <= 4000 and -4000 <= self.descender <= 0 <= self.line_gap <= 4000
        ):
            raise InputError(
                f"Invalid line_metrics {self.ascender}, {self.descender}, {self.line_gap}. Use an "
                "ascender from 1 to 4000, a descender from -4000 to 0 and a gap from 0 to 4000."
            )


@dataclass(frozen=True, kw_only=True)
class FontInfo:
    """Font metadata. The constructor raises `InputError` for a value that a font cannot store."""

    family: str = "Fontgen"
    style: str = "Regular"
    version: str = "1.000"
    designer: str = ""
    designer_url: str = ""
    manufacturer: str = ""
    manufacturer_url: str = ""
    vendor_id: str = "NONE"
    copyright: str = ""
    """One notice per line."""
    licence: str = ""
    licence_url: str = ""
    local_families: Mapping[str, str] = field(default_factory=dict)
    """Localized family names, by key of `LANGUAGE_IDS`."""
    weight_class: int | None = None
    """OS/2 usWeightClass. None infers it from `style`."""
    fs_type: int = 0
    """OS/2 embedding permissions. 0 means installable, without restrictions."""
    line_metrics: LineMetrics = LineMetrics()

    def __post_init__(self) -> None:
        self._validate_texts()
        if not re.fullmatch(r"[0-9]{1,4}(\.[0-9]{1,3})?", self.version):
            raise InputError(f"Invalid version {self.version!r}. Use a number such as 1.000.")
        if not re.fullmatch("[!-~][ -~]{0,3}", self.vendor_id):
            raise InputError(f"Invalid vendor_id {self.vendor_id!r}. Use 1 to 4 ASCII characters.")
        if self.weight_class is not None and not 1 <= self.weight_class <= 1000:
            raise InputError(f"Invalid weight_class {self.weight_class}. Use 1 to 1000.")
        if self.fs_type & ~_EMBEDDING_RESTRICTION_BITS not in _EMBEDDING_PERMISSIONS:
            raise InputError(
                f"Invalid fs_type {self.fs_type}. Use 0 (installable), 2 (restricted), "
                "4 (preview and print) or 8 (editable)."
            )
        for language in self.local_families.keys() - LANGUAGE_IDS.keys():
            raise InputError(
                f"Unsupported language {language!r} in local_families. "
                f"Choose from {', '.join(LANGUAGE_IDS)}."
            )

    def get_menu_name(self, family: str) -> str:
        """Return the name that font menus show for this style of `family` (name ID 1)."""
        return family if self.style.lower() in LINKED_STYLES else f"{family} {self.style}"

    def add_notices(self, notices: Notices) -> Self:
        """Return a copy whose copyright and licence are followed by `notices`."""
        texts: dict[str, Any] = notices.add_to(vars(self))
        return replace(self, **texts)

    def _validate_texts(self) -> None:
        families = {"family": self.family} | {
            f"local_families[{language!r}]": name for language, name in self.local_families.items()
        }
        for field_name, name in {"style": self.style, **families}.items():
            _validate_text(field_name, name)
            if not name.strip() or name != name.strip():
                raise InputError(
                    f"Invalid {field_name} {name!r}. "
                    "Use a non-empty name without leading or trailing spaces."
                )
        for name in map(self.get_menu_name, families.values()):
            if len(name) > MAX_MENU_NAME_LENGTH:
                raise InputError(
                    f"The menu name {name!r} has {len(name)} characters, but the limit is "
                    f"{MAX_MENU_NAME_LENGTH}. Shorten the family or the style."
                )
        texts = {
            "designer": self.designer,
            "designer_url": self.designer_url,
            "manufacturer": self.manufacturer,
            "manufacturer_url": self.manufacturer_url,
            "copyright": self.copyright,
            "licence": self.licence,
            "licence_url": self.licence_url,
        }
        for field_name, text in texts.items():
            _validate_text(field_name, text, allowed_controls="\t\r\n")
        text_length = len("".join(texts.values()).encode("utf-16-be")) // 2
        if text_length > MAX_TEXT_LENGTH:
            raise InputError(
                f"The copyright, licence and other text fields total {text_length:,} characters, "
                f"but the limit is {MAX_TEXT_LENGTH:,}. Use a short notice and a licence_url."
            )


@dataclass(frozen=True)
class Font:
    info: FontInfo
    glyphs: Sequence[Glyph]
    code_pages: frozenset[int] = frozenset()
    """OS/2 code page bits: 17 Japanese, 18 Simplified, 19 Korean, 20 Traditional, and so on."""
    kerning: Mapping[tuple[str, str], int] = field(default_factory=dict)
    """In font units, by pair of characters. Pairs with a missing glyph are not written."""
    notices: Notices = field(default_factory=Notices)
    """What the glyphs owe to their sources. The writers append any that `info` lacks."""

    def __post_init__(self) -> None:
        validate_char_count(len(self.glyphs))
        counts = Counter(glyph.char for glyph in self.glyphs)
        if duplicates := [char for char, count in counts.items() if count > 1]:
            raise InputError(
                f"Duplicate glyphs for {format_chars(duplicates)}. Keep one per character."
            )

    def add_notices(self, notices: Notices) -> Self:
        """Return a copy that also credits `notices`."""
        all_notices = Notices.combine([self.notices, notices])
        return replace(self, info=self.info.add_notices(notices), notices=all_notices)


def sanitize_name(name: str, max_length: int = MAX_MENU_NAME_LENGTH) -> str:
    """Return a name from another font in a form that `FontInfo` accepts, or an empty string."""
    return "".join(filter(str.isprintable, name))[:max_length].strip()


def validate_char_count(count: int) -> None:
    if count > MAX_ENCODED_GLYPHS:
        raise InputError(
            f"{count:,} characters exceed the limit of {MAX_ENCODED_GLYPHS:,} per font. "
            "Split them over several fonts."
        )


def _validate_text(field_name: str, text: str, allowed_controls: str = "") -> None:
    """Reject characters that XML or UTF-16 cannot store. Surrogates are undecodable input bytes."""
    for char in text:
        is_invalid = unicodedata.category(char) in ("Cc", "Cs") or char in "\ufffe\uffff"
        if is_invalid and char not in allowed_controls:
            raise InputError(
                f"{field_name} contains the invalid character {format_char(char)}. Remove it."
            )
