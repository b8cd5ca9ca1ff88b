"""Comparison of named drawings with their characters, and the notes that report each correction."""

from functools import cache

import numpy as np
import pytest
from PIL import Image, ImageOps

import fontgen
from fontgen.assembly.write import write_font
from fontgen.errors import InputError
from fontgen.font import Font, FontInfo
from fontgen.generation.hairlines import count_gaps, thicken_hairlines
from fontgen.references.load import collect_notes, load_references, trace_reference
from fontgen.references.replacements import trace_replacements
from fontgen.reporting.report import build_report
from fontgen.sources.face import Face
from fontgen_weights import SOURCES_DIRECTORY
from reference_images import (
    compose_grid,
    compute_normalized_iou,
    crop_to_ink_bounds,
    pad_image,
    render_glyph,
    save_images,
    to_coverage,
)

TEXT = "永和南秋"


@cache
def load_faces():
    return [Face(SOURCES_DIRECTORY / "sans-regular.woff")]


def load_verified(paths, text=None):
    return load_references(paths, text, load_faces=load_faces)


def get_chars(references):
    return "".join(reference.char or "-" for reference in references)


def get_bounds(glyph):
    return (*glyph.outline.points.min(0), *glyph.outline.points.max(0))


@pytest.fixture(scope="module")
def images():
    return [render_glyph(char, "kai-regular", 128) for char in TEXT]


def test_a_permutation_is_corrected_and_reported(tmp_path, images):
    references = load_verified(save_images(images, tmp_path), "和永南秋")
    assert get_chars(references) == TEXT
    assert [note[:13] for note in collect_notes(references)] == ["0.png shows 永", "1.png shows 和"]


def test_directory_order_does_not_decide_the_characters(tmp_path, images):
    for image, stem in zip(images, ["永", "和", "南", "秋2"], strict=True):
        image.save(tmp_path / f"{stem}.png")
    assert all(item.name[0] == item.char for item in load_verified([tmp_path], TEXT))


def test_another_character_is_rejected_and_a_similar_one_is_a_finding(tmp_path, images):
    paths = save_images(images, tmp_path)
    with pytest.raises(InputError, match=r"3\.png is given as 山 U\+5C71, but shows 秋"):
        load_verified(paths, "永和南山")
    findings = [trace_reference(item).findings for item in load_verified(paths, "水和南秋")]
    assert [finding.kind for finding in findings[0]] == ["reference-mismatch"]
    assert not any(findings[1:])


@pytest.mark.parametrize(
    ("angles", "text"), [((90,) * 4, TEXT), ((0, 180, 0, 270), TEXT), ((270,) * 4, None)]
)
def test_rotation_is_undone(tmp_path, images, angles, text):
    references = load_verified(
        save_images(list(map(Image.Image.rotate, images, angles)), tmp_path), text
    )
    for reference, image, angle in zip(references, images, angles, strict=True):
        np.testing.assert_allclose(reference.ink, to_coverage(image), atol=0.02)
        assert bool(reference.notes) == bool(angle)


@pytest.mark.parametrize(
    ("layout", "angle", "note"), [("南永秋和", 0, "columns from the right"), (TEXT, 90, "rotated")]
)
def test_columns_and_sideways_pages_are_read(tmp_path, images, layout, angle, note):
    page = compose_grid([images[TEXT.index(char)] for char in layout], 2).rotate(angle)
    references = load_verified(save_images([page], tmp_path), TEXT)
    for reference in references:
        assert compute_normalized_iou(reference.ink, images[TEXT.index(reference.char)]) > 0.9
    assert note in " ".join(collect_notes(references))


@pytest.mark.parametrize("face", ["sans-bold", "sans-light"])
def test_the_polarity_of_an_enclosure_without_margin_is_determined(tmp_path, face):
    image = crop_to_ink_bounds(render_glyph("国", face, 160))
    image = image.crop((1, 1, image.width - 1, image.height - 8))  # Without the stems' feet.
    for path in save_images([image, ImageOps.invert(image)], tmp_path):
        assert compute_normalized_iou(load_verified([path], "国")[0].ink, image) > 0.9


