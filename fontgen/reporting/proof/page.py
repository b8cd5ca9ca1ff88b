"""Rendering of the proof's HTML template.

page.js builds the DOM from embedded JSON, so user-supplied text is never parsed as markup.
"""

import base64
import io
import json
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

from fontTools.ttLib import TTFont
from PIL import Image

from fontgen.assembly.sfnt import compile_ttf
from fontgen.assembly.ufo_source import UfoSource
from fontgen.checks.font import get_mapped_chars
from fontgen.files import atomic_write
from fontgen.references.load import Reference
from fontgen.reporting.proof.texts import select_passages
from fontgen.reporting.report import build_report
from fontgen.reporting.result import Result

_MAX_THUMBNAIL_SIZE = 320
"""Maximum width and height of an embedded reference image, in pixels."""
_EMBEDDABLE_SUFFIXES = (".woff2", ".otf", ".ttf")
"""Formats to embed, in order of preference: the smallest file first."""


def write_proof(result: Result, path: Path) -> None:
    font_bytes = _load_font_bytes(result)
    page_json = json.dumps(_build_page_data(result, font_bytes), separators=(",", ":"))
    assets = files("fontgen.reporting.proof")
    page = Template(assets.joinpath("page.html").read_text("utf-8")).substitute(
        style=assets.joinpath("page.css").read_text("utf-8"),
        script=assets.joinpath("page.js").read_text("utf-8"),
        font=base64.b64encode(font_bytes).decode(),
        # Escaping `<` prevents a string in the data from closing the script element.
        data=page_json.replace("<", "\\u003c"),
    )
    with atomic_write(path) as temp_path:
        temp_path.write_bytes(page.encode())


def _load_font_bytes(result: Result) -> bytes:
    """Return the bytes of an output font, or compile `result.font` if none was written.

    An output file is preferred because it includes manual edits and an extended font's glyphs.
    """
    for suffix in _EMBEDDABLE_SUFFIXES:
        for output in result.outputs:
            if output.suffix.lower() == suffix and output.is_file():
                return output.read_bytes()
    return compile_ttf(UfoSource.from_font(result.font))


def _build_page_data(result: Result, font_bytes: bytes) -> dict[str, Any]:
    chars = get_mapped_chars(TTFont(io.BytesIO(font_bytes), lazy=True))
    data = build_report(result)
    for entry, reference in zip(data["references"], result.references, strict=True):
        entry["image"] = _encode_thumbnail(reference)
    default_origins = ("generated", "copied")
    return data | {
        "glyphs": [
            glyph
            for glyph in data["glyphs"]
            if glyph["findings"] or glyph["origin"] not in default_origins
        ],
        "codes": [ord(char) for char in chars],
        "passages": [vars(passage) for passage in select_passages(set(chars))],
    }


def _encode_thumbnail(reference: Reference) -> str:
    """Return the reference as a PNG data URL, black on white."""
    image = Image.fromarray((255 * (1 - reference.ink.clip(0, 1))).round().astype("uint8"))
    image.thumbnail((_MAX_THUMBNAIL_SIZE, _MAX_THUMBNAIL_SIZE))
    buffer = io.BytesIO()
    image.save(buffer, "PNG")
    return f"data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}"
