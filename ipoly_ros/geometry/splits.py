"""The order of a balanced tree of bounding volumes."""

from __future__ import annotations

import numpy as np


def median_splits(points: np.ndarray, leaves: int) -> list[np.ndarray]:
    """Halve points along their widest spread until there are `leaves` groups, a power of two.

    Return the indices (groups, members) at each level. Some points are repeated to fill them.
    """
    size = -(-len(points) // leaves) * leaves
    levels = [(np.arange(size) * len(points) // size)[None]]
    while len(groups := levels[-1]) < leaves:
        widest = np.ptp(points.T[:, groups], axis=2).argmax(axis=0)
        order = points[groups, widest[:, None]].argpartition(groups.shape[1] // 2, axis=1)
        levels.append(np.take_along_axis(groups, order, axis=1).reshape(2 * len(groups), -1))
    return levels
