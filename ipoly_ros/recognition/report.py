"""The one way from weighed hypotheses to a `Result`: probabilities, a stable pose, and a reason."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ipoly_ros.geometry.poses import invert, make_pose, transform_points
from ipoly_ros.geometry.proximity import are_within
from ipoly_ros.recognition.covariance import (
    chance_within_tolerance,
    pose_covariance,
    pose_tolerance,
)
from ipoly_ros.recognition.fusion import Fusion
from ipoly_ros.recognition.models.library import Library
from ipoly_ros.recognition.models.model import Model
from ipoly_ros.recognition.models.scan_symmetry import looks_the_same, mostly_in_place
from ipoly_ros.recognition.reasons import Doubts, reason_for
from ipoly_ros.recognition.result import Candidate, Result, state_of
from ipoly_ros.recognition.verification.rivals import discounted

NEGLIGIBLE = 1e-3

TWIN_INSIGNIFICANT = 6.0
"""Scans of look-alikes differ by their own errors, which favour the same one in every view. So
differences in cost below this must not add up to certainty."""


def report(library: Library, rivals: Fusion, confidence: float, before: Result) -> Result:
    """Summarise hypotheses that are sorted best first.

    Of a symmetric object's equivalent poses, that nearest to the one reported `before` is given.
    """
    earlier = {candidate.label: candidate.pose for candidate in before.candidates}
    model_ids = np.array([row[0].model_id for row in rivals.hypotheses])
    groups = [np.flatnonzero(model_ids == number) for number in dict.fromkeys(model_ids)]
    chances = (1.0 - rivals.unknown) * _chances(library, rivals, [rows[0] for rows in groups])
    objects: list[_Posed] = []
    for rows, chance in zip(groups, chances.tolist(), strict=True):
        model = library.models[model_ids[rows[0]]]
        rows = rows if chance > NEGLIGIBLE or not objects else rows[:1]
        objects.append(_Posed.of(model, chance, rivals, rows, earlier.get(model.name, np.eye(4))))
    best, fits, fused = objects[0], rivals.hypotheses[0], rivals.fused
    precise, alone = chance_within_tolerance(fits, rivals.weights), best.share_of_best()
    state = state_of(best.chance, rivals.unknown, best.chance * alone * precise >= confidence)
    rival = (objects[1].model.name, objects[1].chance) if len(objects) > 1 else ("", 0.0)
    doubts = Doubts(rivals.unknown, *rival, best.chance * (1 - alone), best.chance * (1 - precise))
    hypotheses = (each for posed in objects for each in posed.hypotheses())
    return Result(
        state,
        tuple(Candidate(each.model.name, each.chance, each.placed[0]) for each in objects),
        pose_covariance(best.model, fused.poses[0], fused.covariance[0], best.placed, best.shares),
        rivals.unknown,
        tuple(sorted(hypotheses, key=lambda each: -each.probability)),
        best.model.symmetry.axes @ best.placed[0, :3, :3].T,
        pose_probability=alone * precise,
        reason=None if state == "recognized" else reason_for(fits, doubts),
        visible=max(each.visible for each in fits),
        residual=float(np.sqrt(np.mean([each.residual**2 for each in fits]))),
        resolution=min(each.resolution for each in fits),
    )


def _chances(library: Library, rivals: Fusion, leaders: list[int]) -> np.ndarray:
    """Return the probability of each leading row's object, given that it is one of them."""
    costs = rivals.costs[leaders] - rivals.costs[0]
    best, *_ = models = [rivals.hypotheses[row][0].model for row in leaders]
    twins = [
        0 < cost < 2 * TWIN_INSIGNIFICANT and library.alike(best, model)
        for cost, model in zip(costs, models, strict=True)
    ]
    chances = np.exp(-discounted(costs, TWIN_INSIGNIFICANT * np.array(twins) + 1e-9))
    return chances / chances.sum()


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
        cls, model: Model, chance: float, rivals: Fusion, rows: np.ndarray, earlier: np.ndarray
    ) -> _Posed:
        relative = np.exp(rivals.costs[rows[0]] - rivals.costs[rows])
        alive = relative >= NEGLIGIBLE
        poses, shares = rivals.fused.poses[rows[alive]], relative[alive] / relative[alive].sum()
        centred = model.symmetry.nearest(poses[:1], invert(earlier))
        if len(poses) > 1:
            centred = model.symmetry.nearest(poses, centred[0])
        placed = np.linalg.inv(centred) @ make_pose(None, -model.centre)
        tolerance, pools = pose_tolerance(rivals.hypotheses[rows[0]]), dict[int, float]()
        for row, pose in enumerate(centred):
            same = (first for first in pools if _same(model, centred[first], pose, tolerance))
            first = next(same, row)
            pools[first] = pools.get(first, 0.0) + shares[row]
        return cls(model, chance, centred, placed, shares, list(pools.items()))

    def hypotheses(self) -> list[Candidate]:
        name = self.model.name
        return [Candidate(name, float(self.chance * p), self.placed[row]) for row, p in self.modes]

    def share_of_best(self) -> float:
        """Return the probability of the best pose. A scan's may differ by a dent or a lug."""
        model, (_, share), others = self.model, self.modes[0], self.modes[1:]
        motions = ((self.centred[0] @ invert(self.centred[row]), p) for row, p in others)
        if not model.exact:
            share += sum(p for m, p in motions if mostly_in_place(model.surface, model.size, m))
        return float(share)


def _same(model: Model, first: np.ndarray, second: np.ndarray, tolerance: float) -> bool:
    """Return whether two poses put the surface in the same place."""
    motion = first @ invert(second)
    if not model.exact:
        return looks_the_same(model.surface, model.size, motion)
    if model.displacement(first[None], second)[0] < tolerance:
        return True
    points = np.vstack([model.near_symmetry.marks, model.surface.surfels[:, :3]])
    return all(
        are_within(model.solid.mesh, transform_points(each, some), 1.5 * model.detail).all()
        for some in (points[:256], points)
        for each in (motion, invert(motion))
    )
