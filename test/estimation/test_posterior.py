import itertools
import pickle

import numpy as np
import pytest

from ipoly_ros.errors import InputError
from ipoly_ros.estimation.posterior.patches import Patches
from ipoly_ros.estimation.posterior.planes import view_patches
from ipoly_ros.estimation.posterior.views import MAX_PATCHES, Posterior, PosteriorSettings
from ipoly_ros.geometry.poses import look_at, make_pose, random_rotation, sphere_directions
from ipoly_ros.geometry.view import View
from ipoly_ros.simulation.objects import demo_objects
from ipoly_ros.simulation.rangefinder import Rangefinder, RangefinderSettings
from ipoly_ros.simulation.solids import ball

CAMERA = RangefinderSettings(width=200, height=200, field_of_view=0.45)
BALL = ball(0.05)
WHOLE_BALL = Patches(0.05 * sphere_directions(300), sphere_directions(300), 0.01)
TETRAHEDRON = np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]]) / np.sqrt(3)


def views_of(mesh, directions, camera=CAMERA, seed=0):
    sensor = Rangefinder([mesh], camera, seed)
    frames = map(sensor.capture, look_at(mesh.centre + 0.4 * np.array(directions), mesh.centre))
    return [View.from_depth(frame.data, None, frame.T_world_sensor) for frame in frames]


def folded(views, **settings):
    posterior = Posterior(PosteriorSettings(**settings))
    for view in views:
        posterior.update(view)
    return posterior


def test_patches_lie_on_the_surface_and_face_outwards():
    patches = view_patches(views_of(BALL, TETRAHEDRON[:1])[0])
    radii = np.linalg.norm(patches.points, axis=1)
    assert np.percentile(np.abs(radii - 0.05), 95) < 0.001
    assert np.percentile((patches.normals * patches.points).sum(axis=1) / radii, 5) > 0.95


@pytest.mark.parametrize("degree", [2, 4, 8])
def test_estimate_is_a_distance_from_the_surface(degree):
    polynomial = folded(views_of(BALL, TETRAHEDRON), degree=degree).polynomial
    assert np.abs(polynomial.value(WHOLE_BALL.points)).max() < 0.001
    assert polynomial.value(1.04 * WHOLE_BALL.points).mean() == pytest.approx(0.002, abs=5e-4)


def test_variance_falls_with_each_new_side_and_is_largest_where_unseen():
    posterior, variances = Posterior(), []
    for view in views_of(BALL, TETRAHEDRON):
        assert posterior.update(view)
        variances.append(posterior.variance(WHOLE_BALL))
        if len(variances) == 1:
            near, far = posterior.sigma(0.05 * np.array([TETRAHEDRON[0], -TETRAHEDRON[0]]))
            assert far > 5 * near
    assert np.all(np.diff(variances) < 0)
    assert variances[-1] < 1e-6 < variances[0]


def test_variance_for_a_stated_error_is_the_same_for_any_size_and_degree():
    variances = [
        folded(
            views_of(ball(radius), sphere_directions(8)), degree=degree, surface_error=0.003
        ).variance()
        for radius, degree in [(0.03, 4), (0.08, 4), (0.05, 2), (0.05, 6)]
    ]
    assert max(variances) < 2.5 * min(variances)


@pytest.mark.parametrize("name", ["mouse_1", "mug", "bracket"])
def test_noisy_repeats_add_nothing(name):
    first, *repeats = views_of(demo_objects()[name], [TETRAHEDRON[0]] * 30)
    assert np.array_equal(folded([first, *repeats]).information, folded([first]).information)


def test_the_order_of_views_hardly_matters():
    views = views_of(BALL, TETRAHEDRON)
    posteriors = [folded(order) for order in list(itertools.permutations(views))[::7]]
    values = [posterior.polynomial.value(WHOLE_BALL.points) for posterior in posteriors]
    variances = [posterior.variance(WHOLE_BALL) for posterior in posteriors]
    assert np.ptp(values, axis=0).max() < 5e-4
    assert max(variances) < 1.5 * min(variances)


