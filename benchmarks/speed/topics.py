"""From a published cloud to the received `next_view`, beside a bare rclpy echo of that cloud.

It needs rclpy, as in the environment of `make setup`. Run as a module, this is the echo node.
"""

from __future__ import annotations

import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from geometry_msgs.msg import PoseStamped
from rclpy.node import Node
from sensor_msgs.msg import PointCloud2
from vision_msgs.msg import Detection3DArray

from benchmarks.data import ycb_meshes
from benchmarks.timing import Row
from benchmarks.topic_camera import Shot, TopicCamera, running_recognizer, shots
from ipoly_ros.nodes.bench import Bench
from ipoly_ros.nodes.runner import run_node

OBJECTS = 12
VIEWS = 4
CAMERA_RATE = 30.0
ECHO = "a bare rclpy echo of the cloud"


def echo_node() -> Node:
    """Return a node that publishes every cloud that it gets."""
    node = Node("echo")
    back = node.create_publisher(PointCloud2, "echoed", 2)
    node.create_subscription(PointCloud2, "to_echo", lambda cloud: back.publish(cloud), 2)
    return node


def round_trip(bench: Bench, send: Callable[[], None], answers: list) -> float:
    """Return the seconds from sending to the first answer, once the nodes are idle."""
    bench.spin(0.05)
    answers.clear()
    start = time.perf_counter()
    send()
    bench.wait(lambda: answers, 30.0)
    return time.perf_counter() - start


def start_echo(bench: Bench) -> Callable[[PointCloud2], float]:
    """Start the echo node, and return what times a cloud's round trip to it."""
    namespace = f"__ns:={bench.node.get_namespace()}"
    command = [sys.executable, "-m", "benchmarks.speed.topics", "--ros-args", "-r", namespace]
    bench.processes["echo"] = subprocess.Popen(command)
    to_echo = bench.node.create_publisher(PointCloud2, "to_echo", 2)
    echoes = bench.listen(PointCloud2, "echoed", 2)
    bench.wait(lambda: to_echo.get_subscription_count() and bench.node.count_publishers("echoed"))
    bench.spin(0.5)
    return lambda cloud: round_trip(bench, partial(to_echo.publish, cloud), echoes)


def held_rate(camera: TopicCamera, runs: list[list[Shot]]) -> float:
    """Return the frames used a second, of a stream in which every tenth is from a new pose."""
    bench, used, seconds = camera.bench, 0, 0.0
    answers = bench.listen(Detection3DArray, "hypotheses")
    for run in runs:
        bench.call("recognizer/reset")
        bench.spin(0.2)
        answers.clear()
        start = time.perf_counter()
        for number in range(10 * len(run)):
            camera.send(*run[number // 10])
            bench.spin(max(start + (number + 1) / CAMERA_RATE - time.perf_counter(), 1e-3))
        seconds += time.perf_counter() - start
        bench.spin(0.1)
        used += len(answers)
    return used / seconds


def measure(data: Path) -> Iterator[Row]:
    """Time new views of objects in free space and on a table. No run may end, so each answers."""
    rng, meshes = np.random.default_rng(8), list(ycb_meshes(data).values())
    with running_recognizer(data, {"stop.variance": 0.0}) as camera:
        bench = camera.bench
        echo, answers = start_echo(bench), bench.listen(PoseStamped, "next_view")
        for scene, table in (("a lone object", False), ("an object on a table", True)):
            chosen = rng.choice(len(meshes), OBJECTS, replace=False)
            runs = [shots(meshes[index], VIEWS, rng, table) for index in chosen]
            ours, peer = [], []
            for run in runs:
                bench.call("recognizer/reset")
                for pose, cloud in run:
                    peer.append(echo(cloud))
                    ours.append(round_trip(bench, partial(camera.send, pose, cloud), answers))
            rate = held_rate(camera, runs[:4])
            note = f"holds {rate:.1f} Hz of a {CAMERA_RATE:.0f} Hz stream"
            work = f"Cloud published to next_view received, {len(meshes)} objects, {scene}"
            yield Row(work, ours, ECHO, peer, note)


if __name__ == "__main__":
    sys.exit(run_node(echo_node))
