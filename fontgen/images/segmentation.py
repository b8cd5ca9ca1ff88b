"""Segmentation of an image of rows or columns of glyphs into one crop per glyph."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from fontgen.images.components import Boxes, ConnectedComponents, find_components
from fontgen.images.decoding import GrayImage
from fontgen.images.intervals import GroupIndices, merge_intervals, partition_intervals
from fontgen.images.placement import GlyphCrop, crop_glyph

_MAX_ASPECT_ERROR = 0.2
_MAX_FREE_LAYOUTS = 4
_MAX_GLYPH_COUNT = 1500


@dataclass(frozen=True)
class _Layout:
    """An assignment of connected components to glyphs."""

    glyph_indices: GroupIndices
    glyph_boxes: Boxes

    @property
    def aspect_error(self) -> float:
        """The mean squared log aspect ratio of the glyphs. One as flat as 一 counts as square."""
        heights, widths = _compute_box_sizes(self.glyph_boxes).T
        aspect_ratios = np.where(widths > 3.5 * heights, 1, widths / heights)
        return float(np.square(np.log(aspect_ratios)).mean())


def propose_segmentations(
    coverage: GrayImage, glyph_count: int | None, downscale_factor: int, max_resolution: int
) -> Iterator[tuple[list[GlyphCrop], bool]]:
    """Yield the crops of each candidate layout, row by row, and whether its geometry is plausible.

    The candidates have any count, and some have `glyph_count` if it is given.
    """
    components = find_components(coverage)
    boxes = components.boxes
    free_layouts = sorted(_list_free_layouts(boxes), key=lambda layout: layout.aspect_error)
    regular = [layout for layout in free_layouts if _is_regular_layout(layout)]
    plausibility = {id(layout): True for layout in regular}
    layouts = regular[:_MAX_FREE_LAYOUTS]
    if glyph_count:
        counted = [layout for layout in free_layouts if len(layout.glyph_boxes) == glyph_count]
        counted = _find_layouts(boxes, glyph_count) + counted[:2]
        # The components of 川北 also form one glyph more or fewer, with worse aspect ratios.
        min_error = min((layout.aspect_error for layout in regular), default=np.inf)
        for layout in counted:
            is_plausible = _is_plausible_layout(layout) and min_error >= 0.35 * layout.aspect_error
            plausibility.setdefault(id(layout), is_plausible)
        layouts += counted
    yielded = set()
    for layout in layouts:
        if (key := frozenset(map(tuple, layout.glyph_boxes.tolist()))) not in yielded:
            yielded.add(key)
            crops = _extract_crops(coverage, components, layout, downscale_factor, max_resolution)
            yield crops, plausibility[id(layout)]
    if glyph_count and not any(
        len(layout.glyph_boxes) == glyph_count and plausibility[id(layout)] for layout in layouts
    ):
        cut = _cut_ligatures(coverage, glyph_count)
        for layout in _find_layouts((components := find_components(cut)).boxes, glyph_count):
            yield _extract_crops(cut, components, layout, downscale_factor, max_resolution), False


def list_reading_orders(crops: Sequence[GlyphCrop]) -> dict[str, NDArray[np.int64]]:
    """Return the indices of a page's `crops` in each order of writing, starting with rows."""
    scales = np.array([[crop.downscale_factor] for crop in crops])
    centers = scales * [np.add(crop.offset, np.divide(crop.coverage.shape, 2)) for crop in crops]
    min_gap = 0.45 * np.median([crop.size for crop in crops])
    line_indices = []
    for positions in centers.T:
        ordered = np.sort(positions)
        line_starts = ordered[1:][np.diff(ordered) > min_gap]
        line_indices.append(np.searchsorted(line_starts, positions, "right"))
    (y, x), (rows, columns) = centers.T, line_indices
    return {
        "rows from the left": np.lexsort((x, rows)),
        "columns from the right": np.lexsort((y, -columns)),
        "columns from the left": np.lexsort((y, columns)),
        "rows from the right": np.lexsort((-x, rows)),
        "columns from the bottom left": np.lexsort((-y, columns)),
        "columns from the bottom right": np.lexsort((-y, -columns)),
        "rows from the bottom right": np.lexsort((-x, -rows)),
        "rows from the bottom left": np.lexsort((x, -rows)),
    }


def _extract_crops(
    coverage: GrayImage,
    components: ConnectedComponents,
    layout: _Layout,
    downscale_factor: int,
    max_resolution: int,
) -> list[GlyphCrop]:
    """Return each glyph's bounding box, with the components of other glyphs masked out."""
    crops = []
    for index, (top, left, bottom, right) in enumerate(layout.glyph_boxes):
        region = np.s_[top:bottom, left:right]
        mask = np.append(False, layout.glyph_indices == index)[components.labels[region]]
        crop = crop_glyph(coverage[region] * mask, downscale_factor, max_resolution)
        scale = downscale_factor / crop.downscale_factor
        height, width = (math.ceil(length * scale) + 2 for length in coverage.shape)
        offset = (int(top * scale), int(left * scale))
        crops.append(replace(crop, offset=offset, image_size=(height, width)))
    return [crops[index] for index in list_reading_orders(crops)["rows from the left"]]


