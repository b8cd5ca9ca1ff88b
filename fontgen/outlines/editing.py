"""Selection, concatenation and union of the contours of outlines."""

from collections.abc import Sequence

import numpy as np
import pathops

from fontgen.outlines.crossings import find_crossings
from fontgen.outlines.outline import Outline, OutlinePen


def select_contours(outline: Outline, contours: Sequence[int]) -> Outline:
    """Return the contours of `outline` with the ascending indices `contours`."""
    lengths = np.diff(outline.ends, prepend=0)
    is_selected = np.zeros(len(lengths), np.bool_)
    is_selected[list(contours)] = True
    mask = is_selected.repeat(lengths)
    return Outline(outline.points[mask], outline.on_curve[mask], lengths[is_selected].cumsum())


def concatenate_outlines(outlines: Sequence[Outline]) -> Outline:
    outlines = [Outline.empty(), *outlines]
    starts = np.cumsum([len(outline.points) for outline in outlines])
    return Outline(
        np.concatenate([outline.points for outline in outlines]),
        np.concatenate([outline.on_curve for outline in outlines]),
        np.concatenate([o.ends + start for o, start in zip(outlines, [0, *starts], strict=False)]),
    )


def remove_overlaps(outline: Outline) -> Outline:
    """Return `outline` itself if no contours cross, else their union, or empty if that fails."""
    if not (outline and find_crossings(outline)):
        return outline
    path, pen = pathops.Path(), OutlinePen()
    outline.draw(path.getPen())
    try:
        path.simplify(fix_winding=True, keep_starting_points=True)
    except pathops.PathOpsError:
        return Outline.empty()
    path.draw(pen)
    return pen.to_outline()
