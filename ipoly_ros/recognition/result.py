"""What recognition reports."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

State = Literal["recognized", "ambiguous", "unknown"]


def state_of(best: float, unknown: float, is_sure: bool) -> State:
    """Return the state, from the probabilities of the best object and of "none of these"."""
    if unknown > best:
        return "unknown"
    return "recognized" if is_sure else "ambiguous"


@dataclass(frozen=True, eq=False)
class Candidate:
    """An object at a pose, which maps the model file's own frame to the fixed frame."""

    label: str
    probability: float
    pose: np.ndarray

    def to_json(self) -> dict[str, Any]:
        return {"label": self.label, "probability": self.probability, "pose": self.pose.tolist()}


@dataclass(frozen=True, eq=False)
class Result:
    """The belief over objects and "none of these".

    Attributes:
        state: `recognized` when one object and one pose of it are probable enough, `unknown`
            when "none of these" is the most probable answer, and otherwise `ambiguous`.
        candidates: One for each object, best first, at its most probable pose.
        covariance: Of the best candidate's pose: x, y, z of the model's origin, then rotations
            about the fixed frame's x, y and z (REP 103). 3x3 for a contour.
        unknown_probability: The probability that the object is not in the library.
        hypotheses: Every distinct pose still alive, of every object, best first.
        free_axes: Unit vectors (k, 3) in the fixed frame, about which the pose is free.
        pose_probability: That the best candidate's pose is right, given its label.
        reason: Why the state is not `recognized`, in a user's words.
        visible: The share of the object's image that nothing hides, in its clearest view.
        residual: The root-mean-square distance of its points from the model, in metres.
        resolution: The smallest difference from the model that the data would have shown.
        rank: The pick order among the objects of one frame, from 1.
    """

    state: State
    candidates: tuple[Candidate, ...] = ()
    covariance: np.ndarray | None = None
    unknown_probability: float = 0.0
    hypotheses: tuple[Candidate, ...] = ()
    free_axes: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))
    pose_probability: float | None = None
    reason: str | None = None
    visible: float | None = None
    residual: float | None = None
    resolution: float | None = None
    rank: int | None = None

    @property
    def label(self) -> str | None:
        """The most probable object, or None when the state is `unknown`."""
        return None if self.state == "unknown" or not self.candidates else self.candidates[0].label

    @property
    def probability(self) -> float:
        """The probability of the most probable object."""
        return self.candidates[0].probability if self.candidates else 0.0

    @property
    def pose(self) -> np.ndarray | None:
        """The pose of the most probable object."""
        return self.candidates[0].pose if self.candidates else None

    def to_json(self) -> dict[str, Any]:
        """Return the fields of the command line's JSON."""
        return {
            "state": self.state,
            "label": self.label,
            "probability": self.probability,
            "unknown_probability": self.unknown_probability,
            "candidates": [candidate.to_json() for candidate in self.candidates],
            "pose": None if self.pose is None else self.pose.tolist(),
            "covariance": None if self.covariance is None else self.covariance.tolist(),
            "free_axes": self.free_axes.tolist(),
            "pose_probability": self.pose_probability,
            "reason": self.reason,
            "visible": self.visible,
            "residual": self.residual,
            "resolution": self.resolution,
            "rank": self.rank,
        }
