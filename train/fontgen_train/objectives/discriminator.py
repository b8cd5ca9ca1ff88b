"""The HF-Font paper's discriminator, conditioned on a face label and a character label."""

import torch
from torch import Tensor, nn
from torch.nn.utils.parametrizations import spectral_norm

from fontgen.model.layers.convolution import ResidualLayer
from fontgen_train.corpus.sampler import Labels


class Discriminator(nn.Module):
    """A projection discriminator. With `channels=256`, its layers are those of Table 4."""

    def __init__(self, channels: int, labels: Labels) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            spectral_norm(nn.Conv2d(1, channels // 8, 3, 2, 1)),
            ResidualLayer(channels // 8, channels // 4, pool=True, norm="spectral"),
            ResidualLayer(channels // 4, channels // 2, pool=True, norm="spectral"),
            ResidualLayer(channels // 2, channels, pool=True, norm="spectral"),
            ResidualLayer(channels, 2 * channels, norm="spectral"),
            ResidualLayer(2 * channels, 2 * channels, norm="spectral"),
        )
        self.faces = spectral_norm(nn.Embedding(labels.face_count, 2 * channels))
        self.chars = spectral_norm(nn.Embedding(len(labels.chars), 2 * channels))

    def forward(
        self, images: Tensor, face_labels: Tensor, char_labels: Tensor
    ) -> tuple[Tensor, list[Tensor]]:
        """Return the face and character logits (N, 2), and the feature maps of every layer."""
        features, layer_features = (2 * images - 1).to(memory_format=torch.channels_last), []
        for layer in self.layers:
            features = layer(features)
            layer_features.append(features)
        embeddings = torch.stack([self.faces(face_labels), self.chars(char_labels)], 1)
        logits = (embeddings * features.relu().mean((2, 3))[:, None]).sum(-1)
        return logits.float(), layer_features
