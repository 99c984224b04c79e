"""The mount's estimate, on fits that are drawn from its own model of errors."""

import numpy as np
import pytest
from scipy.stats import chi2

from ipoly_ros.geometry.poses import (
    from_motions,
    invert,
    look_at,
    make_pose,
    random_rotation,
    rotation_about,
    to_motions,
)
from ipoly_ros.recognition.belief import Sighting
from ipoly_ros.recognition.hand_eye import estimate_mount
from ipoly_ros.recognition.hand_eye_targets import Target
from ipoly_ros.simulation.stage import demo_library

SIGMAS = np.repeat([2e-4, 2e-3], 3)
IN_REGION = chi2.ppf(0.95, 6)


def random_mount(rng, shift=0.005, turn=0.0175):
    motion = rng.normal(size=(2, 3))
    motion *= np.array([[turn], [shift]]) / np.linalg.norm(motion, axis=1, keepdims=True)
    return from_motions(motion.reshape(1, 6))[0]


def tour(rng, count):
    ways = rng.normal(size=(count, 3)) * (1, 1, 0.3) + (0, 0, 1)
    eyes = ways / np.linalg.norm(ways, axis=1, keepdims=True) * rng.uniform(0.3, 0.5, (count, 1))
    rolls = [rotation_about((0, 0, 1), angle) for angle in rng.uniform(-1, 1, count)]
    return look_at(eyes, rng.normal(0, 0.03, (count, 3))) @ rolls


def seen(name, poses, mount, rng, noise=1.0):
    """Return a target and its true pose. A round object is fitted at any turn about its axis."""
    model, truth, fits = demo_library()[name], make_pose(random_rotation(rng)), []
    for pose in poses:
        fit, error = invert(pose @ mount) @ truth, noise * SIGMAS * rng.normal(size=6)
        for axis in model.symmetry.axes:
            fit = fit @ rotation_about(
                axis, rng.uniform(0, 6), model.centre + model.symmetry.through
            )
        fit[:3, :3] = from_motions(np.roll(error, 3)[None])[0, :3, :3] @ fit[:3, :3]
        fit[:3, 3] += error[:3]
        fits.append(Sighting(pose, fit, np.diag(SIGMAS**2)))
    return Target(model, poses[0] @ fits[0].T_sensor_model, fits), truth


def error_of(estimate, truth):
    return np.r_[truth[:3, 3] - estimate[:3, 3], to_motions(truth @ invert(estimate))[:3]]


def is_covered(error, covariance):
    return error @ np.linalg.solve(covariance, error) < IN_REGION


@pytest.mark.parametrize("name", ["bracket", "bottle"])
def test_exact_fits_give_a_large_error_exactly(name):
    rng = np.random.default_rng(0)
    truth = random_mount(rng, 0.02, 0.08)
    mount, _ = estimate_mount([seen(name, tour(rng, 12), truth, rng, 0)[0]], 0.002, np.array([25]))
    assert mount.T_stated_true == pytest.approx(truth, abs=2e-5)


@pytest.mark.parametrize("views", [2, 3, 8])
def test_covariances_hold_the_errors_and_more_views_leave_less(views):
    rng, held, misses = np.random.default_rng(views), [], []
    for _ in range(40):
        truth = random_mount(rng)
        target, pose = seen("bracket", tour(rng, views), truth, rng)
        mount, (correction,) = estimate_mount([target], 0.002)
        error = error_of(correction.T_corrected_stated @ target.T_world_model, pose)
        left = error_of(mount.T_stated_true, truth)
        held.append((is_covered(error, correction.covariance), is_covered(left, mount.covariance)))
        misses.append(np.linalg.norm(error[:3]))
    assert np.mean(held, axis=0).min() >= 0.85
    assert np.median(misses) < {2: 0.004, 3: 0.002, 8: 0.0006}[views]


def test_turning_about_one_axis_leaves_the_shift_along_it_open():
    rng = np.random.default_rng(0)
    poses = [rotation_about((0, 0, 1), a) @ look_at((0.3, 0, 0.3), (0, 0, 0)) for a in range(6)]
    target, _ = seen("bracket", poses, random_mount(rng), rng)
    deviations = np.sqrt(np.diag(estimate_mount([target], 0.002)[1][0].covariance))
    assert deviations[2] > 0.002 > 4 * deviations[:2].max()


def test_one_flipped_fit_is_left_out():
    rng = np.random.default_rng(0)
    truth = random_mount(rng)
    target, _ = seen("bracket", tour(rng, 10), truth, rng)
    flipped = target.fits[4].T_sensor_model @ rotation_about((0, 0, 1), 3.0)
    target.fits[4] = target.fits[4]._replace(T_sensor_model=flipped)
    mount, _ = estimate_mount([target], 0.002)
    assert mount.views == 9
    assert np.abs(mount.T_stated_true - truth).max() < 0.002


def test_a_doubtful_object_is_corrected_by_a_sure_one_and_tells_nothing():
    rng = np.random.default_rng(0)
    poses, truth = tour(rng, 8), random_mount(rng)
    (sure, _), (other, pose) = (
        seen("bracket", poses, truth, rng),
        seen("mug", poses[:1], truth, rng),
    )
    mount, (_, correction) = estimate_mount([sure, other._replace(sure=False)], 0.002)
    assert mount.twist == pytest.approx(estimate_mount([sure], 0.002)[0].twist, abs=1e-6)
    assert np.linalg.norm(error_of(other.T_world_model, pose)[:3]) > 0.004
    corrected = correction.T_corrected_stated @ other.T_world_model
    assert np.linalg.norm(error_of(corrected, pose)[:3]) < 0.001
