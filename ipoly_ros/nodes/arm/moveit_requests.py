"""What MoveIt is asked: a posture for a view, and a plan to it among what was seen."""

from __future__ import annotations

import numpy as np
from moveit_msgs.action import MoveGroup
from moveit_msgs.msg import AttachedCollisionObject, CollisionObject, Constraints, JointConstraint
from moveit_msgs.srv import GetPositionIK
from rclpy.duration import Duration
from shape_msgs.msg import SolidPrimitive
from std_msgs.msg import Header

from ipoly_ros.geometry.poses import invert, make_pose
from ipoly_ros.nodes.arm.settings import ArmNodeSettings
from ipoly_ros.nodes.conversions import to_pose, to_pose_stamped
from ipoly_ros.robot.arm import Arm

BASE_GAP = 0.002
"""MoveIt's table is this much lower, or the base that stands on it would be in collision (m)."""
PADDING_SHARE = 0.5
"""Of the clearance, round obstacles; an arm at the full clearance is then not in collision."""
WALL = 0.1
"""Thick enough that no link passes through between two of MoveIt's checks (m)."""
IK_TIME = 0.05
"""MoveIt's own default; the seed is a solution already (s)."""
ATTEMPTS = 4
"""MoveIt returns the shortest of so many plans."""


class Requests:
    """Builds the messages for one arm. They are in the frame of the URDF's root."""

    def __init__(self, arm: Arm, settings: ArmNodeSettings) -> None:
        self.arm, self.settings = arm, settings
        self._root = Header(frame_id=arm.description.robot.base_link.name)
        self._T_root_world = invert(arm.description.T_world_root)

    def posture(self, seed: np.ndarray) -> GetPositionIK.Request:
        """Return a request to confirm one of our postures."""
        request = GetPositionIK.Request()
        ik = request.ik_request
        ik.group_name, ik.ik_link_name = self.settings.group, self.settings.arm.sensor_link
        ik.robot_state.is_diff = ik.avoid_collisions = True
        ik.robot_state.joint_state.name = list(self.arm.chain.names)
        ik.robot_state.joint_state.position = seed.tolist()
        T_world_link = self.arm.chain.sensor_pose(seed) @ invert(self.arm.description.T_link_sensor)
        ik.pose_stamped = to_pose_stamped(self._T_root_world @ T_world_link, self._root)
        ik.timeout = Duration(seconds=IK_TIME).to_msg()
        return request

    def plan(self, joints: np.ndarray) -> MoveGroup.Goal:
        """Return a goal that only plans the way to a posture."""
        goal, limits = MoveGroup.Goal(), self.settings.arm
        request, options = goal.request, goal.planning_options
        request.group_name = self.settings.group
        request.start_state.is_diff = True
        request.num_planning_attempts = ATTEMPTS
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
        options.plan_only = True
        scene = options.planning_scene_diff
        scene.is_diff = scene.robot_state.is_diff = True
        scene.world.collision_objects = [self._obstacles()]
        return goal

    def _obstacles(self) -> CollisionObject:
        """Return the table, the cell's walls and what was seen, as boxes."""
        limits = self.settings.arm
        table = np.array([limits.table_min, limits.table_max]) - (0.0, 0.0, BASE_GAP)
        padding = np.array([[-1], [1]]) * PADDING_SHARE * limits.object_clearance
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

    def sensor_body(self) -> AttachedCollisionObject:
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
        for span in ((low[axis] - WALL, low[axis]), (high[axis], high[axis] + WALL)):
            walls.append(np.array([low, high]))
            walls[-1][:, axis] = span
    return walls
