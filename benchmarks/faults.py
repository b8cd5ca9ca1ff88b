"""Inject SIGKILL, full disks and concurrent writers into fontgen's runs, and verify the outputs.

    python benchmarks/faults.py --kills 50 --fills 15 --races 20 --tmpfs

Each trial starts from the outputs of an initial run, interrupts a run that replaces them, and then
repeats that run. In a race, several runs, or a run and an editor, write one font at once. Runs are
forked from this process, which has imported and compiled everything.
"""

import argparse
import hashlib
import json
import multiprocessing
import os
import random
import resource
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import safetensors.torch
import torch
import ufoLib2
from fontTools.ttLib import TTFont
from fontTools.ufoLib.filenames import userNameToFileName

import fontgen
from fontgen_cli.main import main as run_cli
from fontgen_train.loop import run_training

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests"))
from tiny_training import RecordingCallback, build_tiny_settings, to_toml, write_tiny_corpus  # noqa: E402

TIMEOUT_SECONDS = 60
"""The time within which a run, and every process that it started, must exit."""
WRITE_AUDIT_EVENTS = ("open", "os.mkdir", "os.rename", "os.remove", "os.rmdir")
MAKE_COMMAND = (
    "make --refs a.png --out A.ttf --out A.otf --out A.woff2 --out A.ufo --pictures images"
    " --report report.json --proof proof.html --chars"
)
JOB_FILE_TEMPLATE = """
[defaults]
refs = "a.png"
chars = "{}"
[[job]]
out = ["A.ttf", "A.ufo"]
[[job]]
out = "dist/B.otf"
report = "dist/report.json"
"""
SCENARIOS = {
    "make": (f"{MAKE_COMMAND} 一二", f"{MAKE_COMMAND} 一二田"),
    "batch": ("batch initial.toml", "batch updated.toml"),
    "train": ("train --config run.toml --steps 3", "train --config run.toml --steps 5"),
    "workers": ("train --config run.toml --steps 3", "train --config workers.toml --steps 5"),
}
"""The initial command and the interrupted command. `workers` trains with a loader process."""
RACE_OPTIONS = "--source sans-regular --weights none"
RACE_CHARS = "一二三四五六七八"
RACE_MAKE_COMMAND = f"make --refs a.png {RACE_OPTIONS} --out A.ufo --out A.ttf --chars"
RACES = {
    "replace": [
        [f"replace A.ufo --drawings drawings/{char}.png" for char in "日月山川"],
        [f"replace A.ufo --drawings drawings/{char}.png" for char in "木水火土"],
        ["build A.ufo --out B.ttf"] * 4,
    ],
    "extend": [[f"extend A.ttf --out A.ttf {RACE_OPTIONS} --chars {char}"] for char in "日木"],
    "editor": [[f"{RACE_MAKE_COMMAND} {RACE_CHARS}日"]],
}
"""The commands of each process. In `editor`, this process saves glyph files meanwhile."""
ADDED_CHARS = {"replace": "日月山川木水火土", "extend": "日木", "editor": ""}
EDITED_WIDTH = 777


@dataclass(frozen=True)
class RunResult:
    exit_code: int
    stderr: str
    write_count: int
    """The number of attempts to modify a file or a directory."""
    seconds: float
    has_orphans: bool


def run_command(
    command: str,
    directory: Path,
    kill_delay: float | None = None,
    write_index: int = 0,
    max_file_bytes: int = 0,
) -> RunResult:
    """Run `command` in a forked process.

    With `kill_delay`, kill it that many seconds after its `write_index`th file system change, or
    after its start if `write_index` is 0.
    """
    (stderr_reader, stderr_writer), (event_reader, event_writer) = os.pipe(), os.pipe()
    start_time, pid = time.monotonic(), os.fork()
    if not pid:
        _run_child(command, directory, stderr_writer, event_writer, max_file_bytes)
    os.close(stderr_writer)
    os.close(event_writer)
    if kill_delay is not None:
        for _ in range(write_index):
            os.read(event_reader, 1)
        time.sleep(kill_delay)
        os.kill(pid, signal.SIGKILL)
    # Subprocesses inherit stderr, so the pipe reaches EOF only when the last of them has exited.
    stderr = b""
    while (ready := select.select([stderr_reader], [], [], TIMEOUT_SECONDS)[0]) and (
        chunk := os.read(stderr_reader, 4096)
    ):
        stderr += chunk
    if not ready:
        os.killpg(pid, signal.SIGKILL)
    exit_code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    write_count = len(os.read(event_reader, 2**16))
    os.close(stderr_reader)
    os.close(event_reader)
    seconds = time.monotonic() - start_time
    return RunResult(exit_code, stderr.decode(), write_count, seconds, not ready)


