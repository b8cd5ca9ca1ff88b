"""Kazakh and Uyghur letters from hanzi references, with a second source that has only letters."""

import json

import pytest
from fontTools.ttLib import TTFont
from typer.testing import CliRunner

import fontgen
from font_helpers import save_references
from fontgen.errors import InputError
from fontgen.sources.face import Face
from fontgen_cli.main import app
from fontgen_train.evaluation.splits import KAZAKH_AND_UYGHUR
from fontgen_weights import SOURCES_DIRECTORY
from small_weights import create_small_run
from tiny_training import HANZI_SUBSET, load_bundled_face

SUBSTITUTES = {
    "Ұ": "Y",
    "ң": "н",
    "җ": "ж",
    "қ": "ц",
    "і": "i",
    "İ": "Î",
    "ğ": "g",
    "ş": "ç",
    "Ū": "Ü",
}
"""No bundled face has these letters, so glyphs of a similar shape substitute for them."""
SANS = SOURCES_DIRECTORY / "sans-regular.woff"


@pytest.fixture(scope="module")
def letter_source(tmp_path_factory):
    return write_remapped_font(
        "sans-regular", SUBSTITUTES, tmp_path_factory.mktemp("source") / "letters.otf"
    )


def write_remapped_font(face_name, substitutes, path):
    font = TTFont(SOURCES_DIRECTORY / f"{face_name}.woff", recalcBBoxes=False)
    glyph_names, font.flavor = font.getBestCmap(), None
    for table in font["cmap"].tables:
        table.cmap = {
            ord(char): glyph_names[ord(substitute)] for char, substitute in substitutes.items()
        }
    font.save(path)
    return path


def test_extended_letters_exclude_english_and_russian():
    assert set(KAZAKH_AND_UYGHUR) == set("ÄäÇçÉéËëĞğİıÑñÖöŞşÜüŪūӘәҒғҖҗІіҚқҢңӨөҰұҮүҺһ")


def test_letters_missing_from_bundled_sources_raise(tmp_path):
    with pytest.raises(InputError, match=r"lack 18 .*ә U\+04D9.*--source"):
        fontgen.make(
            refs=save_references(tmp_path), charset="kazakh-cyrillic", out=tmp_path / "a.ttf"
        )


def test_letters_keep_their_advances_baselines_and_accents(letter_source, tmp_path):
    out, refs = tmp_path / "a.ttf", save_references(tmp_path)
    fontgen.make(refs=refs, chars="".join(SUBSTITUTES), source=[letter_source, SANS], out=out)
    generated, source = Face(out), load_bundled_face("sans-regular")
    for char, substitute in SUBSTITUTES.items():
        assert generated.get_advance(char) == pytest.approx(source.get_advance(substitute), abs=15)
        assert generated.get_bounds(char) == pytest.approx(source.get_bounds(substitute), abs=20)
    assert generated.get_bounds("Ұ")[1] == generated.get_bounds("ң")[1] == 0
    contour_counts = {
        char: TTFont(out)["glyf"][f"uni{ord(char):04X}"].numberOfContours for char in "іİŪ"
    }
    assert contour_counts == {"і": 2, "İ": 2, "Ū": 3}


def test_eval_takes_letters_from_a_source_without_hanzi(letter_source, tmp_path):
    font = write_remapped_font(
        "serif-bold",
        SUBSTITUTES | {char: char for char in HANZI_SUBSET[:8]},
        tmp_path / "target.otf",
    )
    hanzi = write_remapped_font(
        "kai-regular", {char: char for char in HANZI_SUBSET[:8]}, tmp_path / "hanzi.otf"
    )
    options = ["--fonts", font, "--source", letter_source, "--source", hanzi]
    options += ["--weights", create_small_run(tmp_path / "run"), "--out", tmp_path / "eval.json"]
    arguments = map(str, ["eval", "--split", "latin-extended,cyrillic-extended", *options])
    CliRunner().invoke(app, list(arguments), catch_exceptions=False)
    splits = json.loads((tmp_path / "eval.json").read_bytes())["splits"]
    for name, chars in (("latin-extended", "İğşŪ"), ("cyrillic-extended", "Ұңҗқі")):
        (face,) = splits[name]["faces"]
        assert set(face["chars"]) == set(chars) and set(face["references"]) < set(HANZI_SUBSET)
        assert face["source"] == Face(letter_source).name
