"""The `fontgen check` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fontgen.charsets import get_script
from fontgen.options import CheckOptions
from fontgen_cli.console import log_message, report_result
from fontgen_cli.options import accept_job_options

if TYPE_CHECKING:
    from fontgen.job import Job


@accept_job_options(CheckOptions)
def check_font(
    font: Annotated[Path, typer.Argument(help="A TTF, OTF, TTC, WOFF or WOFF2.")], job: "Job"
) -> None:
    """Find blank, damaged and anomalous glyphs in any font."""
    from fontgen.workflows.check import run_check

    result = run_check(font, job)
    log_message(f"Checked {len(result.font.glyphs):,} glyphs.")
    scripts = {get_script(glyph.char) for glyph in result.font.glyphs if glyph.char.isalnum()}
    compared_scripts = (source.scripts for source in result.sources)
    if skipped_scripts := scripts.difference(["other"], *compared_scripts):
        script_names = ", ".join(sorted(skipped_scripts))
        log_message(f"No source is close enough to compare the strokes of: {script_names}.")
    report_result(result, job.strict)
