"""Model inference, shared by `make` and `eval`. It imports neither skia nor numba.

SDF batches are shaped (glyphs, 1, SDF_RESOLUTION, SDF_RESOLUTION), in pixels.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from fontgen.errors import is_out_of_memory
from fontgen.model.device import enable_mixed_precision
from fontgen.model.interface import Model
from fontgen.progress import ProgressCallback, ignore_progress
from fontgen.style.fit import AlignedReferences

MIN_BORDER_DISTANCE = 1.5
"""Minimum distance in pixels from a predicted layout to the outermost pixels of the canvas."""


class InferenceOutput(NamedTuple):
    prediction: Tensor
    guide: Tensor
    """The input of `Model.generate`: the predicted layout where it applies, else the source."""


def get_model_device(model: Model) -> torch.device:
    return next(model.parameters()).device


@torch.no_grad()
def encode_references(
    model: Model, references: AlignedReferences, on_progress: ProgressCallback = ignore_progress
) -> Any:
    """Return the style encoding that `run_inference` takes. `on_progress` counts tuning steps."""
    device = get_model_device(model)
    on_device = references.to(device)
    with enable_mixed_precision(device):
        style = model.encode_style(on_device)
        model.finetune_style(style, on_device, on_progress)
    return style


@torch.inference_mode()
def run_inference(
    model: Model, style: Any, affine_source: Tensor, full_width_mask: Tensor, strength: float = 1.0
) -> InferenceOutput:
    """Restyle a batch of fitted source SDFs. The output is on the device of `affine_source`.

    The predicted layout applies only to the glyphs in `full_width_mask`, and only if it stays
    inside the canvas. `strength` interpolates from the guide (0) to the model's output (1). A batch
    that exceeds the device's memory is split in two, recursively.
    """
    device = affine_source.device
    try:
        with enable_mixed_precision(device):
            layout = model.predict_layout(style, affine_source)
            layout_mask = full_width_mask.to(device) & _is_inside_canvas(layout)
            guide = torch.where(layout_mask.view(-1, 1, 1, 1), layout, affine_source)
            return InferenceOutput(guide.lerp(model.generate(style, guide), strength), guide)
    except (RuntimeError, MemoryError) as error:
        # Only CUDA raises OutOfMemoryError. MPS and the CPU raise a plain RuntimeError.
        is_retryable = isinstance(error, torch.OutOfMemoryError) or is_out_of_memory(error)
        if len(affine_source) == 1 or not is_retryable:
            raise
    # The retry is outside the handler, whose traceback keeps the failed batch's tensors alive.
    sub_batches = zip(affine_source.chunk(2), full_width_mask.chunk(2), strict=True)
    outputs = [run_inference(model, style, *sub_batch, strength) for sub_batch in sub_batches]
    return InferenceOutput(*map(torch.cat, zip(*outputs, strict=True)))


def _is_inside_canvas(sdfs: Tensor) -> Tensor:
    """Return a mask by glyph. A very wide style's layout can push a stem off the canvas."""
    border = torch.cat([sdfs[:, 0, [0, -1]], sdfs[:, 0, :, [0, -1]].mT], 1)
    return border.amax((1, 2)) < -MIN_BORDER_DISTANCE
