"""Building a new or resumed run from its settings."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import torch

from fontgen.charsets import get_script
from fontgen.distributed import DistributedContext
from fontgen.errors import InputError, format_chars
from fontgen.model.store import MODELS, Provenance, Weights, list_checkpoints, load_weights
from fontgen.settings import validate_settings
from fontgen_train.checkpoint import restore_checkpoint
from fontgen_train.components import Descriptions, decompose_char, read_ids
from fontgen_train.config import TrainConfig
from fontgen_train.corpus.sampler import Labels, Sampler
from fontgen_train.corpus.store import Corpus
from fontgen_train.objectives.compact import CompactObjective
from fontgen_train.objectives.hf_font import HfFontObjective
from fontgen_train.objectives.interface import Objective
from fontgen_train.objectives.mx_font import MxFontObjective
from fontgen_train.schedule import Progress
from fontgen_train.trainer import Trainer

OBJECTIVES: dict[str, type[Objective]] = {
    "compact": CompactObjective,
    "hf-font": HfFontObjective,
    "mx-font++": MxFontObjective,
}
MUTABLE_ON_RESUME = {"steps", "minutes", "pretrain_steps", "compile", "corpus", "ids"}
"""Settings that may differ on resuming. A corpus or an IDS file may be renamed, because it is
identified by its fingerprint."""


@dataclass(frozen=True)
class Run:
    """Everything that the training loop needs for its next step."""

    config: TrainConfig
    distributed: DistributedContext
    corpus: Corpus
    fingerprints: Mapping[str, str]
    """Hashes of the training data, by the name of the setting: `corpus`, and `ids` if used."""
    sampler: Sampler
    trainer: Trainer
    base_provenance: Provenance
    """The provenance of the initial weights, excluding this run's training record."""

    def build_provenance(self, progress: Progress) -> Provenance:
        """Return `base_provenance` plus this run's licences and training record."""
        licences = self.corpus.get_licences()
        for licence, face_names in self.base_provenance.licences.items():
            licences[licence] = list(dict.fromkeys(face_names + licences.get(licence, [])))
        record = {
            "settings": self.config.to_provenance(),
            **self.fingerprints,
            "steps": progress.step,
            "pretraining_steps": progress.pretrained,
            "samples": progress.samples,
            "minutes": round(progress.seconds / 60, 1),
            "device": self.distributed.device.type,
            "processes": self.distributed.world_size,
        }
        return Provenance(licences, [*self.base_provenance.training, record])


def set_up_run(
    settings: Mapping[str, Any], distributed: DistributedContext, on_message: Callable[[str], None]
) -> tuple[Run, Progress]:
    """Build a run, resuming from the newest checkpoint in its directory if there is one."""
    requested_config = TrainConfig(**settings)
    checkpoints = list_checkpoints(requested_config.out)
    resuming = bool(checkpoints)
    weights_location = checkpoints[-1] if resuming else requested_config.start_from
    weights = load_weights(weights_location) if weights_location else None
    config = _resolve_config(settings, weights)
    model_class, objective_class = MODELS[config.model], OBJECTIVES[config.model]
    # Read first, so that an invalid file fails before the slow corpus preparation.
    descriptions = read_ids(config.ids) if config.ids else {}
    corpus = Corpus(config.corpus or _prepare_run_corpus(config, distributed, resuming, on_message))
    sampler = Sampler(corpus)
    labels, fingerprints = sampler.labels, {"corpus": corpus.fingerprint}
    if objective_class.uses_components:
        if not resuming:
            _report_undescribed_hanzi(labels, descriptions, on_message)
        components = tuple(decompose_char(char, descriptions) for char in labels.chars)
        labels = replace(labels, components=components)
        fingerprints["ids"] = hashlib.sha256(ascii(components).encode()).hexdigest()[:16]
    provenance = weights.provenance if weights else Provenance()
    if resuming:
        saved_record = provenance.training[-1] if provenance.training else {}
        _validate_resumed_settings(config, fingerprints, saved_record)
        provenance = replace(provenance, training=provenance.training[:-1])

    torch.manual_seed(config.seed)
    model = weights.model if weights else model_class(model_class.Config(**config.network))
    objective = objective_class(model, objective_class.Settings(**config.objective), labels)
    sampler.validate_batch_spec(objective.get_batch_spec(config.styles, config.references))
    trainer = Trainer(objective, config, distributed)
    progress = restore_checkpoint(checkpoints[-1], trainer) if resuming else Progress()
    return Run(config, distributed, corpus, fingerprints, sampler, trainer, provenance), progress


