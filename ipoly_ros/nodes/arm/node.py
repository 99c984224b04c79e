"""The `arm` node: carries the sensor to `next_view`."""

from __future__ import annotations

import math
import sys
import time

from geometry_msgs.msg import PoseStamped
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from std_srvs.srv import Trigger

from ipoly_ros.errors import SettingsError
from ipoly_ros.geometry.poses import look_at
from ipoly_ros.nodes.arm.drivers import (
    SETTLE,
    ControllerDriver,
    Driver,
    Move,
    MoveError,
    SetupError,
    SimulatedDriver,
)
from ipoly_ros.nodes.arm.joints import (
    STALE,
    JointListener,
    JointPublisher,
    publish_static,
)
from ipoly_ros.nodes.arm.orders import QUIET, Orders, Request
from ipoly_ros.nodes.arm.settings import ArmNodeSettings
from ipoly_ros.nodes.conversions import header_now, to_pose_stamped
from ipoly_ros.nodes.parameters import declare_settings
from ipoly_ros.nodes.runner import run_node
from ipoly_ros.precompile import precompile
from ipoly_ros.robot.arm import Arm

PERIOD = 0.025
"""Of the timer that advances a move and publishes the pose (s)."""
RETRY = 2.0
"""A view that failed, and is still asked for after this long, is tried again (s)."""
TRAPPED = (
    "the arm is where an obstacle is, or where one that the image cuts off may go on; "
    "jog it to a view that shows the tops and ends of what is near, and begin a new run"
)


class ArmNode(Node):
    """Moves only while a view is asked for, and only while its path stays clear."""

    def __init__(self) -> None:
        super().__init__("arm")
        self.settings = settings = declare_settings(self, ArmNodeSettings())
        self.arm = Arm(settings.arm)
        precompile()
        self._listener: JointListener | None = None
        self._driver = self._make_driver()
        self._orders = Orders(self, self.arm, settings)
        self._move: Move | None = None
        self._under_way: Request | None = None
        self._stopped = False
        publish_static(self, self.arm, settings)
        self._poses = self.create_publisher(PoseStamped, "sensor_pose", 10)
        self._reject = self.create_client(Trigger, "recognizer/reject_view")
        self.create_service(Trigger, "~/stop", self._on_stop)
        self.create_service(Trigger, "~/resume", self._on_resume)
        # A move must be halted even while simulated time stands still.
        self.create_timer(PERIOD, self._tick, clock=Clock(clock_type=ClockType.STEADY_TIME))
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

    def wind_down(self) -> None:
        """Halt, and stay until a move that MoveIt has yet to begin has been stopped too."""
        self._halt()
        self._stopped, end = True, time.monotonic() + self.settings.patience
        while self.executor and self._driver.keep_halted() and time.monotonic() < end:
            self.executor.spin_once(timeout_sec=PERIOD)

    def destroy_node(self) -> None:
        self._halt()
        super().destroy_node()

    def _on_stop(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        if self._under_way is not None and self._under_way.obstacles is None:
            self._under_way.made = time.monotonic()
        self._halt()
        self._stopped = response.success = True
        response.message = "Stopped until ~/resume is called."
        self.get_logger().warning(response.message)
        return response

    def _on_resume(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._stopped, response.success = False, True
        return response

    def _halt(self, cause: str = "") -> None:
        if self._move is not None:
            self._driver.halt()
            self._move.close()
            if cause:
                self.get_logger().warning(f"Halted: {cause}.")
        self._move = self._under_way = self._driver.path = None

    def _tick(self) -> None:
        request = self._orders.standing(self._under_way)
        if request is not self._under_way:
            self._halt("the view is no longer asked for")
        elif self._orders.have_new_obstacles and self._driver.is_blocked():
            self._halt("an obstacle is on the path")
        self._orders.have_new_obstacles = False
        if self._move is None and self._may_start(request, self._driver.keep_halted()):
            assert request is not None
            self._under_way, self._move = request, self._carry_out(request)
        if self._move is not None:
            self._advance(self._move)
        self._publish_state()

    def _may_start(self, request: Request | None, is_halting: bool) -> bool:
        if (
            self._stopped
            or not request
            or request.is_served
            or time.monotonic() < request.not_before
        ):
            return False
        awaited = ""
        if is_halting:
            awaited = "the halted move to end"
        elif self._listener and self._listener.age > STALE:
            awaited = f"joint_states that name {', '.join(self.arm.chain.names)}"
        elif self._orders.lacks_obstacles(request):
            awaited = "obstacles"
        if awaited:
            self.get_logger().info(f"Waiting for {awaited}.", throttle_duration_sec=QUIET)
        return not awaited and (self._listener is None or self._listener.still_for > SETTLE)

    def _carry_out(self, request: Request) -> Move:
        if self.arm.is_trapped:
            raise MoveError(TRAPPED)
        yield from self._driver.move(request.pose)
        request.is_served = True
        done = "Planned a move; set execute:=true to run it." if self._plans_only else "Arrived."
        self.get_logger().info(done)

    def _advance(self, move: Move) -> None:
        request = self._under_way
        assert request is not None
        try:
            next(move)
        except StopIteration:
            self._move = None
            self._halt()
        except MoveError as error:
            self._halt()
            request.not_before = time.monotonic() + RETRY
            if isinstance(error, SetupError):
                self.get_logger().error(f"The arm cannot move: {error}.")
                return
            self.get_logger().warning(f"The move failed: {error}.")
            self._give_up(request)

    def _give_up(self, request: Request) -> None:
        """Reject a view that is still the one asked for. A lone `next_view` is not tried again."""
        if self._orders.standing(request) is request and self._reject.service_is_ready():
            self._reject.call_async(Trigger.Request())
        if request.obstacles is None:
            request.made = -math.inf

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
    return run_node(ArmNode, ArmNode.wind_down)


if __name__ == "__main__":
    sys.exit(main())
