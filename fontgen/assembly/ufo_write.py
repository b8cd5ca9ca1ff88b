"""Writes a UFO, merging with an existing one so that manual edits are preserved."""

import logging
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from fontgen.assembly.components import split_components
from fontgen.assembly.fontinfo import (
    CODE_PAGES_KEY,
    HEIGHT_CHARS,
    add_fontinfo_notices,
    build_fontinfo,
    get_legal_texts,
    parse_fontinfo,
)
from fontgen.assembly.named_glyph import NamedGlyph
from fontgen.assembly.ufo_directory import ConcurrentEditError, detect_partial_saves
from fontgen.assembly.ufo_merge import UfoMerger
from fontgen.assembly.ufo_source import build_kerning_pairs, build_named_glyphs
from fontgen.assembly.vertical import build_vertical_forms
from fontgen.errors import InputError
from fontgen.files import lock_paths, wrap_write_errors
from fontgen.font import Font, FontInfo
from fontgen.glyph import Glyph
from fontgen.licences import Notices
from fontgen.names import get_glyph_name

logger = logging.getLogger(__name__)

_RETRY_DELAYS_SECONDS = (0.05, 0.5, 2)
"""Before each repetition of a merge during which an editor saved the UFO."""
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class UfoMetadata:
    """What a run inherits from the UFO that it writes to."""

    info: FontInfo = field(default_factory=FontInfo)
    """As earlier runs gave it, without the notices of their sources."""
    notices: Notices = field(default_factory=Notices)
    """Of the sources of its glyphs."""
    edited_family: str | None = None
    edited_licence: str | None = None
    """Values that were set in an editor, and take precedence over those of a run."""
    lacks_notices: bool = False
    """Whether a notice of a source was removed in an editor."""


def validate_ufo_output(path: Path) -> None:
    """Raise `InputError` unless `path` is absent, an empty directory or a UFO from fontgen."""
    read_ufo_metadata(path)


def read_ufo_metadata(path: Path) -> UfoMetadata:
    """Return the defaults if there is no UFO at `path` yet."""
    with lock_paths(path):
        merger = UfoMerger(path)
    base, notices = merger.base, Notices.from_dict(merger.base.notices)
    if not base.info:
        return UfoMetadata()
    family, texts = merger.info.get("familyName"), get_legal_texts(merger.info)
    is_licence_edited = texts["licence"] != get_legal_texts(base.info)["licence"]
    return UfoMetadata(
        parse_fontinfo(base.info, base.own_texts),
        notices,
        family if family != base.info.get("familyName") else None,
        notices.remove_from(texts)["licence"] if is_licence_edited else None,
        any(
            base.get_required_notices().add_to(texts)[name] != texts[name]
            for name in ("copyright", "licence")
        ),
    )


def write_ufo(font: Font, path: Path) -> list[str]:
    """Write `font`, and return the names of the glyphs whose manual edit or deletion is preserved.

    Glyphs of an earlier run that `font` lacks also remain, since manual work may depend on them.
    """
    glyphs, shapes = build_named_glyphs(font)
    requested_names = {get_glyph_name(glyph.char) for glyph in font.glyphs}
    drawn_names = {get_glyph_name(glyph.char) for glyph in font.glyphs if glyph.origin == "drawn"}

    def merge_font(merger: UfoMerger) -> list[str]:
        # A space that was added by default must not replace one that an earlier run generated.
        incoming = [
            glyph
            for glyph in glyphs
            if glyph.name in requested_names
            or not (glyph.code_point and glyph.name in merger.directory)
        ]
        preserved_names = merger.merge_glyphs(incoming, drawn_names)
        merger.merge_shapes(shapes)
        _merge_metadata(merger, font, {glyph.name for glyph in glyphs} - requested_names)
        merger.merge_kerning(build_kerning_pairs(font), {glyph.name for glyph in incoming})
        return preserved_names

    with wrap_write_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
    return _run_merge(path, merge_font)


def update_ufo(path: Path, glyphs: Sequence[Glyph], notices: Notices | Iterable[str] = ()) -> None:
    """Replace or add `glyphs`, even over manual edits, and leave other characters unchanged.

    The new glyphs count as manual edits afterwards. Any of `notices` that the UFO lacks are
    appended to its copyright and licence. Strings are copyright notices.
    """
    new_notices = notices if isinstance(notices, Notices) else Notices(tuple(notices))

    def pin_glyphs(merger: UfoMerger) -> None:
        if not merger.base.glyphs:
            raise InputError(f"There is no UFO at {path}. Create one with `fontgen make`.")
        shapes: dict[str, NamedGlyph] = {}
        for glyph in glyphs:
            vertical_forms = build_vertical_forms([NamedGlyph.from_glyph(glyph)])
            merger.pin_glyph(split_components(glyph, shapes), vertical_forms)
        merger.merge_shapes(shapes)
        if new_notices != Notices():
            all_notices = Notices.combine([Notices.from_dict(merger.base.notices), new_notices])
            merger.base = replace(merger.base, notices=all_notices.to_dict())
            merger.merge_info(add_fontinfo_notices(merger.base.info, new_notices))

    _run_merge(path, pin_glyphs)


def _merge_metadata(merger: UfoMerger, font: Font, default_names: set[str]) -> None:
    """Glyphs that remain from an earlier run keep their code pages, heights and notices."""
    base, notices = merger.base, font.notices
    info = build_fontinfo(font, merger.units_per_em)
    remaining_names = set(merger.directory.glyph_names) - merger.written_names
    if remaining_names.difference(default_names, base.shapes):
        info[CODE_PAGES_KEY] = sorted({*info[CODE_PAGES_KEY], *base.info.get(CODE_PAGES_KEY, ())})
        notices = Notices.combine([Notices.from_dict(base.notices), notices])
        for key, char in HEIGHT_CHARS.items():
            if key in base.info and get_glyph_name(char) in remaining_names:
                info[key] = base.info[key]
    merger.base = replace(base, own_texts=get_legal_texts(info), notices=notices.to_dict())
    merger.merge_info(add_fontinfo_notices(info, notices))
    if base.info:
        _log_overridden_options(merger, font, parse_fontinfo(base.info, base.own_texts))


def _log_overridden_options(merger: UfoMerger, font: Font, inherited_info: FontInfo) -> None:
    """Name each value that the run changes from `inherited_info`, and that an edit overrides."""
    inherited = build_fontinfo(replace(font, info=inherited_info))
    for key, value in build_fontinfo(font).items():
        if value != inherited.get(key) and merger.info.get(key) != merger.base.info.get(key):
            logger.warning(
                "Kept the %s that was edited in %s. Change it in a font editor.",
                key,
                merger.directory.path,
            )


def _run_merge(path: Path, merge: Callable[[UfoMerger], _Result]) -> _Result:
    """Call `merge` and save the UFO, under its lock. Start again if an editor saves meanwhile."""

    def merge_and_save() -> _Result:
        with detect_partial_saves(path):
            merger = UfoMerger(path)
            result = merge(merger)
        merger.save()
        return result

    with lock_paths(path):
        for delay_seconds in _RETRY_DELAYS_SECONDS:
            try:
                return merge_and_save()
            except ConcurrentEditError:
                logger.info("Another program changed %s. Merging again.", path)
                time.sleep(delay_seconds)
        return merge_and_save()
