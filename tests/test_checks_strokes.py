"""Detection of stroke defects by comparing a prediction with its source."""

from functools import cache

import numpy as np
import pytest

from damaged_glyphs import (
    DEFECT_INJECTORS,
    STYLES,
    SdfPair,
    generate_styled_pairs,
    load_bundled_face,
)
from fontgen.cell import SDF_MAX_DISTANCE, SDF_RESOLUTION
from fontgen.charsets import get_charset
from fontgen.checks.strokes import CheckResult, detect_stroke_defects

CHARS = get_charset("gb2312")[700::150] + "囊罐矗鬻あぬポ한응gB8i%，。"
EMPTY_SDF = np.full((SDF_RESOLUTION, SDF_RESOLUTION), -SDF_MAX_DISTANCE, np.float32)


@cache
def get_defect_free_pairs(style: str) -> list[SdfPair]:
    return generate_styled_pairs(STYLES[style], CHARS, np.random.default_rng(0))


def detect_finding_kinds(pair: SdfPair) -> list[str]:
    return [finding.kind for finding in detect_stroke_defects(*pair).findings]


@cache
def detect_injected_defects(style: str, defect: str) -> list[list[str]]:
    """Inject `defect` into a sample of glyphs, and return the finding kinds of each."""
    rng = np.random.default_rng(1)
    pairs = (DEFECT_INJECTORS[defect][0](pair, rng) for pair in get_defect_free_pairs(style)[::4])
    return [detect_finding_kinds(pair) for pair in pairs if pair]


@pytest.mark.parametrize("style", STYLES)
def test_style_differences_are_not_flagged(style):
    assert (
        np.mean([bool(detect_finding_kinds(pair)) for pair in get_defect_free_pairs(style)]) < 0.02
    )


@pytest.mark.parametrize("style", STYLES)
def test_defects_are_detected_in_every_style(style):
    detections = [
        bool(kinds)
        for defect in DEFECT_INJECTORS
        for kinds in detect_injected_defects(style, defect)
    ]
    assert len(detections) > 100
    assert np.mean(detections) >= 0.95


@pytest.mark.parametrize("defect", DEFECT_INJECTORS)
def test_each_defect_is_detected_and_classified(defect):
    kinds_per_glyph = [
        kinds for style in STYLES for kinds in detect_injected_defects(style, defect)
    ]
    assert np.mean([bool(kinds) for kinds in kinds_per_glyph]) >= 0.9
    # Filling a gap between two strokes often fills a whole counter, so that kind is valid too.
    assert np.mean([DEFECT_INJECTORS[defect][1] in kinds for kinds in kinds_per_glyph]) >= 0.4


@pytest.mark.parametrize(
    ("prediction", "source", "kind"),
    [("大", "太", "lost-stroke"), ("太", "大", "extra-stroke"), ("口", "日", "lost-stroke")],
)
def test_one_stroke_difference_between_characters_is_detected(prediction, source, kind):
    sans = load_bundled_face("sans-regular")
    assert kind in detect_finding_kinds((sans.render_sdf(prediction), sans.render_sdf(source)))


def test_restoring_the_source_at_the_coordinates_repairs_a_long_defect():
    source = load_bundled_face("sans-regular").render_sdf("三")
    prediction = source.copy()
    prediction[45:80] = -SDF_MAX_DISTANCE
    result = detect_stroke_defects(prediction, source)
    assert [finding.kind for finding in result.findings] == ["lost-stroke"]
    for row, column in result.coordinates:
        assert 45 <= row < 80
        window = np.s_[row - 7 : row + 8, column - 7 : column + 8]
        prediction[window] = source[window]
    assert detect_stroke_defects(prediction, source) == CheckResult((), ())


def test_severity_increases_with_defect_size():
    source = load_bundled_face("sans-regular").render_sdf("一")
    severities = []
    for erased_width in (25, 50, 100):
        prediction = source.copy()
        prediction[:, :erased_width] = -SDF_MAX_DISTANCE
        severities.append(detect_stroke_defects(prediction, source).findings[0].severity)
    assert 1 <= severities[0] < severities[1] < severities[2]


def test_tip_that_separates_from_an_adjacent_stroke_is_not_flagged():
    regular, light = load_bundled_face("sans-regular"), load_bundled_face("sans-light")
    assert not any(
        detect_finding_kinds((light.render_sdf(char) - 0.5, regular.render_sdf(char)))
        for char in "税客沱影"
    )


def test_empty_solid_and_noisy_sdfs_are_handled():
    source = load_bundled_face("kai-regular").render_sdf("田")
    noise = np.random.default_rng(0).normal(0, 2, EMPTY_SDF.shape).astype(np.float32)
    assert detect_finding_kinds((EMPTY_SDF, EMPTY_SDF)) == []
    assert detect_finding_kinds((EMPTY_SDF, source)) == ["lost-stroke"]
    assert "clipped" in detect_finding_kinds((-EMPTY_SDF, source))
    assert detect_finding_kinds((noise, source))
    assert detect_finding_kinds((noise * 0.1, -noise * 0.1))
