"""Depth images as real drivers send them: distorted, cropped, compressed, scaled and misnamed."""

import array
import io

import cv2
import numpy as np
import pytest
from PIL import Image as Picture
from recognizer_cell import FIRST_VIEW, Cell, camera_over, is_right
from sensor_msgs.msg import CompressedImage, RegionOfInterest
from std_msgs.msg import Header

from ipoly_ros.errors import InputError
from ipoly_ros.geometry.poses import look_at, transform_points
from ipoly_ros.nodes.recognizer.measurement import Measurement
from ipoly_ros.nodes.recognizer.sensor_settings import SensorSettings
from ipoly_ros.nodes.sensor_messages import to_camera_info, to_cloud, to_image

D = [0.6, 0.0, 0.0, 0.0, 0.0]
ASIDE = look_at((0.25, 0.1, 0.3), (-0.04, 0.11, 0))


def send(cell, pose, *messages):
    """Send messages in turn, with a pause that lets each arrive before the next."""
    for topic, message in messages:
        cell.publisher(type(message), topic)
    header = cell.header(stamp := cell.stamp())
    cell.send_pose(pose, stamp)
    for topic, message in messages:
        message.header.stamp = header.stamp
        cell.send(topic, message)
        cell.bench.spin(0.02)


def test_a_wrong_depth_scale_is_named(cell):
    image, header = cell.camera.capture(FIRST_VIEW).data, cell.header(0)
    tenths = np.nan_to_num(image.depth * 1e4, posinf=0).astype(np.uint16)
    info = to_camera_info(image.camera, header)
    send(cell, FIRST_VIEW, ("camera_info", info), ("depth", to_image(tenths, header)))
    cell.wait(lambda: "tenths of a millimetre were read as millimetres" in cell.log())


def test_a_raw_image_is_undistorted(cell):
    image, header = cell.camera.capture(ASIDE).data, cell.header(0)
    info = to_camera_info(image.camera, header)
    info.d, k = D, info.k.reshape(3, 3)
    pixels = np.mgrid[:240, :320][::-1].reshape(2, -1).T[:, None].astype(np.float32)
    sources = cv2.undistortPoints(pixels, k, np.array(D), P=k).reshape(240, 320, 2)
    raw = to_image(cv2.remap(image.depth, sources, None, cv2.INTER_NEAREST), header)
    found = cell.answer(lambda: send(cell, ASIDE, ("depth", raw), ("camera_info", info)))
    assert is_right(found.detections[0])


def test_a_crop_that_moves_goes_by_the_calibration_that_follows_its_image(cell):
    image, header = cell.camera.capture(FIRST_VIEW).data, cell.header(0)
    for left in (10, 40):
        cell.reset()
        info = to_camera_info(image.camera, header)
        info.roi = RegionOfInterest(x_offset=left, width=260, height=240)
        messages = (
            ("depth", to_image(image.depth[:, left : left + 260], header)),
            ("camera_info", info),
        )
        found = cell.answer(lambda messages=messages: send(cell, FIRST_VIEW, *messages))
        assert is_right(found.detections[0])


def test_compressed_rectified_depth_in_tenths_of_a_millimetre_under_a_link_s_name(ros, library):
    topic = "image_rect/compressedDepth"
    cell = Cell(ros, library, {"depth": topic}, depth_scale=0.0001, sensor_frame="camera")
    image, header = cell.camera.capture(ASIDE).data, cell.header(0, "camera_link")
    info = to_camera_info(image.camera, header)
    info.d, info.k = D, info.k * 1.2
    tenths = np.nan_to_num(image.depth * 1e4, posinf=0).astype(np.uint16)
    Picture.fromarray(tenths).save(png := io.BytesIO(), "PNG")
    data = array.array("B", bytes(12) + png.getvalue())
    depth = CompressedImage(header=header, format="16UC1; compressedDepth png", data=data)
    found = cell.answer(lambda: send(cell, ASIDE, (topic, depth), ("camera_info", info)))
    assert is_right(found.detections[0])


def test_a_cloud_in_the_fixed_frame_is_refused_until_its_sensor_is_named():
    points, identity = camera_over().capture(FIRST_VIEW).data.points(), np.eye(4)
    cloud = to_cloud(transform_points(FIRST_VIEW, points), Header(frame_id="world"))
    unnamed = Measurement(cloud, 0, 0.0, "world", SensorSettings(), identity, identity)
    with pytest.raises(InputError, match="sensor_frame"):
        unnamed.frame()
    settings = SensorSettings(sensor_frame="camera")
    named = Measurement(cloud, 0, 0.0, "camera", settings, FIRST_VIEW, identity)
    np.testing.assert_allclose(named.frame().data, points, atol=1e-6)
