"""The `make` workflow: generate a new font from references, and write it in each output format."""

from dataclasses import replace

from fontgen.assembly.ufo_write import UfoMetadata
from fontgen.assembly.write import get_default_output_path, validate_font_outputs
from fontgen.font import validate_char_count
from fontgen.images.loading import list_images
from fontgen.images.naming import parse_char_from_filename, parse_ref_text
from fontgen.images.png_metadata import read_image_notices
from fontgen.job import Job
from fontgen.references.load import trace_reference
from fontgen.reporting.result import Result
from fontgen.sources.font_set import SourceFontSet
from fontgen.timing import StageTimer
from fontgen.workflows.inputs import read_references, read_repertoire
from fontgen.workflows.licensing import FontTerms, validate_licences
from fontgen.workflows.outputs import (
    lock_output_ufo,
    validate_destinations,
    write_auxiliary_outputs,
    write_fonts,
)
from fontgen.workflows.session import Session


def run_make(job: Job, session: Session) -> Result:
    """Generate the job's repertoire. Named reference images are traced instead of generated."""
    job = job.replace_options(out=job.out or (get_default_output_path(job.info),))
    validate_font_outputs(job.out)
    validate_destinations(job)
    with lock_output_ufo(job) as ufo:
        return _make_font(job.inherit_info(ufo.info), ufo, session)


def _make_font(job: Job, ufo: UfoMetadata, session: Session) -> Result:
    timer = StageTimer()
    repertoire = read_repertoire(job)
    source_fonts = SourceFontSet.open(job.source)
    # Verifying references loads torch, so the characters that they do not name are checked first.
    named_chars = {
        *parse_ref_text(job.ref_text),
        *map(parse_char_from_filename, list_images(job.refs)),
    }
    source_fonts.require_chars(
        "".join(char for char in repertoire.chars if char not in named_chars)
    )
    references = read_references(job, repertoire.chars)
    # The glyphs of `ref_font` are never traced: its outlines are under its own licence.
    reference_by_char = {item.char: item for item in references if item.char and job.refs}
    chars = "".join(char for char in repertoire.chars if char not in reference_by_char)
    validate_char_count(len(chars) + len(reference_by_char))
    source_fonts.require_chars(chars)
    image_notices = read_image_notices(list_images(job.refs))
    validate_licences(job, FontTerms.from_info(job.info, ufo, image_notices), source_fonts, session)
    traced_glyphs = [trace_reference(reference) for reference in reference_by_char.values()]
    timer.record_stage("read inputs")

    result = session.run_pipeline(
        job, references, source_fonts, chars, timer, traced_glyphs=traced_glyphs
    )

    font = replace(result.font, code_pages=repertoire.code_pages).add_notices(image_notices)
    result = write_fonts(job, replace(result, font=font))
    timer.record_stage("assemble")
    return write_auxiliary_outputs(job, result, timer)
