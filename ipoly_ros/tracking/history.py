"""The sensor's way through one run."""

from __future__ import annotations

from collections import deque

import numpy as np

from ipoly_ros.geometry.sensor import REPEAT, parallax

KEPT_POSES = 1000


class ViewHistory:
    """The distinct views of a run, in order.

    Attributes:
        path: The optical poses of the latest.
        views: How many there have been.
        travel: The length of the straight lines between them, in metres.
    """

    def __init__(self) -> None:
        self.path: deque[np.ndarray] = deque(maxlen=KEPT_POSES)
        self.views, self.travel = 0, 0.0

    def visit(self, pose: np.ndarray, distance: float) -> bool:
        """Count a view of something `distance` away, unless it repeats the last. Say which."""
        if self.path:
            if parallax(pose[None], self.path[-1][None], distance)[0, 0] <= REPEAT:
                return False
            self.travel += float(np.linalg.norm(pose[:3, 3] - self.path[-1][:3, 3]))
        self.views += 1
        self.path.append(pose)
        return True
