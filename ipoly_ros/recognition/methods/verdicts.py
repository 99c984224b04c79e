"""A method's scores as a result, checked against the fine surface.

A polynomial is too coarse to vouch for itself. A method ranks the shapes, but whether the data
are any of them, and whether its choice may be `recognized`, is settled by eq. 8 on the stored
points: the `check`, which is the cascade's result.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.special import softmax

from ipoly_ros.recognition.methods.shapes import Score
from ipoly_ros.recognition.result import Candidate, Result, state_of


@dataclass(frozen=True, eq=False)
class MethodResult(Result):
    """A result with what the method itself found.

    Attributes:
        distances: The method's statistic for each shape that it weighed, best first.
        classes: For the method `classes`, the probability of each class, best first.
    """

    distances: dict[str, float] = field(default_factory=dict)
    classes: dict[str, float] = field(default_factory=dict)

    @property
    def class_name(self) -> str | None:
        """The most probable class, or None if it is more probable that there is none."""
        best = next(iter(self.classes), None)
        return best if best and self.classes[best] > 1 - sum(self.classes.values()) else None

    def to_json(self) -> dict[str, Any]:
        classes = {"class": self.class_name, "classes": self.classes} if self.classes else {}
        return super().to_json() | {"distances": self.distances} | classes


def checked(scores: list[Score], check: Result, confidence: float) -> MethodResult:
    """Return the method's ranking. No shape that the check rejects gets over one half."""
    ranked = sorted(scores, key=lambda score: -score.log_odds)
    shares = softmax([score.log_odds for score in ranked]) * (1 - check.unknown_probability)
    verified = {candidate.label: candidate for candidate in check.candidates}
    candidates = []
    for score, share in zip(ranked, shares.tolist(), strict=True):
        candidate = verified.get(score.shape.name)
        support = candidate.probability if candidate else 0.0
        pose = candidate.pose if candidate and support > 0.01 else score.pose
        candidates.append(Candidate(score.shape.name, min(share, max(support, 0.5)), pose))
    agreed = candidates[0].label == check.candidates[0].label
    is_sure = check.state == "recognized" and agreed and candidates[0].probability >= confidence
    state = state_of(candidates[0].probability, check.unknown_probability, is_sure)
    if state != "recognized":
        check = doubted(check, "the method and the fine surface do not settle on one object")
    result = MethodResult(**vars(check), distances={x.shape.name: x.distance for x in ranked})
    if not agreed:
        result = replace(result, covariance=_open_covariance(ranked[0]), free_axes=np.empty((0, 3)))
    return replace(result, state=state, candidates=tuple(candidates))


def doubted(result: Result, reason: str) -> Result:
    """Return a result that is not `recognized`, for this reason unless it had one."""
    if result.state != "recognized":
        return result
    return replace(result, state="ambiguous", reason=reason)


def _open_covariance(score: Score) -> np.ndarray:
    """Return the covariance of a pose that nothing has verified."""
    shifts, turns = (2, 1) if len(score.pose) == 3 else (3, 3)
    return np.diag([score.shape.size**2 / 4] * shifts + [np.pi**2 / 3] * turns)
