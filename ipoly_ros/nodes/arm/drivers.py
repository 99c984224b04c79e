"""What carries out a move: a simulation, or a ros2_control joint trajectory controller.

A move is a generator that the node's timer advances, so no callback ever waits.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator
from typing import Any

import numpy as np
from rclpy.duration import Duration
from rclpy.node import Node
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from ipoly_ros.errors import IpolyError
from ipoly_ros.nodes.arm.joints import STALE, JointListener, seconds_now
from ipoly_ros.nodes.arm.settings import ArmNodeSettings
from ipoly_ros.nodes.qos import LATCHED
from ipoly_ros.robot.arm import Arm
from ipoly_ros.robot.paths import locate
from ipoly_ros.robot.trajectory import Trajectory

Move = Generator[None, None, None]
SETTLE = 0.2
"""The time in which an arm brakes, and for which it must be still to count as at rest (s)."""
LONGEST_MOVE = 300.0
"""Time for any move with a teach pendant's slider at a few percent (s)."""
POINT_PERIOD = 0.1
"""Between the points of a trajectory, for controllers that interpolate linearly (s)."""


class MoveError(IpolyError):
    """A move cannot be planned, or did not arrive."""


class SetupError(MoveError):
    """No view could be reached, because the arm's driver or MoveIt is not ready."""


class Driver(ABC):
    """One way to move the arm.

    Attributes:
        path: The waypoints (n, joints) of the move, once it is planned.
    """

    clearance_share = 1.0
    """How much of `arm.object_clearance` this driver's paths keep."""

    def __init__(self, node: Node, arm: Arm, settings: ArmNodeSettings) -> None:
        self.node, self.arm, self.settings = node, arm, settings
        self.planned = node.create_publisher(JointTrajectory, "~/planned_trajectory", LATCHED)
        self.path: np.ndarray | None = None

    @abstractmethod
    def move(self, pose: np.ndarray) -> Move:
        """Carry the sensor to a pose, yielding while on the way, or raise MoveError."""

    @abstractmethod
    def halt(self) -> None:
        """Stop a move that is under way."""

    def keep_halted(self) -> bool:
        """See that a halted move stays so, and return whether it still could go on."""
        return False

    def is_blocked(self) -> bool:
        """Return whether an obstacle is on the rest of the path."""
        return self.path is not None and not self.arm.may_go_on(self.path, self.clearance_share)

    def plan(self, pose: np.ndarray) -> tuple[Trajectory, JointTrajectory]:
        """Plan with our own model of the arm, and publish the plan."""
        if (trajectory := self.arm.plan(pose)) is None:
            raise MoveError("no clear path inside the joint limits leads there")
        points = [
            _point(*trajectory.at(time), time) for time in trajectory.sample_times(POINT_PERIOD)
        ]
        message = JointTrajectory(joint_names=list(self.arm.chain.names), points=points)
        self.planned.publish(message)
        self.path = trajectory.waypoints
        return trajectory, message


class SimulatedDriver(Driver):
    """Sets the joints to where the trajectory has them."""

    def move(self, pose: np.ndarray) -> Move:
        trajectory, _ = self.plan(pose)
        elapsed, last = 0.0, seconds_now(self.node)
        while elapsed < trajectory.duration:
            yield
            now = seconds_now(self.node)
            elapsed, last = elapsed + max(now - last, 0.0), now
            self.arm.joints = trajectory.at(elapsed)[0]

    def halt(self) -> None:
        """The joints stay where the move left them."""


class RealDriver(Driver):
    """A driver that watches a real arm's joint states."""

    def __init__(
        self, node: Node, arm: Arm, settings: ArmNodeSettings, listener: JointListener
    ) -> None:
        super().__init__(node, arm, settings)
        self.listener = listener

    def wait(self, condition: Callable[[], Any], failure: MoveError, extra: float = 0.0) -> Move:
        """Yield until a condition holds; fail after the patience plus `extra` seconds."""
        start, limit = seconds_now(self.node), self.settings.patience + extra
        while not condition():
            if abs(seconds_now(self.node) - start) > limit:
                raise failure
            yield

    def watch(self, is_over: Callable[[], bool]) -> Move:
        """Yield until a move is over. It may be slow, but must not stall."""
        start = seconds_now(self.node)
        while not is_over():
            elapsed = abs(seconds_now(self.node) - start)
            if self.listener.age > STALE:
                raise SetupError("joint_states stopped")
            if min(self.listener.still_for, elapsed) > self.settings.patience:
                self.check_that_it_moved()
                raise MoveError("the arm stalled")
            if elapsed > LONGEST_MOVE:
                raise MoveError(f"the arm did not arrive in {LONGEST_MOVE:g} s")
            yield

    def is_at(self, goal: np.ndarray) -> bool:
        """Return whether the arm is at these joint positions."""
        return self.arm.chain.separation(self.arm.joints, goal) <= self.settings.goal_tolerance

    def check_that_it_moved(self) -> None:
        """Blame the set-up, and not the view, if the arm never left the start of its path."""
        if self.path is not None and self.is_at(self.path[0]):
            raise SetupError(
                "the arm did not start to move. Its controller may be loaded but inactive (see "
                "`ros2 control list_controllers`), or the robot's program not running"
                + self.advice()
            )

    def advice(self) -> str:
        """Return what else this driver knows of why the arm does not move."""
        return ""


class ControllerDriver(RealDriver):
    """Publishes on a joint trajectory controller's topic, and judges the move by joint states."""

    def __init__(
        self, node: Node, arm: Arm, settings: ArmNodeSettings, listener: JointListener
    ) -> None:
        super().__init__(node, arm, settings, listener)
        self._commands = node.create_publisher(JointTrajectory, settings.controller_topic, 10)
        self._commanded = False

    def move(self, pose: np.ndarray) -> Move:
        if not self.settings.execute:
            self.plan(pose)
            return
        unread = SetupError(f"nothing reads {self._commands.topic_name}{self.advice()}")
        yield from self.wait(self._commands.get_subscription_count, unread)
        trajectory, message = self.plan(pose)
        yield  # Planning takes time, so a stop that came meanwhile goes first.
        self._commanded = True
        self._commands.publish(message)

        def has_arrived() -> bool:
            deviation, _ = locate(trajectory.waypoints, self.arm.joints, self.arm.chain)
            if deviation > self.settings.path_tolerance:
                raise MoveError("the arm left its path")
            return self.is_at(trajectory.waypoints[-1])

        yield from self.watch(has_arrived)
        self._commanded = False

    def halt(self) -> None:
        """Replace the trajectory with the last known position; an empty one would be ignored."""
        if self._commanded:
            self._commanded = False
            joints = self.arm.joints
            hold = _point(joints, np.zeros_like(joints), SETTLE + 2 * self.listener.age)
            names = list(self.arm.chain.names)
            self._commands.publish(JointTrajectory(joint_names=names, points=[hold]))

    def advice(self) -> str:
        """Name the other controllers: UR's driver activates a scaled one only before Lyrical."""
        others = [
            topic
            for topic, kinds in self.node.get_topic_names_and_types()
            if "trajectory_msgs/msg/JointTrajectory" in kinds
            and topic not in (self._commands.topic_name, self.planned.topic_name)
            and self.node.count_subscribers(topic)
        ]
        return f"; controller_topic could be {' or '.join(others)}" if others else ""


def _point(positions: np.ndarray, velocities: np.ndarray, time: float) -> JointTrajectoryPoint:
    return JointTrajectoryPoint(
        positions=positions.tolist(),
        velocities=velocities.tolist(),
        time_from_start=Duration(seconds=float(time)).to_msg(),
    )
