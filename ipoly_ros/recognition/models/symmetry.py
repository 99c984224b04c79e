"""The motions that leave a model's shape as it is."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ipoly_ros.geometry.poses import rotation_about, to_motions, transform_points
from ipoly_ros.recognition.models.global_registration import (
    THOROUGH,
    gaps,
    global_registrations,
    refine,
)
from ipoly_ros.recognition.models.surface import EVEN_PREFIX, Surface

USUAL_GAP = 0.018
"""Nine tenths of a symmetric surface return to within this share of the model's size."""

LENIENCY = 1.5
LARGEST_GROUP = 120
SAME_ANGLE = 0.09
TRIAL_ANGLES = (0.35, 1.0, 1.9, 2.7)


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
        if len(self.poses) == 1:
            return self.kind
        return "axial, reversible" if len(self.axes) else f"discrete, {len(self.poses)} poses"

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


def _nearest_turn(rotations: np.ndarray, axis: np.ndarray) -> np.ndarray:
    """Return the rotations about an axis that are nearest to these."""
    along = np.outer(axis, axis)
    across, skew = np.eye(3) - along, np.cross(np.eye(3), axis)
    angles = np.arctan2(*(np.sum(rotations * part, axis=(-1, -2)) for part in (skew, across)))
    return along + np.cos(angles)[..., None, None] * across + np.sin(angles)[..., None, None] * skew


def looks_the_same(surface: Surface, size: float, pose: np.ndarray) -> bool:
    """Return whether a motion leaves the surface in place, give or take a pose's usual error."""
    farthest = np.linalg.norm(pose[:3, :3] - np.eye(3)) * size / 2 + np.linalg.norm(pose[:3, 3])
    return (
        bool(farthest < USUAL_GAP * size) or _mismatch(surface, LENIENCY * size, pose, 512) < np.inf
    )


def mostly_in_place(surface: Surface, size: float, pose: np.ndarray) -> bool:
    """Return whether a motion displaces no more than small details, such as a dent or a lug."""
    distances = gaps(surface, surface, pose, 256) / size
    return bool(np.mean(distances > 0.03) < 0.1 and np.mean(distances > 0.09) < 0.01)


def _mismatch(surface: Surface, size: float, pose: np.ndarray, count: int | None = None) -> float:
    """Return how far a motion moves the surface off itself, or infinity if that is too far.

    A scan's gaps are spread all over. A notch in an exact model is one gap far above the rest.
    """
    if gaps(surface, surface, pose, 32).max() > 4 * USUAL_GAP * size:
        return np.inf
    distances = np.sort(gaps(surface, surface, pose, count))
    small, usual, worst = distances[(np.array([0.3, 0.9, 0.9995]) * len(distances) - 1).astype(int)]
    held = usual < USUAL_GAP * size and worst < min(0.007 * size + 36 * small, 3 * USUAL_GAP * size)
    return float(usual) if held else np.inf


def find_symmetry(surface: Surface, size: float) -> Symmetry:
    """Find the free axes from the motions that slide the surface in itself, then the rest."""

    def turning_error(axis: np.ndarray, point: np.ndarray) -> float:
        turns = (rotation_about(axis, angle, point) for angle in TRIAL_ANGLES)
        return max(_mismatch(surface, size, turn) for turn in turns)

    identity = np.eye(4)[None]
    axes, points = _sliding_axes(refine(surface, surface, identity.copy())[1][0])
    axis, through = _settled_axis(surface, axes[0], points[0])
    if (error := turning_error(axis, through)) == np.inf:
        return _discrete(surface, size)
    meeting = np.sum(points, axis=0) / 2
    if (round_error := max(turning_error(each, meeting) for each in axes)) < np.inf:
        return Symmetry(identity, np.eye(3), meeting, round_error)
    flip = rotation_about(axes[1], np.pi, through)[None]
    refine(surface, surface, flip)
    if (flip_error := _mismatch(surface, size, flip[0])) == np.inf:
        return Symmetry(identity, axis[None], through, error)
    return Symmetry(np.concatenate([identity, flip]), axis[None], through, max(error, flip_error))


def _discrete(surface: Surface, size: float) -> Symmetry:
    """Grow a group from the best overlays. One joins only if all its products hold too."""
    group, error = [np.eye(4)], 0.0
    for pose in global_registrations(surface, surface):
        if not _among(pose, group) and _mismatch(surface, size, pose) < np.inf:
            grown, added_error = _generated(surface, LENIENCY * size, group, pose)
            if added_error < np.inf:
                group, error = grown, max(error, added_error)
    return Symmetry(np.array(group), np.empty((0, 3)), np.zeros(3), error)


def _generated(
    surface: Surface, size: float, group: list[np.ndarray], pose: np.ndarray
) -> tuple[list[np.ndarray], float]:
    """Return the group that a further motion generates, and the new members' worst mismatch."""
    members, waiting, error = list(group), [pose], 0.0
    while waiting and error < np.inf:
        product = waiting.pop(0)[None]
        if not _among(product[0], members):
            refine(surface, surface, product)
            if _among(product[0], members) or len(members) >= LARGEST_GROUP:
                return group, np.inf
            error = max(error, _mismatch(surface, size, product[0], EVEN_PREFIX))
            members.append(product[0])
            waiting += [product[0] @ factor for factor in (pose, *group[1:])]
    return members, error


def _settled_axis(
    surface: Surface, axis: np.ndarray, point: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Refine an axis by fitting the surface to itself a good part of a turn round it."""
    turn = rotation_about(axis, TRIAL_ANGLES[-2], point)[None]
    refine(surface, surface, turn, THOROUGH)
    refined = to_motions(turn[0])[:3]
    refined /= max(float(np.linalg.norm(refined)), 1e-12)
    offset = transform_points(turn[0], point) - point
    return refined, point + np.linalg.lstsq(np.eye(3) - turn[0, :3, :3], offset, rcond=1e-6)[0]


def _among(pose: np.ndarray, poses: list[np.ndarray]) -> bool:
    traces = np.einsum("nij,ij->n", np.array(poses)[:, :3, :3], pose[:3, :3])
    return bool(traces.max() > 1 + 2 * np.cos(SAME_ANGLE))


def _sliding_axes(information: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the rotation axes from the least to the most constrained, and a point on each."""
    shifts = -np.linalg.pinv(information[3:, 3:], 1e-4) @ information[3:, :3]
    axes = np.linalg.eigh(information[:3, :3] + information[:3, 3:] @ shifts)[1].T
    return axes, np.cross(axes, axes @ shifts.T)
