"""Validating a job's output paths, and writing its fonts, glyph images, proof and report."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from fontTools.misc.transform import Scale

from fontgen.assembly.ufo_read import read_ufo
from fontgen.assembly.ufo_write import UfoMetadata, read_ufo_metadata
from fontgen.assembly.write import find_ufo_path, validate_output_path, write_font
from fontgen.em import EM
from fontgen.errors import InputError
from fontgen.files import lock_paths, resolve_symlinks
from fontgen.images.glyph_images import validate_image_directory, write_glyph_images
from fontgen.images.naming import parse_char_from_filename
from fontgen.job import Job
from fontgen.names import get_glyph_name
from fontgen.reporting.result import Result
from fontgen.timing import StageTimer


def validate_destinations(job: Job, *extra_inputs: Path) -> None:
    """Raise `InputError` if an output is not writable, or would overwrite an unrelated file.

    `extra_inputs` are the paths that the command reads besides `job.inputs`.
    """
    input_paths = [resolve_symlinks(path) for path in (*job.inputs, *extra_inputs)]
    if job.weights:
        input_paths += resolve_symlinks(Path(job.weights)).glob("config.json")
    _validate_no_collisions(job, input_paths)
    if job.report:
        _validate_auxiliary_path("--report", job.report, (".json",))
    if job.proof:
        _validate_auxiliary_path("--proof", job.proof, (".html", ".htm"))
    if job.pictures:
        _validate_image_destination(job.pictures, input_paths)


@contextmanager
def lock_output_ufo(job: Job) -> Iterator[UfoMetadata]:
    """Lock the UFO among `job.out`, if any, and yield the metadata that the job inherits."""
    if (ufo_path := find_ufo_path(job.out)) is None:
        yield UfoMetadata()
        return
    with lock_paths(ufo_path):
        yield read_ufo_metadata(ufo_path)


def write_fonts(job: Job, result: Result) -> Result:
    """Write `result.font` to `job.out`. Return `result` with the glyphs that a UFO has kept.

    The proof, the report, the images and the quality gate must describe the glyphs that ship.
    """
    font, ufo_path = result.font, find_ufo_path(job.out)
    # A UFO records the user's own texts apart from `font.notices`.
    preserved_names = write_font(replace(font, info=job.info), job.out)
    if ufo_path and preserved_names:
        source, names = read_ufo(ufo_path), set(preserved_names)
        scale = EM / (source.ufo.info.unitsPerEm or EM)
        chars = {glyph.char for glyph in font.glyphs if get_glyph_name(glyph.char) in names}
        glyphs = [glyph for glyph in font.glyphs if glyph.char not in chars] + [
            replace(glyph.transformed(Scale(scale)), advance=round(glyph.advance * scale))
            for glyph in source.glyphs
            if glyph.char in chars
        ]
        font = replace(font, glyphs=sorted(glyphs, key=lambda glyph: glyph.char))
        font = font.add_notices(read_ufo_metadata(ufo_path).notices)
    return replace(result, font=font, kept=preserved_names)


def write_auxiliary_outputs(job: Job, result: Result, timer: StageTimer) -> Result:
    """Write the requested images, proof and report. Return `result` with its paths and timings."""
    result = replace(result, outputs=job.outputs, seconds=timer.seconds)
    if job.pictures:
        write_glyph_images(result.font, job.pictures)
        timer.record_stage("pictures")
    if job.proof:
        from fontgen.reporting.proof.page import write_proof

        write_proof(result, job.proof)
        timer.record_stage("proof")
    if job.report:
        from fontgen.reporting.report import write_report

        write_report(result, job.report)
    return result


def _validate_no_collisions(job: Job, input_paths: list[Path]) -> None:
    roles_by_path = dict.fromkeys(input_paths, "an input")
    for path in job.outputs:
        if role := roles_by_path.get(resolve_symlinks(path)):
            raise InputError(f"Cannot write {path}: it is already {role}. Choose another path.")
        roles_by_path[resolve_symlinks(path)] = "an output"
    for path, parent in itertools.permutations(job.outputs, 2):
        if parent != job.pictures and resolve_symlinks(parent) in resolve_symlinks(path).parents:
            raise InputError(
                f"Cannot write {path} inside the output {parent}. Choose another path."
            )


def _validate_auxiliary_path(flag: str, path: Path, suffixes: tuple[str, ...]) -> None:
    validate_output_path(path)
    if path.exists() and path.suffix.lower() not in suffixes:
        raise InputError(
            f"Cannot write {flag} {path}: it exists, and is not a {suffixes[0]} file. "
            "Choose another path."
        )


def _validate_image_destination(directory: Path, input_paths: list[Path]) -> None:
    validate_output_path(directory / "uni6C38.png")
    for path in input_paths:
        if path.parent == resolve_symlinks(directory) and parse_char_from_filename(path):
            raise InputError(
                f"Cannot write --pictures {directory}: its file {path.name} is an input. "
                "Choose another directory."
            )
    validate_image_directory(directory)
