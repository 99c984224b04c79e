"""PLY: text or binary in either byte order, with faces of any mix of sizes.

trimesh refuses binary files that mix face sizes, as Blender writes them, and importing it takes
longer than all the rest of recognising a cloud.
"""

from __future__ import annotations

import struct
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from ipoly_ros.errors import InputError
from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.io.formats.numbers import read_numbers
from ipoly_ros.io.formats.polygons import triangulate
from ipoly_ros.io.reading import Geometry, check_counts, header_lines

_TYPE_NAMES = {
    "b": "char int8",
    "B": "uchar uint8",
    "h": "short int16",
    "H": "ushort uint16",
    "i": "int int32",
    "I": "uint uint32",
    "q": "int64",
    "Q": "uint64",
    "f": "float float32",
    "d": "double float64",
}
_TYPES = {name: code for code, names in _TYPE_NAMES.items() for name in names.split()}
_BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}


class _Property(NamedTuple):
    """A number, or with `size_type` a list of them. Types are `struct` codes."""

    name: str
    type: str
    size_type: str | None


@dataclass
class _Element:
    """A table. Once read, a list's `values` run through all the rows, parted by its `sizes`."""

    name: str
    count: int
    properties: list[_Property] = field(default_factory=list)
    values: dict[str, np.ndarray] = field(default_factory=dict)
    sizes: dict[str, np.ndarray] = field(default_factory=dict)


def read_ply(file: Path) -> Geometry:
    """Return a mesh or a cloud."""
    with file.open("rb") as stream:
        is_text, elements = _read_header(stream)
        body = stream.read()
    if not is_text:
        return _read_body(elements, body, padding=b"\0")
    try:
        # Parsed text is a binary body in which every type is double.
        return _read_body(elements, read_numbers(body).tobytes())
    except InputError:
        lines = [line for line in body.splitlines() if line.strip()]
        if len(lines) != sum(element.count for element in elements):
            raise
    return _read_body(elements, _listed_values(elements, iter(lines)).tobytes())


def _listed_values(elements: list[_Element], lines: Iterator[bytes]) -> np.ndarray:
    """Return the values that the header lists, of a text that has one row to a line."""
    kept: list[bytes] = []
    for element in elements:
        for line in islice(lines, element.count):
            words, length = line.split(), 0
            for each in element.properties:
                length += 1 + (int(words[length]) if each.size_type and length < len(words) else 0)
            if len(words) < length:
                raise InputError(f"a {element.name} row is cut short: {line[:60]!r}")
            kept.append(b" ".join(words[:length]))
    return read_numbers(b" ".join(kept))


def _read_body(elements: list[_Element], body: bytes, padding: bytes = b"") -> Geometry:
    offset = 0
    for element in elements:
        offset = _read_element(element, body, offset)
    if body[offset:].strip() and body[offset:].strip(padding):
        raise InputError("the file holds more data than its header states")
    return _geometry({element.name: element for element in elements})


def write_ply(file: Path, mesh: Mesh) -> None:
    """Write a mesh or a cloud in binary, with no loss of precision."""
    faces = np.empty(len(mesh.triangles), [("size", "u1"), ("corners", "<i4", 3)])
    faces["size"], faces["corners"] = 3, mesh.triangles
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(mesh.vertices)}"]
    header += [f"property double {axis}" for axis in "xyz"]
    header += [f"element face {len(faces)}", "property list uchar int vertex_indices"]
    body = mesh.vertices.astype("<f8").tobytes() + faces.tobytes()
    file.write_bytes("\n".join([*header, "end_header", ""]).encode() + body)


