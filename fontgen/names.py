"""Names with restricted character sets: glyph names, PostScript names and file names."""

import hashlib
import re
import unicodedata

_WINDOWS_DEVICE_PATTERN = re.compile(r"(CON|PRN|AUX|NUL|COM\d|LPT\d) *(\.|$)", re.IGNORECASE)


def get_glyph_name(char: str) -> str:
    """Return `uniXXXX`, or `uXXXXX` outside the BMP."""
    return f"uni{ord(char):04X}" if ord(char) <= 0xFFFF else f"u{ord(char):X}"


def build_postscript_name(family: str, style: str) -> str:
    """Return `Family-Style` in at most 63 ASCII characters."""
    return f"{_to_ascii_name(family, 'Font', 39)}-{_to_ascii_name(style, 'Style', 23)}"


def sanitize_file_stem(name: str) -> str:
    """Return `name` as a file stem that is safe on Linux, macOS and Windows."""
    stem = re.sub(r'[<>:"/\\|?*]', "_", name).strip(". ") or "Font"
    return f"_{stem}" if _WINDOWS_DEVICE_PATTERN.match(stem) or stem.startswith("-") else stem


def _to_ascii_name(name: str, fallback: str, max_length: int) -> str:
    """Return the ASCII letters and digits of `name`, with a hash appended if that is lossy.

    Operating systems identify fonts by PostScript name, so different names must not collide.
    """
    ascii_name = re.sub("[^A-Za-z0-9]", "", unicodedata.normalize("NFKD", name))
    if ascii_name == re.sub("[ -]", "", name) and 0 < len(ascii_name) <= max_length:
        return ascii_name
    digest = hashlib.sha256(name.encode()).hexdigest()[:8].upper()
    return (ascii_name or fallback)[: max_length - len(digest)] + digest
