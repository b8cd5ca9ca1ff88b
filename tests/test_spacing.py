"""Advances of symbols, and dashes that connect."""

import pytest
from fontTools.misc.transform import Scale

from assembled import load_face
from fontgen.generation.spacing import compute_spacing, copy_unstyled_glyph


@pytest.mark.parametrize("source", ["sans-black", "serif-light"])
@pytest.mark.parametrize("char", "\u2014\u2015")
def test_two_dashes_connect(source, char):
    glyph = copy_unstyled_glyph(load_face(source), char)
    xs = glyph.outline.points[:, 0]
    assert (xs.min(), xs.max(), glyph.advance) == pytest.approx((0, 1000, 1000))


def test_full_width_symbols_keep_one_em_and_letters_follow_the_fit():
    face = load_face("sans-black")
    advances = {char: compute_spacing(face, char, Scale(1.1), 5).advance for char in "·×÷±§W"}
    assert advances.pop("W") == round(face.get_advance("W") * 1.1 + 10)
    assert set(advances.values()) == {1000}
