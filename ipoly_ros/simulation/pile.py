"""A bin of parts that are dropped in, and picked out one by one."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ipoly_ros.errors import SettingsError
from ipoly_ros.geometry.camera import Camera
from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.geometry.poses import invert, look_at, make_pose, random_rotation
from ipoly_ros.geometry.raster import render
from ipoly_ros.simulation.fixtures import open_bin
from ipoly_ros.simulation.physics import settle
from ipoly_ros.simulation.solids import joined
from ipoly_ros.simulation.stage import Placed

USUAL_PARTS, MOST_PARTS = 12, 200
PROPORTIONS = np.array([1.0, 0.73, 0.36])
"""Of a bin's inside, as of a small stacking crate."""

FULLNESS = 0.45
"""The parts' bounding boxes take at most this share of the bin."""

WALL = 0.015
"""The thickness of a bin's walls and floor, as a share of its length."""


@dataclass(frozen=True, eq=False)
class Pile:
    """Parts at rest in a bin that stands on z = 0 about the origin.

    Attributes:
        inside: The bin's length, width and depth.
    """

    parts: tuple[Placed, ...]
    inside: np.ndarray

    @classmethod
    def drop(cls, meshes: Mapping[str, Mesh], count: int, rng: np.random.Generator) -> Pile:
        """Drop `count` parts, of each mesh in turn, into a bin of a size that suits them."""
        if not 1 <= count <= MOST_PARTS:
            raise SettingsError(f"a bin holds 1 to {MOST_PARTS} parts, not {count}")
        names = [list(meshes)[number % len(meshes)] for number in rng.permutation(count)]
        cell = 1.02 * max(float(np.linalg.norm(meshes[name].extent)) for name in names)
        volume = sum(meshes[name].extent.prod() for name in names) / FULLNESS
        inside = PROPORTIONS * max(np.cbrt(volume / PROPORTIONS.prod()), 2.8 * cell)
        centres = _start_places(count, inside, cell, rng)
        parts = []
        for name, centre in zip(names, centres, strict=True):
            turn = random_rotation(rng)
            pose = make_pose(turn, centre - turn @ meshes[name].centre)
            parts.append(Placed(name, meshes[name], pose))
        return cls(tuple(parts), inside)._settled()

    @property
    def bin(self) -> Mesh:
        """The bin itself."""
        return open_bin(self.inside, WALL * self.inside[0])

    @property
    def surfaces(self) -> list[Mesh]:
        """The parts' meshes, where they lie."""
        return [part.surface for part in self.parts]

    def nearest(self, T_world_model: np.ndarray) -> int:
        """Return the number of the part whose centre is nearest to where a pose would put it."""
        moves = [
            (part.T_world_model - T_world_model) @ (*part.mesh.centre, 1) for part in self.parts
        ]
        return int(np.argmin(np.linalg.norm(moves, axis=1)))

    def without(self, number: int) -> Pile:
        """Return the pile after one part is taken out, and the rest have settled again."""
        parts = tuple(part for part in self.parts if part is not self.parts[number])
        return replace(self, parts=parts)._settled()

    def covered(self, number: int) -> float:
        """Return the share of a part that has another straight above it."""
        part = self.parts[number].surface
        far = 1000 * part.diameter
        camera = Camera.from_field_of_view(128, 128, 1.5 * part.diameter / far)
        T_camera_world = invert(look_at(part.centre + np.array([0, 0, far]), part.centre))
        alone = render(part, T_camera_world, camera)[0]
        together = render(joined(*self.surfaces), T_camera_world, camera)[0]
        return float(np.mean((together < alone)[np.isfinite(alone)]))

    def overhead(self, rng: np.random.Generator, distance: float | None = None) -> np.ndarray:
        """Return a sensor's pose over the bin, tilted by up to 12 degrees, with x along the bin."""
        direction = np.append(rng.uniform(-0.15, 0.15, 2), 1.0)
        eye = direction / np.linalg.norm(direction) * (distance or self.working_distance)
        return look_at(eye, np.zeros(3), up=(0, 1, 0))

    @property
    def working_distance(self) -> float:
        """The height from which the usual cameras see the whole bin."""
        return float(1.7 * self.inside[0])

    def _settled(self) -> Pile:
        meshes, poses = [p.mesh for p in self.parts], [p.T_world_model for p in self.parts]
        poses = settle(meshes, poses, self.inside[:2].tolist(), WALL * self.inside[0])
        parts = (replace(p, T_world_model=pose) for p, pose in zip(self.parts, poses, strict=True))
        return replace(self, parts=tuple(parts))


def _start_places(
    count: int, inside: np.ndarray, cell: float, rng: np.random.Generator
) -> np.ndarray:
    """Stack balls of diameter `cell` over random places in a bin, each on those before it."""
    places = np.zeros((count, 3))
    places[:, :2] = rng.uniform(-0.5, 0.5, (count, 2)) * (inside[:2] - cell)
    for number, place in enumerate(places):
        room = cell**2 - np.sum((places[:number, :2] - place[:2]) ** 2, axis=1)
        clear = places[:number, 2][room > 0] + np.sqrt(room[room > 0])
        place[2] = clear.max(initial=WALL * inside[0] + cell / 2)
    return places
