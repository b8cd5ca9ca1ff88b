"""The HTML proof, in a headless browser, and the selection of its sample text."""

import base64
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect

from damaged_glyphs import copy_glyphs, load_bundled_face
from fontgen.assembly.ufo_source import create_notdef
from fontgen.assembly.write import write_font
from fontgen.charsets import get_charset, select
from fontgen.font import Font, FontInfo
from fontgen.glyph import Finding, Glyph
from fontgen.licences import AssetProvenance
from fontgen.references.load import Reference
from fontgen.reporting.proof.page import write_proof
from fontgen.reporting.proof.texts import select_passages
from fontgen.reporting.result import Result

MARKUP = '</script><i>$x"&'


@pytest.fixture(scope="module")
def result():
    glyphs = copy_glyphs(
        load_bundled_face("kai-regular"), "永和南秋九年，。한" + get_charset("ascii")
    )
    glyphs[1] = replace(glyphs[1], findings=(Finding("speck", "has a speck", 1.2),))
    glyphs[2] = replace(glyphs[2], findings=(Finding("lost-stroke", "a stroke is gone", 4),))
    glyphs[3] = replace(glyphs[3], origin="retried")
    coverage = np.eye(64, dtype=np.float32)
    return Result(
        Font(FontInfo(family=MARKUP), glyphs),
        references=[
            Reference(MARKUP, None, coverage, "ink"),
            Reference("b.png", "和", coverage, "em-box"),
        ],
        guesses=["永", "和"],
        weights=AssetProvenance(MARKUP, "ab" * 32, ("OFL-1.1",)),
        left_out={"罐": "came out blank"},
    )


@pytest.fixture
def open_proof(page, tmp_path):
    """A function that opens a result's proof. Teardown asserts no errors or network requests."""
    path, errors = tmp_path / "proof.html", []
    page.on("pageerror", errors.append)
    page.on("console", lambda message: errors.append(message.text))
    allowed_urls = ("data:", path.as_uri())
    page.on(
        "request",
        lambda request: request.url.startswith(allowed_urls) or errors.append(request.url),
    )

    def write_and_open(result):
        write_proof(result, path)
        page.goto(path.as_uri())
        assert page.evaluate("document.fonts.load('9px Proofed').then((faces) => faces.length)")
        return page

    yield write_and_open
    assert not errors


def test_references_and_flagged_glyphs_render_with_escaped_names(open_proof, result):
    page = open_proof(result)
    assert page.title().startswith(MARKUP)
    expect(page.locator("h1")).to_contain_text(MARKUP)
    expect(page.locator("i")).to_have_count(0)
    expect(page.locator("#reference-pairs svg")).to_have_text(["永", "和"])
    expect(page.locator("#reference-pairs figure").first).to_contain_text(
        f"{MARKUP}taken for 永 U+6C38"
    )
    assert page.evaluate("[...document.images].map((image) => image.naturalWidth)") == [64, 64]
    expect(page.locator("#cards svg")).to_have_text(["南", "和"])
    expect(page.locator("#cards figure").first).to_contain_text("a stroke is gone4.0")
    expect(page.locator("#left-out")).to_contain_text("came out blank): 罐 U+7F50")
    expect(page.locator("#columns p").first).to_have_css("writing-mode", "vertical-rl")
    expect(page.locator("#waterfall p")).to_have_count(11)


def test_type_tester_uses_the_font_and_marks_missing_chars(open_proof, result):
    page = open_proof(result)
    page.fill("#tester-input", "永𠮷<b>龘\u1112\u1161\u11ab")
    expect(page.locator("#tester-output .missing")).to_have_text(["20BB7", "9F98"])
    expect(page.locator("#tester-output")).to_have_text("永20BB7<b>9F98한")
    expect(page.locator("#missing-chars")).to_have_text("Not in the font: 𠮷 U+20BB7, 龘 U+9F98")
    page.fill("#tester-input", "W")
    width = page.evaluate(
        """() => {
            const range = new Range();
            range.selectNodeContents(document.getElementById("tester-output"));
            return range.getBoundingClientRect().width;
        }"""
    )
    assert width == pytest.approx(load_bundled_face("kai-regular").get_advance("W") * 0.056, abs=1)


def test_grid_supports_search_and_filter(open_proof, result):
    page = open_proof(result)
    cells = page.locator("#grid button")
    for query, expected in [
        ("秋永", "秋永"),
        ("u+6c38", "永"),
        ("U+41-43 年", "ABC年"),
        ("龘", ""),
    ]:
        page.fill("#search", query)
        expect(cells).to_have_text(list(expected))
    expect(page.locator("#matches")).to_contain_text("Not in the font: 龘 U+9F98")
    page.fill("#search", "")
    page.select_option("#glyph-filter", "retried")
    expect(cells).to_have_text(["秋"])
    page.select_option("#glyph-filter", "suspect")
    cells.last.click()
    expect(page.locator("#selected-glyph")).to_contain_text("has a speck")


def test_dom_stays_small_with_20000_glyphs_and_no_references(open_proof):
    outline, findings = create_notdef().outline, (Finding("speck", "has a speck", 1),)
    glyphs = [
        Glyph(chr(0x4E00 + index), outline, 1000, findings=findings) for index in range(20_000)
    ]
    page = open_proof(Result(Font(FontInfo(), glyphs)))
    expect(page.locator("#references")).to_have_count(0)
    page.evaluate("document.getElementById('scroller').scrollTop = 1e9")
    expect(page.locator("#grid button").last).to_have_text(glyphs[-1].char)
    assert page.locator("*").count() < 1000
    page.click("#show-more")
    expect(page.locator("#cards figure")).to_have_count(48)


def test_output_font_file_is_embedded(open_proof, result, tmp_path):
    outputs = [tmp_path / "a.ttf", tmp_path / "a.woff2"]
    write_font(result.font, outputs)
    # As after `extend`, the output file has more glyphs than the result.
    page = open_proof(Result(replace(result.font, glyphs=result.font.glyphs[:1]), outputs=outputs))
    assert base64.b64decode(page.text_content("#font")) == outputs[1].read_bytes()
    page.fill("#search", "한")
    expect(page.locator("#grid button")).to_have_text(["한"])
    expect(page.locator("#no-findings")).to_be_visible()


@pytest.mark.parametrize(
    ("charset", "language"),
    [
        ("gb2312", "zh-Hans"),
        ("big5", "zh-Hant"),
        ("jis", "ja"),
        ("kana", "ja"),
        ("ksx1001", "ko"),
        ("ascii", "en"),
        ("cyrillic", "ru"),
    ],
)
def test_passages_match_the_charset(charset, language):
    chars = set(select([charset]).chars)
    passages = select_passages(chars)
    assert passages[0].language == language
    assert all(set(passage.text) <= chars for passage in passages)


def test_small_charset_gets_a_fallback_passage():
    assert [passage.text for passage in select_passages(set(" 永和"))] == ["和永"]
