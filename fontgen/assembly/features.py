"""Builds features.fea: the `vert` feature and the BASE table. ufo2ft adds the kerning."""

from fontgen.assembly.glyph_names import GlyphNames
from fontgen.em import EM, EM_BOTTOM, EM_TOP

_SCRIPT_TAGS = ("DFLT", "cyrl", "grek", "hang", "hani", "kana", "latn")
_ROMAN_BASELINE_SCRIPTS = ("cyrl", "grek", "latn")
_CHARACTER_FACE_MARGIN = 46
"""Font units between the em box and the ideographic character face, as in Noto Sans CJK."""


def build_feature_text(glyph_names: GlyphNames, units_per_em: int = EM) -> str:
    """Return the feature file of a font that has `glyph_names`."""
    language_systems = "".join(f"languagesystem {script} dflt;\n" for script in _SCRIPT_TAGS)
    rules = "".join(
        f"    sub {name} by {form};\n" for name, form in glyph_names.find_vertical_forms().items()
    )
    vert_feature = f"\nfeature vert {{\n{rules}}} vert;\n" if rules else ""
    horizontal = _format_base_axis("HorizAxis", EM_BOTTOM, EM_TOP, 0, units_per_em / EM)
    vertical = _format_base_axis("VertAxis", 0, EM, -EM_BOTTOM, units_per_em / EM)
    return f"{language_systems}{vert_feature}\ntable BASE {{\n{horizontal}{vertical}}} BASE;\n"


def _format_base_axis(
    axis: str, em_min: int, em_max: int, roman_baseline: int, scale: float
) -> str:
    face_min, face_max = em_min + _CHARACTER_FACE_MARGIN, em_max - _CHARACTER_FACE_MARGIN
    coordinates = " ".join(
        str(round(value * scale)) for value in (face_min, face_max, em_min, roman_baseline)
    )
    scripts = ",\n".join(
        f"        {script} {'romn' if script in _ROMAN_BASELINE_SCRIPTS else 'ideo'} {coordinates}"
        for script in _SCRIPT_TAGS
    )
    return f"    {axis}.BaseTagList icfb icft ideo romn;\n    {axis}.BaseScriptList\n{scripts};\n"
