"""Prints the library's warnings to stderr, and with `--verbose` all its log records."""

import functools
import inspect
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer

from fontgen_cli.console import log_message
from fontgen_cli.options import Command, set_parameters

LOGGER_NAMES = ("fontgen", "fontgen_train")
LOG_FORMAT = "%(levelname)s %(name)s: %(message)s"
WARNING_FORMAT = "Warning: %(message)s"

_VERBOSE_PARAMETER = inspect.Parameter(
    "verbose",
    inspect.Parameter.KEYWORD_ONLY,
    default=False,
    annotation=Annotated[
        bool, typer.Option("--verbose", help="Log stages, timings and fallbacks to stderr.")
    ],
)


class ConsoleHandler(logging.Handler):
    """Writes log records to stderr without corrupting an open progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        log_message(self.format(record))


def add_verbose_flag(command: Command) -> Command:
    """Return `command` with an additional `--verbose` flag."""

    @functools.wraps(command)
    def run_command(*, verbose: bool, **arguments: Any) -> None:
        with _enable_logging(verbose):
            command(**arguments)

    parameters = inspect.signature(command).parameters.values()
    return set_parameters(run_command, [*parameters, _VERBOSE_PARAMETER])


@contextmanager
def _enable_logging(verbose: bool) -> Iterator[None]:
    handler = ConsoleHandler()
    handler.setFormatter(logging.Formatter(LOG_FORMAT if verbose else WARNING_FORMAT))
    previous_levels = {logger: logger.level for logger in map(logging.getLogger, LOGGER_NAMES)}
    for logger in previous_levels:
        logger.addHandler(handler)
        logger.setLevel(logging.DEBUG if verbose else logging.WARNING)
    try:
        yield
    finally:
        for logger, level in previous_levels.items():
            logger.removeHandler(handler)
            logger.setLevel(level)
