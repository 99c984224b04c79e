"""Finding the plane that objects stand on, and telling it from a wall or the face of a box."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ipoly_ros.geometry.poses import sphere_directions
from ipoly_ros.geometry.vectors import cross, dot, length, minus, row_of, set_row, times, unit
from ipoly_ros.kernels import kernel
from ipoly_ros.perception.grid import Grid

_ANGLES = np.linspace(0.0, 2 * np.pi, 16, endpoint=False)
COMPASS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
_DIRECTIONS = sphere_directions(48)[:24].T.astype(np.float32)
_SEEDS = 48
_FEWEST = 20
_ALIGNED = 0.85
_SMALLEST_TABLE = 0.15

CLOSE_RANGE = 0.3
"""For a sensor nearer than this (m), every length that judges a plane shrinks in proportion."""


@dataclass(frozen=True, eq=False)
class Support:
    """A plane in the sensor's frame.

    Attributes:
        plane: (a, b, c, d), with the unit normal towards the sensor.
        noise: The standard deviation of its points' heights, as a share of their range.
        axes: Two unit vectors (2, 3) in the plane.
        outline: How far the plane was seen to reach along 16 compass directions.
        doubtful: Whether plane and objects are so small that they could be one object.
    """

    plane: np.ndarray
    noise: float
    axes: np.ndarray
    outline: np.ndarray
    doubtful: bool = False

    @property
    def width(self) -> float:
        """The longest extent seen."""
        return float((self.outline[:8] + self.outline[8:]).max())

    def heights(self, points: np.ndarray) -> np.ndarray:
        """Return how far points (n, 3) are above the plane."""
        return points @ self.plane[:3] + self.plane[3]

    def overhang(self, points: np.ndarray) -> np.ndarray:
        """Return how far outside the outline the feet of points are; negative inside it."""
        return (COMPASS @ self.axes @ points.T - self.outline[:, None]).max(axis=0)


def diameter(points: np.ndarray) -> float:
    """Return the greatest extent of points (n, 3), to within a few percent."""
    return float(np.ptp(_DIRECTIONS.T @ points.T, axis=1).max())


def find_support(grid: Grid, wanted: np.ndarray, up: np.ndarray, largest: float) -> Support | None:
    """Return the plane that carries the most, among those too wide to be part of an object.

    Args:
        grid: The frame.
        wanted: Which of the grid's sample are in the region of interest.
        up: The fixed frame's z in the sensor's frame. Level planes are preferred.
        largest: The size of the largest object (m).
    """
    patches = _Patches(grid)
    planes = patches.largest_planes(wanted)
    loose = wanted.copy()
    for support, _ in planes:
        if support.width > largest:
            loose &= np.abs(support.heights(patches.points)) > 2 * patches.tolerance
    best, best_score = None, 0.0
    for support, members in planes:
        heights = support.heights(patches.points)
        over = loose & ~members & (support.overhang(patches.points) < 0)
        carried = heights[over & (heights > patches.tolerance)]
        if support.width <= largest:
            if not _is_small_table(patches, support, members, carried, largest):
                continue
            support = replace(support, doubtful=patches.diameter <= largest)
        load = np.exp(-carried[carried < largest] / 0.08).sum()
        score = np.sqrt(np.count_nonzero(members & wanted)) * (1 + load)
        score *= 4 if support.plane[:3] @ up > 0.96 else 1
        if score > best_score:
            best, best_score = support, score
    return best


def confirm_support(grid: Grid, plane: np.ndarray) -> Support:
    """Return a known plane, fitted again if the frame shows it, since the pose has errors."""
    patches = _Patches(grid)
    endless = np.full(len(COMPASS), np.inf)
    members = patches.on_plane(plane, 0.008)
    if np.count_nonzero(members) >= 5 * _FEWEST:
        support, members = patches.refined(members)
        moved = np.abs(patches.points[members] @ plane[:3] + plane[3])
        if support.plane[:3] @ plane[:3] > 0.999 and moved.size and moved.min() < 0.005:
            return support if members.mean() > 0.1 else replace(support, outline=endless)
    return Support(plane, grid.noise + 0.003, np.eye(3)[:2], endless)


class _Patches:
    """The grid's sample, with normals, as evidence for planes."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self.points = grid.points[grid.sample].astype(float)
        self.normals = _normals(grid.points, grid.sample, grid.columns)
        self.ranges = np.sqrt(np.einsum("nd,nd->n", self.points, self.points))
        self.scale = (
            min(float(np.median(self.ranges)) / CLOSE_RANGE, 1.0) if len(self.ranges) else 1.0
        )
        self.tolerance = 0.002 * self.scale + (0.002 + 2 * grid.noise) * self.ranges

    @cached_property
    def diameter(self) -> float:
        """The size of all the surface in the frame, leaving out stray points."""
        smooth = np.isfinite(self.normals[:, 0])
        return diameter(self.points[smooth]) if smooth.any() else 0.0

    def on_plane(self, plane: np.ndarray, slack: float = 0.0) -> np.ndarray:
        """Return which patches lie in a plane and face the same way."""
        near = np.abs(self.points @ plane[:3] + plane[3]) < self.tolerance + slack * self.scale
        return near & (self.normals @ plane[:3] > _ALIGNED)

    def largest_planes(self, wanted: np.ndarray) -> list[tuple[Support, np.ndarray]]:
        """Return up to four planes with their patches, each grown from the best local guess."""
        free = wanted & np.isfinite(self.normals[:, 0])
        enough = max(_FEWEST, int(free.sum()) // 25)
        planes: list[tuple[Support, np.ndarray]] = []
        while len(planes) < 4 and np.count_nonzero(free) >= enough:
            guess = _best_guess(self.points, self.normals, self.tolerance, np.flatnonzero(free))
            members = self.on_plane(guess, 0.002) & free
            if np.count_nonzero(members) < _FEWEST:
                break
            support, members = self.refined(members)
            if np.count_nonzero(members & free) < enough:
                break
            planes.append((support, members))
            free &= np.abs(support.heights(self.points)) > 2 * self.tolerance
        return planes

    def refined(self, members: np.ndarray) -> tuple[Support, np.ndarray]:
        """Fit a plane by reweighted least squares, from a first set of its patches."""
        weights = members / self.ranges**2
        for _ in range(4):
            centre, scatter = _scatter(self.points, weights)
            axes = np.linalg.eigh(scatter)[1].T
            normal = axes[0] if axes[0] @ centre < 0 else -axes[0]
            plane = np.append(normal, -normal @ centre)
            noise = _reweigh(self.points, self.normals, self.tolerance, plane, weights)
        members = weights > 0
        reaches = np.sort(COMPASS @ axes[1:] @ self.points.compress(members, axis=0).T)
        return Support(plane, noise, axes[1:], reaches[:, -2]), members


def _is_small_table(
    patches: _Patches, support: Support, members: np.ndarray, carried: np.ndarray, largest: float
) -> bool:
    """Return whether a plane that is no wider than an object still looks like a table."""
    least = 0.0 if patches.grid.is_full else 0.008 * patches.scale
    if np.count_nonzero(carried > least) < 0.01 * len(members):
        return False
    if patches.diameter > largest:
        return support.width > _SMALLEST_TABLE
    heights = support.heights(patches.points)
    smooth = np.isfinite(patches.normals[:, 0])
    if np.count_nonzero(smooth & (heights < -patches.tolerance)) > 0.01 * len(members):
        return False
    surrounds = len(carried) > 0.7 * np.count_nonzero(heights > patches.tolerance)
    wide = support.width > _SMALLEST_TABLE * patches.scale and members.mean() > 0.3
    flat = support.noise < 0.002 + 1.2 * patches.grid.noise
    return patches.grid.is_full or bool(surrounds and wide and flat)


@kernel
def _normals(points: np.ndarray, cells: np.ndarray, columns: int) -> np.ndarray:
    """Return unit normals towards the sensor, over six cells each way; NaN at holes and edges."""
    normals = np.full((len(cells), 3), np.nan)
    for i, cell in enumerate(cells):
        across = minus(row_of(points, cell + 3), row_of(points, cell - 3))
        down = minus(row_of(points, cell + 3 * columns), row_of(points, cell - 3 * columns))
        normal, ray = unit(cross(across, down)), row_of(points, cell)
        facing = dot(normal, ray) / length(ray)
        if abs(facing) > 0.1:
            set_row(normals, i, times(normal, -1.0 if facing > 0 else 1.0))
    return normals


@kernel
def _best_guess(
    points: np.ndarray, normals: np.ndarray, tolerance: np.ndarray, free: np.ndarray
) -> np.ndarray:
    """Return the tangent plane, among those of a few patches, that most patches lie near."""
    best, most = np.zeros(4), -1
    for seed in free[:: len(free) // _SEEDS + 1]:
        normal, origin = row_of(normals, seed), row_of(points, seed)
        votes = 0
        for i in free[::3]:
            offset = minus(row_of(points, i), origin)
            near = abs(dot(offset, normal)) < tolerance[i] + 0.02 * length(offset)
            votes += near & (dot(row_of(normals, i), normal) > _ALIGNED)
        if votes > most:
            most = votes
            best[0], best[1], best[2] = normal
            best[3] = -dot(normal, origin)
    return best


@kernel
def _scatter(points: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the weighted mean and covariance."""
    centre, scatter, total = np.zeros(3), np.zeros((3, 3)), 0.0
    for i in range(len(points)):
        if weights[i] > 0:
            total += weights[i]
            for row in range(3):
                centre[row] += weights[i] * points[i, row]
                for column in range(3):
                    scatter[row, column] += weights[i] * points[i, row] * points[i, column]
    for row in range(3):
        centre[row] /= total
        for column in range(row + 1):
            scatter[row, column] = scatter[row, column] / total - centre[row] * centre[column]
    return centre, scatter


@kernel
def _reweigh(
    points: np.ndarray,
    normals: np.ndarray,
    tolerance: np.ndarray,
    plane: np.ndarray,
    weights: np.ndarray,
) -> float:
    """Give the plane's patches Cauchy weights, if it has enough, and return their noise."""
    normal = plane[0], plane[1], plane[2]
    errors = np.full(len(points), np.inf)
    count = 0
    for i in range(len(points)):
        height = abs(dot(row_of(points, i), normal) + plane[3])
        if height < tolerance[i] and dot(row_of(normals, i), normal) > _ALIGNED:
            errors[i] = height / length(row_of(points, i))
            count += 1
    noise = 1e-3
    for _ in range(8):  # A sheet that lies on the plane must not pass for its noise.
        total, within = 0.0, 1e-9
        for error in errors:
            total += error if error < 3.5 * noise else 0.0
            within += error < 3.5 * noise
        noise = 1.2533 * total / within + 1e-6 if within > 0.5 * count else 1.5 * noise
    if count >= _FEWEST:
        for i in range(len(points)):
            squared_range = dot(row_of(points, i), row_of(points, i))
            weights[i] = 1 / (squared_range * (1 + (errors[i] / (2 * noise)) ** 2))
    return noise
