"""A camera whose mount is 5 mm and 1 degree off: in the loop, and for `ipoly calibrate`."""

from __future__ import annotations

import io
import json
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.stats import chi2

from benchmarks.data import library_of, model_of, ycb_meshes
from benchmarks.recognition import pose_error
from benchmarks.scoring import chosen, head, row, run_tables, share
from benchmarks.shots import camera, from_above, in_turn, meshes_of
from ipoly_ros import LibraryStore, Loop, Mesh
from ipoly_ros.cli.main import main
from ipoly_ros.geometry.poses import invert, look_at, rotation_about
from ipoly_ros.geometry.twists import to_twists
from ipoly_ros.io.recordings.bags import write_bag
from ipoly_ros.recognition.metrics import gap
from ipoly_ros.simulation.machined import machined_parts
from ipoly_ros.simulation.objects import demo_objects
from ipoly_ros.simulation.rangefinder import Rangefinder, RangefinderSettings
from ipoly_ros.simulation.run import explore
from ipoly_ros.simulation.tabletop import dropped_pose

OFF = {"hand_eye_error": 0.005, "hand_eye_angle": np.radians(1.0), "table": True}
IN_REGION = chi2.ppf(0.95, 6)
CALIBRATION_VIEWS = 15


def in_the_loop(args: Namespace) -> Iterator[str]:
    """The figures are of the runs that end `recognized` with the true label."""
    cases = {
        "Built-in objects, ideal camera": (demo_objects, RangefinderSettings()),
        "YCB objects, ideal camera": (lambda: ycb_meshes(args.data), RangefinderSettings()),
        "Machined parts, scanner": (lambda: _machined(args), camera("scanner")),
    }
    yield head(
        "A whole run",
        "Runs",
        "`recognized`",
        "Mean views",
        "Median gap",
        "Median shift",
        "In the 95% region",
    )
    for title, (load, settings) in chosen(args, cases):
        meshes, outcomes, views = load(), [], []
        library = library_of(meshes)
        for number in range(args.views):
            rng = np.random.default_rng([args.seed, number])
            ((name, mesh),) = in_turn(meshes, 1, args.seed, number).items()
            truth, loop = dropped_pose(mesh, rng), Loop(library)
            placed = mesh.transformed(truth)
            sensor = Rangefinder([placed], settings.updated(OFF), args.seed + number)
            views.append(
                sum(1 for _ in explore(loop, sensor, from_above(placed.centre, 0.45, rng), False))
            )
            for result in [track.result for track in loop.status.tracks[:1]]:
                if (result.state, result.label) == ("recognized", name):
                    error, shift = pose_error(library[name], result.pose, truth)
                    covered = error @ np.linalg.solve(result.covariance, error) < IN_REGION
                    outcomes.append((gap(mesh, result.pose, truth), shift, covered))
        gaps, shifts, covered = np.reshape(outcomes, (-1, 3)).T
        medians = (f"{1000 * np.median(each):.2f} mm" for each in (gaps, shifts))
        yield row(
            title,
            args.views,
            len(outcomes),
            f"{np.mean(views):.1f}",
            *medians,
            share(int(covered.sum()), len(outcomes)),
        )


def _machined(args: Namespace) -> dict[str, Mesh]:
    return meshes_of(machined_parts(10, args.seed))


def calibrate(args: Namespace) -> Iterator[str]:
    """The camera rolls by up to 90 degrees each way, and aims up to 10 degrees beside the part."""
    ycb = ("ycb_power_drill", "ycb_mustard_bottle", "ycb_banana", "ycb_mug", "ycb_sugar_box")
    cases = {
        "One YCB object, stereo": lambda: {name: ycb_meshes(args.data)[name] for name in ycb},
        "One machined part, stereo": lambda: _machined(args),
    }
    yield head(
        "`ipoly calibrate`, 15 views",
        "Recordings",
        "Refused",
        "Median error",
        "Worst",
        "Within 1 mm and 0.1°",
        "In the 95% region",
    )
    for title, load in chosen(args, cases):
        meshes, count = load(), -(-args.views // 5)
        runs = [
            _calibrated(*in_turn(meshes, 1, args.seed, n).popitem(), args.seed + n)
            for n in range(count)
        ]
        errors = np.reshape([each for each in runs if each], (-1, 3))
        sizes = (
            f"{mm:.2f} mm, {deg:.3f}°"
            for mm, deg, _ in (np.median(errors, 0), errors.max(0, initial=0))
        )
        within = np.sum((errors[:, 0] < 1) & (errors[:, 1] < 0.1))
        yield row(title, count, runs.count(None), *sizes, within, int(errors[:, 2].sum()))


def _calibrated(name: str, mesh: Mesh, seed: int) -> tuple[float, float, bool] | None:
    """Return the command's error in millimetres and degrees, and whether its covariance holds."""
    rng = np.random.default_rng(seed)
    placed = mesh.transformed(dropped_pose(mesh, rng))
    sensor, frames = Rangefinder([placed], camera("stereo").updated(OFF), seed), []
    for turn in np.arange(CALIBRATION_VIEWS) * 2.4:
        rise, reach = np.radians(rng.uniform(30, 80)), rng.uniform(0.3, 0.6)
        way = np.array([np.cos(rise) * np.cos(turn), np.cos(rise) * np.sin(turn), np.sin(rise)])
        pose = look_at(
            placed.centre + reach * way, placed.centre + reach * rng.uniform(-0.15, 0.15, 3)
        )
        roll = rotation_about((0, 0, 1), rng.uniform(-np.pi / 2, np.pi / 2))
        frames.append(replace(sensor.capture(pose @ roll), mask=None))
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(io.StringIO()) as printed:
        library, bag = Path(folder, "library"), Path(folder, "bag")
        LibraryStore(library).add(model_of(name, mesh), mesh)
        write_bag(bag, frames)
        if main(["calibrate", str(library), str(bag), "--json"]):
            return None
    record = json.loads(printed.getvalue())
    error = to_twists(invert(np.array(record["correction"])) @ sensor.T_stated_true)
    covered = error @ np.linalg.solve(record["covariance"], error) < IN_REGION
    return 1000 * np.linalg.norm(error[:3]), np.degrees(np.linalg.norm(error[3:])), covered


if __name__ == "__main__":
    tables = {"loop": in_the_loop, "calibrate": calibrate}
    run_tables(__doc__, tables, 50, "runs a row; a fifth as many recordings")
