"""Reading a shape to fit, and drawing it with the zero set of its polynomial."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ipoly_ros.algebra.polynomial import Polynomial
from ipoly_ros.algebra.zero_set import grid_values, zero_set_mesh
from ipoly_ros.cli.output import plot_text
from ipoly_ros.estimation.samples import thinned
from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.io.geometry_files import read_geometry

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MESH_SAMPLES = 10_000
MOST_PANELS = 16
PICTURE_SUFFIXES = (".png", ".svg", ".pdf")
DATA_COLOUR, FIT_COLOUR = "#20303c", "#e8833a"


def read_points(path: Path) -> np.ndarray:
    """Return a contour's or a cloud's measured points, or points spread over a mesh."""
    geometry = read_geometry(path)
    if geometry.dimension == 2:
        return geometry.finite_points()
    mesh = geometry.mesh()
    if len(mesh.triangles):
        return mesh.sample(MESH_SAMPLES, np.random.default_rng(0))[0]
    return mesh.vertices


def box_around(points: np.ndarray, margin: float = 0.12) -> np.ndarray:
    """Return the low and high corners of a box a little larger than the points'."""
    low, high = points.min(axis=0), points.max(axis=0)
    return np.array([low, high]) + margin * (high - low).max() * np.array([[-1], [1]])


def surface_near(polynomial: Polynomial, points: np.ndarray, resolution: int) -> Mesh:
    """Return the zero set within the box of these points."""
    low, high = box_around(points, 0.06)
    return zero_set_mesh(polynomial, low, high, resolution)


def draw_curve(
    axes: Axes, polynomial: Polynomial, points: np.ndarray, margin: float = 0.12
) -> None:
    """Draw 2D points, and the zero set around them."""
    low, high = box_around(points, margin)
    ticks = np.linspace(low, high, 300)
    axes.contour(*ticks.T, grid_values(polynomial, ticks).T, [0.0], colors=FIT_COLOUR)
    axes.plot(*points.T, ".", color=DATA_COLOUR, markersize=2)
    axes.set_aspect("equal")


def draw_surface(axes: Axes, polynomial: Polynomial, points: np.ndarray) -> None:
    """Draw 3D points, and the zero set around them, on 3D axes."""
    mesh, (low, high) = surface_near(polynomial, points, 32), box_around(points)
    if len(mesh.triangles):
        style = {"color": FIT_COLOUR, "alpha": 0.55, "linewidth": 0}
        axes.plot_trisurf(*mesh.vertices.T, triangles=mesh.triangles, **style)  # type: ignore[attr-defined]
    axes.plot(*thinned(points, 800).T, ".", color=DATA_COLOUR, markersize=1.5)
    axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), zlim=(low[2], high[2]))
    axes.set_box_aspect(high - low)  # type: ignore[arg-type]
    axes.locator_params(nbins=4)


def save_plot(path: Path, panels: Sequence[tuple[str, Polynomial, np.ndarray]]) -> None:
    """Write a picture with a panel for each title, polynomial and its points."""
    from matplotlib.figure import Figure

    columns = int(np.ceil(np.sqrt(len(panels))))
    rows = -(-len(panels) // columns)
    figure = Figure((5 * columns, 4.6 * rows))
    for place, (title, polynomial, points) in enumerate(panels, 1):
        flat = polynomial.dimension == 2
        axes = figure.add_subplot(rows, columns, place, projection=None if flat else "3d")
        (draw_curve if flat else draw_surface)(axes, polynomial, thinned(points, 3000))
        axes.set_title(plot_text(title), fontsize=10)
    figure.savefig(path, dpi=110)
