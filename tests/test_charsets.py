"""Named character sets, literal text and character list files."""

import unicodedata
from importlib.resources import files

import pytest
from fontTools.ttLib import TTFont
from hypothesis import given, settings
from hypothesis import strategies as st

from fontgen.charlists import MAX_LIST_BYTES
from fontgen.charsets import NAMED_CHARSETS, get_charset, get_script, select
from fontgen.errors import InputError
from fontgen.images.naming import parse_ref_text

LITERAL_TEXTS = [
    *("U+", "0x", "[]", "2024", "1234", "ABCD", "face", "AE", "春，夏", "春,夏。", "1920x1080"),
    *("unique unicode union", "# 标题 3000年", "The quick brown fox", get_charset("ascii")),
]
SPACES = set(" \u00a0")
DETERMINISTIC_SETTINGS = settings(derandomize=True, database=None, deadline=None, max_examples=60)
CJK_LETTERS = st.one_of(
    st.characters(min_codepoint=first, max_codepoint=last)
    for first, last in [
        (0x3041, 0x3096),
        (0x4E00, 0x9FA5),
        (0xAC00, 0xD7A3),
        (0xF900, 0xFA2D),
        (0x20000, 0x2A6D6),
    ]
)


@pytest.fixture(scope="module")
def parse_list(tmp_path_factory):
    """A function that writes text to a list file and returns the characters read from it."""
    path = tmp_path_factory.mktemp("lists") / "字 表.txt"

    def write_and_parse(text, file_encoding="utf-8", **options):
        path.write_bytes(text.encode(file_encoding))
        return set(select(files=[path], **options).chars) - SPACES

    return write_and_parse


@pytest.mark.parametrize(
    ("name", "char_count", "code_page", "includes_ascii"),
    [
        ("gb2312", 7445 + 2, 18, True),
        ("gb2312-1", 3755, 18, True),
        ("gbk", 21792, 18, True),
        ("jis", 6879, 17, True),
        ("big5", 13053 + 407, 20, True),
        ("ksx1001", 2350, 19, True),
        ("hangul", 11172, 19, True),
        ("kana", 184, 17, False),
        ("ascii", 95, 0, True),
        ("latin", 210, 0, True),
        ("cyrillic", 66, 2, False),
        ("kazakh-cyrillic", 2 * 42, 2, False),
        ("kazakh-latin", 95 + 18, 0, True),
        ("uyghur-cyrillic", 66 + 16, 2, False),
        ("uyghur-latin", 95 + 8, 0, True),
    ],
)
def test_named_charset_has_the_expected_chars_and_code_page(
    name, char_count, code_page, includes_ascii
):
    charset, repertoire = get_charset(name), select([name])
    assert len(set(charset)) == len(charset) == char_count
    added_chars = set(get_charset("ascii")) if includes_ascii else set()
    assert repertoire.chars == "".join(sorted(set(charset) | added_chars | SPACES))
    assert repertoire.code_pages == {code_page}


def test_gb2312_has_both_mappings_of_its_dot_and_dash_and_is_a_subset_of_gbk():
    assert set("\u30fb\u2015\u00b7\u2014") < set(get_charset("gb2312")) < set(get_charset("gbk"))


def test_bundled_source_covers_the_charsets_that_need_no_user_source():
    with (files("fontgen_weights") / "sources" / "sans-regular.woff").open("rb") as file:
        mapped_chars = set(map(chr, TTFont(file).getBestCmap()))
    uncovered_names = {"big5", "jis", "gbk", "kazakh-cyrillic", "kazakh-latin", "uyghur-cyrillic"}
    assert (
        set(select(sorted(NAMED_CHARSETS.keys() - uncovered_names)).chars) - mapped_chars == set()
    )


def test_names_are_comma_separated_and_case_insensitive():
    assert select(["Kana, ASCII,", "cyrillic"]) == select(["ascii", "cyrillic", "kana"])


