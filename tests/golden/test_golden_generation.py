"""`make` with the weights of release 0.2.0, against the files that the release wrote."""

import hashlib
import plistlib
import shutil

import numpy as np
import pytest
import ufoLib2
from fontTools.ttLib import TTFont
from golden_support import (
    DATA_DIRECTORY,
    MODEL_OPTIONS,
    REFERENCE_OPTIONS,
    collect_schema,
    copy_fixture,
    read_json,
)
from PIL import Image, ImageDraw, ImageFont

import fontgen

MIN_IOU = 0.95
"""Between a glyph and its stored counterpart. It allows for bfloat16 inference."""
METRIC_TOLERANCE = 4
RECORD_KEY = "org.fontgen.record"


@pytest.fixture(scope="module")
def job_directory(tmp_path_factory):
    """A directory in which the stored job file has run once."""
    directory = tmp_path_factory.mktemp("job")
    for name in ("jobs.toml", "charset.txt", "source.woff", "references", "weights"):
        copy_fixture(name, directory)
    (outcome,) = fontgen.batch(directory / "jobs.toml")
    assert outcome.error is None
    assert outcome.passed
    assert outcome.result is not None
    return directory


def rasterize_glyph(font_path, char):
    """Render at 2,000 pixels per em, where FreeType's autohinter has a negligible effect."""
    image = Image.new("L", (3000, 3000))
    font = ImageFont.truetype(font_path, 2000, layout_engine=ImageFont.Layout.BASIC)
    ImageDraw.Draw(image).text((500, 2200), char, fill=255, font=font, anchor="ls")
    return np.asarray(image.reduce(8))


def compute_iou(actual, expected):
    return np.minimum(actual, expected).sum() / np.maximum(actual, expected).sum()


def hash_outputs(output_paths):
    """Return the second half of a stamp file: a SHA-256 of output names and contents."""
    digest = hashlib.sha256()
    for output_path in output_paths:
        for path in (output_path, *sorted(output_path.rglob("*"))):
            digest.update(path.name.encode())
            if path.is_file():
                digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.digest()


@pytest.mark.parametrize("char", "永春雨国あっカ한글AVg、")
def test_generated_glyph_is_within_tolerance(char, job_directory, tmp_path):
    font_paths = job_directory / "dist" / "Golden.ttf", DATA_DIRECTORY / "Golden.ttf"
    actual, expected = (rasterize_glyph(path, char) for path in font_paths)
    comparison_path = tmp_path / "actual-and-expected.png"
    Image.fromarray(np.hstack([actual, expected])).save(comparison_path)
    assert compute_iou(actual, expected) >= MIN_IOU, f"See {comparison_path}."
    actual_advance, expected_advance = (
        TTFont(path)["hmtx"][f"uni{ord(char):04X}"][0] for path in font_paths
    )
    assert actual_advance == pytest.approx(expected_advance, abs=METRIC_TOLERANCE)


def test_job_file_writes_the_same_metadata(job_directory):
    actual, expected = (
        ufoLib2.Font.open(directory / "Golden.ufo").lib[RECORD_KEY]
        for directory in (job_directory / "dist", DATA_DIRECTORY)
    )
    assert (expected["version"], actual["version"]) == (1, 2)
    assert actual.keys() - expected.keys() == {"drawn", "notices", "own_texts", "shapes"}
    assert actual["glyphs"].keys() - actual["shapes"] == expected["glyphs"].keys()
    for key in ("info", "meta", "features"):
        assert actual[key] == expected[key]
    assert actual["kerning"].keys() == expected["kerning"].keys()
    for left_name, pairs in expected["kerning"].items():
        assert actual["kerning"][left_name] == pytest.approx(pairs, abs=METRIC_TOLERANCE)


def test_stamp_keeps_its_format_and_skips_an_unchanged_job(job_directory):
    output_directory = job_directory / "dist"
    stamp = (output_directory / ".Golden.ufo.stamp").read_bytes()
    names = ("Golden.ufo", "Golden.ttf", "Golden.otf", "pictures", "proof.html", "report.json")
    # The first 32 bytes hash the inputs and fontgen's version, so they are not compared.
    assert len(stamp) == len((DATA_DIRECTORY / "Golden.ufo.stamp").read_bytes())
    assert stamp[32:] == hash_outputs(output_directory / name for name in names)
    (outcome,) = fontgen.batch(job_directory / "jobs.toml")
    assert (outcome.result, outcome.error, outcome.passed) == (None, None, True)


