"""Taubin's eigenproblem, and a robust form of it from which the likelihood is climbed.

Points are rows in a centred frame of radius about 1.
"""

from __future__ import annotations

import numpy as np
from scipy.linalg import lapack

from ipoly_ros.algebra.basis import derivative_matrices, monomials, term_count
from ipoly_ros.algebra.polynomial import CHUNK
from ipoly_ros.errors import InputError
from ipoly_ros.estimation.likelihood import SMALLEST_SIGMA, predict
from ipoly_ros.kernels import kernel


def moment_matrix(local: np.ndarray, degree: int) -> np.ndarray:
    """Return the matrix whose quadratic form in the coefficients is the sum of f²."""
    terms = term_count(degree, local.shape[1])
    moments = np.zeros((terms, terms))
    for start in range(0, len(local), CHUNK):
        rows = monomials(local[start : start + CHUNK], degree)
        moments += rows.T @ rows
    return moments


def gradient_moments(moments: np.ndarray, degree: int, dimension: int) -> np.ndarray:
    """Return the matrix for the sum of |grad f|², given that for the sum of f²."""
    lower = term_count(degree - 1, dimension)
    derivatives = derivative_matrices(degree, dimension)[:, :lower]
    stacked = (moments[:lower, :lower] @ derivatives).reshape(-1, len(moments))
    return derivatives.reshape(-1, len(moments)).T @ stacked


def least_ratio(cost: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """Return the coefficients that minimise the ratio of two quadratic forms.

    Adding the cost to the denominator makes it definite, and does not move the minimum.
    """
    both = _steadied(np.ascontiguousarray(cost), np.ascontiguousarray(slopes))
    _, vectors, _, _, failed = lapack.dsygvx(
        both[0].T, both[1].T, range="I", il=1, iu=1, overwrite_a=True, overwrite_b=True
    )
    if failed:
        raise InputError("the points are too degenerate for a fit of this degree")
    return vectors[:, 0]


@kernel
def _steadied(cost: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """Return the numerator and the denominator (2, terms, terms), with a ridge against rounding."""
    both, largest = np.empty((2, len(cost), len(cost))), 0.0
    for i in range(len(cost)):
        largest = max(largest, abs(cost[i, i]))
    for i in range(len(cost)):
        for j in range(len(cost)):
            both[0, i, j], both[1, i, j] = cost[i, j], cost[i, j] + slopes[i, j]
        ridge = 1e-13 * (abs(cost[i, i]) + slopes[i, i] + largest)
        both[0, i, i] += ridge
        both[1, i, i] += 2 * ridge
    return both


def smooth_taubin(local: np.ndarray, degree: int, length: float) -> np.ndarray:
    """Return the coefficients of Taubin's fit, kept from following detail below this length."""
    moments = moment_matrix(local, degree)
    slopes = gradient_moments(moments, degree, local.shape[1])
    bends = gradient_moments(slopes, degree, local.shape[1])
    return least_ratio(moments + length**4 * bends, slopes)


def robust_start(
    local: np.ndarray, degree: int, penalty: np.ndarray | None = None
) -> tuple[np.ndarray, float]:
    """Return Taubin's fit and its noise, reweighted for as long as outliers disturb it.

    Where the degree is higher than the data need, Taubin's fit runs twice through the noise.
    Charging sigma⁴ |Hessian|² takes that gain away, and leaves other fits as they are.
    """
    dimension = local.shape[1]
    rows = weighted = monomials(local, degree)
    best, smoothing = np.inf, 0.0
    for _ in range(20):
        moments = weighted.T @ weighted
        slopes = gradient_moments(moments, degree, dimension)
        if smoothing:
            moments += smoothing * gradient_moments(slopes, degree, dimension)
        trial = least_ratio(moments if penalty is None else moments + penalty, slopes)
        found = predict(trial, degree, local)
        distances, sigma = found.distances, robust_sigma(found.distances, len(trial) - 1)
        if not smoothing and found.is_doubled(sigma):
            smoothing = (2 * sigma) ** 4 + 0.04 * sigma**2
            continue
        if sigma > 0.97 * best:
            break
        coefficients, best = trial, sigma
        if sigma < 0.02 and np.count_nonzero(np.abs(distances) > 3 * sigma) < 0.02 * len(rows):
            break
        weighted = rows / (1 + (distances[:, None] / (3 * sigma)) ** 2)
    return coefficients, best


def robust_sigma(distances: np.ndarray, parameters: int) -> float:
    """Return the noise from the median of the distances that the fit has not used up."""
    middle = min((len(distances) + parameters // 2) // 2, len(distances) - 1)
    return max(1.4826 * float(np.partition(np.abs(distances), middle)[middle]), SMALLEST_SIGMA)
