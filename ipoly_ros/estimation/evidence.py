"""The evidence for each degree (section 8), and why a fit is singular (section 5.4)."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from numpy.typing import ArrayLike

from ipoly_ros.algebra.basis import term_count
from ipoly_ros.algebra.polynomial import Polynomial
from ipoly_ros.errors import InputError
from ipoly_ros.estimation.fits import Fit, as_distance, assess, fit_maximum_likelihood, smooth_start
from ipoly_ros.estimation.mahalanobis import intrinsic_dimension, principal_directions
from ipoly_ros.estimation.samples import checked_points, crowded, densest, thinned

HIGHEST_DEGREE = {2: 10, 3: 8}
EVIDENCE_POINTS = 1000
LEAST_NOISE = 1e-5
"""As a share of the radius. Smaller distances are rounding, and no evidence."""

OUTLIER_SHARES = (0.02, 0.05, 0.1, 0.2, 0.3, 0.4)
"""The likeliest counts. Were it too low, a high degree would gain by catching outliers."""

ROUGHEST = 0.14
"""A higher degree than 2 explains nothing with a noise above this share of the radius."""

SINGULAR_CASES = {
    1: "only the scale of the coefficients is open",
    2: "the degree is higher than the data need",
    3: "the data are too few or too noisy to fix every coefficient",
}


def log_evidence(fit: Fit, points: np.ndarray) -> float:
    """Return log p(points | degree) in closed form, by eq. 7 integrated over the coefficients.

    Their prior is even over the sphere of `fit.metric`, so each direction that the data fix costs
    the log of how much they narrow it.
    """
    polynomial = fit.polynomial
    sigma = max(fit.sigma / polynomial.scale, LEAST_NOISE)
    errors = np.minimum(np.abs(polynomial.distance(points)) / polynomial.scale / sigma, 30.0)
    densities = np.exp(-(errors**2) / 2) / (math.sqrt(2 * math.pi) * sigma)
    best = max(np.log((1 - share) * densities + share / 2).sum() for share in OUTLIER_SHARES)
    strengths = principal_directions(fit)[0] * (fit.sigma / polynomial.scale / sigma) ** 2
    narrowing = np.log1p(strengths / len(strengths)).sum() / 2
    return float(best - narrowing - len(points) * math.log(polynomial.scale))


def degree_evidence(points: ArrayLike, highest: int | None = None) -> dict[int, float]:
    """Return the log evidence of each degree that the points can bear, from a sample of them.

    Spare branches of a high degree catch outliers by chance. So where a lower degree fits as
    closely but for some points, the two are compared again without those that are scattered.
    """
    sample = thinned(checked_points(points, 1), EVIDENCE_POINTS)
    near = crowded(sample)
    sample = sample[near] if near.sum() > 20 else sample
    fits, evidence = _compare(sample, highest or HIGHEST_DEGREE[sample.shape[1]])
    best = most_probable(evidence)
    simplest = min(
        degree
        for degree, fit in fits.items()
        if fit.sigma <= 1.3 * fits[best].sigma and fit.inliers >= 0.85 * fits[best].inliers
    )
    inliers = fits[simplest].sample
    if simplest == best or not 40 < len(inliers) < len(sample):
        return evidence
    return _compare(np.unique(np.concatenate([inliers, densest(sample, 0.35)]), axis=0), best)[1]


def most_probable(evidence: dict[int, float]) -> int:
    """Return the best of `degree_evidence`. Each degree is less likely than the one before."""
    return max(evidence, key=lambda degree: evidence[degree] - 3 * degree)


def choose_degree(points: ArrayLike, highest: int | None = None) -> int:
    """Return the most probable degree."""
    return most_probable(degree_evidence(points, highest))


def singular_case(fit: Fit) -> int:
    """Return which of `SINGULAR_CASES` makes the fit's Psi singular."""
    degree = fit.polynomial.degree
    if degree > 1 and choose_degree(fit.sample, degree) < degree:
        return 2
    return 1 if intrinsic_dimension(fit) == len(fit.information) - 1 else 3


def _compare(sample: np.ndarray, highest: int) -> tuple[dict[int, Fit], dict[int, float]]:
    """Return the best fit found for each degree, and its evidence.

    Among outliers a start often goes astray, and a higher degree would win only for that. So the
    degrees up to the winner climb to their maximum, both on all points and on the winner's inliers.
    """
    fits: dict[int, Fit] = {}
    evidence: dict[int, float] = {}

    def consider(polynomial: Polynomial) -> None:
        """A fit that only fills the space with branches is left out."""
        fit, degree = assess(polynomial, sample), polynomial.degree
        if degree <= 2 or fit.sigma < ROUGHEST * polynomial.scale:
            odds = log_evidence(fit, sample)
            if odds > evidence.get(degree, -math.inf):
                fits[degree], evidence[degree] = fit, odds

    for start in _starts(sample, highest):
        consider(start)
    winner = most_probable(evidence)
    for points, degree in itertools.product((sample, fits[winner].sample), range(1, winner + 1)):
        with suppress(InputError):
            consider(fit_maximum_likelihood(points, degree).polynomial)
    return fits, dict(sorted(evidence.items()))


def _starts(sample: np.ndarray, highest: int) -> Iterator[Polynomial]:
    """Yield a smooth fit of each degree that the points can bear."""
    for degree in range(1, highest + 1):
        if degree > 1 and len(sample) < 1.5 * term_count(degree, sample.shape[1]):
            return
        try:
            start, _, core = smooth_start(sample, degree)
        except InputError:
            if degree == 1:
                raise
            return
        yield as_distance(start, core)
