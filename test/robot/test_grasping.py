"""Grasps: their files, their symmetric equivalents, and what rules them out."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from ipoly_ros import Grasps, Gripper, clear_grasps, read_grasps, save_grasps
from ipoly_ros.cli.main import main
from ipoly_ros.errors import InputError, IpolyError, SettingsError
from ipoly_ros.geometry.poses import invert, look_at, make_pose, rotation_about, transform_points
from ipoly_ros.geometry.view import Frame
from ipoly_ros.io.geometry_files import write_mesh
from ipoly_ros.io.library.store import LibraryStore
from ipoly_ros.io.recordings.bags import write_bag
from ipoly_ros.recognition.models.enrolment import enroll
from ipoly_ros.recognition.models.library import Library
from ipoly_ros.recognition.result import Candidate, Result
from ipoly_ros.robot.arm import Arm
from ipoly_ros.robot.grasping import equivalents
from ipoly_ros.robot.settings import ArmSettings
from ipoly_ros.simulation.rangefinder import Rangefinder, RangefinderSettings
from ipoly_ros.simulation.solids import ball, block, lathe

ORIGIN = make_pose(translation=(0.3, -0.2, 0.1))
"""The files' origins are far from the parts, as in an assembly."""
BRICK = block((-0.04, -0.02, 0.0), (0.04, 0.02, 0.03)).transformed(ORIGIN)
FROM_ABOVE = ORIGIN @ make_pose(np.diag([1, -1, -1]), (0.01, 0.0, 0.015))
LYING = make_pose(translation=(0.5, 0.0, 0.0)) @ invert(ORIGIN)
TABLE, DOWN = np.array([0.0, 0.0, 1.0, 0.0]), np.array([0.0, 0.0, -1.0])
FILE = "gripper: {opening: 0.06}\ngrasps:\n  - [0.31, -0.2, 0.115, 1, 0, 0, 0]\n"


@pytest.fixture(scope="module")
def brick():
    return replace(enroll("brick", BRICK), grasps=Grasps(FROM_ABOVE[None], Gripper(opening=0.06)))


def frame_of(*others, pose=LYING):
    view = look_at(
        np.add(transform_points(pose, BRICK.centre), (-0.15, 0.1, 0.45)), (pose @ ORIGIN)[:3, 3]
    )
    camera = Rangefinder([BRICK.transformed(pose), *others], RangefinderSettings(table=True))
    return Frame(camera.capture(view).data, view)


def found(model, *others, pose=LYING, state="recognized", support=TABLE, **more):
    result = Result(state, (Candidate(model.name, 1.0, pose),), residual=0.001)
    return clear_grasps(result, Library([model]), frame_of(*others, pose=pose), support, **more)


def test_a_brick_is_gripped_from_above_either_way_round_whichever_face_is_up(brick):
    assert len(equivalents(brick, FROM_ABOVE, DOWN)) == 4
    flip = rotation_about((1, 0, 0), np.pi, BRICK.centre)
    for pose in (LYING, LYING @ flip):
        for support in (TABLE, None):
            grasps = found(brick, pose=pose, support=support)
            assert np.allclose(grasps[:, :3, 2], DOWN, atol=0.01)
            assert np.allclose(np.sort(grasps[:, 0, 3]), (0.49, 0.51), atol=0.001)
            assert np.allclose(grasps[:, 1:3, 3], (0.0, 0.015), atol=0.001)


@pytest.mark.parametrize("shape", [lathe([(0.02, 0.0), (0.01, 0.08)]), ball(0.03)])
def test_free_axes_give_grasps_all_round_and_the_upright_one_first(shape):
    model = enroll("round", shape.transformed(ORIGIN))
    point = shape.sample(50, np.random.default_rng(0))[0]
    point = point[np.argmax(point[:, 0])]
    grasp = ORIGIN @ look_at(point, point * (0, 0, 1))
    down = np.array([0.6, 0.8, 0.0])
    poses = equivalents(model, grasp, down)
    assert len(poses) >= 24 and model.distances(poses[:, :3, 3]).max() < 0.001
    assert poses[0, :3, 2] @ down > 0.999 and np.all(np.diff(poses[:, :3, 2] @ down) < 1e-5)


def test_a_neighbour_in_the_way_of_a_finger_the_palm_or_the_approach_rules_out(brick):
    by_a_finger = block((0.51, 0.03, 0.0), (0.56, 0.06, 0.03))
    assert np.allclose(found(brick, by_a_finger)[:, 0, 3], [0.49], atol=0.001)
    wall = block((0.4, -0.06, 0.0), (0.6, -0.055, 0.12))
    shelf = block((0.52, -0.1, 0.2), (0.6, 0.1, 0.21))
    assert not len(found(brick, wall)) and not len(found(brick, shelf))
    assert len(found(brick, block((0.4, -0.06, 0.0), (0.6, -0.055, 0.04)))) == 2


