"""Restyling of one source face: converts batches of characters to checked and traced glyphs."""

from dataclasses import replace
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from fontgen.cell import FIELD_TO_FONT, SDF, UNITS_PER_PIXEL
from fontgen.checks.strokes import DEFECT_DESCRIPTIONS, detect_stroke_defects
from fontgen.generation.hairlines import count_gaps, is_hairline, thicken_hairlines
from fontgen.generation.inference import encode_references, get_model_device, run_inference
from fontgen.generation.reference_analysis import compute_font_transform
from fontgen.generation.repair import repair_glyph
from fontgen.generation.simplification import select_simplification_factor
from fontgen.generation.spacing import Spacing, compute_spacing, copy_unstyled_glyph
from fontgen.glyph import Finding, Glyph
from fontgen.model.interface import Model
from fontgen.names import get_glyph_name
from fontgen.outlines.trace import trace_or_empty
from fontgen.progress import ProgressCallback, ignore_progress
from fontgen.refinement.stage import OutlineStage
from fontgen.sources.face import Face
from fontgen.style.fit import AlignedReferences
from fontgen.style.structure import ReferenceStructure
from fontgen.style.warp import embolden_sdf


class GlyphGenerator:
    """Generates the glyphs of `face` in the style of `references`. Thread-safe.

    Without a `model`, a glyph is the fitted source.
    """

    def __init__(
        self,
        model: Model | None,
        face: Face,
        references: AlignedReferences,
        strength: float,
        outline_stage: OutlineStage | None = None,
        on_tuning_progress: ProgressCallback = ignore_progress,
    ) -> None:
        self._outline_stage = outline_stage
        self._model, self.face, self._strength = model, face, strength
        self.font_transform = compute_font_transform(references)
        self._stroke_offset = references.stroke_offset.item()
        self._simplification_factor = select_simplification_factor(references.references[0])
        self._structure = ReferenceStructure(references)
        self._style = (
            None if model is None else encode_references(model, references, on_tuning_progress)
        )

    def generate_batch(self, chars: str) -> list[Glyph]:
        """Return a glyph for each character. A glyph that failed has an empty outline."""
        glyphs = {char: copy_unstyled_glyph(self.face, char) for char in chars}
        styled_chars = [char for char, glyph in glyphs.items() if glyph is None]
        if styled_chars:
            offset_units = self._stroke_offset * UNITS_PER_PIXEL
            spacings = [
                compute_spacing(self.face, char, self.font_transform, offset_units)
                for char in styled_chars
            ]
            sources = [
                self.face.render_sdf(char, spacing.canvas_transform.transform(spacing.placement))
                for char, spacing in zip(styled_chars, spacings, strict=True)
            ]
            full_width_mask = torch.tensor([spacing.is_full_width for spacing in spacings])
            batch = self._predict_sdfs(
                torch.from_numpy(np.stack(sources))[:, None], full_width_mask
            )
            for char, spacing, sdfs in zip(styled_chars, spacings, batch.numpy(), strict=True):
                glyphs[char] = self._build_glyph(char, spacing, sdfs)
        return [glyph for glyph in glyphs.values() if glyph]

    @torch.inference_mode()
    def _predict_sdfs(self, sources: Tensor, full_width_mask: Tensor) -> Tensor:
        """Return three channels: the prediction, the guide, and the guide without stroke offset."""
        if self._model is None:
            prediction = guide = embolden_sdf(sources, self._stroke_offset)
        else:
            affine_source = embolden_sdf(
                sources.to(get_model_device(self._model)), self._stroke_offset
            )
            prediction, guide = run_inference(
                self._model, self._style, affine_source, full_width_mask, self._strength
            )
        return torch.cat([prediction, guide, embolden_sdf(guide, -self._stroke_offset)], 1).cpu()

    def _build_glyph(self, char: str, spacing: Spacing, sdfs: SDF) -> Glyph:
        """Repair, trace and refine one glyph. `sdfs` holds the channels of `_predict_sdfs`."""
        prediction, guide, source = sdfs
        if has_hairlines := is_hairline(prediction):
            prediction = thicken_hairlines(prediction, source)
        findings, is_repaired = detect_stroke_defects(prediction, source).findings, False
        if findings:
            source = self._structure.overrule_source(source, prediction)
            prediction, findings, is_repaired = repair_glyph(prediction, guide, source)
        to_font = spacing.canvas_transform.inverse().transform(FIELD_TO_FONT)
        outline = trace_or_empty(
            prediction,
            to_font,
            self._simplification_factor,
            glyph_name=get_glyph_name(char),
            detects_lines=not self._outline_stage or self._outline_stage.has_lines(char),
        )
        defects = detect_stroke_defects(prediction, source).coordinates if findings else ()
        if has_hairlines and not findings and (gap_count := count_gaps(prediction, source)):
            findings = (Finding("broken-stroke", DEFECT_DESCRIPTIONS["broken-stroke"], gap_count),)
        origin: Literal["retried", "generated"] = "retried" if is_repaired else "generated"
        glyph = Glyph(char, outline, spacing.advance, origin, findings)
        if self._outline_stage:
            defect_points = [complex(*to_font.transformPoint((x, y))) for y, x in defects]
            glyph = self._outline_stage.refine_glyph(glyph, defect_points)
        if glyph.composition:
            return glyph
        return replace(glyph, outline=spacing.restore_heights(glyph.outline))