def _find_layouts(boxes: Boxes, glyph_count: int) -> list[_Layout]:
    """Return the most compact layout in rows and that in columns, plausible if possible.

    Splitting at the widest gaps would fail, because they may lie inside glyphs (川, 八).
    """
    best_layouts = []
    for oriented_boxes in (boxes, boxes[:, [1, 0, 3, 2]]):
        # A page with more lines than this has longer ones in the other direction.
        line_counts = range(1, min(glyph_count, 2 * math.isqrt(glyph_count) + 2) + 1)
        groupings = (_group_components(oriented_boxes, count, glyph_count) for count in line_counts)
        layouts = [
            _Layout(indices, _merge_boxes(boxes, indices))
            for indices in groupings
            if indices is not None
        ]
        layouts.sort(
            key=lambda layout: (
                not _is_plausible_layout(layout),
                np.square(_compute_box_sizes(layout.glyph_boxes).max(1)).sum(),
            )
        )
        best_layouts += layouts[:1]
    return best_layouts


def _list_free_layouts(boxes: Boxes) -> Iterator[_Layout]:
    """Yield the layouts, in rows and in columns, that result from each plausible glyph size."""
    component_size = _compute_box_sizes(boxes).max()
    for oriented_boxes in (boxes, boxes[:, [1, 0, 3, 2]]):
        previous_counts = {1}
        for max_size in component_size * 1.08 ** np.arange(-1, 12):
            line_indices = merge_intervals(
                oriented_boxes[:, 0], oriented_boxes[:, 2], 1.15 * max_size
            )
            starts, stops = oriented_boxes[:, 1::2].T + line_indices * boxes.max() * 100
            glyph_indices = merge_intervals(starts, stops, max_size)
            if glyph_indices.max() + 1 not in previous_counts:
                previous_counts.add(glyph_indices.max() + 1)
                yield _Layout(glyph_indices, _merge_boxes(boxes, glyph_indices))


def _cut_ligatures(coverage: GrayImage, glyph_count: int) -> GrayImage:
    """Cut a line of joined glyphs where it has the least ink, near each multiple of the pitch."""
    extents = [np.flatnonzero(coverage.any(axis))[[0, -1]] for axis in (0, 1)]
    if np.ptp(extents[1]) > np.ptp(extents[0]):
        return _cut_ligatures(coverage.T, glyph_count).T
    cut, pitch = coverage.copy(), np.ptp(extents[0]) / glyph_count
    if 0.5 < pitch / max(int(np.ptp(extents[1])), 1) < 1.6:
        profile = ndimage.uniform_filter1d(coverage.sum(0), 3) / pitch
        for center in extents[0][0] + pitch * np.arange(1, glyph_count):
            distances = (np.arange(len(profile)) - center) / pitch
            cut[:, np.argmin(profile + distances**2)] = 0
    return cut


def _group_components(boxes: Boxes, row_count: int, glyph_count: int) -> GroupIndices | None:
    row_indices = partition_intervals(boxes[:, 0], boxes[:, 2], row_count)
    if row_indices is None:
        return None
    # Concatenating the rows with large gaps lets one partition handle rows of unequal length.
    x_offsets = row_indices * boxes.max() * 100
    return partition_intervals(boxes[:, 1] + x_offsets, boxes[:, 3] + x_offsets, glyph_count)


def _merge_boxes(boxes: Boxes, group_indices: GroupIndices) -> Boxes:
    """Return the bounding box of each group."""
    order = np.argsort(group_indices)
    first_indices = np.flatnonzero(np.diff(group_indices[order], prepend=-1))
    top_left = np.minimum.reduceat(boxes[order, :2], first_indices)
    bottom_right = np.maximum.reduceat(boxes[order, 2:], first_indices)
    return np.hstack([top_left, bottom_right])


def _compute_box_sizes(boxes: Boxes) -> NDArray[np.int64]:
    """Return the (height, width) of each box."""
    return boxes[:, 2:] - boxes[:, :2]


def _is_regular_layout(layout: _Layout) -> bool:
    """Return whether `layout` consists of nearly square glyphs, apart from punctuation."""
    sizes = _compute_box_sizes(layout.glyph_boxes).max(1)
    is_glyph = sizes > 0.4 * np.percentile(sizes, 75)
    glyphs = replace(layout, glyph_boxes=layout.glyph_boxes[is_glyph])
    return bool(
        is_glyph.mean() > 0.7
        and len(sizes) <= _MAX_GLYPH_COUNT
        and glyphs.aspect_error < _MAX_ASPECT_ERROR
        and _is_plausible_layout(glyphs)
    )


def _is_plausible_layout(layout: _Layout) -> bool:
    """Reject merged glyphs (the count is too low) and adjacent halves (it is too high)."""
    boxes = layout.glyph_boxes
    box_sizes = _compute_box_sizes(boxes)
    glyph_sizes = box_sizes.max(1)
    median_size = np.median(glyph_sizes)
    centers = (boxes[:, :2] + boxes[:, 2:]) / 2
    center_distances = np.abs(centers[:, None] - centers).max(2)[np.triu_indices(len(boxes), 1)]
    return bool(
        glyph_sizes.max() < 1.6 * median_size
        and glyph_sizes.min() > 0.25 * median_size
        and box_sizes.max(0).min() > 0.55 * median_size
        and center_distances.min() > 0.72 * median_size
    )
