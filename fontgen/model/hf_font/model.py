"""The HF-Font generator. Equation and table numbers refer to its paper.

Images hold coverage, 1 inside the glyph and 0 outside, with shape
(styles, glyphs, 1, SDF_RESOLUTION, SDF_RESOLUTION). Feature maps have shape
(styles, glyphs, C, positions), with 16 × 16 positions.
"""

from dataclasses import dataclass
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fontgen.errors import InputError
from fontgen.model.hf_font.filters import FILTERS
from fontgen.model.interface import Model
from fontgen.model.layers.attention import (
    Gate,
    GroupedResidualAttention,
    PositionBias,
    compute_content_similarity,
)
from fontgen.model.layers.convolution import ResidualLayer, build_conv_block
from fontgen.model.layers.encoding import (
    ENCODER_BATCH_SIZE,
    FEATURE_RESOLUTION,
    convert_logits_to_sdf,
)
from fontgen.style.fit import AlignedReferences
from fontgen.style.warp import to_coverage


@dataclass(frozen=True)
class HfFontConfig:
    """The `[network]` settings. The defaults are the paper's, and the switches its ablations."""

    width: int = 256
    """Channel count at 16 × 16. All layers scale with it, including the discriminator's."""
    codes: int = 100
    """Codebook size."""
    filter: Literal["laplacian", "sobel", "wavelet", "fourier"] = "laplacian"
    gate: bool = True
    high_frequency: bool = True
    alignment: bool = True
    fusion: bool = True
    grouped_residual: bool = True
    position_bias: bool = True

    def __post_init__(self) -> None:
        if self.width % 8:
            raise InputError(f"The setting network.width is {self.width}. Use a multiple of 8.")


@dataclass(frozen=True)
class HfFontStyle:
    """The encoded references. A field is None if the config disables its module."""

    spatial: Tensor
    """Spatial style features, after the gate."""
    high_frequency: Tensor | None
    """Style features of the high-pass filtered references."""
    reference_content: Tensor | None
    """Content features, for content alignment."""
    stylized_codes: Tensor | None
    """The codebook after fusion with the style, with shape (styles, codes, C)."""


class HfFont(Model):
    name = "hf-font"
    Config = HfFontConfig
    config: HfFontConfig

    def __init__(self, config: HfFontConfig) -> None:
        super().__init__()
        self.config, channels = config, config.width
        self.content_encoder = build_content_encoder(channels)
        self.codebook = nn.Parameter(
            torch.empty(config.codes, channels).uniform_(-1, 1) / config.codes
        )
        self.spatial_encoder = build_style_encoder(channels)
        self.high_encoder = build_style_encoder(channels) if config.high_frequency else None
        self.gate = Gate(channels) if config.gate else None
        self.fusion = StyleContentFusion(config) if config.fusion else None
        self.merge = nn.Conv2d(3 * channels, channels, 1)
        self.decoder = build_decoder(channels)

    def encode_style(self, aligned: AlignedReferences) -> HfFontStyle:
        return self.encode_references(to_coverage(aligned.references))

    def generate(self, style: HfFontStyle, warped_source: Tensor) -> Tensor:
        logits = self.predict_logits(style, to_coverage(warped_source)[None])
        return convert_logits_to_sdf(logits[0])

    def encode_references(self, references: Tensor) -> HfFontStyle:
        """Encode the coverage images of each style's references."""
        spatial, high_frequency = _run_encoder(self.spatial_encoder, references), None
        if self.gate:
            spatial = spatial * self.gate(spatial.mT).mT
        if self.high_encoder:
            filtered = FILTERS[self.config.filter](references.flatten(0, 1))
            high_frequency = _run_encoder(self.high_encoder, filtered.view_as(references))
        reference_content = self._encode_content(references) if self.config.alignment else None
        branches = [spatial] if high_frequency is None else [spatial, high_frequency]
        stylized_codes = self.fusion(self.codebook.detach(), branches) if self.fusion else None
        return HfFontStyle(spatial, high_frequency, reference_content, stylized_codes)

    def predict_logits(self, style: HfFontStyle, sources: Tensor) -> Tensor:
        """Return the coverage logits of the restyled `sources`, with the same shape."""
        content = self._encode_content(sources)
        if style.reference_content is None:
            aligned = style.spatial.mean(1, keepdim=True)
        else:
            aligned = align_content(content, style.reference_content, style.spatial)
        if style.stylized_codes is not None:
            fused = attend_to_codes(content, self.codebook.detach(), style.stylized_codes)
        elif style.high_frequency is not None:
            fused = (style.spatial + style.high_frequency).mean(1, keepdim=True)
        else:
            fused = style.spatial.mean(1, keepdim=True)
        features = torch.cat(torch.broadcast_tensors(content, fused, aligned), 2)
        features = features.flatten(0, 1).unflatten(-1, (FEATURE_RESOLUTION, FEATURE_RESOLUTION))
        features = self.merge(features.contiguous(memory_format=torch.channels_last))
        return self.decoder(features).float().view_as(sources)

    @torch.no_grad()  # The content encoder, like the codebook, is frozen after pre-training.
    def _encode_content(self, images: Tensor) -> Tensor:
        return _run_encoder(self.content_encoder, images)


