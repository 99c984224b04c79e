"""Named arrays in one file, which loads with a single read and no copy.

The file is a line with the CRC-32 of all that follows, a line of JSON, and the arrays' bytes.
NPZ would do the same job, but takes several times as long to open.
"""

from __future__ import annotations

import json
import math
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

ALIGNMENT = 64
_FIRST_LINE_BYTES = 64


def pack_arrays(arrays: Mapping[str, np.ndarray], notes: Mapping[str, Any]) -> bytes:
    """Return the file's bytes. `notes` are kept beside the arrays."""
    table, blocks, offset = {}, [], 0
    for name, value in arrays.items():
        array = np.asarray(value)
        table[name] = {"dtype": array.dtype.str, "shape": array.shape, "offset": offset}
        blocks.append(_padded(array.tobytes()))
        offset += len(blocks[-1])
    header = _padded(json.dumps({"notes": notes, "arrays": table}).encode() + b"\n")
    body = b"".join([header, *blocks])
    return _first_line(body, len(header)) + body


def load_arrays(file: Path) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """Return the arrays and the notes. Raise ValueError if any byte of them has changed."""
    data = np.fromfile(file, np.uint8)
    first_line, body = data[:_FIRST_LINE_BYTES].tobytes(), data[_FIRST_LINE_BYTES:]
    header_size = int(first_line.rstrip().rpartition(b" ")[2])
    if first_line != _first_line(body.data, header_size):
        raise ValueError("its checksum is wrong")
    header, body = json.loads(body[:header_size].tobytes()), body[header_size:]
    arrays = {}
    for name, entry in header["arrays"].items():
        count = math.prod(entry["shape"])
        flat = np.frombuffer(body.data, entry["dtype"], count, entry["offset"])
        arrays[name] = flat.reshape(entry["shape"])
    return arrays, header["notes"]


def _first_line(body: bytes | memoryview, header_size: int) -> bytes:
    checksum = zlib.crc32(body, header_size)
    return f"ipoly arrays {checksum} {header_size}".ljust(_FIRST_LINE_BYTES - 1).encode() + b"\n"


def _padded(data: bytes) -> bytes:
    return data + b" " * (-len(data) % ALIGNMENT)
