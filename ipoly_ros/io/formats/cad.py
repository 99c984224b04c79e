"""STL, glTF, 3MF and COLLADA through trimesh, with the checks for damage that it leaves out."""

from __future__ import annotations

import json
import math
import struct
from pathlib import Path
from typing import Any

import numpy as np
import trimesh

from ipoly_ros.errors import InputError
from ipoly_ros.geometry.adapters import metres_in_unit
from ipoly_ros.geometry.poses import transform_points
from ipoly_ros.io.reading import Geometry, check_complete, check_counts, count_in_file
from ipoly_ros.io.units import UNITS

_STL_HEADER_BYTES = 84
_STL_TRIANGLE_BYTES = 50


def read_stl(file: Path) -> Geometry:
    """Return all the solids as one mesh, with the copies of each vertex merged."""
    _check_stl(file)
    with file.open("rb") as stream:
        loaded = trimesh.exchange.stl.load_stl(stream)
    solids = list(loaded["geometry"].values()) if "geometry" in loaded else [loaded]
    if not solids:
        raise InputError("the file holds no triangles")
    vertices, corners = _merge_copies(np.concatenate([solid["vertices"] for solid in solids]))
    return Geometry(vertices.astype(float), corners.reshape(-1, 3))


def read_gltf(file: Path) -> Geometry:
    """Return a scene's meshes, or else its points."""
    _check_gltf(file)
    return scene_geometry(trimesh.load(file, force="scene", process=False, skip_materials=True))


def read_with_unit(file: Path) -> Geometry:
    """Return the meshes of a 3MF or COLLADA file. A unit with no name here becomes metres."""
    scene = trimesh.load(file, force="scene", process=False)
    geometry, metres = scene_geometry(scene), metres_in_unit(scene)
    unit = next(
        (name for name, each in UNITS.items() if math.isclose(each, metres, rel_tol=1e-6)), "m"
    )
    return Geometry(geometry.points * (metres / UNITS[unit]), geometry.triangles, units=unit)


def scene_geometry(scene: Any) -> Geometry:
    """Return the meshes of a trimesh scene, each where its nodes put it, or else its points."""
    nodes = (scene.graph[node] for node in scene.graph.nodes_geometry)
    parts = [(pose, scene.geometry[name]) for pose, name in nodes]
    meshes = [(pose, part) for pose, part in parts if len(getattr(part, "faces", ()))]
    parts = meshes or [(pose, part) for pose, part in parts if isinstance(part, trimesh.PointCloud)]
    if not parts:
        raise InputError("the file holds no triangles and no points")
    starts = np.cumsum([0] + [len(part.vertices) for _, part in parts])
    check_counts(int(starts[-1]), sum(len(part.faces) for _, part in meshes))
    points = np.concatenate([transform_points(pose, part.vertices) for pose, part in parts])
    if not meshes:
        return Geometry(points)
    faces = [part.faces + start for (_, part), start in zip(meshes, starts, strict=False)]
    vertices, corners = _merge_copies(points)
    return Geometry(vertices, corners[np.concatenate(faces)])


def _check_gltf(file: Path) -> None:
    """Check the stated sizes, and refuse compression, for which trimesh returns zeros."""
    with file.open("rb") as stream:
        length = -1
        if file.suffix.lower() == ".glb":
            total, length = struct.unpack("<8xII4x", stream.read(20).ljust(20, b"\xff"))
            check_complete(file.stat().st_size, total, "bytes")
        content = json.loads(stream.read(length))
    if any("_compression" in name for name in content.get("extensionsRequired", ())):
        raise InputError("its meshes are compressed; export it with no mesh compression")
    counts = {"VEC3": [0], "SCALAR": [0]}
    for accessor in content.get("accessors", ()):
        counts.setdefault(accessor["type"], []).append(accessor["count"])
    check_counts(max(counts["VEC3"]), sum(counts["SCALAR"]) // 3)


def _check_stl(file: Path) -> None:
    """A binary file's length follows from its header, and a text file ends with `endsolid`."""
    size = file.stat().st_size
    with file.open("rb") as stream:
        head = stream.read(512)
        stream.seek(max(size - 1024, 0))
        last_line = stream.read().rstrip(b"\0\x1a \t\r\n").rpartition(b"\n")[2]
    if b"solid" in head.lower() and b"\0" not in head:
        check_counts(triangles=count_in_file(file, b"endfacet"))
        if b"endsolid" not in last_line.lower():
            raise InputError("the file is cut short: it does not end with `endsolid`")
        return
    if size < _STL_HEADER_BYTES:
        raise InputError("the file is cut short, or is no STL file")
    (count,) = struct.unpack_from("<I", head, _STL_HEADER_BYTES - 4)
    check_complete(size, _STL_HEADER_BYTES + _STL_TRIANGLE_BYTES * count, "bytes")
    check_counts(triangles=count)


def _merge_copies(corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct points and each corner's index among them.

    Sorting along one skew direction brings equal points together, several times faster than
    sorting rows.
    """
    order = np.argsort(np.einsum("nd,d->n", corners, np.array([1.0, np.pi, np.e])))
    ordered = corners[order]
    is_new = np.append(True, (ordered[1:] != ordered[:-1]).any(axis=1))
    indices = np.empty(len(corners), np.int32)
    indices[order] = np.cumsum(is_new, dtype=np.int32) - 1
    return ordered[is_new], indices
