"""Run the active loop on each mesh at a random pose, with a simulated sensor. One result a trial.

A mesh's true label is its file's stem.
"""

from __future__ import annotations

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from ipoly_ros.cli.options import add_settings_options, add_units_option, load_settings
from ipoly_ros.cli.output import print_line, print_result, progress
from ipoly_ros.errors import InputError, SettingsError
from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.geometry.view import Frame
from ipoly_ros.loop import Loop, Settings, Status
from ipoly_ros.planning.settings import PLANNERS, STOP_RULES
from ipoly_ros.recognition.metrics import STEREO, gap
from ipoly_ros.recognition.result import Result
from ipoly_ros.simulation.rangefinder import RangefinderSettings
from ipoly_ros.simulation.run import Trial, explore

MOST_TRIALS = 100_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("library", type=Path, metavar="LIBRARY")
    parser.add_argument("meshes", type=Path, nargs="+", metavar="MESH")
    add_run_options(parser)
    parser.add_argument("--trials", type=int, default=1, metavar="N", help="runs for each mesh")
    parser.add_argument("--table", action="store_true", help="rest the object on a table")
    parser.add_argument("--probe", action="store_true", help="use a touch probe, not a camera")
    parser.add_argument("--noise", type=float, metavar="M", help="depth noise (default: 0.001)")
    parser.add_argument("--field-of-view", type=float, metavar="RAD", help="horizontal")
    parser.add_argument("--hand-eye-error", type=float, metavar="M", help="(default: 0)")
    parser.add_argument("--record", type=Path, metavar="BAG", help="write the frames to a new bag")
    add_units_option(parser)


def add_run_options(parser: argparse.ArgumentParser) -> None:
    """Add the options of any simulated run, which `run_settings` reads."""
    parser.add_argument("--planner", choices=PLANNERS, help="(default: auto)")
    parser.add_argument("--stop", choices=STOP_RULES, help="the stop rule (default: both)")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="of poses and noise")
    add_settings_options(parser)


def run_settings(args: argparse.Namespace) -> Settings:
    """Return the loop's settings for a simulated run."""
    chosen = {"planning.planner": args.planner, "stop.rule": args.stop, "planning.seed": args.seed}
    return load_settings(args, chosen)


def run(args: argparse.Namespace) -> int:
    from ipoly_ros.io.library.store import LibraryStore

    if not 1 <= args.trials <= MOST_TRIALS:
        raise SettingsError(f"--trials must be between 1 and {MOST_TRIALS}, not {args.trials}")
    settings, sensor = run_settings(args), _sensor_settings(args)
    if args.probe:
        settings = settings.updated({"planning.sensor": "probe"})
    if args.table and settings.planning.sensor == "probe":
        settings = settings.updated({"perception.support": "level"})
    library = LibraryStore(args.library).load()
    meshes = {path: _read(path, args.units) for path in args.meshes}

    def frames() -> Iterator[Frame]:
        trials = [(path, number) for path in meshes for number in range(args.trials)]
        for index, (path, number) in enumerate(progress(trials, "trials")):
            fitted = _for_trial(settings, meshes[path], index)
            rng = np.random.default_rng([args.seed, index])
            trial = Trial.draw(meshes[path], rng, sensor, fitted.planning)
            fields = {"source": str(path), "trial": number, "truth": path.stem}
            yield from play(Loop(library, fitted), trial, args.json, fields)

    if args.record:
        from ipoly_ros.io.recordings.bags import write_bag

        write_bag(args.record, frames())
    else:
        for _ in frames():
            pass
    return 0


def play(
    loop: Loop,
    trial: Trial,
    as_json: bool,
    fields: dict[str, object],
    watch: Callable[[Status], None] = lambda _: None,
) -> Iterator[Frame]:
    """Yield a trial's frames as they are taken, and then print its result."""
    seconds = 0.0
    for frame, status in explore(loop, trial.sensor, trial.start):
        seconds += loop.seconds
        watch(status)
        yield frame
    status = loop.status
    result = (
        status.tracks[0].result if status.tracks else Result("unknown", unknown_probability=1.0)
    )
    apart = (
        gap(trial.mesh, result.candidates[0].pose, trial.T_world_model)
        if result.label == fields["truth"]
        else None
    )
    print_result(
        result,
        as_json,
        **fields,
        true_pose=trial.T_world_model,
        views=status.views,
        travel=status.travel,
        reason=status.reason or "nothing left to see",
        doubt=result.reason,
        gap=apart,
        right=apart is not None and apart < STEREO.metres,
        variance=status.tracks[0].variance if status.tracks else None,
        seconds=seconds,
    )
    if not as_json:
        ending = status.reason or "no object in sight"
        summary = f"{ending} after {status.views} views and {status.travel:.2f} m"
        print_line(f"  {summary}; the truth is {fields['truth']}")


def _sensor_settings(args: argparse.Namespace) -> RangefinderSettings:
    names = ("table", "noise", "field_of_view", "hand_eye_error")
    given = {name: getattr(args, name) for name in names if getattr(args, name) is not None}
    return RangefinderSettings().updated(given)


def _read(path: Path, units: str | None) -> Mesh:
    from ipoly_ros.io.geometry_files import read_mesh

    mesh = read_mesh(path, units)
    if not len(mesh.triangles):
        raise InputError(f"{path}: has no triangles, and a cloud of points cannot be simulated")
    return mesh


def _for_trial(settings: Settings, mesh: Mesh, index: int) -> Settings:
    """Give each trial its own random views, and stand back from a large object unless told."""
    planning, size = settings.planning, float(np.linalg.norm(mesh.extent))
    changes: dict[str, float] = {"planning.seed": (planning.seed + 7919 * index) % 2**31}
    if not planning.standoff and size > planning.usual_standoff:
        changes["planning.standoff"] = min(size, 0.7 * planning.max_range)
    return settings.updated(changes)
