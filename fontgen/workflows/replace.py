"""The `replace` workflow: regenerate or trace selected glyphs of an existing UFO."""

from dataclasses import replace
from pathlib import Path

from fontgen.assembly.ufo_directory import recover_interrupted_save, reject_zipped_ufo
from fontgen.assembly.ufo_read import read_ufo
from fontgen.assembly.ufo_write import read_ufo_metadata, update_ufo
from fontgen.charlists import parse_chars
from fontgen.errors import InputError
from fontgen.files import lock_paths
from fontgen.font import Font
from fontgen.images.loading import list_images
from fontgen.images.png_metadata import read_image_notices
from fontgen.job import Job
from fontgen.references.replacements import trace_replacements
from fontgen.reporting.result import Result, partition_blank_glyphs
from fontgen.sources.font_set import SourceFontSet
from fontgen.timing import StageTimer
from fontgen.workflows.inputs import load_faces, read_references
from fontgen.workflows.licensing import FontTerms, validate_licences
from fontgen.workflows.outputs import validate_destinations, write_auxiliary_outputs
from fontgen.workflows.session import Session


def run_replace(ufo_path: Path, job: Job, session: Session) -> Result:
    """Trace `job.drawings` and regenerate `job.chars`. The result holds only those glyphs."""
    with lock_paths(ufo_path):
        return _replace_glyphs(ufo_path, job, session)


def _replace_glyphs(ufo_path: Path, job: Job, session: Session) -> Result:
    timer = StageTimer()
    recover_interrupted_save(ufo_path)
    reject_zipped_ufo(ufo_path)
    if not (ufo_path / "metainfo.plist").is_file():
        raise InputError(f"{ufo_path} is not a UFO. Write one with `fontgen make --out NAME.ufo`.")
    validate_destinations(job, ufo_path)
    ufo = read_ufo_metadata(ufo_path)
    job = job.inherit_info(ufo.info)
    image_notices = read_image_notices(list_images([*job.drawings, *job.refs]))
    terms = FontTerms.from_info(job.info, ufo, image_notices)
    traced_glyphs, notes = trace_replacements(job.drawings, lambda: load_faces(job))
    requested_chars = {char for char in parse_chars(job.chars) if not char.isspace()}
    chars = "".join(sorted(requested_chars - {glyph.char for glyph in traced_glyphs}))
    if not (chars or traced_glyphs):
        raise InputError("Nothing to replace. Give --chars with references, or --drawings.")

    if chars:
        references, source_fonts = read_references(job, chars), SourceFontSet.open(job.source)
        source_fonts.require_chars(chars)
        validate_licences(job, terms, source_fonts, session)
        existing_chars = "".join(glyph.char for glyph in read_ufo(ufo_path).glyphs)
        timer.record_stage("read inputs")
        result = session.run_pipeline(
            job,
            references,
            source_fonts,
            chars,
            timer,
            traced_glyphs=traced_glyphs,
            existing_chars=existing_chars,
        )
    else:
        if image_notices.licence:
            validate_licences(job, terms)
        glyphs, omitted_chars = partition_blank_glyphs(traced_glyphs)
        result = Result(Font(job.info, glyphs), left_out=omitted_chars)

    result = replace(result, font=result.font.add_notices(image_notices), input_notes=notes)
    update_ufo(ufo_path, result.font.glyphs, result.font.notices)
    timer.record_stage("assemble")
    result = write_auxiliary_outputs(job, result, timer)
    return replace(result, outputs=(ufo_path, *result.outputs))
