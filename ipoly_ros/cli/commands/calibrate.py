"""Find the error of the camera's mount from a recording of enrolled parts that lie still.

Record 10 to 20 views. Turn the camera about all three of its axes, and vary its distance. The
camera is truly at its stated pose times the printed correction.
"""

from __future__ import annotations

import argparse
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from ipoly_ros.cli.options import add_settings_options, load_settings
from ipoly_ros.cli.output import print_record, table_lines
from ipoly_ros.cli.shots import (
    add_input_options,
    for_each_shot,
    frame_of_shot,
    read_options,
    views_of,
)
from ipoly_ros.geometry.poses import to_quaternion
from ipoly_ros.geometry.view import View
from ipoly_ros.io.library.store import LibraryStore
from ipoly_ros.io.reading import naming
from ipoly_ros.io.shots import Shot
from ipoly_ros.recognition.calibration import Survey


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("library", type=Path, metavar="LIBRARY")
    parser.add_argument("bag", type=Path, metavar="BAG", help="or a BOP scene with camera poses")
    add_settings_options(parser)
    add_input_options(parser)


def run(args: argparse.Namespace) -> int:
    library, settings = LibraryStore(args.library).load(), load_settings(args)
    survey = Survey(library, settings.recognition)

    def add(_: Path, shot: Shot) -> None:
        def views() -> Iterable[View]:
            return views_of(replace(shot, whole=False), settings.perception, library).values()

        survey.add(frame_of_shot(shot).T_world_sensor, views)

    status = for_each_shot([args.bag], read_options(args, posed=True), add)
    if status and not survey.stops:
        return status
    with naming(args.bag):
        mount = survey.mount()
    pose = mount.T_stated_true
    record = {"source": str(args.bag), "views": mount.views, "correction": pose}
    record |= {"translation": pose[:3, 3], "quaternion": to_quaternion(pose)}
    rows = [
        ("translation (m)", " ".join(f"{value:.5f}" for value in pose[:3, 3])),
        ("quaternion (xyzw)", " ".join(f"{value:.6f}" for value in to_quaternion(pose))),
    ]
    lines = [mount.describe(), *table_lines(rows)]
    print_record(record | {"covariance": mount.covariance}, args.json, lines)
    return status
