"""The likelihood of points given a polynomial (eq. 3-4), and its maximum.

A point is at a Gaussian distance from the zero set or, with a small probability, anywhere. Here
points are rows in the polynomial's own frame, in which the shape has a radius of about 1.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from ipoly_ros.algebra.basis import add_multiple, derivative_matrices, fill_monomials, tables
from ipoly_ros.kernels import kernel, step

OUTLIER_DENSITY = 0.01
"""The density of an outlier's distance: 2% of the points, within one radius on either side."""

SMALLEST_SIGMA = 1e-8
BLOCK = 256


class Linearisation(NamedTuple):
    """The distances r and their Jacobian J, summed with each point's inlier probability w.

    Attributes:
        normal: The sum of w J'J, which is sigma² times the information matrix.
        pull: The sum of w J'r.
        squares: The sum of w r².
        inliers: The sum of w.
        log_likelihood: Of all the points.
    """

    normal: np.ndarray
    pull: np.ndarray
    squares: float
    inliers: float
    log_likelihood: float

    def sigma(self, parameters: int) -> float:
        """Return the noise that these distances show, after fitting so many parameters."""
        return max(math.sqrt(self.squares / max(self.inliers - parameters, 1.0)), SMALLEST_SIGMA)


class Survey(NamedTuple):
    """A polynomial at each point: f / |grad f|, |Hessian| / |grad f|, and grad f (dimension, n)."""

    distances: np.ndarray
    bends: np.ndarray
    gradients: np.ndarray

    def is_doubled(self, sigma: float) -> bool:
        """Say whether a second sheet of the zero set runs within the noise of many points.

        There f / |grad f| is no distance: for the square of a polynomial it is half of one.
        """
        return bool(np.count_nonzero(self.bends > 0.25 / sigma) > 0.15 * len(self.bends))


def predict(coefficients: np.ndarray, degree: int, points: np.ndarray) -> Survey:
    """Return a polynomial's distances and derivatives at a sample of points."""
    slopes = derivative_matrices(degree, points.shape[1]) @ coefficients
    basis, points = tables(degree, points.shape[1]), np.ascontiguousarray(points)
    return Survey(*_survey(points, coefficients, slopes, *basis))


def linearise(
    coefficients: np.ndarray, degree: int, points: np.ndarray, sigma: float
) -> Linearisation:
    """Return the likelihood and its Gauss-Newton expansion in the coefficients."""
    basis, points = tables(degree, points.shape[1]), np.ascontiguousarray(points)
    rows = np.empty((len(coefficients) + 1, min(BLOCK, len(points))))
    gram, inliers, log_likelihood = np.zeros((len(rows), len(rows))), 0.0, 0.0
    for start in range(0, len(points), BLOCK):
        block = points[start : start + BLOCK]
        weight, log_density = _weighted_jacobian(block, coefficients, sigma, *basis, rows)
        filled = rows[:, : len(block)]
        gram += filled @ filled.T
        inliers += weight
        log_likelihood += log_density
    return Linearisation(gram[:-1, :-1], gram[-1, :-1], gram[-1, -1], inliers, log_likelihood)


def maximise(
    coefficients: np.ndarray, degree: int, points: np.ndarray, sigma: float, steps: int
) -> tuple[np.ndarray, float, Linearisation]:
    """Return the unit coefficients and the sigma of greatest likelihood near these.

    Levenberg-Marquardt steps end when the next would gain too little to matter.
    """
    free = len(coefficients) - 1
    coefficients = coefficients / math.sqrt(coefficients @ coefficients)
    here = linearise(coefficients, degree, points, sigma)
    damping = 1e-7
    for _ in range(steps):
        damped = here.normal.copy()
        diagonal = damped.reshape(-1)[:: free + 2]
        diagonal += damping * sum(diagonal.tolist()) / free + 1e-200
        change = lapack.dposv(damped.T, here.pull, lower=True, overwrite_a=True)[1]
        shown = here.sigma(free)
        # Sigma only weighs outliers, so where there are none its exact value changes nothing.
        slack = 0.15 if here.inliers > 0.99 * len(points) else 0.05
        settled = abs(shown - sigma) < slack * sigma
        if settled and change @ here.pull < max(0.1, 1e-4 * len(points)) * sigma**2:
            break
        trial = coefficients - change
        trial /= math.sqrt(trial @ trial)
        if not settled:
            sigma, here = shown, linearise(coefficients, degree, points, shown)
        there = linearise(trial, degree, points, sigma)
        if there.log_likelihood > here.log_likelihood:
            coefficients, here, damping = trial, there, max(damping / 10, 1e-13)
        else:
            damping *= 30
    return coefficients, here.sigma(free), here


