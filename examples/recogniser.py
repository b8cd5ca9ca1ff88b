"""Compare text recognizers trained on generated fonts and on the source fonts.

    python examples/recogniser.py --styles cjk-fonts/*.ttf --test real-fonts/*.ttf

This is a small-scale version of the MX-Font++ paper's downstream test. fontgen generates an
alphabet from four hanzi of each style font. One recognizer is trained on text lines rendered in
the generated fonts, and an identical one on the same lines rendered in the source fonts. Both are
then evaluated on lines rendered in held-out real fonts.
"""

import argparse
import random
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor, nn

import fontgen
from fontgen.charsets import get_charset
from fontgen.errors import FontgenError
from fontgen.sources.font_set import SourceFontSet

LINE_WIDTH, LINE_HEIGHT = 128, 32
FONT_SIZE = 32
BATCH_SIZE = 32
TEST_LINES_PER_FONT = 200
RUSSIAN_LOWERCASE = "".join(filter(str.islower, get_charset("cyrillic")))


@dataclass(frozen=True)
class Accuracy:
    line: float
    """The fraction of lines that are recognized exactly."""
    char: float
    """1 minus the character error rate: the total edit distance over the total target length."""


@cache
def render_glyph(font_path: Path, char: str) -> tuple[Image.Image, float]:
    """Return the glyph's image, with its origin half an em from the left, and its advance width."""
    font = ImageFont.truetype(font_path, FONT_SIZE)
    image = Image.new("L", (2 * FONT_SIZE, 2 * FONT_SIZE))
    ImageDraw.Draw(image).text((FONT_SIZE // 2, 1.3 * FONT_SIZE), char, 255, font, "ls")
    return image, font.getlength(char)


def render_line(text: str, font_path: Path, rng: random.Random) -> np.ndarray:
    """Return `text` cropped to its ink bounds and resized, like the output of a text detector."""
    line = Image.new("L", (2 * FONT_SIZE * (len(text) + 1), 2 * FONT_SIZE))
    # Many CJK fonts have full-width Cyrillic, so the training data must include wide tracking.
    x, tracking = 0.0, 0.5 * FONT_SIZE * rng.random() ** 2
    for char in text:
        image, advance = render_glyph(font_path, char)
        line.paste(255, (round(x), 0), image)
        x += advance + tracking
    margins = [sign * rng.randint(1, 5) for sign in (-1, -1, 1, 1)]
    left, top, right, bottom = np.add(line.getbbox() or (0, 0, 1, 1), margins).tolist()
    line = line.crop((left, top, right, bottom))
    line = line.resize((LINE_WIDTH, LINE_HEIGHT), Image.Resampling.BILINEAR)
    return np.asarray(line, np.float32) / 255


def sample_lines(
    font_paths: Sequence[Path], alphabet: str, line_count: int, seed: str
) -> tuple[Tensor, list[str]]:
    """Return images of shape (line_count, 1, LINE_HEIGHT, LINE_WIDTH), and their texts.

    The letters are random, so only their shapes can be learned. The texts do not depend on
    `font_paths`.
    """
    rng = random.Random(seed)
    texts = ["".join(rng.choices(alphabet, k=rng.randint(3, 8))) for _ in range(line_count)]
    images = [render_line(text, rng.choice(font_paths), rng) for text in texts]
    return torch.from_numpy(np.stack(images))[:, None], texts


def build_recognizer(letter_count: int) -> nn.Sequential:
    """Return a network whose logits have shape (lines, 1 + letter_count, LINE_WIDTH / 4).

    Class 0 is the CTC blank.
    """
    layers: list[nn.Module] = []
    for in_channels, out_channels, stride_x in ((1, 16, 2), (16, 32, 2), (32, 64, 1), (64, 64, 1)):
        convolution = nn.Conv2d(in_channels, out_channels, 3, (2, stride_x), 1)
        layers += [convolution, nn.BatchNorm2d(out_channels), nn.ReLU()]
    layers += [nn.Flatten(1, 2), nn.Conv1d(64 * LINE_HEIGHT // 16, 128, 3, padding=1)]
    layers += [nn.BatchNorm1d(128), nn.ReLU(), nn.Conv1d(128, 1 + letter_count, 1)]
    return nn.Sequential(*layers)


def train_recognizer(
    font_paths: Sequence[Path], alphabet: str, step_count: int, seed: int
) -> nn.Module:
    torch.manual_seed(seed)
    network = build_recognizer(len(alphabet))
    optimizer = torch.optim.AdamW(network.parameters())
    scheduler = torch.optim.lr_scheduler.OneCycleLR(optimizer, 6e-3, total_steps=step_count)
    for step in range(step_count):
        images, texts = sample_lines(font_paths, alphabet, BATCH_SIZE, f"{seed} {step}")
        logits = network(images + 0.05 * torch.randn_like(images))
        log_probs = logits.permute(2, 0, 1).log_softmax(-1)
        targets = torch.tensor([1 + alphabet.index(char) for char in "".join(texts)])
        target_lengths = torch.tensor([len(text) for text in texts])
        input_lengths = torch.full_like(target_lengths, len(log_probs))
        optimizer.zero_grad()
        F.ctc_loss(log_probs, targets, input_lengths, target_lengths).backward()
        optimizer.step()
        scheduler.step()
    return network.eval()


@torch.no_grad()
def measure_accuracy(network: nn.Module, font_path: Path, alphabet: str) -> Accuracy:
    """Return the accuracy of greedy CTC decoding on lines rendered in `font_path`."""
    images, texts = sample_lines([font_path], alphabet, TEST_LINES_PER_FONT, "test")
    predictions = [
        "".join(alphabet[label - 1] for label, _ in groupby(labels) if label)
        for labels in network(images).argmax(1).tolist()
    ]
    distances = list(map(compute_edit_distance, predictions, texts))
    return Accuracy(distances.count(0) / len(texts), 1 - sum(distances) / sum(map(len, texts)))


def compute_edit_distance(prediction: str, target: str) -> int:
    """Return the Levenshtein distance."""
    row = list(range(len(target) + 1))
    for char in prediction:
        previous_row, row = row, [row[0] + 1]
        for index, target_char in enumerate(target):
            substitution_cost = previous_row[index] + (char != target_char)
            row.append(min(substitution_cost, previous_row[index + 1] + 1, row[index] + 1))
    return row[-1]


def generate_fonts(options: argparse.Namespace, output_directory: Path) -> list[Path]:
    """Generate the alphabet in the style of each of `options.styles`, and return the font paths."""
    output_paths = [output_directory / f"{index}.ttf" for index in range(len(options.styles))]
    for style_path, output_path in zip(options.styles, output_paths, strict=True):
        print(f"Generating letters in the style of {style_path.name}", file=sys.stderr)
        fontgen.make(
            ref_font=style_path,
            ref_text=options.ref_text,
            chars=options.alphabet,
            source=options.source,
            weights=options.weights,
            out=output_path,
        )
    return output_paths


def compare_recognizers(options: argparse.Namespace) -> None:
    """Train both recognizers, and print their accuracy on each test font as a Markdown table."""
    alphabet = options.alphabet
    for test_path in options.test:
        (test_face,) = SourceFontSet.open([test_path]).faces
        if missing_chars := "".join(char for char in alphabet if not test_face.has_glyph(char)):
            raise FontgenError(f"{test_path} lacks {missing_chars}. Remove it from --test.")
    source_faces = SourceFontSet.open(options.source).faces
    source_paths = [face.path for face in source_faces if all(map(face.has_glyph, alphabet))]
    if not source_paths:
        raise FontgenError(
            f"No single source covers --alphabet {alphabet}. Add a --source that does."
        )
    with tempfile.TemporaryDirectory() as temp_directory:
        generated_paths = generate_fonts(options, Path(temp_directory))
        training_sets = {"sources": source_paths, "generated": generated_paths}
        networks = {
            name: train_recognizer(font_paths, alphabet, options.steps, options.seed)
            for name, font_paths in training_sets.items()
        }
    print("| Trained on | Test font | Line accuracy | Character accuracy |\n|---|---|---:|---:|")
    for name, network in networks.items():
        label = f"{len(training_sets[name])} {name}"
        rows = [(path.stem, measure_accuracy(network, path, alphabet)) for path in options.test]
        mean = Accuracy(*np.mean([(accuracy.line, accuracy.char) for _, accuracy in rows], axis=0))
        for font_name, accuracy in [*rows, ("all", mean)]:
            print(f"| {label} | {font_name} | {accuracy.line:.1%} | {accuracy.char:.1%} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    add_argument = parser.add_argument
    add_argument("--styles", type=Path, nargs="+", required=True, help="style reference fonts")
    add_argument("--test", type=Path, nargs="+", required=True, help="real fonts of other families")
    add_argument("--source", type=Path, action="append", default=[], help="as for fontgen make")
    add_argument("--weights", help="as for fontgen make")
    add_argument("--ref-text", default="永和南秋", help="reference characters")
    add_argument("--alphabet", default=RUSSIAN_LOWERCASE, help="default: Russian lowercase letters")
    add_argument("--steps", type=int, default=1000, help="training steps per recognizer")
    add_argument("--seed", type=int, default=0)
    try:
        compare_recognizers(parser.parse_args())
    except FontgenError as error:
        parser.exit(2, f"{error}\n")


if __name__ == "__main__":
    main()
