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
from ipoly_ros.geometry.lens import Lens
from ipoly_ros.io.calibration import CalibrationHistory, lens_of_topic
from ipoly_ros.io.camera_files import read_camera
from ipoly_ros.io.compressed_depth import is_compressed_depth
from ipoly_ros.io.kinds import bag_files
from ipoly_ros.io.point_fields import DEPTH_TYPES, decode_cloud, decode_depth, decode_image
from ipoly_ros.io.reading import parsing
from ipoly_ros.io.recordings import realsense
from ipoly_ros.io.recordings.transforms import TransformTree, frame_of, stamp_of
from ipoly_ros.io.shots import ReadOptions

CLOUD = "sensor_msgs/msg/PointCloud2"
IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
POSE = "geometry_msgs/msg/PoseStamped"
TRANSFORMS = "tf2_msgs/msg/TFMessage"
OLD_TRANSFORMS = "tf/msg/tfMessage"
MASK_TOPIC = "/ipoly/mask"

POSED_SENSOR = "sensor_pose"
"""The frame of a sensor whose poses are in the same frame as its data."""


class Bag:
    """One topic of clouds or depth images in an open bag.

    Attributes:
        topic: The topic that was asked for, or the only one that fits.
        count: The number of its messages.
        has_clouds: Whether they are clouds.
    """

    def __init__(self, reader: AnyReader, options: ReadOptions) -> None:
        self._reader, self._options = reader, options
        self.topic = self._choose_topic(options.topic)
        self._connections = self._on(self.topic)
        self.count = sum(each.msgcount for each in self._connections)
        self.has_clouds = self._connections[0].msgtype == CLOUD
        options.check("a bag of clouds" if self.has_clouds else "a bag of depth images")
        self._camera = read_camera(options.camera) if options.camera else None

    def raw_messages(self) -> Iterator[bytes]:
        """Yield the topic's messages in the order of recording, for `decode`."""
        return (data for _, _, data in self._reader.messages(self._connections))

    def header(self, raw: bytes) -> Any:
        """Return a message's header."""
        return self._message(self._connections[0], raw)[0].header

    def decode(self, raw: bytes) -> tuple[Any, DepthImage | np.ndarray]:
        """Return a message's header, and its data in metres and free of distortion."""
        message, stated_step = self._message(self._connections[0], raw)
        scale = self._options.scale
        if self.has_clouds:
            return message.header, decode_cloud(message, scale)
        depth = decode_depth(message, scale or stated_step or self._stated_step)
        return message.header, self._lens(message.header, depth).undistort(depth)

    def mask(self, header: Any) -> np.ndarray | None:
        """Return the mask that the recognizer saved with a frame."""
        masks, stamp = self._on(MASK_TOPIC), stamp_of(header)
        for connection, _, raw in self._reader.messages(masks, stamp, stamp + 1) if masks else ():
            labels = decode_image(self._message(connection, raw)[0])
            return labels if len(labels) > 1 else labels[0]
        return None

    def transforms(self, sensor_frame: str) -> TransformTree:
        """Return the bag's TF. A sensor that has no parent there is posed by `sensor_pose`."""
        tree = TransformTree()
        for topic, _, message in self._messages(self._of_type(TRANSFORMS, OLD_TRANSFORMS)):
            for each in message.transforms:
                place, turn = each.transform.translation, each.transform.rotation
                tree.add(each.header, each.child_frame_id, place, turn, topic.endswith("tf_static"))
        if tree.root(sensor_frame) == sensor_frame:
            poses = [each for each in self._of_type(POSE) if each.topic.endswith("sensor_pose")]
            for _, _, message in self._messages(poses):
                child = POSED_SENSOR if frame_of(message.header) == sensor_frame else sensor_frame
                tree.add(message.header, child, message.pose.position, message.pose.orientation)
        return tree

    def _lens(self, header: Any, depth: np.ndarray) -> Lens:
        if self._camera:
            calibration: Any = self._camera.calibration(depth.shape[1], depth.shape[0])
        else:
            calibration = self._calibrations.at(stamp_of(header))
        return calibration.lens(self._options.lens or lens_of_topic(self.topic))

    @cached_property
    def _calibrations(self) -> CalibrationHistory:
        history = CalibrationHistory()
        for _, recorded, info in self._messages(self._camera_info_of(self._connections[0])):
            history.add(stamp_of(info.header) or recorded, info)
        return history

    @cached_property
    def _stated_step(self) -> float | None:
        topics = realsense.depth_units_topics(self.topic) if realsense.stream_of(self.topic) else []
        return next((each.data for _, _, each in self._messages(self._on(*topics))), None)

    def _camera_info_of(self, images: Connection) -> list[Connection]:
        """Return the calibration beside a depth topic, or else the only one in the same frame."""
        if realsense.stream_of(images.topic):
            return self._on(realsense.camera_info_topic(images.topic))
        folder = posixpath.dirname(images.topic.removesuffix("/compressedDepth"))
        if beside := self._on(posixpath.join(folder, "camera_info")):
            return beside
        frame, infos = frame_of(self._first(images).header), self._of_type(CAMERA_INFO)
        fitting = {each.topic for each in infos if frame_of(self._first(each).header) == frame}
        return self._on(*fitting) if len(fitting) == 1 else []

    def _choose_topic(self, wanted: str | None) -> str:
        """Prefer depth images, whose rays that met nothing are evidence too."""
        clouds = sorted({each.topic for each in self._of_type(CLOUD)})
        images = list(filter(self._is_depth, self._of_type(IMAGE, COMPRESSED_IMAGE)))
        depths = sorted({each.topic for each in images})
        if not clouds + depths:
            raise InputError("holds no PointCloud2, and no depth Image or compressedDepth")
        usable = {e.topic for e in images if self._options.camera or self._camera_info_of(e)}
        if wanted:
            choices = [[each for each in clouds + depths if each.lstrip("/") == wanted.lstrip("/")]]
        else:
            once = usable - {f"{each}/compressedDepth" for each in usable}
            choices = [sorted(once), clouds, [] if clouds else depths]
        topic = next((topics[0] for topics in choices if len(topics) == 1), None)
        if topic is None:
            raise InputError(f"choose with --topic from {', '.join(clouds + depths)}")
        if topic in depths and topic not in usable:
            raise InputError(f"no camera_info topic goes with {topic}; give --camera")
        return topic

    def _is_depth(self, images: Connection) -> bool:
        if stream := realsense.stream_of(images.topic):
            return stream.startswith("Depth")
        first = self._first(images)
        return (
            first.encoding in DEPTH_TYPES if images.msgtype == IMAGE else is_compressed_depth(first)
        )

    def _message(self, connection: Connection, raw: bytes) -> tuple[Any, float | None]:
        """Return a message, and the metres in a step of its depth if it states them."""
        if not realsense.stream_of(connection.topic):
            return self._reader.deserialize(raw, connection.msgtype), None
        raw, step = realsense.split_image(raw)
        image: Any = self._reader.deserialize(raw, connection.msgtype)
        image.header.frame_id = realsense.FRAME
        return image, step

    def _on(self, *topics: str) -> list[Connection]:
        return [each for each in self._reader.connections if each.topic in topics and each.msgcount]

    def _of_type(self, *types: str) -> list[Connection]:
        return [
            each for each in self._reader.connections if each.msgtype in types and each.msgcount
        ]

    def _first(self, connection: Connection) -> Any:
        return next(self._messages([connection]))[2]

    def _messages(self, connections: list[Connection]) -> Iterator[tuple[str, int, Any]]:
        # To rosbags, no connections means all of them.
        for connection, recorded, raw in self._reader.messages(connections) if connections else ():
            yield connection.topic, recorded, self._reader.deserialize(raw, connection.msgtype)


@contextmanager
def open_bag(path: Path, options: ReadOptions | None = None) -> Iterator[Bag]:
    """Open a ROS 1 file, a ROS 2 folder, or the .mcap or .db3 file in one."""
    # Bags from Humble and earlier do not hold their messages' definitions.
    types = get_typestore(Stores.ROS2_HUMBLE)
    with parsing(path), AnyReader(bag_files(path), default_typestore=types) as reader:
        yield Bag(reader, options or ReadOptions())
