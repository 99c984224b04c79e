"""The active recognizer: it passes frames from the intake to the loop, and results to ROS."""

from __future__ import annotations

import re
import time

from rclpy.node import Node
from sensor_msgs.msg import LaserScan
from std_msgs.msg import Header

from ipoly_ros.errors import InputError
from ipoly_ros.loop import Status
from ipoly_ros.nodes.conversions import header_now
from ipoly_ros.nodes.recognizer.health import Health
from ipoly_ros.nodes.recognizer.measurement import Measurement
from ipoly_ros.nodes.recognizer.outputs import Outputs
from ipoly_ros.nodes.recognizer.session import Session
from ipoly_ros.nodes.recognizer.settings import RecognizerSettings
from ipoly_ros.nodes.recognizer.synchroniser import Synchroniser
from ipoly_ros.nodes.recognizer.trigger import CameraTrigger

PATIENCE = 3.0
"""Seconds without a usable frame, after which the node says what it waits for."""


class ActiveRun:
    """Lives from activation to deactivation."""

    def __init__(
        self,
        node: Node,
        settings: RecognizerSettings,
        health: Health,
        outputs: Outputs,
        session: Session,
    ) -> None:
        self._node, self._settings, self._health, self._outputs = node, settings, health, outputs
        self._synchroniser = Synchroniser(node, settings, health, self._use)
        self._trigger = None
        if settings.triggered:
            self._trigger = CameraTrigger(node, self._synchroniser, health, settings)
        self._trigger_state = ""
        self._seconds = 0.0
        self.restart(session, settings)

    def destroy(self) -> None:
        self._outputs.clear()
        self._synchroniser.destroy()
        if self._trigger is not None:
            self._trigger.destroy()

    def restart(self, session: Session, settings: RecognizerSettings) -> None:
        """Begin a new run."""
        self.session = session
        session.restart(settings)
        self._outputs.clear()
        self._synchroniser.reset()
        self._await_frame()

    def reject_view(self) -> str:
        """Give up the view that was asked for, and ask for another."""
        loop = self.session.loop
        if self._outputs.request is None:
            raise InputError("no view is being asked for")
        self._publish(loop.reject_view(), header_now(self._node, self._settings.fixed_frame))
        self._await_frame()
        return loop.status.reason or "another view is being asked for"

    def poll(self) -> None:
        """Do what waits on time rather than on a message."""
        self._synchroniser.poll()
        if self._trigger is not None and not self._is_idle():
            self._trigger_state = self._trigger.poll()
        self._outputs.poll()

    def report(self) -> None:
        """Publish diagnostics, and log what a stalled run waits for."""
        status = self.session.loop.status
        if self._outputs.is_final:
            state = f"done: {status.reason or 'sure'}"
        elif self._is_idle():
            state = "the scene has changed since the result; call ~/reset to look again"
        else:
            state = f"waiting for {self._awaited()}"
            if self._is_stalled():
                self._health.warn("waiting", f"Still {state}")
        values = {"views": status.views, "objects": len(status.tracks)}
        self._health.report(state, values | {"last update (ms)": f"{self._seconds * 1000:.1f}"})

    def _is_idle(self) -> bool:
        return self._outputs.has_ended and self._outputs.request is None

    def _is_stalled(self) -> bool:
        return time.monotonic() - self._awaited_since > PATIENCE

    def _await_frame(self) -> None:
        self._awaited_since = time.monotonic()
        self._synchroniser.wanted_after = None if self._trigger else 0

    def _awaited(self) -> str:
        if not self._node.get_clock().now().nanoseconds:
            return "/clock, as use_sim_time is set"
        if self._trigger_state:
            return self._trigger_state
        if self._synchroniser.silent_for() > PATIENCE:
            return self._synchroniser.silence()
        is_asking = self._outputs.request is not None
        return self._synchroniser.lacks or (
            "the sensor to move to next_view" if is_asking else "a frame"
        )

    def _use(self, measurement: Measurement) -> None:
        started = time.perf_counter()
        message = measurement.message
        header = Header(stamp=message.header.stamp, frame_id=self._settings.fixed_frame)
        if isinstance(message, LaserScan):
            sightings = self.session.recognize_scan(*measurement.scan())
            is_sure = any(sighting.result.state == "recognized" for sighting in sightings)
            self._outputs.publish(Status(), sightings, header, is_sure)
        else:
            loop = self.session.loop
            before, status = loop.status, loop.update(measurement.frame())
            if status.tracks or before.tracks:
                self._publish(status, header, is_news=status is not before)
            if not status.tracks:
                raise InputError("it shows no object")
        self._seconds = time.perf_counter() - started
        self._await_frame()

    def _publish(self, status: Status, header: Header, is_news: bool = True) -> None:
        sightings, was_final = self.session.sightings(), self._outputs.is_final
        self._outputs.publish(status, sightings, header, status.done)
        if not is_news:
            return
        for line in status.warnings:
            self._health.warn(re.sub(r"[\d.]", "", line), line.capitalize())
        best = [sighting.belief()[0] for sighting in sightings]
        names = ", ".join(
            f"{each.label} {each.probability:.1%}" for each in best if each.probability
        )
        ending = f"; done: {status.reason}" if status.done else ""
        self._health.note(
            f"View {status.views}: {names or 'no claim'}{ending}", always=status.done > was_final
        )
