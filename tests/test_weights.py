"""Loading, validation, description and export of weights."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import safetensors.torch
import torch
from typer.testing import CliRunner

from fontgen.errors import InputError
from fontgen.model.publishing.card import build_model_card
from fontgen.model.publishing.export import export_weights
from fontgen.model.store import Provenance, load_weights, save_weights
from fontgen_cli.main import app
from small_weights import PROVENANCE, create_small_model, create_small_run


@pytest.fixture
def weights_directory(tmp_path):
    save_weights(create_small_model(1), PROVENANCE, tmp_path / "weights")
    return tmp_path / "weights"


def get_load_error_message(location):
    with pytest.raises(InputError) as exc_info:
        load_weights(location)
    assert "\n" not in str(exc_info.value) and str(location) in str(exc_info.value)
    return str(exc_info.value)


def test_weights_round_trip(weights_directory):
    loaded = load_weights(weights_directory)
    torch.testing.assert_close(
        loaded.model.state_dict(), create_small_model(1).state_dict(), rtol=0, atol=0
    )
    assert loaded.provenance == PROVENANCE and not loaded.model.training


def test_run_directory_loads_latest_checkpoint(tmp_path):
    for name in ("step-9", "step-100", "step-100 copy 2"):
        save_weights(create_small_model(), PROVENANCE, tmp_path / "checkpoints" / name)
    assert load_weights(tmp_path).directory.name == "step-100"


@pytest.mark.parametrize("name", ["model.safetensors", "config.json"])
@pytest.mark.parametrize("fraction", [0, 0.01, 0.9])
def test_truncated_file_raises(weights_directory, name, fraction):
    data = (weights_directory / name).read_bytes()
    (weights_directory / name).write_bytes(data[: int(fraction * len(data))])
    assert "damaged" in get_load_error_message(weights_directory)


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ({"format": 3}, "newer format (3) than this version supports (2). Upgrade"),
        ({"model": "diffusion"}, "for the model 'diffusion'"),
        ({"settings": {"width": 16}}, "damaged"),
        ({"settings": {"depth": 3}}, "damaged"),
        ({"provenance": {"licences": ["OFL-1.1"]}}, "provenance is malformed"),
    ],
)
def test_incompatible_config_raises(weights_directory, overrides, cause):
    config = json.loads((weights_directory / "config.json").read_bytes())
    (weights_directory / "config.json").write_text(json.dumps(config | overrides))
    assert cause in get_load_error_message(weights_directory)


def test_weights_of_another_program_raise(weights_directory):
    (weights_directory / "config.json").write_text('{"model_type": "bert"}')
    assert "another program" in get_load_error_message(weights_directory)


def test_weights_with_nan_raise(weights_directory):
    model = create_small_model()
    next(model.parameters()).data.fill_(torch.nan)
    save_weights(model, PROVENANCE, weights_directory)
    assert "NaN" in get_load_error_message(weights_directory)


class UnpickleSentinel:
    """Creates the file at `path` when unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_nothing_is_unpickled(weights_directory, tmp_path):
    torch.save(UnpickleSentinel(tmp_path / "unpickled"), weights_directory / "model.safetensors")
    assert "damaged" in get_load_error_message(weights_directory)
    (weights_directory / "model.safetensors").rename(weights_directory / "model.pt")
    assert "pickled files are never loaded" in get_load_error_message(weights_directory)
    assert "pickled files are never loaded" in get_load_error_message(
        weights_directory / "model.pt"
    )
    assert not (tmp_path / "unpickled").exists()


def test_export_writes_half_precision_weights_and_a_card(tmp_path):
    run_directory, output_directory = (
        create_small_run(tmp_path / "run"),
        tmp_path / "new directory" / "模型",
    )
    assert (
        CliRunner()
        .invoke(app, ["weights", "export", str(run_directory), "--out", str(output_directory)])
        .exit_code
        == 0
    )
    assert {path.name for path in output_directory.iterdir()} == {
        "model.safetensors",
        "config.json",
        "README.md",
    }
    expected_tensors = {
        name: value.half() for name, value in load_weights(run_directory).model.state_dict().items()
    }
    torch.testing.assert_close(
        safetensors.torch.load_file(output_directory / "model.safetensors"), expected_tensors
    )
    card, exported = (
        (output_directory / "README.md").read_text("utf-8"),
        load_weights(output_directory),
    )
    assert exported.provenance == PROVENANCE
    for expected_text in (
        exported.sha256,
        "永 Kai",
        "stay under the OFL",
        "fontgen train --fonts",
        "steps: 40",
    ):
        assert expected_text in card


def test_export_raises_on_float16_overflow_or_unrelated_readme(weights_directory, tmp_path):
    (tmp_path / "README.md").write_text("My project")
    weights = load_weights(weights_directory)
    with pytest.raises(InputError, match="not a model card"):
        export_weights(weights, tmp_path)
    assert (tmp_path / "README.md").read_text() == "My project"
    next(weights.model.parameters()).data.fill_(1e6)
    with pytest.raises(InputError, match="overflow float16"):
        export_weights(weights, tmp_path / "out")


@pytest.mark.parametrize(
    ("text", "cause"),
    [("[", "no scores"), ("{}", "no scores"), ('{"format": 2}', "newer format")],
)
def test_export_raises_on_invalid_scores_file(weights_directory, tmp_path, text, cause):
    (tmp_path / "eval.json").write_text(text)
    with pytest.raises(InputError, match=cause):
        export_weights(load_weights(weights_directory), tmp_path / "out", tmp_path / "eval.json")
    assert not (tmp_path / "out").exists()


def test_card_does_not_declare_ofl_for_proprietary_fonts(tmp_path):
    card = build_model_card(
        load_weights(create_small_run(tmp_path, 1, Provenance({"House": ["Ours"]})))
    )
    assert "license: other" in card and "No OFL font" in card


def test_info_counts_the_faces_by_licence(weights_directory):
    stdout = CliRunner().invoke(app, ["weights", "info", str(weights_directory)]).stdout
    assert "Model: compact" in stdout and "Faces: 1 Apache-2.0; 2 OFL-1.1" in stdout


def test_heavy_libraries_are_imported_only_when_needed(weights_directory):
    script = f"""
import sys
from typer.testing import CliRunner
from fontgen_cli.main import app
for args in ("eval --help", "eval", "weights --help", "weights export", "weights pull directory"):
    CliRunner().invoke(app, args)
assert "torch" not in sys.modules
import fontgen_train.evaluation.evaluate, fontgen_train.evaluation.sheet
assert CliRunner().invoke(app, ["weights", "info", {str(weights_directory)!r}]).exit_code == 0
assert not {{"huggingface_hub", "skia", "numba", "torchvision"}} & set(sys.modules)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