def _run_child(
    command: str, directory: Path, stderr_writer: int, event_writer: int, max_file_bytes: int
) -> None:
    def report_write(event: str, arguments: tuple) -> None:
        if event in WRITE_AUDIT_EVENTS and (
            event != "open" or arguments[2] & (os.O_WRONLY | os.O_RDWR)
        ):
            os.write(event_writer, b".")

    exit_code = 70
    try:
        os.setpgid(0, 0)
        os.dup2(stderr_writer, 2)
        os.chdir(directory)
        if max_file_bytes:
            resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_bytes, max_file_bytes))
        sys.addaudithook(report_write)
        sys.argv = ["fontgen", *command.split()]
        run_cli()
    except SystemExit as system_exit:
        exit_code = int(system_exit.code or 0)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(exit_code)


def fingerprint_outputs(directory: Path, prefix: str = "") -> dict[str, str]:
    """The fingerprint of each non-temporary output. A UFO or a checkpoint counts as one output."""
    fingerprints = {}
    for path in sorted(directory.iterdir(), reverse=True):
        # During a swap, the backup of a UFO substitutes for the UFO that is not yet renamed.
        name = prefix + path.name.removesuffix(".fontgen-old")
        if path.name.startswith(".fontgen-") or path.name in (".lock", "tensorboard"):
            continue
        if path.is_file():
            fingerprints[name] = _fingerprint_file(path)
        elif name.endswith(".ufo") or path.name.startswith("step-"):
            fingerprints[name] = repr(fingerprint_outputs(path))
        else:
            fingerprints |= fingerprint_outputs(path, f"{name}/")
    return fingerprints


def _fingerprint_file(path: Path) -> str:
    """The SHA-256, or "complete" for a valid file whose timings differ between runs."""
    data = path.read_bytes()
    with suppress(ValueError, safetensors.SafetensorError):
        if (
            (path.suffix == ".json" and json.loads(data))
            or (path.suffix == ".html" and data.endswith(b"</html>\n"))
            or (path.suffix == ".stamp" and len(data) == 64)
            or (path.name == "state.safetensors" and safetensors.torch.load(data))
        ):
            return "complete"
    return hashlib.sha256(data).hexdigest()


class FaultInjector:
    """Runs the trials of one scenario, and compares each with an uninterrupted run."""

    def __init__(self, scenario: str, input_directory: Path, mount_point: Path) -> None:
        initial_command, self._command = SCENARIOS[scenario]
        self._initial_directory = input_directory.with_name(scenario)
        self._directory = mount_point / "trial"
        shutil.copytree(input_directory, self._initial_directory)
        _require_success(run_command(initial_command, self._initial_directory))
        if (self._initial_directory / "A.ufo").exists():  # a hand edit, which no run can recreate
            _edit_width(self._initial_directory / "A.ufo", "一")
        self._reset_directory()
        self._initial_outputs = fingerprint_outputs(self._directory)
        self._baseline = _require_success(run_command(self._command, self._directory))
        self._expected_outputs = fingerprint_outputs(self._directory)
        self._output_sizes = [
            path.stat().st_size
            for path in self._directory.rglob("*")
            if path.is_file() and not (input_directory / path.name).exists()
        ]

    def inject_kill(self, rng: random.Random, after_write: bool) -> list[str] | None:
        """The failures detected, or None if the run finished before the kill."""
        self._reset_directory()
        write_index = rng.randint(1, self._baseline.write_count) if after_write else 0
        kill_delay = rng.uniform(0, 0.0003 if after_write else self._baseline.seconds)
        result = run_command(self._command, self._directory, kill_delay, write_index)
        return self._detect_failures(result) if result.exit_code else None

    def inject_full_disk(self, rng: random.Random, tmpfs: bool) -> list[str] | None:
        """The failures detected, or None if the run had enough free space."""
        self._reset_directory()
        free_bytes = rng.randint(1, max(self._output_sizes))
        filler_path = self._directory.with_name("filler")
        if tmpfs:
            free_bytes = rng.randint(0, sum(self._output_sizes))
            filler_size = max(0, shutil.disk_usage(self._directory).free - free_bytes)
            filler_path.write_bytes(bytes(filler_size))
        max_file_bytes = 0 if tmpfs else free_bytes
        result = run_command(self._command, self._directory, max_file_bytes=max_file_bytes)
        filler_path.unlink(missing_ok=True)
        if not result.exit_code:
            is_correct = fingerprint_outputs(self._directory) == self._expected_outputs
            return None if is_correct else ["exit 0 with wrong outputs"]
        failures = self._detect_failures(result)
        has_clean_message = "Cannot write" in result.stderr and "Traceback" not in result.stderr
        if result.exit_code != 1 or not has_clean_message:
            failures.append(f"exit {result.exit_code}: {result.stderr}")
        return failures

    def _reset_directory(self) -> None:
        shutil.rmtree(self._directory, ignore_errors=True)
        shutil.copytree(self._initial_directory, self._directory)

    def _detect_failures(self, result: RunResult) -> list[str]:
        initial, expected = self._initial_outputs, self._expected_outputs
        actual = fingerprint_outputs(self._directory)
        failures = ["a process is still running"] * result.has_orphans
        failures += [
            f"{name} is missing" for name in (initial.keys() & expected.keys()) - actual.keys()
        ]
        failures += [
            f"{name} is partial"
            for name in actual
            if actual[name] not in (initial.get(name), expected.get(name))
        ]
        if (rerun := run_command(self._command, self._directory)).exit_code:
            return [*failures, f"the rerun failed: {rerun.stderr}"]
        actual = fingerprint_outputs(self._directory)
        failures += [
            f"{name} differs after a rerun"
            for name in expected
            if actual.get(name) != expected[name]
        ]
        return failures + [
            f"{path.name} remains after a rerun" for path in self._directory.rglob("*.fontgen-*")
        ]


