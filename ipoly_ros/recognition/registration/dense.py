"""The last registration: projective point-to-plane ICP on the model's own triangles and edges."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ipoly_ros.geometry.poses import invert
from ipoly_ros.geometry.raster import render
from ipoly_ros.geometry.solve import normal_equations, solve_in_place
from ipoly_ros.geometry.vectors import cross, dot, moved, rotated, row_of, set_column
from ipoly_ros.kernels import kernel, step
from ipoly_ros.perception.pinhole_image import cropped
from ipoly_ros.recognition.models.model import Model
from ipoly_ros.recognition.observation.object_image import ObjectImage
from ipoly_ros.recognition.registration.edges import edge_pairs
from ipoly_ros.recognition.registration.residuals import apply_motion

FACE_POINTS = 1500
EDGE_POINTS = 1200
ROUNDS, STEPS = 4, 4
"""Pairs are found anew in each round, and weighed anew in each of its steps."""

EDGE_ERROR = 0.35
"""The error of a sharp edge's place in pixels: a little more than rounding to whole ones."""

SHARED_PIXELS = 150
"""About this many pixels share a smooth error, and so count as one."""

MOST_INDEPENDENT = 25
"""Errors of the model, and a sensor's broadest, leave no more independent points than this."""

LEAST_ERROR = 0.04
"""No surface is taken to be measured better than this share of a pixel."""


class Registration(NamedTuple):
    """A pose from the image's frame to the model's centred one.

    Attributes:
        T_model_image: The pose.
        information: On a small turn and shift of the data in the model's frame (6, 6).
        scale: The robust standard deviation of the faces' residuals, in metres.
        shared: The part of it that is not the noise of single pixels.
        edge_error: The root-mean-square residual of the edges, in pixels; 0 with too few.
    """

    T_model_image: np.ndarray
    information: np.ndarray
    scale: float
    shared: float
    edge_error: float


def least_scale(seen: ObjectImage) -> float:
    """Return the scale that residuals along the normals have at the least."""
    return max(0.75 * seen.noise.white, LEAST_ERROR * seen.pixel)


def register(model: Model, seen: ObjectImage, T_model_image: np.ndarray) -> Registration:
    """Refine a pose that is right to within a few pixels."""
    solid, (top, left, bottom, right) = model.solid, seen.box
    stride = max(round(math.sqrt(seen.area / FACE_POINTS)), 1)
    lattice = slice(top, bottom, stride), slice(left, right, stride)
    camera, lens = cropped(seen.image.camera, *lattice), seen.image.camera.lens
    depth = np.where(seen.own[lattice], seen.image.depth[lattice], np.float32(0.0))
    creases = solid.creases if model.exact else solid.creases[:0]
    spacing = max(seen.pixel, solid.crease_length / (2 * EDGE_POINTS))
    least, pose = least_scale(seen), T_model_image.copy()
    scale = math.hypot(seen.noise.total, model.tolerance, 0.5 * seen.pixel)
    for _ in range(ROUNDS):
        T_image_model = invert(pose)
        triangles = render(solid.mesh, T_image_model, camera)[1]
        faces = _face_pairs(depth, triangles, camera.lens, solid.planes, pose)
        margin = 3 * max(scale, seen.noise.white) + 0.5 * seen.pixel
        edges = edge_pairs(creases, T_image_model, seen.image.depth, lens, margin, spacing)
        sizes = least, seen.pixel, model.size, float(seen.area)
        system, scale, edge_error, travel = _solve(faces, edges, pose, scale, sizes)
        if travel < 0.25 * seen.pixel + 0.3 * scale:
            break
    information = system[:6, :6] - np.outer(system[:6, 6], system[:6, 6]) / system[6, 6]
    return Registration(pose, information, scale, shared_error(scale, least), edge_error)


@kernel
def shared_error(scale: float, least: float) -> float:
    """Return what is left of a scale of residuals beyond the noise of single pixels."""
    return math.sqrt(max(scale * scale - (1.4 * least) ** 2, 0.0))


@kernel
def _face_pairs(
    depth: np.ndarray, triangles: np.ndarray, lens: tuple, planes: np.ndarray, pose: np.ndarray
) -> np.ndarray:
    """Return rows of a point in the image's frame, and the model's plane on the same ray."""
    pairs, count = np.empty((depth.size, 7)), 0
    for row in range(depth.shape[0]):
        for column in range(depth.shape[1]):
            z, triangle = depth[row, column], triangles[row, column]
            ray = ((column - lens[2]) / lens[0], (row - lens[3]) / lens[1], 1.0)
            if triangle >= 0 and 0 < z < np.inf:
                for axis in range(3):
                    pairs[count, axis] = ray[axis] * z
                for term in range(4):
                    pairs[count, 3 + term] = planes[triangle, term]
                count += abs(dot(row_of(planes, triangle), rotated(pose, ray))) > 0.15
    return pairs[:count]


