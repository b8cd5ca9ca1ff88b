"""An adversarial loss on small patches, which makes the compact model commit to one terminal.

Where the references leave a detail open, a regression loss averages the possibilities into a blunt
shape that no designer draws. The critic's receptive field is 26 px, so it judges terminals, corners
and edges, and cannot ask for another structure.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fontgen.model.device import enable_mixed_precision

CHANNELS = 128
INPUT_NOISE = 0.03
"""Hides differences in resampling that the tracer would not see either."""


class PatchCritic(nn.Module):
    """A projection discriminator, conditioned on other glyphs of the same style."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(1, CHANNELS // 4, 4, 2, 1),
            nn.LeakyReLU(0.2),
            nn.Conv2d(CHANNELS // 4, CHANNELS // 2, 4, 2, 1),
            nn.LeakyReLU(0.2),
            nn.Conv2d(CHANNELS // 2, CHANNELS, 3, 1, 1),
            nn.LeakyReLU(0.2),
            nn.Conv2d(CHANNELS, CHANNELS, 3, 1, 1),
            nn.LeakyReLU(0.2),
        )
        self.projection = nn.Sequential(
            nn.LayerNorm(CHANNELS),
            nn.Linear(CHANNELS, 2 * CHANNELS),
            nn.SiLU(),
            nn.Linear(2 * CHANNELS, CHANNELS + 1),
        )

    def forward(
        self, prediction: Tensor, target: Tensor, examples: Tensor, reconstruction_loss: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the generator's loss and the critic's.

        `examples` are (styles, N, 1, H, W), and the others (styles × glyphs, 1, H, W). The gradient
        of the generator's loss has the norm of that of `reconstruction_loss`, so that its weight
        means the same however confident the critic is.
        """
        detached = prediction.detach().requires_grad_()
        with enable_mixed_precision(prediction.device):
            features, weights = self._extract_features(examples.flatten(0, 1))
            pooled = (features * weights).sum((2, 3)).unflatten(0, examples.shape[:2]).mean(1)
            head = self.projection(pooled).repeat_interleave(len(target) // len(examples), 0)
            real_scores, real_weights = self._score_patches(target, head)
            fake_scores, fake_weights = self._score_patches(detached, head)

        def average_patches(losses: Tensor, patch_weights: Tensor) -> Tensor:
            return (losses * patch_weights).sum((1, 2, 3)).mean()

        critic_loss = average_patches(F.softplus(-real_scores), real_weights)
        critic_loss = critic_loss + average_patches(F.softplus(fake_scores), fake_weights)
        generator_loss = average_patches(F.softplus(-fake_scores), fake_weights)
        (gradient,) = torch.autograd.grad(generator_loss, detached, retain_graph=True)
        (reference,) = torch.autograd.grad(reconstruction_loss, prediction, retain_graph=True)
        gradient = gradient * (reference.norm() / (gradient.norm() + 1e-12))
        # This has the value of the generator's loss and the rescaled gradient, which reaches the
        # generator alone.
        return generator_loss.detach() + (
            (prediction - detached.detach()) * gradient
        ).sum(), critic_loss

    def _extract_features(self, sdfs: Tensor) -> tuple[Tensor, Tensor]:
        """Return patch features, and weights that sum to 1 over each glyph's patches on edges."""
        images = (1.5 * sdfs).tanh()
        images = images + 1 + INPUT_NOISE * torch.randn_like(images)
        features = self.layers(images.contiguous(memory_format=torch.channels_last))
        on_edge = F.max_pool2d((sdfs.detach().abs() < 2).float(), 4)
        return features, on_edge / (on_edge.sum((2, 3), keepdim=True) + 1)

    def _score_patches(self, sdfs: Tensor, head: Tensor) -> tuple[Tensor, Tensor]:
        features, weights = self._extract_features(sdfs)
        scores = features.flatten(2).mT @ head[:, :-1, None] + head[:, -1:, None]
        return scores.float().view_as(weights), weights
