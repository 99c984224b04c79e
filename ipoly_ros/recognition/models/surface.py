"""A model's fine surface: oriented discs (surfels), with closest points in constant time."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ipoly_ros.geometry.cells import cell_labels, farthest_first, label_means
from ipoly_ros.geometry.vectors import Vector, dot, float32, minus, row_of, single, times, uint32
from ipoly_ros.kernels import kernel, step
from ipoly_ros.recognition.models.scans import VIEW_ROTATIONS, Scan

SURFELS = 7000
GRID_CELLS = 100_000
EVEN_PREFIX = 1024
NEIGHBOURS = 7
BEHIND = NEIGHBOURS
"""The column of `Surface.links` that names the surfel on the other side of a thin wall."""

CORNER, CELL, SPACING, AREA = 0, 3, 4, 5
"""Places in `Surface.measures`."""


class Surface(NamedTuple):
    """The surface, about the model's centre.

    Attributes:
        surfels: Position and outward normal (n, 6), ordered so that any prefix is spread evenly.
        links: Each surfel's neighbours, then the surfel behind it, or itself if there is none.
        grid: For each cell of a box around the model, the nearest surfel.
        measures: The box's low corner, its cell's side, the surfels' spacing, and their area.
    """

    surfels: np.ndarray
    links: np.ndarray
    grid: np.ndarray
    measures: np.ndarray


def build_surface(scans: list[Scan]) -> Surface:
    """Merge all scans of a model into its surface."""
    pairs = list(zip(scans, VIEW_ROTATIONS.astype(np.float32), strict=True))
    points = np.concatenate([scan.points @ rotation.T for scan, rotation in pairs])
    normals = np.concatenate([scan.normals @ rotation.T for scan, rotation in pairs])
    outer_area = 4 * np.mean([len(scan.points) * scan.pixel_area for scan in scans])
    surfels, spacing = _merge(points, normals, np.sqrt(2 * outer_area / SURFELS))
    links = _link(surfels, spacing)
    grid, corner, cell = _closest_surfel_grid(surfels[:, :3])
    area = len(surfels) * spacing**2 / 1.5  # A surface crosses 1.5 cubes for each face of area.
    surface = Surface(surfels, links, grid, np.array([*corner, cell, spacing, area]))
    _sharpen_grid(*surface)
    return surface


def _merge(points: np.ndarray, normals: np.ndarray, spacing: float) -> tuple[np.ndarray, float]:
    """Average the hits in each cube that face the same way, so that edges and walls survive."""
    x, y, z = ((normals > -0.45).astype(np.int8) + (normals > 0.45)).T
    facing = 9 * x + 3 * y + z
    while (count := (labels := cell_labels(points, spacing, facing)).max() + 1) > 1.15 * SURFELS:
        spacing *= np.sqrt(count / SURFELS)
    surfels = label_means(np.hstack([points, normals]), labels).astype(np.float32)
    surfels[:, 3:] /= np.maximum(np.linalg.norm(surfels[:, 3:], axis=1, keepdims=True), 1e-9)
    surfels = np.random.default_rng(0).permutation(surfels)
    first = farthest_first(np.ascontiguousarray(surfels[:, :3].T), EVEN_PREFIX)
    return np.concatenate([surfels[first], np.delete(surfels, first, axis=0)]), spacing


def _link(surfels: np.ndarray, spacing: float) -> np.ndarray:
    from scipy.spatial import cKDTree

    own = np.arange(len(surfels))[:, None]
    distances, near = cKDTree(surfels[:, :3]).query(surfels[:, :3], 4 * NEIGHBOURS)
    near = np.where(np.isfinite(distances), near, own)
    opposed = np.einsum("nkd,nd->nk", surfels[near, 3:], surfels[:, 3:]) < -0.5
    # Cubes that the surface barely clips give surfels that nearly coincide, and lead nowhere.
    rank = np.argsort(opposed | (distances < 0.5 * spacing), axis=1, kind="stable")
    neighbours = np.take_along_axis(near, rank[:, :NEIGHBOURS], axis=1)
    behind = np.take_along_axis(near, opposed.argmax(axis=1)[:, None], axis=1)
    return np.hstack([neighbours, behind]).astype(np.uint16)


def _closest_surfel_grid(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    from scipy.ndimage import distance_transform_edt

    margin = 0.06 * np.linalg.norm(np.ptp(points, axis=0))
    corner, sides = points.min(axis=0) - margin, np.ptp(points, axis=0) + 2 * margin
    cell = float(np.cbrt(np.prod(sides, dtype=float) / GRID_CELLS))
    owners = np.full(np.ceil(sides / cell).astype(int), -1)
    owners[tuple(((points - corner) / cell).astype(int).T)] = np.arange(len(points))
    nearest = distance_transform_edt(owners < 0, return_distances=False, return_indices=True)
    return owners[tuple(nearest)].astype(np.uint16), corner, cell


@kernel
def _sharpen_grid(
    surfels: np.ndarray, links: np.ndarray, grid: np.ndarray, measures: np.ndarray
) -> None:
    for i in range(grid.shape[0]):
        for j in range(grid.shape[1]):
            for k in range(grid.shape[2]):
                middle = (
                    measures[CORNER] + (i + 0.5) * measures[CELL],
                    measures[CORNER + 1] + (j + 0.5) * measures[CELL],
                    measures[CORNER + 2] + (k + 0.5) * measures[CELL],
                )
                grid[i, j, k] = walk_closer(surfels, links, grid[i, j, k], middle)


def distances_to(surface: Surface, points: np.ndarray) -> np.ndarray:
    """Return the distance from each point to the nearest disc of the surface."""
    return _distances(*surface, np.ascontiguousarray(points, np.float32))


@step
def _to_disc(surfels: np.ndarray, index: int, point: Vector, radius: float) -> float:
    offset = minus(point, row_of(surfels, index))
    above = dot(offset, normal_of(surfels, index)) ** 2
    beside = math.sqrt(max(dot(offset, offset) - above, 0.0))
    return math.sqrt(above + max(beside - radius, 0.0) ** 2)


@kernel
def _distances(
    surfels: np.ndarray,
    links: np.ndarray,
    grid: np.ndarray,
    measures: np.ndarray,
    points: np.ndarray,
) -> np.ndarray:
    """Near an edge or a thin wall the right disc is not the nearest one, so look two links on."""
    distances, spacing = np.empty(len(points)), measures[SPACING]
    frame = grid_frame(grid, measures)
    for i in range(len(points)):
        point = row_of(points, i)
        nearest = walk_closer(surfels, links, look_up(grid, frame, point), point)
        least = _to_disc(surfels, nearest, point, spacing)
        for first in range(NEIGHBOURS + 1 if 0.1 * spacing < least < 2.0 * spacing else 0):
            neighbour = links[nearest, first]
            least = min(least, _to_disc(surfels, neighbour, point, spacing))
            for second in range(NEIGHBOURS):
                least = min(least, _to_disc(surfels, links[neighbour, second], point, spacing))
        distances[i] = least
    return distances


@step
def normal_of(surfels: np.ndarray, index: int) -> Vector:
    """Return a surfel's outward normal."""
    return surfels[index, 3], surfels[index, 4], surfels[index, 5]


