"""Emptying a simulated bin: look until a part is recognised, take it out, and look again."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ipoly_ros.geometry.view import Frame
from ipoly_ros.loop import Loop, Status
from ipoly_ros.recognition.result import Result
from ipoly_ros.simulation.pile import Pile
from ipoly_ros.simulation.rangefinder import NOISE_RANGE, Rangefinder, RangefinderSettings
from ipoly_ros.simulation.run import explore
from ipoly_ros.simulation.stage import Placed

FREE = 0.01
"""A part is free to lift when at most this share of it has another straight above it."""


@dataclass(frozen=True, eq=False)
class Pick:
    """The result that was acted on, the part that was there, and how much of it was covered."""

    result: Result
    part: Placed
    covered: float

    @property
    def is_free(self) -> bool:
        """Whether the part could be lifted straight up."""
        return self.covered <= FREE


class Picking:
    """A pile, and a sensor that starts over it before each pick.

    Attributes:
        views: The frames taken so far.
    """

    def __init__(
        self,
        loop: Loop,
        pile: Pile,
        settings: RangefinderSettings,
        rng: np.random.Generator,
        distance: float | None = None,
    ) -> None:
        self.loop, self.pile, self.views = loop, pile, 0
        self.sensor = Rangefinder(pile.surfaces, settings, int(rng.integers(2**31)), [pile.bin])
        self.home = pile.overhead(rng, distance or max(pile.working_distance, NOISE_RANGE))

    def look(self) -> Iterator[tuple[Frame, Status]]:
        """Go wherever the loop asks, and yield every step. The loop is given no masks."""
        for step in explore(self.loop, self.sensor, self.home, masks=False):
            self.views += 1
            yield step

    def pick(self) -> Pick | None:
        """Take out the part at the first `recognized` result, if any, and let the rest settle."""
        results = [track.result for track in self.loop.status.tracks]
        result = first_pick(results)
        if result is None or not self.pile.parts:
            return None
        number = self.pile.nearest(result.candidates[0].pose)
        pick = Pick(result, self.pile.parts[number], self.pile.covered(number))
        self.pile = self.pile.without(number)
        self.sensor.show(self.pile.surfaces)
        return pick


def first_pick(results: list[Result]) -> Result | None:
    """Return the `recognized` result that comes first in the pick order."""
    sure = [result for result in results if result.state == "recognized"]
    return min(sure, key=lambda result: result.rank or np.inf, default=None)
