"""End-to-end tests of `make` with the bundled weights, on the fonts that it writes."""

import json
import shutil
from pathlib import Path

import numpy as np
import ots
import pytest
import torch
from fontTools.ttLib import TTFont
from PIL import Image, ImageFilter, ImageOps
from scipy import ndimage

import fontgen
from font_helpers import (
    EXAMPLES,
    REFERENCES,
    compute_iou,
    rasterize_glyph,
    run_fontgen,
    save_references,
)
from fontgen.charsets import get_charset
from fontgen.model.compact.model import Compact
from fontgen.model.store import Provenance, save_weights
from fontgen_weights import SOURCES_DIRECTORY
from reference_images import render_glyph
from small_weights import create_small_model, create_small_run

SANS = SOURCES_DIRECTORY / "sans-regular.woff"


@pytest.fixture(scope="module")
def sans_refs(tmp_path_factory):
    return save_references(tmp_path_factory.mktemp("refs"))


@pytest.fixture(scope="module")
def mixed_font(sans_refs, tmp_path_factory):
    """The result and the path of a font with several scripts."""
    out = tmp_path_factory.mktemp("font") / "mixed_font.ttf"
    chars = "回田一国あ응한，。《─│　Жé"
    return fontgen.make(refs=sans_refs, chars=chars, charset="ascii", out=out), out


def test_command_writes_a_valid_font_to_a_new_directory(tmp_path):
    out = tmp_path / "新 directory" / "我的.ttf"
    refs = sorted(EXAMPLES.glob("*.png"))
    process = run_fontgen(
        *("make", "--refs", *refs, "--chars", "你好", "--charset", "kana", "--family", "我的字体"),
        *("--out", out, "--report", tmp_path / "report.json", "--proof", tmp_path / "proof.html"),
    )
    assert process.returncode == 0, process.stderr
    assert process.stdout == ""
    assert f"Wrote {out}" in process.stderr
    assert "must stay under the OFL" in process.stderr
    assert "arning" not in process.stderr
    assert ots.sanitize(str(out), capture_output=True).returncode == 0
    font = TTFont(out)
    assert set(map(chr, font.getBestCmap())) == set("你好 \xa0" + get_charset("kana"))
    assert "Open Font License" in font["name"].getDebugName(13)
    assert font["name"].getDebugName(0)
    assert json.loads((tmp_path / "report.json").read_bytes())["weights"]["sha256"]


def test_references_are_recognized_and_the_closest_source_is_selected(tmp_path):
    for face, name in (
        ("serif-light", "Serif Light"),
        ("kai-regular", "Kai"),
        ("sans-black", "Black"),
    ):
        result = fontgen.make(
            refs=save_references(tmp_path, face), chars="字", out=tmp_path / "a.ttf"
        )
        assert "".join(result.guesses) == REFERENCES
        assert [name in source.name for source in result.sources] == [True]
        assert {glyph.char for glyph in result.font.glyphs} == set("字 \xa0")


def test_references_from_a_source_reproduce_that_source(mixed_font):
    for char in "回田国あ":
        assert compute_iou(rasterize_glyph(mixed_font[1], char), rasterize_glyph(SANS, char)) > 0.8


@pytest.mark.parametrize(
    ("char", "counters"), [("回", 2), ("田", 4), ("あ", 2), ("응", 2), ("B", 2)]
)
def test_counters_stay_open(mixed_font, char, counters):
    assert ndimage.label(~np.pad(rasterize_glyph(mixed_font[1], char, 256), 1))[1] == counters + 1


