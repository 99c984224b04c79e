"""Rival objects and poses, weighed over several views.

The sensor's pose is a little wrong in each view, so each hypothesis is fitted to each view apart.
Its pose is the Gaussian mean of those fits, and it pays for how far they lie from that mean.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ipoly_ros.geometry.poses import from_motions, invert, to_motions
from ipoly_ros.recognition.models.library import Library
from ipoly_ros.recognition.observation.observation import Observation
from ipoly_ros.recognition.proposals.index import Seeds
from ipoly_ros.recognition.registration.hypotheses import PoseHypotheses, distinct
from ipoly_ros.recognition.registration.levels import CLOSE, FINE, fit
from ipoly_ros.recognition.verification import likelihood

MOST_VIEWS = 12
MOST_HYPOTHESES = 20
POSES_PER_OBJECT = 8
OUT_OF_REACH = 16.0
"""A hypothesis whose cost is this far above the best one's is dropped."""

SAME_DIRECTION = 0.25
"""Views from directions within about this angle share their errors, and so their weight."""

LEVER = 0.3
"""A sensor's pose errs in angle by its error in position over this length."""

USUAL_STRAIN = 2.5
"""What a view pays, at most, for an ordinary error in the sensor's pose."""

HOPELESS = 3.0
"""A fit that costs this much for each point is not worth refining."""

DRIFT = 0.1
"""A fit stands for a hypothesis only within this many radii of the hypothesis's pose."""


@dataclass(frozen=True, eq=False)
class Fusion:
    """Views, and for each a table of fits. Row i of every table is hypothesis i."""

    views: tuple[Observation, ...]
    fits: tuple[PoseHypotheses, ...]
    pose_error: float

    @property
    def model_ids(self) -> np.ndarray:
        return self.fits[0].model_ids

    @property
    def radius(self) -> float:
        return max(view.radius for view in self.views)

    def __getitem__(self, rows: np.ndarray) -> Fusion:
        return Fusion(self.views, tuple(each[rows] for each in self.fits), self.pose_error)

    @cached_property
    def weights(self) -> np.ndarray:
        """The share of each view that no other view repeats."""
        if len(self.views) == 1:
            return np.ones(1)
        frames = np.array([view.T_world_data for view in self.views])
        places = np.hstack([frames[:, :3, 2] / SAME_DIRECTION, 2 * frames[:, :3, 3] / self.radius])
        return 1.0 / np.exp(-0.5 * np.sum((places[:, None] - places) ** 2, axis=-1)).sum(axis=1)

    @cached_property
    def view_costs(self) -> np.ndarray:
        """Each view's cost under each hypothesis (n, views)."""
        return np.array([likelihood.relative_costs(*pair) for pair in self._pairs]).T

    @cached_property
    def unknown(self) -> float:
        """The probability that the object is a stranger, rather than the best hypothesis."""
        best = np.argmin(self.costs)
        odds = [fits.odds[best] for fits in self.fits]
        inconsistency = max(self.fused.cost[best] - USUAL_STRAIN * len(odds), 0.0)
        return likelihood.unknown_probability(
            np.array(odds) + inconsistency / len(odds), self.weights
        )

    @property
    def _pairs(self) -> list[tuple[PoseHypotheses, Observation]]:
        return list(zip(self.fits, self.views, strict=True))

    @cached_property
    def fused(self) -> Fused:
        pairs = self._pairs
        each = np.stack([fits.poses @ invert(view.T_world_data) for fits, view in pairs], axis=1)
        information = np.stack([likelihood.pose_information(*pair) for pair in pairs], axis=1)
        exact = len(pairs) == 1 and not self.views[0].posed
        error = 0.0 if exact else self.pose_error
        trust = 1.0 / (1.0 + (self.view_costs / likelihood.CORRUPT) ** 8)
        return _fuse(each, information, self.weights, trust, error, self.radius)

    @cached_property
    def costs(self) -> np.ndarray:
        """The negative log-likelihood of all views, up to a constant."""
        return self.view_costs @ self.weights + self.fused.cost

    def pruned(self) -> Fusion:
        """Return the distinct hypotheses still in reach, best first, on a bounded set of views."""
        order = np.argsort(self.costs, kind="stable")
        order = order[self.costs[order] < self.costs[order[0]] + OUT_OF_REACH]
        poses = self.fused.poses @ self.views[-1].T_world_data
        limits = MOST_HYPOTHESES, POSES_PER_OBJECT
        rows = distinct(self.model_ids, poses, order, self.radius, 0.05, *limits)
        kept = self if np.array_equal(rows, np.arange(len(self.model_ids))) else self[rows]
        if len(self.views) <= MOST_VIEWS:
            return kept
        telling = 1.0 + np.ptp(self.view_costs, axis=0)
        spare = int(np.argmin((self.weights * telling)[:-1]))
        views, fits = list(kept.views), list(kept.fits)
        del views[spare], fits[spare]
        return Fusion(tuple(views), tuple(fits), self.pose_error)

    def carried_to(self, library: Library, view: Observation) -> PoseHypotheses:
        """Fit every hypothesis to a further view."""
        return _fit_from(library, view, self.model_ids, self.fused.poses)

    def extended(
        self, library: Library, view: Observation, carried: PoseHypotheses, found: PoseHypotheses
    ) -> Fusion:
        """Add a view, with its fits of the old hypotheses and of those that it suggests itself."""
        poses = found.poses @ invert(view.T_world_data)
        fresh: list[PoseHypotheses] = [found]
        for old in reversed(self.views):
            fresh.insert(0, _fit_from(library, old, found.model_ids, poses))
        olds = (*self.fits, carried)
        tables = tuple(PoseHypotheses.joined(pair) for pair in zip(olds, fresh, strict=True))
        return Fusion((*self.views, view), tables, self.pose_error)._settled(library)

    def _settled(self, library: Library) -> Fusion:
        """Fit again, from the fused pose, wherever a fit lies far from it."""
        in_reach = self.costs < self.costs.min() + 3 * OUT_OF_REACH
        stale = (self.fused.drifts > DRIFT * self.radius) & in_reach[:, None]
        if not stale.any():
            return self
        tables = list(self.fits)
        for number in np.flatnonzero(stale.any(axis=0)):
            rows = np.flatnonzero(stale[:, number])
            again = _fit_from(
                library, self.views[number], self.model_ids[rows], self.fused.poses[rows]
            )
            tables[number] = tables[number].replaced(rows, again)
        return Fusion(self.views, tuple(tables), self.pose_error)


