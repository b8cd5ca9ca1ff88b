"""Imports skia, and raises `FontgenError` if a system library that it needs is missing."""

from fontgen.errors import FontgenError

try:
    import skia
except ImportError as error:
    raise FontgenError(
        f"Cannot import skia ({error}). Install the system packages libegl1 and libgl1 "
        "(Debian, Ubuntu) or mesa-libEGL and mesa-libGL (Fedora)."
    ) from error

__all__ = ["skia"]
