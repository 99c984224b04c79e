"""The how-to of docs/robot.md, from top to bottom, against the simulated cell.

`ros2` commands run as they stand where there is a `ros2`, and otherwise as plain nodes and calls.
The test plays the hardware: the camera's driver and mount, the arm, and the hand that teaches.
"""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection3DArray

from ipoly_ros.geometry.poses import from_quaternion, make_pose, rotation_about, rotation_angle
from ipoly_ros.nodes.conversions import from_pose, header_now, to_pose_stamped, to_transform
from ipoly_ros.nodes.qos import LATCHED
from ipoly_ros.nodes.share import CHECKOUT, share_path

PAGE = (CHECKOUT / "docs/robot.md").read_text().split("## From CAD")[1].split("\n## ")[0]
BLOCKS = re.findall(r"```(\w+) ?(\w*)\n(.*?)```", PAGE, re.DOTALL)
HAS_ROS2 = bool(shutil.which("ros2"))
OPTICAL = "camera_depth_optical_frame"
T_LINK_OPTICAL = make_pose([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])
T_MODEL_GRASP = make_pose(np.diag([1, -1, -1]), (0.02, 0.018, 0.035))


def commands(*mounts):
    texts = [text for kind, mount, text in BLOCKS if kind == "sh" and mount in ("", *mounts)]
    return "".join(texts).splitlines()


class User:
    def __init__(self, ros):
        self.ros, self.groups = ros, []
        self.truth = ros.listen(Detection3DArray, "truth", LATCHED)
        self._transforms = ros.node.create_publisher(TFMessage, "/tf_static", LATCHED)
        self._placed = []
        scene = {"objects": "cad/stud.step", "position": [0.5, 0.0, 0.0], "table": True}
        camera = {"output": "depth", "sensor_frame": OPTICAL, "follow_arm": True, "rate": 3.0}
        topics = {"depth": "image_rect_raw", "camera_info": "camera_info"}
        driver = {ours: f"/camera/camera/depth/{theirs}" for ours, theirs in topics.items()}
        ros.start("rangefinder", (), scene | camera, driver)

    def true_grasp(self):
        (part,) = self.ros.wait(lambda: self.truth)[0].detections
        return from_pose(part.results[0].pose.pose) @ T_MODEL_GRASP

    def type(self, line):
        """Run a line, and return what it printed if it is one that ends."""
        _, verb, *words = line.split()
        if "static_transform_publisher" in words:
            return self._mount(dict(zip(words[2::2], words[3::2], strict=True)))
        if "arm.launch.py" in words:
            brisk = {"arm.joint_speed": 2.0, "arm.joint_acceleration": 8.0, "arm.sensor_speed": 1.0}
            return self.ros.start("arm", ["cell.yaml"], {"backend": "simulated", **brisk})
        if "/teacher/teach" in words:
            self.ros.wait(lambda: "Ready for stud" in "".join(self.ros.logs().values()))
            self._place(self.true_grasp(), "world", "tcp")
            self.ros.spin(0.5)
        if verb == "service" and not HAS_ROS2:
            answer = self.ros.call(words[1])
            return None if answer.success else pytest.fail(answer.message)
        if verb == "launch" and not HAS_ROS2:
            given = dict(word.split(":=") for word in words[2:])
            presets = ["recognizer", *given["preset"].split(",")]
            files = [*(share_path("config", f"{name}.yaml") for name in presets), given["config"]]
            return self.ros.start("recognizer", files, {"pose_source": "topic"})
        return self._shell(line, stays=verb == "launch" or "teacher" in words)

    def _shell(self, line, stays):
        line = line.replace("ipoly enroll", f"{sys.executable} -m ipoly_ros.cli enroll")
        if not HAS_ROS2:
            line = line.replace("ros2 run ipoly_ros", f"{sys.executable} -m ipoly_ros.nodes")
        with (log := Path(f"command_{len(self.groups)}.log")).open("w") as output:
            options = {"stdout": output, "stderr": output, "start_new_session": True}
            self.groups.append(process := subprocess.Popen(f"exec {line}", shell=True, **options))
        if stays:
            self.ros.processes[line] = process
        else:
            self.ros.wait(lambda: process.poll() is not None)
            assert process.returncode == 0 and "success=False" not in log.read_text()
        return log.read_text()

    def _place(self, pose, parent, child):
        self._placed.append(to_transform(pose, header_now(self.ros.node, parent), child))
        self._transforms.publish(TFMessage(transforms=self._placed))

    def _mount(self, options):
        node, shift = self.ros.node, [float(options.get(f"--{axis}", 0)) for axis in "xyz"]
        T_world_link = make_pose(translation=shift) @ rotation_about(
            (0, 1, 0), float(options["--pitch"])
        )
        self._place(T_world_link, options["--frame-id"], options["--child-frame-id"])
        self._place(T_LINK_OPTICAL, "camera_link", OPTICAL)
        poses, pose = (
            node.create_publisher(PoseStamped, "sensor_pose", 1),
            T_world_link @ T_LINK_OPTICAL,
        )
        node.create_timer(
            0.05, lambda: poses.publish(to_pose_stamped(pose, header_now(node, "world")))
        )

    def leave(self):
        for process in (each for each in self.groups if each.poll() is None):
            os.killpg(process.pid, signal.SIGINT)
            process.wait(timeout=30)


@pytest.mark.parametrize("mount", ["fixed", "wrist"])
def test_the_how_to_leads_from_a_step_file_to_a_grasp(root_ros, tmp_path, monkeypatch, mount):
    (config,) = [text for kind, _, text in BLOCKS if kind == "yaml"]
    assert len(commands("fixed", "wrist")) <= 10
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv(
        "AMENT_PREFIX_PATH",
        f"{os.environ.get('AMENT_PREFIX_PATH', '')}:{CHECKOUT}/install/ipoly_ros",
    )
    Path("cell.yaml").write_text(config if mount == "wrist" else config.split("# The rest")[0])
    urdf = (CHECKOUT / "ipoly_ros/robot/ur5e.urdf").read_text()
    Path("arm.urdf").write_text(urdf.replace("camera_optical_frame", OPTICAL))
    Path("cad").mkdir()
    shutil.copy(Path(__file__).with_name("stud.step"), "cad")
    user = User(root_ros)
    try:
        *_, printed = map(user.type, commands(mount))
    finally:
        user.leave()
    numbers = re.search(r"grasp stud in world: position (.*) m, .*\) (.*)", printed).groups()
    grasp = from_quaternion(*(np.array(each.split(), float) for each in numbers))
    assert np.linalg.norm((grasp - user.true_grasp())[:3, 3]) < 0.003
    assert rotation_angle(grasp, user.true_grasp()) < 0.03
