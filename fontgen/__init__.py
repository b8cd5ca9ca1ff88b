"""Generate a complete, installable font from a few reference images of glyphs."""

import logging

from fontgen.api import batch, build, check, extend, make, replace
from fontgen.errors import FontgenError, InputError

__all__ = ["FontgenError", "InputError", "batch", "build", "check", "extend", "make", "replace"]

# Without a handler, `logging` prints warnings to stderr in applications that do not configure it.
logging.getLogger(__name__).addHandler(logging.NullHandler())
