"""The action `~/recognize_objects`: one goal at a time, and the ways in which it ends."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from object_recognition_msgs.action import ObjectRecognition
from object_recognition_msgs.msg import RecognizedObjectArray
from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.action.server import ServerGoalHandle
from rclpy.node import Node
from rclpy.task import Future
from std_msgs.msg import Header

from ipoly_ros.errors import InputError, IpolyError
from ipoly_ros.nodes.recognizer.detections import Sighting, to_recognized_objects
from ipoly_ros.nodes.recognizer.settings import RecognizerSettings

RESULT_LIFE = 10
"""Seconds for which a result can be fetched. Every status message lists all that are kept."""


@dataclass(eq=False)
class Goal:
    """A goal under way.

    Attributes:
        settings: The node's, within the goal's region.
        stamp: When it came, before its client heard so. It takes no frame that is older.
        frames: How many it has had.
        outcome: Set once, to whether it succeeded and the objects.
    """

    settings: RecognizerSettings
    outcome: Future
    stamp: int
    frames: int = 0
    began: float = field(default_factory=time.monotonic)

    @property
    def age(self) -> float:
        return time.monotonic() - self.began

    def seen(self, sightings: Sequence[Sighting]) -> list[Sighting]:
        """Return those that a frame has shown since the goal came."""
        return [sighting for sighting in sightings if sighting.missed < self.frames]

    def answer(self, sightings: Sequence[Sighting], header: Header) -> None:
        """End with the recognised objects that were seen since the goal came.

        Success with no object says that nothing is there, so doubtful objects alone are a failure.
        """
        found = to_recognized_objects(self.seen(sightings), header, self.settings.library)
        self.outcome.set_result((bool(found.objects) or not sightings, found))

    def abort(self) -> None:
        """End with no data, which the stamp zero marks."""
        header = Header(frame_id=self.settings.fixed_frame)
        self.outcome.set_result((False, RecognizedObjectArray(header=header)))


class GoalServer:
    """Hands each goal to `begin`, and waits for its outcome without blocking the node.

    Args:
        settings: Returns the node's settings, or raises if it can take no goal.
        begin: Starts work on a goal.
        cancel: Ends that work.
    """

    def __init__(
        self,
        node: Node,
        settings: Callable[[], RecognizerSettings],
        begin: Callable[[Goal], None],
        cancel: Callable[[Goal], None],
    ) -> None:
        self._node, self._settings, self._begin, self._cancel = node, settings, begin, cancel
        self._goals: dict[bytes, Goal] = {}
        self._server = ActionServer(
            node,
            ObjectRecognition,
            "~/recognize_objects",
            self._execute,
            goal_callback=self._on_request,
            handle_accepted_callback=self._on_accepted,
            cancel_callback=self._on_cancel,
            result_timeout=RESULT_LIFE,
        )

    def _on_request(self, request: ObjectRecognition.Goal) -> GoalResponse:
        try:
            now = self._node.get_clock().now().nanoseconds
            settings = _within_region(self._settings(), request)
        except IpolyError as error:
            self._node.get_logger().warning(f"Rejected a goal: {error}")
            return GoalResponse.REJECT
        self._accepted = Goal(settings, Future(executor=self._node.executor), now)
        return GoalResponse.ACCEPT

    def _on_accepted(self, handle: ServerGoalHandle) -> None:
        self._goals[bytes(handle.goal_id.uuid)] = self._accepted
        self._begin(self._accepted)
        handle.execute()

    def _on_cancel(self, handle: ServerGoalHandle) -> CancelResponse:
        if goal := self._goals.get(bytes(handle.goal_id.uuid)):
            self._cancel(goal)
        return CancelResponse.ACCEPT

    async def _execute(self, handle: ServerGoalHandle) -> ObjectRecognition.Result:
        key = bytes(handle.goal_id.uuid)
        succeeded, found = await self._goals[key].outcome
        del self._goals[key]
        if handle.is_cancel_requested:
            handle.canceled()
        elif succeeded:
            handle.succeed()
        else:
            handle.abort()
        return ObjectRecognition.Result(recognized_objects=found)


def _within_region(
    settings: RecognizerSettings, request: ObjectRecognition.Goal
) -> RecognizerSettings:
    """Return the settings, with their region cut down to the goal's."""
    if not request.use_roi:
        return settings
    if len(request.filter_limits) != 6:
        raise InputError("filter_limits must be x min, x max, y min, y max, z min and z max")
    low = np.maximum(request.filter_limits[0::2], settings.perception.region_min)
    high = np.minimum(request.filter_limits[1::2], settings.perception.region_max)
    if not (low < high).all():
        raise InputError(
            f"filter_limits {request.filter_limits.tolist()} (x min, x max, y min, ...) enclose "
            "nothing between perception.region_min and region_max"
        )
    region = {"perception.region_min": low.tolist(), "perception.region_max": high.tolist()}
    return settings.updated(region)
