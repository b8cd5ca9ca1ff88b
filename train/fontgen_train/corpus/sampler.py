"""Sampling the faces and characters of each training batch.

Faces are identified by their index in `Corpus.faces`.
"""

import math
import random
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fontgen.charsets import get_script
from fontgen.errors import InputError
from fontgen.style.fit import fit_and_align
from fontgen.style.outline_style import OutlineStyle
from fontgen_train.corpus.related_chars import RelatedCharSampler
from fontgen_train.corpus.store import Corpus
from fontgen_train.corpus.synthetic_styles import SyntheticStyleSampler

SCRIPT_PROBABILITIES = {"hanzi": 0.74, "hangul": 0.22, "kana": 0.02, "latin": 0.02}
"""The probability of each script for a style's references, if the corpus has all of them."""
CROSS_SCRIPTS = {
    "hanzi": ("kana", "kana", "hangul", "latin"),
    "hangul": ("hanzi", "hangul", "latin"),  # The kana of Korean fonts are often placeholders.
    "kana": ("hanzi",),
    "latin": ("hanzi",),
}
"""By the references' script, the scripts from which a cross-script glyph is sampled uniformly."""
MIN_MISMATCH = 1.2
"""The floor of a source's mismatch. A closer source is a near duplicate of the face, and would give
no training signal if it were always sampled."""
EXTRA_SOURCE_COUNT = 3
"""Training faces that also serve as a face's sources, so the model generalizes to new sources."""


def is_held_out_char(char: str) -> bool:
    """One hanzi or hangul in seven is held out. The other scripts have too few characters."""
    return ord(char) % 7 == 0 and get_script(char) in ("hanzi", "hangul")


@dataclass(frozen=True)
class BatchSpec:
    """The shape and composition of a batch."""

    style_count: int
    glyph_count: int
    """Glyphs per style."""
    reference_only_count: int = 0
    """Glyphs per style that are never generated."""
    cross_script_count: int = 1
    """Glyphs at the end of each style that may be of another script."""
    cross_script_probability: float = 1.0
    """The probability that such a glyph is of another script, if the face covers that script."""
    source_as_style_probability: float = 0.12
    """The probability that a source is its own target style. The pair is then exactly aligned, so
    it trains the identity mapping and the augmentations."""
    misidentified_probability: float = 0.03
    """The probability that a source glyph shows a different character from its target."""
    related_probability: float = 0.0
    """The probability that a style's glyphs share components, as retrieved references do."""
    synthetic_probability: float = 0.0
    """The probability that a face with outlines is given a random `OutlineStyle`."""

    @property
    def sample_count(self) -> int:
        """The number of glyphs that are generated per batch."""
        return self.style_count * (self.glyph_count - self.reference_only_count)


@dataclass(frozen=True)
class Labels:
    """The classes that `Batch.face_labels` and `Batch.char_labels` index."""

    face_count: int
    chars: str
    components: tuple[tuple[str, ...], ...] = ()
    """Each character's components, for an objective that uses them."""


@dataclass(frozen=True)
class Batch:
    """Unaugmented SDFs and their labels, shaped (styles, glyphs, ...).

    The last `BatchSpec.cross_script_count` glyphs of each style are never references.
    """

    targets: Tensor
    sources: Tensor
    valid_mask: Tensor
    """False where the source shows another character, which simulates a misidentified reference."""
    full_width_mask: Tensor
    """False for proportional letters, whose layout the model does not change."""
    face_labels: Tensor
    """Each style's index in `Corpus.faces`."""
    char_labels: Tensor
    """Each target's index in `Labels.chars`."""


class GlyphGroup(NamedTuple):
    """The targets or the sources of one style, before they are read."""

    face: int
    chars: str
    style: OutlineStyle | None = None


