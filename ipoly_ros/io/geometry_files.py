"""Meshes, clouds and contours in files. Each reader is imported when its format is met."""

from __future__ import annotations

import importlib
import logging
from pathlib import Path

import numpy as np

from ipoly_ros.errors import InputError
from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.io.reading import Geometry, check_counts, naming, reading
from ipoly_ros.io.units import checked_scale

READERS = {
    ".pcd": "pcd.read_pcd",
    ".ply": "ply.read_ply",
    ".obj": "obj.read_obj",
    ".stl": "cad.read_stl",
    ".npy": "npy.read_npy",
    ".off": "off.read_off",
    **dict.fromkeys((".step", ".stp"), "step.read_step"),
    **dict.fromkeys((".3mf", ".dae"), "cad.read_with_unit"),
    **dict.fromkeys((".gltf", ".glb"), "cad.read_gltf"),
    **dict.fromkeys(
        (".xyz", ".xyzn", ".xyzrgb", ".xy", ".pts", ".csv", ".tsv", ".txt", ".asc"),
        "table.read_table",
    ),
}
MAX_COORDINATE = 1e15
_SOLID_MODELS = (".iges", ".igs", ".brep", ".sldprt", ".ipt", ".f3d", ".fcstd")

# trimesh logs tracebacks for what it then raises or skips.
logging.getLogger("trimesh").addHandler(logging.NullHandler())


def read_geometry(path: str | Path) -> Geometry:
    """Return what a file holds: at least one finite point, or else an error that names it."""
    with reading(path) as file, np.errstate(all="ignore"):
        module, function = _reader_name(file.suffix.lower()).split(".")
        geometry = getattr(importlib.import_module(f"ipoly_ros.io.formats.{module}"), function)(
            file
        )
        check_counts(geometry.points.size // geometry.dimension, len(geometry.triangles))
        finite = geometry.finite_points()
        if not len(finite):
            raise InputError(
                "the file holds no " + "finite " * bool(geometry.points.size) + "points"
            )
        if max(finite.max(), -finite.min()) > MAX_COORDINATE:
            raise InputError(f"a coordinate is past {MAX_COORDINATE:g}: the file is damaged")
        if not (np.abs(geometry.viewpoint) < MAX_COORDINATE).all():
            raise InputError("the viewpoint is not finite")
        if len(geometry.triangles):
            Mesh(geometry.points, geometry.triangles)
        return geometry


def read_mesh(path: str | Path, units: str | None = None) -> Mesh:
    """Return a mesh or a whole-object cloud in metres. An implausible size is refused."""
    with naming(path):
        return in_metres(read_geometry(path), units)


def in_metres(geometry: Geometry, units: str | None = None) -> Mesh:
    """Return an object's mesh or cloud in metres, given the unit of its file."""
    if geometry.dimension != 3:
        raise InputError("is a 2D contour, not a mesh or a cloud")
    mesh = geometry.mesh()
    longest_side = float(mesh.extent.max()) if len(mesh.vertices) else 0.0
    scale = checked_scale(longest_side, geometry.unit_name(units))
    return mesh if scale == 1.0 else Mesh(mesh.vertices * scale, mesh.triangles)


def write_mesh(path: str | Path, mesh: Mesh) -> None:
    """Write a mesh or a cloud as PLY, or a mesh as STL, OBJ or GLB."""
    file = Path(path)
    suffix = file.suffix.lower()
    if suffix == ".ply":
        from ipoly_ros.io.formats.ply import write_ply

        write_ply(file, mesh)
    elif suffix in (".stl", ".obj", ".glb") and len(mesh.triangles):
        import trimesh

        trimesh.Trimesh(mesh.vertices, mesh.triangles, process=False).export(file)
    else:
        raise InputError(f"{path}: write a cloud as .ply, and a mesh as .ply, .stl, .obj or .glb")


def _reader_name(suffix: str) -> str:
    if suffix in _SOLID_MODELS:
        raise InputError("is a solid model of a kind that is not read; export it as STEP")
    if suffix not in READERS:
        raise InputError(f"the extension {suffix!r} is none of {' '.join(READERS)}")
    return READERS[suffix]
