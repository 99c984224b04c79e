"""The weak prior for a closed surface: an ellipsoid, give or take any polynomial."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import numpy as np

from ipoly_ros.algebra.basis import monomials
from ipoly_ros.estimation.posterior.patches import Patches
from ipoly_ros.geometry.poses import sphere_directions

SHELLS = (0.55, 1.0, 1.0, 1.0, 1.3)
"""Multiples of the ellipsoid on which the prior holds f near its mean."""

directions = cache(sphere_directions)


@dataclass(frozen=True, eq=False)
class Ellipsoid:
    """A centre, unit axes (as columns) and the radius along each, smallest first."""

    centre: np.ndarray
    axes: np.ndarray
    radii: np.ndarray

    @classmethod
    def closing(cls, mean: np.ndarray, covariance: np.ndarray, normal: np.ndarray) -> Ellipsoid:
        """Guess a whole object from the moments and the mean normal of the part that was seen.

        The guess is exact for half of a sphere, and for all of one.
        """
        width = np.sqrt(3.0 * max(np.linalg.eigvalsh(covariance)[1], 0.0))
        behind = width * normal / max(1.0, 2.0 * float(np.linalg.norm(normal)))
        spreads, axes = np.linalg.eigh(covariance + np.outer(behind, behind))
        return cls(mean - behind, axes, np.sqrt(3.0 * np.maximum(spreads, spreads[-1] / 400)))

    @property
    def scale(self) -> float:
        """The RMS radius."""
        return float(np.sqrt(self.radii @ self.radii / 3))

    def patches(self, count: int) -> Patches:
        """Return points spread over the surface."""
        normals = (directions(count) / self.radii) @ self.axes.T
        stretch = np.linalg.norm(normals, axis=1, keepdims=True)
        area = 4 * np.pi * self.radii.prod() * stretch.mean()
        points = (directions(count) * self.radii) @ self.axes.T + self.centre
        return Patches(points, normals / stretch, float(np.sqrt(area / count)))

    def prior(self, degree: int, sigma: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the information matrix and vector of a prior about this ellipsoid.

        They are for coefficients about its centre and scale. Near the ellipsoid, f is about the
        distance from it, give or take `sigma` in each orthonormal coefficient.
        """
        count = 8 * degree**2
        shells = np.resize(SHELLS, count)
        local = (directions(count) * shells[:, None] * (self.radii / self.scale)) @ self.axes.T
        rows = monomials(local, degree)
        values = (shells**2 - 1.0) * np.sqrt(self.radii[0] * self.radii[1]) / 2
        weight = 1.0 / (count * sigma**2)
        information = weight * (rows.T @ rows)
        information += 1e-9 / sigma**2 * np.eye(len(information))
        return information, weight * (values @ rows)
