"""The sensor's noise, from the data alone."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ipoly_ros.geometry.solve import normal_equations, solve_in_place
from ipoly_ros.kernels import kernel, step

PATCHES = 40
PATCH_RADIUS = 2.8
MOST_IN_PATCH = 64
FEWEST_IN_PATCH = 10
WAVE_LAG = 7
FEWEST_BENDS = 150

WHITE, CORRELATED = 1.18, 1.08
"""The whiteness above which no error is shared, and below which it is shared in full."""

TOLERANCE = 1.5e-4
"""How far, in metres, even a good part is taken to be from its model."""


@dataclass(frozen=True)
class Noise:
    """Standard deviations in metres.

    Attributes:
        raw: Of one point from the sensor.
        independent: Of an averaged point, if the raw points' errors are independent.
        shared: Of the error that neighbours share, which averaging does not remove.
        model: Of the model's surface.
    """

    raw: float
    independent: float
    shared: float
    model: float

    @property
    def scale(self) -> float:
        """The Student's t scale of the residuals that the right model at the right pose leaves."""
        return 0.7 * math.hypot(self.independent, self.shared, self.model)

    @property
    def shared_share(self) -> float:
        """How much of the variance is shared, from 0 to 1."""
        return (0.7 * self.shared / self.scale) ** 2

    @property
    def blur(self) -> float:
        """A sensor whose neighbouring pixels share errors also smears edges."""
        return 2.0 * self.shared


def estimate_noise(
    raw: float,
    whiteness: float,
    per_cell: float,
    averaged: np.ndarray,
    spacing: float,
    cell: float,
    waves: float,
) -> Noise:
    """Split the noise into the part that averaging a cell removes and the part that stays.

    Shared errors show in three ways. Neighbouring pixels err together. The cells' means are
    rougher than independent errors would leave them, evenly all over, which fine shape is not.
    And a plane round the object has `waves`, which on the object could not be told from shape.
    """
    independent = raw / math.sqrt(per_cell)
    rays = np.array(averaged.T, np.float32, order="C")
    rays[:2] /= rays[2]
    rough = np.sort(_patches(rays, PATCH_RADIUS * spacing, PATCHES, False)[0])
    smoothest, usual = rough[[len(rough) // 8, len(rough) // 2]] if len(rough) else (0.0, 0.0)
    left_over = 2.5 * math.sqrt(max(smoothest**2 - (1.3 * independent) ** 2, 0.0))
    by_cells = left_over * _ramp(smoothest / (usual + 1e-12), 0.45, 0.6)
    by_pixels = max(1.7 * usual, 2.5 * raw) * _ramp(whiteness, WHITE, CORRELATED)
    shared = float(min(max(by_cells, by_pixels, waves), 7.0 * raw))
    return Noise(raw, independent, shared, math.hypot(0.04 * cell, TOLERANCE))


def plane_waves(heights: np.ndarray, reach: float) -> float:
    """Return the size of the smooth errors in an image of heights over a plane.

    Second differences cancel any tilt. Between neighbours they hold the independent errors, and
    between cells further apart the smooth ones too. Cells beyond `reach` are not of the plane.
    """
    with np.errstate(invalid="ignore"):
        heights = np.where(np.abs(heights) < reach, heights, np.nan)
    spreads = []
    for lag in (1, WAVE_LAG):
        bends = np.concatenate(
            [
                (lines[2 * lag :] - 2 * lines[lag:-lag] + lines[: -2 * lag]).ravel()
                for lines in (heights[:, ::2], heights[::2].T)
            ]
        )
        bends = np.abs(bends[np.isfinite(bends)])
        if len(bends) < FEWEST_BENDS:
            return 0.0
        spreads.append(np.partition(bends, len(bends) // 2)[len(bends) // 2] / (0.6745 * 6**0.5))
    return math.sqrt(max(spreads[1] ** 2 - (1.3 * spreads[0]) ** 2, 0.0))


def _ramp(value: float, none: float, full: float) -> float:
    return min(max((value - none) / (full - none), 0.0), 1.0)


@step
def _whiteness(rows: np.ndarray, count: int, system: np.ndarray) -> float:
    """Return how much the residuals of nearest neighbours differ: about 1 if independent."""
    for i in range(count):
        for term in range(6):
            rows[6, i] -= system[term, 6] * rows[term, i]
    differences, squares = 0.0, 1e-30
    for i in range(count):
        nearest, least = i, np.float32(np.inf)
        for j in range(count):
            gap = (rows[1, i] - rows[1, j]) ** 2 + (rows[2, i] - rows[2, j]) ** 2
            if j != i and gap < least:
                nearest, least = j, gap
        differences += 0.5 * (rows[6, i] - rows[6, nearest]) ** 2
        squares += rows[6, i] ** 2
    return differences / squares


@kernel
def _patches(rays: np.ndarray, radius: float, patches: int, want_whiteness: bool) -> np.ndarray:
    """Fit quadrics to small patches. Return their residuals' size and whiteness (2, patches)."""
    across, down, depth = rays[0], rays[1], rays[2]
    measures = np.zeros((2, patches))
    gaps = np.empty(len(depth), np.float32)
    rows, system = np.empty((7, MOST_IN_PATCH), np.float32), np.empty((7, 7))
    found = 0
    for patch in range(min(patches, len(depth))):
        middle = int((patch * 0.6180339887 + 0.3) % 1.0 * len(depth))
        u, v, z = across[middle], down[middle], depth[middle]
        for i in range(len(depth)):
            gaps[i] = (across[i] - u) ** 2 + (down[i] - v) ** 2
        count, limit = 0, np.float32(radius**2)
        for i in range(len(depth)):
            if gaps[i] < limit and count < MOST_IN_PATCH:
                x, y = (across[i] - u) / radius, (down[i] - v) / radius
                terms = (1.0, x, y, x * x, x * y, y * y, np.float64(depth[i] - z))
                for term in range(7):
                    rows[term, count] = terms[term]
                count += 1
        if count >= FEWEST_IN_PATCH:
            normal_equations(rows, count, system)
            for term in range(6):
                system[term, term] += 1e-4
            solve_in_place(system)
            slope = (system[1, 6] ** 2 + system[2, 6] ** 2) / (radius * z) ** 2
            measures[0, found] = math.sqrt(max(system[6, 6], 0.0) / (count - 6) / (1.0 + slope))
            measures[1, found] = _whiteness(rows, count, system) if want_whiteness else 1.0
            found += 1
    return measures[:, :found]


def raw_noise(rays: np.ndarray, spacing: float) -> tuple[float, float]:
    """Return the raw points' roughness along the normal, and its whiteness.

    Patches that hold an edge are rougher than the rest, and say nothing of whiteness. Where the
    first patches leave it in doubt, more are taken.

    Args:
        rays: x / z, y / z and z of the points, as three rows.
        spacing: The distance between neighbours in x / z and y / z.
    """
    for patches in (PATCHES, 4 * PATCHES):
        sizes, whites = _patches(rays, PATCH_RADIUS * spacing, patches, True)
        if not len(sizes):
            return 0.0, 1.0
        raw = float(np.sort(sizes)[len(sizes) // 2])
        whiteness = float(whites[sizes <= 1.5 * raw].mean())
        if not CORRELATED - 0.05 < whiteness < WHITE + 0.03:
            break
    return raw, whiteness