class StyleContentFusion(nn.Module):
    """Cross-attention from the codebook to the spatial, then the high-frequency, features."""

    def __init__(self, config: HfFontConfig) -> None:
        super().__init__()
        branch_indices = range(1 + config.high_frequency)
        self.blocks = nn.ModuleList(
            GroupedResidualAttention(config.width, config.grouped_residual) for _ in branch_indices
        )
        self.biases = nn.ModuleList(PositionBias() for _ in branch_indices if config.position_bias)
        # Codes have no spatial position, so the bias uses offsets from a learned anchor per code.
        self.anchors = nn.Parameter(torch.rand(config.codes, 2)) if config.position_bias else None
        self.adapter = nn.Linear(config.width, config.width)

    def forward(self, codes: Tensor, branches: list[Tensor]) -> Tensor:
        """Map `codes` (codes, C) to stylized codes (styles, codes, C)."""
        for index, features in enumerate(branches):
            bias: Tensor | float = 0.0
            if self.anchors is not None:
                axis = torch.linspace(0, 1, FEATURE_RESOLUTION, device=codes.device)
                offsets = torch.cartesian_prod(axis, axis).flip(-1) - self.anchors[:, None]
                bias = self.biases[index](offsets).repeat(1, features.shape[1])
            codes = self.blocks[index](codes, features.mT.flatten(1, 2), bias)
        return self.adapter(codes)


def align_content(content: Tensor, reference_content: Tensor, spatial: Tensor) -> Tensor:
    """Equation 4: average the references' `spatial` features, weighted by content similarity.

    The weights are computed separately for each glyph and channel.
    """
    weights = compute_content_similarity(content, reference_content).softmax(2)
    return torch.einsum("sgrc,srcp->sgcp", weights, spatial)


def attend_to_codes(content: Tensor, codebook: Tensor, stylized_codes: Tensor) -> Tensor:
    """Return a feature map of stylized codes, by cosine attention.

    The positions of `content` are the queries, `codebook` the keys and `stylized_codes` the values.
    """
    similarity = F.normalize(content.mT, dim=-1) @ F.normalize(codebook, dim=-1).T
    return ((similarity * codebook.shape[1] ** 0.5).softmax(-1) @ stylized_codes[:, None]).mT


def build_content_encoder(channels: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(1, channels // 8, 3, padding=1),
        build_conv_block(channels // 8, channels // 4, stride=2),
        build_conv_block(channels // 4, channels // 2, stride=2),
        build_conv_block(channels // 2, channels, stride=2),
        build_conv_block(channels, channels),
    )


def build_style_encoder(channels: int) -> nn.Sequential:
    return nn.Sequential(
        # No pre-activation, unlike Table 4: a ReLU would discard the Laplacian's negative values.
        nn.Conv2d(1, channels // 8, 3, padding=1),
        build_conv_block(channels // 8, channels // 4, resize="pool"),
        build_conv_block(channels // 4, channels // 2, resize="pool"),
        ResidualLayer(channels // 2, channels // 2),
        ResidualLayer(channels // 2, channels // 2),
        ResidualLayer(channels // 2, channels, pool=True),
        ResidualLayer(channels, channels),
        nn.Sigmoid(),
    )


def build_decoder(channels: int) -> nn.Sequential:
    return nn.Sequential(
        *(ResidualLayer(channels, channels) for _ in range(3)),
        build_conv_block(channels, channels // 2, resize="upsample"),
        build_conv_block(channels // 2, channels // 4, resize="upsample"),
        build_conv_block(channels // 4, channels // 8, resize="upsample"),
        build_conv_block(channels // 8, 1),
    )


def _run_encoder(encoder: nn.Module, images: Tensor) -> Tensor:
    """Return the feature maps of `images`, computed in batches of `ENCODER_BATCH_SIZE`."""
    batches = images.flatten(0, 1).split(ENCODER_BATCH_SIZE)
    outputs = [encoder(batch.to(memory_format=torch.channels_last)) for batch in batches]
    return torch.cat(outputs).flatten(2).unflatten(0, images.shape[:2])
