"""Inject defects into glyphs, and measure the detection and false positive rates of the checks.

python -m benchmarks.checks styles [--sheet FILE.png]                  restyled bundled faces
python -m benchmarks.checks model FONT... [--weights DIR] [--sheet ...]  the model's output
python -m benchmarks.checks weights FONT...                            stroke weight outliers
python -m benchmarks.checks fonts FONT...                              `fontgen check`
"""

import argparse
import itertools
import tempfile
import time
from collections import Counter
from pathlib import Path
from unittest.mock import patch

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw

import fontgen
from fontgen.assembly.write import write_font
from fontgen.cell import SDF_RESOLUTION
from fontgen.charsets import get_charset, get_script
from fontgen.checks.font import check_font
from fontgen.checks.stroke_weight import flag_weight_outliers
from fontgen.checks.strokes import CheckResult, detect_stroke_defects
from fontgen.font import Font, FontInfo
from fontgen.sources.face import Face
from tests import damaged_glyphs as damaged
from tests.damaged_glyphs import DEFECT_INJECTORS, STYLES, SdfPair

CHARSET_FRACTIONS = {"gb2312": 0.76, "kana": 0.08, "ksx1001": 0.08, "ascii": 0.08}
DEFECT_FRACTION = 0.025
"""Fraction of a finished font's glyphs that receive a defect."""
OUTLIER_WIDTH_RATIOS = (1.5, 0.6)
Misclassification = tuple[str, SdfPair]


def sample_chars(face: Face, count: int, rng: Generator) -> str:
    sampled_chars = {}
    for name, fraction in CHARSET_FRACTIONS.items():
        # Box-drawing characters are copied from the source and never checked.
        candidates = [
            c for c in get_charset(name) if not "\u2500" <= c <= "\u25ff" and face.has_glyph(c)
        ]
        sampled_chars |= dict.fromkeys(
            rng.permutation(candidates)[: round(fraction * count)].tolist()
        )
    return "".join(sampled_chars)


def record_model_pairs(font: Path, weights: str | None, chars: str) -> list[SdfPair]:
    """Return the SDF pairs that `make` checks, before any repair, for the style of `font`."""
    pairs = []

    def record_pair(*pair: np.ndarray) -> CheckResult:
        pairs.append((pair[0].copy(), pair[1].copy()))
        return CheckResult((), ())

    with (
        patch("fontgen.generation.repair.detect_stroke_defects", record_pair),
        tempfile.TemporaryDirectory() as output_directory,
    ):
        fontgen.make(
            ref_font=font,
            ref_text="永和南秋",
            chars=chars,
            weights=weights,
            out=Path(output_directory, "a.ttf"),
        )
    return pairs


