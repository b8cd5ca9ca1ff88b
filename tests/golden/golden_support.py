"""Helpers for the golden tests. They import nothing from fontgen or from the other tests."""

import difflib
import io
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from fontTools.ttLib import TTFont

DATA_DIRECTORY = Path(__file__).parent / "data"
EXPECTED_DIRECTORY = DATA_DIRECTORY / "expected"
SOURCE_DATE_EPOCH = "1700000000"
MAX_DIFF_LINES = 80
MODEL_OPTIONS = {
    "source": DATA_DIRECTORY / "source.woff",
    "weights": str(DATA_DIRECTORY / "weights" / "compact"),
    "device": "cpu",
}
REFERENCE_OPTIONS = {
    "refs": [DATA_DIRECTORY / "references" / f"{name}.png" for name in "abcd"],
    "ref_text": "永和南秋",
}


def run_fontgen(*arguments, working_directory):
    """Run the installed command, assert that it exits with 0, and return its stderr."""
    executable = shutil.which("fontgen", path=Path(sys.executable).parent)
    assert executable, f"No fontgen executable is installed beside {sys.executable}."
    process = subprocess.run(
        [executable, *map(str, arguments)],
        cwd=working_directory,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=300,
        check=False,
    )
    assert process.returncode == 0, process.stderr
    return process.stderr


def copy_fixture(relative_path, output_directory):
    source_path = DATA_DIRECTORY / relative_path
    copy = shutil.copytree if source_path.is_dir() else shutil.copy
    return Path(copy(source_path, output_directory / source_path.name))


def read_json(path):
    return json.loads(path.read_text("utf-8"))


def dump_ttx(font_path):
    """Return the font as TTX, without the fontTools version and the whole-file checksum."""
    stream = io.StringIO()
    with TTFont(font_path) as font:
        font.saveXML(stream, newlinestr="\n")
        flavor = font.flavor
    text = re.sub(r' ttLibVersion="[^"]*"', "", stream.getvalue())
    text = re.sub(r" *<checkSumAdjustment [^>]*>\n", "", text)
    text = re.sub(r"<!--.*?-->", "", text, flags=re.DOTALL)
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    return "\n".join([*lines, f"<!-- flavor: {flavor} -->", ""])


def dump_directory(directory):
    """Return the relative path and the text of every file under `directory`."""
    paths = {p.relative_to(directory).as_posix(): p for p in directory.rglob("*") if p.is_file()}
    return "".join(f"==> {name} <==\n{paths[name].read_text('utf-8')}\n" for name in sorted(paths))


def assert_matches_snapshot(actual, snapshot_name, output_directory):
    """Compare `actual` with a stored dump. On mismatch, save it and fail with a unified diff."""
    expected_path = EXPECTED_DIRECTORY / snapshot_name
    if os.environ.get("FONTGEN_UPDATE_GOLDEN") == "1":
        expected_path.write_text(actual, "utf-8", newline="\n")
    expected = expected_path.read_text("utf-8")
    if actual == expected:
        return
    actual_path = output_directory / f"actual-{snapshot_name}"
    actual_path.write_text(actual, "utf-8", newline="\n")
    diff_lines = difflib.unified_diff(
        expected.splitlines(), actual.splitlines(), "expected", "actual", lineterm=""
    )
    diff = "\n".join(list(diff_lines)[:MAX_DIFF_LINES])
    pytest.fail(f"{actual_path} differs from {expected_path}:\n{diff}", pytrace=False)


def collect_schema(value, path="$"):
    """Return the set of (JSON path, type name) pairs."""
    schema = {(path, type(value).__name__)}
    if isinstance(value, dict):
        for key, item in value.items():
            schema |= collect_schema(item, f"{path}.{key}")
    elif isinstance(value, list):
        for item in value:
            schema |= collect_schema(item, f"{path}[]")
    return schema
