"""Recognizing the character that an unnamed reference shows.

A misrecognized character is still visually similar, and the model is trained with such pairs, so no
result is rejected. Recognition only affects the style: it never maps a reference to a code point.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import safetensors.torch
import torch
import torch.nn.functional as F
from torch import Tensor

from fontgen.cell import SDF_RESOLUTION
from fontgen.style.fit import compute_moments, fit_and_align
from fontgen.style.registration import compute_ridges, compute_skeleton
from fontgen.style.slopes import estimate_slant
from fontgen.style.warp import apply_affine, blur_maps, get_pixel_grid, sample_maps
from fontgen_weights import INDEX_PATH

PROJECTION_DIMENSIONS = 128
"""The number of most discriminative directions that are kept, of 512 in feature space."""
MAX_CANDIDATES = 8
SIMILARITY_MARGIN = 0.2
"""A candidate's cosine similarity must be within this margin of the best candidate's."""


@dataclass(frozen=True)
class RecognitionIndex:
    """A nearest-neighbor index of characters. The field names are keys of index.safetensors."""

    codes: Tensor
    """The code point of each template."""
    projection: Tensor
    """Minimizes the variance of features between faces, relative to that between characters."""
    centre: Tensor
    """The mean feature vector, which is subtracted before the projection."""
    templates: Tensor
    """Each character's projected mean features, quantized to int8."""

    def compute_embeddings(self, sdfs: Tensor) -> Tensor:
        """Return a unit vector for each of `sdfs`, which share a style, in the templates' space."""
        features = extract_features(sdfs, estimate_slant(sdfs[None])[0])
        return F.normalize((features - self.centre) @ self.projection)

    def find_nearest(self, references: Tensor, allowed_chars: str) -> list[dict[str, float]]:
        """Return each reference's candidates among `allowed_chars`, with their similarities."""
        is_allowed = torch.isin(self.codes, torch.tensor([ord(char) for char in allowed_chars]))
        code_points, templates = self.codes[is_allowed], self.templates[is_allowed].float()
        similarities = self.compute_embeddings(references) @ F.normalize(templates).T
        nearest = similarities.topk(min(MAX_CANDIDATES, len(code_points)))
        rows = zip(code_points[nearest.indices].tolist(), nearest.values.tolist(), strict=True)
        return [
            {
                chr(code_point): similarity
                for code_point, similarity in zip(row_code_points, row_similarities, strict=True)
                if similarity > row_similarities[0] - SIMILARITY_MARGIN
            }
            for row_code_points, row_similarities in rows
        ]

    @property
    def chars(self) -> str:
        return "".join(map(chr, self.codes.tolist()))


@cache
def load_bundled_index() -> RecognitionIndex:
    return RecognitionIndex(**safetensors.torch.load_file(INDEX_PATH))


def rerank_candidates(reference: Tensor, candidates: Mapping[str, float], sources: Tensor) -> str:
    """Return the best of `candidates` (character to similarity) after registration.

    `sources` holds each candidate's source SDF. Its mismatch with `reference` discriminates
    handwritten characters better than the similarity alone.
    """
    aligned = fit_and_align(reference.expand_as(sources)[:, None], sources[:, None])
    scores = torch.tensor(list(candidates.values())) - 0.2 * aligned.compute_mismatch()[:, 0]
    return list(candidates)[int(scores.argmax())]


def extract_features(sdfs: Tensor, slant: Tensor) -> Tensor:
    """Return unit-length histograms of 8 edge orientations in 8 × 8 zones: (glyphs, 512).

    Each glyph is first normalized in size, and for `slant`, which is (shear_x, shear_y).
    """
    shear_x, shear_y = slant.tolist()
    shear = torch.tensor([[1, shear_x], [shear_y, 1]])
    center, spread = compute_moments(compute_skeleton(compute_ridges(sdfs)), shear.inverse())
    # Only part of the aspect ratio is removed, or 一 would be stretched into a square.
    scale = spread**0.75 * spread.amax(-2, keepdim=True) ** 0.25 / (SDF_RESOLUTION / 4.2)
    affine = shear @ torch.cat([scale * torch.eye(2), center], -1)
    normalized = sample_maps(
        blur_maps(sdfs.sigmoid(), 1.0, 64), apply_affine(affine, get_pixel_grid(64, sdfs.device))
    )
    grad_y, grad_x = torch.gradient(normalized, dim=(-2, -1))
    angles = torch.arange(8).view(8, 1, 1) * torch.pi / 4
    responses = (grad_x * angles.cos() + grad_y * angles.sin() - 0.7 * grad_x.hypot(grad_y)).relu()
    histograms = blur_maps(responses, 7.5, 8).flatten(1).sqrt()
    return histograms / (histograms.norm(dim=1, keepdim=True) + 1e-6)


def build_index(chars: str, features_by_face: Sequence[Tensor]) -> RecognitionIndex:
    """Fit Fisher's linear discriminant to each face's features of `chars` (NaN where absent)."""
    samples = torch.stack(list(features_by_face))
    means = samples.nanmean(0)
    within_class_covariance = (samples - means).nan_to_num().flatten(0, 1).T.cov()
    # A few printed faces underestimate how glyphs vary, so the eigenvalues are regularized.
    eigenvalues, eigenvectors = torch.linalg.eigh(within_class_covariance)
    whitening = eigenvectors / (eigenvalues + eigenvalues.mean()).sqrt()
    _, directions = torch.linalg.eigh((means @ whitening).T.cov())
    projection = whitening @ directions[:, -PROJECTION_DIMENSIONS:]
    templates = (means - means.mean(0)) @ projection
    templates = (127 * templates / templates.abs().amax(1, keepdim=True)).round().to(torch.int8)
    code_points = torch.tensor([ord(char) for char in chars])
    return RecognitionIndex(code_points, projection.contiguous(), means.mean(0), templates)
