"""A result follows the newest frames, or is withdrawn."""

import numpy as np
import pytest

from ipoly_ros.errors import InputError
from ipoly_ros.geometry.camera import DepthImage
from ipoly_ros.geometry.poses import look_at, make_pose, rotation_about, transform_points
from ipoly_ros.geometry.view import Frame
from ipoly_ros.loop import Loop, Settings
from ipoly_ros.recognition.models.library import Library
from ipoly_ros.simulation.objects import demo_objects
from ipoly_ros.simulation.rangefinder import Rangefinder, RangefinderSettings
from ipoly_ros.simulation.solids import block
from ipoly_ros.simulation.stage import demo_library

PARTS = demo_objects()
CAMERA = RangefinderSettings(width=480, height=360, field_of_view=0.9, table=True)
START = look_at((0.25, 0.05, 0.33), (0, 0, 0.02))
FIXED = {"planning.sensor": "fixed"}


def make_loop(changes=None, reachable=None, library=None):
    library = demo_library() if library is None else library
    return Loop(library, Settings().updated(changes or {}), reachable)


def shot(*meshes, pose=START, seed=0, dark_table=False, as_cloud=False):
    frame = Rangefinder(meshes, CAMERA, seed).capture(pose)
    depth = np.where(frame.mask > 0, frame.data.depth, np.nan) if dark_table else frame.data.depth
    image = DepthImage(depth, frame.data.camera)
    return Frame(image.points() if as_cloud else image, pose)


def at(name, x=0.0, y=0.0):
    return PARTS[name].transformed(make_pose(translation=(x, y, 0)))


def finish(loop, *meshes, **kinds):
    status = loop.update(shot(*meshes, **kinds))
    while status.next_view is not None:
        status = loop.update(shot(*meshes, pose=status.next_view, **kinds))
    return status


def error(track, x, y):
    return np.linalg.norm(track.result.pose[:3, 3] - (x, y, 0))


@pytest.mark.parametrize("kinds", [{}, {"dark_table": True}, {"as_cloud": True}], ids=str)
@pytest.mark.parametrize("changes", [FIXED, {}], ids=["fixed", "after a run"])
def test_a_part_that_slides_under_a_still_camera_is_reported_where_it_now_is(changes, kinds):
    loop = make_loop(changes)
    ended = finish(loop, at("bracket"), **kinds)
    here, number = ended.path[-1], ended.tracks[0].id
    assert loop.update(shot(at("bracket"), pose=here, seed=1, **kinds)) is ended
    (track,) = loop.update(shot(at("bracket", y=0.008), pose=here, seed=2, **kinds)).tracks
    assert (track.id, track.result.label) == (number, "bracket")
    assert error(track, 0, 0.008) < 0.001


@pytest.mark.parametrize("step", [0.001, 0.012])
def test_parts_on_a_conveyor_keep_their_ids_and_do_not_lag(step):
    loop, places = make_loop(FIXED), [("bracket", 0.0, -0.13), ("bracket", 0.0, 0.0)]
    for frame in range(8):
        status = loop.update(shot(*(at(n, x, y + frame * step) for n, x, y in places), seed=frame))
        tracks = sorted(status.tracks, key=lambda track: track.result.pose[1, 3])
        assert {track.id for track in tracks} == {1, 2}
        errors = [
            error(t, x, y + frame * step) for t, (_, x, y) in zip(tracks, places, strict=True)
        ]
        assert max(errors) < 0.0025
        assert not status.warnings


@pytest.mark.parametrize("as_cloud", [False, True])
def test_a_part_taken_from_a_table_that_gives_no_depth_is_withdrawn(as_cloud):
    loop, kinds = make_loop(FIXED), {"dark_table": True, "as_cloud": as_cloud}
    both = loop.update(shot(at("bracket", y=-0.08), at("mug", y=0.08), **kinds))
    (mug,) = (track for track in both.tracks if track.result.label == "mug")
    assert loop.update(shot(at("mug", y=0.08), seed=1, **kinds)).tracks == (mug,)
    assert loop.update(shot(**kinds)).tracks == (mug,), "one blank frame is a dropout"
    blank = loop.update(shot(**kinds))
    assert (blank.tracks, blank.reason) == ((), None)
    assert loop.update(shot(at("mug", y=0.08), seed=2, **kinds)).tracks == (mug,)


