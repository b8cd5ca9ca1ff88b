"""Test-time adaptation: gradient steps on the references themselves.

An encoder extracts a style in one forward pass, so it captures only what training prepared it for.
Gradient descent also fits what is new in a style, and fits more of it given more references.
"""

import logging
import random
from collections.abc import Callable, Iterator

import torch
from torch import Tensor

logger = logging.getLogger(__name__)

BATCH_SIZE = 4
MIN_STEPS, MAX_STEPS = 12, 1000
CODE_LEARNING_RATE, WEIGHT_LEARNING_RATE = 0.25, 1.5e-3
MAX_HELD_OUT = 16
MIN_REFERENCES_TO_VALIDATE = 12
"""With fewer, the initial codes memorize a held-out reference, which biases its validation loss."""
STEPS_PER_VALIDATION = 100

LossFunction = Callable[[Tensor], Tensor]
"""Maps reference indices to their losses."""


def count_steps(reference_count: int) -> int:
    return min(MIN_STEPS + max(0, reference_count - BATCH_SIZE), MAX_STEPS)


def finetune_on_references(
    codes: Tensor, weights: list[Tensor], compute_loss: LossFunction, reference_count: int
) -> Iterator[None]:
    """Update `codes` and `weights` in place, and yield after each of `count_steps` steps.

    The last references are held out, and the parameters end at the values that scored best on
    them, which may be the initial ones.
    """
    parameters = [codes, *weights]
    step_count = count_steps(reference_count)
    held_out_count = 0
    if reference_count >= MIN_REFERENCES_TO_VALIDATE:
        held_out_count = min(reference_count // 6, MAX_HELD_OUT)
    training_count = reference_count - held_out_count
    held_out = torch.arange(training_count, reference_count)

    def compute_held_out_loss() -> float:
        return sum(
            compute_loss(batch).sum().item() for batch in held_out.split(BATCH_SIZE) if len(batch)
        )

    initial_loss = best_loss = compute_held_out_loss()
    best_values = [parameter.clone() for parameter in parameters]
    optimizer = _Adam(parameters, [CODE_LEARNING_RATE] + [WEIGHT_LEARNING_RATE] * len(weights))
    rng = random.Random(0)
    for step in range(1, step_count + 1):
        indices = rng.sample(range(training_count), min(training_count, BATCH_SIZE))
        optimizer.run_step(compute_loss, torch.tensor(indices), 1 - (step - 1) / step_count)
        is_validated = step % STEPS_PER_VALIDATION == 0 or step == step_count
        if is_validated and (loss := compute_held_out_loss()) <= best_loss:
            best_loss, best_values = loss, [parameter.clone() for parameter in parameters]
        yield
    for parameter, value in zip(parameters, best_values, strict=True):
        parameter.copy_(value)
    logger.debug(
        "Held-out loss of %d references: %.3f to %.3f.", held_out_count, initial_loss, best_loss
    )


class _Adam:
    """Adam with betas 0.7 and 0.95. torch's optimizers import its compiler, which takes seconds."""

    def __init__(self, parameters: list[Tensor], learning_rates: list[float]) -> None:
        self._parameters, self._learning_rates = parameters, learning_rates
        self._moments = [parameter.new_zeros(2, *parameter.shape) for parameter in parameters]
        self._step = 0

    def run_step(self, compute_loss: LossFunction, indices: Tensor, lr_factor: float) -> None:
        for parameter in self._parameters:
            parameter.requires_grad_()
        with torch.enable_grad():
            loss = compute_loss(indices).mean()
        gradients = torch.autograd.grad(loss, self._parameters)
        self._step += 1
        scale = lr_factor * (1 - 0.95**self._step) ** 0.5 / (1 - 0.7**self._step)
        for parameter, gradient, (mean, square), learning_rate in zip(
            self._parameters, gradients, self._moments, self._learning_rates, strict=True
        ):
            mean.lerp_(gradient, 0.3)
            square.lerp_(gradient.square(), 0.05)
            parameter.requires_grad_(False)
            parameter.addcdiv_(mean, square.sqrt() + 1e-8, value=-learning_rate * scale)
