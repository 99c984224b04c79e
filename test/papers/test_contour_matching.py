"""Contours, pen strokes and planar scans."""

import numpy as np
import pytest

from ipoly_ros.errors import InputError, SettingsError
from ipoly_ros.geometry.poses import rotation_about, transform_points
from ipoly_ros.recognition.contours.enrolment import enroll_contour
from ipoly_ros.recognition.contours.matching import recognize_contour
from ipoly_ros.recognition.contours.model import ContourModel
from ipoly_ros.recognition.contours.scans import scan_points, spatial_result, split_scan

TURNS = np.linspace(0, 2 * np.pi, 400, endpoint=False)
CIRCLE = np.column_stack([np.cos(TURNS), np.sin(TURNS)])
RIGID = np.array([[0.6, -0.8, 1000], [0.8, 0.6, -3], [0, 0, 1]])
POSES = {
    "rigid": RIGID,
    "similarity": RIGID @ np.diag([40, 40, 1]),
    "affine": RIGID @ [[2.6, 0.7, 0], [0, 2, 0], [0, 0, 1]],
}


def blob(seed, wobble=0.0):
    waves = np.random.default_rng(seed).normal(0, 0.11, (2, 5))
    waves += np.random.default_rng(int(1000 * wobble)).normal(0, wobble, (2, 5))
    angles = np.outer(TURNS, np.arange(2, 7))
    return CIRCLE * np.exp(np.cos(angles) @ waves[0] + np.sin(angles) @ waves[1])[:, None]


def noisy(points, sigma=0.01):
    return points + np.random.default_rng(0).normal(0, sigma, points.shape)


@pytest.fixture(scope="module")
def models():
    return [enroll_contour(name, blob(seed)) for seed, name in enumerate("abcde")]


@pytest.mark.parametrize("matching", POSES)
@pytest.mark.parametrize("method", ["cascade", "coefficients", "invariants", "classes"])
def test_a_moved_contour_with_a_part_missing(models, matching, method):
    query = transform_points(POSES[matching], noisy(blob(2))[70:])
    result = recognize_contour(models, query, matching, method)
    assert result.label == "c"
    assert result.state == "recognized" or method != "cascade"
    assert np.linalg.solve(POSES[matching], result.pose) == pytest.approx(np.eye(3), abs=0.02)
    assert np.linalg.eigvalsh(result.covariance).min() > 0


def test_points_in_any_order_among_strays(models):
    rng = np.random.default_rng(0)
    points = np.vstack([noisy(blob(1)), rng.uniform(-4, 4, (20, 2)), [[np.nan, 0]]])
    result = recognize_contour(models, rng.permutation(points))
    assert (result.state, result.label) == ("recognized", "b")


def test_a_lift_of_the_pen_draws_nothing():
    along = np.linspace(-1, 1, 20)[:, None]
    cross = enroll_contour("plus", np.vstack([along * (1, 0), along * (0, 1)]))
    assert np.abs(cross.points).min(axis=1).max() < 1e-9
    assert ContourModel.from_arrays("x", cross.to_arrays()).size == cross.size


@pytest.mark.parametrize("method", ["cascade", "coefficients", "invariants", "classes"])
def test_strangers_are_unknown(models, method):
    scatter = np.random.default_rng(0).normal(size=(300, 2))
    for query in (blob(9), 1.5 * blob(0), scatter):
        assert recognize_contour(models, query, method=method).state == "unknown"


def test_twins_and_small_parts_are_not_recognized(models):
    twins = recognize_contour([*models, models[0].renamed("twin")], noisy(blob(0)))
    assert twins.state == "ambiguous"
    assert {each.label for each in twins.candidates[:2]} == {"a", "twin"}
    assert recognize_contour(models[:1], noisy(blob(0))[:25]).state != "recognized"


