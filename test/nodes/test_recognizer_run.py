"""What a run publishes, and the services and parameters that steer it."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from geometry_msgs.msg import PoseArray
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from rcl_interfaces.srv import DescribeParameters
from recognizer_cell import FIRST_VIEW, MESHES, TRUE_POSE, camera_over, is_right, table_with
from sensor_msgs.msg import Image, LaserScan
from std_msgs.msg import Float64MultiArray
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection3DArray
from visualization_msgs.msg import Marker, MarkerArray

from ipoly_ros.cli.main import main
from ipoly_ros.geometry.poses import make_pose, rotation_about, transform_points
from ipoly_ros.io.library.store import LibraryStore
from ipoly_ros.io.pictures.results import COLOURS
from ipoly_ros.nodes.conversions import from_pose, from_transform
from ipoly_ros.nodes.qos import LATCHED
from ipoly_ros.recognition.contours.enrolment import enroll_contour
from ipoly_ros.recognition.models.enrolment import enroll


def test_a_view_publishes_the_belief_and_the_plan_but_no_detection(cell):
    (detection,) = cell.show(FIRST_VIEW).detections
    assert sum(result.hypothesis.score for result in detection.results) == pytest.approx(
        1, abs=0.01
    )
    assert np.linalg.eigvalsh(detection.results[0].pose.covariance.reshape(6, 6)).min() > 0
    candidates = cell.latched(PoseArray, "view_candidates")
    assert candidates.poses[0] == cell.views[-1].pose
    assert candidates.header.frame_id == cell.views[-1].header.frame_id == "world"
    assert len(cell.latched(Float64MultiArray, "posterior/coefficients").data) == 35
    assert np.linalg.eigvalsh(cell.psi().reshape(35, 35)).min() > 0
    assert not cell.detections


def test_markers_show_the_run_and_then_the_model(cell):
    arrays = cell.bench.listen(MarkerArray, "markers", LATCHED)

    def wait_for(*layers):
        cell.wait(lambda: arrays and {marker.ns for marker in arrays[-1].markers} >= set(layers))
        return {marker.ns: marker for marker in arrays[-1].markers}

    cell.show(FIRST_VIEW)
    surface = wait_for("points", "surface", "candidates", "path", "next view")["surface"]
    assert (
        min(c.r - c.b for c in surface.colors) < -0.2 < 0.2 < max(c.r - c.b for c in surface.colors)
    )
    cell.finish()
    assert wait_for("model", "path", "names")["names"].text.startswith("bracket")
    cell.reset()
    cell.wait(lambda: [marker.action for marker in arrays[-1].markers] == [Marker.DELETEALL])


def test_a_picture_shows_the_result_over_the_frame(cell):
    pictures = cell.bench.listen(Image, "picture", LATCHED)
    stamp = cell.show(FIRST_VIEW).header.stamp
    picture = cell.wait(lambda: [each for each in pictures if each.header.stamp == stamp])[0]
    assert (picture.encoding, picture.step) == ("rgb8", 3 * picture.width)
    pixels = np.frombuffer(picture.data, np.uint8).reshape(picture.height, picture.width, 3)
    assert (pixels[:480] == COLOURS["recognized"]).all(axis=2).sum() > 200


def test_a_saved_run_replays_to_the_same_result(cell, library, tmp_path, capsys):
    assert "no cloud" in cell.bench.call("recognizer/save_run").message
    (result,) = cell.finish()[0].results
    cell.set("save.folder", str(library / "library.json"))
    assert "cannot write" in cell.bench.call("recognizer/save_run").message
    cell.set("save.folder", str(tmp_path))
    saved = cell.bench.call("recognizer/save_run")
    assert saved.success and main(["recognize", str(library), saved.message, "--json"]) == 0
    replayed = json.loads(capsys.readouterr().out.splitlines()[-1])
    assert (replayed["state"], replayed["label"]) == ("recognized", result.hypothesis.class_id)
    assert np.allclose(replayed["pose"], from_pose(result.pose.pose), atol=1e-5)


def test_each_object_gets_one_detection_and_one_frame_with_a_stable_id(cell):
    cell.camera, poses = table_with({"bracket": (0.0, 0.09), "mouse_2": (0.0, -0.09)})
    transforms = cell.bench.listen(TFMessage, "/tf")
    detections = cell.finish()
    assert {d.id for d in detections} == {d.id for d in cell.hypotheses[0].detections}
    assert sorted(d.results[0].hypothesis.class_id for d in detections) == sorted(poses)
    frames = {each.child_frame_id: each for each in cell.wait(lambda: transforms)[-1].transforms}
    for detection in detections:
        (result,) = detection.results
        assert is_right(detection, result.hypothesis.class_id, poses[result.hypothesis.class_id])
        frame = frames.pop(f"{cell.bench.node.get_namespace()[1:]}/object_{detection.id}")
        assert np.allclose(from_transform(frame.transform), from_pose(result.pose.pose))
    assert not frames


def test_the_result_is_latched_and_repeatable_and_a_reset_withdraws_it(cell):
    (first,) = cell.finish()
    assert is_right(cell.latched(Detection3DArray, "detections").detections[0])
    assert cell.report()["state"] == "done: sure"
    assert not cell.bench.call("recognizer/reject_view").success
    cell.reset()
    assert not cell.latched(Detection3DArray, "detections").detections
    cell.camera = camera_over()
    (second,) = cell.finish()
    assert first.results == second.results


def test_a_change_after_the_result_withdraws_it_but_moves_no_arm(cell):
    cell.finish()
    cell.views.clear()
    cell.camera = camera_over("mug")
    cell.show(FIRST_VIEW)
    assert not cell.wait(lambda: cell.detections)[-1].detections
    assert "call ~/reset" in cell.report()["state"]
    assert not cell.views


def test_a_lost_view_is_asked_for_again_and_a_rejected_one_never(cell):
    cell.show(FIRST_VIEW)
    cell.wait(lambda: len(cell.views) == 2)
    assert cell.views[0].pose == cell.views[1].pose
    for _ in range(3):
        cell.answer(lambda: cell.bench.call("recognizer/reject_view"))
    assert len({str(view.pose.position) for view in cell.views}) == 4


def test_parameters_are_described_and_validated(cell):
    names = ["stop.max_views", "method"]
    answer = cell.bench.call("recognizer/describe_parameters", DescribeParameters, names=names)
    budget, method = answer.descriptors
    assert budget.description and budget.integer_range[0].from_value == 1
    assert "cascade" in method.additional_constraints
    assert "method must be one of" in cell.set("method", "guess").reason
    assert not cell.set("stop.max_views", 0).successful
    assert not cell.set("fixed_frame", "map").successful
    assert cell.set("stop.max_views", 1).successful
    cell.reset()
    cell.show(FIRST_VIEW)
    assert cell.set("stop.max_views", 20).successful
    assert cell.report()["state"] == "done: out of budget"
    assert len(cell.detections[-1].detections[0].results) > 1


def test_another_method_can_be_chosen(cell):
    assert cell.set("method", "coefficients").successful
    cell.reset()
    other = cell.show(FIRST_VIEW).detections[0].results
    assert cell.set("method", "cascade").successful
    cell.reset()
    assert other != cell.show(FIRST_VIEW).detections[0].results


def test_the_lifecycle_stops_and_restarts_the_work(cell):
    def change(transition):
        request = Transition(id=transition)
        assert cell.bench.call("recognizer/change_state", ChangeState, transition=request).success
        return cell.bench.call("recognizer/get_state", GetState).current_state.label

    assert change(Transition.TRANSITION_DEACTIVATE) == "inactive"
    assert cell.bench.call("recognizer/reset").message == "the recognizer is not active"
    assert change(Transition.TRANSITION_CLEANUP) == "unconfigured"
    assert change(Transition.TRANSITION_CONFIGURE) == "inactive"
    assert change(Transition.TRANSITION_ACTIVATE) == "active"
    cell.bench.spin(0.5)
    assert is_right(cell.show(FIRST_VIEW).detections[0])


@pytest.fixture
def store(cell, library, tmp_path):
    """A copy of the library, which the recognizer reads at its next reload."""
    assert cell.set("library", str(shutil.copytree(library, tmp_path / "library"))).successful
    yield LibraryStore(tmp_path / "library")
    cell.set("library", str(library))
    assert cell.bench.call("recognizer/reload_library").success


def test_a_part_is_added_without_a_restart_and_a_bad_library_loses_nothing(cell, store):
    store.add(enroll("mug", MESHES["mug"]), MESHES["mug"])
    assert cell.bench.call("recognizer/reload_library").success
    cell.set("library", str(store.path / "missing"))
    assert "no library is here" in cell.bench.call("recognizer/reload_library").message
    cell.camera = camera_over("mug")
    assert is_right(cell.finish()[0], "mug")


def test_a_stranger_is_unknown_until_it_is_saved(cell, store):
    assert cell.bench.call("recognizer/reload_library").success
    cell.camera = camera_over("pipe_elbow")
    assert [result.hypothesis.class_id for result in cell.finish()[0].results] == ["unknown"]
    cell.set("save.name", "bracket")
    assert "already has" in cell.bench.call("recognizer/save_unknown").message
    cell.set("save.name", "elbow ½/2")
    assert cell.bench.call("recognizer/save_unknown").success
    assert "elbow ½/2" in store.entries()
    cell.camera = camera_over("pipe_elbow", rotation_about((0, 0, 1), 1.0) @ TRUE_POSE)
    assert [result.hypothesis.class_id for result in cell.finish()[0].results] == ["elbow ½/2"]


def test_a_laser_scan_is_recognised_by_its_contour(cell, store):
    turns = np.linspace(0, 2 * np.pi, 4000, endpoint=False)
    outlines = {}
    for name, lobes in (("cam", 3), ("star", 5)):
        radii = 0.2 + 0.04 * np.cos(lobes * turns) + 0.02 * np.sin(2 * turns)
        outlines[name] = radii[:, None] * np.column_stack([np.cos(turns), np.sin(turns)])
        store.add(enroll_contour(name, outlines[name][::10]), outlines[name][::10])
    assert cell.bench.call("recognizer/reload_library").success
    T_scan_model = make_pose(translation=(0.8, 0.0, 0.0)) @ rotation_about((0, 0, 1), 0.4)
    x, y, _ = transform_points(T_scan_model, np.pad(outlines["cam"], ((0, 0), (0, 1)))).T
    ranges, step = np.full(400, np.inf), 0.0025
    np.minimum.at(ranges, np.round((np.arctan2(y, x) + 0.5) / step).astype(int), np.hypot(x, y))
    header = cell.header(stamp := cell.stamp(), "laser")
    scan = LaserScan(header=header, angle_min=-0.5, angle_increment=step, range_max=5.0)
    scan.ranges = ranges.tolist()
    cell.publisher(LaserScan, "scan")
    cell.send_pose(FIRST_VIEW, stamp)
    cell.send("scan", scan)
    (result,) = cell.wait(lambda: cell.detections)[-1].detections[0].results
    assert result.hypothesis.class_id == "cam"
    assert np.allclose(from_pose(result.pose.pose), FIRST_VIEW @ T_scan_model, atol=0.02)


def test_a_running_recognizer_never_loads_open3d(cell):
    cell.finish()
    assert "open3d" not in Path(f"/proc/{cell.bench.processes['recognizer'].pid}/maps").read_text()
