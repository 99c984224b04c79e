"""The local sensor of section 9 of the implicit polynomials paper: its steps and their gains."""

from __future__ import annotations

import numpy as np

from ipoly_ros.estimation.posterior.contacts import ContactPosterior
from ipoly_ros.estimation.posterior.patches import NO_PATCHES, Patches
from ipoly_ros.estimation.posterior.prior import directions
from ipoly_ros.geometry.poses import look_at
from ipoly_ros.planning.settings import ProbeSettings

AROUND = 24
SINGULAR_SLOPE = 0.25
"""f is about a distance, so a gradient shorter than this is near a singular point."""
NEAR = 0.35
"""Guessed surface is tested by a measurement within this share of the object's radius."""
KEPT_GOALS = 400
ALONG_LINE, LINE_WEIGHTS = np.polynomial.hermite_e.hermegauss(5)
"""Where a contact may fall on its line, in standard deviations, and how often."""


def step_lines(
    posterior: ContactPosterior, contact: np.ndarray, outward: np.ndarray, step: float
) -> Patches:
    """Return the lines that could follow a contact: a point on each, and its outward direction.

    They pass through a circle of radius `step` in the tangent plane, along the normal. Near a
    singular point there is no tangent plane: they then cross the surface, along its normals,
    where a sphere of that radius cuts it.
    """
    polynomial = posterior.polynomial
    foot = posterior.feet(Patches(contact[None], outward[None], 0.0))
    gradient = polynomial.gradient(foot)[0]
    if np.linalg.norm(gradient) > SINGULAR_SLOPE and gradient @ outward > 0:
        frame = look_at(foot[0], foot[0] + gradient)
        angles = np.linspace(0, 2 * np.pi, AROUND, endpoint=False)
        circle = np.column_stack([np.cos(angles), np.sin(angles)]) @ frame[:3, :2].T
        return Patches(foot + step * circle, np.tile(frame[:3, 2], (AROUND, 1)), step)
    sphere = foot + step * directions(16 * AROUND)
    points = sphere[np.argsort(np.abs(polynomial.distance(sphere)))[:AROUND]]
    return Patches(points, posterior.normals(points, outward[None], 1e-6), step)


class Search:
    """Keeps a probe heading for the parts of a guessed surface that it has not been near.

    The guess may hold surface that does not exist. So a place is given up once the probe has
    passed by it, or has headed for it for as long as a walk round the object would take.
    """

    def __init__(self, probe: ProbeSettings) -> None:
        self._step, self._passed, self._sought = probe.step, NO_PATCHES, np.empty((0, 3))
        self._near = max(NEAR * probe.radius, 1.25 * probe.step)
        self._patience = np.pi * probe.radius / probe.step
        self._goal = self._sought

    def note(self, start: np.ndarray, end: np.ndarray) -> None:
        """Take in the straight way of one measurement."""
        way = np.linspace(start, end, 4)
        self._passed = self._passed + Patches(way, np.zeros_like(way), 0.0)
        self._sought = np.vstack([self._sought[-KEPT_GOALS:], self._goal])

    def untried(self, guess: Patches) -> tuple[Patches, np.ndarray]:
        """Return the guess less what the probe has passed through, and which of that to visit."""
        gaps = self._passed.gaps(guess.points)
        guess, gaps = guess[gaps > self._step], gaps[gaps > self._step]
        goals = gaps > self._near
        offsets = guess.points[goals, None] - self._sought
        goals[goals] = ((offsets**2).sum(axis=2) < self._near**2).sum(axis=1) < self._patience
        return guess, goals

    def headway(self, posterior: ContactPosterior, goals: Patches, lines: Patches) -> np.ndarray:
        """Return how many steps nearer each line is to the goal with most variance for the way."""
        here = posterior.patches.points[-1]
        ways = np.linalg.norm(goals.points - here, axis=1)
        chosen = np.argmax(posterior.sigma(goals.points) ** 2 / (ways + 2 * self._step))
        self._goal = goals.points[chosen, None]
        return (ways[chosen] - np.linalg.norm(lines.points - self._goal, axis=1)) / self._step


def line_gains(posterior: ContactPosterior, lines: Patches, criterion: str) -> np.ndarray:
    """Return each line's gain.

    One contact multiplies det Psi by 1 + (variance of the surface there) / noise². `det` takes
    the best place on the line where the contact may fall, and `volume` averages 1 / det Psi over
    those places. `variance` is the predictive variance where it is expected.
    """
    expected = posterior.meet(lines.points, lines.normals, lines.spacing / 2)
    predictive = posterior.sigma(expected) ** 2 + posterior.error**2
    if criterion == "variance":
        return predictive
    spread = np.minimum(np.sqrt(predictive), lines.spacing / 2)
    places = expected + (ALONG_LINE[:, None] * spread)[..., None] * lines.normals
    variances = posterior.sigma(places.reshape(-1, 3)) ** 2
    factors = 1.0 + variances.reshape(len(ALONG_LINE), -1) / posterior.error**2
    if criterion == "volume":
        return -np.log(np.average(1.0 / factors, axis=0, weights=LINE_WEIGHTS))
    return np.log(factors.max(axis=0))
