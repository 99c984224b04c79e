"""The `arm` node: carries the sensor to `next_view`."""

from __future__ import annotations

import sys

import numpy as np
from geometry_msgs.msg import PoseStamped
from rclpy.node import Node
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header
from std_srvs.srv import Trigger

from ipoly_ros.errors import InputError, SettingsError
from ipoly_ros.geometry.poses import look_at
from ipoly_ros.io.point_fields import decode_cloud
from ipoly_ros.nodes.arm.drivers import (
    SETTLE,
    ControllerDriver,
    Driver,
    Move,
    MoveError,
    SimulatedDriver,
)
from ipoly_ros.nodes.arm.joints import (
    STALE,
    JointListener,
    JointPublisher,
    publish_static,
    seconds_now,
)
from ipoly_ros.nodes.arm.settings import ArmNodeSettings
from ipoly_ros.nodes.conversions import from_pose, header_now, to_pose_stamped
from ipoly_ros.nodes.parameters import declare_settings
from ipoly_ros.nodes.qos import LATCHED, MatchedSubscription
from ipoly_ros.nodes.runner import run_node
from ipoly_ros.robot.arm import Arm

PERIOD = 0.025
OBSTACLE_DELAY = 0.1
"""Topics are not ordered, so a view waits this long for the obstacles sent just before it (s)."""
RETRY = 2.0
"""A view that failed, and is still asked for after this long, is tried again (s)."""


class ArmNode(Node):
    """Takes one view at a time. A view that comes during a move waits for its end."""

    def __init__(self) -> None:
        super().__init__("arm")
        self.settings = settings = declare_settings(self, ArmNodeSettings())
        self.arm = Arm(settings.arm)
        self._listener: JointListener | None = None
        self._driver = self._make_driver()
        self._move: Move | None = None
        self._wanted: np.ndarray | None = None
        self._taken: np.ndarray | None = None
        self._asked_at = 0.0
        self._failed_at: float | None = None
        self._stopped = self._knows_obstacles = False
        publish_static(self, self.arm, settings)
        self._poses = self.create_publisher(PoseStamped, "sensor_pose", 10)
        self._reject = self.create_client(Trigger, "recognizer/reject_view")
        self._views = MatchedSubscription(self, PoseStamped, "next_view", self._on_view, 1)
        self.create_subscription(PointCloud2, "obstacles", self._on_obstacles, LATCHED)
        self.create_service(Trigger, "~/stop", self._on_stop)
        self.create_service(Trigger, "~/resume", self._on_resume)
        self.create_timer(0.25, self._views.match)
        self.create_timer(PERIOD, self._tick)
        mode = "plans only: set execute:=true to move" if self._plans_only else "moves"
        self.get_logger().info(f"Ready; the {settings.backend} back end {mode}.")

    @property
    def _plans_only(self) -> bool:
        return self.settings.backend != "simulated" and not self.settings.execute

    def _make_driver(self) -> Driver:
        settings = self.settings
        if settings.backend == "simulated":
            if settings.start_eye == settings.start_target:
                raise SettingsError("start_eye must differ from start_target")
            self.arm.place(look_at(settings.start_eye, settings.start_target))
            self._simulated_joints = JointPublisher(self, self.arm)
            return SimulatedDriver(self, self.arm, settings)
        self._listener = JointListener(self, self.arm)
        if settings.backend == "controller":
            return ControllerDriver(self, self.arm, settings, self._listener)
        from ipoly_ros.nodes.arm.moveit import MoveItDriver

        return MoveItDriver(self, self.arm, settings, self._listener)

    def destroy_node(self) -> None:
        self._abandon_move()
        super().destroy_node()

    def _check_frame(self, header: Header) -> None:
        if header.frame_id != self.settings.fixed_frame:
            raise InputError(f"its frame is {header.frame_id!r}, not {self.settings.fixed_frame!r}")

    def _on_view(self, message: PoseStamped) -> None:
        try:
            self._check_frame(message.header)
            pose = from_pose(message.pose)
        except InputError as error:
            self.get_logger().warning(f"Dropped next_view: {error}", throttle_duration_sec=5.0)
            return
        now = seconds_now(self)
        retry = self._failed_at is not None and abs(now - self._failed_at) > RETRY
        latest = self._taken if self._wanted is None else self._wanted
        if retry or latest is None or not np.allclose(pose, latest, atol=1e-6):
            self._wanted, self._asked_at, self._failed_at = pose, now, None

    def _on_obstacles(self, message: PointCloud2) -> None:
        try:
            self._check_frame(message.header)
            is_empty = message.width * message.height == 0
            self.arm.avoid(np.empty((0, 3)) if is_empty else decode_cloud(message).reshape(-1, 3))
            self._knows_obstacles = True
        except InputError as error:
            self._knows_obstacles = False
            self.get_logger().warning(f"Dropped obstacles: {error}", throttle_duration_sec=5.0)

    def _on_stop(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        if self._move is not None and self._wanted is None:
            self._wanted = self._taken
        self._abandon_move()
        self._stopped = response.success = True
        response.message = "Stopped until ~/resume is called."
        self.get_logger().warning(response.message)
        return response

    def _on_resume(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._stopped, response.success = False, True
        return response

    def _abandon_move(self) -> None:
        if self._move is not None:
            self._driver.halt()
            self._move.close()
            self._move = None

    def _tick(self) -> None:
        if self._move is None and self._wanted is not None and self._may_start():
            self._taken, self._wanted = self._wanted, None
            self._move = self._driver.move(self._taken)
        if self._move is not None:
            self._advance(self._move)
        self._publish_state()

    def _may_start(self) -> bool:
        if self._stopped or abs(seconds_now(self) - self._asked_at) < OBSTACLE_DELAY:
            return False
        awaited = ""
        if self._listener and self._listener.age > STALE:
            awaited = f"joint_states that name {', '.join(self.arm.chain.names)}"
        elif not self._knows_obstacles and self.count_publishers(
            self.resolve_topic_name("obstacles")
        ):
            awaited = "obstacles"
        if awaited:
            self.get_logger().warning(f"Waiting for {awaited}.", throttle_duration_sec=5.0)
        return not awaited and (self._listener is None or self._listener.still_for > SETTLE)

    def _advance(self, move: Move) -> None:
        try:
            next(move)
        except StopIteration:
            self._move = None
            done = (
                "Planned a move; set execute:=true to run it." if self._plans_only else "Arrived."
            )
            self.get_logger().info(done)
        except MoveError as error:
            self._abandon_move()
            self.get_logger().warning(f"The move failed: {error}.")
            if self._wanted is None:
                self._failed_at = seconds_now(self)
                if self._reject.service_is_ready():
                    self._reject.call_async(Trigger.Request())

    def _publish_state(self) -> None:
        header = header_now(self, self.settings.fixed_frame)
        if self._listener is None:
            self._simulated_joints.publish(header)
        elif self._listener.age > STALE:
            return
        elif self._listener.header.stamp.sec:
            header.stamp = self._listener.header.stamp
        self._poses.publish(to_pose_stamped(self.arm.sensor_pose, header))


def main() -> int:
    return run_node(ArmNode)


if __name__ == "__main__":
    sys.exit(main())
