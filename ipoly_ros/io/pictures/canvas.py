"""Any frame as a depth image of a size to look at, and that image in shades of grey."""

from __future__ import annotations

import math

import numpy as np

from ipoly_ros.geometry.camera import Camera, DepthImage
from ipoly_ros.geometry.poses import look_at
from ipoly_ros.geometry.view import Frame, valid_points
from ipoly_ros.io.frames import measured_sample

MOST_PIXELS = 1_400_000
POINTS_A_PIXEL = 2.5
"""A cloud is drawn coarser than it was measured, so that it shows no false holes."""

WIDEST_SLOPE = 2.0
NO_DEPTH = (16, 21, 45)


def picture_depth(frame: Frame) -> tuple[DepthImage, np.ndarray]:
    """Return a depth image of a frame, and its camera's pose in the fixed frame."""
    if not isinstance(frame.data, DepthImage):
        image, T_sensor_camera = _cloud_depth(frame.data)
        return image, frame.T_world_sensor @ T_sensor_camera
    stride = math.ceil(math.sqrt(frame.data.depth.size / MOST_PIXELS))
    depth = frame.data.depth[::stride, ::stride]
    camera = Camera(*depth.shape[::-1], *(each / stride for each in frame.data.camera.lens))
    return DepthImage(depth, camera), frame.T_world_sensor


def _cloud_depth(cloud: np.ndarray) -> tuple[DepthImage, np.ndarray]:
    """Project a cloud into a camera at its origin that faces it."""
    sample = measured_sample(cloud)
    forward = np.median(sample, axis=0) + np.array([0, 0, 1e-9])
    is_optical = forward[2] > np.abs(forward[:2]).max()
    pose = np.eye(4) if is_optical else look_at(np.zeros(3), forward)
    points = valid_points(cloud)
    x, y, z = pose[:3, :3].T.astype(np.float32) @ points[:: 1 + len(points) // (3 * MOST_PIXELS)].T
    ahead = WIDEST_SLOPE * z > np.maximum(np.abs(x), np.abs(y))
    if not ahead.any():
        return DepthImage(np.zeros((480, 640)), Camera()), pose
    z = z[ahead]
    x, y = x[ahead] / z, y[ahead] / z
    span = max(float(np.ptp(x)), float(np.ptp(y)), 1e-6)
    cells = ((x - x.min()) * (31 / span)).astype(int) * 32 + ((y - y.min()) * (31 / span)).astype(
        int
    )
    area = np.count_nonzero(np.bincount(cells)) * (span / 31) ** 2
    focal = min(math.sqrt(len(z) / POINTS_A_PIXEL / area), math.sqrt(MOST_PIXELS) / span)
    margin = 2 + 0.08 * span * focal
    cx, cy = margin - float(x.min()) * focal, margin - float(y.min()) * focal
    columns, rows = (x * focal + cx + 0.5).astype(int), (y * focal + cy + 0.5).astype(int)
    shape = int(rows.max() + margin), int(columns.max() + margin)
    pixels, size = rows * shape[1] + columns, shape[0] * shape[1]
    with np.errstate(invalid="ignore"):
        depth = np.bincount(pixels, z, size) / np.bincount(pixels, minlength=size)
    return DepthImage(depth.reshape(shape), Camera(*shape[::-1], focal, focal, cx, cy)), pose


def shaded(image: DepthImage) -> np.ndarray:
    """Return RGB in which near is light, and slopes are lit from the upper left."""
    depth = image.depth
    valid = (depth > 0) & (depth < np.inf)
    sample = depth[::4, ::4][valid[::4, ::4]]
    near, far = map(float, np.percentile(sample, (1, 99))) if len(sample) else (1.0, 1.0)
    depth = np.where(valid, depth, np.float32(far))
    slope = np.zeros_like(depth)
    slope[2:-2, 2:-2] = depth[4:, 4:] - depth[:-4, :-4]
    slope *= np.float32(image.camera.fx / 8) / depth
    light = 175 - 85 * np.clip((depth - near) / max(far - near, 1e-6), 0, 1)
    grey = (light + 55 * slope / (1 + np.abs(slope))).astype(np.uint8)
    channels = [np.where(valid, grey, np.uint8(level)) for level in NO_DEPTH]
    return np.stack(channels, axis=-1)
