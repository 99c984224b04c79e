"""What a frame shows to be empty, in a form small enough to keep for many frames."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ipoly_ros.geometry.camera import DepthImage
from ipoly_ros.geometry.poses import invert, look_at, make_pose
from ipoly_ros.geometry.vectors import Vector, length, moved, rotated, row_of, uint32
from ipoly_ros.geometry.view import Frame
from ipoly_ros.kernels import kernel, step
from ipoly_ros.perception.grid import Grid

SIDE = 128
"""The bins across a range image."""
BIN_PITCHES = 1.6
"""A bin is this many of the grid's cells wide, so that a surface leaves no bin empty."""
VOID = 1e3
"""The range given to a ray that met nothing (m)."""
MARGIN, MARGIN_SHARE = 0.005, 0.02
"""A ray must pass a place by this distance (m) and this share of its range: a stereo camera's
error, or a hand-eye error of a degree."""


class RangeImages(NamedTuple):
    """For each of n frames, how far it saw in each direction, by stereographic projection.

    Attributes:
        T_image_world: Poses (n, 4, 4) whose z is the middle of the field of view.
        scales: Bins (n,) for each unit of the projection.
        ranges: The least range (n, SIDE, SIDE) in each bin and its neighbours; 0 if unknown.
    """

    T_image_world: np.ndarray
    scales: np.ndarray
    ranges: np.ndarray

    @classmethod
    def of(cls, frame: Frame, grid: Grid) -> RangeImages:
        """Return the one image of a frame that has at least one point."""
        ends = np.concatenate([grid.points[grid.valid], _rays_into_the_void(frame)])
        forward = (grid.points[grid.sample].astype(float)).mean(axis=0) + np.array([0, 0, 1e-6])
        T_sensor_image = make_pose(look_at(np.zeros(3), forward, (0.0, -1.0, 0.0))[:3, :3])
        scale, ranges = _binned(ends, invert(T_sensor_image), BIN_PITCHES * grid.pitch)
        T_image_world = invert(frame.T_world_sensor @ T_sensor_image)
        return cls(T_image_world[None], np.array([scale]), ranges[None])

    def then(self, newer: RangeImages, most: int) -> RangeImages:
        """Return the last `most` images, ending with a newer one in place of any from its pose."""
        differs = np.abs(self.T_image_world - newer.T_image_world).max(axis=(1, 2)) > MARGIN
        kept = np.flatnonzero(differs)[1 - most :]
        return RangeImages(
            *(np.concatenate([old[kept], new]) for old, new in zip(self, newer, strict=True))
        )


def _rays_into_the_void(frame: Frame) -> np.ndarray:
    """Return far points along the rays that a depth image marks +Inf (REP 117)."""
    if not isinstance(image := frame.data, DepthImage):
        return np.empty((0, 3), np.float32)
    stride = max(max(image.depth.shape) // (2 * SIDE), 1)
    rows, columns = np.nonzero(image.depth[::stride, ::stride] == np.inf)
    far = np.full(len(rows), VOID, np.float32)
    return image.camera.unproject(columns * stride, rows * stride, far)


@step
def _projected(point: Vector) -> Vector:
    """Return the stereographic coordinates of a direction, and its range."""
    distance = length(point)
    below = max(distance + point[2], 0.3 * distance, 1e-12)
    return point[0] / below, point[1] / below, distance


@step
def _least_around(image: np.ndarray, row: int, column: int) -> float:
    least = np.inf
    for near_row in range(row - 1, row + 2):
        for near_column in range(column - 1, column + 2):
            least = min(least, image[near_row, near_column])
    return least


@kernel
def _binned(ends: np.ndarray, T_image_sensor: np.ndarray, angle: float) -> tuple[float, np.ndarray]:
    places, widest = np.empty((len(ends), 3)), 0.0
    for i in range(len(ends)):
        across, down, distance = _projected(rotated(T_image_sensor, row_of(ends, i)))
        places[i, 0], places[i, 1], places[i, 2] = across, down, distance
        widest = max(widest, abs(across), abs(down))
    scale = min(2.0 / angle, (SIDE / 2 - 2) / max(widest, 1e-9))
    nearest = np.full((SIDE, SIDE), np.inf, np.float32)
    for i in range(len(ends)):
        row, column = int(places[i, 1] * scale + SIDE / 2), int(places[i, 0] * scale + SIDE / 2)
        nearest[row, column] = min(nearest[row, column], places[i, 2])
    ranges = np.zeros((SIDE, SIDE), np.float32)
    for row in range(1, SIDE - 1):
        for column in range(1, SIDE - 1):
            if nearest[row, column] < np.inf:
                ranges[row, column] = _least_around(nearest, row, column)
    return scale, ranges


@step
def sees_past(ranges: np.ndarray, scale: float, point: Vector) -> bool:
    """Return whether all of an image's rays round a point of its own frame went on past it."""
    across, down, distance = _projected(point)
    row = min(max(down * scale + SIDE / 2, 0.0), SIDE - 1.0)
    column = min(max(across * scale + SIDE / 2, 0.0), SIDE - 1.0)
    return ranges[uint32(row), uint32(column)] > distance * (1 + MARGIN_SHARE) + MARGIN


@kernel
def seen_through(images: RangeImages, points: np.ndarray) -> np.ndarray:
    """Return which points (m, 3) of the fixed frame each image shows to be empty space (n, m)."""
    empty = np.empty((len(images.scales), len(points)), np.bool_)
    for image in range(len(empty)):
        T_image_world, ranges = images.T_image_world[image], images.ranges[image]
        for i in range(len(points)):
            point = moved(T_image_world, row_of(points, i))
            empty[image, i] = sees_past(ranges, images.scales[image], point)
    return empty
