"""The active recognizer: it passes frames from the synchroniser to the loop, and results to ROS."""

from __future__ import annotations

import time

from rclpy.node import Node
from sensor_msgs.msg import LaserScan
from std_msgs.msg import Header

from ipoly_ros.errors import InputError
from ipoly_ros.io.diagnosis import Diagnosis
from ipoly_ros.loop import Status
from ipoly_ros.nodes.recognizer.detections import Sighting
from ipoly_ros.nodes.recognizer.goals import Goal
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
    """Lives from activation to deactivation.

    A run asks for views until it has a result, or its goal ends. The arm is then the user's, but
    the results go on following the frames.
    """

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
        self._goal: Goal | None = None
        self.session, self._diagnosis = session, Diagnosis(session.library)
        self.restart(session, settings)

    def destroy(self) -> None:
        self._abort_goal("the recognizer stops")
        self._outputs.clear()
        self._synchroniser.destroy()
        if self._trigger is not None:
            self._trigger.destroy()

    def restart(self, session: Session, settings: RecognizerSettings) -> None:
        """Begin a new run."""
        self._abort_goal("a new run begins")
        is_same, self.session = session is self.session, session
        session.restart(settings)
        self._diagnosis = self._diagnosis if is_same else Diagnosis(session.library)
        self._outputs.clear()
        self._reopen()

    def begin(self, goal: Goal) -> None:
        """Begin a run for a goal. What is known stays, if the next frame can confirm it."""
        self._abort_goal("another goal has come")
        if self.session.resume(goal.settings):
            self._reopen()
        else:
            self.restart(self.session, goal.settings)
        self._goal = goal
        if self._trigger is None:
            self._synchroniser.wanted_after = goal.stamp
        self._poll_trigger()

    def end(self, goal: Goal) -> None:
        """End a goal's run early: halt the sensor, and answer with what is known."""
        if goal is not self._goal:
            return
        self._is_open = False
        self._outputs.request.withdraw()
        if goal.frames and (self._outputs.sightings or self._shows_nothing):
            self._goal = None
            outputs, seen = self._outputs, goal.seen(self._outputs.sightings)
            outputs.grasps.publish(self.session, seen, outputs.header)
            goal.answer(outputs.sightings, outputs.header)
        else:
            self._abort_goal(f"it waited for {self._awaited()}")
        self._synchroniser.wanted_after = None if self._trigger else 0

    def reject_view(self) -> str:
        """Give up the view that was asked for, and ask for another."""
        if self._outputs.request.view is None:
            raise InputError("no view is being asked for")
        status = self.session.loop.reject_view()
        self._publish(status, self.session.sightings(), self._outputs.header, status.done)
        self._await_frame()
        return status.reason or "another view is being asked for"

    def poll(self) -> None:
        """Do what waits on time rather than on a message."""
        self._synchroniser.poll()
        self._poll_trigger()
        if (goal := self._goal) and (goal.age > goal.settings.goal_timeout or self._is_blind()):
            self.end(goal)
        self._outputs.poll()

    def report(self) -> None:
        """Publish diagnostics, and log what a stalled run waits for."""
        status, outputs = self.session.loop.status, self._outputs
        is_silent = self._is_silent(PATIENCE) and (self._trigger is None or self._wants_frames())
        if is_silent or (self._wants_frames() and not self._shows_nothing):
            state = f"waiting for {self._awaited()}"
            if self._waited() > PATIENCE:
                self._health.warn("waiting", f"Still {state}")
        elif self._shows_nothing:
            state = "nothing is there"
        elif outputs.is_final:
            state = f"done: {status.reason or 'sure'}"
        else:
            state = "there is no result, and no run; send a goal or call ~/reset to look again"
        values = {
            "views": status.views,
            "objects": len(outputs.sightings),
            "last update (ms)": f"{self._seconds * 1000:.1f}",
            **{f"object {sighting.id}": sighting.details() for sighting in outputs.sightings},
        }
        self._health.report(state, values, self._is_blind())

    def _reopen(self) -> None:
        self._is_open, self._shows_nothing = True, False
        self._synchroniser.reset()
        self._await_frame()

    def _abort_goal(self, cause: str) -> None:
        if self._goal is not None:
            self._node.get_logger().warning(f"Aborted a goal: {cause}")
            self._goal.abort()
        self._goal = None

    def _poll_trigger(self) -> None:
        self._trigger_state = ""
        if self._trigger is not None and self._wants_frames():
            is_asking = self._outputs.request.view is not None
            self._trigger_state = self._trigger.poll(is_asking, self._shows_nothing)

    def _wants_frames(self) -> bool:
        return self._goal is not None or (self._is_open and not self._outputs.is_final)

    def _waited(self) -> float:
        return time.monotonic() - self._awaited_since

    def _is_silent(self, seconds: float) -> bool:
        return min(self._waited(), self._synchroniser.silent_for()) > seconds

    def _is_blind(self) -> bool:
        """Return whether a camera that should stream has sent nothing for `view_timeout`."""
        return self._trigger is None and self._is_silent(self._settings.view_timeout)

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
        is_asking = self._outputs.request.view is not None
        return self._synchroniser.lacks or (
            "the sensor to move to next_view" if is_asking else "a new frame"
        )

    def _use(self, measurement: Measurement) -> None:
        started = time.perf_counter()
        header = Header(stamp=measurement.message.header.stamp, frame_id=self._settings.fixed_frame)
        if isinstance(measurement.message, LaserScan):
            sightings = self.session.recognize_scan(*measurement.scan())
            is_sure = any(sighting.result.state == "recognized" for sighting in sightings)
            self._count_frame(sightings)
            self._publish(Status(), sightings, header, is_sure)
        else:
            self._use_frame(measurement, header)
        self._seconds = time.perf_counter() - started
        self._await_frame()

    def _use_frame(self, measurement: Measurement, header: Header) -> None:
        session, outputs, frame = self.session, self._outputs, measurement.frame()
        session.set_bolted(self._synchroniser.locator.source.is_static(measurement.sensor_frame))
        with outputs.request.kept_alive():
            is_telling = session.update(frame)
        status, sightings = session.loop.status, session.sightings()
        if status.mount and status is not outputs.status:
            own = Header(stamp=header.stamp, frame_id=measurement.sensor_frame)
            outputs.publish_mount(status.mount, own)
        if is_telling:
            self._count_frame(sightings)
            # A camera that moves may yet be pointed at the objects.
            final = status.done and (bool(sightings) or session.is_fixed)
            self._publish(status, sightings, header, final)
        elif status is not outputs.status and (outputs.sightings or outputs.is_final):
            outputs.request.withdraw()
            outputs.grasps.withdraw(header)
            outputs.publish(status, sightings, header, final=False)
        outputs.illustrate(frame, measurement.message.header, session.library)
        with outputs.request.kept_alive():
            cause = self._diagnosis.update(frame, (each.result for each in sightings))
        if cause:
            self._health.warn("diagnosis", f"Nothing is recognised: {cause}")
        if not is_telling:
            raise InputError("it measured nothing in or behind the region of the objects")

    def _count_frame(self, sightings: list[Sighting]) -> None:
        self._shows_nothing = not sightings
        if self._goal is not None:
            self._goal.frames += 1

    def _publish(
        self, status: Status, sightings: list[Sighting], header: Header, final: bool
    ) -> None:
        """Publish an outcome, starting with what others wait for."""
        outputs, goal = self._outputs, self._goal
        is_answer = final or (goal is not None and not sightings)
        self._is_open &= self._settings.continuous or not is_answer
        outputs.request.ask(status.next_view if self._is_open else None, status.obstacles, header)
        if not is_answer:
            outputs.grasps.withdraw(header)
        elif goal is not None or status is not outputs.status:
            answered = goal.seen(sightings) if goal else sightings
            outputs.grasps.publish(self.session, answered, header)
        if goal is not None and is_answer:
            self._goal = None
            goal.answer(sightings, header)
        if status is not outputs.status and status.tracks:
            self._health.note_progress(status, sightings, always=final > outputs.is_final)
        outputs.publish(status, sightings, header, final)
