"""Aligning proposals with a view, at three levels of effort, and scoring them."""

from __future__ import annotations

import math

import numpy as np

from ipoly_ros.recognition.models.library import Library
from ipoly_ros.recognition.observation.observation import Observation
from ipoly_ros.recognition.proposals.index import Seeds
from ipoly_ros.recognition.registration.hypotheses import PoseHypotheses
from ipoly_ros.recognition.registration.icp import (
    HIDDEN,
    LEAST,
    MISFIT,
    STATISTICS,
    VIOLATED,
    IcpLevel,
    align,
)

ROUGH = IcpLevel(points=32, samples=32, steps=4, exact=False)
CLOSE = IcpLevel(points=112, samples=128, steps=5, exact=True)
FINE = IcpLevel(points=400, samples=400, steps=5, exact=True, final=True)

NOMINAL_POINTS = 40.0
"""Costs are counted as if a view held this many independent points, so that levels compare."""

VIOLATION, ANY_MISSING, UNSEEN = 1.4, 0.7, 1.6
"""The weights of a model's area in free space, of any over blank pixels, and of all not seen."""


def fit(
    library: Library, observation: Observation, seeds: Seeds | PoseHypotheses, level: IcpLevel
) -> PoseHypotheses:
    """Align each seed with the view, and score it. The rows keep their order."""
    order = np.argsort(seeds.model_ids, kind="stable")
    model_ids, poses, count = seeds.model_ids[order], seeds.poses[order], len(order)
    statistics = np.empty((count, STATISTICS))
    points, sight, least = observation.points, tuple(observation.sight), observation.scale
    if not level.exact:
        least = max(least, 0.015 * observation.radius)
    starts = [0, *(np.flatnonzero(model_ids[1:] != model_ids[:-1]) + 1).tolist(), count]
    for rows in map(slice, starts, starts[1:] if count else []):
        model = library.models[model_ids[rows.start]]
        surface, floor = tuple(model.surface), math.hypot(least, model.tolerance)
        statistics[rows] = align(
            surface, points, sight, poses[rows], tuple(level), floor, observation.radius
        )[0]
    fits = PoseHypotheses(model_ids, poses, statistics, _costs(statistics, observation))
    return fits[np.argsort(order)]


def _costs(statistics: np.ndarray, observation: Observation) -> np.ndarray:
    """Return each fit's negative log-likelihood.

    A model that needs surface where nothing was measured pays a little, and a bounded amount:
    that is no evidence against it, but a rival whose outline coincides with the data's gains.
    """
    violated, missing, hidden = statistics[:, VIOLATED : HIDDEN + 1].T / observation.area
    misfit = statistics[:, MISFIT] + np.log(statistics[:, LEAST] / observation.scale)
    unseen = ANY_MISSING * missing / (missing + 0.1) + UNSEEN * np.log1p(missing + hidden)
    return NOMINAL_POINTS * (misfit + VIOLATION * np.log1p(violated)) + unseen
