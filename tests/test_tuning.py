"""Fine-tuning the bundled weights on references."""

import numpy as np
import pytest
import torch

from fontgen.charsets import get_charset
from fontgen.generation.inference import encode_references
from fontgen.model.compact.finetuning import count_steps, finetune_on_references
from fontgen.model.compact.losses import compute_stroke_loss
from fontgen.model.store import load_weights
from fontgen.sources.face import Face
from fontgen.style.fit import align_sources, fit_and_align
from fontgen.style.structure import compute_structure_difference
from fontgen_weights import SOURCES_DIRECTORY

CHARS = get_charset("gb2312-1")[::150]
HELD_OUT_COUNT = 8


def render_sdfs(face_name, chars):
    face = Face(SOURCES_DIRECTORY / f"{face_name}.woff")
    return torch.from_numpy(np.stack([face.render_sdf(char) for char in chars]))[None, :, None]


def render_novel_style(chars):
    """Return a style that is absent from training: light strokes, with a ridge at upper left."""
    bold = render_sdfs("sans-bold", chars)
    return bold.minimum(-bold.roll((3, 3), (-2, -1))).maximum(render_sdfs("sans-light", chars))


@torch.no_grad()
def compute_held_out_loss(model, reference_count):
    reference_chars = CHARS[HELD_OUT_COUNT:][:reference_count]
    held_out_chars = CHARS[:HELD_OUT_COUNT]
    aligned = fit_and_align(
        render_novel_style(reference_chars), render_sdfs("sans-regular", reference_chars)
    )
    held_out = align_sources(
        render_novel_style(held_out_chars),
        render_sdfs("sans-regular", held_out_chars),
        aligned.affine,
        aligned.stroke_offset,
    )
    target, warped_source = held_out.references[0], held_out.warped_source[0]
    prediction = model.generate(encode_references(model, aligned), warped_source)
    difference = compute_structure_difference(target, warped_source)
    return compute_stroke_loss(prediction, target, difference).mean().item()


@pytest.fixture(scope="module")
def model():
    return load_weights().model


def test_fine_tuning_and_more_references_each_lower_held_out_loss(model, monkeypatch):
    loss_with_4, loss_with_16 = compute_held_out_loss(model, 4), compute_held_out_loss(model, 16)
    monkeypatch.setattr("fontgen.model.compact.model.Compact.finetune_style", lambda *_: None)
    assert loss_with_16 < loss_with_4 < compute_held_out_loss(model, 4)


def test_encoding_a_style_does_not_modify_the_model(model):
    expected_state = {name: tensor.clone() for name, tensor in model.state_dict().items()}
    assert compute_held_out_loss(model, 2) == compute_held_out_loss(model, 2)
    for name, tensor in model.state_dict().items():
        assert torch.equal(tensor, expected_state[name])
    assert all(parameter.grad is None for parameter in model.parameters())


@pytest.mark.parametrize(("held_out_optimum", "is_kept"), [(1.0, True), (-1.0, False)])
def test_tuning_is_kept_only_if_it_helps_the_held_out_references(held_out_optimum, is_kept):
    codes, optima = torch.zeros(1), torch.tensor([1.0] * 10 + [held_out_optimum] * 2)
    with torch.no_grad():
        steps = list(finetune_on_references(codes, [], lambda i: (codes - optima[i]) ** 2, 12))
    assert len(steps) == count_steps(12)
    assert codes.item() == (pytest.approx(1, abs=0.2) if is_kept else 0)


def test_four_references_are_all_tuned_on():
    codes, optima = torch.zeros(4), torch.tensor([1.0, -1.0, 1.0, -1.0])
    with torch.no_grad():
        list(finetune_on_references(codes, [], lambda i: (codes[i] - optima[i]) ** 2, 4))
    assert codes.tolist() == pytest.approx(optima.tolist(), abs=0.25)
