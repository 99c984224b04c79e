"""Outlines of sets of cells in the image. One that is far from convex may be two objects'."""

from __future__ import annotations

import numpy as np

from ipoly_ros.perception.support import COMPASS

_STEP = 2 * np.pi / len(COMPASS)
_HALF_CELL = np.abs(COMPASS).sum(axis=1, keepdims=True) / 2


def _reaches(cells: np.ndarray, columns: int) -> np.ndarray:
    return COMPASS @ np.array(np.divmod(cells, columns), float) + _HALF_CELL


def _areas(outlines: np.ndarray) -> np.ndarray:
    """Return the areas of convex polygons given by their reach in each direction (16, ...)."""
    beside = np.roll(outlines, 1, axis=0) + np.roll(outlines, -1, axis=0)
    return (outlines * (beside - 2 * np.cos(_STEP) * outlines)).sum(axis=0) / (2 * np.sin(_STEP))


def fill(cells: np.ndarray, columns: int) -> float:
    """Return the share of its convex outline that a set of cells covers."""
    return len(cells) / float(_areas(_reaches(cells, columns).max(axis=1)))
