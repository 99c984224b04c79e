"""The planner looks where rival poses differ, however small that is, or ends at once."""

from types import SimpleNamespace

import numpy as np
import pytest
from manifold3d import Manifold

from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.geometry.poses import look_at, make_pose, rotation_about
from ipoly_ros.geometry.sensor import SensorModel
from ipoly_ros.planning.camera.candidates import candidate_poses
from ipoly_ros.planning.camera.identity import rival_tests
from ipoly_ros.planning.camera.prediction import WORTH_A_VIEW
from ipoly_ros.planning.settings import PlanningSettings
from ipoly_ros.recognition.models.enrolment import enroll
from ipoly_ros.recognition.models.library import Library
from ipoly_ros.recognition.result import Candidate, Result
from ipoly_ros.tracking.track import SAMPLES, model_patches

SENSOR = SensorModel(distance=0.4, farthest=0.4, noise=1.5e-4)
TABLE = np.array([0.0, 0.0, 1.0, 0.012])
ABOVE = look_at((0, 0, 0.4), (0, 0, 0))
BAR = Manifold.cube((80, 24, 24), True)


def model_of(solid, **options):
    mesh = solid.to_mesh()
    return enroll("part", Mesh(mesh.vert_properties[:, :3] / 1000, mesh.tri_verts), **options)


def looks_at(model, best, rival):
    """Return the direction of each view above a table, and how well it tells two poses apart."""
    hypotheses = Candidate("part", 0.5, best), Candidate("part", 0.5, rival)
    track = SimpleNamespace(
        library=Library([model]),
        belief=SimpleNamespace(result=Result("ambiguous", hypotheses=hypotheses)),
        expected=model_patches(model, SAMPLES).transformed(best),
        key=SimpleNamespace(distance=0.4),
        looks=[ABOVE],
    )
    points = track.expected.points
    poses = candidate_poses([(points, 1.0)], [points], ABOVE, TABLE, SENSOR, PlanningSettings())
    return -poses[:, :3, 2], rival_tests(track, hypotheses[1:], poses, [], SENSOR)[:, 0]


@pytest.fixture(scope="module")
def keyed():
    """A bar with a keyway 0.7 mm deep near one end of its underside."""
    return model_of(BAR - Manifold.cube((20, 6, 1.4), True).translate((22, 0, -12)))


def test_a_shallow_keyway_is_sought_from_the_side_that_it_may_face(keyed):
    sideways = rotation_about((1, 0, 0), np.pi / 2)
    directions, tests = looks_at(keyed, np.eye(4), sideways)
    assert directions[tests.argmax()] @ sideways[:3, :3] @ (0, 0, -1) > 0.8
    assert tests.max() > 0.5
    assert tests[directions[:, 1] < -0.2].max() < WORTH_A_VIEW


def test_no_view_tells_two_poses_with_the_keyway_on_the_table(keyed):
    assert looks_at(keyed, np.eye(4), rotation_about((0, 0, 1), np.pi))[1].max() < WORTH_A_VIEW


def test_a_difference_within_the_detail_is_not_sought(keyed):
    nudged = make_pose(translation=(0.6 * keyed.detail, 0, 0))
    assert looks_at(keyed, np.eye(4), nudged)[1].max() < WORTH_A_VIEW


@pytest.mark.parametrize("radius", [0.7, 1.5])
def test_one_small_hole_is_sought_along_its_axis(radius):
    hole = Manifold.cylinder(16, radius, radius, 24, True).rotate((0, 90, 0))
    model = model_of(BAR - hole.translate((40, 4, 3)))
    directions, tests = looks_at(model, np.eye(4), rotation_about((0, 0, 1), np.pi))
    assert abs(directions[tests.argmax(), 0]) > 0.7
    assert tests.max() > 10 * WORTH_A_VIEW
    assert tests[np.abs(directions[:, 0]) < 0.2].max() < WORTH_A_VIEW
