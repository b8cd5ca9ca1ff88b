"""The text recognition example, `examples/recogniser.py`."""

import runpy
import sys

import pytest

from font_helpers import EXAMPLES
from fontgen_weights import SOURCES_DIRECTORY


@pytest.fixture(scope="module")
def script():
    return runpy.run_path(str(EXAMPLES / "recogniser.py"))


@pytest.mark.parametrize(
    ("prediction", "target", "expected"),
    [("да", "да", 0), ("", "да", 2), ("дда", "да", 1), ("кот", "ток", 2)],
)
def test_compute_edit_distance(script, prediction, target, expected):
    assert script["compute_edit_distance"](prediction, target) == expected


def test_both_recognizers_generalize_to_a_held_out_font(script, monkeypatch, capsys):
    arguments = [
        "--styles",
        SOURCES_DIRECTORY / "sans-light.woff",
        "--source",
        SOURCES_DIRECTORY / "sans-regular.woff",
    ]
    arguments += [
        "--test",
        SOURCES_DIRECTORY / "kai-regular.woff",
        "--alphabet",
        "ох",
        "--steps",
        60,
    ]
    monkeypatch.setattr(sys, "argv", ["recogniser.py", *map(str, arguments)])
    script["main"]()
    rows = [row.split(" | ") for row in capsys.readouterr().out.splitlines() if "| all |" in row]
    assert [row[0] for row in rows] == ["| 1 sources", "| 1 generated"]
    assert all(float(row[3].rstrip("% |")) > 60 for row in rows)
