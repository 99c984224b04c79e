"""Find the error of the camera's mount from a recording of enrolled parts that lie still.

Record 10 to 20 views. Turn the camera about all three of its axes, and vary its distance. The
camera is truly at its stated pose times the printed correction.
"""

from __future__ import annotations

import argparse
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ipoly_ros.cli.options import add_settings_options, load_settings
from ipoly_ros.cli.output import print_record, table_lines
from ipoly_ros.cli.shots import (
    add_input_options,
    for_each_shot,
    frame_of_shot,
    read_options,
    views_of,
)
from ipoly_ros.errors import InputError
from ipoly_ros.geometry.poses import invert, make_pose, to_quaternion
from ipoly_ros.geometry.twists import adjoints, to_twists
from ipoly_ros.io.library.store import LibraryStore
from ipoly_ros.io.shots import Shot
from ipoly_ros.loop import Settings
from ipoly_ros.recognition.belief import Belief
from ipoly_ros.recognition.hand_eye import LEVER, Mount, estimate_mount
from ipoly_ros.recognition.hand_eye_targets import OwnFit, Target
from ipoly_ros.recognition.models.library import Library
from ipoly_ros.recognition.models.model import Model
from ipoly_ros.recognition.result import Result

POSE_ERROR, MOUNT_ERROR = 0.002, 0.05
"""What is assumed (m) of one view's pose, and of the mount: so little that the views decide."""

OPEN_SHIFT = 0.005
"""A mount that is less sure than this (m, or its angle over `LEVER`) is no calibration."""

NEW_VIEW, STILL = 0.02, 0.0003
"""How far the camera moves (m, or its angle times `LEVER`) for a new view, and while still."""

FEWEST_VIEWS, MOST_VIEWS = 3, 100


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("library", type=Path, metavar="LIBRARY")
    parser.add_argument("bag", type=Path, metavar="BAG", help="or a BOP scene with camera poses")
    add_settings_options(parser)
    add_input_options(parser)


def run(args: argparse.Namespace) -> int:
    survey = _Survey(LibraryStore(args.library).load(), load_settings(args))
    status = for_each_shot([args.bag], read_options(args, posed=True), survey.add)
    if status and not survey.stops:
        return status
    try:
        mount = survey.mount()
    except InputError as error:
        raise InputError(f"{args.bag}: {error}") from error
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


@dataclass(frozen=True, eq=False)
class _Stop:
    """One place of the camera, and the result and the fit of each part that it saw there."""

    pose: np.ndarray
    is_still: bool
    seen: list[tuple[Result, OwnFit]]


class _Survey:
    """Recognises each view by itself, so that a large error of the mount hides nothing."""

    def __init__(self, library: Library, settings: Settings) -> None:
        self.library, self.settings = library, settings
        self.stops: list[_Stop] = []
        self._last: np.ndarray | None = None

    def add(self, _: Path, shot: Shot) -> None:
        """Take a frame from a new place, or one that is still where the one before was not."""
        pose = frame_of_shot(shot).T_world_sensor
        is_still, self._last = self._last is not None and _apart(self._last, pose) < STILL, pose
        near = [stop for stop in self.stops if _apart(stop.pose, pose) < NEW_VIEW]
        if not near or (is_still and not any(stop.is_still for stop in near)):
            stop = _Stop(pose, is_still, self._recognise(replace(shot, whole=False), pose))
            self.stops = [*(each for each in self.stops if each not in near), stop]

    def mount(self) -> Mount:
        """A moving camera's frames may lag its poses, so they are used only for want of others."""
        stops = [stop for stop in self.stops if stop.seen]
        still = [stop for stop in stops if stop.is_still]
        stops = still if len(still) >= 2 * FEWEST_VIEWS else stops
        targets = self._targets(stops[:: len(stops) // (MOST_VIEWS + 1) + 1])
        if (most := max((len(each.fits) for each in targets), default=0)) < FEWEST_VIEWS:
            raise InputError(
                f"calibration needs one part recognised from {FEWEST_VIEWS} camera poses or more; "
                f"there are {len(self.stops)} poses, and the best part was seen from {most}"
            )
        mount, _ = estimate_mount(targets, POSE_ERROR, np.array([MOUNT_ERROR / POSE_ERROR]))
        shift, turn = mount.deviations
        if max(shift, turn * LEVER) > OPEN_SHIFT:
            raise InputError(
                f"its {mount.views} views leave the mount open by {1000 * shift:.0f} mm and "
                f"{np.degrees(turn):.1f} degrees; turn the camera farther, about all three axes"
            )
        return mount

    def _recognise(self, shot: Shot, pose: np.ndarray) -> list[tuple[Result, OwnFit]]:
        seen, exact = [], replace(self.settings.recognition, pose_error=0.0)
        for view in views_of(shot, self.settings.perception, self.library).values():
            try:
                result = Belief(self.library, exact).update(view)
            except InputError:
                continue
            if result.label and result.covariance is not None:
                (turn,) = adjoints(make_pose(pose[:3, :3].T)[None])
                fit = OwnFit(
                    pose,
                    invert(pose) @ result.candidates[0].pose,
                    turn @ result.covariance @ turn.T,
                )
                seen.append((result, fit))
        return seen

    def _targets(self, stops: list[_Stop]) -> list[Target]:
        """Give each fit to the nearest part of its label. Only a `recognized` one founds a part."""
        targets: list[Target] = []
        seen = [each for stop in stops for each in stop.seen]
        for result, fit in sorted(seen, key=lambda each: each[0].state != "recognized"):
            model, pose = self.library[result.candidates[0].label], result.candidates[0].pose
            distances = [_distance(each, model, fit) for each in targets]
            if min(distances, default=np.inf) < model.size / 2 + MOUNT_ERROR:
                nearest = targets.pop(int(np.argmin(distances)))
                targets.append(nearest._replace(fits=[*nearest.fits, fit]))
            elif result.state == "recognized":
                targets.append(Target(model, pose, [fit]))
        return [target for target in targets if len(target.fits) > 1]


def _distance(target: Target, model: Model, fit: OwnFit) -> float:
    """Return how far a fit puts a part from a target, which takes only one fit from each view."""
    if target.model is not model or any(
        f.T_world_sensor is fit.T_world_sensor for f in target.fits
    ):
        return np.inf
    moved = (fit.T_world_sensor @ fit.T_sensor_model - target.T_world_model) @ (*model.centre, 1)
    return float(np.linalg.norm(moved))


def _apart(first: np.ndarray, second: np.ndarray) -> float:
    twist = to_twists(invert(first) @ second)
    return float(max(np.linalg.norm(twist[:3]), LEVER * np.linalg.norm(twist[3:])))
