"""Frames of every kind come out as one view for each object."""

import numpy as np
import pytest
import trimesh

from ipoly_ros.errors import InputError, SettingsError
from ipoly_ros.geometry.camera import Camera, DepthImage
from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.geometry.poses import look_at, make_pose, random_rotation, rotation_about
from ipoly_ros.geometry.view import Frame
from ipoly_ros.perception.extract import PerceptionSettings, extract_views
from ipoly_ros.recognition.models.enrolment import enroll
from ipoly_ros.recognition.models.library import Library
from ipoly_ros.recognition.result import Candidate
from ipoly_ros.simulation.objects import demo_objects
from ipoly_ros.simulation.rangefinder import Rangefinder, RangefinderSettings
from ipoly_ros.simulation.solids import joined

EYE = look_at((0.15, -0.4, 0.35), (0, 0, 0.03))
OPTICAL_TO_BODY = np.array([[0.0, 0, 1], [-1, 0, 0], [0, -1, 0]])


def standing(shape, x=0.0, y=0.0, z=0.0):
    vertices = np.array(shape.vertices)
    triangles = shape.triangles if isinstance(shape, Mesh) else shape.faces
    return Mesh(vertices + np.array([x, y, z - vertices[:, 2].min()]), triangles)


def box(sides, *place):
    return standing(trimesh.creation.box(sides), *place)


def can(radius, height, *place):
    return standing(trimesh.creation.cylinder(radius, height, sections=48), *place)


def capture(meshes, pose=EYE, table=True, **sensor):
    return Rangefinder(meshes, RangefinderSettings(table=table, **sensor), 0).capture(pose)


def unmasked(frame):
    return Frame(frame.data, frame.T_world_sensor)


def labels_of(view, frame):
    """Return the true label of each of a view's points."""
    world = view.world_points()
    local = (world - frame.T_world_sensor[:3, 3]) @ frame.T_world_sensor[:3, :3]
    columns, rows = np.rint(frame.data.camera.project(local)).astype(int).T
    return frame.mask[rows, columns]


def assert_one_view_each(views, frame, least=0.8):
    found = []
    for view in views:
        counts = np.bincount(labels_of(view, frame))
        found.append(counts.argmax())
        assert counts.max() > 0.9 * counts.sum()
        assert counts.max() > least * np.count_nonzero(frame.mask == found[-1])
    assert sorted(found) == list(range(1, frame.mask.max() + 1))


@pytest.fixture(scope="module")
def touching():
    ball = standing(trimesh.creation.icosphere(3, 0.03), -0.08, 0.0)
    return capture([box((0.1, 0.06, 0.12)), can(0.035, 0.06, 0.02, -0.065), ball])


@pytest.mark.parametrize("kind", ["depth", "organised", "shuffled", "x forward", "thinned"])
def test_touching_objects_in_any_kind_of_frame(touching, kind):
    image, pose, rng = touching.data, EYE, np.random.default_rng(0)
    data = {"depth": image, "organised": image.organised_points()}.get(kind)
    if data is None:
        data = rng.permutation(image.points())[:: 4 if kind == "thinned" else 1]
    if kind == "x forward":
        data, pose = data @ OPTICAL_TO_BODY.T, EYE @ make_pose(OPTICAL_TO_BODY.T)
    views = extract_views(Frame(data, pose))
    assert_one_view_each(views, touching, 0.2 if kind == "thinned" else 0.8)
    assert np.allclose(views[0].support, (0, 0, 1, 0), atol=0.002) and views[0].scene is data


def test_the_frame_is_not_changed_and_the_result_repeats(touching):
    cloud = touching.data.organised_points()
    before = cloud.copy()
    first, second = (extract_views(Frame(cloud, EYE)) for _ in range(2))
    assert np.array_equal(cloud, before, equal_nan=True)
    assert all(np.array_equal(a.points, b.points) for a, b in zip(first, second, strict=True))


def test_a_sparse_image_and_a_single_pixel_keep_their_points():
    frame = capture([box((0.1, 0.06, 0.12)), can(0.04, 0.08, 0.15)], dropout=0.8)
    assert_one_view_each(extract_views(unmasked(frame)), frame, 0.15)
    (view,) = extract_views(Frame(DepthImage(np.ones((1, 1)), Camera(1, 1, cx=0, cy=0))))
    assert view.points.tolist() == [[0, 0, 1]]


def test_a_chair_beside_the_table_is_not_on_it():
    frame = capture([can(0.03, 0.1)])
    room = [
        can(0.03, 0.1),
        box((0.5, 0.3, 0.02), 0, 0, -0.02),
        box((0.2, 0.02, 0.4), 0.2, 0.2, -0.2),
    ]
    assert_one_view_each(extract_views(unmasked(capture(room, table=False))), frame)


def test_a_stack_comes_apart():
    frame = capture([box((0.16, 0.12, 0.05)), can(0.03, 0.08, 0, 0, 0.05)])
    assert_one_view_each(extract_views(unmasked(frame)), frame)


@pytest.mark.parametrize("turn", np.linspace(0, 6, 6))
def test_a_mug_stays_whole(turn):
    frame = capture([standing(demo_objects()["mug"]).transformed(rotation_about((0, 0, 1), turn))])
    assert_one_view_each(extract_views(unmasked(frame)), frame)


def test_a_lone_object_comes_out_whole():
    rng = np.random.default_rng(0)
    bracket = joined(box((0.2, 0.2, 0.01)), box((0.2, 0.01, 0.1), 0, 0.095))
    for mesh in [box((0.25, 0.2, 0.05)), bracket, *list(demo_objects().values())[-4:]] * 2:
        pose = make_pose(random_rotation(rng)) @ make_pose(translation=-mesh.centre)
        frame = capture([mesh.transformed(pose)], table=False)
        for data in (frame.data, frame.data.points()):
            views = extract_views(Frame(data, EYE))
            assert_one_view_each(views, frame, 0.9)
            assert views[0].support is None


