"""Results scored against the truth."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.geometry.poses import invert, make_pose, rotation_angle
from ipoly_ros.io.recordings.bop import Truth
from ipoly_ros.recognition.metrics import Criterion, add_s, gap
from ipoly_ros.recognition.models.library import Library
from ipoly_ros.recognition.models.model import Model
from ipoly_ros.recognition.result import Result

BINS = 10
UNKNOWN, MISSED, NOTHING = "(unknown)", "(missed)", "(nothing)"


@dataclass(frozen=True, eq=False)
class Trial:
    """A true object and its result. A miss has no result, and a false detection no truth.

    Attributes:
        errors: Of the best candidate, if it has the true label: `gap`, `add_s` and `position`
            (of the model's centre) in metres, and `rotation` in radians, all up to symmetry.
        best_is_right: Whether that candidate's pose meets the criterion.
        stranger: Whether the true object is not in the library, so that `unknown` is right.
    """

    truth: Truth | None
    result: Result | None
    errors: dict[str, float] | None = None
    best_is_right: bool = False
    stranger: bool = False

    @property
    def right(self) -> bool:
        """Whether the answer is the true label and pose, or `unknown` for a stranger."""
        if self.result is None or self.result.state == "unknown":
            return self.stranger
        return self.best_is_right


def score(
    truth: Truth | None,
    result: Result | None,
    library: Library,
    meshes: Mapping[str, Mesh],
    criterion: Criterion,
) -> Trial:
    """Compare one result with its truth."""
    if truth is None or truth.name not in library:
        return Trial(truth, result, stranger=truth is not None)
    if result is None or not result.candidates or result.candidates[0].label != truth.name:
        return Trial(truth, result)
    mesh, poses = meshes[truth.name], (result.candidates[0].pose, truth.T_sensor_model)
    errors = {"gap": gap(mesh, *poses)} | _pose_errors(library[truth.name], *poses)
    return Trial(truth, result, errors, criterion.holds(mesh, *poses))


def summary(trials: Sequence[Trial]) -> dict[str, Any]:
    """Return the counts, the pose errors, the confusion matrix and the calibration."""
    objects = [trial for trial in trials if trial.truth]
    answered = [(trial, trial.result) for trial in trials if trial.result]
    right = sum(trial.right for trial in objects)
    bins = _reliability([(r.probability, t.best_is_right) for t, r in answered if r.candidates])
    misfit = sum(each["count"] * abs(each["probability"] - each["accuracy"]) for each in bins)
    return {
        "objects": len(objects),
        "right": right,
        "accuracy": right / len(objects) if objects else None,
        "states": dict(Counter(result.state for _, result in answered)),
        "recognized_and_wrong": sum(r.state == "recognized" and not t.right for t, r in answered),
        "strangers": sum(trial.stranger for trial in objects),
        "missed": sum(trial.result is None for trial in objects),
        "false_detections": sum(t.truth is None and r.state == "recognized" for t, r in answered),
        "pose_errors": _spread([trial.errors for trial in objects if trial.errors]),
        "calibration_error": misfit / sum(each["count"] for each in bins) if bins else None,
        "reliability": bins,
        "confusion": _confusion(trials),
    }


def _pose_errors(model: Model, estimated: np.ndarray, true: np.ndarray) -> dict[str, float]:
    T_model_centred = make_pose(translation=model.centre)
    found, wanted = estimated @ T_model_centred, true @ T_model_centred
    found = invert(model.symmetry.nearest(invert(found)[None], invert(wanted))[0])
    return {
        "add_s": add_s(model.points, estimated, true),
        "position": float(np.linalg.norm(found[:3, 3] - wanted[:3, 3])),
        "rotation": rotation_angle(found, wanted),
    }


def _spread(errors: list[dict[str, float]]) -> dict[str, dict[str, float]]:
    columns = {key: [each[key] for each in errors] for key in (errors[0] if errors else ())}
    return {
        key: {"median": float(np.median(values)), "p95": float(np.percentile(values, 95))}
        for key, values in columns.items()
    }


def _reliability(claims: list[tuple[float, bool]]) -> list[dict[str, float]]:
    """Return the mean claimed probability and the share that was right, in equal bins."""
    bins = defaultdict(list)
    for claim in claims:
        bins[min(int(claim[0] * BINS), BINS - 1)].append(claim)
    means = [(len(each), *np.mean(each, axis=0).tolist()) for _, each in sorted(bins.items())]
    return [dict(zip(("count", "probability", "accuracy"), row, strict=True)) for row in means]


def _confusion(trials: Sequence[Trial]) -> dict[str, dict[str, int]]:
    """Return how often each true name got each answer."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for trial in trials:
        answer = MISSED if trial.result is None else trial.result.label or UNKNOWN
        counts[trial.truth.name if trial.truth else NOTHING][answer] += 1
    return {name: dict(answers) for name, answers in sorted(counts.items())}
