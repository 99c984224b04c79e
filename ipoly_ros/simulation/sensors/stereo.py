"""Active stereo: two infrared images of a projected dot pattern, matched by OpenCV's StereoSGBM.

No error is added by hand. Fat edges, filled holes and waves all come from the matching.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache

import numpy as np

from ipoly_ros.io.extras import import_extra
from ipoly_ros.simulation.sensors.optics import Exposure, illumination

DOT_SHARE, DOT_RADIUS = 0.08, 0.9
"""The share of the projector's pixels that hold a dot, and a dot's Gaussian radius in pixels."""

DOT_LEVEL, AMBIENT_LEVEL, IMAGE_NOISE = 70.0, 30.0, 2.5
"""In grey levels: the pattern's mean, the room's light, and each pixel's noise."""

BLOCK = 7
SPARE_DISPARITIES = 8
"""The search covers the scene's true disparities, and this many more at each end."""


@contextmanager
def _on_one_thread() -> Iterator[None]:
    """OpenCV has a thread pool of its own, which would take every core."""
    cv2 = import_extra("cv2")
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        yield
    finally:
        cv2.setNumThreads(threads)


@_on_one_thread()
def match(left: Exposure, baseline: float, rng: np.random.Generator) -> np.ndarray:
    """Return the depth in the left camera's image, NaN where no match holds."""
    cv2, camera = import_extra("cv2"), left.camera
    depths = left.depth[left.faces >= 0]
    if not len(depths):
        return np.full_like(left.depth, np.nan)
    right = replace(left, offset=baseline)
    lights = illumination(baseline / 2, left, right)
    usual = float(np.median(depths[:: len(depths) // 1000 + 1]))
    images = [
        _infrared(exposure, light * (usual / exposure.depth) ** 2, baseline / 2, rng)
        for exposure, light in zip((left, right), lights, strict=True)
    ]
    parallax = camera.fx * baseline
    least = max(int(parallax / depths.max()) - SPARE_DISPARITIES, 0)
    count = 16 * (int(parallax / depths.min() + SPARE_DISPARITIES - least) // 16 + 1)
    count = min(count, (camera.width - least - BLOCK) // 16 * 16)
    if count <= 0:
        return np.full_like(left.depth, np.nan)
    matcher = cv2.StereoSGBM_create(
        minDisparity=least,
        numDisparities=count,
        blockSize=BLOCK,
        P1=8 * BLOCK**2,
        P2=32 * BLOCK**2,
        disp12MaxDiff=1,
        uniquenessRatio=10,
        speckleWindowSize=100,
        speckleRange=2,
        mode=cv2.STEREO_SGBM_MODE_SGBM_3WAY,
    )
    disparity = matcher.compute(*images).astype(np.float32) / 16
    is_dark = cv2.blur(images[0], (BLOCK, BLOCK)) < AMBIENT_LEVEL / 2
    disparity[(disparity <= least) | is_dark] = np.nan
    return np.float32(parallax) / disparity


def _infrared(
    exposure: Exposure, light: np.ndarray, projector: float, rng: np.random.Generator
) -> np.ndarray:
    """Return one camera's 8-bit image, exposed for the scene's usual depth."""
    cv2, shape = import_extra("cv2"), exposure.depth.shape
    rows = np.indices(shape, np.float32)[0]
    columns = exposure.columns_from(projector)
    dots = cv2.remap(_pattern(*shape), columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
    grey = DOT_LEVEL * dots * light + np.float32(AMBIENT_LEVEL) * (exposure.faces >= 0)
    grey = cv2.GaussianBlur(grey, (3, 3), 0.6) + IMAGE_NOISE * rng.standard_normal(shape, "f")
    return np.clip(grey, 0, 255).astype(np.uint8)


@cache
def _pattern(height: int, width: int) -> np.ndarray:
    """Return the projector's dots, of mean 1. They never change, so their errors persist."""
    from scipy.ndimage import gaussian_filter

    dots = np.random.default_rng(0).random((height, width)) < DOT_SHARE
    return gaussian_filter(dots.astype(np.float32) / DOT_SHARE, DOT_RADIUS, mode="wrap")
