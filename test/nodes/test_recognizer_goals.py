"""The action `~/recognize_objects`, and the request that a run makes of the sensor's carrier."""

import numpy as np
import pytest
from action_msgs.msg import GoalStatus
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import PoseArray
from recognizer_cell import FIRST_VIEW, MESHES, Cell, table_with
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from ipoly_ros.io.recordings.transforms import stamp_of
from ipoly_ros.nodes.conversions import from_pose
from ipoly_ros.nodes.recognizer.settings import RecognizerSettings
from ipoly_ros.nodes.recognizer.view_request import ViewRequest
from ipoly_ros.nodes.sensor_messages import to_cloud
from ipoly_ros.nodes.share import share_path
from ipoly_ros.recognition.metrics import STEREO

SUCCEEDED, ABORTED = GoalStatus.STATUS_SUCCEEDED, GoalStatus.STATUS_ABORTED
PLACES = {"bracket": (0.0, 0.09), "mouse_2": (0.0, -0.09)}


@pytest.fixture
def cell(cell):
    """One view ends a run on known objects."""
    assert cell.set("stop.rule", "confidence").successful
    assert cell.set("goal_timeout", 600.0).successful
    cell.reset(open_ended=False)
    return cell


def names(outcome):
    return [each.type.key for each in outcome.result.recognized_objects.objects]


def stamp(outcome):
    return stamp_of(outcome.result.recognized_objects.header)


def test_a_goal_gives_the_parts_in_pick_order_and_the_next_takes_one_frame(cell):
    cell.camera, poses = table_with(PLACES)
    goal = cell.ask()
    cell.follow_requests(goal.done)
    found = goal.result().result.recognized_objects.objects
    assert goal.result().status == SUCCEEDED and sorted(names(goal.result())) == sorted(PLACES)
    for each in found:
        pose = each.pose.pose
        assert STEREO.holds(MESHES[each.type.key], from_pose(pose.pose), poses[each.type.key])
        assert np.linalg.eigvalsh(pose.covariance.reshape(6, 6)).min() > 0
        assert each.confidence > 0.98 and each.pose.header.frame_id == "world"
    detections = cell.wait(lambda: cell.detections)[-1].detections
    assert [each.results[0].hypothesis.class_id for each in detections] == names(goal.result())
    report = cell.report()
    assert all(f'"rank": {n}' in report[f"object {d.id}"] for n, d in enumerate(detections, 1))

    again = cell.ask()
    cell.bench.spin(0.2)
    assert not again.done()
    shown = cell.show(cell.pose)
    cell.wait(again.done)
    assert names(again.result()) == names(goal.result())
    assert stamp(again.result()) == stamp_of(shown.header)
    assert [each.id for each in shown.detections] == [each.id for each in detections]


def test_a_goal_keeps_to_its_region_and_a_part_that_was_taken_is_not_given_again(cell):
    cell.camera, _ = table_with(PLACES)
    goal = cell.ask([-0.2, 0.2, 0.0, 0.3, -0.1, 0.3])
    cell.follow_requests(goal.done)
    assert names(goal.result()) == ["bracket"]
    cell.camera, _ = table_with({"mouse_2": PLACES["mouse_2"]})
    goal = cell.ask([-0.2, 0.2, 0.0, 0.3, -0.1, 0.3])
    cell.show(cell.pose)
    cell.wait(goal.done)
    assert (goal.result().status, names(goal.result())) == (SUCCEEDED, [])
    assert stamp(goal.result()) and cell.report()["state"] == "nothing is there"


@pytest.mark.parametrize("limits", [[], [0.0, 1.0], [1.0, 0.0] * 3, [np.nan, 1.0] * 3])
def test_a_goal_with_a_bad_region_is_rejected(cell, limits):
    assert cell.ask(limits) is None
    assert "Rejected a goal: filter_limits" in cell.log()


def test_no_data_is_not_an_empty_scene(cell):
    """The frames are from before the goal, without depth, and of another place than the region."""
    cell.camera, _ = table_with(PLACES)
    cell.publisher(PointCloud2, "points")
    early = cell.bench.node.get_clock().now().nanoseconds
    cell.set("goal_timeout", 1.0)
    goal = cell.ask([5.0, 6.0, 5.0, 6.0, 0.0, 1.0])
    blank, late = np.full((240, 320, 3), np.nan), cell.stamp()
    for cloud in (
        cell.cloud(FIRST_VIEW, early),
        to_cloud(blank, cell.header(late)),
        cell.cloud(FIRST_VIEW, late + 1),
    ):
        cell.send_pose(FIRST_VIEW, stamp_of(cloud.header))
        cell.send("points", cloud)
        cell.bench.spin(0.1)
    cell.wait(goal.done)
    assert (goal.result().status, stamp(goal.result())) == (ABORTED, 0)


