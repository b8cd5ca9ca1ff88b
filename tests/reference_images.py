"""Synthetic reference images, rendered from the bundled faces. Images are Pillow images."""

from functools import cache
from importlib.resources import files

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps
from scipy import ndimage


@cache
def _load_font(face, size):
    return ImageFont.truetype(str(files("fontgen_weights") / "sources" / f"{face}.woff"), size)


def render_glyph(char, face="sans-regular", resolution=256, scale=1.0, shift=(0.0, 0.0)):
    """Return a black-on-white em box. `scale` is about its center, and `shift` is in ems."""
    image = Image.new("L", (resolution, resolution), 255)
    x = (0.5 + shift[0] - 0.5 * scale) * resolution
    y = (0.5 + shift[1] + 0.38 * scale) * resolution
    ImageDraw.Draw(image).text((x, y), char, 0, _load_font(face, round(resolution * scale)), "ls")
    return image


def crop_to_ink_bounds(image):
    return image.crop(ImageOps.invert(image).getbbox())


def pad_image(image, size, offset):
    """Return a white image of `size` (width, height), with `image` at `offset` (x, y)."""
    padded = Image.new("L", size, 255)
    padded.paste(image, offset)
    return padded


def compose_grid(images, column_count, gap=0.1, seed=0):
    """Arrange `images` in rows, each with a random offset of up to `gap` times its width."""
    size = images[0].width
    pitch, row_count = round(size * (1 + gap)), -(-len(images) // column_count)
    grid = Image.new("L", (column_count * pitch + size, row_count * pitch + size), 255)
    jitter = np.random.default_rng(seed).uniform(0, gap * size, (len(images), 2)).astype(int)
    for index, (image, (x, y)) in enumerate(zip(images, jitter, strict=True)):
        row, column = divmod(index, column_count)
        grid.paste(image, (size // 2 + column * pitch + x, size // 2 + row * pitch + y))
    return grid


def simulate_photo(image, speckle_radius=2.0, shadow=False, dark_border=False, seed=0):
    """Return `image` in blue-black on cream, with uneven illumination, noise and speckles.

    `speckle_radius` is the maximum, in pixels. `dark_border` adds a surface around the page.
    """
    rng = np.random.default_rng(seed)
    image = image.copy()
    for x, y, radius in rng.random((40, 3)) * (*image.size, speckle_radius):
        ImageDraw.Draw(image).ellipse((x - radius, y - radius, x + radius, y + radius), 60)
    coverage = ndimage.gaussian_filter(to_coverage(image), 0.8)[..., None]
    axes = (np.linspace(0, 1, length, dtype="f") for length in coverage.shape[:2])
    y, x = np.meshgrid(*axes, indexing="ij")
    color = np.float32([240, 232, 210]) * (1 - coverage) + np.float32([35, 40, 75]) * coverage
    if dark_border:
        border = (abs(x - 0.5 + 0.04 * y) > 0.43) | (abs(y - 0.5 - 0.04 * x) > 0.42)
        color[border] = (70 + 10 * np.sin(200 * y[border]))[:, None] * [1.2, 0.9, 0.6]
    illumination = 1 - 0.35 * x - 0.5 * (y - 0.3) ** 2
    if shadow:
        illumination *= 1 - 0.4 * np.clip((x + 0.5 * y - 0.75) * 30, 0, 1)
    noise = 4 * rng.standard_normal(coverage.shape, np.float32)
    pixels = np.clip(color * illumination[..., None] + noise, 0, 255)
    return Image.fromarray(pixels.astype(np.uint8))


def save_images(images, directory, suffix="png", **save_options):
    """Save `images` as 0.png, 1.png and so on, and return the paths."""
    paths = [directory / f"{index}.{suffix}" for index in range(len(images))]
    for image, path in zip(images, paths, strict=True):
        image.save(path, **save_options)
    return paths


def to_coverage(image):
    return 1 - np.asarray(image, np.float32) / 255


def compute_normalized_iou(coverage, image):
    """Return the intersection over union of two glyphs, each cropped and resized to 32 × 32."""
    normalized = []
    for glyph in (coverage, to_coverage(image)):
        rows, columns = np.nonzero(glyph > 0.3)
        crop = glyph[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
        normalized.append(np.asarray(Image.fromarray(crop).resize((32, 32), Image.Resampling.BOX)))
    return np.minimum(*normalized).sum() / np.maximum(*normalized).sum()
