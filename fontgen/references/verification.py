"""Verification of drawings against their characters, which settles their order and orientation.

Similarities are converted to log-scaled scores, so that one margin serves printed glyphs, where
0.9 is clearly better than 0.8, and running script, where 0.5 is not clearly better than 0.4.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from fontgen.charsets import get_script
from fontgen.errors import InputError, format_char
from fontgen.glyph import Finding
from fontgen.images.placement import ORIENTATION_COUNT, orient_crop
from fontgen.images.segmentation import list_reading_orders
from fontgen.references.drawing import Drawing
from fontgen.references.matching import CharMatcher, Comparison

_CONCLUSIVE_SIMILARITY = 0.85
_ROTATION_MARGIN = 0.45
"""The gain in score for which one drawing is rotated unlike the others."""
_REASSIGNMENT_MARGIN = 0.17
"""The gain in score, per drawing, for which drawings exchange their characters."""
_READING_ORDER_MARGIN = 0.07
_MAX_SIMILARITY_DEFICIT = 0.36
"""Running script resembles another character by up to about this much more than its own."""
_CORRECTIONS = ("rotated it 90° counterclockwise", "rotated it 180°", "rotated it 90° clockwise")


@dataclass(frozen=True)
class _Solution:
    score: float
    char_indices: NDArray[np.int64]
    orientations: NDArray[np.int64]
    reading_order: str | None


def verify_drawings(
    drawings: Sequence[Drawing], matcher: CharMatcher, may_reject: bool = True
) -> list[Drawing]:
    """Return `drawings` upright and with the right characters, with notes on each correction.

    A doubtful match gets a finding. If `may_reject`, a drawing that is clearly of a character that
    was not specified raises `InputError`.
    """
    chars = [drawing.char or "" for drawing in drawings]
    is_verifiable = np.array([matcher.can_verify(char) for char in chars])
    coverages = [drawing.crop.coverage for drawing in drawings]
    comparison = matcher.compare(coverages, chars)
    upright = np.where(
        is_verifiable, comparison.similarities[0].diagonal(), comparison.best_similarities[0] + 0.2
    )
    if upright.min() < _CONCLUSIVE_SIMILARITY:
        orientation_count = ORIENTATION_COUNT if upright.mean() < 0.7 else 4
        comparison = matcher.compare(coverages, chars, orientation_count)
    solution = _find_solution(drawings, comparison, is_verifiable)

    verified = []
    for index, drawing in enumerate(drawings):
        char_index, orientation = solution.char_indices[index], int(solution.orientations[index])
        if orientation:
            correction = _CORRECTIONS[orientation - 1] if orientation < 4 else "mirrored it"
            drawing = replace(drawing, crop=orient_crop(drawing.crop, orientation))
            drawing = drawing.add_note(f"{drawing.page_name or drawing.name}: {correction}.")
        if chars[char_index] != chars[index]:
            drawing = replace(drawing, char=chars[char_index]).add_note(
                f"{drawing.page_name}: read it in {solution.reading_order}."
                if solution.reading_order
                else f"{drawing.name} shows {format_char(chars[char_index])}, not "
                f"{format_char(chars[index])}, and is used as that."
            )
        if comparison.best_similarities[orientation, index] > 0.6:
            drawing = replace(
                drawing, recognized_char=str(comparison.best_chars[orientation, index])
            )
        if is_verifiable[char_index]:
            drawing = _check_match(
                drawing, comparison, chars, (orientation, index, char_index), may_reject
            )
        elif drawing.char and drawing.char.isalnum():
            drawing = drawing.add_note(
                f"{drawing.name} is not verified: no source has {format_char(drawing.char)}."
            )
        verified.append(drawing)
    return verified


def _compute_scores(similarities: NDArray) -> NDArray:
    return -np.log(1.1 - similarities)


def _find_solution(
    drawings: Sequence[Drawing], comparison: Comparison, is_verifiable: NDArray[np.bool_]
) -> _Solution:
    """Return the best assignment, over the orientations that all drawings could have in common."""
    count, indices = len(drawings), np.arange(len(drawings))
    scores = _compute_scores(comparison.similarities)
    # An unnamed drawing keeps its index. It is weak evidence, since a rotated 三 is a good 川.
    unnamed = np.flatnonzero([not drawing.char for drawing in drawings])
    scores[:, unnamed] = scores[:, :, unnamed] = -100
    best_similarities = comparison.best_similarities[:, unnamed]
    scores[:, unnamed, unnamed] = _compute_scores(best_similarities.clip(0.56, 0.75))
    # Many letters are nearly symmetric.
    is_letter = np.array([get_script(drawing.char or " ") == "latin" for drawing in drawings])
    margins = _ROTATION_MARGIN * (1 + is_letter)
    is_single_page = drawings[0].page_name and len({item.page_name for item in drawings}) == 1

    solutions = []
    for common in range(len(scores)):
        is_other = np.arange(len(scores)) != common
        penalties = np.outer(is_other * (1 + (np.arange(len(scores)) >= 4)), margins)
        adjusted = scores - penalties[:, None] * (100 if is_single_page else 1)
        matrix = adjusted.max(0)
        char_indices, reading_order = _assign_chars(matrix, _list_orders(drawings), is_verifiable)
        orientations = adjusted.argmax(0)[indices, char_indices]
        penalty = ((common > 0) + (common >= 4)) * (
            0.08 + 0.37 * (1 + is_letter.mean() / 2) / count
        )
        score = matrix[indices, char_indices].mean() - penalty
        solutions.append(_Solution(score, char_indices, orientations, reading_order))
    return max(solutions, key=lambda solution: solution.score)


def _list_orders(drawings: Sequence[Drawing]) -> dict[str, NDArray[np.int64]]:
    """Return the character index of each drawing, for each order in which the pages may be read."""
    if not all(drawing.page_name and drawing.char for drawing in drawings):
        return {}
    orders: dict[str, list[int]] = {}
    for page_name in dict.fromkeys(drawing.page_name for drawing in drawings):
        indices = np.flatnonzero([drawing.page_name == page_name for drawing in drawings])
        for name, order in list_reading_orders(
            [drawings[i].crop for i in indices.tolist()]
        ).items():
            orders.setdefault(name, []).extend(indices[order])
    return {name: np.argsort(order) for name, order in orders.items()}


def _assign_chars(
    scores: NDArray, orders: dict[str, NDArray[np.int64]], is_verifiable: NDArray[np.bool_]
) -> tuple[NDArray[np.int64], str | None]:
    """Return each drawing's character index, and the reading order if one accounts for them."""
    indices = np.arange(len(scores))
    order, order_name = indices, None
    min_score = scores.diagonal().mean() + _READING_ORDER_MARGIN
    for name, candidate in orders.items():
        if (score := scores[indices, candidate].mean()) > min_score:
            order, order_name, min_score = candidate, name, score + 1e-6
    biased = scores.copy()
    biased[indices, order] += _REASSIGNMENT_MARGIN * (2 - is_verifiable[order])
    if np.array_equal(biased.argmax(1), order):
        return order, order_name
    from scipy.optimize import linear_sum_assignment

    assignment = linear_sum_assignment(biased, maximize=True)[1]
    return assignment, order_name if np.array_equal(assignment, order) else None


