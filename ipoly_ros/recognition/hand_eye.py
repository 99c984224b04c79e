"""The error of the camera's mount, estimated jointly with the poses of the objects in sight.

Each view's own fit M of an object at pose O satisfies T X N M = O, up to the object's symmetry.
T is the sensor's stated pose, X the mount's error, and N that view's own error of pose. This is
the AX = ZB problem of hand-eye calibration, with any enrolled part as the target.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ipoly_ros.estimation.shared_error import SharedError, split_errors
from ipoly_ros.geometry.twists import from_twist, to_twists
from ipoly_ros.recognition.fusion import LEVER
from ipoly_ros.recognition.hand_eye_targets import Correction, LinearTarget, Target

MOUNT_SCALES, VIEW_SCALES = 2.0 ** np.arange(-2, 4), 2.0 ** np.arange(-6, 2)
"""The sizes that X and N may have, as multiples of the stated pose error, all equally likely.

A mount is often several times worse than is thought, and a robot's repeatability far better.
"""

OUTLYING = 40.0
"""A fit is left out past this chi-square of six degrees, which chance gives one time in 10⁶."""

MOST_STEPS, SETTLED = 8, 2e-3
"""A step that turns by less than this (rad) leaves under a micrometre to a further one."""


@dataclass(frozen=True, eq=False)
class Mount:
    """The mount's error: the sensor is truly at `T_world_sensor @ T_stated_true`.

    Attributes:
        covariance: Of that correction (REP 103), in the sensor's frame.
        views: How many it rests on.
    """

    T_stated_true: np.ndarray
    covariance: np.ndarray
    views: int

    @property
    def twist(self) -> np.ndarray:
        """The correction as a translation and a rotation vector."""
        return to_twists(self.T_stated_true)

    @property
    def deviations(self) -> tuple[float, float]:
        """The standard deviations of its least sure shift (m) and turn (rad)."""
        blocks = self.covariance[:3, :3], self.covariance[3:, 3:]
        shift, turn = np.sqrt(np.linalg.eigvalsh(blocks)[:, -1]).tolist()
        return shift, turn

    def describe(self) -> str:
        """Return the correction in a line."""
        shift, turn = 1000 * self.twist[:3], np.degrees(self.twist[3:])
        unsure_shift, unsure_turn = self.deviations
        return (
            f"move the sensor's frame by ({', '.join(f'{x:.2f}' for x in shift)}) mm "
            f"± {1000 * unsure_shift:.2f} and turn it by ({', '.join(f'{x:.3f}' for x in turn)}) "
            f"degrees ± {np.degrees(unsure_turn):.3f}, along its own axes, by {self.views} views"
        )


def estimate_mount(
    targets: Sequence[Target], pose_error: float, mount_scales: np.ndarray = MOUNT_SCALES
) -> tuple[Mount, list[Correction]]:
    """Return the mount's error, and each target's correction, by Gauss-Newton steps.

    Args:
        targets: Each with one fit or more. Fits with the same `T_world_sensor` are of one view.
        pose_error: The stated standard deviation of the sensor's position, in metres.
        mount_scales: The sizes that the mount's error may have, as multiples of that.
    """
    units = np.repeat([pose_error, pose_error / LEVER], 3)
    keys = dict.fromkeys(fit.T_world_sensor.tobytes() for each in targets for fit in each.fits)
    views = {key: number for number, key in enumerate(keys)}
    objects = [LinearTarget(target, views) for target in targets]
    while True:
        mount, errors = _solve(objects, len(views), units, mount_scales)
        worst = max(each.misfits.max() for each in objects)
        if not worst > OUTLYING:
            break
        objects = [each.without(each.misfits >= max(0.8 * worst, OUTLYING)) for each in objects]
    used = {int(view) for each in objects if each.target.sure for view in each.views}
    found = Mount(mount, errors.shared_covariance * np.outer(units, units), len(used))
    return found, [each.correction(errors) for each in objects]


def _solve(
    objects: list[LinearTarget], views: int, units: np.ndarray, mount_scales: np.ndarray
) -> tuple[np.ndarray, SharedError]:
    mount = np.eye(4)
    for _ in range(MOST_STEPS):
        so_far = to_twists(mount) / units
        information, pull = np.zeros((6 * views, 6 * views)), np.zeros(6 * views)
        for each in objects:
            each.linearise(mount, units, so_far)
            if each.target.sure:
                each.add_to(information, pull)
        errors = split_errors(information, pull, mount_scales, VIEW_SCALES)
        step = (errors.shared - so_far) * units
        mount = mount @ from_twist(step)
        turns = [each.update(errors) for each in objects]
        if max(float(np.linalg.norm(step[3:])), *turns) < SETTLED:
            break
    return mount, errors
