"""The validated options of one command, whether they come from flags, a job file or the API."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self, get_type_hints

from fontgen.errors import InputError
from fontgen.font import FontInfo
from fontgen.options import MakeOptions, Option, get_options
from fontgen.settings import resolve_weights_location, validate_settings


@dataclass(frozen=True)
class Job:
    """Each option in `fontgen.options` is an attribute, such as `job.refs`, of its `value_type`.

    The metadata options are in `info` instead. An option of `make` that the job's command does not
    accept has its default, so that workflows can share code.
    """

    values: Mapping[str, Any]
    info: FontInfo
    declarations: Mapping[str, Option] = field(repr=False)
    """The declaration of each key of `values`."""
    named_info_fields: frozenset[str] = frozenset()
    """The fields of `info` that the options gave. The others have their defaults."""

    def __post_init__(self) -> None:
        if not 0 <= self.strength <= 1:
            raise InputError(f"--strength {self.strength} is out of range. Give one from 0 to 1.")
        if self.refs and self.ref_font:
            raise InputError(f"Give --refs or --ref-font {self.ref_font}, not both.")

    def __getattr__(self, name: str) -> Any:
        # `copy` and `pickle` look attributes up before `values` is set.
        try:
            return vars(self)["values"][name]
        except KeyError:
            raise AttributeError(f"Job has no option {name!r}.") from None

    @classmethod
    def from_options(
        cls, group: type, options: Mapping[str, Any], base_directory: Path = Path()
    ) -> Self:
        """Validate `options` against a command's class in `fontgen.options`, such as `MakeOptions`.

        Values have the forms that `validate_settings` accepts. Relative paths are resolved against
        `base_directory`.
        """
        accepted, info_types = get_options(group), get_type_hints(FontInfo)
        types = {name: info_types.get(name, option.value_type) for name, option in accepted.items()}
        values = validate_settings(types, options, base_directory=base_directory, minimum=-math.inf)
        if "weights" in values:
            values["weights"] = resolve_weights_location(base_directory, values["weights"])
        info_values = {name: values[name] for name in info_types if name in values}
        info = FontInfo(**info_values)
        declarations = {
            name: option
            for name, option in (get_options(MakeOptions) | accepted).items()
            if name not in info_types
        }
        values = {name: values.get(name, option.default) for name, option in declarations.items()}
        return cls(values, info, declarations, frozenset(info_values))

    def replace_options(self, **changes: Any) -> Self:
        """Return a copy with `changes`, which must already have the options' value types."""
        return replace(self, values={**self.values, **changes})

    def inherit_info(self, defaults: FontInfo) -> Self:
        """Return a copy that takes the metadata that the options did not give from `defaults`."""
        values = {name: getattr(self.info, name) for name in self.named_info_fields}
        values["local_families"] = {**defaults.local_families, **self.info.local_families}
        return replace(self, info=replace(defaults, **values))

    @property
    def inputs(self) -> list[Path]:
        """The paths that the job reads, except its weights."""
        return self._get_paths("input")

    @property
    def outputs(self) -> list[Path]:
        """The paths that the job writes, starting with its fonts."""
        return self._get_paths("output")

    @property
    def non_path_values(self) -> dict[str, Any]:
        """The values that do not depend on the working directory."""
        return {
            name: value
            for name, value in self.values.items()
            if not self.declarations[name].role and name != "weights"
        }

    def _get_paths(self, role: str) -> list[Path]:
        paths: list[Path] = []
        for name, value in self.values.items():
            if value and self.declarations[name].role == role:
                paths += value if isinstance(value, tuple) else [value]
        return paths
