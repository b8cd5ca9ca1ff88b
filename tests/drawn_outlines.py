"""Outlines from SVG path data and rectangles, in font units with y up."""

from fontTools.svgLib.path import parse_path

from fontgen.outlines.outline import Outline, OutlinePen


def parse_outline(*paths: str) -> Outline:
    pen = OutlinePen()
    parse_path(" ".join(paths), pen)
    return pen.to_outline()


def format_box(left: float, bottom: float, right: float, top: float) -> str:
    """Return a counterclockwise rectangle, which is filled."""
    return f"M{left} {bottom} H{right} V{top} H{left} Z"


def format_counter(left: float, bottom: float, right: float, top: float) -> str:
    return f"M{left} {bottom} V{top} H{right} V{bottom} Z"
