"""Flags, job-file keys and API keywords derive from one declaration; logging and `--verbose`."""

import logging
import subprocess
import sys
from dataclasses import fields
from pathlib import Path
from typing import Annotated

import pytest
import typer
from typer.testing import CliRunner

import fontgen
from font_helpers import EXAMPLES
from fontgen.font import FontInfo, LineMetrics
from fontgen.job import Job
from fontgen.options import (
    BuildOptions,
    CheckOptions,
    ExtendOptions,
    MakeOptions,
    MetadataOptions,
    Option,
    PathList,
    ReplaceOptions,
    get_options,
)
from fontgen.workflows.inputs import read_repertoire
from fontgen_cli.main import COMMANDS, WEIGHTS_COMMANDS, app
from fontgen_cli.options import accept_job_options
from fontgen_cli.parsing import MultiValueCommand


def parse_flags(group, command_line):
    """Return the job that a command with the options of `group` receives."""
    jobs, test_app = [], typer.Typer()
    command = accept_job_options(group)(lambda job: jobs.append(job))
    test_app.command("test", cls=MultiValueCommand)(command)
    result = CliRunner().invoke(test_app, command_line, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return jobs[0]


def test_new_declaration_becomes_a_flag_a_keyword_and_a_job_attribute():
    class SampleOptions(CheckOptions, total=False):
        sample_files: Annotated[PathList, Option("Samples.", "FILE...", default=(), role="input")]

    job = parse_flags(SampleOptions, "--sample-files a b")
    assert job == Job.from_options(SampleOptions, {"sample_files": ["a", "b"]})
    assert job.sample_files == (Path("a"), Path("b"))
    assert job.inputs == [Path("a"), Path("b")]
    assert parse_flags(SampleOptions, "").sample_files == ()


def test_flags_and_keywords_give_the_same_job():
    job = parse_flags(
        MakeOptions,
        "--refs a.png b.png --charset kana --charset latin --device cpu --strength 0.5 --strict "
        "--local-family ja=見本=A --line-metrics 900 -100 5 --weight-class 300 --report r.json",
    )
    keywords = {
        "refs": ["a.png", Path("b.png")],
        "charset": ["kana", "latin"],
        "device": "cpu",
        "strength": 0.5,
        "strict": True,
        "local_families": {"ja": "見本=A"},
        "line_metrics": [900, -100, 5],
        "weight_class": 300,
        "report": "r.json",
    }
    assert job == Job.from_options(MakeOptions, keywords)
    assert job.info.line_metrics == LineMetrics(900, -100, 5)
    assert parse_flags(MakeOptions, "") == Job.from_options(MakeOptions, {})


def test_repeated_text_flags_add_up():
    job = parse_flags(
        MakeOptions,
        "--chars 春 --chars U+590F --chars A --ref-text 永 --ref-text 和 --device cpu --device cpu",
    )
    assert read_repertoire(job).chars == " A\xa0夏春"
    assert (job.ref_text, job.device) == ("永和", "cpu")


@pytest.mark.parametrize("flag", ["--ref-font", "--charset-encoding", "--report", "--family"])
def test_conflicting_values_of_a_scalar_flag_raise(flag):
    with pytest.raises(fontgen.InputError, match=f"{flag} has the values a and b"):
        parse_flags(MakeOptions, f"{flag} a {flag} b")


def test_mapping_flag_without_equals_sign_raises():
    with pytest.raises(fontgen.InputError, match=r"--local-family 'ja'.*LANGUAGE=NAME"):
        parse_flags(MakeOptions, "--local-family ja")


def test_metadata_options_are_the_fields_of_font_info():
    assert get_options(MetadataOptions).keys() == {field.name for field in fields(FontInfo)}


@pytest.mark.parametrize(
    "group", [MakeOptions, ExtendOptions, ReplaceOptions, BuildOptions, CheckOptions]
)
def test_api_reference_lists_every_option(group):
    text = (EXAMPLES.parent / "docs/api.md").read_text("utf-8")
    assert [name for name in get_options(group) if f"`{name}`" not in text] == []


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"charsets": "kana"}, "Use charset"),
        ({"version": 1.1}, "a string in quotes"),
        ({"strict": "yes"}, "true or false"),
        ({"line_metrics": [900]}, "ascender, descender"),
    ],
)
def test_invalid_option_raises_with_the_expected_form(options, expected_message):
    with pytest.raises(fontgen.InputError, match=expected_message):
        fontgen.make(**options)


@pytest.mark.parametrize(
    ("function", "keyword"),
    [
        (fontgen.check, "out"),
        (fontgen.build, "refs"),
        (fontgen.extend, "family"),
        (fontgen.replace, "charset"),
    ],
)
def test_option_of_another_command_raises(function, keyword):
    with pytest.raises(fontgen.InputError, match=f"no setting {keyword}"):
        function("font", **{keyword: "value"})


def test_import_loads_no_numerical_library_and_prints_no_log_record():
    script = (
        "import logging, sys, fontgen\n"
        "assert not {'numpy', 'fontTools', 'torch'} & set(sys.modules)\n"
        "logging.getLogger('fontgen.timing').warning('message')"
    )
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (process.returncode, process.stderr) == (0, "")


@pytest.mark.parametrize("command", [*COMMANDS, *(f"weights {name}" for name in WEIGHTS_COMMANDS)])
def test_every_command_accepts_verbose(command):
    assert "--verbose" in CliRunner().invoke(app, f"{command} --help").output


def test_verbose_logs_stages_and_source_for_one_invocation(tmp_path):
    arguments = ["make", "--refs", str(EXAMPLES), "--chars", "田", "--source", "sans-regular"]
    arguments += ["--out", str(tmp_path / "a.ttf")]
    verbose_result = CliRunner().invoke(app, [*arguments, "--verbose"])
    assert verbose_result.exit_code == 0, verbose_result.output
    assert "Stage 'generate' took" in verbose_result.output
    assert "Selected source Fontgen Sans Regular" in verbose_result.output
    default_result = CliRunner().invoke(app, arguments)
    assert default_result.exit_code == 0, default_result.output
    assert "Stage" not in default_result.output
    assert logging.getLogger("fontgen").level == logging.NOTSET
