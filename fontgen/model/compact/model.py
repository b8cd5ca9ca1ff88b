"""The default model: HF-Font's components in two small networks that edit the source glyph.

Four references do not determine where a designer puts each stroke, and a network that predicts
position and shape together averages over the possible positions, which gives blobs. So the layout
network only moves strokes, by a smooth warp, and the stroke network only reshapes them in place.
"""

import copy
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from fontgen.errors import InputError
from fontgen.model.compact.finetuning import count_steps, finetune_on_references
from fontgen.model.compact.losses import compute_layout_loss, compute_stroke_loss
from fontgen.model.compact.networks import (
    LayoutNetwork,
    StrokeNetwork,
    StyledNetwork,
    StyleEncoding,
)
from fontgen.model.device import disable_mixed_precision
from fontgen.model.interface import Model
from fontgen.progress import ProgressCallback
from fontgen.style.fit import AlignedReferences
from fontgen.style.slopes import estimate_stem_parallelism
from fontgen.style.straightening import straighten_flow
from fontgen.style.structure import compute_structure_difference
from fontgen.style.warp import warp_sdf

MIN_LAYOUT_REFERENCES = 8
"""The layout network is not fine-tuned on fewer references, because it would overfit them."""
CODEBOOK_REFERENCE_COUNT = 48
"""The codebook holds averages, which more references would not change. Attention uses them all."""


@dataclass(frozen=True)
class CompactConfig:
    """The field names are keys of config.json and of the `[network]` table."""

    width: int = 64
    """Channels of the stroke network at a quarter of SDF_RESOLUTION."""
    blocks: int = 3
    """Style-modulated residual blocks in the stroke network."""
    codes: int = 48
    """Size of each network's codebook."""
    layout_width: int = 64
    """Channels of the layout network."""
    attention: int = 4
    """References that each glyph attends to. Weights of format 1 have no cross-attention: 0."""

    def __post_init__(self) -> None:
        for name in ("width", "layout_width"):
            if (value := getattr(self, name)) % 2:
                raise InputError(f"The setting network.{name} is {value}. Use an even number.")


@dataclass(frozen=True)
class CompactStyle:
    """An encoded style. The networks are private copies, fine-tuned on its references."""

    layout_network: LayoutNetwork
    layout_encoding: StyleEncoding
    stroke_network: StrokeNetwork
    stroke_encoding: StyleEncoding
    stem_parallelism: Tensor
    """From 0 for a handwritten style to 1 for one whose stems must stay straight."""
    stem_axes: Tensor
    """The 2 × 2 matrix that makes the style's stems vertical and its bars horizontal."""


class Compact(Model):
    name = "compact"
    Config = CompactConfig

    def __init__(self, config: CompactConfig) -> None:
        super().__init__()
        self.config = config
        self.layout = LayoutNetwork(config.layout_width, config.codes, config.attention)
        self.strokes = StrokeNetwork(config.width, config.blocks, config.codes, config.attention)

    @torch.no_grad()
    def encode_style(self, aligned: AlignedReferences) -> CompactStyle:
        aligned = _shuffle_references(aligned)
        with disable_mixed_precision(aligned.references.device):
            sample = aligned.references[:, :CODEBOOK_REFERENCE_COUNT]
            stem_parallelism = estimate_stem_parallelism(sample)
        layout, strokes = copy.deepcopy((self.layout, self.strokes))
        return CompactStyle(
            layout.requires_grad_(False),
            _encode_in_chunks(layout, aligned),
            strokes.requires_grad_(False),
            _encode_in_chunks(strokes, aligned),
            stem_parallelism,
            stem_axes=aligned.affine[0, :, :2],
        )

    @torch.no_grad()
    def finetune_style(
        self, style: CompactStyle, aligned: AlignedReferences, on_progress: ProgressCallback
    ) -> None:
        aligned = _shuffle_references(aligned)
        stages = [_finetune_strokes(style, aligned)]
        if aligned.glyph_count >= MIN_LAYOUT_REFERENCES:
            stages.insert(0, _finetune_layout(style, aligned))
        total_steps = len(stages) * count_steps(aligned.glyph_count)
        on_progress(0, total_steps)
        for step, _ in enumerate(itertools.chain(*stages), 1):
            on_progress(step, total_steps)

    def predict_layout(self, style: CompactStyle, affine_source: Tensor) -> Tensor:
        flow = _run_network(style.layout_network, style.layout_encoding, affine_source)
        return build_guide(affine_source, flow, style.stem_axes, style.stem_parallelism)[0]

    def generate(self, style: CompactStyle, warped_source: Tensor) -> Tensor:
        return _run_network(style.stroke_network, style.stroke_encoding, warped_source)


