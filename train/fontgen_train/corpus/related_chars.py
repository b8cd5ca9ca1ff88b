"""Sampling characters that share components, so that cross-attention learns to copy them."""

import random
from functools import cache

import torch
from torch import Tensor

from fontgen.style.retrieval import compute_descriptors, retrieve_references
from fontgen_train.corpus.store import Corpus

CLUSTER_SIZE = 3
"""A character and the two that best cover it, typically one for each half."""
CANDIDATE_COUNTS = (60, 200, 500)
"""Stand for the number of key glyphs that a designer has drawn."""


class RelatedCharSampler:
    """Uses the retrieval of `make`, on the glyphs of the first source that has each character."""

    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus
        self._get_descriptor = cache(self._compute_descriptor)

    def replace_with_related(self, chars: list[str], pool: str, rng: random.Random) -> list[str]:
        """Keep the first third of `chars`, and replace the rest by related characters of `pool`."""
        anchors = chars[: -(-len(chars) // CLUSTER_SIZE)]
        candidates = rng.sample(pool, min(len(pool), rng.choice(CANDIDATE_COUNTS)))
        candidates = [char for char in candidates if char not in anchors]
        queries, keys = (
            torch.stack([self._get_descriptor(char) for char in group])
            for group in (anchors, candidates)
        )
        indices = retrieve_references(queries, keys, CLUSTER_SIZE - 1).flatten().tolist()
        related = [candidates[index] for index in indices]
        return list(dict.fromkeys([*anchors, *related, *chars]))[: len(chars)]

    def _compute_descriptor(self, char: str) -> Tensor:
        corpus = self._corpus
        faces = [*corpus.get_faces_with_role("source"), *corpus.get_faces_with_role("train")]
        face = next(face for face in faces if char in corpus.chars[face])
        sdf = torch.from_numpy(corpus.read_sdf(face, char))
        return compute_descriptors(sdf[None, None])[0].contiguous()
