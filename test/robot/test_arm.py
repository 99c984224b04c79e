"""Kinematics, clearance and paths, against the URDF library and published figures."""

from dataclasses import replace

import numpy as np
import pytest
import trimesh
from scipy.spatial import cKDTree

from ipoly_ros.errors import InputError, SettingsError
from ipoly_ros.geometry.poses import (
    look_at,
    make_pose,
    rotation_about,
    sphere_directions,
    transform_points,
)
from ipoly_ros.robot.arm import Arm
from ipoly_ros.robot.balls import LEAVES, cover
from ipoly_ros.robot.description import BUILT_IN, read_description
from ipoly_ros.robot.distances import OBJECTS
from ipoly_ros.robot.settings import ArmSettings
from ipoly_ros.simulation.solids import block

UR5E = ArmSettings(urdf="ur5e")
TARGET = np.array([0.5, 0.0, 0.0])
ROD = """<collision><origin xyz="0 0 0.1"/>
  <geometry><cylinder radius="0.025" length="0.16"/></geometry></collision>"""


@pytest.fixture(scope="module")
def shared_arm():
    return Arm(UR5E)


@pytest.fixture
def arm(shared_arm):
    shared_arm.avoid(np.empty((0, 3)))
    shared_arm.place(look_at((0.3, 0.0, 0.55), TARGET))
    return shared_arm


def write_urdf(folder, joints, shape=ROD):
    """Write an arm of 0.2 m rods from (type, axis) pairs."""
    lines = ['<robot name="rods"><link name="link0"/>']
    for i, (kind, axis) in enumerate(joints, 1):
        limit = 0.4 if kind == "prismatic" else 2.5
        lines.append(
            f'<link name="link{i}">{shape}<visual><geometry><mesh filename="package://gone/a.dae"/>'
            f'</geometry></visual></link><joint name="joint{i}" type="{kind}">'
            f'<parent link="link{i - 1}"/><child link="link{i}"/><axis xyz="{axis}"/>'
            f'<origin xyz="0 0 0.2" rpy="0.02 0 0.1"/>'
            f'<limit lower="{-limit}" upper="{limit}" velocity="0.3" effort="1"/></joint>'
        )
    path = folder / "rods.urdf"
    path.write_text("".join([*lines, "</robot>"]))
    mount = (0.0, 0.0, 0.2, 0.0, 0.0, 0.0, 1.0)
    return ArmSettings(urdf=str(path), sensor_link=f"link{len(joints)}", sensor_pose=mount)


def link_poses(arm, joints):
    return arm.description.robot.link_fk(dict(zip(arm.chain.names, joints, strict=True)))


def surface(arm, joints):
    poses = link_poses(arm, joints)
    links = [link for link in poses if link.collisions and link.name != "base_link"]
    return np.vstack([transform_points(poses[k], k.collision_mesh.vertices) for k in links])


def leaves(arm, frame):
    body = arm.clearance.body
    return body.trees[body.owners == frame, LEAVES:].reshape(-1, 4)


def test_ur5e_agrees_with_its_published_denavit_hartenberg_table(arm):
    offsets, lengths = (0.1625, 0, 0, 0.1333, 0.0997, 0.0996), (0, -0.425, -0.3922, 0, 0, 0)
    twists = np.pi / 2 * np.array([1, 0, 0, 1, -1, 0])
    tool = arm.description.robot.link_map["tool0"]
    for joints in arm.chain.random(np.random.default_rng(0), 5):
        pose = rotation_about((0, 0, 1), np.pi)
        for angle, d, a, twist in zip(joints, offsets, lengths, twists, strict=True):
            link = make_pose(rotation_about((1, 0, 0), twist)[:3, :3], (a, 0, d))
            pose = pose @ rotation_about((0, 0, 1), angle) @ link
        assert np.allclose(link_poses(arm, joints)[tool], pose, atol=1e-6)


def test_ur5e_has_the_published_stretch(arm):
    tool = link_poses(arm, np.zeros(6))[arm.description.robot.link_map["tool0"]]
    assert np.allclose(tool[:3, 3], (0.8172, 0.2329, 0.0628))


def test_every_clear_posture_gives_a_view_with_a_goal(arm):
    postures = arm.chain.random(np.random.default_rng(1), 300)
    poses = np.array([arm.chain.sensor_pose(q) for q in postures[arm.clearance.is_clear(postures)]])
    assert arm.reachable(poses).mean() > 0.95
    for pose in poses[arm.reachable(poses)][:10]:
        goals = arm.goals(pose)
        assert len(goals) and all(arm.is_goal(goal, pose) for goal in goals)


