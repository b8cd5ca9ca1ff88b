"""Defect-free glyphs in styles that differ from their source's, and defect injectors.

This module shares no code with the checks. Lengths are in SDF pixels, and a point is the complex
number column + 1j * row.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from PIL import Image
from scipy import ndimage

from fontgen.cell import FIELD_TO_FONT, SDF, SDF_MAX_DISTANCE, SDF_RESOLUTION, fit_to_canvas
from fontgen.glyph import Glyph
from fontgen.outlines.trace import trace
from fontgen.raster.sdf import SUPERSAMPLED_RESOLUTION, compute_sdf
from fontgen.sources.face import Face
from fontgen_weights import SOURCES_DIRECTORY

ROWS, COLUMNS = np.mgrid[:SDF_RESOLUTION, :SDF_RESOLUTION].astype(np.float32)
PIXEL_GRID = COLUMNS + 1j * ROWS
SdfPair = tuple[SDF, SDF]
"""The SDFs of a prediction and of its source."""


def load_bundled_face(name: str) -> Face:
    """Load the bundled source face `name`."""
    return Face(SOURCES_DIRECTORY / f"{name}.woff")


@dataclass(frozen=True)
class Style:
    source: str
    base_face: str
    """The face from which the prediction is derived."""
    weight: float = 0
    contrast: float = 0
    width_variation: float = 0
    """Amplitude of low-frequency changes in stroke width, as from brush pressure."""
    roughness: float = 0
    misalignment: float = 0.6
    """Standard deviation of the source's displacement."""


STYLES = {
    "light": Style("sans-regular", "sans-light", weight=-0.7),
    "heavy": Style("sans-black", "sans-black", weight=0.9, contrast=0.5),
    "brush": Style(
        "kai-regular", "kai-regular", weight=0.7, contrast=0.5, width_variation=0.7, roughness=0.25
    ),
    "serif": Style("serif-light", "serif-light", weight=0.8, contrast=0.9),
}


def generate_styled_pairs(style: Style, chars: str, rng: Generator) -> list[SdfPair]:
    """Return a defect-free prediction in `style`, and a misaligned source, for each of `chars`."""
    source, base_face = load_bundled_face(style.source), load_bundled_face(style.base_face)
    pairs = []
    for char in chars:
        canvas_transform = fit_to_canvas(source.get_bounds(char), centered=char.isascii())
        prediction = _apply_style(base_face.render_sdf(char, canvas_transform), style, rng)
        pairs.append(
            (
                prediction,
                _misalign_sdf(source.render_sdf(char, canvas_transform), style.misalignment, rng),
            )
        )
    return pairs


def _generate_noise(grid_size: int, rng: Generator) -> SDF:
    coarse = Image.fromarray(rng.standard_normal((grid_size, grid_size), np.float32))
    return np.asarray(coarse.resize((SDF_RESOLUTION, SDF_RESOLUTION), Image.Resampling.BICUBIC))


def _recompute_sdf(sdf: SDF) -> SDF:
    supersampled = Image.fromarray(sdf.astype(np.float32)).resize(
        (SUPERSAMPLED_RESOLUTION, SUPERSAMPLED_RESOLUTION), Image.Resampling.BICUBIC
    )
    return compute_sdf(((2 * np.asarray(supersampled) + 0.5).clip(0, 1) * 255).astype(np.uint8))


def _apply_style(sdf: SDF, style: Style, rng: Generator) -> SDF:
    grad_y, grad_x = np.gradient(sdf)
    verticality = ndimage.uniform_filter(grad_x**2 - grad_y**2, 3)
    offset = style.weight + style.contrast * verticality
    offset += style.width_variation * _generate_noise(10, rng) + style.roughness * _generate_noise(
        48, rng
    )
    # A defect-free style neither erases a hairline nor closes a narrow gap.
    max_erosion = 0.7 * (ndimage.maximum_filter(sdf, 3) - 0.5).clip(0)
    max_dilation = 0.7 * (ndimage.maximum_filter(-sdf, 3) - 0.5).clip(0)
    return _recompute_sdf(sdf + offset.clip(-max_erosion, max_dilation))


def _misalign_sdf(sdf: SDF, misalignment: float, rng: Generator) -> SDF:
    sampling_grid = [axis + misalignment * _generate_noise(5, rng) for axis in (ROWS, COLUMNS)]
    return ndimage.map_coordinates(sdf, sampling_grid, order=1, cval=-SDF_MAX_DISTANCE)


