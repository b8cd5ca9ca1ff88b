"""The entry point. Commands import the library when they run, which keeps `--help` fast."""

import atexit
import gc
import io
import logging
import os
import sys
from collections.abc import Mapping

import typer

from fontgen.errors import FontgenError, wrap_exceptions
from fontgen_cli import weights
from fontgen_cli.batch import run_job_file
from fontgen_cli.build import build_font
from fontgen_cli.check import check_font
from fontgen_cli.console import get_exit_code, log_error
from fontgen_cli.evaluate import evaluate
from fontgen_cli.extend import extend_font
from fontgen_cli.make import make_font
from fontgen_cli.options import Command
from fontgen_cli.parsing import MultiValueCommand
from fontgen_cli.replace import replace_glyphs
from fontgen_cli.train import prepare, train
from fontgen_cli.verbosity import add_verbose_flag

COMMANDS: Mapping[str, Command] = {
    "make": make_font,
    "extend": extend_font,
    "check": check_font,
    "replace": replace_glyphs,
    "build": build_font,
    "batch": run_job_file,
    "prepare": prepare,
    "train": train,
    "eval": evaluate,
}
WEIGHTS_COMMANDS: Mapping[str, Command] = {
    "pull": weights.download_weights,
    "push": weights.upload_weights,
    "info": weights.print_weights_info,
    "export": weights.write_exported_weights,
}


def _create_group(help: str, commands: Mapping[str, Command]) -> typer.Typer:
    group = typer.Typer(
        help=help,
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for name, command in commands.items():
        group.command(name, cls=MultiValueCommand)(add_verbose_flag(command))
    return group


app = _create_group("Generate a complete, installable font from a few glyph images.", COMMANDS)
app.add_typer(
    _create_group("Download, upload, describe or export weights.", WEIGHTS_COMMANDS), name="weights"
)


@app.callback()
def _silence_font_libraries() -> None:
    # They warn about harmless irregularities that most real fonts have.
    for logger_name in ("fontTools", "ufo2ft"):
        logging.getLogger(logger_name).setLevel(logging.ERROR)


def main() -> None:
    if sys.getfilesystemencoding() == "ascii":
        # The C locale cannot encode hanzi in arguments or paths, and Python selects the file system
        # encoding at start-up, so the interpreter must be restarted in UTF-8 mode.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.encoding.lower() != "utf-8":
        # A legacy code page lacks the hanzi in help texts and tables. stderr already escapes them.
        sys.stdout.reconfigure(errors="backslashreplace")
    # Importing torch creates a million long-lived objects. Scanning them in repeated garbage
    # collections, and once more at exit, would take a second.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    try:
        with wrap_exceptions():
            app()
    except FontgenError as error:
        log_error("Error", error)
        sys.exit(get_exit_code(error))
