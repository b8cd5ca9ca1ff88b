"""The model card: architecture, training data, and the licence implications for fonts."""

import json
from dataclasses import asdict
from itertools import starmap
from typing import Any

from fontgen.licences import OFL, requires_ofl
from fontgen.model.interface import Model
from fontgen.model.publishing.scores import format_markdown_table
from fontgen.model.store import Provenance, Weights


def build_model_card(weights: Weights, score_table: str = "") -> str:
    """Return Markdown with the Hub's YAML front matter. `score_table` adds a Scores section."""
    provenance = weights.provenance
    licence = OFL.lower() if requires_ofl(provenance.licences) else "other"
    run_sections = [_format_run(number, run) for number, run in enumerate(provenance.training, 1)]
    blocks = [
        f"---\nlibrary_name: fontgen\nlicense: {licence}\ntags:\n- font-generation\n- cjk\n---",
        f"# fontgen weights: {weights.model.name}",
        "These weights redraw a source font's glyphs in the style of a few pictures. Give this "
        "folder, or its `hf://` location, to `fontgen make --weights`.",
        format_markdown_table(
            [["Property", "Value"], *map(list, describe_weights(weights).items())]
        ),
        "## Corpus and licences",
        format_licence_note(provenance),
    ]
    if provenance.licences:
        blocks.append("\n".join(starmap(_format_face_list, sorted(provenance.licences.items()))))
    blocks += ["## Training", *(run_sections or ["No training run is recorded."])]
    if score_table:
        blocks += ["## Scores", score_table]
    return "\n\n".join(blocks) + "\n"


def describe_weights(weights: Weights) -> dict[str, str]:
    """Return the properties that the card and `fontgen weights info` show, by label."""
    model = weights.model
    return {
        "Model": model.name,
        "Settings": ", ".join(f"{name} {value}" for name, value in asdict(model.config).items()),
        "Parameters": f"{count_parameters(model):,}",
        "SHA-256": weights.sha256,
    }


def count_parameters(model: Model) -> int:
    return sum(parameter.numel() for parameter in model.parameters())


def format_licence_note(provenance: Provenance) -> str:
    """Return a note on how the training fonts' licences affect a generated font."""
    if requires_ofl(provenance.licences):
        return (
            "These weights learned from fonts under the SIL Open Font License. On SIL's reading of "
            "it, a font made with them must stay under the OFL."
        )
    if provenance.licences:
        return "No OFL font is recorded behind these weights. Their fonts' own terms apply."
    return "These weights do not record which fonts they learned from."


def _format_face_list(licence: str, faces: list[str]) -> str:
    return f"- **{licence}** ({len(faces)}): {', '.join(faces)}"


def _format_run(number: int, settings: dict[str, Any]) -> str:
    command = f"```sh\n{settings['command']}\n```\n\n" if settings.get("command") else ""
    lines = [
        f"{name}: {json.dumps(value, ensure_ascii=False)}"
        for name, value in settings.items()
        if name != "command"
    ]
    return f"### Run {number}\n\n{command}```yaml\n" + "\n".join(lines) + "\n```"
