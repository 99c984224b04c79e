"""The picture of a run: where the sensor went, and what was known after each view."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps, colors, rc_context
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure

from ipoly_ros.cli.output import plot_text
from ipoly_ros.geometry.camera import Camera
from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.geometry.poses import invert, look_at, rotation_about, transform_points
from ipoly_ros.geometry.raster import render
from ipoly_ros.loop import Status, Track
from ipoly_ros.recognition.models.library import Library
from ipoly_ros.recognition.result import Result

PAPER, INK, FAINT, GRID = "#10151d", "#eef2f7", "#93a1b5", "#2a3546"
GREEN, AMBER = "#4ade9b", "#ffc857"
STYLE: dict[Any, Any] = {
    "figure.facecolor": PAPER,
    "axes.facecolor": PAPER,
    "axes.edgecolor": GRID,
    "text.color": INK,
    "axes.labelcolor": FAINT,
    "xtick.color": FAINT,
    "ytick.color": FAINT,
    "font.size": 11,
}
SIGMA_MM = colors.LogNorm(1.0, 10.0, clip=True)
SIGMA_COLOURS = colors.LinearSegmentedColormap.from_list(
    "sigma", ["#3aa7ff", "#9be3e0", "#ffe28a", "#ff6b57"]
)
COLUMNS = 4
SIZE = (14, 6)
PIXELS = 900


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A track as it was after one view."""

    status: Status
    result: Result
    surface: Mesh
    sigma: np.ndarray
    points: np.ndarray
    variance: float
    misfit: float

    @classmethod
    def of(cls, status: Status, track: Track) -> Snapshot:
        """Copy what the picture needs, since a track changes with every view."""
        surface, misfit = track.posterior.surface(72), track.posterior.misfit
        return cls(status, track.result, *surface, track.points, track.variance, misfit)


@dataclass(frozen=True, eq=False)
class Eye:
    """The picture's own camera."""

    T_eye_world: np.ndarray
    camera: Camera

    @classmethod
    def facing(cls, centre: np.ndarray, direction: np.ndarray, radius: float) -> Eye:
        """Frame a ball from a direction."""
        pose = look_at(centre + 6 * radius * direction / np.linalg.norm(direction), centre)
        return cls(invert(pose), Camera.from_field_of_view(PIXELS, PIXELS, 2 * np.arctan(1 / 6)))

    def pixels(self, points: np.ndarray) -> np.ndarray:
        """Return the columns and the rows (2, n) of points."""
        return self.camera.project(transform_points(self.T_eye_world, points)).T

    def paint(self, axes: Any, mesh: Mesh, vertex_colours: np.ndarray) -> np.ndarray:
        """Draw the part of a mesh that is above the table, lit from the left. Return its depth."""
        above = mesh.vertices[mesh.triangles, 2].max(axis=1) > 0.0005
        mesh = Mesh(mesh.vertices, mesh.triangles[above])
        depth, faces = render(mesh, self.T_eye_world, self.camera)
        normals = mesh.area_vectors() @ self.T_eye_world[:3, :3].T
        normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-30
        light = 0.35 + 0.65 * np.abs(normals @ (-0.36, -0.48, -0.8))
        shades = (
            vertex_colours[mesh.triangles].mean(axis=1) * np.c_[light, light, light, 1 + 0 * light]
        )
        axes.imshow(np.vstack([shades.clip(0, 1), np.zeros(4)])[faces], zorder=2)
        axes.set_axis_off()
        return depth


