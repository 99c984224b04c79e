"""Stream clouds at camera rate, with resets, reloads and bad messages; watch memory and delay.

.venv/bin/python -m benchmarks.soak --data PATH [--goals table|bin]

With --goals a fixed camera answers a goal with each cloud, while a scene is emptied part by part.
"""

from __future__ import annotations

import argparse
import copy
import itertools
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import psutil
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header
from std_srvs.srv import Trigger
from vision_msgs.msg import Detection3DArray

from benchmarks.data import ycb_meshes
from benchmarks.topic_camera import (
    OVERHEAD,
    Shot,
    TopicCamera,
    running_recognizer,
    shots,
    six_on_a_table,
    to_shot,
)
from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.io.recordings.transforms import SECOND, stamp_of
from ipoly_ros.nodes.conversions import header_now
from ipoly_ros.simulation.pile import Pile
from ipoly_ros.simulation.rangefinder import Rangefinder, RangefinderSettings

RATE = 30.0
BAD_SHARE = 0.05
FRAMES_A_VIEW, VIEWS_A_RUN, FRAMES_A_RELOAD = 25, 4, 1000
PARTS = 10
PILED_SIZE = 0.1


def send_bad(camera: TopicCamera, pose: np.ndarray, good: PointCloud2, fault: int) -> None:
    """Send a cloud with a wrong length, frame or stamp, or with a pose that is not finite."""
    cloud = copy.copy(good)
    cloud.header = header_now(camera.bench.node, "camera")
    if fault == 0:
        cloud.row_step += 1
    elif fault == 1:
        cloud.header = Header(stamp=cloud.header.stamp, frame_id="elsewhere")
    elif fault == 2:
        cloud.header.stamp.sec -= 3
    else:
        pose = pose.copy()
        pose[0, 3] = np.nan
    if fault in (1, 2):
        camera.clouds.publish(cloud)
    else:
        camera.send(pose, cloud)


def stream(camera: TopicCamera, runs: list[list[Shot]], delays: list[float]) -> Iterator[None]:
    """Send a cloud at each step, at the camera's rate, and note the delays to `hypotheses`."""
    bench, node, rng = camera.bench, camera.bench.node, np.random.default_rng(0)
    reset = node.create_client(Trigger, "recognizer/reset")
    reload = node.create_client(Trigger, "recognizer/reload_library")

    def note_delay(message: Detection3DArray) -> None:
        if message.detections:
            age = node.get_clock().now().nanoseconds - stamp_of(message.header)
            delays.append(age / SECOND)

    node.create_subscription(Detection3DArray, "hypotheses", note_delay, 100)
    start = time.perf_counter()
    for number in itertools.count():
        run, view = divmod(number // FRAMES_A_VIEW, VIEWS_A_RUN)
        if number % (FRAMES_A_VIEW * VIEWS_A_RUN) == 0:
            (reload if number % FRAMES_A_RELOAD == 0 else reset).call_async(Trigger.Request())
        pose, cloud = runs[run % len(runs)][view]
        if rng.random() < BAD_SHARE:
            send_bad(camera, pose, cloud, int(rng.integers(4)))
        else:
            camera.send(pose, cloud)
        bench.spin(max(start + (number + 1) / RATE - time.perf_counter(), 1e-3))
        yield


def ask(camera: TopicCamera, scenes: list[Shot], delays: list[float]) -> Iterator[None]:
    """Send a goal and its cloud at each step, with no reset, and note the delays to the result."""
    rng = np.random.default_rng(0)
    for number in itertools.count():
        shot = scenes[number // FRAMES_A_VIEW % len(scenes)]
        if rng.random() < BAD_SHARE:
            camera.answer_goal(shot, cancel=True)
        start = time.perf_counter()
        if stamp_of(camera.answer_goal(shot).result.recognized_objects.header):
            delays.append(time.perf_counter() - start)
        yield


def emptied(scene: str, meshes: dict[str, Mesh], rng: np.random.Generator) -> list[Shot]:
    """Return a cloud of a table or a bin, and one after each pick."""
    scenery, pose = [], OVERHEAD
    if scene == "table":
        surfaces = six_on_a_table(list(meshes.values()), rng)
        stages = [surfaces[picked:] for picked in range(len(surfaces) + 1)]
    else:
        name = min(meshes, key=lambda name: abs(meshes[name].diameter - PILED_SIZE))
        piles = [Pile.drop({name: meshes[name]}, PARTS, rng)]
        for _ in range(PARTS - 1):
            piles.append(piles[-1].without(len(piles[-1].parts) - 1))
        stages = [pile.surfaces for pile in piles]
        scenery, pose = [piles[0].bin], piles[0].overhead(rng)
    settings = RangefinderSettings(table=True)
    return [to_shot(Rangefinder(each, settings, 0, scenery).capture(pose)) for each in stages]


def soak(camera: TopicCamera, work: Callable[[list[float]], Iterator[None]], count: int) -> None:
    """Take `count` steps, and print a row for each tenth of them."""
    process, delays = psutil.Process(camera.bench.processes["recognizer"].pid), []
    print("| Clouds | Used | Median delay (ms) | 95th percentile (ms) | Memory (MB) |")
    print("| --- | --- | --- | --- | --- |")
    start = time.perf_counter()
    for number, _ in zip(range(1, count + 1), work(delays), strict=False):
        if number % (count // PARTS) == 0:
            median, high = 1000 * np.percentile(delays or [np.inf], (50, 95))
            memory = process.memory_info().rss / 1e6
            print(
                f"| {number} | {len(delays)} | {median:.0f} | {high:.0f} | {memory:.0f} |",
                flush=True,
            )
            delays.clear()
    print(f"Sent at {count / (time.perf_counter() - start):.1f} Hz.")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--clouds", type=int, default=10_000)
    parser.add_argument("--goals", choices=("table", "bin"))
    args = parser.parse_args()
    rng, meshes = np.random.default_rng(7), ycb_meshes(args.data)
    if args.goals:
        work, scenes = ask, emptied(args.goals, meshes, rng)
    else:
        chosen = list(meshes.values())[:: len(meshes) // PARTS][:PARTS]
        work, scenes = stream, [shots(mesh, VIEWS_A_RUN, rng) for mesh in chosen]
    with running_recognizer(
        args.data, {"planning.sensor": "fixed"} if args.goals else {}
    ) as camera:
        soak(camera, partial(work, camera, scenes), args.clouds)
        status, log = camera.bench.stop("recognizer"), camera.bench.logs()["recognizer"]
    print(f"Exit status on SIGINT: {status}. Warnings in the log: {log.count('[WARN]')}.")
    return status or "Traceback" in log


if __name__ == "__main__":
    sys.exit(main())
