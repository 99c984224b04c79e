"""Objects rest on the table, and do not pass through each other."""

import itertools

import numpy as np
import pytest
from scipy.spatial import ConvexHull, Delaunay

from ipoly_ros.errors import InputError
from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.simulation.objects import demo_objects
from ipoly_ros.simulation.solids import block
from ipoly_ros.simulation.tabletop import arrange, dropped_pose, stable_pose


@pytest.mark.parametrize("seed", range(3))
def test_objects_rest_on_their_feet_and_apart(seed):
    rng, meshes = np.random.default_rng(seed), list(demo_objects().values())[-6:]
    poses = arrange(meshes, rng, (0.5, 0.1), touching=0.5)
    placed = [mesh.transformed(pose) for mesh, pose in zip(meshes, poses, strict=True)]
    for mesh in placed:
        assert mesh.vertices[:, 2].min() == pytest.approx(0, abs=1e-9)
        feet = ConvexHull(mesh.vertices[mesh.vertices[:, 2] < 0.001, :2], qhull_options="QJ")
        centre = mesh.sample(5000, rng)[0].mean(axis=0)
        assert (feet.equations @ (*centre[:2], 1)).max() < 0.003
    for first, second in itertools.permutations(placed, 2):
        outline = first.vertices[ConvexHull(first.vertices[:, :2]).vertices, :2]
        assert (Delaunay(outline).find_simplex(second.vertices[:, :2]) < 0).all()
    assert np.allclose(Mesh(np.vstack([mesh.vertices for mesh in placed])).centre[:2], (0.5, 0.1))


def test_a_flat_mesh_is_refused():
    with pytest.raises(InputError, match="flat"):
        stable_pose(Mesh(np.eye(3), [[0, 1, 2]]), np.random.default_rng(0))


@pytest.mark.parametrize("rest", [stable_pose, dropped_pose])
def test_sheet_does_not_stand_on_its_edge(rest):
    sheet, rng = block((0, 0, 0), (0.1, 0.06, 0.002)), np.random.default_rng(0)
    for _ in range(8):
        heights = sheet.transformed(rest(sheet, rng)).vertices[:, 2]
        assert (heights.min(), heights.max()) == pytest.approx((0, 0.002), abs=1e-4)