def test_advances_and_glyph_positions_are_correct(mixed_font):
    glyphs = {glyph.char: glyph for glyph in mixed_font[0].font.glyphs}
    assert {glyphs[char].advance for char in "回あ한，。《─　"} == {1000}
    assert glyphs["i"].advance < 350 < 750 < glyphs["W"].advance
    assert len({glyphs[digit].advance for digit in "0123456789"}) == 1
    minima, maxima = (
        {
            char: reduce(glyph.outline.points, axis=0)
            for char, glyph in glyphs.items()
            if glyph.outline
        }
        for reduce in (np.min, np.max)
    )
    assert all(maxima[char][0] < 500 and maxima[char][1] < 380 for char in "，。")
    assert {minima[char][1] for char in "HExz"} == {0}
    assert maxima["x"][1] == maxima["z"][1]
    assert minima["g"][1] < -180
    assert (minima["─"][0], maxima["─"][0]) == (0, 1000)
    assert mixed_font[0].font.kerning["A", "V"] < 0


def test_weight_and_slant_follow_the_references(tmp_path):
    def apply_bold_italic(image):
        bold = image.filter(ImageFilter.MinFilter(7))
        return bold.transform(
            bold.size, Image.AFFINE, (1.2, 0.2, -51, 0, 1, 0), Image.BICUBIC, fillcolor=255
        )

    out = tmp_path / "a.ttf"
    fontgen.make(
        refs=save_references(tmp_path, transform_image=apply_bold_italic), chars="田间", out=out
    )
    for char in "田间":
        target = np.asarray(apply_bold_italic(render_glyph(char)).reduce(2)) < 128
        assert compute_iou(rasterize_glyph(out, char), target) > max(
            0.7, compute_iou(rasterize_glyph(SANS, char), target) + 0.2
        )


def test_model_rounds_the_square_terminals_of_the_source(tmp_path):
    def round_terminals(image):
        mask = np.asarray(image.resize((1024, 1024), Image.BICUBIC)) < 128
        core = ndimage.distance_transform_edt(mask) > 30
        return Image.fromarray(ndimage.distance_transform_edt(~core) > 36).convert("L").reduce(4)

    def measure_terminal_fill(strength):
        out = tmp_path / "a.ttf"
        fontgen.make(refs=refs, chars="一", source=SANS, strength=strength, out=out)
        mask = rasterize_glyph(out, "一", 512)
        terminal = mask[:, mask.any(0)][:, :12]
        return terminal.sum(0).mean() / mask[:, 256].sum()

    refs = save_references(tmp_path, transform_image=round_terminals)
    assert measure_terminal_fill(1) < 0.85 < 0.9 < measure_terminal_fill(0)


@pytest.mark.parametrize("batch_size", [8, 24])
def test_each_glyph_is_mapped_to_its_code_point(sans_refs, tmp_path, monkeypatch, batch_size):
    monkeypatch.setattr("fontgen.generation.runner.CPU_BATCH_SIZE", batch_size)
    chars, out = get_charset("gb2312-1")[::73], tmp_path / "a.ttf"
    fontgen.make(refs=sans_refs, chars=chars, out=out)
    targets = [rasterize_glyph(SANS, char, 64) for char in chars]
    assert len(chars) == 52
    for index, char in enumerate(chars):
        prediction = rasterize_glyph(out, char, 64)
        assert np.argmax([compute_iou(prediction, target) for target in targets]) == index


def test_only_named_references_are_traced_into_the_font(tmp_path):
    refs, out = save_references(tmp_path, "kai-regular"), tmp_path / "a.ttf"
    unnamed = fontgen.make(refs=refs, chars="永", source="sans-regular", out=out)
    assert [source.name for source in unnamed.sources] == ["Fontgen Sans Regular"]
    assert "drawn" not in {glyph.origin for glyph in unnamed.font.glyphs}
    named = fontgen.make(refs=refs, ref_text=REFERENCES, chars="字", source=SANS, out=out)
    assert {glyph.char for glyph in named.font.glyphs if glyph.origin == "drawn"} == set(REFERENCES)
    assert (
        compute_iou(
            rasterize_glyph(out, "永", 256), np.asarray(render_glyph("永", "kai-regular")) < 128
        )
        > 0.85
    )


