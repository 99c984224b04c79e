"""From the command line's inputs to views of objects, for the commands that take sensor data."""

from __future__ import annotations

import argparse
import dataclasses
import math
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ipoly_ros.cli.options import add_units_option
from ipoly_ros.cli.output import for_each
from ipoly_ros.errors import InputError
from ipoly_ros.geometry.camera import DepthImage
from ipoly_ros.geometry.view import Frame, View
from ipoly_ros.io.calibration import LENSES
from ipoly_ros.io.inputs import open_input
from ipoly_ros.io.kinds import kind_of_input, kinds_of
from ipoly_ros.io.reading import naming
from ipoly_ros.io.shots import ReadOptions, Shot
from ipoly_ros.perception.extract import PerceptionSettings, extract_views

if TYPE_CHECKING:
    from ipoly_ros.recognition.models.library import Library

MINOR_SHARE = 0.25
"""Beside one object, anything with fewer than this share of its points is passed over."""


def add_input_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that fill a `ReadOptions`."""
    add_units_option(parser)
    clouds = parser.add_argument_group("clouds")
    clouds.add_argument(
        "--viewpoint",
        type=_finite,
        nargs=3,
        metavar=("X", "Y", "Z"),
        help="where the sensor stood (default: the file's VIEWPOINT, or the origin)",
    )
    images = parser.add_argument_group("depth images")
    images.add_argument("--camera", metavar="FX,FY,CX,CY|FILE", help="intrinsics, or a calibration")
    images.add_argument(
        "--lens", choices=LENSES, help="what the image is (default: as a bag's topic is named)"
    )
    images.add_argument(
        "--depth-scale", type=_positive, metavar="M", help="metres in a step (default: 0.001)"
    )
    images.add_argument("--mask", metavar="FILE", help="an image that is black beside the object")
    bags = parser.add_argument_group("bags")
    bags.add_argument("--topic", help="the clouds or depth images, if there are several")
    bags.add_argument("--fixed-frame", metavar="FRAME", help="of poses (default: the root of TF)")
    bags.add_argument(
        "--sensor-frame", metavar="FRAME", help="the optical frame, if the headers name another"
    )


def read_options(args: argparse.Namespace, posed: bool) -> ReadOptions:
    """Return the options of `add_input_options`."""
    names = {field.name for field in dataclasses.fields(ReadOptions)}
    return ReadOptions(posed, **{name: each for name, each in vars(args).items() if name in names})


def for_each_shot(
    paths: Sequence[Path],
    options: ReadOptions,
    work: Callable[[Path, Shot], None],
    kinds: set[str] | None = None,
) -> int:
    """Do `work` on every shot of the inputs, going on past bad ones. Return the exit status.

    `kinds` are those of all the command's inputs, if these are only some of them.
    """
    batch = kinds or kinds_of(paths)

    def take_input(path: Path) -> int:
        def take(read: Callable[[], Shot]) -> None:
            shot = read()
            with naming(f"{path}, frame {shot.fields['frame']}" if shot.fields else path):
                work(path, shot)

        series = open_input(path, options.among(kind_of_input(path), batch))
        return for_each(series.readers, take, path.name, series.count)

    return for_each(paths, take_input, "inputs")


def frame_of_shot(shot: Shot) -> Frame:
    """Return a shot's frame, refusing a contour."""
    if not isinstance(shot.data, Frame):
        raise InputError("is a 2D contour, which cannot be one of several views")
    return shot.data


def views_of(
    shot: Shot, settings: PerceptionSettings, library: Library | None = None
) -> dict[int | None, View]:
    """Return a view of each object: by its mask's number, or else the largest first."""
    frame = frame_of_shot(shot)
    if not isinstance(frame.data, DepthImage) and shot.whole:
        return {None: View(frame.data, frame.T_world_sensor)}
    if isinstance(frame.data, DepthImage) and shot.masks is not None:
        view = partial(View.from_depth, frame.data, pose=frame.T_world_sensor)
        return {number: view(mask) for number, mask in shot.masks.items()}
    views = extract_views(frame, settings, library)
    if shot.lone and len(views) > 1 and views[0].support is None:
        points = np.concatenate([view.points for view in views])
        if np.ptp(points, axis=0).max() <= max(
            [settings.max_size, *(m.size for m in library or ())]
        ):
            views = [dataclasses.replace(views[0], points=points)]
    return dict(enumerate(views))


def views_to_fuse(
    shot: Shot, settings: PerceptionSettings, library: Library | None = None
) -> dict[int | None, View]:
    """Return cleaned views whose keys hold from shot to shot. With no masks, that is one object."""
    if shot.masks is not None:
        frames = {
            key: dataclasses.replace(frame_of_shot(shot), mask=mask)
            for key, mask in shot.masks.items()
        }
        return {
            key: view for key, frame in frames.items() for view in extract_views(frame, settings)
        }
    views = sorted(views_of(shot, settings, library).values(), key=lambda view: -len(view.points))
    if len(views) > 1 and len(views[1].points) > MINOR_SHARE * len(views[0].points):
        raise InputError(
            f"shows {len(views)} objects, not one; use `recognize --fuse --segment`, or crop with "
            "--set perception.region_min=[X,Y,Z] --set perception.region_max=[X,Y,Z]"
        )
    return {None: views[0]} if views else {}


def _finite(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise argparse.ArgumentTypeError(f"{text} is not a finite number")
    return value


def _positive(text: str) -> float:
    if not 1e-9 <= (value := float(text)) <= 1e3:
        raise argparse.ArgumentTypeError(f"{text} is not between 1e-9 and 1000")
    return value