def _read_header(stream: BinaryIO) -> tuple[bool, list[_Element]]:
    lines = [line.split() for line in header_lines(stream, "end_header")]
    encoding = next((words[1] for words in lines if words[0] == "format"), None)
    if lines[0][0].lower() != "ply" or encoding not in _BYTE_ORDERS:
        raise InputError("a PLY header begins with `ply` and a known format")

    def code(name: str) -> str:
        return _BYTE_ORDERS[encoding] + ("d" if encoding == "ascii" else _TYPES[name])

    elements: list[_Element] = []
    for words in lines:
        match words:
            case ["element", name, count] if count.isdecimal():
                elements.append(_Element(name, int(count)))
                check_counts(**{"triangles" if name == "face" else "points": int(count)})
            case ["property", "list", size_type, item_type, name] if elements:
                elements[-1].properties.append(_Property(name, code(item_type), code(size_type)))
            case ["property", item_type, name] if elements:
                elements[-1].properties.append(_Property(name.lower(), code(item_type), None))
            case ["element" | "property", *_]:
                raise InputError(f"the header has a bad line: {' '.join(words)[:80]}")
    return encoding == "ascii", [each for each in elements if each.count and each.properties]


def _read_element(element: _Element, body: bytes, offset: int) -> int:
    """Fill in an element's values, and return where the next element begins."""
    try:
        return _read_even_rows(element, body, offset) or _read_ragged_rows(element, body, offset)
    except struct.error as error:
        raise InputError(
            f"the file is cut short: its header states {element.count:,} {element.name} rows"
        ) from error


def _read_even_rows(element: _Element, body: bytes, offset: int) -> int | None:
    """Read all rows at once, if their lists are all as long as those of the first."""
    layout: list[tuple] = []
    for name, item_type, size_type in element.properties:
        size = 1
        if size_type:
            size = _list_size(size_type, body, offset + np.dtype(layout).itemsize)
            layout.append((f"{name} size", size_type))
        layout.append((name, item_type, (size,)))
    end = offset + np.dtype(layout).itemsize * element.count
    lists = [each.name for each in element.properties if each.size_type]
    if end > len(body):
        if not lists:
            raise struct.error
        return None
    rows = np.frombuffer(body, layout, element.count, offset)
    element.sizes = {name: rows[f"{name} size"] for name in lists}
    if any((sizes != sizes[0]).any() for sizes in element.sizes.values()):
        return None
    element.values = {each.name: rows[each.name].reshape(-1) for each in element.properties}
    return end


def _read_ragged_rows(element: _Element, body: bytes, offset: int) -> int:
    columns = [
        (each, struct.calcsize(each.type), bytearray(), array("q")) for each in element.properties
    ]
    for _ in range(element.count):
        for (_, _, size_type), item_size, data, sizes in columns:
            size = 1
            if size_type:
                size = _list_size(size_type, body, offset)
                sizes.append(size)
                offset += struct.calcsize(size_type)
            data += body[offset : offset + size * item_size]
            offset += size * item_size
    if offset > len(body):
        raise struct.error
    for each, _, data, sizes in columns:
        element.values[each.name] = np.frombuffer(data, each.type)
        element.sizes[each.name] = np.asarray(sizes)
    return offset


def _list_size(size_type: str, body: bytes, offset: int) -> int:
    (size,) = struct.unpack_from(size_type, body, offset)
    if not (0 <= size <= len(body) and size == int(size)):
        raise InputError(f"the data does not match the header: a list has {size} items")
    return int(size)


def _geometry(elements: dict[str, _Element]) -> Geometry:
    if "vertex" not in elements:
        raise InputError("the file holds no points")
    vertex = elements["vertex"].values
    if not {"x", "y", "z"} <= vertex.keys():
        raise InputError("the vertices have no properties x, y and z")
    points = np.stack([vertex[axis] for axis in "xyz"], axis=1).astype(float, copy=False)
    if face := elements.get("face"):
        name = "vertex_index" if "vertex_index" in face.sizes else "vertex_indices"
        if (face.values[name] % 1).any():
            raise InputError("the data does not match the header: a face's corner is a fraction")
        return Geometry(points, triangulate(points, face.sizes[name], face.values[name]))
    camera = elements["camera"].values if "camera" in elements else {}
    eye = np.array([camera.get(f"view_p{axis}", [0])[0] for axis in "xyz"], float)
    rows, columns = (int(camera.get(f"viewport{axis}", [0])[0]) for axis in "yx")
    if min(rows, columns) > 1 and rows * columns == len(points):
        points = points.reshape(rows, columns, 3)
    return Geometry(points, viewpoint=eye)
