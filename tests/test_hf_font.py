"""HF-Font against its paper: the tables, and the equations on small closed-form cases."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn, tensor

from fontgen.model.hf_font.filters import FILTERS
from fontgen.model.hf_font.model import HfFont, HfFontConfig, align_content, attend_to_codes
from fontgen.model.layers.attention import GroupedResidual, GroupedResidualAttention, PositionBias
from fontgen.model.layers.encoding import convert_logits_to_sdf
from fontgen.style.fit import fit_and_align
from fontgen_train.corpus.loader import load_batch
from fontgen_train.corpus.sampler import Labels, Sampler
from fontgen_train.corpus.store import Corpus
from fontgen_train.objectives.discriminator import Discriminator
from fontgen_train.objectives.hf_font import HfFontObjective, HfFontTraining, quantize_latents
from fontgen_train.objectives.losses import (
    compute_contrastive_loss,
    compute_feature_matching_loss,
    compute_hinge_loss,
)
from tiny_training import load_bundled_face, write_tiny_corpus

TINY_CONFIG = HfFontConfig(width=16, codes=4)


def is_close(actual, expected):
    return np.allclose(actual.detach(), expected, atol=1e-5)


@torch.no_grad()
def set_parameters(layer, weight, bias=0.0):
    layer.weight.copy_(torch.as_tensor(weight))
    layer.bias.copy_(torch.as_tensor(bias))


def test_layers_match_table_4():
    def get_channel_counts(network):
        layers = [layer for layer in network.modules() if isinstance(layer, nn.Conv2d)]
        return [layer.out_channels for layer in layers if layer.kernel_size == (3, 3)]

    with torch.device("meta"):
        model, image = HfFont(HfFontConfig()), torch.empty(1, 1, 128, 128)
    assert get_channel_counts(model.content_encoder) == [32, 64, 128, 256, 256]
    for encoder in (model.spatial_encoder, model.high_encoder):
        assert get_channel_counts(encoder) == [32, 64, 128] + [128] * 4 + [256] * 4
        assert encoder(image).shape == model.content_encoder(image).shape == (1, 256, 16, 16)
    assert get_channel_counts(model.decoder) == [256] * 6 + [128, 64, 32, 1]
    assert model.codebook.shape == (100, 256)
    discriminator = Discriminator(256, Labels(3, "永和"))
    assert get_channel_counts(discriminator) == [32, 64, 64, 128, 128, 256, 256, 512, 512, 512, 512]
    assert torch.linalg.matrix_norm(
        discriminator.layers[0].weight.flatten(1), 2
    ).item() == pytest.approx(1, abs=0.1)


def test_quantization_matches_equations_1_and_2():
    latent = tensor([[0.9, 0.0], [0.0, 3.0]]).T.reshape(1, 2, 1, 2).requires_grad_()
    codebook = tensor([[1.0, 0.0], [0.0, 2.0], [9.0, 9.0]], requires_grad=True)
    codes, loss = quantize_latents(latent, codebook, 0.25)
    assert is_close(codes[0, :, 0].T, [[1, 0], [0, 2]])
    assert is_close(loss, 1.25 * (0.1**2 + 1) / 4)
    (loss + 7 * codes.sum()).backward()
    # The codebook gets only the first term's gradient. The encoder gets the commitment term's,
    # which has weight 0.25, plus the decoder's.
    assert is_close(codebook.grad, [[0.05, 0], [0, -0.5], [0, 0]])
    assert is_close(latent.grad[0, :, 0].T, [[7 - 0.0125, 7], [7, 7.125]])


def test_content_alignment_matches_equations_3_and_4():
    content = tensor([[[[2.0, 0.0], [0.0, 1.0]]]])
    # The cosines are 1 and 0 in the first channel, and -1 and 0.8 in the second.
    references = tensor([[[[5.0, 0.0], [0.0, -3.0]], [[0.0, 1.0], [3.0, 4.0]]]])
    spatial = tensor([[[[1.0, 0.0], [10.0, 0.0]], [[0.0, 1.0], [0.0, 10.0]]]])
    weight_0, weight_1 = 1 / (1 + math.exp(-1)), 1 / (1 + math.exp(1.8))
    expected = [[weight_0, 1 - weight_0], [10 * weight_1, 10 * (1 - weight_1)]]
    assert is_close(align_content(content, references, spatial)[0, 0], expected)


def test_grouped_residual_matches_equation_5():
    layer = GroupedResidual(4)
    set_parameters(layer.halves[0], [[0.0, 1.0], [1.0, 0.0]])
    set_parameters(layer.halves[1], [[2.0, 0.0], [0.0, 0.0]], [0.0, 1.0])
    assert is_close(layer(tensor([1.0, 2.0, 3.0, 4.0])), [3, 3, 9, 5])


def test_position_bias_matches_equation_6():
    bias = PositionBias(hidden_channels=2)
    set_parameters(bias.layers[0], torch.eye(2), 1.0)
    set_parameters(bias.layers[2], [[1.0, 10.0]], -11.0)
    expected = [0, (1 - math.exp(-1.6)) - 10 * (1 - math.exp(-0.8))]
    assert is_close(bias(tensor([[0.0, 0.0], [0.5, -0.25]])), expected)


def test_attention_matches_equation_7():
    block = GroupedResidualAttention(2)
    for grouped in (block.query, block.key, block.value):
        for linear in grouped.halves:
            set_parameters(linear, 0.0)
    set_parameters(block.project, 2 * torch.eye(2))
    # Cosines of 0.6 and 0.8, times 10, plus the bias: 7 against 8.
    actual = block(tensor([[3.0, 4.0]]), tensor([[2.0, 0.0], [0.0, 5.0]]), tensor([1.0, 0.0]))
    attention_weight = 1 / (1 + math.e)
    assert is_close(actual, [[4 * attention_weight, 10 * (1 - attention_weight)]])


def test_adversarial_losses_match_equations_8_and_9():
    assert is_close(compute_hinge_loss(tensor([2.0, 0.5]), tensor([-3.0, 0.2])), 0.25 + 0.6)
    fake_features, real_features = (
        [tensor([1.0, 3.0]), tensor([5.0])],
        [tensor([2.0, 0.0]), tensor([1.0])],
    )
    assert is_close(compute_feature_matching_loss(fake_features, real_features), 2 + 4)


def test_contrastive_loss_matches_equation_10():
    angles, style_labels = [0.0, 0.3, 0.5, 0.9, 1.0], [0, 0, 0, 1, 1]
    total = 0.0
    for index, angle in enumerate(angles):
        terms = {
            other_index: math.exp(math.cos(angle - other_angle) / 0.07)
            for other_index, other_angle in enumerate(angles)
            if other_index != index
        }
        log_probabilities = [
            math.log(term / sum(terms.values()))
            for other_index, term in terms.items()
            if style_labels[other_index] == style_labels[index]
        ]
        total -= sum(log_probabilities) / len(log_probabilities)
    embeddings = tensor([[3 * math.cos(angle), 3 * math.sin(angle)] for angle in angles])
    assert is_close(compute_contrastive_loss(embeddings, tensor(style_labels)), total / 5)


def test_high_pass_filters_have_expected_responses():
    impulse = torch.zeros(1, 1, 4, 4)
    impulse[..., 1, 1] = 1
    sqrt2 = math.sqrt(2)
    assert is_close(FILTERS["laplacian"](impulse)[0, 0, :3, :3], [[0, 1, 0], [1, -4, 1], [0, 1, 0]])
    assert is_close(FILTERS["sobel"](impulse)[0, 0, :2, :3], [[sqrt2, 2, sqrt2], [2, 0, 2]])
    assert is_close(
        FILTERS["wavelet"](impulse)[0, 0, :2, :3], [[-0.25, -0.25, 0], [-0.25, 0.75, 0]]
    )
    phase = torch.arange(32).expand(1, 1, 32, 32) * math.tau / 32
    assert is_close(
        FILTERS["fourier"](1 + (2 * phase).cos() + (8 * phase).sin()), (8 * phase).sin()
    )


def test_position_attends_to_stylized_form_of_nearest_code():
    content = tensor([[0.0, 3.0, 0.0, 0.0]]).T[None, None]
    attention_weight = 1 / (1 + math.exp(-2))  # cosines of 0 and 1, scaled by sqrt(4 channels)
    actual = attend_to_codes(content, torch.eye(4)[:2], 10 * torch.eye(4)[None, 2:])
    assert is_close(actual.flatten(), [0, 0, 10 * (1 - attention_weight), 10 * attention_weight])


@pytest.mark.parametrize("logit_scale", [0.5, 4, 30])
def test_logits_convert_to_sdf_with_same_zero_contour(logit_scale):
    expected = torch.from_numpy(load_bundled_face("sans-black").render_sdf("永"))[None, None]
    actual = convert_logits_to_sdf(logit_scale * expected)
    assert (actual > 0).equal(expected > 0)
    assert (actual - expected)[expected.abs() < 2].abs().mean() < 0.25


def test_output_is_independent_of_batch_and_reference_order():
    torch.manual_seed(0)
    model = HfFont(TINY_CONFIG).eval().requires_grad_(False)

    def render_sdfs(face, chars):
        return torch.from_numpy(
            np.stack([load_bundled_face(face).render_sdf(char) for char in chars])
        )[:, None]

    def generate_sdfs(face, references, chars):
        aligned_references = fit_and_align(
            render_sdfs(face, references)[None], render_sdfs("sans-light", references)[None]
        )
        return model.generate(
            model.encode_style(aligned_references), render_sdfs("sans-light", chars)
        )

    actual = generate_sdfs("serif-bold", "永和南", "秋水")
    assert actual.shape == (2, 1, 128, 128) and actual.dtype == torch.float32
    assert torch.allclose(actual[1:], generate_sdfs("serif-bold", "南永和", "水"), atol=1e-2)
    assert not torch.allclose(actual, generate_sdfs("kai-regular", "永和南", "秋水"), atol=1e-2)


@pytest.mark.parametrize(
    "ablation",
    [
        {"gate": False, "high_frequency": False, "fusion": False},
        {"high_frequency": False},
        {"fusion": False},
        {"alignment": False},
        {"grouped_residual": False},
        {"position_bias": False},
        {"filter": "sobel"},
        {"filter": "wavelet"},
        {"filter": "fourier"},
    ],
    ids=str,
)
def test_ablation_changes_loss_and_trains_all_remaining_modules(tmp_path, ablation):
    sampler = Sampler(Corpus(write_tiny_corpus(tmp_path)))

    def compute_image_loss(config):
        torch.manual_seed(0)
        objective = HfFontObjective(HfFont(config), HfFontTraining(), sampler.labels)
        return objective.model, objective(
            load_batch(sampler, objective.get_batch_spec(1, 2), "0"), None
        )["image"]

    model, loss = compute_image_loss(replace(TINY_CONFIG, **ablation))
    assert loss.isfinite() and loss != compute_image_loss(TINY_CONFIG)[1]
    loss.backward()
    frozen_modules = {
        name.split(".")[0] for name, parameter in model.named_parameters() if parameter.grad is None
    }
    assert frozen_modules == {"content_encoder", "codebook"}


def test_generator_and_discriminator_losses_train_disjoint_modules(tmp_path):
    sampler = Sampler(Corpus(write_tiny_corpus(tmp_path)))
    objective = HfFontObjective(HfFont(TINY_CONFIG), HfFontTraining(), sampler.labels)
    losses = objective(load_batch(sampler, objective.get_batch_spec(2, 2), "0"), None)
    for name, loss in losses.items():
        objective.zero_grad()
        loss.backward(retain_graph=True)
        trained_modules = {
            key.split(".")[0]
            for key, parameter in objective.named_parameters()
            if parameter.grad is not None
        }
        expected_modules = {
            "discriminator": {"discriminator"},
            "contrastive": {"model", "contrast"},
        }
        assert trained_modules == expected_modules.get(name, {"model"})
