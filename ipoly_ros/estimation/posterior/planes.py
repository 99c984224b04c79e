"""Reducing a view to patches, by fitting a plane in each cell of its image."""

from __future__ import annotations

import math

import numpy as np

from ipoly_ros.errors import InputError
from ipoly_ros.estimation.posterior.patches import Patches, z_onto
from ipoly_ros.estimation.samples import thinned
from ipoly_ros.geometry.poses import make_pose
from ipoly_ros.geometry.vectors import Vector, set_row, times, unit
from ipoly_ros.geometry.view import View
from ipoly_ros.kernels import kernel, step

POINTS_READ = 4096
PATCHES_A_VIEW = 160
LEAST_POINTS = 12
FEWEST_IN_CELL = 4
OWN_SLOPE = 1.0
"""A cell counts this much more, over its slope's variance: curvature spoils a pooled slope."""
SLIVER = 0.3
"""Points whose width is less than about this share of their length give no normal."""
CORE = 0.15
"""A patch is the mean within this share of its cell, as that of all lies under a curved surface."""
COUNT, U, V, W, UU, UV, VV, UW, VW, WW, CORE_COUNT, CORE_U, CORE_V, CORE_W = range(14)
"""The sums of a cell: u and v lie across the line of sight, and w along it."""
HALF_GRID = 48
"""The most cells on each side of a view's middle."""


def view_patches(view: View, spacing: float = 0.0) -> Patches:
    """Return a view as small planes in the fixed frame, by reading a bounded number of its points.

    The planes are fitted in cells across the line of sight, since range noise lies along it.
    They are `spacing` apart, unless the view is too large or too sparse for that.
    """
    if len(view.points) < LEAST_POINTS:
        raise InputError(f"a view needs at least {LEAST_POINTS} points, not {len(view.points)}")
    points = thinned(view.points, POINTS_READ).astype(float)
    middle = _median(thinned(points, 127))
    distance = float(np.linalg.norm(middle))
    if not distance > 0:
        raise InputError("the points surround the sensor, so they are not a view of one object")
    turn = z_onto(middle / distance)
    sighted = points @ turn
    sighted = sighted.compress(sighted[:, 2] > 0.1 * distance, axis=0)
    zoom = distance / sighted[:, 2]
    sighted[:, 0] *= zoom
    sighted[:, 1] *= zoom
    natural = _natural_spacing(sighted)
    spacing = spacing if spacing > natural / 1.5 else natural
    sums = _cell_sums(sighted, spacing, distance)
    centres, normals, roughness = _fit_planes(sums, distance)
    noise = 0.0
    if len(centres):
        usual, counts = float(_median(roughness)), sums[..., COUNT]
        smooth = roughness <= max(0.3 * spacing, 3.0 * usual)
        centres, normals = centres[smooth], normals[smooth]
        # A plane takes three of a cell's degrees of freedom, and its core holds a share of them.
        count = max(float(_median(counts[counts >= FEWEST_IN_CELL])) - 3, 1.0)
        noise = usual / math.sqrt(max(4 * math.pi * CORE**2 * count, 1.0))
    patches = Patches(centres, normals, spacing, noise)
    return patches.transformed(view.T_world_sensor @ make_pose(turn))


