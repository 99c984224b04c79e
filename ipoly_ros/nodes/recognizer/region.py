"""Telling an empty region from one that was not seen."""

from __future__ import annotations

import numpy as np

from ipoly_ros.geometry.camera import DepthImage
from ipoly_ros.geometry.view import Frame, valid_points
from ipoly_ros.perception.settings import PerceptionSettings

RAYS = 5000


def shows_region(frame: Frame, settings: PerceptionSettings) -> bool:
    """Return whether most of the measured rays that point at the region also reach it."""
    data = frame.data
    points = data.points() if isinstance(data, DepthImage) else valid_points(data)
    points = points[:: 1 + len(points) // RAYS].astype(float)
    points = points[np.linalg.norm(points, axis=1) >= settings.min_range]
    eye, rays = frame.T_world_sensor[:3, 3], points @ frame.T_world_sensor[:3, :3].T
    with np.errstate(divide="ignore", invalid="ignore"):
        low, high = (settings.region_min - eye) / rays, (settings.region_max - eye) / rays
    # Along a ray, 0 is the sensor and 1 is the measured point.
    enters, leaves = np.fmin(low, high).max(axis=1), np.fmax(low, high).min(axis=1)
    aimed = leaves > np.maximum(enters, 0.0)
    return bool(2 * np.count_nonzero(enters[aimed] <= 1.0) > np.count_nonzero(aimed))
