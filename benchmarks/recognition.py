"""Accuracy, calibration and pose error of single-view recognition, as Markdown tables."""

from __future__ import annotations

import argparse
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.stats import chi2

from benchmarks.data import ycb_library, ycb_meshes
from benchmarks.families import held_out, without_each_family
from benchmarks.queries import Query, Shot, bunny_mesh, bunny_scans, real_frames, simulate
from benchmarks.shapes import generated_shapes, stretched, turned_shapes
from ipoly_ros.errors import InputError
from ipoly_ros.geometry.camera import Camera
from ipoly_ros.geometry.poses import invert, make_pose, to_motions
from ipoly_ros.recognition.belief import recognize
from ipoly_ros.recognition.metrics import REAL, STEREO
from ipoly_ros.recognition.models.enrolment import enroll
from ipoly_ros.recognition.models.library import Library
from ipoly_ros.recognition.models.model import Model
from ipoly_ros.recognition.result import Result

FAR = Camera(fx=900.0, fy=900.0)
SHOTS = {
    "Whole": Shot(),
    "30% hidden": Shot(hidden=0.3),
    "50% hidden": Shot(hidden=0.5),
    "Whole, 0.1 mm noise, 0.8 m, points alone": Shot(FAR, 0.8, 1e-4, backdrop="cloud"),
    "Whole, 3 mm noise, 0.8 m, a wall behind": Shot(FAR, 0.8, 3e-3, backdrop="wall"),
    "Stereo-like errors of 1 mm, on a table": Shot(
        FAR, 0.8, 1e-4, ripple=1e-3, step=1e-3, backdrop="table", segmented=True
    ),
    "15% of the mask is clutter": Shot(clutter=0.15),
    "A round window on a quarter of the view": Shot(window=0.25),
}


@dataclass(frozen=True)
class Outcome:
    """One answer. The pose's errors are up to symmetry, and NaN unless the answer is right."""

    name: str
    result: Result
    seconds: float
    right: bool = False
    covered: bool = False
    asymmetric: bool = False
    metres: float = np.nan
    radians: float = np.nan


def judge(library: Library, query: Query, scanned: bool = True) -> Outcome:
    """Recognise a view. A scanned mesh has dents, so its gap is taken over 95% of its surface."""
    start = time.perf_counter()
    try:
        result = recognize(library, query.view)
    except InputError:
        result = Result("unknown")
    seconds = time.perf_counter() - start
    if result.label != query.name:
        return Outcome(query.name, result, seconds)
    model = library[query.name]
    error, shift = pose_error(model, result.pose, query.pose)
    return Outcome(
        query.name,
        result,
        seconds,
        (REAL if scanned else STEREO).holds(model.mesh, result.pose, query.pose),
        error @ np.linalg.solve(result.covariance, error) < chi2.ppf(0.95, 6),
        model.symmetry.kind == "none",
        shift,
        np.linalg.norm(error[3:]),
    )


