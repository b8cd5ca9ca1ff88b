"""Decoding, foreground extraction and despeckling of a single image."""

import struct
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageDraw, ImageOps
from scipy import ndimage

from fontgen.errors import InputError
from fontgen.images.loading import read_coverage
from reference_images import (
    crop_to_ink_bounds,
    pad_image,
    render_glyph,
    save_images,
    simulate_photo,
    to_coverage,
)


def encode_in_alpha(image, color):
    colored = Image.new("RGB", image.size, color)
    colored.putalpha(ImageOps.invert(image))
    return colored


def add_rounded_mask(image):
    alpha = Image.new("L", image.size)
    ImageDraw.Draw(alpha).rounded_rectangle((1, 1, 254, 254), 12, 255)
    return Image.merge("LA", [image, alpha])


def convert_bit_depth(image, white_level, dtype):
    return Image.fromarray((np.asarray(image) / 255 * white_level).astype(dtype))


CONVERTERS = {
    "inverted.png": ImageOps.invert,
    "black-alpha.png": lambda image: encode_in_alpha(image, "black"),
    "white-alpha.png": lambda image: encode_in_alpha(image, "white"),
    "alpha.webp": lambda image: encode_in_alpha(image, "red"),
    "palette-alpha.png": lambda image: encode_in_alpha(image, "black").quantize(),
    "opaque.png": lambda image: image.convert("RGBA"),
    "masked-background.png": add_rounded_mask,
    "palette.png": lambda image: image.convert("RGB").quantize(16),
    "bilevel.tif": lambda image: image.convert("1", dither=Image.Dither.NONE),
    "16-bit.png": lambda image: convert_bit_depth(image, 65535, "u2"),
    "16-bit.tif": lambda image: convert_bit_depth(image, 65535, ">u2"),
    "12-bit.tif": lambda image: convert_bit_depth(image, 4095, "u2"),
    "float.tif": lambda image: convert_bit_depth(image, 1, "f4"),
    "cmyk.jpg": lambda image: image.convert("CMYK"),
    "cmyk.tif": lambda image: image.convert("CMYK"),
    "yellow.png": lambda image: ImageOps.colorize(image, "yellow", "white"),
    "red-on-green.png": lambda image: ImageOps.colorize(image, "red", "green"),
    "gold-on-red.jpg": lambda image: ImageOps.colorize(image, "gold", "darkred"),
    "pencil.png": lambda image: ImageOps.colorize(image, "#999", "#eee"),
    "plain.jpg": Image.Image.copy,
    "plain.webp": Image.Image.copy,
    "plain.bmp": Image.Image.copy,
}


@pytest.mark.parametrize("name", CONVERTERS)
@pytest.mark.parametrize(("char", "face"), [("囊", "sans-black"), ("永", "serif-light")])
def test_every_encoding_gives_the_same_coverage(tmp_path, name, char, face):
    image = render_glyph(char, face)
    CONVERTERS[name](image).save(tmp_path / name)
    coverage = read_coverage(tmp_path / name)
    assert coverage.dtype == np.float32
    assert np.abs(coverage - to_coverage(image)).mean() < 0.015


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
def test_exif_orientation_is_applied(tmp_path, suffix):
    image, exif = pad_image(render_glyph("永"), (300, 256), (0, 0)), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    (path,) = save_images([image.rotate(90, expand=True)], tmp_path, suffix, exif=exif)
    assert np.abs(read_coverage(path) - to_coverage(image)).mean() < 0.01


@pytest.mark.parametrize("face", ["sans-black", "sans-regular", "serif-bold", "kai-regular"])
def test_tight_crops_are_read_in_either_polarity(tmp_path, face):
    for char in "永国田三囊한":
        image = crop_to_ink_bounds(render_glyph(char, face, 200))
        for path in save_images([image, ImageOps.invert(image)], tmp_path):
            assert np.abs(read_coverage(path) - to_coverage(image)).mean() < 0.01, (char, path.name)


