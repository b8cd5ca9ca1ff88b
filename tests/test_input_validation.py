"""Malformed files and invalid options must not destroy the user's files or abort a batch."""

import io
import os
import shutil

import numpy as np
import pytest
from fontTools.ttLib import TTFont
from PIL import Image, ImageDraw
from PIL.PngImagePlugin import PngInfo
from scipy import ndimage
from skimage.morphology import skeletonize

import fontgen
from font_helpers import EXAMPLES, rasterize_glyph, save_references
from fontgen.settings import read_toml
from fontgen.workflows.batch import read_jobs
from fontgen_weights import MODEL_DIRECTORY
from reference_images import render_glyph
from tiny_training import build_tiny_font


@pytest.fixture
def make_font(tmp_path, monkeypatch):
    """`fontgen.make` in a temporary working directory, with one reference and one character."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(EXAMPLES / "a.png", tmp_path)
    return lambda **options: fontgen.make(**{"refs": "a.png", "chars": "田"} | options)


def test_only_unmodified_glyph_images_are_overwritten(make_font, tmp_path):
    image_path = tmp_path / "images/uni7530.png"
    make_font(pictures="images")
    original_bytes = image_path.read_bytes()
    make_font(pictures="images", strength=0)
    assert image_path.read_bytes() != original_bytes
    for refs in (image_path, "images"):
        with pytest.raises(fontgen.InputError, match="an input"):
            make_font(pictures="images", refs=refs)

    with Image.open(image_path) as edited_image:
        chunks = PngInfo()
        for key, text in edited_image.text.items():
            chunks.add_text(key, text)
        ImageDraw.Draw(edited_image).line((0, 0, 9, 9), 0)
        edited_image.save(image_path, pnginfo=chunks)
    with pytest.raises(fontgen.InputError, match=r"uni7530\.png was drawn or changed by hand"):
        make_font(pictures="images")
    render_glyph("田").save(image_path)
    with pytest.raises(fontgen.InputError, match="by hand"):
        make_font(pictures="images")


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"report": "Mine.ttf"}, "not a .json file"),
        ({"proof": "Mine.ttf"}, "not a .html file"),
        ({"pictures": "Mine.ttf"}, "not a writable directory"),
        ({"source": "Mine.ttf", "family": "Mine"}, "already an input"),
        ({"weights": ".", "report": "config.json"}, "already an input"),
        ({"report": "pipe.json"}, "a device or a pipe"),
        ({"out": "loop/a.ttf"}, "loop is not a writable directory"),
        ({"out": "a.ufo", "report": "a.ufo/report.json"}, "inside the output"),
        ({"out": "fonts\new.ttf"}, "with / as the separator"),
    ],
)
def test_output_never_overwrites_an_unrelated_file(make_font, tmp_path, options, expected_message):
    (tmp_path / "Mine.ttf").write_text("mine")
    shutil.copy(MODEL_DIRECTORY / "config.json", tmp_path)
    os.mkfifo(tmp_path / "pipe.json")
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(fontgen.InputError, match=expected_message):
        make_font(**options)
    assert (tmp_path / "Mine.ttf").read_text() == "mine"
    assert len(list(tmp_path.iterdir())) == 5


def build_source_font():
    return build_tiny_font("sans-regular", "永和南秋田", "Odd")


def test_source_with_malformed_or_missing_name_table_is_accepted(make_font):
    font = build_source_font()
    font["name"].setName("Their\0 notice\x0c", 0, 3, 1, 0x409)
    font["name"].setName("Terms. " * 4000, 13, 3, 1, 0x409)
    font.save("malformed.ttf")
    make_font(source="malformed.ttf")
    name_table = TTFont("Fontgen.ttf")["name"]
    assert name_table.getDebugName(0) == "Their notice"
    assert "The whole text is in the font Odd Regular." in name_table.getDebugName(13)
    del font["name"]
    font.save("nameless.ttf")
    assert make_font(source="nameless.ttf").sources[0].name == "nameless"


def test_truncated_source_raises_instead_of_loading_partially(make_font, tmp_path):
    build_source_font().save(buffer := io.BytesIO())
    (tmp_path / "partial.ttf").write_bytes(buffer.getvalue()[:-200])
    with pytest.raises(fontgen.InputError, match=r"partial\.ttf is truncated"):
        make_font(source="partial.ttf")


def count_components_and_counters(mask):
    return ndimage.label(mask)[1], ndimage.label(~np.pad(mask, 1))[1] - 1


def test_hairline_references_produce_intact_unflagged_glyphs(make_font, tmp_path):
    def reduce_to_skeleton(image):
        return Image.fromarray(~skeletonize(np.asarray(image) < 128)).convert("L")

    expected = {"一": (1, 0), "口": (1, 1), "田": (1, 4), "十": (1, 0)}
    refs = save_references(tmp_path, transform_image=reduce_to_skeleton)
    result = make_font(refs=refs, chars="".join(expected))
    assert not result.suspects
    assert not result.left_out
    masks = {char: rasterize_glyph("Fontgen.ttf", char, 1024) for char in expected}
    assert {char: count_components_and_counters(mask) for char, mask in masks.items()} == expected


def test_filled_circle_has_no_contour_at_the_canvas_border(make_font):
    make_font(chars="●")
    mask = rasterize_glyph("Fontgen.ttf", "●")
    assert ndimage.label(mask)[1] == 1 and mask[64, 64] and not mask[:8, :8].any()


@pytest.mark.parametrize(
    "line",
    [
        "refs = 3",
        "refs = [['a.png']]",
        "refs = {a = 1}",
        "refs = 'missing'",
        "out = ''",
        'out = "a\\u0000.ttf"',
        "out = 'a.png/a.ttf'",
        "report = 'jobs.toml'",
        "family = 2024-01-01",
        "local-families = {ja = 1}",
        "line-metrics = [1, 2, 'x']",
        "strength = nan",
        "weights = 'nowhere'",
        "charset-encoding = 'hex'\ncharset-file = 'jobs.toml'",
    ],
)
def test_invalid_job_gives_input_error_and_next_job_runs(make_font, tmp_path, line):
    jobs = f"[defaults]\nrefs = 'a.png'\nchars = '田'\n[[job]]\n{line}\n[[job]]\nout = 'b.txt'"
    (tmp_path / "jobs.toml").write_text(jobs, "utf-8")
    first_job, second_job = fontgen.batch("jobs.toml")
    assert isinstance(first_job.error, fontgen.InputError), first_job
    assert "b.txt names no font format" in str(second_job.error)


def test_job_with_outputs_in_its_reference_directory_is_skipped_on_rerun(make_font, tmp_path):
    (tmp_path / "jobs.toml").write_text("[[job]]\nrefs = '.'\nchars = '田'", "utf-8")
    assert [bool(fontgen.batch("jobs.toml")[0].result) for _ in range(2)] == [True, False]


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_multiline_string_keeps_its_whitespace(tmp_path, encoding, newline):
    text = "  Terms:\u3000\n\n\tone\u2028two  \n"
    job_path = tmp_path / "jobs.toml"
    job_path.write_text(f'[[job]] \n licence = """{text}"""', encoding, newline=newline)
    assert read_jobs(job_path)[0][1].info.licence == text


@pytest.mark.parametrize("encoding", ["utf-16", "gb18030"])
def test_toml_that_is_not_utf8_raises(tmp_path, encoding):
    (tmp_path / "a.toml").write_text("out = '字体'", encoding)
    with pytest.raises(fontgen.InputError, match="Save it as UTF-8"):
        read_toml(tmp_path / "a.toml")
