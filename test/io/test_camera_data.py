"""Depth and calibrations as drivers and tools write them."""

import io
import json
import struct
from dataclasses import replace
from types import SimpleNamespace as Message

import numpy as np
import pytest
from PIL import Image
from rosbags import rosbag1, rosbag2

from ipoly_ros.errors import InputError, SettingsError
from ipoly_ros.geometry.camera import Camera, DepthImage
from ipoly_ros.geometry.lens import Lens
from ipoly_ros.geometry.poses import invert, look_at, make_pose, transform_points
from ipoly_ros.geometry.view import Frame
from ipoly_ros.io.calibration import CalibrationHistory, lens_of_topic
from ipoly_ros.io.inputs import open_input
from ipoly_ros.io.point_fields import decode_depth
from ipoly_ros.io.recordings.bags import _Messages, write_bag
from ipoly_ros.io.recordings.bop import write_scene
from ipoly_ros.io.shots import ReadOptions
from ipoly_ros.loop import Settings

CAMERA = Camera(40, 30, 50.0, 51.0, 19.0, 14.0)
K = [50.0, 0, 19.0, 0, 51.0, 14.0, 0, 0, 1]
P = [45.0, 0, 20.0, 0, 0, 46.0, 15.0, 0, 0, 0, 1, 0]
D = [-0.2, 0.05, 0.0, 0.0, 0.0]
RAW = Lens(CAMERA, "brown_conrady", tuple(D))
RECTIFIED = Camera(40, 30, 45.0, 46.0, 20.0, 15.0)
STEPS = np.random.default_rng(0).integers(400, 900, (30, 40)).astype(np.uint16)
STEPS[3:6] = 0
METRES = STEPS * np.float32(0.001)
POSE = look_at((0.3, 0.1, 0.4), (0, 0, 0))


def frames(path, **options):
    return [read().data for read in open_input(path, ReadOptions(**options)).readers]


def assert_same(image, expected):
    assert image.camera == expected.camera
    np.testing.assert_allclose(image.depth, expected.depth, 1e-6)


class Recorder:
    """Collects messages, all in the frame `sensor` unless told, and writes them as a bag."""

    def __init__(self, path):
        self.path, self.ros1, self.rows = path, path.suffix == ".bag", []
        self.make = _Messages(self.ros1, "world", is_run=False)

    def add(self, topic, message, second=1, tail=b""):
        self.rows.append((topic, message, second, tail))
        return self

    def header(self, second=1, frame="sensor"):
        return self.make._header(frame, second)

    def image(self, topic, second=1, frame="sensor", tail=b""):
        image = self.make._image(METRES, self.header(second, frame), "32FC1")
        image = replace(image, encoding="16UC1", step=80, data=STEPS.view(np.uint8).ravel())
        return self.add(topic, image, second, tail)

    def info(self, topic, second=1, frame="sensor", **changes):
        info = self.make._camera_info(CAMERA, self.header(second, frame))
        for name, value in changes.items():
            setattr(info, name, np.array(value, float) if isinstance(value, list) else value)
        return self.add(topic, info, second)

    def tf(self, parent, child, pose):
        message = self.make._transforms(pose, self.header(1, parent))
        message.transforms[0].child_frame_id = child
        return self.add("/tf_static", message)

    def write(self):
        types, connections = self.make.types, {}
        serialize = types.serialize_ros1 if self.ros1 else types.serialize_cdr
        with (
            rosbag1.Writer(self.path) if self.ros1 else rosbag2.Writer(self.path, version=8) as out
        ):
            for topic, message, second, tail in self.rows:
                kind = message.__msgtype__
                if topic not in connections:
                    connections[topic] = out.add_connection(topic, kind, typestore=types)
                out.write(
                    connections[topic], second * 10**9, bytes(serialize(message, kind)) + tail
                )
        return self.path


@pytest.fixture
def bag(tmp_path):
    return Recorder(tmp_path / "bag")


@pytest.mark.parametrize(
    ("name", "lens", "is_raw"),
    [
        ("image_raw", None, True),
        ("image_rect_raw", None, False),
        ("image_raw", "rectified", False),
        ("image_rect", "raw", True),
    ],
)
def test_a_topic_s_name_or_the_option_chooses_k_and_d_or_p(bag, name, lens, is_raw):
    (frame,) = frames(bag.image(f"/d/{name}").info("/d/camera_info", d=D, p=P).write(), lens=lens)
    assert_same(frame.data, RAW.undistort(METRES) if is_raw else DepthImage(METRES, RECTIFIED))


