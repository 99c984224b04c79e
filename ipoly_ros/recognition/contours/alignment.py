"""Refining placings of a query on a contour, and measuring how well one fits."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag
from scipy.spatial import cKDTree

from ipoly_ros.algebra.motions import motion_generators, small_motions
from ipoly_ros.algebra.polynomial import frame_matrix
from ipoly_ros.estimation.samples import thinned, whitening
from ipoly_ros.geometry.poses import transform_points
from ipoly_ros.recognition.contours.model import ContourModel

STRAY = 0.08
"""No point counts as farther from the model than this share of the query's size."""

COVERED = 0.06
"""A sample of the model is seen if the query comes within this share of its size."""


@dataclass(frozen=True, eq=False)
class Query:
    """A curve to recognise. Its `points` are centred and divided by its `size`."""

    points: np.ndarray
    centre: np.ndarray
    size: float
    matching: str

    @property
    def to_input(self) -> np.ndarray:
        """The 3x3 map from `points` to the frame in which they were given."""
        return frame_matrix(self.centre, self.size)


@dataclass(frozen=True, eq=False)
class Match:
    """A model placed on the query.

    Attributes:
        pose: From the model's frame to the query's.
        misfit: The RMS distance between the two that white noise does not explain, as a share
            of the query's size.
        scatter: The whole RMS distance, as such a share.
        coverage: The share of the model that the query shows.
        aspect: The query's least spread over its greatest.
    """

    model: ContourModel
    pose: np.ndarray
    misfit: float
    scatter: float
    coverage: float
    aspect: float


def refine(
    model: ContourModel, query: Query, placings: np.ndarray, count: int, steps: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return placings (k, 3, 3) after robust Gauss-Newton steps on `count` of the points.

    Their mean distances are returned too, as shares of the query's size: shrinking the
    query gains nothing.
    """
    points, generators = thinned(query.points, count), motion_generators(2, query.matching)
    if query.matching == "affine":
        # As if the query were round, or the damping would stall the steps of a slender one.
        generators = generators @ block_diag(whitening(query.points), 1.0)
    lifted = np.column_stack([points, np.ones(len(points))])
    velocities = np.einsum("gij,nj->nig", generators[:, :2], lifted)
    growth = np.einsum("gii->g", generators) / 2
    if query.matching == "rigid":
        placings = placings.copy()
        placings[:, :2, :2] *= query.size / np.linalg.norm(placings[:, :2, :1], axis=1)[:, None]
    for _ in range(steps):
        offsets, directions = _offsets(model, lifted @ placings[:, :2].transpose(0, 2, 1))
        distances = np.linalg.norm(offsets, axis=2)
        typical = 3 * distances.mean(axis=1, keepdims=True) + 1e-3 * model.size
        weights = 1 / (1 + (distances / typical) ** 2) / model.size
        pulled = (directions @ placings[:, :2, :2]) * weights[..., None]
        jacobian = pulled[..., :1] * velocities[:, 0] + pulled[..., 1:] * velocities[:, 1]
        signed = (offsets * directions).sum(axis=2) * weights
        jacobian -= signed[..., None] * growth
        normal = jacobian.transpose(0, 2, 1) @ jacobian
        normal += 1e-4 * np.einsum("kgg->k", normal)[:, None, None] * np.eye(len(generators))
        change = np.linalg.solve(normal, jacobian.transpose(0, 2, 1) @ signed[..., None])[..., 0]
        placings = placings @ small_motions(-change.clip(-0.2, 0.2), generators)
    return placings, distances.mean(axis=1) / np.sqrt(np.abs(np.linalg.det(placings)))


def measure(model: ContourModel, points: np.ndarray, placing: np.ndarray) -> Match:
    """Return how well a query of size 1 fits at a placing.

    Noise and misfit are told apart by neighbours: their offsets share the misfit only.
    """
    pose, placed = np.linalg.inv(placing), transform_points(placing, points)
    offsets = _from_samples(model, placed, model.tree.query(placed)[1]) @ pose[:2, :2].T
    feet = points - offsets
    offsets *= STRAY / np.maximum(np.linalg.norm(offsets, axis=1, keepdims=True), STRAY)
    neighbours = cKDTree(feet).query(feet, [2, 3])[1]
    shared = max((offsets[:, None] * offsets[neighbours]).sum(axis=2).mean(), 0.0)
    gaps = cKDTree(points).query(transform_points(pose, model.anchors))[0]
    scatter = np.sqrt((offsets**2).sum(axis=1).mean())
    coverage = np.clip(2 - gaps / (0.66 * COVERED), 0, 1).mean()
    aspect = 1 / float(np.linalg.cond(points))
    return Match(model, pose, float(np.sqrt(shared)), float(scatter), float(coverage), aspect)


def pose_covariance(match: Match, query: Query) -> np.ndarray:
    """Return the covariance of the model origin's x and y and of the turn, in the input's frame."""
    points = query.points
    nearest = match.model.tree.query(transform_points(np.linalg.inv(match.pose), points))[1]
    normals = match.model.normals[nearest] @ np.linalg.inv(match.pose[:2, :2])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    generators = motion_generators(2, query.matching)
    lifted = np.column_stack([points, np.ones(len(points))])
    jacobian = np.einsum("ni,gij,nj->ng", normals, generators[:, :2], lifted)
    variance = (match.scatter**2 + 1e-8) / len(points) + match.misfit**2 / 8
    strengths, axes = np.linalg.eigh(jacobian.T @ jacobian / len(points))
    strengths[strengths < 1e-4] = 0.0
    covariance = axes / (strengths / variance + 3 / np.pi**2) @ axes.T
    shifts = query.size * (generators[:, :2] @ match.pose[:, 2]).T
    effect = np.vstack([shifts, np.eye(len(generators))[2]])
    return effect @ covariance @ effect.T


def _offsets(model: ContourModel, placed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return points' offsets from the curve, and the unit directions in which those grow."""
    nearest = model.grid[1][model.cells(placed)]
    offsets = _from_samples(model, placed, nearest, 1 / model.to_grid[0, 0])
    directions = offsets + 1e-9 * model.size * model.normals[nearest]
    return offsets, directions / (np.linalg.norm(directions, axis=-1, keepdims=True) + 1e-300)


def _from_samples(
    model: ContourModel, placed: np.ndarray, nearest: np.ndarray, slack: float = 0.0
) -> np.ndarray:
    """Return points' offsets from the short tangent segments at these samples."""
    offsets, tangents = placed - model.points[nearest], model.normals[nearest][..., ::-1] * (1, -1)
    reach = model.reach[nearest] + slack
    return offsets - tangents * (offsets * tangents).sum(axis=-1).clip(-reach, reach)[..., None]
