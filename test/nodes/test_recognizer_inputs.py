"""Every ordinary way in which a sensor delivers its data."""

import array

import numpy as np
import pytest
from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.qos import qos_profile_sensor_data
from recognizer_cell import FIRST_VIEW, SECOND_VIEW, camera_over, is_right
from sensor_msgs.msg import CameraInfo, Image, PointCloud2, PointField
from std_msgs.msg import Float64MultiArray

from ipoly_ros.geometry.poses import invert, look_at, make_pose, rotation_about, transform_points
from ipoly_ros.geometry.twists import to_twists
from ipoly_ros.io.point_fields import decode_cloud
from ipoly_ros.io.recordings.transforms import SECOND
from ipoly_ros.nodes.conversions import from_pose
from ipoly_ros.nodes.qos import LATCHED
from ipoly_ros.nodes.sensor_messages import to_camera_info, to_cloud, to_image


def test_says_what_it_waits_for(cell):
    cell.unadvertise("points")
    cell.wait(lambda: "Still waiting for a publisher on" in cell.log())
    assert "/points" in cell.report()["state"]
    cell.publisher(PointCloud2, "points")
    cell.wait_for_report("state", lambda state: "publisher is silent" in state)


def test_hears_a_best_effort_camera(cell):
    cell.unadvertise("points")
    cell.publisher(PointCloud2, "points", qos_profile_sensor_data)
    assert is_right(cell.show(FIRST_VIEW).detections[0])
    cell.unadvertise("points")


@pytest.mark.parametrize("millimetres", [False, True])
def test_takes_a_depth_image(cell, millimetres):
    image, stamp = cell.camera.capture(FIRST_VIEW).data, cell.stamp()
    depth = image.depth
    if millimetres:
        depth = np.round(np.nan_to_num(depth, posinf=0.0) * 1000).astype(np.uint16)
    cell.publisher(CameraInfo, "camera_info")
    cell.publisher(Image, "depth")
    cell.send_pose(FIRST_VIEW, stamp)

    def send():
        cell.send("depth", to_image(depth, cell.header(stamp)))
        cell.send("camera_info", to_camera_info(image.camera, cell.header(stamp)))

    assert is_right(cell.answer(send).detections[0])


def test_an_x_forward_cloud_gives_the_same_pose_and_an_optical_next_view(cell):
    T_link_optical = make_pose([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])
    stamp, points = cell.stamp(), cell.camera.capture(FIRST_VIEW).data.points()
    cell.send_pose(FIRST_VIEW @ invert(T_link_optical), stamp)
    cloud = to_cloud(transform_points(T_link_optical, points), cell.header(stamp))
    assert is_right(cell.answer(lambda: cell.send("points", cloud)).detections[0])
    view = from_pose(cell.wait(lambda: cell.views)[-1].pose)
    assert view[:3, 2] @ -view[:3, 3] > 0.9 * np.linalg.norm(view[:3, 3])


def test_takes_a_cloud_in_the_fixed_frame(cell):
    stamp, points = cell.stamp(), cell.camera.capture(FIRST_VIEW).data.points()
    cell.send_pose(FIRST_VIEW, stamp)
    cloud = to_cloud(transform_points(FIRST_VIEW, points), cell.header(stamp, "world"))
    assert is_right(cell.answer(lambda: cell.send("points", cloud)).detections[0])


def scrambled(cloud):
    """Big-endian float64 in the order z, x, y, with padding, zeros for no depth, and is_dense."""
    points = np.nan_to_num(decode_cloud(cloud), nan=0.0, posinf=0.0, neginf=0.0)
    offsets = {"z": 4, "x": 12, "y": 24}
    layout = {"names": list(offsets), "formats": [">f8"] * 3, "offsets": list(offsets.values())}
    grid = np.zeros((cloud.height, cloud.width + 1), np.dtype(layout | {"itemsize": 35}))
    for axis, name in enumerate("xyz"):
        grid[name][:, :-1] = points[..., axis]
    cloud.fields = [PointField(name=n, offset=at, datatype=8, count=1) for n, at in offsets.items()]
    cloud.point_step, cloud.row_step = 35, grid.strides[0]
    cloud.is_bigendian = cloud.is_dense = True
    cloud.data = array.array("B", grid.tobytes())
    return cloud


def test_takes_any_layout(cell):
    assert is_right(cell.show(FIRST_VIEW, change=scrambled).detections[0])


