"""Weights, the corpus, checkpoints and evaluation results that release 0.2.0 wrote."""

import hashlib
import json
import sqlite3
from contextlib import closing

import pytest
import torch
from golden_support import (
    DATA_DIRECTORY,
    assert_matches_snapshot,
    collect_schema,
    copy_fixture,
    read_json,
    run_fontgen,
)
from safetensors import safe_open
from safetensors.torch import load_file

from fontgen.model.store import load_weights
from fontgen_train.corpus.store import Corpus
from fontgen_train.evaluation.evaluate import evaluate
from fontgen_train.evaluation.splits import EvalSettings

TRAINING_DIRECTORY = DATA_DIRECTORY / "training"
CHECKPOINT_DIRECTORY = TRAINING_DIRECTORY / "compact" / "checkpoints" / "step-2"
SCORE_TOLERANCE = 0.05
EXPECTED_SCORES = {
    "compact": {"l1": 0.1121, "rmse": 0.3041, "ssim": 0.6508},
    "hf-font": {"l1": 0.8174, "rmse": 0.8952, "ssim": 0.0023},
    "mx-font": {"l1": 0.2039, "rmse": 0.4259, "ssim": 0.2557},
}


def read_state_header(checkpoint_directory):
    with safe_open(checkpoint_directory / "state.safetensors", "pt") as file:
        return json.loads(file.metadata()["fontgen"])


def dump_state_shapes(checkpoint_directory):
    tensors = load_file(checkpoint_directory / "state.safetensors")
    return "".join(f"{key} {list(tensors[key].shape)}\n" for key in sorted(tensors))


def read_config(weights_directory):
    """Return config.json without the elapsed time."""
    config = read_json(weights_directory / "config.json")
    for record in config["provenance"]["training"]:
        del record["minutes"]
    return config


def dump_corpus_index(corpus_path):
    queries = (
        "PRAGMA user_version",
        "SELECT * FROM faces ORDER BY id",
        "SELECT face, char, typeof(field) FROM glyphs ORDER BY face, char",
    )
    with closing(sqlite3.connect(corpus_path)) as database:
        return [database.execute(query).fetchall() for query in queries]


def compute_scores(weights_name, corpus_path):
    weights = load_weights(DATA_DIRECTORY / "weights" / weights_name)
    settings = EvalSettings(splits=("ufuc",), faces=1, chars=4, references=2)
    scores = evaluate(weights.model, Corpus(corpus_path), settings, weights.provenance).flat()
    return {name: scores[f"ufuc/{name}"] for name in ("l1", "rmse", "ssim")}


@pytest.mark.parametrize("weights_name", ["compact", "hf-font", "mx-font"])
def test_stored_weights_load_every_tensor(weights_name):
    weights_directory = DATA_DIRECTORY / "weights" / weights_name
    actual = load_weights(weights_directory).model.state_dict()
    expected = load_file(weights_directory / "model.safetensors")
    assert actual.keys() == expected.keys()
    for key, tensor in expected.items():
        assert torch.equal(actual[key], tensor.to(actual[key].dtype)), key


@pytest.mark.parametrize("weights_name", ["compact", "hf-font", "mx-font"])
def test_stored_weights_score_the_same_on_the_stored_corpus(weights_name):
    scores = compute_scores(weights_name, TRAINING_DIRECTORY / "corpus.sqlite")
    assert scores == pytest.approx(EXPECTED_SCORES[weights_name], rel=SCORE_TOLERANCE)


def test_prepare_writes_an_equivalent_corpus(tmp_path):
    run_fontgen(
        *("prepare", "--fonts", TRAINING_DIRECTORY / "fonts", "--hold-out", "serif-light"),
        *("--source", TRAINING_DIRECTORY / "content.ttf", "--out", "corpus.sqlite"),
        working_directory=tmp_path,
    )
    actual_path = tmp_path / "corpus.sqlite"
    expected_path = copy_fixture("training", tmp_path) / "corpus.sqlite"
    assert dump_corpus_index(actual_path) == dump_corpus_index(expected_path)
    expected_scores = compute_scores("compact", expected_path)
    assert compute_scores("compact", actual_path) == pytest.approx(expected_scores, rel=0.01)


def test_stored_checkpoint_resumes(tmp_path):
    directory = copy_fixture("training", tmp_path)
    stderr = run_fontgen(
        "train", "--config", "compact.toml", "--steps", 3, working_directory=directory
    )
    assert "Resumed at step 2" in stderr  # docs/training.md specifies this line.
    checkpoint_directory = directory / "compact" / "checkpoints" / "step-3"

    actual_header, expected_header = map(
        read_state_header, (checkpoint_directory, CHECKPOINT_DIRECTORY)
    )
    assert collect_schema(actual_header) == collect_schema(expected_header)
    assert actual_header["progress"]["step"] == 3
    assert dump_state_shapes(checkpoint_directory) == dump_state_shapes(CHECKPOINT_DIRECTORY)
    expected_config = read_config(CHECKPOINT_DIRECTORY)
    (record,) = expected_config["provenance"]["training"]
    record["settings"]["steps"] = record["steps"] = 3
    record["samples"] = record["samples"] * 3 // 2
    # The record of a resumed run also lists the settings that were added after 0.2.0.
    record["settings"]["network"]["attention"] = 0
    record["settings"]["objective"] |= {"adversarial": 0.0, "synthetic": 0.4}
    assert read_config(checkpoint_directory) == expected_config


@pytest.mark.parametrize(("name", "step"), [("hf-font", 3), ("mx-font", 2)])
def test_checkpoint_keeps_its_state_keys_and_fingerprints(name, step, tmp_path):
    directory = copy_fixture("training", tmp_path)
    run_fontgen("train", "--config", f"{name}.toml", working_directory=directory)
    checkpoint_directory = directory / name / "checkpoints" / f"step-{step}"
    assert read_config(checkpoint_directory) == read_config(DATA_DIRECTORY / "weights" / name)
    assert_matches_snapshot(dump_state_shapes(checkpoint_directory), f"{name}.state.txt", tmp_path)


def test_eval_json_keeps_its_keys(tmp_path):
    directory = copy_fixture("training", tmp_path)
    run_fontgen(
        *("eval", "--weights", "compact", "--corpus", "corpus.sqlite", "--split", "ufuc,sfuc"),
        *("--faces", 1, "--glyphs", 4, "--references", 2, "--device", "cpu"),
        *("--out", "actual.json"),
        working_directory=directory,
    )
    actual, expected = read_json(directory / "actual.json"), read_json(directory / "eval.json")
    # Added keys, such as a new metric, are compatible with format 1.
    assert collect_schema(expected) <= collect_schema(actual)
    assert actual["format"] == expected["format"]
    weights_bytes = (CHECKPOINT_DIRECTORY / "model.safetensors").read_bytes()
    assert actual["models"]["compact"]["sha256"] == hashlib.sha256(weights_bytes).hexdigest()
    for split_name, split in expected["splits"].items():
        for model_name, expected_scores in split["scores"].items():
            scores = actual["splits"][split_name]["scores"][model_name]
            actual_scores = {metric: scores[metric] for metric in expected_scores}
            assert actual_scores == pytest.approx(expected_scores, rel=SCORE_TOLERANCE)
