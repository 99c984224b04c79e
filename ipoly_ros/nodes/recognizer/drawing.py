"""Topics that are dear to fill, and only for people to look at."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

from rclpy.node import Node

from ipoly_ros.nodes.qos import LATCHED

SHARE = 0.2
"""The largest share of the time that goes into one drawing."""


class Drawing:
    """A latched topic whose message is made only while someone subscribes."""

    def __init__(self, node: Node, kind: type, topic: str) -> None:
        self._publisher = node.create_publisher(kind, topic, LATCHED)
        self._draw: Callable[[], Any] | None = None
        self._next_at = 0.0

    def update(self, draw: Callable[[], Any]) -> None:
        """Say how to make the newest message."""
        self._draw = draw

    def is_due(self) -> bool:
        is_time = self._draw is not None and time.monotonic() >= self._next_at
        return is_time and self._publisher.get_subscription_count() > 0

    def publish(self) -> None:
        assert self._draw is not None
        start = time.monotonic()
        self._publisher.publish(self._draw())
        self._draw, self._next_at = None, start + (time.monotonic() - start) / SHARE