def measure_pairs(
    pairs_by_style: dict[str, list[SdfPair]], rng: Generator
) -> list[Misclassification]:
    """Print the rates by style and by defect, and return the misclassified pairs."""
    misclassifications, injected_counts, detected_counts, classified_counts = (
        [],
        Counter(),
        Counter(),
        Counter(),
    )
    for style, pairs in pairs_by_style.items():
        detect_stroke_defects(*DEFECT_INJECTORS["clipped"][0](pairs[0], rng))
        start = time.process_time()
        false_positives = np.array([bool(detect_stroke_defects(*pair).findings) for pair in pairs])
        milliseconds = 1000 * (time.process_time() - start) / len(pairs)
        misclassifications += [
            (f"{style}: undamaged", pairs[index]) for index in np.flatnonzero(false_positives)
        ]
        for name, (inject_defect, kind) in DEFECT_INJECTORS.items():
            for index in rng.permutation(np.flatnonzero(~false_positives))[: len(pairs) // 8]:
                if pair := inject_defect(pairs[index], rng):
                    kinds = [finding.kind for finding in detect_stroke_defects(*pair).findings]
                    injected_counts.update([style, name])
                    detected_counts.update([style, name] * bool(kinds))
                    classified_counts[name] += kind in kinds
                    misclassifications += [(f"{style}: {name}", pair)] * (not kinds)
        detection_rate = format_rate(detected_counts[style], injected_counts[style])
        false_positive_rate = format_rate(false_positives.sum(), len(pairs))
        print(
            f"{style:24} caught {detection_rate}   "
            f"flagged undamaged {false_positive_rate}   {milliseconds:.2f} ms"
        )
    for name in DEFECT_INJECTORS:
        detection_rate = format_rate(detected_counts[name], injected_counts[name])
        print(f"{name:24} caught {detection_rate}   as that kind {classified_counts[name]}")
    return misclassifications


def measure_font(path: Path, count: int, rng: Generator) -> None:
    """Copy a sample of the font, inject defects into a few of its hanzi, and check the copy."""
    face = Face(path)
    glyphs = {
        glyph.char: glyph for glyph in damaged.copy_glyphs(face, sample_chars(face, count, rng))
    }
    hanzi = rng.permutation([char for char in glyphs if "\u4e00" <= char <= "\u9fff"]).tolist()
    defects_by_char, defect_names = {}, list(DEFECT_INJECTORS)
    for index, char in enumerate(hanzi[: round(DEFECT_FRACTION * count)]):
        name = defect_names[index % len(defect_names)]
        if pair := DEFECT_INJECTORS[name][0]((face.render_sdf(char),) * 2, rng):
            glyphs[char], defects_by_char[char] = (
                damaged.trace_glyph(char, pair[0], glyphs[char].advance),
                name,
            )
    with tempfile.TemporaryDirectory() as directory:
        write_font(Font(FontInfo(), list(glyphs.values())), [Path(directory, "a.ttf")])
        checked = check_font(Path(directory, "a.ttf"))
    flagged_glyphs = [glyph for glyph in checked.font.glyphs if glyph.findings]
    kind_by_char = {glyph.char: glyph.findings[0].kind for glyph in flagged_glyphs}
    false_positives = Counter(
        kind for char, kind in kind_by_char.items() if char not in defects_by_char
    )
    compared_scripts = [script for source in checked.sources for script in source.scripts]
    detection_rate = format_rate(len(kind_by_char.keys() & defects_by_char), len(defects_by_char))
    false_positive_rate = format_rate(false_positives.total(), len(glyphs) - len(defects_by_char))
    missed_defects = {defects_by_char[char] for char in defects_by_char.keys() - kind_by_char}
    print(
        f"{path.stem:24} caught {detection_rate}   "
        f"flagged undamaged {false_positive_rate} {dict(false_positives)}\n"
        f"    compared {compared_scripts}, missed {sorted(missed_defects)}"
    )


def measure_weights(path: Path, count: int, rng: Generator) -> None:
    """Scale the stroke width of a tenth of the sampled hanzi, and print the detection rate."""
    face = Face(path)
    glyphs = damaged.copy_glyphs(face, sample_chars(face, count, rng))
    hanzi_indices = [
        index for index, glyph in enumerate(glyphs) if get_script(glyph.char) == "hanzi"
    ]
    outliers = set(hanzi_indices[::10])
    for index, ratio in zip(sorted(outliers), itertools.cycle(OUTLIER_WIDTH_RATIOS)):
        char = glyphs[index].char
        glyphs[index] = damaged.trace_glyph(
            char, damaged.scale_stroke_width(face.render_sdf(char), ratio)
        )
    flagged = {index for index, glyph in enumerate(flag_weight_outliers(glyphs)) if glyph.findings}
    detection_rate = format_rate(len(flagged & outliers), len(outliers))
    false_positive_rate = format_rate(len(flagged - outliers), len(glyphs) - len(outliers))
    print(
        f"{path.stem:24} caught {detection_rate}   flagged undamaged {false_positive_rate} "
        + "".join(glyphs[index].char for index in flagged - outliers)
    )


def format_rate(count: int, total: int) -> str:
    return f"{count:4}/{total:<4} {count / max(total, 1):6.1%}"


def write_sample_grid(misclassifications: list[Misclassification], path: Path) -> None:
    """Write overlays: black for both glyphs, orange for the prediction, blue for the source."""
    tile_size, column_count = 2 * SDF_RESOLUTION, 8
    grid = Image.new(
        "RGB",
        (column_count * tile_size, (len(misclassifications) // column_count + 1) * tile_size),
        "white",
    )
    for index, (label, pair) in enumerate(misclassifications):
        prediction, source = ((sdf + 0.5).clip(0, 1) for sdf in pair)
        color = 1 - np.stack(
            [0.85 * source, 0.5 * prediction + 0.35 * source, 0.85 * prediction], -1
        )
        tile = Image.fromarray((255 * color).astype(np.uint8)).resize((tile_size, tile_size))
        drawing_context = ImageDraw.Draw(tile)
        for row, column in detect_stroke_defects(*pair).coordinates:
            drawing_context.circle((2 * column, 2 * row), 8, outline="red")
        drawing_context.text((2, 0), label, "red", font_size=14)
        grid.paste(tile, (index % column_count * tile_size, index // column_count * tile_size))
    grid.save(path)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("subject", choices=["styles", "model", "weights", "fonts"])
    parser.add_argument("fonts", nargs="*", type=Path)
    parser.add_argument("--glyphs", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--weights")
    parser.add_argument(
        "--sheet", type=Path, help="write an image of the false negatives and positives"
    )
    options = parser.parse_intermixed_args()
    rng = np.random.default_rng(options.seed)
    if measure := {"fonts": measure_font, "weights": measure_weights}.get(options.subject):
        for path in options.fonts:
            measure(path, options.glyphs, rng)
        return
    if options.subject == "model":
        chars = sample_chars(damaged.load_bundled_face("sans-regular"), options.glyphs, rng)
        pairs_by_style = {
            font.stem: record_model_pairs(font, options.weights, chars) for font in options.fonts
        }
    else:
        pairs_by_style = {
            name: damaged.generate_styled_pairs(
                style,
                sample_chars(damaged.load_bundled_face(style.base_face), options.glyphs, rng),
                rng,
            )
            for name, style in STYLES.items()
        }
    misclassifications = measure_pairs(pairs_by_style, rng)
    if options.sheet:
        write_sample_grid(misclassifications, options.sheet)


if __name__ == "__main__":
    main()
