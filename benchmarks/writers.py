"""Time fontgen's glyf, charstring and WOFF2 writers beside stock fontTools and ufo2ft.

python benchmarks/writers.py [--encoding gb2312] [--repeats 3] [FONT]

The writers of one stage get the same input. Each time is the minimum over the repeats, in CPU
seconds including subprocesses. Loading the outlines and compiling the numba functions is excluded.
"""

import argparse
import io
import os
import time
from collections.abc import Callable, Mapping
from functools import partial
from importlib.metadata import version
from pathlib import Path
from unittest.mock import patch

import brotli
import ufo2ft
import ufoLib2
from fontTools.pens.cu2quPen import Cu2QuPen
from fontTools.pens.t2CharStringPen import T2CharStringPen
from fontTools.pens.ttGlyphPen import TTGlyphPen
from fontTools.ttLib import woff2
from fontTools.ttLib.tables import _g_l_y_f, ttProgram

from fontgen.assembly.charstrings import pack_charstrings
from fontgen.assembly.glyf import pack_glyphs
from fontgen.assembly.sfnt import compile_otf, compile_ttf
from fontgen.assembly.ufo_source import UfoSource
from fontgen.assembly.woff2 import compile_woff2
from fontgen.font import Font, FontInfo
from fontgen.glyph import Glyph
from fontgen.outlines.outline import Outline
from fontgen.outlines.quadratic import to_quadratic
from fontgen.sources.face import Face
from fontgen_weights import SOURCES_DIRECTORY

Outlines = Mapping[str, Outline]
Writer = Callable[[], bytes]

CU2QU_MAX_ERROR = 1.0
"""In font units: ufo2ft's default at 1000 units per em."""


def load_font(path: Path, encoding: str) -> Font:
    """Return the glyphs of `path` whose characters are in the BMP and in `encoding`."""
    face = Face(path)
    chars = [
        char
        for char in map(chr, range(0x21, 0x10000))
        if char.encode(encoding, "ignore") and face.has_glyph(char)
    ]
    glyphs = [Glyph(char, face.get_outline(char), round(face.get_advance(char))) for char in chars]
    return Font(FontInfo(), glyphs, frozenset({18}))


def build_ufo_with_contours(font: Font) -> ufoLib2.Font:
    """Return `font` as ufo2ft takes it: a UFO whose glyphs hold their contours."""
    source = UfoSource.from_font(font)
    for name, outline in source.outlines.items():
        outline.draw(source.ufo[name].getPen())
    return source.ufo


def encode_glyf_with_fontgen(outlines: Outlines) -> bytes:
    return b"".join(glyph.data for glyph in pack_glyphs(outlines).values())


def encode_glyf_with_pens(outlines: Outlines) -> bytes:
    records = []
    for outline in outlines.values():
        pen = TTGlyphPen(None)
        outline.draw(Cu2QuPen(pen, CU2QU_MAX_ERROR, reverse_direction=True))
        records.append(pen.glyph().compile(None))
    return b"".join(records)


def encode_glyf_from_points(outlines: Outlines) -> bytes:
    """Encode fontgen's quadratic points with fontTools, which isolates the cost of encoding."""
    records = []
    for outline in filter(None, outlines.values()):
        points, on_curve, ends = to_quadratic(outline)
        glyph = _g_l_y_f.Glyph()
        glyph.coordinates = _g_l_y_f.GlyphCoordinates(points.tolist())
        glyph.flags = bytearray(on_curve.tobytes())
        glyph.numberOfContours, glyph.endPtsOfContours = len(ends), (ends - 1).tolist()
        glyph.program = ttProgram.Program()
        glyph.program.fromBytecode(b"")
        records.append(glyph.compile(None))
    return b"".join(records)


def encode_charstrings_with_fontgen(outlines: Outlines) -> bytes:
    packed = pack_charstrings(outlines).values()
    return b"".join(glyph.to_charstring(0, 0, 0).bytecode for glyph in packed)


def encode_charstrings_with_pen(outlines: Outlines, optimize: bool) -> bytes:
    programs = []
    for outline in outlines.values():
        pen = T2CharStringPen(None, None)
        outline.draw(pen)
        charstring = pen.getCharString(optimize=optimize)
        charstring.compile()
        programs.append(charstring.bytecode)
    return b"".join(programs)


