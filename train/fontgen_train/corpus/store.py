"""The corpus file: an SQLite database that holds each face as SDFs or as outlines.

Training from SDFs needs neither skia nor fonts. Outlines take a thirtieth of the space, and can be
restyled into synthetic faces.
"""

import hashlib
import itertools
import lzma
import math
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from fontgen.cell import SDF, SDF_MAX_DISTANCE, SDF_RESOLUTION
from fontgen.errors import FontgenError, InputError
from fontgen.files import atomic_write
from fontgen.style.outline_style import OutlineStyle

if TYPE_CHECKING:
    from fontgen_train.corpus.rasterization import GlyphRenderer

FORMAT_VERSION = 2
"""Format 2 adds the table `fonts`. A corpus without outlines is written in format 1."""
LEVELS_PER_PIXEL = 16
"""Distances are quantized to a sixteenth of a pixel."""
PAGE_SIZE = 16_384
"""A glyph takes about 3 kB, which would leave much of each default 4 kB page empty."""
SCHEMA = f"""
PRAGMA page_size = {PAGE_SIZE};
PRAGMA user_version = 1;
CREATE TABLE faces (id INTEGER PRIMARY KEY, name, family, licence, role);
CREATE TABLE glyphs (face INTEGER, char TEXT, field BLOB, PRIMARY KEY (face, char));
"""
FONTS_SCHEMA = "CREATE TABLE IF NOT EXISTS fonts (face INTEGER PRIMARY KEY, chars TEXT, data BLOB)"


@dataclass(frozen=True)
class CorpusFace:
    """A row of the `faces` table.

    Its `repr` enters `Corpus.fingerprint`: renaming the class or a field would stop existing runs
    from resuming.
    """

    name: str
    family: str
    licence: str
    role: str
    """`source`, `train`, or `held-out` for a family that is used only for evaluation."""


@dataclass(frozen=True)
class FontSubset:
    """A face as outlines: SFNT `data` with a non-empty glyph for each of `chars`."""

    chars: str
    data: bytes


GlyphSdfs = Iterable[tuple[str, SDF]]


class Corpus:
    """A read-only corpus. Faces are addressed by index, and glyphs are read on demand."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._renderers: dict[int, GlyphRenderer] = {}
        try:
            uri = f"{path.resolve().as_uri()}?mode=ro&immutable=1"
            self._database = sqlite3.connect(uri, uri=True)
            (version,) = self._database.execute("PRAGMA user_version").fetchone()
            if version > FORMAT_VERSION:
                raise InputError(
                    f"The corpus {path} has a newer format ({version}) than this release reads "
                    f"({FORMAT_VERSION}). Upgrade fontgen."
                )
            rows = self._database.execute(
                "SELECT name, family, licence, role FROM faces ORDER BY id"
            )
            self.faces = [CorpusFace(*row) for row in rows]
            query = "SELECT face, chars FROM fonts"
            self._font_chars = dict(self._database.execute(query)) if version > 1 else {}
            self.chars = [self._read_chars(face_index) for face_index in range(len(self.faces))]
        except sqlite3.Error as error:
            raise InputError(
                f"{path} is not a prepared corpus ({error}). Create it with `fontgen prepare`."
            ) from error

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        """Pickle the path only, so that a worker process opens its own connection."""
        return Corpus, (self.path,)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the faces, their roles and their characters."""
        return hashlib.sha256(repr((self.faces, self.chars)).encode()).hexdigest()[:16]

    def get_faces_with_role(self, role: str) -> list[int]:
        return [index for index, face in enumerate(self.faces) if face.role == role]

    def has_outlines(self, face_index: int) -> bool:
        return face_index in self._font_chars

    def read_sdf(self, face_index: int, char: str, style: OutlineStyle | None = None) -> SDF:
        """Return a glyph. `style` requires a face with outlines."""
        if self.has_outlines(face_index):
            return self.get_renderer(face_index).render_sdf(char, style)
        query = "SELECT field FROM glyphs WHERE face = ? AND char = ?"
        with self._wrap_read_errors():
            return _decode_sdf(self._database.execute(query, (face_index, char)).fetchone()[0])

    def get_renderer(self, face_index: int) -> "GlyphRenderer":
        from fontgen.sources.face import Face
        from fontgen_train.corpus.rasterization import GlyphRenderer

        if face_index not in self._renderers:
            query = "SELECT data FROM fonts WHERE face = ?"
            with self._wrap_read_errors():
                data = lzma.decompress(self._database.execute(query, (face_index,)).fetchone()[0])
            face = Face(self.path, data=data)
            self._renderers[face_index] = GlyphRenderer(face, self.chars[face_index])
        return self._renderers[face_index]

    @contextmanager
    def _wrap_read_errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, zlib.error, lzma.LZMAError) as error:
            raise InputError(
                f"The corpus {self.path} is corrupt ({error}). Recreate it with `fontgen prepare`."
            ) from error

    def get_licences(self) -> dict[str, list[str]]:
        """Return the names of the source and training faces, grouped by licence."""
        names_by_licence: dict[str, list[str]] = {}
        for face in self.faces:
            if face.role != "held-out" and face.name not in names_by_licence.get(face.licence, []):
                names_by_licence.setdefault(face.licence, []).append(face.name)
        return names_by_licence

    def _read_chars(self, face_index: int) -> str:
        if self.has_outlines(face_index):
            return str(self._font_chars[face_index])
        rows = self._database.execute(
            "SELECT char FROM glyphs WHERE face = ? ORDER BY char", (face_index,)
        )
        return "".join(char for (char,) in rows)