def test_inverted_references_and_a_second_run_give_the_same_bytes(sans_refs, tmp_path, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1700000000")
    inverted = save_references(tmp_path, transform_image=ImageOps.invert)
    for refs, name in ((sans_refs, "a"), (inverted, "b")):
        output_paths = [tmp_path / f"{name}.{suffix}" for suffix in ("ttf", "otf", "woff2")]
        fontgen.make(refs=refs, chars=get_charset("gb2312-1")[:40], out=output_paths)
    for suffix in ("ttf", "otf", "woff2"):
        assert (tmp_path / f"a.{suffix}").read_bytes() == (tmp_path / f"b.{suffix}").read_bytes()


@pytest.mark.parametrize("text", ["永", "한글봄빛", "Rage", "永aあ한"])
def test_accepts_a_single_reference_and_references_of_any_script(tmp_path, text):
    out = tmp_path / "a.ttf"
    result = fontgen.make(refs=save_references(tmp_path, text=text), chars="田", out=out)
    assert result.passes(strict=False)
    assert 0.6 < rasterize_glyph(out, "田").sum() / rasterize_glyph(SANS, "田").sum() < 1.5


def test_symbol_references_produce_a_font(tmp_path):
    refs = save_references(tmp_path, text="※∮♀§")
    result = fontgen.make(refs=refs, chars="田字", out=tmp_path / "a.ttf")
    assert not result.left_out
    assert ndimage.label(~np.pad(rasterize_glyph(tmp_path / "a.ttf", "田", 256), 1))[1] == 5


def test_reference_font_selects_the_source(tmp_path):
    result = fontgen.make(
        ref_font=SOURCES_DIRECTORY / "serif-bold.woff",
        ref_text="永和南秋",
        chars="一字",
        out=tmp_path / "a.ttf",
    )
    assert "Serif Bold" in result.sources[0].name
    assert "drawn" not in {glyph.origin for glyph in result.font.glyphs}


def test_script_is_not_split_between_sources(tmp_path):
    refs = save_references(tmp_path, "kai-regular")
    result = fontgen.make(refs=refs, chars="字한똠", out=tmp_path / "a.ttf")
    assert ["Kai" in source.name for source in result.sources if "hangul" in source.scripts] == [
        False
    ]
    assert ["Kai" in source.name for source in result.sources if "hanzi" in source.scripts] == [
        True
    ]


def test_hangul_source_requires_hangul_references_and_full_coverage(tmp_path):
    def get_sources_by_script(**options):
        result = fontgen.make(out=tmp_path / "a.ttf", **options)
        # A reference font that supplies outlines is listed last.
        return {script: source.name for source in result.sources[::-1] for script in source.scripts}

    style = {"ref_font": SOURCES_DIRECTORY / "hangul-pen.woff", "ref_text": "한글봄빛"}
    sources_by_script = get_sources_by_script(chars="꽃字A", **style)
    assert sources_by_script.pop("hangul") == "Fontgen Hangul Pen"
    assert len(sources_by_script) == 2 and not any(
        "Hangul" in name for name in sources_by_script.values()
    )
    assert get_sources_by_script(chars="꽃똠", **style)["hangul"] != "Fontgen Hangul Pen"
    assert "Hangul" not in get_sources_by_script(refs=EXAMPLES, chars="꽃")["hangul"]


def test_blank_glyph_is_omitted_and_fails_the_quality_gate(sans_refs, tmp_path):
    blank_model = create_small_model()
    torch.nn.init.constant_(blank_model.strokes.head[-2].bias, -50)
    save_weights(blank_model, Provenance(), tmp_path / "weights")
    out = tmp_path / "a.ttf"
    process = run_fontgen(
        "make",
        "--refs",
        *sans_refs,
        "--chars",
        "字─",
        "--weights",
        tmp_path / "weights",
        "--out",
        out,
    )
    assert process.returncode == 3
    assert "Left out 字 U+5B57" in process.stderr
    assert set(map(chr, TTFont(out).getBestCmap())) == set("─ \xa0")


def make_with_precision(dtype, output_path, monkeypatch, **options):
    """Force `dtype` on any CPU, and return the output dtypes of the convolutions that ran."""
    observed_dtypes = set()

    def enable_mixed_precision(device):
        is_enabled = dtype == torch.bfloat16
        return torch.autocast(device.type, torch.bfloat16, enabled=is_enabled, cache_enabled=False)

    def record_dtype(module, inputs, output):
        if isinstance(module, torch.nn.Conv2d):
            observed_dtypes.add(output.dtype)

    monkeypatch.setattr(
        "fontgen.generation.inference.enable_mixed_precision", enable_mixed_precision
    )
    with torch.nn.modules.module.register_module_forward_hook(record_dtype):
        fontgen.make(refs=EXAMPLES, chars="囊", device="cpu", out=output_path, **options)
    return observed_dtypes


def test_float32_and_bfloat16_agree(tmp_path, monkeypatch):
    # Emulated bfloat16 convolutions are slow, so fine-tuning runs only two steps.
    monkeypatch.setattr("fontgen.model.compact.finetuning.MAX_STEPS", 2)
    paths = tmp_path / "float32.ttf", tmp_path / "bfloat16.ttf"
    assert make_with_precision(torch.float32, paths[0], monkeypatch) == {torch.float32}
    assert torch.bfloat16 in make_with_precision(torch.bfloat16, paths[1], monkeypatch)
    assert compute_iou(*(rasterize_glyph(path, "囊", 256) for path in paths)) > 0.95


def test_cross_attention_runs_in_bfloat16(tmp_path, monkeypatch):
    monkeypatch.setattr("fontgen.model.compact.finetuning.MAX_STEPS", 1)
    assert create_small_model().config.attention
    create_small_run(tmp_path / "run")
    options = {"weights": str(tmp_path / "run"), "source": SANS}
    dtypes = make_with_precision(torch.bfloat16, tmp_path / "a.ttf", monkeypatch, **options)
    assert torch.bfloat16 in dtypes


def test_batch_is_split_on_out_of_memory_error(sans_refs, tmp_path, monkeypatch):
    def generate_with_memory_limit(self, style, guide, generate=Compact.generate):
        if len(guide) > 2:
            raise torch.OutOfMemoryError
        return generate(self, style, guide)

    monkeypatch.setattr(Compact, "generate", generate_with_memory_limit)
    fontgen.make(refs=sans_refs, chars="一二三四五六七", out=tmp_path / "a.ttf")
    assert all(
        compute_iou(rasterize_glyph(tmp_path / "a.ttf", char), rasterize_glyph(SANS, char)) > 0.7
        for char in "四五六七"
    )


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["--chars", "字𠮷國"], "國 U+570B, 𠮷 U+20BB7"),
        (["--charset", "gb2313"], "gb2313"),
        (["--chars", "字", "--ref-text", "永和"], "2 characters for 4 images"),
        (["--chars", "字", "--source", "a.png"], "a.png is not a font"),
        (["--chars", "字", "--out", "font.png"], "font.png"),
        (["--chars", "字", "--report", "a.png"], "already an input"),
        (["--chars", "字", "--strength", "2"], "from 0 to 1"),
        (["--chars", "字", "--device", "tpu"], "auto, cpu, cuda, mps"),
        (["--chars", "字", "--weights", "nonexistent"], "nonexistent"),
        ([], "No characters"),
    ],
)
def test_invalid_input_prints_one_line_and_exits_with_2(
    sans_refs, tmp_path, arguments, expected_message
):
    names = [Path(shutil.copy(path, tmp_path)).name for path in sans_refs]
    process = run_fontgen("make", "--refs", *names, *arguments, cwd=tmp_path)
    assert process.returncode == 2
    assert expected_message in process.stderr
    assert len(process.stderr.splitlines()) == 1
    assert sorted(path.name for path in tmp_path.iterdir()) == names


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without CUDA")
def test_cuda_without_a_gpu_raises(sans_refs, tmp_path):
    with pytest.raises(fontgen.InputError, match="no cuda device"):
        fontgen.make(refs=sans_refs, chars="字", device="cuda", out=tmp_path / "a.ttf")
