"""Validates output paths and writes font files. The suffix of a path selects its format."""

import os
from collections.abc import Sequence
from pathlib import Path

from fontgen.assembly.sfnt import compile_otf, compile_ttf
from fontgen.assembly.ufo_read import read_ufo
from fontgen.assembly.ufo_source import UfoSource
from fontgen.assembly.ufo_write import validate_ufo_output, write_ufo
from fontgen.assembly.woff2 import compile_woff2
from fontgen.errors import InputError
from fontgen.files import atomic_write, lock_paths
from fontgen.font import Font, FontInfo
from fontgen.names import sanitize_file_stem

FONT_SUFFIXES = (".ttf", ".otf", ".woff2", ".ufo")


def get_default_output_path(info: FontInfo | UfoSource) -> Path:
    """Return FAMILY.ttf, relative to the working directory."""
    return Path(f"{sanitize_file_stem(info.family)}.ttf")


def validate_font_outputs(paths: Sequence[Path]) -> None:
    """Raise `InputError` unless fonts can be written to all `paths`. Call it before generating."""
    for path in paths:
        if path.suffix.lower() not in FONT_SUFFIXES:
            raise InputError(
                f"Output {path} names no font format. "
                f"Use one of the suffixes {', '.join(FONT_SUFFIXES)}."
            )
        validate_output_path(path)
        if _is_ufo(path):
            validate_ufo_output(path)
    if len({path.resolve() for path in paths if _is_ufo(path)}) > 1:
        raise InputError(
            f"Cannot write several UFOs ({', '.join(map(str, filter(_is_ufo, paths)))}): they may "
            "contain different manual edits. Write one and copy it."
        )


def validate_output_path(path: Path) -> None:
    """Raise `InputError` if `path` is under a file or read-only directory, or of the wrong type."""
    try:
        os.fsencode(path)
        ancestor = next(parent for parent in path.absolute().parents if os.path.lexists(parent))
        is_directory = path.is_dir()
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or "its name cannot be encoded"
        raise InputError(f"Cannot write {path}: {cause}. Choose another path.") from error
    if not ancestor.is_dir() or not os.access(ancestor, os.W_OK | os.X_OK):
        raise InputError(
            f"Cannot write {path}: {ancestor} is not a writable directory. Choose another path."
        )
    if is_directory and not _is_ufo(path):
        raise InputError(f"Cannot write {path}: it is a directory. Choose another path.")
    if path.exists() and not (is_directory or path.is_file()):
        # Renaming a new file onto /dev/null would replace it.
        raise InputError(f"Cannot write {path}: it is a device or a pipe. Use a regular file.")


def write_font(font: Font | UfoSource, paths: Sequence[Path]) -> list[str]:
    """Write `font` atomically to each of `paths`. A `UfoSource` can only be written to binaries.

    If a path is a UFO, its manual edits are preserved and compiled into the binaries too. Return
    the names of the glyphs whose manual edits took precedence over `font`.
    """
    validate_font_outputs(paths)
    ufo_path = find_ufo_path(paths)
    binary_paths = [path for path in paths if not _is_ufo(path)]
    if ufo_path is None:
        source = font if isinstance(font, UfoSource) else UfoSource.from_font(font)
        _write_binaries(source, binary_paths)
        return []
    if isinstance(font, UfoSource):
        raise InputError(
            f"Cannot write {ufo_path}: a UFO builds only to .ttf, .otf or .woff2. "
            "Copy the UFO directory instead."
        )
    with lock_paths(ufo_path):
        preserved_names = write_ufo(font, ufo_path)
        if binary_paths:
            _write_binaries(read_ufo(ufo_path), binary_paths)
    return preserved_names


def find_ufo_path(paths: Sequence[Path]) -> Path | None:
    return next(filter(_is_ufo, paths), None)


def _is_ufo(path: Path) -> bool:
    return path.suffix.lower() == ".ufo"


def _write_binaries(source: UfoSource, paths: Sequence[Path]) -> None:
    suffixes = {path.suffix.lower() for path in paths}
    data_by_suffix = {}
    if suffixes & {".ttf", ".woff2"}:
        data_by_suffix[".ttf"] = compile_ttf(source)
    if ".woff2" in suffixes:
        data_by_suffix[".woff2"] = compile_woff2(data_by_suffix[".ttf"])
    if ".otf" in suffixes:
        data_by_suffix[".otf"] = compile_otf(source)
    for path in paths:
        # `extend` may be updating the file in place.
        with lock_paths(path), atomic_write(path) as temp_path:
            temp_path.write_bytes(data_by_suffix[path.suffix.lower()])
