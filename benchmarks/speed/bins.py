"""Whole bins and real clutter with no masks, beside OpenCV and Open3D."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.bins import WELL_VISIBLE, recorded_bins, recorded_parts
from benchmarks.data import library_of
from benchmarks.peers import PointPairSettings, run_point_pairs
from benchmarks.real import load
from benchmarks.scoring import find, matched
from benchmarks.shots import Shot, camera, shoot
from benchmarks.speed.scenes import PEER, open3d_cloud, open3d_clusters
from benchmarks.timing import Row, time_each
from ipoly_ros import Candidate, Library, Loop, Result, Settings
from ipoly_ros.recognition.metrics import FOUND
from ipoly_ros.simulation.pile import Pile

PPF = PointPairSettings(0.085, 1 / 40, 200)
"""Of steps from 0.07 to 0.13, with a fortieth to a fifth of the points voting, coarser ones find
far fewer parts, and finer ones take several times as long to find about as many."""

PPF_LIMIT = 120.0


def measure(data: Path) -> Iterator[Row]:
    shots, meshes = list(recorded_bins(data, "scanner"))[::2], recorded_parts(data)
    libraries = [library_of({name: meshes[name]}) for name in (s.parts[0].name for s in shots)]
    ours, results = _timed(libraries, shots)
    yield _beside_point_pairs(shots, ours, sum(map(_found, results, shots)))
    yield from _picks_and_megapixels(libraries, shots)
    yield _real_clutter(data)


def _timed(libraries: list[Library], shots: list[Shot]) -> tuple[list[float], list[list[Result]]]:
    cases, results = list(zip(libraries, shots, strict=True)), []
    for library, shot in dict(cases).items():
        find(library, shot.posed)
    return time_each(lambda case: results.append(find(case[0], case[1].posed)[1]), cases), results


def _well_visible(shot: Shot) -> set[int]:
    return {number for number, visible in enumerate(shot.visible) if visible >= WELL_VISIBLE}


def _found(results: list[Result], shot: Shot) -> int:
    return len(_well_visible(shot) & set(matched(results, shot.parts, FOUND)))


def _beside_point_pairs(shots: list[Shot], ours: list[float], our_count: int) -> Row:
    """The peer has the bin cut away, and any of its poses counts, however many are false."""
    seconds, count, stopped = [], 0, 0
    for shot in shots:
        part = shot.parts[0]
        run = run_point_pairs(part.mesh, PPF, [shot.image.points(shot.mask > 0)], PPF_LIMIT)
        poses = [shot.T_world_sensor @ pose for fits in run.fits for _, pose in fits]
        count += _found([Result("ambiguous", (Candidate(part.name, 1.0, p),)) for p in poses], shot)
        seconds, stopped = seconds + run.matching, stopped + (not run.fits)
    total = sum(len(_well_visible(shot)) for shot in shots)
    note = f"found of {total} well visible: ours {our_count}, peer {count}"
    note += f"; {stopped} of its trainings were stopped at {PPF_LIMIT:.0f} s" * bool(stopped)
    return Row("Every part in a bin, 1280x720", ours, "OpenCV PPF + ICP", seconds, note=note)


def _picks_and_megapixels(libraries: list[Library], shots: list[Shot]) -> Iterator[Row]:
    """Pile the same parts again, so that one can be taken out and the scan can be finer."""
    rng, scanner = np.random.default_rng(0), camera("scanner")
    first, after, usual, fine = [], [], [], []
    for library, part in zip(libraries, (shot.parts[0] for shot in shots), strict=True):
        pile = Pile.drop({part.name: part.mesh}, 20, rng)
        pose, rest = pile.overhead(rng, 0.55), pile.without(min(range(20), key=pile.covered))
        usual.append(shoot(pile.parts, scanner, pose, rng, [pile.bin]))
        larger = scanner.updated({"width": 2982, "height": 1677})
        fine.append(shoot(pile.parts, larger, pose, rng, [pile.bin]))
        loop = Loop(library, Settings().updated({"stop.parts": 1}))
        first += time_each(loop.update, [usual[-1].posed])
        after += time_each(loop.update, [shoot(rest.parts, scanner, pose, rng, [pile.bin]).posed])
    yield Row("The first pick from a bin of 20, with the next view planned", first)
    yield Row("The next, after that part is taken", after)
    (small, few), (large, many) = _timed(libraries, usual), _timed(libraries, fine)
    note = f"found: {sum(map(_found, many, fine))}, against {sum(map(_found, few, usual))}"
    yield Row("A 5-megapixel scan of a bin of 20", large, "ourselves at 1280x720", small, note=note)


def _real_clutter(data: Path) -> Row:
    scenes = [load(data, scene, 3) for scene in ("clutter_kinect", "table_d400", "desk_d435")]
    libraries, shots = zip(*((library, s) for library, each in scenes for s in each), strict=True)
    peer = time_each(open3d_clusters, [open3d_cloud(shot.image.points()) for shot in shots])
    work = "A real cluttered frame with no masks, about 80 objects enrolled"
    return Row(work, _timed(list(libraries), list(shots))[0], PEER, peer)
