"""A grasp is taught from TF, published with a result, and printed by the example node."""

import re
import shutil

import numpy as np
from geometry_msgs.msg import PoseArray
from recognizer_cell import FIRST_VIEW, MESHES, Cell, table_with
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from ipoly_ros.geometry.poses import invert, make_pose
from ipoly_ros.io.library.store import LibraryStore
from ipoly_ros.nodes.conversions import from_pose, to_transform
from ipoly_ros.nodes.qos import LATCHED


def test_a_taught_grasp_follows_the_part(ros, library, tmp_path):
    own = shutil.copytree(library, tmp_path / "library")
    cell = Cell(ros, own, **{"stop.rule": "confidence"})
    grasps = ros.listen(PoseArray, "grasps", LATCHED)
    cell.camera, poses = table_with({"bracket": (0.0, 0.0)})
    cell.follow_requests(lambda: any(each.detections for each in cell.detections))
    assert not cell.wait(lambda: grasps)[-1].poses

    ros.start("teacher", parameters={"library": str(own), "grasp_frame": "tips"})
    cell.wait(lambda: "Ready for bracket" in ros.logs()["teacher"])
    assert "no transforms join 'tips'" in ros.call("teacher/teach").message
    vertices = MESHES["bracket"].vertices
    top = vertices[vertices[:, 2] > vertices[:, 2].max() - 1e-4].mean(axis=0)
    T_model_grasp = make_pose(np.diag([1, -1, -1]), top)
    T_flange_tips = make_pose(translation=(0.0, 0.0, 0.15))
    fixed = to_transform(T_flange_tips, Header(frame_id="flange"), "tips")
    cell.publisher(TFMessage, "/tf_static", LATCHED).publish(TFMessage(transforms=[fixed]))

    def teach(T_world_tips):
        flange = to_transform(
            T_world_tips @ invert(T_flange_tips), Header(frame_id="world"), "flange"
        )
        cell.send("/tf", TFMessage(transforms=[flange]))
        ros.spin(0.1)
        return ros.call("teacher/teach")

    assert "from the nearest part" in teach(make_pose(translation=(0.0, 0.0, 0.5))).message
    assert teach(poses["bracket"] @ T_model_grasp).success
    (stored,) = LibraryStore(own).load()["bracket"].grasps.T_model_grasps
    assert np.allclose(stored, T_model_grasp, atol=0.01)

    assert ros.call("recognizer/reload_library").success
    cell.camera, poses = table_with({"bracket": (0.03, -0.02)})
    ros.start("pick")
    picker = ros.processes.pop("pick")
    try:
        for _ in range(200):
            if picker.poll() is None:
                cell.send_pose(FIRST_VIEW, stamp := ros.node.get_clock().now().nanoseconds)
                cell.send("points", cell.cloud(FIRST_VIEW, stamp))
                ros.spin(0.2)
        assert picker.poll() == 0, ros.logs()["pick"]
    finally:
        picker.kill()
    position = re.search(r"grasp bracket in world: position (.*) m", ros.logs()["pick"]).group(1)
    wanted = poses["bracket"] @ T_model_grasp
    assert np.allclose(np.array(position.split(), float), wanted[:3, 3], atol=0.002)
    assert np.allclose(from_pose(grasps[-1].poses[0]), wanted, atol=0.02)
    cell.reset()
    cell.wait(lambda: not grasps[-1].poses)
