"""A bad message costs one throttled log line. The node lives, and its posterior is unchanged."""

import math

import numpy as np
import pytest
from recognizer_cell import FIRST_VIEW, SECOND_VIEW, is_right

from ipoly_ros.io.recordings.transforms import SECOND
from ipoly_ros.nodes.conversions import to_pose_stamped
from ipoly_ros.nodes.sensor_messages import to_cloud


def short_data(cloud, pose):
    cloud.data = cloud.data[:-7]


def wrong_row_step(cloud, pose):
    cloud.data.extend(bytes(4))  # Now that there is padding, its place is unknown.
    cloud.row_step -= 12


def no_z(cloud, pose):
    cloud.fields = cloud.fields[:2]


def huge(cloud, pose):
    cloud.width = cloud.height = 2**32 - 1


def wrong_frame(cloud, pose):
    cloud.header.frame_id = "other\x1b[2J"


def backwards(cloud, pose):
    cloud.header.stamp.sec -= 5
    pose.header.stamp = cloud.header.stamp


def pose_not_finite(cloud, pose):
    pose.pose.position.x = math.nan


def pose_not_unit(cloud, pose):
    pose.pose.orientation.w = 2.0


def pose_in_wrong_frame(cloud, pose):
    pose.header.frame_id = "map"


FAULTS = {
    "unusable": ([short_data, wrong_row_step, no_z, huge], "bytes, but row_step x height"),
    "wrong frame": ([wrong_frame], "but sensor_pose is that of 'camera'"),
    "backwards": ([backwards], "its stamp goes backwards"),
    "bad pose": ([pose_not_finite, pose_not_unit, pose_in_wrong_frame], "must be a finite"),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_bad_message_is_dropped(cell, cause):
    faults, line = FAULTS[cause]
    cell.show(FIRST_VIEW)
    before, drops = cell.psi(), cell.drops(cause)
    for fault in faults * 2:
        stamp = cell.stamp()
        cloud = cell.cloud(SECOND_VIEW, stamp)
        pose = to_pose_stamped(SECOND_VIEW, cell.header(stamp, "world"))
        fault(cloud, pose)
        cell.send("sensor_pose", pose)
        cell.send("points", cloud)
        cell.bench.spin(0.2)
    cell.send_pose(FIRST_VIEW, cell.stamp())
    cell.wait_for_drops(cause, drops + 2 * len(faults))
    assert len(cell.hypotheses) == 1
    assert np.array_equal(cell.psi(), before)
    assert cell.log().count(line) == 1
    assert "\x1b[2J" not in cell.log()
    assert is_right(cell.show(SECOND_VIEW).detections[0])


def test_degenerate_clouds_give_no_answer(cell):
    rng = np.random.default_rng(0)
    spread = rng.uniform(-0.05, 0.05, (2000, 3))
    clouds = [
        np.empty((0, 3)),
        np.full((100, 3), np.nan),
        np.zeros((100, 3)),
        np.full((500, 3), 0.3),
        spread[:4] + np.array([0, 0, 0.4]),
        spread * (1, 0, 0) + (0, 0, 0.4),
        spread * (1, 1, 0) + (0, 0, 0.4),
        spread + 1000.0,
        spread * 1e38,
    ]
    for points in clouds:
        cell.reset()
        cell.send_pose(FIRST_VIEW, stamp := cell.stamp())
        cell.send("points", to_cloud(points, cell.header(stamp)))
        cell.report()
        for detection in (each for message in cell.hypotheses for each in message.detections):
            best = detection.results[0].hypothesis
            assert best.class_id == "unknown" or best.score < 0.95
    cell.reset()
    assert is_right(cell.show(FIRST_VIEW).detections[0])


def test_reports_skew_and_survives_a_bag_that_loops(cell):
    cell.show(FIRST_VIEW)
    stamp = cell.stamp() - 100 * SECOND
    for step in range(60):
        cell.send_pose(SECOND_VIEW, stamp + step * SECOND // 5)
        cell.send("points", cell.cloud(SECOND_VIEW, stamp + step * SECOND // 5))
        cell.bench.spin(0.3)
        if len(cell.hypotheses) > 1:
            break
    assert is_right(cell.hypotheses[1].detections[0])
    assert "Clock skew" in cell.log()
    assert "Time jumped back" in cell.log()