def test_only_a_word_that_begins_with_rect_means_rectified():
    names = ("/left/rectified/depth", "/corrected/depth", "/direct")
    assert list(map(lens_of_topic, names)) == ["rectified", "raw", "raw"]


def test_an_unknown_distortion_model_is_refused(bag):
    bag.image("/d/image").info("/d/camera_info", d=D, distortion_model="double_sphere")
    with pytest.raises(InputError, match="double_sphere"):
        frames(bag.write())


def test_each_frame_has_its_own_crop_and_one_that_lost_it_is_refused(bag):
    region = bag.make.types.types["sensor_msgs/msg/RegionOfInterest"]
    for second in (1, 2, 3, 4):
        bag.image("/d/image", second)
        if second != 3:
            crop = region(second, 0, 30, 40, False)
            bag.info("/d/camera_info", second, width=80, height=60, roi=crop)
    readers = iter(open_input(bag.write(), ReadOptions()).readers)
    assert [next(readers)().data.data.camera.cx for _ in (1, 2)] == [18, 17]
    with pytest.raises(InputError, match="own CameraInfo is missing"):
        next(readers)()
    assert [read().data.data.camera.cx for read in readers] == [15]


def test_a_frame_waits_for_its_calibration_only_while_that_comes_with_frames(bag):
    history, info = CalibrationHistory(5), bag.info("info").rows[0][1]
    assert history.at(1) is None
    history.add(1, info)
    assert history.at(1, may_wait=True).raw == CAMERA
    assert history.at(2, may_wait=True) is None
    assert history.at(2).raw == history.at(3, may_wait=True).raw == CAMERA


def test_an_image_is_in_the_sensor_frame_whatever_its_header_says(bag):
    T_link_optical = make_pose([[0, 0, 1], [-1, 0, 0], [0, -1, 0]], (0, 0.02, 0))
    bag.tf("world", "sensor", POSE).tf("sensor", "optical", T_link_optical)
    path = bag.image("/d/image").info("/d/camera_info").write()
    (frame,) = frames(path, sensor_frame="optical")
    np.testing.assert_allclose(frame.T_world_sensor, POSE @ T_link_optical, atol=1e-9)
    with pytest.raises(InputError, match="'optics'"):
        frames(path, sensor_frame="optics")


@pytest.mark.parametrize("organised", [False, True])
def test_a_cloud_in_the_fixed_frame_needs_its_viewpoint(bag, organised):
    image = DepthImage(METRES + 0.1, CAMERA)
    points = transform_points(POSE, image.organised_points() if organised else image.points())
    bag.tf("world", "sensor", POSE).add("/points", bag.make._cloud(points, bag.header(1, "world")))
    with pytest.raises(InputError, match="--sensor-frame"):
        frames(bag.write())
    for options in ({"sensor_frame": "sensor"}, {"viewpoint": tuple(POSE[:3, 3])}):
        (frame,) = frames(bag.path, **options)
        np.testing.assert_allclose(frame.T_world_sensor[:3, 3], POSE[:3, 3], atol=1e-9)


def test_an_organised_cloud_shows_that_the_fixed_frame_is_the_sensor_s(bag):
    cloud = bag.make._cloud(DepthImage(METRES, CAMERA).organised_points(), bag.header())
    (frame,) = frames(bag.tf("sensor", "table", invert(POSE)).add("/points", cloud).write())
    np.testing.assert_array_equal(frame.T_world_sensor, np.eye(4))


@pytest.fixture
def inputs(tmp_path):
    """The same frame as each sort of input, with the options that it cannot do without."""
    frame = Frame(DepthImage(METRES, CAMERA), mask=np.ones(STEPS.shape, int))
    write_bag(tmp_path / "bag", [frame])
    write_scene(tmp_path / "scene", [frame], [[]])
    Image.fromarray(STEPS).save(tmp_path / "depth.png")
    np.save(tmp_path / "cloud.npy", frame.data.points())
    np.save(tmp_path / "contour.npy", frame.data.points()[:, :2])
    return {
        "contour": (tmp_path / "contour.npy", {}, 1),
        "cloud": (tmp_path / "cloud.npy", {}, 1),
        "image": (tmp_path / "depth.png", {"camera": "50,51,19,14"}, 1000),
        "scene": (tmp_path / "scene", {}, 10000),
        "bag of images": (tmp_path / "bag", {}, 1),
        "bag of clouds": (tmp_path / "bag", {"topic": "points"}, 1),
    }


