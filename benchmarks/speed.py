"""Time the installed command by stage, on small and large inputs, and each model's network.

python -m benchmarks.speed [--only NAME...] [--huge FONT...]

--huge names source fonts with at least 60,000 hanzi and hangul in total, for the largest case.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

from fontgen.charsets import get_charset, get_script
from fontgen.generation.runner import get_batch_size
from fontgen.model.device import enable_mixed_precision, select_device
from fontgen.model.store import MODELS
from fontgen.sources.bundled import load_bundled_faces
from fontgen.sources.face import Face
from fontgen.style.fit import fit_and_align

EXAMPLES = Path(__file__).parents[1] / "examples"
FONTGEN = Path(sys.executable).with_name("fontgen")
MAKE = [FONTGEN, "make", "--refs", EXAMPLES]
SMALL_CHARSET = ["--chars", get_charset("gb2312-1")[::38] + "永"]
REPORT = ["--report", "report.json"]
FORCE_AVX2 = ["env", "ONEDNN_MAX_CPU_ISA=AVX2", "ATEN_CPU_CAPABILITY=avx2"]
HUGE_GLYPH_COUNT = 60_000


def build_output_flags(name: str) -> list[str]:
    suffixes = ("ttf", "otf", "woff2", "ufo")
    flags = [argument for suffix in suffixes for argument in ("--out", f"{name}.{suffix}")]
    return [*flags, "--proof", "proof.html", *REPORT]


# Later cases read the outputs of earlier ones.
CASES = {
    "import-torch": [sys.executable, "-c", "import torch"],
    "help": [FONTGEN, "--help"],
    "make-100": [*MAKE, *SMALL_CHARSET, *REPORT],
    "make-100-every-output": [*MAKE, *SMALL_CHARSET, *build_output_flags("small")],
    "make-gb2312": [*MAKE, "--charset", "gb2312", *REPORT],
    "make-gb2312-every-output": [*MAKE, "--charset", "gb2312", *build_output_flags("large")],
    "make-gb2312-hangul": [*MAKE, "--charset", "gb2312,hangul", *REPORT],
    "make-gb2312-avx2": [*FORCE_AVX2, *MAKE, "--charset", "gb2312", *REPORT],
    "build-100": [FONTGEN, "build", "small.ufo"],
    "build-gb2312": [FONTGEN, "build", "large.ufo"],
    "check-100": [FONTGEN, "check", "small.ttf"],
    "check-gb2312": [FONTGEN, "check", "large.ttf"],
    "replace-in-gb2312": [FONTGEN, "replace", "large.ufo", "--chars", "字", "--refs", EXAMPLES],
    "extend-100-by-kana": [FONTGEN, "extend", "small.ttf", "--charset", "kana", "--out", "a.ttf"],
    "extend-gb2312-by-ksx1001": [
        FONTGEN,
        "extend",
        "large.ttf",
        "--charset",
        "ksx1001",
        "--out",
        "a.ttf",
        *REPORT,
    ],
    "batch-10-of-100": [FONTGEN, "batch", "jobs.toml"],
    "batch-unchanged": [FONTGEN, "batch", "jobs.toml"],
}


def time_case(name: str, command: list, directory: Path) -> None:
    start = time.perf_counter()
    process = subprocess.Popen(
        command, cwd=directory, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    line = f"{name:26} {time.perf_counter() - start:5.1f} s {usage.ru_maxrss >> 10:5} MiB"
    if exit_code := os.waitstatus_to_exitcode(status):
        line += f"  exit {exit_code}"
    if (report := directory / "report.json").exists():
        stages = json.loads(report.read_bytes())["seconds"]
        line += "  " + ", ".join(f"{stage} {seconds:.1f}" for stage, seconds in stages.items())
        report.unlink()
    print(line, flush=True)


def time_huge_fonts(fonts: list[Path], directory: Path) -> None:
    scripts = ("hanzi", "hangul")
    candidates = [char for char in map(chr, range(0x30000)) if get_script(char) in scripts]
    available_chars = set().union(*(filter(Face(font).has_glyph, candidates) for font in fonts))
    sources = [argument for font in fonts for argument in ("--source", font.absolute())]
    for count in (HUGE_GLYPH_COUNT // 10, HUGE_GLYPH_COUNT):
        chars = sorted(available_chars)[:HUGE_GLYPH_COUNT][:: HUGE_GLYPH_COUNT // count]
        Path(directory, "huge.txt").write_text("".join(chars), "utf-8")
        command = [*MAKE, *sources, "--charset-file", "huge.txt", *REPORT]
        time_case(f"make-{len(chars)}", command, directory)


@torch.no_grad()
def time_models() -> None:
    """Time each model at its default size. Untrained weights are as fast as trained ones."""
    device, face = select_device(), load_bundled_faces()[0]
    chars = get_charset("gb2312-1")[: get_batch_size(device)]
    sdfs = np.stack([face.render_sdf(char) for char in chars])
    glyphs = torch.from_numpy(sdfs)[:, None].to(device)
    references = fit_and_align(glyphs[None, :4], glyphs[None, :4])
    for name, model_class in MODELS.items():
        model = (
            model_class(model_class.Config()).to(device, memory_format=torch.channels_last).eval()
        )
        with enable_mixed_precision(device):
            style, durations = model.encode_style(references), []
            for _ in range(5):
                start = time.perf_counter()
                model.generate(style, model.predict_layout(style, glyphs)).cpu()
                durations.append(time.perf_counter() - start)
        rate = len(glyphs) / min(durations)
        print(f"{name:26} {rate:5.0f} glyphs per second in the network, {device}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", nargs="+", choices=[*CASES, "models"], default=[*CASES, "models"])
    parser.add_argument("--huge", nargs="+", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        defaults = f"[defaults]\nrefs = '{EXAMPLES}'\nchars = '{SMALL_CHARSET[1]}'\n"
        jobs = "".join(f"[[job]]\nfamily = 'Job {index}'\n" for index in range(10))
        Path(directory, "jobs.toml").write_text(defaults + jobs, "utf-8")
        for name in options.only:
            time_models() if name == "models" else time_case(name, CASES[name], Path(directory))
        if options.huge:
            time_huge_fonts(options.huge, Path(directory))


if __name__ == "__main__":
    main()
