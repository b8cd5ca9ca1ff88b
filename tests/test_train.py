"""The training loop, called as a library."""

import json
import math
import multiprocessing
import sqlite3
from contextlib import closing

import numpy as np
import pytest
import safetensors.torch
import torch

from fontgen.errors import FontgenError, InputError
from fontgen.model.compact.losses import compute_layout_loss, compute_stroke_loss
from fontgen.model.compact.model import Compact
from fontgen.model.store import list_checkpoints, load_weights
from fontgen.style.fit import fit_and_align
from fontgen.style.warp import warp_sdf
from fontgen_train import loop
from fontgen_train.checkpoint import STATE_FILE, lock_run_directory
from fontgen_train.config import TrainConfig, read_settings
from fontgen_train.corpus.prepare import prepare_corpus
from fontgen_train.corpus.sampler import Labels, is_held_out_char
from fontgen_train.corpus.store import Corpus
from fontgen_train.objectives.compact import CompactObjective, CompactTraining
from fontgen_train.objectives.correspondence import estimate_correspondence
from fontgen_train.schedule import Progress, compute_learning_rate_factor, is_pretraining
from tiny_training import (
    HANZI_SUBSET,
    TINY_MODEL_SETTINGS,
    RecordingCallback,
    build_tiny_font,
    build_tiny_settings,
    write_tiny_corpus,
)

REFERENCE_COUNT = 4


@pytest.fixture
def train_model(tmp_path):
    corpus = write_tiny_corpus(tmp_path)

    def run_training(out, model="compact", stop_after=10**9, **overrides):
        callback = RecordingCallback(stop_after)
        settings = (
            build_tiny_settings(model) | {"corpus": corpus, "out": tmp_path / out} | overrides
        )
        loop.run_training(settings, callback)
        return callback

    return run_training


def load_state(checkpoint_directory):
    return safetensors.torch.load_file(checkpoint_directory / STATE_FILE)


def is_same_state(first, second):
    return first.keys() == second.keys() and all(first[key].equal(second[key]) for key in first)


@pytest.mark.parametrize("model", TINY_MODEL_SETTINGS)
def test_resumed_run_equals_uninterrupted_run(train_model, tmp_path, model):
    step_settings = {"steps": 5} if model == "compact" else {"steps": 3, "pretrain_steps": 2}
    train_model("uninterrupted", model, **step_settings)
    assert (
        "Saved at step 1."
        in train_model("resumed", model, stop_after=1, **step_settings).messages[-1]
    )
    assert (
        train_model("resumed", model, stop_after=2, **step_settings).messages[0]
        == "Resumed at step 1"
    )
    assert len(train_model("resumed", model, **step_settings).losses) == 2
    uninterrupted, resumed = (
        load_weights(tmp_path / name) for name in ("uninterrupted", "resumed")
    )
    assert uninterrupted.sha256 == resumed.sha256
    assert is_same_state(load_state(uninterrupted.directory), load_state(resumed.directory))
    assert train_model("resumed", model, **step_settings).losses == []


def test_batches_depend_on_seed_but_not_on_worker_count(train_model):
    expected_losses = train_model("no-workers", steps=2).losses
    assert train_model("one-worker", steps=2, workers=1).losses == expected_losses
    assert train_model("other-seed", steps=2, seed=1).losses != expected_losses


def test_worker_reports_corrupt_corpus_in_one_line(train_model, tmp_path):
    with closing(sqlite3.connect(tmp_path / "corpus.sqlite")) as database, database:
        database.execute("UPDATE glyphs SET field = x'00'")
    with pytest.raises(InputError, match=r"^.*is corrupt.*Recreate it with `fontgen prepare`.$"):
        train_model("run", steps=1, workers=1)
    assert not multiprocessing.active_children()


def test_each_hf_font_stage_updates_only_its_modules(train_model, tmp_path):
    train_model("run", "hf-font", steps=1, pretrain_steps=2, save_every=1)
    first, second, third = map(load_state, list_checkpoints(tmp_path / "run"))

    def find_changed_modules(before, after):
        names = [name for name in before if name.startswith("objective/")]
        changed_names = [
            name.removeprefix("objective/").removeprefix("model.")
            for name in names
            if not before[name].equal(after[name])
        ]
        return {name.split(".")[0] for name in changed_names}

    assert find_changed_modules(first, second) == {"content_encoder", "codebook", "rebuilder"}
    generator = {"spatial_encoder", "high_encoder", "gate", "fusion", "merge", "decoder"}
    assert find_changed_modules(second, third) == generator | {"contrast", "discriminator"}


def test_hf_font_training_lowers_loss_and_keeps_newest_checkpoints(train_model, tmp_path):
    objective = {"learning_rate": 3e-3, "image": 10}
    options = {"steps": 14, "pretrain_steps": 0, "save_every": 4, "keep": 2}
    losses = train_model("run", "hf-font", objective=objective, **options).losses
    assert losses[-1]["image"] < 0.85 * losses[0]["image"]
    assert {path.name for path in (tmp_path / "run/checkpoints").iterdir()} == {
        "step-12",
        "step-14",
    }
    (event_file,) = (tmp_path / "run/tensorboard").iterdir()
    assert b"loss/image" in event_file.read_bytes()
    record = load_weights(tmp_path / "run").provenance.training[-1]
    assert (record["steps"], record["samples"]) == (14, 28)
    assert str(tmp_path) not in json.dumps(record)


