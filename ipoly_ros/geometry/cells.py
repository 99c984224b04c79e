"""Grouping points by grid cell."""

from __future__ import annotations

import numpy as np

from ipoly_ros.kernels import kernel


def cell_labels(points: np.ndarray, side: float, kinds: np.ndarray | int = 0) -> np.ndarray:
    """Number the occupied cubes of this side from 0, and return each point's number.

    Points of different `kinds` (integers below 32) never share a number.
    """
    x, y, z = (((axis - axis.min()) / side).astype(np.int64) for axis in points.T)
    keys = ((x << 38 | y << 19 | z) << 5) + kinds
    return np.unique(keys, return_inverse=True)[1]


def label_means(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the mean row of `values` for each label."""
    sums = np.column_stack([np.bincount(labels, column) for column in values.T])
    return sums / np.bincount(labels)[:, None]


@kernel
def farthest_first(columns: np.ndarray, count: int) -> np.ndarray:
    """Return `count` indices into points (3, n), each the farthest from those before it."""
    chosen = np.zeros(min(count, columns.shape[1]), np.int64)
    gaps = np.full(columns.shape[1], np.inf, np.float32)
    xs, ys, zs = columns[0], columns[1], columns[2]
    for k in range(1, len(chosen)):
        x, y, z = xs[chosen[k - 1]], ys[chosen[k - 1]], zs[chosen[k - 1]]
        for i in range(len(gaps)):
            gaps[i] = min(gaps[i], (xs[i] - x) ** 2 + (ys[i] - y) ** 2 + (zs[i] - z) ** 2)
        widest = np.float32(-1.0)
        for i in range(len(gaps)):
            if gaps[i] > widest:
                widest, chosen[k] = gaps[i], i
    return chosen
