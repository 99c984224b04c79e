"""The plane that an object stands on or in front of, from the free-space image round it.

Nothing of the object lies beyond such a plane. That rules out a larger model which would explain
the view by sinking into the table.
"""

from __future__ import annotations

import math

import numpy as np

from ipoly_ros.geometry.vectors import cross, dot, minus, row_of, set_row, unit
from ipoly_ros.kernels import kernel
from ipoly_ros.recognition.observation.free_space import OUT_OF_FRAME

TRIALS = 128
SECTORS = 12
SECTORS_NEEDED = 8
"""The plane must go most of the way round. The top of a box in front of the object does not."""


def support_plane(
    image: np.ndarray, around: np.ndarray, points: np.ndarray, distance: float, tolerance: float
) -> np.ndarray:
    """Return the plane in the data frame with its normal towards the sensor, or zeros."""
    inliers = _largest_plane(image, around, tolerance) - (0.0, 0.0, distance)
    sectors = np.arctan2(inliers[:, 1], inliers[:, 0]) * (SECTORS / 2 / np.pi) % SECTORS
    if np.count_nonzero(np.bincount(sectors.astype(int)) >= 2) < SECTORS_NEEDED:
        return np.zeros(4)
    middle = inliers.mean(axis=0)
    normal = np.linalg.eigh((inliers - middle).T @ (inliers - middle))[1][:, 0]
    normal *= np.sign(normal @ ((0.0, 0.0, -distance) - middle))
    heights = (points[:, :3] - middle) @ normal
    if np.mean(heights < -tolerance) > 0.05:
        return np.zeros(4)
    return np.append(normal, -normal @ middle)


@kernel
def _largest_plane(image: np.ndarray, around: np.ndarray, tolerance: float) -> np.ndarray:
    """Return those of a sample of the points round the object that lie on its commonest plane."""
    sample, count = np.empty((400, 3)), 0
    for k in range(len(sample)):
        row = int(k * 0.7548776662 % 1.0 * image.shape[0])
        column = int(k * 0.569840291 % 1.0 * image.shape[1])
        depth, across, down = row_of(image[row], column)
        if 2 * OUT_OF_FRAME < depth < math.inf and across * across + down * down > 2.5:
            set_row(sample, count, row_of(around[row], column))
            count += 1
    best, most = ((0.0, 0.0, 0.0), math.inf), 0
    for trial in range(TRIALS if count >= 30 else 0):
        first = row_of(sample, int(trial * 0.8191725134 % 1.0 * count))
        second = row_of(sample, int((trial * 0.6710436067 + 0.3) % 1.0 * count))
        third = row_of(sample, int((trial * 0.5497004779 + 0.6) % 1.0 * count))
        normal = unit(cross(minus(second, first), minus(third, first)))
        offset, votes = dot(normal, first), 0
        for i in range(count):
            votes += abs(dot(normal, row_of(sample, i)) - offset) < tolerance
        if votes > most and abs(offset) > 0.1 * first[2]:
            best, most = (normal, offset), votes
    kept = 0
    for i in range(count if 5 * most > count else 0):
        if abs(dot(best[0], row_of(sample, i)) - best[1]) < tolerance:
            set_row(sample, kept, row_of(sample, i))
            kept += 1
    return sample[:kept]
