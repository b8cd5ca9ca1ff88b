"""The high-pass filters that the HF-Font paper compares in Table 6. Images are (N, 1, H, W)."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from fontgen.model.layers.convolution import apply_laplacian

FOURIER_CUTOFF = 1 / 8
"""The Fourier filter removes frequencies below this, in cycles per pixel."""


def apply_sobel(images: Tensor) -> Tensor:
    """Return the gradient magnitude."""
    kernel_x = images.new_tensor([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]])
    gradient = F.conv2d(images, torch.stack([kernel_x, kernel_x.T])[:, None], padding=1)
    return gradient.square().sum(1, keepdim=True).sqrt()


def apply_wavelet(images: Tensor) -> Tensor:
    """Return the reconstruction from the three detail bands of a one-level Haar transform."""
    return images - F.interpolate(F.avg_pool2d(images, 2), scale_factor=2)


def apply_fourier(images: Tensor) -> Tensor:
    """Apply an ideal high-pass filter at `FOURIER_CUTOFF`."""
    height, width = images.shape[-2:]
    frequencies_y = torch.fft.fftfreq(height, device=images.device)
    frequencies_x = torch.fft.rfftfreq(width, device=images.device)
    passband_mask = frequencies_y[:, None].hypot(frequencies_x) >= FOURIER_CUTOFF
    return torch.fft.irfft2(torch.fft.rfft2(images) * passband_mask, (height, width))


FILTERS: dict[str, Callable[[Tensor], Tensor]] = {
    "laplacian": apply_laplacian,
    "sobel": apply_sobel,
    "wavelet": apply_wavelet,
    "fourier": apply_fourier,
}
"""Filters by the value of the setting `network.filter`."""
