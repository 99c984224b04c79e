"""The fits of one view that have been verified, and the choice of which to verify next."""

from __future__ import annotations

import numpy as np

from ipoly_ros.recognition.models.library import Library
from ipoly_ros.recognition.models.model import Model
from ipoly_ros.recognition.observation.object_image import ObjectImage
from ipoly_ros.recognition.verification.fit import Fit
from ipoly_ros.recognition.verification.near_poses import likely_motions
from ipoly_ros.recognition.verification.rivals import relative_costs

CLEARLY = 3.0
"""Log-odds that settle a question."""

OUT_OF_REACH = 14.0
"""A fit whose cost is this far above the best one's is dropped."""

SAME_POSE = 0.02
"""Poses that move no point by this share of the model's size are the same."""

MOST_MOTIONS, ENOUGH_ALIVE, SUBTLE = 6, 3, 8

NEARLY_RIGHT = 0.1
"""A fit whose contradicted pixels are under this share may be one near-symmetry from the truth."""


class Finalists:
    """The verified fits of one view, best first, with the cost of each."""

    def __init__(self, library: Library, seen: ObjectImage) -> None:
        self.library, self.seen = library, seen
        self.fits: list[Fit] = []
        self.costs = np.empty(0)
        self._tried: dict[int, np.ndarray] = {}
        self._verified: dict[int, list[np.ndarray]] = {}

    @property
    def explained(self) -> bool:
        """Whether the best fit is clearly right, so that no other need be sought."""
        return bool(self.fits) and self.fits[0].odds < -CLEARLY

    def has_tried(self, model_id: int, T_model_image: np.ndarray) -> bool:
        """Return whether a pose has been verified, or has lost to a near-symmetric one."""
        model, tried = self.library.models[model_id], self._tried.get(model_id)
        if tried is None:
            return False
        return bool(model.displacement(tried, T_model_image).min() < SAME_POSE * model.size)

    def verify(self, model_id: int, T_model_image: np.ndarray) -> None:
        """Verify a pose, or those of its near-symmetric ones that the view favours."""
        if not self.has_tried(model_id, T_model_image):
            model = self.library.models[model_id]
            self._note(model_id, T_model_image[None])
            self.add(Fit(model_id, model, self.seen, T_model_image))

    def add(self, start: Fit) -> None:
        """The same, from a pose that is already registered."""
        motions, shortfalls = likely_motions([start], MOST_MOTIONS)
        for number, (motion, shortfall) in enumerate(zip(motions, shortfalls, strict=True)):
            if number and not self._needs_more(start, shortfall):
                break
            if np.array_equal(motion, np.eye(4)):
                self._keep(start)
            else:
                pose = motion @ start.T_model_image
                self._keep(Fit(start.model_id, start.model, self.seen, pose))
        if not self.explained and start not in self.fits:
            self._keep(start)
        self._add_subtle_rivals(start.model)
        self._note(start.model_id, start.model.near_symmetry.near_poses @ start.T_model_image)

    def _add_subtle_rivals(self, model: Model) -> None:
        """Verify the poses that differ least from a plausible leader, unless probes refute them.

        Where small features hardly show, all turns tie, and the best few may leave these out.
        """
        leader = self.fits[0]
        if leader.model is not model or len(model.near_symmetry.near_poses) <= MOST_MOTIONS:
            return
        for motion, shortfall in zip(*likely_motions([leader], SUBTLE, SUBTLE), strict=True):
            pose = motion @ leader.T_model_image
            verified = np.array(self._verified[leader.model_id])
            is_new = model.displacement(verified, pose).min() > SAME_POSE * model.size
            is_alone = np.count_nonzero(self.costs < CLEARLY) == 1
            if is_new and is_alone and shortfall < 1.5 and leader.odds < 0:
                self._keep(Fit(leader.model_id, model, self.seen, pose))

    def _needs_more(self, start: Fit, shortfall: float) -> bool:
        """Seek rivals of a good fit that the probes leave alive, or the cure of a small fault."""
        own = [n for n, fit in enumerate(self.fits) if fit.model is start.model]
        if not own:
            return False
        best = self.fits[own[0]]
        if best.odds < 0:
            return bool(shortfall < 1.0 and np.sum(self.costs[own] < CLEARLY) < ENOUGH_ALIVE)
        return shortfall < 2.0 and best.contradicted < NEARLY_RIGHT

    def _note(self, model_id: int, poses: np.ndarray) -> None:
        earlier = self._tried.get(model_id, np.empty((0, 4, 4)))
        self._tried[model_id] = np.concatenate([earlier, poses])

    def _keep(self, fit: Fit) -> None:
        """Weigh a fit against the others. Of two at the same pose, the better stays."""
        fits = [*self.fits, fit]
        self._verified.setdefault(fit.model_id, []).append(fit.T_model_image)
        costs = relative_costs(fits)
        for number, other in enumerate(self.fits):
            if other.model is fit.model:
                apart = fit.model.displacement(other.T_model_image[None], fit.T_model_image)[0]
                if apart < SAME_POSE * fit.model.size:
                    costs[number if costs[number] > costs[-1] else -1] = np.inf
        order = [n for n in np.argsort(costs, kind="stable") if costs[n] < OUT_OF_REACH]
        self.fits, self.costs = [fits[n] for n in order], costs[order]
