"""`make demo`: run the nodes as separate processes, and check their answer against the truth."""

from __future__ import annotations

import argparse
import os
import sys
from pathlib import Path

import numpy as np
import yaml
from vision_msgs.msg import Detection3D, Detection3DArray

from ipoly_ros.errors import IpolyError
from ipoly_ros.nodes.bench import Bench
from ipoly_ros.nodes.conversions import from_pose
from ipoly_ros.nodes.qos import LATCHED
from ipoly_ros.nodes.recognizer.detections import UNKNOWN
from ipoly_ros.nodes.share import share_path
from ipoly_ros.recognition.metrics import SCANNER, STEREO, Criterion, gap
from ipoly_ros.simulation.objects import demo_objects

TIMEOUT = 900.0


def check(
    detections: list[Detection3D],
    truths: list[Detection3D],
    criterion: Criterion = STEREO,
    least: int | None = None,
) -> bool:
    """Print each recognised object's gap, and return whether all are right, and enough.

    In a pile, `least` are enough. Otherwise every object must be recognised, and no other seen.
    """
    unclaimed, right = list(truths), True
    recognised = [each for each in detections if len(each.results) == 1 and _name(each) != UNKNOWN]
    for detection in recognised:
        name, centre = _name(detection), _centre(detection)
        namesakes = [truth for truth in unclaimed if _name(truth) == name]
        if not namesakes:
            print(f"{name}: not in the scene")
            return False
        truth = min(namesakes, key=lambda each: float(np.linalg.norm(_centre(each) - centre)))
        unclaimed = [each for each in unclaimed if each is not truth]
        mesh = demo_objects()[name]
        pose, true_pose = (from_pose(each.results[0].pose.pose) for each in (detection, truth))
        error = gap(mesh, pose, true_pose)
        print(f"{name}: gap {error * 1000:.2f} mm")
        right &= error < criterion.limit(mesh)
    print(f"Recognised {len(recognised)} of {len(truths)}.")
    if least is None:
        return right and len(recognised) == len(detections) == len(truths)
    return right and len(recognised) >= least


def _name(detection: Detection3D) -> str:
    return detection.results[0].hypothesis.class_id


def _centre(detection: Detection3D) -> np.ndarray:
    return from_pose(detection.bbox.center)[:3, 3]


def run(arm: str | None, scene: str | None, seed: int, executables: Path | None) -> bool:
    """Run until `detections` is published, and return whether it is right."""
    presets = ["sim", *(["arm_sim"] if arm else []), *([scene] if scene else [])]
    files = [share_path("config", f"{preset}.yaml") for preset in presets]
    os.environ.setdefault("RCUTILS_CONSOLE_OUTPUT_FORMAT", "[{severity}] {message}")
    with Bench(executables=executables) as bench:
        truth = bench.listen(Detection3DArray, "truth", LATCHED)
        detections = bench.listen(Detection3DArray, "detections", LATCHED)
        mounting = {"arm.urdf": arm} if arm else {}
        if arm:
            bench.start("arm", files, mounting)
        bench.start("rangefinder", files, {"seed": seed})
        bench.start("recognizer", files, {"pose_source": "topic", **mounting})
        bench.wait(lambda: truth and detections, TIMEOUT)
    found, true = detections[0].detections, truth[0].detections
    if scene is None:
        return check(found, true)
    wanted = yaml.safe_load(files[-1].read_text())["/**/recognizer"]["ros__parameters"]["stop"]
    return check(found, true, SCANNER, wanted["parts"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arm", help="put the sensor on a simulated arm: ur5e, or a URDF file")
    parser.add_argument("--scene", choices=["bin"], help="a pile of parts, not separate objects")
    parser.add_argument("--seed", type=int, default=0, help="seeds the poses and the noise")
    parser.add_argument("--executables", type=Path, help="a folder of nodes that colcon installed")
    args = parser.parse_args()
    try:
        right = run(args.arm, args.scene, args.seed, args.executables)
    except IpolyError as error:
        print(f"The demo failed: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    print("The result is right." if right else "The result is WRONG.")
    return 0 if right else 1


if __name__ == "__main__":
    sys.exit(main())
