"""The three criteria of section 9 of the implicit polynomials paper, for all views at once.

Each takes what the views would show: patches, and the cosine of incidence (views, patches) that
is 0 where one is not visible.
"""

from __future__ import annotations

import numpy as np

from ipoly_ros.estimation.posterior.patches import Patches
from ipoly_ros.estimation.posterior.views import Posterior

DIRECTIONS = 12
"""The coefficient directions that are scored: those of which the patches have most to say."""
DRAWS = 4


def added_information(
    posterior: Posterior, unseen: Patches, quality: np.ndarray, axes: np.ndarray
) -> np.ndarray:
    """Return the term (views, k, k) that each view adds to Psi (eq. 22), along the first axes."""
    rows = posterior.expected_rows(unseen, axes[:, :DIRECTIONS])
    size = rows.shape[2]
    products = (rows.transpose(0, 2, 1) @ rows).reshape(len(rows), size * size)
    return (quality @ products).reshape(-1, size, size)


def log_det_rises(added: np.ndarray) -> np.ndarray:
    """Return log det(I + term) for each term, which is the rise in log det Psi."""
    factors = np.linalg.cholesky(added + np.eye(added.shape[1]))
    return 2.0 * np.log(factors.diagonal(axis1=1, axis2=2)).sum(axis=1)


def det_gains(posterior: Posterior, unseen: Patches, quality: np.ndarray) -> np.ndarray:
    """Return the rise in log det Psi that each view would bring."""
    rows = posterior.rows(unseen.points)
    _, axes = posterior.principal(rows.T @ rows)
    return log_det_rises(added_information(posterior, unseen, quality, axes))


def volume_gains(posterior: Posterior, unseen: Patches, quality: np.ndarray) -> np.ndarray:
    """Return the fall in the log of the expected uncertainty volume, 1 / det Psi.

    The expectation is over where the surface will turn out to be, by draws from the posterior.
    """
    noise = np.random.default_rng(0).normal(size=(len(posterior.coefficients), DRAWS // 2))
    offsets = posterior.rows(unseen.points) @ posterior.whitening() @ np.hstack([noise, -noise])
    reach = 0.25 * posterior.polynomial.scale
    gains = []
    for offset in np.clip(offsets, -reach, reach).T:
        points = unseen.points + offset[:, None] * unseen.normals
        gains.append(det_gains(posterior, Patches(points, unseen.normals, unseen.spacing), quality))
    return np.log(DRAWS) - np.logaddexp.reduce(-np.array(gains), axis=0)


def variance_gains(posterior: Posterior, unseen: Patches, quality: np.ndarray) -> np.ndarray:
    """Return the predictive variance of each view's measurements, summed, over the scale²."""
    return quality @ (posterior.sigma(unseen.points) / posterior.polynomial.scale) ** 2