def test_a_circle_is_recognized_with_an_open_turn():
    result = recognize_contour([enroll_contour("disc", CIRCLE)], noisy(CIRCLE, 0.003))
    assert result.state == "recognized"
    assert result.covariance[2, 2] > 1 > 1e-4 > result.covariance[0, 0]


def test_a_new_member_of_a_class():
    examples = [
        enroll_contour(f"{name}_{number}", blob(seed, 0.01 + 0.001 * number) + number)
        for seed, name in enumerate("abc")
        for number in range(3)
    ]
    query = transform_points(POSES["similarity"], blob(1, 0.008))
    result = recognize_contour(examples, query, "similarity", "classes")
    assert (result.state, result.label, result.to_json()["class"]) == ("recognized", "b", "b")


def test_a_class_that_overlaps_another_is_not_recognized_by_luck():
    """Both classes are drawn from one family, so lying near an example of `left` is chance."""
    wobbles = {"left_1": 0.041, "left_2": 0.044, "right_1": 0.042, "right_2": 0.043}
    examples = [enroll_contour(name, blob(1, wobble)) for name, wobble in wobbles.items()]
    enrolled = blob(1, wobbles["left_1"])
    lucky = enrolled * (1 + 0.02 * np.sin(9 * TURNS))[:, None]
    result = recognize_contour(examples, lucky, "similarity", "classes")
    assert (result.state, result.label) == ("ambiguous", "left")
    assert recognize_contour(examples, enrolled, "similarity", "classes").state == "recognized"


def test_a_slender_stranger_is_no_squashed_model():
    slender = [blob(seed) * (1, 0.06) for seed in range(8)]
    models = [enroll_contour(str(number), each) for number, each in enumerate(slender[:4])]
    assert {recognize_contour(models, each, "affine").state for each in slender[4:]} == {"unknown"}
    result = recognize_contour(models, slender[0] @ [[1.2, 0.3], [0, 1]], "affine")
    assert (result.state, result.label) == ("recognized", "0")


def test_a_scan_keeps_only_its_returns():
    points = scan_points([1.0, 2.0, np.nan, np.inf, 0.0, 9.0], 0.0, np.pi / 2, 0.1, 5.0)
    np.testing.assert_allclose(points, [[1, 0], [0, 2]], atol=1e-12)


def test_a_scan_across_the_seam_gives_a_pose_in_space():
    outline = 0.2 * blob(3)
    placed = noisy(outline, 0.0005) + np.array([-1.0, 0.0])
    beams = ((np.arctan2(placed[:, 1], placed[:, 0]) + np.pi) / (2 * np.pi) * 720).astype(int)
    ranges = np.full(720, np.inf)
    np.minimum.at(ranges, beams, np.linalg.norm(placed, axis=1))
    pieces = split_scan(scan_points(ranges, np.pi / 720 - np.pi, np.pi / 360, 0.1, 10.0))
    result = recognize_contour([enroll_contour("part", outline)], max(pieces, key=len))
    world = rotation_about((1, 0, 0), 0.5, (0, 1, 0))
    lifted = spatial_result(result, world)
    assert lifted.label == "part"
    assert lifted.pose[:, 3] == pytest.approx(world @ (-1, 0, 0, 1), abs=0.02)
    assert lifted.covariance.shape == (6, 6)


@pytest.mark.parametrize(
    "points", [np.empty((0, 2)), CIRCLE[:5], np.ones((50, 2)), np.outer(TURNS, (1, 2)), np.eye(3)]
)
def test_degenerate_curves_are_refused(models, points):
    with pytest.raises(InputError):
        recognize_contour(models, points)
    with pytest.raises(InputError):
        enroll_contour("bad", points)


@pytest.mark.parametrize("option", [{"matching": "x"}, {"method": "quadric"}, {"tolerance": -1}])
def test_bad_options_are_refused(models, option):
    with pytest.raises(SettingsError, match=next(iter(option))):
        recognize_contour(models, CIRCLE, **option)
