"""The transformer block of MX-Font++. Equation numbers refer to its paper.

Tokens have shape (N, height, width, C).
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

FEED_FORWARD_EXPANSION = 4
"""Ratio of the feed-forward network's hidden channels to the block's channels."""


class AggregationBlock(nn.Module):
    """Equations 2 and 3, on feature maps with shape (N, C, height, width)."""

    def __init__(self, channels: int, head_count: int, pool_size: int) -> None:
        super().__init__()
        self.attention = nn.Sequential(
            nn.LayerNorm(channels), AggregationAttention(channels, head_count, pool_size)
        )
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(channels),
            nn.Linear(channels, FEED_FORWARD_EXPANSION * channels),
            nn.GELU(),
            nn.Linear(FEED_FORWARD_EXPANSION * channels, channels),
        )

    def forward(self, features: Tensor) -> Tensor:
        tokens = features.movedim(1, -1)
        tokens = tokens + self.attention(tokens)
        return (tokens + self.feed_forward(tokens)).movedim(-1, 1)


class AggregationAttention(nn.Module):
    """Equations 4 and 5: spatial attention on half of the channels, channel attention on the rest.

    The output projection is an addition: equation 5 ends with the concatenation.
    """

    def __init__(self, channels: int, head_count: int, pool_size: int) -> None:
        super().__init__()
        self.spatial = SpatialAttention(channels // 2, head_count, pool_size)
        self.channel = ChannelAttention(channels // 2, head_count)
        self.project = nn.Linear(channels, channels)

    def forward(self, tokens: Tensor) -> Tensor:
        spatial_input, channel_input = tokens.chunk(2, -1)
        outputs = [self.spatial(spatial_input), self.channel(channel_input)]
        return self.project(torch.cat(outputs, -1))


class SpatialAttention(nn.Module):
    """Self-attention with pooled keys and values. Queries are not pooled, to preserve detail."""

    def __init__(self, channels: int, head_count: int, pool_size: int) -> None:
        super().__init__()
        self.head_count, self.pool_size = head_count, pool_size
        self.query = nn.Linear(channels, channels)
        self.key_and_value = nn.Linear(channels, 2 * channels)

    def forward(self, tokens: Tensor) -> Tensor:
        pooled = F.avg_pool2d(tokens.movedim(-1, 1), self.pool_size).movedim(1, -1)
        projections = self.query(tokens), *self.key_and_value(pooled).chunk(2, -1)
        query, key, value = (_split_heads(tensor, self.head_count) for tensor in projections)
        return _merge_heads(F.scaled_dot_product_attention(query, key, value), tokens.shape)


class ChannelAttention(nn.Module):
    """Self-attention among the channels of each head, with one channel as a token.

    Cosine similarity keeps the attention logits from growing with the number of positions.
    """

    def __init__(self, channels: int, head_count: int) -> None:
        super().__init__()
        self.head_count = head_count
        self.query_key_and_value = nn.Linear(channels, 3 * channels)
        self.sharpness = nn.Parameter(torch.ones(head_count, 1, 1))  # The logit scale per head.

    def forward(self, tokens: Tensor) -> Tensor:
        projections = self.query_key_and_value(tokens).chunk(3, -1)
        query, key, value = (_split_heads(tensor, self.head_count).mT for tensor in projections)
        similarity = F.normalize(query, dim=-1) @ F.normalize(key, dim=-1).mT
        return _merge_heads(((self.sharpness * similarity).softmax(-1) @ value).mT, tokens.shape)


def _split_heads(tokens: Tensor, head_count: int) -> Tensor:
    """Reshape `tokens` to (N, heads, positions, C / heads)."""
    return tokens.flatten(1, 2).unflatten(-1, (head_count, -1)).transpose(1, 2)


def _merge_heads(head_outputs: Tensor, shape: torch.Size) -> Tensor:
    """Invert `_split_heads`, for tokens of the given `shape`."""
    return head_outputs.transpose(1, 2).reshape(shape)
