"""Forward kinematics of a serial chain."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ipoly_ros.kernels import kernel

TURN = 2 * math.pi


@dataclass(frozen=True, eq=False)
class Chain:
    """Joints that turn about, or slide along, their own z.

    Frame 0 is the fixed frame, frame i moves with joint i, and the last is the optical frame.

    Attributes:
        names: The joints, from the base.
        origins: Each frame but the first in the one before it, with its joint at zero.
        sliding: Which joints are prismatic.
        low: The lowest positions; -Inf for an endless joint.
        high: The highest positions.
        speeds: The speed limits.
    """

    names: tuple[str, ...]
    origins: np.ndarray
    sliding: np.ndarray
    low: np.ndarray
    high: np.ndarray
    speeds: np.ndarray

    def frames(self, joints: np.ndarray) -> np.ndarray:
        """Return every frame's pose (joints + 2, 4, 4) in the fixed frame."""
        frames = np.tile(np.eye(4), (len(self.origins) + 1, 1, 1))
        place_frames(self.origins, self.sliding, np.array(joints, float), frames)
        return frames

    def sensor_pose(self, joints: np.ndarray) -> np.ndarray:
        """Return the optical frame's pose in the fixed frame."""
        return self.frames(joints)[-1]

    def allows(self, joints: np.ndarray) -> bool:
        """Return whether positions (..., joints) are all inside the limits."""
        return bool(((joints >= self.low) & (joints <= self.high)).all())

    def nearest_turns(self, joints: np.ndarray, near: np.ndarray) -> np.ndarray:
        """Return a posture with its endless joints on the turn nearest `near`.

        Drivers may report such a joint within one turn, however far it has gone.
        """
        return joints + TURN * np.isinf(self.high) * np.rint((near - joints) / TURN)

    def separation(self, first: np.ndarray, second: np.ndarray) -> float:
        """Return by how much the worst joint differs between two postures."""
        return float(np.abs(self.nearest_turns(first, second) - second).max())

    def random(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Return positions (count, joints) inside the limits, and within one turn."""
        spans = self.high - self.low
        half = np.where(self.sliding, spans, np.minimum(spans, TURN)) / 2
        middle = np.minimum(np.maximum(0.0, self.low + half), self.high - half)
        return middle + half * rng.uniform(-1, 1, (count, len(self.names)))

    @property
    def _lengths(self) -> np.ndarray:
        travel = np.where(self.sliding, np.maximum(np.abs(self.low), np.abs(self.high)), 0.0)
        return np.linalg.norm(self.origins[1:, :3, 3], axis=1) + travel

    @property
    def reach(self) -> float:
        """A bound on the sensor's distance from the first joint."""
        return float(self._lengths.sum())

    def levers(self, owners: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """Return a bound on how far any of some points moves for a unit of each joint's motion.

        The points lie in the frames `owners`, at the distances `offsets` from their origins.
        """
        along = np.cumsum([0.0, 0.0, *self._lengths])
        joints = np.arange(1, len(self.names) + 1)[:, None]
        arms = np.where(owners >= joints, along[owners] - along[joints] + offsets, 0.0)
        travel = (self.high - self.low)[self.sliding].sum()
        return np.where(self.sliding, 1.0, arms.max(axis=1) + travel)


@kernel
def place_frames(
    origins: np.ndarray, sliding: np.ndarray, joints: np.ndarray, frames: np.ndarray
) -> None:
    """Write the top three rows of each frame's pose into `frames`."""
    for row in range(3):
        for column in range(4):
            frames[0, row, column] = row == column
    for i in range(len(origins)):
        turns = i < len(joints) and not sliding[i]
        cosine, sine = (math.cos(joints[i]), math.sin(joints[i])) if turns else (1.0, 0.0)
        slide = joints[i] if i < len(joints) and sliding[i] else 0.0
        for row in range(3):
            for column in range(4):
                frames[i + 1, row, column] = (
                    frames[i, row, 0] * origins[i, 0, column]
                    + frames[i, row, 1] * origins[i, 1, column]
                    + frames[i, row, 2] * origins[i, 2, column]
                )
            x, y = frames[i + 1, row, 0], frames[i + 1, row, 1]
            frames[i + 1, row, 0] = cosine * x + sine * y
            frames[i + 1, row, 1] = cosine * y - sine * x
            frames[i + 1, row, 3] += frames[i, row, 3] + slide * frames[i + 1, row, 2]
