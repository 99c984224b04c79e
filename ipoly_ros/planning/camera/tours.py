"""Looking ahead: the cheapest few views that are expected to meet the stop rule together."""

from __future__ import annotations

import math

import numpy as np

from ipoly_ros.geometry.sensor import distances_between
from ipoly_ros.kernels import kernel, step
from ipoly_ros.planning.camera.prediction import WORTH_A_VIEW, Prediction
from ipoly_ros.planning.settings import PlanningSettings

SEARCHES = ((1, 4000, 4), (2, 100, 2), (3, 40, 2))
"""The views in a tour, the most poses among which it is sought, and how often."""
FIRST_AIM, AIM = 0.45, 0.6
"""The shares of the variance limit that the rough and the full forecast of a tour should reach."""
ENOUGH_OF_IDENTITY = 0.5
"""A tour must test the rivals this well, as a share of the best view's squared gain."""
FALL = 0.45
"""Near the limit, this share of the present variance stands in for it: small steps often fail."""
NO_VIEW = -1


def plan_tour(
    prediction: Prediction, here: np.ndarray, limit: float, settings: PlanningSettings
) -> np.ndarray:
    """Return the poses, in order, of the cheapest way to a variance (m²); none if it is far off.

    Tours are sought by a rough forecast, which sums the views' terms. The cheapest is then
    forecast in full. That corrects the aim of the next search, and prices the risk of falling
    short.
    """
    added, tests = _terms(prediction)
    variances = prediction.variances[: prediction.added.shape[1]]
    further_view = settings.view_cost + 0.75 * prediction.sensor.distance
    limit = min(limit, FALL * variances[0])
    best, least = np.empty(0, int), np.inf
    for views, most, attempts in SEARCHES:
        some = np.arange(0, len(added), math.ceil(len(added) / most) | 1)
        poses, own, aim = prediction.poses[some], added[some], FIRST_AIM * limit
        travel = distances_between(np.concatenate([here, poses]) if views > 1 else here, poses)
        costs = np.where(travel > settings.max_step, np.inf, travel + settings.view_cost)
        for _ in range(attempts):
            needed = np.append(tests, variances / aim - 1.0)
            tour, cost = cheapest_tour(own, needed, costs, views, least)
            if not len(tour):
                aim *= 1.5
                continue
            left = prediction.variance_after(some[tour]) / limit
            cost += further_view * _further_views(left)
            if cost < least:
                best, least = some[tour], cost
            if abs(left - AIM) < 0.1:
                break
            aim *= (AIM / left) ** 0.8
    return best


def _further_views(left: float) -> float:
    """Return the views to expect after a tour whose forecast is this multiple of the limit."""
    return math.log1p((left / 0.9) ** 6) / 2


def _terms(prediction: Prediction) -> tuple[np.ndarray, list[float]]:
    """Return each pose's term. With rivals it has a new first direction, and what that needs."""
    if prediction.identity.max() <= WORTH_A_VIEW:
        return prediction.added, []
    added = np.pad(prediction.added, ((0, 0), (1, 0), (1, 0)))
    added[:, 0, 0] = (prediction.identity / prediction.identity.max()) ** 2
    return added, [ENOUGH_OF_IDENTITY]


def cheapest_tour(
    added: np.ndarray, needed: np.ndarray, costs: np.ndarray, views: int, bound: float
) -> tuple[np.ndarray, float]:
    """Return the poses of the cheapest tour that is enough, and its cost; or none, and `bound`.

    A tour is enough if its views' terms, less the diagonal matrix of `needed`, are positive
    definite.

    Args:
        added: The term (n, k, k) that each pose adds.
        needed: What is lacking in each of the k directions, the most first.
        costs: Of going to each pose and looking: from here, then from each pose (1 + n, n).
        views: One, two or three.
        bound: Only a tour that costs less is wanted.
    """
    *tour, cost = _search(np.ascontiguousarray(added), needed, costs, views, bound)
    return np.array([view for view in tour if view != NO_VIEW], int), cost


@step
def _sum(added: np.ndarray, tour: tuple, row: int, column: int) -> float:
    first, second, third = tour
    total = added[first, row, column] + (second != NO_VIEW) * added[second, row, column]
    return total + (third != NO_VIEW) * added[third, row, column]


@step
def _is_enough(added: np.ndarray, needed: np.ndarray, tour: tuple, factor: np.ndarray) -> bool:
    """Try the diagonal, and then Cholesky's factorisation row by row; most tours fail early."""
    for row in range(len(needed)):
        if _sum(added, tour, row, row) <= needed[row]:
            return False
    for row in range(len(needed)):
        for column in range(row + 1):
            value = _sum(added, tour, row, column)
            for k in range(column):
                value -= factor[row, k] * factor[column, k]
            if column < row:
                factor[row, column] = value * factor[column, column]
            elif value > needed[row]:
                factor[row, row] = 1.0 / math.sqrt(value - needed[row])
            else:
                return False
    return True


@kernel
def _search(
    added: np.ndarray, needed: np.ndarray, costs: np.ndarray, views: int, least: float
) -> tuple[int, int, int, float]:
    count, factor = len(added), np.empty((len(needed), len(needed)))
    best = (NO_VIEW, NO_VIEW, NO_VIEW)
    for first in range(count):
        for second in range(count) if views > 1 else range(NO_VIEW, 0):
            so_far = costs[0, first] + (costs[1 + first, second] if views > 1 else 0.0)
            if so_far >= least or second == first:
                continue
            for third in range(count) if views > 2 else range(NO_VIEW, 0):
                cost = so_far + (costs[1 + second, third] if views > 2 else 0.0)
                repeats = views > 2 and third in (first, second)
                tour = (first, second, third)
                if cost < least and not repeats and _is_enough(added, needed, tour, factor):
                    best, least = tour, cost
    return best[0], best[1], best[2], least
