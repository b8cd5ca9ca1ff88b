"""An evaluation as JSON and as a table. docs/evaluation.md describes the format."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from fontgen.generation.inference import get_model_device
from fontgen.model.publishing.card import count_parameters
from fontgen.model.publishing.scores import (
    FORMAT_VERSION,
    Report,
    format_markdown_table,
    format_score_table,
)
from fontgen.model.store import Weights
from fontgen_train.evaluation.results import Evaluation


def build_report(
    evaluation: Evaluation,
    weights_by_name: Mapping[str, Weights],
    networks: Mapping[str, str],
    is_finished: bool,
) -> dict[str, Any]:
    """Return the JSON data. `networks` describes the pretrained network of each metric."""
    return {
        "format": FORMAT_VERSION,
        "finished": is_finished,
        "settings": asdict(evaluation.settings),
        "networks": dict(networks),
        "models": {
            name: {
                "model": weights.model.name,
                "parameters": count_parameters(weights.model),
                "sha256": weights.sha256,
                "device": get_model_device(weights.model).type,
                "glyphs_per_second": evaluation.throughputs[name],
            }
            for name, weights in weights_by_name.items()
        },
        "splits": {name: asdict(split) for name, split in evaluation.splits.items()},
    }


def format_report(report: Report) -> str:
    """Return the table of scores and the table of models, as Markdown."""
    model_rows = [["weights", "model", "parameters", "device", "glyphs per second"]]
    for name, model in report["models"].items():
        parameters, throughput = f"{model['parameters']:,}", f"{model['glyphs_per_second']:,.1f}"
        model_rows.append([name, model["model"], parameters, model["device"], throughput])
    score_table = format_score_table(report, {name: name for name in report["models"]})
    return f"{score_table}\n\n{format_markdown_table(model_rows)}"
