"""Rebuild the bundled source fonts, and the index that recognizes references.

python train/recipe/build_corpus.py runs/fonts runs/corpus.sqlite    # downloads the originals
python train/recipe/build_sources.py runs/fonts [NAME...]
"""

import string
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from fontTools import subset
from fontTools.ttLib import TTFont

from fontgen.charsets import get_charset, get_script
from fontgen.licences import OFL_NOTICE, OFL_URL
from fontgen.sources.bundled import load_bundled_faces
from fontgen.sources.face import Face
from fontgen.style.recognition import build_index, extract_features
from fontgen_weights import INDEX_PATH, SOURCES_DIRECTORY

SIMPLIFIED_CHINESE_MEMBER = 2
"""The member of a Noto CJK collection that has mainland forms."""
ORIGINAL_FACE_NAMES = {
    "sans-light": "notosanscjk-light",
    "sans-regular": "notosanscjk-regular",
    "sans-bold": "notosanscjk-bold",
    "sans-black": "notosanscjk-black",
    "serif-light": "notoserifcjk-light",
    "serif-bold": "notoserifcjk-bold",
    "kai-regular": "lxgwwenkai-regular",
    "hangul-pen": "gaegu-400",
    "hangul-marker": "gamja-flower",
    "hangul-round": "nanumsquareroundeb",
    "hangul-black": "black-han-sans-400",
}
CHARSETS = ("gb2312", "kana", "hangul", "latin", "cyrillic")
NOTICE_NAME_IDS = [0, 13, 14]
CJK_SCRIPTS = ("hanzi", "kana", "hangul")
NO_SLANT = torch.zeros(2)


def build_source_font(original_path: Path, name: str) -> None:
    """Subset and rename the font at `original_path`, and save it as the bundled source `name`."""
    design, weight = name.title().split("-")
    font = TTFont(original_path, fontNumber=SIMPLIFIED_CHINESE_MEMBER, recalcTimestamp=False)
    options = subset.Options(hinting=False, layout_features=["kern"], name_IDs=NOTICE_NAME_IDS)
    options.drop_tables += ["BASE", "GSUB", "VORG", "vhea", "vmtx"]
    subsetter = subset.Subsetter(options)
    chars = find_non_empty_hangul(original_path) if design == "Hangul" else get_bundled_chars()
    subsetter.populate(text=chars)
    subsetter.subset(font)
    rename_font(font, f"Fontgen {design}", weight)
    if design == "Hangul":  # Their packages declare the licence, but some of the files do not.
        font["name"].names = [record for record in font["name"].names if record.nameID < 13]
        font["name"].setName(OFL_NOTICE, 13, 3, 1, 0x409)
        font["name"].setName(OFL_URL, 14, 3, 1, 0x409)
    font.flavor = "woff"  # skia reads WOFF directly, but not WOFF2.
    font.save(SOURCES_DIRECTORY / f"{name}.woff")


def get_bundled_chars() -> str:
    return "".join(get_charset(name) for name in CHARSETS)


def find_non_empty_hangul(original_path: Path) -> str:
    """A bundled face must not map any character to an empty glyph."""
    return "".join(filter(Face(original_path).has_glyph, get_charset("hangul")))


def rename_font(font: TTFont, family: str, weight: str) -> None:
    """The OFL forbids reserved font names on modified fonts, and a subset is a modification."""
    full_name = f"{family} {weight}"
    postscript_name = f"{family}-{weight}".replace(" ", "")
    for name_id, text in {1: family, 2: weight, 4: full_name, 6: postscript_name}.items():
        font["name"].setName(text, name_id, 3, 1, 0x409)
    if "CFF " in font:
        cff = font["CFF "].cff
        top_dict = cff.topDictIndex[0]
        cff.fontNames[0], top_dict.FamilyName, top_dict.FullName = (
            postscript_name,
            family,
            full_name,
        )
        for index, font_dict in enumerate(top_dict.FDArray):
            font_dict.FontName = f"{postscript_name}-{index}"


def extract_face_features(face: Face, chars: str) -> Iterator[torch.Tensor]:
    """Yield recognition features in batches, with NaN for the characters that `face` lacks."""
    for start in range(0, len(chars), 32):
        batch = chars[start : start + 32]
        sdfs = torch.from_numpy(np.stack([face.render_sdf(char) for char in batch]))[:, None]
        features = extract_features(sdfs, NO_SLANT)
        features[[not face.has_glyph(char) for char in batch]] = torch.nan
        yield features


def write_index() -> None:
    charset = get_charset("gb2312") + get_charset("ksx1001")
    cjk_chars = {char for char in charset if get_script(char) in CJK_SCRIPTS}
    chars = "".join(sorted(cjk_chars)) + string.ascii_letters + string.digits
    features_by_face = [
        torch.cat([*extract_face_features(face, chars)]) for face in load_bundled_faces()
    ]
    index = build_index(chars, features_by_face)
    safetensors.torch.save_file(vars(index), INDEX_PATH)


if __name__ == "__main__":
    for name in sys.argv[2:] or ORIGINAL_FACE_NAMES:
        build_source_font(Path(sys.argv[1], f"{ORIGINAL_FACE_NAMES[name]}.font"), name)
    write_index()
