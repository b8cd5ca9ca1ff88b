"""The MX-Font++ generator, implemented from its paper. Equation numbers refer to that paper.

Images hold coverage, 1 inside the glyph and 0 outside, with shape
(N, 1, SDF_RESOLUTION, SDF_RESOLUTION).
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from fontgen.errors import InputError
from fontgen.model.interface import Model
from fontgen.model.layers.convolution import ResidualLayer, build_conv_block
from fontgen.model.layers.encoding import (
    ENCODER_BATCH_SIZE,
    FEATURE_RESOLUTION,
    convert_logits_to_sdf,
)
from fontgen.model.mx_font.aggregation import AggregationBlock
from fontgen.style.fit import AlignedReferences
from fontgen.style.warp import to_coverage


@dataclass(frozen=True)
class MxFontConfig:
    """The `[network]` settings."""

    width: int = 256
    """Channels per expert at 16 × 16. All layers scale with it, including the discriminator's."""
    experts: int = 6
    blocks: int = 2
    """Transformer blocks per expert."""
    heads: int = 4
    pool: int = 2
    """The paper's s: the kernel size with which spatial attention pools its keys and values."""
    aggregation: bool = True
    """False is the paper's ablation without HAE: residual layers replace the transformer blocks."""

    def __post_init__(self) -> None:
        if self.width % 8 or self.width % (2 * self.heads):
            raise InputError(
                f"The setting network.width is {self.width}. "
                f"Use a multiple of 8 and of twice network.heads ({self.heads})."
            )
        if FEATURE_RESOLUTION % self.pool:
            raise InputError(
                f"The setting network.pool is {self.pool}. Use a divisor of {FEATURE_RESOLUTION}."
            )


@dataclass(frozen=True)
class ExpertFeatures:
    """The experts' feature maps, each with shape (N, experts, C, height, width)."""

    combined: Tensor
    """The paper's f, at 16 × 16. `style` and `content` are linear projections of it."""
    style: Tensor
    content: Tensor
    skip: Tensor
    """The input of the decoder's skip connection, at 32 × 32."""


class MxFont(Model):
    name = "mx-font++"
    Config = MxFontConfig
    config: MxFontConfig

    def __init__(self, config: MxFontConfig) -> None:
        super().__init__()
        self.config, channels = config, config.width
        self.stem = nn.Sequential(
            nn.Conv2d(1, channels // 8, 3, padding=1),
            build_conv_block(channels // 8, channels // 4, stride=2),
            build_conv_block(channels // 4, channels // 2, stride=2),
        )
        self.experts = nn.ModuleList(Expert(config) for _ in range(config.experts))
        self.decoder = Decoder(channels, config.experts)

    def encode_style(self, aligned: AlignedReferences) -> Tensor:
        """Return the mean style features of the references, with shape (experts, C, 16, 16)."""
        references = to_coverage(aligned.references[0])
        batch_sums = [
            self.extract_features(batch).style.float().sum(0)
            for batch in references.split(ENCODER_BATCH_SIZE)
        ]
        return torch.stack(batch_sums).sum(0) / len(references)

    def generate(self, style: Tensor, warped_source: Tensor) -> Tensor:
        features = self.extract_features(to_coverage(warped_source))
        logits = self.decoder(style.expand_as(features.content), features.content, features.skip)
        return convert_logits_to_sdf(logits)

    def extract_features(self, images: Tensor) -> ExpertFeatures:
        stem_features = self.stem(images.to(memory_format=torch.channels_last))
        outputs_by_field = zip(*(expert(stem_features) for expert in self.experts), strict=True)
        # Concatenation preserves the channels-last memory format, which torch.stack would not.
        concatenated = (torch.cat(outputs, 1) for outputs in outputs_by_field)
        return ExpertFeatures(
            *(features.unflatten(1, (len(self.experts), -1)) for features in concatenated)
        )


class Expert(nn.Module):
    """A heterogeneous aggregation expert (HAE), with its linear projections W_s and W_c."""

    def __init__(self, config: MxFontConfig) -> None:
        super().__init__()
        channels = config.width
        self.fine = ResidualLayer(channels // 2, channels // 2)
        self.coarse = nn.Sequential(
            build_conv_block(channels // 2, channels, stride=2), ResidualLayer(channels, channels)
        )
        self.blocks = nn.Sequential(
            *(
                AggregationBlock(channels, config.heads, config.pool)
                if config.aggregation
                else ResidualLayer(channels, channels)
                for _ in range(config.blocks)
            )
        )
        self.style, self.content = (nn.Conv2d(channels, channels, 1) for _ in range(2))

    def forward(self, stem_features: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Return this expert's feature maps, in the field order of `ExpertFeatures`."""
        skip = self.fine(stem_features)
        combined = self.blocks(self.coarse(skip))
        return combined, self.style(combined), self.content(combined), skip


class Decoder(nn.Module):
    """Equation 1: decodes the concatenated style and content features of all experts.

    The skip connection is an addition to the equation.
    """

    def __init__(self, channels: int, expert_count: int) -> None:
        super().__init__()
        self.coarse = nn.Sequential(
            nn.Conv2d(2 * expert_count * channels, 2 * channels, 1),
            # Style features are nearly constant across positions. Without this nonlinearity they
            # would be an additive offset, which instance normalization removes.
            nn.ReLU(),
            nn.Conv2d(2 * channels, channels, 1),
            *(ResidualLayer(channels, channels) for _ in range(3)),
            build_conv_block(channels, channels // 2, resize="upsample"),
        )
        self.skip = nn.Conv2d(expert_count * channels // 2, channels // 2, 1)
        self.fine = nn.Sequential(
            build_conv_block(channels, channels // 4, resize="upsample"),
            build_conv_block(channels // 4, channels // 8, resize="upsample"),
            build_conv_block(channels // 8, 1),
        )

    def forward(self, style: Tensor, content: Tensor, skip: Tensor) -> Tensor:
        """Return coverage logits. The arguments are shaped as in `ExpertFeatures`."""
        features = torch.cat([style.flatten(1, 2), content.flatten(1, 2)], 1)
        coarse = self.coarse(features.contiguous(memory_format=torch.channels_last))
        return self.fine(torch.cat([coarse, self.skip(skip.flatten(1, 2))], 1)).float()
