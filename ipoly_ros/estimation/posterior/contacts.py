"""The posterior over a surface that is measured one point at a time, along known lines."""

from __future__ import annotations

import dataclasses

import numpy as np

from ipoly_ros.algebra.basis import derivative_matrices
from ipoly_ros.algebra.polynomial import Polynomial
from ipoly_ros.estimation.posterior.estimate import SurfaceEstimate
from ipoly_ros.estimation.posterior.patches import NO_PATCHES, Patches
from ipoly_ros.estimation.posterior.prior import Ellipsoid
from ipoly_ros.estimation.posterior.views import NORMAL_LENGTH

PRIOR_SIGMA = 0.4
"""The prior's standard deviation, as a share of the expected radius."""
SLOPE_SIGMA = 0.01
"""Of the mean slope of f along the lines, which is 1 and so fixes the scale of f."""
ALONG_MISS = np.linspace(-1.0, 0.5, 7)
"""Where a line that met nothing is tested against the estimate, in radii."""


class ContactPosterior(SurfaceEstimate):
    """The likelihood of eq. 3-4, with each contact's error along its own line.

    A few contacts say next to nothing of a surface, so the prior is a broad one about a sphere
    that touches the first.

    Args:
        degree: Of the surface.
        radius: Of the prior's sphere, in metres.
        noise: The standard deviation of a contact along its line.

    Attributes:
        error: That of a contact from the estimate: the noise, or more if the fit is poorer.
    """

    def __init__(self, degree: int, radius: float, noise: float) -> None:
        self.degree, self.radius, self.noise, self.error = degree, radius, noise, noise
        self._misses = NO_PATCHES

    def add(self, point: np.ndarray, outward: np.ndarray) -> None:
        """Take in a contact, made along the unit vector `-outward`."""
        if not len(self.patches):
            self._start(point - self.radius * outward)
        self.patches = self.patches + Patches(point[None], outward[None], 0.0)
        self._solve()

    def add_miss(self, point: np.ndarray, outward: np.ndarray, clearance: float) -> None:
        """Take in a line that met nothing: the surface is likely `clearance` away from it."""
        self._misses = self._misses + Patches(point[None], outward[None], clearance)
        self._solve()

    def meet(self, points: np.ndarray, outwards: np.ndarray, reach: float) -> np.ndarray:
        """Move points along their lines towards the estimate, by at most `reach`."""
        shifts = np.zeros((len(points), 1))
        for _ in range(3):
            moved = points - shifts * outwards
            slopes = np.maximum((self.polynomial.gradient(moved) * outwards).sum(axis=1), 0.5)
            shifts = np.clip(
                shifts + (self.polynomial.value(moved) / slopes)[:, None], -reach, reach
            )
        return points - shifts * outwards

    def feet(self, contacts: Patches) -> np.ndarray:
        """Return where contacts would have been with no noise: Z* of the paper's section 9."""
        return self.meet(contacts.points, contacts.normals, 3 * self.noise)

    def closed_surface(self, count: int) -> Patches:
        """Return a guess of the whole surface: a sphere round the contacts, drawn onto it.

        Points that do not arrive are left out: no contact could ever lower the variance there.
        """
        contacts = self.patches
        centre = (contacts.points - self.radius * contacts.normals).mean(axis=0)
        spread = np.sqrt(((contacts.points - centre) ** 2).sum(axis=1).mean())
        radius = max(self.radius, float(spread))
        seeds = Ellipsoid(centre, np.eye(3), np.full(3, radius)).patches(count)
        points = seeds.points
        for _ in range(4):
            steps = self.polynomial.project(points) - points
            lengths = np.linalg.norm(steps, axis=1, keepdims=True)
            points = points + steps / np.maximum(lengths / (0.6 * radius), 1.0)
        surface = Patches(points, self.normals(points, seeds.normals, 1e-3), seeds.spacing)
        return surface[lengths[:, 0] < 0.1 * radius]

    def gram(self, surface: Patches) -> np.ndarray:
        """Return the mean outer product of rows over a surface."""
        rows = self.rows(surface.points)
        return rows.T @ rows / len(rows)

    def _start(self, centre: np.ndarray) -> None:
        self.ellipsoid = Ellipsoid(centre, np.eye(3), np.full(3, self.radius))
        self._prior = self.ellipsoid.prior(self.degree, PRIOR_SIGMA * self.radius)
        self.polynomial = Polynomial(
            np.linalg.solve(*self._prior), self.degree, centre, self.radius
        )

    def _solve(self) -> None:
        """Apply eq. 21-22 to all contacts, linearised at their feet, with f as the distance."""
        contacts = self.patches
        feet = self.feet(contacts)
        rows = self.rows(feet)
        targets = ((feet - contacts.points) * contacts.normals).sum(axis=1)
        misfit = (rows @ self.coefficients - targets).clip(-self.radius / 4, self.radius / 4)
        self.error = max(self.noise, float(np.sqrt(misfit @ misfit / (len(feet) + 3))))
        derivatives = derivative_matrices(self.degree, 3) / self.radius
        slopes = np.einsum("nk,knt->nt", contacts.normals, rows @ derivatives)
        length, firm = NORMAL_LENGTH * self.radius, self.error / SLOPE_SIGMA
        crossed = self._crossed_misses()
        system = np.vstack([rows, length * slopes, firm * slopes.mean(axis=0), crossed])
        wanted = np.concatenate(
            [
                targets,
                np.full(len(feet), length),
                [firm],
                np.full(len(crossed), self._misses.spacing),
            ]
        )
        self.information = self._prior[0] + system.T @ system / self.error**2
        target = self._prior[1] + wanted @ system / self.error**2
        coefficients = np.linalg.solve(self.information, target)
        self.polynomial = dataclasses.replace(self.polynomial, coefficients=coefficients)

    def _crossed_misses(self) -> np.ndarray:
        """Return a row for each missed line that the estimate is too near, where it is deepest."""
        misses = self._misses
        places = misses.points + (self.radius * ALONG_MISS)[:, None, None] * misses.normals
        values = self.polynomial.value(places)
        deepest = places[values.argmin(axis=0), np.arange(len(misses))]
        return self.rows(deepest[values.min(axis=0) < 2 * misses.spacing])
