"""Cross-attention from a glyph to its retrieved references.

A codebook averages what the references do at similar positions, while attention can copy one of
them. Queries and keys both come from source glyphs, so they match by structure. Values come from
the references.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fontgen.model.compact.blocks import zero_parameters

HEAD_COUNT = 2


class ReferenceAttention(nn.Module):
    """Attention between the positions nearest to strokes. The others are background.

    Feature maps are (glyphs, channels, resolution, resolution). `query_count` and `key_count` are
    the positions kept per glyph and per reference. The output is the input until it is trained.
    """

    def __init__(self, channels: int, resolution: int, query_count: int, key_count: int) -> None:
        super().__init__()
        self._resolution, self._query_count, self._key_count = resolution, query_count, key_count
        self.position = nn.Parameter(0.2 * torch.randn(resolution**2, channels))
        self.query, self.key = (nn.Linear(channels, channels) for _ in range(2))
        # With equal projections, a position attends to similar ones from the first step.
        self.key.load_state_dict(self.query.state_dict())
        self.log_scale = nn.Parameter(torch.ones(HEAD_COUNT, 1, 1))
        self.value = nn.Linear(2 * channels, channels)
        self.hidden = nn.Linear(2 * channels, 2 * channels)
        self.output = zero_parameters(nn.Linear(2 * channels, channels))

    def build_memory(self, content: Tensor, style: Tensor, source: Tensor) -> Tensor:
        """Return the references' keys and values, as (references, 2, heads, key_count, D)."""
        positions = self._select_positions(source, self._key_count)
        tokens = _gather_tokens(content, positions)
        keys = _normalize_tokens(_split_heads(self.key(tokens + self._embed(positions))))
        values = _split_heads(self.value(torch.cat([_gather_tokens(style, positions), tokens], -1)))
        return torch.stack([keys.to(values.dtype), values], 1)

    def forward(
        self, features: Tensor, content: Tensor, source: Tensor, memory: Tensor, indices: Tensor
    ) -> Tensor:
        """Add to `features` what each glyph reads from its `indices` (glyphs, K) of `memory`."""
        positions = self._select_positions(source, self._query_count)
        tokens = _gather_tokens(content, positions)
        queries = _split_heads(self.query(tokens + self._embed(positions)))
        scaled = (_normalize_tokens(queries) * self.log_scale.exp()).to(queries.dtype)
        retrieved = memory.index_select(0, indices.flatten()).unflatten(0, indices.shape)
        keys, values = retrieved.to(queries.dtype).permute(2, 0, 3, 1, 4, 5).flatten(3, 4)
        attended = F.scaled_dot_product_attention(scaled, keys, values).transpose(1, 2).flatten(2)
        update = self.output(F.silu(self.hidden(torch.cat([attended, tokens], -1))))
        targets = positions[..., None].expand_as(update)
        output = features.flatten(2).mT.scatter_add(1, targets, update.to(features.dtype))
        return output.unflatten(1, features.shape[2:]).permute(0, 3, 1, 2)

    def _select_positions(self, sdfs: Tensor, count: int) -> Tensor:
        pooled = F.avg_pool2d(sdfs, sdfs.shape[-1] // self._resolution).flatten(1)
        return pooled.topk(count, sorted=False).indices

    def _embed(self, positions: Tensor) -> Tensor:
        return F.embedding(positions, self.position)


def _gather_tokens(features: Tensor, positions: Tensor) -> Tensor:
    """Return the normalized feature vectors at `positions`, as (glyphs, positions, channels)."""
    indices = positions[..., None].expand(-1, -1, features.shape[1])
    return _normalize_tokens(features.flatten(2).mT.gather(1, indices))


def _normalize_tokens(tokens: Tensor) -> Tensor:
    return F.layer_norm(tokens, tokens.shape[-1:])


def _split_heads(tokens: Tensor) -> Tensor:
    return tokens.unflatten(-1, (HEAD_COUNT, -1)).transpose(1, 2)
