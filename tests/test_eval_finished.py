"""`fontgen eval --finished`, and the DINOv2 style distance."""

import json
import sys

import numpy as np
import pytest
import torch
from fontTools.misc.transform import Offset
from PIL import Image
from typer.testing import CliRunner

from fontgen.errors import InputError
from fontgen.model.store import Provenance, Weights
from fontgen.outlines.outline import Outline
from fontgen.sources.face import Face
from fontgen_cli.main import app
from fontgen_train.evaluation.dino import DinoEncoder, compute_dino_distance
from fontgen_train.evaluation.finished import compare_finished_fonts
from fontgen_train.evaluation.splits import EvalSettings
from fontgen_weights import SOURCES_DIRECTORY
from small_weights import create_small_model, create_small_run
from tiny_training import build_tiny_font

CHARS = "永山南秋国田我的字" + "群巴科番堡" + "ABgh"
CPU = torch.device("cpu")
PROVENANCE = Provenance({"OFL-1.1": ["Other Face"]})


@pytest.fixture(scope="module")
def font_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("finished")
    build_tiny_font("sans-regular", CHARS, "Source").save(directory / "source.ttf")
    # The source's design in a shifted em box, so the correct prediction is known.
    build_tiny_font("sans-regular", CHARS, "Shifted", transform=Offset(40, -70)).save(
        directory / "shifted.ttf"
    )
    build_tiny_font("serif-bold", CHARS, "Serif").save(directory / "serif.ttf")
    return directory


@pytest.fixture(autouse=True)
def finetuning_disabled(monkeypatch):
    monkeypatch.setattr("fontgen.model.compact.model.Compact.finetune_style", lambda *_: None)


def score_shifted_font(font_directory, **settings):
    return compare_finished_fonts(
        {"model": Weights(create_small_model(), PROVENANCE, font_directory, "")},
        [font_directory / "shifted.ttf"],
        [font_directory / "source.ttf"],
        EvalSettings(chars=4, **settings),
        CPU,
    )


def run_eval(*arguments):
    arguments = ["eval", "--finished", *map(str, arguments)]
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


@pytest.mark.parametrize("reference_count", [1, 8])
def test_font_in_the_style_of_its_source_matches_the_target(font_directory, reference_count):
    evaluation = score_shifted_font(
        font_directory, splits=("ufuc", "latin"), references=reference_count
    )
    [face] = evaluation.splits["ufuc"].faces
    assert (len(face.references), face.source) == (reference_count, "Source Regular")
    scores = evaluation.flat("baseline")
    assert scores["ufuc/ssim"] > 0.7 and scores["latin/ssim"] > 0.85
    assert evaluation.flat() == pytest.approx(scores, abs=0.5)


def test_glyph_that_tracing_drops_scores_as_blank(font_directory, monkeypatch):
    monkeypatch.setattr(
        "fontgen.generation.glyph_generator.trace_or_empty", lambda *_, **__: Outline.empty()
    )
    scores = score_shifted_font(font_directory, splits=("ufuc",)).flat()
    assert (scores["ufuc/shape"], scores["ufuc/style"]) == pytest.approx((1, 100))


@pytest.mark.parametrize(
    ("file_name", "expected_message"),
    [("missing", "does not exist"), ("", "no readable font file")],
)
def test_fonts_path_without_fonts_raises(font_directory, tmp_path, file_name, expected_message):
    (tmp_path / "invalid.ttf").write_text("not a font")
    with pytest.raises(InputError, match=expected_message):
        compare_finished_fonts(
            {}, [tmp_path / file_name], [font_directory / "source.ttf"], EvalSettings(), CPU
        )


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [([], r"--finished cannot load DINOv2.*\[eval\]"), (["--references", 501], "limit of 500")],
)
def test_invalid_setup_raises(font_directory, monkeypatch, options, expected_message):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(InputError, match=expected_message):
        run_eval("--fonts", font_directory, *options)


def test_dino_distance_depends_more_on_the_face_than_on_the_characters():
    pytest.importorskip("transformers")
    encoder = DinoEncoder(CPU)

    def embed_text(face_name, text):
        face = Face(SOURCES_DIRECTORY / f"{face_name}.woff")
        sdfs = np.stack([face.render_sdf(char) for char in text])
        return encoder.embed_glyphs(torch.from_numpy(sdfs)[:, None])

    target = embed_text("sans-regular", "永和南秋国田")
    same_face_distance = compute_dino_distance(embed_text("sans-regular", "我的字体很好"), target)
    other_face_distance = compute_dino_distance(embed_text("serif-bold", "永和南秋国田"), target)
    assert 0 == compute_dino_distance(target, target) < same_face_distance < other_face_distance
    assert embed_text("sans-regular", "永").norm().item() == pytest.approx(1)


def test_command_reports_dino_and_writes_a_sheet(font_directory, tmp_path):
    pytest.importorskip("transformers")
    output_path = tmp_path / "scores.json"
    stdout = run_eval(
        *("--fonts", font_directory / "serif.ttf", "--fonts", font_directory / "shifted.ttf"),
        *(
            "--source",
            font_directory / "source.ttf",
            "--weights",
            create_small_run(tmp_path / "run"),
        ),
        *("--split", "ufuc", "--glyphs", 4, "--out", output_path),
    ).stdout
    report = json.loads(output_path.read_bytes())
    assert report["finished"] and "dinov2-small" in report["networks"]["dino"]
    split = report["splits"]["ufuc"]
    distances = {face["face"]: face["scores"]["baseline"]["dino"] for face in split["faces"]}
    assert 3 * distances["Shifted Regular"] < distances["Serif Regular"]
    mean_distance = split["scores"]["baseline"]["dino"]
    assert mean_distance == pytest.approx(np.mean(list(distances.values())))
    assert "dino ↓" in stdout and f"{mean_distance:.2f}" in stdout and "finished font" in stdout
    # Two faces, each with three rows of four glyphs.
    sheet = np.asarray(Image.open(output_path.with_suffix(".png")))
    assert (sheet < 128).sum() > 24 * 128**2 * 0.1