def test_strangers_alone_are_not_an_empty_scene(cell):
    cell.camera, _ = table_with({"pipe_elbow": (0.0, 0.0)})
    goal = cell.ask()
    cell.follow_requests(goal.done)
    assert (goal.result().status, names(goal.result())) == (ABORTED, [])
    assert stamp(goal.result())


@pytest.mark.parametrize(
    ("ending", "status", "found"),
    [
        ("time limit", SUCCEEDED, ["bracket"]),
        ("cancel", GoalStatus.STATUS_CANCELED, ["bracket"]),
        ("reset", ABORTED, []),
        ("another goal", ABORTED, []),
    ],
)
def test_the_request_for_a_view_ends_with_its_goal(cell, ending, status, found):
    cell.set("stop.rule", "both")
    cell.reset(open_ended=True)
    cell.set("goal_timeout", 3.0 if ending == "time limit" else 600.0)
    requests = cell.bench.listen(PoseArray, "view_request")
    goal = cell.ask()
    cell.show(FIRST_VIEW)
    cell.wait(lambda: sum(len(request.poses) for request in requests) > 2)
    asked = next(request for request in requests if request.poses)
    assert asked.poses == [cell.views[-1].pose]
    {
        "time limit": lambda: None,
        "cancel": cell.handle.cancel_goal_async,
        "reset": lambda: cell.bench.call("recognizer/reset"),
        "another goal": cell.ask,
    }[ending]()
    cell.wait(lambda: goal.done() and not requests[-1].poses)
    assert (goal.result().status, names(goal.result())) == (status, found)


def test_a_request_is_repeated_during_slow_work_but_not_for_ever(ros):
    request = ViewRequest(ros.node, RecognizerSettings(view_timeout=1.0))
    heard = ros.listen(PoseArray, "view_request")
    request.ask(FIRST_VIEW, np.empty((0, 3)), Header())
    with request.kept_alive():
        ros.wait(lambda: len(heard) > 1, 60)
        ros.spin(1.2)
        heard.clear()
        ros.spin(0.3)
    assert not heard


def test_a_fixed_camera_answers_each_frame_and_a_blind_one_withdraws(ros, library):
    cell = Cell(ros, library, files=[share_path("config", "fixed.yaml")])
    cell.reset(open_ended=False)
    transforms = ros.listen(TFMessage, "/tf")
    cell.camera, _ = table_with(PLACES | {"pipe_elbow": (-0.15, 0.0)})
    goal = cell.ask()
    seen = cell.show(FIRST_VIEW).header.stamp
    cell.wait(lambda: goal.done() and cell.detections)
    assert "bracket" in names(goal.result()) and "pipe_elbow" not in names(goal.result())
    assert len(cell.detections[-1].detections) == 3 and not cell.views

    goal = cell.ask()
    for count in (1, 2):
        cell.send_pose(FIRST_VIEW, now := cell.stamp())
        cell.send("points", to_cloud(np.full((240, 320, 3), np.nan), cell.header(now)))
        cell.wait_for_drops("unusable", count)
    assert not goal.done() and not cell.detections[-1].detections
    assert all(frame.header.stamp == seen for each in transforms for frame in each.transforms)

    cell.camera, _ = table_with({})
    cell.show(FIRST_VIEW)
    cell.wait(goal.done)
    assert (goal.result().status, names(goal.result())) == (SUCCEEDED, [])


def test_a_run_that_begins_on_an_empty_table_waits_for_its_objects(cell):
    cell.set("stop.rule", "both")
    cell.reset(open_ended=True)
    cell.camera, _ = table_with({})
    assert not cell.show(FIRST_VIEW).detections
    cell.camera, _ = table_with(PLACES)
    cell.show(FIRST_VIEW)
    assert cell.wait(lambda: cell.views) and not cell.detections


def test_a_silent_camera_is_an_error_and_nothing_is_stamped_afresh(ros, library):
    cell = Cell(ros, library, view_timeout=1.0)
    transforms = ros.listen(TFMessage, "/tf")
    cell.finish()
    cell.wait_for_report("level", lambda level: level == DiagnosticStatus.ERROR)
    transforms.clear()
    (frame,) = cell.wait(lambda: transforms)[-1].transforms
    assert frame.header.stamp == cell.hypotheses[-1].header.stamp
    goal = cell.ask()
    cell.wait(goal.done)
    assert (goal.result().status, stamp(goal.result())) == (ABORTED, 0)

    goal = cell.ask()
    assert ros.stop("recognizer") == 0
    cell.wait(goal.done)
    assert goal.result().status == ABORTED
