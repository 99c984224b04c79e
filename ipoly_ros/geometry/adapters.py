"""The objects of Open3D and trimesh as plain arrays, without importing either."""

from __future__ import annotations

from typing import Any

import numpy as np

from ipoly_ros.errors import InputError
from ipoly_ros.geometry.mesh import Mesh

MAX_ASSUMED_SIZE = 2.5
"""The longest object, in metres, that is believed when nobody has named the unit."""


def is_foreign(value: object) -> bool:
    """Say whether an object is Open3D's or trimesh's."""
    return type(value).__module__.startswith(("open3d", "trimesh"))


def as_mesh(value: Any) -> Mesh:
    """Return a mesh, a scene or a whole-object cloud, in metres if it states its unit."""
    if not is_foreign(value):
        return value
    value = _plain(value)
    faces = np.asarray(getattr(value, "faces", getattr(value, "triangles", ()))).reshape(-1, 3)
    points = as_array(value)
    if points.shape[1:] != (3,) or not len(points):
        raise InputError(f"this {type(value).__name__} holds no points")
    mesh = Mesh(points, faces) if len(faces) else Mesh(points[np.isfinite(points).all(axis=1)])
    if len(mesh.vertices) and mesh.extent.max() > MAX_ASSUMED_SIZE:
        raise InputError(
            f"the object is {mesh.extent.max():.4g} m long: scale it to metres or, if it is that "
            "large, give it as Mesh(vertices, triangles)"
        )
    return mesh


def as_array(value: Any) -> Any:
    """Return a cloud's points or an image's pixels. What is not foreign is left as it is."""
    if not is_foreign(value):
        return value
    value = _plain(value)
    if hasattr(value, "depth"):
        return as_array(value.depth)
    points = getattr(value, "points", getattr(value, "vertices", value))
    return np.asarray(points) * metres_in_unit(value) if _has_unit(value) else np.asarray(points)


def metres_in_unit(geometry: Any) -> float:
    """Return the length of the unit that one of trimesh's objects states."""
    from trimesh.units import unit_conversion

    return float(unit_conversion(geometry.units, "meters"))


def _has_unit(value: Any) -> bool:
    return bool(getattr(value, "units", None))


def _plain(value: Any) -> Any:
    """Return Open3D's tensors in their older form, and a scene of trimesh as one mesh."""
    if hasattr(value, "to_legacy"):
        return value.to_legacy()
    if hasattr(value, "numpy"):
        return value.cpu().numpy()
    if hasattr(value, "graph") and hasattr(value, "dump"):
        from trimesh.util import concatenate

        return concatenate((value.convert_units("meters") if value.units else value).dump())
    return value
