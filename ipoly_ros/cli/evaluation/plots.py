"""The confusion matrix and the reliability plot."""

from __future__ import annotations

import warnings
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from ipoly_ros.cli.output import plot_text


def draw_confusion(counts: dict[str, dict[str, int]], file: Path) -> None:
    """Draw how often each true object, a row, got each answer, a column."""
    truths = sorted(counts, key=lambda name: (name.startswith("("), name))
    named = [name for name in truths if not name.startswith("(")]
    answers = named + sorted({answer for row in counts.values() for answer in row} - set(named))
    matrix = np.array([[counts[truth].get(answer, 0) for answer in answers] for truth in truths])
    figure = Figure((min(4 + 0.3 * len(answers), 40), min(3.5 + 0.3 * len(truths), 40)))
    axes = figure.subplots()
    shares = matrix / matrix.sum(axis=1, keepdims=True)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for row, column in np.argwhere(matrix):
        colour = "white" if shares[row, column] > 0.5 else "black"
        axes.text(column, row, matrix[row, column], ha="center", va="center", color=colour)
    axes.set_xticks(range(len(answers)), [plot_text(name[:60]) for name in answers], rotation=90)
    axes.set_yticks(range(len(truths)), [plot_text(name[:60]) for name in truths])
    axes.set(xlabel="Answer", ylabel="Truth", title="Confusion matrix")
    _save(figure, file)


def draw_reliability(bins: list[dict[str, float]], file: Path) -> None:
    """Draw the share of answers that were right against the probability that they claimed."""
    figure = Figure((5, 5))
    axes = figure.subplots()
    axes.plot((0, 1), (0, 1), "--", color="grey", label="perfect calibration")
    places = np.reshape([(each["probability"], each["accuracy"]) for each in bins], (-1, 2))
    axes.plot(*places.T, "o", label="results, with their number")
    for each, (x, y) in zip(bins, places, strict=True):
        axes.annotate(f"{each['count']}", (x, y), xytext=(5, -12), textcoords="offset points")
    axes.set(xlabel="Probability claimed", ylabel="Share right", title="Reliability")
    axes.set(xlim=(-0.05, 1.1), ylim=(-0.08, 1.05))
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.12), ncol=2, frameon=False)
    _save(figure, file)


def _save(figure: Figure, file: Path) -> None:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(file, dpi=110, bbox_inches="tight")
