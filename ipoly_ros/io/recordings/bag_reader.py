"""Range data and transforms in ROS 1 and ROS 2 bags."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.highlevel import AnyReader
from rosbags.interfaces import Connection
from rosbags.typesys import Stores, get_typestore

from ipoly_ros.errors import InputError
from ipoly_ros.geometry.camera import DepthImage
from ipoly_ros.io.point_fields import DEPTH_TYPES, decode_cloud, decode_depth
from ipoly_ros.io.reading import parsing
from ipoly_ros.io.recordings.transforms import TransformTree, frame_of

CLOUD = "sensor_msgs/msg/PointCloud2"
IMAGE = "sensor_msgs/msg/Image"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
POSE = "geometry_msgs/msg/PoseStamped"
TRANSFORMS = "tf2_msgs/msg/TFMessage"
OLD_TRANSFORMS = "tf/msg/tfMessage"


class Bag:
    """One topic of clouds or depth images in an open bag.

    Attributes:
        topic: The topic that was asked for, or the only one that fits.
        count: The number of its messages.
    """

    def __init__(self, reader: AnyReader, topic: str | None) -> None:
        self._reader = reader
        self.topic = self._choose_topic(topic)
        self._connections = [each for each in reader.connections if each.topic == self.topic]
        self.count = sum(each.msgcount for each in self._connections)

    def raw_messages(self) -> Iterator[bytes]:
        """Yield the topic's messages in the order of recording, for `decode`."""
        return (data for _, _, data in self._reader.messages(self._connections))

    def header(self, raw: bytes) -> Any:
        """Return a message's header."""
        return self._message(raw).header

    def decode(self, raw: bytes) -> tuple[Any, DepthImage | np.ndarray]:
        """Return a message's header and its data."""
        message = self._message(raw)
        if self._connections[0].msgtype == CLOUD:
            return message.header, decode_cloud(message)
        return message.header, decode_depth(message, self._camera_info)

    def transforms(self, sensor_frame: str) -> TransformTree:
        """Return the bag's TF. A sensor that has no parent there is posed by `sensor_pose`."""
        tree = TransformTree()
        for topic, message in self._messages(self._of_type(TRANSFORMS, OLD_TRANSFORMS)):
            for each in message.transforms:
                place, turn = each.transform.translation, each.transform.rotation
                tree.add(each.header, each.child_frame_id, place, turn, topic.endswith("tf_static"))
        if tree.root(sensor_frame) == sensor_frame:
            poses = [each for each in self._of_type(POSE) if each.topic.endswith("sensor_pose")]
            for _, message in self._messages(poses):
                tree.add(
                    message.header, sensor_frame, message.pose.position, message.pose.orientation
                )
        return tree

    @cached_property
    def _camera_info(self) -> Any:
        """The calibration beside the depth topic, or else the only one in the same frame."""
        infos = {each.topic: self._first(each) for each in self._of_type(CAMERA_INFO)}
        frame = frame_of(self._first(self._connections[0]).header)
        beside = infos.get(posixpath.join(posixpath.dirname(self.topic), "camera_info"))
        fitting = [info for info in infos.values() if frame_of(info.header) == frame]
        if beside is None and len(fitting) != 1:
            raise InputError(f"no camera_info topic goes with {self.topic}")
        return fitting[0] if beside is None else beside

    def _choose_topic(self, wanted: str | None) -> str:
        """Prefer depth images, whose rays that met nothing are evidence too."""
        clouds = sorted({each.topic for each in self._of_type(CLOUD)})
        images = [each for each in self._of_type(IMAGE) if self._of_type(CAMERA_INFO)]
        depths = sorted(
            {each.topic for each in images if self._first(each).encoding in DEPTH_TYPES}
        )
        if not clouds + depths:
            raise InputError("holds no PointCloud2, and no depth Image with a CameraInfo")
        named = [each for each in clouds + depths if each.lstrip("/") == (wanted or "").lstrip("/")]
        for topics in [named] if wanted else [depths, clouds]:
            if len(topics) == 1:
                return topics[0]
        raise InputError(f"choose with --topic from {', '.join(clouds + depths)}")

    def _message(self, raw: bytes) -> Any:
        return self._reader.deserialize(raw, self._connections[0].msgtype)

    def _of_type(self, *types: str) -> list[Connection]:
        return [
            each for each in self._reader.connections if each.msgtype in types and each.msgcount
        ]

    def _first(self, connection: Connection) -> Any:
        return next(self._messages([connection]))[1]

    def _messages(self, connections: list[Connection]) -> Iterator[tuple[str, Any]]:
        # To rosbags, no connections means all of them.
        for connection, _, data in self._reader.messages(connections) if connections else ():
            yield connection.topic, self._reader.deserialize(data, connection.msgtype)


@contextmanager
def open_bag(path: Path, topic: str | None = None) -> Iterator[Bag]:
    """Open a ROS 1 file, a ROS 2 folder, or the .mcap or .db3 file in one."""
    # Bags from Humble and earlier do not hold their messages' definitions.
    types = get_typestore(Stores.ROS2_HUMBLE)
    with parsing(path), AnyReader([path], default_typestore=types) as reader:
        yield Bag(reader, topic)
