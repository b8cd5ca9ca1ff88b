"""The `fontgen batch` command."""

from pathlib import Path
from typing import Annotated

import typer

from fontgen_cli.console import (
    EXIT_GATE_FAILED,
    get_exit_code,
    log_error,
    log_message,
    open_session,
    print_summary,
)


def run_job_file(
    jobs: Annotated[Path, typer.Argument(help="A TOML file with a [[job]] for each font.")],
    force: Annotated[bool, typer.Option("--force", help="Also run up-to-date jobs.")] = False,
) -> None:
    """Generate many fonts, loading the model once. Up-to-date jobs are skipped."""
    from fontgen.workflows.batch import run_batch

    exit_codes_by_job = {}
    with open_session() as session:
        for job_result in run_batch(jobs, session, force):
            if job_result.error:
                log_error(f"Error in {job_result.name}", job_result.error)
                exit_codes_by_job[job_result.name] = get_exit_code(job_result.error)
            elif job_result.result:
                print_summary(job_result.result)
                if not job_result.passed:
                    exit_codes_by_job[job_result.name] = EXIT_GATE_FAILED
            else:
                log_message(f"Skipped {job_result.name}: nothing has changed.")
    if exit_codes_by_job:
        log_message(f"Failed: {', '.join(exit_codes_by_job)}.")
        raise typer.Exit(min(exit_codes_by_job.values()))
