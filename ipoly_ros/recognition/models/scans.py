"""Virtual scans of a mesh from all sides.

All that enrolment keeps comes from these scans. So inner faces are never met, a normal points to
the side from which its triangle was seen whatever the winding, and an open sheet has two sides.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ipoly_ros.errors import InputError
from ipoly_ros.geometry.camera import Camera
from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.geometry.poses import look_at, make_pose, sphere_directions
from ipoly_ros.geometry.raster import render
from ipoly_ros.geometry.vectors import dot, rotated, row_of, set_row, times
from ipoly_ros.kernels import kernel

VIEW_COUNT = 160
PIXELS_ON_OBJECT = 1400
STANDOFF = 8.0
"""The camera's distance from the centre, in bounding radii."""

VIEW_ROTATIONS = look_at(sphere_directions(VIEW_COUNT), np.zeros(3))[:, :3, :3]
"""Each scan's rotation from its camera to the model."""


@dataclass(frozen=True, eq=False)
class Scan:
    """What one camera saw: points along the camera's axes about the model's centre."""

    points: np.ndarray
    normals: np.ndarray
    pixel_area: float


def scan_all_round(mesh: Mesh) -> list[Scan]:
    """Scan a centred mesh from every direction of `VIEW_ROTATIONS`."""
    radius = float(np.linalg.norm(mesh.vertices, axis=1).max())
    normals = mesh.area_vectors()
    normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-300)

    def scans(rotations: np.ndarray, side: int) -> list[Scan]:
        camera = Camera.from_field_of_view(side, side, 2 * np.arcsin(1 / STANDOFF))
        return [_scan(mesh, normals, turn, camera, STANDOFF * radius) for turn in rotations]

    covered = np.mean([len(scan.points) for scan in scans(VIEW_ROTATIONS[::20], 128)])
    if covered < 10:
        raise InputError("the shape has almost no surface for its size")
    return scans(VIEW_ROTATIONS, min(int(128 * np.sqrt(PIXELS_ON_OBJECT / covered)), 400))


def _scan(
    mesh: Mesh, normals: np.ndarray, rotation: np.ndarray, camera: Camera, distance: float
) -> Scan:
    depth, faces = render(mesh, make_pose(rotation.T, (0.0, 0.0, distance)), camera)
    points, turned = _hits(depth, faces, camera.lens, normals, np.array(rotation.T, order="C"))
    points[:, 2] -= distance
    return Scan(points, turned, (distance / camera.fx) ** 2)


@kernel
def _hits(
    depth: np.ndarray, faces: np.ndarray, lens: tuple, normals: np.ndarray, to_camera: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the points that the rays met, and their normals turned to face the camera."""
    fx, fy, cx, cy = lens
    points, facing = np.empty((depth.size, 3), np.float32), np.empty((depth.size, 3), np.float32)
    count = 0
    for row in range(depth.shape[0]):
        for column in range(depth.shape[1]):
            if faces[row, column] >= 0:
                ray = ((column - cx) / fx, (row - cy) / fy, 1.0)
                normal = rotated(to_camera, row_of(normals, faces[row, column]))
                set_row(points, count, times(ray, depth[row, column]))
                set_row(facing, count, times(normal, -1.0 if dot(normal, ray) > 0 else 1.0))
                count += 1
    return points[:count].copy(), facing[:count].copy()
