"""Aligning proposals with a view, at three levels of effort, and scoring them."""

from __future__ import annotations

import math

import numpy as np

from ipoly_ros.recognition.models.library import Library
from ipoly_ros.recognition.models.surface import SPACING
from ipoly_ros.recognition.observation.observation import Observation
from ipoly_ros.recognition.proposals.index import Seeds
from ipoly_ros.recognition.registration.hypotheses import PoseHypotheses
from ipoly_ros.recognition.registration.icp import SCALE, STATISTICS, IcpLevel, align
from ipoly_ros.recognition.verification import likelihood, open_set
from ipoly_ros.recognition.verification.outline import OUTLINE_MARKS, outline_marks
from ipoly_ros.recognition.verification.residual_statistics import TEXTURE_MARKS, texture_marks

ROUGH = IcpLevel(points=32, samples=32, steps=4, exact=False)
CLOSE = IcpLevel(points=112, samples=128, steps=5, exact=True)
FINE = IcpLevel(points=1000, samples=640, steps=5, exact=True, final=True)


def fit(
    library: Library, observation: Observation, seeds: Seeds | PoseHypotheses, level: IcpLevel
) -> PoseHypotheses:
    """Align each seed with the view, and score it. The rows keep their order.

    Only a final effort can clear a fit of the suspicion that the view is of a stranger.
    """
    fits, features = examine(library, observation, seeds, level)
    if features is not None:
        fits.odds[:] = open_set.log_odds(features, observation)
    return fits


def examine(
    library: Library, observation: Observation, seeds: Seeds | PoseHypotheses, level: IcpLevel
) -> tuple[PoseHypotheses, np.ndarray | None]:
    """Align each seed. With a final effort, also return what `open_set` judges each fit by."""
    order = np.argsort(seeds.model_ids, kind="stable")
    model_ids, poses, count = seeds.model_ids[order], seeds.poses[order], len(order)
    statistics, information = np.empty((count, STATISTICS)), np.empty((count, 6, 6))
    outlines, textures = np.empty((count, OUTLINE_MARKS)), np.empty((count, TEXTURE_MARKS))
    points, sight, least = observation.points, tuple(observation.sight), observation.noise.scale
    if not level.exact:
        least = max(least, 0.015 * observation.radius)
    starts = [0, *(np.flatnonzero(model_ids[1:] != model_ids[:-1]) + 1).tolist(), count]
    for rows in map(slice, starts, starts[1:] if count else []):
        model = library.models[model_ids[rows.start]]
        surface, floor = model.surface, math.hypot(least, model.tolerance)
        statistics[rows], information[rows], residuals = align(
            tuple(surface), points, sight, poses[rows], tuple(level), floor, observation.radius
        )
        if level.final:
            spacing, scales = surface.measures[SPACING], statistics[rows, SCALE].copy()
            outlines[rows] = outline_marks(
                surface.surfels, spacing, points, sight, poses[rows], floor, residuals
            )
            textures[rows] = texture_marks(points, sight, residuals, scales, floor)
    costs, odds = likelihood.costs(statistics, observation), np.full(count, likelihood.REFUTED)
    fits, back = (
        PoseHypotheses(model_ids, poses, statistics, information, costs, odds),
        np.argsort(order),
    )
    if not level.final:
        return fits[back], None
    return fits[back], open_set.features(fits, outlines, textures, observation)[back]