@step
def _write_rows(pairs: np.ndarray, pose: np.ndarray, rows: np.ndarray, first: int) -> None:
    for i in range(len(pairs)):
        point, normal = moved(pose, row_of(pairs, i)), (pairs[i, 3], pairs[i, 4], pairs[i, 5])
        set_column(rows, 0, first + i, cross(point, normal))
        set_column(rows, 3, first + i, normal)
        rows[6, first + i], rows[7, first + i] = 0.0, dot(point, normal) - pairs[i, 6]


@step
def _rescaled(residuals: np.ndarray, scale: float, least: float, most: float) -> float:
    """Step towards the standard deviation of the residuals that are no outliers."""
    for _ in range(3):
        squares, total = 0.0, 1e-9
        for residual in residuals:
            weight = 1.0 / (1.0 + (residual / (3.0 * scale)) ** 2) ** 3
            squares, total = squares + weight * residual * residual, total + weight
        scale = min(max(1.22 * math.sqrt(squares / total), least), most)
    return scale


@step
def _weigh(rows: np.ndarray, first: int, end: int, width: float, variance: float) -> None:
    """Apply Geman and McClure's weights, and divide by each residual's standard deviation."""
    for i in range(first, end):
        weight = 1.0 / ((1.0 + (rows[7, i] / width) ** 2) * math.sqrt(variance))
        for line in range(8):
            rows[line, i] *= weight


@kernel
def _solve(
    faces: np.ndarray, seen_edges: np.ndarray, pose: np.ndarray, scale: float, sizes: tuple
) -> tuple[np.ndarray, float, float, float]:
    """Refine the pose in place, with how fat the sensor draws edges as a seventh unknown.

    Returns the normal equations, the faces' scale, the edges' error and how far the pose moved.
    """
    least, pixel, size, area = sizes
    edges, eye = np.empty((len(seen_edges), 7)), (pose[0, 3], pose[1, 3], pose[2, 3])
    for i in range(len(edges)):
        outward = rotated(pose, (seen_edges[i, 3], seen_edges[i, 4], seen_edges[i, 5]))
        for axis in range(3):
            edges[i, axis], edges[i, 3 + axis] = seen_edges[i, axis], outward[axis]
        edges[i, 6] = dot(outward, eye)
    middle, end = len(faces), len(faces) + len(edges)
    rows, system, damped = np.empty((8, end), np.float32), np.empty((8, 8)), np.empty((8, 8))
    fatness, travel, edge_scale = 0.0, 0.0, 1.5 * pixel
    for _ in range(STEPS):
        _write_rows(faces, pose, rows, 0)
        _write_rows(edges, pose, rows, middle)
        for i in range(middle, end):
            rows[6, i], rows[7, i] = -1.0, rows[7, i] - fatness
        scale = _rescaled(rows[7, :middle], scale, least, max(0.04 * size, least))
        edge_scale = _rescaled(rows[7, middle:], edge_scale, EDGE_ERROR * pixel, 3.0 * pixel)
        shared = shared_error(scale, least)
        independent = min(max(area / SHARED_PIXELS, 4.0), MOST_INDEPENDENT)
        _weigh(rows, 0, middle, 4.0 * scale, scale**2 + shared**2 * middle / independent)
        of_edge = edge_scale**2 * (2.0 + 10.0 * min(shared / pixel, 1.0))
        _weigh(rows, middle, end, 5.0 * edge_scale, of_edge + shared**2 * len(edges) / independent)
        normal_equations(rows, end, system)
        stiffness = 1.0 / ((0.15 * pixel) ** 2 + shared**2)
        system[6, 6] += stiffness
        system[6, 7] += stiffness * fatness
        damped[:] = system
        for axis in range(6):
            damped[axis, axis] += (size**2 / 4 if axis < 3 else 1.0) / (2.0 * (pixel + scale)) ** 2
        solve_in_place(damped)
        turn = (-damped[0, 7], -damped[1, 7], -damped[2, 7])
        shift = (-damped[3, 7], -damped[4, 7], -damped[5, 7])
        apply_motion(pose, turn, shift)
        fatness -= damped[6, 7]
        travel += math.sqrt(dot(turn, turn) * size**2 / 4 + dot(shift, shift))
    return system, scale, edge_scale / pixel if len(edges) >= 20 else 0.0, travel
