"""Fits, their information matrix, the evidence for a degree, and classes."""

from dataclasses import replace

import numpy as np
import pytest

from ipoly_ros.algebra.invariants import euclidean_invariants
from ipoly_ros.algebra.motions import motion_generators, small_motions
from ipoly_ros.algebra.polynomial import Polynomial
from ipoly_ros.errors import InputError
from ipoly_ros.estimation import mahalanobis
from ipoly_ros.estimation.bounded import fit_bounded
from ipoly_ros.estimation.classes import classify, learn_class
from ipoly_ros.estimation.evidence import choose_degree, singular_case
from ipoly_ros.estimation.fits import fit_gradient_one, fit_maximum_likelihood, fit_taubin
from ipoly_ros.estimation.likelihood import linearise
from ipoly_ros.estimation.pose_maximum import DataForms, maximise_over_pose
from ipoly_ros.geometry.poses import transform_points

RADII = np.array([1.0, 0.7, 0.5])


def rounded_box(power, dimension, count=600, noise=0.0, seed=0):
    """Points of sum |x / radius|^power = 1, whose degree is `power`."""
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(count, dimension))
    points /= np.linalg.norm(points, power, axis=1, keepdims=True)
    return points * RADII[:dimension] + rng.normal(0, noise, points.shape)


@pytest.mark.parametrize("dimension", [2, 3])
@pytest.mark.parametrize("fit", [fit_taubin, fit_maximum_likelihood, fit_bounded])
def test_a_quartic_and_its_noise_are_found_far_from_the_origin(fit, dimension):
    found = fit(rounded_box(4, dimension, noise=0.005) + 1000, 4)
    assert found.sigma == pytest.approx(0.005, rel=0.12)
    assert (
        np.abs(found.polynomial.distance(rounded_box(4, dimension, seed=1) + 1000)).mean() < 0.002
    )


def test_the_gradient_one_fit_is_a_signed_distance():
    normals = rounded_box(2, 3) / RADII
    sphere = fit_gradient_one(0.1 * normals, normals, 4).polynomial
    assert sphere.value(0.101 * normals) == pytest.approx(0.001, rel=0.02)


@pytest.mark.parametrize(("degree", "dimension", "share"), [(2, 3, 0.5), (4, 2, 0.3), (4, 3, 0.3)])
def test_outliers_do_not_move_the_fit(degree, dimension, share):
    points, count = rounded_box(degree, dimension, 4000, 0.005), int(4000 * share)
    points[:count] = np.random.default_rng(1).uniform(-1.3, 1.3, (count, dimension))
    points[0] = 1e6
    fit = fit_maximum_likelihood(points, degree)
    assert np.abs(fit.polynomial.distance(rounded_box(degree, dimension))).mean() < 0.001
    assert fit.inliers == pytest.approx(4000 - count, rel=0.06)


def test_too_high_a_degree_does_not_hide_the_noise():
    assert fit_maximum_likelihood(rounded_box(2, 3, 2000, 0.01), 4).sigma == pytest.approx(
        0.01, rel=0.1
    )


@pytest.mark.parametrize("dimension", [2, 3])
def test_the_jacobian_of_the_distances(dimension):
    points = rounded_box(4, dimension, 300, 0.01)
    polynomial = fit_taubin(points, 4).polynomial
    alpha, local = polynomial.coefficients, polynomial.local(points)

    def distances(coefficients):
        return Polynomial(coefficients, 4, np.zeros(dimension), 1).distance(local)

    jacobian = (
        np.array([distances(alpha + h) - distances(alpha - h) for h in 1e-7 * np.eye(len(alpha))])
        / 2e-7
    )
    fitted = linearise(alpha, 4, local, 0.1)
    weight = fitted.inliers / len(points)
    assert fitted.normal == pytest.approx(weight * jacobian @ jacobian.T, abs=0.05)
    assert fitted.pull == pytest.approx(weight * jacobian @ distances(alpha), abs=1e-3)


def test_the_mahalanobis_distance_of_the_truth_is_chi_square():
    truth = fit_taubin(rounded_box(2, 3), 2).polynomial
    fits = [fit_maximum_likelihood(rounded_box(2, 3, 300, 0.005, seed), 2) for seed in range(100)]
    distances = [mahalanobis.coefficient_distance(fit, truth) for fit in fits]
    assert np.mean(distances) == pytest.approx(9, abs=1.3)


def test_reduced_parameterisations_agree():
    fit = fit_maximum_likelihood(rounded_box(2, 2, noise=0.01), 2)
    alpha = fit.polynomial.coefficients
    other, pivot = alpha + 1e-5 * np.arange(6), np.abs(alpha).argmax()
    expected = other @ fit.information @ other
    for name, divisor in (("sphere", np.linalg.norm(other)), ("coefficient", other[pivot])):
        reduced = mahalanobis.reduce(fit, name)
        change = np.delete(other / divisor, pivot) - reduced.estimate
        assert change @ reduced.information @ change == pytest.approx(expected, rel=1e-3)
    assert np.linalg.matrix_rank(mahalanobis.reduce(fit).information) == 5


