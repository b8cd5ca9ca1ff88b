"""Ranking source faces by their distance from the references."""

from collections.abc import Sequence

from torch import Tensor

from fontgen.style.fit import fit_and_align
from fontgen.style.slopes import estimate_stem_parallelism

MAX_RANKING_REFERENCES = 12
"""Further references only make the ranking slower."""
STYLE_CLASS_PENALTY = 0.5
"""The cost of a geometric source for a handwritten style, or the reverse. Registration hides that
difference from the mismatch, and it is the one that the model corrects least well."""
EMBOLDEN_PENALTY = 0.3
"""The cost of each pixel of stroke offset beyond the first. References have few strokes, so their
mismatch does not show how emboldening would fill the counters of a dense glyph."""


def rank_sources(references: Tensor, candidates: Sequence[Tensor]) -> list[int]:
    """Return the indices of `candidates`, closest first.

    Each candidate holds one face's SDFs of the references' characters, in the same order.
    """
    targets = references[None, :MAX_RANKING_REFERENCES]
    target_parallelism = estimate_stem_parallelism(targets)
    costs = []
    for candidate in candidates:
        sources = candidate[None, :MAX_RANKING_REFERENCES]
        parallelism_error = (estimate_stem_parallelism(sources) - target_parallelism).abs()
        class_cost = STYLE_CLASS_PENALTY * parallelism_error
        aligned = fit_and_align(targets, sources)
        embolden_cost = EMBOLDEN_PENALTY * (aligned.stroke_offset - 1).relu()
        costs.append((aligned.compute_mismatch().mean() + class_cost + embolden_cost).item())
    return sorted(range(len(costs)), key=costs.__getitem__)
