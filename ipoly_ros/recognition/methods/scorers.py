"""The papers' recognition rules. Each weighs proposals against the data's points."""

from __future__ import annotations

import math

import numpy as np

from ipoly_ros.algebra.basis import substituted, term_count
from ipoly_ros.algebra.quadric import SQUARES, normalise
from ipoly_ros.errors import InputError
from ipoly_ros.estimation.bounded import fit_bounded
from ipoly_ros.estimation.fits import smooth_start
from ipoly_ros.estimation.pose_maximum import DataForms, maximise_over_pose
from ipoly_ros.estimation.posterior.views import Posterior
from ipoly_ros.estimation.quadric_classes import compare_models
from ipoly_ros.estimation.quadrics import fit_patch
from ipoly_ros.estimation.starts import gradient_moments
from ipoly_ros.recognition.methods.shapes import Proposal, Score, Shape, per_shape, polynomial_of

FINE_DEGREE = {2: 10, 3: 8}
INDEPENDENT_MISFITS = 12
"""What a polynomial misses is smooth, so it counts as a few measurements, however many points."""


def by_posterior(proposals: list[Proposal], posterior: Posterior) -> list[Score]:
    """Eq. 10 between the running posterior and each object's polynomial, by the accumulated Psi.

    The object is at its best pose (section 6.2), and its coefficients at their best scale.
    """
    estimate, psi = posterior.polynomial, posterior.data_information
    slopes = gradient_moments(posterior.moments, estimate.degree, 3)
    data = DataForms(posterior.moments, slopes, estimate.centre, estimate.scale)
    scores = []
    for proposal in proposals:
        model = polynomial_of(proposal.shape, estimate.degree)
        starts = np.concatenate([proposal.poses[:1], best_poses(proposal, data)[:2]])
        poses = maximise_over_pose(data, model, starts, 5)[0]
        placings = np.linalg.inv(poses @ model.frame) @ estimate.frame
        placed = substituted(model.coefficients[None], placings, model.degree)[:, 0]
        pulled = placed @ psi
        scales = np.maximum(pulled @ estimate.coefficients, 0.0) / (pulled * placed).sum(axis=1)
        offsets = scales[:, None] * placed - estimate.coefficients
        distances = (offsets @ psi * offsets).sum(axis=1)
        distance = max(float(distances.min()), 0.0)
        odds = -INDEPENDENT_MISFITS / 2 * math.log(distance + INDEPENDENT_MISFITS)
        pose = poses[distances.argmin()]
        scores.append(Score(proposal.shape, odds + proposal.log_prior, pose, distance))
    return scores


def by_coefficients(proposals: list[Proposal], points: np.ndarray) -> list[Score]:
    """Eq. 10 for a contour, which comes whole, at each shape's given poses."""
    degree = FINE_DEGREE[2]
    data, noise = DataForms.of(points, degree), noise_of(points)
    scores = []
    for proposal in proposals:
        model = polynomial_of(proposal.shape, degree)
        poses, distances = maximise_over_pose(data, model, proposal.poses, 0)
        excess = max(distances[0] ** 2 - noise**2, 0.0)
        odds = -INDEPENDENT_MISFITS / 2 * math.log(excess + 0.2 * noise**2)
        distance = len(points) * excess / noise**2
        scores.append(Score(proposal.shape, odds + proposal.log_prior, poses[0], distance))
    return scores


def by_invariants(proposals: list[Proposal], points: np.ndarray) -> list[Score]:
    """Eq. 16 at each shape's nearest stored vector, with heavy tails for its linearisation."""
    data = DataForms.of(points, 4)
    return [
        Score(
            proposal.shape,
            proposal.log_prior
            - INDEPENDENT_MISFITS / 2 * math.log(proposal.invariant_distance + 2),
            best_poses(proposal, data)[0],
            proposal.invariant_distance,
        )
        for proposal in proposals
    ]


def by_quadric(proposals: list[Proposal], points: np.ndarray) -> list[Score]:
    """The quadric paper's rule, with each object's best ellipsoid as its model."""
    patch, data = fit_patch(points), DataForms.of(points, 4)
    tests = compare_models(patch, {each.shape.name: _eigenvalues(each.shape) for each in proposals})
    scores = []
    for proposal in proposals:
        test = tests[proposal.shape.name]
        odds = -INDEPENDENT_MISFITS / 2 * math.log(test.deviance / len(patch.points) + 0.2)
        scores.append(Score(proposal.shape, odds, best_poses(proposal, data)[0], test.deviance))
    return scores


def best_poses(proposal: Proposal, data: DataForms) -> np.ndarray:
    """Return the proposal's poses, best first. Those of a contour are already as good as known."""
    if len(data.centre) == 2:
        return proposal.poses
    quartic = polynomial_of(proposal.shape, 4)
    poses = maximise_over_pose(data, quartic, proposal.poses, 4)[0]
    return maximise_over_pose(data, quartic, poses[:8], 6)[0]


def noise_of(points: np.ndarray) -> float:
    """Return the data's distance from their own best polynomial."""
    degrees = [d for d in range(6, 0, -1) if len(points) > 2 * term_count(d, points.shape[1])]
    try:
        fitted, sigma, _ = smooth_start(points, max(degrees, default=1))
    except InputError:
        fitted, sigma, _ = smooth_start(points, 1)
    return max(sigma, 2e-3) * fitted.scale


@per_shape
def _eigenvalues(shape: Shape) -> np.ndarray:
    points = shape.points[:1500]
    blurred = points + np.random.default_rng(0).normal(0, 1e-4 * shape.size, points.shape)
    ellipsoid = fit_bounded(blurred, 2).polynomial
    form = normalise(ellipsoid.coefficients)[0]
    return -np.abs(form[SQUARES] / form[0]) / ellipsoid.scale**2
