"""The covariance of a reported pose, and the chance that the pose is as good as it must be."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ipoly_ros.geometry.poses import invert, to_motions
from ipoly_ros.recognition.models.model import Model
from ipoly_ros.recognition.verification.fit import Fit

FREE_ANGLE_VARIANCE = np.pi**2 / 3

BLUR = 6.0
"""A sensor that smears edges does so over about this many pixels."""

HEAVY_TAILS = 1.2
"""Large errors of a fit are as common as if its standard deviation were this many times greater."""


def pose_tolerance(fits: Sequence[Fit]) -> float:
    """Return the gap that a right pose may have: two details, or what the sensor can resolve."""
    blurs = [max(4 * f.registration.shared, BLUR * (1 - f.sharpness) * f.seen.pixel) for f in fits]
    return max(2 * fits[0].model.detail, sorted(blurs)[(len(blurs) - 1) // 2])


def chance_within_tolerance(fits: Sequence[Fit], weights: np.ndarray) -> float:
    """Return the probability that the fits of one pose put all the surface within tolerance.

    It is low where the views leave a motion loose, as when both ends of a bar are hidden.
    """
    spread = HEAVY_TAILS * gap_deviation(fits, weights) + 1e-12
    return math.erf(pose_tolerance(fits) / (math.sqrt(2) * spread))


def gap_deviation(fits: Sequence[Fit], weights: np.ndarray) -> float:
    """Return the standard deviation, along its normal, of the place that the fits hold least."""
    model, symmetry = fits[0].model, fits[0].model.symmetry
    information = sum(w * np.linalg.inv(f.covariance) for w, f in zip(weights, fits, strict=True))
    points, normals = model.surface.surfels[:512, :3], model.surface.surfels[:512, 3:]
    rows = np.hstack([np.cross(points, normals), normals])
    for axis in symmetry.axes:
        free = np.concatenate([axis, np.cross(symmetry.through, axis)])
        rows = rows - np.outer(rows @ free, np.append(axis, np.zeros(3)))
    return math.sqrt(np.einsum("ni,in->n", rows, np.linalg.solve(information, rows.T)).max())


def pose_covariance(
    model: Model, T_model_world: np.ndarray, own: np.ndarray, placed: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    """Add up a fit's covariance, its rival poses, and what symmetry leaves open (REP 103).

    Args:
        model: The object.
        T_model_world: The fitted pose, of the model's centred frame.
        own: The covariance of a small turn and shift in that frame.
        placed: The poses (n, 4, 4) of the model file's frame: the one reported, then its rivals.
        shares: The probability of each.
    """
    pose, symmetry = placed[0], model.symmetry
    in_world = np.zeros((6, 6))
    in_world[:3, :3] = in_world[3:, 3:] = T_model_world[:3, :3].T
    own = in_world @ own @ in_world.T
    own += np.diag([(2 / model.size) ** 2] * 3 + [0.25] * 3) * symmetry.error**2
    to_origin = _motion_at(-pose[:3, :3] @ model.centre)
    covariance = to_origin @ own @ to_origin.T
    if len(placed) > 1:
        turns = to_motions(placed @ invert(pose))[:, :3]
        offsets = np.hstack([placed[:, :3, 3] - pose[:3, 3], turns])
        covariance += offsets.T @ (shares[:, None] * offsets)
    lever = -pose[:3, :3] @ (model.centre + symmetry.through)
    for axis in symmetry.axes @ pose[:3, :3].T:
        free = _motion_at(lever)[:, :3] @ axis
        covariance += FREE_ANGLE_VARIANCE * np.outer(free, free)
    return (covariance + covariance.T) / 2


def sensor_covariance(fit: Fit) -> np.ndarray:
    """Return the covariance of one fit's pose in the sensor's frame (REP 103)."""
    own, placed = fit.whole_covariance, fit.T_sensor_file[None]
    return pose_covariance(fit.model, fit.T_model_sensor, own, placed, np.ones(1))


def _motion_at(lever: np.ndarray) -> np.ndarray:
    """Map a rotation and translation about one point to REP 103's order, `lever` away from it."""
    x, y, z = lever
    jacobian = np.eye(6)[[3, 4, 5, 0, 1, 2]]
    jacobian[:3, :3] = ((0.0, z, -y), (-z, 0.0, x), (y, -x, 0.0))
    return jacobian