@torch.no_grad()
def compute_held_out_losses(model, corpus):
    """Return the mean stroke and layout losses on the training faces' held-out characters.

    The references are training characters, and the model is not fine-tuned on them.
    """
    reference_chars = [char for char in HANZI_SUBSET if not is_held_out_char(char)][
        :REFERENCE_COUNT
    ]
    chars = reference_chars + [char for char in HANZI_SUBSET if is_held_out_char(char)]
    faces = corpus.get_faces_with_role("train")
    (source,) = corpus.get_faces_with_role("source")

    def read_sdfs(face_indices):
        sdfs = [[corpus.read_sdf(face, char) for char in chars] for face in face_indices]
        return torch.from_numpy(np.array(sdfs))[:, :, None]

    aligned = fit_and_align(read_sdfs(faces), read_sdfs([source] * len(faces)), REFERENCE_COUNT)
    is_reference = torch.arange(len(chars)) < REFERENCE_COUNT
    objective = CompactObjective(model, CompactTraining(), Labels(0, ""))
    mask = is_reference.expand(len(faces), len(chars), -1)
    ones, zeros = torch.ones(len(faces) * len(chars)), torch.zeros(len(faces))
    flow, guide_flow, prediction, _ = objective.predict(aligned, mask, ones, zeros, zeros)
    target, target_flow = aligned.references.flatten(0, 1), aligned.flow.flatten(0, 1)
    correspondence = estimate_correspondence(prediction, guide_flow, target, target_flow)
    losses = {
        "strokes": compute_stroke_loss(
            warp_sdf(prediction, correspondence), target, 0 * flow[:, :1]
        ),
        "layout": compute_layout_loss(flow, target_flow, target),
    }
    is_held_out = ~is_reference.repeat(len(faces))
    return {name: loss[is_held_out].mean().item() for name, loss in losses.items()}


def test_compact_training_lowers_loss_on_held_out_glyphs(train_model, tmp_path):
    # One style is learned faster than the three of the shared corpus, so 40 steps suffice.
    build_tiny_font("serif-bold", HANZI_SUBSET, "Target").save(tmp_path / "target.ttf")
    build_tiny_font("sans-regular", HANZI_SUBSET, "Source").save(tmp_path / "source.ttf")
    corpus_path = tmp_path / "one-style.sqlite"
    prepare_corpus(corpus_path, [tmp_path / "target.ttf"], [tmp_path / "source.ttf"])
    objective = {"learning_rate": 1e-2}
    train_model("run", corpus=corpus_path, steps=40, warmup=5, seed=0, objective=objective)
    corpus = Corpus(corpus_path)
    trained_model = load_weights(tmp_path / "run").model
    # The output layers start at zero, so the untrained losses do not depend on the seed.
    untrained_losses = compute_held_out_losses(Compact(trained_model.config), corpus)
    trained_losses = compute_held_out_losses(trained_model, corpus)
    assert trained_losses["strokes"] < untrained_losses["strokes"] - 0.005
    assert trained_losses["layout"] < untrained_losses["layout"] - 0.02


def test_finished_timed_run_takes_no_further_steps(train_model, tmp_path):
    steps = len(train_model("run", minutes=0.001).losses)
    assert list_checkpoints(tmp_path / "run")[-1].name == f"step-{steps}"
    assert train_model("run", minutes=0.001).losses == []


def test_nan_step_is_skipped_and_logged(train_model, tmp_path, monkeypatch):
    forward, factors = CompactObjective.forward, iter([1, math.nan, 1])

    def forward_with_nan(*arguments):
        losses = forward(*arguments)
        return losses | {"strokes": losses["strokes"] * next(factors)}

    monkeypatch.setattr(CompactObjective, "forward", forward_with_nan)
    assert "Skipped step 2" in train_model("run", steps=3, save_every=1).messages[0]
    assert [path.name for path in list_checkpoints(tmp_path / "run")] == ["step-1", "step-3"]
    assert load_weights(tmp_path / "run").provenance.training[-1]["samples"] == 2 * 10


def test_diverged_run_raises_and_keeps_last_valid_checkpoint(train_model, tmp_path, monkeypatch):
    train_model("run", steps=1, keep=1)
    expected_sha256 = load_weights(tmp_path / "run").sha256
    monkeypatch.setattr(loop, "MAX_CONSECUTIVE_SKIPS", 2)
    monkeypatch.setattr(loop, "compute_learning_rate_factor", lambda *_: 1e30)
    for save_every, message in ((100, "non-finite gradients"), (1, "not saved")):
        with pytest.raises(FontgenError, match=message):
            train_model("run", steps=9, keep=1, save_every=save_every)
        assert load_weights(tmp_path / "run").sha256 == expected_sha256
        monkeypatch.setattr(loop, "compute_learning_rate_factor", lambda *_: math.inf)


