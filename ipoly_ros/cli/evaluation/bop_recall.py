"""The average recalls by MSSD and MSPD, as "BOP Challenge 2020 on 6D Object Localization" has them.

The symmetries are those found at enrolment, where BOP lists each data set's own.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from ipoly_ros.geometry.camera import Camera
from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.geometry.poses import invert, make_pose, rotation_about, transform_points
from ipoly_ros.io.recordings.bop import Truth
from ipoly_ros.recognition.models.library import Library
from ipoly_ros.recognition.models.model import Model
from ipoly_ros.recognition.result import Candidate

THRESHOLDS = {"mssd": np.arange(1, 11) * 0.05, "mspd": np.arange(1, 11) * 5.0}
"""MSSD's are shares of the diameter. MSPD's are pixels, in an image that is `WIDTH` wide."""

WIDTH = 640
LEAST_VISIBLE = 0.1
TURNS = np.arange(315) * 2 * np.pi / 315
"""A free axis is tried in steps that move no vertex more than a hundredth of the diameter."""


def frame_recalls(
    estimates: Sequence[Candidate],
    truths: Sequence[Truth],
    camera: Camera,
    library: Library,
    meshes: Mapping[str, Mesh],
) -> dict[str, list[float]]:
    """Return, for each target of one image, the share of the thresholds at which it is found."""
    targets = [t for t in truths if t.name in library and t.visible >= LEAST_VISIBLE]
    recalls: dict[str, list[float]] = {key: [] for key in THRESHOLDS}
    for name in dict.fromkeys(target.name for target in targets):
        poses = [target.T_sensor_model for target in targets if target.name == name]
        named = sorted((e for e in estimates if e.label == name), key=lambda e: -e.probability)
        errors = [
            [pose_errors(library[name], meshes[name], each.pose, pose, camera) for pose in poses]
            for each in named[: len(poses)]
        ]
        for key, thresholds in THRESHOLDS.items():
            table = np.reshape([[each[key] for each in row] for row in errors], (-1, len(poses)))
            recalls[key] += np.mean([_matched(table, each) for each in thresholds], 0).tolist()
    return recalls


def pose_errors(
    model: Model, mesh: Mesh, estimated: np.ndarray, true: np.ndarray, camera: Camera
) -> dict[str, float]:
    """Return MSSD and MSPD, in the units of their thresholds."""
    equivalents = _equivalents(model, true, estimated)
    surface = _least_maximum(mesh.vertices, estimated, equivalents, lambda points: points)
    projected = _least_maximum(mesh.vertices, estimated, equivalents, camera.project)
    return {"mssd": surface / mesh.diameter, "mspd": projected * WIDTH / camera.width}


def _equivalents(model: Model, true: np.ndarray, estimated: np.ndarray) -> np.ndarray:
    """Return the true pose under every symmetry. A ball's is turned as the estimate is."""
    symmetry, T_model_centred = model.symmetry, make_pose(translation=model.centre)
    motions = symmetry.poses
    if len(symmetry.axes) == 1:
        turns = np.array([rotation_about(symmetry.axes[0], a, symmetry.through) for a in TURNS])
        motions = (turns[:, None] @ motions).reshape(-1, 4, 4)
    elif len(symmetry.axes):
        turn = true[:3, :3].T @ estimated[:3, :3]
        motions = make_pose(turn, symmetry.through - turn @ symmetry.through)[None]
    return true @ T_model_centred @ motions @ invert(T_model_centred)


def _least_maximum(
    vertices: np.ndarray,
    estimated: np.ndarray,
    equivalents: np.ndarray,
    image_of: Callable[[np.ndarray], np.ndarray],
) -> float:
    """Return the least, over poses, of the farthest that a vertex's image is from its estimate.

    The vertex that is worst under one pose bounds all the others, so few are tried in full.
    """
    wanted = image_of(transform_points(estimated, vertices))
    bounds, least = np.zeros(len(equivalents)), np.inf
    while bounds[tried := bounds.argmin()] < least:
        placed = image_of(transform_points(equivalents[tried], vertices))
        distances = np.linalg.norm(placed - wanted, axis=1)
        worst = distances.argmax()
        images = image_of(equivalents[:, :3] @ np.append(vertices[worst], 1))
        bounds = np.maximum(bounds, np.linalg.norm(images - wanted[worst], axis=1))
        least, bounds[tried] = min(least, float(distances[worst])), np.inf
    return least


def _matched(errors: np.ndarray, threshold: float) -> np.ndarray:
    """Give each estimate, a row, its nearest free target, and return which targets are taken."""
    taken = np.zeros(errors.shape[1], bool)
    for row in errors:
        free = np.where(taken, np.inf, row)
        taken[free.argmin()] |= free.min() < threshold
    return taken
