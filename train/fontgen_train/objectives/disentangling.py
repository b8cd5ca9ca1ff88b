"""The MX-Font++ losses that disentangle style from content and specialize the experts."""

import math
from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from torch import Tensor


def compute_homogeneity_loss(style: Tensor, content: Tensor) -> Tensor:
    """Equation 9, on each image's flattened features: 1 if parallel, 0 if antiparallel."""
    similarity = F.cosine_similarity(style.flatten(1).float(), content.flatten(1).float())
    return ((similarity + 1) / 2).mean()


def match_experts(costs: NDArray[np.floating]) -> NDArray[np.bool_]:
    """Return a mask of the lowest-cost max(rows, columns) entries that cover each row and column.

    With at least as many rows as columns, each row is assigned to exactly one column. The default
    is its lowest-cost column, and the Hungarian algorithm selects the rows that cover all columns
    at the lowest additional cost.
    """
    if len(costs) < costs.shape[1]:
        return match_experts(costs.T).T
    assigned_columns = costs.argmin(1)
    rows, columns = linear_sum_assignment(costs - costs.min(1, keepdims=True))
    assigned_columns[rows] = columns
    return assigned_columns[:, None] == np.arange(costs.shape[1])


def compute_component_loss(logits: Tensor, component_labels: Sequence[Sequence[int]]) -> Tensor:
    """Return the cross-entropy between each expert's prediction and its matched components.

    `logits` has shape (images, experts, classes). `component_labels` lists each image's classes.
    """
    costs = -logits.float().log_softmax(-1)
    # linear_sum_assignment rejects NaN. The loss keeps it, so that the trainer skips the step.
    finite_costs = costs.detach().nan_to_num(0, 0, 0).cpu().numpy()
    weights = np.zeros_like(finite_costs)
    for image_index, labels in enumerate(component_labels):
        assignment = match_experts(finite_costs[image_index][:, labels])
        weights[image_index][:, labels] = assignment / assignment.sum()
    return (costs * torch.from_numpy(weights).to(costs.device)).sum() / len(costs)


def compute_entropy_loss(logits: Tensor) -> Tensor:
    """Return the maximum entropy minus the mean entropy, in nats: 0 for uniform predictions."""
    log_probabilities = logits.float().log_softmax(-1)
    negative_entropy = (log_probabilities.exp() * log_probabilities).sum(-1).mean()
    return math.log(logits.shape[-1]) + negative_entropy


def compute_hsic(x: Tensor, y: Tensor) -> Tensor:
    """Return the Hilbert-Schmidt independence criterion of paired samples (..., N, C).

    This is the biased estimator tr(KHLH) / (N - 1)², which is never negative.
    """
    sample_count = x.shape[-2]
    trace = (_compute_centered_kernel(x) * _compute_centered_kernel(y)).sum((-2, -1))
    return trace / (sample_count - 1) ** 2


def _compute_centered_kernel(samples: Tensor) -> Tensor:
    """Return the double-centered Gaussian kernel matrix (..., N, N).

    The bandwidth is the mean squared distance, so scaling the samples cannot reduce the loss.
    """
    squared_distances = (samples[..., None, :] - samples[..., None, :, :]).square().sum(-1)
    kernel = (-squared_distances / (squared_distances.mean((-2, -1), keepdim=True) + 1e-8)).exp()
    kernel = kernel - kernel.mean(-1, keepdim=True)
    return kernel - kernel.mean(-2, keepdim=True)


def compute_independence_loss(combined: Tensor, style: Tensor, content: Tensor) -> Tensor:
    """Return the HSIC between each expert's style and content, and between each pair of experts.

    Features have shape (N, experts, C, height, width), and are averaged over their positions.
    The sum is divided by the expert count.
    """
    combined, style, content = (
        features.float().mean((-2, -1)).transpose(0, 1) for features in (combined, style, content)
    )
    pairwise_hsic = compute_hsic(combined[:, None], combined[None]).triu(1)
    return (compute_hsic(style, content).sum() + pairwise_hsic.sum()) / len(combined)
