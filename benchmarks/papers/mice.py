"""The mouse tables of sections 7 and 7.1, on the four built-in mice."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.papers.page import Page, score
from ipoly_ros.algebra.invariants import euclidean_invariants
from ipoly_ros.cli.zero_set_plot import draw_surface
from ipoly_ros.estimation.fits import fit_maximum_likelihood
from ipoly_ros.estimation.mahalanobis import invariant_distances
from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.geometry.poses import look_at, make_pose, random_rotation, transform_points
from ipoly_ros.geometry.view import View
from ipoly_ros.recognition.belief import RecognitionSettings
from ipoly_ros.recognition.methods.registry import make_belief
from ipoly_ros.recognition.models.enrolment import enroll
from ipoly_ros.recognition.models.library import Library
from ipoly_ros.simulation.objects import demo_objects
from ipoly_ros.simulation.rangefinder import Rangefinder, RangefinderSettings

NAMES = [f"mouse_{number}" for number in range(1, 5)]
TRIALS = 25
UNIT = 0.04
NOISE = 0.0002
PAPER_WHOLE = ("0.456, 20x; 1.4x", "0.314, 31x; 1.3x", "0.403, 31x; 1.1x", "0.504, 24x; 1.5x")


def run(data: Path, page: Page) -> None:
    rng, meshes = np.random.default_rng(0), [demo_objects()[name] for name in NAMES]
    library = Library(enroll(name, mesh) for name, mesh in zip(NAMES, meshes, strict=True))
    shells = [library[name].points for name in NAMES]
    fits = [fit_maximum_likelihood(points, 4) for points in shells]
    stored = np.array([euclidean_invariants(fit.polynomial, UNIT).values for fit in fits])
    whole = [_distances(_touched(points, rng), stored) for _ in range(TRIALS) for points in shells]
    views = [_seen(mesh, rng) for _ in range(TRIALS) for mesh in meshes]
    partial = [_distances(view.points, stored) + _by_methods(view, library) for view in views]
    shown = zip(NAMES, whole, PAPER_WHOLE, strict=False)
    rows = [[f"{name}, whole", *_pairs(each), paper] for name, each, paper in shown]
    rows.append([f"{NAMES[0]}, one view", *_pairs(partial[0]), "0.604, 1.4x; 0.9x"])
    page.table("mice", ["Query", *NAMES, "Paper: right mouse, margin; Euclidean margin"], rows)
    truths = [0, 1, 2, 3] * TRIALS
    scores = [[score(rule, truths) for rule in zip(*x, strict=True)] for x in (whole, partial)]
    rules = [
        "Mahalanobis (eq. 16)",
        "Euclidean",
        "`--method invariants`",
        "`--method coefficients`",
    ]
    page.table(
        "mice summary", ["Query", *rules], [["Whole", *scores[0], "", ""], ["One view", *scores[1]]]
    )
    figure = Figure((11, 2.4))
    panels = figure.subplots(1, 4, subplot_kw={"projection": "3d"}, gridspec_kw={"wspace": 0})
    for axes, name, fit in zip(panels, NAMES, fits, strict=True):
        draw_surface(axes, fit.polynomial, fit.sample)
        axes.set_title(name, y=0.9)
        axes.axis("off")
    page.figure("mice", figure)


def _touched(shell: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return 2,000 points of the whole surface, as a measuring machine gives them."""
    points = rng.choice(shell, 2000, replace=False) + rng.normal(0, NOISE, (2000, 3))
    return transform_points(make_pose(random_rotation(rng), rng.normal(0, 0.2, 3)), points)


def _seen(mesh: Mesh, rng: np.random.Generator) -> View:
    """Return a depth camera's view from 0.5 m, 20 to 60 degrees above the table."""
    turn, rise = rng.uniform(0, 2 * np.pi), np.radians(rng.uniform(20, 60))
    eye = 0.5 * np.array([np.cos(turn) * np.cos(rise), np.sin(turn) * np.cos(rise), np.sin(rise)])
    sensor = Rangefinder([mesh], RangefinderSettings(noise=NOISE), int(rng.integers(1 << 30)))
    frame = sensor.capture(look_at(mesh.centre + eye, mesh.centre))
    return View.from_depth(frame.data, frame.mask > 0)


def _distances(points: np.ndarray, stored: np.ndarray) -> list[np.ndarray]:
    fit = fit_maximum_likelihood(points, 4)
    invariants = euclidean_invariants(fit.polynomial, UNIT)
    euclidean = ((stored - invariants.values) ** 2).sum(axis=1)
    return [invariant_distances(fit, invariants, stored) / fit.inliers, euclidean]


def _by_methods(view: View, library: Library) -> list[np.ndarray]:
    beliefs = (
        make_belief(m, library, RecognitionSettings()) for m in ("invariants", "coefficients")
    )
    results = [belief.update(view) for belief in beliefs]
    return [np.array([result.distances[name] + 1 for name in NAMES]) for result in results]


def _pairs(distances: list[np.ndarray]) -> list[str]:
    mahalanobis, euclidean = distances[0], distances[1] / distances[1].min()
    return [f"{a:.3g} ({b:.3g})" for a, b in zip(mahalanobis, euclidean, strict=True)]
