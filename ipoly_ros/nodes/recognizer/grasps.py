"""The first pick's grasps, and the arm that has a say in them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from geometry_msgs.msg import PoseArray
from rclpy.node import Node
from std_msgs.msg import Header

from ipoly_ros.nodes.conversions import to_pose
from ipoly_ros.nodes.qos import LATCHED
from ipoly_ros.nodes.recognizer.detections import Sighting
from ipoly_ros.robot.grasping import clear_grasps

if TYPE_CHECKING:
    from ipoly_ros.nodes.recognizer.session import Session


class GraspPublisher:
    """Latches `grasps`, with the header of the result that they belong to."""

    def __init__(self, node: Node) -> None:
        self._publisher = node.create_publisher(PoseArray, "grasps", LATCHED)
        self._has_any = False

    def publish(self, session: Session, sightings: Sequence[Sighting], header: Header) -> None:
        """Publish those of the first of the sightings, which are in pick order."""
        poses, loop = np.empty((0, 4, 4)), session.loop
        if sightings and session.record.frames:
            scene = session.record.frames[-1], loop.support, loop.status.obstacles
            poses = clear_grasps(sightings[0].result, session.library, *scene, session.arm)
        self._publisher.publish(PoseArray(header=header, poses=list(map(to_pose, poses))))
        self._has_any = len(poses) > 0

    def withdraw(self, header: Header) -> None:
        if self._has_any:
            self._publisher.publish(PoseArray(header=header))
        self._has_any = False
