"""Frames, guides, tilt and perspective, and pages of several glyphs."""

import numpy as np
import pytest
from PIL import Image, ImageChops, ImageDraw, ImageOps

from fontgen.errors import InputError
from fontgen.references.load import collect_notes, load_references
from reference_images import (
    compose_grid,
    compute_normalized_iou,
    crop_to_ink_bounds,
    render_glyph,
    save_images,
    simulate_photo,
    to_coverage,
)

TEXT, SIZE, PITCH, MARGIN = "永和国秋", 150, 180, 30


def render_cells(images, kind, color="white", ink_color="black"):
    """Return a row of `images` on `ruled` paper, or in cells of the kind `box`, `田` or `米`."""
    size = (len(images) * PITCH + 2 * MARGIN, PITCH + 2 * MARGIN)
    glyphs, guides = Image.new("L", size, 255), Image.new("RGB", size, "white")
    pen, top, bottom, y = ImageDraw.Draw(guides), MARGIN, MARGIN + PITCH, MARGIN + PITCH // 2
    for index, image in enumerate(images):
        left = MARGIN + index * PITCH
        right, x = left + PITCH, left + PITCH // 2
        glyphs.paste(image, (x - SIZE // 2, y - SIZE // 2))
        if kind != "ruled":
            pen.rectangle((left, top, right + 1, bottom), outline=color, width=2)
        lines = [(x, top, x, bottom), (left, y, right, y)] * (kind in "田米")
        for line in lines + [(left, top, right, bottom), (left, bottom, right, top)] * (
            kind == "米"
        ):
            pen.line(line, color)
    for row in (top, y + 20, bottom) * (kind == "ruled"):
        pen.line((0, row, size[0], row), color, 2)
    return ImageChops.multiply(guides, ImageOps.colorize(glyphs, ink_color, "white"))


def tilt_page(page, angle, convergence=0.0):
    """Rotate `page`, and shrink its right side by the fraction `convergence`."""
    page = ImageOps.expand(page.convert("RGB"), 30, "white")
    slope = convergence / page.width
    coefficients = (1 - convergence, 0, 0, -slope * page.height / 2, 1, 0, -slope, 0)
    resample = Image.Resampling.BICUBIC
    page = page.transform(page.size, Image.PERSPECTIVE, coefficients, resample, fillcolor="white")
    return page.rotate(angle, resample, expand=True, fillcolor="white")


def assert_same_glyphs(references, images, min_iou):
    ious = [
        compute_normalized_iou(item.ink, image)
        for item, image in zip(references, images, strict=True)
    ]
    assert min(ious) > min_iou, ious


def draw_text(text, face="kai-regular"):
    return [render_glyph(char, face, SIZE) for char in text]


@pytest.mark.parametrize(
    "border",
    [{"border": 2, "fill": 60}, {"border": 20, "fill": 0}, {"border": (0, 3), "fill": 170}],
)
def test_a_frame_is_trimmed_to_the_em_box(tmp_path, border):
    images = draw_text("永国")
    paths = save_images([ImageOps.expand(image, **border) for image in images], tmp_path)
    for reference, image in zip(load_references(paths, "永国"), images, strict=True):
        np.testing.assert_allclose(reference.ink, to_coverage(image), atol=0.02)


@pytest.mark.parametrize(
    ("text", "kind", "color", "ink_color", "angle", "convergence", "suffix"),
    [
        ("永", "box", "black", "black", 0, 0, "png"),
        ("国", "米", "#d04040", "black", -5, 0.1, "jpg"),
        ("和", "田", "black", "black", 0, 0, "png"),
        (TEXT, "米", "#40a060", "#203080", 3, 0.12, "jpg"),
        (TEXT, "ruled", "#7fa0d8", "#203080", -4, 0, "png"),
    ],
    ids=ascii,
)
def test_guides_are_removed(tmp_path, text, kind, color, ink_color, angle, convergence, suffix):
    images = draw_text(text)
    page = tilt_page(render_cells(images, kind, color, ink_color), angle, convergence)
    references = load_references(save_images([page], tmp_path, suffix), text)
    assert_same_glyphs(references, images, 0.8)
    assert "removed the guide lines" in collect_notes(references)[0]


@pytest.mark.parametrize(
    ("face", "angle", "convergence"), [("kai-regular", 4, 0), ("sans-regular", -9, 0.15)]
)
def test_a_tilted_row_is_rectified(tmp_path, face, angle, convergence):
    images = draw_text(TEXT, face)
    page = tilt_page(render_cells(images, "box"), angle, convergence).convert("L")
    paths = save_images([simulate_photo(page, speckle_radius=0)], tmp_path, "jpg")
    assert_same_glyphs(load_references(paths, TEXT), images, 0.75)


def test_a_slanted_style_on_a_level_row_keeps_its_slant(tmp_path):
    shear = (1.2, 0.2, -SIZE * 0.2, 0, 1.2, -SIZE * 0.1)
    images = [
        image.transform(image.size, Image.AFFINE, shear, Image.Resampling.BICUBIC, fillcolor=255)
        for image in draw_text(TEXT, "sans-regular")
    ]
    references = load_references(save_images([render_cells(images, "box")], tmp_path), TEXT)
    assert_same_glyphs(references, images, 0.97)


@pytest.mark.parametrize(
    ("text", "column_count"), [("南永秋和", 2), ("春眠不觉晓处处闻啼鸟夜来", 4)]
)
def test_a_page_is_segmented_without_ref_text(tmp_path, text, column_count):
    images = [render_glyph(char, "kai-regular", 100) for char in text]
    page = ImageOps.expand(crop_to_ink_bounds(compose_grid(images, column_count)), 15, 255)
    assert_same_glyphs(load_references(save_images([page], tmp_path)), images, 0.9)


def test_joined_glyphs_are_cut_if_named_and_otherwise_rejected(tmp_path):
    images = draw_text(TEXT)
    column = Image.fromarray(np.vstack(images))
    for y in range(SIZE, column.height, SIZE):
        ImageDraw.Draw(column).line((SIZE // 2, y - 45, SIZE // 2 + 9, y + 45), 0, 3)
    paths = save_images([column], tmp_path)
    assert_same_glyphs(load_references(paths, TEXT), images, 0.5)
    with pytest.raises(InputError, match="several glyphs that cannot be separated"):
        load_references(paths)
