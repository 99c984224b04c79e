"""From a mesh, a whole-object cloud or posed views to a model."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ipoly_ros.errors import InputError
from ipoly_ros.estimation.fits import fit_gradient_one
from ipoly_ros.estimation.samples import thinned
from ipoly_ros.geometry.adapters import as_mesh
from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.geometry.poses import invert, make_pose, transform_points
from ipoly_ros.geometry.remesh import (
    cube_means,
    patches,
    simplified,
    smoothed,
    without_unused_vertices,
)
from ipoly_ros.geometry.view import View
from ipoly_ros.recognition.models.library import Library
from ipoly_ros.recognition.models.model import DEGREE, Model
from ipoly_ros.recognition.models.scan_symmetry import scan_symmetry
from ipoly_ros.recognition.models.scans import scan_all_round
from ipoly_ros.recognition.models.solid import Solid
from ipoly_ros.recognition.models.strict_symmetry import NO_NEAR_SYMMETRY, strict_symmetry
from ipoly_ros.recognition.models.surface import EVEN_PREFIX, build_surface
from ipoly_ros.recognition.observation.observation import observe
from ipoly_ros.recognition.proposals.index import Seeds, build_templates
from ipoly_ros.recognition.registration.levels import FINE, fit

INDEX_VERSION = 8
"""Rises whenever a model's arrays change their meaning, so that stored ones are rebuilt."""

CAD_DETAIL = 0.0005
SMALL_DETAIL = 0.03
"""On a part under 17 mm, this share of the size matters, and is less than `CAD_DETAIL`."""

SCAN_DETAIL = 0.03
"""A scan's dents and seams reach about this share of its size."""

SCANNED_TRIANGLES = 100_000
CLOUD_POINTS = 12_000
FEWEST_CLOUD_POINTS = 200


def enroll(name: str, mesh: Mesh, detail: float | None = None, scenery: bool = False) -> Model:
    """Build the model of a mesh in metres. One with no triangles is a whole-object cloud.

    Args:
        name: The label of its results.
        mesh: The object, in the frame that its poses will refer to.
        detail: The smallest difference of surface that matters. By default it is 0.5 mm, or the
            mesh's own faceting or roughness if that is more.
        scenery: Marks a bin, fixture or gripper, which is explained and never reported.
    """
    mesh = as_mesh(mesh)
    if detail is not None and not 0 < detail < np.inf:
        raise InputError(f"the detail must be a positive length, not {detail}")
    mesh, tolerance = (
        (without_unused_vertices(mesh), 0.0) if len(mesh.triangles) else _cover(mesh.vertices)
    )
    centre = mesh.centre
    mesh = Mesh(mesh.vertices - centre, mesh.triangles)
    if not mesh.extent.any():
        raise InputError("all the vertices are the same point")
    mesh = without_unused_vertices(simplified(mesh, SCANNED_TRIANGLES))
    scans = scan_all_round(mesh)
    surface = build_surface(scans)
    points = surface.surfels[:EVEN_PREFIX, :3] + centre
    normals = surface.surfels[:EVEN_PREFIX, 3:].astype(float)
    polynomial = fit_gradient_one(points, normals, DEGREE).polynomial
    size = mesh.diameter
    misses = np.minimum(np.abs(polynomial.distance(points)), size)
    solid = Solid.of(mesh)
    exact = detail is not None or (not tolerance and solid.is_cad())
    if exact:
        matters = detail or max(min(CAD_DETAIL, SMALL_DETAIL * size), 1.5 * solid.faceting())
        symmetry, near_symmetry = strict_symmetry(solid, surface, size, matters)
    else:
        symmetry, near_symmetry = scan_symmetry(surface, size), NO_NEAR_SYMMETRY
        matters = max(CAD_DETAIL, SCAN_DETAIL * size, 3 * tolerance)
    return Model(
        name=name,
        size=size,
        centre=centre,
        polynomial=polynomial,
        fit_error=float(np.sqrt(np.mean(misses**2))),
        tolerance=tolerance,
        surface=surface,
        templates=build_templates(scans),
        symmetry=symmetry,
        near_symmetry=near_symmetry,
        solid=solid,
        exact=exact,
        detail=matters,
        scenery=scenery,
        stated_detail=detail,
    )


def enroll_views(
    name: str, views: Sequence[View], detail: float | None = None, scenery: bool = False
) -> tuple[Model, Mesh]:
    """Build a model from posed views, and return it with its cloud.

    The model's frame has the fixed frame's axes, and its origin in the middle of the points.
    """
    clouds = [view.world_points() for view in views]
    cloud = _merged(clouds)
    if len(views) > 1:
        rough = Library([enroll(name, Mesh(cloud))])
        cloud = _merged([_registered(rough, view) for view in views])
    source = Mesh(cloud - Mesh(cloud).centre)
    return enroll(name, source, detail, scenery), source


def _merged(clouds: list[np.ndarray]) -> np.ndarray:
    points = np.concatenate([np.empty((0, 3)), *clouds])
    _require_cloud(points)
    return smoothed(thinned(points, 3 * CLOUD_POINTS))[0]


def _registered(rough: Library, view: View) -> np.ndarray:
    """Take the error out of a view's pose, by fitting it to the mean surface of all views."""
    observation = observe(view)
    T_model_world = make_pose(None, -rough.models[0].centre)
    start = Seeds(np.zeros(1, int), (T_model_world @ observation.T_world_data)[None])
    fitted = fit(rough, observation, start, FINE).poses[0]
    correction = invert(T_model_world) @ fitted @ invert(observation.T_world_data)
    return transform_points(correction, view.world_points())


def _cover(points: np.ndarray) -> tuple[Mesh, float]:
    """Return a mesh over a cloud, and the scale of its error."""
    _require_cloud(points)
    points = smoothed(thinned(points, 3 * CLOUD_POINTS))[0]
    _require_cloud(points)
    points = cube_means(points, CLOUD_POINTS)
    _require_cloud(points)
    points, roughness = smoothed(points)
    mesh = patches(points)
    side = np.median(np.linalg.norm(mesh.vertices[::4] - mesh.vertices[1::4], axis=1))
    return mesh, float(np.hypot(2.0 * roughness, 0.1 * side))


def _require_cloud(points: np.ndarray) -> None:
    if len(points) < FEWEST_CLOUD_POINTS:
        raise InputError(f"enrolling a cloud needs {FEWEST_CLOUD_POINTS} distinct points or more")
    _, second, first = np.linalg.eigvalsh(np.cov(points.T))
    if not second > 1e-6 * first > 1e-20:
        raise InputError("the points all lie on one line, and show no surface")
