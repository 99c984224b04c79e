"""The arm's joint positions: published for a simulated arm, and followed for a real one."""

from __future__ import annotations

import math

import numpy as np
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import JointState
from std_msgs.msg import Header, String
from tf2_msgs.msg import TFMessage

from ipoly_ros.io.recordings.transforms import SECOND
from ipoly_ros.nodes.arm.settings import ArmNodeSettings
from ipoly_ros.nodes.conversions import header_now, to_transform
from ipoly_ros.nodes.qos import LATCHED
from ipoly_ros.robot.arm import Arm

STALE = 0.5
"""Joint states older than this say nothing of where the arm is (s)."""
LONGEST_FRAME = 10.0
"""A node hears no joint states while it works on a frame, which takes less than this (s)."""
STILL = 1e-3
"""A joint that has changed by less has not moved."""


def seconds_now(node: Node) -> float:
    """Return the time on the node's clock."""
    return node.get_clock().now().nanoseconds / SECOND


def publish_static(node: Node, arm: Arm, settings: ArmNodeSettings) -> None:
    """Publish the sensor's mount if it is asked for, and all that is fixed in a simulated arm."""
    description, links = arm.description, []
    if settings.backend == "simulated":
        robot = description.robot
        node.create_publisher(String, "robot_description", LATCHED).publish(
            String(data=description.text)
        )
        links = [
            (j.origin, j.parent, j.child) for j in robot.joints if j.name not in arm.chain.names
        ]
        if robot.base_link.name != settings.fixed_frame:
            links.append((description.T_world_root, settings.fixed_frame, robot.base_link.name))
    if settings.sensor_frame:
        links.append((description.T_link_sensor, settings.arm.sensor_link, settings.sensor_frame))
    transforms = [to_transform(pose, header_now(node, up), down) for pose, up, down in links]
    node.create_publisher(TFMessage, "/tf_static", LATCHED).publish(
        TFMessage(transforms=transforms)
    )


class JointPublisher:
    """Does the work of a driver and of robot_state_publisher for a simulated arm."""

    def __init__(self, node: Node, arm: Arm) -> None:
        self._arm = arm
        self._joints = [arm.description.robot.joint_map[name] for name in arm.chain.names]
        self._states = node.create_publisher(JointState, "joint_states", 10)
        self._tf = node.create_publisher(TFMessage, "/tf", 100)

    def publish(self, header: Header) -> None:
        positions = self._arm.joints.tolist()
        names = list(self._arm.chain.names)
        self._states.publish(JointState(header=header, name=names, position=positions))
        transforms = [
            to_transform(
                joint.get_child_pose(position),
                Header(stamp=header.stamp, frame_id=joint.parent),
                joint.child,
            )
            for joint, position in zip(self._joints, positions, strict=True)
        ]
        self._tf.publish(TFMessage(transforms=transforms))


class JointListener:
    """Keeps `arm.joints` at what a real arm reports.

    Attributes:
        header: Of the last message that named a joint of the arm.
    """

    def __init__(self, node: Node, arm: Arm) -> None:
        self._node, self._arm = node, arm
        self._heard = np.full(len(arm.joints), -math.inf)
        self._rest, self._moved = arm.joints, seconds_now(node)
        self.header = Header()
        node.create_subscription(JointState, "joint_states", self._take, qos_profile_sensor_data)

    @property
    def age(self) -> float:
        """Seconds since the joint that was heard from longest ago."""
        return float(np.abs(seconds_now(self._node) - self._heard).max())

    def is_robot(self, points: np.ndarray) -> np.ndarray:
        """Return which points (n, 3) lie on the arm; none, if it is not known where that is."""
        is_known = self.age <= LONGEST_FRAME
        return self._arm.contains(points) if is_known else np.zeros(len(points), bool)

    @property
    def still_for(self) -> float:
        """Seconds since the arm last moved."""
        return abs(seconds_now(self._node) - self._moved)

    def _take(self, message: JointState) -> None:
        reported = dict(zip(message.name, message.position, strict=False))
        positions = np.array([reported.get(name, math.nan) for name in self._arm.chain.names])
        given = np.isfinite(positions)
        if not given.any():
            return
        self.header = message.header
        self._arm.joints = np.where(given, positions, self._arm.joints)
        self._heard[given] = seconds_now(self._node)
        if self._arm.chain.separation(self._arm.joints, self._rest) > STILL:
            self._rest, self._moved = self._arm.joints, seconds_now(self._node)
