"""A view, reduced to what recognition needs, at a size that does not depend on the sensor.

A virtual camera at the sensor looks straight at the object, whichever axis the sensor calls
forward. Its image has a few hundred cells on the object, and each cell gives one averaged point.
The data frame has that camera's axes, and its origin on the object.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ipoly_ros.errors import InputError
from ipoly_ros.estimation.samples import even_indices
from ipoly_ros.geometry.poses import invert, make_pose, rotation_angle, transform_points
from ipoly_ros.geometry.view import View
from ipoly_ros.recognition.observation.free_space import (
    CELL,
    NEAREST,
    POINT,
    FreeSpace,
    free_space_image,
    outline_shares,
    surroundings,
)
from ipoly_ros.recognition.observation.object_image import ObjectImage, object_image
from ipoly_ros.recognition.observation.support_plane import support_plane
from ipoly_ros.recognition.observation.virtual_camera import (
    COUNT,
    ORDER,
    PLACE,
    average,
    face,
    lay_out,
)
from ipoly_ros.recognition.proposals.moments import describe

FEWEST_POINTS = 20
MOST_POINTS = 12_000

AVERAGING_ERROR = 0.08
"""Means of cells, and the surfels under them, miss a surface by this share of a cell."""


@dataclass(frozen=True, eq=False)
class Observation:
    """One view in its data frame.

    Attributes:
        points: Position and weight (n, 4), ordered so that any prefix is spread evenly.
        areas: How much of the image, in square metres at the object, each point stands for.
        signature: The view's moments, about its `centroid`.
        radius: The points' root-mean-square distance from their mean.
        occluded: The share of the outline that something nearer, or the frame's edge, makes.
        silhouette: The share of the outline that the sensor saw past.
        scale: The Student's t scale of the residuals that the right model leaves.
        seen: The same view at full resolution.
    """

    points: np.ndarray
    areas: np.ndarray
    signature: np.ndarray
    centroid: np.ndarray
    radius: float
    scale: float
    seen: ObjectImage
    sight: FreeSpace
    occluded: float
    silhouette: float
    T_sensor_data: np.ndarray
    T_world_sensor: np.ndarray

    @cached_property
    def area(self) -> float:
        """How much of the image the object covers, in square metres at the object."""
        return float(self.areas.sum())

    @property
    def posed(self) -> bool:
        """Whether the fixed frame is another than the sensor's."""
        return not np.array_equal(self.T_world_sensor, np.eye(4))

    @cached_property
    def T_world_data(self) -> np.ndarray:
        return self.T_world_sensor @ self.T_sensor_data

    @cached_property
    def T_data_image(self) -> np.ndarray:
        return invert(self.T_sensor_data) @ self.seen.image.T_sensor_image

    def repeats(self, other: Observation) -> bool:
        """Return whether both show the same thing from the same place."""
        moved = transform_points(self.T_world_data, self.centroid) - transform_points(
            other.T_world_data, other.centroid
        )
        return bool(
            np.linalg.norm(moved) < 0.03 * self.radius
            and rotation_angle(self.T_world_data, other.T_world_data) < 0.03
            and np.linalg.norm(self.signature - other.signature) < 3.0
        )


def observe(view: View, seen: ObjectImage | None = None) -> Observation:
    """Reduce a view to what the search needs. Its image may be at hand."""
    points = view.points
    if len(points) > MOST_POINTS:
        points = points.take(even_indices(len(points), MOST_POINTS), axis=0)
    _require_enough(len(points))
    rotation, distance, rays = face(points)
    _require_viewpoint(points, rotation[2], rays)
    window, shape, spacing = lay_out(rays)
    cell = float(window[CELL] * distance)
    T_sensor_data = make_pose(rotation.T, distance * rotation[2])
    if seen is None:
        finest = spacing * math.sqrt(len(points) / len(view.points))
        seen = object_image(view, make_pose(rotation.T), rays, finest)
    raw, shared = seen.noise.white, 2 * min(seen.noise.smooth, 3 * seen.noise.white)
    nearest, cells = average(rays, window, shape, 2.0 * cell + 4.0 * raw)
    _require_enough(len(cells), FEWEST_POINTS // 2)
    around = surroundings(shape, window, rotation, view.scene)
    image = free_space_image(nearest, around)
    tolerance, in_data = 2 * raw + 0.004 * distance, cells[:, :3] - (0.0, 0.0, distance)
    support, raised = np.zeros(4), np.ones(len(cells), bool)
    if view.support is not None:
        support = view.support @ view.T_world_sensor @ T_sensor_data
    elif view.scene is not None:
        support = support_plane(image, around, in_data, distance, tolerance)
        raised = in_data @ support[:3] + support[3] > tolerance
        seen = seen.standing_on(support @ invert(T_sensor_data))
    per_cell = (window[CELL] / spacing) ** 2
    cells[:, :3] = in_data
    cells[:, COUNT] = np.sqrt(np.minimum(cells[:, COUNT] / per_cell, 1.0))
    cells = cells[raised] if raised.mean() > 0.5 else cells
    cells = cells[np.argsort(cells[:, ORDER])]
    averaged = np.ascontiguousarray(cells[:, :4], np.float32)
    areas = (averaged[:, COUNT] * np.float32(cell)) ** 2
    own = np.full((*shape, 2), np.inf, np.float32)
    own.reshape(-1, 2)[cells[:, PLACE].astype(int), POINT] = np.arange(len(cells))
    own[..., NEAREST] = np.where(own[..., POINT] < np.inf, nearest + np.float32(raw), np.inf)
    return Observation(
        averaged,
        areas,
        *describe(np.ascontiguousarray(averaged[:, :3]), areas),
        float(np.sqrt(cells[:, :3].var(axis=0).sum())),
        0.7 * math.hypot(0.85 * raw / math.sqrt(per_cell), shared, AVERAGING_ERROR * cell),
        seen,
        FreeSpace(image, window, distance, support, 2 * shared, own),
        *outline_shares(image, cell),
        T_sensor_data,
        view.T_world_sensor,
    )


def _require_enough(count: int, needed: int = FEWEST_POINTS) -> None:
    if count < needed:
        raise InputError(f"too few distinct points: {count}, and recognition needs {needed}")


def _require_viewpoint(points: np.ndarray, forward: np.ndarray, rays: np.ndarray) -> None:
    """Refuse points that a range sensor at the origin cannot have seen as a surface."""
    if np.mean(points[:: 1 + len(points) // 200] @ forward <= 0) > 0.1:
        raise InputError("the points surround the sensor; they must be in the sensor's own frame")
    _require_enough(rays.shape[1])
    sample = rays[:2, :: 1 + rays.shape[1] // 200].astype(float)
    sample -= sample[:, :1]
    (across, both), (_, down) = (sample @ sample.T).tolist()
    if not across * down - both * both > 1e-5 * (across + down) ** 2:
        raise InputError("the points lie on a line as the sensor sees them, and show no surface")
