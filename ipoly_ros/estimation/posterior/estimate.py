"""A Gaussian over a polynomial surface, whether a camera or a probe has measured it."""

from __future__ import annotations

import numpy as np

from ipoly_ros.algebra.basis import (
    monomials,
)
from ipoly_ros.algebra.polynomial import Polynomial
from ipoly_ros.algebra.zero_set import zero_set_mesh
from ipoly_ros.estimation.posterior.patches import NO_PATCHES, Patches
from ipoly_ros.estimation.posterior.prior import Ellipsoid
from ipoly_ros.geometry.mesh import Mesh


class SurfaceEstimate:
    """A Gaussian over the coefficients of a surface in the fixed frame.

    Attributes:
        polynomial: The mean. Near the surface, f is about the distance from it.
        information: Psi, for the polynomial's coefficients.
        ellipsoid: The closed surface that the prior is about.
        patches: A bounded record of the surface that was measured.
    """

    polynomial: Polynomial
    information: np.ndarray
    ellipsoid: Ellipsoid
    patches: Patches = NO_PATCHES

    @property
    def coefficients(self) -> np.ndarray:
        """The estimate, about `polynomial.centre` and in units of `polynomial.scale`."""
        return self.polynomial.coefficients

    @property
    def covariance(self) -> np.ndarray:
        """The inverse of Psi."""
        return np.linalg.inv(self.information)

    @property
    def misfit(self) -> float:
        """The RMS distance (m) of the measured surface from the estimate.

        This is detail that the degree cannot follow. More views lower the variance, but not this.
        """
        distances = np.abs(self.polynomial.distance(self.patches.points))
        return float(np.sqrt(np.mean(np.minimum(distances, self.polynomial.scale / 2) ** 2)))

    def rows(self, points: np.ndarray) -> np.ndarray:
        """Return the derivative of f at each point by the coefficients."""
        return monomials(self.polynomial.local(points), self.polynomial.degree)

    def normals(self, points: np.ndarray, guesses: np.ndarray, trust: float) -> np.ndarray:
        """Return unit normals, which follow the guesses where the gradient is below `trust`."""
        normals = self.polynomial.gradient(points) + trust * guesses
        return normals / np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-12)

    def whitening(self) -> np.ndarray:
        """Return W, with W.T Psi W = I."""
        return np.linalg.inv(np.linalg.cholesky(self.information)).T

    def sigma(self, points: np.ndarray) -> np.ndarray:
        """Return the standard deviation (m) of the surface's position at each point."""
        return np.linalg.norm(self.rows(points) @ self.whitening(), axis=1)

    def principal(self, gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the principal variances (m²) of the coefficients, largest first, and their axes.

        They are taken in a basis that is orthonormal over a surface, whose mean outer product
        of rows is `gram`. So their sum is the expected squared error of that surface. Along
        the axes, which are columns, Psi is the identity.
        """
        whitening = self.whitening()
        variances, axes = np.linalg.eigh(whitening.T @ gram @ whitening)
        return np.maximum(variances[::-1], 0.0), whitening @ axes[:, ::-1]

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the corners of a box that holds the object."""
        centre, scale = self.polynomial.centre, self.polynomial.scale
        corners = np.vstack([self.patches.points, centre - 0.9 * scale, centre + 0.9 * scale])
        return corners.min(axis=0) - 0.3 * scale, corners.max(axis=0) + 0.3 * scale

    def surface(self, resolution: int = 32) -> tuple[Mesh, np.ndarray]:
        """Return the estimated surface, and the standard deviation (m) at each vertex."""
        mesh = zero_set_mesh(self.polynomial, *self.bounds(), resolution)
        return mesh, self.sigma(mesh.vertices)
