"""The generation pipeline that `make`, `extend`, `replace` and `batch` share.

    references -> recognized characters -> a source face for each character -> a style for each face
    source glyphs -> model -> signed distance fields -> repair -> outlines
    key glyphs -> reused components -> regularization -> reused terminals
    blank and stroke-weight checks -> kerning -> result

The workflows read the inputs before it and write the outputs after it. Importing it loads torch.
"""

import logging
from collections.abc import Mapping, Sequence

from fontgen.charsets import get_script
from fontgen.checks.stroke_weight import flag_weight_outliers
from fontgen.errors import format_char
from fontgen.font import Font
from fontgen.generation.glyph_generator import GlyphGenerator
from fontgen.generation.key_glyphs import read_key_glyphs, trace_key_glyphs
from fontgen.generation.notices import collect_notices
from fontgen.generation.reference_analysis import ReferenceAnalysis, compute_font_transform
from fontgen.generation.runner import ModelRunner
from fontgen.generation.source_selection import select_source
from fontgen.glyph import Glyph
from fontgen.job import Job
from fontgen.licences import AssetProvenance
from fontgen.outlines.outline import Outline
from fontgen.progress import ProgressCallback
from fontgen.references.load import Reference
from fontgen.refinement.stage import KeyGlyphs, OutlineStage
from fontgen.reporting.result import Result, partition_blank_glyphs
from fontgen.sources.face import Face
from fontgen.sources.font_set import SourceFontSet
from fontgen.sources.kerning import read_kerning
from fontgen.timing import StageTimer

logger = logging.getLogger(__name__)


def generate_glyphs(
    job: Job,
    references: Sequence[Reference],
    source_fonts: SourceFontSet,
    chars: str,
    *,
    runner: ModelRunner,
    timer: StageTimer,
    on_progress: ProgressCallback,
    traced_glyphs: Sequence[Glyph] = (),
    existing_chars: str = "",
    key_outlines: Mapping[str, Outline] | None = None,
) -> Result:
    """Generate `chars` in the style of `references`. The result's font also has `traced_glyphs`.

    Sources are selected as if `existing_chars` were generated too, so that the new glyphs match
    those that a font already has. `key_outlines` are the glyphs of a font that is being extended.
    Without them, the key glyphs are those of `job.ref_font`, or else the references, traced.
    """
    analysis = ReferenceAnalysis(references, source_fonts)
    chars_by_face = _select_sources(
        runner, analysis, source_fonts, chars, existing_chars, may_restyle=job.strength > 0
    )
    reference_font = Face(job.ref_font) if job.ref_font else None
    if key_outlines is not None:
        keys = KeyGlyphs(key_outlines)
    elif reference_font:
        keys = read_key_glyphs(reference_font, job, references, chars, source_fonts)
    else:
        keys = trace_key_glyphs(references, analysis.recognized_chars, traced_glyphs)
    chars_by_generator = _encode_styles(runner, analysis, keys, chars_by_face, job.strength)
    weights = _get_weights_provenance(runner, job.weights)
    sources, faces = _get_source_provenances(chars_by_face), list(chars_by_face)
    if reference_font and keys.may_be_copied:
        provenance = reference_font.get_provenance(map(get_script, keys.outlines))
        if provenance.sha256 not in {source.sha256 for source in sources}:
            sources, faces = [*sources, provenance], [*faces, reference_font]
    notices = collect_notices(faces, [weights, *sources] if weights else sources)
    timer.record_stage("encode style")

    generated_glyphs = _run_generators(runner, chars_by_generator, len(chars), on_progress)
    timer.record_stage("generate")

    glyphs, omitted_chars = _check_glyphs([*generated_glyphs, *traced_glyphs])
    kerning = _scale_source_kerning(chars_by_generator)
    timer.record_stage("check and kern")

    return Result(
        Font(job.info, glyphs, kerning=kerning).add_notices(notices),
        references=references,
        guesses=analysis.recognized_chars,
        sources=sources,
        weights=weights,
        left_out=omitted_chars,
        device=runner.device.type,
    )


