import numpy as np
import pytest

from ipoly_ros.algebra.polynomial import Polynomial
from ipoly_ros.errors import InputError
from ipoly_ros.estimation.posterior.contacts import ContactPosterior
from ipoly_ros.geometry.poses import look_at
from ipoly_ros.geometry.view import Frame
from ipoly_ros.loop import Loop, Settings
from ipoly_ros.planning.probe.steps import step_lines
from ipoly_ros.recognition.metrics import add_s
from ipoly_ros.recognition.models.enrolment import enroll
from ipoly_ros.recognition.models.library import Library
from ipoly_ros.simulation.objects import demo_objects, mouse
from ipoly_ros.simulation.rangefinder import Probe, RangefinderSettings
from ipoly_ros.simulation.run import Trial, explore
from ipoly_ros.simulation.solids import ball, block, joined
from ipoly_ros.simulation.stage import demo_library

PARTS = demo_objects()
UP = np.array([0.0, 0.0, 1.0])
START = look_at((0, 0, 0.1), (0, 0, 0))
BALL = ball(0.06)


def probe_loop(changes=None, reachable=None, library=None):
    settings = Settings().updated({"planning.sensor": "probe", **(changes or {})})
    return Loop(library or Library([]), settings, reachable)


def finished(loop, mesh=BALL, seed=0, **sensor):
    *_, (_, status) = explore(loop, Probe([mesh], RangefinderSettings(**sensor), seed), START)
    return status


def test_steps_lie_on_a_circle_in_the_tangent_plane():
    posterior = ContactPosterior(2, 0.05, 0.001)
    posterior.add(0.05 * UP, UP)
    lines = step_lines(posterior, 0.05 * UP, UP, 0.01)
    assert np.hypot(*lines.points[:, :2].T) == pytest.approx(0.01, abs=2e-4)
    assert lines.points[:, 2] == pytest.approx(0.05, abs=3e-4)
    assert (lines.normals @ UP).min() > 0.999


def test_steps_from_the_tip_of_a_cone_land_on_it_along_its_normals():
    posterior = ContactPosterior(2, 0.05, 0.001)
    posterior.polynomial = Polynomial([0, 0, 0, 0, 1, 0, 0, 1, 0, -1], 2, np.zeros(3), 0.1)
    lines = step_lines(posterior, np.zeros(3), UP, 0.01)
    assert np.linalg.norm(lines.points, axis=1) == pytest.approx(0.01)
    assert np.abs(posterior.polynomial.distance(lines.points)).max() < 5e-4
    assert np.abs(lines.normals[:, 2]) == pytest.approx(0.707, abs=0.05)


@pytest.mark.parametrize("planner", ["det", "volume", "variance"])
def test_each_criterion_learns_a_ball(planner):
    status = finished(probe_loop({"planning.planner": planner}))
    errors = status.tracks[0].posterior.polynomial.distance(BALL.vertices)
    assert status.reason == "sure"
    assert np.sqrt(np.mean(errors**2)) < 0.0025


def test_det_needs_fewer_contacts_than_a_random_walk():
    def contacts(planner):
        loops = [
            probe_loop({"planning.planner": planner, "planning.seed": s, "stop.rule": "variance"})
            for s in range(3)
        ]
        return sum(finished(loop, seed=seed).views for seed, loop in enumerate(loops))

    assert contacts("det") < 0.5 * contacts("random")


def test_the_probe_keeps_above_a_level_table_and_in_reach():
    loop = probe_loop({"perception.support": "level"}, lambda poses: poses[:, 0, 3] < 0.06)
    status = finished(loop, mouse(), table=True)
    assert status.done
    assert status.path[:, 2, 3].min() > 0
    assert status.path[:, 0, 3].max() < 0.06


def test_the_budget_ends_a_run():
    status = finished(probe_loop({"planning.probe.max_contacts": 5}))
    assert (status.reason, status.views) == ("out of budget", 5)


def test_repeats_misses_and_rejections():
    loop, probe = probe_loop(), Probe([BALL])
    assert not loop.update(probe.capture(look_at((0, 0, 0.1), (0, 0, 1)))).tracks
    status = loop.update(probe.capture(START))
    assert loop.update(probe.capture(START)) is status
    rejected = status.next_view[:3, 3]
    assert np.linalg.norm(loop.reject_view().candidates[:, :3, 3] - rejected, axis=1).min() > 0.005
    for _ in range(24):
        status = loop.reject_view()
    assert status.reason == "nothing left to see"


