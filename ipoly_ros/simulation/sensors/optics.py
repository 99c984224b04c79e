"""What a lens sees of a scene, and what a projector beside it lights."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ipoly_ros.geometry.camera import Camera, DepthImage
from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.geometry.poses import make_pose
from ipoly_ros.geometry.raster import render

GRAZING = 0.17
"""The cosine of 80 degrees. A surface that is lit or seen at less returns too little light."""


@dataclass(frozen=True, eq=False)
class Exposure:
    """The exact image of a scene, given in the sensor's frame, from a lens `offset` along x."""

    scene: Mesh
    camera: Camera
    offset: float = 0.0

    @cached_property
    def _drawn(self) -> tuple[np.ndarray, np.ndarray]:
        return render(self.scene, make_pose(translation=(-self.offset, 0, 0)), self.camera)

    @property
    def depth(self) -> np.ndarray:
        """Each pixel's depth, and +Inf where it meets nothing."""
        return self._drawn[0]

    @property
    def faces(self) -> np.ndarray:
        """Each pixel's triangle, and -1 where it meets nothing."""
        return self._drawn[1]

    @cached_property
    def points(self) -> np.ndarray:
        """Each pixel's point in the lens's own frame, and NaN where it meets nothing."""
        depth = np.where(self.faces >= 0, self.depth, np.nan)
        return DepthImage(depth, self.camera).organised_points()

    @cached_property
    def normals(self) -> np.ndarray:
        """Each pixel's unit normal, towards the lens."""
        vectors = self.scene.area_vectors()
        outwards = self.scene.vertices[self.scene.triangles[:, 0]] - (self.offset, 0, 0)
        vectors *= -np.sign(np.sum(vectors * outwards, axis=1, keepdims=True))
        vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-300)
        return np.take(np.pad(vectors, ((0, 1), (0, 0))).astype(np.float32), self.faces, axis=0)

    def incidence(self, source: float) -> np.ndarray:
        """Return the cosine at which each pixel's surface faces a place on the x axis."""
        towards = np.array([source - self.offset, 0, 0], np.float32) - self.points
        lengths = np.sqrt(np.einsum("...i,...i", towards, towards))
        return np.einsum("...i,...i", towards, self.normals) / lengths

    def columns_from(self, source: float) -> np.ndarray:
        """Return each pixel's column for a lens elsewhere on the x axis. Its row is the same."""
        columns = np.arange(self.camera.width, dtype=np.float32)
        return columns - np.float32(self.camera.fx * (source - self.offset)) / self.depth


def illumination(projector: float, *exposures: Exposure) -> list[np.ndarray]:
    """Return the cosine at which a projector on the x axis lights each pixel; 0 in its shadows.

    Its beam is aimed at the middle of what the lenses see, and is at most twice as wide.
    """
    camera = exposures[0].camera
    columns = [each.columns_from(projector) for each in exposures]
    met = columns[0][exposures[0].faces >= 0]
    middle = met.mean() if len(met) else 0.0
    first = int(max(min(each.min() for each in columns), middle - camera.width)) - 1
    last = int(min(max(each.max() for each in columns), middle + camera.width)) + 1
    beam = replace(camera, width=max(last - first + 1, 2), cx=camera.cx - first)
    reached = Exposure(exposures[0].scene, beam, projector).depth
    # The farther of two neighbours, and a pixel's width more, so that no surface shades itself.
    reached = np.maximum(reached[:, :-1], reached[:, 1:]) * np.float32(1 + 1 / camera.fx)
    reached = np.pad(reached, ((0, 0), (1, 1)))
    cosines = []
    for exposure, seen in zip(exposures, columns, strict=True):
        places = np.clip(seen - first + 1, 0, beam.width).astype(np.intp)
        lit = exposure.depth <= np.take_along_axis(reached, places, axis=1)
        cosines.append(np.where(lit, np.fmax(exposure.incidence(projector), 0), 0))
    return cosines
