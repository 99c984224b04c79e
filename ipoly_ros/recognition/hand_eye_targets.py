"""One object's part in the estimate of the camera's mount: its fits, and its corrected pose."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ipoly_ros.estimation.shared_error import SharedError
from ipoly_ros.geometry.poses import invert, make_pose, transform_points
from ipoly_ros.geometry.twists import adjoints, from_twist, to_twists
from ipoly_ros.recognition.belief import Sighting
from ipoly_ros.recognition.covariance import FREE_ANGLE_VARIANCE
from ipoly_ros.recognition.models.model import Model
from ipoly_ros.recognition.result import Candidate, Result


class Target(NamedTuple):
    """An object, roughly where it is, and its fits. Only one that is `sure` tells of the mount.

    With no model it is a bare frame, such as one on the table.
    """

    model: Model | None
    T_world_model: np.ndarray
    fits: Sequence[Sighting]
    sure: bool = True


@dataclass(frozen=True, eq=False)
class Correction:
    """A target's pose with the mount's error taken out, and a covariance that holds the rest."""

    T_corrected_stated: np.ndarray
    covariance: np.ndarray

    def applied_to(self, result: Result) -> Result:
        """Return the result moved to where its object truly is."""
        motion = self.T_corrected_stated

        def moved(candidates: tuple[Candidate, ...]) -> tuple[Candidate, ...]:
            return tuple(replace(each, pose=motion @ each.pose) for each in candidates)

        covariance = self.covariance
        if result.state != "recognized" and result.covariance is not None:
            covariance = covariance + result.covariance  # That has the spread of its rival poses.
        return replace(
            result,
            candidates=moved(result.candidates),
            hypotheses=moved(result.hypotheses),
            covariance=covariance,
            free_axes=result.free_axes @ motion[:3, :3].T,
        )


class LinearTarget:
    """A target's fits as residuals r_k + A_k e_k - o: twists about its centre, in world axes.

    The errors e_k of the views are in units of the stated pose error; o moves the object.
    """

    def __init__(self, target: Target, views: dict[bytes, int]) -> None:
        target = target._replace(
            fits=[*{f.T_world_sensor.tobytes(): f for f in target.fits}.values()]
        )
        self.target, self.pose, self._numbers = target, target.T_world_model, views
        self.views = np.array([views[fit.T_world_sensor.tobytes()] for fit in target.fits])
        self.sensors, self.fits, self.covariances = map(np.array, zip(*target.fits, strict=True))

    @property
    def _columns(self) -> np.ndarray:
        return (6 * self.views[:, None] + np.arange(6)).ravel()

    def linearise(self, mount: np.ndarray, units: np.ndarray, so_far: np.ndarray) -> None:
        """Find the residuals, less what the mount's estimate has already taken out."""
        centre = self.target.model.centre if self.target.model else np.zeros(3)
        self.T_world_centre = make_pose(None, transform_points(self.pose, centre))
        T_centre_sensor = invert(self.T_world_centre) @ self.sensors @ mount
        placed = T_centre_sensor @ self.fits
        wanted = invert(self.T_world_centre) @ self.pose
        self.jacobians = adjoints(T_centre_sensor) * units
        self.residuals = to_twists(self._nearest(placed, wanted) @ invert(wanted))
        self.residuals -= self.jacobians @ so_far
        at_origins = T_centre_sensor.copy()
        at_origins[:, :3, 3] = placed[:, :3, 3]
        carry = adjoints(at_origins)
        self.noise = carry @ self.covariances @ carry.swapaxes(1, 2) + self._freedom(placed)
        self.weights = np.linalg.inv(self.noise)
        self.own_covariance = np.linalg.inv(self.weights.sum(axis=0))
        self.coupling = np.hstack(list(self.weights @ self.jacobians))

    def add_to(self, information: np.ndarray, pull: np.ndarray) -> None:
        """Add what the fits say of the views' errors, whatever the object's pose."""
        columns, weighted = self._columns, self.jacobians.swapaxes(1, 2) @ self.weights
        for view, block in zip(self.views, weighted @ self.jacobians, strict=True):
            information[6 * view : 6 * view + 6, 6 * view : 6 * view + 6] += block
        information[np.ix_(columns, columns)] -= (
            self.coupling.T @ self.own_covariance @ self.coupling
        )
        pull[columns] -= np.einsum(
            "kij,kj->ki", weighted, self.residuals - self._mean(self.residuals)
        ).ravel()

    def update(self, errors: SharedError) -> float:
        """Move the object, judge each fit against it, and return the angle that it turned by."""
        step = self._mean(
            self.residuals + np.einsum("kij,kj->ki", self.jacobians, errors.total[self.views])
        )
        moved = self.T_world_centre @ from_twist(step) @ invert(self.T_world_centre) @ self.pose
        before, self.pose = self.pose, self._nearest(moved[None], self.target.T_world_model)[0]
        left = self.residuals + self.jacobians @ errors.shared - step
        allowed = self.noise + errors.own_variance * self.jacobians @ self.jacobians.swapaxes(1, 2)
        self.misfits = np.sum(left * np.linalg.solve(allowed, left[..., None])[..., 0], axis=1)
        self.misfits *= self.target.sure and len(self.views) > 2
        return float(np.linalg.norm(to_twists(self.pose @ invert(before))[3:]))

    def without(self, dropped: np.ndarray) -> LinearTarget:
        """Start again with fewer fits. The best one always stays."""
        dropped = dropped & (np.arange(len(dropped)) != self.misfits.argmin())
        fits = [fit for fit, out in zip(self.target.fits, dropped, strict=True) if not out]
        return LinearTarget(self.target._replace(fits=fits), self._numbers)

    def correction(self, errors: SharedError) -> Correction:
        """A sensor's own errors may repeat in every view, so the fits' noise is not averaged."""
        gain, columns = self.own_covariance @ self.coupling, self._columns
        covariance = gain @ errors.total_covariance[np.ix_(columns, columns)] @ gain.T
        covariance += self.own_covariance * len(self.views)
        covariance += self._freedom((invert(self.T_world_centre) @ self.pose)[None])[0]
        lever = self.T_world_centre[:3, 3] - self.pose[:3, 3]
        (carry,) = adjoints(make_pose(None, lever)[None])
        covariance = carry @ covariance @ carry.T
        motion = self.pose @ invert(self.target.T_world_model)
        return Correction(motion, (covariance + covariance.T) / 2)

    def _mean(self, twists: np.ndarray) -> np.ndarray:
        return self.own_covariance @ np.einsum("kij,kj->i", self.weights, twists)

    def _nearest(self, poses: np.ndarray, reference: np.ndarray) -> np.ndarray:
        """Return the poses of the model, turned by its symmetry to be nearest to another."""
        if (model := self.target.model) is None:
            return poses
        centring = make_pose(None, -model.centre)
        nearest = model.symmetry.nearest(centring @ np.linalg.inv(poses), invert(reference))
        return np.linalg.inv(nearest) @ centring

    def _freedom(self, poses: np.ndarray) -> np.ndarray:
        """Return the covariance (n, 6, 6) of the turns that leave the model as it is."""
        if (model := self.target.model) is None:
            return np.zeros((len(poses), 6, 6))
        axes = model.symmetry.axes
        turns = np.hstack([np.cross(model.centre + model.symmetry.through, axes), axes])
        carried = adjoints(poses) @ turns.T
        return FREE_ANGLE_VARIANCE * carried @ carried.swapaxes(1, 2)
