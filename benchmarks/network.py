"""Fitting the network of open-set rejection, with no negative weight on a fault."""

from __future__ import annotations

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.special import expit

from ipoly_ros.recognition.verification.fit import FAULTS
from ipoly_ros.recognition.verification.weights import Network

UNITS = 16
RIDGE = 20.0
"""The penalty on the squares of the inner weights, beside the sum of all samples' surprise."""

OUTER_RIDGE = 0.015 * RIDGE


def surprise(log_odds: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Return the negative log-probability given to each truth."""
    return np.logaddexp(0, log_odds) - truth * log_odds


def fitted_network(
    features: np.ndarray, truth: np.ndarray, shares: np.ndarray, seed: int
) -> Network:
    """Return the network that gives most probability to the truths, each weighed by its share."""
    mean, spread = features.mean(axis=0), features.std(axis=0) + 0.01
    inputs = np.c_[(features - mean) / spread, np.ones(len(features))]
    shape, shares = (inputs.shape[1], UNITS), shares / shares.mean()
    penalties = np.r_[np.full(len(mean) * UNITS, RIDGE), np.zeros(UNITS), [OUTER_RIDGE] * UNITS, 0]

    def split(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        return weights[: -UNITS - 1].reshape(shape), weights[-UNITS - 1 : -1], weights[-1]

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        inner, outer, bias = split(weights)
        hidden = np.tanh(inputs @ inner)
        odds = hidden @ outer + bias
        errors = shares * (expit(odds) - truth)
        by_inner = inputs.T @ (np.outer(errors, outer) * (1 - hidden**2))
        slopes = np.r_[by_inner.ravel(), errors @ hidden, errors.sum()] + 2 * penalties * weights
        return shares @ surprise(odds, truth) + penalties @ weights**2, slopes

    least = np.full(len(penalties), -np.inf)
    least[: FAULTS * UNITS] = least[-UNITS - 1 : -1] = 0.0
    start = np.random.default_rng(seed).normal(0, 0.1, len(least))
    start[-UNITS - 1 : -1] = 0.5
    bounds, options = Bounds(least, np.inf), {"maxiter": 400}
    best = minimize(loss, np.maximum(start, least), jac=True, bounds=bounds, options=options)
    inner, outer, bias = split(best.x)
    scaled = inner[:-1] / spread[:, None]
    return Network(-np.inf, np.inf, scaled, inner[-1] - mean @ scaled, outer, bias)