def test_holds_a_cloud_for_the_pose_at_its_stamp(cell):
    cell.send_pose(SECOND_VIEW, cell.stamp())
    stamp = cell.stamp()
    cell.send("points", cell.cloud(FIRST_VIEW, stamp))
    cell.bench.spin(0.5)
    assert not cell.hypotheses
    assert is_right(cell.answer(lambda: cell.send_pose(FIRST_VIEW, stamp)).detections[0])


def test_gives_up_on_a_cloud_whose_pose_never_comes(cell):
    cell.send("points", cell.cloud(FIRST_VIEW, cell.stamp()))
    cell.wait(lambda: "it waited in vain for a pose on" in cell.log())
    assert not cell.hypotheses


def test_the_queue_is_bounded_and_stale_frames_are_skipped(cell):
    full, stale = cell.drops("queue full"), cell.drops("stale")
    start = cell.stamp()
    cell.send_pose(FIRST_VIEW, start)
    cloud = cell.cloud(FIRST_VIEW, start)
    for step in range(40):
        cloud.header = cell.header(start + SECOND // 100 + step)
        cell.send("points", cloud)
        cell.bench.spin(0.025)
    cell.answer(lambda: cell.send_pose(FIRST_VIEW, cell.stamp()))
    assert cell.drops("queue full") > full
    assert cell.drops("stale") > stale
    assert len(cell.hypotheses) <= 2


def test_takes_no_view_while_the_sensor_moves(cell):
    moving, start = cell.drops("moving"), cell.stamp()
    for step in range(15):
        pose = look_at((0.25, 0.1 + 0.005 * step, 0.3), (0, 0, 0))
        cell.send_pose(pose, stamp := start + step * SECOND // 100)
    cell.send("points", cell.cloud(pose, stamp))
    cell.wait_for_drops("moving", moving + 1)
    assert not cell.hypotheses
    cell.send_pose(pose, cell.stamp())
    assert is_right(cell.show(pose).detections[0])


def test_a_mask_replaces_segmentation(cell):
    cell.camera = camera_over(table=True, pose=(pose := make_pose(translation=(0, 0, 0.03))))
    frame, stamp = cell.camera.capture(FIRST_VIEW), cell.stamp()
    halves = frame.mask * (1 + (np.arange(320) > np.nonzero(frame.mask)[1].mean()))
    cell.publisher(Image, "mask")
    cell.send_pose(FIRST_VIEW, stamp)
    cell.send("points", to_cloud(frame.data.organised_points(), cell.header(stamp)))
    cell.bench.spin(0.3)
    assert not cell.hypotheses
    left = to_image((halves == 1).astype(np.uint8) * 255, cell.header(stamp))
    cell.answer(lambda: cell.send("mask", left))
    centre = np.array(cell.latched(Float64MultiArray, "posterior/frames").data[1:4])
    column = frame.data.camera.project(transform_points(invert(FIRST_VIEW), centre))[0]
    columns = np.nonzero(halves == 1)[1]
    assert abs(column - columns.mean()) < np.ptp(columns) / 4
    cell.unadvertise("mask")
    cell.reset()
    assert is_right(cell.show(FIRST_VIEW).detections[0], pose=pose)


def test_repeated_frames_add_no_certainty(cell):
    cell.show(FIRST_VIEW)
    before, request = cell.psi(), cell.views[-1].pose
    for _ in range(10):
        cell.show(FIRST_VIEW)
    assert np.array_equal(cell.psi(), before)
    assert cell.views[-1].pose == request
    assert cell.report()["views"] == "1"


def test_starts_again_when_the_object_is_moved(cell):
    cell.show(FIRST_VIEW)
    moved = make_pose(translation=(0.02, -0.03, 0.0)) @ rotation_about((0, 1, 1), 1.5)
    cell.camera = camera_over(pose=moved)
    (detection,) = cell.show(look_at((0.1, 0.25, 0.3), (0, 0, 0))).detections
    assert is_right(detection, pose=moved)


def test_warns_when_views_disagree_and_publishes_the_mounts_correction(cell):
    mounts = cell.bench.listen(PoseWithCovarianceStamped, "mount_correction", LATCHED)
    cell.camera = camera_over(hand_eye_error=0.005)
    for azimuth in np.arange(0.0, 6.0, 1.0):
        cell.show(rotation_about((0, 0, 1), azimuth) @ FIRST_VIEW)
    assert "hand-eye" in cell.log()
    assert "Corrected for the mount" in cell.log()
    found = cell.bench.wait(lambda: mounts)[-1].pose
    error = to_twists(invert(from_pose(found.pose)) @ cell.camera.T_stated_true)
    assert error @ np.linalg.solve(np.reshape(found.covariance, (6, 6)), error) < 22
    assert np.linalg.norm(error[:3]) < 0.005
