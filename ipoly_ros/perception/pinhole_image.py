"""Any range data as a pinhole depth image, at the resolution that it was measured in."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace

import numpy as np

from ipoly_ros.geometry.camera import Camera, DepthImage
from ipoly_ros.geometry.vectors import rotated, row_of
from ipoly_ros.geometry.view import point_rows
from ipoly_ros.kernels import kernel, step

ON_LATTICE = 0.02
"""An organised cloud is a depth image if its rays are within this many pixels of a pinhole's."""

SPACING = 1.1
"""A cloud is resampled on pixels this many times its points' spacing, so that few stay empty."""

FARTHEST_FILL = 0.75
"""A pixel takes the depth of a point up to this many pixels from its centre."""


@dataclass(frozen=True, eq=False)
class PinholeImage:
    """Depth along z (REP 118) for a camera at the sensor, which may face any way."""

    depth: np.ndarray
    camera: Camera
    T_sensor_image: np.ndarray = field(default_factory=lambda: np.eye(4))

    def window(self, rows: slice, columns: slice) -> PinholeImage:
        """Return a copy of a part of the image, perhaps of every few pixels only."""
        depth = self.depth[rows, columns].copy()
        return replace(self, depth=depth, camera=cropped(self.camera, rows, columns))

    def pixels_of(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows and columns of those points, in the sensor's frame, that are in view."""
        pixels = _pixels(point_rows(points), self._turn, self.camera.lens, self.depth.shape)
        rows, columns = pixels if pixels.min(initial=0) >= 0 else pixels[:, pixels[0] >= 0]
        return rows, columns

    def sample(self, values: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Return an image's value at each point in the sensor's frame, or 0 if out of view."""
        rows, columns = _pixels(point_rows(points), self._turn, self.camera.lens, self.depth.shape)
        return np.where(rows >= 0, values[rows, columns], 0)

    def as_depth_image(self) -> DepthImage:
        """Return the image, for a sensor whose frame is the image's."""
        return DepthImage(self.depth, self.camera)

    def points_at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return the points of some pixels, in the sensor's frame."""
        points = self.camera.unproject(columns, rows, self.depth[rows, columns])
        return points @ self._turn.astype(np.float32)

    @property
    def _turn(self) -> np.ndarray:
        return np.array(self.T_sensor_image[:3, :3].T, order="C")


def cropped(camera: Camera, rows: slice, columns: slice) -> Camera:
    """Return the camera of a slice of its image."""
    down, across = range(camera.height)[rows], range(camera.width)[columns]
    focal = camera.fx / across.step, camera.fy / down.step
    centre = (camera.cx - across.start) / across.step, (camera.cy - down.start) / down.step
    return Camera(len(across), len(down), *focal, *centre)


def native_image(data: DepthImage | np.ndarray | None) -> PinholeImage | None:
    """Return a depth image, or an organised cloud that came from one, as it is. Otherwise None."""
    if isinstance(data, DepthImage):
        return PinholeImage(np.require(data.depth, requirements="W"), data.camera)
    if data is None or np.ndim(data) != 3 or min(np.shape(data)[:2]) < 8:
        return None
    height, width, _ = data.shape
    rows, columns = np.divmod(np.arange(997) * (height * width) // 997, width)
    sample = data[rows, columns].astype(float)
    valid = np.isfinite(sample).all(axis=1) & (sample[:, 2] > 0)
    lines = []
    for axis, pixels in enumerate((columns[valid], rows[valid])):
        slopes = sample[valid, axis] / sample[valid, 2]
        if len(slopes) < 8 or not np.ptp(slopes) > 0:
            return None
        focal, centre = np.linalg.lstsq(np.c_[slopes, np.ones(len(slopes))], pixels, rcond=None)[0]
        if not focal > 0 or np.abs(focal * slopes + centre - pixels).max() > ON_LATTICE:
            return None
        lines.append((float(focal), float(centre)))
    (fx, cx), (fy, cy) = lines
    return PinholeImage(np.array(data[..., 2], np.float32), Camera(width, height, fx, fy, cx, cy))


def resampled(points: np.ndarray, camera: Camera, T_sensor_image: np.ndarray) -> PinholeImage:
    """Return a cloud as a camera would see it. Each pixel is one point, so noise stays as it is."""
    turn, shape = np.array(T_sensor_image[:3, :3].T, order="C"), (camera.height, camera.width)
    depth = _resample(point_rows(points), turn, camera.lens, shape)
    return PinholeImage(depth, camera, T_sensor_image)


@kernel
def _pixels(points: np.ndarray, turn: np.ndarray, lens: tuple, shape: tuple) -> np.ndarray:
    pixels = np.full((2, len(points)), -1, np.int32)
    for i in range(len(points)):
        x, y, z = rotated(turn, row_of(points, i))
        column, row = x / z * lens[0] + lens[2] + 0.5, y / z * lens[1] + lens[3] + 0.5
        if z > 0 and 0 <= column < shape[1] and 0 <= row < shape[0]:
            pixels[0, i], pixels[1, i] = int(row), int(column)
    return pixels


@step
def _slope(before: np.ndarray, here: np.ndarray, after: np.ndarray, axis: int) -> float:
    """Return the change of depth a pixel, or 0 where the two sides show an edge."""
    back = (here[2] - before[2]) / (1.0 + here[axis] - before[axis] + 1e-3)
    forth = (after[2] - here[2]) / (1.0 + after[axis] - here[axis] + 1e-3)
    both = (after[2] - before[2]) / (2.0 + after[axis] - before[axis])
    return both if back * forth > 0 and max(back / forth, forth / back) < 4.0 else 0.0


@kernel
def _resample(points: np.ndarray, turn: np.ndarray, lens: tuple, shape: tuple) -> np.ndarray:
    """Take the point nearest to each pixel's centre, and slide it there along the surface."""
    nearest = np.full((shape[0] + 2, shape[1] + 2, 3), np.nan, np.float32)
    apart = np.full((shape[0] + 2, shape[1] + 2), FARTHEST_FILL**2, np.float32)
    for i in range(len(points)):
        x, y, z = rotated(turn, row_of(points, i))
        column, row = x / z * lens[0] + lens[2] + 1.0, y / z * lens[1] + lens[3] + 1.0
        if 0 < z < np.inf and 0 <= column < shape[1] + 1 and 0 <= row < shape[0] + 1:
            for down in range(int(row), int(row) + 2):
                for across in range(int(column), int(column) + 2):
                    square = (column - across) ** 2 + (row - down) ** 2
                    if square < apart[down, across]:
                        apart[down, across] = square
                        nearest[down, across, 0] = column - across
                        nearest[down, across, 1], nearest[down, across, 2] = row - down, z
    depth = np.empty(shape, np.float32)
    for down in range(1, shape[0] + 1):
        for across in range(1, shape[1] + 1):
            here = nearest[down, across]
            z = here[2]
            if not math.isnan(z):
                z -= here[0] * _slope(nearest[down, across - 1], here, nearest[down, across + 1], 0)
                z -= here[1] * _slope(nearest[down - 1, across], here, nearest[down + 1, across], 1)
            depth[down - 1, across - 1] = z
    return depth
