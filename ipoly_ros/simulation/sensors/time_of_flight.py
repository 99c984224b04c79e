"""A time-of-flight camera: a pixel's range is the mean length of all the light that reaches it.

Light that has bounced once makes corners too deep, and the lens's blur makes pixels at an edge
fly between its two sides.
"""

from __future__ import annotations

import numpy as np

from ipoly_ros.geometry.vectors import dot, length, minus, row_of
from ipoly_ros.kernels import kernel
from ipoly_ros.simulation.sensors.optics import GRAZING, Exposure

ALBEDO = 0.3
BLUR = 0.5
"""The Gaussian radius of the lens's blur, in pixels."""

RECEIVERS, SENDERS = 20_000, 1_000
"""Bounced light is found at about this many pixels, and comes from about this many patches."""


def time_flight(exposure: Exposure) -> tuple[np.ndarray, np.ndarray]:
    """Return the depth, NaN where too little light returns, and the light that each pixel gets."""
    from scipy.ndimage import gaussian_filter

    ranges = np.sqrt(np.einsum("...i,...i", exposure.points, exposure.points))
    light = np.fmax(exposure.incidence(0.0), 0)
    amplitude = np.nan_to_num(light / ranges**2)
    depth = np.nan_to_num(exposure.points[..., 2] * (1 + _multipath(exposure, amplitude) / ranges))
    mixed, weight, light = (gaussian_filter(x, BLUR) for x in (depth * amplitude, amplitude, light))
    return mixed / np.where(light > GRAZING, weight, np.nan), light


def _multipath(exposure: Exposure, amplitude: np.ndarray) -> np.ndarray:
    """Return the range that one bounce adds, between surfaces in sight that face each other."""
    from scipy.ndimage import zoom

    fine, coarse = (int(np.ceil((amplitude.size / n) ** 0.5)) for n in (RECEIVERS, SENDERS))
    patches = np.dstack([exposure.points, exposure.normals, amplitude])
    receivers = patches[fine // 2 :: fine, fine // 2 :: fine].astype(float, order="C")
    senders = patches[coarse // 2 :: coarse, coarse // 2 :: coarse].reshape(-1, 7).astype(float)
    solid_angle = coarse**2 / exposure.camera.fx / exposure.camera.fy
    added = _bounce(receivers.reshape(-1, 7), senders[senders[:, 6] > 0], solid_angle)
    added = added.reshape(receivers.shape[:2]).astype(np.float32)
    factors = np.divide(amplitude.shape, added.shape)
    return zoom(added, factors, order=1, mode="nearest", grid_mode=True)


@kernel
def _bounce(receivers: np.ndarray, senders: np.ndarray, solid_angle: float) -> np.ndarray:
    """Sum form factors over rows of point, normal and direct irradiance."""
    added, normals, sender_normals = np.zeros(len(receivers)), receivers[:, 3:], senders[:, 3:]
    for i in range(len(receivers)):
        if not receivers[i, 6] > 0:
            continue
        point, total, detours = row_of(receivers, i), receivers[i, 6], 0.0
        for j in range(len(senders)):
            source = row_of(senders, j)
            way = minus(source, point)
            arriving, leaving = dot(way, row_of(normals, i)), -dot(way, row_of(sender_normals, j))
            if arriving > 0 and leaving > 0:
                flux, squared = solid_angle * (source[2] / length(source)) ** 3, dot(way, way)
                area = flux / senders[j, 6]
                bounced = ALBEDO * flux * arriving * leaving / squared / (np.pi * squared + area)
                total += bounced
                detours += bounced * (length(source) + length(way) - length(point)) / 2
        added[i] = detours / total
    return added
