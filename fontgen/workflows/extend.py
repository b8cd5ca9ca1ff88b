"""The `extend` workflow: add missing characters to an existing font, in that font's style."""

from dataclasses import replace
from pathlib import Path

from fontgen.errors import InputError
from fontgen.extenders import open_extender
from fontgen.extenders.base import is_full_width
from fontgen.extenders.source_metrics import read_source_kerning, restore_source_size
from fontgen.files import lock_paths
from fontgen.font import sanitize_name
from fontgen.job import Job
from fontgen.licences import requires_ofl
from fontgen.references.fonts import rasterize_references, select_key_chars, select_reference_chars
from fontgen.reporting.result import Result
from fontgen.sources.font_set import SourceFontSet
from fontgen.timing import StageTimer
from fontgen.workflows.inputs import read_repertoire
from fontgen.workflows.licensing import validate_extension_licences
from fontgen.workflows.outputs import validate_destinations, write_auxiliary_outputs
from fontgen.workflows.session import Session


def run_extend(font_path: Path, job: Job, session: Session) -> Result:
    """Write the extended font to `job.out`. The result's font holds only the new glyphs."""
    if len(job.out) != 1:
        raise InputError(
            f"--out has {len(job.out)} paths. Give exactly one, in the format of {font_path}."
        )
    validate_destinations(job)
    # Only `out` may overwrite the input font, which extends it in place.
    validate_destinations(job.replace_options(out=()), font_path)
    with lock_paths(font_path, *job.out):
        return _extend_locked_font(font_path, job, session)


def _extend_locked_font(font_path: Path, job: Job, session: Session) -> Result:
    timer = StageTimer()
    extender = open_extender(font_path)
    repertoire = read_repertoire(job, extender.region, extender.chars)
    chars = "".join(char for char in repertoire.chars if char not in extender.chars)
    extender.validate_output(job.out[0], len(chars))
    source_fonts = SourceFontSet.open(job.source)
    source_fonts.require_chars(chars)
    validate_extension_licences(job, extender, source_fonts, session)
    reference_chars = select_reference_chars(
        extender.chars.__contains__, job.ref_text, chars, str(font_path)
    )
    key_chars = select_key_chars(extender.chars, job.ref_text, reference_chars, chars)
    key_outlines = {char: extender.get_glyph(char).outline for char in key_chars}
    references = rasterize_references({char: key_outlines[char] for char in reference_chars})
    timer.record_stage("read inputs")

    family = sanitize_name(extender.family) or job.info.family
    job = replace(job, info=replace(job.info, family=family))
    result = session.run_pipeline(
        job, references, source_fonts, chars, timer, key_outlines=key_outlines
    )

    source_names = [source.name for source in result.sources]
    faces = [face for face in source_fonts.faces if face.name in source_names]
    if not any(is_full_width(char, False) for char in reference_chars):
        glyphs = restore_source_size(result.font.glyphs, faces)
        result = replace(result, font=replace(result.font, glyphs=glyphs))
    kerning = read_source_kerning(result.font.glyphs, extender.chars, faces)
    # Editors ignore the lock, and may have saved the font during generation.
    extender, notices = open_extender(font_path), result.font.notices
    licence = "\n".join(
        text for text in notices.licence if not (extender.declares_ofl and requires_ofl([text]))
    )
    extender.save_extended(
        result.font.glyphs, notices.copyright, repertoire.code_pages, job.out[0], licence, kerning
    )
    timer.record_stage("assemble")
    return write_auxiliary_outputs(job, result, timer)
