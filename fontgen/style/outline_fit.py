"""Fitting an `OutlineStyle` to references, by greedy search over its parameters."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from torch import Tensor

from fontgen.cell import SDF_RESOLUTION
from fontgen.style.fit import fit_and_align
from fontgen.style.outline_style import DIRECTION_COUNT, DotStyle, OutlineStyle
from fontgen.style.slopes import estimate_diagonal_straightness
from fontgen.style.warp import (
    apply_affine,
    blur_maps,
    embolden_sdf,
    get_pixel_grid,
    sample_sdf,
    upsample_maps,
)

MIN_GAIN = 0.006
"""The fraction of the error that a change must remove. Four references are easy to overfit."""
PASS_COUNT = 2
FACET = 0.9
"""Makes most sweeps one line. Smaller facets would look like a coarse polygon."""

Renderer = Callable[[OutlineStyle], Tensor]
"""Returns the source's SDFs of the references' characters, shaped (glyphs, 1, H, W)."""
Variation = Callable[[OutlineStyle], list[OutlineStyle]]


def fit_outline_style(references: Tensor, render_sources: Renderer) -> OutlineStyle:
    """Return the style under which the source's edges lie closest to those of `references`."""
    style = _fit_facets(references, render_sources)
    for _ in range(PASS_COUNT):
        # Registration improves as the source approaches the style, so it is repeated.
        compute_error = _build_error_function(references, render_sources(style))
        error, initial_style = compute_error(render_sources(style)), style
        for vary_style in _list_variations():
            candidates = [candidate for candidate in vary_style(style) if candidate != style]
            errors = [compute_error(render_sources(candidate)) for candidate in candidates]
            if errors and min(errors) < (1 - MIN_GAIN) * error:
                error = min(errors)
                style = candidates[errors.index(error)]
        if style == initial_style:
            break
    return style


def _fit_facets(references: Tensor, render_sources: Renderer) -> OutlineStyle:
    """Match the straightness of diagonals, which the error after registration does not show."""
    expected = estimate_diagonal_straightness(references)

    def compute_gap(style: OutlineStyle) -> float:
        return abs(estimate_diagonal_straightness(render_sources(style)) - expected)

    return min(OutlineStyle(), OutlineStyle(facet=FACET), key=compute_gap)


def _build_error_function(references: Tensor, sources: Tensor) -> Callable[[Tensor], float]:
    aligned = fit_and_align(references[None], sources[None])
    # The detail of the flow would absorb the shapes of terminals.
    flow = upsample_maps(blur_maps(aligned.flow[0], 4.0), SDF_RESOLUTION)
    grid = apply_affine(aligned.affine, get_pixel_grid(SDF_RESOLUTION, flow.device) + flow)
    target = (0.7 * references).tanh()

    def compute_error(restyled: Tensor) -> float:
        warped = embolden_sdf(sample_sdf(restyled, grid), aligned.stroke_offset)
        return ((0.7 * warped).tanh() - target).abs().sum().item()

    return compute_error


def _list_variations() -> Iterator[Variation]:
    """Yield the parameters, each as a function to its alternatives, the strongest effects first."""
    yield lambda style: [replace(style, contrast=style.contrast + d) for d in (0.07, 0.16, -0.07)]
    yield lambda style: [replace(style, contrast=style.contrast + d) for d in (0.08j, -0.08j)]
    yield lambda style: [replace(style, offset=style.offset + d) for d in (0.05, -0.05)]
    yield lambda style: [replace(style, terminal_radius=radius) for radius in (0, 0.3, 0.9)]
    yield lambda style: [replace(style, outer_radius=radius) for radius in (0, 0.6, 1.3, 2.2)]
    yield lambda style: [replace(style, inner_radius=radius) for radius in (0, 0.35)]
    yield lambda style: [replace(style, is_chamfer=not style.is_chamfer)] * bool(style.outer_radius)
    yield lambda style: [replace(style, dot=dot) for dot in (None, DotStyle(scale=1.1))]
    for direction in range(DIRECTION_COUNT):
        yield from _list_terminal_variations(direction)


def _list_terminal_variations(direction: int) -> Iterator[Variation]:
    def vary_terminal(style: OutlineStyle, **changes: object) -> OutlineStyle:
        terminals = list(style.terminals)
        terminals[direction] = replace(terminals[direction], **changes)  # type: ignore[arg-type]
        return replace(style, terminals=tuple(terminals))

    def vary_swell(style: OutlineStyle) -> list[OutlineStyle]:
        left, right = style.terminals[direction].swell
        steps = (0.2, 0.2), (-0.2, -0.2), (0.3, 0), (0, 0.3)
        return [vary_terminal(style, swell=(left + a, right + b)) for a, b in steps]

    def vary_profile(style: OutlineStyle) -> list[OutlineStyle]:
        shapes = [(1.2, 1.0), (3.0, 2.0), (8.0, 1.0)] * any(style.terminals[direction].swell)
        return [vary_terminal(style, reach=reach, profile=profile) for reach, profile in shapes]

    yield vary_swell
    yield vary_profile
    yield lambda style: [vary_terminal(style, cut=cut) for cut in (0, 0.3, -0.3)]
