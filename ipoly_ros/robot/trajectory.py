"""Timing a path of joint positions."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ipoly_ros.robot.chain import Chain
from ipoly_ros.robot.settings import ArmSettings

_PEAK_SPEED, _PEAK_ACCELERATION = 1.5, 6.0
"""Of the profile 3 s^2 - 2 s^3 over unit distance and time."""
_CHORDS = 20
"""The sensor's speed along a line is taken from so many straight pieces."""
_SHORTEST = 0.01
"""A controller needs times that rise, even where the arm stays (s)."""


@dataclass(frozen=True, eq=False)
class Trajectory:
    """Straight lines between waypoints (n, joints), at rest at each, reached at `times` (s).

    Each line follows 3 s^2 - 2 s^3, which a controller's cubic interpolation reproduces exactly.
    """

    waypoints: np.ndarray
    times: np.ndarray

    @classmethod
    def along(cls, waypoints: np.ndarray, chain: Chain, settings: ArmSettings) -> Trajectory:
        """Return the quickest such trajectory inside the limits of speed and acceleration."""
        durations = [_duration(start, end, chain, settings) for start, end in pairwise(waypoints)]
        return cls(waypoints, np.cumsum([0.0, *durations]))

    @property
    def duration(self) -> float:
        return float(self.times[-1])

    def at(self, time: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the positions and velocities at a time from the start."""
        line = int(np.clip(np.searchsorted(self.times, time), 1, len(self.times) - 1))
        start, end = self.waypoints[line - 1 : line + 1]
        duration = self.times[line] - self.times[line - 1]
        share = np.clip((time - self.times[line - 1]) / duration, 0.0, 1.0)
        positions = start + (end - start) * share**2 * (3 - 2 * share)
        positions = np.clip(positions, np.minimum(start, end), np.maximum(start, end))
        return positions, (end - start) * 6 * share * (1 - share) / duration

    def sample_times(self, period: float) -> np.ndarray:
        """Return times after the start, at most `period` apart, that include every waypoint's."""
        lines = [
            np.linspace(start, end, math.ceil((end - start) / period) + 1)[1:]
            for start, end in pairwise(self.times)
        ]
        return np.concatenate(lines)


def _duration(start: np.ndarray, end: np.ndarray, chain: Chain, settings: ArmSettings) -> float:
    motion = np.abs(end - start)
    places = [chain.sensor_pose(joints)[:3, 3] for joints in np.linspace(start, end, _CHORDS + 1)]
    sensor_rate = _CHORDS * np.linalg.norm(np.diff(places, axis=0), axis=1).max()
    return max(
        _PEAK_SPEED * (motion / np.minimum(chain.speeds, settings.joint_speed)).max(),
        _PEAK_SPEED * sensor_rate / settings.sensor_speed,
        math.sqrt(_PEAK_ACCELERATION * motion.max() / settings.joint_acceleration),
        _SHORTEST,
    )
