"""The commands as functions. Keywords are the flags' names: `ref_text` for `--ref-text`.

Invalid input raises `InputError`, and any other failure raises `FontgenError`. Nothing is printed.
A font with suspect glyphs is still written; `Result.passes` applies the quality gate. Each function
imports its workflow when it is called, which keeps `import fontgen` fast.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from fontgen.errors import wrap_exceptions
from fontgen.options import (
    BuildOptions,
    CheckOptions,
    ExtendOptions,
    MakeOptions,
    ReplaceOptions,
    StrPath,
)
from fontgen.progress import ProgressCallback, ignore_progress

if TYPE_CHECKING:
    from fontgen.job import Job
    from fontgen.reporting.result import Result
    from fontgen.workflows.batch import JobResult
    from fontgen.workflows.session import Session


@wrap_exceptions()
def make(*, progress: ProgressCallback | None = None, **options: Unpack[MakeOptions]) -> "Result":
    """Generate a font: `make(refs=["a.png", "b.png"], charset="gb2312", out="Mine.ttf")`."""
    from fontgen.workflows.make import run_make

    return run_make(_create_job(MakeOptions, options), _create_session(progress))


@wrap_exceptions()
def extend(
    font: StrPath, *, progress: ProgressCallback | None = None, **options: Unpack[ExtendOptions]
) -> "Result":
    """Add the characters that `font` lacks, in its style. The result holds only the new glyphs."""
    from fontgen.workflows.extend import run_extend

    return run_extend(Path(font), _create_job(ExtendOptions, options), _create_session(progress))


@wrap_exceptions()
def replace(
    ufo: StrPath, *, progress: ProgressCallback | None = None, **options: Unpack[ReplaceOptions]
) -> "Result":
    """Regenerate `chars` in `ufo`, or trace `drawings` into it. Other glyphs are unchanged."""
    from fontgen.workflows.replace import run_replace

    return run_replace(Path(ufo), _create_job(ReplaceOptions, options), _create_session(progress))


@wrap_exceptions()
def build(
    folder: StrPath, *, progress: ProgressCallback | None = None, **options: Unpack[BuildOptions]
) -> "Result":
    """Compile a UFO, or trace a directory of glyph images, without the model."""
    from fontgen.workflows.build import run_build

    return run_build(Path(folder), _create_job(BuildOptions, options), progress or ignore_progress)


@wrap_exceptions()
def check(font: StrPath, **options: Unpack[CheckOptions]) -> "Result":
    """Find blank and defective glyphs in any font."""
    from fontgen.workflows.check import run_check

    return run_check(Path(font), _create_job(CheckOptions, options))


@wrap_exceptions()
def batch(
    jobs: StrPath, *, force: bool = False, progress: ProgressCallback | None = None
) -> list["JobResult"]:
    """Run the job file `jobs`. A failed job's result holds its error, and later jobs still run."""
    from fontgen.workflows.batch import run_batch

    return list(run_batch(Path(jobs), _create_session(progress), force))


def _create_job(group: type, options: Mapping[str, Any]) -> "Job":
    from fontgen.job import Job

    return Job.from_options(group, options)


def _create_session(on_progress: ProgressCallback | None) -> "Session":
    from fontgen.workflows.session import Session

    return Session(on_progress) if on_progress else Session()
