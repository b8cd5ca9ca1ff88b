"""The subcommands of `fontgen weights`."""

from pathlib import Path
from typing import Annotated

import typer

from fontgen_cli.console import log_message
from fontgen_cli.options import create_option

WEIGHTS_HELP = "A weights directory, a training run, or hf://OWNER/REPO[@REVISION]."
WeightsArgument = Annotated[str, typer.Argument(help=WEIGHTS_HELP, metavar="WEIGHTS")]
HubArgument = Annotated[str, typer.Argument(help="hf://OWNER/REPO[@REVISION]", metavar="LOCATION")]
ScoresOption = Annotated[
    Path | None,
    create_option("Include these results of `fontgen eval` in the model card.", "EVAL.json"),
]


def download_weights(
    location: HubArgument,
    out: Annotated[Path | None, create_option("Also copy them to this directory.", "DIR")] = None,
    force: Annotated[bool, typer.Option("--force", help="Download even cached files.")] = False,
) -> None:
    """Download weights for offline use, and print their directory."""
    from fontgen.model.hub import HubLocation

    hub_location = HubLocation.parse(location)  # Validated before the slow import of torch.
    from fontgen.model.publishing.export import copy_weights
    from fontgen.model.store import load_weights

    weights = load_weights(str(hub_location), force_download=force)
    if out:
        copy_weights(weights, out)
    print(out or weights.directory)


def upload_weights(
    weights_location: WeightsArgument,
    location: HubArgument,
    public: Annotated[bool, typer.Option("--public", help="Let anyone download them.")] = False,
    scores: ScoresOption = None,
) -> None:
    """Upload weights and a model card, privately by default."""
    from fontgen.model.hub import HubLocation

    hub_location = HubLocation.parse(location)  # Validated before the slow import of torch.
    from fontgen.model.publishing.export import push_weights
    from fontgen.model.store import load_weights

    commit, is_public = push_weights(load_weights(weights_location), hub_location, public, scores)
    log_message(f"Pushed to {hub_location}, which is {'public' if is_public else 'private'}.")
    print(commit)


def print_weights_info(
    weights_location: Annotated[
        str | None, typer.Argument(help=f"{WEIGHTS_HELP} Default: bundled.", metavar="[WEIGHTS]")
    ] = None,
) -> None:
    """Validate weights, and describe their model and training data."""
    from fontgen.model.publishing.card import describe_weights, format_licence_note
    from fontgen.model.store import load_weights

    weights = load_weights(weights_location)
    licences = sorted(weights.provenance.licences.items())
    properties = describe_weights(weights) | {
        "Directory": str(weights.directory),
        "Training runs": str(len(weights.provenance.training)),
        "Faces": "; ".join(f"{len(faces)} {licence}" for licence, faces in licences) or "unknown",
    }
    for name, value in properties.items():
        print(f"{name}: {value}")
    print(format_licence_note(weights.provenance))


def write_exported_weights(
    weights_location: WeightsArgument,
    out: Annotated[Path, create_option("The output directory.", "DIR")],
    scores: ScoresOption = None,
) -> None:
    """Write float16 weights, their config and a model card."""
    from fontgen.model.publishing.export import export_weights
    from fontgen.model.store import load_weights

    export_weights(load_weights(weights_location), out, scores)
    log_message(f"Wrote {out}")
