"""The options of `make`, `extend`, `replace`, `build` and `check`, each declared once.

A declaration such as `ref_text: Annotated[str, Option(...)]` defines the flag `--ref-text`, the
job-file key and API keyword `ref_text`, and the attribute `Job.ref_text`. To add an option, add it
to a group. The classes at the end of this module list the groups that each command accepts.

`import fontgen` and `fontgen --help` load this module, so it imports only the standard library.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import (
    Annotated,
    Any,
    Literal,
    Required,
    TypedDict,
    get_args,
    get_origin,
    get_type_hints,
)

StrPath = str | os.PathLike[str]

# Each alias pairs the type that the API accepts with the type that validation converts it to.
OptionalPath = Annotated[StrPath | None, Path]
PathList = Annotated[StrPath | Iterable[StrPath], tuple[Path, ...]]
StringList = Annotated[str | Iterable[str], tuple[str, ...]]
PathOrUrl = Annotated[StrPath | None, str]
IntegerTriple = Annotated[Sequence[int], tuple[int, int, int]]


@dataclass(frozen=True)
class Option:
    help: str
    metavar: str | None = None
    """The value's placeholder in `--help`. With a trailing `...`, one flag takes several values."""
    default: Any = None
    role: Literal["input", "output"] | None = None
    """Whether the command reads or writes the option's paths. Outputs may not overwrite inputs."""
    flag: str | None = None
    """The command-line flag, if it is not the option's name with dashes."""
    separator: str | None = None
    """Joins the values of a repeated text flag. Without it, differing values are an error."""
    value_type: Any = None
    """The type after validation. `get_options` sets it from the annotation."""
    is_required: bool = False
    """`get_options` sets it for an annotation that is wrapped in `Required`."""


class ReferenceOptions(TypedDict, total=False):
    refs: Annotated[
        PathList,
        Option(
            "Reference images in the target style, or a directory of them.",
            "IMAGE...",
            default=(),
            role="input",
        ),
    ]
    ref_font: Annotated[
        OptionalPath, Option("Take the references from this font.", "FONT", role="input")
    ]
    ref_reading: Annotated[
        Literal["auto", "em-box", "ink"],
        Option("Treat each image as the em box, or place it by its ink bounds.", default="auto"),
    ]


class RefTextOptions(TypedDict, total=False):
    ref_text: Annotated[
        str, Option("The characters of the references, in order.", "TEXT", default="", separator="")
    ]


class CharsOptions(TypedDict, total=False):
    chars: Annotated[
        str,
        Option(
            "Characters to generate, as text or U+4E00. Repeatable.",
            "TEXT",
            default="",
            separator="\n",
        ),
    ]


class CharsetOptions(CharsOptions, total=False):
    charset: Annotated[
        StringList,
        Option(
            "gb2312, gb2312-1, kana, ksx1001, hangul, ascii, latin, cyrillic, big5, jis, gbk, "
            "kazakh-cyrillic, kazakh-latin, uyghur-cyrillic or uyghur-latin.",
            "NAME[,NAME]",
            default=(),
        ),
    ]
    charset_file: Annotated[
        PathList,
        Option(
            "A file of characters, code points or ranges. Repeatable.",
            "FILE",
            default=(),
            role="input",
        ),
    ]
    charset_encoding: Annotated[
        str, Option("The encoding of --charset-file. Default: UTF-8.", "NAME", default="utf-8")
    ]


class SourceOptions(TypedDict, total=False):
    source: Annotated[
        PathList,
        Option(
            "A source font file, or a bundled face such as sans-regular. Repeatable.",
            "FONT",
            default=(),
            role="input",
        ),
    ]


class ModelOptions(TypedDict, total=False):
    weights: Annotated[
        PathOrUrl,
        Option(
            "A weights directory, a training run, hf://OWNER/REPO[@REVISION], or none for no "
            "network. Default: bundled.",
            "LOCATION",
        ),
    ]
    device: Annotated[
        Literal["auto", "cpu", "cuda", "mps"],
        Option("The device that runs the model.", default="auto"),
    ]
    strength: Annotated[
        float,
        Option(
            "Blend from the fitted source (0) to the model's output (1). Default: 1.",
            "0..1",
            default=1.0,
        ),
    ]


class FontOutputOptions(TypedDict, total=False):
    out: Annotated[
        PathList,
        Option(
            "A .ttf, .otf, .woff2 or .ufo to write. Repeatable. Default: FAMILY.ttf.",
            "FILE",
            default=(),
            role="output",
        ),
    ]


