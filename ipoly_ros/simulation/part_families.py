"""Families of machined parts, by constructive solid geometry. Lengths are in millimetres."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import Generator

from ipoly_ros.io.extras import import_extra

THROUGH = 500.0
"""Longer than any part."""


@dataclass(frozen=True, eq=False)
class Design:
    """A blank and the holes or keyways cut in it. No turn mirrors one that is `chiral`."""

    blank: Any
    cuts: Sequence[Any] = ()
    chiral: bool = False

    @cached_property
    def solid(self) -> Any:
        """The finished part."""
        solid = self.blank
        for cut in self.cuts:
            solid = solid - cut
        return solid

    def mirrored(self) -> Design:
        """Return the other hand."""
        blank, *cuts = (solid.mirror((0, 1, 0)) for solid in (self.blank, *self.cuts))
        return Design(blank, cuts, self.chiral)


def _csg() -> Any:
    return import_extra("manifold3d")


def rod(radius: float, low: float, high: float, x: float = 0, y: float = 0, sides: int = 0) -> Any:
    """Return an upright cylinder, or with `sides` a prism."""
    sides = sides or 24 * int(np.ceil(np.sqrt(radius / 2.5)))
    return _csg().Manifold.cylinder(high - low, radius, radius, sides).translate((x, y, low))


def _hole(radius: float, x: float = 0, y: float = 0) -> Any:
    return rod(radius, -THROUGH, THROUGH, x, y)


def _box(low: Sequence[float], high: Sequence[float]) -> Any:
    return _csg().Manifold.cube(tuple(np.subtract(high, low))).translate(low)


def _scattered(rng: Generator, length: float, width: float, count: int) -> np.ndarray:
    """Return places in a rectangle, each in its own cell of a grid of three by two."""
    cells = np.column_stack(np.divmod(rng.choice(6, count, replace=False), 2))
    return (cells + rng.uniform(0.4, 0.6, (count, 2))) * (length / 3, width / 2)


def flange(rng: Generator) -> Design:
    """A disc with a hub, a bore and a bolt circle; half of them have a dowel hole too."""
    radius, thickness, bolts = rng.uniform(28, 50), rng.uniform(6, 12), rng.choice([3, 4, 5, 6, 8])
    hub = radius * rng.uniform(0.4, 0.52)
    blank = rod(radius, 0, thickness) + rod(hub, 0, thickness * rng.uniform(1.4, 2.4))
    bolt_hole = _hole(radius * rng.uniform(0.07, 0.1), 0.77 * radius)
    cuts = [bolt_hole.rotate((0, 0, 360 * number / bolts)) for number in range(bolts)]
    if dowel := bool(rng.random() < 0.5):
        cuts.append(_hole(0.055 * radius, 0.77 * radius).rotate((0, 0, 0.35 * 360 / bolts)))
    return Design(blank - _hole(hub * rng.uniform(0.5, 0.7)), cuts, dowel)


def shaft(rng: Generator) -> Design:
    """A shaft with a step at one end, and a keyway near the other."""
    radius, length = rng.uniform(7, 14), rng.uniform(60, 130)
    step = rod(radius - rng.uniform(1.5, 3), 0, length)
    blank = step + rod(radius, 0, length * rng.uniform(0.6, 0.85))
    ends = length * rng.uniform((0.08, 0.28), (0.14, 0.45))
    cutter = rod(0.28 * radius, radius * rng.uniform(0.6, 0.75), 2 * radius).rotate((0, 90, 0))
    keyway = _csg().Manifold.batch_hull([cutter.translate((0, 0, end)) for end in ends])
    return Design(blank, [keyway])


def bracket(rng: Generator) -> Design:
    """An angle whose upright is narrower than its foot and stands to one side."""
    length, width, height = rng.uniform((50, 32, 28), (85, 50, 50))
    wall, upright, bore = rng.uniform(3, 6), width * rng.uniform(0.55, 0.8), rng.uniform(2.5, 4)
    blank = _box((0, 0, 0), (length, width, wall)) + _box((0, 0, 0), (wall, upright, height))
    places = _scattered(rng, length - 2 * wall, width, 2)
    across = _hole(bore).rotate((0, 90, 0)).translate((0, upright / 2, 0.65 * height))
    return Design(blank, [across, *(_hole(bore, x + 2 * wall, y) for x, y in places)], True)


def plate(rng: Generator) -> Design:
    """A plate with scattered holes, counterbored from one side."""
    length, width, thickness = rng.uniform((75, 45, 6), (120, 70, 12))
    bore, places = rng.uniform(2.5, 4), _scattered(rng, length, width, rng.choice([1, 3, 5]))
    cuts = [_hole(bore, x, y) + rod(1.6 * bore, 0.6 * thickness, THROUGH, x, y) for x, y in places]
    blank = _box((0, 0, 0), (length, width, thickness)) - _box((-1, -1, -1), (5, 5, THROUGH))
    return Design(blank, cuts, True)


def sheet(rng: Generator) -> Design:
    """Flat sheet of 2 mm, with a notch and scattered holes."""
    length, width = rng.uniform((60, 40), (120, 70))
    notch = _box((-1, -1, -1), (*(rng.uniform(0.1, 0.3, 2) * (length, width)), 3))
    places = _scattered(rng, 0.7 * length, width, int(rng.integers(2, 5)))
    cuts = [_hole(rng.uniform(2, 4.5), x + 0.3 * length, y) for x, y in places]
    return Design(_box((0, 0, 0), (length, width, 2)) - notch, cuts)


def gear(rng: Generator) -> Design:
    """A spur gear with straight flanks and a hub; half of them have a keyway in the bore."""
    teeth, module, thickness = int(rng.integers(14, 31)), rng.uniform(1.6, 2.6), rng.uniform(6, 14)
    radii = module * np.tile(teeth / 2 + np.array([-1.25, 1, 1, -1.25]), teeth)
    angles = np.add.outer(np.arange(teeth), [-0.36, -0.12, 0.12, 0.36]).ravel() * 2 * np.pi / teeth
    outline = radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    hub = 0.6 * radii[0]
    blank = _csg().CrossSection([outline]).extrude(thickness)
    bore = _hole(0.55 * hub)
    if rng.random() < 0.5:
        bore += _box((0, -0.17 * hub, -THROUGH), (0.75 * hub, 0.17 * hub, THROUGH))
    return Design(blank + rod(hub, 0, thickness * rng.uniform(1.3, 1.8)), [bore])


def nut(rng: Generator) -> Design:
    """A hexagon nut, with no thread."""
    thread = rng.uniform(10, 24)
    return Design(rod(0.9 * thread, 0, thread * rng.uniform(0.5, 1), sides=6), [_hole(thread / 2)])


def bolt(rng: Generator) -> Design:
    """A bolt with a hexagon head, or a round head with a socket, and no thread."""
    thread = rng.uniform(8, 16)
    shank = rod(thread / 2, -thread * rng.uniform(2.5, 6), 0.1)
    if rng.random() < 0.5:
        return Design(shank + rod(0.9 * thread, 0, 0.65 * thread, sides=6))
    socket = rod(0.46 * thread, 0.4 * thread, THROUGH, sides=6)
    return Design(shank + rod(0.75 * thread, 0, thread), [socket])


def block(rng: Generator) -> Design:
    """A block with a shallow step along one edge, and blind holes in two faces."""
    length, width, height = rng.uniform((50, 30, 16), (80, 45, 28))
    step = _box((-1, 0.75 * width, height - rng.uniform(2, 5)), (THROUGH, THROUGH, THROUGH))
    places = _scattered(rng, length, 0.75 * width, 2)
    cuts = [rod(rng.uniform(2, 3.5), 0.55 * height, THROUGH, x, y) for x, y in places]
    cuts.append(rod(3, -1, 10).rotate((0, 90, 0)).translate((0, 0.4 * width, 0.3 * height)))
    return Design(_box((0, 0, 0), (length, width, height)) - step, cuts, True)


FAMILIES: dict[str, Callable[[Generator], Design]] = {
    family.__name__: family
    for family in (flange, shaft, bracket, plate, sheet, gear, nut, bolt, block)
}
