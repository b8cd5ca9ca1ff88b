"""The compact model's layout network and stroke network.

Submodule attribute names are safetensors keys, so they cannot be renamed.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fontgen.cell import SDF_MAX_DISTANCE, SDF_RESOLUTION
from fontgen.model.compact.blocks import (
    ContextBlock,
    ResidualBlock,
    build_conv,
    build_downsampler,
    build_patch_embedding,
    build_upsampler,
    zero_parameters,
)
from fontgen.model.compact.codebook import CodebookFusion, StyledCodes
from fontgen.model.compact.cross_attention import ReferenceAttention
from fontgen.model.device import disable_mixed_precision
from fontgen.model.layers.convolution import apply_laplacian
from fontgen.style.fit import AlignedReferences
from fontgen.style.retrieval import compute_descriptors, retrieve_references
from fontgen.style.warp import FLOW_RESOLUTION, blur_maps, get_pixel_grid, upsample_maps


@dataclass(frozen=True)
class StyleEncoding:
    """What one network extracts from the references of one or more styles."""

    codes: StyledCodes
    memory: Tensor
    """Cross-attention keys and values, one row per reference of every style."""
    descriptors: Tensor
    """For retrieval, shaped (styles, references, zones, D)."""
    high_frequency: Tensor | None = None
    """The Laplacian branch's features, for the contrastive loss."""


