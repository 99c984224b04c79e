"""The planners against `farthest` and `random`, in paired trials. Prints Markdown tables."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from pathlib import Path

from benchmarks import planning_plots
from benchmarks.data import library_of, ycb_library, ycb_meshes
from benchmarks.planning_local import PROBE_BUDGET, narrow_run, probe_run, probe_to_end, sphere_run
from benchmarks.planning_parts import families
from benchmarks.planning_tracks import following, real_sequences
from benchmarks.planning_trials import Outcomes, paired, run_to_end, table
from ipoly_ros.loop import Settings
from ipoly_ros.planning.settings import PLANNERS
from ipoly_ros.recognition.metrics import STEREO
from ipoly_ros.recognition.models.enrolment import enroll
from ipoly_ros.recognition.models.library import Library
from ipoly_ros.simulation.objects import demo_objects
from ipoly_ros.simulation.rangefinder import RangefinderSettings
from ipoly_ros.simulation.stage import demo_library

BASELINES = ("farthest", "random")
TABLE = RangefinderSettings(table=True)
AT_FIXED_DISTANCES = {"auto, 0.4 m": ("auto", 0.4)}
FAMILIES = 24
SPHERE_TRIALS = 20


def on_a_table(args: argparse.Namespace) -> Iterator[str]:
    """The public meshes, each resting on a table, with the default stop rule."""
    meshes = dict(list(ycb_meshes(args.data).items())[:: args.every])
    library = library_of(meshes)

    def run(planner: str, name: str, seed: int):
        planner, standoff = AT_FIXED_DISTANCES.get(planner, (planner, 0.0))
        settings = Settings().updated({"planning.planner": planner, "planning.standoff": standoff})
        return run_to_end(library, name, meshes[name], settings, TABLE, seed)

    outcomes = paired(meshes, [*PLANNERS, *AT_FIXED_DISTANCES], args.repeats, args.seed, run)
    yield from table(outcomes, BASELINES, travel=True)
    yield from _failures(outcomes)
    planning_plots.uncertainty(
        outcomes, f"{len(meshes)} objects on a table", args.images / "planning-table.png"
    )


def look_alikes(args: argparse.Namespace) -> Iterator[str]:
    """Generated pairs of parts that differ in one stud, until one of the two is probable."""
    meshes = families(FAMILIES, args.seed)
    library = Library(enroll(name, mesh) for name, mesh in meshes.items())

    def run(planner: str, name: str, seed: int):
        settings = Settings().updated({"planning.planner": planner, "stop.rule": "confidence"})
        return run_to_end(library, name, meshes[name], settings, TABLE, seed, True, STEREO)

    outcomes = paired(meshes, ("auto", "identity", *BASELINES), 1, args.seed, run)
    yield from table(outcomes, BASELINES)
    for kind in ("exposed", "recessed"):
        yield f"\nOnly the {kind} studs:\n"
        own = {key: [r for r in runs if r.name.startswith(kind)] for key, runs in outcomes.items()}
        yield from table(own, BASELINES)


def narrow(args: argparse.Namespace) -> Iterator[str]:
    """A camera that sees 5 cm at a time, on every third public mesh."""
    meshes, library = dict(list(ycb_meshes(args.data).items())[::3]), ycb_library(args.data)

    def run(planner: str, name: str, seed: int):
        return narrow_run(library[name], meshes[name], planner, seed)

    outcomes = paired(meshes, ("auto", "det", *BASELINES), 1, args.seed, run)
    yield from table(outcomes, BASELINES[::-1])


def sphere(args: argparse.Namespace) -> Iterator[str]:
    """The probe on the paper's sphere."""
    criteria, spheres = ("det", "volume", "variance", "random"), {}

    def on_sphere(planner: str, _: str, seed: int):
        run = sphere_run(planner, seed)
        spheres.setdefault(planner, []).append(run)
        return run.outcome

    yield from table(paired(["sphere"], criteria, SPHERE_TRIALS, args.seed, on_sphere), ["random"])
    errors = (
        f"{key} {sum(r.error for r in runs) / len(runs):.3f}" for key, runs in spheres.items()
    )
    yield f"\nMean squared distance from the true sphere at the end: {', '.join(errors)}\n"
    planning_plots.sphere(spheres, args.images / "planning-sphere.png")


def probe(args: argparse.Namespace) -> Iterator[str]:
    """The probe on the built-in parts and on every sixth public mesh, with no library."""
    public = dict(list(ycb_meshes(args.data).items())[::6])
    for meshes, models, repeats in (
        (demo_objects(), demo_library(), 2 * args.repeats),
        (public, ycb_library(args.data), 1),
    ):

        def to_variance(planner: str, name: str, seed: int, meshes=meshes, models=models):
            return probe_run(models[name], meshes[name], planner, seed)

        def to_end(planner: str, name: str, seed: int, meshes=meshes):
            budget = {"planning.probe.max_contacts": PROBE_BUDGET}
            return probe_to_end(Library([]), name, meshes[name], planner, seed, budget)

        for title, run in (("the true variance", to_variance), ("the stop rule", to_end)):
            yield f"\n{len(meshes)} objects, to {title}:\n"
            yield from table(
                paired(meshes, ("auto", "det", "random"), repeats, args.seed, run), ["random"]
            )


def touch(args: argparse.Namespace) -> Iterator[str]:
    """Recognition by the probe: of objects in the library, and of each when it is left out."""
    public = dict(list(ycb_meshes(args.data).items())[3::6])
    for meshes, library, repeats in (
        (demo_objects(), demo_library(), 2 * args.repeats),
        (public, ycb_library(args.data), 1),
    ):

        def run(case: str, name: str, seed: int, meshes=meshes, library=library):
            absent = {name, *library.lookalikes(name)} if case == "stranger" else ()
            known = Library(model for model in library if model.name not in absent)
            changes = {"perception.support": "level"} if case == "on a table" else {}
            return probe_to_end(known, name, meshes[name], "auto", seed, changes)

        outcomes = paired(meshes, ("floating", "on a table", "stranger"), repeats, args.seed, run)
        yield f"\n{len(meshes)} objects, {len(library)} in the library:\n"
        yield from table(outcomes, [])
        yield from _failures(outcomes)


def _failures(outcomes: Outcomes) -> Iterator[str]:
    yield ""
    for planner, runs in outcomes.items():
        for run in runs:
            if run.verdict != "right":
                yield f"- `{planner}`, {run.name}: {run.verdict}, {run.reason}, {run.views} views"


CASES = {
    "table": on_a_table,
    "look-alikes": look_alikes,
    "narrow": narrow,
    "sphere": sphere,
    "probe": probe,
    "touch": touch,
    "sequences": real_sequences,
    "following": following,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds meshes/")
    parser.add_argument("--case", choices=CASES, action="append", help="(default: all)")
    parser.add_argument("--repeats", type=int, default=2, help="trials for each object")
    parser.add_argument("--every", type=int, default=1, help="`table` takes every nth mesh")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--images", type=Path, default=Path("docs/images"), help="for the plots")
    args = parser.parse_args()
    args.images.mkdir(parents=True, exist_ok=True)
    for case in args.case or CASES:
        print(f"\n## {CASES[case].__doc__}\n")
        for line in CASES[case](args):
            print(line, flush=True)


if __name__ == "__main__":
    main()