def run_race(race: str, initial_directory: Path, directory: Path, rng: random.Random) -> list[str]:
    """Run the processes of `race` at once, and return the failures detected."""
    shutil.rmtree(directory, ignore_errors=True)
    shutil.copytree(initial_directory, directory)
    ufo_path, edited_chars = directory / "A.ufo", ""
    with ProcessPoolExecutor(len(RACES[race]), multiprocessing.get_context("fork")) as pool:
        futures = [pool.submit(_run_commands, commands, directory) for commands in RACES[race]]
        if race == "editor":
            # The run is writing the UFO while its temporary directory exists.
            while not (futures[0].done() or any(directory.glob(".fontgen-*/A.ufo"))):
                time.sleep(0.0005)
            for char in RACE_CHARS:
                time.sleep(rng.uniform(0, 0.002))
                with suppress(FileNotFoundError):  # During the swap, the editor's save fails.
                    _edit_width(ufo_path, char)
                    edited_chars += char
        results = [result for future in futures for result in future.result()]
    failures = [
        f"exit {result.exit_code}: {result.stderr}" for result in results if result.exit_code
    ]
    ufo = ufoLib2.Font.open(ufo_path, lazy=False)
    widths = {chr(glyph.unicode): glyph.width for glyph in ufo if glyph.unicode}
    chars = set(map(chr, TTFont(directory / "A.ttf").getBestCmap())) if race == "extend" else widths
    failures += [f"{char} is lost" for char in RACE_CHARS + ADDED_CHARS[race] if char not in chars]
    failures += [f"the edit of {c} is lost" for c in edited_chars if widths.get(c) != EDITED_WIDTH]
    return failures + [f"{path.name} remains" for path in directory.glob("*.fontgen-*")]


def _run_commands(commands: list[str], directory: Path) -> list[RunResult]:
    return [run_command(command, directory) for command in commands]


def _edit_width(ufo_path: Path, char: str) -> None:
    glif = ufo_path / "glyphs" / userNameToFileName(f"uni{ord(char):04X}", suffix=".glif")
    glif.write_text(glif.read_text().replace('width="1000"', f'width="{EDITED_WIDTH}"'))


def run_races(
    race: str, input_directory: Path, mount_point: Path, options: argparse.Namespace
) -> int:
    """Return the number of failed trials."""
    rng = random.Random(f"{options.seed} {race}")
    initial_directory = Path(shutil.copytree(input_directory, input_directory.with_name(race)))
    _require_success(run_command(f"{RACE_MAKE_COMMAND} {RACE_CHARS}", initial_directory))
    (initial_directory / "drawings").mkdir()
    for char in ADDED_CHARS[race]:
        shutil.copy(input_directory / "a.png", initial_directory / f"drawings/{char}.png")
    return count_failed_trials(
        f"{race}, concurrent",
        options.races,
        lambda index: run_race(race, initial_directory, mount_point / "trial", rng),
    )


