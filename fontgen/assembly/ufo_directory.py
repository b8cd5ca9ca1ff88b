"""File-level access to a UFO, with atomic saving that detects concurrent edits."""

import os
import plistlib
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from xml.parsers.expat import ExpatError

from fontTools.ufoLib.errors import UFOLibError
from fontTools.ufoLib.filenames import userNameToFileName
from fontTools.ufoLib.glifLib import readGlyphFromString, writeGlyphToString
from ufoLib2.objects import Glyph as UfoGlyph

from fontgen.errors import FontgenError, InputError
from fontgen.files import lock_paths, resolve_symlinks, temporary_directory

_FileStats = set[tuple[str, int, int]]
_CONTENTS_FILE = "glyphs/contents.plist"
_DEFAULT_PLISTS = {
    "metainfo.plist": {"creator": "org.fontgen", "formatVersion": 3},
    "layercontents.plist": [["public.default", "glyphs"]],
}


class ConcurrentEditError(FontgenError):
    """Another program changed a UFO between its reading and its saving. Nothing was written."""


@contextmanager
def wrap_read_errors(path: Path) -> Iterator[None]:
    """Convert the errors of a corrupt or missing file to a one-line `InputError` about `path`."""
    try:
        yield
    except (OSError, ValueError, SyntaxError, ExpatError, UFOLibError) as error:
        cause = " ".join(str(error).split()).rstrip(".")
        raise InputError(f"Cannot read {path}: {cause}. Repair it in a font editor.") from error


class UfoDirectory:
    """The files of the UFO at `path`, which need not exist yet.

    The `set_*` methods buffer changes until `save`, which preserves all other files. The `read_*`
    methods read from disk. File names are relative to the UFO, with forward slashes.

    Hold `lock_paths(path)` from construction to `save`, to exclude other runs. Font editors ignore
    that lock, so `save` raises `ConcurrentEditError` if any file has changed since construction.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        recover_interrupted_save(path)
        self._file_stats = _stat_files(path)
        self._pending_files: dict[str, bytes | None] = {}
        """None deletes the file."""
        self._glif_file_names: dict[str, str] = self.read_plist(_CONTENTS_FILE)
        self._lowercase_file_names = {name.lower() for name in self._glif_file_names.values()}

    @property
    def glyph_names(self) -> list[str]:
        return list(self._glif_file_names)

    def __contains__(self, glyph_name: object) -> bool:
        return glyph_name in self._glif_file_names

    def read_text(self, file_name: str) -> str:
        """Return the file's text, or an empty string if it does not exist."""
        with wrap_read_errors(path := self.path / file_name):
            return path.read_text("utf-8") if path.exists() else ""

    def read_plist(self, file_name: str) -> dict[str, Any]:
        """Return the file's dictionary, or an empty one if it does not exist."""
        with wrap_read_errors(path := self.path / file_name):
            if not path.exists():
                return {}
            value = plistlib.loads(path.read_bytes())
            if not isinstance(value, dict):
                raise ValueError("its root element is not a dictionary")
            return value

    def read_glif(self, glyph_name: str) -> bytes:
        with wrap_read_errors(path := self._get_glif_path(glyph_name)):
            return path.read_bytes()

    def read_glyph(self, glyph_name: str) -> UfoGlyph:
        with wrap_read_errors(self._get_glif_path(glyph_name)):
            return parse_glif(glyph_name, self.read_glif(glyph_name))

    def validate_version(self) -> None:
        version = self.read_plist("metainfo.plist").get("formatVersion")
        if version != 3:
            raise InputError(
                f"{self.path} is not a UFO 3: its formatVersion is {version!r}. "
                "Save it as UFO 3 in a font editor."
            )

    def set_text(self, file_name: str, text: str) -> None:
        self._pending_files[file_name] = text.encode()

    def set_plist(self, file_name: str, value: Any) -> None:
        self._pending_files[file_name] = plistlib.dumps(value)

    def set_glif(self, glyph_name: str, glif: bytes) -> None:
        if glyph_name not in self._glif_file_names:
            file_name = userNameToFileName(glyph_name, self._lowercase_file_names, suffix=".glif")
            self._glif_file_names[glyph_name] = file_name
            self._lowercase_file_names.add(file_name.lower())
        self._pending_files[f"glyphs/{self._glif_file_names[glyph_name]}"] = glif

    def set_glyph(self, glyph: UfoGlyph) -> None:
        name = str(glyph.name)
        self.set_glif(name, writeGlyphToString(name, glyph, glyph.drawPoints).encode())

    def delete_glyph(self, glyph_name: str) -> None:
        self._pending_files[f"glyphs/{self._glif_file_names.pop(glyph_name)}"] = None

    def save(self, path: Path) -> None:
        """Write the complete UFO to a temporary directory, then swap it with any at `path`."""
        self.set_plist(_CONTENTS_FILE, self._glif_file_names)
        for file_name, value in _DEFAULT_PLISTS.items():
            if not (self.path / file_name).exists():
                self.set_plist(file_name, value)
        path = resolve_symlinks(path)
        is_in_place = path == resolve_symlinks(self.path)
        with temporary_directory(path, path.parent) as temp_directory, lock_paths(path):
            try:
                self._write_files(temp_directory / path.name, is_in_place)
            except OSError:
                self._require_unchanged(self.path)  # An editor may have removed a listed file.
                raise
            self._require_unchanged(self.path)
            try:
                if path.exists():
                    path.rename(_get_backup_path(path))
                    if is_in_place:
                        # No editor can open a file of the backup, so this check is conclusive.
                        self._require_unchanged(_get_backup_path(path))
                (temp_directory / path.name).rename(path)
            finally:
                recover_interrupted_save(path)

    def _get_glif_path(self, glyph_name: str) -> Path:
        return self.path / "glyphs" / self._glif_file_names[glyph_name]

    def _require_unchanged(self, directory: Path) -> None:
        _require_file_stats(directory, self._file_stats, self.path)

    def _write_files(self, output_directory: Path, is_in_place: bool) -> None:
        def copy_if_unchanged(source: str, target: str) -> None:
            if Path(source).relative_to(self.path).as_posix() not in self._pending_files:
                (_link_or_copy if is_in_place else shutil.copy2)(source, target)

        if self.path.exists():
            try:
                shutil.copytree(
                    self.path, output_directory, symlinks=True, copy_function=copy_if_unchanged
                )
            except shutil.Error as error:
                # Report the first cause only: on a full disk, the error lists thousands of files.
                raise OSError(error.args[0][0][2].partition(":")[0]) from error
        if (output_directory / "glyphs").is_symlink():
            # The pending files would otherwise be written into the link's target.
            (output_directory / "glyphs").unlink()
            shutil.copytree(self.path / "glyphs", output_directory / "glyphs")
        (output_directory / "glyphs").mkdir(parents=True, exist_ok=True)
        for file_name, data in self._pending_files.items():
            # Writing through a copied symbolic link would modify a file outside the directory.
            (output_directory / file_name).unlink(missing_ok=True)
            if data is not None:
                (output_directory / file_name).write_bytes(data)


