"""A model's own triangles, for all that must be exact: rendering, edges and strict symmetry."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ipoly_ros.geometry.camera import Camera
from ipoly_ros.geometry.cells import cell_labels
from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.geometry.poses import look_at, sphere_directions
from ipoly_ros.geometry.raster import render

CREASE = np.radians(31.0)
"""Triangles that meet at more than this form an edge of the part, and at less, facets of a curve.
A circle of twelve facets is still a circle."""

COPLANAR = np.radians(0.01)
LARGE_TRIANGLE = 0.02
CAD_SHARE = 0.2
"""In CAD, at least this share of the area is triangles that have an exactly coplanar neighbour, or
that are each a large share of it. Scans stay under a third of this."""

FEWEST_FACETS = 12
SAMPLING_VIEWS = 30
SAMPLING_CELLS = 60
"""Samples are about this many to the model's diameter, and at least one to each triangle seen."""


@dataclass(frozen=True, eq=False)
class Solid:
    """A mesh about the model's centre, as it is stored. What follows from it is found on demand."""

    vertices: np.ndarray
    triangles: np.ndarray

    @classmethod
    def of(cls, mesh: Mesh) -> Solid:
        """Join the vertices that coincide, and pack the arrays."""
        vertices, numbers = np.unique(mesh.vertices.astype(np.float32), axis=0, return_inverse=True)
        kind = np.uint16 if len(vertices) < 2**16 else np.int32
        return cls(vertices, numbers.ravel()[mesh.triangles].astype(kind))

    @cached_property
    def mesh(self) -> Mesh:
        return Mesh(self.vertices, self.triangles)

    @cached_property
    def planes(self) -> np.ndarray:
        """Each triangle's unit normal, to either side, and its offset along that (n, 4)."""
        normals = self.mesh.area_vectors()
        normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-300)
        offsets = np.einsum("nd,nd->n", normals, self.mesh.vertices[self.triangles[:, 0]])
        return np.column_stack([normals, offsets]).astype(np.float32)

    @cached_property
    def creases(self) -> np.ndarray:
        """The sharp edges (n, 4, 3): both ends, then the way into each of the two faces."""
        edges, bends, _ = self._edges()
        return np.ascontiguousarray(edges[bends > CREASE])

    @cached_property
    def crease_length(self) -> float:
        return float(np.linalg.norm(self.creases[:, 1] - self.creases[:, 0], axis=1).sum())

    def is_cad(self) -> bool:
        """Return whether the mesh was designed, and not scanned."""
        _, bends, faces = self._edges()
        areas = np.linalg.norm(self.mesh.area_vectors(), axis=1)
        is_flat = areas > LARGE_TRIANGLE * areas.sum()
        is_flat[faces[bends < COPLANAR]] = True
        return bool(areas[is_flat].sum() > CAD_SHARE * areas.sum())

    def faceting(self) -> float:
        """Return how far the facets of the coarsest curved face lie from it."""
        edges, bends, _ = self._edges()
        sags = np.linalg.norm(edges[:, 2:], axis=2).min(axis=1) * bends / 8
        return float(np.sort(np.r_[np.zeros(FEWEST_FACETS), sags[bends <= CREASE]])[-FEWEST_FACETS])

    def _edges(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the edges that two triangles share, how much each bends, and those triangles."""
        corners = self.mesh.triangles[:, [[0, 1, 2], [1, 2, 0], [2, 0, 1]]].reshape(-1, 3)
        keys = np.sort(corners[:, :2], axis=1) @ np.array([len(self.vertices), 1], np.int64)
        order = np.argsort(keys, kind="stable")
        shared = np.flatnonzero(np.diff(keys[order]) == 0)
        sides = np.column_stack([order[shared], order[shared + 1]])
        edges = self.mesh.vertices[np.hstack([corners[sides[:, 0], :2], corners[sides, 2]])]
        along = edges[:, 1:2] - edges[:, :1]
        along /= np.maximum(np.linalg.norm(along, axis=2, keepdims=True), 1e-300)
        inward = edges[:, 2:] - edges[:, :1]
        edges[:, 2:] = inward = inward - along * np.sum(inward * along, axis=2, keepdims=True)
        sines = np.linalg.norm(np.cross(inward[:, 0], inward[:, 1]), axis=1)
        return edges, np.arctan2(sines, -np.sum(inward[:, 0] * inward[:, 1], axis=1)), sides // 3

    def samples(self, detail: float) -> np.ndarray:
        """Return points and outward normals (n, 6) of all that can be seen, small features too.

        They are in the order of their triangles, which makes searches of the mesh quick.
        """
        radius = float(np.linalg.norm(self.vertices, axis=1).max())
        side = int(np.clip(radius / detail, 96, 600))
        camera = Camera.from_field_of_view(side, side, 2 * np.arcsin(1 / 8))
        rng, hits, owners = np.random.default_rng(0), [], []
        for T_model_eye in look_at(8 * radius * sphere_directions(SAMPLING_VIEWS), np.zeros(3)):
            depth, faces = render(self.mesh, np.linalg.inv(T_model_eye), camera)
            seen = rng.permutation(np.flatnonzero(faces >= 0))
            first_of_face = np.unique(faces.flat[seen], return_index=True)[1]
            seen = seen[np.union1d(first_of_face, np.arange(min(len(seen), 1500)))]
            rays = camera.unproject(seen % side, seen // side, depth.flat[seen])
            rays, normals = rays @ T_model_eye[:3, :3].T, self.planes[faces.flat[seen], :3]
            normals = normals * -np.sign(np.sum(normals * rays, axis=1, keepdims=True))
            hits.append(np.hstack([rays + T_model_eye[:3, 3], normals]))
            owners.append(faces.flat[seen])
        samples, faces = np.vstack(hits), np.concatenate(owners)
        facing = (np.rint(samples[:, 3:]) @ (9, 3, 1)).astype(int) + 13
        side_of_cell = min(2 * radius / SAMPLING_CELLS, 8 * detail)
        kept = np.unique(cell_labels(samples[:, :3], side_of_cell, facing), return_index=True)[1]
        return samples[kept[np.argsort(faces[kept], kind="stable")]]
