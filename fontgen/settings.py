"""Reading settings from TOML, and validating them against type annotations."""

import math
import os
import tomllib
from collections.abc import Mapping
from dataclasses import is_dataclass
from difflib import get_close_matches
from pathlib import Path
from types import UnionType
from typing import Any, Literal, get_args, get_origin, get_type_hints

from fontgen.errors import InputError

MAX_FILE_BYTES = 4 * 2**20
NO_WEIGHTS = "none"
"""The weights location that selects no network."""


def read_toml(path: Path) -> dict[str, Any]:
    """Parse a UTF-8 TOML file, with or without a BOM, of at most `MAX_FILE_BYTES`."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_FILE_BYTES + 1)
        if len(text.encode()) > MAX_FILE_BYTES:
            raise InputError(f"{path} exceeds the limit of {MAX_FILE_BYTES >> 20} MiB. Split it.")
        return tomllib.loads(text)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except ValueError as error:
        raise InputError(f"{path} is not TOML: {error}. Fix the syntax error.") from error


def validate_settings(
    schema: type | Mapping[str, Any],
    values: Mapping[str, Any],
    table: str = "",
    base_directory: Path = Path(),
    minimum: float = 0,
) -> dict[str, Any]:
    """Convert `values` to the types of `schema`: a dataclass, or a mapping from names to types.

    Keys may contain dashes, as flags do. A value of None is omitted, so that the default applies,
    and a single value is accepted for a list. Relative paths are resolved against `base_directory`.
    Numbers must be at least `minimum`. Error messages prefix keys with the TOML `table`'s name.
    """
    types = get_type_hints(schema) if isinstance(schema, type) else schema
    converted = {}
    for key, value in values.items():
        name, label = key.replace("-", "_"), f"{table}.{key}" if table else key
        if name not in types:
            suggestions = get_close_matches(name, types, 1) or types
            raise InputError(f"There is no setting {label}. Use {' or '.join(suggestions)}.")
        try:
            if value is not None:
                converted[name] = _convert_value(types[name], value, base_directory, minimum)
        except ValueError as expected:
            raise InputError(f"The setting {label} is {value!r}. Give {expected}.") from None
    return converted


def resolve_weights_location(base_directory: Path, location: str) -> str:
    """Return a Hub URL or `NO_WEIGHTS` unchanged, or a path resolved against `base_directory`."""
    if "://" in location or location == NO_WEIGHTS:
        return location
    path = str(_resolve_path(base_directory, location))
    return f"./{path}" if path == NO_WEIGHTS else path


def _convert_value(annotation: Any, value: Any, base_directory: Path, minimum: float) -> Any:
    """Convert `value` to `annotation`, or raise a ValueError that describes the expected value."""

    def convert_item(item_type: Any, item: Any) -> Any:
        return _convert_value(item_type, item, base_directory, minimum)

    origin, type_arguments = get_origin(annotation) or annotation, get_args(annotation)
    if origin is UnionType:  # Always `X | None`, where None means that the setting is omitted.
        return convert_item(type_arguments[0], value)
    if origin is tuple:
        is_list = hasattr(value, "__iter__") and not isinstance(value, str | Mapping)
        items = value if is_list else [value]
        return tuple(convert_item(type_arguments[0], item) for item in items)
    if origin is Literal:
        _require_value(value in type_arguments, f"one of {', '.join(type_arguments)}")
    elif origin is bool:
        _require_value(isinstance(value, bool), "true or false")
    elif origin in (int, float):
        expected = "a whole number" if origin is int else "a number"
        if minimum >= 0:
            expected += f" of {minimum} or more"
        is_valid = type(value) in (int, origin) and minimum <= value and abs(value) < math.inf
        _require_value(is_valid, expected)
        return origin(value)
    elif origin in (str, Path):
        _require_value(isinstance(value, str | os.PathLike), "a string in quotes")
        if origin is str:
            return os.fspath(value)
        return _validate_path(_resolve_path(base_directory, value))
    elif is_dataclass(origin):
        field_types = get_type_hints(origin)
        is_valid = isinstance(value, list | tuple) and len(value) == len(field_types)
        _require_value(is_valid, f"a list of {', '.join(field_types)}")
        return annotation(*map(convert_item, field_types.values(), value))
    else:
        _require_value(isinstance(value, Mapping), "a table")
        if type_arguments[1] is not Any:
            return {key: convert_item(type_arguments[1], item) for key, item in value.items()}
    return value


def _require_value(is_valid: bool, expected: str) -> None:
    if not is_valid:
        raise ValueError(expected)


def _resolve_path(base_directory: Path, path: str | os.PathLike[str]) -> Path:
    # `Path.expanduser` raises for a file whose name starts with a tilde, such as ~draft.png.
    return base_directory / os.path.expanduser(path)  # noqa: PTH111


def _validate_path(path: Path) -> Path:
    # In double quotes, TOML parses the \t and \n of a Windows path as a tab and a line feed.
    _require_value(
        min(str(path)) >= " ", "a path without control characters, with / as the separator"
    )
    try:
        os.fsencode(path)
    except UnicodeError:
        raise ValueError("a path that this locale can encode, or use a UTF-8 locale") from None
    return path
