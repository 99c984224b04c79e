"""Paired trials of the planners, and their statistics."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.loop import Loop, Settings
from ipoly_ros.recognition.metrics import REAL, Criterion
from ipoly_ros.recognition.models.library import Library
from ipoly_ros.simulation.rangefinder import RangefinderSettings
from ipoly_ros.simulation.run import Trial

RESAMPLES = 4000


@dataclass(frozen=True)
class Outcome:
    """How one run ended.

    Attributes:
        verdict: `right`, `twin` (ambiguous between look-alikes, the truth among them), `wrong`
            (recognized, with a wrong label or pose) or `undecided`.
        variances: After each view, in m².
    """

    name: str
    verdict: str
    reason: str
    views: int
    travel: float
    variances: tuple[float, ...]


Outcomes = Mapping[str, Sequence[Outcome]]
"""For each planner, its runs on the same trials in the same order."""


def paired(
    names: Collection[str],
    planners: Sequence[str],
    repeats: int,
    seed: int,
    run: Callable[[str, str, int], Outcome],
) -> Outcomes:
    """Call `run(planner, name, seed)` with the same objects and seeds for every planner."""
    cases = list(enumerate([name for _ in range(repeats) for name in names], 10_000 * seed))
    return {planner: [run(planner, name, n) for n, name in cases] for planner in planners}


def run_to_end(
    library: Library,
    name: str,
    mesh: Mesh,
    settings: Settings,
    sensor: RangefinderSettings,
    seed: int,
    upright: bool = False,
    criterion: Criterion = REAL,
) -> Outcome:
    """Run the loop, with its own segmentation, until its stop rule ends it."""
    settings = settings.updated({"planning.seed": seed})
    usual = Settings().planning  # Every planner starts from the same view, whatever its stand-off.
    trial = Trial.draw(mesh, np.random.default_rng(seed), sensor, usual, upright)
    loop, variances, pose = Loop(library, settings), [], trial.start
    while pose is not None:
        status = loop.update(replace(trial.sensor.capture(pose), mask=None))
        variances.append(max((track.variance for track in status.tracks), default=np.nan))
        pose = status.next_view
    verdicts = [
        verdict_of(track.result, library, name, trial, criterion) for track in status.tracks
    ]
    verdict = "wrong" if "wrong" in verdicts else verdicts[0] if len(verdicts) == 1 else "undecided"
    reason = status.reason or "no object in sight"
    return Outcome(name, verdict, reason, len(variances), status.travel, tuple(variances))


def verdict_of(
    result, library: Library, name: str, trial: Trial, criterion: Criterion = REAL
) -> str:
    """Judge a result. Of an object that the library lacks, `unknown` is right."""
    if name not in library:
        return {"recognized": "wrong", "unknown": "right", "ambiguous": "undecided"}[result.state]
    model = library[name]
    if result.state == "recognized":
        near = criterion.holds(model.mesh, result.pose, trial.T_world_model)
        return "right" if result.label == name and near else "wrong"
    alive = {candidate.label for candidate in result.candidates if candidate.probability > 0.02}
    twins = {name, *library.lookalikes(name)}
    is_twin = result.state == "ambiguous" and name in alive and len(alive) > 1 and alive <= twins
    return "twin" if is_twin else "undecided"


def interval(values: Sequence[float], baseline: Sequence[float] | None = None) -> str:
    """Return a mean, or a ratio of paired means, with its 95% bootstrap interval."""
    ours = np.asarray(values, float)
    theirs = np.ones_like(ours) if baseline is None else np.asarray(baseline, float)
    picks = np.random.default_rng(0).integers(len(ours), size=(RESAMPLES, len(ours)))
    ratios = ours[picks].sum(axis=1) / np.maximum(theirs[picks].sum(axis=1), 1e-12)
    low, high = np.percentile(ratios, (2.5, 97.5))
    return f"{ours.sum() / max(theirs.sum(), 1e-12):.2f} ({low:.2f}-{high:.2f})"


def table(outcomes: Outcomes, baselines: Sequence[str], travel: bool = False) -> Iterator[str]:
    """Yield a Markdown table of each planner, and of its ratios to the baselines."""
    head = ["Planner", "Views", *(f"Views / `{name}`" for name in baselines)]
    head += ["Travel (m)", f"Travel / `{baselines[0]}`"] if travel else []
    counted = sorted({run.verdict for runs in outcomes.values() for run in runs})
    yield "| " + " | ".join([*head, *(verdict.capitalize() for verdict in counted)]) + " |"
    yield "|" + " --- |" * (len(head) + len(counted))
    views = {planner: [run.views for run in runs] for planner, runs in outcomes.items()}
    ways = {planner: [run.travel for run in runs] for planner, runs in outcomes.items()}
    for planner, runs in outcomes.items():
        cells = [f"`{planner}`", interval(views[planner])]
        cells += ["" if b == planner else interval(views[planner], views[b]) for b in baselines]
        if travel:
            ratio = interval(ways[planner], ways[baselines[0]])
            cells += [interval(ways[planner]), "" if planner == baselines[0] else ratio]
        cells += [str(sum(run.verdict == verdict for run in runs)) for verdict in counted]
        yield "| " + " | ".join(cells) + " |"
