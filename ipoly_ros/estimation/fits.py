"""Fitting implicit polynomials of any degree to points in 2D or 3D."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ipoly_ros.algebra.basis import derivative_matrices, monomials, term_count
from ipoly_ros.algebra.polynomial import CHUNK, Polynomial
from ipoly_ros.errors import InputError
from ipoly_ros.estimation.likelihood import Linearisation, Survey, linearise, maximise, predict
from ipoly_ros.estimation.samples import (
    checked_points,
    crowded,
    densest,
    frame_of,
    spanned_dimensions,
    thinned,
)
from ipoly_ros.estimation.starts import (
    gradient_moments,
    least_ratio,
    moment_matrix,
    robust_sigma,
    robust_start,
)

NORMAL_WEIGHT = 0.05
"""The length, as a share of the shape's radius, over which a normal is trusted."""


@dataclass(frozen=True, eq=False)
class Fit:
    """A polynomial, scaled so that f is about the distance near the data, and its certainty.

    Attributes:
        information: Psi of eq. 6, for `polynomial.coefficients`. It is singular along them,
            since their scale does not change the shape.
        sigma: The RMS distance of the inliers from the zero set, in the points' units.
        inliers: The expected number of points that lie on the shape.
        log_likelihood: Of the points' distances (eq. 4), measured in `polynomial.scale`.
        sample: Some hundreds of the points, without the outliers.
    """

    polynomial: Polynomial
    information: np.ndarray
    sigma: float
    inliers: float
    log_likelihood: float
    sample: np.ndarray

    @cached_property
    def metric(self) -> np.ndarray:
        """The form that gives coefficients a size: the mean of f² + |grad f|² over the data.

        It is taken in the polynomial's own frame, and is the same wherever the data lie.
        """
        degree, dimension = self.polynomial.degree, self.polynomial.dimension
        moments = moment_matrix(self.polynomial.local(self.sample), degree) / len(self.sample)
        form = moments + gradient_moments(moments, degree, dimension)
        return form + np.diag(1e-10 * (1 + form.diagonal()))


def fit_taubin(points: ArrayLike, degree: int) -> Fit:
    """Minimise the sum of f² over the sum of |grad f|², which is an eigenproblem."""
    rows = checked_points(points, degree)
    centre, scale = frame_of(rows)
    moments = moment_matrix(_spread_out((rows - centre) / scale, degree), degree)
    coefficients = least_ratio(moments, gradient_moments(moments, degree, len(centre)))
    return assess(as_distance(Polynomial(coefficients, degree, centre, scale), rows), rows)


def fit_gradient_one(
    points: ArrayLike, normals: ArrayLike, degree: int, normal_weight: float = NORMAL_WEIGHT
) -> Fit:
    """Minimise the sum of f² + (normal_weight scale)² |grad f - normal|², which is linear.

    The unit normals must all point to the same side of the shape, where f is then positive.
    """
    rows, directions = checked_points(points, degree), np.asarray(normals, float)
    if directions.shape != rows.shape or not np.isfinite(directions).all():
        raise InputError("every point must be finite and have a finite normal")
    centre, scale = frame_of(rows)
    matrix, target = gradient_one_system((rows - centre) / scale, directions, degree, normal_weight)
    coefficients = np.linalg.solve(matrix, target) * scale
    return assess(Polynomial(coefficients, degree, centre, scale), rows)


