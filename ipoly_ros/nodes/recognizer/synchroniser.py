"""From the sensor's topics to posed frames, taken at rest and never stale."""

from __future__ import annotations

import math
import time
from collections import deque
from collections.abc import Callable

import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, LaserScan, PointCloud2

from ipoly_ros.errors import InputError
from ipoly_ros.io.calibration import CalibrationHistory, lens_of_topic
from ipoly_ros.io.recordings.transforms import SECOND, stamp_of
from ipoly_ros.nodes.qos import MatchedSubscription, take_waiting
from ipoly_ros.nodes.recognizer.health import Health
from ipoly_ros.nodes.recognizer.locator import Locator
from ipoly_ros.nodes.recognizer.measurement import Data, Measurement, is_image
from ipoly_ros.nodes.recognizer.sensor_poses import PoseMissing, PoseSource, TfPoses, TopicPoses
from ipoly_ros.nodes.recognizer.sensor_settings import SensorSettings
from ipoly_ros.nodes.recognizer.stamps import StampOrder

MAX_SKEW = 10.0
"""Stamps farther than this from the node's clock are reported (s)."""

INFOS_KEPT = 300

INFO_DELAY = 0.25
"""A CameraInfo that has not come this long after its image is not sent for every frame (s)."""


class Synchroniser:
    """Holds each message until its pose, calibration and mask are there, then hands it to `use`.

    Attributes:
        wanted_after: Frames stamped before this are dropped. None drops all.
        last_pose: The sensor's pose at the last frame that was used.
        lacks: What kept the last frame from being used, or an empty string.
    """

    def __init__(
        self,
        node: Node,
        settings: SensorSettings,
        health: Health,
        use: Callable[[Measurement], None],
    ) -> None:
        self._node, self._settings, self._health, self._use = node, settings, health, use
        self._held: deque[Measurement] = deque()
        self._masks: deque[Image] = deque(maxlen=settings.queue_length)
        self._calibrations = CalibrationHistory(INFOS_KEPT)
        self._order = StampOrder(settings.view_timeout)
        self._clock_time, self._heard_at = 0, -math.inf
        self.locator = Locator(self._make_pose_source(), settings)
        self.wanted_after: int | None = 0
        self.last_pose: np.ndarray | None = None
        self.lacks = ""
        names = settings.topics
        depth = node.resolve_topic_name(names.depth)
        self._lens = settings.lens
        if self._lens == "auto":
            self._lens = lens_of_topic(depth)
        images = CompressedImage if depth.endswith("/compressedDepth") else Image
        kinds = ((PointCloud2, names.points), (images, names.depth), (LaserScan, names.scan))
        self._data_topics = [MatchedSubscription(node, *kind, self._on_data, 2) for kind in kinds]
        self._info_topic = MatchedSubscription(
            node, CameraInfo, names.camera_info, self._on_info, 30
        )
        self._mask_topic = MatchedSubscription(node, Image, names.mask, self._on_mask, 5)
        self._topics = [*self._data_topics, self._info_topic, self._mask_topic]

    def _make_pose_source(self) -> PoseSource:
        if self._settings.pose_source == "tf":
            return TfPoses(self._node, self._settings.fixed_frame, self._use_newest)
        return TopicPoses(self._node, self._settings, self._use_newest, self._health)

    def destroy(self) -> None:
        for topic in self._topics:
            topic.destroy()
        self.locator.source.destroy()

    def reset(self) -> None:
        """Forget the earlier frames, for a new run."""
        self._held.clear()
        self._order.last = self.last_pose = None
        self.locator.frame = self._settings.sensor_frame

    def poll(self) -> None:
        """Follow the publishers' QoS, and give up on frames that have waited too long."""
        for topic in self._topics:
            topic.match()
        self.locator.source.poll()
        self._follow_clock()
        self._use_newest()
        while self._held and time.monotonic() - self._held[0].arrived > self._settings.pose_timeout:
            self.lacks = self._held.popleft().lacks
            self._health.drop("incomplete", f"it waited in vain for {self.lacks}")

    def silent_for(self) -> float:
        """Return the seconds since any data came."""
        return time.monotonic() - self._heard_at

    def silence(self) -> str:
        """Return the data that is awaited, and what is known of why none comes."""
        live = [topic.name for topic in self._data_topics if topic.publishers]
        if live:
            hint = "whose publisher is silent or loses large messages"
            earlier = f"; the last frame waited for {self.lacks}" if self.lacks else ""
            return f"data on {' or '.join(live)}, {hint}{earlier}"
        return f"a publisher on {' or '.join(topic.name for topic in self._data_topics)}"

    def _on_info(self, message: CameraInfo) -> None:
        self._calibrations.add(stamp_of(message.header), message)
        self._use_newest()

    def _on_mask(self, message: Image) -> None:
        self._masks.append(message)
        self._use_newest()

    def _on_data(self, message: Data) -> None:
        self._health.count("received")
        self._heard_at = time.monotonic()
        stamp = stamp_of(message.header)
        self._follow_clock()
        if abs(skew := (self._clock_time - stamp) / SECOND) > MAX_SKEW:
            self._health.warn(
                "skew", f"Clock skew: data is stamped {-skew:+.1f} s from now; check use_sim_time"
            )
        try:
            sensor_frame = self.locator.sensor_frame_for(message.header.frame_id, is_image(message))
        except InputError as error:
            return self._health.drop("wrong frame", str(error))
        try:
            if self._order.has_restarted(stamp):
                self._restart_time()
        except InputError as error:
            return self._health.drop("backwards", str(error))
        if self.wanted_after is None or stamp < self.wanted_after:
            return self._health.drop("not wanted")
        if len(self._held) == self._settings.queue_length:
            # The oldest frames are nearest to getting their poses, so the newest makes room.
            self._held.pop()
            self._health.drop("queue full")
        self._held.append(
            Measurement(message, stamp, time.monotonic(), sensor_frame, self._settings)
        )
        return self._use_newest()

    def _follow_clock(self) -> None:
        earlier, self._clock_time = self._clock_time, self._node.get_clock().now().nanoseconds
        if self._clock_time < earlier:
            self._restart_time()

    def _restart_time(self) -> None:
        self._health.warn("time jump", "Time jumped back; the views so far are kept")
        self._held.clear()
        self._masks.clear()
        self._calibrations.restart()
        self._order.last = None
        self.locator.source.clear()

    def _use_newest(self) -> None:
        """Use the newest frame that is complete, and drop those before it."""
        self.locator.source.catch_up()
        for info in take_waiting(self._info_topic.subscription):
            self._calibrations.add(stamp_of(info.header), info)
        for measurement in reversed(list(self._held)):
            try:
                cause = "unusable"
                measurement.lacks = self._add_lens(measurement)
                cause = "bad pose"
                measurement.lacks = measurement.lacks or self._complete(measurement)
            except InputError as error:
                self._held.remove(measurement)
                self._health.drop(cause, str(error))
                continue
            if not measurement.lacks:
                while self._held.popleft() is not measurement:
                    self._health.drop("stale")
                self._offer(measurement)
                return

    def _add_lens(self, measurement: Measurement) -> str:
        """Give an image the calibration of its own stamp, or return that it is missing."""
        if is_image(measurement.message) and measurement.lens is None:
            may_wait = time.monotonic() - measurement.arrived < INFO_DELAY
            if (calibration := self._calibrations.at(measurement.stamp, may_wait)) is None:
                return f"the calibration on {self._info_topic.name}"
            measurement.lens = calibration.lens(self._lens)
        return ""

    def _complete(self, measurement: Measurement) -> str:
        """Fill in what the measurement needs, and return the first thing that is missing."""
        message, stamp, source = measurement.message, measurement.stamp, self.locator.source
        if self._mask_topic.publishers and not isinstance(message, LaserScan):
            masks = (mask for mask in self._masks if mask.header.stamp == message.header.stamp)
            measurement.mask = next(masks, None)
            if measurement.mask is None:
                return f"a mask on {self._mask_topic.name} with the frame's stamp"
        try:
            measurement.T_world_sensor = source.at(measurement.sensor_frame, stamp)
            measurement.T_world_data = source.at(measurement.data_frame, stamp)
        except PoseMissing as error:
            return str(error)
        return ""

    def _offer(self, measurement: Measurement) -> None:
        pose, frame = measurement.T_world_sensor, measurement.sensor_frame
        assert pose is not None
        settings = self._settings
        if not settings.accept_moving and self.locator.is_moving(frame, measurement.stamp, pose):
            self.lacks = "the sensor to come to rest (or set accept_moving)"
            return self._health.drop("moving")
        last = self.last_pose
        if last is not None and np.linalg.norm((pose - last)[:3, 3]) < settings.view_spacing:
            self.lacks = "the sensor to move by view_spacing"
            return self._health.drop("too near")
        try:
            self._use(measurement)
        except InputError as error:
            self.lacks = f"a usable frame: {error}"
            return self._health.drop("unusable", str(error))
        self._order.last, self.last_pose, self.locator.frame = measurement.stamp, pose, frame
        self.lacks = ""
        return self._health.count("used")
