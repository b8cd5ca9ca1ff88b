"""Convolutional building blocks of the compact model.

Operations are in place where possible: on a CPU, allocating memory costs more than an activation
function. Submodule attribute names are safetensors keys, so they cannot be renamed.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class ResidualBlock(nn.Module):
    """A pre-activation residual block. If `modulated`, it applies FiLM from a style vector."""

    def __init__(self, channels: int, modulated: bool = False) -> None:
        super().__init__()
        self.first = build_conv(channels, channels)
        self.second = zero_parameters(build_conv(channels, channels))
        self.modulate = zero_parameters(nn.Linear(channels, 2 * channels)) if modulated else None

    def forward(self, maps: Tensor, style_vector: Tensor | None = None) -> Tensor:
        hidden = self.first(F.silu(maps))
        if self.modulate is not None:
            scale, shift = self.modulate(style_vector)[..., None, None].chunk(2, 1)
            hidden = torch.addcmul(shift, hidden, 1 + scale)
        return self.second(F.silu(hidden, inplace=True)).add_(maps)


class ContextBlock(nn.Module):
    """A residual branch at half resolution, where blocks are cheap and span twice the distance."""

    def __init__(self, channels: int, hidden_channels: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.SiLU(),
            build_downsampler(channels, hidden_channels),
            ResidualBlock(hidden_channels),
            ResidualBlock(hidden_channels),
            build_upsampler(hidden_channels, channels),
        )

    def forward(self, maps: Tensor) -> Tensor:
        return self.layers(maps).add_(maps)


def build_conv(in_channels: int, out_channels: int) -> nn.Conv2d:
    return nn.Conv2d(in_channels, out_channels, 3, padding=1)


def build_downsampler(in_channels: int, out_channels: int) -> nn.Conv2d:
    return nn.Conv2d(in_channels, out_channels, 3, stride=2, padding=1)


def build_upsampler(in_channels: int, out_channels: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(in_channels, 4 * out_channels, 1), nn.PixelShuffle(2))


def build_patch_embedding(in_channels: int, out_channels: int, stride: int) -> nn.Conv2d:
    """The patches overlap, so that downsampling by `stride` preserves the positions of edges."""
    return nn.Conv2d(in_channels, out_channels, 2 * stride, stride, padding=stride // 2)


def zero_parameters(layer: nn.Conv2d | nn.Linear) -> nn.Module:
    """Initialize `layer` to zero, so that an untrained model returns the fitted source."""
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer
