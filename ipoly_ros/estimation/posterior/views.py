"""The Gaussian posterior over an object's polynomial surface, updated view by view.

The fit is gradient-one, which is linear in the coefficients, so eq. 21-22 are exact: each view
adds one term to a few sums of fixed size. f is scaled as a distance, so coefficients are in
metres and Psi is in 1/m².

A view's term is weighed by its error: the noise measured in it, and the detail that the degree
cannot follow, which the residuals of all the views give.
"""

from __future__ import annotations

import copy
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ipoly_ros.algebra.basis import (
    derivative_matrices,
    monomials,
    substitution_matrix,
    term_count,
)
from ipoly_ros.algebra.polynomial import Polynomial
from ipoly_ros.errors import InputError
from ipoly_ros.estimation.posterior.estimate import SurfaceEstimate
from ipoly_ros.estimation.posterior.patches import NO_PATCHES, SAME_PATCH, Patches
from ipoly_ros.estimation.posterior.planes import view_patches
from ipoly_ros.estimation.posterior.prior import Ellipsoid
from ipoly_ros.estimation.posterior.terms import Terms
from ipoly_ros.estimation.starts import gradient_moments
from ipoly_ros.geometry.poses import make_pose
from ipoly_ros.geometry.sensor import POSE_ERROR
from ipoly_ros.geometry.view import View
from ipoly_ros.settings import SettingsGroup, setting

MAX_PATCHES = 1200
LEAST_NEW, LEAST_NEW_AGAIN = 0.02, 0.15
"""A view adds nothing unless its patches lie, on average, this many spacings past known ones.

From a place where the sensor has been before, noise alone reaches the first figure.
"""
KEPT_EYES = 64
CORRELATION = 0.25
"""The length over which errors are shared, as a share of the object's scale."""
NORMAL_LENGTH = 0.1
"""The length over which a normal is trusted, as a share of the object's scale."""
LEAST_DETAIL = 0.005
"""Reducing a surface to planes errs by this share of its scale, whatever the noise."""
PRIOR_SIGMA = 0.15
"""The prior's standard deviation, as a share of the object's scale."""


@dataclass(frozen=True)
class PosteriorSettings(SettingsGroup):
    """The surface model and its errors."""

    degree: int = setting(4, "Degree of the estimated surface.", 2, 8)
    surface_error: float = setting(
        0.0,
        "Error of one piece of surface: depth bias, and detail beyond the degree (m). 0: measured.",
        0.0,
    )
    pose_error: float = setting(
        POSE_ERROR, "Another name for `recognition.pose_error` (m).", 0.0, 0.1
    )


