"""Sensitivity of the model's scores, and counts of stroke defects.

python -m benchmarks.quality references FONT...    vary the number and choice of references
python -m benchmarks.quality parts FONT...         disable each stage of `compact` in turn
python -m benchmarks.quality source FONT... --source FONT    use a source unseen in training
python -m benchmarks.quality strokes FONT...       count defects over all GB2312 hanzi
"""

import argparse
import random
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from unittest.mock import patch

from PIL import Image, ImageDraw, ImageFont

import fontgen
from fontgen.charsets import get_charset, get_script
from fontgen.model.interface import Model
from fontgen.model.store import load_weights
from fontgen.sources.bundled import load_bundled_faces
from fontgen.sources.face import Face
from fontgen_train.corpus.rasterization import rasterize_glyphs
from fontgen_train.corpus.store import Corpus, CorpusFace, write_corpus
from fontgen_train.evaluation.evaluate import evaluate
from fontgen_train.evaluation.splits import EvalSettings

HANZI = "".join(char for char in get_charset("gb2312") if get_script(char) == "hanzi")
REFERENCE_SETS = ("永和南秋", "国永袋酬", "我道家湖", "一二人口", "日田目回", "警露霸瞬")
DEFAULT_REFERENCES = REFERENCE_SETS[0]
STROKE_DEFECTS = {"lost-stroke", "broken-stroke", "extra-stroke"}
METRIC_KEYS = {"edge": "ufuc/style", "shape": "ufuc/shape", "ssim": "ufuc/ssim"}


def build_corpus(fonts: Sequence[Path], sources: Sequence[Face], directory: Path) -> Corpus:
    common_chars = sorted(set(get_charset("gb2312-1")) & set(get_charset("jis")))
    chars = "".join(sorted({*random.Random(0).sample(common_chars, 320), *"".join(REFERENCE_SETS)}))
    faces = [(face, "source") for face in sources] + [(Face(path), "held-out") for path in fonts]
    rows = (
        (CorpusFace(face.name, face.name, "", role), rasterize_glyphs(face, chars))
        for face, role in faces
    )
    write_corpus(directory / "corpus.sqlite", rows)
    return Corpus(directory / "corpus.sqlite")


def print_scores(
    label: str, model: Model, corpus: Corpus, include_baseline: bool = False, **settings: Any
) -> None:
    evaluation = evaluate(model, corpus, EvalSettings(splits=("ufuc",), faces=99, **settings))
    rows = {"no network": evaluation.flat("baseline")} if include_baseline else {}
    rows[label] = evaluation.flat()
    for name, scores in rows.items():
        print(f"{name:24}", *(f"{metric} {scores[key]:.3f}" for metric, key in METRIC_KEYS.items()))


def iterate_ablations(model: Model) -> Iterator[str]:
    """Yield the name of each stage while that stage is disabled."""
    ablations = {
        "layout network": patch.object(model, "predict_layout", lambda style, source: source),
        "stroke network": patch.object(model, "generate", lambda style, guide: guide),
        "fine-tuning": patch("fontgen.model.compact.model.Compact.finetune_style"),
    }
    for name, ablation in ablations.items():
        with ablation:
            yield name


def count_defects(
    font_path: Path, weights: str | None, output_path: Path, sheet_path: Path | None
) -> None:
    result = fontgen.make(
        ref_font=font_path,
        ref_text=DEFAULT_REFERENCES,
        chars=HANZI,
        weights=weights,
        out=output_path,
    )
    defective_count = sum(
        any(finding.kind in STROKE_DEFECTS for finding in glyph.findings)
        for glyph in result.suspects
    )
    retried = [glyph for glyph in result.font.glyphs if glyph.origin == "retried"]
    counts = Counter(finding.kind for glyph in result.suspects for finding in glyph.findings)
    print(
        f"{font_path.stem}: {len(retried)} retried, "
        f"{defective_count} with a lost, extra or broken stroke; {counts}"
    )
    if sheet_path:
        chars = dict.fromkeys(
            "囊罐矗鬻" + "".join(glyph.char for glyph in result.suspects + retried)
        )
        sheet, font = Image.new("L", (1560, 960), 255), ImageFont.truetype(output_path, 116)
        for index, char in enumerate(list(chars)[:104]):
            row, column = divmod(index, 13)
            ImageDraw.Draw(sheet).text((column * 120, row * 120 + 104), char, 0, font, "ls")
        sheet.save(sheet_path.with_stem(f"{sheet_path.stem}-{font_path.stem}"))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("experiment", choices=["references", "parts", "source", "strokes"])
    parser.add_argument("fonts", type=Path, nargs="+")
    parser.add_argument("--source", type=Path)
    parser.add_argument("--weights")
    parser.add_argument(
        "--sheet", type=Path, help="for strokes: render up to 104 flagged or retried glyphs"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        if options.experiment == "strokes":
            for font_path in options.fonts:
                count_defects(font_path, options.weights, Path(directory, "out.ttf"), options.sheet)
            return
        sources = [Face(options.source)] if options.source else load_bundled_faces()
        corpus = build_corpus(options.fonts, sources, Path(directory))
        model = load_weights(options.weights).model
        print_scores(
            DEFAULT_REFERENCES,
            model,
            corpus,
            include_baseline=True,
            reference_text=DEFAULT_REFERENCES,
        )
        if options.experiment == "references":
            for text in REFERENCE_SETS[1:]:
                print_scores(text, model, corpus, reference_text=text)
            for count in (1, 4, 16, 100):
                print_scores(f"{count} random", model, corpus, references=count)
        if options.experiment == "parts":
            for stage in iterate_ablations(model):
                print_scores(f"no {stage}", model, corpus, reference_text=DEFAULT_REFERENCES)


if __name__ == "__main__":
    main()
