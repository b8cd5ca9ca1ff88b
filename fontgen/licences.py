"""Identifies licences, and holds the notices that a font owes to its sources.

A generated font's licence follows SIL's interpretation of the OFL.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

OFL = "OFL-1.1"
APACHE = "Apache-2.0"
UNSTATED = "unstated"
OFL_NOTICE = "This Font Software is licensed under the SIL Open Font License, Version 1.1."
OFL_URL = "https://openfontlicense.org"

_OFL_NAME = r"(?:Open Font Licen[sc]e|\bOFL\b|openfontlicense)"
_OFL_NEGATION_PATTERN = re.compile(
    r"(?:\b(?:not|never|non|no longer|neither|nor)|n['’]t)[ -]"
    r"(?:(?:be|been|an?|the|to|by|of|under|terms|subject|available|SIL|\w+ed) )*"
    rf"{_OFL_NAME}|{_OFL_NAME}[^.;]{{0,20}}(?:not|n['’]t|no longer) appl",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class AssetProvenance:
    """The identity and licences of a source face or of model weights."""

    name: str
    sha256: str
    licences: tuple[str, ...]
    """Short names, such as `OFL-1.1`. For weights, those of all their training data."""
    scripts: tuple[str, ...] = ()
    """For a source, the scripts for which it supplied glyphs."""


@dataclass(frozen=True)
class Notices:
    """The texts that must accompany some glyphs. The fields are named as those of `FontInfo`."""

    copyright: tuple[str, ...] = ()
    licence: tuple[str, ...] = ()
    licence_url: tuple[str, ...] = ()
    """A font has one URL: the first of these, unless it has its own."""

    @classmethod
    def from_texts(cls, copyright: str = "", licence: str = "", licence_url: str = "") -> Self:
        """Return the notices of one font. Each line of `copyright` is a notice."""
        # XML parsers normalize line endings, after which a notice must still be recognized.
        licence = "\n".join(licence.strip().splitlines())
        fields = (copyright.splitlines(), [licence], [licence_url])
        return cls(*(tuple(filter(None, map(str.strip, texts))) for texts in fields))

    @classmethod
    def from_dict(cls, texts_by_field: Mapping[str, Sequence[str]]) -> Self:
        return cls(*(tuple(texts_by_field.get(name, ())) for name in vars(cls())))

    @classmethod
    def combine(cls, all_notices: Iterable["Notices"]) -> Self:
        """Return the union of `all_notices`, in order of first occurrence."""
        columns = zip(*(vars(notices).values() for notices in all_notices), strict=True)
        return cls(*(tuple(dict.fromkeys(sum(column, ()))) for column in columns))

    def to_dict(self) -> dict[str, list[str]]:
        return {name: list(texts) for name, texts in vars(self).items()}

    def add_to(self, texts: Mapping[str, str]) -> dict[str, str]:
        """Return `texts`, by field name, with the notices that they lack."""
        return {
            "copyright": append_notices(texts["copyright"], self.copyright),
            "licence": append_notices(texts["licence"], self.licence),
            "licence_url": texts["licence_url"] or next(iter(self.licence_url), ""),
        }

    def remove_from(self, texts: Mapping[str, str]) -> dict[str, str]:
        """Return `texts`, by field name, without the notices. The inverse of `add_to`."""
        own_texts = {}
        for name, notices in vars(self).items():
            text = _normalize_lines(texts[name])
            for notice in sorted(notices, key=len, reverse=True):
                text = text.replace(_normalize_lines(notice), "\n")
            own_texts[name] = text[1:-1]
        return own_texts


def identify_licence(notice: str, url: str = "") -> str:
    """Return a short name for the licence that a name table gives as `notice` and `url`."""
    text = " ".join(f"{notice} {url}".split())
    if negation := _OFL_NEGATION_PATTERN.search(text):
        # The short name must include the negation, since it may be identified again.
        return text[max(0, negation.end() - 80) :][:80]
    if re.search(_OFL_NAME, text, re.IGNORECASE):
        return OFL
    if re.search(r"Apache Licen[sc]e|apache\.org/licenses", text, re.IGNORECASE):
        return APACHE
    return text[:80] or UNSTATED


def disclaims_ofl(text: str) -> bool:
    """Return whether `text` says that the OFL does not apply."""
    return bool(_OFL_NEGATION_PATTERN.search(" ".join(text.split())))


def requires_ofl(licences: Iterable[str]) -> bool:
    """OFL FAQ 1.25: a font is derivative if OFL fonts were in a model's input or training data."""
    return any(identify_licence(licence) == OFL for licence in licences)


def format_licence_summary(sources: Iterable[str], weights: Iterable[str]) -> str:
    """Return one line on the font's licence, given the licence names of `sources` and `weights`."""
    sources, weights = set(sources), set(weights)
    licences_by_asset = {"sources": sources, "weights": weights}
    ofl_assets = [asset for asset, licences in licences_by_asset.items() if requires_ofl(licences)]
    if ofl_assets:
        assets = " and ".join(ofl_assets)
        return f"Licence: this font must stay under the OFL, which covers its {assets}."
    return (
        "Licence: no OFL font is among the sources or behind the weights; their own terms apply "
        f"({'; '.join(sorted(sources | weights)) or UNSTATED})."
    )


def append_notices(text: str | None, notices: Iterable[str]) -> str:
    """Return `text` followed by the `notices` that it does not contain yet, one per line."""
    text = text or ""
    for notice in filter(None, notices):
        # Only a complete sentence counts as part of a line: "© Ada" is not in "© Ada Fonts".
        if not (
            _normalize_lines(notice) in _normalize_lines(text)
            or (notice.endswith(".") and notice in text)
        ):
            text = f"{text}\n{notice}" if text else notice
    return text


def _normalize_lines(text: str) -> str:
    """Return `text` with a line feed before and after each line, so that whole lines match."""
    return "\n".join(["", *map(str.strip, text.splitlines()), ""])