class Sampler:
    """Samples batches from the training faces of `corpus`, excluding held-out characters.

    `mismatch_cache` is shaped (faces, scripts, candidate sources), with 0 for "not yet computed".
    """

    def __init__(self, corpus: Corpus, mismatch_cache: Tensor | None = None) -> None:
        self.corpus = corpus
        self._related, self._synthetic = RelatedCharSampler(corpus), SyntheticStyleSampler(corpus)
        self._source_faces = corpus.get_faces_with_role("source")
        self._training_faces = corpus.get_faces_with_role("train")
        if mismatch_cache is None:
            candidate_count = len(self._source_faces) + EXTRA_SOURCE_COUNT
            mismatch_cache = torch.zeros(
                len(corpus.faces), len(SCRIPT_PROBABILITIES), candidate_count
            )
        self._mismatch_cache = mismatch_cache
        chars = sorted(char for char in set().union(*corpus.chars) if not is_held_out_char(char))
        self.labels = Labels(len(corpus.faces), "".join(chars))
        self._label_by_char = {char: label for label, char in enumerate(chars)}
        self._chars_by_script: dict[str, set[str]] = defaultdict(set)
        for char in chars:
            self._chars_by_script[get_script(char)].add(char)
        self._get_shared_chars = cache(self._find_shared_chars)
        self._get_source_weights = cache(self._compute_source_weights)
        self._get_families = cache(self._group_families)

    def __reduce__(self) -> tuple[type, tuple[Corpus, Tensor]]:
        """torch sends a tensor to workers as shared memory, so they share the mismatch cache."""
        return Sampler, (self.corpus, self._mismatch_cache)

    def validate_batch_spec(self, batch_spec: BatchSpec) -> None:
        """Raise InputError if no training face has enough glyphs for `batch_spec`."""
        if not self._get_families(batch_spec.glyph_count):
            raise InputError(
                f"No training face shares {batch_spec.glyph_count} characters of one script with "
                "a source, excluding held-out ones. Add glyphs, or pass a --source that has them."
            )

    def sample_groups(
        self, batch_spec: BatchSpec, seed: str
    ) -> tuple[list[GlyphGroup], dict[str, Tensor]]:
        """Return every style's targets followed by every style's sources, and `Batch`'s labels.

        They depend only on the corpus, `batch_spec` and `seed`.
        """
        rng = random.Random(seed)
        pairs = [self._sample_style(batch_spec, rng) for _ in range(batch_spec.style_count)]
        targets, sources = zip(*pairs, strict=True)
        labels = {
            "valid_mask": [list(map(str.__eq__, t.chars, s.chars)) for t, s in pairs],
            "full_width_mask": [[get_script(c) != "latin" for c in t.chars] for t in targets],
            "face_labels": [target.face for target in targets],
            "char_labels": [[self._label_by_char[c] for c in t.chars] for t in targets],
        }
        return [*targets, *sources], {name: torch.tensor(rows) for name, rows in labels.items()}

    def read_group(self, group: GlyphGroup) -> np.ndarray:
        """Return the SDFs of `group`, shaped (glyphs, 1, H, W)."""
        sdfs = [self.corpus.read_sdf(group.face, char, group.style) for char in group.chars]
        return np.stack(sdfs)[:, None]

    def _sample_style(self, spec: BatchSpec, rng: random.Random) -> tuple[GlyphGroup, GlyphGroup]:
        families_by_script = self._get_families(spec.glyph_count)
        scripts = list(families_by_script)
        (script,) = rng.choices(scripts, [SCRIPT_PROBABILITIES[name] for name in scripts])
        face = rng.choice(rng.choice(families_by_script[script]))
        is_synthetic = self.corpus.has_outlines(face) and rng.random() < spec.synthetic_probability
        if is_synthetic:
            face = self._synthetic.sample_base(families_by_script[script], script, rng) or face
        (source,) = rng.choices(*self._get_source_weights(face, script, spec.glyph_count))
        if rng.random() < spec.source_as_style_probability:
            face = source
        is_synthetic = is_synthetic and self.corpus.has_outlines(face)
        target_chars, source_chars = self._sample_chars(
            spec, face, source, script, is_synthetic, rng
        )
        style = self._synthetic.sample_style(face, target_chars, rng) if is_synthetic else None
        # `make` may restyle the source too, and the model must then leave its terminals alone.
        shares_style = style and rng.random() < 0.12 and self._synthetic.is_sans(source, script)
        source_style = style if shares_style else None
        return GlyphGroup(face, target_chars, style), GlyphGroup(source, source_chars, source_style)

    def _sample_chars(
        self,
        spec: BatchSpec,
        face: int,
        source: int,
        script: str,
        is_synthetic: bool,
        rng: random.Random,
    ) -> tuple[str, str]:
        """Return the characters of the targets and of the sources."""

        def get_pool(pool_script: str, size: int) -> str:
            chars = self._get_shared_chars(face, source, pool_script)
            # Restyling is slow unless the outlines are cached, so each face keeps to a few.
            stride = max(1, len(chars) // max(size, spec.glyph_count)) if is_synthetic else 1
            return chars[face % stride :: stride]

        pool = get_pool(script, 120)
        chars = rng.sample(pool, spec.glyph_count)
        if rng.random() < spec.related_probability:
            main = slice(spec.reference_only_count, spec.glyph_count - spec.cross_script_count)
            chars[main] = self._related.replace_with_related(chars[main], pool, rng)
        for index in range(-spec.cross_script_count, 0):
            other_chars = get_pool(rng.choice(CROSS_SCRIPTS[script]), 20)
            if other_chars and rng.random() < spec.cross_script_probability:
                chars[index] = rng.choice(other_chars)
        source_chars = (
            rng.choice(pool) if rng.random() < spec.misidentified_probability else char
            for char in chars
        )
        return "".join(chars), "".join(source_chars)

    def _find_shared_chars(self, face: int, source: int, script: str) -> str:
        """Return a string: a list or set for every pair of a large corpus would take gigabytes."""
        chars_by_face = self.corpus.chars
        script_chars = self._chars_by_script[script]
        return "".join(
            sorted(script_chars.intersection(chars_by_face[face], chars_by_face[source]))
        )

    def _is_valid_pair(self, face: int, source: int, script: str, glyph_count: int) -> bool:
        return face != source and len(self._get_shared_chars(face, source, script)) >= glyph_count

    def _group_families(self, glyph_count: int) -> dict[str, list[list[int]]]:
        """Return each script's usable training faces, grouped by family.

        Sampling a family first keeps families with many weights from being overrepresented.
        """
        groups: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        for script in SCRIPT_PROBABILITIES:
            for face in self._training_faces:
                if any(
                    self._is_valid_pair(face, source, script, glyph_count)
                    for source in self._source_faces
                ):
                    groups[script][self.corpus.faces[face].family].append(face)
        return {script: list(families.values()) for script, families in groups.items()}

    def _compute_source_weights(
        self, face: int, script: str, glyph_count: int
    ) -> tuple[list[int], list[float]]:
        """Return the candidate sources of `face`, and their sampling weights.

        Sources with a low mismatch are favored, because `fontgen make` selects those.
        """
        extra_sources = random.Random(face).sample(
            self._training_faces, min(EXTRA_SOURCE_COUNT, len(self._training_faces))
        )
        mismatches = self._mismatch_cache[face, list(SCRIPT_PROBABILITIES).index(script)]
        candidates, weights = [], []
        for index, source in enumerate(self._source_faces + extra_sources):
            if self._is_valid_pair(face, source, script, glyph_count):
                mismatches[index] = mismatches[index].item() or max(
                    self._compute_mismatch(face, source, script), MIN_MISMATCH
                )
                prior = 1 if source in self._source_faces else 0.4
                candidates.append(source)
                weights.append(math.exp(-mismatches[index] / 0.35) * prior)
        return candidates, weights

    def _compute_mismatch(self, face: int, source: int, script: str) -> float:
        shared_chars = self._get_shared_chars(face, source, script)
        chars = "".join(random.Random(face).sample(shared_chars, min(4, len(shared_chars))))
        targets = torch.from_numpy(self.read_group(GlyphGroup(face, chars)))[None]
        sources = torch.from_numpy(self.read_group(GlyphGroup(source, chars)))[None]
        return fit_and_align(targets, sources).compute_mismatch().mean().item()
