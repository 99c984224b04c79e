"""A clean mesh of an object that was enrolled from scans, by Open3D's Poisson reconstruction."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.geometry.poses import sphere_directions
from ipoly_ros.geometry.remesh import patches
from ipoly_ros.io.extras import import_extra

MOST_CELLS = 200
"""The cloud is thinned to this many cells along its longest side."""

DIRECTIONS = 100
REACH = 4.0
"""Surface farther than this many point spacings from the cloud was not measured, and is cut."""

LEAST_PIECE = 0.02
"""A loose piece with less than this share of the largest one's triangles is noise."""


def fused_mesh(cloud: Mesh) -> Mesh:
    """Return one surface through a whole-object cloud, in its frame. Unseen sides stay open."""
    o3d, size = import_extra("open3d"), float(cloud.extent.max())
    points = o3d.geometry.PointCloud(
        o3d.utility.Vector3dVector((cloud.vertices - cloud.centre) / size)
    )
    points = points.voxel_down_sample(1 / MOST_CELLS)
    points.estimate_normals(o3d.geometry.KDTreeSearchParamKNN(12))
    spacing = float(np.mean(points.compute_nearest_neighbor_distance()))
    points.normals = o3d.utility.Vector3dVector(_outward_normals(o3d, points, spacing))
    depth = min(max(round(math.log2(1 / spacing)), 5), 8)
    with o3d.utility.VerbosityContextManager(o3d.utility.VerbosityLevel.Error):
        poisson = o3d.geometry.TriangleMesh.create_from_point_cloud_poisson
        mesh = poisson(points, depth, scale=1.25, n_threads=1)[0]
    gaps = np.asarray(o3d.geometry.PointCloud(mesh.vertices).compute_point_cloud_distance(points))
    mesh.remove_vertices_by_mask(gaps > REACH * spacing)
    mesh.merge_close_vertices(spacing / 10).remove_degenerate_triangles()
    mesh = mesh.remove_unreferenced_vertices().filter_smooth_taubin(10)
    mesh.merge_close_vertices(spacing / 10).remove_degenerate_triangles()
    corners = np.sort(mesh.triangles, axis=1)
    _, kinds, copies = np.unique(corners, return_inverse=True, return_counts=True, axis=0)
    mesh.remove_triangles_by_mask(copies[kinds.ravel()] > 1)  # Fins, which enclose nothing.
    mesh.remove_non_manifold_edges()
    pieces, counts, _ = map(np.asarray, mesh.cluster_connected_triangles())
    mesh.remove_triangles_by_mask(counts[pieces] < LEAST_PIECE * counts.max())
    mesh.remove_unreferenced_vertices()
    return Mesh(np.asarray(mesh.vertices) * size + cloud.centre, np.asarray(mesh.triangles))


def _outward_normals(o3d: Any, points: Any, spacing: float) -> np.ndarray:
    """Turn each normal to the side from which more rays escape, which suits thin walls."""
    places, normals = np.asarray(points.points), np.asarray(points.normals)
    cover, scene = patches(places), o3d.t.geometry.RaycastingScene(nthreads=1)
    corners = 2 * cover.vertices - places.repeat(4, axis=0)  # Twice as wide, so that no ray leaks.
    scene.add_triangles(corners.astype(np.float32), cover.triangles.astype(np.uint32))
    votes = np.zeros(len(places))
    for direction in sphere_directions(DIRECTIONS):
        facing = normals @ direction
        starts = places + spacing * np.sign(facing)[:, None] * normals
        rays = np.hstack([starts, np.broadcast_to(direction, starts.shape)]).astype(np.float32)
        votes += facing * ~scene.test_occlusions(rays, nthreads=1).numpy()
    return normals * np.where(votes < 0, -1.0, 1.0)[:, None]
