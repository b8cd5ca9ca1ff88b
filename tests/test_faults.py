"""Fault injection: signals, a full disk, memory limits, the C locale and read-only directories."""

import os
import signal
import subprocess
import sys
import threading

import pytest
import torch
from fontTools.ttLib import TTFont
from numba import njit
from numba.core import caching
from PIL import Image

from font_helpers import COMMAND, EXAMPLES, run_fontgen
from fontgen.charsets import get_charset
from fontgen.files import atomic_write
from fontgen.generation.glyph_generator import GlyphGenerator
from fontgen.jit import enable_disk_cache
from fontgen.model.compact.model import Compact
from fontgen.outlines import trace
from fontgen.refinement.stage import KeyGlyphs
from fontgen_cli.main import main
from reference_images import render_glyph
from tiny_training import build_tiny_settings, to_toml, write_tiny_corpus

REFERENCE = EXAMPLES / "a.png"
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's processes and limits")


@pytest.fixture
def run_cli(tmp_path, monkeypatch, capsys):
    """A function that runs the CLI in this process, and returns its exit code and stderr."""

    def run_cli(*arguments):
        monkeypatch.setattr(sys, "argv", ["fontgen", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            main()
        return exit_info.value.code, capsys.readouterr().err

    monkeypatch.chdir(tmp_path)
    return run_cli


@linux_only
def test_outputs_survive_sigkill_and_a_full_disk():
    script = EXAMPLES.with_name("benchmarks") / "faults.py"
    options = ["--only", "batch", "--kills", "2", "--fills", "1"]
    process = subprocess.run([sys.executable, script, *options], capture_output=True, text=True)
    assert process.stdout.splitlines() == [
        "batch, killed: 0 of 2 trials failed",
        "batch, disk full: 0 of 1 trials failed",
    ], process.stderr


def test_only_stale_temp_directories_are_removed(tmp_path):
    script = (
        "import os, pathlib, fontgen.files\n"
        "with fontgen.files.atomic_write(pathlib.Path('a')): os._exit(1)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path)
    assert list(tmp_path.iterdir())
    with atomic_write(tmp_path / "b") as first:
        first.write_text("b")
        with atomic_write(tmp_path / "c") as second:
            second.write_text("c")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"b": "b", "c": "c"}


@linux_only
def test_a_starting_loader_exits_when_its_parent_is_killed(tmp_path):
    settings = build_tiny_settings() | {
        "corpus": write_tiny_corpus(tmp_path).name,
        "out": "run",
        "workers": 1,
    }
    (tmp_path / "run.toml").write_text(to_toml(settings))
    env = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    arguments = [COMMAND, "train", "--config", "run.toml"]
    with subprocess.Popen(
        arguments, cwd=tmp_path, env=env, stderr=subprocess.PIPE, process_group=0
    ) as process:
        # A worker that was forked, not spawned, would import nothing a second time.
        imports = (line for line in process.stderr if line.endswith(b" torch._C\n"))
        assert next(imports) and next(imports)
        process.kill()
        try:
            process.communicate(timeout=60)  # returns once no process holds the pipe
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            raise


def test_sigint_cancels_pending_batches(run_cli, tmp_path, monkeypatch, request):
    # A shell starts background jobs with SIGINT ignored.
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous_handler))
    batches = []

    def generate_and_interrupt(self, chars, generate_batch=GlyphGenerator.generate_batch):
        batches.append(chars)
        glyphs = generate_batch(self, chars)
        if chars is batches[0]:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return glyphs

    monkeypatch.setattr(GlyphGenerator, "generate_batch", generate_and_interrupt)
    (tmp_path / "a.ttf").write_text("previous")
    exit_code, stderr = run_cli(
        "make", "--refs", REFERENCE, "--charset", "hangul", "--out", "a.ttf"
    )
    assert exit_code == 130 and "Traceback" not in stderr
    assert sum(map(len, batches)) < len(get_charset("hangul")) / 2
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a.ttf": "previous"}


def inject_error_once(monkeypatch, target, name, error):
    original, errors = getattr(target, name), [error]

    def raise_or_call(*arguments, **keywords):
        if errors:
            raise errors.pop()
        return original(*arguments, **keywords)

    monkeypatch.setattr(target, name, raise_or_call)


