"""The papers' methods as beliefs over a library of objects."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from ipoly_ros.errors import InputError
from ipoly_ros.estimation.samples import crowded, local_normals, thinned
from ipoly_ros.geometry.poses import transform_points
from ipoly_ros.geometry.view import View
from ipoly_ros.recognition.belief import Belief, RecognitionSettings
from ipoly_ros.recognition.methods import scorers
from ipoly_ros.recognition.methods.families import align_objects, class_name, class_posterior
from ipoly_ros.recognition.methods.parts import Description, describe, parts_of, poses_from_parts
from ipoly_ros.recognition.methods.shapes import Proposal
from ipoly_ros.recognition.methods.verdicts import checked
from ipoly_ros.recognition.models.library import Library
from ipoly_ros.recognition.result import Result

VIEW_POINTS = 1000
KEPT_VIEWS = 8
SHORT_LIST = 10

SCORERS = {
    "coefficients": scorers.by_coefficients,
    "invariants": scorers.by_invariants,
    "classes": scorers.by_coefficients,
    "quadric": scorers.by_quadric,
}


@dataclass(frozen=True, eq=False)
class Side:
    """What is kept of a view, in the fixed frame."""

    points: np.ndarray
    eye: np.ndarray
    description: Description


class MethodBelief(Belief):
    """A belief that one of the papers' methods ranks, and that the cascade checks."""

    def __init__(self, method: str, library: Library, settings: RecognitionSettings) -> None:
        super().__init__(library, settings)
        self.method = method
        self._check = Belief(library, settings)
        self._sides: list[Side] = []
        self._parts = {model.name: parts_of(model, "rigid") for model in library}

    def update(self, view: View) -> Result:
        """Take a view in. One that is unusable raises `InputError` and changes nothing."""
        side, before = _side_of(view), self._check.result
        check = self._check.update(view)
        self.noise, self.restarted = self._check.noise, self._check.restarted
        self.disagreement = self._check.disagreement
        if check is not before:
            self._sides = [side] if self.restarted else [*self._sides, side][-KEPT_VIEWS:]
            self.result = self._decide(check) if check.candidates else check
        return self.result

    def _decide(self, check: Result) -> Result:
        points = np.concatenate([side.points for side in self._sides])
        try:
            scores = SCORERS[self.method](self._proposals(check), points)
        except InputError:
            return replace(check, state="unknown" if check.state == "unknown" else "ambiguous")
        if self.method != "classes":
            return checked(scores, check, self.settings.confidence)
        classes = class_posterior(self.library, scores, points, align_objects)
        weights = {name: math.log(probability + 1e-300) for name, probability in classes.items()}
        scores = [
            replace(x, log_odds=x.log_odds + weights[class_name(x.shape.name)]) for x in scores
        ]
        return replace(checked(scores, check, self.settings.confidence), classes=classes)

    def _proposals(self, check: Result) -> list[Proposal]:
        """Return the objects with the nearest invariants, and the check's best, with poses."""
        distances = {
            name: np.array([side.description.distances(parts) for side in self._sides])
            for name, parts in self._parts.items()
        }
        nearest = {name: float(each.min(axis=1).mean()) for name, each in distances.items()}
        names = sorted(nearest, key=nearest.__getitem__)[:SHORT_LIST]
        names += [each.label for each in check.candidates[:3] if each.label not in names]
        last, proposals = self._sides[-1], []
        for name in names:
            model, chosen = self.library[name], np.argsort(distances[name][-1])[:6]
            known = [each.pose for each in check.candidates if each.label == name]
            starts = poses_from_parts(self._parts[name], chosen, last.description.centre, last.eye)
            proposals.append(Proposal(model, np.array([*known, *starts]), 0.0, nearest[name]))
        return proposals


def _side_of(view: View) -> Side:
    if len(view.points) < 20:
        raise InputError(f"there are only {len(view.points)} valid points")
    points = thinned(view.points, VIEW_POINTS).astype(float)
    points = points[crowded(points)]
    normals = local_normals(points, 12)
    normals *= -np.sign((normals * points).sum(axis=1, keepdims=True))
    pose = view.T_world_sensor
    points = transform_points(pose, points)
    return Side(points, pose[:3, 3], describe(points, normals @ pose[:3, :3].T, "rigid"))