def test_views_out_of_reach_under_the_table_or_not_finite_are_refused(arm):
    poses = look_at([(2.0, 0, 0.5), (0.4, 0, -0.1), (0.02, 0, 0.1), (0.4, 0, 0.4)], TARGET)
    poses[3, 0, 0] = np.nan
    assert not arm.reachable(poses).any()
    assert all(arm.plan(pose) is None for pose in poses[:3])
    assert arm.reachable(np.empty((0, 4, 4))).shape == (0,)


def test_roll_is_free_and_the_wrist_does_not_flip(arm):
    rolled = arm.sensor_pose @ rotation_about((0, 0, 1), 2.5)
    assert np.allclose(arm.plan(rolled).waypoints[-1], arm.joints)
    for y in np.linspace(0.03, 0.3, 10):
        goal = arm.plan(look_at((0.3, y, 0.55), TARGET)).waypoints[-1]
        assert np.abs(goal - arm.joints).max() < 0.3
        arm.joints = goal


def test_paths_go_round_a_post_within_the_limits_of_speed(arm):
    post = np.array([(0.5, 0.0, z) for z in np.linspace(0, 0.55, 100)])
    arm.place(look_at((0.5, -0.35, 0.25), TARGET))
    arm.avoid(post)
    trajectory = arm.plan(look_at((0.5, 0.35, 0.25), TARGET))
    assert len(trajectory.waypoints) > 2
    times = trajectory.sample_times(0.05)
    joints, speeds = map(np.array, zip(*map(trajectory.at, times), strict=True))
    assert arm.chain.allows(joints) and np.abs(speeds).max() <= UR5E.joint_speed + 1e-9
    assert (
        np.abs(np.diff(speeds, axis=0).T / np.diff(times)).max() <= UR5E.joint_acceleration * 1.01
    )
    places = np.array([arm.chain.sensor_pose(each)[:3, 3] for each in joints])
    assert (np.linalg.norm(np.diff(places, axis=0), axis=1) / np.diff(times)).max() < 0.255
    points = np.vstack([surface(arm, each) for each in joints[::4]])
    assert points[:, 2].min() > 0.015 and cKDTree(post).query(points)[0].min() > 0.05


def test_a_folded_arm_hits_itself(arm):
    upright, folded = np.array([[0, -1.57, 0, -1.57, 0, 0], [0, -1.57, 3.05, -1.57, 0, 0]])
    assert (arm.clearance.margins(np.array([upright, folded]))[:, 2] > 0).tolist() == [True, False]


def test_an_arm_that_starts_too_near_an_object_can_leave(arm):
    arm.place(look_at((0.5, 0.0, 0.3), TARGET))
    arm.avoid(np.array([[0.5, 0.0, 0.26]]))
    assert not arm.clearance.is_clear(arm.joints[None])[0]
    assert arm.plan(look_at((0.5, 0.0, 0.5), TARGET)) is not None


def test_base_pose_and_cell_walls():
    moved = replace(UR5E, base_pose=(2.0, 0, 0, 0, 0, 1, 0), cell_max=(10.0, 0.3, 10.0))
    poses = look_at([(1.6, -0.2, 0.4), (1.6, 0.35, 0.4), (0.4, 0.0, 0.4)], (1.5, 0, 0))
    assert Arm(moved).reachable(poses).tolist() == [True, False, False]


@pytest.mark.parametrize("first", [("prismatic", "1 0 0"), ("continuous", "0 0 -1")])
def test_a_seven_joint_arm_comes_from_its_urdf(tmp_path, first):
    other = Arm(write_urdf(tmp_path, [first, *[("revolute", "0 1 0"), ("revolute", "0 0 1")] * 3]))
    joints = other.chain.random(np.random.default_rng(2), 1)[0]
    tip = link_poses(other, joints)[other.description.robot.link_map["link7"]]
    assert np.allclose(other.chain.sensor_pose(joints), tip @ other.description.T_link_sensor)
    poses = look_at((0.6, 0, 0.1) + 0.35 * sphere_directions(60)[:12], (0.6, 0, 0.1))
    reached = poses[other.reachable(poses)]
    assert len(reached) >= 6
    other.place(reached[0])
    trajectory = other.plan(reached[-1])
    assert other.is_goal(trajectory.waypoints[-1], reached[-1])
    assert max(np.abs(trajectory.at(t)[1]).max() for t in trajectory.sample_times(0.1)) <= 0.3001


