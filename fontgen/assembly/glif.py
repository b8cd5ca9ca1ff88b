"""The canonical serialization of a UFO glyph file (GLIF).

It is fast to write and parse, and it makes manual edits detectable: a glyph that an editor saved
without changes canonicalizes to the original bytes. Any change to the serialization requires a
new `merge_base.FORMAT_VERSION`.
"""

import re
from xml.sax.saxutils import escape, quoteattr, unescape

import numpy as np
from numpy.typing import NDArray
from ufoLib2.objects import Contour, Point
from ufoLib2.objects import Glyph as UfoGlyph

from fontgen.assembly.named_glyph import ComponentReference, NamedGlyph, get_vertical_origin
from fontgen.outlines.outline import Outline

FLAGGED_MARK_COLOR = "0.99,0.62,0.11,1"
"""RGBA of orange in the Glyphs editor, which snaps any other color to its palette."""

_LINE, _CURVE, _SMOOTH, _CONTOUR_START, _CONTOUR_END = 1, 2, 4, 8, 16
_POINT_TEMPLATES = [
    f'{opening_tag}      <point x="%d" y="%d"{attributes}/>\n{closing_tag}'
    for closing_tag in ("", "    </contour>\n")
    for opening_tag in ("", "    <contour>\n")
    for attributes in (
        "",
        ' type="line"',
        ' type="curve"',
        "",
        "",
        ' type="line" smooth="yes"',
        ' type="curve" smooth="yes"',
        "",
    )
]
"""Indexed by the sum of the five point flags above."""
_MAX_SMOOTH_ANGLE = 0.05
"""In radians. Rounding the coordinates bends a smooth join by about this angle."""
_BLANK_NON_NUMERIC = bytes(byte if byte in b"-0123456789" else 32 for byte in range(256))
"""A table for `bytes.translate` that replaces all but digits and minus signs with spaces."""
_HINT_KEY_PREFIXES = ("public.truetype", "public.postscript", "com.adobe.type")
_COMPONENT_PATTERN = re.compile(rb'<component base="([^"]+)" xOffset="(-?\d+)" yOffset="(-?\d+)"/>')
_COMPONENT_NAME_PATTERN = re.compile(rb"""<component\s[^>]*?\bbase\s*=\s*["']([^"']+)""")


def format_glif(glyph: NamedGlyph) -> bytes:
    """Return the canonical GLIF of `glyph`, with coordinates rounded to integers."""
    unicode = "" if glyph.code_point is None else f'  <unicode hex="{glyph.code_point:04X}"/>\n'
    note = f"  <note>{escape(' '.join(glyph.note.split()))}</note>\n" if glyph.note else ""
    mark = f"      <key>public.markColor</key>\n      <string>{FLAGGED_MARK_COLOR}</string>\n"
    components = "".join(
        f'    <component base={quoteattr(name)} xOffset="{x}" yOffset="{y}"/>\n'
        for name, x, y in glyph.components
    )
    origin = get_vertical_origin(glyph.units_per_em)
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n'
        f'<glyph name={quoteattr(glyph.name)} format="2">\n'
        f'  <advance width="{glyph.advance}" height="{glyph.units_per_em}"/>\n{unicode}{note}'
        f"  <outline>\n{components}{_format_contours(glyph.outline)}  </outline>\n"
        f"  <lib>\n    <dict>\n{mark if note else ''}"
        f"      <key>public.verticalOrigin</key>\n      <integer>{origin}</integer>\n"
        "    </dict>\n  </lib>\n</glyph>\n"
    ).encode()


def parse_canonical_glif(name: str, glif: bytes) -> NamedGlyph:
    """Return the glyph without its note. `glif` must be the output of `format_glif`."""
    header, _, body = glif.partition(b"<outline>")
    match = re.search(rb'width="(-?\d+)" height="(\d+)"/>\s*(?:<unicode hex="(\w+))?', header)
    assert match
    components = []
    while component := _COMPONENT_PATTERN.match(body := body.lstrip()):
        base_name, x, y = component.groups()
        components.append(ComponentReference(unescape(base_name.decode()), int(x), int(y)))
        body = body[component.end() :]
    # Each line becomes three integers: x, y, and 0 (off-curve), 1 (on-curve) or 2 (contour end).
    text = body[: body.index(b"</outline>")].replace(b'e"/>', b" 1").replace(b's"/>', b" 1")
    text = text.replace(b"/>", b" 0").replace(b"</contour>", b"0 0 2").translate(_BLANK_NON_NUMERIC)
    rows = np.fromstring(text.strip(), np.int64, sep=" ").reshape(-1, 3)
    points, end_rows = rows[rows[:, 2] < 2], np.flatnonzero(rows[:, 2] == 2)
    ends = end_rows - np.arange(len(end_rows))
    outline = Outline(points[:, :2].astype(np.float64), points[:, 2] == 1, ends)
    code_point = int(match[3], 16) if match[3] else None
    return NamedGlyph(
        name, code_point, outline, int(match[1]), "", tuple(components), int(match[2])
    )


