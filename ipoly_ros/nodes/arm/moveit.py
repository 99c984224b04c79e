"""Moves by MoveIt 2: `compute_ik`, then a plan from `move_action`, then `execute_trajectory`.

Humble's MoveIt accepts a cancel and goes on, so a goal that both plans and executes would move the
arm after this node had ended. Only the event `stop` halts it, and only once it is moving.
"""

from __future__ import annotations

from collections.abc import Generator
from typing import Any

import numpy as np
from action_msgs.msg import GoalStatus
from moveit_msgs.action import ExecuteTrajectory, MoveGroup
from moveit_msgs.msg import AttachedCollisionObject, MoveItErrorCodes, RobotTrajectory
from moveit_msgs.srv import GetPositionIK
from rclpy.action import ActionClient
from rclpy.node import Node
from rclpy.task import Future
from std_msgs.msg import String

from ipoly_ros.nodes.arm.drivers import Move, MoveError, RealDriver, SetupError
from ipoly_ros.nodes.arm.joints import JointListener
from ipoly_ros.nodes.arm.moveit_requests import PADDING_SHARE, Requests
from ipoly_ros.nodes.arm.settings import ArmNodeSettings
from ipoly_ros.robot.arm import Arm

GOALS_TRIED = 6
"""Our nearest postures that MoveIt may refuse before the view is given up."""
SETUP_CODES = {
    "INVALID_GROUP_NAME": "group",
    "INVALID_LINK_NAME": "arm.sensor_link",
    "FRAME_TRANSFORM_FAILURE": "arm.urdf",
}
"""MoveIt's errors that no other view would cure, and the parameter to blame."""


class _Goal:
    """One goal of an action, from its sending to its result."""

    def __init__(self, client: ActionClient, goal: Any) -> None:
        self.sent = client.send_goal_async(goal)
        self.answer: Future | None = None
        self._is_cancelled = False
        self.sent.add_done_callback(self._on_response)

    @property
    def is_over(self) -> bool:
        if self.answer is None:
            return self.sent.done() and not self.sent.result().accepted
        return self.answer.done()

    def cancel(self) -> None:
        """Cancel it, now or when it is accepted."""
        self._is_cancelled = True
        if self.answer is not None and not self.answer.done():
            self.sent.result().cancel_goal_async()

    def result(self, action: str) -> Any:
        """Return the result of a goal that is over, or raise why there is none."""
        if self.answer is None:
            raise MoveError(f"{action} refused the goal")
        answer = self.answer.result()
        if answer.status != GoalStatus.STATUS_SUCCEEDED or not _succeeded(answer.result):
            raise _failure(action, answer.result)
        return answer.result

    def _on_response(self, sent: Future) -> None:
        if sent.result().accepted:
            self.answer = sent.result().get_result_async()
            if self._is_cancelled:
                self.cancel()


