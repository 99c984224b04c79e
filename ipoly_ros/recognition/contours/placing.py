"""Rough placings of a query on a contour: two far points of it are put on every two anchors.

A placing is a 3x3 matrix from the query's frame to the model's.
"""

from __future__ import annotations

import math

import numpy as np

from ipoly_ros.estimation.samples import whitening
from ipoly_ros.geometry.cells import farthest_first
from ipoly_ros.kernels import kernel, step
from ipoly_ros.recognition.contours.alignment import Query
from ipoly_ros.recognition.contours.model import ContourModel

PROBES = 32
KEPT = 6
"""Placings kept for each chord, one for each sector of the turn."""

CLIP = 0.09
"""No probe costs more than this distance, as a share of the chord."""

SHORTEST_CHORD = 0.45
"""When the scale is free, the query must span this share of the model."""


def spread_order(points: np.ndarray, count: int) -> np.ndarray:
    """Return `count` points, each the farthest from those before it."""
    outermost = np.linalg.norm(points - points.mean(axis=0), axis=1).argmax()
    rolled, columns = np.roll(points, -outermost, axis=0), np.zeros((3, len(points)), np.float32)
    columns[:2] = rolled.T
    return rolled[farthest_first(columns, count)]


def chord_frames(points: np.ndarray, matching: str) -> list[np.ndarray]:
    """Return maps of the query that take one of its long chords to (0, 0) - (1, 0).

    For affine matching they first make the query round.
    """
    shaping = whitening(points) if matching == "affine" else np.eye(2)
    return _chords(points, shaping, 3 if matching == "rigid" else 2)


def stretched_frames(points: np.ndarray, stretch: float) -> list[np.ndarray]:
    """Return more such maps for affine matching, since a missing part changes what is round."""
    axes = [(math.cos(turn), math.sin(turn)) for turn in np.arange(8) * np.pi / 8]
    shapings = [(np.eye(2) + stretch * np.outer(axis, axis)) @ whitening(points) for axis in axes]
    return [_chords(points, shaping, 1)[0] for shaping in shapings]


def rough_placings(
    model: ContourModel, probes: np.ndarray, frames: list[np.ndarray], query: Query
) -> tuple[np.ndarray, np.ndarray]:
    """Return placings (k, 3, 3) and their mean squared misfits in chords, best first."""
    rounding = whitening(model.points) if query.matching == "affine" else np.eye(2)
    quarter_turn = np.linalg.solve(rounding, np.array([[0.0, -1.0], [1.0, 0.0]]) @ rounding)
    cells = model.to_grid[0, 0]
    anchors = model.anchors * cells + model.to_grid[:2, 2]
    placings, costs = [], []
    for frame in frames:
        lengths = (SHORTEST_CHORD * model.size * cells, np.inf, 0.85 * model.size * cells)
        if query.matching == "rigid":
            chord, slack = query.size * cells / np.hypot(*frame[0, :2]), 0.025 * model.size * cells
            lengths = (max(chord - slack, chord / 2), chord + slack, 0.0)
        along_chord = probes @ frame[:2, :2].T + frame[:2, 2]
        found, cost = _best_pairs(anchors, quarter_turn, lengths, along_chord, model.grid[0])
        placings.append(np.linalg.solve(model.to_grid, found @ frame))
        costs.append(cost)
    cost = np.concatenate(costs)
    order = np.argsort(cost)[: np.isfinite(cost).sum()]
    return np.concatenate(placings)[order], cost[order]


def _chords(points: np.ndarray, shaping: np.ndarray, count: int) -> list[np.ndarray]:
    shaped = points @ shaping.T
    ends = spread_order(shaped, 2 * count)
    frames = []
    for start in ends[[0, 2, 3][:count]]:
        x, y = shaped[np.linalg.norm(shaped - start, axis=1).argmax()] - start
        turn = np.array([[x, y], [-y, x]]) / (x * x + y * y)
        frames.append(np.vstack([np.column_stack([turn @ shaping, -turn @ start]), (0, 0, 1)]))
    return frames


@step
def _misfit(probes: np.ndarray, placing: tuple, distances: np.ndarray, bound: float) -> float:
    """Return the mean squared distance of the placed probes, or infinity once it looks worse."""
    x, y, along_x, along_y, across_x, across_y = placing
    per_chord = 1.0 / (along_x * across_y - along_y * across_x)
    total = 0.0
    for i in range(len(probes)):
        row = x + probes[i, 0] * along_x + probes[i, 1] * across_x
        column = y + probes[i, 0] * along_y + probes[i, 1] * across_y
        cost = CLIP**2
        if 0.0 <= row < len(distances) and 0.0 <= column < len(distances):
            cost = min(cost, distances[int(row), int(column)] ** 2 * per_chord)
        total += cost
        if total > bound * min(i + 8, len(probes)):
            return np.inf
    return total / len(probes)


@kernel
def _best_pairs(
    anchors: np.ndarray,
    quarter_turn: np.ndarray,
    lengths: tuple,
    probes: np.ndarray,
    distances: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the best map from the chord's frame to the grid for each sector, and its misfit.

    `lengths` are the shortest and longest chord, and that below which one is handicapped.
    """
    placings, costs = np.zeros((KEPT, 3, 3)), np.full(KEPT, np.inf)
    bound = np.inf
    for first in range(len(anchors)):
        x, y = anchors[first, 0], anchors[first, 1]
        for second in range(len(anchors)):
            along_x, along_y = anchors[second, 0] - x, anchors[second, 1] - y
            if not lengths[0] ** 2 <= along_x**2 + along_y**2 <= lengths[1] ** 2:
                continue
            across_x = quarter_turn[0, 0] * along_x + quarter_turn[0, 1] * along_y
            across_y = quarter_turn[1, 0] * along_x + quarter_turn[1, 1] * along_y
            handicap = max(lengths[2] ** 2 / (along_x**2 + along_y**2), 1.0)
            placing = (x, y, along_x, along_y, across_x, across_y)
            cost = handicap * _misfit(probes, placing, distances, min(bound / handicap, CLIP**2))
            if cost == np.inf:
                continue
            sector = int((math.atan2(along_y, along_x) / (2 * math.pi) + 1) * KEPT) % KEPT
            if cost < costs[sector]:
                costs[sector], kept = cost, placings[sector]
                kept[0, 0], kept[0, 1], kept[0, 2] = along_x, across_x, x
                kept[1, 0], kept[1, 1], kept[1, 2] = along_y, across_y, y
                kept[2, 2] = 1.0
                bound = min(bound, 1.5 * cost + 2e-4)
    return placings, costs
