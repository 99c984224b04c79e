"""One frame from one file: a cloud, or a depth image."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from ipoly_ros.errors import InputError
from ipoly_ros.geometry.poses import make_pose
from ipoly_ros.geometry.view import Frame
from ipoly_ros.io.geometry_files import read_geometry
from ipoly_ros.io.reading import Geometry, naming
from ipoly_ros.io.units import UNITS

FAR = 100.0
"""Metres. At this range rays are as good as parallel, and float32 still holds 0.01 mm."""

MAX_SPREAD = 10.0
"""Metres. A cloud of no stated unit whose middle half is wider than this is not in metres."""

MAX_KINK = 0.1
"""The share by which the angle between a sensor's neighbouring rays may change."""

_SAMPLE = 2000


def read_frame(path: str | Path, units: str | None = None) -> Frame:
    """Return a cloud as a frame whose fixed frame is the file's own, in metres."""
    with naming(path):
        return geometry_frame(read_geometry(path), units)


def geometry_frame(geometry: Geometry, units: str | None = None) -> Frame:
    """Return what was read from a cloud's file as a frame."""
    if geometry.dimension != 3:
        raise InputError("is a 2D contour, not a cloud")
    units = geometry.unit_name(units)
    low, high = np.percentile(measured_sample(geometry.points), (25, 75), axis=0)
    if units is None and (high - low).max() > MAX_SPREAD:
        raise InputError(
            f"read in m, most of the cloud is over {(high - low).max():.4g} m wide; "
            f"name the file's unit with --units {'|'.join(UNITS)}"
        )
    scale = UNITS[units or "m"]
    points = geometry.points if scale == 1 else geometry.points * scale
    return cloud_frame(points, geometry.viewpoint * scale)


def cloud_frame(
    points: np.ndarray, eye: np.ndarray, T_world_cloud: np.ndarray | None = None
) -> Frame:
    """Return a frame of points that were seen from `eye`, a position in their own frame.

    A sensor farther than `FAR` is moved up its line of sight, so that no digits are lost.
    """
    sight = np.median(measured_sample(points), axis=0) - eye
    eye = eye + sight * (1.0 - FAR / max(float(np.linalg.norm(sight)), FAR))
    if eye.any():
        points = np.where(points.any(axis=-1, keepdims=True), points - eye, np.nan)
    pose = make_pose(translation=eye)
    with np.errstate(over="ignore"):
        data = points.astype(np.float32, copy=False)
    return Frame(data, pose if T_world_cloud is None else T_world_cloud @ pose)


def fans_out(points: np.ndarray) -> bool:
    """Say whether a cloud is organised, and its rays come from its origin as a sensor's do.

    Their directions then change smoothly along a row, even where the range jumps.
    """
    if points.ndim != 3 or points.shape[1] < 3:
        return False
    rows = points[:: max(len(points) // 32, 1)].astype(float)
    with np.errstate(all="ignore"):
        turns = np.diff(rows / np.linalg.norm(rows, axis=-1, keepdims=True), axis=1)
        kinks = np.linalg.norm(np.diff(turns, axis=1), axis=-1)
        kinks /= np.linalg.norm(turns[:, 1:] + turns[:, :-1], axis=-1) / 2
    kinks = kinks[np.isfinite(kinks)]
    return bool(len(kinks)) and bool(np.percentile(kinks, 99.9) < MAX_KINK)


def require_own_frame(points: np.ndarray, frame: str, option: str) -> None:
    """Refuse a cloud in the fixed frame, unless that frame is plainly the sensor's own."""
    if "optical" not in frame and not fans_out(points):
        raise InputError(
            f"the cloud is in the fixed frame, {frame!r}, which does not say where it was seen "
            f"from; name the sensor's frame with {option}, even if it is {frame!r}"
        )


def measured_sample(points: np.ndarray) -> np.ndarray:
    """Return some of the finite points that are not zero, or the origin if there are none."""
    rows = points.reshape(-1, 3)
    for stride in (max(len(rows) // _SAMPLE, 1), 1):
        sample = rows[::stride]
        sample = sample[np.isfinite(sample).all(axis=1) & sample.any(axis=1)]
        if len(sample):
            return sample.astype(float)
    return np.zeros((1, 3))
