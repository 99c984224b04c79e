"""Answers from the public API with default settings, their verdicts, and Markdown tables."""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from benchmarks.shots import Shot
from ipoly_ros import (
    Frame,
    InputError,
    Library,
    Result,
    View,
    extract_views,
    limit_threads,
    recognize,
)
from ipoly_ros.geometry.poses import transform_points
from ipoly_ros.recognition.metrics import Criterion
from ipoly_ros.recognition.scene.pick_order import ranked
from ipoly_ros.simulation.stage import Placed

Table = Callable[[argparse.Namespace], Iterator[str]]


@dataclass(frozen=True, eq=False)
class Answer:
    """A result in the fixed frame, and the object whose mask most of its points are in, if any."""

    result: Result
    on: int | None


def answer(library: Library, views: View | Sequence[View]) -> Result:
    """Recognise, counting a view that is too small to use as `unknown`."""
    try:
        return recognize(library, views)
    except InputError:
        return Result("unknown", unknown_probability=1.0)


def find(library: Library, frame: Frame) -> tuple[list[View], list[Result]]:
    """Find and rank the objects of a frame with no masks, as `ipoly recognize --segment` does."""
    views = extract_views(frame, library=library)
    planes = [view.support[:3] for view in views if view.support is not None]
    up = planes[0] if planes else -frame.T_world_sensor[:3, 2]
    return views, ranked([answer(library, view) for view in views], library, up)


def answers_in(library: Library, shot: Shot) -> list[Answer]:
    views, results = find(library, shot.posed)
    camera, answers = shot.image.camera, []
    for view, result in zip(views, results, strict=True):
        pixels = np.clip(
            np.rint(camera.project(view.points)), 0, (camera.width - 1, camera.height - 1)
        )
        label = int(np.bincount(shot.mask[tuple(pixels.astype(int).T[::-1])]).argmax())
        answers.append(Answer(result, label - 1 if label else None))
    return answers


def is_right(result: Result, part: Placed, criterion: Criterion) -> bool:
    """Return whether a result has a part's label and pose."""
    if result.label != part.name:
        return False
    centres = [
        transform_points(pose, part.mesh.centre) for pose in (result.pose, part.T_world_model)
    ]
    is_near = np.linalg.norm(centres[0] - centres[1]) < part.mesh.diameter / 2 + criterion.metres
    return bool(is_near) and criterion.holds(part.mesh, result.pose, part.T_world_model)


def matched(
    results: Sequence[Result], parts: Sequence[Placed], criterion: Criterion
) -> dict[int, Result]:
    """Give each part, by number, at most one result that is right for it, a sure one if it can."""
    taken: dict[int, Result] = {}
    for result in sorted(results, key=lambda result: result.state != "recognized"):
        free = (number for number in range(len(parts)) if number not in taken)
        number = next((n for n in free if is_right(result, parts[n], criterion)), None)
        if number is not None:
            taken[number] = result
    return taken


@dataclass
class Tally:
    """Counts over many frames. A phantom, or a second result for one part, is wrong.

    Attributes:
        objects, right, sure: Those that count; with a right result; which is `recognized` too.
        claims, wrong: All `recognized` results, and those that are right for no object.
    """

    objects: int = 0
    right: int = 0
    sure: int = 0
    claims: int = 0
    wrong: int = 0
    gaps: list[float] = field(default_factory=list)

    def add(
        self,
        results: Sequence[Result],
        parts: Sequence[Placed],
        criterion: Criterion,
        counted: Iterable[int] | None = None,
    ) -> dict[int, Result]:
        """Score one frame, and return the right result of each part that has one."""
        counted = list(range(len(parts)) if counted is None else counted)
        taken = matched(results, parts, criterion)
        right = {number: taken[number] for number in counted if number in taken}
        claims = [result for result in results if result.state == "recognized"]
        self.objects += len(counted)
        self.right += len(right)
        self.sure += sum(result in claims for result in right.values())
        self.claims += len(claims)
        self.wrong += sum(result not in taken.values() for result in claims)
        if criterion.coverage == 1:
            self.gaps += [parts[number].gap_of(result) for number, result in right.items()]
        return taken

    def absorb(self, other: Tally) -> None:
        for name, value in vars(other).items():
            setattr(self, name, getattr(self, name) + value)

    def cells(self) -> list[object]:
        """Return the cells under `TALLY`."""
        shares = [share(count, self.objects) for count in (self.right, self.sure)]
        return [self.objects, *shares, f"{self.wrong} of {self.claims}"]

    def median_gap(self) -> str:
        return f"{1000 * np.median(self.gaps):.3f} mm" if self.gaps else ""


TALLY = ("Objects", "Right", "`recognized` and right", "`recognized` and wrong")


def share(count: int, total: int) -> str:
    return f"{count} ({count / total:.1%})" if total else "0"


def row(*cells: object) -> str:
    return "| " + " | ".join(map(str, cells)) + " |"


def head(*titles: str) -> str:
    return f"\n{row(*titles)}\n{row(*['---'] * len(titles))}"


def run_tables(description: str, tables: Mapping[str, Table], views: int, meaning: str) -> None:
    """Print the tables that the command line asks for."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data")
    parser.add_argument("--only", nargs="+", choices=tables, default=list(tables))
    parser.add_argument("--row", default="", metavar="TEXT", help="only rows with this in the name")
    parser.add_argument("--seed", type=int, default=1000, help="of the parts, poses and noise")
    parser.add_argument("--views", type=int, default=views, help=f"{meaning} (default: {views})")
    args = parser.parse_args()
    limit_threads()
    for name in args.only:
        start = time.process_time()
        for line in tables[name](args):
            print(line, flush=True)
        print(f"\n{name}: {time.process_time() - start:.0f} s of CPU", flush=True)


def chosen(args: argparse.Namespace, cases: Mapping[str, object]) -> Iterator[tuple]:
    """Yield the names and the cases of the rows that were asked for."""
    return ((name, case) for name, case in cases.items() if args.row.lower() in name.lower())
