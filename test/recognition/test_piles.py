"""Parts in a bin or a fixture are found with no mask, and nothing else is."""

import numpy as np
import pytest
from workshop import flange, gap_of, in_metres, keyed_shaft, lying, results_in, scan

from ipoly_ros import Frame, Library, enroll
from ipoly_ros.geometry.poses import make_pose
from ipoly_ros.recognition.scene.pick_order import ranked
from ipoly_ros.simulation.fixtures import vise
from ipoly_ros.simulation.pile import Pile
from ipoly_ros.simulation.rangefinder import Rangefinder, RangefinderSettings

MESHES = {"flange": in_metres(flange(dowel=False)), "shaft": in_metres(keyed_shaft())}


@pytest.fixture(scope="module")
def library():
    return Library(enroll(*item) for item in MESHES.items())


@pytest.fixture(scope="module")
def heap(library):
    rng = np.random.default_rng(0)
    pile = Pile.drop(MESHES, 14, rng)
    settings = RangefinderSettings.of_kind("structured_light").updated({"table": True})
    frame = Rangefinder(pile.surfaces, settings, 0, [pile.bin]).capture(pile.overhead(rng))
    results = results_in(Frame(frame.data, frame.T_world_sensor), library)
    numbers = [pile.nearest(r.pose) if r.label else -1 for r in results]
    return pile, results, numbers


def test_every_uncovered_part_of_a_mixed_bin_is_found_once(heap):
    pile, results, numbers = heap
    found = [n for n, r in zip(numbers, results, strict=True) if r.label == pile.parts[n].name]
    assert len(found) == len(set(found))
    assert {n for n in range(len(pile.parts)) if pile.covered(n) < 0.2} <= set(found)


def test_no_part_of_a_bin_is_recognised_wrongly_and_its_walls_are_no_object(heap):
    pile, results, numbers = heap
    sure = [
        (r, pile.parts[n]) for r, n in zip(results, numbers, strict=True) if r.state == "recognized"
    ]
    assert len(sure) >= 6
    assert all(r.label == p.name and gap_of(r, p.mesh, p.T_world_model) < 0.001 for r, p in sure)
    assert sum(result.state == "unknown" for result in results) <= 1


def test_the_first_pick_is_sure_and_free(heap, library):
    pile, results, numbers = heap
    ranks = [result.rank for result in ranked(results, library, np.array([0.0, 0.0, 1.0]))]
    assert sorted(ranks) == list(range(1, len(results) + 1))
    assert results[ranks.index(1)].state == "recognized"
    assert pile.covered(numbers[ranks.index(1)]) < 0.01


@pytest.mark.parametrize("enrolled", [False, True])
def test_a_part_in_a_vise_is_found_and_an_empty_vise_holds_nothing(library, enrolled):
    holder, truth = vise(0.08), make_pose(None, (0, 0, 0.056)) @ lying(0.4)
    if enrolled:
        library = Library([*library, enroll("vise", holder, scenery=True)])
    held = results_in(scan([MESHES["flange"].transformed(truth)], scenery=[holder]), library)
    (sure,) = [result for result in held if result.state == "recognized"]
    assert gap_of(sure, MESHES["flange"], truth) < 0.001
    empty = results_in(scan([], scenery=[holder]), library)
    assert all(result.state == "unknown" for result in empty)
    if enrolled:
        assert len(held) == 1 and not empty
