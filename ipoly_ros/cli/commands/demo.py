"""Run the whole loop on the built-in objects, and save a picture of the run.

One of them lies on a table, and a simulated depth camera goes wherever the planner sends it.
The exit status is 0 only if the object and its pose come out right. With --scene bin there is
a pile of them, and each pick must be right and free to lift.
"""

from __future__ import annotations

import argparse
from collections.abc import Generator
from pathlib import Path

import numpy as np

from ipoly_ros.cli.options import check_output
from ipoly_ros.cli.output import describe_result, print_note
from ipoly_ros.cli.picture import Snapshot, draw_run
from ipoly_ros.cli.simulating import add_run_options, play, play_bin, run_settings, usual_sensor
from ipoly_ros.errors import SettingsError
from ipoly_ros.geometry.view import Frame
from ipoly_ros.io.images import write_png
from ipoly_ros.io.pictures.results import draw_results
from ipoly_ros.loop import Loop, Status
from ipoly_ros.simulation.objects import demo_objects
from ipoly_ros.simulation.picking import Picking
from ipoly_ros.simulation.pile import Pile
from ipoly_ros.simulation.run import Trial
from ipoly_ros.simulation.stage import demo_library


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run_options(parser)
    parser.set_defaults(seed=1)  # A mouse whose thumb rest faces away from the first view.
    parser.add_argument(
        "--object", choices=list(demo_objects()), help="(default: by the seed; in a bin, bracket)"
    )
    parser.add_argument(
        "--picture",
        type=Path,
        metavar="PNG",
        help="where to save it (default: ipoly-demo.png, numbered if that exists)",
    )


def run(args: argparse.Namespace) -> int:
    check_output(args.picture, (".png",))
    settings = run_settings(args)
    if settings.planning.sensor == "probe":
        raise SettingsError("the demo uses a camera; `ipoly simulate --probe` runs the probe")
    print_note(f"Enrolling {len(demo_objects())} built-in objects.")
    loop, path = Loop(demo_library(), settings), args.picture or _unused_path()
    steps = (_pile if args.scene == "bin" else _lone_object)(args, loop, path)
    while True:
        try:
            next(steps)
        except StopIteration as end:
            return 0 if end.value else 1


def _lone_object(args: argparse.Namespace, loop: Loop, path: Path) -> Generator[Frame, None, bool]:
    meshes, rng = demo_objects(), np.random.default_rng(args.seed)
    name = args.object or list(meshes)[(args.seed + 2) % len(meshes)]
    sensor = usual_sensor(args).updated({"table": True})
    trial = Trial.draw(meshes[name], rng, sensor, loop.settings.planning, True)
    snapshots: list[Snapshot] = []

    def watch(_: Frame, status: Status) -> None:
        for track in status.tracks[:1]:
            snapshots.append(Snapshot.of(status, track))
            error = f"coefficients known to {1000 * track.variance**0.5:.1f} mm"
            print_note(f"view {status.views}: {describe_result(track.result)}; {error}")

    right = yield from play(loop, trial, name, args.json, watch, source="demo")
    if snapshots:
        draw_run(snapshots, loop.library, path)
        print_note(f"Saved a picture of the run as {path}.")
    return right


def _pile(args: argparse.Namespace, loop: Loop, path: Path) -> Generator[Frame, None, bool]:
    name, rng = args.object or "bracket", np.random.default_rng(args.seed)
    pile = Pile.drop({name: demo_objects()[name]}, args.parts, rng)
    picking = Picking(loop, pile, usual_sensor(args), rng)

    def watch(frame: Frame, status: Status) -> None:
        results = [track.result for track in status.tracks]
        sure = sum(result.state == "recognized" for result in results)
        print_note(f"view {picking.views}: {sure} of {len(picking.pile.parts)} parts recognized")
        if len(picking.pile.parts) == args.parts and status.done:
            write_png(path, draw_results(frame, results, loop.library))
            print_note(f"Saved a picture of the bin before the first pick as {path}.")

    return (yield from play_bin(picking, args.picks, args.json, watch, source="demo"))


def _unused_path() -> Path:
    path, number = Path("ipoly-demo.png"), 1
    while path.exists() or path.is_symlink():
        number += 1
        path = Path(f"ipoly-demo-{number}.png")
    return path
