"""A cell with six objects: goals beside the loop in Python, and following beside a bare echo."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from vision_msgs.msg import Detection3DArray

from benchmarks.data import ycb_library, ycb_meshes
from benchmarks.speed.topics import ECHO, round_trip, start_echo
from benchmarks.timing import Row, time_each
from benchmarks.topic_camera import (
    OVERHEAD,
    TopicCamera,
    running_recognizer,
    six_on_a_table,
    to_shot,
)
from ipoly_ros import Frame, Loop, Settings
from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.geometry.poses import make_pose
from ipoly_ros.simulation.rangefinder import Rangefinder, RangefinderSettings

SCENES, FRAMES = 5, 10
STEP = 0.003
"""How far things move between frames: 9 cm/s at 30 Hz."""

FIXED = {"planning.sensor": "fixed"}


def frames_of(surfaces: Sequence[Mesh], moving: str = "") -> list[Frame]:
    """Return clouds of a scene in which the `camera` moves, or the `parts`, or nothing."""
    camera, frames = Rangefinder(surfaces, RangefinderSettings(table=True)), []
    for number in range(FRAMES):
        shift = make_pose(translation=(STEP * number, 0.0, 0.0))
        if moving == "parts":
            camera.show(surface.transformed(shift) for surface in surfaces)
        pose = shift @ OVERHEAD if moving == "camera" else OVERHEAD
        frames.append(Frame(camera.capture(pose).data.organised_points(), pose))
    return frames


def goal_rows(camera: TopicCamera, data: Path, runs: list[list[Frame]]) -> Iterator[Row]:
    """The frame is published as soon as the goal is accepted, so its transport counts too."""
    ours, python, found = [], [], 0
    Loop(ycb_library(data), Settings().updated(FIXED)).update(runs[0][0])
    for frames in runs:
        python.append(time_each(Loop(ycb_library(data), Settings().updated(FIXED)).update, frames))
        camera.bench.call("recognizer/reset")
        ours.append([])
        for shot in map(to_shot, frames):
            camera.bench.spin(0.05)
            start = time.perf_counter()
            outcome = camera.answer_goal(shot)
            ours[-1].append(time.perf_counter() - start)
        found += len(outcome.result.recognized_objects.objects)
    for scene, part in (("a new scene", np.s_[:, :1]), ("an unchanged scene", np.s_[:, 1:])):
        times, peer = np.array(ours)[part].ravel(), np.array(python)[part].ravel()
        note = f"{found} of {6 * len(runs)} objects recognised"
        work = f"Goal sent to result received, fixed camera, {scene}"
        yield Row(work, times, "the same frame in Python", peer, note=note)


def measure(data: Path) -> Iterator[Row]:
    rng, meshes = np.random.default_rng(9), list(ycb_meshes(data).values())
    scenes = [six_on_a_table(meshes, rng) for _ in range(SCENES)]
    with running_recognizer(data, FIXED) as camera:
        yield from goal_rows(camera, data, list(map(frames_of, scenes)))
        bench, echo = camera.bench, start_echo(camera.bench)
        answers = bench.listen(Detection3DArray, "hypotheses")
        for moving in ("", "camera", "parts"):
            ours, peer = [], []
            for surfaces in scenes:
                bench.call("recognizer/reset")
                first, *rest = map(to_shot, frames_of(surfaces, moving))
                round_trip(bench, partial(camera.send, *first), answers)
                for pose, cloud in rest:
                    peer.append(echo(cloud))
                    ours.append(round_trip(bench, partial(camera.send, pose, cloud), answers))
            work = f"Following six objects, cloud to hypotheses, {moving or 'nothing'} moving"
            yield Row(work, ours, ECHO, peer, note=f"{1 / np.mean(ours):.1f} Hz, one at a time")
