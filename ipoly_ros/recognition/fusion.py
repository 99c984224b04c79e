"""Rival objects and poses, weighed over several views.

The sensor's pose is a little wrong in each view, so each hypothesis is fitted to each view apart.
Its pose is the Gaussian mean of those fits, and it pays for how far they lie from that mean.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ipoly_ros.geometry.poses import from_motions, invert, to_motions
from ipoly_ros.recognition.models.library import Library
from ipoly_ros.recognition.observation.observation import Observation
from ipoly_ros.recognition.proposals.index import Seeds
from ipoly_ros.recognition.registration.levels import CLOSE, FINE, fit
from ipoly_ros.recognition.verification.finalists import (
    OUT_OF_REACH,
    SAME_POSE,
)
from ipoly_ros.recognition.verification.fit import Fit
from ipoly_ros.recognition.verification.near_poses import likely_motions
from ipoly_ros.recognition.verification.open_set import is_sharp, unknown_probability, view_odds
from ipoly_ros.recognition.verification.rivals import relative_costs

MOST_VIEWS = 12
MOST_HYPOTHESES = 10
MOST_NEW = 4
"""Of the hypotheses that a further view suggests, so many are fitted to the earlier views."""

SAME_DIRECTION = 0.25
"""Views from directions within about this angle share their errors, and so their weight."""

LEVER = 0.3
"""A sensor's pose errs in angle by its error in position over this length."""

CORRUPT = 20.0
"""Beyond this cost, a view is as likely to be corrupt as to refute a hypothesis."""

DRIFT = 0.04
"""A fit stands for a hypothesis only within this share of the model's size of its pose, beyond
what the error of the sensor's pose explains."""


@dataclass(frozen=True, eq=False)
class Fusion:
    """Views, and hypotheses: each a model at one pose, as its fit of every view."""

    views: tuple[Observation, ...]
    hypotheses: tuple[tuple[Fit, ...], ...]
    pose_error: float

    @cached_property
    def weights(self) -> np.ndarray:
        """The share of each view that no other view repeats."""
        if len(self.views) == 1:
            return np.ones(1)
        frames = np.array([view.T_world_data for view in self.views])
        radius = max(view.radius for view in self.views)
        places = np.hstack([frames[:, :3, 2] / SAME_DIRECTION, 2 * frames[:, :3, 3] / radius])
        return 1.0 / np.exp(-0.5 * np.sum((places[:, None] - places) ** 2, axis=-1)).sum(axis=1)

    @cached_property
    def view_costs(self) -> np.ndarray:
        """Each view's cost under each hypothesis (n, views)."""
        costs = np.array([relative_costs(fits) for fits in zip(*self.hypotheses, strict=True)]).T
        return np.minimum(costs, CORRUPT) + np.log1p(np.maximum(costs - CORRUPT, 0.0))

    @cached_property
    def costs(self) -> np.ndarray:
        """The negative log-likelihood of all views, up to a constant."""
        return self.view_costs @ self.weights + self.fused.cost

    @cached_property
    def unknown(self) -> float:
        """The probability that the object is a stranger, rather than the best hypothesis."""
        best = int(np.argmin(self.costs))
        fits = self.hypotheses[best]
        odds = np.where(self.fused.strays[best], np.inf, [view_odds(each) for each in fits])
        return unknown_probability(odds, np.array([is_sharp(each) for each in fits]), self.weights)

    @cached_property
    def fused(self) -> Fused:
        T_sensor_world = np.array([invert(view.T_world_sensor) for view in self.views])
        poses = np.array([[each.T_model_sensor for each in row] for row in self.hypotheses])
        poses = poses @ T_sensor_world
        for own, (first, *others) in zip(poses, self.hypotheses, strict=True):
            if others and len(first.model.symmetry.axes):
                own[:] = first.model.symmetry.nearest(own, own[0])
        spread = np.array([[each.whole_covariance for each in row] for row in self.hypotheses])
        exact = len(self.views) == 1 and not self.views[0].posed
        sizes = np.array([row[0].model.size for row in self.hypotheses])
        trust = self.weights / (1.0 + (self.view_costs / CORRUPT) ** 8)
        return _fuse(poses, spread, trust, 0.0 if exact else self.pose_error, sizes)

    def pruned(self) -> Fusion:
        """Return the distinct hypotheses still in reach, best first, on a bounded set of views."""
        rows: list[int] = []
        for row in np.argsort(self.costs, kind="stable").tolist():
            in_reach = self.costs[row] < self.costs.min() + OUT_OF_REACH
            if in_reach and not self._holds(self.hypotheses[row][0], self.fused.poses[row], rows):
                rows.append(row)
        kept = replace(self, hypotheses=tuple(self.hypotheses[n] for n in rows[:MOST_HYPOTHESES]))
        if len(self.views) <= MOST_VIEWS:
            return self if rows == list(range(len(self.hypotheses))) else kept
        odds = np.array([each.odds for each in kept.hypotheses[0]])
        telling = 1.0 + np.ptp(self.view_costs, axis=0) + np.maximum(odds, 0.0) / 10
        return kept.without(int(np.argmin((self.weights * telling)[:-1])))

    def without(self, view: int) -> Fusion:
        """Return the same hypotheses on one view less."""
        rows = tuple(row[:view] + row[view + 1 :] for row in self.hypotheses)
        return Fusion(self.views[:view] + self.views[view + 1 :], rows, self.pose_error)

    def _holds(self, like: Fit, T_model_world: np.ndarray, rows: Sequence[int]) -> bool:
        """Return whether one of some hypotheses is of a fit's model, at this pose."""
        same = [row for row in rows if self.hypotheses[row][0].model is like.model]
        if not same:
            return False
        apart = like.model.displacement(self.fused.poses[same], T_model_world)
        return bool(apart.min() < SAME_POSE * like.model.size)

    def carried_to(self, library: Library, view: Observation) -> Fusion:
        """Add a view, with every hypothesis fitted to it."""
        rows = tuple(
            (*row, _fit_from(library, view, row[0].model_id, pose))
            for row, pose in zip(self.hypotheses, self.fused.poses, strict=True)
        )
        return Fusion((*self.views, view), rows, self.pose_error)

    def with_found(self, library: Library, found: Sequence[Fit]) -> Fusion:
        """Add the hypotheses that the last view suggests, each fitted to the earlier views."""
        rows, T_sensor_world = list[tuple[Fit, ...]](), invert(self.views[-1].T_world_sensor)
        for each in found:
            lasts = [
                row[-1].T_model_sensor for row in self.hypotheses if row[0].model is each.model
            ]
            apart = each.model.displacement(np.array(lasts), each.T_model_sensor) if lasts else 1e9
            if len(rows) < MOST_NEW and np.min(apart) > SAME_POSE * each.model.size:
                pose = each.T_model_sensor @ T_sensor_world
                earlier = (
                    _fit_from(library, view, each.model_id, pose) for view in self.views[:-1]
                )
                rows.append((*earlier, each))
        return replace(self, hypotheses=self.hypotheses + tuple(rows)) if rows else self

    def with_near_poses(self) -> Fusion:
        """Add the near-symmetric poses of the best hypothesis that all the views together favour.

        A keyway that each view leaves a place for may have no place that they all leave.
        """
        best, rows = int(np.argmin(self.costs)), []
        leader = self.hypotheses[best]
        for motion, shortfall in zip(*likely_motions(leader, MOST_NEW), strict=True):
            pose = motion @ self.fused.poses[best]
            is_new = not self._holds(leader[0], pose, range(len(self.hypotheses)))
            if is_new and shortfall < 1.0:
                rows.append(
                    tuple(
                        Fit(each.model_id, each.model, each.seen, motion @ each.T_model_image)
                        for each in leader
                    )
                )
        return replace(self, hypotheses=self.hypotheses + tuple(rows)) if rows else self


