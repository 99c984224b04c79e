"""Whether an object has moved or gone, by free space: no surface is where the sensor saw through.

An occluder, or a part that is uncovered, puts no surface in free space, and so is no move.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ipoly_ros.estimation.samples import thinned
from ipoly_ros.geometry.range_image import HOLE, MET, OUTSIDE, THROUGH, RangeImage
from ipoly_ros.geometry.sensor import SIGMAS
from ipoly_ros.tracking.track import Sighting, Track

STIRRED = 0.004
"""The share of a view in free space for which a still camera's result is found anew.

That is a slide of about two pixels. A false alarm costs only time.
"""
MOVED_STILL, MOVED = 0.01, 0.25
"""The shares for which earlier views are dropped: under a still camera, and between two poses."""
FLICKER = 0.1
"""The share of a still object's points that a real camera's edges may give up between frames."""
GONE = 0.5
ESTABLISHED = 3
"""A track that this many frames have shown is an object, even while segmentation misses it."""
UNCOVERED = 1.05
"""A view with this many times the points shows more of its object."""
RANGE_MARGIN = 0.93
"""A sensor is trusted to measure down to this share of the least range at which it has."""


@dataclass(frozen=True)
class Motion:
    """How a new sighting differs from a track's key, as shares of their points.

    Attributes:
        vacated: Old surface that is now seen through.
        arrived: New surface where the sensor had seen through or, if still, had had no depth.
        astray: That which has arrived, and is also off the surface that the track knows.
        independence: Of the two poses' errors: 0 under a still camera.
    """

    vacated: float
    arrived: float
    astray: float
    independence: float

    @classmethod
    def of(cls, track: Track, sighting: Sighting) -> Motion:
        """Compare a sighting with a track."""
        key, image = track.key, sighting.image
        independence = image.sensor.independence(image.pose, key.image.pose)
        across, along = slack(track, image)
        before = key.image.verdicts(sighting.points, across, along)
        arrived = (before == THROUGH) | ((before == HOLE) & (independence < 1))
        astray = int(np.sum(track.gaps(sighting.points[arrived]) > along))
        old = track.points if independence == 1 else key.points
        vacated = float(np.mean(image.verdicts(old, across, along) == THROUGH))
        return cls(vacated, float(arrived.mean()), astray / len(arrived), independence)

    @property
    def is_move(self) -> bool:
        """Whether the earlier views no longer hold."""
        limit = MOVED_STILL + (MOVED - MOVED_STILL) * self.independence
        return self.astray > limit or self.vacated > max(limit, FLICKER)

    @property
    def is_stir(self) -> bool:
        """Whether a still camera may have seen a small move."""
        return max(self.arrived, self.vacated) > STIRRED + MOVED * self.independence


def slack(track: Track, image: RangeImage) -> tuple[float, float]:
    """Return how far (m) a frame may misplace a track's surface: across its rays, and along."""
    sensor = image.sensor
    across = SIGMAS * sensor.pose_error * sensor.independence(image.pose, track.key.image.pose)
    return across, math.hypot(across, track.noise)


def is_uncovered(track: Track, sighting: Sighting) -> bool:
    """Return whether a view from the key's pose shows more of the object."""
    return len(sighting.view.points) > UNCOVERED * len(track.key.view.points)


def absence(track: Track, image: RangeImage, support: np.ndarray | None) -> tuple[float, float]:
    """Return the shares of a track that a frame with no view of it refutes, and fails to show.

    It fails to show surface that gave no depth within the range at which the sensor is known to
    work, and surface so near to the support that the support's depth would pass for it. A
    young, doubtful track must be found as an object again, or it was a flicker of segmentation.
    """
    points, sensor = thinned(track.points, 128), image.sensor
    across, along = slack(track, image)
    verdicts = image.verdicts(points, across, along)
    ranges = np.linalg.norm(points - image.pose[:3, 3], axis=1)
    unshown = (verdicts == HOLE) & (ranges > RANGE_MARGIN * sensor.nearest)
    unshown &= ranges < sensor.max_range
    if track.shown < ESTABLISHED and not track.is_recognised and not track.is_fused:
        unshown |= verdicts == MET
    elif support is not None:
        unshown |= (verdicts == MET) & (points @ support[:3] + support[3] < along)
    counted = max(float(np.sum(verdicts != OUTSIDE)), len(points) / 2)
    refuted = float(np.sum(verdicts == THROUGH) / counted)
    independence = sensor.independence(image.pose, track.key.image.pose)
    if track.is_recognised and Motion(refuted, 0.0, 0.0, independence).is_move:
        return 1.0, 0.0  # It is rigid, so all of it has left, though its place may still be hidden.
    return refuted, float(unshown.sum() / counted)