def write_corpus(
    path: Path,
    faces: Iterable[tuple[CorpusFace, GlyphSdfs | FontSubset]],
    size_limits: Iterable[float] = itertools.repeat(math.inf),
) -> None:
    """Write `faces` to `path` atomically.

    A face's SDFs are written in order, until the file size in bytes would exceed the face's entry
    in `size_limits`.
    """
    try:
        with atomic_write(path) as temp_path, closing(sqlite3.connect(temp_path)) as database:
            database.executescript(SCHEMA)
            limited_faces = zip(faces, size_limits, strict=False)
            for face_index, ((face, glyphs), size_limit) in enumerate(limited_faces):
                face_row = (face_index, face.name, face.family, face.licence, face.role)
                database.execute("INSERT INTO faces VALUES (?, ?, ?, ?, ?)", face_row)
                if isinstance(glyphs, FontSubset):
                    _insert_font(database, face_index, glyphs)
                    continue
                for char, sdf in glyphs:
                    (page_count,) = database.execute("PRAGMA page_count").fetchone()
                    # One insert can split a page and its parent, in the table and in its index.
                    if (page_count + 5) * PAGE_SIZE > size_limit:
                        break
                    glyph_row = (face_index, char, _encode_sdf(sdf))
                    database.execute("INSERT INTO glyphs VALUES (?, ?, ?)", glyph_row)
            database.commit()
    except sqlite3.OperationalError as error:
        raise FontgenError(f"Cannot write {path}: {error}. Free some disk space.") from error


def quantize_sdf(sdf: SDF) -> NDArray[np.uint8]:
    return ((sdf + SDF_MAX_DISTANCE) * LEVELS_PER_PIXEL).round().astype(np.uint8)


def _insert_font(database: sqlite3.Connection, face_index: int, font: FontSubset) -> None:
    database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
    database.execute(FONTS_SCHEMA)
    row = face_index, "".join(sorted(font.chars)), lzma.compress(font.data, preset=4)
    database.execute("INSERT INTO fonts VALUES (?, ?, ?)", row)


def _encode_sdf(sdf: SDF) -> bytes:
    """Quantize, delta-encode along both axes, and deflate.

    An SDF is locally almost planar, so most of the deltas are zero.
    """
    levels, zero = quantize_sdf(sdf), np.uint8(0)
    deltas = np.diff(np.diff(levels, axis=0, prepend=zero), axis=1, prepend=zero)
    compressor = zlib.compressobj(strategy=zlib.Z_RLE)
    return compressor.compress(deltas.tobytes()) + compressor.flush()


def _decode_sdf(blob: bytes) -> SDF:
    deltas = np.frombuffer(zlib.decompress(blob), np.uint8).reshape(SDF_RESOLUTION, SDF_RESOLUTION)
    levels = deltas.cumsum(1, dtype=np.uint8).cumsum(0, dtype=np.uint8)
    return levels.astype(np.float32) / np.float32(LEVELS_PER_PIXEL) - np.float32(SDF_MAX_DISTANCE)
