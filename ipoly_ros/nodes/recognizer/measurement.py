"""A sensor's message, with the pose, calibration and mask that go with it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from sensor_msgs.msg import CameraInfo, Image, LaserScan, PointCloud2

from ipoly_ros.geometry.poses import invert, transform_points
from ipoly_ros.geometry.view import Frame
from ipoly_ros.io.point_fields import decode_cloud, decode_depth, decode_image
from ipoly_ros.recognition.contours.scans import scan_points

Data: TypeAlias = PointCloud2 | Image | LaserScan


@dataclass(eq=False)
class Measurement:
    """A message, and what it needs before it can be used."""

    message: Data
    stamp: int
    arrived: float
    sensor_frame: str
    T_world_sensor: np.ndarray | None = None
    T_world_data: np.ndarray | None = None
    camera_info: CameraInfo | None = None
    mask: Image | None = None
    lacks: str = ""

    def frame(self) -> Frame:
        """Decode a cloud or a depth image."""
        assert self.T_world_sensor is not None and self.T_world_data is not None
        mask = None if self.mask is None else decode_image(self.mask)
        if isinstance(self.message, Image):
            return Frame(decode_depth(self.message, self.camera_info), self.T_world_data, mask)
        points = decode_cloud(self.message)
        if self.sensor_frame != self.message.header.frame_id:
            points[~points.any(axis=-1)] = np.nan
            with np.errstate(invalid="ignore"):
                points = transform_points(invert(self.T_world_sensor) @ self.T_world_data, points)
        return Frame(points, self.T_world_sensor, mask)

    def scan(self) -> tuple[np.ndarray, np.ndarray]:
        """Decode a LaserScan, and return its points (n, 2) and the pose of their plane."""
        assert self.T_world_data is not None
        scan = self.message
        angles, limits = (scan.angle_min, scan.angle_increment), (scan.range_min, scan.range_max)
        return scan_points(scan.ranges, *angles, *limits), self.T_world_data
