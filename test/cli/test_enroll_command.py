import shutil

import numpy as np
import pytest

from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.geometry.poses import transform_points
from ipoly_ros.io.geometry_files import read_mesh, write_mesh


def names(ipoly, library):
    return [record["name"] for record in ipoly("library", library, "--json").records]


def test_a_bad_file_loses_none_of_the_batch(ipoly, samples, own_library, tmp_path):
    (tmp_path / "broken.stl").write_bytes(b"\0" * 90)
    meshes = [
        tmp_path / "broken.stl",
        *(samples / "meshes" / f"{name}.ply" for name in ("mug", "mouse_1")),
    ]
    run = ipoly("enroll", own_library, *meshes, "--json")
    assert (run.status, [record["name"] for record in run.records]) == (2, ["mouse_1"])
    assert "broken.stl" in run.errors[0]
    assert "mug.ply" in run.errors[1] and "--replace" in run.errors[1]
    assert names(ipoly, own_library) == ["bottle", "bracket", "mouse_1", "mug"]


def test_a_twin_in_millimetres_needs_units_and_is_then_a_lookalike(
    ipoly, samples, own_library, tmp_path
):
    mesh = read_mesh(samples / "meshes" / "bracket.ply")
    write_mesh(tmp_path / "twin.stl", Mesh(mesh.vertices * 1000, mesh.triangles))
    assert "--units" in ipoly("enroll", own_library, tmp_path / "twin.stl").errors[0]
    run = ipoly("enroll", own_library, tmp_path / "twin.stl", "--units", "mm", "--json")
    assert (run.status, run.records[0]["lookalikes"]) == (0, ["bracket"])
    assert "bracket and twin look alike" in run.errors[0]
    (result,) = ipoly("recognize", own_library, samples / "scans" / "bracket.ply", "--json").records
    assert result["state"] == "ambiguous"
    assert {each["label"] for each in result["candidates"][:2]} == {"bracket", "twin"}


def test_untidy_cad_far_from_its_origin_gives_the_same_pose(ipoly, samples, tmp_path):
    """Half the faces are flipped, two are missing, and the part is 1 km from its origin."""
    mesh = read_mesh(samples / "meshes" / "bracket.ply")
    faces = mesh.triangles[2:].copy()
    faces[::2] = faces[::2, ::-1]
    write_mesh(tmp_path / "far.obj", Mesh(mesh.vertices + 1000, faces))
    assert ipoly("enroll", tmp_path / "library", tmp_path / "far.obj").status == 0
    placed = []
    for library, offset in ((samples / "library", 0), (tmp_path / "library", 1000)):
        (result,) = ipoly("recognize", library, samples / "scans" / "bracket.ply", "--json").records
        placed.append(transform_points(np.array(result["pose"]), mesh.vertices + offset))
    np.testing.assert_allclose(*placed, atol=0.002)


def test_two_files_of_one_stem_do_not_overwrite_each_other(ipoly, tmp_path):
    angles = np.linspace(0, 6, 50)
    np.savetxt(tmp_path / "arc.csv", np.column_stack([np.cos(angles), np.sin(angles)]))
    shutil.copy(tmp_path / "arc.csv", tmp_path / "arc.txt")
    run = ipoly(
        "enroll", tmp_path / "library", tmp_path / "arc.csv", tmp_path / "arc.txt", "--replace"
    )
    assert run.status == 2
    assert "has just taken the name 'arc'" in run.errors[0]


def test_posed_views_enrol_an_object_with_no_cad(ipoly, samples, tmp_path):
    run = ipoly("enroll", tmp_path / "library", samples / "mug_views", "--name", "my mug", "--json")
    assert run.records[0]["size"] == pytest.approx(0.121, rel=0.1)
    scans = [samples / "scans" / f"{name}.ply" for name in ("mug", "bracket")]
    results = ipoly("recognize", tmp_path / "library", *scans, "--json").records
    assert [result["label"] for result in results] == ["my mug", None]


def test_an_object_is_exported_and_no_file_is_written_over(ipoly, samples, tmp_path):
    export = ("library", samples / "library", "--export", "mug", tmp_path / "mug.stl")
    assert [ipoly(*export).status for _ in range(2)] == [0, 2]
    extents = (read_mesh(file).extent for file in (export[-1], samples / "meshes" / "mug.ply"))
    np.testing.assert_allclose(*extents, atol=1e-6)


def test_a_scene_of_several_objects_needs_an_instance(ipoly, samples, tmp_path):
    run = ipoly("enroll", tmp_path / "library", samples / "table")
    assert run.status == 2 and "--instance" in run.errors[0]
    assert not (tmp_path / "library").exists()


def test_library_lists_renames_and_removes(ipoly, own_library):
    assert ipoly("library", own_library, "--rename", "mug", "cups/tea cup").status == 0
    assert ipoly("library", own_library, "--remove", "bracket").status == 0
    bottle, cup = ipoly("library", own_library, "--json").records
    assert (bottle["symmetry"], cup["name"], cup["degree"]) == ("axial", "cups/tea cup", 4)
    assert "cups/tea cup" in ipoly("library", own_library).out


def test_detail_and_scenery_are_stored_shown_and_changed(ipoly, samples, tmp_path):
    library, bracket = tmp_path / "library", samples / "meshes" / "bracket.ply"
    assert ipoly("enroll", library, bracket, "--detail", "-1").status == 2
    assert ipoly("enroll", library, bracket, "--detail", "2", "--scenery").status == 0
    assert "mesh (scenery)" in (text := ipoly("library", library).out) and " 2 mm " in text
    assert ipoly("library", library, "--detail", "bracket", "0.8").status == 0
    (record,) = ipoly("library", library, "--json").records
    assert (record["detail"], record["scenery"]) == (0.0008, True)
    assert "no 3D objects" in ipoly("recognize", library, samples / "scans" / "mug.ply").errors[0]


def test_library_names_a_damaged_object_and_lists_the_rest(ipoly, own_library):
    min((own_library / "objects").glob("*.npz")).write_bytes(b"gone")
    run = ipoly("library", own_library, "--json")
    (lost,) = {"mug", "bracket", "bottle"} - {record["name"] for record in run.records}
    assert run.status == 2
    assert f"{lost!r} is damaged" in run.errors[0]
