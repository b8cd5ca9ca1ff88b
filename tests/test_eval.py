"""Case selection, model inputs, and `fontgen eval` on model output."""

import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from fontTools.subset import Subsetter
from fontTools.ttLib import TTFont
from PIL import Image
from typer.testing import CliRunner

from fontgen.charsets import get_script
from fontgen.errors import FontgenError, InputError
from fontgen.model.publishing.scores import read_score_table
from fontgen.model.store import Provenance
from fontgen.sources.face import Face
from fontgen_cli.main import app
from fontgen_train.corpus.rasterization import rasterize_glyphs
from fontgen_train.corpus.store import Corpus, CorpusFace, write_corpus
from fontgen_train.evaluation.evaluate import compare, evaluate
from fontgen_train.evaluation.inputs import generate_predictions, prepare_inputs
from fontgen_train.evaluation.splits import SPLITS, EvalSettings, select_cases
from fontgen_weights import SOURCES_DIRECTORY
from small_weights import create_small_model, create_small_run

SEEN, UNSEEN = "永山南秋国田我的字", "群巴科番堡"
HANGUL = "가나다라" + "맛잇헷긋"
TEXT = SEEN + UNSEEN + "あかさたABghБЖфяäéñö"
FACES = [
    ("sans-light", CorpusFace("Sans", "sans", "OFL-1.1", "source"), TEXT + HANGUL),
    ("serif-light", CorpusFace("Serif", "serif", "OFL-1.1", "source"), TEXT + HANGUL),
    ("serif-bold", CorpusFace("Old Bold", "old", "OFL-1.1", "train"), TEXT + HANGUL),
    ("kai-regular", CorpusFace("Old Pen", "old", "OFL-1.1", "train"), SEEN + UNSEEN),
    ("sans-regular", CorpusFace("New", "new", "OFL-1.1", "held-out"), TEXT),
]
SMALL_SETTINGS = EvalSettings(splits=("ufuc",), chars=4, references=2)
CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    path = tmp_path_factory.mktemp("eval") / "corpus.sqlite"
    faces = (
        (face, rasterize_glyphs(Face(SOURCES_DIRECTORY / f"{file}.woff"), text))
        for file, face, text in FACES
    )
    write_corpus(path, faces)
    return Corpus(path)


def get_splits_by_face(corpus, *training_faces):
    provenances = [Provenance({"OFL-1.1": names}) for names in training_faces]
    cases = select_cases(corpus, EvalSettings(splits=("ufuc", "sfuc")), provenances)
    return {corpus.faces[case.face_index].name: case.split for case in cases}


def run_cli(*args):
    return CliRunner().invoke(app, list(map(str, args)), catch_exceptions=False)


def test_each_split_selects_the_expected_fonts_and_characters(corpus):
    cases = {case.split: case for case in select_cases(corpus, EvalSettings(faces=1))}
    assert list(cases) == [name for name in SPLITS if name != "cyrillic-extended"]
    expected = {"ufuc": UNSEEN, "sfuc": UNSEEN, "kana": "あかさた", "latin": "ABghäéñö"}
    expected |= {"latin-extended": "äéñö"}
    expected |= {"cyrillic": "БЖфя", "hangul": HANGUL[4:], "hangul-from-hanzi": HANGUL[4:]}
    for name, case in cases.items():
        assert set(case.chars) == set(expected.get(name, SEEN)) - set(case.references)
        assert set(case.references) <= set(HANGUL[:4] if name == "hangul" else SEEN)
        # No unseen face has hangul, so those splits use a seen face and report that.
        assert case.is_seen == (name == "sfuc" or get_script(case.chars[0]) == "hangul")
        assert case.is_seen == (corpus.faces[case.face_index].role == "train")


def test_provenance_decides_which_faces_are_seen(corpus):
    assert get_splits_by_face(corpus) == {"New": "ufuc", "Old Bold": "sfuc", "Old Pen": "sfuc"}
    assert get_splits_by_face(corpus, ["new"]) == {
        "New": "sfuc",
        "Old Bold": "ufuc",
        "Old Pen": "ufuc",
    }
    # Old Pen is in neither split: the weights were trained on another face of its family.
    assert get_splits_by_face(corpus, ["old-bold"]) == {"New": "ufuc", "Old Bold": "sfuc"}
    assert get_splits_by_face(corpus, ["Old Bold"], ["Old Bold", "New"]) == {"Old Bold": "sfuc"}


