"""The probability of "none of these", from the odds that each view gives.

A stranger is of one of two kinds. Most differ from the model from every side. A near miss differs
in one place, which a view may or may not show. The true object's views are now and then corrupt,
and all share the errors of the sensor and of the model, so that they are not independent.
"""

from __future__ import annotations

import numpy as np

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
