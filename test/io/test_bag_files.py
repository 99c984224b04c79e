import shutil
from types import SimpleNamespace as Message

import numpy as np
import pytest
from rosbags.convert import convert

from ipoly_ros.errors import InputError
from ipoly_ros.geometry.camera import Camera, DepthImage
from ipoly_ros.geometry.poses import make_pose, rotation_about, to_quaternion
from ipoly_ros.geometry.view import Frame
from ipoly_ros.io.inputs import open_input
from ipoly_ros.io.recordings.bags import write_bag
from ipoly_ros.io.recordings.transforms import SECOND, TransformTree
from ipoly_ros.io.shots import ReadOptions

IMAGE = DepthImage(np.array([[0.5, np.inf, 0.7], [np.nan, 0.6, 0.8]]), Camera(3, 2, 5, 6, 1, 0.5))
POSES = [rotation_about((1, 2, 3), angle, (0.1, 0.2, 0)) for angle in (0.3, 2.0)]


def shots(path, **options):
    return [read() for read in open_input(path, ReadOptions(**options)).readers]


def record(path):
    write_bag(path, [Frame(IMAGE, pose) for pose in POSES])
    return path


def converted(source, target, storage="sqlite3", without=()):
    convert([source], target, storage, 8, None, "file", None, None, without, (), (), ())
    return target


@pytest.mark.parametrize("name", ["ros1.bag", "ros2", "mcap"])
def test_a_bag_gives_back_its_frames_and_poses(tmp_path, name):
    bag = record(tmp_path / name)
    if name == "mcap":
        bag = next(converted(bag, tmp_path / "other", "mcap").glob("*.mcap"))
    for pose, image, cloud in zip(POSES, shots(bag), shots(bag, topic="points"), strict=True):
        np.testing.assert_array_equal(image.data.data.depth, IMAGE.depth)
        np.testing.assert_array_equal(cloud.data.data, IMAGE.organised_points())
        np.testing.assert_allclose(image.data.T_world_sensor, pose, atol=1e-12)
        assert (image.data.data.camera, image.fields["frame_id"]) == (IMAGE.camera, "world")


def test_a_bag_with_no_transforms_is_in_its_own_frame_and_cannot_be_fused(tmp_path):
    bag = converted(record(tmp_path / "full"), tmp_path / "bare", without=["/tf"])
    assert [shot.fields["frame_id"] for shot in shots(bag)] == ["sensor"] * 2
    with pytest.raises(InputError, match="no transforms join"):
        shots(bag, fixed_frame="world")
    with pytest.raises(InputError, match="--fixed-frame sensor"):
        shots(bag, posed=True)


def test_a_wrong_topic_lists_the_right_ones(tmp_path):
    with pytest.raises(InputError, match="/points, /depth"):
        shots(record(tmp_path / "bag"), topic="/camera")


def test_a_bag_is_never_overwritten_and_a_cut_one_is_named(tmp_path):
    bag = record(tmp_path / "run.bag")
    with pytest.raises(InputError, match="exists"):
        record(bag)
    bag.write_bytes(bag.read_bytes()[:6000])
    with pytest.raises(InputError, match=r"run\.bag"):
        shots(bag)


def test_a_database_file_opens_without_its_folder(tmp_path):
    lone = shutil.copy(next(record(tmp_path / "bag").glob("*.db3")), tmp_path / "lone.db3")
    assert len(shots(lone)) == 2


def add(tree, parent, child, second, pose, static=False):
    header = Message(stamp=Message(sec=second, nanosec=0), frame_id=parent)
    place = Message(**dict(zip("xyz", pose[:3, 3], strict=True)))
    turn = Message(**dict(zip("xyzw", to_quaternion(pose), strict=True)))
    tree.add(header, child, place, turn, static)


def turn(angle, x=0.0):
    return make_pose(translation=(x, 0, 0)) @ rotation_about((0, 0, 1), angle)


@pytest.fixture
def tree():
    tree = TransformTree()
    add(tree, "/base", "/hand", 10, turn(3.0))
    add(tree, "base", "hand", 14, turn(3.4, 4.0))
    add(tree, "hand", "camera", 0, POSES[0], static=True)
    add(tree, "base", "table", 0, POSES[1], static=True)
    return tree


def test_transforms_are_interpolated_the_short_way_and_chained(tree):
    expected = np.linalg.inv(POSES[1]) @ turn(3.1, 1.0) @ POSES[0]
    np.testing.assert_allclose(tree.lookup("table", "camera", 11 * SECOND), expected, atol=1e-9)
    assert tree.root("camera") == "base"


@pytest.mark.parametrize("second", [9, 15])
def test_transforms_are_never_extrapolated(tree, second):
    with pytest.raises(InputError, match="covers the stamp"):
        tree.lookup("base", "camera", second * SECOND)


def test_a_clock_that_jumps_back_and_a_loop_are_refused(tree):
    add(tree, "base", "hand", 11, np.eye(4))
    with pytest.raises(InputError, match="jumps back"):
        tree.lookup("base", "camera", 12 * SECOND)
    add(tree, "camera", "base", 0, np.eye(4), static=True)
    with pytest.raises(InputError, match="loop"):
        tree.root("camera")
