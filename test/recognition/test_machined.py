"""`recognized` means that every hole is where the pose says it is."""

import numpy as np
import pytest
from workshop import flange, gap_of, in_metres, keyed_shaft, lying, results_in, rod, scan, sheet

from ipoly_ros import Belief, Frame, Library, View, enroll, extract_views
from ipoly_ros.geometry.poses import make_pose, rotation_about

MESHES = {
    "flange": in_metres(flange()),
    "shaft": in_metres(keyed_shaft()),
    "sheet": in_metres(sheet()),
}


@pytest.fixture(scope="module")
def library():
    return Library(enroll(*item) for item in MESHES.items())


def shaft_pose(roll):
    """At a roll of 0 the keyway faces up."""
    level = make_pose(None, (0.04, 0, 0.01)) @ rotation_about((0, 1, 0), -np.pi / 2)
    return level @ rotation_about((0, 0, 1), roll)


def test_one_hole_breaks_a_symmetry_unless_the_detail_forgives_it(library):
    assert library["flange"].symmetry.describe() == "none"
    assert library["flange"].detail == pytest.approx(0.0005)
    assert enroll("plain", in_metres(flange(dowel=False))).symmetry.describe() == "4-fold about z"
    assert enroll("loose", MESHES["flange"], detail=0.006).symmetry.describe() == "axial about z"


def test_the_facets_of_a_coarse_mesh_are_no_detail():
    import manifold3d

    coarse = enroll("disc", in_metres(manifold3d.Manifold.cylinder(20, 60, -1, 16)))
    assert coarse.detail > 0.001
    assert coarse.symmetry.kind == "axial"


@pytest.mark.parametrize("name", ["flange", "sheet"])
@pytest.mark.parametrize("turn", [0.3, 2.0, 4.4])
def test_the_holes_fix_the_pose(library, name, turn):
    (result,) = results_in(scan([MESHES[name].transformed(lying(turn))]), library)
    assert (result.state, result.label, result.reason) == ("recognized", name, None)
    assert gap_of(result, MESHES[name], lying(turn)) < 1.5e-4
    assert result.visible > 0.98 and result.residual < 3e-4 and result.resolution < 0.002


@pytest.mark.parametrize("kind", ["organised", "unorganised"])
def test_a_cloud_is_verified_as_its_depth_image_is(library, kind):
    frame = scan([MESHES["flange"].transformed(lying(1.0))])
    cloud = frame.data.organised_points() if kind == "organised" else frame.data.points()
    (result,) = results_in(Frame(cloud, frame.T_world_sensor), library)
    assert result.state == "recognized"
    assert gap_of(result, MESHES["flange"], lying(1.0)) < 5e-4


def test_a_hidden_keyway_leaves_the_pose_open_until_a_view_shows_it(library):
    truth, belief = shaft_pose(-1.9), Belief(library)
    surface = MESHES["shaft"].transformed(truth)
    towards = np.sign((truth[:3, 0])[1])
    (view,) = extract_views(scan([surface], eye=(0, -0.25 * towards, 0.38)), library=library)
    result = belief.update(view)
    assert (result.state, result.label) == ("ambiguous", "shaft")
    assert result.probability > 0.9 and result.pose_probability < 0.6
    assert "turned" in result.reason
    (view,) = extract_views(scan([surface], eye=(0, 0.42 * towards, 0.16)), library=library)
    result = belief.update(view)
    assert result.state == "recognized"
    assert gap_of(result, MESHES["shaft"], truth) < 0.001


@pytest.mark.parametrize(
    "solid",
    [
        flange(0, False),
        flange(dowel=False),
        flange().scale([1.06] * 3),
        flange().mirror((0, 1, 0)) - rod(3, 20, (-15, 22, -1)),
    ],
    ids=["undrilled", "one hole less", "larger", "one hole more"],
)
def test_a_near_miss_is_unknown(library, solid):
    (result,) = results_in(scan([in_metres(solid).transformed(lying(0.7))]), library)
    assert result.state == "unknown"
    assert "flange" in result.reason


@pytest.mark.parametrize("scale", [0.08, 12.0])
def test_thresholds_follow_the_size_of_the_parts(scale):
    mesh = in_metres(flange(), 0.001 * scale)
    (result,) = results_in(
        scan([mesh.transformed(lying(1.0))], scale), Library([enroll("part", mesh)])
    )
    assert result.label == "part"
    assert gap_of(result, mesh, lying(1.0)) < 1e-4 * max(scale, 1.0)


def test_fits_that_a_view_brings_hold_for_their_own_library_only(library):
    (view,) = extract_views(scan([MESHES["flange"]]), library=library)
    other = Library([library["shaft"]])
    assert Belief(other).update(view).state == "unknown"
    plain = View(view.points, view.T_world_sensor, view.scene, view.support)
    assert np.allclose(
        Belief(library).update(plain).pose, Belief(library).update(view).pose, atol=2e-3
    )
