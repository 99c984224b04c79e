"""Rigid poses as 4x4 matrices. `T_a_b` maps coordinates in frame b to frame a."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike
from transforms3d import axangles, quaternions

from ipoly_ros.errors import InputError

UNIT_TOLERANCE = 1e-2


def make_pose(rotation: ArrayLike | None = None, translation: ArrayLike = 0.0) -> np.ndarray:
    """Return the pose with this 3x3 rotation (none by default) and this translation."""
    pose = np.eye(4)
    if rotation is not None:
        pose[:3, :3] = rotation
    pose[:3, 3] = translation
    return pose


def checked_pose(pose: ArrayLike) -> np.ndarray:
    """Return `pose` as a float matrix, or raise if it is no finite rigid motion."""
    matrix = np.array(pose, dtype=float)
    if matrix.shape != (4, 4) or not np.isfinite(matrix).all():
        raise InputError("a pose must be a finite 4x4 matrix")
    rotation = matrix[:3, :3]
    skewed = np.abs(rotation.T @ rotation - np.eye(3)).max() > UNIT_TOLERANCE
    if skewed or np.linalg.det(rotation) < 0 or np.abs(matrix[3] - (0, 0, 0, 1)).max() > 1e-6:
        raise InputError("a pose must be a rotation and a translation, with no scale or mirror")
    return matrix


def invert(pose: np.ndarray) -> np.ndarray:
    """Return `T_b_a` for `T_a_b`."""
    rotation = pose[:3, :3].T
    return make_pose(rotation, -rotation @ pose[:3, 3])


def transform_points(pose: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Map points (..., d) by a homogeneous matrix of size d + 1."""
    return points @ pose[:-1, :-1].T + pose[:-1, -1]


def from_quaternion(position: ArrayLike, xyzw: ArrayLike) -> np.ndarray:
    """Return the pose of a position and a unit quaternion in ROS order."""
    quaternion = np.asarray(xyzw, dtype=float)
    if not abs(np.linalg.norm(quaternion) - 1.0) <= UNIT_TOLERANCE:
        raise InputError(f"the quaternion {quaternion.tolist()} is not of unit length")
    return checked_pose(make_pose(quaternions.quat2mat(np.roll(quaternion, 1)), position))


def to_quaternion(pose: np.ndarray) -> np.ndarray:
    """Return a pose's rotation as x, y, z, w."""
    return np.roll(quaternions.mat2quat(pose[:3, :3]), -1)


def rotation_about(axis: ArrayLike, angle: float, through: ArrayLike = (0, 0, 0)) -> np.ndarray:
    """Return the pose that turns by `angle` about an axis through a point."""
    return axangles.axangle2aff(np.asarray(axis, float), angle, np.asarray(through, float))


def rotation_angle(first: np.ndarray, second: np.ndarray) -> float:
    """Return the angle of the rotation between two poses."""
    cosine = (np.sum(first[:3, :3] * second[:3, :3]) - 1.0) / 2.0
    return float(np.arccos(np.clip(cosine, -1.0, 1.0)))


def between(first: np.ndarray, second: np.ndarray, share: float) -> np.ndarray:
    """Return the pose a share of the way along the straight line and the shortest turn."""
    if np.array_equal(first, second):
        return first
    return first @ from_motions(share * to_motions(invert(first) @ second)[None])[0]


def random_rotation(rng: np.random.Generator) -> np.ndarray:
    """Return a uniformly distributed 3x3 rotation."""
    return quaternions.quat2mat(rng.normal(size=4))


def look_at(eye: ArrayLike, target: ArrayLike, up: ArrayLike = (0.0, 0.0, 1.0)) -> np.ndarray:
    """Return optical-frame poses (z forward, y down) at eyes (..., 3) that face `target`."""
    eyes, targets = np.broadcast_arrays(np.asarray(eye, float), np.asarray(target, float))
    forward = targets - eyes
    forward /= np.linalg.norm(forward, axis=-1, keepdims=True)
    upward = np.asarray(up, float)
    along_up = np.abs(forward @ upward) > 0.9999 * np.linalg.norm(upward)
    spare = np.eye(3)[np.argmin(np.abs(upward))]
    right = np.cross(forward, np.where(along_up[..., None], spare, upward))
    right /= np.linalg.norm(right, axis=-1, keepdims=True)
    poses = np.zeros((*eyes.shape[:-1], 4, 4))
    poses[..., :3, :] = np.stack([right, np.cross(forward, right), forward, eyes], axis=-1)
    poses[..., 3, 3] = 1.0
    return poses


def sphere_directions(count: int) -> np.ndarray:
    """Return `count` evenly spread unit vectors, from +z down to -z."""
    index = np.arange(count) + 0.5
    height = 1.0 - 2.0 * index / count
    azimuth = np.pi * (1.0 + np.sqrt(5.0)) * index
    ring = np.sqrt(1.0 - height**2)
    return np.column_stack([ring * np.cos(azimuth), ring * np.sin(azimuth), height])


def to_motions(poses: np.ndarray) -> np.ndarray:
    """Return poses (..., 4, 4) as a rotation vector and a translation (..., 6)."""
    rotations = poses[..., :3, :3]
    transposed = rotations.swapaxes(-1, -2)
    axes = (rotations - transposed)[..., (2, 0, 1), (1, 2, 0)] / 2
    cosines = (np.einsum("...ii", rotations)[..., None] - 1) / 2
    angles = np.arctan2(np.linalg.norm(axes, axis=-1, keepdims=True), cosines)
    if (near_half_turn := cosines < -0.9).any():
        outer = (rotations + transposed) / 2 - cosines[..., None] * np.eye(3)
        longest = np.einsum("...ii->...i", outer).argmax(axis=-1)[..., None, None]
        rows = np.take_along_axis(outer, longest, axis=-2)[..., 0, :]
        rows *= np.where(np.sum(rows * axes, axis=-1, keepdims=True) < 0, -1, 1)
        axes = np.where(near_half_turn, rows, axes)
    turns = axes * angles / np.maximum(np.linalg.norm(axes, axis=-1, keepdims=True), 1e-300)
    return np.concatenate([turns, poses[..., :3, 3]], axis=-1)


def from_motions(motions: np.ndarray) -> np.ndarray:
    """Return the poses (n, 4, 4) of rotation vectors and translations (n, 6)."""
    half_turns = np.linalg.norm(motions[:, :3], axis=1)[:, None, None] / np.pi
    skew = np.cross(np.eye(3), motions[:, None, :3])
    poses = np.tile(np.eye(4), (len(motions), 1, 1))
    poses[:, :3, :3] += np.sinc(half_turns) * skew + np.sinc(half_turns / 2) ** 2 / 2 * skew @ skew
    poses[:, :3, 3] = motions[:, 3:]
    return poses