@pytest.mark.parametrize(
    "arguments", [["make", "--refs", REFERENCE, "--chars", "一田"], ["build", "."]]
)
def test_a_glyph_whose_tracing_raises_is_omitted(run_cli, tmp_path, monkeypatch, arguments):
    for char in "一田":
        render_glyph(char).save(tmp_path / f"{char}.png")
    # These two steps trace the references, which would consume the injected error.
    monkeypatch.setattr(
        "fontgen.generation.glyph_generator.select_simplification_factor", lambda references: 1.0
    )
    monkeypatch.setattr("fontgen.generation.pipeline.trace_key_glyphs", lambda *_: KeyGlyphs())
    inject_error_once(monkeypatch, trace, "trace", IndexError())
    exit_code, stderr = run_cli(*arguments, "--out", "a.ttf")
    assert exit_code == 3 and "Left out 一 U+4E00" in stderr
    assert set(map(chr, TTFont(tmp_path / "a.ttf").getBestCmap())) == set("田 \xa0")


@pytest.mark.parametrize(
    ("target", "name", "error", "cause"),
    [
        (trace, "trace", MemoryError(), "Out of memory"),
        (trace, "trace", OSError(28, "No space left on device"), "No space left"),
        (Compact, "generate", torch.OutOfMemoryError("CUDA out of memory."), "Out of memory"),
        (Compact, "generate", RuntimeError("DefaultCPUAllocator: can't allocate memory"), "Out of"),
        (Compact, "generate", KeyError("a bug"), "Unexpected KeyError"),
    ],
)
def test_an_exception_fails_only_one_batch_job(
    run_cli, tmp_path, monkeypatch, target, name, error, cause
):
    jobs = f"[defaults]\nrefs = '{REFERENCE}'\nchars = '田'\n[[job]]\n[[job]]\nout = 'b.ttf'"
    (tmp_path / "jobs.toml").write_text(jobs, "utf-8")
    inject_error_once(monkeypatch, target, name, error)
    exit_code, stderr = run_cli("batch", "jobs.toml")
    assert exit_code == 1 and f"Error in job 1: {cause}" in stderr
    assert [path.name for path in tmp_path.glob("*.ttf")] == ["b.ttf"]


def test_the_c_locale_accepts_hanzi_in_arguments_and_paths(tmp_path):
    env = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    render_glyph("永").save(tmp_path / "永.png")
    arguments = "make --refs 永.png --chars 田 --family 我的 --report 新/报告.json"
    process = run_fontgen(*arguments.split(), cwd=tmp_path, env=env)
    assert process.returncode == 0, process.stderr
    assert "Wrote 我的.ttf\nWrote 新/报告.json" in process.stderr
    assert set(map(chr, TTFont(tmp_path / "我的.ttf").getBestCmap())) == set("永田 \xa0")


def test_kernels_compile_without_a_writable_cache(monkeypatch):
    def raise_permission_error(self):
        raise PermissionError

    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", raise_permission_error)
    assert enable_disk_cache(njit(lambda number: number + 1))(1) == 2


@linux_only
@pytest.mark.parametrize(
    "arguments",
    [
        "make --chars 田 --refs huge.png",
        "make --charset-file huge",
        "check huge",
        "check packed.woff2",
        "batch huge",
    ],
)
def test_oversized_input_is_rejected_under_a_memory_limit(tmp_path, arguments):
    if "huge.png" in arguments:
        Image.new("1", (12_000, 12_000)).save(tmp_path / "huge.png")
    with (tmp_path / "huge").open("wb") as sparse:
        sparse.truncate(2**32)
    (tmp_path / "packed.woff2").write_bytes(b"wOF2" + bytes(12) + (2**31).to_bytes(4))
    limited_command = ["sh", "-c", f'ulimit -d {400 * 1024}; exec "$0" {arguments}', COMMAND]
    env = os.environ | {"OMP_NUM_THREADS": "1"}  # each BLAS thread reserves its own buffers
    process = subprocess.run(limited_command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert process.returncode == 2, process.stderr
    assert "limit" in process.stderr and len(process.stderr.splitlines()) == 1
