import numpy as np
import pytest
import trimesh

from ipoly_ros.errors import InputError
from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.geometry.poses import from_motions, invert, make_pose, rotation_about
from ipoly_ros.geometry.proximity import distances_to_mesh
from ipoly_ros.recognition.metrics import FOUND, REAL, SCANNER, STEREO, add_s, gap
from ipoly_ros.simulation.objects import bracket
from ipoly_ros.simulation.solids import block, joined

STILL, HALF_TURN = np.eye(4), rotation_about((0, 0, 1), np.pi)
PLATE = block((-0.1, -0.06, 0), (0.1, 0.06, 0.01))


def test_distances_are_those_to_the_nearest_of_all_triangles():
    mesh, points = bracket(), np.random.default_rng(0).uniform(-0.06, 0.07, (40, 3))
    mesh = Mesh(mesh.vertices, [*mesh.triangles, (0, 0, 0), (3, 3, 9)])
    expected = trimesh.proximity.closest_point_naive(
        trimesh.Trimesh(1000 * mesh.vertices, mesh.triangles[:-2]), 1000 * points
    )[1]
    assert distances_to_mesh(mesh, points) == pytest.approx(expected / 1000, abs=1e-9)


def test_the_gap_is_zero_under_a_symmetry_and_a_shift_is_its_length():
    assert gap(PLATE, rotation_about((1, 0, 0), np.pi, PLATE.centre), STILL) < 1e-9
    assert gap(PLATE, make_pose(translation=(3e-4, 4e-4, 0)), HALF_TURN) == pytest.approx(
        5e-4, abs=1e-5
    )


def test_one_small_pin_out_of_place_is_seen_where_a_mean_hides_it():
    part = joined(PLATE, block((0.05, 0, 0.01), (0.0503, 0.0003, 0.012)))
    assert gap(part, HALF_TURN, STILL) == pytest.approx(0.002, abs=1e-5)
    assert add_s(part.sample(5000, np.random.default_rng(0))[0], HALF_TURN, STILL) < 0.002
    verdicts = [rule.holds(part, HALF_TURN, STILL) for rule in (SCANNER, STEREO, FOUND, REAL)]
    assert verdicts == [False, True, True, True]


def test_the_farthest_point_may_lie_inside_a_face():
    """Two bars with a slot of 6 mm, shifted so that one bridges the slot."""
    sheet = np.array([[0, 0, 0], [0.02, 0, 0], [0.02, 0.05, 0], [0, 0.05, 0]])
    bar = Mesh(sheet, [[0, 1, 2], [0, 2, 3]])
    slotted = joined(bar, Mesh(sheet * (2, 1, 1) + (0.026, 0, 0), bar.triangles))
    turned = rotation_about((0, 0, 1), np.pi, slotted.centre)
    assert gap(slotted, turned, STILL) == pytest.approx(0.003, abs=1e-5)


@pytest.mark.parametrize("spread", [1e-4, 1e-2, 1.0])
def test_no_sampled_point_is_farther_than_the_gap(spread):
    mesh, rng = bracket(), np.random.default_rng(1)
    pose = from_motions(spread * rng.normal(size=(1, 6)) * np.repeat([1, 0.02], 3))[0]
    moved = [mesh.transformed(each) for each in (pose, invert(pose))]
    points = np.vstack([np.vstack([m.sample(20_000, rng)[0], m.vertices]) for m in moved])
    sampled = distances_to_mesh(mesh, points).max()
    assert sampled - 1e-5 <= gap(mesh, pose, STILL) <= 1.05 * sampled


def test_real_truth_forgives_a_twentieth_of_the_surface_and_no_more():
    thin, wide = (block((0.05, 0, 0.01), (0.05 + w, w, 0.09)) for w in (0.002, 0.04))
    assert REAL.holds(joined(PLATE, thin), HALF_TURN, STILL)
    assert not FOUND.holds(joined(PLATE, thin), HALF_TURN, STILL)
    assert not REAL.holds(joined(PLATE, wide), HALF_TURN, STILL)


def test_a_cloud_has_no_gap():
    with pytest.raises(InputError, match="triangles"):
        gap(Mesh(np.eye(3)), STILL, STILL)
