"""Listing of image files, and loading of each as denoised glyph coverage."""

import glob
import os
import re
from collections.abc import Sequence
from pathlib import Path

from fontgen.errors import InputError
from fontgen.images.components import remove_speckles
from fontgen.images.decoding import GrayImage, read_grayscale
from fontgen.images.foreground import extract_foreground

# HEIC cannot be decoded. It is listed so that phone photos raise an error instead of being skipped.
_IMAGE_SUFFIXES = {
    ".avif",
    ".bmp",
    ".gif",
    ".heic",
    ".jfif",
    ".jpeg",
    ".jpg",
    ".png",
    ".tif",
    ".tiff",
    ".webp",
}
_SYSTEM_FILE_NAMES = {"thumbs.db", "desktop.ini"}
_MAX_LISTED_NAMES = 20


def read_coverage(path: Path) -> GrayImage:
    """Return the coverage of the entire image: 1 in the foreground and 0 in the background.

    The EXIF orientation is applied, and an image of more than 4 megapixels is downscaled.
    """
    return read_downscaled_coverage(path)[0]


def read_downscaled_coverage(path: Path) -> tuple[GrayImage, int]:
    """Return the result of `read_coverage`, and the integer factor by which it was downscaled."""
    gray, downscale_factor = read_grayscale(path)
    coverage = remove_speckles(*extract_foreground(gray))
    if coverage.max() < 0.5:
        raise create_blank_error(str(path))
    return coverage, downscale_factor


def create_blank_error(name: str) -> InputError:
    return InputError(
        f"{name} is blank, or has no detectable glyph. "
        "Use an image of a glyph on a contrasting background."
    )


def list_images(paths: Sequence[Path]) -> list[Path]:
    """Expand each directory and glob in `paths` to its images, in natural order (2 before 10)."""
    return [entry for path in paths for entry in _partition_entries(path)[0]]


def describe_skipped_files(paths: Sequence[Path]) -> list[str]:
    """Return a note for each directory or glob in `paths` with entries that are not images."""
    return [
        f"Skipped {_format_names(skipped)} in {path}: "
        "only PNG, JPEG, TIFF, WebP and BMP files are read."
        for path in paths
        if (skipped := _partition_entries(path)[1])
    ]


def _partition_entries(path: Path) -> tuple[list[Path], list[Path]]:
    """Return the images that `path` specifies, and its other entries, except system files."""
    try:
        if path.is_dir():
            entries = list(path.iterdir())
        elif re.search(r"[*?[]", str(path)) and not os.path.lexists(path):
            # cmd.exe, PowerShell and job files pass a pattern unexpanded. Brackets are tried
            # literally first, since they also occur in directory names.
            patterns = (str(path).replace("[", "[[]"), str(path))
            matches = (glob.glob(pattern, recursive=True) for pattern in patterns)  # noqa: PTH207
            entries = [Path(match) for match in next(filter(None, matches), [])]
            if not entries:
                raise InputError(f"No file matches {path}. Check the path.")
        else:
            return [path], []
        entries = [
            entry
            for entry in entries
            if not entry.name.startswith(".") and entry.name.lower() not in _SYSTEM_FILE_NAMES
        ]
        entries.sort(
            key=lambda entry: (entry.parent, _get_natural_sort_key(entry.stem), entry.name)
        )
        image_paths: list[Path] = []
        skipped: list[Path] = []
        for entry in entries:
            is_image = entry.suffix.lower() in _IMAGE_SUFFIXES and not entry.is_dir()
            (image_paths if is_image else skipped).append(entry)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    if not image_paths:
        contents = f", only {_format_names(skipped)}" if skipped else ""
        raise InputError(
            f"{path} contains no images{contents}. Use PNG, JPEG, TIFF, WebP or BMP files."
        )
    return image_paths, skipped


def _format_names(paths: Sequence[Path]) -> str:
    names = ", ".join(path.name for path in paths[:_MAX_LISTED_NAMES])
    remaining_count = len(paths) - _MAX_LISTED_NAMES
    return f"{names} and {remaining_count:,} more" if remaining_count > 0 else names


def _get_natural_sort_key(stem: str) -> list[str | int]:
    parts = re.split(r"(\d+)", stem.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]
