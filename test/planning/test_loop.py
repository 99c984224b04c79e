from dataclasses import replace

import numpy as np
import pytest

from ipoly_ros.geometry.poses import look_at, make_pose, rotation_about
from ipoly_ros.geometry.view import Frame
from ipoly_ros.loop import Loop, Settings
from ipoly_ros.planning.camera.prediction import predict
from ipoly_ros.planning.settings import PLANNERS
from ipoly_ros.recognition.metrics import add_s
from ipoly_ros.recognition.models.enrolment import enroll, enroll_views
from ipoly_ros.recognition.models.library import Library
from ipoly_ros.simulation.objects import demo_objects
from ipoly_ros.simulation.rangefinder import Rangefinder, RangefinderSettings
from ipoly_ros.simulation.run import explore
from ipoly_ros.simulation.solids import block, joined, lathe
from ipoly_ros.simulation.stage import demo_library, random_poses

PARTS = demo_objects()
CAMERA = RangefinderSettings(width=400, height=300, field_of_view=0.9, table=True)
START = look_at((0.28, 0.05, 0.3), (0, 0, 0.03))


def make_loop(changes=None, library=None, reachable=None):
    library = demo_library() if library is None else library
    return Loop(library, Settings().updated(changes or {}), reachable)


def camera(*meshes, **changes):
    return Rangefinder(meshes, CAMERA.updated(changes))


def finish(loop, sensor, start=START):
    """Run with no masks, so that the loop segments the frames itself."""
    pose = start
    while pose is not None:
        pose = loop.update(replace(sensor.capture(pose), mask=None)).next_view
    return loop.status


def is_right(track, name, pose):
    model, result = demo_library()[name], track.result
    named = (result.state, result.label) == ("recognized", name)
    return named and add_s(model.points, result.pose, pose) < 0.05 * model.size


@pytest.mark.parametrize("name", PARTS)
def test_every_part_is_recognised_on_a_table(name):
    status = finish(make_loop(), camera(PARTS[name]))
    assert (status.reason, len(status.tracks)) == ("sure", 1)
    assert is_right(status.tracks[0], name, np.eye(4))
    assert status.tracks[0].variance < 1e-6
    assert status.views == len(status.path) <= 6
    assert status.travel == pytest.approx(
        np.linalg.norm(np.diff(status.path[:, :3, 3], axis=0), axis=1).sum()
    )
    assert status.path[:, 2, 3].min() > 0.08


@pytest.mark.parametrize("planner", PLANNERS)
def test_every_planner_ends_and_ranks_its_candidates(planner):
    loop = make_loop({"planning.planner": planner})
    steps = [status for _, status in explore(loop, camera(PARTS["mug"], table=False), START)]
    assert steps[-1].reason == "sure"
    assert len(steps[0].candidates) == len(steps[0].gains) > 150
    assert (np.diff(steps[0].gains) <= 0).all()


def test_auto_travels_less_than_farthest_in_no_more_views():
    def totals(planner):
        runs = [finish(make_loop({"planning.planner": planner}), camera(p)) for p in PARTS.values()]
        return np.sum([(run.views, run.travel) for run in runs], axis=0)

    views, travel = totals("auto") / totals("farthest")
    assert views <= 1.0
    assert travel < 0.7


def test_the_standoff_follows_the_object_and_leaves_room_round_a_stranger():
    def nearest(changes=None, library=None):
        status = make_loop(changes, library).update(camera(PARTS["mug"]).capture(START))
        return np.linalg.norm(status.candidates[:, :3, 3] - PARTS["mug"].centre, axis=1).min()

    assert 0.2 < nearest() < 0.3
    assert nearest({"planning.standoff": 0.4}) == pytest.approx(0.4, abs=0.01)
    assert nearest(library=Library([])) > 1.2 * nearest()


def test_the_forecast_of_a_view_is_near_what_it_then_leaves():
    errors = []
    for name in ("mouse_1", "mouse_3", "mug", "bottle"):
        loop, sensor = make_loop(), camera(PARTS[name])
        status = loop.update(frame := sensor.capture(START))
        model = loop.settings.sensor_model().after(frame, status.tracks[0].views)
        (prediction,) = predict(status.tracks, status.tracks, status.candidates, model)
        forecast = prediction.variance_after(np.array([0]))
        errors.append(loop.update(sensor.capture(status.next_view)).tracks[0].variance / forecast)
    assert np.median(np.abs(np.log(errors))) < 0.35