def test_fine_tuning_on_one_partial_face_validates_and_extends_provenance(train_model, tmp_path):
    train_model("base", steps=1)
    build_tiny_font("sans-light", HANZI_SUBSET, "Draft", licence="Secret").save(
        tmp_path / "draft.ttf"
    )
    build_tiny_font("serif-bold", HANZI_SUBSET, "Other", licence="Own").save(tmp_path / "other.ttf")
    settings = {
        "fonts": (tmp_path / "draft.ttf",),
        "sources": (tmp_path / "other.ttf",),
        "start_from": str(tmp_path / "base"),
        "out": tmp_path / "tuned",
        "styles": 1,
        "steps": 2,
    }
    loop.run_training(settings, RecordingCallback(stop_after=1))
    loop.run_training(settings, callback := RecordingCallback())

    before, after = (
        json.loads((tmp_path / f"tuned/validation/step-{step}.json").read_text())["model"]
        for step in (0, 2)
    )
    change = f"l1 {before['sfuc/l1']:.3f} -> {after['sfuc/l1']:.3f}"
    assert f"before -> after, sfuc: {change}" in "".join(callback.messages)
    assert before != after and (tmp_path / "tuned/validation/step-2.png").exists()
    provenance = load_weights(tmp_path / "tuned").provenance
    assert provenance.licences.keys() == {"House terms", "Own", "Secret"}
    assert provenance.licences["Own"] == ["Content Regular", "Other Regular"]
    assert [record["steps"] for record in provenance.training] == [1, 2]
    assert str(tmp_path) not in json.dumps(provenance.training)


def test_resume_rejects_changed_settings_locked_directory_and_corrupt_state(train_model, tmp_path):
    train_model("run", steps=1)
    for overrides, message in (
        ({"seed": 1}, "differs from this one in: seed"),
        ({"model": "hf-font"}, "no setting|are for compact"),
        ({"network": {"width": 32}}, "are for compact"),
        ({"objective": {"contrastiv": 1}}, "no setting objective.contrastiv. Use contrastive"),
    ):
        with pytest.raises(InputError, match=message):
            train_model("run", **overrides)
    with lock_run_directory(tmp_path / "run"), pytest.raises(InputError, match="Another run"):
        train_model("run")
    state_path = tmp_path / "run/checkpoints/step-1" / STATE_FILE
    state_path.write_bytes(state_path.read_bytes()[:999])
    with pytest.raises(InputError, match="missing or corrupt"):
        train_model("run")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("line_ending", ["\n", "\r\n", "\r", " \n\t"])
def test_config_accepts_any_bom_and_line_ending_and_flags_override_it(
    tmp_path, encoding, line_ending
):
    lines = ['fonts = "字体"', 'out = "run"', "steps = 9", "seed = 2", "[network]", "width = 8"]
    (tmp_path / "run.toml").write_bytes(line_ending.join(lines).encode(encoding))
    assert read_settings(tmp_path / "run.toml", {"minutes": 3, "seed": 0, "model": None}) == {
        "fonts": (tmp_path / "字体",),
        "out": tmp_path / "run",
        "minutes": 3,
        "seed": 0,
        "network": {"width": 8},
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("stepz = 1", "no setting stepz. Use steps"),
        ("steps = 1.5", "whole number"),
        ("steps = true", "whole number"),
        ("steps = -1", "0 or more"),
        ("save_every = 0", "positive number"),
        ("minutes = nan", "a number"),
        ("steps = 1\nminutes = 1", "not both"),
        ("compile = 'yes'", "true or false"),
        ("network = 3", "a table"),
        ("sources = 'a.ttf'", "its own sources"),
        ("steps =", "not TOML"),
    ],
)
def test_invalid_config_raises_input_error(tmp_path, text, message):
    (tmp_path / "run.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_settings(tmp_path / "run.toml", {"corpus": "c", "out": "run"})


def test_schedule_is_equivalent_for_steps_and_minutes(tmp_path):
    by_steps = TrainConfig(out=tmp_path, corpus=tmp_path, steps=1200)
    by_time = TrainConfig(out=tmp_path, corpus=tmp_path, minutes=20)
    for elapsed, expected_factor in ((0, 1 / 60), (300, 1), (840, 0.52), (1200, 0.02)):
        assert compute_learning_rate_factor(
            by_steps, Progress(step=elapsed), elapsed
        ) == pytest.approx(expected_factor)
        assert compute_learning_rate_factor(
            by_time, Progress(seconds=elapsed), elapsed
        ) == pytest.approx(expected_factor)
    assert is_pretraining(by_steps, Progress(99, 99))
    assert not is_pretraining(by_steps, Progress(100, 100))
    assert is_pretraining(by_time, Progress(5, 5, seconds=90))
    assert not is_pretraining(by_time, Progress(5, 5, seconds=95))
