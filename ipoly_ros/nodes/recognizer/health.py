"""What the recognizer receives, drops and waits for: in its log and on /diagnostics."""

from __future__ import annotations

import math
import re
import time
from collections import Counter
from collections.abc import Mapping, Sequence

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from ipoly_ros.loop import Status
from ipoly_ros.nodes.conversions import header_now
from ipoly_ros.nodes.recognizer.detections import Sighting

LOG_PERIOD = 10.0
"""Seconds between two log lines about one cause."""

PROGRESS_PERIOD = 0.15

FAULT_MEMORY = 5.0
"""Seconds for which a fault keeps the diagnostic level at WARN."""


class Health:
    """Counts frames, and reports faults without flooding the log."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._counts = Counter(received=0, used=0, dropped=0)
        self._reported, self._reported_at = Counter(self._counts), time.monotonic()
        self._logged_at: dict[str, float] = {}
        self._fault, self._fault_at = "", -math.inf

    def count(self, event: str) -> None:
        self._counts[event] += 1

    def warn(self, cause: str, text: str) -> None:
        """Note a fault, and log it unless one of the same cause was logged lately."""
        self._fault, self._fault_at = text, time.monotonic()
        if self._is_due(cause, LOG_PERIOD):
            self._node.get_logger().warning(text)

    def note_progress(self, status: Status, sightings: Sequence[Sighting], always: bool) -> None:
        """Log the loop's warnings and its progress, though not at a moving camera's full rate."""
        for line in status.warnings:
            self.warn(re.sub(r"[\d.]", "", line), line.capitalize())
        if self._is_due("progress", PROGRESS_PERIOD) or always:
            best = [sighting.belief()[0] for sighting in sightings]
            names = ", ".join(f"{b.label} {b.probability:.1%}" for b in best if b.probability)
            ending = f"; done: {status.reason}" if status.done else ""
            self._node.get_logger().info(f"View {status.views}: {names or 'no claim'}{ending}")
            if status.mount:
                self._node.get_logger().info(f"Corrected for the mount: {status.mount.describe()}")

    def _is_due(self, cause: str, period: float) -> bool:
        now = time.monotonic()
        is_due = now - self._logged_at.get(cause, -math.inf) >= period
        if is_due:
            self._logged_at[cause] = now
        return is_due

    def drop(self, cause: str, fault: str = "") -> None:
        """Count a dropped frame. Without a `fault` the drop is routine, and is not logged."""
        self._counts.update(["dropped", f"dropped: {cause}"])
        if fault:
            self.warn(cause, f"Dropped a frame: {fault}")

    def report(self, state: str, values: Mapping[str, object], is_blind: bool = False) -> None:
        """Publish the state, these values, the counts, and the rates since the last report."""
        now = time.monotonic()
        gained, seconds = self._counts - self._reported, now - self._reported_at
        rates = {f"{key} (Hz)": f"{gained[key] / seconds:.1f}" for key in ("received", "used")}
        self._reported, self._reported_at = Counter(self._counts), now
        faulty = now - self._fault_at < FAULT_MEMORY
        level = DiagnosticStatus.WARN if faulty else DiagnosticStatus.OK
        fields = {"state": state, **values, **rates, **self._counts}
        status = DiagnosticStatus(
            level=DiagnosticStatus.ERROR if is_blind else level,
            name=self._node.get_fully_qualified_name(),
            hardware_id="ipoly_ros",
            message=self._fault if faulty else state,
            values=[KeyValue(key=key, value=str(value)) for key, value in fields.items()],
        )
        self._publisher.publish(DiagnosticArray(header=header_now(self._node, ""), status=[status]))
