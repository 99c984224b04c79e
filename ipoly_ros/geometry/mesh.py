"""Triangle meshes."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ipoly_ros.errors import InputError
from ipoly_ros.geometry.poses import sphere_directions, transform_points


@dataclass(frozen=True, eq=False)
class Mesh:
    """Vertices (n, 3) and triangles (m, 3), in any winding. With no triangles it is a cloud."""

    vertices: np.ndarray
    triangles: np.ndarray = field(default_factory=lambda: np.empty((0, 3), np.int32))

    def __post_init__(self) -> None:
        vertices = np.require(self.vertices, np.float64, ["C", "W", "E"])
        triangles = np.require(self.triangles, np.int32, ["C", "W", "E"])
        if vertices.shape[1:] != (3,) or triangles.shape[1:] != (3,):
            raise InputError("a mesh's vertices and triangles must have three columns")
        if not np.isfinite(vertices).all():
            raise InputError("a vertex is not finite")
        if triangles.size and not 0 <= triangles.min() <= triangles.max() < len(vertices):
            raise InputError("a triangle names a vertex that does not exist")
        object.__setattr__(self, "vertices", vertices)
        object.__setattr__(self, "triangles", triangles)

    @property
    def centre(self) -> np.ndarray:
        """The middle of the bounding box."""
        return (self.vertices.min(axis=0) + self.vertices.max(axis=0)) / 2

    @property
    def extent(self) -> np.ndarray:
        """The sides of the bounding box."""
        return np.ptp(self.vertices, axis=0)

    @cached_property
    def diameter(self) -> float:
        """The greatest distance between two vertices, among those that stand out farthest."""
        extremes = self.vertices[[np.argmax(self.vertices @ way) for way in sphere_directions(200)]]
        return float(np.linalg.norm(extremes[:, None] - extremes, axis=-1).max())

    def transformed(self, pose: np.ndarray) -> Mesh:
        """Return the mesh mapped by a 4x4 matrix."""
        return Mesh(transform_points(pose, self.vertices), self.triangles)

    def area_vectors(self) -> np.ndarray:
        """Return each triangle's normal times its area."""
        first, second, third = (self.vertices[corner] for corner in self.triangles.T)
        return np.cross(second - first, third - first) / 2

    def sample(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return points spread evenly over the area, and their triangles' unit normals."""
        vectors = self.area_vectors()
        areas = np.linalg.norm(vectors, axis=1)
        if not areas.sum() > 0:
            raise InputError("the mesh has no area")
        marks = (rng.permutation(count) + 0.5) / count * areas.sum()
        faces = np.searchsorted(np.cumsum(areas), marks)
        weights = rng.dirichlet(np.ones(3), count)
        points = np.einsum("nc,ncd->nd", weights, self.vertices[self.triangles[faces]])
        return points, vectors[faces] / areas[faces, None]