@pytest.mark.parametrize(
    ("chars", "code_pages"),
    [("永𠮷", {18}), ("あ", {17}), ("한", {19}), ("é", {0}), ("Я", {2}), ("。・1Ω", set())],
)
def test_explicit_chars_set_code_pages(chars, code_pages):
    assert select(chars=chars).code_pages == code_pages


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("\u1112\u1161\u11abか\u3099e\u0301", "한がé"),
        ("\uf900\u2126\u212b\U0002f800", "\uf900\u2126\u212b\U0002f800"),
        ("\ufeff葛\U000e0100☆\ufe0f\r\n\t\0\u200b\u2028", "葛☆"),
        ("永\u3000", "永\u3000"),
        *((text, text) for text in LITERAL_TEXTS),
    ],
)
def test_chars_are_literal_text(text, expected):
    assert set(select(chars=text).chars) == set(expected) | SPACES


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("U+4E00-U+4E02", "一丁丂"),
        ("0x4E00〜0x4E02", "一丁丂"),
        ("u+4e00..4e01, U+41;U+20BB7", "一丁A𠮷"),
        ('"U+4E00","U+4E01 – U+4E02"', "一丁丂"),
        ("U+4E0AU+4E0B永", "上下永"),
        ("U+4E00\t一\nU+4E01 - 丁", "一丁-"),
        ("U+3040-U+3042 U+FEFF U+000A U+D800", "ぁあ"),
        ("，。CPU+", "，。CPU+"),
    ],
)
def test_list_files_accept_code_points(parse_list, text, expected):
    assert parse_list(text) == set(expected)


@pytest.mark.parametrize(
    "text",
    [
        "U+5C71 U+5DDD U+20BB7",
        "# three hanzi\n0x5C71\n0x5DDD # river\n#0x6CB3\n0X20bb7",
        "0x5C71 山 CJK UNIFIED IDEOGRAPH-5C71\n0x5DDD\tCJK UNIFIED IDEOGRAPH-5DDD\n𠮷",
        "{\n  0x5c71, 0x5ddd, // two\n  0x20bb7,\n};",
        ".notdef\nspace\nuni5C71\nuni5DDD.vert\nu20BB7",
        "/uni5C71/uni5DDD/u20BB7",
        r"\u5c71\u5ddd\ud842\udfb7",
        r"['\u5c71', '\u{5DDD}', '\U00020BB7']",
        "&#x5C71;&#24029;&#x20bb7;",
        r'["\u5c71", "U+5DDD", 134071]',
        '{"chars": "山川𠮷"}',
        '{"山": 12, "川": 7, "𠮷": 1}',
        "山,川, 𠮷\n",
        "['山', '川', '𠮷']",
    ],
)
def test_notations_are_decoded_in_files_and_in_chars(parse_list, text):
    assert parse_list(text) == set(select(chars=text).chars) - SPACES == set("山川𠮷")


@pytest.mark.parametrize(
    ("file_name", "text", "expected"),
    [
        ("a.nam", "0x0041 A LATIN CAPITAL LETTER A\r\n0x5C71 mountain\r\n       a.sc\r\n", "A山"),
        ("a.json", '",A\\u5c71"', ",A山"),
        ("a.csv", '"山","川"\nA\n', "山川A"),
        ("a.txt", "A\nAacute\ncomma\nuni5C71", "AÁ,山"),
        ("a.txt", "U+002C , COMMA\nABC\n!?\n0x4E00-0x4E01", ",ABC!?一丁"),
        ("a.txt", "U+4E0?", "".join(map(chr, range(0x4E00, 0x4E10)))),
    ],
)
def test_file_formats_give_the_listed_chars(tmp_path, file_name, text, expected):
    (path := tmp_path / file_name).write_bytes(text.encode())
    assert set(select(files=[path]).chars) - SPACES == set(expected)


@pytest.mark.parametrize(
    ("file_name", "text", "message"),
    [
        ("a.txt", "5C71\n5DDD", "'5C71' may be a code"),
        ("a.txt", "23665, 24029", "'23665' may be a code"),
        ("a.txt", "4E00-9FA5", "may be a code"),
        ("a.txt", "A\nAacute\nAgrave", "glyph name"),
        ("a.txt", "a-hira\ncid01234", "glyph name"),
        ("a.txt", "%E5%B1%B1", "may be a code"),
        ("a.txt", "Ｕ＋５Ｃ７１", "may be a code"),
        ("a.txt", "0x4E00:0x4E0F", "a range or a mapping"),
        ("a.txt", "code point\nU+5C71", "line 1: 'code' may be a heading"),
        ("a.txt", "U+5C71,7\nU+5DDD,3", "line 1: '7'"),
        ("a.txt", "0xB0A1\t0x554A\t# a\n0xB0A2\t0x963F", "mapping from another encoding"),
        ("a.txt", "# three hanzi\n山川河", "may be a comment"),
        ("a.txt", r"\u20BB7", "not a code point"),
        ("a.txt", r"\ud842", "not a code point"),
        ("a.txt", "uni5C7100A0", "not a code point"),
        ("a.txt", "U\0+\0004\0E\0", "--charset-encoding"),
        ("a.txt", "山\ufffd", "wrong encoding"),
        ("a.txt", r"{\rtf1\ansi \u23665?}", "RTF.*plain text"),
        ("a.csv", "char,count\n山,12", "line 1: 'char'"),
        ("a.nam", "#$ include base.nam\n0x5C71", "includes another list"),
        ("a.json", '["山",]', "not JSON"),
        ("a.json", '{"gbk": ["山"], "jp": ["川"]}', "not one list"),
        ("a.json", '{"国": "國"}', "not one list"),
    ],
)
def test_ambiguous_lists_raise(tmp_path, file_name, text, message):
    (path := tmp_path / file_name).write_bytes(text.encode())
    with pytest.raises(InputError, match=f"{file_name}.*{message}"):
        select(files=[path])


