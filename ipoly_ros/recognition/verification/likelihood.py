"""From the statistics of a fit to probabilities.

Residuals of neighbouring points are not independent, and nobody knows the shapes of all the
objects outside a library. So how much a point counts, and how well a stranger tends to fit, are
fitted to simulated views by `python -m benchmarks.calibrate`. The constants here are its output.
"""

from __future__ import annotations

import numpy as np

from ipoly_ros.recognition.observation.observation import Observation
from ipoly_ros.recognition.registration.hypotheses import PoseHypotheses
from ipoly_ros.recognition.registration.icp import HIDDEN, LEAST, MISFIT, SCALE, VIOLATED

RIVAL_WEIGHTS = np.array([42.49, -1.23, 0.92, -1.43, 1.4, 0.68, 1.56, 1.66])
"""The number of points that count as independent; its logarithm's slopes by the shared share of
the noise, the number of points and the best fit's excess scale; then the weights of the area in
free space, of any missing area, and of all unseen area; and that of the odds of a stranger."""

NOMINAL_POINTS = 40.0
"""The search compares fits of unequal effort, and so counts fewer points than the belief does."""

INSIGNIFICANT = 2.0
"""Differences in cost below this come as often from the models' own errors as from the object."""

TWIN_INSIGNIFICANT = 6.0
"""The same between look-alikes, whose models differ by no more than their errors."""

CORRUPT = 20.0
"""Beyond this cost, a view is as likely to be corrupt as to refute a hypothesis."""

SHARED_POINTS = 25.0
"""How many independent points the errors that neighbours share are worth, for the pose."""

RANGE_ERROR = 0.003
"""A sensor whose pixels share errors also misjudges every range by about this share."""

CLEARLY = 3.0
"""Log-odds that settle a question."""

REFUTED = 3 * CLEARLY
"""The most that one view adds to the log-odds of a stranger."""


def costs(
    statistics: np.ndarray,
    observation: Observation,
    points: float = NOMINAL_POINTS,
    weights: np.ndarray = RIVAL_WEIGHTS,
) -> np.ndarray:
    """Return each fit's negative log-likelihood, if the view holds this many independent points.

    A model that needs surface where nothing was measured pays a little, and a bounded amount:
    that is no evidence against it, but a rival whose outline coincides with the data's gains.
    """
    violated, missing, hidden = areas(statistics, observation)
    misfit = statistics[:, MISFIT] + np.log(statistics[:, LEAST] / observation.noise.scale)
    unseen = weights[5] * missing / (missing + 0.1) + weights[6] * np.log1p(missing + hidden)
    return points * (misfit + weights[4] * np.log1p(violated)) + unseen


def relative_costs(
    fits: PoseHypotheses, observation: Observation, weights: np.ndarray = RIVAL_WEIGHTS
) -> np.ndarray:
    """Return how much more each fit costs than the view's best one, as the belief counts it."""
    excess_scale = np.min(fits.statistics[:, SCALE] / fits.statistics[:, LEAST])
    slopes = (
        observation.noise.shared_share,
        np.log(len(observation.points) / 600),
        np.log(excess_scale),
    )
    points = weights[0] * np.exp(weights[1:4] @ slopes)
    relative = costs(fits.statistics, observation, points, weights)
    relative += weights[7] * np.minimum(fits.odds, REFUTED)
    relative = _discounted(relative - relative.min(), INSIGNIFICANT)
    return np.minimum(relative, CORRUPT) + np.log1p(np.maximum(relative - CORRUPT, 0.0))


def object_probabilities(
    object_costs: np.ndarray, view_costs: np.ndarray, twins: np.ndarray
) -> np.ndarray:
    """Return each object's probability, given that it is one of them. The best comes first.

    A model's own error favours the same twin in every view, and so must not add up to certainty.
    """
    relative = object_costs - object_costs[0]
    insignificant = TWIN_INSIGNIFICANT * twins + 1e-9
    if view_costs.shape[1] > 1:
        apart = np.abs(view_costs - view_costs[0])
        insignificant += (
            np.minimum(apart, np.exp(1.0 - apart / INSIGNIFICANT)).clip(max=1.0).sum(axis=1)
        )
    chances = np.exp(-_discounted(relative, insignificant))
    return chances / chances.sum()


def _discounted(differences: np.ndarray, insignificant: float | np.ndarray) -> np.ndarray:
    return differences * (0.1 + 0.9 * differences**2 / (differences**2 + insignificant**2))


def unknown_probability(odds: np.ndarray, weights: np.ndarray) -> float:
    """Return the probability of "none of these", from the best hypothesis's odds in each view.

    A stranger may match a model from several sides. So the worst view counts in full, up to the
    chance that it is corrupt, and each of the others only up to a bound.
    """
    if len(odds) == 1:
        return float(0.5 + 0.5 * np.tanh(odds[0] / 2))
    worst = np.argmax(odds)
    counted = weights * np.clip(odds, -CLEARLY, REFUTED)
    counted[worst] = weights[worst] * min(odds[worst], REFUTED)
    return float(0.5 + 0.5 * np.tanh(counted.sum() / 2))


def pose_information(fits: PoseHypotheses, observation: Observation) -> np.ndarray:
    """Return what the whole view says about each fit's pose.

    Averaging removes only the independent part of the residuals. The rest, from the sensor or from
    the model, counts as a few points, and may shift the whole view, along the rays above all.
    """
    scale = fits.statistics[:, SCALE, None, None]
    independent = (0.7 * observation.noise.independent / scale) ** 2
    variance = independent / len(observation.points) + (1.0 - independent) / SHARED_POINTS
    information = fits.information * 0.6 / variance
    shared = (1.0 - independent) * scale**2
    in_range = observation.noise.shared_share * (RANGE_ERROR * observation.sight.distance) ** 2
    rays, shift = fits.poses[:, :3, 2:3], np.zeros_like(information)
    shift[:, 3:, 3:] = 0.1 * shared * np.eye(3) + (shared + in_range) * rays @ rays.swapaxes(1, 2)
    return np.linalg.solve(np.eye(6) + information @ shift, information)


def areas(statistics: np.ndarray, observation: Observation) -> np.ndarray:
    """Return the violated, missing and hidden areas (3, n), as multiples of the area seen."""
    return statistics[:, VIOLATED : HIDDEN + 1].T / observation.area