def test_a_narrow_camera_follows_a_long_object_to_its_ends():
    rod = lathe([(0.012, -0.06), (0.012, -0.03), (0.004, -0.025), (0.004, 0.11)])
    loop = make_loop({"perception.support": "none", "stop.max_views": 60}, Library([]))
    sensor = camera(rod, width=120, height=120, field_of_view=0.12, table=False)
    *_, (_, status) = explore(loop, sensor, look_at((0.4, 0, -0.04), (0, 0, -0.04)))
    assert status.reason == "unknown"
    assert np.ptp(status.tracks[0].points[:, 2]) > 0.15


@pytest.mark.parametrize(("size", "away"), [(0.06, 0.4), (8.0, 8.0)])
def test_a_run_is_alike_for_a_part_of_any_size(size, away):
    def run(size, away):
        mesh = PARTS["mouse_3"].transformed(np.diag([size] * 3 + [1.0]))
        lengths = {"min_range": 0.15, "max_range": 3.0, "view_cost": 0.25}
        changes = {f"planning.{name}": away * length for name, length in lengths.items()}
        loop = make_loop(changes | {"recognition.pose_error": 0.002 * size}, Library([]))
        lens = {"field_of_view": 2 * np.arctan(0.5 * size / away), "noise": 0.001 * size / away**2}
        ranges = {"min_range": 0.1 * away, "max_range": 3.0 * away}
        sensor = camera(mesh, table=False, edge_outliers=0.0, **lens, **ranges)
        *_, (_, status) = explore(loop, sensor, look_at(away * START[:3, 3], mesh.centre))
        return status

    usual, scaled = run(1.0, 1.0), run(size, away)
    assert (scaled.reason, len(scaled.tracks)) == ("unknown", 1)
    assert abs(scaled.views - usual.views) <= 1
    assert 0.2 < scaled.tracks[0].variance / size**2 / usual.tracks[0].variance < 5


def test_the_same_input_gives_the_same_run():
    first, second = (finish(make_loop(), camera(PARTS["bracket"])) for _ in range(2))
    assert np.array_equal(first.path, second.path)
    assert np.array_equal(first.tracks[0].result.pose, second.tracks[0].result.pose)


def test_a_budget_never_ends_as_recognized():
    status = finish(make_loop({"stop.max_views": 1}), camera(PARTS["mug"]))
    assert (status.reason, status.tracks[0].result.state) == ("out of budget", "ambiguous")
    assert status.next_view is None


def test_true_twins_end_ambiguous_with_both_named():
    model = demo_library()["bracket"]
    loop = make_loop(library=Library([model, model.renamed("twin")]))
    status = finish(loop, camera(PARTS["bracket"]))
    result = status.tracks[0].result
    assert (status.reason, result.state) == ("nothing left to see", "ambiguous")
    assert {candidate.label for candidate in result.candidates[:2]} == {"bracket", "twin"}
    assert status.views == 1


def test_identity_goes_to_the_feature_that_tells_two_parts_apart():
    tab = joined(PARTS["bracket"], block((-0.058, 0.0, 0.01), (-0.049, 0.016, 0.026)))
    library = Library([demo_library()["bracket"], enroll("with_tab", tab)])
    loop = make_loop({"planning.planner": "identity", "stop.rule": "confidence"}, library)
    status = finish(loop, camera(tab))
    assert (status.views, status.tracks[0].result.label) == (2, "with_tab")
    assert status.path[1, 0, 2] > 0.5


def test_an_unknown_object_can_be_enrolled_from_its_run():
    library = Library([demo_library()["mug"], demo_library()["bottle"]])
    status = finish(make_loop(library=library), camera(PARTS["bracket"]))
    assert (status.reason, status.tracks[0].result.state) == ("unknown", "unknown")
    model, _ = enroll_views("found", status.tracks[0].views)
    turned = PARTS["bracket"].transformed(rotation_about((0, 0, 1), 0.5))
    result = finish(make_loop(library=Library([*library, model])), camera(turned)).tracks[0].result
    assert (result.state, result.label) == ("recognized", "found")