def test_a_camera_frame_is_refused():
    with pytest.raises(InputError, match="one point"):
        probe_loop().update(Frame(np.ones((500, 3))))


def touch(mesh, library, seed=0, changes=None, table=False):
    loop = probe_loop(
        {"perception.support": "level" if table else "none", **(changes or {})}, library=library
    )
    sensor = RangefinderSettings(table=table)
    trial = Trial.draw(mesh, np.random.default_rng(seed), sensor, loop.settings.planning)
    steps = [status.tracks[0].result for _, status in explore(loop, trial.sensor, trial.start)]
    assert all((result.state, result.label) == ("ambiguous", None) for result in steps[:-1])
    return loop.status, steps[-1], trial.T_world_model


@pytest.mark.parametrize(
    ("name", "table"), [("mouse_3", False), ("bottle", True), ("bracket", False)]
)
def test_the_probe_recognises_a_part_and_its_pose(name, table):
    status, result, truth = touch(PARTS[name], demo_library(), table=table)
    assert (status.reason, result.state, result.label) == ("sure", "recognized", name)
    assert add_s(demo_library()[name].points, result.pose, truth) < 0.002
    assert len(result.free_axes) == (name == "bottle")
    error = (result.pose - truth)[:3, 3]
    assert error @ np.linalg.solve(result.covariance[:3, :3], error) < 16
    assert np.trace(result.covariance[:3, :3]) < 0.003**2


@pytest.mark.parametrize("name", ["mouse_1", "mouse_4"])
def test_a_stranger_that_is_nearly_in_the_library_is_not_recognised(name):
    others = Library(model for model in demo_library() if model.name != name)
    status, result, _ = touch(PARTS[name], others)
    assert (status.reason, result.state) == ("unknown", "unknown")


def test_a_model_whose_extra_part_is_not_there_is_not_recognised():
    knob = block((0.025, -0.006, 0.03), (0.06, 0.006, 0.042))
    model = enroll("with_knob", joined(PARTS["bottle"], knob))
    assert touch(PARTS["bottle"], Library([model]))[1].state != "recognized"
    both = Library([model, demo_library()["bottle"]])
    for seed in (0, 11):
        result = touch(PARTS["bottle"], both, seed)[1]
        assert result.label == "bottle"
        assert result.probability > 0.9


def test_the_route_over_a_model_keeps_to_steps_in_reach_and_to_rejections():
    loop = probe_loop({}, lambda poses: poses[:, 0, 3] < 0.05, demo_library())
    probe, rejected = Probe([PARTS["mouse_3"]]), []
    status = loop.update(probe.capture(START))
    while not status.done:
        if status.views % 20 == 0:
            rejected.append(status.next_view[:3, 3])
            status = loop.reject_view()
        assert status.candidates[:, 0, 3].max() < 0.05
        assert all(np.linalg.norm(status.next_view[:3, 3] - eye) > 0.003 for eye in rejected)
        status = loop.update(probe.capture(status.next_view))
    assert status.tracks[0].result.label == "mouse_3"
    assert np.median(np.linalg.norm(np.diff(status.tracks[0].points, axis=0), axis=1)) < 0.015


def test_the_probe_leaves_twins_ambiguous():
    model = demo_library()["pipe_elbow"]
    status, result, _ = touch(PARTS["pipe_elbow"], Library([model, model.renamed("twin")]))
    assert (status.reason, result.state) == ("nothing left to see", "ambiguous")
    assert [each.probability for each in result.candidates] == pytest.approx([0.5, 0.5], abs=0.02)


def test_the_variance_rule_alone_ranks_the_library_but_recognises_nothing():
    status, result, _ = touch(PARTS["bottle"], demo_library(), changes={"stop.rule": "variance"})
    assert (status.reason, result.state, result.label) == ("sure", "ambiguous", "bottle")


@pytest.mark.parametrize("seed", range(3))
def test_a_run_is_not_sure_before_it_has_been_all_round(seed):
    status, _, truth = touch(PARTS["mouse_2"], Library([]), seed)
    surface, _ = PARTS["mouse_2"].transformed(truth).sample(300, np.random.default_rng(0))
    assert status.reason == "sure"
    assert np.mean(status.tracks[0].posterior.patches.gaps(surface) < 0.025) > 0.95
