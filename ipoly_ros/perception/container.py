"""Telling a bin from its load: a rim that goes all round a hollow, wider than what is in it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ipoly_ros.perception.scene import Scene
from ipoly_ros.perception.support import Support

WIDER = 1.5
"""A bin is at least this many times as wide as an object in it."""

SECTORS, ENCLOSING = 16, 11
"""The rim must be seen in this many of the sectors round its middle."""

WALL = 0.07
"""A part of the bin lies within this share of its width of its outline, or of its floor."""


@dataclass(frozen=True, eq=False)
class Container:
    """A bin's parts in the scene, and its footprint on the support."""

    parts: frozenset[int]
    footprint: Support

    def holds(self, points: np.ndarray) -> bool:
        """Return whether most of some points are over the bin."""
        return bool(np.mean(self.footprint.overhang(points) < 0) > 0.5)


def find_container(scene: Scene, candidates: list[int], object_size: float) -> Container | None:
    """Return the bin that some parts of a scene form round objects of a size, if they do."""
    support, points = scene.support, scene.grid.points
    bodies = [scene.bodies[part] for part in candidates]
    long = [body for body in bodies if object_size < body.widths.max() < 2 * scene.largest]
    if support is None or not long:
        return None
    footprint = replace(support, outline=np.max([body.outline for body in long], axis=0))
    cells = points[np.concatenate([body.cells for body in long])]
    heights, places = support.heights(cells), cells @ support.axes.T
    places = places[heights > 0.6 * np.quantile(heights, 0.95)]
    places -= (places.min(axis=0) + places.max(axis=0)) / 2
    sectors = np.arctan2(places[:, 1], places[:, 0]) * (SECTORS / 2 / np.pi) % SECTORS
    is_hollow = np.mean(np.linalg.norm(places, axis=1) < 0.2 * footprint.width) < 0.05
    encloses = np.count_nonzero(np.bincount(sectors.astype(int)) >= 3) >= ENCLOSING
    if not (is_hollow and encloses and footprint.width > WIDER * object_size):
        return None
    thickness, parts = WALL * footprint.width, set()
    for body in bodies:
        beyond = np.abs(footprint.overhang(points[body.cells[:: len(body.cells) // 100 + 1]]))
        is_inside = footprint.overhang(points[body.cells[:1]])[0] < 0
        is_floor = is_inside and body.high < 0.3 * thickness
        if body in long or is_floor or np.mean(beyond < thickness) > 0.8:
            parts.update(body.parts)
    return Container(frozenset(parts), footprint)