@DETERMINISTIC_SETTINGS
@given(st.data(), st.lists(CJK_LETTERS, min_size=1), st.sampled_from(["\n", "\r\n", "\r", " ", ""]))
def test_all_notations_of_a_list_give_the_same_chars(parse_list, data, chars, separator):
    def sample_notation(char):
        notations = [char, f"U+{ord(char):04X}", f"u+{ord(char):04x}-{ord(char):04x}"]
        notations += [f"&#x{ord(char):X};", f"&#{ord(char)};", f"\\u{{{ord(char):x}}}"]
        if get_script(char) != "hanzi":
            notations.append(unicodedata.normalize("NFD", char))
        return data.draw(st.sampled_from(notations))

    text = separator.join(map(sample_notation, data.draw(st.permutations(chars + chars[:3]))))
    assert parse_list(text, data.draw(st.sampled_from(["utf-8", "utf-8-sig"]))) == set(chars)


@DETERMINISTIC_SETTINGS
@given(st.lists(st.tuples(st.integers(0x4E00, 0x4F00), st.integers(0, 80)), min_size=1))
def test_overlapping_ranges_give_their_union(parse_list, ranges):
    text = "\n".join(f"U+{first:X}-U+{first + max_offset:X}" for first, max_offset in ranges)
    expected = {
        chr(first + offset) for first, max_offset in ranges for offset in range(max_offset + 1)
    }
    assert parse_list(text) == expected


@DETERMINISTIC_SETTINGS
@given(st.text(st.characters(exclude_categories=["Cs"])))
def test_any_text_gives_a_sorted_repertoire_without_controls(text):
    chars = select(chars=text + "永").chars
    assert list(chars) == sorted(set(chars) | SPACES | {"永"})
    assert not {unicodedata.category(char) for char in chars} & {"Cc", "Cf"}


@pytest.mark.parametrize("encoding", ["gb18030", "big5", "shift_jis", "utf-16"])
def test_other_encodings_require_charset_encoding(parse_list, encoding):
    with pytest.raises(InputError, match=r"字 表\.txt.*--charset-encoding"):
        parse_list("永和南秋", encoding)
    assert parse_list("永和南秋", encoding, encoding=encoding) == set("永和南秋")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("永\nU+4EO0", "line 2: U.4EO0"),
        ("U+4E01-U+4E00", "ascending range"),
        ("U+110000", "up to U.10FFFF"),
        ("\ufeff \r\n", "lists no characters"),
        ("U+0000-U+10FFFF", "more than the 65,000"),
    ],
)
def test_invalid_lists_raise(parse_list, text, message):
    with pytest.raises(InputError, match=message):
        parse_list(text)


def test_ref_text_rejects_code_points():
    with pytest.raises(InputError, match="not code points"):
        parse_ref_text("U+6C38")


def test_invalid_arguments_raise(parse_list, tmp_path):
    with (tmp_path / "huge.txt").open("wb") as file:
        file.truncate(MAX_LIST_BYTES + 1)
    for arguments, message in [
        ({}, "No characters"),
        ({"charsets": ["gb2313"]}, "gb2313.*Choose from gb2312,"),
        ({"chars": "\udce6"}, "UTF-8 locale"),
        ({"chars": "".join(map(chr, range(0x20000, 0x30000)))}, "can hold 65,000"),
        ({"files": [tmp_path / "absent.txt"]}, "Cannot read .*absent.txt"),
        ({"files": [tmp_path / "huge.txt"]}, "16 MiB"),
    ]:
        with pytest.raises(InputError, match=message):
            select(**arguments)
    with pytest.raises(InputError, match="'klingon' is not a text encoding"):
        parse_list("永", encoding="klingon")


@pytest.mark.parametrize(
    ("script", "chars"),
    [
        ("hanzi", "永𠮷々〇\uf900"),
        ("kana", "あヶーｱ"),
        ("hangul", "한ㄱ\u1100"),
        ("latin", "a1,éΩЯ"),
        ("other", "。・Ａㄅ─“"),
    ],
)
def test_get_script(script, chars):
    assert set(map(get_script, chars)) == {script}
