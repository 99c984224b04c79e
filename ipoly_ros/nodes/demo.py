"""`make demo`: run the nodes as separate processes, and check their answer against the truth."""

from __future__ import annotations

import argparse
import os
import sys
from pathlib import Path

from vision_msgs.msg import Detection3D, Detection3DArray

from ipoly_ros.errors import IpolyError
from ipoly_ros.nodes.bench import Bench
from ipoly_ros.nodes.conversions import from_pose
from ipoly_ros.nodes.qos import LATCHED
from ipoly_ros.nodes.share import share_path
from ipoly_ros.recognition.metrics import STEREO, gap
from ipoly_ros.simulation.objects import demo_objects

TIMEOUT = 900.0
"""Long enough for a first run, which compiles the kernels."""


def check(detections: list[Detection3D], truths: list[Detection3D]) -> bool:
    """Print how each built-in object was detected, and return whether all are right."""
    answers = [detection.results[0] for detection in detections if len(detection.results) == 1]
    right = len(detections) == len(truths)
    for truth in (detection.results[0] for detection in truths):
        name = truth.hypothesis.class_id
        errors = [
            gap(demo_objects()[name], from_pose(answer.pose.pose), from_pose(truth.pose.pose))
            for answer in answers
            if answer.hypothesis.class_id == name
        ]
        found = f"gap {min(errors) * 1000:.2f} mm" if errors else "not recognised"
        print(f"{name}: {found}")
        right &= bool(errors) and min(errors) < STEREO.metres
    return right


def run(arm: str | None, seed: int, executables: Path | None) -> bool:
    """Run until `detections` is published, and return whether it is right."""
    files = [share_path("config", "sim.yaml")]
    os.environ.setdefault("RCUTILS_CONSOLE_OUTPUT_FORMAT", "[{severity}] {message}")
    with Bench(executables=executables) as bench:
        truth = bench.listen(Detection3DArray, "truth", LATCHED)
        detections = bench.listen(Detection3DArray, "detections", LATCHED)
        if arm:
            files.append(share_path("config", "arm_sim.yaml"))
            bench.start("arm", files, {"arm.urdf": arm})
        bench.start("rangefinder", files, {"seed": seed})
        mounting = {"arm.urdf": arm} if arm else {}
        bench.start("recognizer", files, {"pose_source": "topic", **mounting})
        bench.wait(lambda: truth and detections, TIMEOUT)
    return check(detections[0].detections, truth[0].detections)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arm", help="put the sensor on a simulated arm: ur5e, or a URDF file")
    parser.add_argument("--seed", type=int, default=0, help="seeds the poses and the noise")
    parser.add_argument("--executables", type=Path, help="a folder of nodes that colcon installed")
    args = parser.parse_args()
    try:
        right = run(args.arm, args.seed, args.executables)
    except IpolyError as error:
        print(f"The demo failed: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    print("The result is right." if right else "The result is WRONG.")
    return 0 if right else 1


if __name__ == "__main__":
    sys.exit(main())
