"""Detects licence conflicts before any glyph is generated."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from fontgen.assembly.ufo_write import UfoMetadata
from fontgen.errors import InputError
from fontgen.extenders.base import FontExtender
from fontgen.font import FontInfo
from fontgen.job import Job
from fontgen.licence_terms import (
    find_modification_ban,
    find_ofl_incompatibility,
    find_other_licence,
    find_reserved_name,
    is_restricted_fs_type,
)
from fontgen.licences import Notices, requires_ofl
from fontgen.sources.font_set import SourceFontSet
from fontgen.workflows.session import Session
from fontgen_weights import LICENCE_PATH

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class FontTerms:
    """The names and terms of the font that a run writes."""

    families: Sequence[str]
    licence: str
    """Its own text, without the notices of its sources."""
    fs_type: int = 0
    notices: Notices = field(default_factory=Notices)
    """Of the glyphs that it takes from a UFO or from glyph images."""

    @classmethod
    def from_info(cls, info: FontInfo, ufo: UfoMetadata, image_notices: Notices) -> Self:
        """Return the terms of a font with `info` that is merged into `ufo`."""
        return cls(
            [ufo.edited_family or info.family, *info.local_families.values()],
            info.licence if ufo.edited_licence is None else ufo.edited_licence,
            info.fs_type,
            Notices.combine([ufo.notices, image_notices]),
        )


def validate_licences(
    job: Job, terms: FontTerms, sources: SourceFontSet | None = None, session: Session | None = None
) -> None:
    """Raise `InputError` for conflicts among `terms`, `sources` and the weights of `job`.

    A run that generates no glyph has neither `sources` nor `session`.
    """
    _report_conflicts(job, list(_find_conflicts(job, terms, sources, session)))


def validate_ufo_licences(job: Job, ufo: UfoMetadata, path: Path) -> None:
    """Like `validate_licences`, for the edits to a UFO that is compiled as it is."""
    terms = FontTerms([ufo.edited_family or ""], ufo.edited_licence or "", notices=ufo.notices)
    conflicts = list(_find_conflicts(job, terms, None, None))
    if ufo.lacks_notices and requires_ofl(ufo.notices.licence):
        conflicts.append(f"a source's copyright or licence notice was removed from {path}")
    _report_conflicts(job, conflicts)


def validate_extension_licences(
    job: Job, extender: FontExtender, sources: SourceFontSet, session: Session
) -> None:
    """Like `validate_licences`, for a font that is modified, and keeps its name and its licence."""
    path, texts, families = extender.path, extender.get_legal_texts(), [extender.family]
    conflicts = list(_find_modification_conflicts(str(path), extender.fs_type, texts))
    if name := find_reserved_name(texts, families):
        conflicts.append(
            f"{path} reserves the font name {name!r}, which a modified font may not use"
        )
    conflicts += _find_conflicts(job, FontTerms(families, ""), sources, session)
    if not extender.declares_ofl and (asset := _find_ofl_asset(job, Notices(), sources, session)):
        conflicts.append(f"{path} does not declare the OFL, to which {asset} would bind it")
    _report_conflicts(job, conflicts)


def _report_conflicts(job: Job, conflicts: Sequence[str]) -> None:
    if conflicts and not job.accept_licence:
        raise InputError(
            f"Licence conflict: {'; '.join(conflicts)}. "
            "Resolve it, or give --accept-licence if you have the rights."
        )
    for conflict in conflicts:
        logger.info("Accepted a licence conflict: %s.", conflict)


def _find_conflicts(
    job: Job, terms: FontTerms, sources: SourceFontSet | None, session: Session | None
) -> Iterator[str]:
    """Yield a clause for each conflict."""
    declarations = [*terms.notices.copyright, *terms.notices.licence]
    ofl_conflicts = []
    if sources and sources.is_bundled:
        declarations.append(LICENCE_PATH.read_text("utf-8"))
    for face in sources.faces if sources and not sources.is_bundled else ():
        texts, label = [face.copyright, face.licence], f"the source {face.path}"
        declarations += texts
        if bans := list(_find_modification_conflicts(label, face.fs_type, texts)):
            yield from bans
        elif statement := find_ofl_incompatibility(face.licence):
            ofl_conflicts.append(f"the licence of {label} says {statement!r}")
    if name := find_reserved_name(declarations, terms.families):
        yield f"the family name contains {name!r}, a Reserved Font Name of a source"
    if statement := find_other_licence(terms.licence):
        ofl_conflicts.append(f"the font's licence says {statement!r}")
    if is_restricted_fs_type(terms.fs_type):
        ofl_conflicts.append(f"the font's fsType {terms.fs_type} forbids embedding it")
    if ofl_conflicts and (asset := _find_ofl_asset(job, terms.notices, sources, session)):
        yield f"{' and '.join(ofl_conflicts)}, but {asset} put the font under the OFL"


def _find_modification_conflicts(label: str, fs_type: int, texts: Sequence[str]) -> Iterator[str]:
    if is_restricted_fs_type(fs_type):
        yield f"{label} has fsType {fs_type}, which forbids modifying it"
    if statement := next(filter(None, map(find_modification_ban, texts)), ""):
        yield f"{label} forbids modification ({statement!r})"


def _find_ofl_asset(
    job: Job, notices: Notices, sources: SourceFontSet | None, session: Session | None
) -> str:
    """Return the first inputs that require the OFL. The weights are last, as they load slowly."""
    if requires_ofl(notices.licence):
        return "the sources of its existing glyphs"
    if sources and requires_ofl(face.licence_name for face in sources.faces):
        return "the sources"
    if session and requires_ofl(session.get_runner(job).licences):
        return "the weights"
    return ""