def test_every_option_takes_effect_or_is_refused(inputs, tmp_path):
    Image.fromarray(np.eye(30, 40, dtype=np.uint8)).save(mask := tmp_path / "mask.png")
    (camera := tmp_path / "camera.json").write_text(json.dumps({"k": K, "d": D}))
    options = [
        {"units": "cm"},
        {"depth_scale": 0.01},
        {"viewpoint": (0.1, 0, 0)},
        {"camera": "60,60,19,14"},
        {"camera": str(camera), "lens": "raw"},
        {"mask": str(mask)},
        {"topic": "nothing"},
        {"fixed_frame": "sensor"},
        {"sensor_frame": "nowhere"},
        {"segment": True},
    ]

    def outcome(path, **options):
        (shot,) = [read() for read in open_input(path, ReadOptions(**options)).readers]
        data = getattr(shot.data, "data", None) if isinstance(shot.data, Frame) else shot.data
        points = data.points() if isinstance(data, DepthImage) else data
        return np.nansum(points), bool(shot.masks), shot.whole, shot.lone, shot.fields

    taken = 0
    for name, (path, needed, _) in inputs.items():
        plain = outcome(path, **needed)
        for option in options:
            try:
                assert outcome(path, **needed | option) != plain, (name, option)
                taken += 1
            except InputError as error:
                assert any(f"--{key.replace('_', '-')}" in str(error) for key in option)
    assert taken == 24


def test_units_scale_the_stored_values_of_every_input(inputs):
    del inputs["contour"]
    for path, needed, steps_a_metre in inputs.values():
        (frame,) = frames(path, **needed, units="cm")
        depth = frame.data.depth if isinstance(frame.data, DepthImage) else frame.data[..., 2]
        assert depth.max() == pytest.approx(METRES.max() * steps_a_metre * 0.01, 1e-4)


def test_options_that_contradict_are_refused_and_a_batch_shares_the_rest():
    with pytest.raises(SettingsError, match="--units or --depth-scale"):
        ReadOptions(units="mm", depth_scale=0.1)
    options = ReadOptions(camera="1,1,1,1", topic="depth")
    assert options.among("geometry", {"geometry", "depth"}) == ReadOptions(topic="depth")


def png(pixels):
    Image.fromarray(pixels).save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


def rvl(pixels):
    numbers, previous, rest = [], 0, pixels.ravel().tolist()
    while rest:
        zeros = next((n for n, value in enumerate(rest) if value), len(rest))
        count = [*rest[zeros:], 0].index(0)
        numbers += [zeros, count]
        for value in rest[zeros : zeros + count]:
            numbers.append(2 * abs(value - previous) - (value < previous))
            previous = value
        rest = rest[zeros + count :]
    octal = [f"{number:o}"[::-1] for number in numbers]
    text = "".join("".join(f"{int(d) + 8:x}" for d in each[:-1]) + each[-1] for each in octal)
    words = [int(text[at : at + 8].ljust(8, "0"), 16) for at in range(0, len(text), 8)]
    return struct.pack(f"<{len(words) + 2}I", *pixels.shape[::-1], *words)


@pytest.mark.parametrize("codec", [png, rvl])
def test_compressed_depth_of_both_codecs_and_types(codec):
    def decoded(encoding, header, body):
        data = struct.pack("<iff", 0, *header) + body
        return decode_depth(
            Message(format=f"{encoding}; compressedDepth {codec.__name__}", data=data)
        )

    np.testing.assert_allclose(decoded("16UC1", (0, 0), codec(STEPS)), METRES)
    gain, offset = 10100.0, -1009.0
    inverse = np.where(STEPS > 0, gain / np.maximum(METRES, 0.1) + offset, 0).astype(np.uint16)
    expected = np.where(STEPS > 0, METRES, np.nan)
    np.testing.assert_allclose(decoded("32FC1", (gain, offset), codec(inverse)), expected, 1e-4)
    with pytest.raises(InputError, match="compressedDepth"):
        decoded("16UC1", (0, 0), codec(STEPS)[:-200])


def test_a_bag_of_compressed_depth_with_no_metadata(bag):
    data = np.frombuffer(bytes(12) + png(STEPS), np.uint8)
    kind = bag.make.types.types["sensor_msgs/msg/CompressedImage"]
    bag.add("/d/image/compressedDepth", kind(bag.header(), "16UC1; compressedDepth", data))
    bag.add("/d/colour/compressed", kind(bag.header(), "rgb8; jpeg compressed bgr8", data))
    bag.info("/d/camera_info").info("/other/camera_info", k=[1] * 9).write()
    (bag.path / "metadata.yaml").unlink()
    assert_same(frames(bag.path)[0].data, DepthImage(METRES, CAMERA))


