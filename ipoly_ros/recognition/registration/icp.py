"""Maximising the likelihood of a view over pose (eq. 8), by robust Gauss-Newton steps."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ipoly_ros.geometry.solve import normal_equations, solve_in_place
from ipoly_ros.geometry.vectors import dot, float32
from ipoly_ros.kernels import kernel, step
from ipoly_ros.recognition.models.surface import AREA, Surface
from ipoly_ros.recognition.registration.residuals import (
    DATA_WEIGHT,
    MOST_POINTS,
    MOST_SAMPLES,
    ONE,
    RESIDUAL,
    TABLE,
    WEIGHT,
    ZERO,
    apply_motion,
    free_space_residuals,
    load,
    raise_buried,
    surface_residuals,
)

MISFIT, SCALE, LEAST, OUTLIERS, VIOLATED, MISSING, HIDDEN = range(STATISTICS := 7)
"""Columns of the statistics of a fit. The first is the mean negative log-likelihood of a point,
less that of a perfect fit. Then come the residuals' scale and its least value in metres,
the share of points that
the model does not explain, and the three areas of `free_space_residuals`."""

OUTLIER_SHARE = 0.02
"""The prior share of points that belong to something else."""

FINAL_FLOOR = 0.02
"""In the last alignment, a point at which the density has fallen to this share pulls half."""

STUDENT_PEAK = 0.3676
"""The density at 0 of Student's t with 3 degrees of freedom, which models a residual."""


class IcpLevel(NamedTuple):
    """How many points, surfels and steps to spend on a pose, whether look-ups are exact,
    and whether every surfel is tested against the view at the end."""

    points: int
    samples: int
    steps: int
    exact: bool
    final: bool = False


NO_SIGHT = (
    np.zeros((1, 1, 3), np.float32),
    np.ones(3),
    0.0,
    np.zeros(4),
    0.0,
    np.zeros((1, 1, 2), np.float32),
)
"""For points that no one sensor saw: there is no free space, and no side that must face it."""


@step
def _rescale(table: np.ndarray, count: int, scale: float, radius: float) -> tuple[float, float]:
    """Take one EM step on the residuals' scale. Also return the share of strays."""
    spread = float32(1.0 / (3.0 * scale * scale))
    floor = float32(OUTLIER_SHARE * scale / (radius * STUDENT_PEAK))
    squares = explained = belonging = ZERO
    for i in range(count):
        square = (table[RESIDUAL, i] * table[DATA_WEIGHT, i]) ** 2
        near = ONE / (ONE + square * spread)
        belongs = near * near / (near * near + floor)
        squares += belongs * near * square
        explained += belongs * near
        belonging += belongs
    return math.sqrt(squares / (explained + 1e-9)), 1.0 - belonging / count


@step
def _misfit(table: np.ndarray, count: int, scale: float, least: float, radius: float) -> float:
    spread, peak = float32(1.0 / (3.0 * scale * scale)), float32(least / scale)
    floor = float32(OUTLIER_SHARE * least / (radius * STUDENT_PEAK))
    for i in range(count):
        near = ONE / (ONE + (table[RESIDUAL, i] * table[DATA_WEIGHT, i]) ** 2 * spread)
        table[WEIGHT, i] = near * near * peak + floor
    total, product = 0.0, 1.0
    for i in range(count):
        product *= table[WEIGHT, i]
        if product < 1e-200:
            total, product = total - math.log(product), 1.0
    return (total - math.log(product)) / count


