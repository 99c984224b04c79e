"""From weighed hypotheses to probabilities, a stable pose and its covariance."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ipoly_ros.geometry.poses import invert, make_pose, to_motions
from ipoly_ros.recognition.fusion import Fusion
from ipoly_ros.recognition.models.library import Library
from ipoly_ros.recognition.models.model import Model
from ipoly_ros.recognition.models.symmetry import looks_the_same, mostly_in_place
from ipoly_ros.recognition.result import Candidate, Result, State
from ipoly_ros.recognition.verification import likelihood

NEGLIGIBLE = 1e-3
FREE_ANGLE_VARIANCE = np.pi**2 / 3


def report(library: Library, rivals: Fusion, confidence: float, before: Result) -> Result:
    """Summarise hypotheses that are sorted best first.

    Of a symmetric object's equivalent poses, that nearest to the one reported `before` is given.
    """
    earlier = {candidate.label: candidate.pose for candidate in before.candidates}
    groups = [
        np.flatnonzero(rivals.model_ids == owner) for owner in dict.fromkeys(rivals.model_ids)
    ]
    chances = (1.0 - rivals.unknown) * _chances(library, rivals, [rows[0] for rows in groups])
    objects: list[_Posed] = []
    for rows, chance in zip(groups, chances.tolist(), strict=True):
        model = library.models[rivals.model_ids[rows[0]]]
        rows = rows if chance > NEGLIGIBLE or not objects else rows[:1]
        objects.append(_Posed.of(model, chance, rivals, rows, earlier.get(model.name, np.eye(4))))
    best = objects[0]
    state: State = "recognized" if best.sure_of_pose() >= confidence else "ambiguous"
    hypotheses = (each for posed in objects for each in posed.hypotheses())
    return Result(
        "unknown" if rivals.unknown > best.chance else state,
        tuple(Candidate(each.model.name, each.chance, each.placed[0]) for each in objects),
        _covariance(best, rivals.fused.poses[0], rivals.fused.covariance[0]),
        rivals.unknown,
        tuple(sorted(hypotheses, key=lambda each: -each.probability)),
        best.model.symmetry.axes @ best.placed[0, :3, :3].T,
    )


def _chances(library: Library, rivals: Fusion, leaders: list[int]) -> np.ndarray:
    """Return the probability of each leading row's object, given that it is one of them."""
    costs, models = rivals.costs[leaders], [library.models[n] for n in rivals.model_ids[leaders]]
    close = costs - costs[0] < 2 * likelihood.TWIN_INSIGNIFICANT
    twins = [n > 0 and close[n] and library.alike(models[0], m) for n, m in enumerate(models)]
    view_costs = rivals.view_costs[leaders] * rivals.weights
    return likelihood.object_probabilities(costs, view_costs, np.array(twins))


@dataclass(frozen=True, eq=False)
class _Posed:
    """One object's live poses, best first.

    Attributes:
        centred: Each `T_centre_world`, as near to the first as symmetry allows.
        placed: The same as `T_world_model`, for the model file's own frame.
        shares: How the object's `chance` is divided among them.
        modes: The first row, and the joint share, of poses that put the surface in one place.
    """

    model: Model
    chance: float
    centred: np.ndarray
    placed: np.ndarray
    shares: np.ndarray
    modes: list[tuple[int, float]]

    @classmethod
    def of(
        cls,
        model: Model,
        chance: float,
        rivals: Fusion,
        rows: np.ndarray,
        earlier: np.ndarray,
    ) -> _Posed:
        relative = np.exp(rivals.costs[rows[0]] - rivals.costs[rows])
        poses, shares = (
            rivals.fused.poses[rows[relative >= NEGLIGIBLE]],
            relative[relative >= NEGLIGIBLE],
        )
        shares /= shares.sum()
        centred = model.symmetry.nearest(poses[:1], invert(earlier))
        if len(poses) > 1:
            centred = model.symmetry.nearest(poses, centred[0])
        placed = np.linalg.inv(centred) @ make_pose(None, -model.centre)
        return cls(model, chance, centred, placed, shares, _modes(model, centred, shares))

    def hypotheses(self) -> list[Candidate]:
        name = self.model.name
        return [Candidate(name, float(self.chance * p), self.placed[row]) for row, p in self.modes]

    def sure_of_pose(self) -> float:
        """Return the probability of this object at its best pose, give or take small details."""
        surface, size, best = self.model.surface, self.model.size, self.centred[0]
        return self.chance * sum(
            share
            for row, share in self.modes
            if not row or mostly_in_place(surface, size, best @ invert(self.centred[row]))
        )


def _modes(model: Model, poses: np.ndarray, shares: np.ndarray) -> list[tuple[int, float]]:
    """Pool the poses that put the surface in the same place. Return each pool's row and share."""
    pools: dict[int, float] = {}
    for row, pose in enumerate(poses):
        same = (
            first
            for first in pools
            if looks_the_same(model.surface, model.size, poses[first] @ invert(pose))
        )
        first = next(same, row)
        pools[first] = pools.get(first, 0.0) + shares[row]
    return list(pools.items())


def _covariance(posed: _Posed, fitted: np.ndarray, own: np.ndarray) -> np.ndarray:
    """Add up the best fit's covariance, the rival poses, and what symmetry leaves open."""
    model, placed, shares = posed.model, posed.placed, posed.shares
    pose, symmetry = placed[0], model.symmetry
    in_world = np.zeros((6, 6))
    in_world[:3, :3] = in_world[3:, 3:] = fitted[:3, :3].T
    own = in_world @ own @ in_world.T
    own += np.diag([(2 / model.size) ** 2] * 3 + [0.25] * 3) * symmetry.error**2
    to_origin = _motion_at(-pose[:3, :3] @ model.centre)
    covariance = to_origin @ own @ to_origin.T
    if len(placed) > 1:
        turns = to_motions(placed @ invert(pose))[:, :3]
        offsets = np.hstack([placed[:, :3, 3] - pose[:3, 3], turns])
        covariance += offsets.T @ (shares[:, None] * offsets)
    lever = -pose[:3, :3] @ (model.centre + symmetry.through)
    for axis in symmetry.axes @ pose[:3, :3].T:
        free = _motion_at(lever)[:, :3] @ axis
        covariance += FREE_ANGLE_VARIANCE * np.outer(free, free)
    return (covariance + covariance.T) / 2


def _motion_at(lever: np.ndarray) -> np.ndarray:
    """Map a rotation and translation about one point to REP 103's order, `lever` away from it."""
    x, y, z = lever
    jacobian = np.eye(6)[[3, 4, 5, 0, 1, 2]]
    jacobian[:3, :3] = ((0.0, z, -y), (-z, 0.0, x), (y, -x, 0.0))
    return jacobian
