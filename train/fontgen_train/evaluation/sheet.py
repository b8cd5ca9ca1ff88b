"""The sample sheet: each face's target glyphs above those of the baseline and of each model."""

from collections import Counter

from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

from fontgen.cell import SDF_RESOLUTION
from fontgen.style.warp import to_coverage
from fontgen_train.evaluation.results import Evaluation, Sample

FONT_SIZE = 20
HEADING_HEIGHT, GAP = 32, 24
COLUMN_COUNT = 2


def draw_sheet(evaluation: Evaluation, faces: int = 2) -> Image.Image:
    """Return a grayscale image of the first `faces` faces of each split, at SDF resolution."""
    count_by_split: Counter[str] = Counter()
    panels = []
    for sample in evaluation.samples:
        count_by_split[sample.split] += 1
        if count_by_split[sample.split] <= faces:
            panels.append(_render_panel(sample))
    width = max((panel.width for panel in panels), default=0) + GAP
    height = max((panel.height for panel in panels), default=0) + GAP
    column_count, row_count = min(COLUMN_COUNT, len(panels)), -(-len(panels) // COLUMN_COUNT)
    sheet = Image.new("L", (column_count * width + GAP, row_count * height + GAP), 255)
    for index, panel in enumerate(panels):
        row, column = divmod(index, COLUMN_COUNT)
        sheet.paste(panel, (GAP + column * width, GAP + row * height))
    return sheet


def _render_panel(sample: Sample) -> Image.Image:
    """Render one face: references on gray, left of the targets, then a labeled row per model."""
    font = ImageFont.load_default(FONT_SIZE)
    references, target = _render_row(sample.references, background=225), _render_row(sample.target)
    label_widths = (round(font.getlength(name)) + GAP for name in sample.predictions)
    left = max(references.width, *label_widths)
    height = HEADING_HEIGHT + SDF_RESOLUTION * (1 + len(sample.predictions))
    panel = Image.new("L", (left + target.width, height), 255)
    canvas = ImageDraw.Draw(panel)
    canvas.text((0, 0), f"{sample.split}: {sample.title}", 0, font)
    panel.paste(references, (0, HEADING_HEIGHT))
    panel.paste(target, (left, HEADING_HEIGHT))
    for row, (name, prediction) in enumerate(sample.predictions.items(), 1):
        top = HEADING_HEIGHT + row * SDF_RESOLUTION
        panel.paste(_render_row(prediction), (left, top))
        canvas.text((left - GAP // 2, top + SDF_RESOLUTION // 2), name, 0, font, "rm")
    return panel


def _render_row(sdfs: Tensor, background: int = 255) -> Image.Image:
    coverage = to_coverage(sdfs[:, 0]).transpose(0, 1).flatten(1)
    return Image.fromarray((background * (1 - coverage)).round().byte().numpy())
