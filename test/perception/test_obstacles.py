"""The obstacle map against simulated scenes whose true shapes are known."""

import numpy as np
import pytest
from scipy.spatial import cKDTree

from ipoly_ros.geometry.camera import DepthImage
from ipoly_ros.geometry.poses import look_at
from ipoly_ros.geometry.view import Frame
from ipoly_ros.perception import obstacles
from ipoly_ros.perception.obstacles import ObstacleMap
from ipoly_ros.perception.settings import PerceptionSettings
from ipoly_ros.simulation.rangefinder import Rangefinder, RangefinderSettings
from ipoly_ros.simulation.solids import block

TARGET = (0.5, 0.0, 0.0)
START = look_at((0.3, 0.0, 0.55), TARGET)
PART = block((0.47, -0.03, 0.0), (0.53, 0.03, 0.04))
POST = block((0.65, 0.05, 0.0), (0.75, 0.15, 0.6))
PANEL = block((0.1, 0.22, 0.0), (1.2, 0.23, 0.7))
SENSOR = RangefinderSettings(table=True, table_size=3.0, hand_eye_error=0.002)


def capture(meshes, pose=START, sensor=SENSOR):
    return Frame(Rangefinder(meshes, sensor).capture(pose).data, pose)


def mapped(*frames, **arguments):
    found = ObstacleMap(**arguments)
    for frame in frames:
        found.update(frame)
    return found


def gap(mesh, points):
    """Return how far the mesh's surface gets from the points."""
    return cKDTree(points).query(mesh.sample(2000, np.random.default_rng(0))[0])[0].max()


@pytest.mark.parametrize("tall", [POST, PANEL])
@pytest.mark.parametrize("form", ["image", "organised", "cloud", "blind band"])
def test_what_the_edge_cuts_off_goes_on(tall, form):
    image = capture([PART, tall]).data
    banded = np.where(np.arange(640) < 50, np.nan, image.depth)
    data = {
        "image": image,
        "organised": image.organised_points(),
        "cloud": image.points(),
        "blind band": DepthImage(banded, image.camera),
    }[form]
    points = mapped(Frame(data, START)).points
    assert gap(tall, points) < 0.06 and points[:, 2].min() > 0
    assert not (points[:, 1] < -0.05)[points[:, 0] < 0.6].any()


def test_it_ends_where_its_end_has_been_seen_in_either_order():
    far = capture([PART, POST], look_at((-0.3, 0.0, 1.2), (0.7, 0.1, 0.4)))
    for frames in [(capture([PART, POST]), far), (far, capture([PART, POST]))]:
        assert 0.59 < mapped(*frames).points[:, 2].max() < 0.7


def test_a_bin_is_no_higher_than_the_part_of_its_rim_that_was_seen():
    walls = [
        block((0.2, -0.2, 0.0), (0.205, 0.2, 0.2)),
        block((0.75, -0.2, 0.0), (0.755, 0.2, 0.2)),
        *(block((0.2, y, 0.0), (0.755, y + 0.005, 0.2)) for y in (-0.2, 0.2)),
    ]
    assert 0.19 < mapped(capture([PART, *walls])).points[:, 2].max() < 0.22


def test_a_whole_part_and_a_bare_table_go_on_nowhere():
    points = mapped(capture([PART])).points
    assert np.abs(points - PART.centre).max() < 0.04
    assert not len(mapped(capture([])).points)


def test_it_keeps_what_is_out_of_sight_and_forgets_what_is_seen_through():
    found = mapped(capture([PART, POST]), capture([], look_at((0.3, 0, 0.5), (0.0, -0.5, 0.0))))
    assert gap(POST, found.points) < 0.06
    found.update(capture([PART]))
    assert np.all(found.points[:, 2] < 0.05)


def test_a_post_put_where_all_was_seen_empty_goes_on_too():
    far = capture([PART], look_at((-0.3, 0.0, 1.2), (0.7, 0.1, 0.4)))
    assert gap(POST, mapped(far, capture([PART, POST])).points) < 0.06


def test_no_depth_is_no_evidence():
    frame = capture([PART, POST])
    found = mapped(frame)
    before = found.points
    found.update(Frame(DepthImage(np.full((480, 640), np.nan), frame.data.camera), START))
    assert found.points is before


def test_neither_the_region_nor_a_table_without_depth_hides_a_post():
    region = PerceptionSettings(region_min=(0.4, -0.1, -0.1), region_max=(0.6, 0.1, 0.2))
    assert gap(POST, mapped(capture([PART, POST]), settings=region).points) < 0.06
    black_table = capture([PART, POST], sensor=RangefinderSettings())
    assert gap(POST, mapped(black_table).points) < 0.06


def test_the_robot_is_not_its_own_obstacle():
    points = mapped(capture([PART, POST]), is_robot=lambda points: points[:, 0] > 0.6).points
    assert np.abs(points - PART.centre).max() < 0.04


def test_no_view_is_allowed_inside_or_behind():
    found = mapped(capture([PART, POST]))
    eyes = [(0.7, 0.1, 0.5), (0.9, 0.2, 0.3), (0.5, -0.3, 0.3), (0.2, 0.0, 0.3), (0.5, 0.0, 0.4)]
    for objects in ([PART.vertices], [PART.vertices, POST.vertices]):
        allowed = found.allows(look_at(eyes, PART.centre), objects)
        assert allowed.tolist() == [False, False, True, True, True]


def test_memory_is_bounded(monkeypatch):
    monkeypatch.setattr(obstacles, "MOST_POINTS", 300)
    box = block((0.4, -0.1, 0.0), (0.6, 0.1, 0.1))
    points = mapped(capture([box])).points
    assert len(points) <= 300 and gap(block((0.4, -0.1, 0.09), (0.6, 0.1, 0.1)), points) < 0.04
