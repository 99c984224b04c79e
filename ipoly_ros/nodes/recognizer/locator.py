"""Placing a sensor's data in the fixed frame, and knowing whether the sensor is at rest."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from ipoly_ros.errors import InputError
from ipoly_ros.geometry.poses import rotation_angle
from ipoly_ros.io.recordings.transforms import SECOND
from ipoly_ros.nodes.recognizer.sensor_poses import PoseMissing, PoseSource
from ipoly_ros.nodes.recognizer.sensor_settings import SensorSettings


class Locator:
    """Answers questions about the sensor from a source of poses.

    Attributes:
        frame: The sensor's frame: the setting, or else that of the last view.
    """

    def __init__(self, source: PoseSource, settings: SensorSettings) -> None:
        self.source, self._settings = source, settings
        self.frame = settings.sensor_frame

    def sensor_frame_for(self, data_frame: str, is_image: bool) -> str:
        """Return the frame of the sensor that took data in `data_frame`, or refuse that frame."""
        if is_image and self._settings.sensor_frame:
            return self._settings.sensor_frame
        if not data_frame:
            raise InputError("its frame_id is empty")
        if self._settings.pose_source == "tf":
            return self._settings.sensor_frame or data_frame
        if data_frame == self._settings.fixed_frame:
            return self.frame
        if self.frame and data_frame != self.frame:
            raise InputError(f"it is in {data_frame!r}, but sensor_pose is that of {self.frame!r}")
        return data_frame

    def are_same(self, first: np.ndarray, second: np.ndarray) -> bool:
        """Return whether two poses differ by no more than a still sensor's do."""
        near = np.linalg.norm(first[:3, 3] - second[:3, 3]) <= self._settings.still_distance
        return bool(near) and rotation_angle(first, second) <= self._settings.still_angle

    def is_moving(self, frame: str, stamp: int, pose: np.ndarray) -> bool:
        """Return whether a known pose in the settling time before `stamp` differs from `pose`."""
        for share in (1.0, 0.5, 0.1):
            earlier = stamp - round(share * self._settings.settle_time * SECOND)
            with suppress(PoseMissing, InputError):
                if not self.are_same(self.source.at(frame, earlier), pose):
                    return True
        return False

    def resting_pose(self) -> np.ndarray | None:
        """Return the newest pose, or None if the sensor has not settled. Raises PoseMissing."""
        stamp = self.source.newest_stamp(self.frame)
        pose = self.source.at(self.frame, stamp)
        return None if self.is_moving(self.frame, stamp, pose) else pose
