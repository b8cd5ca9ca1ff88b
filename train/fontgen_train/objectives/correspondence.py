"""Registration of a prediction to its target, so that the loss ignores unpredictable layout.

The stroke network is trained on the guides that it meets in `make`, whose strokes do not lie on
the target's. A plain loss would make it average over stroke positions.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from fontgen.style.registration import compute_ridges, register_ridges
from fontgen.style.warp import FLOW_RESOLUTION, blur_maps, get_pixel_grid, sample_maps, to_coverage


@torch.no_grad()
def estimate_correspondence(
    prediction: Tensor, guide_flow: Tensor, target: Tensor, target_flow: Tensor
) -> Tensor:
    """Return the flow that warps `prediction` onto `target`.

    The two given flows both start from the fitted source, so composing them gives an estimate. Its
    detail is then registered again from the prediction. The source's detail would hide part of the
    style, such as shorter feet, which the network could then never learn.
    """
    grid, flow = get_pixel_grid(FLOW_RESOLUTION, target.device), target_flow - guide_flow
    for _ in range(2):
        flow = target_flow - sample_maps(guide_flow, (grid + flow).clamp(-62, 62))
    moving, fixed = (
        torch.cat([compute_ridges(sdf), F.avg_pool2d(to_coverage(sdf), 2)], 1)
        for sdf in (prediction, target)
    )
    return register_ridges(moving, fixed, blur_maps(flow, 3.0), first_level=2)
