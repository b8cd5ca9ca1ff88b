"""Decoding of an image file, of any format, bit depth and color mode, to one grayscale channel."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, ImageSequence, TiffImagePlugin, UnidentifiedImageError

from fontgen.errors import InputError

GrayImage = NDArray[np.float32]
"""Shape (height, width), with values from 0 to 1 and row 0 at the top."""

MAX_PIXELS = 64_000_000
MIN_IMAGE_SIZE = 16
# At this size, a glyph that spans a tenth of a photo's width keeps about 200 px, and foreground
# extraction stays fast.
_MAX_WORKING_PIXELS = 2048 * 2048
_SUBFILE_TYPE_TAG = 254
_REDUCED_RESOLUTION_FLAG = 1


@dataclass(frozen=True)
class Page:
    """A decoded image, or one page of a TIFF, with its EXIF orientation applied."""

    gray: GrayImage
    downscale_factor: int
    rgb: NDArray[np.uint8] | None
    """Shape (height, width, 3), if the image is opaque and has color."""


def list_page_indices(path: Path) -> list[int]:
    """Return the indices of a file's pages or animation frames, without embedded previews."""
    with _open_image(path) as image:
        if isinstance(image, TiffImagePlugin.TiffImageFile):
            return [
                index
                for index, _ in enumerate(ImageSequence.Iterator(image))
                if not (index and image.tag_v2.get(_SUBFILE_TYPE_TAG, 0) & _REDUCED_RESOLUTION_FLAG)
            ]
        # The further frames of a camera's JPEG are previews and gain maps.
        return [0] if image.format == "MPO" else list(range(getattr(image, "n_frames", 1)))


def read_grayscale(path: Path) -> tuple[GrayImage, int]:
    """Return the first page's grayscale channel and its downscale factor."""
    page = read_page(path)
    return page.gray, page.downscale_factor


def read_page(path: Path, index: int = 0) -> Page:
    """Decode the page at `index`, downscaled by an integer factor to about 4 megapixels."""
    with _open_image(path) as image:
        image.seek(index)
        original_width = image.width
        _validate_image_size(path, image.size)
        factor = _compute_downscale_factor(image)
        image.draft(None, (max(1, image.width // factor), max(1, image.height // factor)))
        draft_factor = round(original_width / image.width)
        ImageOps.exif_transpose(image, in_place=True)
        factor = _compute_downscale_factor(image)
        gray = _convert_to_grayscale(image, factor)
        return Page(gray, draft_factor * factor, _extract_color(image, factor))


@contextmanager
def _open_image(path: Path) -> Iterator[Image.Image]:
    """Open `path`, and convert any error in decoding it to an `InputError`."""
    try:
        # Pillow warns about large images and corrupt metadata; the checks here cover both.
        # Given a path, it memory-maps a raw TIFF, and decodes a rotated one incorrectly.
        with warnings.catch_warnings(action="ignore"), path.open("rb") as stream:
            yield Image.open(stream)
    except Image.DecompressionBombError as error:
        raise _create_size_limit_error(path) from error
    except UnidentifiedImageError as error:
        raise InputError(
            f"{path} is not an image that can be decoded. Save it as PNG, JPEG, TIFF, WebP or BMP."
        ) from error
    except (OSError, SyntaxError, ValueError, EOFError, TypeError) as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
        raise InputError(f"{path} is truncated or corrupt. Save or copy it again.") from error


def _validate_image_size(path: Path, size: tuple[int, int]) -> None:
    width, height = size
    if width * height > MAX_PIXELS:
        raise _create_size_limit_error(path)
    if max(size) < MIN_IMAGE_SIZE:
        raise InputError(f"{path} is only {width}×{height} px. Use an image of 64 px or more.")


def _create_size_limit_error(path: Path) -> InputError:
    return InputError(
        f"{path} exceeds the limit of {MAX_PIXELS // 10**6} megapixels. Downscale it."
    )


def _compute_downscale_factor(image: Image.Image) -> int:
    return math.ceil(math.sqrt(image.width * image.height / _MAX_WORKING_PIXELS))


def _convert_to_grayscale(image: Image.Image, downscale_factor: int) -> GrayImage:
    if image.mode.startswith(("I", "F")):
        # Pillow's conversion to 8 bits clips high-bit-depth values instead of scaling them.
        downscaled = image.convert("F").reduce(downscale_factor)
        values = np.nan_to_num(np.asarray(downscaled), posinf=0, neginf=0)
        is_16_bit = image.mode.startswith("I;16") and values.max() > 4095
        white_level = 65535 if is_16_bit else values.max() or 1
        return np.clip(values / white_level, 0, 1)
    if image.mode == "LAB":
        image = image.getchannel("L")
    if image.has_transparency_data:
        return _flatten_alpha(image.convert("RGBA").reduce(downscale_factor))
    if image.mode in ("1", "L"):
        return _normalize_channel(image.convert("L").reduce(downscale_factor))
    rgb_image = image if image.mode == "RGB" else image.convert("RGB")
    return _select_channel(rgb_image.reduce(downscale_factor))


def _extract_color(image: Image.Image, downscale_factor: int) -> NDArray[np.uint8] | None:
    if image.mode not in ("RGB", "RGBA", "P", "CMYK"):
        return None
    pixels = np.asarray(image.convert("RGBA").reduce(downscale_factor))
    red, green, blue, alpha = np.moveaxis(pixels, 2, 0)
    is_gray = np.array_equal(red, green) and np.array_equal(green, blue)
    return None if is_gray or alpha.min() < 255 else pixels[..., :3]


def _flatten_alpha(image: Image.Image) -> GrayImage:
    """Use alpha as the glyph's shape, unless it only masks an opaque background for the glyph."""
    alpha, gray = _normalize_channel(image.getchannel("A")), _select_channel(image.convert("RGB"))
    if alpha.min() == alpha.max():
        return gray
    opaque = alpha > 0.9 * alpha.max()
    fill_ratio = opaque.sum() / (opaque.any(0).sum() * opaque.any(1).sum())
    if fill_ratio < 0.75 or np.ptp(gray[opaque]) < 0.25:
        return 1 - alpha
    rows = np.flatnonzero(opaque.any(1))
    background_level = np.median(gray[rows, opaque[rows].argmax(1)])
    return np.where(opaque, gray, background_level)


def _select_channel(image: Image.Image) -> GrayImage:
    """Return luma, which JPEG keeps sharpest, or an RGB channel if contrast is mainly in hue."""
    thumbnail = image.reduce(max(1, min(image.size) // 256))
    deviations = [np.asarray(channel).std() for channel in thumbnail.split()]
    if np.asarray(thumbnail.convert("L")).std() >= 0.5 * max(deviations):
        return _normalize_channel(image.convert("L"))
    return _normalize_channel(image.getchannel(int(np.argmax(deviations))))


def _normalize_channel(channel: Image.Image) -> GrayImage:
    return np.asarray(channel, np.float32) / np.float32(255)