def test_make_report_keeps_its_schema(job_directory):
    actual = read_json(job_directory / "dist" / "report.json")
    expected = read_json(DATA_DIRECTORY / "report.json")
    assert collect_schema(actual) == collect_schema(expected) | {("$.notes", "list")}
    for key in ("version", "font", "summary", "references", "sources", "device", "glyphs"):
        assert actual[key] == expected[key]
    for key in ("sha256", "licences"):
        assert actual["weights"][key] == expected["weights"][key]


def test_check_report_keeps_its_schema(tmp_path):
    report_path = tmp_path / "report.json"
    fontgen.check(
        DATA_DIRECTORY / "Damaged.ttf", source=MODEL_OPTIONS["source"], report=report_path
    )
    actual, expected = read_json(report_path), read_json(DATA_DIRECTORY / "check-report.json")
    assert expected["suspects"]
    assert expected["left_out"]
    assert collect_schema(actual) == collect_schema(expected) | {("$.notes", "list")}
    for key in ("summary", "suspects"):
        assert actual[key] == expected[key]


def test_written_images_keep_their_png_chunks(job_directory):
    expected_paths = sorted((DATA_DIRECTORY / "pictures").iterdir())
    actual_paths = sorted((job_directory / "dist" / "pictures").glob("*.png"))
    assert [path.name for path in actual_paths] == [path.name for path in expected_paths]
    for actual_path, expected_path in zip(actual_paths, expected_paths, strict=True):
        with Image.open(actual_path) as actual, Image.open(expected_path) as expected:
            assert (actual.mode, actual.size) == (expected.mode, expected.size)
            assert expected.info.keys() == {"fontgen", "fontgen-crc"}
            assert actual.info.keys() == {*expected.info, "Copyright", "License", "License URL"}
            actual_values, expected_values = (
                [int(value) for value in image.info["fontgen"].split()]
                for image in (actual, expected)
            )
            assert actual_values == pytest.approx(expected_values, abs=3 * METRIC_TOLERANCE)


def test_stored_images_are_overwritten_only_if_the_checksum_matches(tmp_path):
    image_directory = copy_fixture("pictures", tmp_path)
    options = {"chars": "山", "out": tmp_path / "Output.ttf", "pictures": image_directory}
    fontgen.make(**options, **REFERENCE_OPTIONS, **MODEL_OPTIONS)
    assert (image_directory / "uni5C71.png").is_file()
    shutil.copy(DATA_DIRECTORY / "references" / "a.png", image_directory / "uni6C38.png")
    with pytest.raises(fontgen.InputError):
        fontgen.make(**options, **REFERENCE_OPTIONS, **MODEL_OPTIONS)


def test_make_preserves_manual_edits_in_the_stored_ufo(tmp_path):
    ufo_path = copy_fixture("Golden.ufo", tmp_path)
    result = fontgen.make(
        chars="春雨国글山AV",
        family="Renamed",
        designer="Another Designer",
        strength=0.0,
        out=[ufo_path, tmp_path / "Renamed.otf"],
        **REFERENCE_OPTIONS,
        **MODEL_OPTIONS,
    )
    original, updated = map(ufoLib2.Font.open, (DATA_DIRECTORY / "Golden.ufo", ufo_path))
    # uni6625 was edited, uni56FD was pinned by `replace`, and uni3042 is not in this run.
    for glyph_name in ("uni6625", "uni56FD", "uni3042"):
        assert updated[glyph_name] == original[glyph_name]
    assert {"uni6625", "uni56FD"} <= set(result.kept)
    assert "uniAE00" not in updated
    assert updated.info.openTypeNameDesigner == "Edited Designer"
    assert updated.kerning["uni0041", "uni0056"] == -77
    assert updated.lib["org.example.note"] == "edited"
    # Values that still match the record are regenerated.
    assert updated["uni96E8"].contours != original["uni96E8"].contours
    assert updated["uni5C71"].contours
    assert updated.info.familyName == "Renamed"
    record = plistlib.loads((ufo_path / "lib.plist").read_bytes())[RECORD_KEY]
    assert record["glyphs"]["uni56FD"] == "pinned"
    assert TTFont(tmp_path / "Renamed.otf")["name"].getDebugName(9) == "Edited Designer"