def test_neither_a_wall_nor_the_floor_is_the_support():
    frame = capture([can(0.03, 0.1, 0, 0, 0.7)], pose := look_at((0, -0.5, 1.0), (0, 0, 0.75)))
    room = [can(0.03, 0.1, 0, 0, 0.7), box((0.5, 0.5, 0.02), 0, 0, 0.68), box((3, 0.1, 2), 0, 0.6)]
    views = extract_views(unmasked(capture(room, pose)))
    assert_one_view_each(views, frame)
    assert np.allclose(views[0].support, (0, 0, 1, -0.7), atol=0.003)


def test_an_empty_table_holds_nothing():
    assert extract_views(unmasked(capture([], noise=0.003))) == []


def test_a_narrow_camera_relies_on_a_known_support():
    frame = unmasked(capture([], field_of_view=0.15))
    assert extract_views(frame, support=np.array([0.0, 0, 1, 0])) == []
    assert extract_views(frame, PerceptionSettings(support="level")) == []


def test_the_region_crops(touching):
    settings = PerceptionSettings(region_min=(-0.15, -0.1, -0.1), region_max=(-0.052, 0.1, 0.3))
    (view,) = extract_views(unmasked(touching), settings)
    assert np.median(labels_of(view, touching)) == 3
    assert extract_views(unmasked(touching), PerceptionSettings(max_range=0.2)) == []
    with pytest.raises(SettingsError, match="region_min"):
        PerceptionSettings(region_min=(0.0, 0.0, 1.0), region_max=(1.0, 1.0, 0.0))


def test_a_mask_replaces_segmentation_and_edge_outliers_go():
    frame = capture([box((0.1, 0.1, 0.1)), box((0.05, 0.1, 0.1), 0.075)], edge_outliers=0.5)
    views = extract_views(frame)
    assert [set(labels_of(view, frame)) for view in views] == [{1}, {2}]
    raw = frame.data.points(frame.mask == 1) @ EYE[:3, :3].T + EYE[:3, 3]
    assert (views[0].world_points()[:, 1] > 0.06).sum() < 0.2 * (raw[:, 1] > 0.06).sum()
    with pytest.raises(InputError, match="shape"):
        extract_views(Frame(frame.data, mask=frame.mask[1:]))


@pytest.fixture(scope="module")
def library():
    flange = joined(can(0.1, 0.01), can(0.03, 0.04, 0, 0, 0.01))
    shapes = {"tall": box((0.08, 0.06, 0.14)), "low": box((0.11, 0.06, 0.06)), "flange": flange}
    return Library(enroll(name, mesh) for name, mesh in shapes.items())


def test_the_library_parts_boxes_whose_faces_are_flush(library):
    frame = capture([library["tall"].mesh, standing(library["low"].mesh, -0.095)])
    assert len(extract_views(unmasked(frame))) == 1
    assert_one_view_each(extract_views(unmasked(frame), library=library), frame)
    known = [Candidate("tall", 1, np.eye(4)), Candidate("low", 1, make_pose(None, (-0.095, 0, 0)))]
    views = extract_views(unmasked(frame), library=library, known=known, search=False)
    assert_one_view_each(views, frame)


def test_the_library_joins_an_object_that_a_post_cuts_in_two(library):
    meshes = [library["low"].mesh, box((0.025, 0.025, 0.25), 0, -0.12)]
    frame = capture(meshes, look_at((0, -0.5, 0.3), (0, 0, 0.05)))
    assert len(extract_views(unmasked(frame))) == 3
    views = extract_views(unmasked(frame), library=library, known=[Candidate("low", 1, np.eye(4))])
    assert_one_view_each(views, frame)


def test_a_stranger_is_not_trimmed_into_a_known_object(library):
    frame = capture([joined(library["low"].mesh, box((0.012, 0.04, 0.012), 0, -0.05, 0.04))])
    views = extract_views(unmasked(frame), library=library, known=[Candidate("low", 1, np.eye(4))])
    assert_one_view_each(views, frame)
    assert views[0].world_points()[:, 1].min() < -0.06


def test_a_flange_is_not_a_table(library):
    frame = capture([library["flange"].mesh], look_at((0, 0, 0.5), (0, 0, 0)), table=False)
    assert_one_view_each(extract_views(unmasked(frame), library=library), frame)


@pytest.mark.parametrize(
    "data",
    [
        np.empty((0, 3)),
        np.full((20, 30, 3), np.nan),
        np.zeros((100, 3)),
        DepthImage(np.full((480, 640), np.inf), Camera()),
        DepthImage(np.full((480, 640), -1.0), Camera()),
    ],
)
def test_no_points_give_no_views(data):
    assert extract_views(Frame(data)) == []


def test_degenerate_clouds_give_finite_views():
    rng, line = np.random.default_rng(0), np.linspace(0, 0.1, 500)[:, None]
    clouds = [
        np.ones((1, 3)),
        np.ones((500, 3)),
        line * (1, 0, 0) + (0, 0, 0.5),
        line * (0, 0, 1) + (0, 0, 0.5),
        rng.normal(size=(5000, 3)) * 0.02 + 1000,
        rng.normal(size=(20_000, 3)),
        rng.normal(size=(500, 3)) * 1e30,
        rng.uniform(0.3, 3, (120, 160, 3)),
    ]
    for cloud in clouds:
        views = extract_views(Frame(cloud))
        assert len(views) <= 32 and all(np.isfinite(view.points).all() for view in views)
    assert len(extract_views(Frame(clouds[0]))[0].points) == 1
