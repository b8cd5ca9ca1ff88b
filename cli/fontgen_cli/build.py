"""The `fontgen build` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fontgen.options import BuildOptions
from fontgen_cli.console import open_session, report_result
from fontgen_cli.options import accept_job_options

if TYPE_CHECKING:
    from fontgen.job import Job


@accept_job_options(BuildOptions)
def build_font(
    directory: Annotated[
        Path,
        typer.Argument(help="A UFO, or a directory of images named like uni6C38.png or 永.png."),
    ],
    job: "Job",
) -> None:
    """Compile a UFO or trace glyph images, without the model."""
    from fontgen.workflows.build import run_build

    with open_session() as session:
        result = run_build(directory, job, session.on_progress)
    report_result(result, job.strict)