def test_targets_are_independent_of_the_references(corpus):
    changes = [{}, {"references": 6}, {"reference_text": "永山南"}]
    few, many, named = (
        select_cases(corpus, replace(SMALL_SETTINGS, **change))[0] for change in changes
    )
    assert few.chars == many.chars == named.chars
    assert len(many.references) == 6 and many.references.startswith(few.references)
    assert set(named.references) == set("永山南")
    assert not select_cases(corpus, replace(SMALL_SETTINGS, reference_text="永鑫"))


def test_target_glyphs_do_not_leak_into_predictions(corpus, monkeypatch):
    [case] = select_cases(corpus, SMALL_SETTINGS)
    [original_input] = prepare_inputs(corpus, [case], CPU)
    read_sdf = corpus.read_sdf

    def read_swapped_sdf(face, char):
        return read_sdf(2 if face == case.face_index and char in case.chars else face, char)

    monkeypatch.setattr(corpus, "read_sdf", read_swapped_sdf)
    [swapped_input] = prepare_inputs(corpus, [case], CPU)
    assert not torch.equal(original_input.target, swapped_input.target)
    assert torch.equal(
        generate_predictions(create_small_model(1), original_input)[0],
        generate_predictions(create_small_model(1), swapped_input)[0],
    )


@pytest.fixture
def finetuning_disabled(monkeypatch):
    monkeypatch.setattr(
        "fontgen.model.compact.model.Compact.finetune_style", lambda *arguments: None
    )


def test_closest_source_is_selected_and_untrained_model_equals_the_baseline(
    corpus, finetuning_disabled
):
    settings = replace(SMALL_SETTINGS, splits=("ufuc", "hangul"))
    evaluation = evaluate(create_small_model(), corpus, settings)
    sources = {
        face.face: face.source for split in evaluation.splits.values() for face in split.faces
    }
    assert sources == {"New": "Sans", "Old Bold": "Serif"}
    assert evaluation.flat() == pytest.approx(evaluation.flat("baseline"), abs=0.02)
    assert evaluation.flat()["ufuc/shape"] < 0.15


def test_letters_keep_the_sources_layout(corpus, monkeypatch, finetuning_disabled):
    model = create_small_model()
    monkeypatch.setattr(model, "predict_layout", lambda style, source: source.flip(-2))
    cases = select_cases(corpus, replace(SMALL_SETTINGS, splits=("latin", "kana")))
    is_unchanged = [
        torch.equal(generate_predictions(model, eval_input)[0], eval_input.affine_source)
        for eval_input in prepare_inputs(corpus, cases, CPU)
    ]
    assert is_unchanged == [True, False]


def test_layout_that_reaches_the_canvas_border_falls_back_to_the_source(
    corpus, monkeypatch, finetuning_disabled
):
    def predict_layout(style, source):
        layout = source.flip(-2)
        layout[0, :, 60:68, 0] = 1
        return layout

    model = create_small_model()
    monkeypatch.setattr(model, "predict_layout", predict_layout)
    [eval_input] = prepare_inputs(corpus, select_cases(corpus, SMALL_SETTINGS), CPU)
    prediction, _ = generate_predictions(model, eval_input)
    assert list(map(torch.equal, prediction, eval_input.affine_source)) == [True] + [False] * 3


def test_evaluation_is_deterministic_and_preserves_training_state(corpus):
    model, rng_state = create_small_model(1).train(), torch.get_rng_state()
    first, second = (evaluate(model, corpus, SMALL_SETTINGS) for _ in range(2))
    assert first.splits == second.splits and first.flat() != first.flat("baseline")
    assert model.training and torch.equal(rng_state, torch.get_rng_state())


def test_nan_output_raises_with_the_model_name(corpus, monkeypatch):
    model = create_small_model()
    monkeypatch.setattr(model, "generate", lambda style, guide: guide * torch.nan)
    with pytest.raises(FontgenError, match="'late' output NaN"):
        compare({"early": create_small_model(), "late": model}, corpus, SMALL_SETTINGS)


