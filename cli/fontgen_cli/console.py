"""Terminal output and exit codes: messages, the progress bar and the summary of a result."""

import sys
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

import typer
from tqdm import tqdm

from fontgen.errors import FontgenError, InputError, format_char, format_chars
from fontgen.licences import format_licence_summary

if TYPE_CHECKING:
    from fontgen.reporting.result import Result
    from fontgen.workflows.session import Session

EXIT_RUN_FAILED = 1
EXIT_INVALID_INPUT = 2
EXIT_GATE_FAILED = 3
MAX_SUMMARY_CHARS = 8


def log_message(message: str) -> None:
    """Write a line to stderr, above any open progress bar."""
    tqdm.write(message, file=sys.stderr)


def log_error(prefix: str, error: FontgenError) -> None:
    """Write a one-line error, preceded by its traceback under PYTHONDEVMODE=1."""
    if sys.flags.dev_mode:
        traceback.print_exception(error)
    log_message(f"{prefix}: {error}")


def get_exit_code(error: FontgenError) -> int:
    return EXIT_INVALID_INPUT if isinstance(error, InputError) else EXIT_RUN_FAILED


@contextmanager
def open_session() -> Iterator["Session"]:
    """Yield a session that shows a progress bar for each job.

    A bar opens only when generation starts, so that none precedes an input error.
    """
    from fontgen.workflows.session import Session

    with ExitStack() as stack:
        progress_bars: list[tqdm] = []

        def update_progress(completed_count: int, total_count: int, **bar_options: Any) -> None:
            if not completed_count:
                interval_seconds = 0.1 if sys.stderr.isatty() else 10  # CI logs keep every redraw.
                new_bar = tqdm(total=total_count, mininterval=interval_seconds, **bar_options)
                progress_bars.append(stack.enter_context(new_bar))
            progress_bar = progress_bars[-1]
            progress_bar.update(completed_count - progress_bar.n)
            if completed_count == total_count:
                progress_bar.close()

        yield Session(
            partial(update_progress, unit=" glyphs"),
            # A few references tune too quickly to need a bar.
            partial(update_progress, desc="Tuning", unit=" steps", delay=3),
        )


def print_summary(result: "Result") -> None:
    """Write the sources, licence, findings and output paths of `result` to stderr."""
    for note in result.notes:
        log_message(note)
    unnamed_guesses = [
        guess
        for reference, guess in zip(result.references, result.guesses, strict=True)
        if not reference.char
    ]
    if unnamed_guesses:
        chars_text = format_chars(list(filter(None, unnamed_guesses)), MAX_SUMMARY_CHARS)
        log_message(f"Unnamed references look like {chars_text}.")
    for source in result.sources:
        log_message(f"Source: {source.name} ({', '.join(source.scripts) or 'spaces'}).")
    if result.weights or result.references:
        licences = [licence for source in result.sources for licence in source.licences]
        weights_licences = result.weights.licences if result.weights else ()
        log_message(format_licence_summary(licences, weights_licences))
    if result.kept:
        log_message(f"Kept the manual edits to {len(result.kept):,} glyphs of the UFO.")
    if retried_count := sum(glyph.origin == "retried" for glyph in result.font.glyphs):
        log_message(f"Retried {retried_count:,} of the glyphs closer to their source.")
    if suspect_chars := [glyph.char for glyph in result.suspects]:
        chars_text = format_chars(suspect_chars, MAX_SUMMARY_CHARS)
        log_message(f"{len(suspect_chars):,} suspect: {chars_text}. --proof shows why.")
    for char, reason in result.left_out.items():
        log_message(f"Left out {format_char(char)}: it {reason}.")
    for path in result.outputs:
        log_message(f"Wrote {path}")


def report_result(result: "Result", strict: bool) -> None:
    """Print the summary, and exit with `EXIT_GATE_FAILED` if `result` fails the quality gate."""
    print_summary(result)
    if not result.passes(strict):
        raise typer.Exit(EXIT_GATE_FAILED)