def test_earlier_points_count_only_where_the_frame_does_not_see(brick):
    by_a_finger = np.array([[0.51, -0.034, 0.02]])
    assert len(found(brick, obstacles=by_a_finger)) == 2
    frame, result = frame_of(), Result("recognized", (Candidate("brick", 1.0, LYING),))
    frame.data.depth[:] = np.nan
    assert len(clear_grasps(result, Library([brick]), frame, TABLE, by_a_finger)) == 1


def test_a_suction_cup_needs_no_room_beside_the_part(brick):
    cup = Grasps(FROM_ABOVE[None] @ make_pose(translation=(0, 0, -0.015)), Gripper(opening=0.0))
    touching = block((0.4, 0.02, 0.0), (0.6, 0.06, 0.03))
    assert len(found(replace(brick, grasps=cup), touching)) == 2


def test_only_a_recognized_object_with_grasps_has_any(brick):
    assert found(brick, state="ambiguous").shape == (0, 4, 4)
    assert found(replace(brick, grasps=None)).shape == (0, 4, 4)


def test_the_arm_rules_out_what_it_cannot_reach_or_would_hit(brick):
    arm = Arm(ArmSettings(urdf="ur5e"))
    assert len(found(brick, arm=arm)) == 2
    assert not len(found(brick, pose=make_pose(translation=(0.6, 0, 0)) @ LYING, arm=arm))
    fence = np.array([(0.25, y, 1.0) for y in np.arange(-0.6, 0.6, 0.02)])
    assert not len(found(brick, arm=arm, obstacles=fence))
    assert len(found(brick, obstacles=fence)) == 2 and not len(arm.clearance.objects)
    arm.settings = replace(arm.settings, tool_link="forearm_link")
    with pytest.raises(SettingsError, match="tool_link"):
        found(brick, arm=arm)


def test_a_grasp_keeps_its_roll():
    arm = Arm(ArmSettings(urdf="ur5e"))
    arm.chain.low[-1], arm.chain.high[-1] = -0.1, 0.1
    tool = arm.description.link_poses["tool0"] @ make_pose(translation=(0, 0, Gripper().length))
    grasp = arm.chain.frames([0.0, -1.5, 1.5, -1.57, -1.57, 0.0])[-2] @ tool
    poses = np.array([grasp, grasp @ rotation_about((0, 0, 1), 1.5)])
    assert arm.can_grasp(poses, Gripper()).tolist() == [True, False]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("- 1", "expected `grasps`"),
        ("grasps: [[0, 0, 0]]", "grasp 1: .* takes 7 numbers"),
        ("grasps: [[0, 0, 0, 0, 0, 0, 2]]", "grasp 1: .* unit length"),
        ("grasps: [[.nan, 0, 0, 0, 0, 0, 1]]", "grasp 1"),
        ("grasps: []\ngriper: {}", "'griper' is neither"),
        ("grasps: []\ngripper: {opening: 85}", "opening must be between"),
        ("grasps: []\ngripper: {openning: 0.1}", "choose from opening"),
    ],
)
def test_a_faulty_file_is_named_with_its_fault(tmp_path, text, cause):
    (tmp_path / "bad.yaml").write_text(text)
    with pytest.raises(IpolyError, match=f"bad.yaml.*{cause}"):
        read_grasps(tmp_path / "bad.yaml")


def test_the_manuals_file_has_the_default_gripper(tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "grasps.md").read_text()
    (tmp_path / "grasps.yaml").write_text(manual.split("```yaml\n")[1].split("```")[0])
    assert read_grasps(tmp_path / "grasps.yaml").gripper == Gripper()


def test_grasps_go_from_a_file_through_a_library_to_the_commands_json(tmp_path, capsys):
    def ipoly(*arguments):
        assert main([str(each) for each in arguments]) == 0
        return capsys.readouterr().out

    library, file = tmp_path / "library", tmp_path / "grasps.yaml"
    write_mesh(tmp_path / "brick.ply", BRICK)
    file.write_text(FILE)
    ipoly("enroll", library, tmp_path / "brick.ply", "--grasps", file)
    file.write_text(ipoly("library", library, "--grasps", "brick"))
    ipoly("library", library, "--set-grasps", "brick", file)
    store = LibraryStore(library)
    assert np.allclose(store.load()["brick"].grasps.T_model_grasps, [FROM_ABOVE])
    with pytest.raises(InputError, match="in metres"):
        save_grasps(store, "brick", Grasps(make_pose(translation=(310, -200, 115))[None]))

    write_bag(tmp_path / "bag", [frame_of()])
    lines = ipoly("recognize", library, tmp_path / "bag", "--segment", "--fuse", "--json")
    grasps = np.array(json.loads(lines)["grasps"])
    assert np.allclose(np.sort(grasps[:, 0, 3]), (0.49, 0.51), atol=0.003)
    assert np.allclose(grasps[:, :3, 2], DOWN, atol=0.03)
