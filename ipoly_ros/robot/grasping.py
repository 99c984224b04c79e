"""Which of a recognised object's grasps can be used where it lies."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from scipy.spatial import cKDTree

from ipoly_ros.geometry.poses import (
    invert,
    look_at,
    make_pose,
    rotation_about,
    sphere_directions,
    transform_points,
)
from ipoly_ros.geometry.vectors import moved, row_of
from ipoly_ros.geometry.view import Frame, valid_points
from ipoly_ros.kernels import kernel
from ipoly_ros.perception.grid import Grid
from ipoly_ros.perception.scene import make_grid
from ipoly_ros.recognition.models.library import Library
from ipoly_ros.recognition.models.model import Model
from ipoly_ros.recognition.result import Result

if TYPE_CHECKING:
    from ipoly_ros.robot.arm import Arm

TURNS = 24
"""Grasps round a free axis. A finger on a 70 mm part moves by less than its width between two."""
DIRECTIONS, ROLLS = 48, 4
"""The same for a ball."""
SKIN = 0.001
"""A point counts if it is this deep in the gripper; also the least noise that is assumed (m)."""
SPECK = 10
"""Fewer of a frame's points than this inside the gripper are noise."""


def clear_grasps(
    result: Result,
    library: Library,
    frame: Frame,
    support: np.ndarray | None = None,
    obstacles: np.ndarray | None = None,
    arm: Arm | None = None,
) -> np.ndarray:
    """Return the grasps (n, 4, 4), in the fixed frame, that nothing rules out.

    They are in their stored order, and each one's symmetric equivalents from the most upright.
    There are none unless the result is `recognized`.

    Args:
        result: Of one object.
        library: Holds the object's grasps and symmetry.
        frame: The gripper and its way in must be clear of all else that this shows.
        support: The plane that it must stay above. With none, it must come from the sensor's side.
        obstacles: Points (m, 3), as in `Status.obstacles`, for what the frame does not show.
        arm: Must reach the grasp and the start of the way in, clear of those points.
    """
    if result.state != "recognized" or result.label not in library:
        return np.empty((0, 4, 4))
    model, T_world_model = library[result.candidates[0].label], result.candidates[0].pose
    if model.grasps is None or not len(model.grasps.T_model_grasps):
        return np.empty((0, 4, 4))
    gripper, centre = model.grasps.gripper, transform_points(T_world_model, model.centre)
    up = frame.T_world_sensor[:3, 3] - centre if support is None else support[:3]
    down = -up @ T_world_model[:3, :3] / np.linalg.norm(up)
    groups = [equivalents(model, pose, down) for pose in model.grasps.T_model_grasps]
    poses, boxes = T_world_model @ np.concatenate(groups), gripper.boxes()
    if support is None:
        poses = poses[poses[:, :3, 2] @ up <= 0]
    else:
        poses = poses[_lowest(poses, boxes, support) > -SKIN]

    noise = max(SKIN, 2 * (result.residual or 0.0))
    boxes = boxes + np.array([[SKIN], [-SKIN]]) * (np.ptp(boxes, axis=1)[:, None] > 2 * SKIN)
    reach = model.size + np.linalg.norm(np.abs(boxes).max(axis=(0, 1)))
    T_model_world = invert(T_world_model)
    grid, earlier = make_grid(frame.data), np.empty((0, 3)) if obstacles is None else obstacles
    earlier = earlier[np.linalg.norm(earlier - centre, axis=1) < reach]
    for points, most in (
        (_measured(grid, frame.T_world_sensor, centre, reach), SPECK),
        (_unseen(grid, frame.T_world_sensor, earlier, 2 * noise), 1),
    ):
        if len(points) and len(poses):
            others = model.distances(transform_points(T_model_world, points)) > 2 * noise
            if support is not None:
                others &= points @ support[:3] + support[3] > 2 * noise
            poses = poses[_are_empty(np.linalg.inv(poses), boxes, points[others], most)]
    return poses if arm is None else poses[arm.can_grasp(poses, gripper, obstacles)]