def test_the_variance_follows_the_measured_noise_and_is_calibrated():
    smooth, claims = ball(0.05, 96), []
    for noise in (1e-5, 1e-3, 6e-3, 2e-2):
        camera = CAMERA.updated({"noise": noise})
        runs = [folded(views_of(smooth, TETRAHEDRON, camera, s), pose_error=0.0) for s in range(4)]
        claims.append(np.mean([run.sigma(WHOLE_BALL.points) ** 2 for run in runs]))
        actual = np.mean([run.polynomial.value(WHOLE_BALL.points) ** 2 for run in runs])
        assert 0.5 < actual / claims[-1] < 2.0
    assert (np.diff(claims) > 0).all()
    assert claims[2] > 4 * claims[0]


def test_a_noisy_view_counts_for_less_than_a_clean_one():
    clean, noisy = (CAMERA.updated({"noise": noise}) for noise in (1e-4, 2e-2))
    views = views_of(BALL, [(0, 0, 1)], clean) + views_of(BALL, [(0, 0, -1)], noisy)
    posterior = folded(views, pose_error=0.0)
    heights = WHOLE_BALL.points[:, 2]
    rows = posterior.rows(WHOLE_BALL.points)
    information = np.einsum("ns,st,nt->n", rows, posterior.data_information, rows)
    assert information[heights > 0.03].mean() > 4 * information[heights < -0.03].mean()


def test_psi_view_by_view_is_psi_of_all_the_surface_at_once():
    sides = np.array_split(np.arange(300), 8)
    surface = Patches(WHOLE_BALL.points * (1.3, 1.0, 0.7), WHOLE_BALL.normals, 0.004, 2e-4)
    batch, stepwise = (Posterior(PosteriorSettings(pose_error=0.0)) for _ in range(2))
    batch.add(surface, np.ones(3))
    for number, side in enumerate(sides):
        assert stepwise.add(surface[side], np.full(3, number + 1.0))
    assert len(stepwise.patches) == 300
    assert stepwise.information == pytest.approx(
        batch.information, abs=1e-5 * batch.information.max()
    )
    assert stepwise.coefficients == pytest.approx(batch.coefficients, abs=1e-6)


def test_moving_the_views_a_kilometre_moves_the_estimate():
    motion = make_pose(random_rotation(np.random.default_rng(0)), (1000, -500, 20))
    views = views_of(BALL, TETRAHEDRON[:2])
    here, there = folded(views), folded(View(v.points, motion @ v.T_world_sensor) for v in views)
    moved = there.patches.points
    assert (
        np.abs(there.polynomial.value(moved) - here.polynomial.value(here.patches.points)).max()
        < 1e-4
    )
    assert there.variance() == pytest.approx(here.variance(), rel=0.05)


def test_a_pose_error_takes_information_away():
    views = views_of(BALL, TETRAHEDRON)
    assert folded(views, pose_error=0.003).variance() > 2 * folded(views, pose_error=0.0).variance()


def test_memory_is_bounded_as_a_narrow_camera_covers_a_large_object():
    narrow = RangefinderSettings(width=48, height=48, field_of_view=0.08)
    posterior = folded(views_of(ball(0.1), sphere_directions(250), narrow))
    assert len(posterior.patches) <= MAX_PATCHES
    assert len(pickle.dumps(posterior)) < 120_000
    assert np.abs(posterior.polynomial.value(2 * WHOLE_BALL.points)).max() < 0.002


@pytest.mark.parametrize(
    "points",
    [np.ones((0, 3)), np.ones((5, 3)), np.ones((500, 3)), np.linspace((0, 0, 1), (0.1, 0, 1), 500)],
)
def test_degenerate_views_are_refused_and_change_nothing(points):
    posterior = folded(views_of(BALL, TETRAHEDRON[:1]))
    before = pickle.dumps(posterior)
    with pytest.raises(InputError):
        posterior.update(View(points))
    assert pickle.dumps(posterior) == before


def test_a_flat_view_gives_a_finite_estimate_and_surface():
    flat = np.random.default_rng(0).uniform((-0.05, -0.05, 0.4), (0.05, 0.05, 0.4), (3000, 3))
    posterior = folded([View(flat)])
    mesh, sigma = posterior.surface()
    assert len(mesh.triangles)
    assert np.isfinite(sigma).all()
    assert np.abs(posterior.polynomial.value(flat)).max() < 0.003
