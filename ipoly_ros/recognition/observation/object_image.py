"""The pixels on and round one object, at full resolution: what a posed model is verified on."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ipoly_ros.geometry.camera import Camera
from ipoly_ros.geometry.view import View
from ipoly_ros.kernels import kernel
from ipoly_ros.perception.noise import Noise, estimate_noise
from ipoly_ros.perception.pinhole_image import SPACING, PinholeImage, native_image, resampled

MOST_PIXELS = 50_000
"""An object with more pixels than this is verified on every second, or third."""

MARGIN = 0.75
"""The image goes on round the object by this share of its width, to show what a model may not
cover."""


@dataclass(frozen=True, eq=False)
class ObjectImage:
    """One view of an object. Everything is in the frame of `image`.

    Attributes:
        own: Which pixels are the object's.
        box: Their first row and column, and those past their last.
        distance: Their median depth.
        support: The plane that the object stands on, positive on its side; zeros if there is none.
        source: The rows and columns of the whole image that this one was cut from.
        unclaimed: The pixels that a rival may claim: `own` and, in a pile, all that are nobody's.
    """

    image: PinholeImage
    own: np.ndarray
    box: tuple[int, int, int, int]
    distance: float
    noise: Noise
    support: np.ndarray
    source: tuple[slice, slice]
    unclaimed: np.ndarray

    @classmethod
    def cut_from(
        cls,
        image: PinholeImage,
        rows: np.ndarray,
        columns: np.ndarray,
        support: np.ndarray | None = None,
    ) -> ObjectImage:
        """Cut out the surroundings of some pixels. `support` is in the sensor's frame."""
        stride = math.ceil(math.sqrt(len(rows) / MOST_PIXELS))
        (top, bottom), (left, right) = ((int(at.min()), int(at.max())) for at in (rows, columns))
        margin = int(MARGIN * max(bottom - top, right - left)) + 8
        first_row, first_column = max(top - margin, 0), max(left - margin, 0)
        source = (
            slice(first_row, bottom + margin, stride),
            slice(first_column, right + margin, stride),
        )
        window = image.window(*source)
        own = np.zeros(np.multiply(window.depth.shape, stride), bool)
        own[rows - first_row, columns - first_column] = True
        sample = np.sort(
            image.depth[rows[:: len(rows) // 200 + 1], columns[:: len(rows) // 200 + 1]]
        )
        sample = sample[(sample > 0) & (sample < np.inf)]
        distance = float(sample[len(sample) // 2]) if len(sample) else 1.0
        corners = top - first_row, left - first_column, bottom - first_row, right - first_column
        top, left, bottom, right = (corner // stride for corner in corners)
        own = np.ascontiguousarray(own[::stride, ::stride])
        seen = cls(
            window,
            own,
            (top, left, bottom + 1, right + 1),
            distance,
            estimate_noise(window.depth, distance),
            np.zeros(4),
            source,
            own,
        )
        return seen if support is None else seen.standing_on(support)

    def standing_on(self, support: np.ndarray) -> ObjectImage:
        """Add a plane in the sensor's frame. What a loose mask has of it is not the object's."""
        if not support.any():
            return self
        plane, image = support @ self.image.T_sensor_image, self.image
        own = _raised(
            image.depth, self.own, self.box, image.camera.lens, plane, 2 * self.noise.total
        )
        own = own if 2 * np.count_nonzero(own) > self.area else self.own
        return replace(self, support=plane, own=own, unclaimed=own)

    def with_own(
        self, pixels: np.ndarray, window: tuple[slice, slice], unclaimed: np.ndarray
    ) -> ObjectImage:
        """Return the same image with other pixels as the object's: some, not none, of a window."""
        own = np.zeros_like(self.own)
        own[window] = pixels
        rows = np.flatnonzero(pixels.any(axis=1)) + window[0].start
        columns = np.flatnonzero(pixels.any(axis=0)) + window[1].start
        box = int(rows[0]), int(columns[0]), int(rows[-1]) + 1, int(columns[-1]) + 1
        return replace(self, own=own, box=box, unclaimed=unclaimed)

    def own_points(self) -> np.ndarray:
        """Return the object's points in the sensor's frame."""
        top, left, bottom, right = self.box
        rows, columns = np.nonzero(self.own[top:bottom, left:right])
        return self.image.points_at(rows + top, columns + left)

    @cached_property
    def area(self) -> int:
        """The number of the object's pixels."""
        return max(int(np.count_nonzero(self.own)), 1)

    @property
    def pixel(self) -> float:
        """The side of a pixel at the object, in metres."""
        return self.distance / self.image.camera.fx

    @cached_property
    def measured_around(self) -> float:
        """The share of the other pixels that hold a depth."""
        depth, own = self.image.depth[::3, ::3], self.own[::3, ::3]
        return float(np.count_nonzero((depth > 0) & ~own) / (np.count_nonzero(~own) + 1))


@kernel
def _raised(
    depth: np.ndarray, own: np.ndarray, box: tuple, lens: tuple, plane: np.ndarray, least: float
) -> np.ndarray:
    raised = own.copy()
    for row in range(box[0], min(box[2], own.shape[0])):
        for column in range(box[1], min(box[3], own.shape[1])):
            ray = (column - lens[2]) / lens[0] * plane[0] + (row - lens[3]) / lens[1] * plane[1]
            raised[row, column] &= not depth[row, column] * (ray + plane[2]) + plane[3] < least
    return raised


def object_image(
    view: View, T_sensor_facing: np.ndarray, rays: np.ndarray, spacing: float
) -> ObjectImage:
    """Return the image of a view. A cloud is resampled for a camera that faces the object.

    Args:
        view: The view.
        T_sensor_facing: That camera's pose.
        rays: The x / z and y / z of the object's points in that camera, as two rows.
        spacing: The distance between neighbours among all of the view's points, in those units.
    """
    support = None if view.support is None else view.support @ view.T_world_sensor
    if (image := native_image(view.scene)) is not None:
        rows, columns = image.pixels_of(view.points)
        if len(rows):
            return ObjectImage.cut_from(image, rows, columns, support)
    low, high = rays[:2].min(axis=1), rays[:2].max(axis=1)
    span = float((high - low).max())
    focal = 1 / max(SPACING * spacing, span / 400)
    width, height = ((high - low + 2 * MARGIN * span) * focal + 16).astype(int).tolist()
    centre = np.array([width, height]) / 2 - (low + high) / 2 * focal
    camera = Camera(width, height, focal, focal, *centre.tolist())
    image = alone = resampled(view.points, camera, T_sensor_facing)
    if isinstance(view.scene, np.ndarray):
        image = resampled(view.scene, camera, T_sensor_facing)
    own = np.abs(alone.depth - image.depth) < 2 * alone.depth / focal
    if not own.any():
        image, own = alone, alone.depth > 0
    rows, columns = np.nonzero(own)
    return ObjectImage.cut_from(image, rows, columns, support)
