"""Each of many touching copies of one part keeps its own track."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest

from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.geometry.poses import look_at, make_pose, rotation_about
from ipoly_ros.loop import Loop, Settings
from ipoly_ros.recognition.models.enrolment import enroll
from ipoly_ros.recognition.models.library import Library
from ipoly_ros.simulation.rangefinder import Rangefinder, RangefinderSettings
from ipoly_ros.simulation.solids import lathe
from ipoly_ros.tracking.association import assignment

PIN = lathe([(0.006, -0.02), (0.006, 0.012), (0.003, 0.02)])
LYING = rotation_about((0, 1, 0), np.pi / 2)
BOTTOM = [(0.0405 * x, 0.0121 * y, 0.006) for x in (-1.5, -0.5, 0.5, 1.5) for y in np.arange(9) - 4]
TOP = [(0.0405 * x, 0.0121 * y, 0.0165) for x, y in ((-0.5, 0.5), (0.5, -2.5), (1.5, 2.5))]


@pytest.fixture(scope="module", params=[1.0, 0.25], ids=["40 mm", "10 mm"])
def pile(request):
    """39 pins in two layers, with a camera and a hand-eye error to their scale."""
    scale = request.param
    pin = Mesh(scale * PIN.vertices, PIN.triangles)
    places = scale * np.array(BOTTOM + TOP)
    sensor = RangefinderSettings(field_of_view=0.6, table=True, min_range=0.01, edge_outliers=0.0)
    sensor = sensor.updated({"noise": 2e-4 / scale, "hand_eye_error": 0.002 * scale})

    def capture(eye, without=None, seed=0):
        kept = [place for number, place in enumerate(places) if number != without]
        meshes = [pin.transformed(make_pose(None, place) @ LYING) for place in kept]
        frame = Rangefinder(meshes, sensor).capture(look_at(scale * np.array(eye), (0, 0, 0)))
        labels = np.append(0, 1 + np.random.default_rng(seed).permutation(len(meshes)))
        return replace(frame, mask=labels[frame.mask])

    return Library([enroll("pin", pin)]), places, capture


def parts_by_id(status, places):
    centres = {track.id: track.key.centre for track in status.tracks}
    sideways = {n: np.linalg.norm((places - c) * (0.3, 1, 0.3), axis=1) for n, c in centres.items()}
    return {number: int(apart.argmin()) for number, apart in sideways.items()}


def test_touching_copies_keep_their_ids_from_another_side(pile):
    library, places, capture = pile
    loop = Loop(library)
    first = parts_by_id(loop.update(capture((0.05, 0.0, 0.35))), places)
    assert len(first) == len(places) > 32
    status = loop.update(capture((-0.15, 0.02, 0.3), seed=1))
    assert parts_by_id(status, places) == first
    assert all(track.is_fused for track in status.tracks)
    assert not any("contradicts" in line for line in status.warnings)
    assert sorted(track.result.rank for track in status.tracks) == list(range(1, len(places) + 1))


def test_after_a_pick_only_the_picked_part_is_gone(pile):
    library, places, capture = pile
    loop, eye = Loop(library, Settings().updated({"planning.sensor": "fixed"})), (0.05, 0.0, 0.35)
    before = loop.update(capture(eye))
    parts, beliefs = parts_by_id(before, places), {t.id: t.belief for t in before.tracks}
    (picked,) = (parts[track.id] for track in before.tracks if track.result.rank == 1)
    assert picked >= len(BOTTOM)
    after = loop.update(capture(eye, without=picked, seed=1))
    assert {t.id for t in after.tracks} == {n for n, part in parts.items() if part != picked}
    uncovered = [track for track in after.tracks if track.belief is not beliefs[track.id]]
    assert len(uncovered) == 2


def test_objects_past_the_limit_are_reported(pile):
    library, _, capture = pile
    settings = Settings().updated({"planning.sensor": "fixed", "perception.max_objects": 4})
    (warning,) = Loop(library, settings).update(capture((0.05, 0.0, 0.35))).warnings
    assert "perception.max_objects" in warning


def test_the_assignment_is_the_best_one_whatever_the_order():
    rng = np.random.default_rng(0)
    for _ in range(10):
        costs, order = rng.uniform(0, 2, (4, 5)), rng.permutation(4)
        pairs = assignment(costs)
        savings = np.maximum(1 - costs, 0)
        best = max(savings[range(4), columns].sum() for columns in permutations(range(5), 4))
        assert sum(savings[pair] for pair in pairs) == pytest.approx(best)
        assert {(order[row], column) for row, column in assignment(costs[order])} == set(pairs)
