"""Pack the corpus of the default model, as outlines, from public Debian and npm packages.

    python train/recipe/build_corpus.py runs/fonts runs/corpus.sqlite

runs/fonts is the download cache. Needs `apt-get` (after `apt-get update`), `dpkg` and `npm`.
"""

import random
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fontTools.merge import Merger
from fontTools.ttLib import TTFont
from tqdm import tqdm

from fontgen.charsets import get_charset, get_script
from fontgen.files import atomic_write
from fontgen.sources.bundled import load_bundled_faces
from fontgen.sources.face import Face
from fontgen_train.corpus.discovery import subset_face
from fontgen_train.corpus.store import CorpusFace, FontSubset, write_corpus

HELD_OUT_FAMILIES = {"hina-mincho", "lxgw-marker-gothic", "motoya", "yusei-magic"}
HELD_OUT_FAMILIES |= {"bm-yeonsung", "hahmlet", "hi-melody", "single-day"}
NOTO_PACKAGE, NOTO_FILE = "apt:fonts-noto-cjk", "NotoSansCJK-Regular.ttc"
JAPANESE_MEMBER, SIMPLIFIED_CHINESE_MEMBER = 0, 2
TABLES_DROPPED_ON_MERGE = ["BASE", "GDEF", "GPOS", "GSUB", "STAT", "vhea", "vmtx"]


def read_face_entries() -> list[dict[str, Any]]:
    return list(tomllib.loads(Path(__file__).with_name("faces.toml").read_text("utf-8"))["faces"])


def fetch_package(package: str, cache_directory: Path) -> Path:
    """Download and unpack `package` (`apt:NAME` or `npm:NAME`) once, and return its directory."""
    registry, name = package.split(":")
    package_directory = cache_directory / "packages" / name.replace("/", "+")
    if not package_directory.exists():
        with (
            tempfile.TemporaryDirectory() as download_directory,
            atomic_write(package_directory) as temp_path,
        ):
            command = ["apt-get", "download"] if registry == "apt" else ["npm", "pack", "--silent"]
            subprocess.run(
                [*command, name], cwd=download_directory, check=True, stdout=subprocess.DEVNULL
            )
            archive = next(Path(download_directory).iterdir())
            if registry == "apt":
                subprocess.run(["dpkg", "-x", archive, temp_path], check=True)
            else:
                shutil.unpack_archive(archive, temp_path, filter="data")
    return package_directory


def fetch_font(name: str, package: str, pattern: str, cache_directory: Path) -> Path:
    """Return one file with the complete face. The subset files of a web font are merged."""
    path = cache_directory / f"{name}.font"
    if not path.exists():
        font_paths = sorted(fetch_package(package, cache_directory).rglob(pattern))
        with atomic_write(path) as temp_path:
            if len(font_paths) == 1:
                shutil.copy(font_paths[0], temp_path)
            else:
                merger = Merger()
                merger.options.drop_tables = list(TABLES_DROPPED_ON_MERGE)
                merger.merge([str(font_path) for font_path in font_paths]).save(temp_path)
    return path


def select_chars(cache_directory: Path) -> tuple[str, str]:
    """Return the characters for every face, and additional hanzi for faces with mainland forms.

    Many hanzi of a Japanese face have different strokes from the source's. The model would learn
    that as style, so those faces contribute only hanzi that share one Noto glyph in both regions.
    """
    noto_path = fetch_font("notosanscjk-regular", NOTO_PACKAGE, NOTO_FILE, cache_directory)
    japanese_cmap, chinese_cmap = (
        TTFont(noto_path, fontNumber=member, lazy=True).getBestCmap()
        for member in (JAPANESE_MEMBER, SIMPLIFIED_CHINESE_MEMBER)
    )
    hanzi = [char for char in get_charset("gb2312") if get_script(char) == "hanzi"]
    jis_chars = set(get_charset("jis"))
    shared_hanzi = [
        char
        for char in hanzi
        if char in jis_chars and japanese_cmap[ord(char)] == chinese_cmap[ord(char)]
    ]
    mainland_hanzi = sorted(set(hanzi) - set(shared_hanzi))
    hangul = [char for char in get_charset("ksx1001") if get_script(char) == "hangul"]
    kana = [char for char in get_charset("gb2312") if get_script(char) == "kana"]
    letters = get_charset("ascii") + "БГДЖЗИЛПФЦЧШЭЮЯбгджзилпфцчшэюя"
    rng = random.Random(0)
    common_chars = [*rng.sample(shared_hanzi, 1100), *rng.sample(hangul, 800), *kana, *letters]
    return "".join(common_chars), "".join(rng.sample(mainland_hanzi, 1100))


def subset_faces(cache_directory: Path) -> Iterator[tuple[CorpusFace, FontSubset]]:
    """Yield the bundled sources, then the faces in faces.toml."""
    common_chars, mainland_chars = select_chars(cache_directory)
    for source in load_bundled_faces():
        corpus_face = CorpusFace(source.name, source.family, "OFL-1.1", "source")
        yield corpus_face, subset_face(source, common_chars + mainland_chars)
    for entry in tqdm(read_face_entries()):
        role = "held-out" if entry["family"] in HELD_OUT_FAMILIES else "train"
        chars = common_chars + mainland_chars if entry.get("mainland") else common_chars
        for name, pattern in entry["files"].items():
            font_path = fetch_font(name, entry["package"], pattern, cache_directory)
            subset = subset_face(Face(font_path, entry.get("member", 0)), chars)
            yield CorpusFace(name, entry["family"], entry["licence"], role), subset


if __name__ == "__main__":
    write_corpus(Path(sys.argv[2]), subset_faces(Path(sys.argv[1])))
