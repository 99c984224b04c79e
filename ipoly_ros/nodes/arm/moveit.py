"""Moves by MoveIt 2, through its `compute_ik` service and `move_action` action."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any

import numpy as np
from action_msgs.msg import GoalStatus
from moveit_msgs.action import MoveGroup
from moveit_msgs.msg import (
    AttachedCollisionObject,
    CollisionObject,
    Constraints,
    JointConstraint,
    MoveItErrorCodes,
)
from moveit_msgs.srv import GetPositionIK
from rclpy.action import ActionClient
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.task import Future
from shape_msgs.msg import SolidPrimitive
from std_msgs.msg import Header, String

from ipoly_ros.geometry.poses import invert, make_pose
from ipoly_ros.nodes.arm.drivers import Move, MoveError, RealDriver
from ipoly_ros.nodes.arm.joints import JointListener
from ipoly_ros.nodes.arm.settings import ArmNodeSettings
from ipoly_ros.nodes.conversions import to_pose, to_pose_stamped
from ipoly_ros.robot.arm import Arm

GOALS_TRIED = 6
BASE_GAP = 0.002
"""MoveIt's table is this much lower, or the base that stands on it would be in collision (m)."""


class MoveItDriver(RealDriver):
    """Offers MoveIt our nearest postures, and has it plan to the first that its scene allows."""

    def __init__(
        self, node: Node, arm: Arm, settings: ArmNodeSettings, listener: JointListener
    ) -> None:
        super().__init__(node, arm, settings, listener)
        self._ik = node.create_client(GetPositionIK, "compute_ik")
        self._action = ActionClient(node, MoveGroup, "move_action")
        self._events = node.create_publisher(String, "trajectory_execution_event", 10)
        self._attached = node.create_publisher(
            AttachedCollisionObject, "attached_collision_object", 10
        )
        self._root = Header(frame_id=arm.description.robot.base_link.name)
        self._T_root_world = invert(arm.description.T_world_root)
        self._sent: Future | None = None
        self._halted = False

    def move(self, pose: np.ndarray) -> Move:
        yield from self.wait(self._ik.service_is_ready, "no compute_ik service appeared")
        yield from self.wait(self._action.server_is_ready, "no move_action server appeared")
        if not self.settings.arm.sensor_is_in_urdf:
            self._attached.publish(self._sensor_body())
        goal = yield from self._solve(pose)
        self._halted = False
        sent = self._sent = self._action.send_goal_async(self._request(goal), self._on_feedback)
        yield from self.wait(sent.done, "move_action did not answer")
        if not sent.result().accepted:
            raise MoveError("move_action refused the goal")
        answer = sent.result().get_result_async()
        yield from self.watch(answer.done, grace=self.settings.planning_time)
        result = answer.result().result
        if answer.result().status != GoalStatus.STATUS_SUCCEEDED or not _succeeded(result):
            raise MoveError(f"move_action failed with {_code_name(result)}")
        self.planned.publish(result.planned_trajectory.joint_trajectory)
        if self.settings.execute:
            yield from self.wait(lambda: self.is_at(goal), "the arm did not reach MoveIt's goal")
        self._sent = None

    def halt(self) -> None:
        """Cancel the goal, now or when it is accepted. Some versions stop only on the event."""
        sent, self._sent = self._sent, None
        if sent is None:
            return
        self._halted = True
        self._stop_execution()
        if sent.done():
            _cancel(sent)
        else:
            sent.add_done_callback(_cancel)

    def _stop_execution(self) -> None:
        if self.settings.execute:
            self._events.publish(String(data="stop"))

    def _on_feedback(self, feedback: Any) -> None:
        """A goal that was halted while MoveIt planned it may still begin to move."""
        if self._halted:
            self._stop_execution()

    def _solve(self, pose: np.ndarray) -> Generator[None, None, np.ndarray]:
        """Return the first of our postures that MoveIt confirms, as MoveIt gives it."""
        failure = "no clear posture inside the joint limits gives that view"
        for seed in self.arm.goals(pose)[:GOALS_TRIED]:
            answer = self._ik.call_async(self._ik_request(seed))
            try:
                yield from self.wait(answer.done, "compute_ik did not answer")
            finally:
                self._ik.remove_pending_request(answer)
            failure = f"compute_ik failed with {_code_name(answer.result())}"
            if _succeeded(answer.result()):
                state = answer.result().solution.joint_state
                solved = dict(zip(state.name, state.position, strict=False))
                goal = np.array([solved.get(name, np.nan) for name in self.arm.chain.names])
                if self.arm.is_goal(goal, pose):
                    return goal
                failure = "compute_ik's solution is not clear, or does not give that view"
        raise MoveError(failure)

    def _ik_request(self, seed: np.ndarray) -> GetPositionIK.Request:
        request = GetPositionIK.Request()
        ik = request.ik_request
        ik.group_name, ik.ik_link_name = self.settings.group, self.settings.arm.sensor_link
        ik.robot_state.is_diff = ik.avoid_collisions = True
        ik.robot_state.joint_state.name = list(self.arm.chain.names)
        ik.robot_state.joint_state.position = seed.tolist()
        link = self.arm.chain.sensor_pose(seed) @ invert(self.arm.description.T_link_sensor)
        ik.pose_stamped = to_pose_stamped(self._T_root_world @ link, self._root)
        ik.timeout = Duration(seconds=0.05).to_msg()
        return request

    def _request(self, joints: np.ndarray) -> MoveGroup.Goal:
        goal, limits = MoveGroup.Goal(), self.settings.arm
        request, options = goal.request, goal.planning_options
        request.group_name = self.settings.group
        request.start_state.is_diff = True
        request.num_planning_attempts = 4
        request.allowed_planning_time = self.settings.planning_time
        # MoveIt takes shares of its own limits, and reads a share outside (0, 1] as full speed.
        speed = min(limits.joint_speed, limits.sensor_speed / self.arm.chain.reach)
        fastest = np.nan_to_num(self.arm.chain.speeds, posinf=np.pi).max()
        share = float(np.clip(speed / fastest, 1e-3, 1.0))
        request.max_velocity_scaling_factor = request.max_acceleration_scaling_factor = share
        slack = self.settings.goal_tolerance / 10
        constraints = [
            JointConstraint(
                joint_name=name,
                position=at,
                tolerance_above=slack,
                tolerance_below=slack,
                weight=1.0,
            )
            for name, at in zip(self.arm.chain.names, joints.tolist(), strict=True)
        ]
        request.goal_constraints = [Constraints(joint_constraints=constraints)]
        options.plan_only = not self.settings.execute
        scene = options.planning_scene_diff
        scene.is_diff = scene.robot_state.is_diff = True
        scene.world.collision_objects = [self._obstacles()]
        return goal

    def _obstacles(self) -> CollisionObject:
        """Return the table, the cell's walls and what was seen, as boxes."""
        limits = self.settings.arm
        table = np.array([limits.table_min, limits.table_max]) - (0.0, 0.0, BASE_GAP)
        # Half the clearance, so that an arm at the full clearance is not in collision.
        padding = np.array([[-0.5], [0.5]]) * limits.object_clearance
        boxes = [table, *_walls(limits.cell_min, limits.cell_max)]
        boxes += list(self.arm.clearance.objects + padding)
        return CollisionObject(
            header=self._root,
            id="ipoly_scene",
            pose=to_pose(self._T_root_world),
            primitives=[
                SolidPrimitive(type=SolidPrimitive.BOX, dimensions=(high - low).tolist())
                for low, high in boxes
            ],
            primitive_poses=[to_pose(make_pose(translation=box.mean(axis=0))) for box in boxes],
            operation=CollisionObject.ADD,
        )

    def _sensor_body(self) -> AttachedCollisionObject:
        """Return the ball round a sensor that the URDF lacks; it may touch the last two links."""
        limits, description = self.settings.arm, self.arm.description
        ball = CollisionObject(
            header=Header(frame_id=limits.sensor_link),
            id="ipoly_sensor",
            pose=to_pose(description.T_link_sensor),
            primitives=[
                SolidPrimitive(type=SolidPrimitive.SPHERE, dimensions=[limits.sensor_radius])
            ],
            primitive_poses=[to_pose(np.eye(4))],
            operation=CollisionObject.ADD,
        )
        wrist = len(self.arm.chain.names) - 1
        touching = [name for name, frame in description.link_frames.items() if frame >= wrist]
        return AttachedCollisionObject(
            link_name=limits.sensor_link, object=ball, touch_links=touching
        )


def _walls(low: tuple[float, ...], high: tuple[float, ...]) -> list[np.ndarray]:
    """Return six slabs that close in a box."""
    walls = []
    for axis in range(3):
        for span in ((low[axis] - 0.1, low[axis]), (high[axis], high[axis] + 0.1)):
            walls.append(np.array([low, high]))
            walls[-1][:, axis] = span
    return walls


def _cancel(sent: Future) -> None:
    if sent.result().accepted:
        sent.result().cancel_goal_async()


def _succeeded(answer: Any) -> bool:
    return answer.error_code.val == MoveItErrorCodes.SUCCESS


def _code_name(answer: Any) -> str:
    code = answer.error_code.val
    names = (name for name in dir(MoveItErrorCodes) if name.isupper())
    return next((name for name in names if getattr(MoveItErrorCodes, name) == code), str(code))