def fit_maximum_likelihood(points: ArrayLike, degree: int) -> Fit:
    """Maximise eq. 4, allowing for outliers: least squares on the distances f / |grad f|.

    The search runs on ever larger samples, so that all the points are read only a few times.
    A maximum that runs twice through the data is an artefact of that distance; the smooth fit
    from which the search began is then returned.
    """
    rows = checked_points(points, degree)
    start, sigma, core = smooth_start(rows, degree)
    coefficients, local = start.coefficients, start.local(rows)
    core_local, count, steps = start.local(core), max(1024, 8 * len(coefficients)), 60
    while True:
        count = len(rows) if len(rows) < 3 * count else count
        sample = thinned(local, count)
        coefficients, sigma, fitted = maximise(coefficients, degree, sample, sigma, steps)
        found = predict(coefficients, degree, core_local)
        if found.is_doubled(sigma):
            return assess(as_distance(start, core), rows)
        if count >= len(rows):
            break
        count, steps = 8 * count, max(steps // 3, 2)
    factor = _distance_factor(found, core_local) * start.scale
    polynomial = Polynomial(coefficients * factor, degree, start.centre, start.scale)
    return _fit(polynomial, fitted, sigma, core, 1 / factor)


def smooth_start(points: np.ndarray, degree: int) -> tuple[Polynomial, float, np.ndarray]:
    """Return a robust fit to a sample, its noise over its scale, and the points that it used.

    Points with no near neighbours are left out. If the rest fit badly, they may be mostly
    outliers, and the densest of them are tried alone.
    """
    terms = term_count(degree, points.shape[1])
    sample = thinned(points, max(512, 4 * terms))
    core = sample[crowded(sample)]
    found = _start_on(core if len(core) > 2 * terms else sample, degree)
    if found[1] < 0.02 or len(points) < 8 * terms:
        return found
    wide = thinned(points, max(4096, 8 * terms))
    try:
        rival = _start_on(thinned(densest(wide, 0.4), len(sample)), degree)
    except InputError:
        return found
    errors = [np.quantile(np.abs(start[0].distance(wide)), 0.35) for start in (found, rival)]
    return rival if errors[1] < 0.5 * errors[0] else found


def assess(polynomial: Polynomial, points: np.ndarray) -> Fit:
    """Return the noise, the likelihood and Psi of a polynomial that was fitted to these points."""
    coefficients, free = polynomial.coefficients, len(polynomial.coefficients) - 1
    sample = thinned(points, max(1024, 4 * free))
    sigma = robust_sigma(polynomial.distance(sample) / polynomial.scale, free)
    for _ in range(3):
        fitted = linearise(coefficients, polynomial.degree, polynomial.local(sample), sigma)
        sigma = fitted.sigma(free)
    if len(sample) < len(points):
        fitted = linearise(coefficients, polynomial.degree, polynomial.local(points), sigma)
    near = np.abs(polynomial.distance(sample)) <= 4 * sigma * polynomial.scale
    return _fit(polynomial, fitted, fitted.sigma(free), sample[near] if near.any() else sample)


def gradient_one_system(
    local: np.ndarray, normals: np.ndarray, degree: int, normal_weight: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the normal equations of the gradient-one fit, with a ridge against singularity."""
    moments, derivatives = moment_matrix(local, degree), derivative_matrices(degree, local.shape[1])
    along = sum(
        normals[start : start + CHUNK].T @ monomials(local[start : start + CHUNK], degree)
        for start in range(0, len(local), CHUNK)
    )
    matrix = moments + normal_weight**2 * gradient_moments(moments, degree, local.shape[1])
    matrix += np.diag(1e-12 * (matrix.diagonal() + len(local)))
    return matrix, normal_weight**2 * np.einsum("ks,kst->t", along, derivatives)


def _start_on(core: np.ndarray, degree: int) -> tuple[Polynomial, float, np.ndarray]:
    centre, scale = frame_of(core)
    coefficients, sigma = robust_start(_spread_out((core - centre) / scale, degree), degree)
    return Polynomial(coefficients, degree, centre, scale), sigma, core


def _spread_out(local: np.ndarray, degree: int) -> np.ndarray:
    """Return the points, or raise if they are too flat to fix a polynomial of this degree."""
    spanned = spanned_dimensions(local)
    if spanned < local.shape[1] - (degree == 1):
        advice = "; only degree 1 fits them" if spanned == local.shape[1] - 1 else ""
        raise InputError(f"the points all lie on a {'line' if spanned < 2 else 'plane'}{advice}")
    return local


def as_distance(polynomial: Polynomial, points: np.ndarray) -> Polynomial:
    """Scale f to an RMS gradient of 1 at the points, with the gradient mostly pointing outwards."""
    local = polynomial.local(thinned(points, 512))
    factor = _distance_factor(predict(polynomial.coefficients, polynomial.degree, local), local)
    return replace(polynomial, coefficients=polynomial.coefficients * factor * polynomial.scale)


def _distance_factor(found: Survey, local: np.ndarray) -> float:
    slope = math.sqrt(np.vdot(found.gradients, found.gradients) / len(local)) + 1e-100
    return math.copysign(1 / slope, np.vdot(found.gradients, local.T))


def _fit(
    polynomial: Polynomial,
    fitted: Linearisation,
    sigma: float,
    sample: np.ndarray,
    ratio: float = 1.0,
) -> Fit:
    """Assemble a fit whose linearisation was made at `ratio` times its coefficients."""
    information, noise = fitted.normal * (ratio / sigma) ** 2, sigma * polynomial.scale
    return Fit(polynomial, information, noise, fitted.inliers, fitted.log_likelihood, sample)
