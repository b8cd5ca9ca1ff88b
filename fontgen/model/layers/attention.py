"""Attention layers of the HF-Font paper, whose equation numbers are cited here.

Submodule and parameter names are keys in `model.safetensors`, so they cannot be renamed.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Gate(nn.Module):
    """Maps a reference's spatial features (..., C) to a weight in [0, 1] per token, (..., 1)."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.score = nn.Linear(channels, 1)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.score(tokens).sigmoid()


class GroupedResidual(nn.Module):
    """Equation 5: a linear layer with a residual connection on each half of the channels."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.halves = nn.ModuleList(nn.Linear(channels // 2, channels // 2) for _ in range(2))

    def forward(self, tokens: Tensor) -> Tensor:
        groups = zip(self.halves, tokens.chunk(2, -1), strict=True)
        return tokens + torch.cat([linear(group) for linear, group in groups], -1)


class PositionBias(nn.Module):
    """Equation 6: maps offsets (..., 2) in [-1, 1] to an attention bias (...).

    The exponential mapping makes the bias most sensitive to small offsets.
    """

    def __init__(self, hidden_channels: int = 128) -> None:
        super().__init__()
        self.sensitivity = nn.Parameter(torch.full((2,), 3.2))
        self.layers = nn.Sequential(
            nn.Linear(2, hidden_channels), nn.ReLU(), nn.Linear(hidden_channels, 1)
        )

    def forward(self, offsets: Tensor) -> Tensor:
        mapped_offsets = offsets.sign() * (1 - (-(self.sensitivity * offsets).abs()).exp())
        return self.layers(mapped_offsets)[..., 0]


class GroupedResidualAttention(nn.Module):
    """Equation 7: cosine attention with a learned logit scale and an optional position bias.

    With `grouped=False`, plain linear layers compute the queries, keys and values.
    """

    def __init__(self, channels: int, grouped: bool = True) -> None:
        super().__init__()
        self.query, self.key, self.value = (
            GroupedResidual(channels) if grouped else nn.Linear(channels, channels)
            for _ in range(3)
        )
        self.sharpness = nn.Parameter(torch.tensor(10.0))  # The logit scale μ.
        self.project = nn.Linear(channels, channels)

    def forward(self, queries: Tensor, tokens: Tensor, bias: Tensor | float = 0.0) -> Tensor:
        """Attend from `queries` (..., Q, C) to `tokens` (..., K, C), with `bias` (..., Q, K)."""
        query = F.normalize(self.query(queries), dim=-1)
        key = F.normalize(self.key(tokens), dim=-1)
        attention = (self.sharpness * query @ key.mT + bias).softmax(-1)
        return self.project(attention @ self.value(tokens))


def compute_content_similarity(content: Tensor, reference_content: Tensor) -> Tensor:
    """Equation 3: the per-channel cosine similarity of each glyph's and each reference's content.

    The inputs have shapes (styles, glyphs, C, positions) and (styles, references, C, positions),
    and the result (styles, glyphs, references, C). Its softmax over the references is the
    weighting of equation 4.
    """
    normalized = (F.normalize(features, dim=-1) for features in (content, reference_content))
    return torch.einsum("sgcp,srcp->sgrc", *normalized)
