"""Retrieval of the references that share components with a glyph.

Glyphs are compared through their source glyphs, which are all in one style, zone by zone. No
component table is needed, so the method covers every script.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from fontgen.style.registration import compute_ridges
from fontgen.style.warp import blur_maps

ZONES_PER_SIDE = 7
"""Zones are 48 px wide and 16 px apart, so a radical fills several of them."""
_SIMILARITY_EXPONENT = 6
"""Makes one near-identical zone worth more than many roughly similar ones."""


def compute_descriptors(sdfs: Tensor) -> Tensor:
    """Return the stroke directions in each zone of (..., 1, H, W) SDFs, as (..., zones, 108)."""
    directions = blur_maps(compute_ridges(sdfs), 3.5, 16)
    # `F.unfold` would launch one CUDA kernel per glyph.
    zones = F.pad(directions, (1, 1, 1, 1)).unfold(-2, 6, 2).unfold(-2, 6, 2)
    return zones.movedim(-5, -3).flatten(-3).flatten(-3, -2)


def compare_zones(queries: Tensor, candidates: Tensor) -> Tensor:
    """Return the cosine similarity of descriptors, as (..., queries, candidates, zones)."""
    unit_queries, unit_candidates = (F.normalize(x, dim=-1) for x in (queries, candidates))
    return torch.einsum("...qzd,...czd->...qcz", unit_queries, unit_candidates)


def retrieve_references(
    queries: Tensor, candidates: Tensor, count: int, mask: Tensor | None = None
) -> Tensor:
    """Return the indices of the `count` candidates that together best cover each query.

    Selection is greedy, so that the second candidate matches what the first does not. `mask`,
    shaped (..., queries, candidates), is false for forbidden pairs. If it allows fewer than `count`
    candidates, they are repeated.
    """
    scores = compare_zones(queries, candidates).relu() ** _SIMILARITY_EXPONENT
    scores = scores * queries.norm(dim=-1)[..., None, :]
    covered = torch.zeros_like(scores[..., :1, :])
    penalty = torch.zeros_like(scores[..., 0]) if mask is None else 1e5 * ~mask
    selections = []
    for _ in range(count):
        # A zone that is covered already still counts a little, as a second example.
        gain = (scores - 0.9 * covered).relu().sum(-1)
        best = (gain - penalty).argmax(-1, keepdim=True)
        covered = covered.maximum(scores.take_along_dim(best[..., None], -2))
        penalty = penalty.scatter_add(-1, best, torch.full_like(gain, 1e3))
        selections.append(best)
    return torch.cat(selections, -1)
