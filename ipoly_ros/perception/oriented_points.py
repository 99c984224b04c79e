"""Points with normals on a lattice of pixels, their smooth patches, and their occluding edges."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ipoly_ros.geometry.vectors import Vector, dot, minus, plus, row_of, set_row, times, unit
from ipoly_ros.kernels import kernel, step
from ipoly_ros.perception.pinhole_image import PinholeImage

STEEPEST = 3.0
"""Depth changes by at most this many pixels' widths from one pixel of a surface to the next."""

CONVEX_BEND, CONCAVE_BEND = math.cos(math.radians(33)), math.cos(math.radians(16))
"""Neighbours on one patch turn by less than this. Solids that touch meet in a concave crease."""

ONE_SIDED = 3.5
"""A face has an edge if about this many more of 16 directions fall away on one side."""

_ROUND = np.array([(math.cos(k * math.pi / 8), math.sin(k * math.pi / 8)) for k in range(16)])


@dataclass(frozen=True, eq=False)
class OrientedPoints:
    """In the frame of the image that they are from.

    Attributes:
        faces: Position and normal (n, 6).
        pixels: The row and column of each.
        patches: The number of each one's smooth patch.
        edges: Points (m, 6) on occluding edges, each with the normal that a wall under it would
            have. They fix a flat part, whose faces alone fix little.
        edge_owners: The face point that each was found from.
        stride: The lattice's step in pixels.
    """

    faces: np.ndarray
    pixels: np.ndarray
    patches: np.ndarray
    edges: np.ndarray
    edge_owners: np.ndarray
    stride: int


