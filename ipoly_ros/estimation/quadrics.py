"""A quadric patch: its kind, its invariants and its pose, each with its uncertainty."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import eigvalsh

from ipoly_ros.algebra.basis import monomials
from ipoly_ros.algebra.polynomial import Polynomial
from ipoly_ros.algebra.quadric import (
    CENTRAL,
    COMMON,
    PLANE,
    RARE,
    Family,
    Z,
    normalise,
    principal_axes,
    quadratic_part,
)
from ipoly_ros.errors import InputError
from ipoly_ros.estimation.evidence import LEAST_NOISE
from ipoly_ros.estimation.fits import Fit, fit_maximum_likelihood
from ipoly_ros.estimation.likelihood import predict
from ipoly_ros.estimation.quadric_fits import (
    Placed,
    axis_orders,
    climb,
    fit_bias_corrected,
    place,
    start_in_family,
    without_bias,
)
from ipoly_ros.estimation.quadric_shapes import Shape, describe
from ipoly_ros.estimation.samples import finite_rows, frame_of, spanned_dimensions, thinned
from ipoly_ros.estimation.starts import (
    gradient_moments,
    moment_matrix,
)
from ipoly_ros.geometry.poses import make_pose

MIN_POINTS = 15
MOST_POINTS = 200_000
KIND_POINTS = 1000
"""The kind is chosen on so many points, lest a flaw far below the noise decide it."""

ROUGHEST = 0.45
"""The most noise, as a share of the patch's RMS width, at which it is still a surface."""

RARE_LOG_ODDS = -3.5
"""The prior of each rare family, against a sphere, a cylinder, a cone or a central quadric."""

CURVED = 21.0
"""The chi-square (3 degrees of freedom) that a plane passes once in 10,000 times."""


@dataclass(frozen=True, eq=False)
class Patch:
    """The inliers of a quadric, in the frame of its free, bias-corrected fit.

    Attributes:
        sigma: The noise, in that frame.
        share: The inliers' share of all the points.
        flat: Whether a plane explains them.
    """

    points: np.ndarray
    polynomial: Polynomial
    sigma: float
    share: float
    flat: bool

    @property
    def loose_sigma(self) -> float:
        """A noise at which no inlier is taken for an outlier, nor a poor fit for none."""
        return max(20 * self.sigma, 0.3)


@dataclass(frozen=True, eq=False)
class QuadricFit:
    """A patch described in its input's frame and units.

    Attributes:
        shape: The kind, the eigenvalues, the radii and the pose.
        kind_probability: Of that kind, among the quadrics.
        polynomial: The surface of that kind.
        sigma: The noise.
    """

    shape: Shape
    kind_probability: float
    polynomial: Polynomial
    sigma: float
    patch: Patch


def fit_patch(points: ArrayLike) -> Patch:
    """Drop the outliers, and fit the rest with no bias. Raise if the points are no surface."""
    rows = thinned(finite_rows(points), MOST_POINTS)
    if rows.shape[1] != 3 or len(np.unique(thinned(rows, 2000), axis=0)) < MIN_POINTS:
        raise InputError(f"a quadric needs at least {MIN_POINTS} different points in three columns")
    best = _plane_or_quadric(rows)
    kept, flat = _inliers(best, rows), best.polynomial.degree == 1
    width = math.sqrt(abs(np.linalg.eigvalsh(np.cov(kept.T))[1]))
    if best.sigma > ROUGHEST * width:
        raise InputError("the points form no surface: they are scattered, or lie along a line")
    start = best.polynomial.in_frame(*frame_of(kept))
    local, sigma = start.local(kept), best.sigma / start.scale
    coefficients = np.pad(start.coefficients, (0, 10 - len(start.coefficients)))
    if not flat:
        coefficients, sigma = fit_bias_corrected(local, coefficients)
    polynomial = replace(start, coefficients=coefficients, degree=2)
    return Patch(local, polynomial, sigma, len(kept) / len(rows), flat)


def fit_quadric(points: ArrayLike) -> QuadricFit:
    """Fit a patch (n, 3), and name the simplest kind of quadric that explains it."""
    patch = fit_patch(points)
    best, probability = (_plane(patch), 1.0) if patch.flat else _most_probable(patch)
    if best.family is CENTRAL:
        best = _central(patch, patch.points)
    elif best.family is not PLANE:
        start = place(best.family, best.form, best.pose, patch.points, patch.loose_sigma)
        best = without_bias(
            climb(start, patch.points, patch.loose_sigma), patch.points, patch.loose_sigma
        )
    frame, sigma = patch.polynomial, patch.sigma
    if best.family is not CENTRAL:
        sigma = best.fitted.sigma(best.family.parameters)
    surface = replace(frame, coefficients=best.coefficients)
    shape = describe(best, sigma, frame)
    return QuadricFit(shape, probability, surface, sigma * frame.scale, patch)


