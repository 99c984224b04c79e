"""Rehearsing on simulated frames, so that no kernel is compiled while real ones arrive."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ipoly_ros.geometry.camera import DepthImage
from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.geometry.poses import look_at
from ipoly_ros.geometry.view import Frame, View, point_rows
from ipoly_ros.loop import Loop, Settings
from ipoly_ros.planning.camera.tours import cheapest_tour
from ipoly_ros.recognition.belief import Belief
from ipoly_ros.recognition.contours.matching import recognize_contour
from ipoly_ros.recognition.contours.model import ContourModel
from ipoly_ros.recognition.models.library import Library
from ipoly_ros.simulation.objects import mug
from ipoly_ros.simulation.rangefinder import Rangefinder, RangefinderSettings
from ipoly_ros.simulation.stage import random_poses

CAMERA = RangefinderSettings(width=320, height=240, table=True)
EYES = ((0.25, 0.1, 0.3), (-0.2, 0.3, 0.4), (-0.3, -0.3, 0.5), (0.3, -0.4, 0.5))


def warm_up(library: Library, settings: Settings) -> None:
    """Take each path of the loop once: every kind of frame, a known object and a stranger."""
    stranger = mug().transformed(np.diag([1.4, 0.6, 1.1, 1.0]))
    meshes = [stranger, *[model.mesh for model in library if len(model.mesh.triangles)][:1]]
    poses = random_poses(meshes, np.random.default_rng(0), table=True)
    camera = Rangefinder(map(Mesh.transformed, meshes, poses), CAMERA)
    loop = Loop(library, Settings(method=settings.method).updated({"perception.max_range": 2.0}))
    for eye, kind in zip(EYES, ("depth", "organised", "unorganised", "masked"), strict=True):
        frame = camera.capture(look_at(eye, (0.0, 0.0, 0.0)))
        assert isinstance(frame.data, DepthImage)
        points = frame.data.organised_points()
        data = {"organised": points, "unorganised": point_rows(points)}.get(kind, frame.data)
        loop.update(Frame(data, frame.T_world_sensor, frame.mask if kind == "masked" else None))
    for track in loop.status.tracks:
        track.posterior.patches.coarsened(2 * track.posterior.patches.spacing)
    _search_deeply(library, stranger, poses[0])
    # Only a lone known object makes the planner seek a tour.
    cheapest_tour(np.ones((2, 1, 1)), np.ones(1), np.ones((3, 2)), 1, np.inf)


def _search_deeply(library: Library, mesh: Mesh, pose: np.ndarray) -> None:
    """Recognise a stranger through a slit, with its table unknown, which exhausts the search."""
    eye = look_at(pose[:3, 3] + EYES[0], pose[:3, 3])
    frame = Rangefinder([mesh.transformed(pose)], CAMERA).capture(eye)
    assert isinstance(frame.data, DepthImage) and frame.mask is not None
    hidden = np.abs(np.arange(CAMERA.width) - CAMERA.width / 2) > CAMERA.width / 32
    image = DepthImage(np.where(hidden, 0.2, frame.data.depth), frame.data.camera)
    Belief(library).update(View.from_depth(image, (frame.mask > 0) & ~hidden, eye))


def warm_up_contours(contours: Sequence[ContourModel]) -> None:
    """Recognise an arc, if there are contours to compare it with."""
    if contours:
        angles = np.linspace(0.0, 4.0, 100)
        arc = np.column_stack([np.cos(angles), 0.6 * np.sin(angles)]) * contours[0].size / 2
        recognize_contour(contours[:1], arc)
