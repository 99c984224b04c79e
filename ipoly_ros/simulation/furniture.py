"""Things that stand round the parts in a cell: posts, cartons, panels and bins."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.geometry.poses import invert, make_pose, rotation_about, transform_points
from ipoly_ros.simulation.solids import block

SIZES = {
    "post": ((0.03, 0.03, 0.3), (0.12, 0.12, 1.0)),
    "carton": ((0.2, 0.15, 0.15), (0.45, 0.35, 0.5)),
    "panel": ((0.4, 0.005, 0.3), (1.0, 0.03, 1.0)),
    "bin": ((0.35, 0.3, 0.08), (0.6, 0.4, 0.25)),
}
"""The least and greatest length, width and height of each kind (m)."""
WALL = 0.005
"""The thickness of a bin (m)."""


@dataclass(frozen=True, eq=False)
class Box:
    """A solid box, whose frame is at its centre."""

    T_world_box: np.ndarray
    sides: np.ndarray

    @property
    def mesh(self) -> Mesh:
        return block(-self.sides / 2, self.sides / 2).transformed(self.T_world_box)

    def distances(self, points: np.ndarray) -> np.ndarray:
        """Return how far points (n, 3) are from the box; 0 inside it."""
        beyond = np.abs(transform_points(invert(self.T_world_box), points)) - self.sides / 2
        return np.linalg.norm(np.maximum(beyond, 0.0), axis=1)


def random_furniture(kind: str, centre: tuple[float, float], rng: np.random.Generator) -> list[Box]:
    """Return one piece on the table z = 0: a bin round a place, or another 12 to 45 cm from it."""
    length, width, height = sides = rng.uniform(*SIZES[kind])
    turn, distance = rng.uniform(0, 2 * np.pi), 0.0 if kind == "bin" else rng.uniform(0.12, 0.45)
    place = np.add(centre, distance * np.array([np.cos(turn), np.sin(turn)]))
    pose = make_pose(translation=(*place, height / 2))
    pose = pose @ rotation_about((0, 0, 1), rng.uniform(0, np.pi))
    if kind != "bin":
        return [Box(pose, sides)]
    return [
        Box(pose @ make_pose(translation=side * np.array(offset) / 2), np.array(wall))
        for offset, wall in (
            ((length, 0, 0), (WALL, width, height)),
            ((0, width, 0), (length, WALL, height)),
        )
        for side in (-1, 1)
    ]
