import re

import numpy as np
import pytest
import trimesh
from recognition_scenes import PARTS, STEP, block, eye_at, is_right, random_eye, shoot, solid

from ipoly_ros import InputError, Library, LibraryError, Mesh, View, enroll, enroll_views, recognize
from ipoly_ros.geometry.poses import make_pose, random_rotation, sphere_directions
from ipoly_ros.recognition.models.model import Model

creation = trimesh.creation


@pytest.mark.parametrize(
    ("shapes", "expected"),
    [
        ([block((0.1, 0.06, 0.03))], "2-fold, reversible"),
        ([block((0.05, 0.05, 0.05))], "4-fold, 24 poses"),
        ([block((0.1, 0.096, 0.05))], "2-fold, reversible"),
        ([creation.cylinder(0.02, 0.01, sections=6)], "6-fold, reversible"),
        ([creation.annulus(0.02, 0.022, 0.05)], "axial, reversible"),
        ([creation.cone(0.03, 0.08)], "axial"),
        ([creation.icosphere(3, 0.03)], "spherical"),
        ([block((0.1, 0.06, 0.03)), block((0.008, 0.008, 0.006), (0.03, 0.01, 0.015))], "none"),
    ],
)
def test_symmetry_is_found_in_any_frame(shapes, expected):
    pose = make_pose(random_rotation(np.random.default_rng(0)), (1, 2, 3))
    described = enroll("part", solid(*shapes).transformed(pose)).symmetry.describe()
    assert re.sub(r" about \(.*\)", "", described) == expected


def spoilt_meshes():
    mesh = PARTS["step"]
    flipped = mesh.triangles.copy()
    flipped[::2] = flipped[::2, ::-1]
    yield Mesh(mesh.vertices, flipped)
    yield solid(*STEP, block((0.05, 0.03, 0.01)))
    yield Mesh(mesh.vertices, mesh.triangles[mesh.area_vectors()[:, 2] > -1e-3])
    yield mesh.transformed(make_pose(None, (1000, -2000, 50)))
    yield Mesh(np.vstack([mesh.vertices, (9, 9, 9)]), mesh.triangles)
    fine = trimesh.Trimesh(mesh.vertices, mesh.triangles).subdivide_to_size(0.0012)
    yield Mesh(fine.vertices, fine.faces)


@pytest.mark.parametrize(
    "mesh", spoilt_meshes(), ids=["flipped", "inner", "open", "far", "stray", "heavy"]
)
def test_untidy_cad_enrols_in_its_own_frame(parts, mesh):
    library = Library([parts["bracket"], enroll("step", mesh)])
    shift = make_pose(None, mesh.vertices[0] - PARTS["step"].vertices[0])
    seen = PARTS["step"].transformed(shift)
    view, truth = shoot(seen, eye_at(seen, (0.2, 0.3, 0.3)), np.random.default_rng(1))
    result = recognize(library, view)
    assert result.state == "recognized"
    assert is_right(library, result, "step", truth)


def found_again(library, name, shift, seed):
    rng, mesh = np.random.default_rng(seed), PARTS[name].transformed(make_pose(None, shift))
    shots = [shoot(mesh, random_eye(mesh, rng), rng) for _ in range(10)]
    return sum(is_right(library, recognize(library, view), name, truth) for view, truth in shots)


def test_a_noisy_cloud_with_outliers_enrols(parts):
    rng, mesh = np.random.default_rng(2), PARTS["mug"]
    points = mesh.sample(30_000, rng)[0] + rng.normal(0, 3e-4, (30_000, 3))
    cloud = Mesh(np.vstack([points, mesh.centre + rng.uniform(-0.1, 0.1, (200, 3))]))
    model = enroll("mug", cloud)
    assert model.size == pytest.approx(parts["mug"].size, rel=0.06)
    assert found_again(Library([parts["bottle"], model]), "mug", 0.0, 2) >= 9


def test_posed_views_with_hand_eye_error_enrol(parts):
    rng, mesh, views = np.random.default_rng(3), PARTS["step"], []
    for direction in sphere_directions(10):
        view = shoot(mesh, eye_at(mesh, 0.5 * direction), rng, posed=True)[0]
        views.append(
            View(view.points, make_pose(None, rng.normal(0, 0.001, 3)) @ view.T_world_sensor)
        )
    model, _ = enroll_views("step", views)
    assert found_again(Library([parts["bracket"], model]), "step", -mesh.centre, 3) >= 9


def test_a_model_survives_its_arrays_and_is_small(parts):
    arrays = parts["mug"].to_arrays()
    again = Model.from_arrays("mug", arrays).to_arrays()
    assert all(np.array_equal(arrays[key], again[key]) for key in arrays)
    assert sum(array.nbytes for array in arrays.values()) < 1e6


@pytest.mark.parametrize(
    "mesh",
    [
        Mesh(np.zeros((3, 3)), np.array([[0, 1, 2]])),
        Mesh(np.linspace((0, 0, 0), (1, 1, 1), 3), np.array([[0, 1, 2]])),
        Mesh(np.linspace((0, 0, 0), (1, 1, 1), 2000)),
        Mesh(np.eye(3)),
    ],
)
def test_a_shape_with_no_surface_is_refused(mesh):
    with pytest.raises(InputError):
        enroll("nothing", mesh)


def test_names_are_unique(parts):
    with pytest.raises(LibraryError, match="mug"):
        Library([parts["mug"], parts["bottle"].renamed("mug")])