def _fit_from(library: Library, view: Observation, model_id: int, T_model_world: np.ndarray) -> Fit:
    """Fit a model to a view from where other views put it.

    Averaged points draw it in from afar, but cannot hold its turn about a near-symmetry's axis.
    """
    model, start = library.models[model_id], T_model_world @ view.T_world_data
    close = fit(library, view, Seeds(np.array([model_id]), start[None]), CLOSE)
    return Fit(
        model_id, model, view.seen, fit(library, view, close, FINE).poses[0] @ view.T_data_image
    )


@dataclass(frozen=True, eq=False)
class Fused:
    """One row for each hypothesis.

    Attributes:
        poses: `T_model_world`.
        covariance: Of a small motion in the model's frame.
        cost: Of the views' disagreement.
        drifts: How far each view's own fit lies from the pose, in metres.
        strays: Which views' fits lie too far from it to bear it out.
    """

    poses: np.ndarray
    covariance: np.ndarray
    cost: np.ndarray
    drifts: np.ndarray
    strays: np.ndarray


def _fuse(
    poses: np.ndarray, spread: np.ndarray, trust: np.ndarray, error: float, sizes: np.ndarray
) -> Fused:
    """Average each row of poses. Those that disagree count less, as by Student's t."""
    spread = spread + np.diag([(error / LEVER) ** 2] * 3 + [error**2] * 3)
    if poses.shape[1] == 1:
        zeros = np.zeros((len(poses), 1))
        return Fused(poses[:, 0], spread[:, 0], zeros[:, 0], zeros, zeros > 0)
    anchor = poses[np.arange(len(poses)), np.argmax(trust, axis=1)]
    motions, own = to_motions(poses @ np.linalg.inv(anchor)[:, None]), np.linalg.inv(spread)
    squares = np.zeros(trust.shape)
    for _ in range(3):
        precision = own * (trust / np.maximum(1.0, squares / 20.0))[..., None, None]
        covariance = np.linalg.inv(precision.sum(axis=1))
        mean = np.einsum("nij,nvjk,nvk->ni", covariance, precision, motions)
        offsets = motions - mean[:, None]
        squares = np.einsum("nvi,nvij,nvj->nv", offsets, own, offsets)
    turns, shifts = (np.linalg.norm(part, axis=-1) for part in (offsets[..., :3], offsets[..., 3:]))
    drifts = np.hypot(turns * sizes[:, None] / 4, shifts)
    drifted = (drifts / (DRIFT * sizes[:, None] + 2 * error)) ** 2
    cost = 10.0 * np.log1p(trust * (squares + drifted) / 20.0).sum(axis=1)
    return Fused(from_motions(mean) @ anchor, covariance, cost, drifts, drifted > 9.0)