def build_guide(
    affine_source: Tensor, flow: Tensor, stem_axes: Tensor, stem_parallelism: Tensor
) -> tuple[Tensor, Tensor]:
    """Return the stroke network's input, and the flow that gave it: `flow`, straightened."""
    with disable_mixed_precision(affine_source.device):
        straight_flow = straighten_flow(flow, affine_source, stem_axes)
        flow = flow.lerp(straight_flow, stem_parallelism.view(-1, 1, 1, 1))
        return warp_sdf(affine_source, flow), flow


def _shuffle_references(aligned: AlignedReferences) -> AlignedReferences:
    """Return them in a fixed random order, so that any prefix or suffix is a fair sample."""
    generator = torch.Generator().manual_seed(0)
    return aligned.select_glyphs(torch.randperm(aligned.glyph_count, generator=generator))


def _encode_in_chunks(network: StyledNetwork, aligned: AlignedReferences) -> StyleEncoding:
    """Keep only what attention needs of the later chunks, so that memory stays small."""
    memories, descriptors, first = [], [], None
    for indices in torch.arange(aligned.glyph_count).split(CODEBOOK_REFERENCE_COUNT):
        mask = aligned.references.new_ones(1, 1, len(indices))
        encoding = network.encode_references(aligned.select_glyphs(indices), mask)
        first = first or encoding
        memories.append(encoding.memory.half())
        descriptors.append(encoding.descriptors)
    assert first
    # bfloat16 autocast cannot concatenate float16 tensors.
    with disable_mixed_precision(aligned.references.device):
        memory = torch.cat(memories)
    return replace(first, memory=memory, descriptors=torch.cat(descriptors, 1), high_frequency=None)


def _run_network(
    network: StyledNetwork, encoding: StyleEncoding, sources: Tensor, excluded: Tensor | None = None
) -> Tensor:
    """`excluded` is, for each glyph, the reference that it must not attend to: itself."""
    mask = None
    if excluded is not None:
        rows = torch.arange(len(encoding.memory))
        mask = (rows != excluded[:, None])[None].to(sources.device)
    output: Tensor = network(sources, encoding, network.retrieve(sources, encoding, mask))
    return output


def _finetune_layout(style: CompactStyle, aligned: AlignedReferences) -> Iterator[None]:
    def compute_loss(indices: Tensor) -> Tensor:
        batch = aligned.select_glyphs(indices)
        flow = _run_network(
            style.layout_network, style.layout_encoding, batch.affine_source[0], indices
        )
        with disable_mixed_precision(flow.device):
            return compute_layout_loss(flow, batch.flow[0], batch.references[0])

    codes, weights = style.layout_encoding.codes.codes, style.layout_network.blocks.parameters()
    return finetune_on_references(codes, list(weights), compute_loss, aligned.glyph_count)


def _finetune_strokes(style: CompactStyle, aligned: AlignedReferences) -> Iterator[None]:
    network = style.stroke_network

    def compute_loss(indices: Tensor) -> Tensor:
        batch = aligned.select_glyphs(indices)
        # With so few samples, the noise of registering predictions would outweigh its benefit.
        guide, target = batch.warped_source[0], batch.references[0]
        prediction = _run_network(network, style.stroke_encoding, guide, indices)
        with disable_mixed_precision(prediction.device):
            difference = compute_structure_difference(target, guide)
            return compute_stroke_loss(prediction, target, difference)

    weights = nn.ModuleList([network.blocks, network.grow, network.head]).parameters()
    codes = style.stroke_encoding.codes.codes
    return finetune_on_references(codes, list(weights), compute_loss, aligned.glyph_count)
