"""The JSON report."""

import json
from pathlib import Path

import numpy as np
import pytest

from fontgen.errors import FontgenError
from fontgen.font import Font, FontInfo
from fontgen.glyph import Finding, Glyph
from fontgen.licences import AssetProvenance
from fontgen.outlines.outline import Outline
from fontgen.references.load import Reference
from fontgen.reporting.report import write_report
from fontgen.reporting.result import Result

COVERAGE = np.zeros((8, 8), np.float32)


def write_and_parse_report(result: Result, path: Path) -> dict:
    write_report(result, path)
    return json.loads(path.read_bytes().decode("utf-8"))


def test_report_contains_the_complete_result(tmp_path):
    empty = Outline.empty()
    glyphs = [
        Glyph("𠮷", empty, 1000, findings=(Finding("speck", "a speck", np.float32(1.234)),)),
        Glyph("永", empty, 1000, "retried"),
        Glyph("한", empty, 1000, findings=(Finding("lost-stroke", "lost", 3),)),
    ]
    result = Result(
        Font(FontInfo(family="我的字体"), glyphs),
        references=[
            Reference("a.png", None, COVERAGE, "ink"),
            Reference("b.png", "和", COVERAGE, "ink"),
        ],
        guesses=["永", "和"],
        sources=[AssetProvenance("Sans", "ab", ("OFL-1.1",), ("hanzi",))],
        weights=AssetProvenance("bundled", "cd", ("OFL-1.1", "Apache-2.0")),
        left_out={"秋": "blank"},
        outputs=[Path("字.ttf")],
        seconds={"generate": 1.23456},
    )
    report = write_and_parse_report(result, tmp_path / "new" / "report.json")
    assert "我的字体" in (tmp_path / "new" / "report.json").read_text("utf-8")
    assert report["version"] == 1
    assert report["summary"] == {
        "glyphs": 3,
        "suspects": 2,
        "left_out": 1,
        "origins": {"generated": 2, "retried": 1},
        "findings": {"speck": 1, "lost-stroke": 1},
    }
    assert report["suspects"] == ["한", "𠮷"]
    retried_entry, _, speck_entry = report["glyphs"]
    assert retried_entry == {"char": "永", "code": "U+6C38", "origin": "retried", "findings": []}
    assert speck_entry["findings"] == [{"kind": "speck", "detail": "a speck", "severity": 1.23}]
    assert report["left_out"] == [{"char": "秋", "code": "U+79CB", "reason": "blank"}]
    assert report["references"][0] == {
        "name": "a.png",
        "char": None,
        "guess": "永",
        "reading": "ink",
    }
    assert report["weights"]["licences"] == ["OFL-1.1", "Apache-2.0"]
    assert report["sources"][0]["sha256"] == "ab"
    assert (report["outputs"], report["seconds"]) == (["字.ttf"], {"generate": 1.235})


def test_report_of_empty_result_with_non_utf8_file_name(tmp_path):
    result = Result(Font(FontInfo(), []), outputs=[Path("caf\udce9.ttf")])
    report = write_and_parse_report(result, tmp_path / "report.json")
    assert report["outputs"] == ["caf\udce9.ttf"]
    assert (report["weights"], report["references"], report["glyphs"]) == (None, [], [])


def test_write_error_names_the_file_and_leaves_no_temp_file(tmp_path):
    (tmp_path / "report.json").mkdir()
    with pytest.raises(FontgenError, match=r"report\.json"):
        write_report(Result(Font(FontInfo(), [])), tmp_path / "report.json")
    assert [path.name for path in tmp_path.iterdir()] == ["report.json"]
