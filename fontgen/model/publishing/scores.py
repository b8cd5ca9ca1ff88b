"""The JSON file that `fontgen eval` writes, and its table, which the model card also shows."""

import json
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from fontgen.errors import InputError

FORMAT_VERSION = 1
BASELINE = "baseline"
METRIC_COLUMNS = {
    "l1": ("L1 ↓", 4),
    "rmse": ("RMSE ↓", 4),
    "ssim": ("SSIM ↑", 4),
    "shape": ("shape ↓", 4),
    "style": ("edge ↓", 2),
    "dino": ("dino ↓", 2),
    "lpips": ("LPIPS ↓", 4),
    "fid": ("FID ↓", 1),
}
"""The heading and decimal places of each JSON key, in column order."""
CAVEAT = (
    "The baseline is the closest source, fitted to the references with no network. The papers' "
    "corpora are private, so these figures are not comparable with their tables."
)
MODEL_OUTPUT_NOTE = "Scores are of the model's output, before repair and tracing."
FINISHED_FONT_NOTE = "Scores are of the finished font, built by `fontgen make` from unnamed images."

Report = Mapping[str, Any]


def format_score_table(report: Report, labels: Mapping[str, str]) -> str:
    """Return column-aligned Markdown. `labels` maps the names of the models to show to labels."""
    labels = {BASELINE: BASELINE, **labels}
    available_metrics = next(iter(report["splits"].values()))["scores"][BASELINE]
    columns = {key: column for key, column in METRIC_COLUMNS.items() if key in available_metrics}
    rows = [["split", "fonts", "glyphs", "weights", *(heading for heading, _ in columns.values())]]
    for split, result in report["splits"].items():
        fonts = f"{len(result['faces'])} {'seen' if result['seen_fonts'] else 'unseen'}"
        split_cells = [split, fonts, str(sum(len(face["chars"]) for face in result["faces"]))]
        for name, label in labels.items():
            scores = result["scores"][name]
            score_cells = [f"{scores[key]:.{decimals}f}" for key, (_, decimals) in columns.items()]
            rows.append([*split_cells, label, *score_cells])
            split_cells = ["", "", ""]
    # The key `finished` is optional in format 1.
    stage_note = FINISHED_FONT_NOTE if report.get("finished") else MODEL_OUTPUT_NOTE
    networks = [f"{metric.upper()}: {name}." for metric, name in report["networks"].items()]
    return "\n".join([format_markdown_table(rows), "", stage_note, CAVEAT, *networks])


def format_markdown_table(rows: Sequence[Sequence[str]]) -> str:
    """Return a column-aligned table whose header is the first row."""
    cells = [[" ".join(cell.split()).replace("|", "\\|") for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells)


def read_score_table(path: Path, hashes: Collection[str]) -> str:
    """Return the table of the weights with a SHA-256 in `hashes`, from a `fontgen eval` file."""
    try:
        report = json.loads(path.read_bytes())
        if report["format"] > FORMAT_VERSION:
            raise InputError(
                f"--scores {path} has a newer format ({report['format']}) than the supported "
                f"{FORMAT_VERSION}. Upgrade fontgen."
            )
        names = [name for name, model in report["models"].items() if model["sha256"] in hashes]
        if not names:
            raise InputError(
                f"--scores {path} has only scores of other weights (no SHA-256 matches). "
                "Run `fontgen eval` on these weights."
            )
        settings = report["settings"]
        references = settings["reference_text"] or settings["references"]
        caption = f"From `fontgen eval`, with seed {settings['seed']} and references: {references}."
        return f"{caption}\n\n{format_score_table(report, {names[0]: 'these weights'})}"
    except OSError as error:
        raise InputError(
            f"Cannot read --scores {path}: {error.strerror}. Check the path."
        ) from error
    except (ValueError, LookupError, TypeError, AttributeError, StopIteration) as error:
        raise InputError(
            f"--scores {path} holds no scores. Give the JSON file that `fontgen eval` writes."
        ) from error