def find_component_names(glif: bytes) -> set[str]:
    """Return the base glyphs of any GLIF, much faster than an XML parser."""
    return {unescape(name.decode()) for name in _COMPONENT_NAME_PATTERN.findall(glif)}


def has_hints(glyph: UfoGlyph) -> bool:
    return any(key.startswith(_HINT_KEY_PREFIXES) for key in glyph.lib)


def copy_editor_data(old_glyph: UfoGlyph, new_glyph: UfoGlyph) -> None:
    """Copy to `new_glyph` everything that does not describe the outline of `old_glyph`."""
    new_glyph.unicodes, new_glyph.anchors = old_glyph.unicodes, old_glyph.anchors
    new_glyph.guidelines, new_glyph.image = old_glyph.guidelines, old_glyph.image
    lib = {
        key: value for key, value in old_glyph.lib.items() if not key.startswith(_HINT_KEY_PREFIXES)
    }
    if _normalize_mark_color(old_glyph) == FLAGGED_MARK_COLOR:
        del lib["public.markColor"]  # The mark and the note are findings about the old outline.
    elif old_glyph.note:
        new_glyph.note = "\n".join(filter(None, [old_glyph.note, new_glyph.note]))
    for key in ("public.verticalOrigin", "public.markColor"):
        if key in new_glyph.lib:
            lib.pop(key, None)
    new_glyph.lib.update(lib)


def canonicalize_glif(glyph: UfoGlyph, units_per_em: int) -> bytes | None:
    """Return the canonical GLIF of `glyph`, or None if a `NamedGlyph` cannot represent it."""
    expected_color = FLAGGED_MARK_COLOR if glyph.note else "0"
    contours = [_rotate_to_on_curve_start(contour) for contour in glyph.contours]
    points = [point for contour in contours for point in contour]
    coordinates = np.array([(point.x, point.y) for point in points], np.float64).reshape(-1, 2)
    components = tuple(
        ComponentReference(component.baseGlyph, *map(round, component.transformation[4:]))
        for component in glyph.components
    )
    is_representable = (
        [tuple(component.transformation) for component in glyph.components]
        == [(1, 0, 0, 1, x, y) for _, x, y in components]
        and not (glyph.anchors or glyph.guidelines or glyph.image)
        and not has_hints(glyph)
        and len(glyph.unicodes) <= 1
        # Editors without support for vertical text drop these two values.
        and glyph.height in (units_per_em, 0)
        and glyph.verticalOrigin in (get_vertical_origin(units_per_em), None)
        and _normalize_mark_color(glyph) == expected_color
        and all(point.type in (None, "line", "curve") and not point.name for point in points)
        and all(contours)
        and glyph.width == round(glyph.width)
        and (coordinates == coordinates.round()).all()
    )
    if not is_representable:
        return None
    on_curve = np.array([point.type is not None for point in points], np.bool_)
    ends = np.cumsum([len(contour) for contour in contours], dtype=np.int64)
    outline = Outline(coordinates, on_curve, ends)
    name, advance, note = glyph.name or "", round(glyph.width), glyph.note or ""
    return format_glif(
        NamedGlyph(name, glyph.unicode, outline, advance, note, components, units_per_em)
    )


def _normalize_mark_color(glyph: UfoGlyph) -> str:
    channels = (glyph.markColor or "0").split(",")
    return ",".join(f"{round(float(channel), 2):g}" for channel in channels)


def _rotate_to_on_curve_start(contour: Contour) -> list[Point]:
    """Editors may start a contour at an off-curve point before its first on-curve point."""
    points = list(contour)
    start = next((index for index, point in enumerate(points) if point.type), 0)
    return points[start:] + points[:start]


def _format_contours(outline: Outline) -> str:
    if not outline:
        return ""
    points = outline.points.round()
    flags = _compute_point_flags(points[:, 0] + 1j * points[:, 1], outline.on_curve, outline.ends)
    template = "".join([_POINT_TEMPLATES[flag] for flag in flags.tolist()])
    return template % tuple(points.astype(np.int64).ravel().tolist())


def _compute_point_flags(
    points: NDArray[np.complex128], on_curve: NDArray[np.bool_], ends: NDArray[np.int64]
) -> NDArray[np.int64]:
    """Return the index into `_POINT_TEMPLATES` of each point, given as x + iy."""
    first_indices, last_indices = np.append(0, ends[:-1]), ends - 1
    previous, following = np.arange(-1, len(points) - 1), np.arange(1, len(points) + 1)
    previous[first_indices], following[last_indices] = last_indices, first_indices
    # The argument of this product is the angle between the incoming and outgoing directions.
    rotation = (points[following] - points) * (points - points[previous]).conj()
    is_collinear = np.abs(rotation.imag) < _MAX_SMOOTH_ANGLE * rotation.real
    is_smooth = is_collinear & ~(on_curve[previous] & on_curve[following])
    flags = on_curve * (np.where(on_curve[previous], _LINE, _CURVE) + is_smooth * _SMOOTH)
    flags[first_indices] += _CONTOUR_START
    flags[last_indices] += _CONTOUR_END
    return flags
