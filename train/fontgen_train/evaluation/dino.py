"""The `dino` style distance, from DINOv2 features. It needs `transformers`, of the `eval` extra."""

from types import MappingProxyType

import torch
import torch.nn.functional as F
from torch import Tensor

from fontgen.errors import FontgenError, InputError
from fontgen.style.warp import to_coverage

REPOSITORY = "facebook/dinov2-small"
DINO_NETWORKS = MappingProxyType({"dino": f"pooled features of {REPOSITORY}"})
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
PATCH_SIZE = 14
BATCH_SIZE = 16


class DinoEncoder:
    """Embeds a set of glyphs as one vector. SDFs may be on any device."""

    def __init__(self, device: torch.device) -> None:
        try:
            from transformers import Dinov2Model
            from transformers.utils.logging import disable_progress_bar
        # transformers reports a broken optional dependency as RuntimeError.
        except (ImportError, RuntimeError) as error:
            raise InputError(
                f"--finished cannot load DINOv2 ({error}). Install the extra with "
                '`pip install ".[eval]"` in a clone, or omit --finished.'
            ) from error
        disable_progress_bar()
        try:
            network = Dinov2Model.from_pretrained(REPOSITORY, use_safetensors=True)
        except OSError as error:
            raise FontgenError(
                f"--finished cannot load {REPOSITORY} from the Hub or its cache. "
                "Check the connection, HF_ENDPOINT and HF_HUB_OFFLINE."
            ) from error
        self._network: torch.nn.Module = network.eval()
        self._network.to(device)
        self._device = device

    @torch.no_grad()
    def embed_glyphs(self, sdfs: Tensor) -> Tensor:
        """Return the mean of the glyphs' L2-normalized pooled features, on the CPU."""
        features = [
            self._network(pixel_values=self._preprocess_batch(batch)).pooler_output.cpu()
            for batch in sdfs.split(BATCH_SIZE)
        ]
        return F.normalize(torch.cat(features), dim=1).mean(0)

    def _preprocess_batch(self, sdfs: Tensor) -> Tensor:
        """Return normalized black-on-white RGB images.

        They are padded to a multiple of the patch size, because resizing would blur the edges.
        The image processor of `transformers` resizes, and may import torchvision.
        """
        padding = -sdfs.shape[-1] % PATCH_SIZE
        margins = (padding // 2, padding - padding // 2)
        images = 1 - F.pad(to_coverage(sdfs.to(self._device)), margins * 2)
        mean, std = images.new_tensor([IMAGENET_MEAN, IMAGENET_STD]).view(2, 3, 1, 1)
        return (images - mean) / std


def compute_dino_distance(prediction_embedding: Tensor, target_embedding: Tensor) -> float:
    """Return 100 × the squared distance between two results of `DinoEncoder.embed_glyphs`."""
    return 100 * (prediction_embedding - target_embedding).square().sum().item()
