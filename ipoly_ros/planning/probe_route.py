"""Stepping over a model that fits a probe's contacts, to test all of it and to tell its rivals."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from ipoly_ros.estimation.posterior_patches import Patches
from ipoly_ros.planning.probe_match import Fit
from ipoly_ros.planning.settings import ProbeSettings
from ipoly_ros.planning.track import model_patches

PLACES = 2048
TESTED_WITHIN = 0.1
"""A place is tested by a contact within this share of the model's size."""
NEAR_A_STRAY, WHERE_RIVALS_DIFFER = 0.35, 0.15
"""That distance shrinks to these shares of itself."""
LEAST_TESTED, MOST_MISSING = 0.4, 0.005
"""The shares of a model's surface that must be touched, and that may have been sought in vain."""
SAME_SIDE = -0.3
"""A step may turn the normal to this cosine: over an edge, but not through a wall."""
ALONG_APPROACH = np.linspace(0.1, 1.0, 10)


class Route:
    """The places on one posed model that a probe can approach, and the steps between them.

    Args:
        permitted: Says which lines, through points and along normals, the probe may take.
    """

    def __init__(
        self, fit: Fit, probe: ProbeSettings, permitted: Callable[[Patches], np.ndarray]
    ) -> None:
        from scipy.spatial import cKDTree

        self.fit, every = fit, model_patches(fit.model, PLACES)
        heights = probe.approach * ALONG_APPROACH[:, None]
        above = (every.points + heights[..., None] * every.normals).reshape(-1, 3)
        gaps = fit.model.distances(above).reshape(len(heights), -1)
        clear = every[np.flatnonzero((gaps > np.minimum(heights / 2, probe.step / 3)).all(axis=0))]
        self._own = own = clear[permitted(clear.transformed(fit.pose))]
        self._whole, self._step = len(every), max(probe.step, 2 * every.spacing)
        first, second = cKDTree(own.points).query_pairs(self._step, output_type="ndarray").T
        same_side = (own.normals[first] * own.normals[second]).sum(axis=1) > SAME_SIDE
        self._linked = np.eye(len(own), dtype=bool)
        self._linked[first, second] = self._linked[second, first] = same_side

    def leads_over(self, fit: Fit) -> bool:
        """Return whether a fit is this route's own, refined."""
        motion = (fit.pose - self.fit.pose)[:3]
        moved = self._own.points @ motion[:, :3].T + motion[:, 3] if len(self._own) else motion
        return fit.model is self.fit.model and bool(np.abs(moved).max() < self._step / 2)

    def update(self, fit: Fit, rivals: Sequence[Fit], tried: Patches, refused: Patches) -> None:
        """Find what is left to test, given the lines that were tried, and those ruled out."""
        places = self.places = self._own.transformed(fit.pose)
        contacts, usual = fit.touches.contacts, TESTED_WITHIN * fit.model.size
        doubted = contacts[fit.squares > 9.0].gaps(places.points) < usual
        within = np.where(doubted, NEAR_A_STRAY * usual, usual)
        for rival in rivals:
            offsets = rival.offsets(places.points)
            within[offsets > max(1.0, 0.6 * offsets.max(initial=0.0))] = WHERE_RIVALS_DIFFER * usual
        gaps = contacts.gaps(places.points, places.normals)
        sought = tried.gaps(places.points, places.normals) < within.clip(max=NEAR_A_STRAY * usual)
        self._open = refused.gaps(places.points, places.normals) > refused.spacing / 2
        self.goals = (gaps > within) & ~sought & self._open
        touched = np.count_nonzero(gaps <= usual) / self._whole
        missing = np.count_nonzero((gaps > usual) & sought) / self._whole
        self.is_tested = bool(
            touched > LEAST_TESTED and missing < MOST_MISSING and not self.goals.any()
        )

    def next_steps(self, here: Patches) -> tuple[Patches, np.ndarray]:
        """Return the lines within a step of one, with gains that lead to the nearest goal.

        If no steps lead to any, the goals themselves are returned, the nearest gaining most.
        """
        places, goals = self.places, np.flatnonzero(self.goals)
        distances = np.linalg.norm(places.points - here.points[0], axis=1)
        near = (0.1 * self._step < distances) & (distances < 1.1 * self._step) & self._open
        near &= places.normals @ here.normals[0] > SAME_SIDE
        reached, front = self.goals.copy(), self.goals
        while front.any() and not (front & near).any():
            front = self._linked[front].any(axis=0) & self._open & ~reached
            reached |= front
        if not front.any():
            return places[goals], -distances[goals]
        lines = places[front & near]
        offsets = np.linalg.norm(lines.points[:, None] - places.points[goals], axis=2)
        tests = np.count_nonzero(offsets < TESTED_WITHIN * self.fit.model.size, axis=1)
        return lines, tests - offsets.min(axis=1) / self._step