def _check_match(
    drawing: Drawing,
    comparison: Comparison,
    chars: Sequence[str],
    selection: tuple[int, int, int],
    may_reject: bool,
) -> Drawing:
    """`selection` is the (orientation, drawing index, character index) in `comparison`."""
    orientation, index, char_index = selection
    similarity, char = float(comparison.similarities[selection]), chars[char_index]
    best_char = str(comparison.best_chars[orientation, index])
    best_similarity = float(comparison.best_similarities[orientation, index])
    deficit = best_similarity - similarity
    is_letter = get_script(char) == "latin"
    if may_reject and not is_letter and best_similarity > 0.72 and deficit > 0.55:
        raise InputError(
            f"{drawing.name} is given as {format_char(char)}, but shows {format_char(best_char)}. "
            "Correct --ref-text or the file name."
        )
    # Letters have variant forms, such as a and ɑ, and kana have small forms of the same shape.
    max_deficit = _MAX_SIMILARITY_DEFICIT + 0.1 * is_letter
    if best_similarity > 0.75 and not is_letter:
        max_deficit = 0.06 if best_char in chars else 0.13
    severity = deficit / max_deficit
    doubt = (
        f"resembles {format_char(best_char)} more than"
        if best_similarity > 0.6
        else "does not resemble"
    )
    rotated_scores = _compute_scores(comparison.similarities[:4, index, char_index])
    rotation_gain = rotated_scores.max() - _compute_scores(np.array(similarity))
    if severity < 1 and not is_letter:
        severity, doubt = float(rotation_gain / (0.65 * _ROTATION_MARGIN)), "may be a rotated"
    if severity < 1:
        return drawing
    detail = f"{drawing.name} {doubt} {format_char(char)}"
    finding = Finding("reference-mismatch", detail, severity)
    return replace(drawing, findings=(*drawing.findings, finding)).add_note(f"{detail}.")
