"""Where references have another structure than their source: a missing foot, or a joined stroke.

A difference that the references show consistently in a component is part of the design. The loss
counts it in full, and the stroke checks do not repair it.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from fontgen.cell import SDF, SDF_RESOLUTION
from fontgen.style.fit import AlignedReferences
from fontgen.style.registration import compute_ridges, compute_skeleton
from fontgen.style.retrieval import (
    ZONES_PER_SIDE,
    compare_zones,
    compute_descriptors,
    retrieve_references,
)
from fontgen.style.warp import FLOW_RESOLUTION, blur_maps, upsample_maps

SIGNIFICANT_DIFFERENCE = 1 / 12
"""About that at the middle of a stroke of 8 px that only one of the two glyphs has."""
_SUPPORT_REFERENCE_COUNT = 6


class ReferenceStructure:
    """The structure differences of one style's references, for use in the stroke checks."""

    def __init__(self, aligned: AlignedReferences) -> None:
        self._descriptors = compute_descriptors(aligned.warped_source[0])
        self._differences = compute_structure_difference(
            aligned.references[0], aligned.warped_source[0]
        )

    def overrule_source(self, source: SDF, prediction: SDF) -> SDF:
        """Return `source`, with `prediction` wherever the references differ from theirs."""
        query = compute_descriptors(torch.from_numpy(source)[None, None])
        count = min(_SUPPORT_REFERENCE_COUNT, len(self._descriptors))
        (indices,) = retrieve_references(query, self._descriptors, count)
        support = compute_reference_support(
            query[None], self._descriptors[None, indices], self._differences[indices]
        )
        mask = (2 * upsample_maps(support, SDF_RESOLUTION) / SIGNIFICANT_DIFFERENCE - 1).clamp(0, 1)
        return source + mask[0, 0].numpy() * (prediction - source)


@torch.no_grad()
def compute_structure_difference(references: Tensor, warped_source: Tensor) -> Tensor:
    """Return (glyphs, 1, FLOW_RESOLUTION, FLOW_RESOLUTION), positive near unmatched strokes."""

    def find_unmatched(sdf: Tensor, other: Tensor, min_distance: float) -> Tensor:
        is_absent = (-F.avg_pool2d(other, 2) - min_distance).clamp(0, 1)
        return compute_skeleton(compute_ridges(sdf)) * is_absent

    lost = find_unmatched(warped_source, references, 1.2)
    gained = find_unmatched(references, warped_source, 3.5)
    return blur_maps(lost + gained, 2.6, FLOW_RESOLUTION)


@torch.no_grad()
def compute_reference_support(
    queries: Tensor, candidates: Tensor, differences: Tensor, mask: Tensor | float = 1.0
) -> Tensor:
    """Return the mean difference of the references that have each query's component in each zone.

    One reference alone counts half, as it may be a slip of the pen or of registration.
    `queries` and `candidates` are retrieval descriptors of (styles, glyphs) and of (styles,
    references). `differences` has a row per reference of every style, and the result one per glyph.
    `mask` broadcasts to (styles, glyphs, references, 1).
    """
    gates = ((compare_zones(queries, candidates) - 0.7) / 0.15).clamp(0, 1) * mask
    zones = gates.flatten(0, 1).unflatten(-1, (ZONES_PER_SIDE, ZONES_PER_SIDE))
    weights = F.interpolate(zones, FLOW_RESOLUTION, mode="bilinear").unflatten(0, gates.shape[:2])
    # The same component lies a few pixels apart in two glyphs.
    dilated = F.max_pool2d(differences, 5, 1, 2).view(len(gates), 1, -1, *differences.shape[-2:])
    support = (weights * dilated).sum(2) / weights.sum(2).clamp(min=2)
    return support.flatten(0, 1)[:, None]
