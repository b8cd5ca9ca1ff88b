"""Style references from image files: each glyph's coverage, and its character if specified.

files -> pages -> drawings -> verification against the characters -> placement in the em box
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from fontTools.misc.transform import Offset

from fontgen.charsets import get_script
from fontgen.errors import InputError
from fontgen.glyph import Finding, Glyph
from fontgen.images.decoding import GrayImage
from fontgen.images.glyph_images import trace_glyph_image
from fontgen.images.loading import describe_skipped_files, list_images
from fontgen.images.naming import assign_chars_to_images, parse_ref_text
from fontgen.images.placement import (
    are_em_boxes,
    estimate_em_size,
    place_by_ink_bounds,
    place_in_frame,
)
from fontgen.references.drawing import Drawing
from fontgen.references.letters import fits_frame, place_letters
from fontgen.references.matching import CharMatcher
from fontgen.references.pages import PageReader, PageSource, list_pages
from fontgen.references.verification import verify_drawings
from fontgen.sources.bundled import load_bundled_faces
from fontgen.sources.face import Face

MAX_REFERENCES = 500
MAX_RESOLUTION = 1024
_MAX_TOTAL_PIXELS = 64 * MAX_RESOLUTION**2
"""For all references together: 64 at `MAX_RESOLUTION`, or 256 MiB."""


@dataclass(frozen=True, eq=False)
class Reference:
    """A glyph in the target style."""

    name: str
    """The file name, for messages; `photo.jpg #2` for the second glyph of a multi-glyph image."""
    char: str | None
    """One of the characters that the user specified, or None. Unique among references."""
    ink: GrayImage
    """Coverage from 0 to 1 of exactly the em box: a square array with row 0 at the top."""
    reading: Literal["em-box", "ink"]
    """The placement mode: the image is the em box, or the glyph is placed by its ink bounds."""
    notes: tuple[str, ...] = ()
    """Sentences on what was corrected or doubtful, and in the first reference, on skipped files."""
    findings: tuple[Finding, ...] = ()
    y_offset: float = 0
    """In font units, from the glyph's position in `ink` to that in the font, for a descender."""


def load_references(
    paths: Sequence[Path],
    text: str | None = None,
    reading: Literal["auto", "em-box", "ink"] = "auto",
    load_faces: Callable[[], Sequence[Face]] = load_bundled_faces,
) -> list[Reference]:
    """Load references from image files, and directories or globs of image files.

    `text` specifies the characters of the glyphs, in order. `reading` is the placement mode;
    `auto` selects one mode for all of the images. `load_faces` returns the faces that supply the
    bounds of letters, and the shapes of characters that the recognition index lacks.
    """
    image_paths, ref_chars = list_images(paths), parse_ref_text(text or "")
    _validate_counts(len(image_paths), len(ref_chars))
    pages = [page for path in image_paths for page in list_pages(path)]
    _validate_counts(len(pages), len(ref_chars))
    matcher = CharMatcher(load_faces)
    drawings = _read_drawings(pages, ref_chars, matcher, may_segment=reading != "em-box")
    drawings = _unname_duplicates(verify_drawings(drawings, matcher))
    drawings[0] = replace(drawings[0], notes=(*describe_skipped_files(paths), *drawings[0].notes))
    if reading == "auto":
        reading = "em-box" if _are_em_boxes(drawings, matcher) else "ink"
    return place_drawings(drawings, reading, matcher)


def trace_reference(reference: Reference) -> Glyph:
    """Return the glyph of a named reference, with the findings of its verification."""
    assert reference.char
    glyph = trace_glyph_image(reference.char, reference.ink)
    if reference.y_offset:
        glyph = replace(
            glyph, outline=glyph.outline.transformed(Offset(0, round(reference.y_offset)))
        )
    return replace(glyph, findings=reference.findings)


def collect_notes(references: Sequence[Reference]) -> list[str]:
    """Return the notes of `references`. One that the glyphs of a page share is returned once."""
    return list(dict.fromkeys(note for reference in references for note in reference.notes))


