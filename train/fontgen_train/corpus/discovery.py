"""Finding training faces: font files, members of collections, and directories of glyph images."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from fontgen.cell import SDF
from fontgen.errors import InputError
from fontgen.images.loading import list_images, read_downscaled_coverage
from fontgen.images.naming import parse_char_from_filename
from fontgen.images.placement import are_em_boxes, crop_glyph, place_by_ink_bounds, place_in_frame
from fontgen.licences import UNSTATED
from fontgen.raster.sdf import SUPERSAMPLED_RESOLUTION, convert_coverage_to_sdf
from fontgen.sources.face import Face
from fontgen_train.corpus.rasterization import rasterize_glyphs
from fontgen_train.corpus.store import FontSubset, GlyphSdfs

FONT_SUFFIXES = {".otc", ".otf", ".ttc", ".ttf", ".woff", ".woff2"}
IMAGE_BATCH_SIZE = 500
"""Large enough to estimate a common scale, and small enough to fit in memory."""

MessageCallback = Callable[[str], None]


@dataclass(frozen=True)
class FaceDescriptor:
    """A face's metadata. Its file is not kept open, because a corpus may have hundreds."""

    name: str
    family: str
    licence: str
    chars: str
    """The requested characters for which the face has a non-empty glyph."""
    rasterize: Callable[[str], GlyphSdfs]
    """Yields (character, SDF) for the given characters."""
    subset: Callable[[str], FontSubset] | None = None
    """Returns the outlines of the given characters. None for a directory of images."""


def find_faces(
    paths: Sequence[Path], chars: str, on_message: MessageCallback
) -> Iterator[FaceDescriptor]:
    """Yield the faces at or under `paths`. Unusable ones are reported to `on_message`."""
    requested_chars = set(chars)
    for path in _list_fonts_and_directories(paths):
        try:
            if path.is_dir():
                faces = _describe_image_directory(path, requested_chars, on_message)
            else:
                members = range(_read_member_count(path))
                faces = [describe_font(path, member, chars) for member in members]
        except InputError as error:
            on_message(f"Skipped a font: {error}")
            continue
        for face in faces:
            if face.chars:
                yield face
            else:
                on_message(
                    f"Skipped {path}: {face.name} has no non-empty glyph in common with a source."
                )


def describe_font(path: Path, member: int, chars: str) -> FaceDescriptor:
    """Describe the face at index `member` of a font file, restricted to `chars`."""
    face = Face(path, member)
    return FaceDescriptor(
        face.name,
        face.family,
        face.licence_name,
        "".join(filter(face.has_glyph, face.filter_mapped(chars))),
        lambda selected_chars: rasterize_glyphs(Face(path, member), selected_chars),
        lambda selected_chars: subset_face(Face(path, member), selected_chars),
    )


def subset_face(face: Face, chars: str) -> FontSubset:
    """Return the outlines of the non-empty glyphs among `chars`."""
    present_chars = "".join(filter(face.has_glyph, chars))
    return FontSubset(present_chars, face.build_subset(present_chars))


def _list_fonts_and_directories(paths: Sequence[Path]) -> list[Path]:
    """List recursively, without duplicates. Dotfiles, such as archiver metadata, are skipped."""
    entries_by_real_path: dict[Path, Path] = {}
    for path in paths:
        if not path.exists():
            raise InputError(
                f"--fonts {path} does not exist. Pass a font file or a directory of fonts."
            )
        descendants = (
            entry
            for entry in sorted(path.rglob("*"))
            if (entry.suffix.lower() in FONT_SUFFIXES or entry.is_dir())
            and not any(part.startswith(".") for part in entry.relative_to(path).parts)
        )
        entries_by_real_path |= {entry.resolve(): entry for entry in (path, *descendants)}
    return list(entries_by_real_path.values())


def _read_member_count(path: Path) -> int:
    """Return numFonts, which follows the tag and version in a collection's header, or else 1."""
    try:
        with path.open("rb") as file:
            header = file.read(12)
    except OSError as error:
        raise InputError(f"Cannot read the font {path}: {error.strerror}.") from error
    return max(1, int.from_bytes(header[8:])) if header.startswith(b"ttcf") else 1


def _describe_image_directory(
    directory: Path, requested_chars: set[str], on_message: MessageCallback
) -> list[FaceDescriptor]:
    """Return one face if `directory` has images whose file names give characters, or else none."""
    try:
        image_paths = list_images([directory])
    except InputError:  # Most directories contain only fonts.
        return []
    paths_by_char = {char: path for path in image_paths if (char := parse_char_from_filename(path))}
    if unnamed_paths := [path for path in image_paths if not parse_char_from_filename(path)]:
        on_message(
            f"Skipped {len(unnamed_paths):,} of the images in {directory}, such as "
            f"{unnamed_paths[0].name}. Name each like uni6C38.png or 永.png."
        )
    if not paths_by_char:
        return []
    name = directory.resolve().name
    chars = "".join(sorted(requested_chars.intersection(paths_by_char)))
    rasterize = partial(_read_image_sdfs, paths_by_char, on_message)
    return [FaceDescriptor(name, name, UNSTATED, chars, rasterize)]


def _read_image_sdfs(
    paths_by_char: dict[str, Path], on_message: MessageCallback, chars: str
) -> Iterator[tuple[str, SDF]]:
    for start in range(0, len(chars), IMAGE_BATCH_SIZE):
        crops_by_char = {}
        for char in chars[start : start + IMAGE_BATCH_SIZE]:
            try:
                crops_by_char[char] = crop_glyph(
                    *read_downscaled_coverage(paths_by_char[char]), SUPERSAMPLED_RESOLUTION
                )
            except InputError as error:
                on_message(f"Skipped an image: {error}")
        crops = list(crops_by_char.values())
        if not crops or are_em_boxes(crops):
            coverages = [place_in_frame(crop, SUPERSAMPLED_RESOLUTION) for crop in crops]
        else:
            coverages = place_by_ink_bounds(crops, SUPERSAMPLED_RESOLUTION, is_single_image=False)
        yield from zip(crops_by_char, map(convert_coverage_to_sdf, coverages), strict=True)
