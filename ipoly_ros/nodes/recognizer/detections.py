"""Results as messages."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from geometry_msgs.msg import PoseWithCovariance, PoseWithCovarianceStamped
from object_recognition_msgs.msg import ObjectType, RecognizedObject, RecognizedObjectArray
from std_msgs.msg import Header
from vision_msgs.msg import (
    BoundingBox3D,
    Detection3D,
    Detection3DArray,
    ObjectHypothesis,
    ObjectHypothesisWithPose,
)

from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.geometry.poses import make_pose
from ipoly_ros.nodes.conversions import to_pose, to_vector
from ipoly_ros.recognition.result import Candidate, Result

UNKNOWN = "unknown"
"""The class_id of "none of these"."""

MOST_RESULTS = 5
DETAILS = (
    "state",
    "label",
    "rank",
    "reason",
    "pose_probability",
    "visible",
    "residual",
    "resolution",
)


@dataclass(frozen=True, eq=False)
class Sighting:
    """One object, as it is published.

    Attributes:
        id: Stays the same from view to view.
        result: The belief about it.
        points: Points of it, in the fixed frame.
        model: The shape of its label in the model's own frame, if there is one.
        missed: The frames since one showed it.
    """

    id: int
    result: Result
    points: np.ndarray
    model: Mesh | None = None
    missed: int = 0

    @property
    def pose(self) -> np.ndarray:
        """The model's pose or, for an unknown object, the middle of its points."""
        return self.result.candidates[0].pose if self.result.label else self._seen_centre()

    def box(self) -> BoundingBox3D:
        """Return the box of the model at its pose, or else that of the points."""
        if self.model is None:
            centre, size = self._seen_centre(), np.ptp(self.points, axis=0)
        else:
            centre, size = self.pose @ make_pose(translation=self.model.centre), self.model.extent
        return BoundingBox3D(center=to_pose(centre), size=to_vector(size))

    def unknown(self) -> Candidate:
        """Return "none of these" as a candidate."""
        return Candidate(UNKNOWN, self.result.unknown_probability, self._seen_centre())

    def belief(self) -> list[Candidate]:
        """Return the most probable objects, "none of these" among them."""
        return _ranked([*self.result.candidates, self.unknown()])

    def answer(self) -> list[Candidate]:
        """Return the one answer or, if it is ambiguous, every rival object and pose."""
        if self.result.state == "ambiguous":
            return _ranked([*(self.result.hypotheses or self.result.candidates), self.unknown()])
        return [self.result.candidates[0] if self.result.label else self.unknown()]

    def details(self) -> str:
        """Return, as JSON, the fields of the result that no standard message has room for."""
        return json.dumps(
            {name: getattr(self.result, name) for name in DETAILS}, ensure_ascii=False
        )

    def _seen_centre(self) -> np.ndarray:
        return make_pose(translation=(self.points.min(axis=0) + self.points.max(axis=0)) / 2)


def to_detections(sightings: Iterable[Sighting], header: Header, final: bool) -> Detection3DArray:
    """Return a detection for each object: its `answer` if final, and otherwise its `belief`."""
    detections = []
    for sighting in sightings:
        candidates = sighting.answer() if final else sighting.belief()
        results = [_to_hypothesis(candidate, sighting.result) for candidate in candidates]
        detections.append(
            Detection3D(header=header, id=str(sighting.id), bbox=sighting.box(), results=results)
        )
    return Detection3DArray(header=header, detections=detections)


def to_recognized_objects(
    sightings: Iterable[Sighting], header: Header, library: str
) -> RecognizedObjectArray:
    """Return those of the objects that are `recognized`."""
    database = json.dumps({"type": "ipoly_ros", "library": library}, ensure_ascii=False)
    objects = []
    for result in (each.result for each in sightings if each.result.state == "recognized"):
        best = result.candidates[0]
        objects.append(
            RecognizedObject(
                header=header,
                type=ObjectType(key=best.label, db=database),
                confidence=float(best.probability),
                pose=PoseWithCovarianceStamped(header=header, pose=_placement(best, result)),
            )
        )
    return RecognizedObjectArray(header=header, objects=objects)


def _ranked(candidates: list[Candidate]) -> list[Candidate]:
    return sorted(candidates, key=lambda candidate: -candidate.probability)[:MOST_RESULTS]


def _to_hypothesis(candidate: Candidate, result: Result) -> ObjectHypothesisWithPose:
    hypothesis = ObjectHypothesis(class_id=candidate.label, score=float(candidate.probability))
    return ObjectHypothesisWithPose(hypothesis=hypothesis, pose=_placement(candidate, result))


def _placement(candidate: Candidate, result: Result) -> PoseWithCovariance:
    """Return a candidate's pose. Only the best one has a covariance."""
    message = PoseWithCovariance(pose=to_pose(candidate.pose))
    is_best = result.pose is not None and np.array_equal(candidate.pose, result.pose)
    if is_best and result.covariance is not None:
        message.covariance = result.covariance.astype(float).ravel()
    return message
