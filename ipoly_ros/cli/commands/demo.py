"""Run the whole loop on the built-in objects, and save a picture of the run.

One of them lies on a table, and a simulated depth camera goes wherever the planner sends it.
The exit status is 0 only if the object and its pose come out right.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np

from ipoly_ros.cli.commands.simulate import add_run_options, play, run_settings
from ipoly_ros.cli.options import check_output
from ipoly_ros.cli.output import describe_result, print_note
from ipoly_ros.cli.picture import Snapshot, draw_run
from ipoly_ros.errors import SettingsError
from ipoly_ros.loop import Loop, Status
from ipoly_ros.recognition.metrics import STEREO
from ipoly_ros.simulation.objects import demo_objects
from ipoly_ros.simulation.rangefinder import RangefinderSettings
from ipoly_ros.simulation.run import Trial
from ipoly_ros.simulation.stage import demo_library


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run_options(parser)
    parser.set_defaults(seed=1)  # A mouse whose thumb rest faces away from the first view.
    parser.add_argument("--object", choices=list(demo_objects()), help="(default: by the seed)")
    parser.add_argument(
        "--picture",
        type=Path,
        metavar="PNG",
        help="where to save it (default: ipoly-demo.png, numbered if that exists)",
    )


def run(args: argparse.Namespace) -> int:
    check_output(args.picture, (".png",))
    settings, meshes = run_settings(args), demo_objects()
    if settings.planning.sensor != "camera":
        raise SettingsError("the demo uses a camera; `ipoly simulate --probe` runs the probe")
    name = args.object or list(meshes)[(args.seed + 2) % len(meshes)]
    print_note(f"Enrolling {len(meshes)} built-in objects.")
    loop, rng = Loop(demo_library(), settings), np.random.default_rng(args.seed)
    trial = Trial.draw(meshes[name], rng, RangefinderSettings(table=True), settings.planning, True)
    snapshots: list[Snapshot] = []

    def watch(status: Status) -> None:
        for track in status.tracks[:1]:
            snapshots.append(Snapshot.of(status, track))
            error = f"coefficients known to {1000 * track.variance**0.5:.1f} mm"
            print_note(f"view {status.views}: {describe_result(track.result)}; {error}")

    for _ in play(loop, trial, args.json, {"source": "demo", "truth": name}, watch):
        pass
    if not snapshots:
        return 1
    path = args.picture or _unused_path()
    draw_run(snapshots, loop.library, path)
    print_note(f"Saved a picture of the run as {path}.")
    result = snapshots[-1].result
    if result.state != "recognized" or result.label != name:
        return 1
    return 0 if STEREO.holds(trial.mesh, result.candidates[0].pose, trial.T_world_model) else 1


def _unused_path() -> Path:
    path, number = Path("ipoly-demo.png"), 1
    while path.exists() or path.is_symlink():
        number += 1
        path = Path(f"ipoly-demo-{number}.png")
    return path