def _median(values: np.ndarray) -> np.ndarray:
    """Return the upper median of each column. On so few values, numpy's own is slow."""
    return np.sort(values, axis=0)[len(values) // 2]


def _natural_spacing(sighted: np.ndarray) -> float:
    """Return the cell size that cuts a view into enough patches, each with enough points."""
    area = 0.0
    if len(sighted) >= LEAST_POINTS:
        across = thinned(sighted, 255)[:, :2]
        radii = np.hypot(*across.T)
        across = across[radii <= 4.0 * _median(radii)]
        across = across - across.mean(axis=0)
        area = 12.0 * math.sqrt(max(np.linalg.det(across.T @ across / len(across)), 0.0))
    if not area > 1e-10:
        raise InputError("the points cover no area, as seen from the sensor")
    return math.sqrt(area / min(PATCHES_A_VIEW, len(sighted) / 10))


@kernel
def _cell_sums(sighted: np.ndarray, spacing: float, distance: float) -> np.ndarray:
    """Return, for each cell, the sums of 1, u, v, w, uu, uv, vv, uw, vw and ww.

    The last four are those of 1, u, v and w again, weighted towards the middle of its points.
    """
    reach = 0.0
    for i in range(len(sighted)):
        reach = max(reach, abs(sighted[i, 0]), abs(sighted[i, 1]))
    half = int(min(reach / spacing + 2, HALF_GRID))
    sums = np.zeros((2 * half + 2, 2 * half + 2, CORE_W + 1))
    for i in range(len(sighted)):
        u, v, w = sighted[i, 0], sighted[i, 1], sighted[i, 2] - distance
        if max(abs(u), abs(v)) < half * spacing:
            row, column = int(v / spacing + half) + 1, int(u / spacing + half) + 1
            terms = (1.0, u, v, w, u * u, u * v, v * v, u * w, v * w, w * w)
            for k in range(CORE_COUNT):
                sums[row, column, k] += terms[k]
    for i in range(len(sighted)):
        u, v, w = sighted[i, 0], sighted[i, 1], sighted[i, 2] - distance
        if max(abs(u), abs(v)) < half * spacing:
            own = sums[int(v / spacing + half) + 1, int(u / spacing + half) + 1]
            square = ((u - own[U] / own[COUNT]) ** 2 + (v - own[V] / own[COUNT]) ** 2) / spacing**2
            weight = math.exp(-square / (2 * CORE**2))
            for k, term in enumerate((1.0, u, v, w)):
                own[CORE_COUNT + k] += weight * term
    return sums


@step
def _regress(sums: np.ndarray) -> tuple[Vector, float, float, float]:
    """Return the mean (u, v, w), the slopes of w along u and v, and the RMS residual."""
    count = sums[COUNT]
    u, v, w = sums[U] / count, sums[V] / count, sums[W] / count
    uu, uv, vv = sums[UU] / count - u * u, sums[UV] / count - u * v, sums[VV] / count - v * v
    uw, vw, ww = sums[UW] / count - u * w, sums[VW] / count - v * w, sums[WW] / count - w * w
    ridge = 1e-3 * (uu + vv) + 1e-16
    determinant = (uu + ridge) * (vv + ridge) - uv * uv
    along_u = ((vv + ridge) * uw - uv * vw) / determinant
    along_v = ((uu + ridge) * vw - uv * uw) / determinant
    return (u, v, w), along_u, along_v, math.sqrt(max(ww - along_u * uw - along_v * vw, 0.0))


@step
def _is_sliver(sums: np.ndarray) -> bool:
    u, v = sums[U] / sums[COUNT], sums[V] / sums[COUNT]
    uu, uv, vv = (
        sums[UU] / sums[COUNT] - u * u,
        sums[UV] / sums[COUNT] - u * v,
        sums[VV] / sums[COUNT] - v * v,
    )
    return uu * vv - uv * uv < (SLIVER * (uu + vv)) ** 2


@step
def _continues(other: np.ndarray, mean: Vector, residual: float) -> bool:
    u, v, w = mean
    across = math.hypot(other[U] / other[COUNT] - u, other[V] / other[COUNT] - v)
    return other[COUNT] > 0 and abs(other[W] / other[COUNT] - w) <= 2.0 * across + residual


@step
def _pool(sums: np.ndarray, row: int, column: int, pooled: np.ndarray) -> None:
    """Sum a cell with the opposite pairs of neighbours that continue its surface.

    Each pair is balanced, since on a curved surface one side alone would tilt the normal.
    """
    own = sums[row, column]
    mean, _, _, residual = _regress(own)
    spread = own[UU] + own[VV] - own[COUNT] * (mean[0] ** 2 + mean[1] ** 2)
    slope_variance = 2.0 * residual**2 * own[COUNT] / (own[COUNT] - 3.0) / max(spread, 1e-30)
    for k in range(CORE_COUNT):
        pooled[k] = own[k] * (4.0 + OWN_SLOPE / (slope_variance + 1e-9))
    for down, right in ((0, 1), (1, -1), (1, 0), (1, 1)):
        first, second = sums[row + down, column + right], sums[row - down, column - right]
        if _continues(first, mean, residual) and _continues(second, mean, residual):
            count = min(first[COUNT], second[COUNT])
            for k in range(CORE_COUNT):
                pooled[k] += count * (first[k] / first[COUNT] + second[k] / second[COUNT])


@kernel
def _fit_planes(sums: np.ndarray, distance: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the centre, the normal and the roughness of each cell with enough points."""
    side = len(sums)
    centres, normals = np.empty((side * side, 3)), np.empty((side * side, 3))
    roughness, pooled = np.empty(side * side), np.empty(10)
    count = 0
    for row in range(1, side - 1):
        for column in range(1, side - 1):
            if sums[row, column, COUNT] < FEWEST_IN_CELL or _is_sliver(sums[row, column]):
                continue
            own = sums[row, column]
            u, v, w = times((own[CORE_U], own[CORE_V], own[CORE_W]), 1.0 / own[CORE_COUNT])
            _, _, _, residual = _regress(own)
            _pool(sums, row, column, pooled)
            _, along_u, along_v, _ = _regress(pooled)
            depth = w + distance
            normal = unit((along_u, along_v, -(depth + u * along_u + v * along_v) / distance))
            set_row(centres, count, (u * depth / distance, v * depth / distance, depth))
            set_row(normals, count, normal)
            roughness[count] = residual * abs(normal[2])
            count += 1
    return centres[:count], normals[:count], roughness[:count]
