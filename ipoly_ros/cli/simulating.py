"""Simulated runs and their reports, for `demo` and `simulate`."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Generator

from ipoly_ros.cli.options import add_settings_options, load_settings
from ipoly_ros.cli.output import print_line, print_result
from ipoly_ros.errors import SettingsError
from ipoly_ros.geometry.view import Frame
from ipoly_ros.loop import Loop, Settings, Status
from ipoly_ros.planning.settings import PLANNERS, STOP_RULES
from ipoly_ros.recognition.result import Result
from ipoly_ros.simulation.picking import Picking
from ipoly_ros.simulation.pile import USUAL_PARTS
from ipoly_ros.simulation.rangefinder import KINDS, NOISE_RANGE, RangefinderSettings
from ipoly_ros.simulation.run import Trial, explore
from ipoly_ros.simulation.stage import Placed

Watch = Callable[[Frame, Status], None]
NOTHING = Result("unknown", unknown_probability=1.0)


def add_run_options(parser: argparse.ArgumentParser) -> None:
    """Add the options of any simulated run."""
    parser.add_argument("--scene", choices=("object", "bin"), default="object")
    parser.add_argument("--parts", type=int, metavar="N", help=f"in a bin (default: {USUAL_PARTS})")
    parser.add_argument("--picks", type=int, metavar="N", help="to take from a bin (default: 1)")
    parser.add_argument(
        "--kind", choices=KINDS, help="of camera (default: ideal; over a bin, structured_light)"
    )
    parser.add_argument("--planner", choices=PLANNERS, help="(default: auto)")
    parser.add_argument("--stop", choices=STOP_RULES, help="the stop rule (default: both)")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="of poses and noise")
    add_settings_options(parser)


def run_settings(args: argparse.Namespace) -> Settings:
    """Return the loop's settings for a simulated run. In a bin, one sure part ends a run."""
    chosen = {"planning.planner": args.planner, "stop.rule": args.stop, "planning.seed": args.seed}
    settings = load_settings(args, chosen)
    if args.scene != "bin":
        if (args.parts, args.picks) != (None, None):
            raise SettingsError("--parts and --picks are for --scene bin")
        return settings
    if settings.planning.sensor == "probe":
        raise SettingsError("a bin needs a camera, not a probe")
    args.parts = USUAL_PARTS if args.parts is None else args.parts
    args.picks = 1 if args.picks is None else args.picks
    if args.parts > 0 and not 1 <= args.picks <= args.parts:
        raise SettingsError(f"--picks must be between 1 and {args.parts}, not {args.picks}")
    return settings.updated({"stop.parts": settings.stop.parts or 1})


def usual_sensor(args: argparse.Namespace, distance: float | None = None) -> RangefinderSettings:
    """Return the camera of `--kind`. A bin stands on a table."""
    in_bin = args.scene == "bin"
    kind = args.kind or ("structured_light" if in_bin else "ideal")
    return RangefinderSettings.of_kind(kind, distance or NOISE_RANGE).updated({"table": in_bin})


def play(
    loop: Loop,
    trial: Trial,
    name: str,
    as_json: bool,
    watch: Watch | None = None,
    /,
    **fields: object,
) -> Generator[Frame, None, bool]:
    """Yield a trial's frames, print its result, and return whether that is sure and right."""
    seconds = 0.0
    for frame, status in explore(loop, trial.sensor, trial.start):
        seconds += loop.seconds
        if watch:
            watch(frame, status)
        yield frame
    status = loop.status
    result = status.tracks[0].result if status.tracks else NOTHING
    truth = Placed(name, trial.mesh, trial.T_world_model)
    fields |= {"views": status.views, "seconds": seconds}
    fields["variance"] = status.tracks[0].variance if status.tracks else None
    return _report(result, truth, trial.sensor.settings, status, as_json, fields)


def play_bin(
    picking: Picking, picks: int, as_json: bool, watch: Watch | None = None, **fields: object
) -> Generator[Frame, None, bool]:
    """Yield the frames of some picks, print each, and return whether all were right and free."""
    all_right = True
    for number in range(1, picks + 1):
        before, seconds = picking.views, 0.0
        for frame, status in picking.look():
            seconds += picking.loop.seconds
            if watch:
                watch(frame, status)
            yield frame
        status, sensor, pick = picking.loop.status, picking.sensor.settings, picking.pick()
        fields |= {"pick": number, "views": picking.views - before, "seconds": seconds}
        fields |= {"left": len(picking.pile.parts), "free": pick and pick.is_free}
        if pick is None:
            return _report(NOTHING, None, sensor, status, as_json, fields)
        all_right &= _report(pick.result, pick.part, sensor, status, as_json, fields)
        all_right &= pick.is_free
        if not as_json:
            lift = "free to lift" if pick.is_free else f"{pick.covered:.0%} covered"
            print_line(f"  pick {number} was {lift}; {fields['left']} parts are left")
    return all_right


def _report(
    result: Result,
    truth: Placed | None,
    sensor: RangefinderSettings,
    status: Status,
    as_json: bool,
    fields: dict[str, object],
) -> bool:
    """Print a result beside its truth. `reason` is the run's, so the result's own is `doubt`."""
    gap = truth.gap_of(result) if truth else None
    right = gap is not None and gap < sensor.criterion.metres
    ending = status.reason or "no object in sight"
    print_result(
        result,
        as_json,
        **fields,
        truth=truth and truth.name,
        true_pose=truth and truth.T_world_model,
        travel=status.travel,
        reason=ending,
        doubt=result.reason,
        gap=gap,
        right=right,
    )
    if not as_json:
        verdict = f"the truth is {truth.name}" if truth else "no part is sure enough to pick"
        verdict += "" if gap is None else f", at a gap of {1000 * gap:.2f} mm"
        print_line(f"  {ending} after {fields['views']} views and {status.travel:.2f} m; {verdict}")
    return right and result.state == "recognized"
