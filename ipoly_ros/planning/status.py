"""The state of a run, and the sensor's way through it."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ipoly_ros.planning.stop import Reason, overall
from ipoly_ros.tracking.track import KEPT_LOOKS, Track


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
        warnings: What the user should know, one line each.
    """

    tracks: tuple[Track, ...] = ()
    reason: Reason | None = None
    candidates: np.ndarray = field(default_factory=lambda: np.empty((0, 4, 4)))
    gains: np.ndarray = field(default_factory=lambda: np.empty(0))
    views: int = 0
    travel: float = 0.0
    path: np.ndarray = field(default_factory=lambda: np.empty((0, 4, 4)))
    warnings: tuple[str, ...] = ()

    @property
    def done(self) -> bool:
        """Whether the run has ended, so that each track's result is final."""
        return self.reason is not None

    @property
    def next_view(self) -> np.ndarray | None:
        """Where to go. None once the run has ended, and until an object has been seen."""
        return self.candidates[0] if len(self.candidates) else None


class ViewHistory:
    """Where the sensor has been in one run, and where it must not be sent again."""

    def __init__(self) -> None:
        self.path: deque[np.ndarray] = deque(maxlen=KEPT_LOOKS)
        self.rejected: list[np.ndarray] = []
        self.views, self.travel = 0, 0.0

    def repeats(self, pose: np.ndarray, distance: float, angle: float) -> bool:
        """Return whether a pose is this near to the last, in position and in optical axis."""
        if not self.path:
            return False
        aligned = pose[:3, 2] @ self.path[-1][:3, 2] >= np.cos(angle) - 1e-9
        return bool(aligned) and self._step(pose) <= distance

    def visit(self, pose: np.ndarray) -> None:
        """Count a view from this pose."""
        self.travel += self._step(pose) if self.path else 0.0
        self.views += 1
        self.path.append(pose)

    def status(
        self,
        tracks: Sequence[Track],
        poses: np.ndarray,
        gains: np.ndarray,
        warnings: Sequence[str] = (),
    ) -> Status:
        """Return the status, with the poses ranked by their gains."""
        ranks = np.argsort(-gains, kind="stable")
        return Status(
            tracks=tuple(tracks),
            reason=overall(track.reason for track in tracks),
            candidates=poses[ranks],
            gains=gains[ranks],
            views=self.views,
            travel=self.travel,
            path=np.array(self.path),
            warnings=tuple(warnings),
        )

    def _step(self, pose: np.ndarray) -> float:
        return float(np.linalg.norm(pose[:3, 3] - self.path[-1][:3, 3]))
