"""The simulator and enrolment share one rasteriser, so only another renderer can check it."""

import numpy as np
import open3d
import pytest

from ipoly_ros.geometry.camera import Camera
from ipoly_ros.geometry.poses import invert, look_at
from ipoly_ros.geometry.raster import render
from ipoly_ros.simulation.objects import bracket, mug
from ipoly_ros.simulation.solids import block, joined

CAMERA = Camera(200, 150, 190.0, 170.0, 93.2, 80.7)
SCENE = joined(mug(), bracket(), block((-2, -2, -0.1), (2, 2, -0.001)))


@pytest.mark.parametrize("eye", [(0.13, -0.1, 0.17), (0.2, 0.03, 0.02), (0.01, 0.004, 0.06)])
def test_depth_and_triangles_are_those_of_ray_casting(eye):
    """The table passes behind the camera, and the last eye is inside the mug."""
    pose = look_at(eye, (0, 0.01, 0.03))
    caster = open3d.t.geometry.RaycastingScene(nthreads=1)
    caster.add_triangles(SCENE.vertices.astype(np.float32), SCENE.triangles.astype(np.uint32))
    rows, columns = np.indices((CAMERA.height, CAMERA.width))
    rays = np.dstack([(columns - 93.2) / 190, (rows - 80.7) / 170, np.ones_like(rows)])
    rays = np.dstack([np.broadcast_to(eye, rays.shape), rays @ pose[:3, :3].T])
    hits = caster.cast_rays(rays.astype(np.float32), nthreads=1)
    depth, faces = render(SCENE, invert(pose), CAMERA)
    assert np.isfinite(depth).mean() > 0.3
    assert np.sum(~np.isclose(depth, hits["t_hit"].numpy(), rtol=1e-4, atol=0)) <= 2
    assert np.mean(faces == hits["primitive_ids"].numpy().astype(np.int32)) > 0.999