@pytest.mark.parametrize(("text", "face"), [("国田回品", "sans-light"), ("한글봄빛", "hangul-pen")])
def test_correct_em_boxes_are_unchanged_and_have_no_notes(tmp_path, text, face):
    images = [render_glyph(char, face, 160) for char in text]
    for reference, image in zip(
        load_verified(save_images(images, tmp_path), text), images, strict=True
    ):
        np.testing.assert_allclose(reference.ink, to_coverage(image), atol=0.02)
        assert not reference.notes


def test_loose_letters_stand_on_the_baseline_at_their_own_size(tmp_path):
    crops = [crop_to_ink_bounds(render_glyph(char, resolution=300, scale=0.6)) for char in "Hog,"]
    paths = save_images([ImageOps.expand(crop, 30, 255) for crop in crops], tmp_path)
    for reference in load_verified(paths, "Hog,"):
        _, bottom, _, top = get_bounds(trace_reference(reference))
        expected = load_faces()[0].get_bounds(reference.char)
        assert (bottom, top) == pytest.approx(expected[1::2], abs=30)


def test_a_replacement_photo_is_placed_as_a_reference(tmp_path):
    pad_image(render_glyph("永"), (640, 480), (300, 90)).save(path := tmp_path / "永.jpg")
    (glyph,), _ = trace_replacements([path], load_faces)
    assert glyph.advance == 1000
    assert get_bounds(glyph) == get_bounds(trace_reference(load_verified([path])[0]))


def test_notes_and_findings_reach_the_result_and_the_report(tmp_path, images):
    (directory := tmp_path / "drawings").mkdir()
    images[0].save(directory / "山.png")
    (directory / "南.svg").write_text("<svg/>")
    glyph = trace_reference(load_verified(save_images(images[1:2], tmp_path), "和")[0])
    write_font(Font(FontInfo(), [glyph]), [tmp_path / "a.ufo"])
    result = fontgen.replace(tmp_path / "a.ufo", drawings=directory, source="sans-regular")
    skipped_note, doubt_note = build_report(result)["notes"]
    assert "Skipped 南.svg" in skipped_note and "山.png resembles 永" in doubt_note
    assert not result.passes(strict=True)


def test_every_page_of_a_tiff_is_read(tmp_path, images):
    first, *others = (image.copy() for image in images)
    first.save(tmp_path / "永.tif", save_all=True, append_images=others)
    references = load_verified([tmp_path / "永.tif"], TEXT)
    assert get_chars(references) == TEXT and references[2].name == "永.tif page 3"
    assert get_chars(load_verified([tmp_path / "永.tif"])) == "----"


def test_a_glob_is_expanded_and_skipped_files_are_named(tmp_path, images):
    (directory := tmp_path / "scans [1]").mkdir()
    save_images(images, directory)
    (directory / "和.pdf").write_bytes(b"%PDF")
    assert get_chars(load_verified([directory / "*.png"], TEXT)) == TEXT
    assert "Skipped 和.pdf" in collect_notes(load_verified([directory]))[0]
    with pytest.raises(InputError, match="No file matches"):
        load_verified([directory / "*.jpg"])


def test_a_gap_does_not_double_the_weight_of_hairlines():
    y, x = np.mgrid[:128, :128].astype(np.float32)
    source = 2.5 - np.hypot(y - 64.3, np.maximum(abs(x - 64) - 50, 0))
    broken = 1.1 - np.hypot(y - 64.3, np.maximum(abs(abs(x - 64) - 26) - 24, 0))
    thickened = thicken_hairlines(broken, source)
    assert (thickened + 0.5).clip(0, 1).sum() < 1.35 * (broken + 0.5).clip(0, 1).sum()
    assert count_gaps(thickened, source) == 1