@contextmanager
def detect_partial_saves(path: Path) -> Iterator[None]:
    """Convert an `InputError` to `ConcurrentEditError` if the UFO at `path` changed meanwhile."""
    file_stats = _stat_files(path)
    try:
        yield
    except InputError:
        _require_file_stats(path, file_stats, path)
        raise


def recover_interrupted_save(path: Path) -> None:
    """Delete the backup of `path` if the swap completed, and restore it otherwise.

    The swap takes two renames, because no portable call replaces a directory atomically.
    """
    path = resolve_symlinks(path)
    backup_path = _get_backup_path(path)
    if not backup_path.exists():
        return
    with lock_paths(path), temporary_directory(path, path.parent) as temp_directory:
        if not backup_path.exists():  # It belonged to a running save, which has completed.
            return
        if path.exists() and not (path / "metainfo.plist").exists():
            raise FontgenError(
                f"Another program created {path} while it was being replaced. The complete UFO "
                f"is {backup_path}: copy any newer files into it, and rename it to {path.name}."
            )
        # Rename before deleting, so that a partly deleted backup is never restored.
        backup_path.rename(temp_directory / path.name if path.exists() else path)


def reject_zipped_ufo(path: Path) -> None:
    if path.suffix.lower() == ".ufoz" and path.is_file():
        raise InputError(
            f"{path} is a zipped UFO, which is not supported. Unzip it and pass the UFO inside."
        )


def parse_glif(name: str, glif: bytes) -> UfoGlyph:
    glyph = UfoGlyph(name)
    readGlyphFromString(glif, glyph, glyph.getPointPen())
    return glyph


def _link_or_copy(source: str, target: str) -> None:
    """A hard link also receives what an editor writes to a file that it has already opened."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


def _require_file_stats(directory: Path, expected: _FileStats, ufo_path: Path) -> None:
    if changes := _stat_files(directory) ^ expected:
        raise ConcurrentEditError(
            f"Another program changed {ufo_path / min(changes)[0]} during this run, so nothing "
            "was written. Wait until it has saved, and run the command again."
        )


def _stat_files(directory: Path, prefix: str = "") -> _FileStats:
    """Return the relative name, size and modification time of every file under `directory`."""
    stats: _FileStats = set()
    # A scan that an editor's deletion interrupts is incomplete, and so differs from the next one.
    with suppress(OSError), os.scandir(directory) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                stats |= _stat_files(Path(entry.path), f"{prefix}{entry.name}/")
            else:
                stat = entry.stat(follow_symlinks=False)
                stats.add((prefix + entry.name, stat.st_size, stat.st_mtime_ns))
    return stats


def _get_backup_path(path: Path) -> Path:
    return path.parent / f"{path.name}.fontgen-old"