def draw_run(snapshots: Sequence[Snapshot], library: Library, path: Path) -> None:
    """Save a PNG of a run on a table at z = 0."""
    picks = np.unique(np.linspace(0, len(snapshots) - 1, COLUMNS).round().astype(int))
    last, first_eye = snapshots[-1], snapshots[0].status.path[0, :3, 3]
    whole = Mesh(last.points)
    side = rotation_about((0, 0, 1), -2.05)[:2, :2] @ (first_eye - whole.centre)[:2]
    direction = np.append(side / (np.linalg.norm(side) + 1e-9), 0.62)
    radius = float(np.linalg.norm(whole.extent)) / 2
    names = _contenders([snapshots[pick].result for pick in picks], library)
    with rc_context(STYLE):
        figure = Figure(figsize=SIZE, dpi=110)
        _draw_scene(figure.add_axes((0.0, 0.0, 0.41, 0.9)), snapshots, library, direction)
        eye, width = Eye.facing(whole.centre, direction, radius), 0.5 / max(len(picks), 2)
        for column, pick in enumerate(picks):
            left = 0.485 + column * width
            _draw_surface(figure.add_axes((left, 0.36, width, 0.44)), snapshots[pick], eye)
            bars = figure.add_axes((left + 0.008, 0.06, width - 0.016, 0.2))
            _draw_belief(bars, snapshots[pick].result, names, labelled=column == 0)
        _draw_legends(figure, last)
        figure.savefig(path, format="png")


def _draw_scene(
    axes: Any, snapshots: Sequence[Snapshot], library: Library, direction: np.ndarray
) -> None:
    """Draw the result under a small dome that stands for the sensor's directions."""
    last, whole = snapshots[-1], Mesh(snapshots[-1].points)
    foot, reach = whole.centre * (1, 1, 0), 0.95 * float(np.linalg.norm(whole.extent))
    eye = Eye.facing(foot + np.array([0, 0, 0.3 * reach]), direction, 1.12 * reach)

    def on_dome(eyes: np.ndarray) -> np.ndarray:
        rays = eyes - foot
        return eye.pixels(foot + reach * rays / np.linalg.norm(rays, axis=1, keepdims=True))

    angles = np.linspace(0, 2 * np.pi, 120)
    ring = np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    axes.fill(*eye.pixels(foot + reach * ring), color="#18202c", zorder=0)
    for share in (0.5, 0.75, 1.0):
        axes.plot(*eye.pixels(foot + share * reach * ring), color=GRID, lw=0.8, zorder=1)
    mesh, colour = last.surface, FAINT
    if last.result.label is not None:
        mesh = library[last.result.label].mesh.transformed(last.result.candidates[0].pose)
        colour = GREEN if last.result.state == "recognized" else AMBER
    eye.paint(axes, mesh, np.tile(colors.to_rgba(colour), (len(mesh.vertices), 1)))
    offered = snapshots[0].status
    if len(offered.gains):
        gains = np.linspace(1.0, 0.0, len(offered.gains)) ** 2
        shades = colormaps["plasma"](0.15 + 0.8 * gains, alpha=0.45 + 0.55 * gains)
        spots = on_dome(offered.candidates[:, :3, 3])
        axes.scatter(*spots, s=6 + 46 * gains**2, c=shades, linewidths=0, zorder=1.5)
    _draw_path(axes, last.status.path[:, :3, 3], on_dome, eye.pixels(whole.centre[None]))
    axes.set(xlim=(0, PIXELS), ylim=(0.96 * PIXELS, 0.02 * PIXELS))


def _draw_path(axes: Any, eyes: np.ndarray, on_dome: Any, target: np.ndarray) -> None:
    for start, end in pairwise(eyes):
        axes.plot(*on_dome(np.linspace(start, end, 40)), color=INK, lw=2, zorder=3)
    for number, spot in enumerate(on_dome(eyes).T, 1):
        axes.plot(*np.c_[spot, target], color=INK, lw=1, ls=(0, (1, 3)), zorder=1.6)
        badge = {"boxstyle": "circle,pad=0.35", "fc": INK, "ec": PAPER}
        axes.text(*spot, number, color=PAPER, weight="bold", ha="center", va="center", bbox=badge)


