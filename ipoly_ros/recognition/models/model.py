"""An enrolled object."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ipoly_ros.algebra.polynomial import Polynomial
from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.geometry.poses import invert
from ipoly_ros.geometry.remesh import simplified
from ipoly_ros.recognition.models.grasps import Grasps
from ipoly_ros.recognition.models.solid import Solid
from ipoly_ros.recognition.models.strict_symmetry import NearSymmetry
from ipoly_ros.recognition.models.surface import AREA, Surface, distances_to
from ipoly_ros.recognition.models.symmetry import Symmetry
from ipoly_ros.recognition.proposals.index import Templates

DEGREE = 4
DRAWN = 8_000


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
        exact: Whether every difference of `detail` counts, as in CAD, and not only large ones.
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
    near_symmetry: NearSymmetry
    solid: Solid
    exact: bool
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

    @cached_property
    def mesh(self) -> Mesh:
        """A light mesh in the file's own frame, to draw."""
        return simplified(Mesh(self.solid.vertices + self.centre, self.solid.triangles), DRAWN)

    @property
    def area(self) -> float:
        """The area of the surface that can be seen, in square metres."""
        return float(self.surface.measures[AREA])

    def distances(self, points: np.ndarray) -> np.ndarray:
        """Return the distance to the surface from points (n, 3) in the file's own frame."""
        return distances_to(self.surface, points - self.centre)

    def displacement(self, T_model_a: np.ndarray, T_model_b: np.ndarray) -> np.ndarray:
        """Return about how far each of some poses (n, 4, 4) puts the model from where another
        does, up to symmetry. All are to the centred frame."""
        return self.symmetry.displacement(T_model_a @ invert(T_model_b), self.size / 2)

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
                    self.exact,
                ]
            ),
            "centres": np.array([self.centre, self.polynomial.centre, self.symmetry.through]),
            "coefficients": self.polynomial.coefficients,
            "symmetry_poses": self.symmetry.poses,
            "symmetry_axes": self.symmetry.axes,
            "vertices": self.solid.vertices,
            "triangles": self.solid.triangles,
            **self.near_symmetry._asdict(),
            **self.surface._asdict(),
            **self.templates._asdict(),
        }

    @classmethod
    def from_arrays(cls, name: str, arrays: Mapping[str, np.ndarray]) -> Model:
        """Rebuild a model from `to_arrays`."""
        size, fit_error, tolerance, scale, symmetry_error, detail, exact = arrays[
            "scalars"
        ].tolist()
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
            NearSymmetry(*(arrays[field] for field in NearSymmetry._fields)),
            Solid(arrays["vertices"], arrays["triangles"]),
            bool(exact),
            detail,
        )
