"""Which model a quadric patch is, and whether it can be a given one (sections 3.2 and 4)."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import fdtrc, softmax

from ipoly_ros.algebra.basis import monomials
from ipoly_ros.algebra.polynomial import Polynomial
from ipoly_ros.algebra.quadric import CENTRAL, SQUARES, normalise, standard_form
from ipoly_ros.errors import InputError
from ipoly_ros.estimation.likelihood import maximise
from ipoly_ros.estimation.pose_maximum import DataForms, maximise_over_pose
from ipoly_ros.estimation.quadric_fits import Placed, axis_orders, climb, place
from ipoly_ros.estimation.quadrics import Patch
from ipoly_ros.estimation.samples import thinned
from ipoly_ros.geometry.poses import (
    invert,
    look_at,
    make_pose,
    rotation_about,
    sphere_directions,
    transform_points,
)

TEST_POINTS = 20_000
_ROLLS = np.array([rotation_about((0, 0, 1), turn * np.pi / 4) for turn in range(8)])


@dataclass(frozen=True, eq=False)
class ModelTest:
    """A patch against one model.

    Attributes:
        mahalanobis: The squared distance of eq. 14 between the eigenvalues, with this model's
            covariance. It is linearised, and only a first answer.
        deviance: Twice the log likelihood that is lost by holding the eigenvalues at the
            model's, at the best pose. For a small noise the two agree.
        p_value: The probability of so large a deviance, if the model is right.
        distance: The data's RMS distance from the model at that pose.
    """

    mahalanobis: float
    deviance: float
    p_value: float
    distance: float
    pose: np.ndarray


def checked_model(eigenvalues: ArrayLike) -> np.ndarray:
    """Return a model's eigenvalues in falling order, or raise if they make no surface."""
    values = np.asarray(eigenvalues, float)
    if values.shape != (3,) or not np.abs(values).max() < 1e30 or not values.min() < -1e-30:
        raise InputError("a model is three finite eigenvalues, of which at least one is negative")
    return -np.sort(-values)


def compare_models(patch: Patch, models: Mapping[str, ArrayLike]) -> dict[str, ModelTest]:
    """Test the patch against each model's three eigenvalues, given in the data's units."""
    points, frame = thinned(patch.points, TEST_POINTS), patch.polynomial
    form, pose = normalise(frame.coefficients)
    free = frame.coefficients
    if not patch.flat:
        free = maximise(free, 2, points, patch.sigma, 30)[0]
    data, spare = DataForms.of(points, 2), len(points) - CENTRAL.parameters
    local = {name: checked_model(values) * frame.scale**2 for name, values in models.items()}
    fits = {name: _best_pose(values, patch, points, data, pose) for name, values in local.items()}
    sums = {name: _squares(fit.coefficients, points) for name, fit in fits.items()}
    least = min([_squares(free, points), *sums.values()])
    variance = max(least / spare, 1e-14)
    tests = {}
    for name, fit in fits.items():
        deviance = (sums[name] - least) / variance
        tests[name] = ModelTest(
            _mahalanobis(local[name], form, transform_points(invert(pose), points), variance),
            deviance,
            float(fdtrc(3, spare, deviance / 3)),
            math.sqrt(sums[name] / len(points)) * frame.scale,
            make_pose(fit.pose[:3, :3], frame.centre + frame.scale * fit.pose[:3, 3]),
        )
    return tests


def model_probabilities(
    tests: Mapping[str, ModelTest], priors: Mapping[str, float] | None = None
) -> dict[str, float]:
    """Return Bayes' posterior over the models, best first. Priors are equal unless given."""
    scores = {n: math.log(priors[n] if priors else 1) - t.deviance / 2 for n, t in tests.items()}
    names = sorted(scores, key=lambda name: -scores[name])
    return dict(zip(names, softmax([scores[name] for name in names]).tolist(), strict=True))


def eigenvalue_covariance(model: np.ndarray, points: np.ndarray, variance: float) -> np.ndarray:
    """Return Q of eq. 12 for a model's eigenvalues, given the points in the model's frame."""
    slopes = 4 * ((points * model) ** 2).sum(axis=1)
    rows = monomials(points, 2)[:, 1:] / np.sqrt(slopes + 1e-6 * slopes.mean() + 1e-60)[:, None]
    lengths = np.linalg.norm(rows, axis=0) + 1e-12 * np.linalg.norm(rows)
    _, strengths, axes = np.linalg.svd(rows / lengths, full_matrices=False)
    root = (axes / lengths)[:, np.array(SQUARES) - 1] / np.maximum(strengths, 1e-12)[:, None]
    return variance * root.T @ root


def _mahalanobis(model: np.ndarray, form: np.ndarray, points: np.ndarray, variance: float) -> float:
    values = form[SQUARES] / math.copysign(max(abs(form[0]), 1e-30), form[0])
    order = np.argsort(-values)
    difference = values[order] - model
    covariance = eigenvalue_covariance(model, points[:, order], variance)
    return float(min(abs(difference @ np.linalg.pinv(covariance) @ difference), 1e30))


def _squares(coefficients: np.ndarray, points: np.ndarray) -> float:
    distances = Polynomial(coefficients, 2, np.zeros(3), 1.0).distance(points)
    return float((np.minimum(np.abs(distances), 10.0) ** 2).sum())


def _best_pose(
    model: np.ndarray, patch: Patch, points: np.ndarray, data: DataForms, normal_pose: np.ndarray
) -> Placed:
    """Search the poses on the data's sums, and finish the best distinct ones on the points."""
    form, sigma = standard_form(model), patch.loose_sigma
    quadric = Polynomial(form, 2, np.zeros(3), 1.0)
    aligned = [make_pose(axes, normal_pose[:3, 3]) for axes in axis_orders(normal_pose[:3, :3], 6)]
    starts = np.concatenate([aligned, _touching_poses(model, patch)])
    poses, _ = maximise_over_pose(data, quadric, starts, 1)
    poses, distances = maximise_over_pose(data, quadric, poses[:40], 12)
    excess = len(points) * (distances**2 - distances[0] ** 2) / patch.sigma**2
    distinct = np.flatnonzero((np.diff(excess, prepend=-1) > 0.03) & (excess < 12))[:3]
    fits = [
        climb(place(CENTRAL, form, poses[i], points, sigma), points, sigma, True) for i in distinct
    ]
    return max(fits, key=lambda fit: fit.fitted.log_likelihood)


def _touching_poses(model: np.ndarray, patch: Patch) -> np.ndarray:
    """Return poses that lay points of an eighth of the model on the middle of the patch."""
    own = Polynomial(patch.polynomial.coefficients, 2, np.zeros(3), 1.0)
    middle = own.project(patch.points[np.linalg.norm(patch.points, axis=1).argmin()])
    normal = own.gradient(middle) + 1e-12
    directions = sphere_directions(96)
    directions = directions[(directions[:, :2] > 0).all(axis=1)]
    directions = directions / np.sqrt(np.maximum(np.abs(model), 0.01 * -model[2]))
    heights = directions**2 @ model
    spots = np.vstack(
        [
            directions[heights < 0] / np.sqrt(-heights[heights < 0, None]),
            [0, 0, (-model[2]) ** -0.5],
        ]
    )
    from_spots = np.linalg.inv(look_at(spots, spots * (1 + model / -model[2] / 2)))
    at_middle = look_at([middle, middle], [middle + normal, middle - normal])
    return (at_middle[:, None, None] @ _ROLLS[:, None] @ from_spots).reshape(-1, 4, 4)
