"""Repair of stroke defects."""

import numpy as np
from scipy import ndimage

from fontgen.generation.repair import repair_glyph
from fontgen.sources.face import Face
from fontgen_weights import SOURCES_DIRECTORY

SOURCE = Face(SOURCES_DIRECTORY / "sans-regular.woff").render_sdf("川")
BOLD = SOURCE + np.float32(1)


def test_glyph_without_defects_is_unchanged():
    sdf, findings, is_repaired = repair_glyph(BOLD, SOURCE, SOURCE)
    assert sdf is BOLD
    assert (findings, is_repaired) == ((), False)


def test_broken_stroke_is_joined_and_other_strokes_keep_their_weight():
    broken = BOLD.copy()
    broken[58:64, 90:] = -1
    repaired, findings, is_repaired = repair_glyph(broken, BOLD, SOURCE)
    assert (findings, is_repaired) == ((), True)
    assert [ndimage.label(sdf > 0)[1] for sdf in (broken, repaired)] == [4, 3]
    assert abs(repaired - BOLD)[:, :40].max() < 0.01


def test_mostly_erased_glyph_stays_flagged():
    erased = BOLD.copy()
    erased[30:] = -1
    sdf, findings, _ = repair_glyph(erased, BOLD, SOURCE)
    assert findings
    assert (sdf > 0).sum() < 0.8 * (BOLD > 0).sum()
