"""The signature of a visible patch: complex moments about the viewing axis.

The patch is centred and scaled. Its outline and its depth are each projected on Gauss-Laguerre
functions r^k L_n^k(r^2) exp(-r^2 / 2) exp(i k theta). A roll of the camera by phi multiplies a
moment of order k by exp(i k phi): the magnitudes are invariants, and the phases give the roll.
"""

from __future__ import annotations

import math

import numpy as np

from ipoly_ros.kernels import kernel, step

REAL_TERMS = 9
"""Three sizes, then three moments of order 0 for each of outline and depth."""

ORDERS = (1, 1, 2, 2, 3, 3, 4) * 2
"""The order of each complex moment. Its real and imaginary parts follow the real terms."""

TERMS = REAL_TERMS + 2 * len(ORDERS)

WIDTH = 0.75
"""The Gaussian's width, as a share of the patch's radius."""

# These gains bring each term to the range of an int8, and weigh it by how well it repeats.
RADIUS_GAIN, AREA_GAIN, RELIEF_GAIN, OUTLINE_GAIN, DEPTH_GAIN = 45.0, 14.0, 40.0, 200.0, 300.0


@step
def _add_moments(sums: np.ndarray, channel: int, x: float, y: float, weight: float) -> None:
    square = x * x + y * y
    first = 3 + 3 * channel
    sums[first] += weight
    sums[first + 1] += weight * (1.0 - square)
    sums[first + 2] += weight * (1.0 - 2.0 * square + 0.5 * square * square)
    place = REAL_TERMS + channel * len(ORDERS)
    real, imaginary = weight, 0.0
    for order in range(1, 5):
        shrink = 1.0 / math.sqrt(order)
        real, imaginary = (real * x - imaginary * y) * shrink, (real * y + imaginary * x) * shrink
        sums[place] += real
        sums[place + 1] += imaginary
        if order < 4:
            radial = (order + 1.0 - square) / math.sqrt(order + 1.0)
            sums[place + 2] += real * radial
            sums[place + 3] += imaginary * radial
        place += 4


@kernel
def describe(points: np.ndarray, areas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the signature and the centroid of points that each cover an area of the image."""
    area = 1e-30
    centroid, spread = np.zeros(3), np.zeros(3)
    for i in range(len(points)):
        area += areas[i]
        for axis in range(3):
            centroid[axis] += areas[i] * points[i, axis]
            spread[axis] += areas[i] * points[i, axis] ** 2
    for axis in range(3):
        centroid[axis] /= area
        spread[axis] = max(spread[axis] / area - centroid[axis] ** 2, 1e-12)
    radius = math.sqrt(spread[0] + spread[1])
    full_radius = math.sqrt(spread[0] + spread[1] + spread[2])
    signature = np.zeros(TERMS)
    for i in range(len(points)):
        x = (points[i, 0] - centroid[0]) / (WIDTH * radius)
        y = (points[i, 1] - centroid[1]) / (WIDTH * radius)
        depth = (points[i, 2] - centroid[2]) / full_radius
        weight = areas[i] / area * math.exp(-0.5 * (x * x + y * y))
        _add_moments(signature, 0, x, y, OUTLINE_GAIN * weight)
        _add_moments(signature, 1, x, y, DEPTH_GAIN * weight * depth)
    signature[0] = RADIUS_GAIN * math.log(radius / 0.05)
    signature[1] = AREA_GAIN * math.log(area / radius**2)
    signature[2] = RELIEF_GAIN * math.sqrt(spread[2]) / full_radius
    return signature, centroid
