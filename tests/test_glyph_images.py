"""Export of glyphs as images, and their import."""

import pytest
from PIL import Image, ImageOps

from assembled import build_font, compute_iou
from fontgen.errors import InputError
from fontgen.images.glyph_images import read_image_directory, write_glyph_images


def test_written_images_trace_back_to_their_glyphs(tmp_path):
    font = build_font(" g■。回永", "sans-regular")
    write_glyph_images(font, tmp_path / "new")
    traced_glyphs = read_image_directory(tmp_path / "new")
    assert [glyph.char for glyph in traced_glyphs] == list("g■。回永")
    for glyph, original in zip(traced_glyphs, font.glyphs[1:], strict=True):
        assert glyph.advance == original.advance
        assert compute_iou(glyph.outline, original.outline) > 0.96


def test_an_image_that_an_editor_saved_without_its_chunks_keeps_its_placement(tmp_path):
    font = build_font("g", "sans-regular")
    write_glyph_images(font, tmp_path)
    write_glyph_images(build_font("j", "sans-regular"), tmp_path)
    Image.open(path := tmp_path / "uni0067.png").convert("RGB").save(path)
    assert "fontgen" not in Image.open(path).info
    glyph, _ = read_image_directory(tmp_path)
    assert glyph.advance == font.glyphs[0].advance
    assert compute_iou(glyph.outline, font.glyphs[0].outline) > 0.96


def test_images_without_metadata_are_read_as_em_boxes(tmp_path):
    font = build_font("H永", "sans-regular")
    write_glyph_images(font, tmp_path)
    for old_name, new_name in ("uni6C38.png", "永.png"), ("uni0048.png", "uni0048.bmp"):
        ImageOps.invert(Image.open(tmp_path / old_name)).save(tmp_path / new_name)
        (tmp_path / old_name).unlink()
    letter, hanzi = read_image_directory(tmp_path)
    assert hanzi.advance == 1000 and compute_iou(hanzi.outline, font.glyphs[1].outline) > 0.95
    assert 550 < letter.advance < 750


@pytest.mark.parametrize(("name", "message"), [("a.png", "names no character"), ("永.png", "both")])
def test_invalid_and_duplicate_file_names_raise(tmp_path, name, message):
    write_glyph_images(build_font("永"), tmp_path)
    (tmp_path / name).write_bytes((tmp_path / "uni6C38.png").read_bytes())
    with pytest.raises(InputError, match=message):
        read_image_directory(tmp_path)