class Posterior(SurfaceEstimate):
    """What range images have shown of one object. It has no estimate until the first view.

    Each piece of surface counts once, however often it is seen. Cost and memory do not grow
    with the number of views.

    Attributes:
        detail: The error (m) that neighbouring patches share: `surface_error`, or as measured.
        data_information: The part of Psi that the views gave, without the prior.
        data_target: That part times the estimate that they alone would give.
    """

    def __init__(self, settings: PosteriorSettings | None = None) -> None:
        self.settings = settings or PosteriorSettings()
        self.detail = self.settings.surface_error
        self._centre, self._scale, self._noise = np.zeros(3), 1.0, 0.0
        self._spacing = 0.0
        self._eyes = np.empty((0, 3))
        rows = np.empty((0, term_count(self.settings.degree, 3)))
        self._terms = Terms(*(sums[:0] for sums in Terms.of(rows, rows[:, :3], rows[:, 0], 0.0)))

    def update(self, view: View) -> bool:
        """Fold a view in, and return whether it showed any new surface.

        Raises:
            InputError: The view has too few points. The posterior is then unchanged.
        """
        return self.add(self.patches_of(view), view.T_world_sensor[:3, 3])

    def patches_of(self, view: View) -> Patches:
        """Return a view's patches at this posterior's spacing, or raise if it has too few."""
        seen = view_patches(view, self.patches.spacing)
        if len(seen) < 2:
            raise InputError("the points are too few or too scattered to be a surface")
        return seen

    def add(self, seen: Patches, eye: np.ndarray) -> bool:
        """Fold in the new ones of the patches seen from `eye`, and return whether any were."""
        known = self.patches
        if seen.spacing > known.spacing:
            known = known.coarsened(seen.spacing)
        gaps = known.gaps(seen.points, seen.normals) / seen.spacing
        new = seen[gaps > SAME_PATCH]
        is_revisit = (np.linalg.norm(self._eyes - eye, axis=1) < 2 * seen.spacing).any()
        if np.clip(gaps - SAME_PATCH, 0, 1.5).mean() <= (
            LEAST_NEW_AGAIN if is_revisit else LEAST_NEW
        ):
            return False
        self._eyes = np.vstack([eye, self._eyes[: KEPT_EYES - 1]])
        if not len(known):
            self._centre, self._scale = new.points.mean(axis=0), 8 * new.spacing
        self._noise, self._spacing = (new.noise * new.spacing) ** 2, new.spacing
        self._add_term(new, np.ones(len(new)))
        self.patches = known + new
        while len(self.patches) > MAX_PATCHES:
            self.patches = self.patches.coarsened(1.3 * self.patches.spacing)
        return True

    def forecast(self, expected: Patches, shares: np.ndarray) -> Posterior:
        """Return the posterior as it would be after a view of these shares of some patches."""
        later = copy.copy(self)
        if shares.any():
            later._add_term(expected, shares)
        return later

    @property
    def area(self) -> float:
        """The area seen (m²), with slanted surface counted as the sensor saw it."""
        return float(self._terms.areas.sum())

    @property
    def moments(self) -> np.ndarray:
        """The integral, over the surface seen, of the outer product of `rows`."""
        return np.asarray(self._terms.moments.sum(axis=0))

    def gram(self, unseen: Patches = NO_PATCHES) -> np.ndarray:
        """Return the mean outer product of rows over the seen surface and some more of it.

        A shift of the whole surface is no change of shape, and is left out.
        """
        rows, weight = self.rows(unseen.points), unseen.spacing**2
        gram = (self.moments + weight * (rows.T @ rows)) / (self.area + weight * len(unseen))
        shifts = (derivative_matrices(self.settings.degree, 3) @ self.coefficients).T
        overlap = gram @ shifts
        ridge = 1e-6 * self._scale**2 * np.eye(3)
        return gram - overlap @ np.linalg.solve(shifts.T @ overlap + ridge, overlap.T)

    def variance(self, unseen: Patches = NO_PATCHES) -> float:
        """Return the largest coefficient variance (m²) over the seen surface and `unseen`."""
        return float(self.principal(self.gram(unseen))[0][0])

    def expected_rows(self, unseen: Patches, basis: np.ndarray) -> np.ndarray:
        """Return R (n, 4, k), such that seeing patch i adds R[i].T R[i] to basis.T Psi basis."""
        slopes = NORMAL_LENGTH * derivative_matrices(self.settings.degree, 3) @ basis
        rows = self.rows(unseen.points) @ np.hstack([basis, *slopes])
        weight = unseen.spacing * math.sqrt(self._information_per_area(self._noise, self.detail))
        return weight * rows.reshape(len(unseen), 4, basis.shape[1])

    def closed_surface(self, count: int) -> Patches:
        """Return a guess of the whole surface: the prior's ellipsoid, drawn onto the estimate."""
        seeds = self.ellipsoid.patches(count)
        points, reach = seeds.points, 0.25 * self.ellipsoid.radii[1]
        for _ in range(2):
            offsets = np.clip(self.polynomial.value(points), -reach, reach)
            points = points - offsets[:, None] * seeds.normals
        return Patches(points, self.normals(points, seeds.normals, 0.5), seeds.spacing)

    def _information_per_area(self, noise: Any, detail: float) -> Any:
        """Noise averages out over any area, and detail only over more than it is shared by."""
        return 1.0 / (noise + (detail * CORRELATION * self._scale) ** 2)

    def _add_term(self, new: Patches, shares: np.ndarray) -> None:
        """Add a view's term to the sums (eq. 22), and solve for the estimate (eq. 21)."""
        rows = monomials((new.points - self._centre) / self._scale, self.settings.degree)
        term = Terms.of(rows, new.normals, new.spacing**2 * shares, self._noise)
        self._terms = self._terms.joined(term)
        self._follow_object()
        prior = self.ellipsoid.prior(self.settings.degree, PRIOR_SIGMA * self._scale)
        self.detail = self.settings.surface_error or self._measured_detail(*prior)
        self.data_information, self.data_target, _ = self._weighed(self.detail)
        self.information = prior[0] + self.data_information
        coefficients = np.linalg.solve(self.information, prior[1] + self.data_target)
        self.polynomial = Polynomial(coefficients, self.settings.degree, self._centre, self._scale)

    def _follow_object(self) -> None:
        """Move the sums to the frame of the object as it now seems."""
        moments = self._terms.moments[:, :4, :4].sum(axis=0) / self.area
        mean = moments[0, 1:]
        spread = moments[1:, 1:] - np.outer(mean, mean) + 1e-8 * np.eye(3)
        normal = self._terms.couplings[:, 0].sum(axis=0) / self.area
        self.ellipsoid = Ellipsoid.closing(
            self._centre + self._scale * mean, self._scale**2 * spread, normal
        )
        centre, scale = self.ellipsoid.centre, self.ellipsoid.scale
        to_new = make_pose(np.eye(3) * self._scale / scale, (self._centre - centre) / scale)
        self._terms = self._terms.substituted(substitution_matrix(to_new, self.settings.degree))
        self._centre, self._scale = centre, scale

    def _weighed(self, detail: float) -> tuple[np.ndarray, np.ndarray, float]:
        """Return A, b and c of the views' squared residuals x'Ax - 2b'x + c, in their errors."""
        degree, terms = self.settings.degree, self._terms
        weights = self._information_per_area(terms.noises / terms.areas, detail)
        moments, couplings, shiftable = terms.weighed(weights, self.settings.pose_error)
        matrix = moments - shiftable + NORMAL_LENGTH**2 * gradient_moments(moments, degree, 3)
        pull = np.einsum("sk,kst->t", couplings, derivative_matrices(degree, 3))
        constant = (NORMAL_LENGTH * self._scale) ** 2 * moments[0, 0]
        return (matrix + matrix.T) / 2, NORMAL_LENGTH**2 * self._scale * pull, constant

    def _measured_detail(self, prior: np.ndarray, prior_target: np.ndarray) -> float:
        """Return the RMS residual of the closest fit, less what the sensor's noise explains."""
        least = LEAST_DETAIL * self._scale
        matrix, target, constant = self._weighed(least)
        closest = np.linalg.solve(prior + matrix, prior_target + target)
        squares = closest @ (matrix @ closest - 2 * target) + constant
        mean_square = squares / constant * (NORMAL_LENGTH * self._scale) ** 2
        weights = self._information_per_area(self._terms.noises / self._terms.areas, least)
        noise = weights @ self._terms.noises / (weights @ self._terms.areas) / self._spacing**2
        return math.sqrt(max(mean_square - noise, least**2))
