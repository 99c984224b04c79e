import numpy as np
import pytest
from recognition_scenes import PARTS, block, eye_at, is_right, random_eye, shoot, solid
from scipy.ndimage import gaussian_filter
from scipy.stats import chi2

from ipoly_ros import Camera, DepthImage, Library, Mesh, View, enroll, recognize
from ipoly_ros.geometry.poses import invert, to_motions
from ipoly_ros.geometry.raster import render
from ipoly_ros.recognition.observation.observation import observe
from ipoly_ros.recognition.verification.fit import FAULTS
from ipoly_ros.recognition.verification.open_set import unknown_probability
from ipoly_ros.recognition.verification.weights import weights

TABLE = solid(block((2.0, 2.0, 0.01), (0, 0, -0.005)))


def on_a_table(mesh, offset, rng, noise, waves=0.0):
    """Return a view in whole millimetres, with smooth errors as a stereo camera has."""
    pose = invert(eye_at(mesh, offset))
    lowered = Mesh(TABLE.vertices + np.array([0, 0, mesh.vertices[:, 2].min()]), TABLE.triangles)
    own, table = (render(each, pose, Camera())[0] for each in (mesh, lowered))
    swell = gaussian_filter(rng.standard_normal(own.shape), 5.0)
    depth = np.minimum(own, table) + waves * swell / swell.std() + rng.normal(0, noise, own.shape)
    return View.from_depth(DepthImage(depth.round(3), Camera()), own < table), pose


def test_a_greater_fault_never_makes_a_fit_more_credible():
    network, rng = weights().open_set, np.random.default_rng(0)
    features = rng.uniform(network.low, network.high, (500, len(network.low)))
    worse = features.copy()
    worse[:, :FAULTS] += rng.exponential(0.3, (500, FAULTS))
    assert np.all(network.log_odds(worse) >= network.log_odds(features))


@pytest.mark.parametrize("factor", [0.87, 1.15])
def test_the_next_size_of_an_object_is_not_taken_for_it(parts, factor):
    rng, states = np.random.default_rng(1), []
    for mesh in PARTS.values():
        other = Mesh(mesh.vertices * factor, mesh.triangles)
        states += [
            recognize(parts, shoot(other, random_eye(other, rng), rng)[0]).state for _ in "abc"
        ]
    assert "recognized" not in states
    assert states.count("unknown") >= 0.85 * len(states)


@pytest.mark.parametrize(("noise", "waves"), [(0.001, 0.0), (0.0004, 0.0), (0.0002, 0.001)])
def test_the_table_shows_the_errors_that_pixels_share(noise, waves):
    view, _ = on_a_table(PARTS["step"], (0.1, 0.3, 0.35), np.random.default_rng(2), noise, waves)
    assert (observe(view).seen.noise.smooth > 1e-4) == bool(waves)


def test_smooth_errors_in_depth_do_not_make_a_stranger(parts):
    rng = np.random.default_rng(3)
    shots = [(name, *on_a_table(PARTS[name], (0.2, 0.3, 0.3), rng, 2e-4, 1e-3)) for name in PARTS]
    results = [(recognize(parts, view), name, truth) for name, view, truth in shots]
    assert all(is_right(parts, *each) for each in results)
    assert np.mean([result.probability for result, *_ in results]) > 0.9


def test_an_occluder_excuses_an_outline_and_a_blank_does_not(parts):
    mesh, rng = PARTS["step"], np.random.default_rng(4)
    view, _ = shoot(mesh, eye_at(mesh, (0.2, 0.3, 0.3)), rng, hidden=0.4)

    behind_a_board, alone = recognize(parts, view), recognize(parts, View(view.points))
    assert behind_a_board.visible == pytest.approx(0.6, abs=0.05)
    assert behind_a_board.unknown_probability < alone.unknown_probability


@pytest.mark.parametrize("sharpness", [0.0, 1.0])
def test_more_views_make_a_true_object_surer_and_a_stranger_stranger(sharpness):
    def after(odds):
        return unknown_probability(
            np.array(odds), np.full(len(odds), sharpness), np.ones(len(odds))
        )

    assert np.all(np.diff([after([-3.0] * count) for count in range(1, 12)]) < 0)
    assert np.all(np.diff([after([0.5] * count) for count in range(1, 8)]) > 0)


def test_one_bad_view_is_an_outlier_unless_its_sensor_could_show_a_small_fault():
    odds, ones = np.array([-5.0] * 7 + [9.0]), np.ones(8)
    assert unknown_probability(odds, 0 * ones, ones) < 0.02
    assert unknown_probability(odds, ones, ones) > 0.5


def test_clutter_in_the_mask_does_not_pull_the_pose(parts):
    rng, mesh, squares = np.random.default_rng(5), PARTS["step"], []
    cluttered = solid(
        block((0.1, 0.06, 0.03)),
        block((0.03, 0.04, 0.03), (0.03, 0.005, 0.025)),
        block((0.025, 0.04, 0.004), (-0.063, 0, 0.008)),
    )
    for _ in range(20):
        view, truth = shoot(cluttered, eye_at(mesh, (*rng.uniform(0.05, 0.25, 2), 0.4)), rng)
        result = recognize(parts, view)
        turn = to_motions(truth @ invert(result.pose))[:3]
        error = np.r_[truth[:3, 3] - result.pose[:3, 3], turn]
        squares.append(error @ np.linalg.solve(result.covariance, error))
    assert np.mean(np.array(squares) < chi2.ppf(0.95, 6)) >= 0.85


def test_clutter_does_not_hide_a_twin(parts):
    rng, mesh = np.random.default_rng(6), PARTS["step"]
    library = Library([*parts, enroll("twin", mesh.transformed(random_eye(mesh, rng)))])
    cluttered = solid(
        block((0.1, 0.06, 0.03)),
        block((0.03, 0.04, 0.03), (0.03, 0.005, 0.025)),
        block((0.03, 0.03, 0.03), (-0.064, 0.04, 0.0)),
    )
    for _ in range(60):
        result = recognize(library, shoot(cluttered, random_eye(mesh, rng), rng)[0])
        assert result.state != "recognized"
