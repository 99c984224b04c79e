"""The loop and the arm together, judged against the true solids."""

import numpy as np
import pytest

from ipoly_ros.geometry.poses import look_at, make_pose, transform_points
from ipoly_ros.geometry.view import Frame
from ipoly_ros.loop import Loop
from ipoly_ros.robot.arm import Arm
from ipoly_ros.robot.settings import ArmSettings
from ipoly_ros.simulation.furniture import Box
from ipoly_ros.simulation.objects import demo_objects
from ipoly_ros.simulation.rangefinder import Rangefinder, RangefinderSettings
from ipoly_ros.simulation.stage import demo_library

MUG = demo_objects()["mug"]
PART = MUG.transformed(make_pose(translation=(0.5, 0.0, -MUG.vertices[:, 2].min())))
SENSOR = RangefinderSettings(width=320, height=240, table=True, table_size=3.0)


@pytest.fixture(scope="module")
def arm():
    return Arm(ArmSettings(urdf="ur5e"))


def links(arm, joints):
    frames = arm.chain.frames(joints)
    return [solid.transformed(frames[frame]) for frame, solid in arm.description.solids]


@pytest.mark.parametrize(
    ("centre", "sides"), [((0.7, 0.1, 0.3), (0.1, 0.1, 0.6)), ((0.7, 0.25, 0.35), (0.6, 0.01, 0.7))]
)
def test_the_arm_goes_to_many_views_and_keeps_clear_of_a_post_or_a_panel(arm, centre, sides):
    box = Box(make_pose(translation=centre), np.array(sides))
    camera, loop = Rangefinder([PART, box.mesh], SENSOR), Loop(demo_library(), None, arm.reachable)
    arm.avoid(np.empty((0, 3)))
    arm.place(look_at((0.3, 0.0, 0.55), (0.5, 0.0, 0.0)))
    start = arm.joints
    status = loop.update(Frame(camera.capture(arm.sensor_pose).data, arm.sensor_pose))
    arm.avoid(status.obstacles)
    assert min(box.distances(status.candidates[:, :3, 3])) > 0.03
    moves = list(filter(None, map(arm.plan, status.candidates[::4])))
    assert len(moves) >= 5 and arm.joints is start
    for move in moves:
        for time in np.linspace(0, move.duration, 15):
            points = np.vstack([link.vertices for link in links(arm, move.at(time)[0])])
            assert box.distances(points).min() > 0.04


def test_an_arm_that_sees_its_own_shoulder_can_still_move(arm):
    arm.avoid(np.empty((0, 3)))
    arm.place(look_at((0.6, 0.0, 0.4), (0.3, 0.0, 0.0)))
    pose = arm.sensor_pose
    own = [link for link in links(arm, arm.joints) if link.centre[0] < 0.3]
    frame = Frame(Rangefinder([PART, *own], SENSOR).capture(pose).data, pose)
    assert arm.contains(transform_points(pose, frame.data.points())).mean() > 0.01
    for is_robot, is_trapped in ((None, True), (arm.contains, False)):
        arm.avoid(Loop(demo_library(), is_robot=is_robot).update(frame).obstacles)
        assert arm.is_trapped == is_trapped