def test_a_crop_without_background_is_all_foreground(tmp_path):
    images = [crop_to_ink_bounds(render_glyph("一", "sans-black")), Image.new("L", (200, 20))]
    for path in save_images(images, tmp_path):
        assert read_coverage(path).mean() > 0.9


def test_hairlines_are_preserved(tmp_path):
    image = render_glyph("囊", "serif-light", 512).reduce(8)
    (path,) = save_images([image], tmp_path)
    assert np.abs(read_coverage(path) - to_coverage(image)).max() < 0.12


@pytest.mark.parametrize("face", ["sans-light", "sans-black", "kai-regular"])
@pytest.mark.parametrize("is_inverted", [False, True])
def test_speckles_are_removed_and_dots_are_preserved(tmp_path, face, is_inverted):
    padded = pad_image(render_glyph("泳", face), (640, 480), (300, 100))
    photo = simulate_photo(padded, shadow=not is_inverted)
    (path,) = save_images([ImageOps.invert(photo) if is_inverted else photo], tmp_path, "jpg")
    coverage, expected_mask = read_coverage(path), to_coverage(padded) > 0.5
    assert not coverage[~ndimage.binary_dilation(expected_mask, iterations=10)].any()
    labels, component_count = ndimage.label(expected_mask)
    assert ndimage.mean(coverage, labels, range(1, component_count + 1)).min() > 0.8
    actual_mask = coverage > 0.5
    assert (actual_mask & expected_mask).sum() / (actual_mask | expected_mask).sum() > 0.88


def test_speckles_are_removed_from_a_scan(tmp_path):
    padded = pad_image(render_glyph("永"), (640, 480), (20, 20))
    speckled = padded.copy()
    for box in [(600, 400, 618, 418), (300, 30, 302, 32), (60, 60, 62, 62)]:
        ImageDraw.Draw(speckled).ellipse(box, 0)
    (path,) = save_images([speckled], tmp_path)
    np.testing.assert_allclose(read_coverage(path), to_coverage(padded), atol=1e-6)


def test_a_tightly_cropped_photo_keeps_its_border_strokes(tmp_path):
    image = crop_to_ink_bounds(render_glyph("国"))
    (path,) = save_images([simulate_photo(image, speckle_radius=0)], tmp_path, "jpg")
    assert np.abs(read_coverage(path) - to_coverage(image)).mean() < 0.05


def test_a_blank_image_raises_with_its_name(tmp_path):
    white = Image.new("L", (400, 400), 255)
    blank_images = [
        white,
        ImageOps.invert(white),
        Image.new("RGBA", (64, 64)),
        simulate_photo(white),
        simulate_photo(white, speckle_radius=0, shadow=True),
    ]
    for path in save_images(blank_images, tmp_path):
        with pytest.raises(InputError, match=f"{path.name} is blank"):
            read_coverage(path)


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "webp", "bmp"])
def test_a_truncated_image_raises_with_its_name(tmp_path, suffix):
    (path,) = save_images([render_glyph("永")], tmp_path, suffix)
    data = path.read_bytes()
    for length in (0, 9, 40, len(data) // 2):
        path.write_bytes(data[:length])
        with pytest.raises(InputError, match=f"{path.name} is (truncated|not an image)"):
            read_coverage(path)


def test_invalid_missing_and_tiny_files_raise(tmp_path):
    (tmp_path / "notes.png").write_text("not an image")
    Image.new("L", (8, 8)).save(tmp_path / "icon.png")
    for name, message in [("notes", "not an image"), ("absent", "Check the"), ("icon", "8×8")]:
        with pytest.raises(InputError, match=f"{name}.png.*{message}"):
            read_coverage(tmp_path / f"{name}.png")


@pytest.mark.parametrize("resolution", [8001, 10_000, 60_000])
def test_an_oversized_image_is_rejected_from_its_header(tmp_path, resolution):
    (path,) = save_images([render_glyph("永")], tmp_path)
    data = bytearray(path.read_bytes())
    data[16:24] = struct.pack(">II", resolution, resolution)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    path.write_bytes(data)
    with pytest.raises(InputError, match="limit of 64 megapixels"):
        read_coverage(path)
