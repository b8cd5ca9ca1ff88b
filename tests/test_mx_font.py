"""MX-Font++ against its paper's equations, and end to end through training and `make`."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import tensor
from typer.testing import CliRunner

import fontgen
from font_helpers import save_references
from fontgen.errors import InputError
from fontgen.model.mx_font.aggregation import (
    AggregationAttention,
    AggregationBlock,
    ChannelAttention,
    SpatialAttention,
)
from fontgen.model.mx_font.model import MxFont, MxFontConfig
from fontgen.model.store import load_weights
from fontgen.style.fit import fit_and_align
from fontgen.style.warp import to_coverage
from fontgen_cli.main import app
from fontgen_train import loop
from fontgen_train.corpus.loader import load_batch
from fontgen_train.corpus.sampler import Sampler
from fontgen_train.corpus.store import Corpus
from fontgen_train.objectives.disentangling import (
    compute_component_loss,
    compute_entropy_loss,
    compute_homogeneity_loss,
    compute_hsic,
    compute_independence_loss,
    match_experts,
)
from fontgen_train.objectives.mx_font import MxFontObjective, MxFontTraining
from tiny_training import HANZI_SUBSET, RecordingCallback, write_tiny_corpus

NETWORK_SETTINGS = {"width": 16, "experts": 2, "blocks": 1, "heads": 2}
TINY_CONFIG = MxFontConfig(**NETWORK_SETTINGS)


@pytest.fixture(autouse=True)
def seed_rng():
    torch.manual_seed(0)


@pytest.fixture(scope="module")
def corpus_path(tmp_path_factory):
    return write_tiny_corpus(tmp_path_factory.mktemp("corpus"))


@pytest.fixture(scope="module")
def sampler(corpus_path):
    return Sampler(Corpus(corpus_path))


def build_objective(sampler, config=TINY_CONFIG, **settings):
    torch.manual_seed(0)
    labels = replace(
        sampler.labels, components=tuple(("口", char) for char in sampler.labels.chars)
    )
    return MxFontObjective(MxFont(config), MxFontTraining(**settings), labels)


def write_ids(path, chars=HANZI_SUBSET):
    lines = [
        f"U+{ord(char):04X}\t{char}\t⿰{'木口日'[ord(char) % 3]}{'火山'[ord(char) % 2]}"
        for char in chars
    ]
    path.write_text("\n".join(lines), "utf-8")
    return path


def is_close(actual, expected):
    return torch.allclose(actual, torch.as_tensor(expected, dtype=actual.dtype), atol=1e-5)


def test_six_experts_each_output_style_content_and_skip_features():
    with torch.device("meta"):
        features = MxFont(MxFontConfig()).extract_features(torch.empty(1, 1, 128, 128))
    assert features.style.shape == features.content.shape == (1, 6, 256, 16, 16)
    assert features.skip.shape == (1, 6, 128, 32, 32)


def test_aggregation_block_matches_equations_2_and_3():
    block, tokens = AggregationBlock(8, 2, 2), torch.randn(2, 4, 4, 8)
    attended = tokens + block.attention[1](F.layer_norm(tokens, [8]))
    expected = attended + block.feed_forward[1:](F.layer_norm(attended, [8]))
    assert is_close(block(tokens.movedim(-1, 1)).movedim(1, -1), expected)


def test_aggregation_attention_matches_equations_4_and_5():
    attention, tokens = AggregationAttention(8, 2, 2), torch.randn(1, 4, 4, 8)
    attention.project = torch.nn.Identity()
    assert is_close(attention(tokens)[..., :4], attention.spatial(tokens[..., :4]))
    assert is_close(attention(tokens)[..., 4:], attention.channel(tokens[..., 4:]))


@torch.no_grad()
def set_identity_projections(attention):
    """Make the queries, keys and values of `attention` equal to its input, and return it."""
    for layer in attention.children():
        channel_count = layer.in_features
        layer.weight.copy_(torch.eye(channel_count).repeat(layer.out_features // channel_count, 1))
        layer.bias.zero_()
    return attention


def test_spatial_attention_pools_keys_and_values_but_not_queries():
    tokens = tensor([[0.0, 4.0, 2.0, 2.0], [0.0, 0.0, 3.0, 5.0]])[None, ..., None]
    # The two windows pool to 1 and 3, so a query q gives the second a weight of sigmoid(2q).
    assert is_close(
        set_identity_projections(SpatialAttention(1, 1, 2))(tokens), 1 + 2 * (2 * tokens).sigmoid()
    )


def test_channel_attention_weights_channels_by_cosine_similarity():
    channels = tensor([[3.0, 4.0, 0.0], [0.0, 2.0, 0.0]])  # their cosine is 0.8
    self_weight = 1 / (1 + math.exp(-0.2))
    actual = set_identity_projections(ChannelAttention(2, 1))(channels.T[None, None])
    assert is_close(actual[0, 0].T, self_weight * channels + (1 - self_weight) * channels.flip(0))


@pytest.mark.parametrize(
    ("content", "expected"), [([6, 8], 1), ([-3, -4], 0), ([4, -3], 0.5), ([1, 0], 0.8)]
)
def test_homogeneity_loss_matches_equation_9(content, expected):
    assert is_close(compute_homogeneity_loss(tensor([[3, 4]]), tensor([content])), expected)


@pytest.mark.parametrize("shape", [(3, 3), (4, 2), (2, 5), (3, 1), (1, 3), (5, 3)], ids=str)
def test_matching_is_the_minimum_cost_cover(shape):
    min_size, max_size = sorted(shape)
    for costs in np.random.default_rng(0).random((10, *shape)):
        tall_costs = costs if shape[0] == max_size else costs.T
        covers = (
            columns
            for columns in itertools.product(range(min_size), repeat=max_size)
            if len(set(columns)) == min_size
        )
        assignment = match_experts(costs)
        assert assignment.any(0).all() and assignment.any(1).all() and assignment.sum() == max_size
        assert costs[assignment].sum() == pytest.approx(
            min(tall_costs[range(max_size), columns].sum() for columns in covers)
        )


def test_component_loss_uses_the_matched_components():
    probabilities = tensor([[[0.5, 0.1, 0.4], [0.7, 0.2, 0.1]]])
    # Class 0 is the most probable for both experts. Assigning class 2 to expert 0 costs less.
    assert is_close(
        compute_component_loss(probabilities.log(), [[0, 2]]), -(math.log(0.4) + math.log(0.7)) / 2
    )
    assert is_close(
        compute_component_loss(probabilities.log(), [[1]]), -(math.log(0.1) + math.log(0.2)) / 2
    )
    assert compute_component_loss(probabilities * math.nan, [[0, 2]]).isnan()


def test_entropy_loss_is_the_gap_to_maximum_entropy():
    assert is_close(compute_entropy_loss(torch.ones(2, 4)), 0)
    assert is_close(compute_entropy_loss(tensor([[0.0, 0.0, -99.0, -99.0]])), math.log(2))


def test_hsic_matches_its_definition_and_detects_dependence():
    samples_x, samples_y = torch.randn(2, 5, 3)
    squared_distances = [
        torch.cdist(samples, samples).square() for samples in (samples_x, samples_y)
    ]
    kernel_x, kernel_y = ((-matrix / matrix.mean()).exp() for matrix in squared_distances)
    centering = torch.eye(5) - 1 / 5
    assert is_close(
        compute_hsic(samples_x, samples_y),
        (kernel_x @ centering @ kernel_y @ centering).trace() / 16,
    )
    x, y = torch.randn(2, 200, 1)
    assert compute_hsic(x, x.square()) > 10 * compute_hsic(x, y)  # dependent but uncorrelated


def test_independence_loss_counts_each_expert_and_pair_once():
    features = torch.randn(3, 5, 2, 4)
    combined, style, content = features.transpose(1, 2)
    expected = (
        compute_hsic(style[0], content[0])
        + compute_hsic(style[1], content[1])
        + compute_hsic(combined[0], combined[1])
    )
    assert is_close(compute_independence_loss(*features[..., None, None]), expected / 2)


def test_each_loss_trains_only_the_expected_modules(sampler):
    objective = build_objective(sampler)
    losses = objective(load_batch(sampler, objective.get_batch_spec(2, 1), "0"), None)
    expected_modules = dict.fromkeys(["image", "feature", "adversarial"], ("model",))
    expected_modules |= dict.fromkeys(["entropy", "independence", "homogeneity"], ("model",))
    expected_modules |= {name: ("model", f"{name}_classifier") for name in ("style", "component")}
    expected_modules |= {"discriminator": ("discriminator",)}
    assert losses.keys() == expected_modules.keys()
    for name, loss in losses.items():
        objective.zero_grad()
        loss.backward(retain_graph=True)
        trained_modules = {
            key.split(".")[0]
            for key, parameter in objective.named_parameters()
            if parameter.grad is not None
        }
        assert trained_modules == set(expected_modules[name])
        if name == "image":
            assert all(parameter.grad is not None for parameter in objective.model.parameters())


def test_ablations_remove_attention_and_homogeneity_loss(sampler):
    def has_attention(objective):
        return any(isinstance(module, AggregationAttention) for module in objective.modules())

    default_objective, without_homogeneity = (
        build_objective(sampler),
        build_objective(sampler, homogeneity=0),
    )
    without_attention = build_objective(sampler, replace(TINY_CONFIG, aggregation=False))
    assert has_attention(default_objective) and not has_attention(without_attention)
    batch = load_batch(sampler, default_objective.get_batch_spec(2, 1), "0")
    losses = default_objective(batch, None)
    assert losses["homogeneity"] > 0 and without_homogeneity(batch, None) == losses | {
        "homogeneity": 0
    }
    assert 0 < (without_attention(batch, None)["image"] - losses["image"]).abs() < 1


@torch.no_grad()
def test_inference_matches_training_prediction(sampler):
    objective = build_objective(sampler)
    model, batch = objective.model, load_batch(sampler, objective.get_batch_spec(2, 3), "0")
    references, sources = batch.targets[:, :2], batch.sources[:, 2:]
    expected_mask = objective.predict(to_coverage(references), to_coverage(sources))[0][2:] > 0.5

    def compute_mismatch_fraction(references):
        style = model.encode_style(fit_and_align(references[None], batch.sources[1:, :2]))
        return ((model.generate(style, sources[1]) > 0) != expected_mask).float().mean()

    assert (
        compute_mismatch_fraction(references[1].flip(0))
        < 1e-3
        < compute_mismatch_fraction(references[0])
    )


@pytest.fixture
def train_model(corpus_path, tmp_path):
    def run_training(directory_name, stop_after=10**9, **overrides):
        callback = RecordingCallback(stop_after)
        settings = {"model": "mx-font++", "styles": 2, "references": 1, "validate_every": 0}
        settings |= {
            "corpus": corpus_path,
            "out": tmp_path / directory_name,
            "network": NETWORK_SETTINGS,
        }
        loop.run_training(settings | overrides, callback)
        return callback

    return run_training


def test_losses_decrease_and_weights_generate_a_font(train_model, tmp_path):
    objective = {"learning_rate": 5e-3, "image": 10}
    callback = train_model("run", steps=16, ids=write_ids(tmp_path / "ids"), objective=objective)
    for name in ("image", "component", "homogeneity"):
        assert callback.losses[-1][name] < 0.9 * callback.losses[0][name]
    assert not any("--ids" in line for line in callback.messages)
    refs = save_references(tmp_path)
    result = fontgen.make(refs=refs, chars="国Ж", weights=tmp_path / "run", out=tmp_path / "a.ttf")
    assert {glyph.char for glyph in result.font.glyphs if glyph.outline} == set("国Ж")


def test_resume_is_exact_and_requires_the_same_components(train_model, tmp_path):
    ids_path = write_ids(tmp_path / "ids")
    train_model("continuous", steps=3, ids=ids_path)
    train_model("resumed", stop_after=1, steps=3, ids=ids_path)
    with pytest.raises(InputError, match="differs from this one in: ids"):
        train_model("resumed", steps=3, ids=write_ids(tmp_path / "fewer", HANZI_SUBSET[:9]))
    assert (
        train_model("resumed", steps=3, ids=ids_path.rename(tmp_path / "moved")).messages[0]
        == "Resumed at step 1"
    )
    assert load_weights(tmp_path / "continuous").sha256 == load_weights(tmp_path / "resumed").sha256


def test_hanzi_without_description_are_reported(train_model):
    assert "count as one component each" in train_model("run", steps=1).messages[0]


@pytest.mark.parametrize(
    ("model", "cause"), [("mx-font++", "line 2"), ("compact", "no components")]
)
def test_invalid_ids_option_raises_before_fonts_are_read(tmp_path, model, cause):
    (tmp_path / "ids").write_text("# A comment\nnonsense\n")
    options = ["--model", model, "--ids", tmp_path / "ids", "--fonts", tmp_path / "absent"]
    with pytest.raises(InputError, match=cause):
        arguments = map(str, ["train", "--out", tmp_path / "run", *options])
        CliRunner().invoke(app, list(arguments), catch_exceptions=False)


@pytest.mark.parametrize("settings", [{"width": 20}, {"width": 16, "heads": 3}, {"pool": 3}])
def test_invalid_network_settings_raise(settings):
    with pytest.raises(InputError, match=r"The setting network\."):
        MxFontConfig(**settings)
