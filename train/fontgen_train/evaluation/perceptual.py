"""LPIPS and FID, from the libraries of the optional `eval` extra.

By default those libraries download their networks from outside the Hub. They are given timm's
copies of the torchvision weights instead, so that HF_ENDPOINT and the Hub cache apply.
"""

import warnings
from types import MappingProxyType
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fontgen.errors import InputError
from fontgen.model.hub import HubLocation, download_files
from fontgen.style.warp import to_coverage

VGG, INCEPTION = "vgg16.tv_in1k", "inception_v3.tv_in1k"
PERCEPTUAL_NETWORKS = MappingProxyType(
    {
        "lpips": f"the lpips package's calibrated v0.1 layers on timm/{VGG}",
        "fid": f"torchmetrics on timm/{INCEPTION}, not the TensorFlow Inception of published FIDs",
    }
)
BATCH_SIZE = 16


class PretrainedMetrics:
    """The implementation of `PerceptualMetrics`. SDFs may be on any device."""

    def __init__(self, device: torch.device) -> None:
        try:
            import lpips
            import timm  # noqa: F401 - reports a missing package before any download
            from torchmetrics.image.fid import FrechetInceptionDistance
        # torchvision raises RuntimeError if it was built for another torch version.
        except (ImportError, RuntimeError) as error:
            raise InputError(
                f"--perceptual cannot load LPIPS and FID ({error}). Install the extra with "
                '`pip install ".[eval]"` in a clone, or omit --perceptual.'
            ) from error
        self._device = device
        with warnings.catch_warnings(action="ignore"):  # lpips uses a deprecated torchvision call.
            self._lpips = lpips.LPIPS(net="vgg", pnet_rand=True, verbose=False)
        backbone_state = _load_timm_model(VGG).features.state_dict()
        # lpips splits the backbone into slices, whose layers keep their indices.
        self._lpips.net.load_state_dict(
            {key: backbone_state[key.partition(".")[2]] for key in self._lpips.net.state_dict()}
        )
        self._lpips.to(device)
        self._inception = _load_timm_model(INCEPTION).to(device)
        self._inception.reset_classifier(0)
        self._fid_class = FrechetInceptionDistance

    @torch.no_grad()
    def compute_lpips(self, prediction: Tensor, target: Tensor) -> float:
        batch_pairs = zip(prediction.split(BATCH_SIZE), target.split(BATCH_SIZE), strict=True)
        distances = [self._lpips(*map(self._to_rgb, pair), normalize=True) for pair in batch_pairs]
        return torch.cat(distances).mean().item()

    @torch.no_grad()
    def extract_features(self, sdfs: Tensor) -> Tensor:
        config = self._inception.pretrained_cfg
        mean, std = (
            sdfs.new_tensor(config[key], device=self._device).view(3, 1, 1)
            for key in ("mean", "std")
        )
        batches = (
            F.interpolate(self._to_rgb(batch), config["input_size"][1:], mode="bilinear")
            for batch in sdfs.split(BATCH_SIZE)
        )
        return torch.cat([self._inception((images - mean) / std).cpu() for images in batches])

    def compute_fid(self, prediction_features: Tensor, target_features: Tensor) -> float:
        if len(target_features) < 2:
            raise InputError(
                f"FID needs 2 or more glyphs in each split, but one has {len(target_features)}. "
                "Increase --glyphs."
            )
        # FID is invariant under rotation. Projecting onto the span of the samples avoids the
        # eigendecomposition of a 2048 × 2048 matrix for small sets.
        prediction, target = prediction_features.double(), target_features.double()
        basis = torch.linalg.qr(torch.cat([prediction, target]).T).Q
        metric = self._fid_class(_IdentityFeatureExtractor(basis.shape[1]))
        metric.update(prediction @ basis, real=False)
        metric.update(target @ basis, real=True)
        return max(metric.compute().item(), 0.0)

    def _to_rgb(self, sdfs: Tensor) -> Tensor:
        return (1 - to_coverage(sdfs.to(self._device))).expand(-1, 3, -1, -1)


class _IdentityFeatureExtractor(nn.Identity):
    """Makes torchmetrics accept precomputed features."""

    def __init__(self, feature_count: int) -> None:
        super().__init__()
        self.num_features = feature_count


def _load_timm_model(name: str) -> Any:
    import timm

    path = download_files(HubLocation(f"timm/{name}"), ["model.safetensors"]) / "model.safetensors"
    return timm.create_model(name, pretrained=True, pretrained_cfg_overlay={"file": path}).eval()
