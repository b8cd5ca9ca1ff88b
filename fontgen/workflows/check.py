"""The `check` workflow: detection of defective glyphs in a finished font."""

from pathlib import Path

from fontgen.checks.font import check_font
from fontgen.job import Job
from fontgen.reporting.result import Result
from fontgen.timing import StageTimer
from fontgen.workflows.outputs import validate_destinations, write_auxiliary_outputs


def run_check(path: Path, job: Job) -> Result:
    """Check the font at `path`, and write the report and the proof that `job` requests."""
    timer = StageTimer()
    validate_destinations(job, path)
    checked = check_font(path, job.source)
    result = Result(checked.font, sources=checked.sources, left_out=checked.blank_chars)
    timer.record_stage("check")
    return write_auxiliary_outputs(job, result, timer)
