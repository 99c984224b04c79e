"""Setting up a simulated run: the library, where the objects lie, and where the sensor starts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.geometry.poses import look_at, make_pose, random_rotation, rotation_about
from ipoly_ros.recognition.metrics import gap
from ipoly_ros.recognition.models.enrolment import enroll
from ipoly_ros.recognition.models.library import Library
from ipoly_ros.recognition.result import Result
from ipoly_ros.simulation.objects import demo_objects

GAP = 0.02
"""Between the bounding spheres of neighbouring objects, in metres."""


@dataclass(frozen=True, eq=False)
class Placed:
    """An object of a simulated scene, at its true pose."""

    name: str
    mesh: Mesh
    T_world_model: np.ndarray

    @cached_property
    def surface(self) -> Mesh:
        """The mesh in the fixed frame."""
        return self.mesh.transformed(self.T_world_model)

    def gap_of(self, result: Result) -> float | None:
        """Return the gap of a result's pose, if it has this object's label."""
        if result.label != self.name:
            return None
        return gap(self.mesh, result.candidates[0].pose, self.T_world_model)


@cache
def demo_library() -> Library:
    """Return the built-in parts, enrolled."""
    return Library(enroll(name, mesh) for name, mesh in demo_objects().items())


def random_poses(
    meshes: Sequence[Mesh], rng: np.random.Generator, table: bool = False
) -> list[np.ndarray]:
    """Return `T_world_model` for each mesh, in a ring about the origin, or at it if alone.

    On a table they stand on z = 0 with their own z up. Otherwise they are turned any way.
    """
    radius = max(float(np.linalg.norm(mesh.extent)) for mesh in meshes) / 2 + GAP / 2
    ring = radius / np.sin(np.pi / len(meshes)) if len(meshes) > 1 else 0.0
    poses = []
    for number, mesh in enumerate(meshes):
        angle = 2 * np.pi * number / len(meshes)
        place = (ring * np.cos(angle), ring * np.sin(angle), mesh.extent[2] / 2 if table else 0.0)
        upright = rotation_about((0, 0, 1), rng.uniform(0, 2 * np.pi))[:3, :3]
        rotation = upright if table else random_rotation(rng)
        poses.append(make_pose(rotation, place - rotation @ mesh.centre))
    return poses


def start_pose(placed: Sequence[Mesh], rng: np.random.Generator, standoff: float) -> np.ndarray:
    """Return a sensor pose 45 degrees above meshes in the fixed frame, on a random side."""
    whole = Mesh(np.vstack([mesh.vertices for mesh in placed]))
    azimuth = rng.uniform(0, 2 * np.pi)
    direction = np.array([np.cos(azimuth), np.sin(azimuth), 1.0]) / np.sqrt(2)
    distance = max(standoff, float(np.linalg.norm(whole.extent)))
    return look_at(whole.centre + distance * direction, whole.centre)
