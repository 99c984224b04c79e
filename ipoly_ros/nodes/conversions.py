"""Poses, stamps and arrays to and from ROS messages."""

from __future__ import annotations

import array

import numpy as np
from geometry_msgs.msg import (
    Point,
    Pose,
    PoseStamped,
    Quaternion,
    Transform,
    TransformStamped,
    Vector3,
)
from rclpy.node import Node
from std_msgs.msg import Float64MultiArray, Header, MultiArrayDimension

from ipoly_ros.geometry.poses import from_quaternion, to_quaternion


def header_now(node: Node, frame: str) -> Header:
    """Return a header stamped by the node's clock."""
    return Header(stamp=node.get_clock().now().to_msg(), frame_id=frame)


def to_point(xyz: np.ndarray) -> Point:
    x, y, z = xyz.tolist()
    return Point(x=x, y=y, z=z)


def to_vector(xyz: np.ndarray) -> Vector3:
    x, y, z = xyz.tolist()
    return Vector3(x=x, y=y, z=z)


def to_orientation(pose: np.ndarray) -> Quaternion:
    x, y, z, w = to_quaternion(pose).tolist()
    return Quaternion(x=x, y=y, z=z, w=w)


def to_pose(pose: np.ndarray) -> Pose:
    return Pose(position=to_point(pose[:3, 3]), orientation=to_orientation(pose))


def to_pose_stamped(pose: np.ndarray, header: Header) -> PoseStamped:
    return PoseStamped(header=header, pose=to_pose(pose))


def to_transform(pose: np.ndarray, header: Header, child: str) -> TransformStamped:
    """Return the transform that places the frame `child` at `pose` in the header's frame."""
    transform = Transform(translation=to_vector(pose[:3, 3]), rotation=to_orientation(pose))
    return TransformStamped(header=header, child_frame_id=child, transform=transform)


def from_pose(pose: Pose) -> np.ndarray:
    """Return a 4x4 matrix. A pose that is not finite or not of unit length raises InputError."""
    return _matrix(pose.position, pose.orientation)


def from_transform(transform: Transform) -> np.ndarray:
    """Return a 4x4 matrix, checked as in `from_pose`."""
    return _matrix(transform.translation, transform.rotation)


def _matrix(position: Point | Vector3, turn: Quaternion) -> np.ndarray:
    return from_quaternion((position.x, position.y, position.z), (turn.x, turn.y, turn.z, turn.w))


def to_multi_array(values: np.ndarray, labels: tuple[str, ...]) -> Float64MultiArray:
    """Return a row-major array, with a label for each of its dimensions."""
    message = Float64MultiArray(data=array.array("d", values.astype(float).tobytes()))
    message.layout.dim = [
        MultiArrayDimension(label=label, size=size, stride=int(np.prod(values.shape[axis:])))
        for axis, (label, size) in enumerate(zip(labels, values.shape, strict=True))
    ]
    return message