class StyledNetwork(nn.Module, ABC):
    """A network that reads style through a codebook and through cross-attention.

    Each glyph attends to `retrieval_count` references. With 0 there is no cross-attention.
    """

    fusion: CodebookFusion
    attention: ReferenceAttention
    blocks: nn.ModuleList

    def __init__(self, retrieval_count: int) -> None:
        super().__init__()
        self.retrieval_count = retrieval_count

    @abstractmethod
    def encode_references(self, aligned: AlignedReferences, mask: Tensor) -> StyleEncoding:
        """`mask` (styles, glyphs or 1, references) says which references fill a glyph's codes."""

    @torch.no_grad()
    def retrieve(self, sources: Tensor, style: StyleEncoding, mask: Tensor | None = None) -> Tensor:
        """Return the rows of `style.memory` that each glyph attends to, as (glyphs, K)."""
        style_count, reference_count = style.descriptors.shape[:2]
        count = min(self.retrieval_count, reference_count)
        if not count or (count == reference_count and mask is None):
            indices = torch.arange(count, device=sources.device)
            indices = indices.expand(style_count, len(sources) // style_count, -1)
        else:
            with disable_mixed_precision(sources.device):
                queries = compute_descriptors(sources.unflatten(0, (style_count, -1)))
                indices = retrieve_references(queries, style.descriptors, count, mask)
        first_rows = reference_count * torch.arange(style_count, device=sources.device)
        return (indices + first_rows[:, None, None]).flatten(0, 1)

    def _build_encoding(
        self, content: Tensor, style: Tensor, sources: Tensor, mask: Tensor
    ) -> StyleEncoding:
        memory = content.new_empty(len(content), 0)
        if self.retrieval_count:
            memory = self.attention.build_memory(content, style, sources.flatten(0, 1))
        with disable_mixed_precision(sources.device):
            descriptors = compute_descriptors(sources)
        return StyleEncoding(self.fusion.gather_codes(content, style, mask), memory, descriptors)

    def _apply_style(
        self, content: Tensor, source: Tensor, style: StyleEncoding, indices: Tensor
    ) -> Tensor:
        maps, style_vector = self.fusion.apply_codes(content, style.codes)
        if self.retrieval_count:
            maps = self.attention(maps, content, source, style.memory, indices)
        for block in self.blocks:
            maps = block(maps, style_vector)
        return maps


class LayoutNetwork(StyledNetwork):
    """Predicts the flow that warps an affinely fitted source glyph to the style's proportions."""

    def __init__(self, channels: int, codebook_size: int, retrieval_count: int) -> None:
        super().__init__(retrieval_count)
        self.content = nn.Sequential(
            build_patch_embedding(4, channels, 4),
            ResidualBlock(channels),
            ContextBlock(channels, channels),
        )
        self.reference = build_patch_embedding(2, channels, 4)
        self.flow = build_patch_embedding(2, channels, 2)
        self.style = ResidualBlock(channels)
        self.fusion = CodebookFusion(channels, codebook_size)
        self.blocks = nn.ModuleList(ResidualBlock(channels, modulated=True) for _ in range(2))
        self.head = zero_parameters(build_conv(channels, 2))
        if retrieval_count:
            self.attention = ReferenceAttention(channels, 16, query_count=224, key_count=192)
            self.style_context = ContextBlock(channels, channels)

    def _encode_content(self, affine_source: Tensor) -> Tensor:
        """Return content features at an eighth of SDF_RESOLUTION."""
        pixel_grid = get_pixel_grid(SDF_RESOLUTION // 2, affine_source.device)
        coordinates = pixel_grid.expand(len(affine_source), -1, -1, -1) / (SDF_RESOLUTION / 4)
        inputs = _compute_input_channels(F.avg_pool2d(affine_source, 2))
        return self.content(torch.cat([inputs, coordinates], 1))

    def encode_references(self, aligned: AlignedReferences, mask: Tensor) -> StyleEncoding:
        references, flow = aligned.references.flatten(0, 1), aligned.flow.flatten(0, 1)
        content = self._encode_content(aligned.affine_source.flatten(0, 1))
        reference_features = self.reference(_compute_input_channels(F.avg_pool2d(references, 2)))
        # Only the flow's sign and magnitude matter. The tanh limits a badly aligned pair's effect.
        style = self.style(content + reference_features + self.flow(3 * (flow / 6).tanh()))
        if self.retrieval_count:
            style = self.style_context(style)
        return self._build_encoding(content, style, aligned.affine_source, mask)

    def forward(self, affine_source: Tensor, style: StyleEncoding, indices: Tensor) -> Tensor:
        """Return flows in SDF pixels, shaped (glyphs, 2, FLOW_RESOLUTION, FLOW_RESOLUTION)."""
        maps = self._apply_style(self._encode_content(affine_source), affine_source, style, indices)
        flow = self.head(maps).float()
        with disable_mixed_precision(flow.device):
            return upsample_maps(flow, FLOW_RESOLUTION)


class StrokeNetwork(StyledNetwork):
    """Predicts how far each edge of the source glyph moves: weight, contrast and terminals."""

    def __init__(
        self, channels: int, block_count: int, codebook_size: int, retrieval_count: int
    ) -> None:
        super().__init__(retrieval_count)
        detail_channels = channels // 2
        self.stem = build_patch_embedding(2, detail_channels, 2)
        self.content = nn.Sequential(
            nn.SiLU(),
            build_downsampler(detail_channels, channels),
            ContextBlock(channels, 3 * channels // 2),
        )
        self.spatial = nn.Sequential(
            build_patch_embedding(3, channels, 4), nn.SiLU(), build_conv(channels, channels)
        )
        self.high_frequency = nn.Sequential(
            build_patch_embedding(1, detail_channels, 4),
            nn.SiLU(),
            build_conv(detail_channels, channels),
        )
        self.style = ResidualBlock(channels)
        self.fusion = CodebookFusion(channels, codebook_size)
        self.blocks = nn.ModuleList(
            ResidualBlock(channels, modulated=True) for _ in range(block_count)
        )
        self.grow = build_upsampler(channels, detail_channels)
        self.head = nn.Sequential(
            nn.SiLU(inplace=True),
            build_conv(detail_channels, detail_channels),
            nn.SiLU(inplace=True),
            zero_parameters(build_conv(detail_channels, 4)),
            nn.PixelShuffle(2),
        )
        if retrieval_count:
            self.attention = ReferenceAttention(channels, 32, query_count=576, key_count=448)
            # Only references pass through these, so they add nothing to the cost of a glyph.
            self.flow = build_conv(2, channels)
            self.style_context = nn.Sequential(
                ContextBlock(channels, 3 * channels // 2), ResidualBlock(channels)
            )

    def encode_references(self, aligned: AlignedReferences, mask: Tensor) -> StyleEncoding:
        references, source = aligned.references.flatten(0, 1), aligned.warped_source.flatten(0, 1)
        content = self.content(self.stem(_compute_input_channels(source)))
        difference = (references.clamp(-3, 3) - source.clamp(-3, 3)) / 2
        spatial = self.spatial(torch.cat([_compute_input_channels(references), difference], 1))
        high_frequency = self.high_frequency(4 * apply_laplacian((2 * references).sigmoid()))
        style = self.style(content + spatial + high_frequency)
        if self.retrieval_count:
            # Registration absorbs part of a style, such as short feet, into the flow's detail.
            flow = aligned.flow.flatten(0, 1)
            with disable_mixed_precision(flow.device):
                flow_detail = (flow - blur_maps(flow, 8.0)).tanh()
            style = self.style_context(style + self.flow(flow_detail))
        encoding = self._build_encoding(content, style, aligned.warped_source, mask)
        return replace(encoding, high_frequency=high_frequency)

    def forward(self, guide: Tensor, style: StyleEncoding, indices: Tensor) -> Tensor:
        """Return the restyled SDFs."""
        detail = self.stem(_compute_input_channels(guide))
        maps = self._apply_style(self.content(detail), guide, style, indices)
        return guide + self.head(self.grow(maps).add_(detail)).float()


def _compute_input_channels(sdf: Tensor) -> Tensor:
    """Return the shifted SDF and its soft coverage. Background is zero in both, like padding."""
    inputs = torch.cat([(sdf + SDF_MAX_DISTANCE) / 3, 3 * (1.4 * sdf).sigmoid()], 1)
    return inputs.contiguous(memory_format=torch.channels_last)
