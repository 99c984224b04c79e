"""Lighter meshes from heavy ones, and meshes from clouds."""

from __future__ import annotations

import numpy as np

from ipoly_ros.geometry.cells import cell_labels, label_means
from ipoly_ros.geometry.mesh import Mesh

PATCH_NEIGHBOURS = 12
OUTLIER_SPACING = 1.8
"""A point whose neighbours are this many times farther than is usual is an outlier."""


def without_unused_vertices(mesh: Mesh) -> Mesh:
    """Return the mesh with only the vertices that a triangle names."""
    used = np.zeros(len(mesh.vertices), bool)
    used[mesh.triangles] = True
    return Mesh(mesh.vertices[used], (np.cumsum(used) - 1)[mesh.triangles])


def simplified(mesh: Mesh, triangles: int) -> Mesh:
    """Merge the vertices of each grid cell, on ever coarser grids, down to a triangle count."""
    side = float(np.linalg.norm(mesh.extent)) / np.sqrt(4 * triangles)
    while len(mesh.triangles) > triangles:
        labels = cell_labels(mesh.vertices, side)
        corners = labels[mesh.triangles]
        corners = corners[(corners != np.roll(corners, 1, axis=1)).all(axis=1)]
        distinct = np.unique(np.sort(corners, axis=1), axis=0, return_index=True)[1]
        mesh = Mesh(label_means(mesh.vertices, labels), corners[distinct])
        side *= max(1.15, 0.9 * np.sqrt(len(mesh.triangles) / triangles))
    return mesh


def cube_means(points: np.ndarray, count: int) -> np.ndarray:
    """Average points in cubes whose side leaves at most `count` of them."""
    side = float(np.linalg.norm(np.ptp(points, axis=0))) / np.sqrt(4 * count)
    while (occupied := (labels := cell_labels(points, side)).max() + 1) > count:
        side *= max(1.1, np.sqrt(occupied / count))
    return label_means(points, labels)


def smoothed(points: np.ndarray) -> tuple[np.ndarray, float]:
    """Drop a cloud's outliers, and move the rest onto their neighbourhoods' planes.

    Returns:
        The points, and the median distance that they were moved.
    """
    spacing = neighbourhoods(points, PATCH_NEIGHBOURS)[2]
    points = points[spacing < OUTLIER_SPACING * np.median(spacing)]
    heights, axes, _ = neighbourhoods(points, 2 * PATCH_NEIGHBOURS)
    usual = float(np.median(np.abs(heights)))
    # Edges lie far from any plane. They are moved no more than noise explains.
    return points - np.clip(heights, -4 * usual, 4 * usual)[:, None] * axes[:, :, 0], usual


def patches(points: np.ndarray) -> Mesh:
    """Cover a smooth cloud with small overlapping squares, each in its neighbourhood's plane."""
    _, axes, spacing = neighbourhoods(points, PATCH_NEIGHBOURS)
    reach = 0.5 * np.minimum(spacing, OUTLIER_SPACING * np.median(spacing))[:, None]
    first, second = axes[:, :, 1] * reach, axes[:, :, 2] * reach
    corners = points[:, None] + np.stack([first, second, -first, -second], axis=1)
    triangles = 4 * np.arange(len(points))[:, None, None] + np.array([[0, 1, 2], [0, 2, 3]])
    return Mesh(corners.reshape(-1, 3), triangles.reshape(-1, 3))


def neighbourhoods(points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each point's height over its neighbours' plane, their axes (the normal first), and
    the distance to the farthest of them."""
    from scipy.spatial import cKDTree

    distances, near = cKDTree(points).query(points, count)
    spread = points[near] - points[near].mean(axis=1, keepdims=True)
    axes = np.linalg.eigh(spread.transpose(0, 2, 1) @ spread)[1]
    return np.sum(spread[:, 0] * axes[:, :, 0], axis=1), axes, distances[:, -1]
