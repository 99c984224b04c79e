"""Where two posed models differ by more than their `detail`."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ipoly_ros.estimation.posterior.patches import Patches
from ipoly_ros.geometry.poses import invert, transform_points
from ipoly_ros.geometry.proximity import distances_to_mesh
from ipoly_ros.recognition.models.model import Model
from ipoly_ros.tracking.track import model_patches

EVERY = 1 << 16
"""More surfels than a model has: a small hole holds only a few."""
KEPT = 24
"""Patches that stand for one side of a difference."""
TELLING = 4.0
"""A difference of this many times the noise says no more for being larger."""


@dataclass(frozen=True, eq=False)
class Difference:
    """Patches of a model, in its file's frame, that a rival lacks, and the evidence in each."""

    patches: Patches
    weights: np.ndarray

    def __add__(self, other: Difference) -> Difference:
        return Difference(self.patches + other.patches, np.append(self.weights, other.weights))

    def __getitem__(self, chosen: np.ndarray) -> Difference:
        return Difference(self.patches[chosen], self.weights[chosen])

    def drawn(self, count: int) -> Difference:
        """Return patches drawn by their evidence, so that slight differences swamp no hole."""
        total = self.weights.sum()
        shares = (np.arange(count if total else 0) + 0.5) / count * total
        rows, times = np.unique(np.searchsorted(self.weights.cumsum(), shares), return_counts=True)
        return Difference(self.patches[rows], times * total / count)


def differences(
    first: Model, second: Model, T_second_first: np.ndarray, noise: float
) -> tuple[Difference, Difference]:
    """Return what each of two models has and the other lacks."""
    detail, back = min(first.detail, second.detail), invert(T_second_first)
    sides = (first, second, T_second_first), (second, first, back)
    apart = [_apart(*side, detail, TELLING * max(noise, detail)) for side in sides]
    one, other = (
        _confirmed(
            own.drawn(KEPT) + _covers(theirs, model, invert(pose), detail),
            model,
            rival,
            pose,
            detail,
        )
        for (model, rival, pose), own, theirs in zip(sides, apart, apart[::-1], strict=True)
    )
    return one, other


def _apart(model: Model, rival: Model, pose: np.ndarray, detail: float, most: float) -> Difference:
    patches = model_patches(model, EVERY)
    distances = rival.distances(transform_points(pose, patches.points))
    evidence = (patches.spacing * np.minimum(distances, most)) ** 2
    return Difference(patches, evidence)[distances > detail]


def _covers(
    walls: Difference, model: Model, T_model_rival: np.ndarray, detail: float
) -> Difference:
    """Return the places where a model's face may lie across a hole that the rival's walls make.

    Surfels are too wide to find those themselves, and they are what shows from most sides.
    """
    surface, placed = model_patches(model, EVERY), walls.patches.transformed(T_model_rival)
    near = model.distances(placed.points) < detail + 2 * surface.spacing
    lips = Difference(placed, walls.weights)[near].drawn(KEPT // 2)
    inside = lips.patches.points + 1.5 * detail * lips.patches.normals
    squares = (surface.points**2).sum(axis=1) - 2 * inside @ surface.points.T
    faces = surface[squares.argmin(axis=1)]
    heights = ((inside - faces.points) * faces.normals).sum(axis=1, keepdims=True)
    points = inside - heights * faces.normals
    return Difference(Patches(points, faces.normals, surface.spacing), lips.weights)


def _confirmed(
    found: Difference, model: Model, rival: Model, pose: np.ndarray, detail: float
) -> Difference:
    """Keep what the meshes bear out. A model made from scans has only its surfels to go by."""
    points, moved = found.patches.points, transform_points(pose, found.patches.points)
    if len(points) and len(model.mesh.triangles) and len(rival.mesh.triangles):
        own = distances_to_mesh(model.mesh, points)
        return found[distances_to_mesh(rival.mesh, moved) - own > detail]
    return found[rival.distances(moved) > detail]