def _plane_or_quadric(rows: np.ndarray) -> Fit:
    """Return the robust plane if it explains the points as well as a quadric, or else that."""
    plane = fit_maximum_likelihood(rows, 1)
    try:
        free = fit_maximum_likelihood(rows, 2)
    except InputError:
        return plane
    on_plane = _inliers(plane, rows)
    if len(on_plane) < 0.9 * free.inliers:
        return free
    exact = spanned_dimensions(on_plane - on_plane.mean(axis=0)) < 3
    return plane if exact or (plane.sigma < 4 * free.sigma and _is_flat(on_plane)) else free


def _inliers(fit: Fit, rows: np.ndarray) -> np.ndarray:
    near = np.abs(fit.polynomial.distance(rows)) <= 4.5 * fit.sigma
    return rows[near] if near.sum() >= MIN_POINTS else rows


def _is_flat(points: np.ndarray) -> bool:
    """Say whether heights over the best plane show no curvature, by an F test.

    A free quadric cannot decide this: it can always pass twice through the noise.
    """
    sample = thinned(points, KIND_POINTS)
    centre, scale = frame_of(sample)
    local = (sample - centre) / scale
    local = local @ principal_axes(local.T @ local)
    terms, heights = monomials(local[:, :2], 2), local[:, 2]
    left = heights - terms @ np.linalg.lstsq(terms, heights, rcond=None)[0]
    gain = len(sample) * math.log((heights @ heights + 1e-300) / (left @ left + 1e-300))
    return gain < CURVED


def _plane(patch: Patch) -> Placed:
    pose = make_pose(principal_axes(patch.points.T @ patch.points))
    return place(PLANE, Z, pose, patch.points, patch.loose_sigma)


def _central(patch: Patch, points: np.ndarray) -> Placed:
    form, pose = normalise(patch.polynomial.coefficients)
    return place(CENTRAL, form, pose, points, patch.loose_sigma)


def _most_probable(patch: Patch) -> tuple[Placed, float]:
    """Return the best fit of the most probable family, and that probability."""
    sample = thinned(patch.points, KIND_POINTS)
    moments = moment_matrix(sample, 2)
    normals = patch.polynomial.gradient(sample * patch.polynomial.scale + patch.polynomial.centre)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-300
    rotations = axis_orders(principal_axes(quadratic_part(patch.polynomial.coefficients)), 6)
    rotations += [
        principal_axes(np.cov(normals.T)),
        *axis_orders(principal_axes(normals.T @ normals), 6),
    ]
    fits = [climb(_central(patch, sample), sample, patch.loose_sigma)]
    for family in COMMON + RARE:
        fits += _family_fits(family, patch, sample, moments, rotations)
    metric = (moments + gradient_moments(moments, 2, 3)) / len(sample) + 1e-12 * np.eye(10)
    scores = np.array([_log_posterior(fit, sample, metric) for fit in fits])
    if not np.isfinite(scores).any():
        return fits[0], 0.0
    odds = np.exp(scores - scores.max())
    return fits[odds.argmax()], float(1 / odds.sum())


def _family_fits(
    family: Family, patch: Patch, sample: np.ndarray, moments: np.ndarray, rotations: list
) -> list[Placed]:
    """Return the family's best fit, if it has one."""
    sigma = patch.loose_sigma
    starts = start_in_family(family, moments, rotations)[: 3 if family.name == "cone" else 1]
    fits = [climb(place(family, *start, sample, sigma), sample, sigma) for start in starts]
    return sorted(fits, key=lambda fit: -fit.fitted.log_likelihood)[:1]


def _log_posterior(fit: Placed, sample: np.ndarray, metric: np.ndarray) -> float:
    """Return a family's log prior and evidence: each direction that the data fix has a cost."""
    coefficients = fit.coefficients
    found = predict(coefficients, 2, sample)
    sigma = max(math.sqrt(np.mean(found.distances**2)), LEAST_NOISE)
    no_surface = fit.form[3] == 0 and fit.form.max() * fit.form.min() >= 0
    if no_surface or found.is_doubled(sigma / 2):
        return -math.inf
    span = np.linalg.svd(fit.jacobian())[2][: fit.family.parameters + 1]
    information = span @ fit.fitted.normal @ span.T * (coefficients @ metric @ coefficients)
    strengths = eigvalsh(information, span @ metric @ span.T)[1:].clip(0) / sigma**2
    prior = RARE_LOG_ODDS if fit.family in RARE else 0.0
    return prior - len(sample) * math.log(sigma) - np.log1p(strengths / 3).sum() / 2
