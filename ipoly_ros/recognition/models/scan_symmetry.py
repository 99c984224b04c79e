"""The symmetry of a scanned model, which its dents and its roughness never let hold exactly."""

from __future__ import annotations

import numpy as np

from ipoly_ros.geometry.poses import rotation_about
from ipoly_ros.recognition.models.global_registration import (
    THOROUGH,
    gaps,
    global_registrations,
    refine,
)
from ipoly_ros.recognition.models.surface import EVEN_PREFIX, Surface
from ipoly_ros.recognition.models.symmetry import (
    TRIAL_ANGLES,
    Symmetry,
    axis_of,
    grown_group,
    is_among,
    sliding_axes,
)

USUAL_GAP = 0.018
"""Nine tenths of a symmetric surface return to within this share of the model's size."""

LENIENCY = 1.5
LARGEST_GROUP = 120
SAME_ANGLE = 0.09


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


def scan_symmetry(surface: Surface, size: float) -> Symmetry:
    """Find the free axes from the motions that slide the surface in itself, then the rest."""

    def turning_error(axis: np.ndarray, point: np.ndarray) -> float:
        turns = (rotation_about(axis, angle, point) for angle in TRIAL_ANGLES)
        return max(_mismatch(surface, size, turn) for turn in turns)

    identity = np.eye(4)[None]
    axes, points = sliding_axes(refine(surface, surface, identity.copy())[1][0])
    turn = rotation_about(axes[0], TRIAL_ANGLES[-2], points[0])[None]
    refine(surface, surface, turn, THOROUGH)
    axis, through = axis_of(turn[0], points[0])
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

    def checked(product: np.ndarray) -> tuple[np.ndarray, float]:
        refined = product[None].copy()
        refine(surface, surface, refined)
        return refined[0], _mismatch(surface, LENIENCY * size, refined[0], EVEN_PREFIX)

    group, error = [np.eye(4)], 0.0
    for pose in global_registrations(surface, surface):
        if not is_among(pose, group, SAME_ANGLE) and _mismatch(surface, size, pose) < np.inf:
            grown, added_error = grown_group(group, pose, SAME_ANGLE, LARGEST_GROUP, checked)
            if added_error < np.inf:
                group, error = grown, max(error, added_error)
    return Symmetry(np.array(group), np.empty((0, 3)), np.zeros(3), error)
