"""Measured surface that goes on flush where a model's face ends.

That is how a missing hole, a longer bolt or a wall looks. A neighbour meets a part at a step or
at a crease.
"""

from __future__ import annotations

import numpy as np

from ipoly_ros.geometry.vectors import dot, rotated, row_of
from ipoly_ros.kernels import kernel

LEAST_FACING = 0.35


@kernel
def flush_pixels(
    depth: np.ndarray,
    fitting: np.ndarray,
    allowed: np.ndarray,
    triangles: np.ndarray,
    planes: np.ndarray,
    T_model_image: np.ndarray,
    lens: tuple,
    tolerance: float,
    reach: int,
) -> np.ndarray:
    """Return the `allowed` pixels that continue the plane of a `fitting` one, within `reach`."""
    height, width = depth.shape
    flush, queue, tail = np.zeros(depth.shape, np.bool_), np.empty((depth.size, 4), np.int32), 0
    eye = (T_model_image[0, 3], T_model_image[1, 3], T_model_image[2, 3])
    for row in range(1, height - 1):
        for column in range(1, width - 1):
            beside = allowed[row - 1, column] | allowed[row + 1, column]
            if fitting[row, column] and (
                beside | allowed[row, column - 1] | allowed[row, column + 1]
            ):
                queue[tail, 0], queue[tail, 1] = row, column
                queue[tail, 2], queue[tail, 3] = triangles[row, column], 0
                tail += 1
    for head in range(len(queue)):
        if head == tail:
            break
        triangle, steps = queue[head, 2], queue[head, 3]
        normal = row_of(planes, triangle)
        for down, across in ((0, 1), (0, -1), (1, 0), (-1, 0)):
            row, column = queue[head, 0] + down, queue[head, 1] + across
            is_inside = 0 <= row < height and 0 <= column < width and steps < reach
            if (
                not is_inside
                or flush[row, column]
                or fitting[row, column]
                or not allowed[row, column]
            ):
                continue
            ray = ((column - lens[2]) / lens[0], (row - lens[3]) / lens[1], 1.0)
            facing = dot(normal, rotated(T_model_image, ray))
            off = facing * depth[row, column] + dot(normal, eye) - planes[triangle, 3]
            if abs(off) < tolerance and abs(facing) > LEAST_FACING:
                flush[row, column] = True
                queue[tail, 0], queue[tail, 1] = row, column
                queue[tail, 2], queue[tail, 3] = triangle, steps + 1
                tail += 1
    return flush