def compile_with_ufo2ft(compile_font: Callable, ufo: ufoLib2.Font, **options: object) -> bytes:
    buffer = io.BytesIO()
    compile_font(ufo, useProductionNames=False, **options).save(buffer)
    return buffer.getvalue()


def compress_with_fonttools(ttf: bytes, transform: bool, quality: int = 11) -> bytes:
    """fontTools has no parameter for the Brotli quality, so `brotli.compress` is patched."""
    buffer = io.BytesIO()
    with patch.object(brotli, "compress", partial(brotli.compress, quality=quality)):
        woff2.compress(io.BytesIO(ttf), buffer, None if transform else ())
    return buffer.getvalue()


def build_stages(font: Font) -> dict[str, dict[str, Writer]]:
    """Return the writers by stage and label. The first writer of each stage is fontgen's."""
    source, ufo = UfoSource.from_font(font), build_ufo_with_contours(font)
    # This also compiles the numba functions, before anything is timed.
    outlines, ttf = source.outlines, compile_ttf(source)
    return {
        "glyf data": {
            "fontgen": lambda: encode_glyf_with_fontgen(outlines),
            "fontTools Cu2QuPen and TTGlyphPen": lambda: encode_glyf_with_pens(outlines),
            "fontTools, fontgen's quadratic points": lambda: encode_glyf_from_points(outlines),
        },
        "charstrings": {
            "fontgen": lambda: encode_charstrings_with_fontgen(outlines),
            "fontTools T2CharStringPen": lambda: encode_charstrings_with_pen(outlines, True),
            "fontTools, optimize=False": lambda: encode_charstrings_with_pen(outlines, False),
        },
        "whole TTF": {
            "fontgen": lambda: compile_ttf(source),
            "ufo2ft compileTTF": lambda: compile_with_ufo2ft(ufo2ft.compileTTF, ufo),
        },
        "whole OTF": {
            "fontgen": lambda: compile_otf(source),
            "ufo2ft compileOTF": lambda: compile_with_ufo2ft(ufo2ft.compileOTF, ufo),
            "ufo2ft, optimizeCFF=0": lambda: compile_with_ufo2ft(
                ufo2ft.compileOTF, ufo, optimizeCFF=0
            ),
        },
        "WOFF2 from the TTF": {
            "fontgen": lambda: compile_woff2(ttf),
            "fontTools woff2.compress": lambda: compress_with_fonttools(ttf, True),
            "fontTools, no glyf transform": lambda: compress_with_fonttools(ttf, False),
            "fontTools, no transform, patched to quality 9": lambda: compress_with_fonttools(
                ttf, False, 9
            ),
        },
    }


def get_cpu_seconds() -> float:
    """Return the CPU time of this process and its children: cffsubr runs as a subprocess."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def measure_writer(writer: Writer, repeat_count: int) -> tuple[float, int]:
    """Return the minimum CPU time in seconds, and the size of the output in bytes."""
    durations = []
    for _ in range(repeat_count):
        start = get_cpu_seconds()
        size = len(writer())
        durations.append(get_cpu_seconds() - start)
    return min(durations), size


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    default_font = SOURCES_DIRECTORY / "serif-light.woff"
    parser.add_argument("font", nargs="?", type=Path, default=default_font)
    parser.add_argument("--encoding", default="gb2312", help="Codec that selects the characters.")
    parser.add_argument("--repeats", type=int, default=3, help="Runs of each writer.")
    arguments = parser.parse_args()

    font = load_font(arguments.font, arguments.encoding)
    point_count = sum(len(glyph.outline.points) for glyph in font.glyphs)
    print(f"{arguments.font.name}: {len(font.glyphs):,} glyphs, {point_count:,} cubic points")
    print(", ".join(f"{name} {version(name)}" for name in ("fonttools", "ufo2ft", "brotli")))
    print("\n| Stage | Writer | CPU seconds | Ratio to fontgen | MB |\n|---|---|---|---|---|")
    for stage, writers in build_stages(font).items():
        baseline = None
        for label, writer in writers.items():
            seconds, size = measure_writer(writer, arguments.repeats)
            baseline = baseline or seconds
            cells = f"{seconds:.2f} | {seconds / baseline:.1f} | {size / 1e6:.2f}"
            print(f"| {stage} | {label} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