def test_collision_meshes_are_read_and_scaled(tmp_path):
    (tmp_path / "wedge.obj").write_text(
        "v 0 0 0\nv 50 0 0\nv 0 50 0\nv 0 0 150\nf 1 3 2\nf 1 2 4\nf 2 3 4\nf 3 1 4\n"
    )
    mesh = f'<mesh filename="file://{tmp_path}/wedge.obj" scale="0.001 0.001 0.001"/>'
    shape = f"<collision><geometry>{mesh}</geometry></collision>"
    other = Arm(write_urdf(tmp_path, [("revolute", "0 1 0")] * 2, shape))
    balls = leaves(other, 1)
    corners = other.description.solids[0][1].vertices
    assert np.linalg.norm(corners, axis=1).max() == pytest.approx(0.15)
    assert (np.linalg.norm(corners[:, None] - balls[:, :3], axis=2) <= balls[:, 3]).any(1).all()


def test_colladas_unit_is_applied(tmp_path):
    text = trimesh.exchange.dae.export_collada(trimesh.creation.box((50, 50, 150))).decode()
    unit = '<unit name="millimeter" meter="0.001"/>'
    (tmp_path / "rod.dae").write_text(text.replace("</asset>", unit + "</asset>"))
    shape = '<collision><geometry><mesh filename="rod.dae" scale="1 1 2"/></geometry></collision>'
    _, solid = read_description(write_urdf(tmp_path, [("revolute", "0 0 1")], shape)).solids[0]
    assert np.allclose(np.sort(solid.extent), (0.05, 0.05, 0.3))


def test_balls_hold_a_link_and_stand_out_by_millimetres():
    half = np.array([0.07, 0.09, 0.35])
    link = block(-half, half)
    balls = cover(link)[:, LEAVES:].reshape(-1, 4)
    assert (np.abs(balls[:, :3]) + balls[:, 3:] - half).max() < 0.012
    points = link.sample(3000, np.random.default_rng(5))[0]
    balls = np.unique(balls, axis=0)
    gaps, nearest = cKDTree(balls[:, :3]).query(points, 6)
    assert (gaps - balls[nearest, 3]).min(axis=1).max() < 0.002


def test_a_thick_shoulder_29_mm_above_the_table_has_room(tmp_path):
    """Those are the proportions of a UR5."""
    urdf = BUILT_IN["ur5e"].read_text()
    (tmp_path / "low.urdf").write_text(urdf.replace("0.1625", "0.089"))
    low = Arm(replace(UR5E, urdf=str(tmp_path / "low.urdf")))
    assert low.chain.origins[0, 2, 3] == 0.089
    assert low.reachable(look_at([(0.4, 0.0, 0.4)], TARGET)).all()


def test_distances_agree_with_the_true_surfaces(arm):
    rng = np.random.default_rng(3)
    solids = [(frame, solid.sample(4000, rng)[0]) for frame, solid in arm.description.solids]
    frames = arm.chain.frames(arm.joints)
    skin = np.vstack([transform_points(frames[frame], each) for frame, each in solids if frame])
    for eye in arm.sensor_pose[:3, 3] + rng.uniform(-0.1, 0.1, (12, 3)) - (0, 0, 0.06):
        arm.avoid(eye[None])
        true = cKDTree(skin).query(np.linspace(eye * (1, 1, 0), eye, 300))[0].min()
        found = arm.clearance.margins(arm.joints[None])[0, OBJECTS] + UR5E.object_clearance
        assert -0.002 < min(true, 0.08) - found < 0.012
    assert (
        arm.contains(skin[::50]).all() and not arm.contains(np.add(skin[::50], (0, 0.6, 0))).any()
    )


def test_an_arm_inside_an_obstacle_stays_and_one_above_the_cell_still_counts():
    arm = Arm(replace(UR5E, cell_max=(10.0, 10.0, 1.2)))
    arm.place(look_at((0.3, 0.0, 0.55), TARGET))
    arm.avoid(np.array([[0.3, 0.0, 1.5]]))
    assert arm.is_trapped and arm.plan(look_at((0.5, -0.3, 0.4), TARGET)) is None


def test_faulty_descriptions_are_named(tmp_path):
    settings = write_urdf(tmp_path, [("revolute", "0 1 0")], shape="")
    with pytest.raises(InputError, match="collision"):
        Arm(settings)
    with pytest.raises(InputError, match="'hand' is none of link0, link1"):
        Arm(replace(settings, sensor_link="hand"))
    xacro = '<robot xmlns:xacro="http://www.ros.org/wiki/xacro"><xacro:include/></robot>'
    for text, cause in [("", "rods.urdf"), ("<robot/>", "rods.urdf"), (xacro, "expand it")]:
        (tmp_path / "rods.urdf").write_text(text)
        with pytest.raises(InputError, match=cause):
            Arm(settings)
    with pytest.raises(SettingsError, match="table_min"):
        ArmSettings(table_min=(0.0, 0.0, 1.0))
    with pytest.raises(SettingsError, match="no room"):
        Arm(replace(UR5E, table_max=(5.0, 5.0, 0.7)))
