"""Aligning proposals with a view, at three levels of effort, and scoring them."""

from __future__ import annotations

import math

import numpy as np

from ipoly_ros.recognition import likelihood, stranger
from ipoly_ros.recognition.alignment import SCALE, STATISTICS, Effort, align
from ipoly_ros.recognition.evidence import Evidence
from ipoly_ros.recognition.fits import Fits
from ipoly_ros.recognition.index import Seeds
from ipoly_ros.recognition.library import Library
from ipoly_ros.recognition.outline import OUTLINE_MARKS, outline_marks
from ipoly_ros.recognition.surface import SPACING
from ipoly_ros.recognition.texture import TEXTURE_MARKS, texture_marks

ROUGH = Effort(points=32, samples=32, steps=4, exact=False)
CLOSE = Effort(points=112, samples=128, steps=5, exact=True)
FINE = Effort(points=1000, samples=640, steps=5, exact=True, final=True)


def fit(library: Library, evidence: Evidence, seeds: Seeds | Fits, effort: Effort) -> Fits:
    """Align each seed with the view, and score it. The rows keep their order.

    Only a final effort can clear a fit of the suspicion that the view is of a stranger.
    """
    fits, features = examine(library, evidence, seeds, effort)
    if features is not None:
        fits.odds[:] = stranger.log_odds(features, evidence)
    return fits


def examine(
    library: Library, evidence: Evidence, seeds: Seeds | Fits, effort: Effort
) -> tuple[Fits, np.ndarray | None]:
    """Align each seed. With a final effort, also return what `stranger` judges each fit by."""
    order = np.argsort(seeds.owners, kind="stable")
    owners, poses, count = seeds.owners[order], seeds.poses[order], len(order)
    statistics, information = np.empty((count, STATISTICS)), np.empty((count, 6, 6))
    outlines, textures = np.empty((count, OUTLINE_MARKS)), np.empty((count, TEXTURE_MARKS))
    points, sight, least = evidence.points, tuple(evidence.sight), evidence.noise.scale
    if not effort.exact:
        least = max(least, 0.015 * evidence.radius)
    starts = [0, *(np.flatnonzero(owners[1:] != owners[:-1]) + 1).tolist(), count]
    for rows in map(slice, starts, starts[1:] if count else []):
        model = library.models[owners[rows.start]]
        surface, floor = model.surface, math.hypot(least, model.tolerance)
        statistics[rows], information[rows], residuals = align(
            tuple(surface), points, sight, poses[rows], tuple(effort), floor, evidence.radius
        )
        if effort.final:
            spacing, scales = surface.measures[SPACING], statistics[rows, SCALE].copy()
            outlines[rows] = outline_marks(
                surface.surfels, spacing, points, sight, poses[rows], floor, residuals
            )
            textures[rows] = texture_marks(points, sight, residuals, scales, floor)
    costs, odds = likelihood.costs(statistics, evidence), np.full(count, likelihood.REFUTED)
    fits, back = Fits(owners, poses, statistics, information, costs, odds), np.argsort(order)
    if not effort.final:
        return fits[back], None
    return fits[back], stranger.features(fits, outlines, textures, evidence)[back]