def _sample_sdf(sdf: SDF, points: np.ndarray) -> np.ndarray:
    return ndimage.map_coordinates(sdf, [points.imag, points.real], order=1, cval=-SDF_MAX_DISTANCE)


def _create_rectangle_sdf(center: complex, direction: complex, length: float, width: float) -> SDF:
    """Return the SDF of a rectangle whose length runs along the unit vector `direction`."""
    local = (PIXEL_GRID - center) / direction
    return np.minimum(length / 2 - abs(local.real), width / 2 - abs(local.imag)).clip(
        -SDF_MAX_DISTANCE
    )


def _find_straight_segment(
    sdf: SDF, length: float, rng: Generator, max_width: float = 24
) -> tuple[complex, complex, float] | None:
    """Return the center, direction and width of a straight, isolated part of a stroke, or None."""
    if sdf.max() > SDF_MAX_DISTANCE - 0.5 and max_width > 2 * SDF_MAX_DISTANCE:
        sdf = np.where(sdf > 3, ndimage.distance_transform_edt(sdf > 0) - 0.5, sdf)
    is_ridge = sdf > ndimage.maximum_filter(sdf, 3) - 0.1
    centers = PIXEL_GRID[is_ridge & (sdf > 0.4) & (sdf < max_width / 2)]
    if not len(centers):
        return None
    centers = rng.choice(centers, 40)[:, None, None]
    directions = np.exp(1j * np.pi * np.arange(16) / 16)[:, None]
    lines = centers + directions * np.linspace(-length / 2, length / 2, 9)
    depth = _sample_sdf(sdf, centers)
    is_uniform = (abs(_sample_sdf(sdf, lines) - depth) < 0.2 * depth + 0.3).all(-1)
    for side in (1j, -1j):
        is_uniform &= (_sample_sdf(sdf, lines + side * directions * (1.2 * depth + 1)) < 0).all(-1)
    for index, direction_index in np.argwhere(is_uniform)[:1]:
        return centers[index, 0, 0], directions[direction_index, 0], 2 * depth[index, 0, 0]
    return None


def _find_components(mask: np.ndarray, min_area: int, max_area: int) -> list[np.ndarray]:
    labels, _ = ndimage.label(mask, np.ones((3, 3)))
    areas = np.bincount(labels.ravel())
    return [
        labels == label for label in range(1, len(areas)) if min_area <= areas[label] <= max_area
    ]


def erase_stroke(sdf: SDF, rng: Generator) -> SDF | None:
    """Erase 10 to 24 pixels of a stroke."""
    length = rng.uniform(10, 24)
    if not (segment := _find_straight_segment(sdf, length, rng)):
        return None
    return _recompute_sdf(
        np.minimum(sdf, -_create_rectangle_sdf(*segment[:2], length, segment[2] * 1.3 + 2))
    )


def erase_dot(sdf: SDF, rng: Generator) -> SDF | None:
    """Erase an entire short, isolated stroke."""
    if not (dots := _find_components(sdf > 0, 12, 300)):
        return None
    return _recompute_sdf(np.where(dots[rng.integers(len(dots))], -1, sdf))


def cut_stroke(sdf: SDF, rng: Generator) -> SDF | None:
    """Cut a gap of 2 to 5 pixels across a stroke."""
    if not (segment := _find_straight_segment(sdf, 10, rng)):
        return None
    gap = _create_rectangle_sdf(*segment[:2], rng.uniform(2, 5), segment[2] * 1.3 + 3)
    return _recompute_sdf(np.minimum(sdf, -gap))


def fade_stroke(sdf: SDF, rng: Generator) -> SDF | None:
    """Thin a stroke until the SDF is just below zero, as in a low-confidence prediction."""
    if not (segment := _find_straight_segment(sdf, 14, rng)):
        return None
    local = (PIXEL_GRID - segment[0]) / segment[1]
    falloff = np.exp(-((local.real / 5) ** 2) - (local.imag / (segment[2] + 1)) ** 4)
    return (
        (sdf - (segment[2] / 2 + rng.uniform(0.5, 1)) * falloff)
        .clip(-SDF_MAX_DISTANCE)
        .astype(np.float32)
    )


def merge_strokes(sdf: SDF, rng: Generator) -> SDF | None:
    """Fill 10 to 20 pixels of the gap between two strokes."""
    length = rng.uniform(10, 20)
    if not (segment := _find_straight_segment(-sdf, length, rng, max_width=10)):
        return None
    return _recompute_sdf(
        np.maximum(sdf, _create_rectangle_sdf(*segment[:2], length, segment[2] * 1.3 + 2))
    )


