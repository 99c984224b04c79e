"""Whether a cloud can have been measured from its own origin, as a frame's must."""

from __future__ import annotations

import math

import numpy as np

from ipoly_ros.errors import InputError
from ipoly_ros.geometry.camera import DepthImage
from ipoly_ros.geometry.poses import look_at
from ipoly_ros.geometry.range_image import HIDDEN, RangeImage
from ipoly_ros.geometry.remesh import neighbourhoods
from ipoly_ros.geometry.sensor import SensorModel, sample_rows
from ipoly_ros.geometry.view import Frame, valid_points

SAMPLE, FEWEST, NEIGHBOURS = 300, 100, 8
EDGE_ON = math.cos(math.radians(81.0))
"""No sensor has most of its points on surface that it meets with a smaller cosine."""
OFF_AXIS = math.cos(math.radians(20.0))
"""A whole frame's points lie about one of its axes, by a greater cosine."""
BEHIND, MOST_HIDDEN = 0.01, 0.003
"""A point is hidden by surface nearer by this share of its range; so many may be false returns."""


def require_viewpoint(frame: Frame, max_range: float = math.inf) -> None:
    """Refuse a cloud that, from its origin, is mostly edge-on or lies behind itself.

    That is how a cloud looks once it has been moved to the fixed frame: the origin is then in the
    table, or under it. Points beyond `max_range` are not judged.
    """
    if isinstance(frame.data, DepthImage) or np.shape(frame.data)[-1:] != (3,):
        return
    rows = np.reshape(frame.data, (-1, 3))
    points = sample_rows(valid_points(sample_rows(rows, 32 * SAMPLE)), SAMPLE).astype(float)
    ranges = np.linalg.norm(points, axis=1)
    points, rays = points[ranges < max_range], (points / ranges[:, None])[ranges < max_range]
    if len(np.unique(points @ (1.0, math.e, math.pi))) < FEWEST:
        return
    normals = neighbourhoods(points, NEIGHBOURS)[1][:, :, 0]
    is_edge_on = np.mean(np.abs((normals * rays).sum(axis=1)) < EDGE_ON) > 0.5
    towards = rays.mean(axis=0)
    is_off_axis = np.abs(towards).max() < OFF_AXIS * np.linalg.norm(towards)
    if is_edge_on or (is_off_axis and _hidden_share(rows, towards) > MOST_HIDDEN):
        raise InputError(
            "no sensor at this cloud's origin could have measured it, so it is probably already in "
            "the fixed frame; give the points in the sensor's own frame, with the sensor's pose"
        )


def _hidden_share(rows: np.ndarray, towards: np.ndarray) -> float:
    sensor = SensorModel(T_sensor_optical=look_at(np.zeros(3), towards))
    points = valid_points(sample_rows(rows, 32 * SAMPLE))
    behind = BEHIND * float(np.median(np.linalg.norm(points, axis=1)))
    return float(np.mean(RangeImage(Frame(rows), sensor).verdicts(points, 0.0, behind) == HIDDEN))
