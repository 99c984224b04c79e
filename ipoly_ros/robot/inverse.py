"""Inverse kinematics for a camera, whose roll about its optical axis is free, or for a gripper.

EAIK gives every branch in closed form where the arm has one. Damped least squares then meets the
position and the optical axis exactly, inside the joint limits. For other arms, such as those
with seven joints or a calibrated URDF, it starts from a fixed spread of postures instead.
"""

from __future__ import annotations

import math
from importlib.util import find_spec
from typing import Any

import numpy as np

from ipoly_ros.geometry.poses import make_pose, rotation_about
from ipoly_ros.geometry.solve import solve_in_place
from ipoly_ros.geometry.vectors import (
    Vector,
    cross,
    dot,
    minus,
    times,
    unit,
)
from ipoly_ros.kernels import kernel, step
from ipoly_ros.robot.chain import TURN, Chain, place_frames

_ROLLS = [rotation_about((0, 0, 1), TURN * eighth / 8) for eighth in (0, 4, 2, 6, 1, 5, 3, 7)]
ROUNDS = len(_ROLLS)
"""This many rounds of solving cover all rolls and branches."""
_BRANCHES = 8
"""Starts in a round with no closed form: as many as a six-joint arm has branches."""
_ITERATIONS, _SURE_ITERATIONS, _PROGRESS = 40, 5, 0.97
"""A descent ends after the first, or past the second once a step leaves this share of the error."""
_TOLERANCE = 1e-5
"""Below any arm's repeatability (m)."""
_DAMPING, _LEAST_DAMPING = 0.3, 1e-6
"""Times the squared error, and for a singular posture."""
_LEVER = 0.3
"""A radian of error in direction counts as this many metres."""


