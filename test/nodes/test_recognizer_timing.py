"""Triggered cameras, simulated time, and starting and stopping."""

import signal

import pytest
from recognizer_cell import FIRST_VIEW, SECOND_VIEW, Cell, camera_over, is_right
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import PointCloud2
from std_srvs.srv import Trigger

from ipoly_ros.geometry.poses import look_at, make_pose
from ipoly_ros.io.recordings.transforms import SECOND


def test_moves_settles_triggers_and_accepts_only_a_later_stamp(ros, library):
    cell = Cell(ros, library, {"trigger": "capture"}, triggered=True, view_timeout=3.0)
    cell.wait_for_report("state", lambda state: state.endswith("/capture"))
    cell.publisher(PointCloud2, "points")
    calls = []

    def now():
        return ros.node.get_clock().now().nanoseconds

    def serve(request, response):
        calls.append(now())
        response.success = True
        return response

    def hold(pose, seconds, speed=0.0):
        for step in range(round(seconds * 20)):
            cell.send_pose(make_pose(translation=(0, 0, speed * step / 20)) @ pose, now())
            ros.spin(0.05)

    def capture(pose, stamp):
        cell.send_pose(pose, stamp)
        cell.send("points", cell.cloud(pose, stamp))

    hold(FIRST_VIEW, 0.3, speed=0.1)
    ros.node.create_service(Trigger, "capture", serve)
    hold(SECOND_VIEW, 0.1, speed=-0.1)
    calls.clear()
    hold(FIRST_VIEW, 0.5)
    cell.wait(lambda: calls)
    capture(FIRST_VIEW, calls[0] - 2 * SECOND)
    cell.wait(lambda: len(calls) > 1)
    assert not cell.hypotheses
    assert "triggering again" in cell.log()
    assert is_right(cell.answer(lambda: capture(FIRST_VIEW, now())).detections[0])

    calls.clear()
    hold(FIRST_VIEW, 0.5)
    hold(FIRST_VIEW, 1.0, speed=0.1)
    assert not calls
    hold(SECOND_VIEW, 0.5)
    assert len(cell.wait(lambda: calls)) == 1


def test_a_continuous_turntable_follows_simulated_time_through_a_jump_back(ros, library):
    settings = {"use_sim_time": True, "accept_moving": True, "view_spacing": 0.25}
    settings["continuous"] = True
    cell = Cell(ros, library, **settings)
    assert "/clock" in cell.report()["state"]

    def set_clock(seconds):
        cell.send("/clock", Clock(clock=cell.header(seconds * SECOND).stamp))
        ros.spin(0.4)
        return seconds * SECOND

    cell.show(FIRST_VIEW, set_clock(100))
    assert cell.views[-1].header.stamp.sec == 100
    near, stamp = look_at((0.25, 0.15, 0.3), (0, 0, 0)), set_clock(101)
    cell.send_pose(near, stamp)
    cell.send("points", cell.cloud(near, stamp))
    cell.wait_for_drops("too near", 1)
    assert is_right(cell.show(SECOND_VIEW, set_clock(3)).detections[0])
    assert cell.report()["views"] == "2"
    assert "skew" not in cell.log()

    assert cell.set("stop.max_views", 2).successful
    cell.reset()
    cell.show(FIRST_VIEW, set_clock(4))
    cell.show(SECOND_VIEW, set_clock(5))
    cell.wait(lambda: cell.detections)
    cell.views.clear()
    cell.camera = camera_over("mouse_1", make_pose(translation=(0.0, 0.1, 0.0)))
    cell.show(FIRST_VIEW, set_clock(6))
    assert cell.wait(lambda: cell.views)[-1].header.stamp.sec == 6

    process = ros.processes["recognizer"]
    process.send_signal(signal.SIGINT)
    assert ros.stop("recognizer") == 0


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"stop.max_view": 3}, "unknown setting stop.max_view; choose from stop.max_views"),
        ({"queue_length": 0}, "queue_length must be between 1 and 300"),
        ({"library": "/no/such/library"}, "no library is here"),
    ],
)
def test_a_bad_parameter_is_refused_by_name(ros, parameters, message):
    assert ros.start("recognizer", parameters=parameters).wait(timeout=120) == 2
    assert message in ros.logs()["recognizer"]
