"""Helpers that run the installed command, and rasterize fonts as an application would."""

import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from reference_images import render_glyph

COMMAND = Path(sys.executable).with_name("fontgen")
EXAMPLES = Path(__file__).parents[1] / "examples"
REFERENCES = "永和南秋"


def run_fontgen(*arguments, cwd=None, env=None):
    """Run the installed command, and return the `CompletedProcess` with its output as text."""
    command = [COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", cwd=cwd, env=env)


def save_references(
    directory, face="sans-regular", text=REFERENCES, transform_image=lambda image: image
):
    """Render `text` in a bundled face to a.png, b.png and so on, and return the paths."""
    directory.mkdir(parents=True, exist_ok=True)
    paths = [directory / f"{name}.png" for name in "abcdefgh"[: len(text)]]
    for char, path in zip(text, paths, strict=True):
        transform_image(render_glyph(char, face)).save(path)
    return paths


def rasterize_glyph(font_path, char, resolution=128):
    """Rasterize the em box of `char` with FreeType, as a boolean foreground mask."""
    image = Image.new("L", (resolution, resolution))
    font = ImageFont.truetype(str(font_path), resolution)
    ImageDraw.Draw(image).text((0, 0.88 * resolution), char, 255, font, "ls")
    return np.asarray(image) > 127


def compute_iou(first_mask, second_mask):
    """Return the intersection over union of two boolean masks."""
    return (first_mask & second_mask).sum() / (first_mask | second_mask).sum()
