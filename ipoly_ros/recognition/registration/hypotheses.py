"""Many posed models, each fitted to one view and scored."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ipoly_ros.kernels import kernel


@dataclass(frozen=True, eq=False)
class PoseHypotheses:
    """One row for each fit.

    Attributes:
        model_ids: The model's number in the library.
        poses: From the view's data frame to the model's centred frame.
        statistics: See `icp`.
        costs: The negative log-likelihood.
    """

    model_ids: np.ndarray
    poses: np.ndarray
    statistics: np.ndarray
    costs: np.ndarray

    def __len__(self) -> int:
        return len(self.model_ids)

    def __getitem__(self, rows: np.ndarray | slice) -> PoseHypotheses:
        return PoseHypotheses(*(column[rows] for column in vars(self).values()))

    @classmethod
    def joined(cls, parts: Sequence[PoseHypotheses]) -> PoseHypotheses:
        """Put several sets of fits end to end."""
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(np.concatenate(column) for column in columns))

    def best(self, count: int, per_object: int, radius: float, apart: float) -> PoseHypotheses:
        """Return the cheapest fits whose poses differ by more than `apart` radii."""
        order = np.argsort(self.costs, kind="stable")
        return self[distinct(self.model_ids, self.poses, order, radius, apart, count, per_object)]


@kernel
def distinct(
    model_ids: np.ndarray,
    poses: np.ndarray,
    order: np.ndarray,
    radius: float,
    apart: float,
    count: int,
    per_object: int,
) -> np.ndarray:
    """Go through `order`, and keep each pose that is not near a kept one of the same object."""
    kept = np.empty(count, np.int64)
    found = 0
    for row in order:
        if found == count:
            break
        siblings, nearest = 0, np.inf
        for other in kept[:found]:
            if model_ids[other] == model_ids[row]:
                siblings += 1
                gap = 0.0
                for i in range(3):
                    gap += ((poses[row, i, 3] - poses[other, i, 3]) / radius) ** 2
                    for j in range(3):
                        gap += (poses[row, i, j] - poses[other, i, j]) ** 2 / 2
                nearest = min(nearest, gap)
        if siblings < per_object and nearest > apart * apart:
            kept[found] = row
            found += 1
    return kept[:found]