def fill_counter(sdf: SDF, rng: Generator) -> SDF | None:
    if not (counters := _find_components(sdf < 0, 12, 1500)):
        return None
    counter = counters[rng.integers(len(counters))]
    return _recompute_sdf(np.where(ndimage.binary_dilation(counter), sdf.clip(1), sdf))


def add_stroke(sdf: SDF, rng: Generator) -> SDF | None:
    """Add a stroke of 12 to 28 pixels that is mostly in the background but may cross others."""
    width = min(7, 2 * np.quantile(sdf[sdf > 0], 0.85))
    for center in rng.choice(PIXEL_GRID[12:-12, 12:-12].ravel(), 60):
        direction, length = np.exp(1j * np.pi * rng.random()), rng.uniform(12, 28)
        line = _sample_sdf(sdf, center + direction * np.linspace(-length / 2, length / 2, 12))
        if (line < -width / 2 - 0.5).mean() > 0.7 and line.max() > -SDF_MAX_DISTANCE:
            return _recompute_sdf(
                np.maximum(sdf, _create_rectangle_sdf(center, direction, length, width))
            )
    return None


def add_speck(sdf: SDF, rng: Generator) -> SDF | None:
    """Add a dot 2 to 5 pixels wide near the strokes."""
    radius = rng.uniform(1, 2.5)
    center = (
        rng.choice(PIXEL_GRID[(sdf < -radius - 1.5) & (sdf > -SDF_MAX_DISTANCE)]) + rng.random()
    )
    return _recompute_sdf(np.maximum(sdf, radius - abs(PIXEL_GRID - center)))


def add_pinhole(sdf: SDF, rng: Generator) -> SDF | None:
    radius = rng.uniform(1, 2)
    if not len(candidates := PIXEL_GRID[sdf > radius + 1.5]):
        return None
    return _recompute_sdf(np.minimum(sdf, abs(PIXEL_GRID - rng.choice(candidates) - 0.3) - radius))


def shift_off_canvas(pair: SdfPair, rng: Generator) -> SdfPair:
    """Translate a prediction and its source until 2 to 6 pixels of the glyph are off the canvas."""
    axis, sign = rng.integers(2), rng.choice([-1, 1])
    foreground_indices = np.flatnonzero((pair[0] > 0).any(1 - axis))
    shift = np.zeros(2)
    shift[axis] = sign * (
        (foreground_indices[0] if sign < 0 else SDF_RESOLUTION - 1 - foreground_indices[-1])
        + rng.integers(2, 7)
    )
    prediction, source = (
        ndimage.shift(sdf, shift, order=0, cval=-SDF_MAX_DISTANCE) for sdf in pair
    )
    return prediction, source


def _apply_to_prediction(
    inject_defect: Callable[[SDF, Generator], SDF | None],
) -> Callable[[SdfPair, Generator], SdfPair | None]:
    return lambda pair, rng: (
        None if (prediction := inject_defect(pair[0], rng)) is None else (prediction, pair[1])
    )


DEFECT_INJECTORS = {
    "lost stroke": (_apply_to_prediction(erase_stroke), "lost-stroke"),
    "lost dot": (_apply_to_prediction(erase_dot), "lost-stroke"),
    "cut": (_apply_to_prediction(cut_stroke), "broken-stroke"),
    "faded": (_apply_to_prediction(fade_stroke), "broken-stroke"),
    "merged": (_apply_to_prediction(merge_strokes), "merged-strokes"),
    "filled": (_apply_to_prediction(fill_counter), "filled-counter"),
    "extra": (_apply_to_prediction(add_stroke), "extra-stroke"),
    "speck": (_apply_to_prediction(add_speck), "speck"),
    "pinhole": (_apply_to_prediction(add_pinhole), "speck"),
    "clipped": (shift_off_canvas, "clipped"),
}
"""(Injector, expected finding kind) by defect. An injector returns None if it cannot apply."""


def scale_stroke_width(sdf: SDF, ratio: float) -> SDF:
    """Return `sdf` with strokes about `ratio` times as wide."""
    half_width = (sdf > 0).sum() / (1 - abs(sdf)).clip(0).sum()
    return (sdf + (ratio - 1) * half_width).astype(np.float32)


def trace_glyph(char: str, sdf: SDF, advance: int = 1000) -> Glyph:
    return Glyph(char, trace(sdf, FIELD_TO_FONT), advance)


def copy_glyphs(source: Face, chars: str) -> list[Glyph]:
    """Return the glyphs of `source` for `chars`, unmodified."""
    return [
        Glyph(char, source.get_outline(char), round(source.get_advance(char))) for char in chars
    ]
