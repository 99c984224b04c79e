"""Where the scene ends, and the room behind it begins."""

from __future__ import annotations

import numpy as np

from ipoly_ros.geometry.range_image import RangeImage
from ipoly_ros.geometry.sensor import sample_rows

SAMPLE = 2048
ON_PLANE = 0.03
"""A point is on the support within this share of its range, as a hand-held pose tilts it."""
LEAST_SHARE = 0.05
PAST_SUPPORT, PAST_MIDDLE = 1.25, 1.75
"""The scene ends at these multiples: of the range within which nine tenths of the support lie or,
if too little of that shows, of the frame's median range."""


def scene_range(image: RangeImage, support: np.ndarray | None) -> float:
    """Return the range beyond which surface is background."""
    depth, camera = image.image.depth, image.image.camera
    pixels = sample_rows(np.arange(0, depth.size, 3), SAMPLE)
    pixels = pixels[(depth.flat[pixels] > 0) & (depth.flat[pixels] < np.inf)]
    if not len(pixels):
        return image.sensor.max_range
    points = camera.unproject(pixels % camera.width, pixels // camera.width, depth.flat[pixels])
    ranges = np.linalg.norm(points, axis=1)
    limit = PAST_MIDDLE * np.median(ranges)
    if support is not None:
        plane = support @ image.pose
        on_plane = np.abs(points @ plane[:3] + plane[3]) < ON_PLANE * ranges
        if on_plane.mean() > LEAST_SHARE:
            limit = PAST_SUPPORT * np.quantile(ranges[on_plane], 0.9)
    return min(float(limit), image.sensor.max_range)
