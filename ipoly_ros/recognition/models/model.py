"""An enrolled object."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ipoly_ros.algebra.polynomial import Polynomial
from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.recognition.models.grasps import Grasps
from ipoly_ros.recognition.models.surface import AREA, Surface, distances_to
from ipoly_ros.recognition.models.symmetry import Symmetry
from ipoly_ros.recognition.proposals.index import Templates

DEGREE = 4


@dataclass(frozen=True, eq=False)
class Model:
    """All that recognition keeps of one object.

    Attributes:
        size: The greatest distance between two of its points.
        centre: The middle of its bounding box in the file's own frame. The surface, the
            templates and the symmetry are about this point.
        polynomial: The quartic of the whole object, in the file's own frame.
        fit_error: The root-mean-square distance from the surface to that quartic.
        tolerance: The scale of the surface's own error: zero for a mesh, more for a scan.
        outline: The vertices, about the centre, and the triangles of a light mesh.
        detail: The smallest difference of surface that matters, in metres.
        scenery: Whether it is a bin, fixture or gripper, which is explained and never reported.
        stated_detail: The detail that was asked for, which a library stores; None is the default.
        grasps: How it may be gripped, if anyone has said.
    """

    name: str
    size: float
    centre: np.ndarray
    polynomial: Polynomial
    fit_error: float
    tolerance: float
    surface: Surface
    templates: Templates
    symmetry: Symmetry
    outline: tuple[np.ndarray, np.ndarray]
    detail: float
    scenery: bool = False
    stated_detail: float | None = None
    grasps: Grasps | None = None

    @property
    def points(self) -> np.ndarray:
        """Points on the surface in the file's own frame. Any prefix is spread evenly."""
        return self.surface.surfels[:, :3] + self.centre

    @property
    def normals(self) -> np.ndarray:
        """The outward normals at `points`."""
        return self.surface.surfels[:, 3:].astype(float)

    @property
    def mesh(self) -> Mesh:
        """A light mesh in the file's own frame, to draw."""
        return Mesh(self.outline[0] + self.centre, self.outline[1])

    @property
    def area(self) -> float:
        """The area of the surface that can be seen, in square metres."""
        return float(self.surface.measures[AREA])

    def distances(self, points: np.ndarray) -> np.ndarray:
        """Return the distance to the surface from points (n, 3) in the file's own frame."""
        return distances_to(self.surface, points - self.centre)

    def renamed(self, name: str) -> Model:
        """Return the same model under another name."""
        return replace(self, name=name)

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return the model as named arrays, to store."""
        return {
            "scalars": np.array(
                [
                    self.size,
                    self.fit_error,
                    self.tolerance,
                    self.polynomial.scale,
                    self.symmetry.error,
                    self.detail,
                ]
            ),
            "centres": np.array([self.centre, self.polynomial.centre, self.symmetry.through]),
            "coefficients": self.polynomial.coefficients,
            "symmetry_poses": self.symmetry.poses,
            "symmetry_axes": self.symmetry.axes,
            "outline_vertices": self.outline[0],
            "outline_triangles": self.outline[1],
            **self.surface._asdict(),
            **self.templates._asdict(),
        }

    @classmethod
    def from_arrays(cls, name: str, arrays: Mapping[str, np.ndarray]) -> Model:
        """Rebuild a model from `to_arrays`."""
        size, fit_error, tolerance, scale, symmetry_error, detail = arrays["scalars"].tolist()
        centre, polynomial_centre, through = arrays["centres"]
        return cls(
            name,
            size,
            centre,
            Polynomial(arrays["coefficients"], DEGREE, polynomial_centre, scale),
            fit_error,
            tolerance,
            Surface(*(arrays[field] for field in Surface._fields)),
            Templates(*(arrays[field] for field in Templates._fields)),
            Symmetry(arrays["symmetry_poses"], arrays["symmetry_axes"], through, symmetry_error),
            (arrays["outline_vertices"], arrays["outline_triangles"]),
            detail,
        )
