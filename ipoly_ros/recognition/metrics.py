"""How far an estimated pose is from the true one, and whether that counts as right."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ipoly_ros.errors import InputError
from ipoly_ros.geometry.hausdorff import farthest_from
from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.geometry.poses import invert, transform_points
from ipoly_ros.geometry.proximity import distances_to_mesh

GAP_TOLERANCE = 1e-5
"""The gap is never too large, and is too small by at most this many metres."""

SAMPLES = 4000
"""This many points place a 95th percentile to within a third of a percent of the surface."""


def gap(
    mesh: Mesh, estimated_pose: np.ndarray, true_pose: np.ndarray, enough: float = np.inf
) -> float:
    """Return the Hausdorff distance between a mesh's surface at two poses, in metres.

    It is zero under a true symmetry, and sees one small hole out of place. To save time, the
    first distance found that is more than `enough` is returned.
    """
    if not len(mesh.triangles):
        raise InputError("the gap is between surfaces, and a cloud of points has no triangles")
    farthest = 0.0
    for motion in _both_ways(estimated_pose, true_pose):
        farthest = farthest_from(mesh, mesh.transformed(motion), GAP_TOLERANCE, farthest, enough)
    return farthest


def partial_gap(
    mesh: Mesh, estimated_pose: np.ndarray, true_pose: np.ndarray, coverage: float
) -> float:
    """Return the distance within which a share of the surface lies of the other, both ways."""
    points = mesh.sample(SAMPLES, np.random.default_rng(0))[0]
    return max(
        float(np.quantile(distances_to_mesh(mesh, transform_points(motion, points)), coverage))
        for motion in _both_ways(estimated_pose, true_pose)
    )


def _both_ways(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return invert(first) @ second, invert(second) @ first


@dataclass(frozen=True)
class Criterion:
    """When a pose is right.

    Attributes:
        metres: The gap must be under this,
        share_of_size: or under this share of the object's diameter.
        coverage: The share of the surface that must hold to it.
    """

    metres: float = 0.0
    share_of_size: float = 0.0
    coverage: float = 1.0

    def limit(self, mesh: Mesh) -> float:
        """Return the limit for one object, in metres."""
        return max(self.metres, self.share_of_size * mesh.diameter)

    def holds(self, mesh: Mesh, estimated_pose: np.ndarray, true_pose: np.ndarray) -> bool:
        """Return whether an estimated pose of a mesh is right."""
        limit = self.limit(mesh)
        if self.coverage < 1:
            return partial_gap(mesh, estimated_pose, true_pose, self.coverage) < limit
        return gap(mesh, estimated_pose, true_pose, limit) < limit


SCANNER = Criterion(0.001)
"""Right, for a structured-light scanner."""

STEREO = Criterion(0.003)
"""Right, for stereo and other cameras whose depth is off by a millimetre or so."""

FOUND = Criterion(share_of_size=0.1)
"""Found, for a part in a bin."""

REAL = Criterion(0.01, 0.1, 0.95)
"""Right, where the truth is itself millimetres off, or the mesh is a scan with dents."""


def add_s(model_points: np.ndarray, estimated_pose: np.ndarray, true_pose: np.ndarray) -> float:
    """Return the mean distance from the truly placed model to the estimated one, in metres.

    Other work reports it. It cannot say that a pose is right: a mean hides a misplaced hole.
    """
    from scipy.spatial import cKDTree

    placed = transform_points(invert(estimated_pose) @ true_pose, model_points[:1000])
    return float(cKDTree(model_points).query(placed)[0].mean())
