"""Collecting the copyright and licence notices that generated glyphs owe to their sources."""

import logging
from collections.abc import Iterable, Sequence

from fontgen.licences import OFL_NOTICE, OFL_URL, AssetProvenance, Notices, requires_ofl
from fontgen.sources.face import Face

logger = logging.getLogger(__name__)

MAX_LICENCE_LENGTH = 8_000
"""In characters, per source. The full OFL fits, and so do two sources' texts in one name table."""


def collect_notices(faces: Sequence[Face], assets: Iterable[AssetProvenance] = ()) -> Notices:
    """Return the notices of `faces`, and the OFL's if any of `assets` requires it."""
    notices = Notices.combine(
        Notices.from_texts(face.copyright, _format_licence_notice(face), face.licence_url)
        for face in faces
    )
    if not requires_ofl(licence for asset in assets for licence in asset.licences):
        return notices
    ofl_notices = Notices(licence=() if requires_ofl(notices.licence) else (OFL_NOTICE,))
    return Notices.combine([Notices(licence_url=(OFL_URL,)), notices, ofl_notices])


def _format_licence_notice(face: Face) -> str:
    if len(face.licence) <= MAX_LICENCE_LENGTH:
        return face.licence
    logger.warning("Truncated the licence of %s to %d characters.", face.name, MAX_LICENCE_LENGTH)
    return f"{face.licence[:MAX_LICENCE_LENGTH]}… The whole text is in the font {face.name}."
