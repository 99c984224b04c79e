"""Letting solids fall and come to rest in a box, by MuJoCo."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from ipoly_ros.errors import InputError
from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.geometry.poses import from_quaternion, to_quaternion
from ipoly_ros.geometry.remesh import without_unused_vertices
from ipoly_ros.io.extras import import_extra

USUAL_SIZE = 0.3
"""Every scene is scaled until its parts are this large, where MuJoCo's defaults work well."""

TIME_STEP, LONGEST_FALL, AT_REST = 0.004, 6.0, 0.02
"""At that scale: a step and the whole fall in seconds, and the speed of rest in sizes a second."""

MOST_SPLITS, WORTH_A_SPLIT = 2, 0.85
"""A solid is halved this many times over, while that shrinks its hulls to this share."""


def settle(
    meshes: Sequence[Mesh], poses: Sequence[np.ndarray], sides: Sequence[float], floor: float
) -> list[np.ndarray]:
    """Return where solids come to rest, between endless walls round the origin.

    Each collides as up to four convex pieces, so nothing enters a hole.
    """
    if not meshes:
        return []
    mujoco = import_extra("mujoco")
    scale = USUAL_SIZE / np.mean([mesh.diameter for mesh in meshes])
    spec = mujoco.MjSpec()
    spec.option.timestep = TIME_STEP
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    contact = {"solref": (2 * TIME_STEP, 1.0), "friction": (0.4, 0.005, 0.0001)}
    for normal in np.array([(0, 0, 1), (1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0)], float):
        place = scale * normal * (-sides[0] / 2, -sides[1] / 2, floor)
        plane = mujoco.mjtGeom.mjGEOM_PLANE
        spec.worldbody.add_geom(type=plane, size=(0, 0, 1), pos=place, zaxis=normal, **contact)
    for number, mesh in enumerate(dict.fromkeys(meshes)):
        for index, piece in enumerate(convex_pieces(mesh)):
            spec.add_mesh(name=f"{number} {index}", uservert=(scale * piece).ravel())
    for mesh, pose in zip(meshes, poses, strict=True):
        body = spec.worldbody.add_body(
            pos=scale * pose[:3, 3], quat=np.roll(to_quaternion(pose), 1)
        )
        body.add_freejoint()
        number = list(dict.fromkeys(meshes)).index(mesh)
        for index in range(len(convex_pieces(mesh))):
            body.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname=f"{number} {index}", **contact)
    states = _run(mujoco, spec.compile())
    return [from_quaternion(state[:3] / scale, np.roll(state[3:], -1)) for state in states]


def _run(mujoco: Any, model: Any) -> np.ndarray:
    """Step until nothing moves. Drag stands in for the rolling friction that stops round parts."""
    data, steps = mujoco.MjData(model), 25
    model.dof_damping[:] = 3.0 * model.dof_M0
    for _ in range(round(LONGEST_FALL / TIME_STEP / steps)):
        mujoco.mj_step(model, data, nstep=steps)
        speeds = np.abs(data.qvel.reshape(-1, 6)) / np.repeat([USUAL_SIZE, 2.0], 3)
        if speeds.max() < AT_REST:
            break
    return np.array(data.qpos).reshape(-1, 7)


@lru_cache(maxsize=128)
def convex_pieces(mesh: Mesh, splits: int = MOST_SPLITS) -> list[np.ndarray]:
    """Return the vertices of a few convex hulls that together hold a mesh's surface."""
    volume, corners = _hull(mesh)
    if volume == np.inf:
        raise InputError("a flat or empty mesh cannot be dropped into a bin")
    options = _halvings(mesh) if splits else []
    volumes = [sum(_hull(half)[0] for half in halves) for halves in options]
    if not options or min(volumes) > WORTH_A_SPLIT * volume:
        return [corners]
    halves = options[int(np.argmin(volumes))]
    return [piece for half in halves for piece in convex_pieces(half, splits - 1)]


def _halvings(mesh: Mesh) -> list[list[Mesh]]:
    """Return a mesh cut in two across each of its axes, at several places."""
    from trimesh.intersections import slice_faces_plane

    def side(normal: np.ndarray, through: np.ndarray) -> Mesh:
        vertices, triangles, _ = slice_faces_plane(mesh.vertices, mesh.triangles, normal, through)
        return without_unused_vertices(Mesh(vertices, triangles))

    places = mesh.centre + np.outer(np.linspace(-0.375, 0.375, 7), mesh.extent)
    return [[side(axis, place), side(-axis, place)] for axis in np.eye(3) for place in places]


def _hull(mesh: Mesh) -> tuple[float, np.ndarray]:
    """Return a convex hull's volume, which is infinite if there is none, and its vertices."""
    from scipy.spatial import ConvexHull, QhullError

    try:
        hull = ConvexHull(mesh.vertices)
    except (QhullError, ValueError):
        return np.inf, mesh.vertices
    return hull.volume, mesh.vertices[hull.vertices]