def oriented_points(
    image: PinholeImage, wanted: np.ndarray, stride: int, noise: float
) -> OrientedPoints:
    """Sample the `wanted` pixels. `noise` is the error of depth, as a share of the depth."""
    depth, lens = image.depth, image.camera.lens
    reach = int(np.clip(round(2.5 * noise * lens[0]), max(2, stride // 2), 8))
    faces, pixels, numbers = _faces(depth, wanted, lens, stride, reach, noise)
    patches = _patches(faces, numbers, 3 * noise + 0.3 * stride / lens[0])
    edges, owners = _edges(depth, lens, faces, pixels, stride + reach, noise)
    return OrientedPoints(faces, pixels, patches, edges, owners, stride)


@step
def _ray(lens: tuple, row: float, column: float) -> Vector:
    return (column - lens[2]) / lens[0], (row - lens[3]) / lens[1], 1.0


@step
def _plane_at(
    depth: np.ndarray, lens: tuple, row: int, column: int, reach: int, noise: float
) -> tuple[float, float, float, bool]:
    """Return the depth and its slopes that 25 pixels round one fit, and whether they do fit."""
    middle = depth[row, column]
    n = su = sv = sz = suu = suv = svv = suz = svz = szz = 0.0
    for k in range(25):
        v, u = (k // 5 - 2) * reach // 2, (k % 5 - 2) * reach // 2
        z = depth[row + v, column + u] - middle
        if abs(z) < middle * (STEEPEST * max(abs(u), abs(v)) / lens[0] + 3 * noise) + 1e-9:
            n, su, sv, sz = n + 1, su + u, sv + v, sz + z
            suu, suv, svv = suu + u * u, suv + u * v, svv + v * v
            suz, svz, szz = suz + u * z, svz + v * z, szz + z * z
    uu, uv, vv = suu - su * su / n, suv - su * sv / n, svv - sv * sv / n
    uz, vz, spread = suz - su * sz / n, svz - sv * sz / n, uu * vv - uv * uv
    across, down = (uz * vv - vz * uv) / spread, (vz * uu - uz * uv) / spread
    misfit = (szz - sz * sz / n - across * uz - down * vz) / n
    fits = n >= 8 and spread > n and misfit < (middle * (1.5 * noise + 0.2 * reach / lens[0])) ** 2
    return middle + (sz - across * su - down * sv) / n, across, down, fits


@kernel
def _faces(
    depth: np.ndarray, wanted: np.ndarray, lens: tuple, stride: int, reach: int, noise: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    numbers = np.full((depth.shape[0] // stride + 2, depth.shape[1] // stride + 2), -1, np.int32)
    faces, pixels = np.empty((numbers.size, 6), np.float32), np.empty((numbers.size, 2), np.int32)
    count = 0
    for row in range(reach, depth.shape[0] - reach, stride):
        for column in range(reach, depth.shape[1] - reach, stride):
            if not wanted[row, column]:
                continue
            z, across, down, fits = _plane_at(depth, lens, row, column, reach, noise)
            if fits:
                ray, x, y = _ray(lens, row, column), across * lens[0] / z, down * lens[1] / z
                set_row(faces, count, times(ray, z))
                set_row(faces[:, 3:], count, unit((x, y, -1.0 - x * ray[0] - y * ray[1])))
                pixels[count, 0], pixels[count, 1] = row, column
                numbers[(row - reach) // stride + 1, (column - reach) // stride + 1] = count
                count += 1
    return faces[:count].copy(), pixels[:count].copy(), numbers


@step
def _root(parents: np.ndarray, index: int) -> int:
    while parents[index] != index:
        parents[index] = parents[parents[index]]
        index = parents[index]
    return index


@kernel
def _patches(faces: np.ndarray, numbers: np.ndarray, tolerance: float) -> np.ndarray:
    """Join the neighbours that continue each other. A patch has the number of one of its points."""
    parents, normals = np.arange(len(faces)), faces[:, 3:]
    for row in range(1, numbers.shape[0]):
        for column in range(1, numbers.shape[1]):
            here = numbers[row, column]
            for other in (numbers[row - 1, column], numbers[row, column - 1]):
                if here >= 0 and other >= 0:
                    offset = minus(row_of(faces, other), row_of(faces, here))
                    first, second = row_of(normals, here), row_of(normals, other)
                    bend = CONVEX_BEND if dot(minus(second, first), offset) > 0 else CONCAVE_BEND
                    apart = abs(dot(plus(first, second), offset)) / 2
                    if dot(first, second) > bend and apart < tolerance * faces[here, 2]:
                        parents[_root(parents, here)] = _root(parents, other)
    for index in range(len(faces)):
        parents[index] = _root(parents, index)
    return parents


@step
def _falls_away(
    depth: np.ndarray, lens: tuple, face: tuple, row: float, column: float, margin: float
) -> bool:
    """Return whether a pixel has no depth, or one well beyond a face's plane."""
    if not (0 <= row + 0.5 < depth.shape[0] and 0 <= column + 0.5 < depth.shape[1]):
        return False
    down, across = int(row + 0.5), int(column + 0.5)
    z = depth[down, across]
    return not z > 0 or dot(face[0], _ray(lens, down, across)) * z - face[1] < -margin


@step
def _way_to_edge(
    depth: np.ndarray, lens: tuple, face: tuple, pixel: tuple, reach: int, margin: float
) -> tuple[float, float, int]:
    """Return the direction in which a face falls away, and the steps to there; 0 if it does not."""
    (row, column), right, below = pixel, 0.0, 0.0
    for k in range(len(_ROUND)):
        x, y = _ROUND[k, 0], _ROUND[k, 1]
        if _falls_away(depth, lens, face, row + reach * y, column + reach * x, margin):
            right += x
            below += y
    strength = math.sqrt(right * right + below * below)
    across, down = right / strength, below / strength
    for steps in range(1, reach + 1 if strength > ONE_SIDED else 0):
        if _falls_away(depth, lens, face, row + steps * down, column + steps * across, margin):
            return across, down, steps
    return 0.0, 0.0, 0


@kernel
def _edges(
    depth: np.ndarray, lens: tuple, faces: np.ndarray, pixels: np.ndarray, reach: int, noise: float
) -> tuple[np.ndarray, np.ndarray]:
    """Find the faces that fall away on one side, and walk from each to its edge."""
    edges, owners, count = np.empty_like(faces), np.empty(len(faces), np.int64), 0
    for i in range(len(faces)):
        point, normal = row_of(faces, i), row_of(faces[:, 3:], i)
        row, column = pixels[i, 0], pixels[i, 1]
        face, margin = (normal, dot(normal, point)), point[2] * (4 * noise + 0.35 * reach / lens[0])
        across, down, steps = _way_to_edge(depth, lens, face, (row, column), reach, margin)
        ray = _ray(lens, row + (steps - 0.5) * down, column + (steps - 0.5) * across)
        if steps and abs(dot(normal, ray)) > 0.25:
            outward = (across, down, -across * ray[0] - down * ray[1])
            set_row(edges, count, times(ray, face[1] / dot(normal, ray)))
            set_row(edges[:, 3:], count, unit(minus(outward, times(normal, dot(outward, normal)))))
            owners[count] = i
            count += 1
    return edges[:count].copy(), owners[:count].copy()