def get_max_resolution(glyph_count: int) -> int:
    return min(MAX_RESOLUTION, math.isqrt(_MAX_TOTAL_PIXELS // glyph_count))


def place_drawings(
    drawings: Sequence[Drawing], reading: Literal["em-box", "ink"], matcher: CharMatcher
) -> list[Reference]:
    """Position each drawing in its em box."""
    max_resolution = get_max_resolution(len(drawings))
    if reading == "em-box":
        placements = {item: (place_in_frame(item.crop, max_resolution), 0.0) for item in drawings}
    else:
        placements = {}
        for page_name in dict.fromkeys(drawing.page_name for drawing in drawings):
            group = [drawing for drawing in drawings if drawing.page_name == page_name]
            placements |= _place_by_ink_bounds(group, matcher, max_resolution)
    return [
        Reference(
            item.name,
            item.char,
            placements[item][0],
            reading,
            item.notes,
            item.findings,
            placements[item][1],
        )
        for item in drawings
    ]


def _validate_counts(image_count: int, char_count: int) -> None:
    if not image_count:
        raise InputError("No references were specified. Pass one or more glyph images to --refs.")
    if (count := max(image_count, char_count)) > MAX_REFERENCES:
        raise InputError(
            f"{count:,} references exceed the limit of {MAX_REFERENCES}. "
            "Pass fewer to --refs and --ref-text."
        )
    if 0 < char_count < image_count:
        raise _create_count_error(char_count, f"{image_count} images")


def _create_count_error(char_count: int, glyph_description: str) -> InputError:
    return InputError(
        f"--ref-text has {char_count} character{'s' * (char_count > 1)} for {glyph_description}. "
        "Specify one character per glyph, in order."
    )


def _read_drawings(
    pages: Sequence[PageSource], ref_chars: str, matcher: CharMatcher, may_segment: bool
) -> list[Drawing]:
    """Cut `pages` into drawings, and assign the characters of `ref_chars` or of the file names."""
    if len(ref_chars) > len(pages) and not may_segment:
        raise InputError(
            f"{pages[0].path} cannot be the em box of {len(ref_chars)} characters. "
            "Pass one image per character, or use --ref-reading ink."
        )
    max_resolution = get_max_resolution(max(len(pages), len(ref_chars)))
    reader = PageReader(matcher, ref_chars, max_resolution, len(pages) == 1, may_segment)
    if len(ref_chars) > len(pages):
        glyph_count = len(ref_chars) if len(pages) == 1 else None
        drawings = [
            drawing for page in pages for drawing in reader.read_drawings(page, glyph_count)
        ]
        if len(drawings) != len(ref_chars):
            glyphs = f" with {len(drawings)} glyphs" * (len(drawings) > len(pages))
            raise _create_count_error(len(ref_chars), f"{len(pages)} images{glyphs}")
        return [replace(item, char=char) for item, char in zip(drawings, ref_chars, strict=True)]

    # The name of a multi-page file is not that of its pages.
    paths = [page.path if page.name == page.path.name else Path("page") for page in pages]
    chars = assign_chars_to_images(paths, ref_chars)
    drawings = []
    for page, char in zip(pages, chars, strict=True):
        page_reader = replace(reader, chars=ref_chars or char or "")
        drawings += [
            replace(item, char=char)
            for item in page_reader.read_drawings(page, 1 if char else None)
        ]
        _validate_counts(len(drawings), 0)
    return drawings


def _unname_duplicates(drawings: Sequence[Drawing]) -> list[Drawing]:
    """A duplicate still contributes its style, but a font has only one glyph per character."""
    name_by_char: dict[str, str] = {}
    unique = []
    for drawing in drawings:
        if drawing.char in name_by_char:
            note = (
                f"{drawing.name} contributes only its style, because "
                f"{name_by_char[drawing.char]} is also {drawing.char}."
            )
            drawing = replace(drawing, char=None, recognized_char=drawing.char).add_note(note)
        elif drawing.char:
            name_by_char[drawing.char] = drawing.name
        unique.append(drawing)
    return unique


def _are_em_boxes(drawings: Sequence[Drawing], matcher: CharMatcher) -> bool:
    if any(drawing.page_name for drawing in drawings):
        return False
    # Square crops that are centered on each letter have no common baseline.
    return are_em_boxes([drawing.crop for drawing in drawings]) and all(
        fits_frame(drawing.crop, bounds)
        for drawing in drawings
        if drawing.char and drawing.char.isalnum() and get_script(drawing.char) == "latin"
        if (bounds := matcher.get_bounds(drawing.char))
    )


def _place_by_ink_bounds(
    drawings: Sequence[Drawing], matcher: CharMatcher, max_resolution: int
) -> dict[Drawing, tuple[GrayImage, float]]:
    """Place the drawings of one page, or those that each have their own image."""
    is_single_image = drawings[0].page_name is not None
    # One unnamed glyph that resembles a letter is more likely a kana or a radical.
    is_alphabet = all(
        item.recognized_char and get_script(item.recognized_char) == "latin" for item in drawings
    )
    chars = {item: item.char or item.recognized_char * is_alphabet for item in drawings}
    bounds_by_letter = {
        drawing: bounds
        for drawing, char in chars.items()
        if char and get_script(char) in ("latin", "other") and (bounds := matcher.get_bounds(char))
    }
    placements, em_size = {}, None
    if others := [drawing for drawing in drawings if drawing not in bounds_by_letter]:
        crops = [drawing.crop for drawing in others]
        em_size = estimate_em_size(crops, is_single_image)
        em_boxes = place_by_ink_bounds(crops, max_resolution, is_single_image)
        placements = {item: (em_box, 0.0) for item, em_box in zip(others, em_boxes, strict=True)}
    if bounds_by_letter:
        letter_placements = place_letters(
            [drawing.crop for drawing in bounds_by_letter],
            [chars[drawing] for drawing in bounds_by_letter],
            list(bounds_by_letter.values()),
            em_size,
            is_single_image,
            max_resolution,
        )
        placements |= dict(zip(bounds_by_letter, letter_placements, strict=True))
    return placements
