"""The papers' methods as beliefs over a library of objects."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from ipoly_ros.errors import InputError
from ipoly_ros.estimation.posterior.views import Posterior, PosteriorSettings
from ipoly_ros.estimation.samples import crowded, local_normals, thinned
from ipoly_ros.geometry.poses import transform_points
from ipoly_ros.geometry.view import View
from ipoly_ros.recognition.belief import Belief, RecognitionSettings
from ipoly_ros.recognition.methods import scorers
from ipoly_ros.recognition.methods.families import align_objects, class_name, class_posterior
from ipoly_ros.recognition.methods.parts import Description, describe, parts_of, poses_from_parts
from ipoly_ros.recognition.methods.shapes import Proposal, Score
from ipoly_ros.recognition.methods.verdicts import checked, doubted
from ipoly_ros.recognition.models.library import Library
from ipoly_ros.recognition.result import Result

VIEW_POINTS = 1000
KEPT_VIEWS = 8
SHORT_LIST = 10

SCORERS = {"invariants": scorers.by_invariants, "quadric": scorers.by_quadric}
"""The methods that fit the views' points. The others test the running posterior."""


@dataclass(frozen=True, eq=False)
class Side:
    """What is kept of a view, in the fixed frame."""

    points: np.ndarray
    eye: np.ndarray
    description: Description


class MethodBelief:
    """A belief that one of the papers' methods ranks, and that the cascade checks."""

    def __init__(self, method: str, library: Library, settings: RecognitionSettings) -> None:
        self.method, self.library, self.settings = method, library, settings
        self._check = Belief(library, settings)
        self.result, self.noise, self.restarted, self.disagreement = (
            self._check.result,
            0.0,
            False,
            0.0,
        )
        fine = PosteriorSettings(scorers.FINE_DEGREE[3], pose_error=settings.pose_error)
        self._posterior = Posterior(fine)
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
            if self.method not in SCORERS:
                self._accumulate(view)
            self.result = self._decide(check) if check.candidates else check
        return self.result

    def _accumulate(self, view: View) -> None:
        if self.restarted:
            self._posterior = Posterior(self._posterior.settings)
        with suppress(InputError):  # The cascade can use a view too sparse for patches.
            self._posterior.update(view)

    def _scores(self, check: Result, points: np.ndarray) -> list[Score]:
        if self.method in SCORERS:
            return SCORERS[self.method](self._proposals(check), points)
        if not len(self._posterior.patches):
            raise InputError("no view has shown enough surface")
        return scorers.by_posterior(self._proposals(check), self._posterior)

    def _decide(self, check: Result) -> Result:
        points = np.concatenate([side.points for side in self._sides])
        try:
            scores = self._scores(check, points)
        except InputError:
            return doubted(check, f"the method `{self.method}` cannot fit these points")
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