class MoveItDriver(RealDriver):
    """Offers MoveIt our nearest postures, and has it plan to the first that its scene allows."""

    clearance_share = PADDING_SHARE

    def __init__(
        self, node: Node, arm: Arm, settings: ArmNodeSettings, listener: JointListener
    ) -> None:
        super().__init__(node, arm, settings, listener)
        self._requests = Requests(arm, settings)
        self._ik = node.create_client(GetPositionIK, "compute_ik")
        self._planner = ActionClient(node, MoveGroup, "move_action")
        self._executor = ActionClient(node, ExecuteTrajectory, "execute_trajectory")
        self._events = node.create_publisher(String, "trajectory_execution_event", 10)
        self._attached = node.create_publisher(
            AttachedCollisionObject, "attached_collision_object", 10
        )
        self._planning: _Goal | None = None
        self._execution: _Goal | None = None

    def move(self, pose: np.ndarray) -> Move:
        servers = {
            "compute_ik": self._ik.service_is_ready,
            "move_action": self._planner.server_is_ready,
        }
        if self.settings.execute:
            servers["execute_trajectory"] = self._executor.server_is_ready
        for name, is_ready in servers.items():
            yield from self.wait(is_ready, SetupError(f"nothing serves {name}; start move_group"))
        if not self.settings.arm.sensor_is_in_urdf:
            self._attached.publish(self._requests.sensor_body())
        goal = yield from self._solve(pose)
        trajectory = yield from self._plan(goal)
        if self.settings.execute:
            yield from self._execute(trajectory, goal)

    def halt(self) -> None:
        for goal in filter(None, (self._planning, self._execution)):
            goal.cancel()
        self._planning = None
        self.keep_halted()

    def keep_halted(self) -> bool:
        """Repeat `stop` until MoveIt has ended the goal, which it may not even have begun."""
        if self._execution and (self._execution.is_over or not self._executor.server_is_ready()):
            self._execution = None
        if self._execution:
            self._events.publish(String(data="stop"))
        return self._execution is not None

    def _solve(self, pose: np.ndarray) -> Generator[None, None, np.ndarray]:
        """Return the first of our postures that MoveIt confirms, as MoveIt gives it."""
        failure = MoveError("no clear posture inside the joint limits gives that view")
        for seed in self.arm.goals(pose)[:GOALS_TRIED]:
            answer = self._ik.call_async(self._requests.posture(seed))
            try:
                yield from self.wait(answer.done, MoveError("compute_ik did not answer"))
            finally:
                self._ik.remove_pending_request(answer)
            if not _succeeded(answer.result()):
                failure = _failure("compute_ik", answer.result())
                continue
            state = answer.result().solution.joint_state
            goal = self._posture(state.name, state.position)
            if self.arm.is_goal(goal, pose):
                return goal
            failure = MoveError("compute_ik's solution is not clear, or does not give that view")
        raise failure

    def _plan(self, goal: np.ndarray) -> Generator[None, None, RobotTrajectory]:
        """Return MoveIt's plan, checked against the obstacles as they are when it comes."""
        planning = self._planning = _Goal(self._planner, self._requests.plan(goal))
        late = MoveError("move_action stalled")
        yield from self.wait(lambda: planning.is_over, late, self.settings.planning_time)
        trajectory = planning.result("move_action").planned_trajectory
        timed = trajectory.joint_trajectory
        self.planned.publish(timed)
        path = [self.arm.joints]
        for point in timed.points:
            joints = self._posture(timed.joint_names, point.positions)
            path.append(self.arm.chain.nearest_turns(joints, path[-1]))
        if not np.isfinite(path).all():
            raise SetupError(f"the group {self.settings.group!r} lacks a joint of the arm")
        self.path = np.array([*path, path[-1]])
        if self.is_blocked():
            raise MoveError("MoveIt's path is not clear of the obstacles")
        return trajectory

    def _execute(self, trajectory: RobotTrajectory, goal: np.ndarray) -> Move:
        yield  # The check takes time, so a stop that came meanwhile goes first.
        execution = _Goal(self._executor, ExecuteTrajectory.Goal(trajectory=trajectory))
        self._execution = execution
        yield from self.watch(lambda: execution.is_over)
        try:
            execution.result("execute_trajectory")
        except MoveError:
            self.check_that_it_moved()
            raise
        elsewhere = MoveError("the arm did not reach MoveIt's goal")
        yield from self.wait(lambda: self.is_at(goal), elsewhere)

    def _posture(self, names: list[str], positions: list[float]) -> np.ndarray:
        given = dict(zip(names, positions, strict=False))
        return np.array([given.get(name, np.nan) for name in self.arm.chain.names])


def _succeeded(answer: Any) -> bool:
    return answer.error_code.val == MoveItErrorCodes.SUCCESS


def _failure(server: str, answer: Any) -> MoveError:
    code = answer.error_code.val
    names = (name for name in dir(MoveItErrorCodes) if name.isupper())
    name = next((name for name in names if getattr(MoveItErrorCodes, name) == code), str(code))
    if name in SETUP_CODES:
        return SetupError(f"{server} failed with {name}; check the parameter {SETUP_CODES[name]}")
    return MoveError(f"{server} failed with {name}")
