"""Flags that take several values, as in `--refs a.png b.png`, which Typer does not support."""

from typing import Any

from typer.core import TyperCommand


class MultiValueCommand(TyperCommand):
    """Repeats a flag before each of its values, if the flag's metavar ends in `...`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        multi_value_flags = {
            flag
            for parameter in self.params
            if (parameter.metavar or "").endswith("...")
            for flag in parameter.opts
        }
        expanded_arguments: list[str] = []
        current_flag = ""
        for argument in args:
            if argument.startswith("-"):
                current_flag = argument.partition("=")[0]
            elif current_flag in multi_value_flags and expanded_arguments[-1] != current_flag:
                expanded_arguments.append(current_flag)
            expanded_arguments.append(argument)
        return super().parse_args(ctx, expanded_arguments)