class ImageOutputOptions(TypedDict, total=False):
    pictures: Annotated[
        OptionalPath,
        Option("Also write a PNG of each glyph to this directory.", "DIR", role="output"),
    ]


class ReviewOptions(TypedDict, total=False):
    proof: Annotated[
        OptionalPath, Option("Write a proof page for reviewing glyphs.", "FILE.html", role="output")
    ]
    report: Annotated[
        OptionalPath, Option("Write findings, timings and hashes.", "FILE.json", role="output")
    ]
    strict: Annotated[bool, Option("Exit with code 3 if any glyph is suspect.", default=False)]


class LicenceOptions(TypedDict, total=False):
    accept_licence: Annotated[
        bool, Option("Proceed despite a conflict between licences.", default=False)
    ]


class MetadataOptions(TypedDict, total=False):
    """The fields of `fontgen.font.FontInfo`, which holds their defaults and validates them."""

    family: Annotated[str, Option("The family name. Default: Fontgen.", "NAME")]
    style: Annotated[str, Option("The style name. Default: Regular.", "NAME")]
    local_families: Annotated[
        Mapping[str, str],
        Option(
            "The family name in zh-Hans, zh-Hant, zh-HK, ja or ko. Repeatable.",
            "LANGUAGE=NAME",
            flag="--local-family",
        ),
    ]
    version: Annotated[str, Option("The font version. Default: 1.000.", "NUMBER")]
    designer: Annotated[str, Option("The designer's name.", "NAME")]
    designer_url: Annotated[str, Option("The designer's URL.", "URL")]
    manufacturer: Annotated[str, Option("The foundry's name.", "NAME")]
    manufacturer_url: Annotated[str, Option("The foundry's URL.", "URL")]
    vendor_id: Annotated[str, Option("The four-character OS/2 vendor ID.", "TAG")]
    copyright: Annotated[
        str, Option("The copyright notice. The sources' are appended.", "TEXT", separator="\n")
    ]
    licence: Annotated[str, Option("The licence text. The sources' are appended.", "TEXT")]
    licence_url: Annotated[str, Option("The licence's URL.", "URL")]
    weight_class: Annotated[int, Option("1 to 1000. Default: inferred from --style.", "N")]
    fs_type: Annotated[int, Option("OS/2 embedding permissions. Default: 0.", "N")]
    line_metrics: Annotated[
        IntegerTriple, Option("In font units. Default: 940 -180 0.", "ASCENDER DESCENDER GAP")
    ]


class MakeOptions(
    ReferenceOptions,
    RefTextOptions,
    CharsetOptions,
    SourceOptions,
    ModelOptions,
    FontOutputOptions,
    ImageOutputOptions,
    ReviewOptions,
    MetadataOptions,
    LicenceOptions,
):
    """The options of `make`, which are also the keys of a job in a job file."""


class ExtendOptions(
    RefTextOptions,
    CharsetOptions,
    SourceOptions,
    ModelOptions,
    ImageOutputOptions,
    ReviewOptions,
    LicenceOptions,
    total=False,
):
    """The options of `extend`. Its `out` is one file, and has no default."""

    out: Required[
        Annotated[
            PathList,
            Option("The output path, in the input's format.", "FILE", default=(), role="output"),
        ]
    ]


class ReplaceOptions(
    CharsOptions,
    ReferenceOptions,
    RefTextOptions,
    SourceOptions,
    ModelOptions,
    ReviewOptions,
    LicenceOptions,
    total=False,
):
    """The options of `replace`."""

    drawings: Annotated[
        PathList,
        Option(
            "Images of the em box to trace, named like uni6C38.png or 永.png.",
            "IMAGE...",
            default=(),
            role="input",
        ),
    ]


class BuildOptions(FontOutputOptions, ReviewOptions, MetadataOptions, LicenceOptions):
    """The options of `build`."""


class CheckOptions(SourceOptions, ReviewOptions):
    """The options of `check`."""


def get_options(group: type) -> dict[str, Option]:
    """Return the options of one of this module's classes by name, in order of declaration."""
    options = {}
    for name, annotation in get_type_hints(group, include_extras=True).items():
        if is_required := get_origin(annotation) is Required:
            (annotation,) = get_args(annotation)
        # Nested `Annotated` types are flattened, so an alias's converted type precedes the Option.
        *_, value_type, option = get_args(annotation)
        options[name] = replace(option, value_type=value_type, is_required=is_required)
    return options
