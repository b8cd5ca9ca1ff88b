"""The `fontgen make` command."""

from typing import TYPE_CHECKING

from fontgen.options import MakeOptions
from fontgen_cli.console import open_session, report_result
from fontgen_cli.options import accept_job_options

if TYPE_CHECKING:
    from fontgen.job import Job


@accept_job_options(MakeOptions)
def make_font(job: "Job") -> None:
    """Generate a font in the style of a few reference images.

    fontgen make --refs a.png b.png c.png d.png --charset gb2312
    """
    from fontgen.workflows.make import run_make

    with open_session() as session:
        result = run_make(job, session)
    report_result(result, job.strict)