def _draw_surface(axes: Any, snapshot: Snapshot, eye: Eye) -> None:
    depth = eye.paint(axes, snapshot.surface, SIGMA_COLOURS(SIGMA_MM(1000 * snapshot.sigma)))
    spots = eye.pixels(snapshot.points)
    columns, rows = spots.round().clip(0, PIXELS - 1).astype(int)
    ranges = transform_points(eye.T_eye_world, snapshot.points)[:, 2]
    axes.scatter(*spots[:, ranges < depth[rows, columns] + 0.006], s=4, c="white", lw=0, zorder=3)
    box = axes.get_position(original=True)
    half = (
        PIXELS
        / 2
        * max(
            np.abs(spots[1] - PIXELS / 2).max() / PIXELS * 2.2,
            box.height * SIZE[1] / (box.width * SIZE[0]),
        )
    )
    axes.set(xlim=(0, PIXELS), ylim=(PIXELS / 2 + half, PIXELS / 2 - half))
    error = f"±{1000 * snapshot.variance**0.5:.1f} mm, misfit {1000 * snapshot.misfit:.1f} mm"
    axes.set_title(f"view {snapshot.status.views}\n{error}", color=INK, fontsize=10.5, y=0.93)


def _contenders(results: Sequence[Result], library: Library) -> list[str]:
    """Return the four labels that were ever the most probable, or else nearest in size."""
    candidates = [candidate for result in results for candidate in result.candidates]
    ranked = [each.label for each in sorted(candidates, key=lambda each: -each.probability)]
    size = library[ranked[0]].size if ranked else 0.0
    ranked += sorted(library.names, key=lambda name: abs(library[name].size - size))
    return sorted(list(dict.fromkeys(ranked))[:4])


def _draw_belief(axes: Any, result: Result, names: Sequence[str], labelled: bool) -> None:
    by_name = {candidate.label: candidate.probability for candidate in result.candidates}
    values = [*(by_name.get(name, 0.0) for name in names), result.unknown_probability]
    rows = np.arange(len(values))
    axes.barh(rows, 1.0, height=0.62, color="#1c2533")
    axes.barh(rows, values, height=0.62, color=GREEN if result.state == "recognized" else AMBER)
    for row, value in enumerate(values):
        if value >= 0.005:
            ink = PAPER if value > 0.9 else INK
            axes.text(0.98, row, f"{value:.0%}", ha="right", va="center", size=9, color=ink)
    labels = [plot_text(name) for name in (*names, "none of these")]
    axes.set_yticks(rows, labels if labelled else [""] * len(rows))
    axes.set(xlim=(0, 1), xticks=[], ylim=(len(rows) - 0.5, -0.5), frame_on=False)
    axes.tick_params(length=0, labelsize=10)


def _draw_legends(figure: Figure, last: Snapshot) -> None:
    status, result = last.status, last.result
    title = f"{result.state}: {result.label}" if result.label else "unknown"
    figure.text(0.02, 0.925, plot_text(title), size=20, weight="bold")
    way = f"view {status.views}, with {status.travel:.2f} m of travel"
    figure.text(0.02, 0.875, f"p = {result.probability:.3f} after {way}", color=FAINT, size=12)
    figure.text(
        0.02, 0.03, "dots: the directions offered for view 2, the best brightest", color=FAINT
    )
    figure.text(0.42, 0.925, "How sure is the fitted surface?", size=14, weight="bold")
    figure.text(0.42, 0.875, "coloured by its standard deviation; dots are measured", color=FAINT)
    figure.text(0.42, 0.3, "Which object is it?", size=14, weight="bold")
    scale = ScalarMappable(SIGMA_MM, SIGMA_COLOURS)
    bar = figure.colorbar(
        scale, figure.add_axes((0.79, 0.925, 0.17, 0.02)), orientation="horizontal"
    )
    bar.set_ticks([1, 2, 5, 10], labels=["1", "2", "5", "10 mm"])
    bar.minorticks_off()
