import re

import pytest
from fontTools.ttLib import TTFont
from hypothesis import example, given, settings
from hypothesis import strategies as st

from assembled import assert_ots_passes, build_font
from fontgen.assembly.write import get_default_output_path, write_font
from fontgen.errors import InputError
from fontgen.font import FontInfo
from fontgen.names import build_postscript_name

LETTERS = st.characters(exclude_categories=["C", "Z"]) | st.sampled_from(' <>"/\\.&-:*')
NAMES = st.text(LETTERS, min_size=1, max_size=15).map(str.strip).filter(bool)
DETERMINISTIC = settings(derandomize=True, deadline=None, database=None)


@settings(DETERMINISTIC, max_examples=20)
@given(family=NAMES, style=NAMES)
@example(family="我的字体", style="Regular")
@example(family='<b>"A/B"', style="粗体")
def test_any_name_round_trips_in_every_format(tmp_path_factory, family, style):
    directory = tmp_path_factory.mktemp("names")
    paths = [directory / "a.ttf", directory / "a.otf"]
    write_font(build_font("永", family=family, style=style), [*paths, directory / "a.ufo"])
    for path in paths:
        assert_ots_passes(path)
        names = TTFont(path)["name"]
        assert (names.getBestFamilyName(), names.getBestSubFamilyName()) == (family, style)
        assert re.fullmatch("[A-Za-z0-9-]{3,63}", names.getDebugName(6))


@DETERMINISTIC
@given(NAMES, NAMES)
@example("我的字体", "你的字体")
def test_different_families_get_different_postscript_names(first, second):
    is_equivalent = re.sub("[ -]", "", first) == re.sub("[ -]", "", second)
    assert is_equivalent or build_postscript_name(first, "Regular") != build_postscript_name(
        second, "Regular"
    )


@DETERMINISTIC
@given(NAMES)
@example("../..")
@example("CON")
def test_default_path_is_a_visible_file_in_the_working_directory(family):
    path = get_default_output_path(FontInfo(family=family))
    assert path.suffix == ".ttf" and len(path.parts) == 1 and path.stem != "CON"
    assert not re.search(r'^[.-]|[<>:"/\\|?*]', path.name)


def test_default_path_keeps_hanzi():
    assert get_default_output_path(FontInfo(family="我的 字体")).name == "我的 字体.ttf"


@pytest.mark.parametrize(
    "info",
    [
        {"family": " "},
        {"family": "a\nb"},
        {"family": "\udce6"},
        {"family": "x" * 28, "style": "Light"},
        {"version": "one"},
        {"vendor_id": "LONGER"},
        {"weight_class": 0},
        {"fs_type": 6},
        {"local_families": {"xx": "A"}},
        {"licence": "x" * 20_001},
    ],
)
def test_invalid_info_raises_a_one_line_error(info):
    with pytest.raises(InputError) as error_info:
        FontInfo(**info)
    assert "\n" not in str(error_info.value)
