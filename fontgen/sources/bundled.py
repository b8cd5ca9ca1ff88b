"""The source faces that are bundled with fontgen."""

import os
from pathlib import Path

from fontgen.sources.face import Face
from fontgen_weights import SOURCES_DIRECTORY


def resolve_source_path(path: Path) -> Path:
    """Return `path`, or if it does not exist, the bundled face of that name (`sans-regular`)."""
    bundled_path = SOURCES_DIRECTORY / f"{path.name}.woff"
    return bundled_path if not os.path.lexists(path) and os.path.lexists(bundled_path) else path


def load_bundled_faces() -> list[Face]:
    """Return the faces that cover every script, followed by the hangul-only faces."""
    paths = sorted(SOURCES_DIRECTORY.glob("*.woff"), key=lambda path: ("hangul" in path.stem, path))
    return [Face(path) for path in paths]
