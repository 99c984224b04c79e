"""Where the sensor was at a stamp: from tf2, or from the topic `sensor_pose`."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from typing import Protocol

import numpy as np
from geometry_msgs.msg import PoseStamped, TransformStamped
from rclpy.node import Node
from rclpy.time import Time

from ipoly_ros.errors import InputError, IpolyError, SettingsError
from ipoly_ros.geometry.poses import between
from ipoly_ros.io.recordings.transforms import SECOND, stamp_of
from ipoly_ros.nodes.conversions import from_pose, from_transform
from ipoly_ros.nodes.qos import MatchedSubscription, take_waiting
from ipoly_ros.nodes.recognizer.health import Health
from ipoly_ros.nodes.recognizer.sensor_settings import SensorSettings

HISTORY = 5000
"""Poses kept from the topic: ten seconds at 500 Hz."""

SAME_STAMP = SECOND // 200
"""Stamps this near count as one."""

LONGEST_GAP = SECOND // 2
LONGEST_STEP = 0.1
"""Two poses farther apart than these, in time or in metres, say nothing of the path between."""

Sample = tuple[int, np.ndarray]


class PoseMissing(IpolyError):
    """The pose at a stamp is not known, though it may still come."""


class PoseSource(Protocol):
    """Poses in the fixed frame. A source calls back when it has learnt a new one."""

    def at(self, frame: str, stamp: int) -> np.ndarray:
        """Return `T_fixed_frame` at a stamp. Raises PoseMissing or, if hopeless, InputError."""

    def newest_stamp(self, frame: str) -> int:
        """Return the stamp of the newest pose. Raises PoseMissing."""

    def is_static(self, frame: str) -> bool:
        """Return whether a frame, whose pose is known, is declared never to move."""

    def catch_up(self) -> None:
        """Read the poses that came while the node was busy, with no call back."""

    def poll(self) -> None:
        """Do the housekeeping."""

    def clear(self) -> None:
        """Forget the history, as time has jumped back."""

    def destroy(self) -> None:
        """Stop listening."""


class TfPoses:
    """Poses from tf2."""

    def __init__(self, node: Node, fixed_frame: str, on_pose: Callable[[], None]) -> None:
        try:
            import tf2_ros
        except ImportError as error:
            raise SettingsError(
                "pose_source is tf, but tf2_ros is not installed; source ROS 2, or set it to topic"
            ) from error

        class Listener(tf2_ros.TransformListener):
            store = tf2_ros.TransformListener.callback

            def callback(self, data: object) -> None:
                self.store(data)
                on_pose()

        self._fixed_frame = fixed_frame
        self._errors = tf2_ros.TransformException
        self._buffer = tf2_ros.Buffer()
        self._listener = Listener(self._buffer, node)

    def at(self, frame: str, stamp: int) -> np.ndarray:
        if stamp <= 0:
            raise PoseMissing("a stamp that is not zero, which tf2 would take for the latest")
        return from_transform(self._look_up(frame, stamp).transform)

    def newest_stamp(self, frame: str) -> int:
        # A chain of static transforms has the stamp zero, and holds at every time.
        return stamp_of(self._look_up(frame, 0).header) or 1

    def is_static(self, frame: str) -> bool:
        return not stamp_of(self._look_up(frame, 0).header)

    def _look_up(self, frame: str, stamp: int) -> TransformStamped:
        time = Time(nanoseconds=stamp)
        try:
            return self._buffer.lookup_transform_core(self._fixed_frame, frame, time)
        except self._errors as error:
            raise PoseMissing(
                f"the transform from {frame!r} to {self._fixed_frame!r}: {str(error)!r}"
            ) from error

    def catch_up(self) -> None:
        for message in take_waiting(self._listener.tf_sub):
            self._listener.store(message)

    def poll(self) -> None:
        pass

    def clear(self) -> None:
        # A queued transform from before the jump would make tf2 refuse all later ones as old.
        self.catch_up()
        self._buffer.clear()

    def destroy(self) -> None:
        self._listener.unregister()


class TopicPoses:
    """Poses of the sensor's frame from `sensor_pose`, interpolated between near samples."""

    def __init__(
        self, node: Node, settings: SensorSettings, on_pose: Callable[[], None], health: Health
    ) -> None:
        self._fixed_frame, self._on_pose, self._health = settings.fixed_frame, on_pose, health
        name = settings.topics.sensor_pose
        self._samples: deque[Sample] = deque(maxlen=HISTORY)
        self._refused: deque[int] = deque(maxlen=settings.queue_length)
        self._topic = MatchedSubscription(node, PoseStamped, name, self._receive, 100)

    def _receive(self, message: PoseStamped) -> None:
        self._store(message)
        self._on_pose()

    def catch_up(self) -> None:
        for message in take_waiting(self._topic.subscription):
            self._store(message)

    def _store(self, message: PoseStamped) -> None:
        stamp = stamp_of(message.header)
        try:
            if (frame := message.header.frame_id) != self._fixed_frame:
                raise InputError(f"it is in {frame!r}, but fixed_frame is {self._fixed_frame!r}")
            self._samples.appendleft((stamp, from_pose(message.pose)))
        except InputError as error:
            self._refused.append(stamp)
            self._health.warn("bad pose", f"Dropped a pose on {self._topic.name}: {error}")

    def at(self, frame: str, stamp: int) -> np.ndarray:
        if frame == self._fixed_frame:
            return np.eye(4)
        before, after = self._neighbours(stamp)
        if before and before[0] == stamp:
            return before[1]
        if any(abs(refused - stamp) <= SAME_STAMP for refused in self._refused):
            raise InputError("the pose at its stamp was refused")
        if before and after and _are_on_one_path(before, after):
            return between(before[1], after[1], (stamp - before[0]) / (after[0] - before[0]))
        for time, pose in filter(None, (before, after)):
            if abs(time - stamp) <= SAME_STAMP:
                return pose
        raise PoseMissing(f"a pose on {self._topic.name} at the stamp {stamp / SECOND:.3f}")

    def _neighbours(self, stamp: int) -> tuple[Sample | None, Sample | None]:
        """Return the last sample to arrive that is no later than `stamp`, and the one after it."""
        after = None
        for sample in self._samples:
            if sample[0] <= stamp:
                return sample, after
            after = sample
        return None, after

    def newest_stamp(self, frame: str) -> int:
        if not self._samples:
            raise PoseMissing(f"a pose on {self._topic.name}")
        return self._samples[0][0]

    def is_static(self, frame: str) -> bool:
        return False

    def poll(self) -> None:
        self._topic.match()

    def clear(self) -> None:
        self._samples.clear()
        self._refused.clear()

    def destroy(self) -> None:
        self._topic.destroy()


def _are_on_one_path(first: Sample, second: Sample) -> bool:
    if np.array_equal(first[1], second[1]):
        return True
    step = np.linalg.norm(first[1][:3, 3] - second[1][:3, 3])
    return bool(second[0] - first[0] <= LONGEST_GAP and step <= LONGEST_STEP)
