"""Stepping over a model that fits a probe's contacts, to test all of it and to tell its rivals."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ipoly_ros.estimation.posterior.patches import Patches
from ipoly_ros.geometry.poses import transform_points
from ipoly_ros.planning.probe.lines import Lines
from ipoly_ros.planning.settings import ProbeSettings
from ipoly_ros.recognition.models.model import Model
from ipoly_ros.recognition.touch import Fit
from ipoly_ros.tracking.track import model_patches

PLACES = 2048
TESTED_WITHIN = 0.1
"""A place is tested by a contact within this share of the model's size."""
RELIEF = 3.0
"""Height over a place's tangent plane counts this many times, so that small bumps are touched."""
NEAR_A_STRAY, WHERE_RIVALS_DIFFER = 0.35, 0.15
"""The distance shrinks to these shares of itself."""
LEAST_TESTED, MOST_MISSING = 0.4, 0.005
"""The shares of a model's surface that must be touched, and that may have been sought in vain."""
MOST_NOISE = 0.05
"""Contacts whose error passes this share of a model's size cannot test it."""
SAME_SIDE = -0.3
"""A step may turn the normal to this cosine: over an edge, but not through a wall."""
ALONG_APPROACH = np.linspace(0.1, 1.0, 10)


class Route:
    """The places on one posed model that a probe can approach, and the steps between them.

    Attributes:
        fit: The one that the route was made for.
        places: At the pose of the last update.
        goals: Which of them are still to be touched.
        is_tested: Whether none is, and enough of the model has been found where it should be.
    """

    def __init__(self, fit: Fit, probe: ProbeSettings, lines: Lines) -> None:
        from scipy.spatial import cKDTree

        self.fit, every = fit, model_patches(fit.model, PLACES)
        clear = every[_has_room(fit.model, every, probe)]
        self._own = own = clear[lines.poses(clear.transformed(fit.pose))[1]]
        self._off_edges = _is_off_edges(fit.model, own)
        self._every, self._step = every, max(probe.step, 2 * every.spacing)
        first, second = cKDTree(own.points).query_pairs(self._step, output_type="ndarray").T
        same_side = (own.normals[first] * own.normals[second]).sum(axis=1) > SAME_SIDE
        self._linked = np.eye(len(own), dtype=bool)
        self._linked[first, second] = self._linked[second, first] = same_side

    def leads_over(self, fit: Fit) -> bool:
        """Return whether a fit is this route's own, refined."""
        moved = transform_points(fit.pose - self.fit.pose, fit.model.points[:32])
        return fit.model is self.fit.model and bool(np.abs(moved).max() < self._step / 2)

    def must_meet(self, line: Patches) -> bool:
        """Return whether a line aims at a place so far from an edge that it cannot slip past."""
        return bool(self.places[self._off_edges].gaps(line.points)[0] < 0.05 * self._step)

    def update(self, fit: Fit, rivals: Sequence[Fit], lines: Lines) -> None:
        """Find what is left to test, given the lines that were tried, and those ruled out."""
        places = self.places = self._own.transformed(fit.pose)
        contacts, usual = fit.touches.contacts, TESTED_WITHIN * fit.model.size
        doubted = contacts[fit.squares > 9.0].gaps(places.points) < usual
        within = np.where(doubted, NEAR_A_STRAY * usual, usual)
        for rival in rivals:
            offsets = rival.offsets(places.points)
            within[offsets > max(1.0, 0.6 * offsets.max(initial=0.0))] = WHERE_RIVALS_DIFFER * usual
        gaps = _gaps_with_relief(places, contacts)
        aimed = lines.tried.gaps(places.points, places.normals)
        sought = aimed < within.clip(max=NEAR_A_STRAY * usual)
        self._open = lines.refused.gaps(places.points, places.normals) > lines.refused.spacing / 2
        self.goals = (gaps > within) & ~sought & self._open
        every = self._every.transformed(fit.pose)
        touched = np.mean(contacts.gaps(every.points, every.normals) <= usual)
        missing = np.count_nonzero(contacts.gaps(places.points[sought]) > usual) / len(every)
        found = bool(touched > LEAST_TESTED and missing < MOST_MISSING)
        self.is_tested = found and fit.sigma < MOST_NOISE * fit.model.size and not self.goals.any()

    def next_steps(self, here: Patches) -> tuple[Patches, np.ndarray]:
        """Return the lines within a step of one, with gains that lead to the nearest goal.

        If no steps lead to any, the goals themselves are returned, the nearest gaining most.
        """
        places, goals = self.places, np.flatnonzero(self.goals)
        distances = np.linalg.norm(places.points - here.points[0], axis=1)
        elsewhere = distances > 0.1 * self._step
        near = elsewhere & (distances < 1.1 * self._step) & self._open
        near &= places.normals @ here.normals[0] > SAME_SIDE
        reached, front = self.goals.copy(), self.goals
        while front.any() and not (front & near).any():
            front = self._linked[front].any(axis=0) & self._open & ~reached
            reached |= front
        if not front.any():
            return places[self.goals & elsewhere], -distances[self.goals & elsewhere]
        lines = places[front & near]
        offsets = np.linalg.norm(lines.points[:, None] - places.points[goals], axis=2)
        tests = np.count_nonzero(offsets < TESTED_WITHIN * self.fit.model.size, axis=1)
        return lines, tests - offsets.min(axis=1) / self._step


def _has_room(model: Model, places: Patches, probe: ProbeSettings) -> np.ndarray:
    """Return which places have no part of the model near their line of approach."""
    heights = probe.approach * ALONG_APPROACH[:, None]
    above = (places.points + heights[..., None] * places.normals).reshape(-1, 3)
    gaps = model.distances(above).reshape(len(heights), -1)
    return np.asarray((gaps > np.minimum(heights / 2, probe.step / 3)).all(axis=0))


def _is_off_edges(model: Model, places: Patches) -> np.ndarray:
    """Return which places have their face on all sides."""
    from scipy.spatial import cKDTree

    distances, near = cKDTree(model.points).query(places.points, 16)
    same_face = np.einsum("nkd,nd->nk", model.normals[near], places.normals) > 0.7
    offsets = np.einsum("nk,nkd->nd", same_face, model.points[near] - places.points[:, None])
    return np.linalg.norm(offsets, axis=1) < 0.25 * (same_face * distances).sum(axis=1) + 1e-12


def _gaps_with_relief(places: Patches, contacts: Patches) -> np.ndarray:
    """Return each place's distance to the nearest contact on its side, with heights stretched."""
    points, others = places.points - contacts.points[0], contacts.points - contacts.points[0]
    points, others, normals = (each.astype(np.float32) for each in (points, others, places.normals))
    heights = normals @ others.T - (normals * points).sum(axis=1, keepdims=True)
    squares = (RELIEF**2 - 1) * heights**2 - 2 * points @ others.T + (others**2).sum(axis=1)
    squares[normals @ contacts.normals.astype(np.float32).T < 0] = np.inf
    return np.sqrt(np.maximum(squares.min(axis=1) + (points**2).sum(axis=1), 0.0))
