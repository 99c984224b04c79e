"""What a sensor delivers (a frame), and what it shows of one object (a view)."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from ipoly_ros.errors import InputError
from ipoly_ros.geometry.adapters import as_array
from ipoly_ros.geometry.camera import DepthImage
from ipoly_ros.geometry.poses import checked_pose, transform_points
from ipoly_ros.kernels import kernel


@dataclass(frozen=True, eq=False)
class Frame:
    """One raw measurement.

    Attributes:
        data: A depth image, or points in the sensor's frame, (n, 3) or organised (rows,
            columns, 3). Invalid points may stay in. The sensor is at the origin and may look
            along any axis.
        T_world_sensor: The sensor's pose in the fixed frame.
        mask: Optional integer labels, one for each pixel or point; 0 is no object.
    """

    data: DepthImage | np.ndarray
    T_world_sensor: np.ndarray = field(default_factory=lambda: np.eye(4))
    mask: np.ndarray | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "T_world_sensor", checked_pose(self.T_world_sensor))
        object.__setattr__(self, "data", as_array(self.data))


@dataclass(frozen=True, eq=False)
class View:
    """One object, seen from one pose.

    Attributes:
        points: The object's points (n, 3) in the sensor's frame. Invalid ones are dropped.
        T_world_sensor: The sensor's pose in the fixed frame.
        scene: The whole frame's data, as evidence of free space and of occluders.
        support: The plane (a, b, c, d) in the fixed frame that the object stands on, with its
            unit normal towards the object.
    """

    points: np.ndarray
    T_world_sensor: np.ndarray = field(default_factory=lambda: np.eye(4))
    scene: DepthImage | np.ndarray | None = None
    support: np.ndarray | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "points", valid_points(self.points))
        object.__setattr__(self, "T_world_sensor", checked_pose(self.T_world_sensor))

    @classmethod
    def from_depth(
        cls, image: DepthImage, mask: np.ndarray | None = None, pose: np.ndarray | None = None
    ) -> View:
        """Build from a depth image, the object's mask, and the sensor's pose."""
        return cls(image.points(mask), np.eye(4) if pose is None else pose, image)

    def world_points(self) -> np.ndarray:
        """Return the points in the fixed frame."""
        return transform_points(self.T_world_sensor, self.points)


def point_rows(points: ArrayLike) -> np.ndarray:
    """Return any array of points as contiguous, writeable float32 rows, as kernels take them."""
    array = np.asarray(as_array(points))
    if array.ndim < 2 or array.shape[-1] != 3 or array.dtype.kind not in "fiu":
        raise InputError(f"points must be numbers in three columns, not of shape {array.shape}")
    return np.require(array.reshape(-1, 3), np.float32, ["C", "W"])


def valid_points(points: ArrayLike) -> np.ndarray:
    """Return the finite points (n, 3) that are not at the origin, which stands for no depth."""
    return _drop_invalid(point_rows(points))


@kernel
def _drop_invalid(points: np.ndarray) -> np.ndarray:
    kept = np.empty_like(points)
    count = 0
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        if 0.0 < abs(x) + abs(y) + abs(z) < np.inf:
            kept[count, 0], kept[count, 1], kept[count, 2] = x, y, z
            count += 1
    return kept[:count] if 2 * count > len(points) else kept[:count].copy()
