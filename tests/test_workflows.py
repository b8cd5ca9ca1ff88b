"""End-to-end tests of `replace`, `build`, `extend` and `batch`."""

import os
import shutil
import subprocess
import sys

import ots
import pytest
import ufoLib2
from fontTools import subset
from fontTools.ttLib import TTFont

import fontgen
from font_helpers import COMMAND, compute_iou, rasterize_glyph, run_fontgen, save_references
from fontgen.charsets import get_charset
from fontgen_weights import SOURCES_DIRECTORY
from reference_images import render_glyph


@pytest.fixture
def reference_paths(tmp_path):
    return save_references(tmp_path / "refs")


def read_glif_files(ufo_path):
    return {path.name: path.read_bytes() for path in (ufo_path / "glyphs").glob("*.glif")}


def compute_iou_with_source(font_path, char, face_name):
    return compute_iou(
        rasterize_glyph(font_path, char),
        rasterize_glyph(SOURCES_DIRECTORY / f"{face_name}.woff", char),
    )


def test_edited_and_replaced_glyphs_survive_make_and_build(reference_paths, tmp_path):
    ufo_path, ttf_path = tmp_path / "Mine.ufo", tmp_path / "Mine.ttf"
    fontgen.make(refs=reference_paths, chars="一二三田", out=ufo_path)
    ufo = ufoLib2.Font.open(ufo_path, lazy=False)
    ufo["uni4E00"].move((0, 200))
    ufo.save(ufo_path, overwrite=True)
    original_glifs = read_glif_files(ufo_path)

    drawing_path = tmp_path / "二.png"
    render_glyph("二", "kai-regular").save(drawing_path)
    black_paths = save_references(tmp_path / "black", "sans-black")
    process = run_fontgen(
        "replace", ufo_path, "--drawings", drawing_path, "--chars", "三", "--refs", *black_paths
    )
    assert process.returncode == 0, process.stderr
    updated_glifs = read_glif_files(ufo_path)
    assert sum(original_glifs[name] != updated_glifs[name] for name in original_glifs) == 2

    result = fontgen.make(refs=reference_paths, chars="一二三田", out=[ufo_path, ttf_path])
    assert sorted(result.kept) == ["uni4E00", "uni4E09", "uni4E8C"]
    fontgen.build(ufo_path, out=tmp_path / "built.otf")
    for font_path in (ttf_path, tmp_path / "built.otf"):
        assert rasterize_glyph(font_path, "一").any(1).argmax() < 40
        assert compute_iou_with_source(font_path, "二", "kai-regular") > 0.8
        assert compute_iou_with_source(font_path, "三", "sans-black") > 0.8


def test_glyph_images_round_trip_through_build(reference_paths, tmp_path):
    generated_path, built_path = tmp_path / "generated.ttf", tmp_path / "built.ttf"
    image_directory = tmp_path / "images"
    fontgen.make(refs=reference_paths, chars="田字g", out=generated_path, pictures=image_directory)
    fontgen.build(image_directory, out=built_path, family="Built")
    for char in "田字g":
        assert (
            compute_iou(
                rasterize_glyph(generated_path, char, 256), rasterize_glyph(built_path, char, 256)
            )
            > 0.93
        )


def test_help_usage_errors_build_and_check_never_import_torch(tmp_path):
    render_glyph("永").save(tmp_path / "永.png")
    env = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    for arguments, expected_exit_code in (
        (["--help"], 0),
        (["make", "--help"], 0),
        (["make", "--nonsense"], 2),
        (["make", "--refs", "永.png", "--chars", "國"], 2),
        (["build", ".", "--out", "a.ttf"], 0),
        (["check", "a.ttf"], 0),
    ):
        process = run_fontgen(*arguments, cwd=tmp_path, env=env)
        assert process.returncode == expected_exit_code, process.stderr[-300:]
        assert "typer" in process.stderr
        assert " torch\n" not in process.stderr


def save_subset_font(path, keep_licence):
    font = TTFont(SOURCES_DIRECTORY / "serif-bold.woff")
    subsetter = subset.Subsetter(subset.Options(name_IDs=[1, 2, 4, 6] + [13] * keep_licence))
    subsetter.populate(text=get_charset("gb2312-1")[::200])
    subsetter.subset(font)
    font.flavor = None
    font.save(path)
    return path


