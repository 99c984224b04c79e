import itertools
from dataclasses import replace

import numpy as np
import pytest

from ipoly_ros.errors import InputError, SettingsError
from ipoly_ros.estimation.posterior.patches import Patches
from ipoly_ros.estimation.posterior.views import Posterior
from ipoly_ros.geometry.poses import look_at, make_pose, rotation_about, sphere_directions
from ipoly_ros.geometry.sensor import SensorModel
from ipoly_ros.geometry.view import View
from ipoly_ros.planning import gains
from ipoly_ros.planning.camera.candidates import (
    candidate_poses,
    in_workspace,
    is_fresh,
    within_reach,
)
from ipoly_ros.planning.camera.tours import cheapest_tour
from ipoly_ros.planning.settings import PlanningSettings, StopSettings
from ipoly_ros.planning.stop import overall, shape_is_known, verdict
from ipoly_ros.planning.visibility import visibility
from ipoly_ros.recognition.result import Result
from ipoly_ros.simulation.rangefinder import Rangefinder, RangefinderSettings
from ipoly_ros.simulation.solids import ball
from ipoly_ros.tracking.track import final_result

OUTWARDS = sphere_directions(300)
BALL = Patches(0.05 * OUTWARDS, OUTWARDS, 0.0102)
ABOVE = look_at((0, 0, 0.4), (0, 0, 0))
WIDE = SensorModel(half_angle=0.4, distance=0.4, farthest=0.5)
AT_A_STANDOFF = PlanningSettings(standoff=0.4)


def seen(sensor, *obstacles):
    return visibility(sensor, ABOVE[None], [BALL], [BALL, *obstacles])[0]


def round_about(points, sensor=WIDE, settings=AT_A_STANDOFF, support=None):
    return candidate_poses([(points, 1.0)], [points], ABOVE, support, sensor, settings)


def test_a_ball_shows_what_is_within_the_grazing_limit():
    rays = ABOVE[:3, 3] - BALL.points
    cosines = (rays * OUTWARDS).sum(axis=1) / np.linalg.norm(rays, axis=1)
    assert seen(WIDE) == pytest.approx(cosines * (cosines > np.cos(1.25)), abs=1e-5)


def test_field_of_view_and_range_limit_what_is_seen():
    assert np.hypot(*BALL.points[seen(replace(WIDE, half_angle=0.05)) > 0, :2].T).max() < 0.019
    assert BALL.points[seen(replace(WIDE, min_range=0.37)) > 0, 2].max() < 0.035
    assert not seen(replace(WIDE, max_range=0.3)).any()


def test_another_object_hides_only_what_is_behind_it():
    assert not seen(WIDE, BALL.transformed(make_pose(translation=(0, 0, 0.12)))).any()
    beside = seen(WIDE, BALL.transformed(make_pose(translation=(0.06, 0, 0.12)))) > 0
    assert not beside[BALL.points[:, 0] > 0.025].any()
    assert beside[(seen(WIDE) > 0) & (BALL.points[:, 0] < -0.005)].all()


def test_a_bowl_hides_its_own_floor_from_a_low_view():
    shell = BALL[OUTWARDS[:, 2] < 0.3]
    inside = Patches(0.95 * shell.points, -shell.normals, shell.spacing)
    floor = inside[inside.points[:, 2] < -0.043]
    poses = look_at([(0, 0, 0.4), (0.34, 0, 0.2)], (0, 0, 0))
    high, low = visibility(WIDE, poses, [floor], [inside, shell])
    assert high.all()
    assert np.mean(low > 0) < 0.15


def test_candidates_keep_above_a_tilted_table_and_clear_of_a_large_object():
    normal = np.array([0.6, 0.0, -0.8])
    poses = round_about(BALL.points, support=np.append(normal, 0.05))
    assert len(poses) == 200
    assert (-poses[:, :3, 2] @ normal).min() >= np.sin(0.35) - 1e-3
    assert np.linalg.norm(poses[:, :3, 3], axis=1) == pytest.approx(0.4, abs=1e-3)
    large = Patches(0.6 * OUTWARDS, OUTWARDS, 0.12)
    eyes = round_about(large.points)[:, :3, 3]
    assert large.gaps(eyes).min() > WIDE.min_range


def test_workspace_and_excluded_views_filter_candidates():
    poses = round_about(BALL.points)
    kept = is_fresh(poses, [poses[0] @ rotation_about((0, 0, 1), 1.0)], WIDE)
    kept &= in_workspace(poses, PlanningSettings(workspace_min=(-1, -1, 0.1)))
    assert not kept[0]
    assert 50 < kept.sum() <= (poses[:, 2, 3] > 0.1).sum()
    assert poses[kept, 2, 3].min() >= 0.1


