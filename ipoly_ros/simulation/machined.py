"""Seeded machined parts, and near misses of each that must not pass for it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ipoly_ros.errors import SettingsError
from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.geometry.poses import look_at
from ipoly_ros.simulation.part_families import FAMILIES, Design, rod

LARGER = 1.06


@dataclass(frozen=True, eq=False)
class Part:
    """One generated part.

    Attributes:
        hand: `left` or `right`, for a part whose other hand is a part too.
        size: Its diameter in metres, if it is scaled.
    """

    family: str
    seed: tuple[int, int]
    hand: str | None = None
    size: float | None = None

    @cached_property
    def mesh(self) -> Mesh:
        """The finished part."""
        design, scale = self._design()
        return _to_mesh(design.solid, scale)

    @cached_property
    def near_misses(self) -> dict[str, Mesh]:
        """Parts that differ a little: `larger`, `extra_hole`, `undrilled` and `mirrored`.

        The last two are left out where they would be the part itself, or its other hand.
        """
        design, scale = self._design()
        solids = {"larger": design.solid.scale([LARGER] * 3), "extra_hole": _drilled(design.solid)}
        if design.cuts:
            solids["undrilled"] = design.blank
        if design.chiral and not self.hand:
            solids["mirrored"] = design.mirrored().solid
        return {kind: _to_mesh(solid, scale) for kind, solid in solids.items()}

    def _design(self) -> tuple[Design, float]:
        """Return the design, and the metres in each of its millimetres."""
        design = FAMILIES[self.family](np.random.default_rng(self.seed))
        scale = self.size / _to_mesh(design.solid, 1.0).diameter if self.size else 0.001
        return design.mirrored() if self.hand == "right" else design, scale


def machined_parts(
    count: int, seed: int = 0, families: Sequence[str] = tuple(FAMILIES), size: float | None = None
) -> dict[str, Part]:
    """Return parts by name, from each family in turn. A bracket is followed by its other hand.

    Args:
        count: How many. A larger count only adds to the parts of a smaller one.
        seed: Of their dimensions.
        families: Names from `FAMILIES`.
        size: Scales every part to this diameter in metres. By default they are 20 to 150 mm.
    """
    if not families or set(families) - set(FAMILIES):
        raise SettingsError(f"the families are {', '.join(FAMILIES)}, not {list(families)}")
    if size is not None and not 0 < size < np.inf:
        raise SettingsError(f"the size must be a positive length, not {size}")
    parts: dict[str, Part] = {}
    for number in range(count):
        family = families[number % len(families)]
        for hand in ("left", "right") if family == "bracket" else (None,):
            name = f"{family}_{number}_{hand}" if hand else f"{family}_{number}"
            parts[name] = Part(family, (seed, number), hand, size)
    return dict(list(parts.items())[:count])


def _to_mesh(solid: Any, scale: float) -> Mesh:
    mesh = solid.to_mesh64()
    return Mesh(scale * np.array(mesh.vert_properties)[:, :3], np.array(mesh.tri_verts))


def _drilled(solid: Any) -> Any:
    """Drill one more hole, square to the surface, at the best of some random places."""
    mesh = _to_mesh(solid, 1.0)
    radius = 0.035 * mesh.diameter
    drill = rod(radius, -0.2 * radius, 4 * radius)
    points, normals = mesh.sample(24, np.random.default_rng(0))
    options = (solid - drill.transform(pose[:3]) for pose in look_at(points, points - normals))
    return min(options, key=lambda option: option.volume())
