"""What real depth cameras do to a depth image, beyond adding independent noise."""

from __future__ import annotations

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter, maximum_filter, minimum_filter

from ipoly_ros.geometry.camera import Camera

JUMP = 0.02
"""A difference in depth between neighbours that makes an edge."""

NOTHING = 10.0
"""The depth that stands in for no return while an image is filtered."""


def waves(shape: tuple[int, ...], width: float, rng: np.random.Generator) -> np.ndarray:
    """Return a random field of unit variance that changes over `width` pixels."""
    coarse = rng.standard_normal((np.array(shape) / width).astype(int) + 3, np.float32)
    box = (0, 0, shape[1] / width, shape[0] / width)
    return 1.2 * np.array(Image.fromarray(coarse).resize(shape[::-1], Image.BICUBIC, box))


def incidence_cosines(depth: np.ndarray, camera: Camera) -> np.ndarray:
    """Return how squarely each pixel faces the camera, judged from its smoother side."""
    filled = np.where(np.isfinite(depth), depth, NOTHING)
    squares = 0.0
    for axis, focal in enumerate((camera.fy, camera.fx)):
        steps = np.abs(filled - np.roll(filled, 1, axis))
        squares += (np.minimum(steps, np.roll(steps, -1, axis)) * focal / filled) ** 2
    return 1.0 / np.sqrt(1.0 + squares)


def with_flaws(depth: np.ndarray, camera: Camera, rng: np.random.Generator) -> np.ndarray:
    """Lose grazing surface and single pixels, and mix returns at edges, as time of flight does."""
    flawed = np.where(incidence_cosines(depth, camera) < rng.uniform(0.0, 0.3), np.nan, depth)
    filled = np.where(np.isfinite(depth), depth, NOTHING)
    gaps = np.minimum(maximum_filter(filled, 3) - filled, 0.1)
    mixed = (gaps > JUMP) & (rng.random(depth.shape) < rng.uniform(0.0, 0.4))
    flawed += mixed * gaps * rng.random(depth.shape)
    flawed[rng.random(depth.shape) < rng.choice([0.0, 0.01, 0.1])] = np.nan
    return flawed


def as_matched(
    depth: np.ndarray, mask: np.ndarray, camera: Camera, amplitude: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return depth and mask as a camera that matches windows of pixels gives them.

    Structured light and stereo both do. Outlines wander, swell or shrink; edges are rounded;
    grazing, shadowed and shiny surface is lost; and errors of `amplitude` come in waves.
    """
    shape, window = depth.shape, amplitude * rng.uniform(1.8, 4.0) * camera.fx / depth[mask].min()
    window = float(np.clip(window, 2.5, 7.0))
    squarely = gaussian_filter(incidence_cosines(depth, camera), 0.5 * window)
    lost = squarely + 0.07 * waves(shape, 3 * window, rng) < rng.uniform(0.1, 0.45)
    lost |= waves(shape, 6 * window, rng) > rng.uniform(0.8, 4.0)
    lost |= (squarely < rng.uniform(0.5, 0.9)) & (waves(shape, 15 * window, rng) > 1.0)
    filled = np.where(np.isfinite(depth), depth, NOTHING)
    lost |= np.roll(filled, rng.integers(-3 * window, 3 * window), rng.integers(2)) < filled - 0.05
    filled, mask = _displaced(filled, mask, window, rng)
    filled = _rounded(filled, rng.uniform(0.5, 2.0) * window, rng.uniform(0.005, 0.025))
    ripples = sum(waves(shape, width * window, rng) for width in (0.7, 1.8, 5.0)) / np.sqrt(3)
    ripples *= np.exp(rng.uniform(0.0, 0.6) * waves(shape, 8 * window, rng))
    ripples += rng.uniform(0.0, 1.0) * waves(shape, 14 * window, rng)
    measured = (filled + amplitude * ripples) * (1.0 + 0.003 * rng.normal())
    return np.where(lost | (filled > 0.5 * NOTHING), np.nan, measured), mask


def _displaced(
    depth: np.ndarray, mask: np.ndarray, window: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Let pixels wander sideways, and move edges in depth inwards here and outwards there."""
    wander = rng.uniform(0.05, 0.35) * window
    places = np.indices(depth.shape) + [wander * waves(depth.shape, 2 * window, rng) for _ in "yx"]
    sources = np.ravel_multi_index(tuple(np.rint(places).astype(int)), depth.shape, mode="clip")
    depth, mask = depth.take(sources), mask.take(sources)
    swell = rng.uniform(-0.5, 0.3) + rng.uniform(0.0, 0.5) * waves(depth.shape, 15 * window, rng)
    for reach in (0.25, 0.75):
        side = 1 + 2 * round(0.5 * window)
        nearer, further = minimum_filter(depth, side), maximum_filter(depth, side)
        swells = (swell > reach) & (depth - nearer > 0.5 * JUMP)
        shrinks = (swell < -reach) & (further - depth > 0.5 * JUMP)
        depth = np.where(swells, nearer, np.where(shrinks, further, depth))
        mask = np.where(swells, maximum_filter(mask, side), mask & ~shrinks)
    return depth, mask


def _rounded(depth: np.ndarray, width: float, jump: float) -> np.ndarray:
    """Blur the depth over about `width` pixels, but not across steps above `jump`."""
    for stride in {1, max(round(width / 2), 1), round(width)}:
        for axis in (0, 1):
            steps = (np.roll(depth, shift, axis) - depth for shift in (stride, -stride))
            depth = depth + sum(np.where(np.abs(step) < jump, step / 3, 0) for step in steps)
    return depth
