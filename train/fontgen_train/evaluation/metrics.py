"""Metrics that need no pretrained network.

`prediction` and `target` are SDFs, shaped (glyphs, 1, SDF_RESOLUTION, SDF_RESOLUTION).
"""

import torch.nn.functional as F
from torch import Tensor

from fontgen.style.registration import compute_ridges, register_ridges
from fontgen.style.warp import FLOW_RESOLUTION, to_coverage, warp_sdf
from fontgen_train.evaluation.edges import compute_edge_distance

Metrics = dict[str, float]

SSIM_WINDOW_SIZE = 7


def compute_metrics(prediction: Tensor, target: Tensor) -> Metrics:
    """Return the metrics by their JSON keys. `style` is the key of the `edge` distance."""
    prediction_images, target_images = 1 - to_coverage(prediction), 1 - to_coverage(target)
    squared_error = F.mse_loss(prediction_images, target_images, reduction="none")
    return {
        "l1": F.l1_loss(prediction_images, target_images).item(),
        "rmse": squared_error.mean((1, 2, 3)).sqrt().mean().item(),
        "ssim": compute_ssim(prediction_images, target_images),
        "shape": compute_shape_error(prediction, target),
        "style": compute_edge_distance(prediction, target),
    }


def compute_ssim(first: Tensor, second: Tensor) -> float:
    """Return the mean SSIM of images in 0..1. It equals scikit-image's with default settings."""

    def apply_box_filter(images: Tensor) -> Tensor:
        filtered = F.avg_pool2d(images, (SSIM_WINDOW_SIZE, 1), 1)
        return F.avg_pool2d(filtered, (1, SSIM_WINDOW_SIZE), 1)

    first_mean, second_mean = apply_box_filter(first), apply_box_filter(second)
    product, square_sum = first_mean * second_mean, first_mean**2 + second_mean**2
    bessel_correction = SSIM_WINDOW_SIZE**2 / (SSIM_WINDOW_SIZE**2 - 1)
    covariance = bessel_correction * (apply_box_filter(first * second) - product)
    variance_sum = bessel_correction * (apply_box_filter(first**2 + second**2) - square_sum)
    luminance = (2 * product + 0.01**2) / (square_sum + 0.01**2)
    return (luminance * (2 * covariance + 0.03**2) / (variance_sum + 0.03**2)).mean().item()


def compute_shape_error(prediction: Tensor, target: Tensor) -> float:
    """Return the coverage error after smooth registration, as a fraction of the target's coverage.

    References do not determine where a designer puts each stroke. Registration removes that error,
    and leaves those of weight, terminals, and broken, merged or missing strokes.
    """
    zero_flow = prediction.new_zeros(len(prediction), 2, FLOW_RESOLUTION, FLOW_RESOLUTION)
    flow = register_ridges(compute_ridges(prediction), compute_ridges(target), zero_flow)
    registered_error, direct_error = (
        (to_coverage(sdfs) - to_coverage(target)).abs().sum((1, 2, 3))
        for sdfs in (warp_sdf(prediction, flow), prediction)
    )
    # Registration matches center lines, and can increase the error of glyphs that already coincide.
    error = registered_error.minimum(direct_error).sum()
    return (error / to_coverage(target).sum().clamp(min=1)).item()