@pytest.mark.parametrize("name", ["mouse_2", "bracket", "mug"])
def test_a_lone_stranger_is_seen_all_round_so_that_it_is_known_from_any_side(name):
    library = Library([demo_library()["bottle"]])
    status = finish(make_loop(library=library), camera(PARTS[name], table=False))
    assert status.reason == "unknown"
    library = Library([*library, enroll_views("found", status.tracks[0].views)[0]])
    over = PARTS[name].transformed(rotation_about((1, 1, 0), 2.5))
    result = finish(make_loop(library=library), camera(over, table=False)).tracks[0].result
    assert (result.state, result.label) == ("recognized", "found")


@pytest.mark.parametrize("name", ["mouse_1", "mouse_2", "pipe_elbow"])
def test_a_sensor_that_is_blind_close_up_is_sent_there_only_once(name):
    status = finish(make_loop(), camera(PARTS[name], min_range=0.3))
    assert status.reason == "sure"
    assert np.sum(np.linalg.norm(status.path[:, :3, 3] - PARTS[name].centre, axis=1) < 0.3) == 1


def test_repeated_frames_add_no_view_and_no_certainty():
    loop, sensor = make_loop(), camera(PARTS["mouse_1"])
    first = loop.update(sensor.capture(START))
    before = first.tracks[0].posterior.information, first.tracks[0].result.probability
    for _ in range(25):
        status = loop.update(sensor.capture(START))
    assert status.views == 1
    assert np.array_equal(status.next_view, first.next_view)
    assert np.array_equal(status.tracks[0].posterior.information, before[0])
    assert status.tracks[0].result.probability == before[1]


@pytest.mark.parametrize("shift", [0.02, 0.13])
def test_a_moved_object_starts_again_under_its_id(shift):
    loop, moved = make_loop(), make_pose(translation=(0, shift, 0)) @ rotation_about((0, 0, 1), 1)
    before = loop.update(camera(PARTS["bracket"]).capture(START))
    status = finish(
        loop, camera(PARTS["bracket"].transformed(moved)), look_at((-0.3, 0.05, 0.35), (0, 0.05, 0))
    )
    assert [track.id for track in status.tracks] == [before.tracks[0].id]
    assert is_right(status.tracks[0], "bracket", moved)
    assert PARTS["bracket"].transformed(moved).extent + 0.005 == pytest.approx(
        np.ptp(status.tracks[0].points, axis=0), abs=0.02
    )


def test_an_object_swapped_after_the_end_begins_a_new_run():
    loop = make_loop()
    last = finish(loop, camera(PARTS["mug"])).path[-1]
    status = loop.update(camera(PARTS["mouse_2"]).capture(last))
    assert (status.done, status.views, len(status.tracks)) == (False, 1, 1)
    assert is_right(finish(loop, camera(PARTS["mouse_2"]), last).tracks[0], "mouse_2", np.eye(4))


def test_a_removed_object_is_forgotten():
    loop = make_loop()
    finish(loop, camera(PARTS["mug"]))
    status = loop.update(camera().capture(START))
    assert (status.tracks, status.reason) == ((), "nothing there")


def test_views_that_disagree_earn_a_warning():
    assert not finish(make_loop(), camera(PARTS["mug"])).warnings
    status = finish(make_loop(), camera(PARTS["mug"], hand_eye_error=0.008))
    assert any("hand-eye" in line for line in status.warnings)


def test_rejected_views_are_never_offered_again():
    loop, sensor = make_loop({"stop.variance": 1e-9}), camera(PARTS["mug"])
    rejected = [loop.update(sensor.capture(START)).next_view]
    rejected += [loop.reject_view().next_view for _ in range(4)]
    for _, status in explore(loop, sensor, loop.reject_view().next_view):
        offsets = status.candidates[:, None, :3, 3] - np.array(rejected)[:, :3, 3]
        assert np.linalg.norm(offsets, axis=2).min(initial=1.0) > 0.03


def test_rejecting_every_view_ends_the_run():
    loop = make_loop({"planning.candidates": 20})
    status = loop.update(camera(PARTS["mug"]).capture(START))
    for _ in range(40):
        status = loop.reject_view()
    assert status.done


