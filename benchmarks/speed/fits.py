"""The maximum-likelihood quartic fit with its information matrix."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from scipy.optimize import least_squares

from benchmarks.timing import Row, time_each
from ipoly_ros.algebra.basis import monomial_gradients, monomials
from ipoly_ros.algebra.polynomial import Polynomial
from ipoly_ros.estimation.fits import fit_maximum_likelihood
from ipoly_ros.estimation.samples import frame_of
from ipoly_ros.estimation.starts import gradient_moments, least_ratio
from ipoly_ros.geometry.poses import random_rotation

CLOUDS = {200: 60, 2_000: 20, 20_000: 8, 200_000: 3, 1_000_000: 1}
"""How many clouds of each size are fitted."""


def measure(data: Path) -> Iterator[Row]:
    """Fit random closed quartics with 1% noise. The peer starts from Taubin's fit, as we do."""
    rng = np.random.default_rng(0)
    ours = partial(fit_maximum_likelihood, degree=4)
    for fit in (ours, _scipy_fit):
        fit(_cloud(200, rng))
    for size, count in CLOUDS.items():
        clouds = [_cloud(size, rng) for _ in range(count)]
        fits: list = []
        peers: list = []
        our_times = time_each(lambda cloud, to=fits: to.append(ours(cloud)), clouds)
        peer_times = time_each(lambda cloud, to=peers: to.append(_scipy_fit(cloud)), clouds)
        ratios = [
            _cost(fit.polynomial, cloud) / _cost(peer[0], cloud)
            for fit, peer, cloud in zip(fits, peers, clouds, strict=True)
        ]
        yield Row(
            f"Maximum-likelihood quartic fit with Psi, {size:,} points",
            our_times,
            "scipy.optimize.least_squares, with its Jacobian",
            peer_times,
            f"our final cost is {np.median(ratios):.4f} of the peer's",
        )


def _cloud(size: int, rng: np.random.Generator) -> np.ndarray:
    """Return noisy points of x⁴ + y⁴ + z⁴ + a (x² y² + ...) + b |x|² = 1, stretched and turned."""
    directions = rng.normal(size=(size, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    squares, half = directions**2, rng.uniform(-0.3, 0.1)
    quartic = (squares * (squares + rng.uniform(-0.5, 0.5) * np.roll(squares, 1, axis=1))).sum(
        axis=1
    )
    radii = np.sqrt((np.sqrt(half**2 + quartic) - half) / quartic)
    points = directions * radii[:, None] * rng.uniform(0.6, 1.0, 3) @ random_rotation(rng)
    return points + rng.normal(0, 0.01, points.shape)


def _cost(polynomial: Polynomial, points: np.ndarray) -> float:
    return float(np.sum(polynomial.distance(points) ** 2))


def _scipy_fit(points: np.ndarray) -> tuple[Polynomial, np.ndarray]:
    centre, scale = frame_of(points)
    local = (points - centre) / scale
    values, slopes = monomials(local, 4), np.ascontiguousarray(monomial_gradients(local, 4))
    flat_slopes = slopes.reshape(-1, values.shape[1])

    def residuals(alpha: np.ndarray) -> np.ndarray:
        return values @ alpha / np.linalg.norm((flat_slopes @ alpha).reshape(-1, 3), axis=1)

    def jacobian(alpha: np.ndarray) -> np.ndarray:
        gradients = (flat_slopes @ alpha).reshape(-1, 3)
        lengths = np.linalg.norm(gradients, axis=1, keepdims=True)
        offsets = gradients * (values @ alpha)[:, None] / lengths**2
        return (values - (offsets[:, None] @ slopes)[:, 0]) / lengths

    moments = values.T @ values
    found = least_squares(
        residuals, least_ratio(moments, gradient_moments(moments, 4, 3)), jacobian
    )
    information = found.jac.T @ found.jac * len(points) / (2 * found.cost)
    return Polynomial(found.x, 4, centre, scale), information
