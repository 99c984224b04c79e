"""The plots of the planning benchmark."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.planning_local import SPHERE_VARIANCE, SphereRun
from benchmarks.planning_trials import Outcomes

COLOURS = {"auto": "#0b8f63", "det": "#1f6fd0", "farthest": "#d9822b", "random": "#888888"}


def uncertainty(outcomes: Outcomes, title: str, path: Path) -> None:
    """Plot the uncertainty against views, and how many runs have ended by then."""
    figure = Figure(figsize=(9.5, 3.4), dpi=100, layout="constrained")
    falling, ended = figure.subplots(1, 2)
    last = int(np.percentile([run.views for run in outcomes["random"]], 75)) + 1
    _variances(falling, outcomes, last, 1e6)
    falling.set(title=title, xlabel="views", ylabel="largest variance (mm²)")
    for planner, colour in COLOURS.items():
        views, steps = np.array([run.views for run in outcomes[planner]]), np.arange(1, last + 1)
        ended.plot(steps, 100 * (views[:, None] <= steps).mean(axis=0), color=colour)
    ended.set(xlabel="views", ylabel="runs finished (%)", ylim=(0, 102))
    figure.savefig(path)


def sphere(runs: Mapping[str, Sequence[SphereRun]], path: Path) -> None:
    """Draw the first trial's paths on the sphere, and the variance in all trials."""
    figure = Figure(figsize=(11, 3.7), dpi=100, layout="constrained")
    around, down = np.meshgrid(np.linspace(0, 2 * np.pi, 25), np.linspace(0, np.pi, 13))
    ball = np.cos(around) * np.sin(down), np.sin(around) * np.sin(down), np.cos(down)
    for column, planner in enumerate(("det", "random"), 1):
        axes = figure.add_subplot(1, 3, column, projection="3d")
        contacts = runs[planner][0].status.tracks[0].points
        way = contacts / np.linalg.norm(contacts, axis=1, keepdims=True)
        axes.plot_wireframe(*ball, color="#cccccc", linewidth=0.4)
        axes.plot(*way[26:].T, ".-", color=COLOURS[planner], markersize=4, linewidth=1.2)
        axes.plot(*way[:27].T, ".", color="#c0392b", markersize=3)
        axes.set_box_aspect((1, 1, 1), zoom=1.45)
        axes.set_axis_off()
        axes.set_title(f"{planner}: {len(contacts)} contacts")
    axes = figure.add_subplot(1, 3, 3)
    outcomes = {planner: [run.outcome for run in own] for planner, own in runs.items()}
    _variances(axes, outcomes, 250, 1.0)
    axes.axhline(SPHERE_VARIANCE, color="black", linestyle=":")
    axes.set(xlabel="contacts", ylabel="largest variance")
    figure.savefig(path)


def _variances(axes, outcomes: Outcomes, last: int, unit: float) -> None:
    """Plot the median and the quartiles. A run that has ended keeps its last value."""
    steps = np.arange(1, last + 1)
    for planner in (name for name in COLOURS if name in outcomes):
        curves = [np.take(run.variances, steps - 1, mode="clip") for run in outcomes[planner]]
        low, middle, high = unit * np.nanpercentile(curves, (25, 50, 75), axis=0)
        axes.fill_between(steps, low, high, color=COLOURS[planner], alpha=0.15, linewidth=0)
        axes.semilogy(steps, middle, color=COLOURS[planner], label=planner)
    axes.legend(frameon=False)
