"""Retrieval of references, and the compact model's attention to them."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from fontgen.charsets import get_charset
from fontgen.model.compact.model import CODEBOOK_REFERENCE_COUNT, Compact, CompactConfig
from fontgen.sources.face import Face
from fontgen.style.fit import AlignedReferences
from fontgen.style.retrieval import compute_descriptors, retrieve_references
from fontgen_weights import SOURCES_DIRECTORY

FACE = Face(SOURCES_DIRECTORY / "sans-regular.woff")
UNRELATED = "一二三口日田回国山川人入八大小天王工土十干千车飞马鸟门又丁七九了刀力乃万丈上下久及"


def render_sdfs(chars):
    return torch.from_numpy(np.stack([FACE.render_sdf(char) for char in chars]))[:, None]


def retrieve_chars(char, candidates, count, mask=None):
    queries, keys = (compute_descriptors(render_sdfs(text)) for text in (char, candidates))
    return [candidates[index] for index in retrieve_references(queries, keys, count, mask)[0]]


@pytest.mark.parametrize(("char", "expected"), [("河", "江何"), ("姓", "好性"), ("한", "하간")])
def test_retrieval_covers_both_components(char, expected):
    assert set(retrieve_chars(char, UNRELATED + expected, 2)) == set(expected)


def test_retrieval_repeats_allowed_references_rather_than_take_masked_ones():
    mask = torch.tensor([[False, True, False]])
    assert retrieve_chars("河", "河一江", 3, mask) == ["一"] * 3


@torch.no_grad()
def test_glyph_depends_on_its_retrieved_reference_beyond_the_codebook():
    torch.manual_seed(0)
    model = Compact(CompactConfig(width=8, blocks=1, codes=4, layout_width=8))
    for parameter in model.parameters():
        parameter.add_(0.1 * torch.randn_like(parameter))
    sdfs = render_sdfs(get_charset("gb2312-1")[::60])[None]
    flow = torch.zeros(1, sdfs.shape[1], 2, 32, 32)
    aligned = AlignedReferences(sdfs, sdfs, flow, sdfs, torch.eye(2, 3)[None], torch.zeros(1))
    style = model.encode_style(aligned)
    assert len(style.stroke_encoding.memory) == aligned.glyph_count > CODEBOOK_REFERENCE_COUNT

    rows = model.strokes.retrieve(sdfs[0], style.stroke_encoding)
    last_row = aligned.glyph_count - 1
    memory = style.stroke_encoding.memory.clone()
    memory[last_row] = 0
    changed = replace(style, stroke_encoding=replace(style.stroke_encoding, memory=memory))
    difference = model.generate(changed, sdfs[0]) - model.generate(style, sdfs[0])
    is_affected = difference.abs().amax((1, 2, 3)) > 0
    assert is_affected.any()
    assert is_affected.equal((rows == last_row).any(1))