class Solver:
    """Finds joint positions that put the sensor at a place, looking in a direction.

    With `keeps_roll` they give its whole pose.
    """

    def __init__(self, chain: Chain, keeps_roll: bool = False) -> None:
        self.chain, self._keeps_roll = chain, keeps_roll
        self._closed_form = _closed_form(chain)
        self.rounds = 1 if keeps_roll and self._closed_form is not None else ROUNDS
        self._at_zero = make_pose(chain.sensor_pose(np.zeros(len(chain.names)))[:3, :3].T)
        self._spread = chain.random(np.random.default_rng(0), ROUNDS * _BRANCHES)

    def solve_round(
        self, poses: np.ndarray, number: int, near: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return one round's solutions (m, joints) for poses (n, 4, 4), and the pose of each."""
        if self._closed_form is None:
            starts = [self._spread[number::ROUNDS]] * len(poses)
        else:
            targets = poses @ (_ROLLS[number] @ self._at_zero)
            starts = [_exact(self._closed_form.IK(target)) for target in targets]
        owners = np.repeat(np.arange(len(poses)), [len(each) for each in starts])
        joints = np.concatenate([np.empty((0, len(near))), *starts])
        found = self.descend(poses[owners], joints, near)
        return joints[found], owners[found]

    def descend(self, poses: np.ndarray, joints: np.ndarray, near: np.ndarray) -> np.ndarray:
        """Move each row of `joints` to its pose, on the turns nearest `near`; say which arrived."""
        chain = self.chain
        limits, levers = (chain.low, chain.high), (_LEVER, _LEVER * self._keeps_roll)
        return _descend(chain.origins, chain.sliding, limits, levers, poses, joints, near)


def _closed_form(chain: Chain) -> Any:
    """Return EAIK's solver if the arm has one. EAIK has no wheels for the newest Python."""
    if len(chain.names) != 6 or chain.sliding.any() or not find_spec("eaik"):
        return None
    from eaik.IK_HP import HPRobot

    frames = chain.frames(np.zeros(6))
    robot = HPRobot(frames[1:-1, :3, 2], np.diff(frames[:, :3, 3], axis=0))
    return robot if robot.hasKnownDecomposition() else None


def _exact(solution: Any) -> np.ndarray:
    return solution.Q.reshape(-1, 6)[~solution.is_LS]


@step
def _column(frames: np.ndarray, frame: int, column: int) -> Vector:
    return frames[frame, 0, column], frames[frame, 1, column], frames[frame, 2, column]


@step
def _nearest_turn(angle: float, near: float, low: float, high: float) -> float:
    """Return the angle, give or take whole turns, that is inside the limits and nearest `near`."""
    angle += TURN * np.rint((near - angle) / TURN)
    if angle > high and angle - TURN >= low:
        return angle - TURN
    if angle < low and angle + TURN <= high:
        return angle + TURN
    return angle


@step
def _linearise(frames: np.ndarray, sliding: np.ndarray, levers: tuple, rates: np.ndarray) -> None:
    """Write how the sensor's position, z axis and x axis change with each joint (joints, 9)."""
    position = _column(frames, -1, 3)
    for i in range(len(sliding)):
        axis, turning = _column(frames, i + 1, 2), 0.0 if sliding[i] else 1.0
        arm = minus(position, _column(frames, i + 1, 3))
        shift = axis if sliding[i] else cross(axis, arm)
        turn = times(cross(axis, _column(frames, -1, 2)), turning * levers[0])
        roll = times(cross(axis, _column(frames, -1, 0)), turning * levers[1])
        for k in range(3):
            rates[i, k], rates[i, 3 + k], rates[i, 6 + k] = shift[k], turn[k], roll[k]


@step
def _error(
    poses: np.ndarray, case: int, frames: np.ndarray, levers: tuple, rates: np.ndarray
) -> float:
    """Write what those three lack into the last row of `rates`, and return its length."""
    shift = minus(_column(poses, case, 3), _column(frames, -1, 3))
    turn = times(minus(unit(_column(poses, case, 2)), _column(frames, -1, 2)), levers[0])
    roll = times(minus(unit(_column(poses, case, 0)), _column(frames, -1, 0)), levers[1])
    for k in range(3):
        rates[-1, k], rates[-1, 3 + k], rates[-1, 6 + k] = shift[k], turn[k], roll[k]
    return math.sqrt(dot(shift, shift) + dot(turn, turn) + dot(roll, roll))


@kernel
def _descend(
    origins: np.ndarray,
    sliding: np.ndarray,
    limits: tuple,
    levers: tuple,
    poses: np.ndarray,
    joints: np.ndarray,
    near: np.ndarray,
) -> np.ndarray:
    """Levenberg-Marquardt steps, damped by the squared error."""
    count, (low, high) = len(sliding), limits
    arrived = np.zeros(len(joints), np.bool_)
    frames, system = np.empty((count + 2, 4, 4)), np.zeros((count + 1, count + 1))
    rates = np.empty((count + 1, 9))
    for case in range(len(joints)):
        now, last_error = joints[case], np.inf
        for iteration in range(_ITERATIONS):
            for i in range(count):
                turned = now[i] if sliding[i] else _nearest_turn(now[i], near[i], low[i], high[i])
                now[i] = min(max(turned, low[i]), high[i])
            place_frames(origins, sliding, now, frames)
            error = _error(poses, case, frames, levers, rates)
            arrived[case] = error < _TOLERANCE
            is_stuck = iteration > _SURE_ITERATIONS and not error < _PROGRESS * last_error
            if arrived[case] or is_stuck:
                break
            last_error = error
            _linearise(frames, sliding, levers, rates)
            for i in range(count):
                for j in range(i, count + 1):
                    system[i, j] = 0.0
                    for k in range(9):
                        system[i, j] += rates[i, k] * rates[j, k]
                system[i, i] += _DAMPING * error * error + _LEAST_DAMPING
            solve_in_place(system)
            for i in range(count):
                now[i] += system[i, count]
    return arrived