def test_constraints_hold_along_the_whole_run():
    changes = {"planning.workspace_max": (1, 1, 0.3), "planning.max_step": 0.3}
    loop = make_loop(changes, reachable=lambda poses: poses[:, 1, 3] > -0.1)
    status = finish(loop, camera(PARTS["mug"]))
    eyes = status.path[:, :3, 3]
    assert status.reason == "sure"
    assert eyes[1:, 2].max() <= 0.3
    assert eyes[:, 1].min() > -0.1
    assert np.linalg.norm(np.diff(eyes, axis=0), axis=1).max() <= 0.3


def test_several_objects_keep_their_ids_and_finish_together():
    names = ["mug", "mouse_3", "bracket", "bottle"]
    poses = random_poses([PARTS[name] for name in names], np.random.default_rng(0), table=True)
    placed = [PARTS[name].transformed(pose) for name, pose in zip(names, poses, strict=True)]
    loop, sensor = make_loop(), camera(*placed, width=640, height=480, field_of_view=1.1)
    first = loop.update(replace(sensor.capture(look_at((0.25, 0.2, 0.45), (0, 0, 0))), mask=None))
    places = {track.id: track.points.mean(axis=0) for track in first.tracks}
    status = finish(loop, sensor, first.next_view)
    by_label = {track.result.label: track for track in status.tracks}
    assert (status.reason, len(status.tracks)) == ("sure", 4)
    assert all(
        is_right(by_label[name], name, pose) for name, pose in zip(names, poses, strict=True)
    )
    assert all(np.linalg.norm(t.points.mean(axis=0) - places[t.id]) < 0.04 for t in status.tracks)


def test_an_x_forward_cloud_plans_as_an_optical_one_does():
    frame = camera(PARTS["mug"]).capture(START)
    points = frame.data.organised_points()
    T_optical_body = make_pose([[0, -1, 0], [0, 0, -1], [1, 0, 0]])
    optical = make_loop().update(Frame(points, START))
    body = make_loop().update(Frame(points[..., [2, 0, 1]] * (1, -1, -1), START @ T_optical_body))
    assert body.path[0] == pytest.approx(START)
    assert body.tracks[0].variance == pytest.approx(optical.tracks[0].variance, rel=0.3)


@pytest.mark.parametrize(
    "points", [np.empty((0, 3)), np.full((900, 3), np.nan), np.ones((900, 3)), np.eye(3)]
)
def test_a_frame_with_no_usable_object_changes_nothing(points):
    loop = make_loop()
    assert not loop.update(Frame(points)).tracks
    before = loop.update(camera(PARTS["mug"]).capture(START))
    assert loop.update(Frame(points, START)) is before


def test_reset_forgets_the_run_and_never_reuses_an_id():
    loop, frame = make_loop(), camera(PARTS["mug"]).capture(START)
    first = loop.update(frame).tracks[0].id
    loop.reset()
    assert (loop.status.views, loop.status.tracks) == (0, ())
    assert loop.update(frame).tracks[0].id > first


@pytest.mark.parametrize("names", [("mug", "mouse_1"), ("mouse_1", "mug")])
def test_swapping_one_unknown_object_for_another_starts_again(names):
    loop = make_loop(library=Library([demo_library()["bottle"]]))
    ended = finish(loop, camera(PARTS[names[0]]))
    assert (ended.reason, ended.warnings) == ("unknown", ())
    status = loop.update(camera(PARTS[names[1]]).capture(ended.path[-1]))
    assert (status.done, len(status.tracks), len(status.tracks[0].views)) == (False, 1, 1)


def test_two_objects_once_taken_for_one_are_split():
    beside = make_pose(translation=(0, 0.08, 0))
    loop, sensor = make_loop(), camera(PARTS["mouse_2"], PARTS["bracket"].transformed(beside))
    frame = sensor.capture(START)
    (merged,) = loop.update(replace(frame, mask=frame.mask > 0)).tracks
    assert merged.result.state != "recognized"
    *_, (_, status) = explore(loop, sensor, loop.status.next_view)
    assert {track.result.label for track in status.tracks} == {"mouse_2", "bracket"}
    assert status.reason == "sure"
