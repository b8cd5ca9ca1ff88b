"""Small fonts subset from the bundled faces, and networks small enough to train in a test."""

import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from fontTools.fontBuilder import FontBuilder
from fontTools.misc.transform import Identity
from fontTools.pens.cu2quPen import Cu2QuPen
from fontTools.pens.t2CharStringPen import T2CharStringPen
from fontTools.pens.transformPen import TransformPen
from fontTools.pens.ttGlyphPen import TTGlyphPen

from fontgen.charsets import get_charset
from fontgen.sources.face import Face
from fontgen_train.corpus.prepare import prepare_corpus
from fontgen_weights import SOURCES_DIRECTORY

HANZI = get_charset("gb2312-1")[100::12][:300]
HANZI_SUBSET = HANZI[:48]
TINY_MODEL_SETTINGS = {
    "compact": {
        "network": {"width": 16, "layout_width": 16, "codes": 4, "blocks": 1},
        "objective": {"contrastive": 0.1},
    },
    "hf-font": {"network": {"width": 16, "codes": 4}, "objective": {"pretrain_batch": 2}},
}


@cache
def load_bundled_face(name):
    return Face(SOURCES_DIRECTORY / f"{name}.woff")


def build_tiny_font(
    face_name,
    chars,
    family,
    style="Regular",
    licence="",
    empty_chars="",
    cff=False,
    transform=Identity,
):
    """Return a font with a bundled face's outlines for `chars`, and empty `empty_chars`."""
    names = {char: f"u{ord(char):05X}" for char in chars + empty_chars}
    glyphs = {}
    for char, name in {"": ".notdef", **names}.items():
        pen = T2CharStringPen(1000, None) if cff else TTGlyphPen(None)
        if char and char in chars:
            load_bundled_face(face_name).get_outline(char).draw(
                TransformPen(pen if cff else Cu2QuPen(pen, 1), transform)
            )
        glyphs[name] = pen.getCharString() if cff else pen.glyph()
    builder = FontBuilder(1000, isTTF=not cff)
    builder.setupGlyphOrder(list(glyphs))
    builder.setupCharacterMap({ord(char): name for char, name in names.items()})
    if cff:
        builder.setupCFF(family, {}, glyphs, {})
    else:
        builder.setupGlyf(glyphs)
    builder.setupHorizontalMetrics(
        {name: (1000, getattr(glyph, "xMin", 0)) for name, glyph in glyphs.items()}
    )
    builder.setupHorizontalHeader(ascent=880, descent=-120)
    builder.setupNameTable(
        {
            "familyName": family,
            "styleName": style,
            "fullName": f"{family} {style}",
            "licenseDescription": licence,
        }
    )
    builder.setupOS2()
    builder.setupPost()
    return builder.font


def write_four_fonts(directory, chars):
    directory.mkdir()
    for name in ("kai-regular", "sans-black", "serif-bold", "serif-light"):
        build_tiny_font(name, chars, name, licence="House terms", cff=True).save(
            directory / f"{name}.otf"
        )
    return directory


@cache
def _build_corpus_bytes():
    with tempfile.TemporaryDirectory() as temp_directory:
        directory = Path(temp_directory)
        build_tiny_font("sans-regular", HANZI_SUBSET, "Content", licence="Own").save(
            directory / "content.ttf"
        )
        fonts = write_four_fonts(directory / "fonts", HANZI_SUBSET)
        prepare_corpus(directory / "corpus", [fonts], [directory / "content.ttf"])
        return (directory / "corpus").read_bytes()


def write_tiny_corpus(directory):
    """Write a corpus of three training faces, one held-out face and one source, without fonts."""
    path = directory / "corpus.sqlite"
    path.write_bytes(_build_corpus_bytes())
    return path


def build_tiny_settings(model="compact"):
    return {
        "model": model,
        "styles": 2,
        "references": 2,
        "validate_every": 0,
        **TINY_MODEL_SETTINGS[model],
    }


def to_toml(settings):
    lines = [
        f"{name} = {value!r}" for name, value in settings.items() if not isinstance(value, Mapping)
    ]
    for table in ("network", "objective"):
        lines += [f"{table}.{name} = {value!r}" for name, value in settings[table].items()]
    return "\n".join(lines)


@dataclass
class RecordingCallback:
    """A `TrainingCallback` that records its calls, and requests a stop after `stop_after` steps."""

    stop_after: int = 10**9
    messages: list = field(default_factory=list)
    losses: list = field(default_factory=list)

    def on_message(self, message):
        self.messages.append(message)

    def on_start(self):
        self.losses.clear()

    def on_step(self, step, fraction_done, losses):
        self.losses.append(losses)

    def should_stop(self):
        return len(self.losses) + 1 >= self.stop_after
