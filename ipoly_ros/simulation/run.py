"""Closing the loop with a simulated sensor."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.geometry.poses import look_at
from ipoly_ros.geometry.view import Frame
from ipoly_ros.loop import Loop, Status
from ipoly_ros.planning.settings import PlanningSettings
from ipoly_ros.simulation.rangefinder import Probe, Rangefinder, RangefinderSettings
from ipoly_ros.simulation.stage import random_poses, start_pose

NARROW = 0.4
"""A field of view (rad) below which a camera may see nothing of an object that it faces."""


def explore(
    loop: Loop, sensor: Rangefinder, start: np.ndarray, masks: bool = True
) -> Iterator[tuple[Frame, Status]]:
    """Move the sensor wherever the loop asks, until the run ends, and yield every step."""
    pose: np.ndarray | None = start
    while pose is not None:
        frame = sensor.capture(pose)
        status = loop.update(frame if masks else replace(frame, mask=None))
        yield frame, status
        pose = status.next_view


@dataclass(frozen=True, eq=False)
class Trial:
    """One object at its true pose, a sensor that sees it, and where that sensor starts."""

    mesh: Mesh
    T_world_model: np.ndarray
    sensor: Rangefinder
    start: np.ndarray

    @classmethod
    def draw(
        cls,
        mesh: Mesh,
        rng: np.random.Generator,
        sensor: RangefinderSettings,
        planning: PlanningSettings,
        upright: bool = False,
    ) -> Trial:
        """Put a mesh at a random pose: on the table, if the sensor has one, as it would rest."""
        if sensor.table and not upright:
            from ipoly_ros.simulation.tabletop import stable_pose

            pose = stable_pose(mesh, rng)
        else:
            (pose,) = random_poses([mesh], rng, sensor.table)
        placed, seed = mesh.transformed(pose), int(rng.integers(2**31))
        start = start_pose([placed], rng, planning.usual_standoff)
        if planning.sensor == "camera" and sensor.field_of_view > NARROW:
            return cls(mesh, pose, Rangefinder([placed], sensor, seed), start)
        # A narrow sensor could look through a hole, so it is aimed at surface that faces it.
        points, normals = placed.sample(64, rng)
        aim = points[np.argmax(np.abs(normals @ start[:3, 2]) - points @ start[:3, 2] * 10)]
        if planning.sensor == "camera":
            return cls(mesh, pose, Rangefinder([placed], sensor, seed), look_at(start[:3, 3], aim))
        eye = aim - planning.probe.approach * start[:3, 2]
        return cls(mesh, pose, Probe([placed], sensor, seed), look_at(eye, aim))
