"""The criteria of `planning.planner`: each scores every candidate pose."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ipoly_ros.geometry.sensor import distances_between
from ipoly_ros.planning.camera.prediction import WORTH_A_VIEW, Prediction
from ipoly_ros.planning.camera.tours import plan_tour
from ipoly_ros.planning.gains import variance_gains, volume_gains
from ipoly_ros.planning.settings import PlanningSettings, StopSettings
from ipoly_ros.planning.stop import shape_is_known

_CRITERIA = {"volume": volume_gains, "variance": variance_gains}


def score(
    predictions: Sequence[Prediction],
    path: np.ndarray,
    settings: PlanningSettings,
    stop: StopSettings,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return a gain for each pose, for the objects that are still open and the path so far."""
    poses = predictions[0].poses
    if settings.planner == "random":
        return rng.random(len(poses))
    if settings.planner == "farthest":
        return distances_between(poses, path).min(axis=1)
    if settings.planner == "det":
        return np.sum([prediction.det_gains for prediction in predictions], axis=0)
    if settings.planner == "identity":
        return np.sum([_identity(prediction) for prediction in predictions], axis=0)
    if settings.planner == "auto":
        return _auto(predictions, path[-1:], settings, stop)
    criterion = _CRITERIA[settings.planner]
    return np.sum([criterion(o.track.posterior, o.unseen, o.quality) for o in predictions], axis=0)


def _identity(prediction: Prediction) -> np.ndarray:
    """Test the rivals; with none in sight, look at as much new surface as possible."""
    if prediction.identity.max() > WORTH_A_VIEW:
        return prediction.identity + 0.1 * prediction.coverage
    return prediction.coverage


def _auto(
    predictions: Sequence[Prediction],
    here: np.ndarray,
    settings: PlanningSettings,
    stop: StopSettings,
) -> np.ndarray:
    """Rank by progress for the cost, but put first the start of the cheapest way to finish."""
    costs = distances_between(predictions[0].poses, here)[:, 0] + settings.view_cost
    rates = np.sum([_progress(prediction, stop) for prediction in predictions], axis=0) / costs
    rates /= max(rates.max(), 1e-12)
    limit = stop.variance_limit(predictions[0].scale)
    if len(predictions) == 1 and _can_look_ahead(predictions[0], stop.rule, limit):
        for start in plan_tour(predictions[0], here, limit, settings)[:1]:
            rates *= 0.95
            rates[start] = 1.0
    return rates


def _can_look_ahead(prediction: Prediction, rule: str, limit: float) -> bool:
    """A tour aims at the variance limit. It needs a model: a guessed surface forecasts too ill."""
    by_variance = rule in ("both", "variance") and 0 < limit <= prediction.variances[0]
    return by_variance and prediction.track.belief.result.label is not None


def _progress(prediction: Prediction, stop: StopSettings) -> np.ndarray:
    """Return how far each pose would take one object, with 1 for the best pose."""
    parts = []
    needs_shape = not shape_is_known(prediction.variances, prediction.scale, stop)
    if needs_shape:
        parts.append(prediction.det_gains)
    if not needs_shape or prediction.identity.max() > WORTH_A_VIEW:
        # Half a look at a small feature settles nothing, so only the best looks count.
        parts.append(_identity(prediction) ** 2)
    return np.mean([gains / max(gains.max(), 1e-12) for gains in parts], axis=0) ** 2
