"""Surface patches: the unit in which a view's evidence is counted."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ipoly_ros.geometry.poses import transform_points
from ipoly_ros.geometry.vectors import dot, minus, row_of
from ipoly_ros.kernels import kernel

SAME_PATCH = 0.75
"""Patches nearer than this share of their spacing are the same piece of surface."""


@dataclass(frozen=True, eq=False)
class Patches:
    """Points (n, 3) of a surface, about `spacing` apart, and their outward unit normals.

    `noise` is the standard deviation of a measured point, after the averaging that made it.
    """

    points: np.ndarray
    normals: np.ndarray
    spacing: float
    noise: float = 0.0

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, chosen: np.ndarray | slice) -> Patches:
        return Patches(self.points[chosen], self.normals[chosen], self.spacing, self.noise)

    def __add__(self, other: Patches) -> Patches:
        points, normals = (self.points, other.points), (self.normals, other.normals)
        return Patches(np.vstack(points), np.vstack(normals), max(self.spacing, other.spacing))

    def transformed(self, pose: np.ndarray) -> Patches:
        """Return the patches moved by a rigid pose."""
        normals = self.normals @ pose[:3, :3].T
        return Patches(transform_points(pose, self.points), normals, self.spacing, self.noise)

    def gaps(self, points: np.ndarray, normals: np.ndarray | None = None) -> np.ndarray:
        """Return each point's distance to the nearest patch that does not oppose its normal."""
        if not len(self):
            return np.full(len(points), np.inf)
        facing = np.zeros_like(points) if normals is None else normals
        queries = np.hstack([points - self.points[0], facing]).astype(np.float32, order="C")
        own = np.vstack([(self.points - self.points[0]).T, self.normals.T])
        return _gaps(queries, own.astype(np.float32, order="C"))

    def coarsened(self, spacing: float) -> Patches:
        """Return a subset that covers the same surface at a wider spacing."""
        kept = _spread(self.points, self.normals, SAME_PATCH * spacing)
        return Patches(self.points[kept], self.normals[kept], spacing)


NO_PATCHES = Patches(np.empty((0, 3)), np.empty((0, 3)), 0.0)


def z_onto(direction: np.ndarray) -> np.ndarray:
    """Return an orthogonal matrix, perhaps a mirror, that takes z to a unit vector."""
    sign = math.copysign(1.0, direction[2])
    halfway = direction + np.array([0.0, 0.0, sign])
    return sign * (halfway[:, None] * halfway / (1.0 + abs(direction[2])) - np.eye(3))


@kernel
def _gaps(queries: np.ndarray, own: np.ndarray) -> np.ndarray:
    """Both hold a point and a normal: `queries` as rows, `own` as columns."""
    gaps, squares = np.empty(len(queries)), np.empty(own.shape[1], np.float32)
    # Positive floats sort as their bits do, and a minimum of integers is vectorised.
    bits = squares.view(np.int32)
    for i in range(len(queries)):
        x, y, z = row_of(queries, i)
        nx, ny, nz = queries[i, 3], queries[i, 4], queries[i, 5]
        for j in range(len(squares)):
            square = (own[0, j] - x) ** 2 + (own[1, j] - y) ** 2 + (own[2, j] - z) ** 2
            opposed = own[3, j] * nx + own[4, j] * ny + own[5, j] * nz < 0
            squares[j] = np.float32(np.inf) if opposed else square
        least = bits[0]
        for j in range(len(bits)):
            least = min(least, bits[j])
        bits[0] = least
        gaps[i] = math.sqrt(squares[0])
    return gaps


@kernel
def _spread(points: np.ndarray, normals: np.ndarray, radius: float) -> np.ndarray:
    """Return which points to keep so that no two on the same side are within `radius`."""
    kept = np.ones(len(points), np.bool_)
    for i in range(len(points)):
        if kept[i]:
            for j in range(i + 1, len(points)):
                away = minus(row_of(points, i), row_of(points, j))
                if dot(away, away) < radius**2 and dot(row_of(normals, i), row_of(normals, j)) > 0:
                    kept[j] = False
    return kept
