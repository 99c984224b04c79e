"""Objects at rest on a table, which is the plane z = 0."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from scipy.spatial import ConvexHull, QhullError

from ipoly_ros.errors import InputError
from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.geometry.poses import (
    look_at,
    make_pose,
    random_rotation,
    rotation_about,
    transform_points,
)
from ipoly_ros.simulation.physics import settle

_ANGLES = np.linspace(0.0, 2 * np.pi, 180, endpoint=False)
_COMPASS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
_SHAKES = np.column_stack([np.tan(np.radians(8)) * _COMPASS[::15], np.ones(12)])


def stable_pose(mesh: Mesh, rng: np.random.Generator) -> np.ndarray:
    """Return a pose in which the mesh comes to rest, with its centre of mass above the origin.

    A resting pose is a local minimum of the height of the centre of mass. Those are the faces of
    the convex hull that the centre lies over. The mesh is put down on a random side and topples
    to one that also withstands a shake of 8 degrees.
    """
    try:
        hull = ConvexHull(mesh.vertices)
    except QhullError as error:
        raise InputError("a flat or empty mesh cannot be stood on a table") from error
    centre = mesh.sample(2000, rng)[0].mean(axis=0) if len(mesh.triangles) else mesh.centre
    normals = hull.equations[:, :3]
    heights = -(normals @ centre + hull.equations[:, 3])
    face = _topple(normals, heights, int(np.argmax(normals @ rng.normal(size=3))))
    upright = look_at(np.zeros(3), -normals[face]).T
    pose = rotation_about((0, 0, 1), rng.uniform(0, 2 * np.pi)) @ upright
    return make_pose(translation=(0, 0, heights[face])) @ pose @ make_pose(translation=-centre)


def _topple(normals: np.ndarray, heights: np.ndarray, face: int) -> int:
    """Tip towards the foot of the centre of mass until it lies in the face that is down."""
    while True:
        cosines = normals @ normals[face]
        # The ray from the centre along this face's normal leaves the hull through `leaving`.
        leaving = int(np.argmax(cosines / heights))
        shaken = np.where(cosines > 0.99, heights, np.inf)
        lower = min(leaving, int(np.argmin(shaken)), key=lambda each: heights[each])
        if heights[lower] >= heights[face] - 1e-9:
            tilted = look_at(np.zeros(3), normals[face])[:3, :3] @ _SHAKES.T
            tipped = np.argmax(normals @ tilted / heights[:, None], axis=0)
            lower = int(tipped[np.argmin(heights[tipped])])
        if heights[lower] >= heights[face] - 1e-9:
            return face
        face = lower


def dropped_pose(mesh: Mesh, rng: np.random.Generator) -> np.ndarray:
    """Return where a mesh lies after a fall and a nudge, which topples a plate from its edge."""
    pose, size = make_pose(random_rotation(rng)), mesh.diameter
    for _ in range(3):
        nudge = rotation_about(np.append(rng.normal(size=2), 0), np.radians(25))[:3, :3]
        turn = nudge @ pose[:3, :3]
        start = make_pose(turn, (0, 0, size) - turn @ mesh.centre)
        (pose,) = settle([mesh], [start], (100 * size, 100 * size), 0.0)
    placed = mesh.transformed(pose)
    return make_pose(translation=-np.append(placed.centre[:2], placed.vertices[:, 2].min())) @ pose


def arrange(
    meshes: Sequence[Mesh],
    rng: np.random.Generator,
    centre: tuple[float, float] = (0.0, 0.0),
    touching: float = 0.3,
    rest: Callable[[Mesh, np.random.Generator], np.ndarray] = stable_pose,
) -> list[np.ndarray]:
    """Return a resting pose for each mesh, in a group round `centre`, with none in another.

    Each object is slid towards the middle from a random side, and stops 1 to 6 cm short of the
    others or, with the chance `touching`, when its convex outline meets one of theirs.
    """
    poses: list[np.ndarray] = []
    outlines: list[np.ndarray] = []
    for mesh in meshes:
        pose = rest(mesh, rng)
        outline = (transform_points(pose, mesh.vertices)[:, :2] @ _COMPASS.T).max(axis=0)
        gap = 0.0 if rng.random() < touching else rng.uniform(0.01, 0.06)
        sides = _COMPASS[rng.integers(len(_COMPASS), size=3)]
        distance, side = min(
            ((_stopping_distance(outline + gap, outlines, side), side) for side in sides),
            key=lambda option: option[0],
        )
        pose[:2, 3] += distance * side
        poses.append(pose)
        outlines.append(outline + _COMPASS @ side * distance)
    if poses:
        reach = np.max(outlines, axis=0)[:: len(_COMPASS) // 4]
        for pose in poses:
            pose[:2, 3] += np.asarray(centre) - (reach[:2] - reach[2:]) / 2
    return poses


def _stopping_distance(outline: np.ndarray, others: list[np.ndarray], side: np.ndarray) -> float:
    """Return how far out along `side` an outline (its reach in each direction) clears others."""
    along = _COMPASS @ side
    behind = np.roll(outline, len(_COMPASS) // 2)
    ahead = along > 1e-6
    return max([0.0, *(((other + behind)[ahead] / along[ahead]).min() for other in others)])
