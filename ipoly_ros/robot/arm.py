"""An arm that carries the sensor: which views it can reach, and how it gets there."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from ipoly_ros.errors import InputError, SettingsError
from ipoly_ros.geometry.poses import checked_pose, invert, make_pose, transform_points
from ipoly_ros.recognition.models.grasps import Gripper
from ipoly_ros.robot.collision import STEP, Clearance
from ipoly_ros.robot.description import read_description
from ipoly_ros.robot.distances import CELL, OBJECTS
from ipoly_ros.robot.inverse import ROUNDS, Solver
from ipoly_ros.robot.paths import find_detour, locate
from ipoly_ros.robot.settings import ArmSettings
from ipoly_ros.robot.trajectory import Trajectory

DETOUR_SAMPLES = 250
"""The budget of a search for a way round obstacles."""
FAR_GOALS = 8
"""How many postures on other branches are tried when the nearest have no path."""
LIGHTEST_JOINT = 0.3
"""The least weight of a joint in a distance, so that the wrist does not spin for nothing."""
SHAKE, SHAKES, HEIGHT_WORTH, DISTANCE_COST = 0.25, 60, 0.2, 0.02
"""A simulated arm starts where most small shakes are clear; then elbow up; then nearest to zero."""
GOAL_ERROR, GOAL_MARGIN = 0.01, -0.002
"""Another solver's posture may be this far off a view (m, rad), and have this margin (m)."""
SAME_BRANCH = 0.7
"""A goal this much farther in joint space than the nearest is worth less than a detour."""


