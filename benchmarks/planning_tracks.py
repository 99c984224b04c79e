"""How well tracks last through real posed sequences, and what following costs."""

from __future__ import annotations

import argparse
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from benchmarks.data import library_of, meshes_in
from benchmarks.shots import Shot, recorded
from ipoly_ros import Belief, Frame, InputError, Library, Loop, Settings, extract_views
from ipoly_ros.geometry.poses import invert, look_at, make_pose, rotation_about, transform_points
from ipoly_ros.recognition.metrics import REAL
from ipoly_ros.simulation.objects import demo_objects
from ipoly_ros.simulation.rangefinder import Rangefinder, RangefinderSettings
from ipoly_ros.simulation.stage import demo_library, random_poses
from ipoly_ros.tracking.track import Track

SEQUENCES = ("desk_d435", "clutter_kinect")
FOLLOWED, FRAMES = 6, 16


def real_sequences(args: argparse.Namespace) -> Iterator[str]:
    """Real hand-held sequences with no masks: the ids that each object has, and the CPU time."""
    yield "| Scene | Frames | Ids given | Ids of each object | Recognized | Wrong | Fused | Apart |"
    yield "|" + " --- |" * 8
    for name in SEQUENCES:
        meshes = meshes_in(args.data / "real" / name / "models")
        library, shots = library_of(meshes), list(recorded(args.data / "real" / name, meshes))
        Loop(library).update(shots[0].posed)
        loop, ids, every, seconds = Loop(library), defaultdict(set), set(), 0.0
        for shot in shots:
            start = time.process_time()
            tracks = loop.update(shot.posed).tracks
            seconds += time.process_time() - start
            every |= {track.id for track in tracks}
            for number, track in _owners(tracks, shot).items():
                ids[shot.parts[number].name].add(track.id)
        truths = {part.name: part for shot in shots for part in shot.parts}
        right = [
            REAL.holds(meshes[r.label], r.pose, truths[r.label].T_world_model)
            for r in (track.belief.result for track in tracks)
            if r.state == "recognized"
        ]
        counts = ", ".join(str(len(ids[each])) for each in truths)
        cells = name, len(shots), len(every), counts, sum(right), len(right) - sum(right)
        times = f"{seconds:.1f} s | {_one_by_one(shots, library):.1f} s"
        yield "| " + " | ".join(map(str, cells)) + f" | {times} |"


def following(args: argparse.Namespace) -> Iterator[str]:
    """Six known objects at 640x480, with no masks: the median CPU time of an update."""
    meshes, rng = list(demo_objects().values())[-FOLLOWED:], np.random.default_rng(args.seed)
    poses = random_poses(meshes, rng, table=True)
    eye, camera = look_at((0.2, 0.1, 0.75), (0, 0, 0)), RangefinderSettings(table=True)
    motions = {
        "Nothing": lambda n: (np.eye(4), eye),
        "The camera, 1.5 degrees a frame": lambda n: (np.eye(4), _turn(1.5 * n) @ eye),
        "The parts, 3 mm a frame": lambda n: (make_pose(translation=(0, 0.003 * n, 0)), eye),
    }
    yield "| What moves | Update | Of which segmentation | Ids given |"
    yield "|" + " --- |" * 4
    for title, motion in motions.items():
        kind = "camera" if "camera" in title else "fixed"
        loop, times = Loop(demo_library(), Settings().updated({"planning.sensor": kind})), []
        for number in range(FRAMES):
            shift, pose = motion(number)
            placed = [
                mesh.transformed(shift @ own) for mesh, own in zip(meshes, poses, strict=True)
            ]
            frame = Frame(Rangefinder(placed, camera, number).capture(pose).data, pose)
            known = [track.result.candidates[0] for track in loop.status.tracks]
            start = time.process_time()
            extract_views(frame, None, loop.library, loop.support, known, False)
            middle = time.process_time()
            tracks = loop.update(frame).tracks
            times.append((time.process_time() - middle, middle - start))
        whole, share = 1000 * np.median(times[1:], axis=0)
        yield f"| {title} | {whole:.0f} ms | {share:.0f} ms | {max(t.id for t in tracks)} |"


def _turn(degrees: float) -> np.ndarray:
    return rotation_about((0, 0, 1), np.radians(degrees))


def _owners(tracks: tuple[Track, ...], shot: Shot) -> dict[int, Track]:
    """Return, by its number, the track in this frame with most points on each object's mask."""
    counts: dict[int, dict[Track, int]] = defaultdict(dict)
    for track in (track for track in tracks if not track.missed):
        local = transform_points(invert(shot.T_world_sensor), track.key.points)
        columns, rows = shot.image.camera.project(local).round().astype(int).T
        labels = shot.mask.take(np.ravel_multi_index((rows, columns), shot.mask.shape, "clip"))
        shares = np.bincount(labels) / len(labels)
        if (label := int(shares.argmax())) and shares[label] > 0.5:
            counts[label - 1][track] = len(track.key.view.points)
    return {number: max(own, key=own.__getitem__) for number, own in counts.items()}


def _one_by_one(shots: list[Shot], library: Library) -> float:
    start = time.process_time()
    for shot in shots:
        for view in extract_views(shot.posed, None, library):
            with suppress(InputError):
                Belief(library).update(view)
    return time.process_time() - start
