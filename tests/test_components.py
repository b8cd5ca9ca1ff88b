"""Parsing of IDS files, and decomposition of characters into components."""

import pytest

from fontgen.errors import InputError
from fontgen_train.components import decompose_char, read_ids


@pytest.fixture
def parse_lines(tmp_path):
    """A function that writes lines to an IDS file and parses it."""

    def parse_lines(*lines, encoding="utf-8-sig"):
        (tmp_path / "ids.txt").write_bytes("\r\n".join(lines).encode(encoding))
        return read_ids(tmp_path / "ids.txt")

    return parse_lines


def test_both_ids_dialects_are_parsed(parse_lines):
    assert parse_lines(
        "# A comment",
        "U+548C\t和\t^⿰禾口$(GHT)\t^⿰口禾$(J[U])\t*A note",
        "",
        ";; Another",
        "U+6C38\t永\t^〾⿱丶水$(G)",
        "U+4E0E\t与\t^⿹{22}一$(G)",
        "U-00020BB7\t𠮷\t⿱&CDP-8BF1;口[GT]",
    ) == {
        "和": ("⿰", "禾", "口"),
        "永": ("⿱", "丶", "水"),
        "与": ("⿹", "{22}", "一"),
        "𠮷": ("⿱", "&CDP-8BF1;", "口"),
    }


@pytest.mark.parametrize(
    ("char", "expected"),
    [
        ("想", "木目心"),  # split recursively, via 相
        ("林", "木"),  # duplicates are removed
        ("木", "木"),  # an overlay is not split
        ("和", "禾口"),  # 禾 is not split, because one operand is a single stroke
        ("叚", "叚"),  # an unknown operand prevents splitting
        ("口", "口"),
        ("鬱", "鬱"),  # not described
        ("甲", "由田"),  # circular description
        ("あ", "あ"),
        ("é", "é"),
    ],
)
def test_hanzi_decompose_into_components(parse_lines, char, expected):
    table = {"想": "⿱相心", "相": "⿰木目", "林": "⿰木木", "木": "⿻十人", "和": "⿰禾口"}
    table |= {"禾": "⿱丿木", "叚": "⿰？又", "口": "口", "甲": "⿰由田", "由": "⿰甲田"}
    descriptions = parse_lines(
        *(f"U+{ord(key):04X}\t{key}\t{sequence}" for key, sequence in table.items())
    )
    assert decompose_char(char, descriptions) == tuple(expected)


def test_every_hangul_syllable_decomposes_into_jamo():
    for index in range(11_172):
        initial, vowel, final = index // 588, index // 28 % 21, index % 28
        code_points = [0x1100 + initial, 0x1161 + vowel] + [0x11A7 + final] * bool(final)
        assert decompose_char(chr(0xAC00 + index), {}) == tuple(map(chr, code_points))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("U+548C\t和", "lacks"),
        ("U+548C 和 ⿰禾口", "lacks"),
        ("U+548D\t和\t⿰禾口", "not the code point"),
        ("548C\t和\t⿰禾口", "not the code point"),
        ("U+548C\t和\t⿰禾", "not a complete"),
        ("U+548C\t和\t⿰禾口\t⿲禾口", "not a complete"),
        ("U+548C\t和\tleft and right", "not a complete"),
        ("U+548C\t和\t⿰禾口口", "more operands"),
    ],
)
def test_malformed_line_error_states_line_number(parse_lines, line, cause):
    with pytest.raises(InputError, match=f"ids.txt, line 3: .*{cause}"):
        parse_lines("# A comment", "U+53E3\t口\t口", line)


def test_invalid_file_raises(parse_lines, tmp_path):
    with pytest.raises(InputError, match="line 1: it is not UTF-8"):
        parse_lines("U+53E3\t口\t口", encoding="gbk")
    with pytest.raises(InputError, match="describes no characters"):
        parse_lines("# Only a comment")
    with pytest.raises(InputError, match="Cannot read"):
        read_ids(tmp_path / "absent")
