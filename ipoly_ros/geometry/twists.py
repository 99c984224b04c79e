"""Small motions in the order of REP 103: a translation, and then a rotation vector."""

from __future__ import annotations

import numpy as np

from ipoly_ros.geometry.poses import from_motions, to_motions


def to_twists(poses: np.ndarray) -> np.ndarray:
    """Return the twists (..., 6) of poses (..., 4, 4)."""
    return np.roll(to_motions(poses), 3, axis=-1)


def from_twist(twist: np.ndarray) -> np.ndarray:
    """Return the pose of one twist."""
    return from_motions(np.roll(twist, 3)[None])[0]


def adjoints(poses: np.ndarray) -> np.ndarray:
    """Return the matrices (n, 6, 6) that carry a twist from frame b to frame a, for `T_a_b`."""
    matrices, rotations = np.zeros((len(poses), 6, 6)), poses[:, :3, :3]
    matrices[:, :3, :3] = matrices[:, 3:, 3:] = rotations
    matrices[:, :3, 3:] = np.cross(np.eye(3), poses[:, None, :3, 3]) @ rotations
    return matrices
