"""Stream clouds at camera rate, with resets, reloads and bad messages; watch memory and delay.

.venv/bin/python -m benchmarks.soak --data PATH
"""

from __future__ import annotations

import argparse
import copy
import sys
import time
from pathlib import Path

import numpy as np
import psutil
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header
from std_srvs.srv import Trigger
from vision_msgs.msg import Detection3DArray

from benchmarks.data import ycb_meshes
from benchmarks.topic_camera import TopicCamera, running_recognizer, shots
from ipoly_ros.io.recordings.transforms import SECOND, stamp_of
from ipoly_ros.nodes.conversions import header_now

RATE = 30.0
BAD_SHARE = 0.05
FRAMES_A_VIEW, VIEWS_A_RUN, FRAMES_A_RELOAD = 25, 4, 1000
PARTS = 10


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


def soak(camera: TopicCamera, runs: list, count: int) -> None:
    """Send `count` clouds, and print a row for each tenth of them."""
    bench, node, rng = camera.bench, camera.bench.node, np.random.default_rng(0)
    process = psutil.Process(bench.processes["recognizer"].pid)
    reset = node.create_client(Trigger, "recognizer/reset")
    reload = node.create_client(Trigger, "recognizer/reload_library")
    delays: list[float] = []

    def note_delay(message: Detection3DArray) -> None:
        if message.detections:
            age = node.get_clock().now().nanoseconds - stamp_of(message.header)
            delays.append(age / SECOND)

    node.create_subscription(Detection3DArray, "hypotheses", note_delay, 100)
    print("| Clouds | Used | Median delay (ms) | 95th percentile (ms) | Memory (MB) |")
    print("| --- | --- | --- | --- | --- |")
    start = time.perf_counter()
    for number in range(count):
        run, view = divmod(number // FRAMES_A_VIEW, VIEWS_A_RUN)
        if number % (FRAMES_A_VIEW * VIEWS_A_RUN) == 0:
            (reload if number % FRAMES_A_RELOAD == 0 else reset).call_async(Trigger.Request())
        pose, cloud = runs[run % len(runs)][view]
        if rng.random() < BAD_SHARE:
            send_bad(camera, pose, cloud, int(rng.integers(4)))
        else:
            camera.send(pose, cloud)
        bench.spin(max(start + (number + 1) / RATE - time.perf_counter(), 1e-3))
        if (number + 1) % (count // PARTS) == 0:
            median, high = 1000 * np.percentile(delays or [np.inf], (50, 95))
            memory = process.memory_info().rss / 1e6
            row = f"| {number + 1} | {len(delays)} | {median:.0f} | {high:.0f} | {memory:.0f} |"
            print(row, flush=True)
            delays.clear()
    print(f"Sent at {count / (time.perf_counter() - start):.1f} Hz.")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--clouds", type=int, default=10_000)
    args = parser.parse_args()
    rng, meshes = np.random.default_rng(7), list(ycb_meshes(args.data).values())
    runs = [shots(mesh, VIEWS_A_RUN, rng) for mesh in meshes[:: len(meshes) // PARTS][:PARTS]]
    with running_recognizer(args.data, {}) as camera:
        soak(camera, runs, args.clouds)
        status, log = camera.bench.stop("recognizer"), camera.bench.logs()["recognizer"]
    print(f"Exit status on SIGINT: {status}. Warnings in the log: {log.count('[WARN]')}.")
    return status or "Traceback" in log


if __name__ == "__main__":
    sys.exit(main())
