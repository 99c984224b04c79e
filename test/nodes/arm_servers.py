"""A pretend real arm, with a controller and MoveIt's servers, that can be told to misbehave."""

import time

import numpy as np
from moveit_msgs.action import ExecuteTrajectory, MoveGroup
from moveit_msgs.msg import AttachedCollisionObject, MoveItErrorCodes
from moveit_msgs.srv import GetPositionIK
from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.task import Future
from sensor_msgs.msg import JointState
from std_msgs.msg import String
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint


class Hardware:
    """Publishes joint states, and follows timed positions. `fault` names what goes wrong."""

    def __init__(self, ros, names, joints):
        self.node, self.names, self.joints = ros.node, list(names), np.array(joints)
        self.fault, self.wraps = None, False
        self._times, self._path = [0.0], self.joints[None]
        self._states = ros.node.create_publisher(JointState, "joint_states", 10)
        ros.node.create_timer(0.03, self._tick, callback_group=ReentrantCallbackGroup())

    def follow(self, times, positions):
        self._times = time.monotonic() + np.array([0.0, *times])
        self._path = np.array([self.joints, *positions])

    @property
    def is_moving(self):
        return time.monotonic() < self._times[-1] + 0.1

    def _tick(self):
        self.joints = np.array([np.interp(time.monotonic(), self._times, j) for j in self._path.T])
        if self.fault != "silent":
            told = np.angle(np.exp(1j * self.joints)) if self.wraps else self.joints
            # Drivers list joints in their own order, and a gripper may have messages of its own.
            self._states.publish(JointState(name=self.names[::-1], position=told[::-1].tolist()))
            self._states.publish(JointState(name=["finger"], position=[0.0]))


class Controller(Hardware):
    def __init__(self, ros, names, joints):
        super().__init__(ros, names, joints)
        self.commands = []
        ros.node.create_subscription(JointTrajectory, "controller", self._take, 10)

    def _take(self, message):
        self.commands.append(message)
        assert message.joint_names == self.names
        times = [p.time_from_start.sec + p.time_from_start.nanosec / 1e9 for p in message.points]
        assert np.all(np.diff([0.0, *times]) > 0) and not any(message.points[-1].velocities)
        positions = np.array([point.positions for point in message.points])
        is_hold = len(times) == 1
        positions += 2 * np.pi * np.rint((self.joints - positions[0]) / (2 * np.pi)) * self.wraps
        if self.fault == "abort" and not is_hold:
            times, positions = times[: len(times) // 2], positions[: len(times) // 2]
        if self.fault == "stray" and not is_hold:
            positions = self.joints - (positions - self.joints)
        if self.fault == "slow" and not is_hold:
            times = 3 * np.array(times)
        if self.fault != "inactive":
            self.follow(times, positions)


class MoveIt(Hardware):
    """Like Humble's, it goes on after a cancel, and heeds `stop` only while the arm moves."""

    def __init__(self, ros, names, joints):
        super().__init__(ros, names, joints)
        self.ik_requests, self.goals, self.cancels, self.stops = [], [], 0, 0
        self.attached = ros.listen(AttachedCollisionObject, "attached_collision_object")
        self.executions, self._sleepers = [], []
        self.duration = 0.4
        group = ReentrantCallbackGroup()
        ros.node.create_timer(0.03, self._wake)
        ros.node.create_subscription(String, "trajectory_execution_event", self._on_event, 10)
        ros.node.create_service(GetPositionIK, "compute_ik", self._solve, callback_group=group)
        self._servers = [
            ActionServer(
                ros.node,
                kind,
                name,
                serve,
                callback_group=group,
                goal_callback=self._on_goal,
                cancel_callback=self._on_cancel,
            )
            for kind, name, serve in (
                (MoveGroup, "move_action", self._plan),
                (ExecuteTrajectory, "execute_trajectory", self._execute),
            )
        ]

    async def _while(self, condition):
        while condition():
            self._sleepers.append(Future(executor=self.node.executor))
            await self._sleepers[-1]

    def _wake(self):
        sleepers, self._sleepers = self._sleepers, []
        for sleeper in sleepers:
            sleeper.set_result(None)

    def _on_event(self, message):
        assert message.data == "stop"
        self.stops += 1
        if time.monotonic() < self._times[-1]:
            self.follow([], [])

    def _on_goal(self, goal):
        return GoalResponse.REJECT if self.fault == "refuse" else GoalResponse.ACCEPT

    def _on_cancel(self, handle):
        self.cancels += 1
        return CancelResponse.ACCEPT

    async def _solve(self, request, response):
        self.ik_requests.append(request.ik_request)
        await self._while(lambda: self.fault == "ik stalls")
        response.solution.joint_state = request.ik_request.robot_state.joint_state
        if self.fault == "wrong ik":
            response.solution.joint_state.position[0] += 0.5
        codes = MoveItErrorCodes
        response.error_code.val = codes.NO_IK_SOLUTION if self.fault == "no ik" else codes.SUCCESS
        return response

    async def _plan(self, handle):
        self.goals.append(handle.request)
        assert handle.request.planning_options.plan_only
        await self._while(lambda: self.fault == "plans for long")
        target = [c.position for c in handle.request.request.goal_constraints[0].joint_constraints]
        result = MoveGroup.Result()
        result.planned_trajectory.joint_trajectory = JointTrajectory(
            joint_names=self.names[::-1], points=[JointTrajectoryPoint(positions=target[::-1])]
        )
        return self._end(handle, result, "INVALID_GROUP_NAME" if self.fault == "group" else "")

    async def _execute(self, handle):
        self.executions.append(handle.request)
        await self._while(lambda: self.fault == "starts late")
        target = np.array(handle.request.trajectory.joint_trajectory.points[-1].positions)[::-1]
        if self.fault not in ("lie", "inactive"):
            halfway = (self.joints + target) / 2
            self.follow([self.duration], [halfway if self.fault == "abort" else target])
            await self._while(lambda: self.is_moving)
        failed = self.fault in ("abort", "inactive") or handle.is_cancel_requested
        return self._end(handle, ExecuteTrajectory.Result(), "CONTROL_FAILED" * failed)

    def _end(self, handle, result, error):
        result.error_code.val = getattr(MoveItErrorCodes, error or "SUCCESS")
        (handle.abort if error else handle.succeed)()
        return result
