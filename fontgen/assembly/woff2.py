"""Wraps a compiled TTF or OTF in a WOFF2 container.

fontTools decodes every glyph for the glyf transform, and always uses Brotli quality 11. This
writer skips the transform and uses a lower quality, which trades file size for time.
benchmarks/writers.py measures both.
"""

import io
import struct

import brotli
from fontTools.ttLib.sfnt import SFNTReader
from fontTools.ttLib.woff2 import packBase128, woff2KnownTags

_BROTLI_QUALITY = 9
_NULL_TRANSFORM_FLAGS = 0xC0
"""For glyf and loca only: the other tables are untransformed by default."""
_ARBITRARY_TAG_INDEX = 0x3F
_LOSSLESS_TRANSFORM_BIT = 11
"""In head.flags. Section 5 of the WOFF2 specification requires it."""
_HEADER = struct.Struct(">4s4sIHHII24x")


def compile_woff2(sfnt_data: bytes) -> bytes:
    reader = SFNTReader(io.BytesIO(sfnt_data))
    # Decoders expect loca immediately after glyf.
    tags = sorted(reader.keys(), key=lambda tag: ("glyf", 1) if tag == "loca" else (tag, 0))
    tables = {tag: reader[tag] for tag in tags}
    tables["head"] = _set_lossless_transform_flag(tables["head"])
    directory = b"".join(_encode_tag(tag) + packBase128(len(data)) for tag, data in tables.items())
    stream = brotli.compress(b"".join(tables.values()), brotli.MODE_FONT, _BROTLI_QUALITY, lgwin=24)
    body = directory + stream
    body += b"\0" * (-len(body) % 4)
    flavor, file_size = sfnt_data[:4], _HEADER.size + len(body)
    header = _HEADER.pack(b"wOF2", flavor, file_size, len(tables), 0, len(sfnt_data), len(stream))
    return header + body


def _set_lossless_transform_flag(head: bytes) -> bytes:
    """Decoders recompute the checksums, so they are not updated."""
    flags = int.from_bytes(head[16:18]) | 1 << _LOSSLESS_TRANSFORM_BIT
    return head[:16] + flags.to_bytes(2) + head[18:]


def _encode_tag(tag: str) -> bytes:
    """Return the flags byte of a table directory entry, followed by `tag` if it has no index."""
    if tag not in woff2KnownTags:
        return bytes([_ARBITRARY_TAG_INDEX]) + tag.encode()
    transform_flags = _NULL_TRANSFORM_FLAGS if tag in ("glyf", "loca") else 0
    return bytes([woff2KnownTags.index(tag) | transform_flags])
