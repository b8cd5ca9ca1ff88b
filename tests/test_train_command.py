"""`fontgen train` and `fontgen prepare` as subprocesses: with signals, and under torchrun."""

import os
import random
import re
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from fontgen.model.store import list_checkpoints, load_weights
from tiny_training import (
    HANZI,
    HANZI_SUBSET,
    build_tiny_settings,
    to_toml,
    write_four_fonts,
    write_tiny_corpus,
)

FONTGEN_EXECUTABLE = Path(sys.executable).with_name("fontgen")
TESTS_DIRECTORY = str(Path(__file__).parent)
ENVIRONMENT = os.environ | {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}
TORCHRUN_WORKER_SCRIPT = """
import os, sys
from pathlib import Path
import safetensors.torch
from fontgen_train.config import read_settings
from fontgen_train.loop import run_training
from tiny_training import RecordingCallback

result = run_training(read_settings(Path(sys.argv[1]), {"steps": 2}), RecordingCallback())
weights = {name: value.contiguous() for name, value in result.model.state_dict().items()}
Path(f"rank-{os.environ['RANK']}").write_bytes(safetensors.torch.save(weights))
"""
UNINTERRUPTED_RUN_SCRIPT = """
import sys
from pathlib import Path
from fontgen_train.config import read_settings
from fontgen_train.loop import run_training
from tiny_training import RecordingCallback

config = read_settings(Path("run.toml"), {"out": "uninterrupted"})
run_training(config, RecordingCallback(int(sys.argv[1])))
"""


def run_command(*command, cwd, **variables):
    environment = ENVIRONMENT | variables
    return subprocess.run(
        list(map(str, command)), cwd=cwd, env=environment, capture_output=True, text=True
    )


def parse_imported_modules(result):
    return set(re.findall(r"^import time:.*\| +(\w+)$", result.stderr, re.MULTILINE))


def write_config(directory, model, **overrides):
    settings = (
        build_tiny_settings(model)
        | {"corpus": write_tiny_corpus(directory).name, "out": "run"}
        | overrides
    )
    (directory / "run.toml").write_text(to_toml(settings))


