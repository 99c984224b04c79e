"""Lens distortion, and how a depth image is freed of it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from ipoly_ros.errors import InputError
from ipoly_ros.geometry.camera import Camera, DepthImage
from ipoly_ros.kernels import kernel, step

COEFFICIENT_COUNTS = {"brown_conrady": 8, "modified_brown_conrady": 5, "equidistant": 4}

WIDEST = 2
"""An undistorted image is at most this many times as wide and high: a fisheye's has no bound."""

_PROBES = 257
"""The extent of an undistorted image is found on a grid with this many points a side."""


@dataclass(frozen=True)
class Lens:
    """A pinhole camera behind a distortion, whose coefficients are in OpenCV's order."""

    camera: Camera
    model: str = "brown_conrady"
    coefficients: tuple[float, ...] = ()

    def pixels(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the columns and rows at which the rays (x, y, 1) are imaged."""
        if any(self.coefficients):
            x, y = self._distorted(x, y)
        return x * self.camera.fx + self.camera.cx, y * self.camera.fy + self.camera.cy

    def undistort(self, depth: np.ndarray) -> DepthImage:
        """Return what a pinhole of the same focal length would have measured, in a wider image."""
        image = DepthImage(depth, self.camera)
        if not any(self.coefficients):
            return image
        camera, sources, offsets = _undistortion(self)
        return DepthImage(_resample(np.require(image.depth, None, "W"), sources, offsets), camera)

    def undistort_labels(self, labels: np.ndarray) -> np.ndarray:
        """Return a mask on the pixels of `undistort`."""
        if not any(self.coefficients):
            return labels
        if labels.shape != (shape := (self.camera.height, self.camera.width)):
            raise InputError(f"the mask has shape {labels.shape}, the depth {shape}")
        return np.append(labels, np.zeros(1, labels.dtype))[_undistortion(self)[1]]

    def _distorted(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        r2 = x * x + y * y
        gain = self._radial_gain(r2)
        if self.model == "equidistant":
            return x * gain, y * gain
        if self.model == "modified_brown_conrady":
            x, y, gain = x * gain, y * gain, np.ones_like(gain)
        p1, p2 = self._padded()[2:4]
        return (
            x * gain + 2 * p1 * x * y + p2 * (r2 + 2 * x * x),
            y * gain + 2 * p2 * x * y + p1 * (r2 + 2 * y * y),
        )

    def _radial_gain(self, r2: np.ndarray) -> np.ndarray:
        k = self._padded()
        if self.model == "equidistant":
            radius = np.sqrt(r2) + 1e-12
            angle = np.arctan(radius)
            return angle / radius * _series(k[:4], angle * angle)
        return _series((k[0], k[1], k[4]), r2) / _series(k[5:8], r2)

    def _padded(self) -> tuple[float, ...]:
        return (*self.coefficients, *[0.0] * 8)

    def is_imaged(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return whether rays fall in the image, and their columns and rows.

        Far from its calibrated field a polynomial turns back, and would image a ray twice.
        """
        r2 = x * x + y * y
        radii = np.linspace(0, float(r2.max()) ** 0.5 * 1.001, 4 * _PROBES)
        with np.errstate(all="ignore"):
            rising = np.diff(radii * self._radial_gain(radii**2)) > 0
            columns, rows = self.pixels(x, y)
        inside = r2 <= radii[-1 if rising.all() else rising.argmin()] ** 2
        for places, size in ((columns, self.camera.width), (rows, self.camera.height)):
            inside &= (places > -0.5) & (places < size - 0.5)
        return inside, columns, rows


def _series(coefficients: tuple[float, ...], x: np.ndarray) -> np.ndarray:
    """Return 1 + c1 x + c2 x^2 + ..."""
    total = np.zeros_like(x)
    for coefficient in reversed(coefficients):
        total = (total + coefficient) * x
    return total + 1


@lru_cache(maxsize=2)
def _undistortion(lens: Lens) -> tuple[Camera, np.ndarray, np.ndarray]:
    """Return a pinhole and, for each of its pixels, the nearest raw one (or -1) and the way on."""
    camera = _pinhole_for(lens)
    across = ((np.arange(camera.width) - camera.cx) / camera.fx).astype(np.float32)
    down = ((np.arange(camera.height) - camera.cy) / camera.fy).astype(np.float32)
    sources = np.empty((camera.height, camera.width), np.int32)
    offsets = np.empty((2, *sources.shape), np.float32)
    for band in np.array_split(np.arange(camera.height), 1 + sources.size // 2**16):
        inside, *exact = lens.is_imaged(across, down[band, None])
        places = np.where(inside, exact, 0)
        nearest = np.rint(places)
        columns, rows = nearest.astype(np.int32)
        sources[band] = np.where(inside, rows * lens.camera.width + columns, -1)
        offsets[:, band] = places - nearest
    return camera, sources, offsets


def _pinhole_for(lens: Lens) -> Camera:
    """Return the raw camera, with its image grown or cut to the rays that it sees."""
    raw = lens.camera
    shares = np.linspace(0.5 - WIDEST / 2, 0.5 + WIDEST / 2, _PROBES)
    columns, rows = shares * raw.width, shares * raw.height
    inside = lens.is_imaged((columns - raw.cx) / raw.fx, (rows[:, None] - raw.cy) / raw.fy)[0]
    if not inside.any():
        raise InputError(f"the distortion coefficients {lens.coefficients} leave no image")
    bounds = []
    for places, seen in ((columns, inside.any(axis=0)), (rows, inside.any(axis=1))):
        spacing = places[1] - places[0]
        bounds.append((int(places[seen][0] - spacing), int(places[seen][-1] + spacing)))
    (left, right), (top, bottom) = bounds
    return Camera(right - left + 1, bottom - top + 1, raw.fx, raw.fy, raw.cx - left, raw.cy - top)


@step
def _slope(before: float, here: float, after: float) -> float:
    """The lesser of the two differences (minmod): beside an edge, that of the pixel's own side."""
    first, second = here - before, after - here
    flat: Any = np.float32(0)
    slope = max(min(first, second), flat) + min(max(first, second), flat)
    # No branches: on noisy depth they could not be predicted.
    return slope if (before > 0) & (after > 0) & (abs(first) + abs(second) < np.inf) else flat


@kernel
def _resample(depth: np.ndarray, sources: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Carry each nearest pixel along its own slope, which neither blends edges nor hides noise."""
    raw, width = depth.ravel(), depth.shape[1]
    resampled = np.full(sources.shape, np.nan, np.float32)
    for row in range(sources.shape[0]):
        for column in range(sources.shape[1]):
            at = sources[row, column]
            if at < 0:
                continue
            here = raw[at]
            z = here
            if 0 < np.uint32(at) % np.uint32(width) < width - 1:
                z += offsets[0, row, column] * _slope(raw[at - 1], here, raw[at + 1])
            if width <= at < len(raw) - width:
                z += offsets[1, row, column] * _slope(raw[at - width], here, raw[at + width])
            resampled[row, column] = z
    return resampled
