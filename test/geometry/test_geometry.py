import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import ipoly_ros
from ipoly_ros import Camera, DepthImage, InputError, Mesh, Settings, SettingsError, View
from ipoly_ros.geometry import poses
from ipoly_ros.geometry.raster import render


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(0, 10**6), st.sampled_from([0.0, 1e-9, 1.0, 2.8, np.pi - 1e-9, np.pi]))
def test_motions_and_quaternions_agree_with_scipy(seed, angle):
    rng = np.random.default_rng(seed)
    motion = np.r_[angle * poses.random_rotation(rng)[0], rng.normal(size=3)]
    pose, rotation = poses.from_motions(motion[None])[0], Rotation.from_rotvec(motion[:3])
    assert np.allclose(pose[:3, :3], rotation.as_matrix())
    assert np.allclose(poses.from_motions(poses.to_motions(pose[None]))[0], pose)
    assert np.allclose(poses.from_quaternion(motion[3:], rotation.as_quat()), pose)
    assert np.allclose(poses.invert(pose) @ pose, np.eye(4))
    start = poses.make_pose(poses.random_rotation(rng), rng.normal(size=3))
    halfway = poses.between(start, start @ pose, 0.5)
    assert np.allclose(halfway[:3, 3], (start + start @ pose)[:3, 3] / 2)
    for end in (start, start @ pose):
        assert poses.rotation_angle(halfway, end) == pytest.approx(angle / 2, abs=1e-6)


@pytest.mark.parametrize(
    "pose", [np.eye(3), np.diag([2, 2, 2, 1]), np.diag([-1, 1, 1, 1]), np.full((4, 4), np.nan)]
)
def test_a_bad_pose_is_refused(pose):
    with pytest.raises(InputError):
        View(np.ones((5, 3)), pose)


def test_rendered_points_lie_on_the_sphere_and_fill_its_outline():
    ball, camera = trimesh.creation.icosphere(4, 0.05), Camera()
    depth = render(Mesh(ball.vertices, ball.faces), poses.make_pose(None, (0, 0, 0.5)), camera)[0]
    points = DepthImage(depth, camera).points()
    assert np.allclose(np.linalg.norm(points - (0, 0, 0.5), axis=1), 0.05, atol=1e-4)
    assert len(points) == pytest.approx(np.pi * (camera.fx * np.tan(np.arcsin(0.1))) ** 2, rel=0.01)


def test_a_triangle_that_passes_behind_the_camera_is_drawn():
    floor = Mesh(np.array([[-99, 0.2, -9], [99, 0.2, -9], [0, 0.2, 99]]), np.array([[0, 1, 2]]))
    depth = render(floor, np.eye(4), Camera())[0]
    assert np.isinf(depth[:240]).all()
    assert np.allclose(DepthImage(depth, Camera()).organised_points()[260:, :, 1], 0.2, atol=1e-5)


def test_invalid_points_are_dropped():
    view = View(np.array([[0, 0, 0], [np.nan, 1, 1], [1, 1, np.inf], [1, 2, 3]]))
    assert view.points.tolist() == [[1, 2, 3]]


@pytest.mark.parametrize(
    "change", [{"recognition.confidense": 0.9}, {"recognition.confidence": 2}, {"method": True}]
)
def test_a_bad_setting_is_refused_by_name(change):
    with pytest.raises(SettingsError, match=next(iter(change))):
        Settings().updated(change)


def test_every_public_name_resolves():
    assert all(callable(getattr(ipoly_ros, name)) for name in ipoly_ros.__all__)
