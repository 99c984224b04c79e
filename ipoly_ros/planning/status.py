"""The state of a run."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from ipoly_ros.perception.obstacles import ObstacleMap
from ipoly_ros.recognition.hand_eye import Mount
from ipoly_ros.tracking.track import Reason, Track


@dataclass(frozen=True, eq=False)
class Status:
    """The run so far. Poses are of the sensor's optical frame, in the fixed frame.

    Attributes:
        tracks: The objects, oldest first. They are live, and change with later updates.
        reason: Why the run has ended, or None while it goes on.
        candidates: The poses (n, 4, 4) that could come next, best first; none once it has ended.
        gains: The planner's score of each.
        views: How many have been taken. Frames that repeat a pose are one view.
        travel: The length of the straight lines between them, in metres.
        path: Their poses (n, 4, 4).
        warnings: What the user should know, one line each. Each is given once in a run.
        mount: The hand-eye error that the views show. The results are corrected by it.
        obstacle_map: The run's, which is live too.
    """

    tracks: tuple[Track, ...] = ()
    reason: Reason | None = None
    candidates: np.ndarray = field(default_factory=lambda: np.empty((0, 4, 4)))
    gains: np.ndarray = field(default_factory=lambda: np.empty(0))
    views: int = 0
    travel: float = 0.0
    path: np.ndarray = field(default_factory=lambda: np.empty((0, 4, 4)))
    warnings: tuple[str, ...] = ()
    obstacle_map: ObstacleMap = field(default_factory=ObstacleMap)
    mount: Mount | None = None

    @property
    def obstacles(self) -> np.ndarray:
        """All that has been measured above the support (n, 3), tracked or not."""
        return self.obstacle_map.points

    @property
    def done(self) -> bool:
        """Whether the run has ended, so that each track's result is final."""
        return self.reason is not None

    @property
    def next_view(self) -> np.ndarray | None:
        """Where to go. None once the run has ended, and until an object has been seen."""
        return self.candidates[0] if len(self.candidates) else None