def _require_success(result: RunResult) -> RunResult:
    if result.exit_code:
        sys.exit(f"An uninterrupted run exited with code {result.exit_code}: {result.stderr}")
    return result


def write_inputs(directory: Path) -> Path:
    directory.mkdir()
    shutil.copy(ROOT / "examples/a.png", directory)
    (directory / "initial.toml").write_text(JOB_FILE_TEMPLATE.format("一二"), "utf-8")
    (directory / "updated.toml").write_text(JOB_FILE_TEMPLATE.format("一二田"), "utf-8")
    corpus = write_tiny_corpus(directory)
    settings = build_tiny_settings() | {"corpus": corpus.name, "out": "run", "save_every": 1}
    (directory / "run.toml").write_text(to_toml(settings))
    (directory / "workers.toml").write_text(to_toml(settings | {"workers": 1}))
    return directory


def preload_libraries(input_directory: Path, output_directory: Path) -> None:
    """Import and compile everything once, so that the forked runs do not have to."""
    torch.set_num_threads(1)  # a thread pool would not survive the fork
    corpus = input_directory / "corpus.sqlite"
    settings = {"corpus": corpus, "out": output_directory / "run", "steps": 1}
    run_training(build_tiny_settings() | settings, RecordingCallback())
    fonts = [output_directory / f"a.{suffix}" for suffix in ("ttf", "otf", "woff2", "ufo")]
    fontgen.make(
        refs=input_directory / "a.png", chars="田", out=fonts, proof=output_directory / "a.html"
    )


@contextmanager
def mount_trial_directory(directory: Path, tmpfs: bool) -> Iterator[Path]:
    directory.mkdir()
    if tmpfs:
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", directory], check=True)
    try:
        yield directory
    finally:
        if tmpfs:
            subprocess.run(["umount", directory], check=True)


def count_failed_trials(
    title: str, trial_count: int, run_trial: Callable[[int], list[str] | None]
) -> int:
    """Call `run_trial` until it has interrupted `trial_count` runs."""
    failures_by_trial: list[list[str]] = []
    while len(failures_by_trial) < trial_count:
        if (failures := run_trial(len(failures_by_trial))) is not None:
            failures_by_trial.append(failures)
            for failure in failures:
                print(f"{title} {len(failures_by_trial)}: {failure}", flush=True)
    failed_count = sum(map(bool, failures_by_trial))
    print(f"{title}: {failed_count} of {trial_count} trials failed", flush=True)
    return failed_count


def run_scenario(scenario: str, injector: FaultInjector, options: argparse.Namespace) -> int:
    """Return the number of failed trials."""
    rng = random.Random(f"{options.seed} {scenario}")
    kill_count, fill_count = options.kills, options.fills
    if scenario == "workers":  # each loader imports torch again, and the outputs are `train`'s
        kill_count, fill_count = -(-kill_count // 5), 0
    failed_count = count_failed_trials(
        f"{scenario}, killed", kill_count, lambda index: injector.inject_kill(rng, index % 2 == 0)
    )
    if fill_count:
        title = f"{scenario}, disk full"
        failed_count += count_failed_trials(
            title, fill_count, lambda index: injector.inject_full_disk(rng, options.tmpfs)
        )
    return failed_count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--only", nargs="+", choices=[*SCENARIOS, *RACES], default=[*SCENARIOS, *RACES]
    )
    parser.add_argument("--kills", type=int, default=50, help="SIGKILL trials per command")
    parser.add_argument("--fills", type=int, default=15, help="full-disk trials per command")
    parser.add_argument("--races", type=int, default=20, help="trials per concurrent scenario")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--tmpfs",
        action="store_true",
        help="fill a small tmpfs (needs root) instead of limiting the file size",
    )
    options = parser.parse_args()
    os.environ["SOURCE_DATE_EPOCH"] = "1700000000"
    with (
        tempfile.TemporaryDirectory() as temp_directory,
        mount_trial_directory(Path(temp_directory, "disk"), options.tmpfs) as mount_point,
    ):
        input_directory = write_inputs(Path(temp_directory, "inputs"))
        preload_libraries(input_directory, Path(temp_directory, "preload"))
        failed_count = sum(
            run_races(scenario, input_directory, mount_point, options)
            if scenario in RACES
            else run_scenario(
                scenario, FaultInjector(scenario, input_directory, mount_point), options
            )
            for scenario in options.only
        )
    sys.exit(bool(failed_count))


if __name__ == "__main__":
    main()
