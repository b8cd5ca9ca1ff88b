"""Run every `sh` and `python` block of the manual, and check its links.

The blocks of a page run in order in one temporary directory. It contains `examples/`, and those
`INPUT_WRITERS` paths that the page's code names. Each shell command has its own shell, so `cd` and
variables do not persist. A block after `<!-- not run: REASON -->` is only parsed.
"""

import os
import re
import shlex
import shutil
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from font_helpers import COMMAND, EXAMPLES
from fontgen_cli.main import app
from hub_server import WRITE_TOKEN, run_mock_hub
from tiny_training import HANZI_SUBSET, build_tiny_font, write_four_fonts

ROOT = EXAMPLES.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# Training needs ten hanzi that are not held out. More would only slow the examples.
FONT_CHARS = "永和南秋春夏" + HANZI_SUBSET[:10]
INPUT_WRITERS = {
    "library": lambda path: write_four_fonts(path, FONT_CHARS),
    "content.otf": lambda path: write_subset_font(path, "sans-regular"),
    "Font.otf": lambda path: write_subset_font(path, "serif-bold"),
}
BLOCK_PATTERN = re.compile(
    r"^(?:<!-- [Nn]ot run: (?P<skip_reason>[^\n]+) -->\n+)?"
    r"```(?P<language>\w*)\n(?P<code>.*?)^```$",
    re.DOTALL | re.MULTILINE,
)
# A command with a here-document, or a line with its backslash continuations.
COMMAND_PATTERN = re.compile(r"[^\n]*<<'?(\w+)'?\n.*?\n\1$|(?:\\\n|[^\n])+", re.DOTALL | re.M)
SHELL_OPERATORS = {"&&", "||", "|", ";", ">", ">>", "<", "<<", "&"}

for_each_page = pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)


@dataclass(frozen=True)
class CodeBlock:
    language: str
    code: str
    skip_reason: str | None


def write_subset_font(path, face):
    build_tiny_font(face, FONT_CHARS, path.stem, cff=True).save(path)


def read_blocks(path):
    matches = BLOCK_PATTERN.finditer(path.read_text("utf-8"))
    return [CodeBlock(**match.groupdict()) for match in matches]


def read_prose(path):
    return BLOCK_PATTERN.sub("", path.read_text("utf-8"))


def read_anchors(path):
    headings = re.findall(r"^#+ (.*)", read_prose(path), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def split_commands(code):
    return [match[0] for match in COMMAND_PATTERN.finditer(code)]


def split_words(command):
    lexer = shlex.shlex(command.replace("\\\n", ""), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    return list(lexer)


def run_shell(script):
    env = os.environ | {"PATH": f"{COMMAND.parent}{os.pathsep}{os.environ['PATH']}"}
    process = subprocess.run(
        ["bash", "-ec", script], env=env, capture_output=True, encoding="utf-8"
    )
    assert process.returncode == 0, f"{script}\n{process.stderr}"
    return process.stdout


def run_command(command):
    """Run a plain `fontgen` command in this process, which saves importing torch again."""
    if not command.startswith("fontgen ") or SHELL_OPERATORS & set(split_words(command)):
        run_shell(command)
        return
    arguments = run_shell(f"printf '%s\\0' {command}").split("\0")[1:-1]  # expands globs and quotes
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, f"{command}\n{result.output}"


def parse_fontgen_arguments(command):
    """Raise a usage error if `command` passes `fontgen` an unknown option or an invalid value."""
    words = [*split_words(command), ";"]
    for start, word in enumerate(words):
        if Path(word).name == "fontgen":
            end = next(i for i in range(start, len(words)) if words[i] in SHELL_OPERATORS)
            parser, arguments = get_command(app), words[start + 1 : end]
            while hasattr(parser, "commands"):
                parser = parser.commands[arguments.pop(0)]
            parser.make_context("fontgen", arguments)


@pytest.fixture(scope="module")
def mock_hub(tmp_path_factory):
    with (
        run_mock_hub(tmp_path_factory.mktemp("hf-home")) as server,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("HF_TOKEN", WRITE_TOKEN)
        yield server


@pytest.fixture
def working_directory(tmp_path, monkeypatch, caplog, mock_hub):
    caplog.set_level("NOTSET", "fontgen")  # restores the level after an example changes it
    mock_hub.reset()
    shutil.copytree(EXAMPLES, tmp_path / "examples", ignore=shutil.ignore_patterns("dist"))
    monkeypatch.chdir(tmp_path)
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    yield tmp_path
    for number, handler in handlers.items():  # `fontgen train` replaces them
        signal.signal(number, handler)


@for_each_page
def test_examples_run_in_order(path, working_directory):
    blocks = [block for block in read_blocks(path) if not block.skip_reason]
    for name, write_input in INPUT_WRITERS.items():
        if any(name in block.code for block in blocks):
            write_input(working_directory / name)
    namespace = {"__name__": "__main__"}
    for index, block in enumerate(blocks):
        if block.language == "python":
            exec(compile(block.code, f"{path.name}, block {index + 1}", "exec"), namespace)
        elif block.language == "sh" and (path.name, index) == ("commands.md", 0):
            run_shell(block.code)  # covers the installed entry point
        elif block.language == "sh":
            for command in split_commands(block.code):
                run_command(command)
    code = "\n".join(block.code for block in blocks if block.language == "sh")
    for output in re.findall(r"--(?:out|proof|report) ([\w./-]+)", code):
        assert (working_directory / output).exists(), output


@for_each_page
def test_examples_that_are_not_run_parse(path):
    for block in read_blocks(path):
        if block.skip_reason and block.language == "python":
            compile(block.code, path.name, "exec")
        elif block.skip_reason:
            for command in split_commands(block.code):
                parse_fontgen_arguments(command)
            for script in re.findall(r"python ([\w/]+\.py)", block.code):
                assert (ROOT / script).is_file(), script


def test_parsing_rejects_an_unknown_option():
    with pytest.raises(Exception, match="No such option"):
        parse_fontgen_arguments("true && .venv/bin/fontgen weights info \\\n    --unknown")


@for_each_page
def test_code_blocks_are_fenced_and_have_a_known_language(path):
    assert {block.language for block in read_blocks(path)} <= {"sh", "python", "toml", "text"}
    assert not re.findall(r"```.*|\n\n(?: {4}|\t).*", read_prose(path))


@for_each_page
def test_links_resolve(path):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", read_prose(path)):
        target_path = path.parent / target if target else path
        assert target_path.exists(), target
        assert not anchor or anchor in read_anchors(target_path), f"{target}#{anchor}"
