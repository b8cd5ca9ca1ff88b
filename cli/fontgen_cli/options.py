"""Deriving Typer parameters from the option declarations in `fontgen.options`."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import typer

from fontgen.errors import InputError
from fontgen.options import MakeOptions, Option, get_options

Command = Callable[..., None]


def create_option(help: str, metavar: str | None = None) -> Any:
    """Return a Typer option whose default is not shown in `--help`."""
    return typer.Option(help=help, metavar=metavar, show_default=False)


def accept_job_options(group: type) -> Callable[[Command], Command]:
    """Return a decorator that replaces a command's `job` parameter with the flags of `group`."""
    options = get_options(group)

    def decorate_command(command: Command) -> Command:
        @functools.wraps(command)
        def run_command(**arguments: Any) -> None:
            from fontgen.job import Job

            values = {
                name: _parse_value(name, options[name], arguments.pop(name)) for name in options
            }
            command(**arguments, job=Job.from_options(group, values))

        parameters = dict(inspect.signature(command).parameters)
        del parameters["job"]
        flags = [_create_parameter(name, option) for name, option in options.items()]
        return set_parameters(run_command, [*parameters.values(), *flags])

    return decorate_command


def set_parameters(command: Command, parameters: Sequence[inspect.Parameter]) -> Command:
    """Set the signature and annotations from which Typer builds the parser of `command`."""
    command.__dict__["__signature__"] = inspect.Signature(parameters)
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


def _create_parameter(name: str, option: Option) -> inspect.Parameter:
    """An omitted flag is None, or False for a switch; `Job` applies the declared default."""
    default: Any = False if option.value_type is bool else None
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=inspect.Parameter.empty if option.is_required else default,
        annotation=Annotated[_get_typer_type(option.value_type), _create_flag(name, option)],
    )


def _create_flag(name: str, option: Option) -> Any:
    is_choice = get_origin(option.value_type) is Literal
    metavar = "|".join(get_args(option.value_type)) if is_choice else option.metavar
    return typer.Option(
        _get_flag_name(name, option), help=option.help, metavar=metavar, show_default=False
    )


def _get_flag_name(name: str, option: Option) -> str:
    return option.flag or f"--{name.replace('_', '-')}"


def _get_typer_type(value_type: Any) -> Any:
    origin, type_arguments = get_origin(value_type), get_args(value_type)
    if origin is Literal:
        return list[str]  # `Job` validates choices, with the same message as for a job file.
    if origin is Mapping:
        return list[str]
    if origin is tuple and type_arguments[-1] is Ellipsis:
        return list[type_arguments[0]]  # type: ignore[valid-type]
    # The parser would silently keep only the last value of a repeated scalar flag.
    return list[value_type] if value_type in (str, Path, int, float) else value_type


def _parse_value(name: str, option: Option, value: Any) -> Any:
    """Combine the values of a repeated scalar flag, or the `KEY=VALUE` arguments of a mapping."""
    origin = get_origin(option.value_type)
    if value is None or option.value_type is bool or origin is tuple:
        return value
    if option.separator is not None:
        return option.separator.join(value)
    if origin is not Mapping:
        if len(set(value)) > 1:
            raise InputError(
                f"{_get_flag_name(name, option)} has the values "
                f"{' and '.join(map(str, dict.fromkeys(value)))}, but takes only one. Give it once."
            )
        return value[0]
    for entry in value:
        if "=" not in entry:
            raise InputError(
                f"{_get_flag_name(name, option)} {entry!r} has no '='. Give {option.metavar}."
            )
    return dict(entry.split("=", 1) for entry in value)


# For the training and evaluation commands, which take these flags without a `Job`.
_MAKE_OPTIONS = get_options(MakeOptions)
Charset = Annotated[list[str] | None, _create_flag("charset", _MAKE_OPTIONS["charset"])]
Device = Annotated[str | None, _create_flag("device", _MAKE_OPTIONS["device"])]