def test_roll_is_changed_to_reach_a_view():
    poses = round_about(BALL.points)
    reached, _ = within_reach(poses, lambda each: each[:, 2, 0] <= 0)
    assert reached[:, :3, 2:] == pytest.approx(poses[:, :3, 2:])
    assert (reached[:, 2, 0] <= 0).all()
    with pytest.raises(InputError, match="reachability"):
        within_reach(poses, lambda _: True)


@pytest.mark.parametrize("criterion", [gains.det_gains, gains.volume_gains, gains.variance_gains])
def test_each_criterion_prefers_the_unseen_side(criterion):
    frame = Rangefinder([ball(0.05)], RangefinderSettings(width=320, height=240)).capture(ABOVE)
    posterior = Posterior()
    posterior.update(View.from_depth(frame.data, None, ABOVE))
    poses = look_at([(0, 0, 0.4), (0.4, 0, 0), (0, 0, -0.4)], (0, 0, 0))
    same, side, behind = criterion(posterior, BALL, visibility(WIDE, poses, [BALL], [BALL]))
    assert same < side < behind


@pytest.mark.parametrize("views", [1, 2, 3])
def test_the_cheapest_tour_is_the_one_that_brute_force_finds(views):
    rng = np.random.default_rng(0)
    for _ in range(5):
        rows, places = rng.normal(size=(12, 4, 3)), rng.random((13, 2))
        added, needed = rows.transpose(0, 2, 1) @ rows, views * np.array([2.0, 1.0, -0.5])
        costs = np.linalg.norm(places[:, None] - places[1:], axis=2) + 0.3
        prices = {
            tour: costs[np.add((-1, *tour[:-1]), 1), tour].sum()
            for tour in itertools.permutations(range(12), views)
            if np.linalg.eigvalsh(added[list(tour)].sum(axis=0) - np.diag(needed))[0] > 0
        }
        tour, cost = cheapest_tour(added, needed, costs, views, np.inf)
        assert prices[tuple(tour)] == pytest.approx(cost) == min(prices.values())
        assert not len(cheapest_tour(added, needed, costs, views, cost - 1e-9)[0])


@pytest.mark.parametrize("scale", [0.06, 1.0, 10.0])
@pytest.mark.parametrize(("half_angle", "min_range"), [(0.4, 0.15), (0.18, 0.15), (0.4, 0.25)])
def test_the_standoff_is_the_least_that_keeps_an_object_in_sight(scale, half_angle, min_range):
    sensor = SensorModel(half_angle, scale * min_range, scale * 3, farthest=scale * 0.5)
    poses = round_about(scale * BALL.points, sensor, PlanningSettings())
    rays = scale * BALL.points - poses[:, None, :3, 3]
    ranges = np.linalg.norm(rays, axis=2)
    cosines = np.einsum("pnk,pk->pn", rays, poses[:, :3, 2]) / ranges
    assert 0.31 * scale > ranges.min() >= sensor.min_range
    assert cosines.min() > np.cos(1.02 * half_angle)


def test_the_sensor_is_sent_no_farther_than_it_is_known_to_measure():
    poses = round_about(BALL.points, replace(WIDE, half_angle=0.09), PlanningSettings())
    assert BALL.gaps(poses[:, :3, 3]).max() < WIDE.farthest


@pytest.mark.parametrize(
    ("rule", "state", "variance", "expected"),
    [
        ("both", "recognized", 1e-7, "sure"),
        ("both", "recognized", 1e-5, None),
        ("both", "ambiguous", 1e-7, None),
        ("both", "unknown", 1e-7, "unknown"),
        ("confidence", "recognized", 1.0, "sure"),
        ("variance", "ambiguous", 1e-7, "sure"),
        ("volume", "recognized", 1e-8, "sure"),
        ("volume", "recognized", 5e-7, None),
    ],
)
def test_stop_rules(rule, state, variance, expected):
    result = Result(state, unknown_probability=float(state == "unknown"))
    stop = StopSettings(rule=rule)
    for scale in (0.005, 0.05, 0.5):
        is_known = shape_is_known(np.full(35, variance * (scale / 0.05) ** 2), scale, stop)
        assert (verdict(result, stop, 0.95) if is_known else None) == expected


def test_a_run_is_as_finished_as_its_least_finished_object():
    assert overall(["sure", None]) is overall([]) is None
    assert overall(["sure", "out of budget", "unknown"]) == "out of budget"
    assert final_result(Result("recognized"), "nothing left to see").state == "ambiguous"


def test_contradictory_settings_are_refused():
    with pytest.raises(SettingsError, match="workspace"):
        PlanningSettings(workspace_min=(0, 0, 1), workspace_max=(1, 1, 0))
    with pytest.raises(SettingsError, match="standoff"):
        PlanningSettings(standoff=5.0)
