"""Pictures, replays, and the likely cause when nothing is recognised."""

import numpy as np
import pytest
from PIL import Image

from ipoly_ros.geometry.camera import Camera, DepthImage
from ipoly_ros.geometry.poses import make_pose, transform_points
from ipoly_ros.geometry.raster import render
from ipoly_ros.geometry.view import Frame
from ipoly_ros.io.geometry_files import read_geometry
from ipoly_ros.io.library.store import LibraryStore
from ipoly_ros.io.pictures import results as picture
from ipoly_ros.io.pictures.viewer import scene_geometries
from ipoly_ros.io.recordings.bags import write_bag
from ipoly_ros.io.recordings.bop import BopScene
from ipoly_ros.loop import Settings
from ipoly_ros.recognition.result import Candidate, Result


@pytest.fixture(scope="module")
def library(samples):
    return LibraryStore(samples / "library").load()


def count(pixels, colour):
    return int((pixels == colour).all(axis=-1).sum())


@pytest.mark.parametrize("as_cloud", [False, True])
def test_the_picture_shows_the_misfit_the_state_and_the_rival(library, as_cloud):
    pose, camera = make_pose(translation=(0, 0, 0.4)), Camera()
    image = DepthImage(render(library["mug"].mesh, pose, camera)[0], camera)
    T_world_sensor = make_pose(translation=(1, 2, 3))
    frame = Frame(image.points() if as_cloud else image, T_world_sensor)

    def draw(state, nearer, *rivals):
        best = Candidate("mug", 0.6, T_world_sensor @ make_pose(translation=(0, 0, 0.4 - nearer)))
        others = [Candidate(name, 0.4, T_world_sensor @ pose) for name in rivals]
        return picture.draw_results(frame, [Result(state, (best, *others))], library)[:-70]

    right, wrong = draw("recognized", 0.0), draw("ambiguous", 0.01, "bottle")
    assert count(right, picture.COLOURS["recognized"]) > 500
    assert count(wrong, picture.COLOURS["ambiguous"]) > 500
    assert count(wrong, picture.FARTHER) > 20 * count(right, picture.FARTHER) + 1000
    assert count(wrong, picture.RIVAL) > 200 and count(right, picture.RIVAL) == 0


@pytest.mark.parametrize("data", [np.empty((0, 3)), DepthImage(np.zeros((3, 4)), Camera(4, 3))])
def test_an_empty_frame_and_a_result_out_of_sight_can_be_drawn(library, data):
    behind = Result("unknown", (Candidate("mug", 0.1, make_pose(translation=(0, 0, -1))),))
    pixels = picture.draw_results(Frame(data), [behind, Result("unknown", reason="few")], library)
    assert pixels.dtype == np.uint8 and pixels.shape[1:] == (640, 3)


def test_one_frame_is_drawn_to_a_file_and_several_to_a_folder(ipoly, samples, tmp_path):
    recognize = ("recognize", samples / "library")
    run = ipoly(*recognize, samples / "table", "--picture", tmp_path / "one.png")
    assert (run.status, run.out) == (2, "") and "folder" in run.errors[0]
    run = ipoly(*recognize, samples / "table", "--picture", tmp_path / "all", "--json")
    assert sorted(each["rank"] for each in run.records) == [1] * 3 + [2] * 3 + [3] * 3
    assert len(list((tmp_path / "all").glob("table_*.png"))) == 3
    scan = samples / "scans" / "bracket.ply"
    assert ipoly(*recognize, scan, "--picture", tmp_path / "one.png").status == 0
    assert count(np.asarray(Image.open(tmp_path / "one.png")), picture.COLOURS["recognized"]) > 500


def test_the_viewer_gets_the_points_and_each_model_in_place(library):
    pose, T_world_sensor = make_pose(translation=(0, 0, 0.4)), make_pose(translation=(1, 0, 0))
    points = transform_points(pose, library["mug"].points)
    result = Result("recognized", (Candidate("mug", 1.0, T_world_sensor @ pose),))
    cloud, mesh = scene_geometries(Frame(points, T_world_sensor), [result], library)
    np.testing.assert_allclose(mesh.get_max_bound(), cloud.get_max_bound(), atol=0.002)


def test_with_no_display_the_viewer_is_refused_before_any_work(ipoly, samples, monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    run = ipoly("recognize", samples / "library", samples / "table", "--show")
    assert (run.status, run.out, len(run.errors)) == (2, "", 1)


def test_a_saved_run_is_replayed_with_its_settings(ipoly, samples, tmp_path):
    scene = BopScene(samples / "table")
    place = (scene.sensor_pose(0) @ scene.truth(0)[1].T_sensor_model)[:3, 3]
    region = {"perception.region_min": (*place[:2] - 0.07, -1.0)}
    region["perception.region_max"] = (*place[:2] + 0.07, 1.0)
    settings = Settings().updated({key: tuple(map(float, each)) for key, each in region.items()})
    frames = [Frame(scene.image(number), scene.sensor_pose(number)) for number in (0, 1)]
    write_bag(tmp_path / "run", frames, settings, "base")
    records = ipoly("recognize", samples / "library", tmp_path / "run", "--json").records
    (found,) = [each for each in records if each["state"] == "recognized"]
    assert (found["label"], found["frames"], found["frame_id"]) == ("bracket", 2, "base")
    np.testing.assert_allclose(np.array(found["pose"])[:3, 3], place, atol=0.003)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda points: points * 100, "centimetres"),
        (lambda points: points / 0.0254, "inches"),
        (lambda points: points - points.mean(axis=0), "viewpoint"),
    ],
)
def test_a_cloud_s_wrong_unit_or_lost_viewpoint_is_named(ipoly, samples, tmp_path, change, cause):
    np.save(tmp_path / "cloud.npy", change(read_geometry(samples / "scans/bracket.ply").points))
    run = ipoly("recognize", samples / "library", tmp_path / "cloud.npy", "--json")
    assert cause in run.errors[-1]
    assert all(cause in each["reason"] for each in run.records)


def test_a_wrong_depth_scale_is_named_and_a_stranger_is_blamed_on_nothing(ipoly, samples):
    image, library = samples / "table" / "depth" / "000000.png", samples / "library"
    run = ipoly("recognize", library, image, "--segment", "--depth-scale", 0.001)
    assert "tenths of a millimetre were read as millimetres" in run.errors[-1]
    run = ipoly("recognize", library, samples / "scans" / "mouse_1.ply", "--json")
    assert (run.records[0]["state"], run.errors) == ("unknown", [])
