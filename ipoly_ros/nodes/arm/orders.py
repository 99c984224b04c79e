"""Which view the arm is asked for, and what it must keep clear of."""

from __future__ import annotations

import time
from dataclasses import dataclass

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Pose, PoseArray, PoseStamped
from rclpy.node import Node
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header

from ipoly_ros.errors import InputError
from ipoly_ros.io.point_fields import decode_cloud
from ipoly_ros.io.recordings.transforms import SECOND
from ipoly_ros.nodes.arm.joints import seconds_now
from ipoly_ros.nodes.arm.settings import ArmNodeSettings
from ipoly_ros.nodes.conversions import from_pose
from ipoly_ros.nodes.qos import LATCHED, MatchedSubscription, take_waiting
from ipoly_ros.robot.arm import Arm

OBSTACLE_DELAY = 0.1
"""Topics are not ordered, so a `next_view` waits for the obstacles sent just before it (s)."""
MATCH_PERIOD = 0.25
"""How often the publishers of `next_view` are looked at (s)."""
QUIET = 5.0
"""A complaint is not repeated for so long (s)."""


@dataclass(eq=False)
class Request:
    """One view. It stays the same object for as long as the same pose is asked for.

    Attributes:
        pose: Of the optical frame, in the fixed frame.
        obstacles: The stamp of the cloud that goes with a `view_request`; None for a `next_view`.
        made: When it was last asked for, on the steady clock.
        is_served: Whether the arm has arrived, or has planned all that it may.
        not_before: When it may be begun, or tried again, on the steady clock.
    """

    pose: np.ndarray
    obstacles: Time | None = None
    made: float = 0.0
    is_served: bool = False
    not_before: float = 0.0


class Orders:
    """Follows `view_request` where anything publishes it, and otherwise `next_view`.

    A `view_request` holds only while it is repeated. A `next_view`, which other programs may send
    once, must be begun within the patience, and is then carried out.

    Attributes:
        have_new_obstacles: Set when a cloud comes.
    """

    def __init__(self, node: Node, arm: Arm, settings: ArmNodeSettings) -> None:
        self._node, self._arm, self._settings = node, arm, settings
        self._request: Request | None = None
        self._obstacles: Time | None = None
        self._cloud_was_dropped = self.have_new_obstacles = False
        self._leases = node.create_subscription(PoseArray, "view_request", self._on_lease, 1)
        self._clouds = node.create_subscription(PointCloud2, "obstacles", self._on_cloud, LATCHED)
        views = MatchedSubscription(node, PoseStamped, "next_view", self._on_view, 1)
        node.create_timer(MATCH_PERIOD, views.match)

    def standing(self, under_way: Request | None) -> Request | None:
        """Return the request that holds now. Messages that came while planning count too."""
        for cloud in take_waiting(self._clouds):
            self._on_cloud(cloud)
        for lease in take_waiting(self._leases):
            self._on_lease(lease)
        if (request := self._request) is None:
            return None
        age = time.monotonic() - request.made
        if request.obstacles is not None:
            is_void = age > self._settings.request_timeout
        else:
            is_stale = age > self._settings.patience and request is not under_way
            is_void = is_stale or self._is_published("view_request")
        return None if is_void else request

    def lacks_obstacles(self, request: Request) -> bool:
        """Return whether the cloud that goes with a request is yet to come, or was unusable."""
        if request.obstacles is not None:
            return request.obstacles != self._obstacles
        is_awaited = self._cloud_was_dropped or self._is_published("obstacles")
        return self._obstacles is None and is_awaited

    def _is_published(self, topic: str) -> bool:
        return self._node.count_publishers(self._node.resolve_topic_name(topic)) > 0

    def _on_lease(self, message: PoseArray) -> None:
        if message.poses:
            self._take("view_request", message.header, message.poses[0], message.header.stamp)
        else:
            self._request = None

    def _on_view(self, message: PoseStamped) -> None:
        if self._is_published("view_request"):
            return
        stamp = message.header.stamp.sec + message.header.stamp.nanosec / SECOND
        age = abs(seconds_now(self._node) - stamp) if stamp else 0.0
        if age > self._settings.patience:
            self._complain(f"Dropped next_view: its stamp is {age:.0f} s from now")
        else:
            self._take("next_view", message.header, message.pose, None, age)

    def _take(
        self, topic: str, header: Header, view: Pose, obstacles: Time | None, age: float = 0.0
    ) -> None:
        try:
            self._check_frame(header)
            pose = from_pose(view)
        except InputError as error:
            self._request = None
            self._complain(f"Dropped {topic}: {error}")
            return
        now = time.monotonic()
        if self._request is None or not np.allclose(pose, self._request.pose, atol=1e-6):
            self._request = Request(pose, not_before=now + OBSTACLE_DELAY * (obstacles is None))
        self._request.obstacles, self._request.made = obstacles, now - age

    def _on_cloud(self, message: PointCloud2) -> None:
        try:
            self._check_frame(message.header)
            is_empty = message.width * message.height == 0
            self._arm.avoid(np.empty((0, 3)) if is_empty else decode_cloud(message))
            self._obstacles, self.have_new_obstacles = message.header.stamp, True
        except InputError as error:
            self._obstacles, self._cloud_was_dropped = None, True
            self._complain(f"Dropped obstacles: {error}")

    def _check_frame(self, header: Header) -> None:
        if header.frame_id != self._settings.fixed_frame:
            raise InputError(
                f"its frame is {header.frame_id!r}, not {self._settings.fixed_frame!r}"
            )

    def _complain(self, line: str) -> None:
        self._node.get_logger().warning(line, throttle_duration_sec=QUIET)
