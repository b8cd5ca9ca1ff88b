"""The `fontgen replace` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fontgen.options import ReplaceOptions
from fontgen_cli.console import open_session, report_result
from fontgen_cli.options import accept_job_options

if TYPE_CHECKING:
    from fontgen.job import Job


@accept_job_options(ReplaceOptions)
def replace_glyphs(
    ufo: Annotated[Path, typer.Argument(help="A UFO that fontgen wrote.")], job: "Job"
) -> None:
    """Regenerate glyphs of a UFO, or trace drawings into it. Other glyphs are unchanged."""
    from fontgen.workflows.replace import run_replace

    with open_session() as session:
        result = run_replace(ufo, job, session)
    report_result(result, job.strict)
