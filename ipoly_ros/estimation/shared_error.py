"""Splitting the errors of several views into one that they share and one that each has alone.

View k errs by e_k = x + n_k, with x ~ N(0, m² I) and n_k ~ N(0, s² I). Neither m nor s is known,
so the posterior is a mixture over a ladder of each, weighed by its marginal likelihood.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class SharedError:
    """The posterior's moments.

    Attributes:
        shared: The mean of x, (6,), with its covariance `shared_covariance`.
        total: The means of the e_k, (views, 6), with their joint covariance `total_covariance`.
        own_variance: The mean of s².
    """

    shared: np.ndarray
    shared_covariance: np.ndarray
    total: np.ndarray
    total_covariance: np.ndarray
    own_variance: float


def split_errors(
    information: np.ndarray, pull: np.ndarray, shared_scales: np.ndarray, own_scales: np.ndarray
) -> SharedError:
    """Return the posterior for a log-likelihood of pull·e - e·information·e / 2.

    In the information's eigenvectors the n_k are independent, and so are integrated out at once.
    """
    strengths, axes = np.linalg.eigh(information)
    strengths, pull = np.maximum(strengths, 0.0), pull @ axes
    spread = axes.reshape(-1, 6, len(axes)).sum(axis=0).T
    shared, own = (grid.ravel() ** 2 for grid in np.meshgrid(shared_scales, own_scales))
    kept = 1 / (1 + own[:, None] * strengths)
    passed = kept[:, :, None] * spread
    prior = np.eye(6) / shared[:, None, None]
    covariances = np.linalg.inv((strengths * spread.T) @ passed + prior)
    pulls = pull @ passed
    means = np.einsum("hij,hj->hi", covariances, pulls)
    evidence = own * (kept @ pull**2) + np.log(kept).sum(axis=1)
    evidence += np.sum(means * pulls, axis=1) + np.linalg.slogdet(covariances @ prior)[1]
    weights = np.exp((evidence - evidence.max()) / 2)
    weights /= weights.sum()
    totals = np.einsum("hij,hj->hi", passed, means) + own[:, None] * kept * pull
    within = np.tensordot(weights[:, None, None] * passed @ covariances, passed, ((0, 2), (0, 2)))
    within += np.diag(weights * own @ kept)
    return SharedError(
        weights @ means,
        np.tensordot(weights, covariances, 1) + _scatter(means, weights),
        (axes @ (weights @ totals)).reshape(-1, 6),
        axes @ (within + _scatter(totals, weights)) @ axes.T,
        float(weights @ own),
    )


def _scatter(means: np.ndarray, weights: np.ndarray) -> np.ndarray:
    offsets = means - weights @ means
    return (weights * offsets.T) @ offsets
