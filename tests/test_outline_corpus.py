"""Corpora of outlines, synthetic styles and the patch critic."""

import random
import sqlite3
from contextlib import closing

import numpy as np
import pytest
import torch

from fontgen.errors import InputError
from fontgen.outlines.polygons import compute_area
from fontgen.style.outline_style import DotStyle, OutlineStyle, TerminalStyle
from fontgen_train.corpus import loader
from fontgen_train.corpus.prepare import prepare_corpus
from fontgen_train.corpus.sampler import BatchSpec, Sampler
from fontgen_train.corpus.store import Corpus
from fontgen_train.corpus.synthetic_styles import sample_outline_style
from fontgen_train.objectives.patch_critic import PatchCritic
from tiny_training import HANZI_SUBSET, build_tiny_font

BAR = np.array([0, 600, 600 + 80j, 80j])
SPEC = BatchSpec(4, 8, 1, 1, related_probability=0.5, synthetic_probability=0.7)


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("outlines")
    fonts, sources = [directory / "target.otf"], [directory / "source.ttf"]
    build_tiny_font("sans-bold", HANZI_SUBSET, "Target", cff=True).save(fonts[0])
    build_tiny_font("sans-regular", HANZI_SUBSET, "Source").save(sources[0])
    prepare_corpus(directory / "sdfs", fonts, sources)
    prepare_corpus(directory / "outlines", fonts, sources, outlines=True)
    for path in (*fonts, *sources):
        path.unlink()
    return directory


def test_outlines_give_the_same_glyphs_in_less_space(directory):
    sdfs, outlines = Corpus(directory / "sdfs"), Corpus(directory / "outlines")
    assert outlines.fingerprint == sdfs.fingerprint
    assert outlines.path.stat().st_size < sdfs.path.stat().st_size / 2
    for face in range(2):
        for char in HANZI_SUBSET[:8]:
            assert abs(outlines.read_sdf(face, char) - sdfs.read_sdf(face, char)).max() < 0.04


def test_only_a_corpus_with_outlines_needs_format_2(directory):
    for name, expected in (("sdfs", 1), ("outlines", 2)):
        with closing(sqlite3.connect(directory / name)) as database:
            assert database.execute("PRAGMA user_version").fetchone() == (expected,)


def test_corrupt_outlines_are_reported(directory, tmp_path):
    path = tmp_path / "corrupt"
    path.write_bytes((directory / "outlines").read_bytes())
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE fonts SET data = substr(data, 1, 500)")
    with pytest.raises(InputError, match="corrupt"):
        Corpus(path).read_sdf(0, HANZI_SUBSET[0])


def test_resident_corpus_gives_the_same_batches(directory, monkeypatch):
    sampler = Sampler(Corpus(directory / "outlines"))
    groups, _ = sampler.sample_groups(SPEC, "seed 0")
    assert {bool(group.style) for group in groups} == {True, False}
    expected = loader.load_batch(sampler, SPEC, "seed")
    monkeypatch.setattr(loader, "fits_on_device", lambda corpus, device: True)
    for name, tensor in vars(loader.load_batch(sampler, SPEC, "seed")).items():
        assert tensor.equal(getattr(expected, name)), name


def test_default_style_changes_nothing():
    (polygon,) = OutlineStyle().restyle_glyph([BAR])
    assert np.allclose(polygon, BAR)


def test_style_parameters_have_their_geometric_effect():
    (rounded,) = OutlineStyle(terminal_radius=0.9).restyle_glyph([BAR])
    assert compute_area(rounded) == pytest.approx(520 * 80 + np.pi * 40**2, rel=0.01)

    wedge = TerminalStyle(swell=(0.25, 0.25)), *[TerminalStyle()] * 3
    (wedged,) = OutlineStyle(terminals=wedge).restyle_glyph([BAR])
    assert np.ptp(wedged[wedged.real > 590].imag) == pytest.approx(120, abs=3)
    assert np.ptp(wedged[wedged.real < 10].imag) == pytest.approx(80)

    square = 1000 + np.array([0, 100, 100 + 100j, 100j])
    _, dot = OutlineStyle(dot=DotStyle()).restyle_glyph([BAR, square])
    assert np.allclose(abs(dot - square.mean()), 100 / np.pi**0.5, rtol=0.01)


def test_random_styles_keep_a_bar_finite_and_in_position():
    rng = random.Random(0)
    for _ in range(200):
        (polygon,) = sample_outline_style(rng).restyle_glyph([BAR])
        assert compute_area(polygon) > 0
        assert abs(polygon - BAR.mean()).max() < 450


def test_critic_losses_train_separate_parameters():
    torch.manual_seed(0)
    critic, target = PatchCritic(), torch.randn(2, 1, 32, 32)
    prediction = torch.randn(2, 1, 32, 32, requires_grad=True)
    reconstruction = (prediction - target).abs().mean()
    generator_loss, critic_loss = critic(prediction, target, target[None], reconstruction)
    generator_loss.backward()
    assert all(parameter.grad is None for parameter in critic.parameters())
    assert prediction.grad.norm().item() == pytest.approx(prediction.numel() ** -0.5, rel=1e-3)
    prediction.grad = None
    critic_loss.backward()
    assert prediction.grad is None
    assert all(parameter.grad.any() for parameter in critic.parameters())