def test_command_compares_weights_and_export_adds_the_scores_to_the_card(corpus, tmp_path):
    provenance = Provenance({"OFL-1.1": ["Old Bold", "Old Pen"]})
    first, second, third = (
        create_small_run(tmp_path / f"run-{seed}", seed, provenance) for seed in (1, 2, 3)
    )
    out = tmp_path / "new" / "scores.json"
    options = ["--corpus", corpus.path, "--split", "ufuc,sfuc", "--glyphs", 4, "--out", out]
    stdout = run_cli("eval", "--weights", first, "--weights", second, *options).stdout
    report = json.loads(out.read_bytes())
    assert report["format"] == 1 and report["models"][str(second)]["glyphs_per_second"] > 0
    seen_split = report["splits"]["sfuc"]
    assert list(seen_split["scores"]) == ["baseline", str(first), str(second)]
    for name, scores in seen_split["scores"].items():
        by_face = [face["scores"][name]["style"] for face in seen_split["faces"]]
        assert len(by_face) == 2 and scores["style"] == pytest.approx(np.mean(by_face))
        assert any(name in row and f"{scores['ssim']:.4f}" in row for row in stdout.splitlines())
    assert "not comparable" in stdout and "before repair and tracing" in stdout
    assert "edge ↓" in stdout and "dino" not in stdout
    # Three faces, each with four rows of four glyphs.
    assert (np.asarray(Image.open(out.with_suffix(".png"))) < 128).sum() > 48 * 128**2 * 0.1

    run_cli("weights", "export", second, "--out", tmp_path / "export", "--scores", out)
    card = (tmp_path / "export/README.md").read_text("utf-8")
    is_in_card = {
        name: f"{scores['ssim']:.4f}" in card for name, scores in seen_split["scores"].items()
    }
    assert is_in_card == {"baseline": True, str(first): False, str(second): True}
    with pytest.raises(InputError, match="of other weights"):
        run_cli("weights", "export", third, "--out", tmp_path / "export", "--scores", out)


def test_json_without_the_optional_keys_still_formats():
    path = Path(__file__).parent / "golden/data/training/eval.json"
    report = json.loads(path.read_bytes())
    assert "finished" not in report
    table = read_score_table(path, [report["models"]["compact"]["sha256"]])
    assert "edge ↓" in table and "dino" not in table
    assert f"{report['splits']['ufuc']['scores']['compact']['style']:.2f}" in table


def test_command_scores_a_directory_of_fonts(tmp_path):
    font, subsetter = TTFont(SOURCES_DIRECTORY / "kai-regular.woff"), Subsetter()
    subsetter.populate(text=TEXT + "一二三四五六七八九十人大小中山川日月木水火土金上下左右")
    subsetter.subset(font)
    font.flavor = None
    (tmp_path / "fonts").mkdir()
    font.save(tmp_path / "fonts/pen.ttf")
    (tmp_path / "fonts/invalid.otf").write_text("not a font")
    source = shutil.copy(SOURCES_DIRECTORY / "sans-regular.woff", tmp_path)
    options = ["--fonts", tmp_path / "fonts", "--source", source, "--out", tmp_path / "eval.json"]
    result = run_cli(
        "eval", "--weights", create_small_run(tmp_path / "run"), "--glyphs", 4, *options
    )
    splits = json.loads((tmp_path / "eval.json").read_bytes())["splits"]
    assert set(splits) == {"ufuc", "ufsc", "kana", "latin", "cyrillic", "latin-extended"}
    assert "invalid.otf" in result.stderr and "No face fits these splits: sfuc" in result.stderr


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        (["--fonts", "fonts"], "either --fonts DIR or --corpus"),
        (["--source", "a.ttf"], "its own sources"),
        (["--finished"], "--finished needs font files"),
        (["--out", "scores.png"], "not a JSON file"),
        (["--split", "greek"], "no split 'greek'"),
        (["--ref-text", "abc"], "not all hanzi or hangul"),
        (["--references", 50], "No face shares"),
        (["--perceptual"], r"pip install .*\[eval\]"),
    ],
)
def test_invalid_options_raise(corpus, tmp_path, monkeypatch, options, expected_message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "lpips", None)
    with pytest.raises(InputError, match=expected_message):
        run_cli(
            "eval",
            "--weights",
            create_small_run(tmp_path / "run"),
            "--corpus",
            corpus.path,
            *options,
        )
    assert not (tmp_path / "eval.json").exists()
