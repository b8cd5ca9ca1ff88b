"""Codebook fusion, by which the compact model transfers style from references to new glyphs.

Every position of a source glyph is softly assigned to a few codes, such as "left end of a
horizontal stroke". Each code pools the references' style features at the positions assigned to it,
and new glyphs look the codes up. The cost of a glyph therefore barely depends on the reference
count: it is about the same for two hundred references as for one.

Feature maps are shaped (styles × glyphs, C, resolution, resolution).
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fontgen.model.layers.attention import (
    Gate,
    GroupedResidualAttention,
    compute_content_similarity,
)

SUMMARY_RESOLUTION = 8
"""The resolution at which a glyph's content features are compared with a reference's."""


@dataclass(frozen=True)
class StyledCodes:
    """A codebook filled with the style features of a set of references."""

    codes: Tensor
    """(styles, glyphs or 1, codes, C)"""
    reference_vectors: Tensor
    """(styles, references, C): each reference's globally pooled style features."""
    reference_contents: Tensor
    """(styles, references, C, positions): content features at SUMMARY_RESOLUTION."""
    reference_mask: Tensor
    """(styles, glyphs or 1, references): 1 where a glyph may use a reference, otherwise 0."""


class CodebookFusion(nn.Module):
    """Pools style features into codes, and adds the codes to content features.

    The attribute names are safetensors keys. `sharpness` is the logit scale of the assignment,
    `borrow` the self-attention between codes, and `summarise` the MLP of the style vector.
    """

    def __init__(self, channels: int, codebook_size: int) -> None:
        super().__init__()
        self.codebook = nn.Parameter(torch.randn(codebook_size, channels))
        self.key = nn.Linear(channels, channels)
        self.sharpness = nn.Parameter(torch.tensor(10.0))
        self.gate = Gate(channels)
        self.merge = nn.Linear(3 * channels + 1, channels)
        self.borrow = GroupedResidualAttention(channels)
        self.adapter = _build_mlp(channels)
        self.summarise = _build_mlp(channels)

    def gather_codes(self, content: Tensor, style: Tensor, reference_mask: Tensor) -> StyledCodes:
        """Pool the references' `style` features into the codes that their `content` selects."""
        style_count = len(reference_mask)
        values = _flatten_to_tokens(style, style_count)
        values = F.layer_norm(values, values.shape[-1:])
        gate = self.gate(values)
        assignments = self._assign_codes(content, style_count) * gate
        reference_vectors = (values * gate).sum(2) / gate.sum(2)

        reference_weights = reference_mask / reference_mask.sum(-1, keepdim=True)
        mass = (reference_weights @ assignments.sum(2))[..., None]
        code_sums = torch.einsum("sgr,srkc->sgkc", reference_weights, assignments.mT @ values)
        code_means = code_sums / (mass + 0.5)
        global_mean = (reference_weights @ reference_vectors)[:, :, None].expand_as(code_means)
        inputs = [code_means, global_mean, self.codebook.expand_as(code_means), mass / (mass + 0.5)]
        codes = self.merge(torch.cat(inputs, -1))
        # Four references leave many codes empty. Self-attention fills them from similar codes.
        codes = codes + self.borrow(codes, codes)
        codes = (codes + self.adapter(codes)).float()
        reference_contents = _pool_content(content, style_count)
        return StyledCodes(codes, reference_vectors, reference_contents, reference_mask)

    def apply_codes(self, content: Tensor, style: StyledCodes) -> tuple[Tensor, Tensor]:
        """Return `content` plus its codes' style features, and one style vector per glyph."""
        style_count = len(style.reference_mask)
        local_style = (self._assign_codes(content, style_count) @ style.codes).flatten(0, 1)
        local_style = local_style.unflatten(1, content.shape[2:]).permute(0, 3, 1, 2)
        similarity = compute_content_similarity(
            _pool_content(content, style_count), style.reference_contents
        )
        weights = (similarity + style.reference_mask.log()[..., None]).softmax(2)
        style_vector = self.summarise((weights * style.reference_vectors[:, None]).sum(2))
        return content + local_style, style_vector.flatten(0, 1)

    def _assign_codes(self, content: Tensor, style_count: int) -> Tensor:
        """Return each position's distribution over codes: (styles, glyphs, positions, codes)."""
        keys = F.normalize(self.key(_flatten_to_tokens(content, style_count)), dim=-1)
        return (keys @ (self.sharpness * F.normalize(self.codebook, dim=-1)).T).softmax(-1)


def _build_mlp(channels: int) -> nn.Sequential:
    return nn.Sequential(
        nn.LayerNorm(channels),
        nn.Linear(channels, 2 * channels),
        nn.SiLU(),
        nn.Linear(2 * channels, channels),
    )


def _flatten_to_tokens(maps: Tensor, style_count: int) -> Tensor:
    """Reshape feature maps to (styles, glyphs, positions, C)."""
    return maps.flatten(2).mT.unflatten(0, (style_count, -1))


def _pool_content(content: Tensor, style_count: int) -> Tensor:
    """Average-pool to SUMMARY_RESOLUTION, and reshape to (styles, glyphs, C, positions)."""
    pooled = F.avg_pool2d(content, content.shape[-1] // SUMMARY_RESOLUTION)
    return pooled.flatten(2).unflatten(0, (style_count, -1))
