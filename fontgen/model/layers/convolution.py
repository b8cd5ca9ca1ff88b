"""The convolution and residual layers of the HF-Font paper's Table 4, in pre-activation order."""

from typing import Literal

import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.parametrizations import spectral_norm

Normalization = Literal["instance", "spectral"]


def build_conv_block(
    in_channels: int,
    out_channels: int,
    stride: int = 1,
    resize: Literal["pool", "upsample"] | None = None,
    norm: Normalization = "instance",
) -> nn.Sequential:
    """Return normalization, ReLU and a 3 × 3 convolution. `resize` halves or doubles the size."""
    layers: list[nn.Module] = [nn.InstanceNorm2d(in_channels)] if norm == "instance" else []
    layers.append(nn.ReLU())
    if resize == "upsample":
        layers.append(nn.Upsample(scale_factor=2))
    layers.append(_parametrize_layer(nn.Conv2d(in_channels, out_channels, 3, stride, 1), norm))
    if resize == "pool":
        layers.append(nn.AvgPool2d(2))
    return nn.Sequential(*layers)


class ResidualLayer(nn.Module):
    """Two convolution blocks with a skip connection, then optional 2 × 2 average pooling."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        pool: bool = False,
        norm: Normalization = "instance",
    ) -> None:
        super().__init__()
        self.first = build_conv_block(in_channels, out_channels, norm=norm)
        self.second = build_conv_block(out_channels, out_channels, norm=norm)
        self.skip = (
            nn.Identity()
            if in_channels == out_channels
            else _parametrize_layer(nn.Conv2d(in_channels, out_channels, 1), norm)
        )
        self.pool = nn.AvgPool2d(2) if pool else nn.Identity()

    def forward(self, features: Tensor) -> Tensor:
        return self.pool(self.skip(features) + self.second(self.first(features)))


def _parametrize_layer(layer: nn.Module, norm: Normalization) -> nn.Module:
    return spectral_norm(layer) if norm == "spectral" else layer


def apply_laplacian(images: Tensor) -> Tensor:
    """High-pass filter images (N, 1, H, W) with the 4-neighbor Laplacian kernel."""
    kernel = images.new_tensor([[0, 1, 0], [1, -4, 1], [0, 1, 0]])
    return F.conv2d(images, kernel[None, None], padding=1)
