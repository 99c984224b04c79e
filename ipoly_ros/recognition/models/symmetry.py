"""The motions that leave a model's shape as it is."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ipoly_ros.geometry.poses import to_motions, transform_points
from ipoly_ros.geometry.vectors import dot, minus, moved, row_of
from ipoly_ros.kernels import kernel

TRIAL_ANGLES = (0.35, 1.0, 1.9, 2.7)
"""A shape that stays in place at all of these turns does so at any."""


@dataclass(frozen=True, eq=False)
class Symmetry:
    """A symmetry group, about the model's centre.

    Attributes:
        poses: The discrete motions (n, 4, 4), the identity first.
        axes: The axes of free rotation: none, one or three.
        through: A point on those axes.
        error: How far the motions really move the surface, in metres (a scan is never exact).
    """

    poses: np.ndarray
    axes: np.ndarray
    through: np.ndarray
    error: float

    @property
    def kind(self) -> str:
        """One of none, discrete, axial and spherical."""
        if len(self.axes):
            return "axial" if len(self.axes) == 1 else "spherical"
        return "discrete" if len(self.poses) > 1 else "none"

    def describe(self) -> str:
        """Return a few words for a table."""
        if len(self.axes):
            reversible = ", reversible" if len(self.poses) > 1 else ""
            about = f" about {_named(self.axes[0])}" if len(self.axes) == 1 else ""
            return self.kind + about + reversible
        if len(self.poses) == 1:
            return self.kind
        turns = to_motions(self.poses[1:])[:, :3]
        axes = turns / np.linalg.norm(turns, axis=1, keepdims=True)
        orders = 1 + np.sum(np.abs(axes @ axes.T) > 0.9999, axis=1)
        main = f"{orders.max()}-fold about {_named(axes[orders.argmax()])}"
        if len(self.poses) == orders.max():
            return main
        if len(self.poses) == 2 * orders.max():
            return f"{main}, reversible"
        return f"{main}, {len(self.poses)} poses"

    def displacement(self, motions: np.ndarray, radius: float) -> np.ndarray:
        """Return how far motions (n, 4, 4) move a ball, not counting what the group undoes."""
        ways = {0: np.eye(3), 1: self.axes, 3: np.zeros((1, 3))}[len(self.axes)]
        points = self.through + radius * np.concatenate([ways, -ways])
        return _least_travel(motions, self.poses, points)

    def nearest(self, poses: np.ndarray, reference: np.ndarray) -> np.ndarray:
        """Return the equivalent of each `T_model_world` (n, 4, 4) that is nearest to another."""
        options = self.poses @ poses[:, None]
        if len(self.axes):
            wanted = reference[:3, :3] @ options[..., :3, :3].swapaxes(-1, -2)
            turns = wanted if len(self.axes) == 3 else _nearest_turn(wanted, self.axes[0])
            options[..., :3, 3] -= self.through
            options[..., :3, :] = turns @ options[..., :3, :]
            options[..., :3, 3] += self.through
        agreement = np.einsum("nsij,ij->ns", options[..., :3, :3], reference[:3, :3])
        return options[np.arange(len(poses)), agreement.argmax(axis=1)]


@kernel
def _least_travel(motions: np.ndarray, group: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return how far each motion takes the farthest point, after the best of a group."""
    travel = np.empty(len(motions))
    for k in range(len(motions)):
        least = np.inf
        for member in range(len(group)):
            farthest = 0.0
            for i in range(len(points)):
                point = row_of(points, i)
                offset = minus(moved(group[member], moved(motions[k], point)), point)
                farthest = max(farthest, dot(offset, offset))
                if farthest > least:
                    break
            least = min(least, farthest)
        travel[k] = math.sqrt(least)
    return travel


def _named(axis: np.ndarray) -> str:
    """Return an axis of the model file's frame by its letter, or else by its direction."""
    longest = int(np.abs(axis).argmax())
    if abs(axis[longest]) > 0.999:
        return "xyz"[longest]
    return "({:.2f}, {:.2f}, {:.2f})".format(*axis * np.sign(axis[longest]))


def _nearest_turn(rotations: np.ndarray, axis: np.ndarray) -> np.ndarray:
    """Return the rotations about an axis that are nearest to these."""
    along = np.outer(axis, axis)
    across, skew = np.eye(3) - along, np.cross(np.eye(3), axis)
    angles = np.arctan2(*(np.sum(rotations * part, axis=(-1, -2)) for part in (skew, across)))
    return along + np.cos(angles)[..., None, None] * across + np.sin(angles)[..., None, None] * skew


def sliding_axes(information: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the rotation axes from the least to the most constrained, and a point on each."""
    shifts = -np.linalg.pinv(information[3:, 3:], 1e-4) @ information[3:, :3]
    axes = np.linalg.eigh(information[:3, :3] + information[:3, 3:] @ shifts)[1].T
    return axes, np.cross(axes, axes @ shifts.T)


def axis_of(turn: np.ndarray, near: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the axis of a motion, and the point of it that is nearest to another."""
    axis = to_motions(turn)[:3]
    axis /= max(float(np.linalg.norm(axis)), 1e-12)
    offset = transform_points(turn, near) - near
    return axis, near + np.linalg.lstsq(np.eye(3) - turn[:3, :3], offset, rcond=1e-6)[0]


def is_among(pose: np.ndarray, poses: list[np.ndarray], angle: float) -> bool:
    """Return whether a rotation is within an angle of one of the others."""
    traces = np.einsum("nij,ij->n", np.array(poses)[:, :3, :3], pose[:3, :3])
    return bool(traces.max() > 1 + 2 * np.cos(angle))


def grown_group(
    group: list[np.ndarray],
    pose: np.ndarray,
    angle: float,
    largest: int,
    checked: Callable[[np.ndarray], tuple[np.ndarray, float]],
) -> tuple[list[np.ndarray], float]:
    """Return the group that a further motion generates, and the new members' worst error.

    `checked` refines a product and gives its error, which is infinite if it is no symmetry. One
    such product keeps the motion out. Rotations within `angle` are the same.
    """
    members, waiting, worst = list(group), [pose], 0.0
    while waiting:
        product = waiting.pop(0)
        if not is_among(product, members, angle):
            product, error = checked(product)
            if error == np.inf or is_among(product, members, angle) or len(members) >= largest:
                return group, np.inf
            worst = max(worst, error)
            members.append(product)
            waiting += [product @ factor for factor in (pose, *group[1:])]
    return members, worst
