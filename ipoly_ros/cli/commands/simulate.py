"""Run the active loop on each mesh at a random pose, with a simulated sensor. One result a trial.

A mesh's true label is its file's stem. With --scene bin, a trial is a pile of all the meshes, and
each pick from it gets a result.
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ipoly_ros.cli.options import add_units_option
from ipoly_ros.cli.output import progress
from ipoly_ros.cli.simulating import add_run_options, play, play_bin, run_settings, usual_sensor
from ipoly_ros.errors import InputError, SettingsError
from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.geometry.view import Frame
from ipoly_ros.loop import Loop, Settings
from ipoly_ros.planning.settings import PlanningSettings
from ipoly_ros.simulation.picking import Picking
from ipoly_ros.simulation.pile import Pile
from ipoly_ros.simulation.rangefinder import NOISE_RANGE, RangefinderSettings
from ipoly_ros.simulation.run import Trial

MOST_TRIALS = 100_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("library", type=Path, metavar="LIBRARY")
    parser.add_argument("meshes", type=Path, nargs="+", metavar="MESH")
    add_run_options(parser)
    parser.add_argument("--trials", type=int, default=1, metavar="N", help="runs for each mesh")
    parser.add_argument("--table", action="store_true", help="rest the object on a table")
    parser.add_argument("--probe", action="store_true", help="use a touch probe, not a camera")
    parser.add_argument(
        "--noise", type=float, metavar="M", help="depth noise at 0.5 m (default: by --kind)"
    )
    parser.add_argument("--field-of-view", type=float, metavar="RAD", help="horizontal")
    parser.add_argument("--hand-eye-error", type=float, metavar="M", help="(default: 0)")
    parser.add_argument("--hand-eye-angle", type=float, metavar="RAD", help="(default: 0)")
    parser.add_argument(
        "--distance", type=float, metavar="M", help="scale the camera to work from this far"
    )
    parser.add_argument("--record", type=Path, metavar="BAG", help="write the frames to a new bag")
    add_units_option(parser)


def run(args: argparse.Namespace) -> int:
    from ipoly_ros.io.library.store import LibraryStore

    if not 1 <= args.trials <= MOST_TRIALS:
        raise SettingsError(f"--trials must be between 1 and {MOST_TRIALS}, not {args.trials}")
    if args.probe:
        args.set.append("planning.sensor=probe")
    settings, sensor = run_settings(args), _sensor_settings(args)
    if args.distance:
        settings = _scaled(settings, args.distance)
    if args.table and settings.planning.sensor == "probe":
        settings = settings.updated({"perception.support": "level"})
    library = LibraryStore(args.library).load()
    meshes = {path: _read(path, args.units) for path in args.meshes}

    def lone_objects() -> Iterator[Frame]:
        trials = [(path, number) for path in meshes for number in range(args.trials)]
        for index, (path, number) in enumerate(progress(trials, "trials")):
            seed = (settings.planning.seed + 7919 * index) % 2**31
            fitted = settings.updated({"planning.seed": seed})
            rng = np.random.default_rng([args.seed, index])
            trial = Trial.draw(meshes[path], rng, sensor, fitted.planning)
            loop = Loop(library, fitted)
            yield from play(loop, trial, path.stem, args.json, source=str(path), trial=number)

    def bins() -> Iterator[Frame]:
        for number in progress(range(args.trials), "bins"):
            rng = np.random.default_rng([args.seed, number])
            pile = Pile.drop({path.stem: mesh for path, mesh in meshes.items()}, args.parts, rng)
            picking = Picking(Loop(library, settings), pile, sensor, rng, args.distance)
            yield from play_bin(picking, args.picks, args.json, source="bin", trial=number)

    frames = bins if args.scene == "bin" else lone_objects
    if args.record:
        from ipoly_ros.io.recordings.bags import write_bag

        write_bag(args.record, frames())
    else:
        for _ in frames():
            pass
    return 0


def _sensor_settings(args: argparse.Namespace) -> RangefinderSettings:
    if args.distance is not None and not 0.005 <= args.distance <= 15:
        raise SettingsError(f"--distance must be between 0.005 and 15, not {args.distance}")
    names = ("noise", "field_of_view", "hand_eye_error", "hand_eye_angle")
    given = {name: getattr(args, name) for name in names if getattr(args, name) is not None}
    return usual_sensor(args, args.distance).updated(
        given | ({"table": True} if args.table else {})
    )


def _read(path: Path, units: str | None) -> Mesh:
    from ipoly_ros.io.geometry_files import read_mesh

    mesh = read_mesh(path, units)
    if not len(mesh.triangles):
        raise InputError(f"{path}: has no triangles, and a cloud of points cannot be simulated")
    return mesh


def _scaled(settings: Settings, distance: float) -> Settings:
    """Scale the ranges that the user has not set, as the camera is scaled."""
    usual, scale = PlanningSettings(), distance / NOISE_RANGE
    lengths = {
        "standoff": distance,
        "min_range": scale * usual.min_range,
        "max_range": scale * usual.max_range,
    }
    unset = [name for name in lengths if getattr(settings.planning, name) == getattr(usual, name)]
    return settings.updated({f"planning.{name}": lengths[name] for name in unset})
