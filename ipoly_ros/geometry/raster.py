"""Depth images of meshes, by a z-buffer that needs no graphics library."""

from __future__ import annotations

import math

import numpy as np

from ipoly_ros.geometry.camera import Camera
from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.geometry.vectors import Vector, cross, dot, moved, row_of, set_row, times, uint32
from ipoly_ros.kernels import kernel, step

NEAR = 1e-4
"""Nothing nearer to the camera than this is drawn."""

NARROW = 6
"""Across this many pixels it is quicker to test them all than to find a triangle's span."""


def render(mesh: Mesh, T_camera_mesh: np.ndarray, camera: Camera) -> tuple[np.ndarray, np.ndarray]:
    """Return each pixel's depth (+Inf where it meets nothing) and triangle (-1 there)."""
    depth = np.full((camera.height, camera.width), np.inf, np.float32)
    faces = np.full(depth.shape, -1, np.int32)
    pose = np.array(T_camera_mesh, float, order="C")
    _draw(mesh.vertices, mesh.triangles, pose, camera.lens, depth, faces)
    return depth, faces


@step
def _pixel_bounds(point: Vector, lens: tuple, width: int, height: int) -> tuple[int, int, int, int]:
    """Return the first column and row at or past a vertex, and the last at or before it.

    A vertex behind the camera has no image, so its triangles may cover any pixel.
    """
    fx, fy, cx, cy = lens
    if not point[2] >= NEAR:
        return 0, 0, width - 1, height - 1
    column = min(max(point[0] / point[2] * fx + cx, -1.0), width)
    row = min(max(point[1] / point[2] * fy + cy, -1.0), height)
    return (
        max(math.ceil(column), 0),
        max(math.ceil(row), 0),
        min(math.floor(column), width - 1),
        min(math.floor(row), height - 1),
    )


@step
def _inside(side: Vector, y: float, lens: tuple, start: float, stop: float) -> tuple[float, float]:
    """Shorten a row's span of columns to the inner side of one edge, with a little to spare."""
    crossing = -(side[1] * y + side[2]) / side[0] * lens[0] + lens[2]
    if side[0] > 0:
        return min(max(start, crossing), stop), stop
    return start, max(min(stop, crossing + 0.01), start) if side[0] < 0 else stop


@kernel
def _draw(
    corners: np.ndarray,
    triangles: np.ndarray,
    pose: np.ndarray,
    lens: tuple,
    depth: np.ndarray,
    faces: np.ndarray,
) -> None:
    """Test rays against the three planes through the eye and each edge, which needs no clipping."""
    fx, fy, cx, cy = lens
    vertices, bounds = np.empty((len(corners), 3)), np.empty((len(corners), 4), np.int32)
    for i in range(len(corners)):
        set_row(vertices, i, moved(pose, row_of(corners, i)))
        bounds[i, 0], bounds[i, 1], bounds[i, 2], bounds[i, 3] = _pixel_bounds(
            row_of(vertices, i), lens, depth.shape[1], depth.shape[0]
        )
    for face in range(len(triangles)):
        a, b, c = uint32(triangles[face, 0]), uint32(triangles[face, 1]), uint32(triangles[face, 2])
        left = min(bounds[a, 0], bounds[b, 0], bounds[c, 0])
        top = min(bounds[a, 1], bounds[b, 1], bounds[c, 1])
        right = max(bounds[a, 2], bounds[b, 2], bounds[c, 2])
        bottom = max(bounds[a, 3], bounds[b, 3], bounds[c, 3])
        if left > right or top > bottom:
            continue
        first, second, third = row_of(vertices, a), row_of(vertices, b), row_of(vertices, c)
        if max(first[2], second[2], third[2]) < NEAR:
            continue
        side_a, side_b, side_c = cross(second, third), cross(third, first), cross(first, second)
        volume = dot(first, side_a)
        narrows = right - left > NARROW and min(first[2], second[2], third[2]) >= NEAR
        for row in range(top, bottom + 1):
            start, stop = float(left), float(right)
            if narrows:
                for side in (side_a, side_b, side_c):
                    start, stop = _inside(times(side, volume), (row - cy) / fy, lens, start, stop)
            for column in range(int(start), int(stop) + 1):
                ray = ((column - cx) / fx, (row - cy) / fy, 1.0)
                weights = (dot(ray, side_a), dot(ray, side_b), dot(ray, side_c))
                if min(weights) < -1e-16 and max(weights) > 1e-16:
                    continue
                z = volume / (weights[0] + weights[1] + weights[2])
                if NEAR < z < depth[row, column]:
                    depth[row, column] = z
                    faces[row, column] = face
