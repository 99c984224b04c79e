"""What the recognizer tells the sensor's carrier: where to go, and what to keep clear of."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from geometry_msgs.msg import PoseArray, PoseStamped
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.qos import QoSProfile
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header

from ipoly_ros.nodes.conversions import header_now, to_pose, to_pose_stamped
from ipoly_ros.nodes.qos import LATCHED
from ipoly_ros.nodes.recognizer.settings import RecognizerSettings
from ipoly_ros.nodes.sensor_messages import to_cloud

PERIOD = 0.1
"""Seconds between two requests."""


class ViewRequest:
    """Publishes `obstacles`, `next_view` and `view_request`.

    A PoseStamped cannot say "stop", so `view_request` holds one pose or none. It is repeated at
    every poll, which lets a carrier halt when the recognizer dies. Its stamp is that of the
    `obstacles` that the move must avoid, as topics are not ordered among themselves.

    Attributes:
        view: The pose that is asked for.
    """

    def __init__(self, node: Node, settings: RecognizerSettings) -> None:
        self._node, self._settings = node, settings
        lifespan = Duration(seconds=2 * settings.view_timeout + 1)
        expiring = QoSProfile(depth=1, durability=LATCHED.durability, lifespan=lifespan)
        self._next_view = node.create_publisher(PoseStamped, "next_view", expiring)
        self._requests = node.create_publisher(PoseArray, "view_request", 1)
        self._clouds = node.create_publisher(PointCloud2, "obstacles", LATCHED)
        self._header = Header(frame_id=settings.fixed_frame)
        self._obstacles: np.ndarray | None = None
        self._asked_at = 0.0
        self.view: np.ndarray | None = None

    def ask(self, view: np.ndarray | None, obstacles: np.ndarray, header: Header) -> None:
        """Ask for a view, or for none. A move is withdrawn before its obstacles are."""
        if view is None:
            self.withdraw()
        if obstacles is not self._obstacles:
            self._obstacles, self._header = obstacles, header
            self._clouds.publish(to_cloud(obstacles, header))
        if view is not None:
            self.view = view
            self._publish_request()
            self._publish_next_view(view)

    def withdraw(self) -> None:
        if self.view is not None:
            self.view = None
            self._publish_request()

    def poll(self) -> None:
        self._publish_request()
        is_due = time.monotonic() - self._asked_at > self._settings.view_timeout
        if self.view is not None and is_due:
            self._publish_next_view(self.view)

    @contextmanager
    def kept_alive(self) -> Iterator[None]:
        """Repeat the request during slow work, or else a camera at rest would never get away.

        Work that outlasts `view_timeout` has hung, and the carrier then hears nothing.
        """
        if self.view is None:
            yield
            return
        done, deadline = threading.Event(), time.monotonic() + self._settings.view_timeout

        def repeat() -> None:
            while not done.wait(PERIOD) and time.monotonic() < deadline:
                self._publish_request()

        (thread := threading.Thread(target=repeat)).start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def _publish_request(self) -> None:
        poses = [] if self.view is None else [to_pose(self.view)]
        self._requests.publish(PoseArray(header=self._header, poses=poses))

    def _publish_next_view(self, view: np.ndarray) -> None:
        header = header_now(self._node, self._settings.fixed_frame)
        self._next_view.publish(to_pose_stamped(view, header))
        self._asked_at = time.monotonic()
