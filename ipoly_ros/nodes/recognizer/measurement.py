"""A sensor's message, with the pose, calibration and mask that go with it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from sensor_msgs.msg import CompressedImage, Image, LaserScan, PointCloud2

from ipoly_ros.errors import InputError
from ipoly_ros.geometry.lens import Lens
from ipoly_ros.geometry.poses import invert, transform_points
from ipoly_ros.geometry.view import Frame
from ipoly_ros.io.frames import require_own_frame
from ipoly_ros.io.point_fields import decode_cloud, decode_depth, decode_image
from ipoly_ros.nodes.recognizer.sensor_settings import SensorSettings
from ipoly_ros.recognition.contours.scans import scan_points

Data: TypeAlias = PointCloud2 | Image | CompressedImage | LaserScan


@dataclass(eq=False)
class Measurement:
    """A message, and what it needs before it can be used."""

    message: Data
    stamp: int
    arrived: float
    sensor_frame: str
    settings: SensorSettings
    T_world_sensor: np.ndarray | None = None
    T_world_data: np.ndarray | None = None
    lens: Lens | None = None
    mask: Image | None = None
    lacks: str = ""

    @property
    def data_frame(self) -> str:
        """An image's rays are in the sensor's frame, whatever its header says."""
        return self.sensor_frame if is_image(self.message) else self.message.header.frame_id

    def frame(self) -> Frame:
        """Decode a cloud or a depth image."""
        assert self.T_world_sensor is not None and self.T_world_data is not None
        mask, settings = None if self.mask is None else decode_image(self.mask), self.settings
        if self.lens is not None:
            image = self.lens.undistort(decode_depth(self.message, settings.depth_scale))
            labels = None if mask is None else self.lens.undistort_labels(mask)
            return Frame(image, self.T_world_sensor, labels)
        self._refuse_lens()
        points = decode_cloud(self.message, settings.depth_scale)
        if self.sensor_frame != self.data_frame:
            points[~points.any(axis=-1)] = np.nan
            with np.errstate(invalid="ignore"):
                points = transform_points(invert(self.T_world_sensor) @ self.T_world_data, points)
        elif self.data_frame == settings.fixed_frame and not settings.sensor_frame:
            require_own_frame(points, self.data_frame, "sensor_frame")
        return Frame(points, self.T_world_sensor, mask)

    def scan(self) -> tuple[np.ndarray, np.ndarray]:
        """Decode a LaserScan, and return its points (n, 2) and the pose of their plane."""
        assert self.T_world_data is not None
        self._refuse_lens()
        scan = self.message
        angles, limits = (scan.angle_min, scan.angle_increment), (scan.range_min, scan.range_max)
        scale = self.settings.depth_scale or 1.0
        return scale * scan_points(scan.ranges, *angles, *limits), self.T_world_data

    def _refuse_lens(self) -> None:
        if self.settings.lens != "auto":
            raise InputError("the parameter lens is set, and this is no depth image")


def is_image(message: Data) -> bool:
    """Return whether a message is a depth image, compressed or not."""
    return isinstance(message, (Image, CompressedImage))
