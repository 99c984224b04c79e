"""A posed frame as a depth buffer, which says what the sensor saw along the ray to any point."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ipoly_ros.geometry.camera import Camera, DepthImage
from ipoly_ros.geometry.poses import invert
from ipoly_ros.geometry.sensor import SensorModel, sample_rows
from ipoly_ros.geometry.vectors import moved, row_of
from ipoly_ros.geometry.view import Frame, valid_points
from ipoly_ros.kernels import kernel

OUTSIDE, HIDDEN, MET, THROUGH, HOLE = range(5)
"""A point is out of the frame; behind something; measured; seen past; or where no depth came."""

WIDEST_SLOPE = 2.5
"""A cloud is kept to 68 degrees from its axis, since a pinhole cannot hold a half space."""
POINTS_A_PIXEL = 2.0
"""A cloud's points need not lie on a grid, and fewer than this would leave gaps."""
FEWEST_RETURNS = 4
MOST_PIXELS = 1024
"""On a side of a cloud's image."""


@dataclass(frozen=True, eq=False)
class RangeImage:
    """A frame, and the sensor as it then was. It is read only when asked, and copied to keep."""

    frame: Frame
    sensor: SensorModel

    @cached_property
    def pose(self) -> np.ndarray:
        """The optical frame's pose in the fixed frame."""
        return self.frame.T_world_sensor @ self.sensor.T_sensor_optical

    @cached_property
    def image(self) -> DepthImage:
        """The depth image; of a cloud, that of a pinhole camera as fine as its points."""
        if isinstance(self.frame.data, DepthImage):
            return self.frame.data
        points = valid_points(self.frame.data)
        return _image_of(points @ self.sensor.T_sensor_optical[:3, :3].astype("f"), self.sensor)

    @cached_property
    def kept(self) -> RangeImage:
        """A copy that outlives the caller's buffer."""
        image = DepthImage(self.image.depth.copy(), self.image.camera)
        return RangeImage(Frame(image, self.pose), self.sensor.after(Frame(image), ()))

    @property
    def pixel(self) -> float:
        """The angle between neighbouring rays."""
        return 1.0 / self.image.camera.fx

    @property
    def has_data(self) -> bool:
        """Whether enough rays met something, or were measured as empty, to show any object."""
        return bool(np.count_nonzero(self.image.depth[::2, ::2] > 0) >= FEWEST_RETURNS)

    def verdicts(self, points: np.ndarray, across: float, along: float) -> np.ndarray:
        """Return what the frame says of each point (n, 3) of the fixed frame.

        A point may be misplaced by `across` the ray, or by a pixel if that is more, and by `along`
        it. It is seen through only if it would be so anywhere within those.
        """
        rows, lens = np.ascontiguousarray(points, float), self.image.camera.lens
        return _verdicts(self.image.depth, lens, invert(self.pose), rows, across, along)


@kernel
def depth_buffer(
    rows: np.ndarray, columns: np.ndarray, depths: np.ndarray, shape: tuple
) -> np.ndarray:
    """Return an image of the least depth in each cell, and NaN where none fell."""
    image = np.full(shape, np.nan, np.float32)
    for i in range(len(depths)):
        if depths[i] > 0 and 0 <= rows[i] < shape[0] and 0 <= columns[i] < shape[1]:
            row, column = int(rows[i]), int(columns[i])
            if not image[row, column] <= depths[i]:
                image[row, column] = depths[i]
    return image


def _image_of(points: np.ndarray, sensor: SensorModel) -> DepthImage:
    """The image holds the sensor's cone and all the points, so that a lack of them shows."""
    depths = np.ascontiguousarray(points[:, 2])
    with np.errstate(divide="ignore", invalid="ignore"):
        across, down = points[:, 0] / depths, points[:, 1] / depths
    some = np.column_stack([sample_rows(each, 2000) for each in (across, down, depths)])
    some = some[(some[:, 2] > 0) & (np.abs(some[:, :2]).max(axis=1) < WIDEST_SLOPE), :2]
    reach = max(math.tan(sensor.half_angle), float(np.abs(some).max(initial=0.0)))
    pitch = 2 * reach / MOST_PIXELS
    if len(some):
        cell = max(float(np.ptp(some, axis=0).max()) / 24, pitch)
        area = cell**2 * len(np.unique((some // cell) @ (1.0, 1e4)))
        pitch = max(pitch, math.sqrt(POINTS_A_PIXEL * area / len(points)))
    side, focal = int(2 * reach / pitch) + 3, 1.0 / pitch
    depth = depth_buffer(down * focal + side / 2, across * focal + side / 2, depths, (side, side))
    return DepthImage(depth, Camera(side, side, focal, focal, (side - 1) / 2, (side - 1) / 2))


@kernel
def _verdicts(
    depth: np.ndarray,
    lens: tuple,
    T_optical_world: np.ndarray,
    points: np.ndarray,
    across: float,
    along: float,
) -> np.ndarray:
    fx, fy, cx, cy = lens
    verdicts = np.full(len(points), OUTSIDE, np.int8)
    for i in range(len(points)):
        x, y, z = moved(T_optical_world, row_of(points, i))
        u, v = x / z * fx + cx + 0.5, y / z * fy + cy + 0.5
        if not (z > 0 and 0 <= u < depth.shape[1] and 0 <= v < depth.shape[0]):
            continue
        reach, nearest, met, returns = max(int(across * fx / z + 0.5), 1), np.inf, False, 0
        for near in range(9):
            row = min(max(int(v) + (near // 3 - 1) * reach, 0), depth.shape[0] - 1)
            column = min(max(int(u) + (near % 3 - 1) * reach, 0), depth.shape[1] - 1)
            if depth[row, column] > 0:
                returns += 1
                nearest = min(nearest, depth[row, column])
                met |= abs(depth[row, column] - z) <= along
        if met or nearest < z:
            verdicts[i] = MET if met else HIDDEN
        else:
            verdicts[i] = THROUGH if returns > 4 else HOLE
    return verdicts
