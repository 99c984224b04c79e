"""From matches to a belief over the contours and "none of these"."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from ipoly_ros.recognition.contours.alignment import Match, Query, pose_covariance
from ipoly_ros.recognition.result import Candidate, Result, State

INDEPENDENT_MISFITS = 8
"""Misfit is smooth along a curve, so it counts as a few measurements, however many points."""

LEAST_COVERAGE = 0.3

USUAL_STRETCH = math.log(2.0)
"""The standard deviation of a stretch's logarithm: that of a flat part at a slant of 60°."""

SLENDER = 0.4
"""A curve is slender if its `Match.aspect` is less than this."""


def log_prior(match: Match, matching: str) -> float:
    """Return the cost of a stretch and of what is missing, far higher at a free scale."""
    stretch = math.log(np.linalg.cond(match.pose[:2, :2])) / USUAL_STRETCH
    missing = 1 - match.coverage
    cost = 4 * math.tanh(3 * missing) + (3 if matching == "rigid" else 14) * missing
    return -cost - stretch**2 / 2 - 40 * max(LEAST_COVERAGE - match.coverage, 0)


def log_odds(match: Match, matching: str, tolerance: float) -> float:
    """Return the log odds of a match against "none of these".

    An affine map can squash any shape onto a slender curve, to within a small share of its length.
    So there the misfit is held against its width.
    """
    width = min(match.aspect / SLENDER, 1.0) if matching == "affine" else 1.0
    misfit = math.sqrt((match.misfit**2 + 0.1 * match.scatter**2) / width**2 + 0.0015**2)
    return INDEPENDENT_MISFITS * math.log(tolerance / misfit) + 2 + log_prior(match, matching)


def weigh(
    matches: list[Match],
    query: Query,
    confidence: float,
    tolerance: float,
    label_of: Callable[[str], str] = str,
) -> Result:
    """Return the belief. A label is as probable as its best model at its best pose.

    It shares that probability among the poses of that model.
    """
    scores = np.array([log_odds(match, query.matching, tolerance) for match in matches])
    top = max(scores.max(), 0.0)
    groups: dict[str, list[tuple[Match, float]]] = {}
    for index in np.argsort(-scores):
        match = matches[index]
        group = groups.setdefault(label_of(match.model.name), [])
        if not group or group[0][0].model is match.model:
            group.append((match, math.exp(max(scores[index] - top, -600))))
    total = math.exp(-top) + sum(group[0][1] for group in groups.values())
    candidates, hypotheses = [], []
    for label, group in groups.items():
        probability, weights = group[0][1] / total, sum(weight for _, weight in group)
        candidates.append(Candidate(label, probability, query.to_input @ group[0][0].pose))
        hypotheses += [
            Candidate(label, probability * weight / weights, query.to_input @ match.pose)
            for match, weight in group
        ]
    hypotheses.sort(key=lambda hypothesis: -hypothesis.probability)
    state: State = "recognized" if hypotheses[0].probability >= confidence else "ambiguous"
    return Result(
        "unknown" if top == 0 else state,
        tuple(candidates),
        pose_covariance(matches[scores.argmax()], query),
        math.exp(-top) / total,
        tuple(hypotheses),
    )
