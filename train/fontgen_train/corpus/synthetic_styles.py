"""Random outline styles, which turn a few dozen real designs into any number of synthetic ones.

Few open faces are sharp in any way but the plain one, so without these a model would learn that
whatever is unusual is also soft.
"""

import cmath
import math
import random
from functools import cache

import numpy as np
from scipy import ndimage

from fontgen.cell import SDF
from fontgen.charsets import get_script
from fontgen.style.outline_style import (
    DIRECTION_COUNT,
    DotStyle,
    OutlineStyle,
    TerminalStyle,
)
from fontgen_train.corpus.store import Corpus

MAX_REGION_CHANGE = 2
"""A style that changes a glyph's count of strokes or counters by more is clogged or broken."""
SANS_PROBABILITY = 0.92
MAX_ATTEMPTS = 4


class SyntheticStyleSampler:
    """Samples base faces of `corpus`, and outline styles that leave their glyphs legible."""

    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus
        self.is_sans = cache(self._has_plain_terminals)

    def sample_base(self, families: list[list[int]], script: str, rng: random.Random) -> int | None:
        """Usually return a sans, as only plain terminals can be restyled. None means any face."""
        faces = [face for family in families for face in family if self.is_sans(face, script)]
        return rng.choice(faces) if faces and rng.random() < SANS_PROBABILITY else None

    def sample_style(self, face: int, chars: str, rng: random.Random) -> OutlineStyle | None:
        """Return None if every attempt clogs or breaks the denser of the first two `chars`."""
        sdfs = {char: self._corpus.read_sdf(face, char) for char in chars[:2]}
        char = max(sdfs, key=lambda char: np.count_nonzero(sdfs[char] > 0))
        for _ in range(MAX_ATTEMPTS):
            style = sample_outline_style(rng)
            if _is_legible(self._corpus.read_sdf(face, char, style), sdfs[char]):
                return style
        return None

    def _has_plain_terminals(self, face: int, script: str) -> bool:
        if not self._corpus.has_outlines(face):
            return False
        chars = [char for char in self._corpus.chars[face] if get_script(char) == script]
        sample = random.Random(0).sample(chars, min(6, len(chars)))
        return self._corpus.get_renderer(face).has_plain_terminals(sample)


def sample_outline_style(rng: random.Random) -> OutlineStyle:
    """Return a style that uses a few of the parameters, as real designs do."""

    def sample_optional(probability: float, low: float, high: float) -> float:
        return rng.uniform(low, high) if rng.random() < probability else 0.0

    is_plain = rng.random() < 0.2
    is_rounded = rng.random() < (0.8 if is_plain else 0.25)
    kind_count = rng.choice([1, 2, 2, DIRECTION_COUNT])
    kinds = [TerminalStyle() if is_plain else _sample_terminal(rng) for _ in range(kind_count)]
    contrast_angle = sample_optional(0.25, -1.7, 1.7)
    return OutlineStyle(
        terminals=tuple(rng.sample(kinds * (DIRECTION_COUNT // kind_count), DIRECTION_COUNT)),
        facet=sample_optional(0.3, 0.15, 0.9),
        max_facet_turn=rng.choice([1.4, math.inf]),
        offset=rng.uniform(-0.12, 0.06),
        contrast=cmath.rect(sample_optional(0.5, 0.03, 0.24), contrast_angle),
        terminal_radius=is_rounded * rng.choice([0, rng.uniform(0.1, 0.5), 0.9, 0.9]),
        outer_radius=is_rounded * sample_optional(0.65, 0.2, 1.8),
        inner_radius=is_rounded * sample_optional(0.25, 0.1, 0.5),
        is_chamfer=rng.random() < 0.2,
        dot=_sample_dot(rng) if rng.random() < 0.15 else None,
    )


def _sample_terminal(rng: random.Random) -> TerminalStyle:
    plain = 1.0, 1.0, 0.0
    wedge = rng.uniform(3, 10), 1.0, rng.uniform(-0.42, 0.5)
    flare = rng.uniform(1.5, 4), rng.uniform(1.5, 3), rng.uniform(-0.35, 0.55)
    serif = rng.uniform(0.5, 1.4), rng.choice([0.1, 1]), rng.uniform(0.15, 0.7)
    reach, profile, swell = rng.choices([plain, wedge, flare, serif], [3, 4, 3, 1.5])[0]
    return TerminalStyle(
        swell=rng.choice([(swell, swell), (swell, swell), (swell, 0), (0, swell)]),
        reach=reach,
        profile=profile,
        cut=rng.uniform(-0.5, 0.5) * (rng.random() < 0.4),
        tip=rng.uniform(-0.2, 0.45) * (rng.random() < 0.25),
        is_pointed=rng.random() < 0.5,
    )


def _sample_dot(rng: random.Random) -> DotStyle:
    shapes = [(24, 0.0), (4, 0.0), (4, math.pi / 4), (3, rng.uniform(0, 2))]
    return DotStyle(*rng.choices(shapes, [4, 1, 1, 1])[0], rng.uniform(0.95, 1.25))


def _is_legible(restyled: SDF, original: SDF) -> bool:
    ink_ratio = (restyled > 0).sum() / ((original > 0).sum() + 1)
    region_change = abs(_count_regions(restyled) - _count_regions(original)).max()
    return bool(0.55 < ink_ratio < 1.3 and region_change <= MAX_REGION_CHANGE)


def _count_regions(sdf: SDF) -> np.ndarray:
    """Return the numbers of connected foreground and background regions."""
    return np.array([ndimage.label(mask)[1] for mask in (sdf > 0.4, sdf < -0.4)])