@step
def grid_frame(grid: np.ndarray, measures: np.ndarray) -> tuple:
    """Return the grid's low corner, its cells to the metre, and its last cell."""
    corner = single((measures[CORNER], measures[CORNER + 1], measures[CORNER + 2]))
    last = single((grid.shape[0] - 1.0, grid.shape[1] - 1.0, grid.shape[2] - 1.0))
    return corner, float32(1.0 / measures[CELL]), last


@step
def look_up(grid: np.ndarray, frame: tuple, point: Vector) -> int:
    """Return the surfel nearest to the cell that holds a point."""
    corner, per_metre, last = frame
    x, y, z = times(minus(single(point), corner), per_metre)
    first = float32(0.0)
    return grid[
        uint32(min(max(x, first), last[0])),
        uint32(min(max(y, first), last[1])),
        uint32(min(max(z, first), last[2])),
    ]


@step
def walk_closer(surfels: np.ndarray, links: np.ndarray, start: int, point: Vector) -> int:
    """Return whichever of a surfel and its neighbours is nearest to a point."""
    offset = minus(point, row_of(surfels, start))
    best, least = start, dot(offset, offset)
    for slot in range(NEIGHBOURS):
        other = links[start, slot]
        offset = minus(point, row_of(surfels, other))
        distance = dot(offset, offset)
        best = other if distance < least else best
        least = min(distance, least)
    return best
