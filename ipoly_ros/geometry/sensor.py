"""The one model of the range sensor: its frustum, ranges, noise and pose error."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from ipoly_ros.geometry.camera import DepthImage
from ipoly_ros.geometry.poses import look_at
from ipoly_ros.geometry.view import Frame, View

POSE_ERROR = 0.002
"""The usual standard deviation (m) of a sensor's position, after a hand-eye calibration."""
REPEAT = math.radians(1.0)
"""A frame with less parallax than this repeats a view: it adds nothing, and shares its errors."""
SAME_VIEW = 0.1
"""Poses with less parallax than this (rad) show the same surface."""
SIGMAS = 3.0
"""An error is believed up to this many standard deviations."""
SAMPLE = 256
"""Points that are read to learn a range."""


@dataclass(frozen=True, eq=False)
class SensorModel:
    """What the settings say of a sensor, and what its frames have shown. Metres and radians.

    Attributes:
        half_angle: Of the cone about its optical axis that it sees, whatever its roll.
        min_range: It measures nothing nearer, and is kept this far from every object.
        max_range: It measures nothing farther.
        max_incidence: Surface at a wider angle to the ray is not surely measured.
        pose_error: The standard deviation of its position, shared by a whole view.
        distance: The range of the objects in the last frame that had any.
        noise: The standard deviation of one point at that range.
        nearest: The least range at which it has measured an object.
        farthest: How far it is known to work: the median range of the first frame with objects.
            Later frames do not count, or each view would justify one a little farther off.
        T_sensor_optical: A cloud's frame need not look along z.
    """

    half_angle: float = 0.425
    min_range: float = 0.15
    max_range: float = 3.0
    max_incidence: float = 1.25
    pose_error: float = POSE_ERROR
    distance: float = math.inf
    noise: float = 0.0
    nearest: float = math.inf
    farthest: float = 0.0
    T_sensor_optical: np.ndarray = field(default_factory=lambda: np.eye(4))

    @property
    def grazing(self) -> float:
        """The least cosine of incidence at which surface is surely measured."""
        return math.cos(self.max_incidence)

    def after(self, frame: Frame, views: Sequence[View]) -> SensorModel:
        """Return the model with what a frame shows: a camera's own cone, the axis, the ranges."""
        model = self
        if isinstance(frame.data, DepthImage):
            camera = frame.data.camera
            slope = min(camera.width / camera.fx, camera.height / camera.fy) / 2
            model = replace(self, half_angle=math.atan(slope), T_sensor_optical=np.eye(4))
        elif views:
            model = replace(self, T_sensor_optical=_optical_frame(views[0].points))
        if not views:
            return model
        ranges = np.sort(np.linalg.norm(np.vstack([sample_rows(v.points) for v in views]), axis=1))
        distance = float(ranges[len(ranges) // 2])
        farthest = self.farthest or max(distance, _median_range(frame))
        nearest = min(self.nearest, float(ranges[0]))
        return replace(model, distance=distance, nearest=nearest, farthest=farthest)

    def noise_at(self, distance: float) -> float:
        """Return the noise at a range. A triangulating sensor's grows with its square."""
        return self.noise * max(distance / self.distance, 1.0) ** 2

    def parallax(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Return the parallax (n, m) between optical poses, at the objects' range."""
        return parallax(first, second, self.distance)

    def independence(self, first: np.ndarray, second: np.ndarray) -> float:
        """Return how far the errors of two poses are their own: 0 if it stood still, up to 1."""
        return min(float(self.parallax(first[None], second[None])[0, 0]) / REPEAT, 1.0)


def parallax(first: np.ndarray, second: np.ndarray, distance: float) -> np.ndarray:
    """Return how much two sets of poses differ as views (n, m) of something `distance` away.

    That is the angle between their axes or the one that their baseline subtends, if it is more.
    """
    turns = np.arccos(np.clip(first[:, :3, 2] @ second[:, :3, 2].T, -1.0, 1.0))
    return np.maximum(turns, distances_between(first, second) / distance)


def distances_between(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the straight-line travel (n, m) between two sets of poses."""
    origin = second[0, :3, 3]
    a, b = first[:, :3, 3] - origin, second[:, :3, 3] - origin
    squares = (a * a).sum(axis=1)[:, None] + (b * b).sum(axis=1) - 2 * a @ b.T
    return np.sqrt(np.maximum(squares, 0.0))


def _median_range(frame: Frame) -> float:
    """Of a depth image, this is the median depth."""
    if isinstance(frame.data, DepthImage):
        ranges = sample_rows(frame.data.depth.ravel(), 4 * SAMPLE)
    else:
        ranges = np.linalg.norm(sample_rows(np.reshape(frame.data, (-1, 3)), 4 * SAMPLE), axis=1)
    ranges = ranges[(ranges > 0) & (ranges < np.inf)]
    return float(np.median(ranges)) if len(ranges) else 0.0


def sample_rows(rows: np.ndarray, count: int = SAMPLE) -> np.ndarray:
    """Return at most `count` rows, in no step with those of an image, as a stride may be."""
    if len(rows) <= count:
        return rows
    return rows.take((_places(count) * len(rows)).astype(int), axis=0)


@cache
def _places(count: int) -> np.ndarray:
    return (np.arange(count) + np.random.default_rng(0).random(count)) / count


def _optical_frame(points: np.ndarray) -> np.ndarray:
    """Return the optical frame of a cloud that looks along the axis nearest to these points."""
    towards = points[len(points) // 2]
    axis = int(np.argmax(np.abs(towards)))
    if axis == 2 and towards[2] > 0:
        return np.eye(4)
    return look_at(np.zeros(3), np.sign(towards[axis]) * np.eye(3)[axis])