class Arm:
    """A serial arm in its cell. Poses are the optical frame's, and their roll is ignored.

    Attributes:
        joints: Where the arm is now. Set it from joint states, or after each move.
    """

    def __init__(self, settings: ArmSettings) -> None:
        self.settings = settings
        self.description = read_description(settings)
        self.chain = self.description.chain
        self.clearance = Clearance(self.description, settings)
        self._solver, self._tool_solver = Solver(self.chain), Solver(self.chain, keeps_roll=True)
        self._weights = np.sqrt(self.clearance.levers / self.clearance.levers.max()).clip(
            LIGHTEST_JOINT
        )
        postures = self.chain.random(np.random.default_rng(0), DETOUR_SAMPLES)
        self._offsets = postures - postures.mean(axis=0)
        margins = self.clearance.margins(postures)
        if (room := margins[:, CELL].max()) < 0:
            raise SettingsError(
                f"the arm has no room: in every posture it lacks {-room * 1000:.0f} mm or more of "
                "arm.table_clearance; check arm.base_pose, table_* and cell_*"
            )
        self.joints = postures[np.argmax(margins.min(axis=1))]
        self.reachable(self.sensor_pose[None])

    @property
    def sensor_pose(self) -> np.ndarray:
        """The optical frame's pose now."""
        return self.chain.sensor_pose(self.joints)

    def avoid(self, points: np.ndarray) -> None:
        """Keep clear of these points (n, 3) of the fixed frame, in place of any earlier ones."""
        self.clearance.avoid(points)

    def contains(self, points: np.ndarray) -> np.ndarray:
        """Return which points (n, 3) of the fixed frame lie on the arm as it stands now."""
        return self.clearance.touches(self.joints, points)

    @property
    def is_trapped(self) -> bool:
        """Whether the arm is in an obstacle, or where one may go on. No move is then safe."""
        return bool(self._least_margins()[OBJECTS] + self.settings.object_clearance < STEP / 2)

    def _least_margins(self) -> np.ndarray:
        """An arm that is already too near something may leave, but comes no nearer."""
        return np.minimum(self.clearance.margins(self.joints[None])[0] - 1e-9, 0.0)

    def may_go_on(self, path: np.ndarray, share: float = 1.0) -> bool:
        """Return whether the rest of a path keeps a share of the clearance from the obstacles."""
        clearance, least = self.settings.object_clearance, np.full(3, -np.inf)
        kept = min(self._least_margins()[OBJECTS] + clearance, share * clearance) - STEP
        least[OBJECTS] = max(kept, 0.0) - clearance
        _, rest = locate(path, self.joints, self.chain)
        return all(self.clearance.line_is_clear(*line, least) for line in pairwise(rest))

    def reachable(self, poses: np.ndarray) -> np.ndarray:
        """Return for which poses (n, 4, 4) some posture is inside the limits and clear."""
        poses = np.array(poses, float).reshape(-1, 4, 4)
        reached = np.zeros(len(poses), bool)
        distances = np.linalg.norm(poses[:, :3, 3] - self.chain.origins[0, :3, 3], axis=1)
        waiting = np.flatnonzero(
            np.isfinite(poses).all(axis=(1, 2)) & (distances <= self.chain.reach)
        )
        joints = np.tile(self.joints, (len(waiting), 1))
        found = self._solver.descend(poses[waiting], joints, self.joints)
        reached[waiting[found]] = self.clearance.is_clear(joints[found])
        for number in range(ROUNDS // 2):
            waiting = waiting[~reached[waiting]]
            joints, owners = self._solver.solve_round(poses[waiting], number, self.joints)
            reached[waiting[owners[self.clearance.is_clear(joints)]]] = True
        return reached

    def can_grasp(
        self, poses: np.ndarray, gripper: Gripper, obstacles: np.ndarray | None = None
    ) -> np.ndarray:
        """Return which grasps (n, 4, 4) some clear posture gives, and the start of the way in too.

        To grasp is to come close, so the arm need only stay out of the obstacles, or else of what
        it avoids. Links that the gripper's own shape stands for are left to that shape.
        """
        last, link = len(self.chain.names), self.settings.tool_link
        if self.description.link_frames.get(link) != last:
            raise SettingsError(f"arm.tool_link {link!r} is no link that the last joint carries")
        T_last_tool = self.description.link_poses[link]
        T_last_grasp = T_last_tool @ make_pose(translation=(0.0, 0.0, gripper.length))
        body = self.clearance.body
        centres = transform_points(invert(T_last_tool), body.trees[:, 1, :3])
        widest = np.abs(gripper.boxes()[..., :2]).max(axis=(0, 1)) + STEP
        is_gripper = (centres[:, 2] > 0) & (np.abs(centres[:, :2]) < widest).all(axis=1)
        clearance = self.clearance.without(body.exempt | (is_gripper & (body.owners == last)))
        if obstacles is not None:
            clearance.avoid(obstacles)
        least = STEP / 2 - clearance.wanted
        possible = np.ones(len(poses), bool)
        for back in (0.0, gripper.approach):
            T_grasp_sensor = make_pose(translation=(0.0, 0.0, -back)) @ invert(T_last_grasp)
            targets, waiting = poses @ T_grasp_sensor @ self.chain.origins[-1], possible.copy()
            for number in range(self._tool_solver.rounds):
                rows = np.flatnonzero(waiting)
                joints, owners = self._tool_solver.solve_round(targets[rows], number, self.joints)
                waiting[rows[owners[clearance.is_clear(joints, least)]]] = False
            possible &= ~waiting
        return possible

    def goals(self, pose: np.ndarray) -> np.ndarray:
        """Return the clear postures (n, joints) that give a pose, nearest first."""
        poses = checked_pose(pose)[None]
        direct = self.joints[None].copy()
        found = [direct[self._solver.descend(poses, direct, self.joints)]]
        found += [self._solver.solve_round(poses, n, self.joints)[0] for n in range(ROUNDS)]
        goals = np.concatenate(found)
        goals = goals[self.clearance.is_clear(goals)]
        return goals[np.argsort(self._costs(goals), kind="stable")]

    def is_goal(self, joints: np.ndarray, pose: np.ndarray) -> bool:
        """Return whether a posture from elsewhere is inside the limits, clear, and gives a pose."""
        if not self.chain.allows(joints):
            return False
        error = np.abs(self.chain.sensor_pose(joints)[:3, 2:] - pose[:3, 2:]).max()
        return bool(error < GOAL_ERROR and self.clearance.is_clear(joints[None], GOAL_MARGIN)[0])

    def place(self, pose: np.ndarray) -> None:
        """Put a simulated arm at a pose, in the posture that leaves it the most room to move."""
        self.joints = np.clip(0.0, self.chain.low, self.chain.high)
        goals = self.goals(pose)
        if not len(goals):
            raise InputError(f"the arm cannot reach a view from {pose[:3, 3].round(3).tolist()}")
        shakes = SHAKE * self._offsets[:SHAKES]
        room = np.array([self.clearance.is_clear(goal + shakes).mean() for goal in goals])
        heights = np.array([self.chain.frames(goal)[:, 2, 3].sum() for goal in goals])
        self.joints = goals[
            np.argmax(room + HEIGHT_WORTH * heights - DISTANCE_COST * self._costs(goals))
        ]

    def _costs(self, goals: np.ndarray) -> np.ndarray:
        """Return distances in joint space; joints that swing more of the arm weigh more."""
        return np.linalg.norm((goals - self.joints) * self._weights, axis=1)

    def plan(self, pose: np.ndarray) -> Trajectory | None:
        """Return a clear trajectory to the nearest posture that it can get to, if there is one."""
        if self.is_trapped:
            return None
        least = self._least_margins()

        def is_clear(start: np.ndarray, end: np.ndarray) -> bool:
            return self.clearance.line_is_clear(start, end, least)

        goals = self.goals(pose)
        distances = self._costs(goals)
        near = distances <= distances.min(initial=np.inf) + SAME_BRANCH
        for group in (goals[near], goals[~near][:FAR_GOALS]):
            lines = (np.array([self.joints, goal]) for goal in group)
            path = next((line for line in lines if is_clear(*line)), None)
            if path is None and len(group):
                path = find_detour(self.joints, group[0], self._samples(group[0]), is_clear)
            if path is not None:
                return Trajectory.along(path, self.chain, self.settings)
        return None

    def _samples(self, goal: np.ndarray) -> np.ndarray:
        """Return postures round the way to a goal, ever farther from it."""
        spread = np.linspace(0.2, 1.0, DETOUR_SAMPLES)[:, None]
        offsets = spread * self._offsets
        return np.clip((self.joints + goal) / 2 + offsets, self.chain.low, self.chain.high)
