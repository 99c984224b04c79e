"""The sensor's noise, from one depth image alone.

Third differences cancel any quadric. Between neighbours they hold the errors of single pixels, and
between pixels further apart also the smooth errors that neighbours share. Edges and fine shape
spoil some tiles of the image, so the smoother tiles are believed.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ipoly_ros.kernels import kernel, step

TILES = 160
LAG = 7
"""Pixels this far apart no longer share the errors of a matching window."""

SMOOTHER, ITS_SHARE = 0.3, 0.88
"""The quantile of the tiles that is believed, and its share of the truth if all are plain noise."""

BY_CHANCE = 1.3
"""The two estimates differ by up to this factor when no error is shared."""

SAME_RANGE = 0.25


@dataclass(frozen=True)
class Noise:
    """In metres along the rays.

    Attributes:
        white: The standard deviation of the errors of single pixels, rounding included.
        smooth: That of the errors that neighbours share, over a few pixels. Broader errors cannot
            be told from shape, and are a few times larger.
        rounding: The step that depth is rounded to, or 0 if that is lost in the noise.
    """

    white: float
    smooth: float
    rounding: float

    @property
    def total(self) -> float:
        """The error to expect of a point, broad errors included."""
        return math.hypot(self.white, 2 * self.smooth)


def estimate_noise(depth: np.ndarray, distance: float) -> Noise:
    """Return the noise of those parts of an image that are about `distance` away."""
    near, far, rounding = _tiles(depth, distance)
    white, wide = (_believed(tiles) for tiles in (near, far))
    white = max(white, rounding / math.sqrt(12))
    return Noise(white, math.sqrt(max(wide**2 - (BY_CHANCE * white) ** 2, 0.0)), rounding)


def _believed(tiles: np.ndarray) -> float:
    tiles = np.sort(tiles[tiles >= 0])
    return float(tiles[int(SMOOTHER * len(tiles))]) / ITS_SHARE if len(tiles) >= 3 else 0.0


@step
def _roughness(depth: np.ndarray, row: int, column: int, down: int, across: int) -> float:
    """Return the noise that third differences at 16 places show, or -1 if few are whole."""
    total, count = 0.0, 0
    for place in range(16):
        top, left = row + place // 4 * 3 - 4 - down, column + place % 4 * 3 - 4 - across
        bottom, right = top + 3 * down, left + 3 * across
        if top >= 0 and left >= 0 and bottom < depth.shape[0] and right < depth.shape[1]:
            first, second = depth[top, left], depth[top + down, left + across]
            third, fourth = depth[bottom - down, right - across], depth[bottom, right]
            square = (fourth - first + 3.0 * (second - third)) ** 2
            if min(first, second, third, fourth) > 0 and square < np.inf:
                total, count = total + square, count + 1
    return math.sqrt(total / (20.0 * count)) if count >= 8 else -1.0


@kernel
def _tiles(depth: np.ndarray, distance: float) -> tuple[np.ndarray, np.ndarray, float]:
    """Return tiles' noise between neighbours and `LAG` apart, and the step of rounding."""
    near, far = np.full(TILES, -1.0), np.full(TILES, -1.0)
    found, equal, least = 0, 0, np.inf
    for trial in range(40 * TILES):
        row = int(trial * 0.7548776662 % 1.0 * (depth.shape[0] - 1))
        column = int(trial * 0.569840291 % 1.0 * (depth.shape[1] - 1))
        if found < TILES and abs(depth[row, column] / distance - 1.0) < SAME_RANGE:
            down, across = found % 2, 1 - found % 2
            near[found] = _roughness(depth, row, column, down, across)
            far[found] = _roughness(depth, row, column, LAG * down, LAG * across)
            change = abs(depth[row + down, column + across] - depth[row, column])
            equal += change == 0
            least = change if 0 < change < least else least
            found += 1
    return near, far, least if 10 * equal > found and least < 0.005 * distance else 0.0
