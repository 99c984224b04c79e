import json
import shutil

import numpy as np
import pytest

from ipoly_ros.geometry.poses import rotation_about, transform_points
from ipoly_ros.io.geometry_files import read_geometry
from ipoly_ros.io.images import write_png
from ipoly_ros.io.recordings.bop import BopScene

ON_THE_TABLE = ["mug", "bracket", "bottle"]
FIELDS = {"source", "frame", "instance", "state", "label", "probability", "candidates", "pose"}


@pytest.fixture
def recognize(ipoly, samples):
    def run(*arguments, status=0):
        outcome = ipoly("recognize", samples / "library", *arguments, "--json")
        assert outcome.status == status, outcome.errors
        return outcome.records

    return run


def position(record):
    return np.array(record["pose"])[:3, 3]


def test_a_cloud_gives_one_result_with_every_field_and_the_same_again(recognize, samples):
    first, second = recognize(*[samples / "scans" / "bracket.ply"] * 2)
    assert first.keys() >= FIELDS
    assert (first["state"], first["label"]) == ("recognized", "bracket")
    assert np.shape(first["covariance"]) == (6, 6)
    assert first | {"seconds": 0} == second | {"seconds": 0}


def test_a_cloud_in_millimetres_needs_units(recognize, samples, tmp_path):
    scan = samples / "scans" / "bracket.ply"
    np.save(tmp_path / "mm.npy", read_geometry(scan).points * 1000)
    (plain,) = recognize(tmp_path / "mm.npy", scan, status=2)
    (scaled,) = recognize(tmp_path / "mm.npy", "--units", "mm")
    np.testing.assert_allclose(scaled["pose"], plain["pose"], atol=1e-4)


def test_a_cloud_in_map_coordinates_keeps_its_pose(recognize, samples, tmp_path):
    scan, eye = samples / "scans" / "bracket.ply", (5e5, 5e6, 200)
    np.save(tmp_path / "map.npy", read_geometry(scan).points + eye)
    (near,), (far,) = recognize(scan), recognize(tmp_path / "map.npy", "--viewpoint", *eye)
    np.testing.assert_allclose(position(far) - eye, position(near), atol=1e-4)


def test_a_scene_gives_one_result_a_mask_even_if_it_is_empty(recognize, samples, tmp_path):
    scene = shutil.copytree(samples / "table", tmp_path / "scene")
    write_png(scene / "mask_visib" / "000001_000000.png", np.zeros((480, 640), np.uint8))
    (scene / "depth" / "000000.png").write_bytes(b"damaged")
    records = recognize(scene, status=2)
    assert [(each["frame"], each["instance"]) for each in records] == [
        (frame, mask) for frame in (1, 2) for mask in range(3)
    ]
    assert [each["label"] for each in records] == [None, "bracket", "bottle", *ON_THE_TABLE]
    np.testing.assert_allclose(
        position(records[1]), BopScene(scene).truth(1)[1].T_sensor_model[:3, 3], atol=0.003
    )


@pytest.mark.parametrize(
    "arguments", [["table"], ["table", "--segment"], ["table_bag", "--segment"]]
)
def test_fusion_places_each_object_once_in_the_fixed_frame(recognize, samples, arguments):
    found = [
        each
        for each in recognize(samples / arguments[0], "--fuse", *arguments[1:])
        if each["label"]
    ]
    assert sorted(each["label"] for each in found) == sorted(ON_THE_TABLE)
    scene = BopScene(samples / "table")
    bracket = next(each for each in found if each["label"] == "bracket")
    true_pose = scene.sensor_pose(0) @ scene.truth(0)[1].T_sensor_model
    np.testing.assert_allclose(position(bracket), true_pose[:3, 3], atol=0.003)


def test_fusing_several_objects_as_one_is_refused(ipoly, samples):
    run = ipoly("recognize", samples / "library", samples / "table_bag", "--fuse")
    assert (run.status, run.out) == (2, "")
    assert "--segment" in run.errors[0]


def test_a_lone_depth_image_needs_its_camera(recognize, samples, tmp_path):
    image = shutil.copy(samples / "table" / "depth" / "000000.png", tmp_path / "DEPTH.PNG")
    mask = samples / "table" / "mask_visib" / "000000_000001.png"
    lens = BopScene(samples / "table").image(0).camera.lens
    (tmp_path / "camera.json").write_text(
        json.dumps(dict(zip(("fx", "fy", "cx", "cy"), lens, strict=True), depth_scale=0.1))
    )
    assert recognize(image, status=2) == []
    (masked,) = recognize(image, "--camera", tmp_path / "camera.json", "--mask", mask)
    found = recognize(image, "--camera", ",".join(map(str, lens)), "--depth-scale", 1e-4)
    assert masked["label"] == "bracket"
    assert {each["label"] for each in found} >= set(ON_THE_TABLE)


def test_a_known_object_is_not_saved_under_another_name(ipoly, samples, own_library):
    run = ipoly("recognize", own_library, samples / "scans" / "bracket.ply", "--save-as", "again")
    assert run.status == 2 and "was not saved" in run.errors[0]


def test_a_contour_gets_a_planar_pose(ipoly, samples, own_library, tmp_path):
    angles = np.linspace(0, 2 * np.pi, 200, endpoint=False)
    radii = 30 + 8 * np.cos(2 * angles) + 5 * np.sin(3 * angles + 0.7)
    outline = radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    pose = rotation_about((0, 0, 1), 1.0, (40, 10, 0))[np.ix_([0, 1, 3], [0, 1, 3])]
    np.savetxt(tmp_path / "cam.csv", outline, delimiter=",")
    np.save(tmp_path / "seen.npy", transform_points(pose, outline))
    assert "has none" in ipoly("recognize", own_library, tmp_path / "seen.npy").errors[0]
    assert ipoly("enroll", own_library, tmp_path / "cam.csv").status == 0
    (result,) = ipoly("recognize", own_library, tmp_path / "seen.npy", "--json").records
    assert result["label"] == "cam"
    np.testing.assert_allclose(result["pose"], pose, atol=0.05)
