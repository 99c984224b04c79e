"""Recording frames as a bag, which `ros2 bag play` and `ipoly recognize` both take."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from ipoly_ros.errors import InputError
from ipoly_ros.geometry.camera import Camera, DepthImage
from ipoly_ros.geometry.poses import to_quaternion
from ipoly_ros.geometry.view import Frame
from ipoly_ros.io.config import write_config
from ipoly_ros.io.kinds import RUN_SETTINGS
from ipoly_ros.io.point_fields import IMAGE_TYPES
from ipoly_ros.io.recordings.bag_reader import CAMERA_INFO, CLOUD, IMAGE, MASK_TOPIC, TRANSFORMS
from ipoly_ros.io.recordings.transforms import SECOND
from ipoly_ros.loop import Settings

FIXED_FRAME = "world"
SENSOR_FRAME = "sensor"
_FLOAT32 = 7


def write_bag(
    path: str | Path,
    frames: Iterable[Frame],
    settings: Settings | None = None,
    fixed_frame: str = FIXED_FRAME,
) -> None:
    """Write frames a second apart: /tf, /points and, for images, /depth and /camera_info.

    A path that ends in .bag becomes a ROS 1 file, and any other a ROS 2 folder. With
    `settings` the folder is a saved run, which `ipoly recognize` replays through the loop: it
    keeps those and the frames' masks, and no cloud beside an image.
    """
    target = Path(path)
    if target.exists():
        raise InputError(f"{path}: already exists, and a bag is never overwritten")
    ros1 = target.suffix == ".bag"
    if ros1 and settings:
        raise InputError(f"{path}: a run is saved as a folder, whose name cannot end in .bag")
    target.parent.mkdir(parents=True, exist_ok=True)
    messages = _Messages(ros1, fixed_frame, is_run=settings is not None)
    serialize = messages.types.serialize_ros1 if ros1 else messages.types.serialize_cdr
    connections = {}
    with rosbag1.Writer(target) if ros1 else rosbag2.Writer(target, version=8) as writer:
        for second, frame in enumerate(frames, 1):
            for topic, message in messages.of_frame(frame, second):
                kind = message.__msgtype__
                if topic not in connections:
                    connections[topic] = writer.add_connection(
                        topic, kind, typestore=messages.types
                    )
                writer.write(connections[topic], second * SECOND, serialize(message, kind))
    if settings:
        write_config(target / RUN_SETTINGS, settings, [name for name, *_ in Settings().flattened()])


class _Messages:
    """Builds messages for either ROS. They differ in `seq` and in the case of a few names."""

    def __init__(self, ros1: bool, fixed_frame: str, is_run: bool) -> None:
        self._fixed_frame, self._is_run = fixed_frame, is_run
        self.types = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
        definition = "geometry_msgs/TransformStamped[] transforms"
        self.types.register(get_types_from_msg(definition, TRANSFORMS))

    def of_frame(self, frame: Frame, second: int) -> Iterator[tuple[str, Any]]:
        yield "/tf", self._transforms(frame.T_world_sensor, self._header(self._fixed_frame, second))
        header, data = self._header(SENSOR_FRAME, second), frame.data
        if self._is_run and frame.mask is not None:
            yield MASK_TOPIC, self._image(np.atleast_2d(frame.mask), header, "32SC1")
        if isinstance(data, DepthImage):
            yield "/camera_info", self._camera_info(data.camera, header)
            yield "/depth", self._image(data.depth, header, "32FC1")
            if self._is_run:
                return
            data = data.organised_points()
        yield "/points", self._cloud(data, header)

    def _new(self, kind: str, **values: Any) -> Any:
        cls: Any = self.types.types[kind]
        names = [field.name for field in dataclasses.fields(cls)]
        return cls(**{name: values[name.lower()] for name in names if name.lower() in values})

    def _header(self, frame: str, second: int) -> Any:
        stamp = self._new("builtin_interfaces/msg/Time", sec=second, nanosec=0)
        return self._new("std_msgs/msg/Header", seq=second, stamp=stamp, frame_id=frame)

    def _transforms(self, pose: np.ndarray, header: Any) -> Any:
        types: dict[str, Any] = self.types.types
        transform = types["geometry_msgs/msg/Transform"](
            types["geometry_msgs/msg/Vector3"](*pose[:3, 3]),
            types["geometry_msgs/msg/Quaternion"](*to_quaternion(pose)),
        )
        stamped = types["geometry_msgs/msg/TransformStamped"](header, SENSOR_FRAME, transform)
        return self._new(TRANSFORMS, transforms=[stamped])

    def _cloud(self, points: np.ndarray, header: Any) -> Any:
        height, width = (1, *points.shape[:-1])[-2:]
        kind = "sensor_msgs/msg/PointField"
        fields = [
            self._new(kind, name=name, offset=4 * axis, datatype=_FLOAT32, count=1)
            for axis, name in enumerate("xyz")
        ]
        grid = _grid(points.reshape(height, width, 3), header)
        return self._new(
            CLOUD, fields=fields, point_step=12, row_step=12 * width, is_dense=False, **grid
        )

    def _image(self, pixels: np.ndarray, header: Any, encoding: str) -> Any:
        grid = _grid(pixels, header, IMAGE_TYPES[encoding])
        return self._new(IMAGE, encoding=encoding, step=4 * pixels.shape[1], **grid)

    def _camera_info(self, camera: Camera, header: Any) -> Any:
        fx, fy, cx, cy = camera.lens
        projection = np.array([[fx, 0, cx, 0], [0, fy, cy, 0], [0, 0, 1, 0]])
        whole = self.types.types["sensor_msgs/msg/RegionOfInterest"](0, 0, 0, 0, False)
        return self._new(
            CAMERA_INFO,
            header=header,
            height=camera.height,
            width=camera.width,
            distortion_model="plumb_bob",
            d=np.zeros(5),
            k=projection[:, :3].ravel(),
            r=np.eye(3).ravel(),
            p=projection.ravel(),
            binning_x=0,
            binning_y=0,
            roi=whole,
        )


def _grid(values: np.ndarray, header: Any, kind: str = "f4") -> dict[str, Any]:
    """Return the fields that an Image and a PointCloud2 share."""
    data = np.ascontiguousarray(values, f"<{kind}").reshape(-1).view(np.uint8)
    size = {"height": values.shape[0], "width": values.shape[1]}
    return {"header": header, "is_bigendian": False, "data": data} | size
