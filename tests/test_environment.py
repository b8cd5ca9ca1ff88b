"""Consoles, CPU limits, devices and the example release workflow."""

import io
import re
import subprocess
import sys
import textwrap
import zipfile

import pytest
import torch

import fontgen
from font_helpers import EXAMPLES
from fontgen.distributed import DistributedContext, get_thread_count
from fontgen.generation.inference import run_inference
from fontgen_cli.main import main


@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        ({}, 8),
        ({"OMP_NUM_THREADS": "1"}, 1),
        ({"OMP_NUM_THREADS": "3,2"}, 3),
        ({"OMP_NUM_THREADS": "64"}, 8),
        ({"OMP_NUM_THREADS": "all"}, 8),
        ({"LOCAL_WORLD_SIZE": "4"}, 2),
        ({"LOCAL_WORLD_SIZE": "16"}, 1),
    ],
)
def test_thread_count_honours_the_quota_the_setting_and_other_ranks(
    monkeypatch, environment, expected
):
    monkeypatch.setattr("joblib.cpu_count", lambda: 8)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    assert get_thread_count() == expected


class MemoryLimitedModel:
    """Raises `error` for a batch of more than two glyphs."""

    def __init__(self, error):
        self.error = error

    def predict_layout(self, style, source):
        return source

    def generate(self, style, guide):
        if len(guide) > 2:
            raise self.error
        return guide + 1


def test_only_an_out_of_memory_runtime_error_splits_the_batch():
    sources, mask = torch.arange(7.0).view(7, 1, 1, 1).expand(7, 1, 4, 4), torch.ones(7, dtype=bool)
    model = MemoryLimitedModel(RuntimeError("MPS backend out of memory (MPS allocated: 9.01 GB)"))
    assert torch.equal(run_inference(model, None, sources, mask).prediction, sources + 1)
    with pytest.raises(RuntimeError, match="shape mismatch"):
        run_inference(MemoryLimitedModel(RuntimeError("shape mismatch")), None, sources, mask)


def test_mps_ranks_reduce_in_host_memory_and_do_not_train(monkeypatch):
    monkeypatch.setattr("torch.distributed.get_backend", lambda: "gloo")
    monkeypatch.setattr("torch.distributed.all_reduce", lambda tensor, operation: tensor.add_(1))
    context = DistributedContext(torch.device("mps"), rank=0, world_size=2)
    assert context.all_reduce_max(1.5) == [2.5]
    with pytest.raises(fontgen.InputError, match="--device cpu"):
        context.wrap_ddp(torch.nn.Linear(1, 1), False)


def test_help_is_escaped_on_a_legacy_code_page(monkeypatch):
    stdout = io.TextIOWrapper(buffer := io.BytesIO(), "cp1252", write_through=True)
    monkeypatch.setattr(sys, "stdout", stdout)
    monkeypatch.setattr(sys, "argv", ["fontgen", "build", "--help"])
    monkeypatch.setattr("gc.set_threshold", lambda threshold: None)
    with pytest.raises(SystemExit) as exit_info:
        main()
    assert exit_info.value.code == 0
    assert rb"\u6c38.png" in buffer.getvalue()


@pytest.mark.parametrize("function", [fontgen.build, fontgen.extend, fontgen.replace])
def test_zipped_ufo_is_named(tmp_path, function):
    zipfile.ZipFile(path := tmp_path / "a.ufoz", "w").close()
    options = {"out": tmp_path / "b.ufo"} if function is fontgen.extend else {}
    with pytest.raises(fontgen.InputError, match=r"zipped UFO.*Unzip"):
        function(path, **options)


@pytest.mark.parametrize(("value", "message"), [('"1"', "without quotes"), ("2", "Upgrade")])
def test_job_file_format_error_states_its_cause(tmp_path, value, message):
    (path := tmp_path / "jobs.toml").write_text(f"format = {value}\n[[job]]\n")
    with pytest.raises(fontgen.InputError, match=message):
        fontgen.batch(path)


def test_release_workflow_zips_directories(tmp_path):
    workflow = (EXAMPLES / "fonts-workflow.yml").read_text("utf-8")
    script = re.search(r"name: Zip .*?run: \|\n(.*?)\n +- name", workflow, re.DOTALL)[1]
    (tmp_path / "My Font.ufo").mkdir()
    (tmp_path / "My Font.ufo/metainfo.plist").touch()
    (tmp_path / "a.ttf").touch()
    subprocess.run(["bash", "-ec", textwrap.dedent(script)], cwd=tmp_path, check=True)
    assert {path.name for path in tmp_path.iterdir()} == {"My Font.ufo.zip", "a.ttf"}
    with zipfile.ZipFile(tmp_path / "My Font.ufo.zip") as archive:
        assert "My Font.ufo/metainfo.plist" in archive.namelist()
