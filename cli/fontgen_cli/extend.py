"""The `fontgen extend` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fontgen.options import ExtendOptions
from fontgen_cli.console import log_message, open_session, report_result
from fontgen_cli.options import accept_job_options

if TYPE_CHECKING:
    from fontgen.job import Job


@accept_job_options(ExtendOptions)
def extend_font(
    font: Annotated[Path, typer.Argument(help="A TTF, OTF or UFO.")], job: "Job"
) -> None:
    """Add the characters that a font lacks, in its style. Existing glyphs are unchanged."""
    from fontgen.workflows.extend import run_extend

    with open_session() as session:
        result = run_extend(font, job, session)
    log_message(f"Added {len(result.font.glyphs):,} glyphs.")
    report_result(result, job.strict)