@step
def _by_axis(points: np.ndarray) -> np.ndarray:
    axes = np.empty((points.shape[1], len(points)))
    for i in range(len(points)):
        for axis in range(len(axes)):
            axes[axis, i] = points[i, axis]
    return axes


@step
def _evaluate(
    rows: np.ndarray,
    coefficients: np.ndarray,
    powers: np.ndarray,
    lowered: np.ndarray,
    gradients: np.ndarray,
) -> np.ndarray:
    """Return f, and add its gradient to `gradients`, given the monomials in `rows`."""
    values = np.zeros(gradients.shape[1])
    for term in range(len(powers)):
        if coefficients[term] == 0.0:
            continue
        add_multiple(values, coefficients[term], rows[term])
        for axis in range(len(gradients)):
            if powers[term, axis] > 0:
                factor = coefficients[term] * powers[term, axis]
                add_multiple(gradients[axis], factor, rows[lowered[term, axis]])
    return values


@step
def _move_to_feet(
    rows: np.ndarray, powers: np.ndarray, lowered: np.ndarray, offsets: np.ndarray
) -> None:
    """Replace each monomial by its first-order value at the point less its offset."""
    for term in range(len(powers) - 1, 0, -1):
        for axis in range(len(offsets)):
            if powers[term, axis] > 0:
                power = float(powers[term, axis])
                row, below, offset = rows[term], rows[lowered[term, axis]], offsets[axis]
                for i in range(len(offset)):
                    row[i] -= power * below[i] * offset[i]


@kernel
def _survey(
    points: np.ndarray,
    coefficients: np.ndarray,
    slopes: np.ndarray,
    powers: np.ndarray,
    lowered: np.ndarray,
    last_axis: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    count, dimension = points.shape
    rows, gradients = np.empty((len(powers), count)), np.zeros((dimension, count))
    fill_monomials(_by_axis(points), lowered, last_axis, rows)
    distances, bends = _evaluate(rows, coefficients, powers, lowered, gradients), np.empty(count)
    hessians = np.zeros((dimension, dimension, count))
    for axis in range(dimension):
        _evaluate(rows, slopes[axis], powers, lowered, hessians[axis])
    for i in range(count):
        slope_squared, bend_squared = 1e-200, 0.0
        for axis in range(dimension):
            slope_squared += gradients[axis, i] ** 2
            for other in range(dimension):
                bend_squared += hessians[axis, other, i] ** 2
        distances[i] /= math.sqrt(slope_squared)
        bends[i] = math.sqrt(bend_squared / slope_squared)
    return distances, bends, gradients


@kernel
def _weighted_jacobian(
    points: np.ndarray,
    coefficients: np.ndarray,
    sigma: float,
    powers: np.ndarray,
    lowered: np.ndarray,
    last_axis: np.ndarray,
    rows: np.ndarray,
) -> tuple[float, float]:
    """Fill `rows` with sqrt(w) [J r]'. Return the sum of w, and the log likelihood.

    The derivative of r = f / |grad f| by a coefficient is that monomial at the point's foot on
    the zero set, over |grad f|.
    """
    count, dimension = points.shape
    fill_monomials(_by_axis(points), lowered, last_axis, rows)
    offsets = np.zeros((dimension, count))
    values = _evaluate(rows, coefficients, powers, lowered, offsets)
    factors = np.empty(count)
    peak = (1 - 2 * OUTLIER_DENSITY) / (math.sqrt(2 * math.pi) * sigma)
    inliers = log_likelihood = 0.0
    for i in range(count):
        slope_squared = 1e-60
        for axis in range(dimension):
            slope_squared += offsets[axis, i] ** 2
        for axis in range(dimension):
            offsets[axis, i] *= values[i] / slope_squared
        density = peak * math.exp(-0.5 * min(values[i] ** 2 / (slope_squared * sigma**2), 200.0))
        weight = density / (density + OUTLIER_DENSITY) if density > 1e-30 else 0.0
        factors[i] = math.sqrt(weight / slope_squared)
        rows[len(powers), i] = values[i]
        inliers += weight
        log_likelihood += math.log(density + OUTLIER_DENSITY)
    _move_to_feet(rows, powers, lowered, offsets)
    for term in range(len(rows)):
        row = rows[term]
        for i in range(count):
            row[i] *= factors[i]
    return inliers, log_likelihood