def equivalents(model: Model, T_model_grasp: np.ndarray, down: np.ndarray) -> np.ndarray:
    """Return a grasp's distinct images (n, 4, 4) under the model's symmetry.

    Those that approach most along `down`, a unit vector in the model's frame, come first.
    """
    symmetry, T_model_centre = model.symmetry, make_pose(translation=model.centre)
    poses = T_model_centre @ symmetry.poses @ invert(T_model_centre) @ T_model_grasp
    if len(symmetry.axes):
        T_model_pivot = make_pose(translation=model.centre + symmetry.through)
        turned = [
            _free_turns(symmetry.axes, pose[:3, 2], down) @ invert(T_model_pivot) @ pose
            for pose in poses
        ]
        poses = T_model_pivot @ np.concatenate(turned)
    return poses[np.argsort(-np.round(poses[:, :3, 2] @ down, 6), kind="stable")]


def _free_turns(axes: np.ndarray, approach: np.ndarray, down: np.ndarray) -> np.ndarray:
    """Return even turns (n, 4, 4) about free axes; the first takes `approach` nearest `down`."""
    if len(axes) == 1:
        (axis,) = axes
        across = approach @ down - (approach @ axis) * (down @ axis)
        first = np.arctan2(np.cross(approach, down) @ axis, across)
        angles = first + np.linspace(0, 2 * np.pi, TURNS, endpoint=False)
        return np.array([rotation_about(axis, angle) for angle in angles])
    origin = np.zeros(3)
    rolls = np.array([rotation_about((0, 0, 1), np.pi * roll / ROLLS) for roll in range(ROLLS)])
    aims = look_at(origin, np.vstack([down, sphere_directions(DIRECTIONS)]))
    return (aims[:, None] @ rolls @ invert(look_at(origin, approach))).reshape(-1, 4, 4)


def _lowest(poses: np.ndarray, boxes: np.ndarray, plane: np.ndarray) -> np.ndarray:
    """Return the height above a plane of the boxes' lowest corner, at each pose."""
    planes = plane @ poses
    terms = planes[:, None, None, :3] * boxes
    return terms.min(axis=2).sum(axis=2).min(axis=1) + planes[:, 3]


def _measured(
    grid: Grid, T_world_sensor: np.ndarray, centre: np.ndarray, reach: float
) -> np.ndarray:
    """Return a frame's points (n, 3) round a place in the fixed frame, less its edge outliers."""
    offsets = grid.points[grid.valid] - transform_points(invert(T_world_sensor), centre)
    cells = grid.valid[np.linalg.norm(offsets, axis=1) < reach]
    if not len(cells):
        return np.empty((0, 3))
    points, _ = grid.around(cells)
    return transform_points(T_world_sensor, valid_points(points))


def _unseen(grid: Grid, T_world_sensor: np.ndarray, points: np.ndarray, slack: float) -> np.ndarray:
    """Return those points (n, 3) whose place a frame does not show; elsewhere it overrules them.

    A map forgets only what is seen through by centimetres, and so keeps the ghost of a picked part.
    """
    if not len(points) or not len(grid.valid):
        return points
    rays, ends = transform_points(invert(T_world_sensor), points), grid.points[grid.valid]
    distances, ranges = np.linalg.norm(rays, axis=1), np.linalg.norm(ends, axis=1)
    tree = cKDTree(ends / ranges[:, None], balanced_tree=False)
    angles, nearest = tree.query(rays / distances[:, None])
    return points[(angles > grid.pitch) | (ranges[nearest] < distances - slack)]


@kernel
def _are_empty(
    T_grasp_world: np.ndarray, boxes: np.ndarray, points: np.ndarray, most: int
) -> np.ndarray:
    """Return at which poses the boxes hold fewer than `most` points."""
    empty = np.ones(len(T_grasp_world), np.bool_)
    for grasp in range(len(empty)):
        pose, count = T_grasp_world[grasp], 0
        for i in range(len(points)):
            x, y, z = moved(pose, row_of(points, i))
            for box in range(len(boxes)):
                count += (
                    boxes[box, 0, 0] < x < boxes[box, 1, 0]
                    and boxes[box, 0, 1] < y < boxes[box, 1, 1]
                    and boxes[box, 0, 2] < z < boxes[box, 1, 2]
                )
            if count >= most:
                empty[grasp] = False
                break
    return empty