def test_the_three_singular_cases():
    ellipse = rounded_box(2, 2, 1000, 0.01)
    arc = ellipse[ellipse[:, 1] > 0.62][:60]
    fits = [fit_maximum_likelihood(*case) for case in ((ellipse, 2), (ellipse, 3), (arc, 2))]
    assert [singular_case(fit) for fit in fits] == [1, 2, 3]
    whole, excess, partial = map(mahalanobis.intrinsic_dimension, fits)
    assert (whole, excess) == (5, 7)
    assert partial < 5
    assert all(np.isfinite(mahalanobis.covariance(fit)).all() for fit in fits)


def test_the_invariants_information_is_that_of_their_covariance():
    fit = fit_maximum_likelihood(rounded_box(2, 3, noise=0.005), 2)
    jacobian = euclidean_invariants(fit.polynomial).jacobian
    information = mahalanobis.invariant_information(fit.information, jacobian)
    spread = jacobian @ mahalanobis.covariance(fit) @ jacobian.T
    assert information @ spread == pytest.approx(np.eye(3), abs=1e-3)


def test_singular_nuisance_parameters_are_maximised_over():
    information = np.array([[2.0, 1, 0], [1, 1, 0], [0, 0, 0]])
    assert mahalanobis.invariant_information(information, np.eye(3)[:1]) == pytest.approx(1)


def test_invariants_recognise_a_moved_shape():
    pose = small_motions(np.array([3, -1, 2, 0.9, -1.4, 0.5]), motion_generators(3))
    shapes = [rounded_box(2, 3) * (1, 1, stretch) for stretch in (1, 1.03)]
    stored = [euclidean_invariants(fit_taubin(shape, 2).polynomial).values for shape in shapes]
    fit = fit_maximum_likelihood(transform_points(pose, rounded_box(2, 3, noise=0.003, seed=1)), 2)
    right, wrong = mahalanobis.invariant_distances(
        fit, euclidean_invariants(fit.polynomial), stored
    )
    assert right < 14 < 200 < wrong


@pytest.mark.parametrize("dimension", [2, 3])
def test_the_maximum_over_pose_finds_the_pose_of_a_part(dimension):
    generators = motion_generators(dimension)
    pose = small_motions(np.linspace(0.1, 0.25, len(generators)), generators)
    whole = rounded_box(4, dimension)
    data = DataForms.of(transform_points(pose, whole[whole.sum(axis=1) > 0]), 4)
    poses, distances = maximise_over_pose(
        data, fit_taubin(whole, 4).polynomial, np.eye(dimension + 1)[None], 15
    )
    assert poses[0] == pytest.approx(pose, abs=1e-5)
    assert distances[0] < 1e-5


@pytest.mark.parametrize("dimension", [2, 3])
@pytest.mark.parametrize("degree", [2, 4])
@pytest.mark.parametrize("noise", [0.0, 0.005])
def test_the_evidence_finds_the_degree(degree, dimension, noise):
    assert choose_degree(rounded_box(degree, dimension, noise=noise), 6) == degree


@pytest.mark.parametrize(("degree", "seed"), [(d, seed) for d in (2, 4) for seed in range(6)])
def test_outliers_do_not_raise_the_degree(degree, seed):
    points = rounded_box(degree, 3, 1500, 0.005)
    points[::4] = np.random.default_rng(seed).uniform(-1.3, 1.3, points[::4].shape)
    assert choose_degree(points) == degree


def test_a_bounded_fit_of_a_hyperbola_is_bounded():
    along = np.linspace(-1, 1, 100)
    points = np.column_stack([np.cosh(along), np.sinh(along)])
    far = 1e5 * rounded_box(2, 2)
    assert np.ptp(np.sign(fit_taubin(points, 2).polynomial.value(far))) == 2
    for degree in (2, 4):
        fit = fit_bounded(points, degree)
        assert np.ptp(np.sign(fit.polynomial.value(far))) == 0
        assert fit.sigma < 0.06


def test_classes_of_different_degrees_and_priors():
    def examples(power, stretches):
        return [rounded_box(power, 2, 200, 0.003) * (1, stretch) for stretch in stretches]

    classes = [
        learn_class(name, examples(power, (0.9, 1, 1.1)))
        for name, power in (("oval", 2), ("box", 4))
    ]
    assert [each.mean.degree for each in classes] == [2, 4]
    assert classify(classes, examples(2, [1.05])[0])["oval"] > 0.9
    assert classify(classes, examples(4, [0.95])[0])["box"] > 0.9
    twins = [classes[0], replace(classes[0], name="usual", prior=3.0)]
    assert classify(twins, examples(2, [1])[0])["usual"] == pytest.approx(0.75)


@pytest.mark.parametrize("fit", [fit_taubin, fit_maximum_likelihood, fit_bounded])
@pytest.mark.parametrize(
    ("points", "degree", "cause"),
    [
        (np.empty((0, 3)), 4, "at least 35"),
        (np.full((99, 3), np.nan), 4, "there are 0"),
        (np.ones((99, 3)), 4, "all the same"),
        (np.outer(np.arange(99), (1, 2, 3)), 4, "on a line"),
        (rounded_box(2, 3) * (1, 1, 0), 4, "on a plane"),
        (np.ones((99, 4)), 4, "2 or 3 columns"),
        (rounded_box(2, 3), 14, "from 1 to 12"),
        (np.broadcast_to(1.0, (10**9, 3)), 4, "more than"),
    ],
)
def test_degenerate_data_is_refused(fit, points, degree, cause):
    with pytest.raises(InputError, match=cause):
        fit(points, degree)
