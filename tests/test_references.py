"""Placement, segmentation and naming of references. See test_image_loading.py for decoding."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageChops

from fontgen.errors import InputError
from fontgen.images.naming import parse_char_from_filename
from fontgen.references.load import MAX_REFERENCES, load_references
from reference_images import (
    compose_grid,
    compute_normalized_iou,
    crop_to_ink_bounds,
    pad_image,
    render_glyph,
    save_images,
    simulate_photo,
    to_coverage,
)

REF_TEXT = "永和南秋"


def measure_glyph_size(coverage):
    """Return the longer dimension of the ink bounds, in ems."""
    mask = coverage > 0.5
    return max(np.ptp(np.flatnonzero(mask.any(axis))) + 1 for axis in (0, 1)) / len(mask)


@pytest.mark.parametrize(
    "render_options",
    [
        {"face": "sans-black"},
        {"face": "sans-black", "scale": 1.06},
        {"face": "serif-bold", "shift": (0, 0.07)},
        {"face": "serif-light", "resolution": 96},
        {"face": "kai-regular", "scale": 0.6, "shift": (0.06, -0.08)},
    ],
)
def test_em_box_images_are_unchanged(tmp_path, render_options):
    images = [render_glyph(char, **render_options) for char in "永国一心。"]
    references = load_references(save_images(images, tmp_path))
    for reference, image in zip(references, images, strict=True):
        assert (reference.reading, reference.char, reference.ink.dtype) == ("em-box", None, "f4")
        np.testing.assert_allclose(reference.ink, to_coverage(image), atol=0.02)


def test_resolution_is_preserved_up_to_1024(tmp_path):
    images = [render_glyph("永", resolution=resolution) for resolution in (64, 700, 4000)]
    references = load_references(save_images(images, tmp_path, "bmp"))
    expected_shapes = [(64, 64), (700, 700), (1024, 1024)]
    assert [reference.ink.shape for reference in references] == expected_shapes
    for reference, image in zip(references, images, strict=True):
        assert reference.reading == "em-box"
        assert reference.ink.mean() == pytest.approx(to_coverage(image).mean(), rel=0.01)


@pytest.mark.parametrize(
    "reframe",
    [
        crop_to_ink_bounds,
        lambda image: pad_image(image, (600, 600), (340, 0)),
        lambda image: pad_image(image, (900, 900), (322, 322)),
        lambda image: pad_image(image, (400, 256), (72, 0)),
    ],
    ids=["tight", "corner", "loose", "wide"],
)
@pytest.mark.parametrize("face", ["sans-black", "serif-light"])
def test_other_images_are_placed_by_ink_bounds_at_a_common_scale(tmp_path, face, reframe):
    images = [render_glyph(char, face) for char in "永国口三秋"]
    references = load_references(save_images(list(map(reframe, images)), tmp_path))
    assert len({reference.ink.shape for reference in references}) == 1
    for reference, image in zip(references, images, strict=True):
        assert reference.reading == "ink"
        assert reference.ink.sum() == pytest.approx(to_coverage(image).sum(), rel=0.01)
        expected_size = measure_glyph_size(to_coverage(image))
        assert measure_glyph_size(reference.ink) == pytest.approx(expected_size, abs=0.06)


def test_crops_padded_to_squares_are_not_em_boxes(tmp_path):
    crops = [crop_to_ink_bounds(render_glyph(char)) for char in REF_TEXT]
    squares = [pad_image(image, (max(image.size),) * 2, (0, 0)) for image in crops]
    assert load_references(save_images(squares, tmp_path))[0].reading == "ink"


def test_crops_of_different_resolutions_are_scaled_to_the_same_size(tmp_path):
    crops = [
        crop_to_ink_bounds(render_glyph("永", resolution=resolution))
        for resolution in (64, 256, 600, 2400)
    ]
    for reference in load_references(save_images(crops, tmp_path, "bmp")):
        assert measure_glyph_size(reference.ink) == pytest.approx(0.9, abs=0.02)


def test_either_placement_mode_can_be_forced(tmp_path):
    padded = pad_image(render_glyph("永"), (600, 400), (0, 0))
    small_path, wide_path = save_images([render_glyph("永", scale=0.6), padded], tmp_path)
    (ink_reference,) = load_references([small_path], reading="ink")
    assert ink_reference.reading == "ink"
    assert measure_glyph_size(ink_reference.ink) == pytest.approx(0.9, abs=0.02)
    (em_box_reference,) = load_references([wide_path], reading="em-box")
    np.testing.assert_allclose(em_box_reference.ink[100:500], to_coverage(padded), atol=1e-6)
    with pytest.raises(InputError, match="cannot be the em box of 4"):
        load_references([wide_path], REF_TEXT, "em-box")


@pytest.mark.parametrize(
    ("text", "column_count", "face", "photo_options"),
    [
        ("永河川心", 4, "kai-regular", {}),
        ("川北八小", 4, "sans-light", {"shadow": True}),
        ("一三二八", 1, "serif-light", {"speckle_radius": 1.5}),
        ("一三川心", 1, "sans-regular", {}),
        ("永河川心", 2, "sans-black", {"shadow": True}),
        ("永河川心", 2, "sans-light", {"shadow": True, "dark_border": True}),
        ("한글봄빛あい北", 3, "serif-bold", {"speckle_radius": 4}),
    ],
)
def test_a_photo_of_several_glyphs_is_segmented(tmp_path, text, column_count, face, photo_options):
    images = [render_glyph(char, face, 200) for char in text]
    photo = simulate_photo(compose_grid(images, column_count), **photo_options)
    paths = save_images([photo], tmp_path, "jpg")
    references = load_references(paths, text)
    assert "".join(reference.char for reference in references) == text
    assert references[1].name == "0.jpg #2"
    for reference, image in zip(references, images, strict=True):
        assert compute_normalized_iou(reference.ink, image) > 0.7


def test_a_rotated_grid_of_200_glyphs_is_segmented(tmp_path):
    text = "永和南秋川北八三" * 25
    images = [render_glyph(char, resolution=48) for char in text]
    grid = compose_grid(images, 15, gap=0.3).rotate(0.5, Image.Resampling.BICUBIC, fillcolor=255)
    references = load_references(save_images([grid], tmp_path), text)
    for reference, image in zip(references, images, strict=True):
        assert compute_normalized_iou(reference.ink, image) > 0.6


def test_slanted_glyphs_with_overlapping_bounds_are_segmented(tmp_path):
    images = [
        pad_image(render_glyph(char), (1200, 256), (100 + 250 * index, 0))
        for index, char in enumerate(REF_TEXT)
    ]
    row = images[0]
    for image in images[1:]:
        row = ImageChops.darker(row, image)
    row = row.transform(row.size, Image.Transform.AFFINE, (1, 0.25, 0, 0, 1, 0), fillcolor=255)
    references = load_references(save_images([row], tmp_path), REF_TEXT)
    for reference, image in zip(references, images, strict=True):
        assert reference.ink.sum() == pytest.approx(to_coverage(image).sum(), rel=0.02)


def test_a_row_is_segmented_without_ref_text(tmp_path):
    paths = save_images([compose_grid([render_glyph(char) for char in "永川北秋"], 4)], tmp_path)
    assert [reference.char for reference in load_references(paths)] == [None] * 4
    with pytest.raises(InputError, match="contains 4 glyphs, but only one character"):
        load_references(paths, "永")
    wide_glyph = crop_to_ink_bounds(render_glyph("一", "kai-regular"))
    assert len(load_references(save_images([wide_glyph], tmp_path))) == 1


@pytest.mark.parametrize(
    ("image_text", "column_count", "char_count"),
    [("川", 1, 3), ("北", 1, 2), ("永", 1, 4), ("永川北秋", 4, 3), ("永川北秋", 4, 5)]
    + [
        (REF_TEXT, column_count, char_count)
        for column_count in (1, 2, 4)
        for char_count in (2, 3, 5)
    ],
)
def test_ref_text_length_must_match_the_glyph_count(tmp_path, image_text, column_count, char_count):
    images = [render_glyph(char, resolution=96) for char in image_text]
    paths = save_images([compose_grid(images, column_count)], tmp_path)
    # 永川北秋 can be cut into three, of which one is then not its character.
    message = rf"--ref-text has {char_count} characters, but .*0\.png|0\.png #2 is given as 和"
    with pytest.raises(InputError, match=message):
        load_references(paths, "永和南秋川"[:char_count])


def test_a_directory_of_200_images_is_read_in_natural_order(tmp_path):
    save_images([render_glyph("永", resolution=64)] * 200, tmp_path)
    for name in ("Thumbs.db", "._0.png", ".DS_Store", "notes.txt"):
        (tmp_path / name).write_bytes(b"not an image")
    (tmp_path / "old.png").mkdir()
    names = [reference.name for reference in load_references([tmp_path])]
    assert names == [f"{index}.png" for index in range(200)]


def test_counts_are_validated_before_any_image_is_opened(tmp_path):
    missing_path = tmp_path / "absent.png"
    for paths, text, message in [
        ([], None, "No references"),
        ([tmp_path], None, "contains no images"),
        ([missing_path] * (MAX_REFERENCES + 1), None, "501 references exceed the limit of 500"),
        ([missing_path] * 4, "永和南", "3 characters for 4 images"),
    ]:
        with pytest.raises(InputError, match=message):
            load_references(paths, text)


@pytest.mark.parametrize(
    ("stem", "expected"),
    [
        *[(stem, "永") for stem in ("永", "uni6C38", "uni6c38", "U+6C38", "u6C38")],
        ("u20BB7", "𠮷"),
        ("uni0061", "a"),
        ("\u1112\u1161\u11ab", "한"),
        ("\udce6\udcb0\udcb8", "永"),
        ("\uf900", "\uf900"),
        ("。", "。"),
        *[(stem, None) for stem in ("a", "1", "é", "①", "Ａ", "图1", "永和", "uface", "6C38")],
        *[(stem, None) for stem in ("uniD800", "uni000A", "u110000", "\udcff")],
    ],
    ids=ascii,
)
def test_parse_char_from_filename(stem, expected):
    assert parse_char_from_filename(Path(f"{stem}.png")) == expected


@pytest.mark.parametrize(
    ("stems", "text", "expected"),
    [
        ("永 a uni548C", None, "永-和"),
        ("永 uni6C38", None, "永-"),
        ("图 图1 图(2) 永", None, "---永"),
        ("一 二 三 四", None, "----"),
        ("图", "永", "永"),
        ("a b c", "永, 和，永", "永和-"),
        ("a b", "\u1112\u1161\u11ab か\u3099\n", "한が"),
        ("和 永", "永和", "和永"),
    ],
)
def test_chars_are_assigned_from_ref_text_or_file_names(tmp_path, stems, text, expected):
    paths = [tmp_path / f"{stem}.png" for stem in stems.split()]
    for path, char in zip(paths, expected.replace("-", "永"), strict=True):
        render_glyph(char, resolution=64).save(path)
    references = load_references(paths, text)
    assert "".join(reference.char or "-" for reference in references) == expected
