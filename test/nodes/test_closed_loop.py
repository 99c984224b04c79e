"""The rangefinder and the recognizer close the loop over topics."""

import pytest
from vision_msgs.msg import Detection3DArray

from ipoly_ros.nodes.demo import check
from ipoly_ros.nodes.qos import LATCHED
from ipoly_ros.nodes.share import share_path

SIM = [share_path("config", "sim.yaml")]
SMALL = {"width": 320, "height": 240}


def run_to_the_end(ros):
    truth = ros.listen(Detection3DArray, "truth", LATCHED)
    detections = ros.listen(Detection3DArray, "detections", LATCHED)
    ros.wait(lambda: truth and detections, 900)
    return detections[0].detections, truth[0].detections


def test_the_run_survives_a_restart_of_either_node(ros, library):
    parameters = {
        "recognizer": {"pose_source": "topic", "library": str(library)},
        "rangefinder": {"rate": 1.0},
    }
    hypotheses = ros.listen(Detection3DArray, "hypotheses")
    for name, values in parameters.items():
        ros.start(name, SIM, values)
    for name, values in parameters.items():
        ros.wait(lambda: hypotheses, 900)
        assert ros.stop(name) == 0
        ros.spin(0.2)
        hypotheses.clear()
        ros.start(name, SIM, values)
    detections, truth = run_to_the_end(ros)
    assert check(detections, truth)
    detections[0].results[0].pose.pose.position.x += 0.05
    assert not check(detections, truth)


def test_a_triggered_depth_camera_with_masks_over_a_table(ros, library):
    scene = {"objects": "bracket, mouse_1", "table": True, "output": "depth", "publish_mask": True}
    ros.start("rangefinder", SIM, {"triggered": True, **scene, **SMALL})
    ros.start(
        "recognizer", SIM, {"pose_source": "topic", "library": str(library), "triggered": True}
    )
    assert check(*run_to_the_end(ros))


def test_the_probe_feels_its_way_to_a_result(ros, library):
    files = [*SIM, share_path("config", "probe.yaml")]
    ros.start("rangefinder", files)
    ros.start("recognizer", files, {"pose_source": "topic", "library": str(library)})
    assert check(*run_to_the_end(ros))


@pytest.mark.parametrize("objects", ["teapot", ""])
def test_an_object_that_does_not_exist_is_named(ros, objects):
    assert ros.start("rangefinder", parameters={"objects": objects}).wait(timeout=120) == 2
    assert f"{objects!r} is no file" in ros.logs()["rangefinder"]
