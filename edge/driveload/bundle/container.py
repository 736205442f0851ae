"""The flat file under a bundle: a header, a table of aligned sections, a manifest and typed arrays.

All of it is little-endian. docs/formats.md has the layout.
"""

import json
import math
import struct
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

MAGIC = b"DRIVELM\0"
VERSION = 1
ALIGNMENT = 64
MAX_SECTIONS = 4096
MAX_MANIFEST_BYTES = 4 << 20
MAX_DEPTH = 16
TYPES = ("i1", "u1", "i2", "i4", "i8", "f4", "f8")

_HEADER = struct.Struct("<8sIIQI4x")  # magic, version, checksum of all that follows it, file size, sections
_CHECKED_FROM = 16
SPARE_BYTE = _HEADER.size - 1  # its position
_SECTION = struct.Struct("<64s2sH4I4xQ")  # name, type, dimensions, shape, offset
_MANIFEST = "manifest"

Arrays = Mapping[str, NDArray[Any]]


def pack(manifest: Mapping[str, Any], arrays: Arrays) -> bytes:
    text = json.dumps(manifest, sort_keys=True, allow_nan=False).encode()
    sections = {_MANIFEST: np.frombuffer(text, np.uint8), **arrays}
    content = bytearray(_HEADER.size + _SECTION.size * len(sections))
    for position, (name, array) in enumerate(sections.items()):
        kind = array.dtype.str[1:]
        if kind not in TYPES or array.ndim > 4 or len(name.encode()) > 64:
            raise ValueError(f"array '{name}' does not fit a section")
        content += bytes(-len(content) % ALIGNMENT)
        shape = (*array.shape, 0, 0, 0, 0)[:4]
        entry = name.encode(), kind.encode(), array.ndim, *shape, len(content)
        _SECTION.pack_into(content, _HEADER.size + _SECTION.size * position, *entry)
        content += array.astype(f"<{kind}").tobytes()
    _HEADER.pack_into(content, 0, MAGIC, VERSION, 0, len(content), len(sections))
    _HEADER.pack_into(content, 0, MAGIC, VERSION, checksum(memoryview(content)), len(content), len(sections))
    return bytes(content)


def checksum(content: memoryview) -> int:
    return zlib.crc32(content[_CHECKED_FROM:])


def unpack(content: memoryview) -> tuple[Any, Arrays]:
    """The manifest, and arrays that are views of `content`. Raises ValueError with the cause."""
    if len(content) < _HEADER.size or content[: len(MAGIC)] != MAGIC:
        raise ValueError("it does not start as a bundle does")
    _, version, stated_checksum, size, count = _HEADER.unpack_from(content)
    if version != VERSION:
        raise ValueError(f"its format is version {version} and this driveload reads {VERSION}; upgrade driveload")
    if size != len(content):
        raise ValueError(f"it has {len(content)} of its {size} bytes; copy it again")
    if stated_checksum != checksum(content):
        raise ValueError("its checksum is wrong; copy it again")
    table_end = _HEADER.size + _SECTION.size * count
    if count > MAX_SECTIONS or table_end > size:
        raise ValueError("its table of sections does not fit")
    arrays = dict(_section(content, *entry) for entry in _SECTION.iter_unpack(content[_HEADER.size : table_end]))
    if sum(array.nbytes for array in arrays.values()) > size:  # or a small file could be a great deal to check
        raise ValueError("its sections overlap")
    text = arrays.pop(_MANIFEST, None)
    if text is None or text.nbytes > MAX_MANIFEST_BYTES:
        raise ValueError("its manifest is missing or too large")
    manifest = json.loads(text.tobytes())
    _check_plain(manifest, MAX_DEPTH)
    return manifest, arrays


def _check_plain(value: Any, depth: int) -> None:
    """Parts of the manifest are sent to clients, so they must be fit to be written as JSON again."""
    if depth < 0 or (isinstance(value, float) and not math.isfinite(value)):
        raise ValueError(f"its manifest is nested over {MAX_DEPTH} deep, or has a number that is not finite")
    if isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            if depth < 1 or type(member) not in (int, str):  # which nearly all are
                _check_plain(member, depth - 1)


def _section(content: memoryview, raw_name: bytes, raw_kind: bytes, ndim: int, *rest: int) -> tuple[str, NDArray[Any]]:
    name, kind = raw_name.rstrip(b"\0").decode(), raw_kind.decode()
    shape, offset = rest[:4][:ndim], rest[4]
    items = math.prod(shape)
    if kind not in TYPES or ndim > 4 or offset % ALIGNMENT or offset + items * int(kind[1]) > len(content):
        raise ValueError(f"section '{name}' does not fit")
    return name, np.frombuffer(content, f"<{kind}", items, offset).reshape(shape)