@step
def _weigh(
    table: np.ndarray, count: int, end: int, scale: float, soft: float, floor: float
) -> None:
    """Scale each residual and its derivatives by the root of its robust weight.

    With a `floor` under the density, strays pull not at all, where otherwise they pull a little.
    """
    spread = float32(1.0 / (3.0 * scale * scale))
    for i in range(count):
        square = (table[RESIDUAL, i] * table[DATA_WEIGHT, i]) ** 2
        growth = ONE + square * spread
        growth *= ONE + float32(floor) * growth * growth
        table[WEIGHT, i] = table[DATA_WEIGHT, i] / math.sqrt(growth)
    for i in range(count, end):
        table[WEIGHT, i] = 2.0 * scale / math.sqrt(soft**2 + table[RESIDUAL, i] ** 2)
    for i in range(end):
        for line in range(WEIGHT):
            table[line, i] *= table[WEIGHT, i]


@step
def _descend(system: np.ndarray, pose: np.ndarray, damping: float, radius: float) -> float:
    """Take a damped step, and return roughly how far it moved the data."""
    for axis in range(3):
        system[axis, axis] += damping * radius * radius
        system[axis + 3, axis + 3] += damping
    solve_in_place(system)
    turn = (-system[0, 6], -system[1, 6], -system[2, 6])
    shift = (-system[3, 6], -system[4, 6], -system[5, 6])
    apply_motion(pose, turn, shift)
    return math.sqrt(dot(turn, turn) * radius * radius + dot(shift, shift))


@kernel
def align(
    arrays: tuple,
    points: np.ndarray,
    sight: tuple,
    poses: np.ndarray,
    level: tuple,
    least: float,
    radius: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Refine poses from the data to the model, in place.

    Args:
        arrays: The model's `Surface`, as a plain tuple.
        points: Position and weight of the data's points.
        sight: The view's `FreeSpace`, as a plain tuple.
        poses: Where to start (n, 4, 4).
        level: An `IcpLevel`, as a plain tuple.
        least: The least scale of the residuals, in metres.
        radius: The data's radius.

    Returns:
        For each pose: its statistics, and the mean information (6, 6) that a point gives on it.
    """
    surface = Surface(*arrays)
    count, samples, steps, exact, final = level
    count = min(count, len(points), MOST_POINTS)
    samples = min(samples, len(surface.surfels), MOST_SAMPLES) if sight[2] > 0 else 0
    table, system = np.empty(TABLE, np.float32), np.empty((7, 7))
    nearest, chosen = np.empty(count, np.uint16), np.empty(samples + 1, np.uint16)
    load(table, points[:count], surface.surfels[:samples])
    statistics, information = np.zeros((len(poses), STATISTICS)), np.zeros((len(poses), 6, 6))
    cell, area = sight[1][2] * sight[2], surface.measures[AREA]
    for k in range(len(poses)):
        pose, scale, remaining = poses[k], 3.0 * least if exact else 0.15 * radius, steps
        violated = missing = hidden = outliers = 0.0
        while True:
            surface_residuals(surface, table, nearest, pose, sight[2], exact)
            for _ in range(2 if remaining else 4):
                scale, outliers = _rescale(table, count, scale, radius)
                scale = max(scale, least)
            end = count
            if samples and (exact or not remaining):
                end, violated, missing, hidden = free_space_residuals(
                    table, samples, chosen, sight, pose, min(scale, 2.0 * least), count
                )
            if not remaining:
                if final:
                    raise_buried(table, count, surface.surfels, sight, pose, 4.0 * scale)
                statistics[k, MISFIT] = _misfit(table, count, scale, least, radius)
            if remaining or exact:
                width, floor = scale * (1.5 if remaining else 1.0), FINAL_FLOOR if final else 0.0
                _weigh(table, count, end, width, cell + 2.0 * scale, floor)
                normal_equations(table, end, system)
            if not remaining:
                break
            travel = _descend(system, pose, (3e-4 if exact else 3e-3) * count, radius)
            remaining = 0 if travel < 0.3 * scale else remaining - 1
        values = (scale, least, outliers, violated * area, missing * area, hidden * area)
        for column, value in enumerate(values):
            statistics[k, SCALE + column] = value
        for i in range(6 if exact else 0):
            for j in range(6):
                information[k, i, j] = system[i, j] / (scale * scale * count)
    return statistics, information
