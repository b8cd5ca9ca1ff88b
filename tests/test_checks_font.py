"""Checks of finished font files."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from fontTools.misc.transform import Transform
from fontTools.ttLib import TTCollection, TTFont
from fontTools.ttLib.scaleUpem import scale_upem

import damaged_glyphs as damaged
from fontgen.assembly.write import write_font
from fontgen.charsets import get_charset
from fontgen.checks.font import check_font
from fontgen.errors import InputError
from fontgen.font import Font, FontInfo
from fontgen.glyph import Glyph
from fontgen.job import Job
from fontgen.options import CheckOptions
from fontgen.outlines.outline import Outline
from fontgen.workflows.check import run_check

CHARS = get_charset("gb2312-1")[::90]
INFO = FontInfo(family="Checked", style="Light", version="2.500")
EXPECTED_KINDS = {"川": "broken-stroke", "田": "filled-counter", "人": "speck", "大": "odd-weight"}


def write_test_font(glyphs, path):
    write_font(Font(INFO, glyphs), [path])
    return path


def get_finding_kinds(checked):
    return {
        glyph.char: [f.kind for f in glyph.findings]
        for glyph in checked.font.glyphs
        if glyph.findings
    }


@pytest.fixture(scope="module")
def glyphs():
    sans, rng = damaged.load_bundled_face("sans-regular"), np.random.default_rng(0)
    return [
        *damaged.copy_glyphs(sans, CHARS),
        damaged.trace_glyph("川", damaged.cut_stroke(sans.render_sdf("川"), rng)),
        damaged.trace_glyph("田", damaged.fill_counter(sans.render_sdf("田"), rng)),
        damaged.trace_glyph("人", damaged.add_speck(sans.render_sdf("人"), rng)),
        damaged.trace_glyph("大", damaged.scale_stroke_width(sans.render_sdf("大"), 1.5)),
        *(Glyph(char, Outline.empty(), 1000) for char in "永\u3000\u200b\u3164"),
    ]


def assert_defects_detected(checked):
    kinds_by_char = get_finding_kinds(checked)
    assert kinds_by_char.keys() == EXPECTED_KINDS.keys()
    assert all(kind in kinds_by_char[char] for char, kind in EXPECTED_KINDS.items())
    assert list(checked.blank_chars) == ["永"]
    assert [(source.name, source.scripts) for source in checked.sources] == [
        ("Fontgen Sans Regular", ("hanzi",))
    ]


@pytest.mark.parametrize("suffix", ["ttf", "otf", "woff2"])
def test_defects_are_detected_in_every_format(glyphs, tmp_path, suffix):
    checked = check_font(write_test_font(glyphs, tmp_path / f"a.{suffix}"))
    assert_defects_detected(checked)
    assert checked.font.info == INFO


def test_workflow_reports_blank_glyphs_as_left_out_and_fails_the_gate(glyphs, tmp_path):
    result = run_check(
        write_test_font(glyphs, tmp_path / "a.ttf"), Job.from_options(CheckOptions, {})
    )
    assert {glyph.char for glyph in result.suspects} == EXPECTED_KINDS.keys()
    assert result.left_out == {"永": "is mapped to a blank glyph"}
    assert [source.scripts for source in result.sources] == [("hanzi",)]
    assert not result.passes(strict=False)


def test_defects_are_detected_in_ttc_and_woff_at_2048_units_per_em(glyphs, tmp_path):
    font = TTFont(write_test_font(glyphs, tmp_path / "a.ttf"))
    scale_upem(font, 2048)
    collection = TTCollection()
    collection.fonts = [font]
    collection.save(tmp_path / "a.ttc")
    font.flavor = "woff"
    font.save(tmp_path / "a.woff")
    assert_defects_detected(check_font(tmp_path / "a.ttc"))
    assert_defects_detected(check_font(tmp_path / "a.woff"))


def test_scaled_and_slanted_font_is_compared_with_the_specified_source(glyphs, tmp_path):
    slant = Transform(0.8, 0, 0.15, 0.9, 40, 30)
    slanted_glyphs = [replace(glyph, outline=glyph.outline.transformed(slant)) for glyph in glyphs]
    source = damaged.load_bundled_face("sans-regular").path
    assert_defects_detected(
        check_font(write_test_font(slanted_glyphs, tmp_path / "a.ttf"), [source])
    )


def test_different_design_is_not_compared_and_has_no_findings(tmp_path):
    path = write_test_font(
        damaged.copy_glyphs(damaged.load_bundled_face("kai-regular"), CHARS), tmp_path / "a.ttf"
    )
    result = run_check(
        path,
        Job.from_options(CheckOptions, {"source": [damaged.load_bundled_face("sans-black").path]}),
    )
    assert not result.sources
    assert result.passes(strict=True)


def test_clipping_is_detected_at_the_em_box_and_the_windows_metrics(tmp_path):
    sans = damaged.load_bundled_face("sans-regular")
    wide_outline = sans.get_outline("二").transformed(Transform().scale(1.2, 1))
    clipped_outline = replace(wide_outline, points=wide_outline.points.clip(None, 1000))
    glyphs = [Glyph("二", clipped_outline, 1000), *damaged.copy_glyphs(sans, "gx")]
    font = TTFont(write_test_font(glyphs, tmp_path / "a.ttf"))
    font["OS/2"].usWinDescent = 100
    font.save(tmp_path / "b.ttf")
    kinds_by_char = get_finding_kinds(check_font(tmp_path / "b.ttf"))
    assert {char for char in kinds_by_char if "clipped" in kinds_by_char[char]} == {"二", "g"}


def test_invalid_font_raises_an_error_that_names_the_file(glyphs, tmp_path):
    (tmp_path / "junk.ttf").write_bytes(b"junk")
    font = TTFont(write_test_font(glyphs, tmp_path / "a.ttf"))
    font["cmap"].tables = []
    font.save(tmp_path / "unmapped.ttf")
    for name in ("junk.ttf", "absent.ttf", "unmapped.ttf"):
        with pytest.raises(InputError, match=name):
            check_font(tmp_path / name)


def test_checks_report_and_proof_do_not_import_torch():
    code = (
        "import sys, fontgen.checks.font, fontgen.reporting.proof.page; "
        "sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
