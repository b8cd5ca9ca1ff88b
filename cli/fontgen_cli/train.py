"""`fontgen train` and `fontgen prepare`."""

import math
import signal
import time
from collections.abc import Mapping
from pathlib import Path
from statistics import fmean
from typing import Annotated

import typer
from tqdm import tqdm
from typer import Option

from fontgen.charsets import select
from fontgen.licences import UNSTATED
from fontgen_cli import options
from fontgen_cli.console import log_message
from fontgen_train.config import MAX_GLYPHS_PER_FACE, read_settings

PROGRESS_BAR_INTERVAL_SECONDS, LOG_INTERVAL_SECONDS = 1, 30

Fonts = Annotated[
    list[Path] | None,
    Option(metavar="DIR", help="Fonts and directories of glyph images to train on. Repeatable."),
]
Sources = Annotated[
    list[Path] | None,
    Option(metavar="FONT", help="A source font, instead of the bundled ones. Repeatable."),
]
Licence = Annotated[str | None, Option(help="The licence to record for faces that declare none.")]


def train(
    out: Annotated[Path | None, Option(metavar="RUN", help="The run directory.")] = None,
    fonts: Fonts = None,
    corpus: Annotated[
        Path | None, Option(metavar="FILE", help="A corpus from `fontgen prepare`.")
    ] = None,
    source: Sources = None,
    licence: Licence = None,
    config: Annotated[
        Path | None, Option(metavar="TOML", help="Settings, which these flags override.")
    ] = None,
    model: Annotated[
        str | None, Option(help="compact (the default), hf-font or mx-font++.")
    ] = None,
    ids: Annotated[
        Path | None, Option(metavar="FILE", help="For mx-font++: an IDS file of hanzi components.")
    ] = None,
    start_from: Annotated[
        str | None, Option("--from", metavar="WEIGHTS", help="Weights to fine-tune.")
    ] = None,
    steps: Annotated[int | None, Option(help="Training steps, after any pre-training.")] = None,
    minutes: Annotated[float | None, Option(help="Time budget, instead of --steps.")] = None,
    pretrain_steps: Annotated[
        int | None, Option(help="Steps for hf-font's VQ-VAE. By default a twelfth of --steps.")
    ] = None,
    save_every: Annotated[int | None, Option(help="Steps between checkpoints.")] = None,
    validate_every: Annotated[
        int | None, Option(help="Steps between validations; 0 disables them.")
    ] = None,
    seed: Annotated[int | None, Option(help="Seeds the initial weights and every batch.")] = None,
    device: Annotated[str | None, Option(help="auto, cpu, cuda or mps.")] = None,
) -> None:
    """Train or fine-tune a model. Run the same command again to resume."""
    flags = {
        "out": out,
        "fonts": fonts or None,
        "corpus": corpus,
        "sources": source or None,
        "licence": licence,
        "model": model,
        "ids": ids,
        "start_from": start_from,
        "steps": steps,
        "minutes": minutes,
        "pretrain_steps": pretrain_steps,
        "save_every": save_every,
        "validate_every": validate_every,
        "seed": seed,
        "device": device,
    }
    settings = read_settings(config, flags)
    from fontgen_train import loop

    callback = _ConsoleCallback()
    try:
        result = loop.run_training(settings, callback)
    finally:
        callback.close()
    if not result.finished:
        raise typer.Exit(128 + (callback.stop_signal or signal.SIGTERM))


def prepare(
    fonts: Fonts,
    out: Annotated[Path, Option(metavar="FILE", help="The corpus to write.")],
    source: Sources = None,
    licence: Licence = None,
    charset: options.Charset = None,
    glyphs: Annotated[
        int, Option(min=1, help="Maximum glyph count per face.")
    ] = MAX_GLYPHS_PER_FACE,
    megabytes: Annotated[
        float | None, Option(min=0, help="Maximum size of the corpus file.")
    ] = None,
    hold_out: Annotated[
        list[str] | None,
        Option(
            metavar="FAMILY",
            help="A family to use only for evaluation, or `none`. Default: one in twelve.",
        ),
    ] = None,
    outlines: Annotated[
        bool,
        Option("--outlines", help="Store outlines: far smaller, and they enable synthetic styles."),
    ] = False,
) -> None:
    """Pack fonts into a corpus file, so that training does not need the fonts."""
    chars = select(charset).chars if charset else ""
    from fontgen_train.corpus.prepare import prepare_corpus
    from fontgen_train.corpus.store import Corpus

    prepare_corpus(
        out,
        fonts or (),
        source or (),
        licence=licence or UNSTATED,
        chars=chars,
        glyphs=glyphs,
        megabytes=math.inf if megabytes is None else megabytes,
        hold_out=[family for family in hold_out if family != "none"] if hold_out else None,
        outlines=outlines,
        on_message=log_message,
    )
    corpus = Corpus(out)
    log_message(
        f"Wrote {out}: {len(corpus.faces)} faces, {sum(map(len, corpus.chars)):,} glyphs, "
        f"{out.stat().st_size / 1e6:.1f} MB."
    )


class _ConsoleCallback:
    """A `TrainingCallback` that shows progress, and requests a stop on SIGTERM or SIGINT."""

    def __init__(self) -> None:
        self.stop_signal = 0
        self._next_report_time = 0.0
        self._pending_losses: list[Mapping[str, float]] = []
        self._progress_bar = tqdm(
            total=1,
            bar_format="{percentage:3.0f}%|{bar:10}| {remaining} left{postfix}",
            disable=None,  # Disabled unless stderr is a terminal: a log file gets complete lines.
            delay=PROGRESS_BAR_INTERVAL_SECONDS,
            miniters=0,
        )

    def on_message(self, message: str) -> None:
        log_message(message)

    def on_start(self) -> None:
        signal.signal(signal.SIGTERM, self._record_signal)
        signal.signal(signal.SIGINT, self._record_signal)

    def on_step(self, step: int, fraction_done: float, losses: Mapping[str, float]) -> None:
        self._pending_losses.append(losses)
        if time.monotonic() < self._next_report_time and fraction_done < 1:
            return
        progress_bar = self._progress_bar
        interval = LOG_INTERVAL_SECONDS if progress_bar.disable else PROGRESS_BAR_INTERVAL_SECONDS
        self._next_report_time = time.monotonic() + interval
        mean_losses = (f"{name} {self._compute_mean_loss(name):.3f}" for name in losses)
        status = ", ".join([f"step {step}", *mean_losses])
        self._pending_losses.clear()
        if progress_bar.disable:
            log_message(f"{min(fraction_done, 1):.0%}, {status}")
        else:
            progress_bar.set_postfix_str(status, refresh=False)
            progress_bar.update(min(fraction_done, 1) - progress_bar.n)

    def should_stop(self) -> bool:
        return bool(self.stop_signal)

    def close(self) -> None:
        self._progress_bar.close()

    def _compute_mean_loss(self, name: str) -> float:
        return fmean(losses[name] for losses in self._pending_losses if name in losses)

    def _record_signal(self, signal_number: int, frame: object) -> None:
        self.stop_signal = signal_number