def test_extend_adds_glyphs_in_the_style_of_the_input_font(tmp_path):
    input_path = save_subset_font(tmp_path / "base.otf", keep_licence=True)
    output_path = tmp_path / "extended.otf"
    process = run_fontgen("extend", input_path, "--chars", "一田字", "--out", output_path)
    assert process.returncode == 0, process.stderr
    assert ots.sanitize(str(output_path), capture_output=True).returncode == 0
    original_order = TTFont(input_path).getGlyphOrder()
    assert TTFont(output_path).getGlyphOrder()[: len(original_order)] == original_order
    assert (rasterize_glyph(output_path, "一") == rasterize_glyph(input_path, "一")).all()
    assert all(compute_iou_with_source(output_path, char, "serif-bold") > 0.75 for char in "田字")


def test_extend_requires_accept_licence_for_a_font_without_the_ofl(tmp_path):
    input_path = save_subset_font(tmp_path / "base.otf", keep_licence=False)
    output_path = tmp_path / "extended.otf"
    with pytest.raises(fontgen.InputError, match="--accept-licence"):
        fontgen.extend(input_path, chars="田", out=output_path)
    assert not output_path.exists()
    fontgen.extend(input_path, chars="田", out=output_path, accept_licence=True)
    assert "Open Font License" in TTFont(output_path)["name"].getDebugName(13)


JOB_FILE_TEXT = """
[defaults]
chars = "田字"
refs = "refs"

[[job]]
family = "One"

[[job]]
family = "Broken"
refs = ["corrupt.png"]

[[job]]
family = "Two"
out = ["dist/Two.ttf", "dist/Two.ufo"]
"""


@pytest.fixture
def job_path(reference_paths, tmp_path):
    (tmp_path / "corrupt.png").write_bytes(reference_paths[0].read_bytes()[:99])
    (tmp_path / "jobs.toml").write_text(JOB_FILE_TEXT, "utf-8-sig", newline="\r\n")
    return tmp_path / "jobs.toml"


def test_batch_continues_after_a_failed_job_and_skips_unchanged_jobs(
    job_path, reference_paths, tmp_path
):
    def rebuild_jobs():
        return [job_result.name for job_result in fontgen.batch(job_path) if job_result.result]

    process = run_fontgen("batch", "jobs.toml", cwd=tmp_path)
    assert process.returncode == 2
    assert "job 2 (Broken)" in process.stderr
    assert "corrupt.png" in process.stderr
    assert rebuild_jobs() == []
    (tmp_path / "One.ttf").unlink()
    assert rebuild_jobs() == ["job 1 (One)"]
    job_path.write_text(JOB_FILE_TEXT.replace('"Two"', '"Two"\nstyle = "Bold"'), "utf-8")
    assert rebuild_jobs() == ["job 3 (Two)"]
    job_path.write_text(job_path.read_text("utf-8") + "strength = 0.5", "utf-8")
    assert rebuild_jobs() == ["job 3 (Two)"]
    shutil.copy(reference_paths[0], reference_paths[1])
    assert rebuild_jobs() == ["job 1 (One)", "job 3 (Two)"]


def test_torchrun_distributes_jobs_over_processes(job_path, tmp_path):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--no-python"]
    loopback = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    env = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    process = subprocess.run(
        [*launcher, *loopback, COMMAND, "batch", job_path], capture_output=True, text=True, env=env
    )
    assert process.returncode != 0
    assert [process.stderr.count(f"{name}.ttf") for name in ("One", "Two")] == [1, 1]
    assert (tmp_path / "dist/Two.ttf").is_file()


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("[[job]\n", "line 1"),
        ("format = 2\n[[job]]", "Upgrade"),
        ("family = 'A'\n[[job]]", "top-level key 'family'"),
        ("[job]\nfamily = 'A'", "for each font"),
        ("[[job]]\n[[job]]", "Several jobs"),
    ],
)
def test_malformed_job_file_raises(tmp_path, text, expected_message):
    (tmp_path / "jobs.toml").write_text(text)
    with pytest.raises(fontgen.InputError, match=expected_message):
        fontgen.batch(tmp_path / "jobs.toml")
