"""The arm's launch files, wherever the real launch_ros and tf2_ros are installed."""

import re

import pytest
import yaml
from test_launch_files import launched
from vision_msgs.msg import Detection3DArray

from ipoly_ros.nodes.demo import check
from ipoly_ros.nodes.qos import LATCHED
from ipoly_ros.nodes.share import CHECKOUT

pytest.importorskip("launch_ros")


def test_the_simulated_arm_runs_to_a_result(ros, tmp_path):
    truth = ros.listen(Detection3DArray, "truth", LATCHED)
    detections = ros.listen(Detection3DArray, "detections", LATCHED)
    with launched(ros, tmp_path / "launch.log", "arm_sim.launch.py"):
        ros.wait(lambda: truth and detections, 900)
    assert check(detections[0].detections, truth[0].detections)


@pytest.mark.parametrize("order", [1, -1])
def test_the_manuals_file_starts_an_arm_that_only_plans(ros, tmp_path, order):
    manual = (CHECKOUT / "docs" / "arm.md").read_text()
    config = yaml.safe_load(re.search(r"```yaml\n(.*?)```", manual, re.DOTALL).group(1))
    config["/**"]["ros__parameters"]["arm"]["urdf"] = "ur5e"
    config["/**/arm"]["ros__parameters"]["execute"] = True
    (tmp_path / "cell.yaml").write_text(
        yaml.safe_dump(dict(list(config.items())[::order]), sort_keys=False)
    )
    log = tmp_path / "launch.log"
    with launched(ros, log, "arm.launch.py", f"config:={tmp_path / 'cell.yaml'}"):
        ros.wait(lambda: "Ready" in log.read_text())
    assert "moveit back end plans only" in log.read_text()
