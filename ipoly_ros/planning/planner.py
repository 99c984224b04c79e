"""What the loop asks of a planner: a camera's, or a probe's."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from ipoly_ros.tracking.history import ViewHistory
from ipoly_ros.tracking.track import Track


class Planner(Protocol):
    """Applies the stop rule, and says where the sensor should go."""

    def plan(self, tracks: Sequence[Track], history: ViewHistory) -> tuple[np.ndarray, np.ndarray]:
        """Give a reason to each track that needs no more; return poses and gains for the rest."""
        ...

    def reject(self, pose: np.ndarray) -> None:
        """Never offer this pose again in this run, nor any that is nearly the same."""
        ...
