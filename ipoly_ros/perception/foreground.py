"""A whole frame at full resolution, and which of its pixels could be of an object."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ipoly_ros.geometry.camera import Camera
from ipoly_ros.geometry.poses import look_at
from ipoly_ros.geometry.view import point_rows
from ipoly_ros.kernels import kernel
from ipoly_ros.perception.cleaning import crop
from ipoly_ros.perception.noise import estimate_noise
from ipoly_ros.perception.pinhole_image import SPACING, PinholeImage, native_image, resampled
from ipoly_ros.perception.scene import Scene

WIDEST = 1.5
"""A cloud is resampled up to this tangent of the angle from its middle."""

MOST_ACROSS = 2600


@dataclass(frozen=True, eq=False)
class Foreground:
    """In the frame of `image`.

    Attributes:
        wanted: The pixels that are in the region of interest, and clear of the support.
        floor: The support's plane, or zeros.
        distance: The usual depth of those pixels, at which `error` is given.
        error: Of a point. The support shows the broad errors that the objects hide.
    """

    image: PinholeImage
    wanted: np.ndarray
    floor: np.ndarray
    distance: float
    error: float

    @classmethod
    def of(cls, scene: Scene) -> Foreground:
        """The scene must have raised cells."""
        image = native_image(scene.frame.data) or _resampled(scene)
        floor, per_metre = np.zeros(4), 0.0
        if scene.support is not None:
            floor, per_metre = scene.support.plane @ image.T_sensor_image, 3 * scene.support.noise
        least = scene.settings.min_height
        wanted = _clear_of(image.depth, image.camera.lens, floor, least, per_metre)
        if scene.settings.crops:
            rows, columns = np.nonzero(wanted)
            points = image.points_at(rows, columns)
            crop(points, scene.frame.T_world_sensor, scene.settings)
            wanted[rows, columns] = np.isfinite(points[:, 0])
        depths = scene.grid.points[scene.raised[:: len(scene.raised) // 500 + 1]]
        distance = abs(float(np.median(depths @ image.T_sensor_image[:3, 2]))) + 1e-9
        noise = estimate_noise(image.depth, distance)
        of_plane = (
            0.0 if scene.support is None else min(scene.support.noise * distance, 4 * noise.total)
        )
        return cls(image, wanted, floor, distance, max(noise.total, of_plane))

    @property
    def pixel(self) -> float:
        """The side of a pixel at the usual depth."""
        return self.distance / self.image.camera.fx


def _resampled(scene: Scene) -> PinholeImage:
    grid, points = scene.grid, point_rows(scene.frame.data)  # type: ignore[arg-type]
    raised = grid.points[scene.raised]
    forward = (raised / np.linalg.norm(raised, axis=1, keepdims=True)).sum(axis=0) + (0, 0, 1e-6)  # noqa: RUF005
    T_sensor_image = look_at(np.zeros(3), forward, (0.0, -1.0, 0.0))
    facing = grid.points[grid.valid] @ T_sensor_image[:3, :3]
    slopes = np.clip(facing[:, :2] / np.maximum(facing[:, 2:], 1e-9), -WIDEST, WIDEST)
    low, high = slopes.min(axis=0), slopes.max(axis=0)
    measured = 7 * int(np.count_nonzero(np.abs(points[::7, 2]) < np.inf)) + 1
    spacing = SPACING * grid.pitch * math.sqrt(min(len(grid.valid) / measured, 1.0))
    focal = 1 / max(spacing, float((high - low).max()) / MOST_ACROSS)
    width, height = ((high - low) * focal + 64).astype(int).tolist()
    camera = Camera(width, height, focal, focal, *(32 - low * focal).tolist())
    return resampled(points, camera, T_sensor_image)


@kernel
def _clear_of(
    depth: np.ndarray, lens: tuple, floor: np.ndarray, least: float, per_metre: float
) -> np.ndarray:
    wanted, has_floor = np.empty(depth.shape, np.bool_), floor[3] != 0
    across = floor[0] / lens[0]
    for row in range(depth.shape[0]):
        start = (row - lens[3]) / lens[1] * floor[1] + floor[2] - lens[2] * across
        for column in range(depth.shape[1]):
            z = depth[row, column]
            is_raised = z * (start + column * across) + floor[3] > max(least, per_metre * z)
            wanted[row, column] = (z > 0) & (z < np.inf) & (is_raised | (not has_floor))
    return wanted