def _select_sources(
    runner: ModelRunner,
    analysis: ReferenceAnalysis,
    source_fonts: SourceFontSet,
    chars: str,
    existing_chars: str,
    may_restyle: bool,
) -> dict[Face, str]:
    """Return the characters of `chars` that each source face supplies."""
    ranked_faces = analysis.rank_faces()
    logger.debug("References recognized as %s.", analysis.recognized_chars)
    logger.debug("Source ranking: %s.", ", ".join(face.name for face in ranked_faces))
    # The user's further sources are fallbacks for missing characters, not alternatives.
    alternatives = ranked_faces if source_fonts.is_bundled else ranked_faces[:1]
    if may_restyle:
        ranked_faces.insert(0, select_source(analysis, alternatives, runner.model))
    requested_chars, chars_by_face = set(chars), {}
    for face, assigned in source_fonts.assign_chars(chars + existing_chars, ranked_faces).items():
        if face_chars := "".join(c for c in dict.fromkeys(assigned) if c in requested_chars):
            chars_by_face[face] = face_chars
            role = "source" if face is ranked_faces[0] else "fallback source"
            logger.info("Selected %s %s for %d characters.", role, face.name, len(face_chars))
    return chars_by_face


def _encode_styles(
    runner: ModelRunner,
    analysis: ReferenceAnalysis,
    keys: KeyGlyphs,
    chars_by_face: Mapping[Face, str],
    strength: float,
) -> dict[GlyphGenerator, str]:
    """Fit each face to the references and encode its style. Return each generator's characters."""
    chars_by_generator = {}
    for face, face_chars in chars_by_face.items():
        references = analysis.align_references(face)
        stage = None
        if strength > 0:
            stage = OutlineStage(keys, face, compute_font_transform(references), face_chars)
        generator = runner.create_glyph_generator(face, references, strength, stage)
        chars_by_generator[generator] = face_chars
    return chars_by_generator


def _get_weights_provenance(runner: ModelRunner, location: str | None) -> AssetProvenance | None:
    if runner.weights is None:
        return None
    return AssetProvenance(location or "bundled", runner.sha256, runner.licences)


def _get_source_provenances(chars_by_face: Mapping[Face, str]) -> list[AssetProvenance]:
    return [
        face.get_provenance(get_script(char) for char in face_chars if not char.isspace())
        for face, face_chars in chars_by_face.items()
    ]


def _run_generators(
    runner: ModelRunner,
    chars_by_generator: Mapping[GlyphGenerator, str],
    total_count: int,
    on_progress: ProgressCallback,
) -> list[Glyph]:
    """Run inference, repair and tracing in batches, and report progress after each batch."""
    glyphs: list[Glyph] = []
    on_progress(0, total_count)
    for batch in runner.generate_batches(chars_by_generator):
        glyphs += batch
        on_progress(len(glyphs), total_count)
    return glyphs


def _check_glyphs(glyphs: Sequence[Glyph]) -> tuple[list[Glyph], dict[str, str]]:
    """Return the usable glyphs in code point order, and the reason for each omitted character."""
    usable, omitted_chars = partition_blank_glyphs(sorted(glyphs, key=lambda glyph: glyph.char))
    for char, reason in omitted_chars.items():
        logger.info("Omitted %s: it %s.", format_char(char), reason)
    return flag_weight_outliers(usable), omitted_chars


def _scale_source_kerning(
    chars_by_generator: Mapping[GlyphGenerator, str],
) -> dict[tuple[str, str], int]:
    """Return the sources' kerning in font units, scaled by the horizontal scale of each fit."""
    return {
        pair: round(value * generator.font_transform.xx)
        for generator, face_chars in chars_by_generator.items()
        for pair, value in read_kerning(generator.face.path, face_chars).items()
    }
