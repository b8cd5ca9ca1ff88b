"""`fontgen eval`."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from tqdm import tqdm
from typer import Option

from fontgen.progress import ProgressCallback
from fontgen_cli import options
from fontgen_cli.console import log_message
from fontgen_cli.options import create_option
from fontgen_train.evaluation.job import EvalJob


def evaluate(
    weights: Annotated[
        list[str] | None,
        create_option("Weights to score. Repeat to compare. Default: bundled.", "LOCATION"),
    ] = None,
    fonts: Annotated[
        list[Path] | None, create_option("A font or directory to score on. Repeatable.", "DIR")
    ] = None,
    corpus: Annotated[
        Path | None, create_option("A prepared corpus, instead of --fonts.", "FILE")
    ] = None,
    source: Annotated[
        list[Path] | None,
        create_option("With --fonts: a source font instead of the bundled ones.", "FONT"),
    ] = None,
    split: Annotated[
        list[str] | None,
        create_option(
            "ufuc, sfuc, ufsc, kana, hangul, hangul-from-hanzi, latin, cyrillic, latin-extended "
            "or cyrillic-extended. Default: all.",
            "NAME[,NAME]",
        ),
    ] = None,
    faces: Annotated[int, Option(min=1, metavar="N", help="Maximum faces per split.")] = 8,
    glyphs: Annotated[int, Option(min=1, metavar="N", help="Maximum glyphs per face.")] = 24,
    references: Annotated[int, Option(min=1, metavar="N", help="References per face.")] = 4,
    ref_text: Annotated[str, create_option("Use these characters as the references.", "TEXT")] = "",
    seed: Annotated[int, Option(metavar="N", help="Seed for selecting faces and characters.")] = 0,
    finished: Annotated[
        bool,
        Option(
            "--finished",
            help="With --fonts: score the font that `make` builds, and add the DINOv2 style "
            "distance. Needs the `eval` extra.",
        ),
    ] = False,
    perceptual: Annotated[
        bool, Option("--perceptual", help="Add LPIPS and FID. Needs the `eval` extra.")
    ] = False,
    device: options.Device = None,
    out: Annotated[
        Path, Option(metavar="FILE.json", help="The scores. The sample sheet is FILE.png.")
    ] = Path("eval.json"),
) -> None:
    """Score weights on real fonts, against a no-network baseline."""
    job = EvalJob(
        weights=tuple(weights or ()),
        fonts=tuple(fonts or ()),
        corpus=corpus,
        source=tuple(source or ()),
        finished=finished,
        perceptual=perceptual,
        device=device or "auto",
        out=out,
    )

    # These import torch, which takes seconds, so the job is validated first.
    from fontgen_train.evaluation.report import format_report
    from fontgen_train.evaluation.splits import SPLITS, EvalSettings
    from fontgen_train.evaluation.workflow import run_eval, write_eval_outputs

    settings = EvalSettings(
        splits=tuple(re.findall(r"[^,\s]+", ",".join(split or ()).lower()) or SPLITS),
        faces=faces,
        chars=glyphs,
        references=references,
        reference_text=ref_text,
        seed=seed,
    )
    with _open_progress_bar() as on_progress:
        result = run_eval(job, settings, log_message, on_progress)
    # Saved first, because printing can fail, as it does on a closed pipe.
    write_eval_outputs(job, result)
    print(format_report(result.report))
    log_message(f"Wrote {job.out} and {job.sheet_path}")


@contextmanager
def _open_progress_bar() -> Iterator[ProgressCallback]:
    """Yield a progress callback. The bar appears only on a terminal, and is erased at the end."""
    with tqdm(unit=" glyphs", leave=False, disable=None) as bar:

        def update_bar(scored_count: int, glyph_count: int) -> None:
            bar.total = glyph_count
            bar.update(scored_count - bar.n)

        yield update_bar