def pose_error(model: Model, estimate: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the error in a covariance's terms, and the shift of the centre, up to symmetry."""
    centring = make_pose(None, -model.centre)
    nearest = model.symmetry.nearest((centring @ invert(truth))[None], invert(estimate))[0]
    truth = invert(nearest) @ centring
    error = np.r_[truth[:3, 3] - estimate[:3, 3], to_motions(truth @ invert(estimate))[:3]]
    return error, float(np.linalg.norm((truth - estimate) @ (*model.centre, 1)))


def calibration_error(outcomes: list[Outcome]) -> float:
    """Return the expected calibration error of `probability`, over ten equal bins."""
    stated = np.array([each.result.probability for each in outcomes])
    hit = np.array(
        [[c.label for c in each.result.candidates[:1]] == [each.name] for each in outcomes]
    )
    bins = np.minimum(stated * 10, 9).astype(int)
    return float(np.abs(np.bincount(bins, hit - stated)).sum() / len(outcomes))


def known_row(case: str, outcomes: list[Outcome]) -> str:
    right = [each for each in outcomes if each.right]
    sure = [each for each in outcomes if each.result.state == "recognized"]
    errors = np.median([(e.metres, e.radians) for e in right if e.asymmetric], axis=0)
    cells = [
        case,
        len(outcomes),
        f"{len(right) / len(outcomes):.1%}",
        f"{len(sure) / len(outcomes):.0%}",
        sum(not each.right for each in sure),
        f"{calibration_error(outcomes):.3f}",
        f"{np.mean([each.covered for each in right]):.0%}",
        f"{errors[0] * 1000:.2f} mm, {np.degrees(errors[1]):.2f}°",
    ]
    return "| " + " | ".join(map(str, cells)) + " |"


def stranger_row(case: str, outcomes: list[Outcome]) -> str:
    states = np.array([each.result.state for each in outcomes])
    shares = (f"{np.mean(states == state):.1%}" for state in ("unknown", "ambiguous", "recognized"))
    return f"| {case} | {len(outcomes)} | " + " | ".join(shares) + " |"


def views_of(meshes: dict, shot: Shot, repeats: int, seed: int) -> Iterator[Query]:
    rng = np.random.default_rng(seed)
    return (simulate(*item, shot, rng) for item in meshes.items() for _ in range(repeats))


def split(case: str, outcomes: list[Outcome], names: Iterable[str]) -> Iterator[tuple[str, list]]:
    """Yield the outcomes of the tuning objects, then those of the objects that were held out."""
    apart = held_out(names)
    yield case, [each for each in outcomes if each.name not in apart]
    yield "— held out", [each for each in outcomes if each.name in apart]


def known_cases(data: Path, repeats: int, seed: int) -> Iterator[tuple[str, list[Outcome]]]:
    library, meshes = ycb_library(data), ycb_meshes(data)
    for number, (case, shot) in enumerate(SHOTS.items()):
        queries = views_of(meshes, shot, repeats if number < 3 else max(repeats // 3, 1), seed)
        yield from split(case, [judge(library, query) for query in queries], meshes)
    shapes = generated_shapes(40, seed)
    made = Library(enroll(*item) for item in shapes.items())
    for case in list(SHOTS)[:2]:
        queries = views_of(shapes, SHOTS[case], repeats, seed)
        yield (
            f"40 generated parts, {case.lower()}",
            [judge(made, query, False) for query in queries],
        )
    yield "YCB-Video frames", [judge(library, query) for query in real_frames(data)]
    more = Library([*library, enroll("stanford_bunny", bunny_mesh(data))])
    yield "Bunny laser scans", [judge(more, query) for query in bunny_scans(data)]


def stranger_cases(data: Path, repeats: int, seed: int) -> Iterator[tuple[str, list[Outcome]]]:
    library, meshes, real = ycb_library(data), ycb_meshes(data), list(real_frames(data))
    simulated, recorded = [], []
    for family, others in without_each_family(library):
        queries = views_of({name: meshes[name] for name in family}, Shot(), repeats, seed)
        simulated += [judge(others, query) for query in queries]
        recorded += [judge(others, query) for query in real if query.name in family]
    yield from split("Family left out", simulated, meshes)
    rng = np.random.default_rng(seed)
    made = generated_shapes(40, seed) | turned_shapes(40, seed)
    for case in (*list(SHOTS)[:2], *list(SHOTS)[4:6]):
        queries = views_of(made, SHOTS[case], repeats, seed)
        yield f"Generated, {case[0].lower()}{case[1:]}", [judge(library, q) for q in queries]
    resized = {name: stretched(mesh, rng) for name, mesh in meshes.items()}
    yield "Another size", [judge(library, q) for q in views_of(resized, Shot(), repeats, seed)]
    yield "YCB-Video frames, family left out", recorded


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--repeats", type=int, default=10, help="views of each object")
    parser.add_argument("--seed", type=int, default=2027)
    args = parser.parse_args()
    print(
        "| Case | Views | Right | `recognized` | and wrong | ECE | In 95% region | Median error |"
    )
    print("| --- " * 8 + "|")
    for case in known_cases(args.data, args.repeats, args.seed):
        print(known_row(*case), flush=True)
    print("\n| Strangers | Views | `unknown` | `ambiguous` | `recognized` |\n" + "| --- " * 5 + "|")
    for case in stranger_cases(args.data, max(args.repeats // 2, 1), args.seed):
        print(stranger_row(*case), flush=True)


if __name__ == "__main__":
    main()
