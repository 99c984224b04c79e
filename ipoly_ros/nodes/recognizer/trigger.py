"""Asking a triggered camera for a view: move, settle, trigger, then accept only a later stamp."""

from __future__ import annotations

import time

from rclpy.node import Node
from rclpy.task import Future
from std_srvs.srv import Trigger

from ipoly_ros.errors import InputError
from ipoly_ros.nodes.recognizer.health import Health
from ipoly_ros.nodes.recognizer.sensor_poses import PoseMissing
from ipoly_ros.nodes.recognizer.sensor_settings import SensorSettings
from ipoly_ros.nodes.recognizer.synchroniser import Synchroniser


class CameraTrigger:
    """Calls the service `trigger`, without ever waiting for its answer."""

    def __init__(
        self, node: Node, intake: Synchroniser, health: Health, settings: SensorSettings
    ) -> None:
        self._node, self._synchroniser, self._health = node, intake, health
        self._timeout, self._name = settings.view_timeout, settings.topics.trigger
        self._client = node.create_client(Trigger, self._name)
        self._call: Future | None = None
        self._called_at = 0.0

    def destroy(self) -> None:
        self._node.destroy_client(self._client)

    def poll(self, awaits_move: bool, pauses: bool) -> str:
        """Trigger the camera if a view is due, and return what is being waited for.

        Args:
            awaits_move: A view has been asked for, so another from the last pose is of no use.
            pauses: The last frame showed nothing, so there is no hurry.
        """
        intake = self._synchroniser
        in_time = time.monotonic() - self._called_at < self._timeout
        if intake.wanted_after is not None and in_time:
            return intake.lacks or "the frame that was triggered"
        if pauses and in_time:
            return "an object"
        if not self._client.service_is_ready():
            return f"the service {self._node.resolve_service_name(self._name)}"
        try:
            pose = intake.locator.resting_pose()
        except (PoseMissing, InputError) as error:
            return str(error)
        if pose is None:
            return "the sensor to come to rest"
        last = intake.last_pose
        if awaits_move and last is not None and intake.locator.are_same(pose, last):
            return "the sensor to move to next_view"
        if intake.wanted_after is not None:
            self._health.warn("lost", "No usable frame followed the trigger; triggering again")
        self._trigger()
        return "the frame that was triggered"

    def _trigger(self) -> None:
        if self._call is not None and not self._call.done():
            self._client.remove_pending_request(self._call)
        self._synchroniser.wanted_after = self._node.get_clock().now().nanoseconds
        self._called_at = time.monotonic()
        self._call = self._client.call_async(Trigger.Request())
        self._call.add_done_callback(self._on_answer)

    def _on_answer(self, call: Future) -> None:
        if not (answer := call.result()).success:
            self._health.warn("trigger", f"The camera refused the trigger: {answer.message!r}")
