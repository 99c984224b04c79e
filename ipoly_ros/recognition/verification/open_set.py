"""The probability of "none of these", from the odds that each view gives.

A stranger is of one of two kinds. Most differ from the model from every side. A near miss differs
in one place, which a view may or may not show. The true object's views are now and then corrupt,
and all share the errors of the sensor and of the model, so that they are not independent.
"""

from __future__ import annotations

import math

import numpy as np

from ipoly_ros.recognition.registration.dense import least_scale
from ipoly_ros.recognition.verification.fit import Fit
from ipoly_ros.recognition.verification.residual_image import (
    BESIDE,
    BLANK,
    SEEN_THROUGH,
    UNEXPLAINED,
)

PRIOR = np.log(0.15 / 0.85)
"""The log-odds of a stranger among the views that the network was fitted to."""

NEAR_MISS = 0.004
"""The prior odds of a near miss."""

SHOWN = 0.3
"""The share of views that show where a near miss differs."""

SHARED = 0.4
"""The correlation between the errors of two views' log-odds."""

CORRUPT = (5.0, 14.0)
"""The most log-likelihood that one view of several holds against a model, if its sensor smears
edges and if it does not: beyond that, it is more likely a corrupt view of the true object."""


FLAWLESS = -1.0
"""A view that contradicts nothing may show too little to be sure, but is no sign of a stranger."""

SHORT_ALL_ROUND = 0.22
"""A cut-out that ends short of the model along this share of its outline is as likely to be the
model's next smaller size. A shadow takes less of the outline, a narrow view more of the area."""


def is_sharp(fit: Fit) -> float:
    """Return how sharp the sensor is. A stranger's residuals look like blur; its noise does not."""
    noise = fit.seen.noise
    return 1.0 if noise.white and not (noise.smooth or noise.rounding) else fit.sharpness


def view_odds(fit: Fit) -> float:
    """Return one view's log-odds of a stranger: the network's, and those of two kinds of near
    miss that are too rare among its examples for it to be sure of them."""
    squares, seen, odds = fit.squares, fit.seen, fit.odds
    is_noise = fit.registration.scale < 1.5 * least_scale(seen)
    if is_noise and not squares[[SEEN_THROUGH, UNEXPLAINED, BESIDE], 1].any():
        odds = min(odds, FLAWLESS)
    patches = squares[[SEEN_THROUGH, UNEXPLAINED], 2].sum()
    if patches and fit.model.exact and fit.sharpness > 0.9:
        odds = np.logaddexp(odds, math.log(NEAR_MISS) + 2 * math.log1p(patches))
    is_cut_out = seen.measured_around < 0.02 and is_sharp(fit) == 1.0
    if is_cut_out and 0 < squares[BLANK, 2] < 0.5 * seen.area:
        odds = np.logaddexp(odds, 6 * math.log(_outline_on_blank(fit) / SHORT_ALL_ROUND + 1e-9))
    return float(odds)


def _outline_on_blank(fit: Fit) -> float:
    """Return the share of the object's outline beyond which a face of the model gave no return."""
    own, blank, outline, short = fit.seen.own[fit.image.window], fit.kinds == BLANK, 1, 0
    for axis, shift in ((0, 1), (0, -1), (1, 1), (1, -1)):
        beyond = np.roll(own, shift, axis) & ~own
        outline += int(np.count_nonzero(beyond))
        short += int(np.count_nonzero(beyond & blank))
    return short / outline


def unknown_probability(odds: np.ndarray, sharpness: np.ndarray, weights: np.ndarray) -> float:
    """Return the probability, from each view's log-odds, its sensor's sharpness and its weight."""
    if len(odds) == 1:
        return float(0.5 + 0.5 * np.tanh(odds[0] / 2))
    most = np.interp(sharpness, (0.0, 1.0), CORRUPT)
    ratios = np.clip(odds - PRIOR, -CORRUPT[0], most)
    unlike = PRIOR + weights @ ratios / (1.0 + SHARED * (weights.sum() - 1.0))
    doubted = np.where(ratios > 0, ratios * sharpness, ratios)
    near_miss = np.log(NEAR_MISS) + weights @ np.log(1.0 - SHOWN + SHOWN * np.exp(doubted))
    return float(0.5 + 0.5 * np.tanh(np.logaddexp(unlike, near_miss) / 2))
