"""Proposals that need no segmentation: pairs of oriented points vote for a pose.

After "Model Globally, Match Locally: Efficient and Robust 3D Object Recognition".
"""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ipoly_ros.geometry.vectors import Vector, cross, dot, int64, minus, row_of, times, uint32, unit
from ipoly_ros.kernels import kernel, step
from ipoly_ros.recognition.models.model import Model
from ipoly_ros.recognition.models.surface import normal_of

MODEL_POINTS = 448
DISTANCES, ANGLES, ROLLS = 20, 11, 32
"""Bins of a pair's length up to the model's size, of each of its three angles, and of the roll.
With an odd number of angles, a right angle lies in the middle of a bin."""

MOST_IN_BIN = 96
"""A flat face fills a few bins with pairs that say little. Only so many of each bin vote."""

PEAKS = 2
_ANGLE_BINS = np.minimum(np.arccos(np.linspace(-1, 1, 257)) / np.pi * ANGLES, ANGLES - 1).astype(
    int
)


class PairTable(NamedTuple):
    """A model's pairs by bin: `entries[starts[bin] : starts[bin + 1]]` are point * ROLLS + roll."""

    starts: np.ndarray
    entries: np.ndarray


@lru_cache(maxsize=128)
def pair_table(model: Model) -> PairTable:
    """Return a model's table, which takes a few milliseconds to make."""
    return PairTable(*_table(model.surface.surfels[:MODEL_POINTS], model.size))


def voted_poses(model: Model, points: np.ndarray, references: np.ndarray) -> np.ndarray:
    """Return the best few poses from the scene to the model, for each reference among `points`."""
    return _vote(*pair_table(model), model.surface.surfels, model.size, points, references)


@step
def _axes(normal: Vector) -> tuple[Vector, Vector]:
    first = unit(cross(normal, (1.0, 0.0, 0.0) if abs(normal[0]) < 0.7 else (0.0, 1.0, 0.0)))
    return first, cross(normal, first)


@step
def _angle_bin(cosine: float) -> int:
    return _ANGLE_BINS[min(max(int(128.5 + 128.0 * cosine), 0), 256)]


@step
def _pair(points: np.ndarray, first: int, second: int, axes: tuple, size: float) -> tuple[int, int]:
    """Return a pair's bin, or -1 if it is too long or too short, and its roll about the first."""
    offset = minus(row_of(points, second), row_of(points, first))
    square = dot(offset, offset) / size**2
    if not 0.005 < square < 1.0:
        return -1, 0
    way = times(offset, 1.0 / (math.sqrt(square) * size))
    own, other = normal_of(points, first), normal_of(points, second)
    key = int(math.sqrt(square) * DISTANCES)
    for cosine in (dot(own, way), dot(other, way), np.float64(dot(own, other))):
        key = key * ANGLES + _angle_bin(cosine)
    angle = math.atan2(dot(axes[1], way), dot(axes[0], way))
    return key, int(angle * ROLLS / (2 * math.pi) + ROLLS + 0.5) % ROLLS


@kernel
def _table(surfels: np.ndarray, size: float) -> tuple[np.ndarray, np.ndarray]:
    count = len(surfels)
    keys, entries = np.empty(count * count, np.int32), np.empty(count * count, np.uint16)
    totals = np.zeros(DISTANCES * ANGLES**3 + 1, np.int32)
    for first in range(count):
        axes = _axes(normal_of(surfels, first))
        for second in range(count):
            key, roll = _pair(surfels, first, second, axes, size)
            keys[first * count + second], entries[first * count + second] = (
                key,
                first * ROLLS + roll,
            )
            totals[key] += 1
    starts = np.zeros(len(totals), np.int32)
    for key in range(len(totals) - 1):
        starts[key + 1] = starts[key] + min(totals[key], MOST_IN_BIN)
    kept, seen = np.empty(starts[-1], np.uint16), np.zeros(len(totals), np.int64)
    for pair in range(len(keys)):
        key = keys[pair]
        if key >= 0:
            slot = seen[key] * (starts[key + 1] - starts[key]) // totals[key]
            kept[starts[key] + slot] = entries[pair]
            seen[key] += 1
    return starts, kept


@step
def _write_pose(
    pose: np.ndarray, surfels: np.ndarray, cell: int, point: Vector, frame: tuple
) -> None:
    """Lay a scene point's frame on a surfel's, rolled as a cell of the accumulator says."""
    surfel, angle = cell // ROLLS, cell % ROLLS * 2 * math.pi / ROLLS
    normal = normal_of(surfels, surfel)
    (x, y), cosine, sine = _axes(normal), math.cos(angle), math.sin(angle)
    for i in range(3):
        for j in range(3):
            pose[i, j] = (cosine * x[i] + sine * y[i]) * frame[0][j] + normal[i] * frame[2][j]
            pose[i, j] += (cosine * y[i] - sine * x[i]) * frame[1][j]
        pose[i, 3] = surfels[surfel, i] - dot(row_of(pose, i), point)
    pose[3, 3] = 1.0


@step
def _highest(votes: np.ndarray) -> int:
    """Return the place of the most votes, by a loop that the compiler can vectorise."""
    best = uint32(0)
    for cell in range(len(votes)):
        best = max(best, uint32(uint32(votes[cell]) << 16 | uint32(cell)))
    return int64(best & 0xFFFF)


@kernel
def _vote(
    starts: np.ndarray,
    entries: np.ndarray,
    surfels: np.ndarray,
    size: float,
    points: np.ndarray,
    references: np.ndarray,
) -> np.ndarray:
    poses = np.zeros((len(references) * PEAKS, 4, 4))
    votes = np.empty(min(len(surfels), MODEL_POINTS) * ROLLS, np.uint16)
    voted = np.zeros(len(starts), np.uint32)
    keys = np.empty(len(points), np.int64)
    for number, reference in enumerate(references):
        votes[:] = 0
        axes = _axes(normal_of(points, reference))
        for other in range(len(points)):
            key, roll = _pair(points, reference, other, axes, size)
            keys[other] = key
            if key >= 0 and not voted[key] >> roll & 1:  # Like pairs of a flat face vote once.
                voted[key] |= 1 << roll
                for slot in range(uint32(starts[key]), uint32(starts[key + 1])):
                    entry = entries[slot]
                    votes[uint32(entry & ~(ROLLS - 1) | (entry - roll) & (ROLLS - 1))] += 1
        for used in keys:
            voted[used] = 0
        frame = (*axes, times(normal_of(points, reference), 1.0))
        for peak in range(PEAKS):
            cell = _highest(votes)
            _write_pose(
                poses[number * PEAKS + peak], surfels, cell, row_of(points, reference), frame
            )
            votes[cell // ROLLS * ROLLS :][:ROLLS] = 0
    return poses
