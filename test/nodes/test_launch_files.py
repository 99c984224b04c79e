"""The launch files and the TF path, wherever the real launch_ros and tf2_ros are installed."""

import os
import signal
import subprocess
from contextlib import contextmanager

import pytest
from ament_index_python.packages import get_packages_with_prefixes
from recognizer_cell import FIRST_VIEW, SECOND_VIEW, Cell, is_right
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection3DArray

from ipoly_ros.geometry.poses import invert, make_pose, transform_points
from ipoly_ros.io.recordings.transforms import SECOND
from ipoly_ros.nodes.conversions import to_transform
from ipoly_ros.nodes.demo import check
from ipoly_ros.nodes.qos import LATCHED
from ipoly_ros.nodes.sensor_messages import to_cloud
from ipoly_ros.nodes.share import CHECKOUT

pytest.importorskip("launch_ros")
pytest.importorskip("tf2_ros")


@contextmanager
def launched(ros, log, file, *arguments):
    """Run `ros2 launch` on the installed package, or on the one that `make colcon` built."""
    environment = dict(os.environ)
    if "ipoly_ros" not in get_packages_with_prefixes():
        environment["AMENT_PREFIX_PATH"] += f":{CHECKOUT / 'install' / 'ipoly_ros'}"
    command = ["ros2", "launch", "ipoly_ros", file, f"namespace:={ros.node.get_namespace()}"]
    with log.open("w") as output:
        ros.processes["launch"] = process = subprocess.Popen(
            [*command, *arguments], env=environment, stdout=output, start_new_session=True
        )
    try:
        yield
    finally:
        # As a terminal does on Ctrl-C, after which each node gets the signal twice.
        os.killpg(process.pid, signal.SIGINT)
        ros.processes.pop("launch").wait(timeout=30)
    assert "process has died" not in log.read_text()


def test_the_simulation_runs_to_a_result(ros, library, tmp_path):
    truth = ros.listen(Detection3DArray, "truth", LATCHED)
    detections = ros.listen(Detection3DArray, "detections", LATCHED)
    with launched(ros, tmp_path / "launch.log", "sim.launch.py", f"library:={library}", "seed:=3"):
        ros.wait(lambda: truth and detections, 900)
    assert check(detections[0].detections, truth[0].detections)


def test_a_preset_and_a_users_file_reach_the_recognizer(ros, library, tmp_path):
    config = tmp_path / "cell.yaml"
    config.write_text(
        f"/**/recognizer:\n  ros__parameters:\n    library: {library}\n"
        "    sensor_frame: camera_optical_frame\n    topics: {points: points}\n"
    )
    truth = ros.listen(Detection3DArray, "truth", LATCHED)
    detections = ros.listen(Detection3DArray, "detections", LATCHED)
    ros.start("rangefinder", parameters={"triggered": True}, remappings={"trigger": "/capture"})
    arguments = ("preset:=zivid", f"config:={config}")
    with launched(ros, tmp_path / "launch.log", "recognizer.launch.py", *arguments):
        ros.wait(lambda: truth and detections, 900)
    assert check(detections[0].detections, truth[0].detections)


def test_a_camera_on_a_static_transform_is_fixed_without_being_told(ros, library):
    cell = Cell(ros, library, pose_source="tf")
    cell.reset(open_ended=False)
    mount = to_transform(FIRST_VIEW, cell.header(0, "world"), "camera")
    cell.publisher(TFMessage, "/tf_static", LATCHED).publish(TFMessage(transforms=[mount]))
    cell.send("points", cell.cloud(FIRST_VIEW, cell.stamp()))
    assert is_right(cell.wait(lambda: cell.detections)[-1].detections[0])
    assert not cell.views


def test_a_cloud_waits_for_the_transform_at_its_stamp(ros, library):
    cell = Cell(ros, library, pose_source="tf", sensor_frame="camera")
    T_camera_link = make_pose([[0, -1, 0], [0, 0, -1], [1, 0, 0]], (0.02, 0.0, -0.01))
    mount = to_transform(T_camera_link, cell.header(0, "camera"), "link")
    cell.publisher(TFMessage, "/tf_static", LATCHED).publish(TFMessage(transforms=[mount]))

    def broadcast(pose, *stamps):
        moves = [to_transform(pose, cell.header(stamp, "world"), "camera") for stamp in stamps]
        cell.send("/tf", TFMessage(transforms=moves))

    def arrive_and_leave():
        broadcast(FIRST_VIEW, stamp - SECOND // 2, stamp + SECOND // 10)
        broadcast(SECOND_VIEW, stamp + SECOND)

    stamp = cell.stamp()
    broadcast(SECOND_VIEW, stamp - SECOND)
    points = transform_points(invert(T_camera_link), cell.camera.capture(FIRST_VIEW).data.points())
    cell.send("points", to_cloud(points, cell.header(0, "link")))
    cell.send("points", to_cloud(points, cell.header(stamp, "link")))
    ros.spin(0.5)
    assert not cell.hypotheses
    assert is_right(cell.answer(arrive_and_leave).detections[0])

    cell.send("points", to_cloud(points, cell.header(stamp, "nowhere")))
    cell.wait(lambda: "the transform from 'nowhere' to 'world'" in cell.log())
