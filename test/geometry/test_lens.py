"""Undistortion, against OpenCV's models."""

import cv2
import numpy as np
import pytest

from ipoly_ros.geometry.camera import Camera
from ipoly_ros.geometry.lens import Lens

CAMERA = Camera(160, 144, 126.0, 125.0, 81.0, 70.5)
K = np.array([[126.0, 0, 81.0], [0, 125.0, 70.5], [0, 0, 1]])
LENSES = [
    Lens(CAMERA, "brown_conrady", (-0.15, 0.03, 0.004, -0.006, 0.002)),
    Lens(CAMERA, "brown_conrady", (0.2, 0.0, 0.0, 0.0)),
    Lens(CAMERA, "brown_conrady", (2.0, 0.9, 0.0, 0.0, 0.05, 2.3, 1.5, 0.25)),
    Lens(CAMERA, "equidistant", (0.03, -0.01, 0.004, -0.001)),
]


def rays_of(lens):
    """Return x / z and y / z of each raw pixel."""
    pixels = np.mgrid[:144, :160][::-1].reshape(2, -1).T[:, None].astype(float)
    d = np.array(lens.coefficients)
    if lens.model == "equidistant":
        rays = cv2.fisheye.undistortPoints(pixels, K, d)
    else:
        rays = cv2.undistortPointsIter(pixels, K, d, None, None, (cv2.TERM_CRITERIA_COUNT, 50, 0))
    return rays.reshape(144, 160, 2).transpose(2, 0, 1)


@pytest.mark.parametrize("lens", LENSES)
def test_a_slanted_plane_comes_out_flat_and_no_part_of_the_image_is_lost(lens):
    x, y = rays_of(lens)
    image = lens.undistort(depth := 0.5 / (1 + 0.3 * x - 0.2 * y))
    errors = np.abs(image.points() @ (0.3, -0.2, 1) - 0.5)
    assert np.percentile(errors, 90) < 2e-5
    assert errors.max() < np.abs(np.diff(depth)).max()  # The rim has no slope to follow.
    seen = image.points()[:, :2] / image.points()[:, 2:]
    assert seen.min(axis=0) == pytest.approx((x.min(), y.min()), abs=0.03)
    assert seen.max(axis=0) == pytest.approx((x.max(), y.max()), abs=0.03)


def test_edges_holes_and_masks_stay_sharp_and_noise_stays_as_large():
    x, y = rays_of(lens := LENSES[0])
    disc = np.hypot(x - 0.3, y) < 0.15
    depth = np.where(disc, 0.4, 0.5) + np.random.default_rng(0).normal(0, 0.001, disc.shape)
    depth[10:20, 10:20], depth[100:110, 10:20] = 0, np.inf
    flat, mask = lens.undistort(depth).depth, lens.undistort_labels(disc)
    valid = (flat > 0) & (flat < np.inf)
    errors = (flat - np.where(mask, 0.4, 0.5))[valid]
    assert np.abs(errors).max() < 0.005
    assert errors.std() == pytest.approx(0.001, rel=0.1)
    assert (flat == 0).sum() > 90 and np.isposinf(flat).sum() > 90


def test_a_polynomial_that_turns_back_images_nothing_twice():
    image = Lens(CAMERA, "brown_conrady", (-0.5,)).undistort(np.ones((144, 160)))
    assert np.linalg.norm(image.points()[:, :2], axis=1).max() < 1.01 * (2 / 3) ** 0.5