def test_weights_trained_on_four_fonts_of_300_chars_work_with_make(tmp_path):
    write_four_fonts(tmp_path / "fonts", HANZI)
    (tmp_path / "fonts/junk.ttf").write_text("junk")
    (tmp_path / "run.toml").write_text(to_toml(build_tiny_settings("hf-font")))
    flags = "--config run.toml --fonts fonts --out run --steps 2 --pretrain-steps 1"
    result = run_command(FONTGEN_EXECUTABLE, "train", *flags.split(), cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert "junk.ttf" in result.stderr and "Finished at step 3" in result.stderr
    licences = load_weights(tmp_path / "run").provenance.licences
    assert (len(licences["OFL-1.1"]), len(licences["House terms"])) == (7, 3)

    flags = (
        f"--weights run --ref-font fonts/serif-bold.otf --ref-text {HANZI_SUBSET[:2]} --chars 永和"
    )
    result = run_command(
        FONTGEN_EXECUTABLE, "make", *flags.split(), "--report", "report.json", cwd=tmp_path
    )
    assert result.returncode in (0, 3), result.stderr  # Two steps may not pass the quality gate.
    assert load_weights(tmp_path / "run").sha256 in (tmp_path / "report.json").read_text("utf-8")


def test_prepared_corpus_trains_without_skia_or_numba(tmp_path):
    write_four_fonts(tmp_path / "fonts", HANZI_SUBSET)
    flags = "--fonts fonts --source fonts/kai-regular.otf --out c --hold-out serif-bold --glyphs 40"
    result = run_command(FONTGEN_EXECUTABLE, "prepare", *flags.split(), cwd=tmp_path)
    assert "5 faces, 200 glyphs" in result.stderr
    write_config(tmp_path, "compact", corpus="c", steps=1, validate_every=1)
    result = run_command(
        FONTGEN_EXECUTABLE,
        "train",
        "--config",
        "run.toml",
        cwd=tmp_path,
        PYTHONPROFILEIMPORTTIME="1",
    )
    assert result.returncode == 0, result.stderr[-2000:]
    assert "ufuc: l1" in result.stderr
    assert parse_imported_modules(result) & {"torch", "skia", "numba"} == {"torch"}
    assert load_weights(tmp_path / "run").provenance.licences.keys() == {"House terms"}


@pytest.mark.parametrize(
    ("arguments", "expected_exit_code"),
    [
        ("train --help", 0),
        ("prepare --out c", 2),
        ("train --out run", 2),
        ("train --out run --corpus c --steps 1 --minutes 1", 2),
    ],
)
def test_help_and_usage_errors_import_no_torch(tmp_path, arguments, expected_exit_code):
    result = run_command(
        FONTGEN_EXECUTABLE, *arguments.split(), cwd=tmp_path, PYTHONPROFILEIMPORTTIME="1"
    )
    assert result.returncode == expected_exit_code
    assert parse_imported_modules(result) & {"typer", "torch"} == {"typer"}


def test_signals_at_random_times_do_not_change_final_weights(tmp_path):
    """Every step saves one checkpoint and deletes another, so signals interrupt file I/O too."""
    write_config(tmp_path, "hf-font", steps=10_000, pretrain_steps=2, save_every=1, keep=1)
    rng, step = random.Random(0), 0
    for signal_number in (signal.SIGKILL, signal.SIGKILL, signal.SIGTERM):
        command = [FONTGEN_EXECUTABLE, "train", "--config", "run.toml"]
        with subprocess.Popen(
            command, cwd=tmp_path, env=ENVIRONMENT, stderr=subprocess.PIPE, text=True
        ) as process:
            while process.poll() is None and get_newest_step(tmp_path / "run") <= step:
                time.sleep(0.02)
            time.sleep(rng.uniform(0, 0.2))
            process.send_signal(signal_number)
            stderr = process.stderr.read()
        assert (f"Resumed at step {step}\n" in stderr) == (step > 0)
        step = get_newest_step(tmp_path / "run")
        assert all(load_weights(checkpoint) for checkpoint in list_checkpoints(tmp_path / "run"))
    assert process.returncode == 128 + signal.SIGTERM and f"Saved at step {step}." in stderr
    assert [path.name for path in (tmp_path / "run/checkpoints").iterdir()] == [f"step-{step}"]

    result = run_command(
        sys.executable,
        "-c",
        UNINTERRUPTED_RUN_SCRIPT,
        step,
        cwd=tmp_path,
        PYTHONPATH=TESTS_DIRECTORY,
    )
    assert result.returncode == 0, result.stderr
    assert load_weights(tmp_path / "uninterrupted").sha256 == load_weights(tmp_path / "run").sha256


def test_failed_write_keeps_last_checkpoint(tmp_path):
    write_config(tmp_path, "compact", keep=1)
    command = f"'{FONTGEN_EXECUTABLE}' train --config run.toml --steps"
    assert run_command("sh", "-c", f"{command} 1", cwd=tmp_path).returncode == 0
    result = run_command("sh", "-c", f"ulimit -f 64; {command} 2", cwd=tmp_path)
    assert result.returncode == 1
    assert result.stderr.splitlines()[-1].startswith("Error: Cannot write run/checkpoints/step-2")
    assert [path.name for path in (tmp_path / "run/checkpoints").iterdir()] == ["step-1"]


def get_newest_step(directory):
    return max((int(path.name[5:]) for path in list_checkpoints(directory)), default=0)


@pytest.mark.skipif(sys.platform != "linux", reason="uses the name of Linux's loopback interface")
def test_two_processes_keep_equal_weights_and_resume(tmp_path):
    write_config(tmp_path, "hf-font", pretrain_steps=2)
    (tmp_path / "worker.py").write_text(TORCHRUN_WORKER_SCRIPT)

    def run_torchrun(*command):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            address = f"--master-addr 127.0.0.1 --master-port {probe.getsockname()[1]}"
        launcher = f"-m torch.distributed.run --nproc-per-node 2 {address}".split()
        result = run_command(
            sys.executable, *launcher, *command, cwd=tmp_path, PYTHONPATH=TESTS_DIRECTORY
        )
        assert result.returncode == 0, result.stderr
        return result.stderr

    run_torchrun("worker.py", "run.toml")
    assert (tmp_path / "rank-0").read_bytes() == (tmp_path / "rank-1").read_bytes()
    stderr = run_torchrun(
        "--no-python", FONTGEN_EXECUTABLE, "train", "--config", "run.toml", "--steps", "3"
    )
    assert stderr.count("Resumed at step 4") == 1
    record = load_weights(tmp_path / "run").provenance.training[-1]
    assert (record["steps"], record["processes"], record["samples"]) == (5, 2, 12)
