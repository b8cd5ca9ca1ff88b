"""Reading a job's character repertoire and references."""

from collections.abc import Collection, Sequence
from functools import partial

from fontgen.charsets import Repertoire, select
from fontgen.job import Job
from fontgen.references.fonts import center_outlines, rasterize_references, select_reference_chars
from fontgen.references.load import Reference, load_references
from fontgen.sources.face import Face
from fontgen.sources.font_set import SourceFontSet


def read_repertoire(
    job: Job, hanzi_code_page: int | None = None, existing_chars: Collection[str] = ()
) -> Repertoire:
    """Return the union of `job.charset`, `job.chars` and `job.charset_file`."""
    return select(
        job.charset,
        job.chars,
        job.charset_file,
        job.charset_encoding,
        hanzi_code_page,
        existing_chars,
    )


def load_faces(job: Job) -> Sequence[Face]:
    """Return the source faces, with which drawings are compared."""
    return SourceFontSet.open(job.source).faces


def read_references(job: Job, requested_chars: str) -> list[Reference]:
    """Load `job.refs`, or rasterize glyphs of `job.ref_font` that suit `requested_chars`."""
    if job.ref_font is None:
        return load_references(job.refs, job.ref_text, job.ref_reading, partial(load_faces, job))
    face = Face(job.ref_font)
    chars = select_reference_chars(face.has_glyph, job.ref_text, requested_chars, str(job.ref_font))
    return rasterize_references(center_outlines({char: face.get_outline(char) for char in chars}))