def test_a_folder_of_split_files_with_no_metadata_is_one_bag(tmp_path):
    (tmp_path / "all").mkdir()
    for second, name in ((2, "run_10"), (1, "run_9")):
        part = Recorder(tmp_path / name).image("/image", second).info("/camera_info", second)
        next(part.write().glob("*.db3")).rename(tmp_path / "all" / f"{name}.db3")
    readers = open_input(tmp_path / "all", ReadOptions()).readers
    assert [read().fields["stamp"] for read in readers] == [1, 2]


@pytest.mark.parametrize("version", ["0", "1"])
def test_a_realsense_viewer_bag_with_its_own_depth_unit(tmp_path, version):
    bag, sensor = Recorder(tmp_path / "viewer.bag"), "/device_0/sensor_0"
    tail = struct.pack("<f", 0.0001) if version == "1" else b""
    for stream in ("Depth_0", "Infrared_1"):
        bag.info(
            f"{sensor}/{stream}/info/camera_info", frame="", P=[0] * 12, distortion_model="None"
        )
        bag.image(f"{sensor}/{stream}/image/data", 2, version, tail)
    unit = bag.make.types.types["std_msgs/msg/Float32"](0.001 if tail else 0.0001)
    (frame,) = frames(bag.add(f"{sensor}/option/Depth Units/value", unit).write())
    assert_same(frame.data, DepthImage(METRES / 10, CAMERA))


CAMERA_FILES = {
    "bop.json": json.dumps({"cam_K": K, "depth_scale": 1.0}),
    "open3d.json": json.dumps(
        {"width": 40, "height": 30, "intrinsic_matrix": np.reshape(K, (3, 3)).T.ravel().tolist()},
        indent="\t",
    ),
    "metres.json": json.dumps({"fx": 50, "fy": 51, "cx": 19, "cy": 14, "depth_scale": 0.001}),
    "divisor.json": json.dumps({"K": K, "depth_scale": 1000}),
    "matrix.txt": "5e1 0 19\n0 51 14\n0 0 1\n",
    "opencv.yml": f"%YAML:1.0\n---\ncamera_matrix: !!opencv-matrix\n  rows: 3\n  data: {K}\n",
    "echo.yaml": f"width: 40\nheight: 30\nd: []\nk: {K}\n---\nwidth: 40\n---\n",
    "bin.yml": "width: 80\nheight: 60\nbinning_x: 2\nbinning_y: 2\nK: [100,0,38,0,102,28,0,0,1]",
}


@pytest.mark.parametrize("name", CAMERA_FILES)
def test_camera_files_of_each_tool(inputs, tmp_path, name):
    (tmp_path / name).write_text(CAMERA_FILES[name])
    (frame,) = frames(inputs["image"][0], camera=str(tmp_path / name))
    assert_same(frame.data, DepthImage(METRES, CAMERA))


def test_a_lone_image_must_be_called_raw_or_rectified_only_if_that_matters(inputs, tmp_path):
    def read(d, p, **options):
        rows = {"camera_matrix": K, "distortion_coefficients": d, "projection_matrix": p}
        file = tmp_path / "ost.yaml"
        file.write_text("".join(f"{key}:\n  data: {value}\n" for key, value in rows.items()))
        return frames(inputs["image"][0], camera=str(file), **options)[0].data

    with pytest.raises(InputError, match="--lens raw or --lens rectified"):
        read(D, P)
    assert_same(read(D, P, lens="raw"), RAW.undistort(METRES))
    assert read(D, P, lens="rectified").camera == RECTIFIED
    assert read([0.001, 0, 0, 0, 0], [0] * 12).camera == CAMERA


def test_a_saved_run_keeps_masks_and_settings(tmp_path):
    mask = (STEPS % 3).astype(np.uint8)
    write_bag(tmp_path / "run", [Frame(DepthImage(METRES, CAMERA), POSE, mask)], Settings(), "base")
    ((shot,),) = [[read() for read in open_input(tmp_path / "run", ReadOptions()).readers]]
    np.testing.assert_array_equal(shot.data.mask, mask)
    assert shot.fields["frame_id"] == "base"
    assert "recognition.confidence" in (tmp_path / "run" / "settings.yaml").read_text()