def _resolve_config(settings: Mapping[str, Any], weights: Weights | None) -> TrainConfig:
    """Apply the model's defaults, and fill in every key of the network and objective tables."""
    model_name = settings.get("model", weights.model.name if weights else TrainConfig.model)
    if model_name not in OBJECTIVES:
        raise InputError(f"--model {model_name!r} is unknown. Use one of {', '.join(OBJECTIVES)}.")
    network_config_class, objective_class = MODELS[model_name].Config, OBJECTIVES[model_name]
    config = TrainConfig(**{**objective_class.defaults, **settings, "model": model_name})
    if config.ids and not objective_class.uses_components:
        raise InputError(
            f"--ids {config.ids} is not used by {model_name}, which learns no components. "
            "Omit --ids, or use --model mx-font++."
        )
    network_settings = validate_settings(network_config_class, config.network, "network", minimum=1)
    if weights:
        saved_settings = asdict(weights.model.config)
        if model_name != weights.model.name or saved_settings | network_settings != saved_settings:
            raise InputError(
                f"The weights in {weights.directory} are for {weights.model.name} with "
                f"{saved_settings}. Omit --model and the network table, or start a new run "
                "without these weights."
            )
        network_settings = saved_settings
    objective_settings = objective_class.Settings(
        **validate_settings(objective_class.Settings, config.objective, "objective")
    )
    return replace(
        config,
        network=asdict(network_config_class(**network_settings)),
        objective=asdict(objective_settings),
    )


def _prepare_run_corpus(
    config: TrainConfig,
    distributed: DistributedContext,
    resuming: bool,
    on_message: Callable[[str], None],
) -> Path:
    """Prepare a corpus of `config.fonts` in the run directory, or reuse it when `resuming`."""
    path = config.out / "corpus.sqlite"
    if distributed.is_main_process and not (resuming and path.exists()):
        # Imported here, because training from a prepared corpus needs neither skia nor numba.
        from fontgen_train.corpus.prepare import prepare_corpus

        prepare_corpus(
            path, config.fonts, config.sources, licence=config.licence, on_message=on_message
        )
    distributed.barrier()
    return path


def _report_undescribed_hanzi(
    labels: Labels, descriptions: Descriptions, on_message: Callable[[str], None]
) -> None:
    undescribed_chars = [
        char for char in labels.chars if get_script(char) == "hanzi" and char not in descriptions
    ]
    if undescribed_chars:
        on_message(
            f"These hanzi count as one component each: {format_chars(undescribed_chars, 3)}. "
            "Pass --ids a file that describes them."
        )


def _validate_resumed_settings(
    config: TrainConfig, fingerprints: Mapping[str, str], saved_record: Mapping[str, Any]
) -> None:
    """Raise InputError if an immutable setting or a fingerprint differs from `saved_record`."""
    saved_settings, settings = saved_record.get("settings", {}), config.to_provenance()
    changed_names = [
        name
        for name, saved_value in saved_settings.items()
        if name not in MUTABLE_ON_RESUME and not _matches_saved(settings.get(name), saved_value)
    ]
    changed_names += [
        name for name, fingerprint in fingerprints.items() if saved_record.get(name) != fingerprint
    ]
    if changed_names:
        raise InputError(
            f"The run in {config.out} differs from this one in: {', '.join(changed_names)}. Use "
            "the same settings to resume it, or another --out (with --from, to fine-tune it)."
        )


def _matches_saved(value: Any, saved_value: Any) -> bool:
    """A table may have gained keys since the run was saved."""
    if isinstance(value, dict) and isinstance(saved_value, dict):
        return all(value.get(key) == item for key, item in saved_value.items())
    return bool(value == saved_value)
