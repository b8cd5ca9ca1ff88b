"""The `build` workflow: compile a UFO or a directory of glyph images, without the model."""

from pathlib import Path

from fontgen.assembly.merge_base import LIB_KEY
from fontgen.assembly.ufo_directory import recover_interrupted_save, reject_zipped_ufo
from fontgen.assembly.ufo_read import read_ufo
from fontgen.assembly.ufo_write import read_ufo_metadata
from fontgen.assembly.write import get_default_output_path, validate_font_outputs, write_font
from fontgen.charsets import select
from fontgen.checks.stroke_weight import flag_weight_outliers
from fontgen.errors import InputError
from fontgen.files import lock_paths
from fontgen.font import Font, FontInfo, sanitize_name
from fontgen.images.glyph_images import read_glyph_images
from fontgen.images.loading import describe_skipped_files, list_images
from fontgen.images.png_metadata import read_image_notices
from fontgen.job import Job
from fontgen.progress import ProgressCallback, ignore_progress
from fontgen.reporting.result import Result, partition_blank_glyphs
from fontgen.timing import StageTimer
from fontgen.workflows.licensing import FontTerms, validate_licences, validate_ufo_licences
from fontgen.workflows.outputs import (
    lock_output_ufo,
    validate_destinations,
    write_auxiliary_outputs,
    write_fonts,
)


def run_build(directory: Path, job: Job, on_progress: ProgressCallback = ignore_progress) -> Result:
    """Compile `directory` unchanged if it is a UFO, and otherwise trace its images."""
    reject_zipped_ufo(directory)
    with lock_paths(directory):  # A UFO is absent for a moment while another run saves it.
        recover_interrupted_save(directory)
        if not directory.is_dir():
            raise InputError(
                f"{directory} is not a directory. Give a UFO, or a directory of glyph images."
            )
        if directory.suffix.lower() == ".ufo" or (directory / "metainfo.plist").exists():
            return _compile_ufo(directory, job)
    return _trace_images(directory, job, on_progress)


def _compile_ufo(path: Path, job: Job) -> Result:
    timer = StageTimer()
    if job.named_info_fields:
        raise InputError(
            "Metadata options such as --family do not apply to a UFO. "
            f"Edit the names and metrics in {path}."
        )
    source = read_ufo(path)
    if LIB_KEY in source.ufo.lib:
        validate_ufo_licences(job, read_ufo_metadata(path), path)
    job = job.replace_options(out=job.out or (get_default_output_path(source),))
    validate_destinations(job, path)
    timer.record_stage("read inputs")

    write_font(source, job.out)
    timer.record_stage("assemble")
    font = Font(FontInfo(family=sanitize_name(source.family) or "Untitled"), source.glyphs)
    return write_auxiliary_outputs(job, Result(font), timer)


def _trace_images(directory: Path, job: Job, on_progress: ProgressCallback) -> Result:
    timer = StageTimer()
    job = job.replace_options(out=job.out or (get_default_output_path(job.info),))
    validate_font_outputs(job.out)
    validate_destinations(job, directory)
    image_paths = list_images([directory])
    notices = read_image_notices(image_paths)
    with lock_output_ufo(job) as ufo:
        job = job.inherit_info(ufo.info)
        validate_licences(job, FontTerms.from_info(job.info, ufo, notices))
        glyphs, omitted_chars = partition_blank_glyphs(read_glyph_images(image_paths, on_progress))
        if not glyphs:
            raise InputError(f"No image in {directory} has a glyph to trace. Draw glyphs in them.")
        code_pages = select(chars="".join(glyph.char for glyph in glyphs)).code_pages
        font = Font(job.info, flag_weight_outliers(glyphs), code_pages).add_notices(notices)
        timer.record_stage("read inputs")

        notes = describe_skipped_files([directory])
        result = write_fonts(job, Result(font, left_out=omitted_chars, input_notes=notes))
        timer.record_stage("assemble")
    return write_auxiliary_outputs(job, result, timer)