def _fit_from(
    library: Library, view: Observation, model_ids: np.ndarray, poses: np.ndarray
) -> PoseHypotheses:
    """Fit from `T_model_world`, with full effort only where the view may bear the pose out."""
    fits = fit(library, view, Seeds(model_ids, poses @ view.T_world_data), CLOSE)
    rows = np.flatnonzero(fits.costs < HOPELESS * likelihood.NOMINAL_POINTS)
    return fits.replaced(rows, fit(library, view, fits[rows], FINE))


@dataclass(frozen=True, eq=False)
class Fused:
    """For each hypothesis: `T_model_world`, the covariance of a small motion in the model's
    frame, the cost of the views' disagreement, and each view's distance from the pose."""

    poses: np.ndarray
    covariance: np.ndarray
    cost: np.ndarray
    drifts: np.ndarray


def _fuse(
    poses: np.ndarray,
    information: np.ndarray,
    weights: np.ndarray,
    trust: np.ndarray,
    error: float,
    radius: float,
) -> Fused:
    lengths = np.array([radius] * 3 + [1.0] * 3)
    open_directions = np.diag(lengths**2) / radius**2
    sensor = np.diag([(error / LEVER) ** 2] * 3 + [error**2] * 3)
    spread = np.linalg.inv(information + open_directions) + sensor
    if poses.shape[1] == 1:
        return Fused(poses[:, 0], spread[:, 0], np.zeros(len(poses)), np.zeros((len(poses), 1)))
    precision = np.linalg.inv(spread) * (weights * trust)[..., None, None]
    covariance = np.linalg.inv(precision.sum(axis=1))
    anchor = poses[np.arange(len(poses)), np.argmax(trust, axis=1)]
    motions = to_motions(poses @ np.linalg.inv(anchor)[:, None])
    mean = np.einsum("nij,nvjk,nvk->ni", covariance, precision, motions)
    offsets = motions - mean[:, None]
    drifts = np.linalg.norm(offsets * lengths, axis=-1)
    squares = np.einsum("nvi,nvij,nvj->nv", offsets, precision, offsets)
    squares += weights * trust * (drifts / (DRIFT * radius + 2 * error)) ** 2
    cost = 10.0 * np.log1p(squares / 20.0).sum(axis=1)
    return Fused(from_motions(mean) @ anchor, covariance, cost, drifts)