def test_a_hidden_part_is_kept():
    loop, cover = make_loop(FIXED), block((0.05, -0.3, 0.15), (0.2, 0.3, 0.16))
    (track,) = loop.update(shot(at("bracket"))).tracks
    assert track in loop.update(shot(at("bracket"), cover, seed=1)).tracks
    assert (track.missed, track.result.state) == (1, "recognized")


@pytest.mark.parametrize("how", ["setting", "out of reach", "given up"])
def test_with_no_view_to_take_a_doubtful_object_holds_up_no_other(how):
    twins = Library([*demo_library(), demo_library()["bottle"].renamed("twin")])
    refuse = (lambda poses: np.zeros(len(poses), bool)) if how == "out of reach" else None
    loop = make_loop(FIXED if how == "setting" else {}, refuse, twins)
    status = loop.update(shot(at("mug", y=-0.07), at("bottle", y=0.07)))
    if how == "given up":
        assert not status.done
        status = loop.give_up_views()
    assert (status.reason, status.next_view) == ("nothing left to see", None)
    by_rank = sorted(status.tracks, key=lambda track: track.result.rank)
    assert [(t.result.rank, t.result.state) for t in by_rank] == [
        (1, "recognized"),
        (2, "ambiguous"),
    ]


def test_an_empty_table_is_an_answer_until_a_part_arrives():
    loop = make_loop()
    empty = loop.update(shot())
    assert (empty.reason, empty.done, empty.tracks) == ("nothing there", True, ())
    assert loop.update(shot(seed=1)) is empty
    status = loop.update(shot(at("mug")))
    assert (status.done, status.views, len(status.tracks)) == (False, 1, 1)


def test_a_run_ends_as_soon_as_enough_parts_are_recognized():
    library = Library([demo_library()["bracket"]])
    meshes = at("bracket", y=-0.07), at("mug", y=0.07)
    assert not make_loop(library=library).update(shot(*meshes)).done
    status = make_loop({"stop.parts": 1}, library=library).update(shot(*meshes))
    assert (status.reason, status.views) == ("enough parts", 1)
    assert [t.result.label for t in status.tracks if t.result.state == "recognized"] == ["bracket"]
    assert finish(make_loop({"stop.parts": 2}, library=library), *meshes).reason == "unknown"


def test_a_warning_is_given_once():
    loop, said = make_loop(), []
    for turn in range(5):
        pose = rotation_about((0, 0, 1), 0.3 * turn) @ START
        said += loop.update(shot(at("bracket", y=0.03 * (turn % 2)), pose=pose)).warnings
    assert said == ["object 1 contradicts the earlier views, so it starts again"]


@pytest.mark.parametrize("origin", [(0, 0, 0), (-0.6, 0.1, 0), (-0.6, 0.2, -0.8), (0.5, 0, -0.3)])
def test_a_cloud_that_is_already_in_the_fixed_frame_is_refused(origin):
    loop, cloud = make_loop(), shot(at("mug"), at("bracket", y=0.12), as_cloud=True).data
    with pytest.raises(InputError, match="already in the fixed frame"):
        loop.update(Frame(transform_points(START, cloud) - origin))
    assert (loop.status.tracks, loop.status.next_view) == ((), None)
    assert len(loop.update(Frame(cloud)).tracks) == 2


def test_no_view_is_offered_in_or_behind_a_wall_and_all_of_it_is_an_obstacle():
    wall = block((-0.16, -0.5, 0.0), (-0.15, 0.5, 0.6))
    loop = make_loop({"perception.region_min": (-0.1, -1, -1)})
    status = loop.update(shot(at("mouse_1"), wall))
    assert [track.result.label for track in status.tracks] == ["mouse_1"]
    assert np.count_nonzero(status.obstacles[:, 0] < -0.14) > 100
    assert len(status.candidates) > 50
    assert status.candidates[:, 0, 3].min() > -0.15


def test_either_name_sets_the_one_pose_error():
    for name in ("recognition.pose_error", "posterior.pose_error"):
        (track,) = make_loop({name: 0.0005}).update(shot(at("mug"))).tracks
        assert track.belief.settings.pose_error == track.posterior.settings.pose_error == 0.0005
