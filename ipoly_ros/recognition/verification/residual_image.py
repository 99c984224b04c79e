"""A posed model, rendered and laid over the measured depth, pixel by pixel."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ipoly_ros.geometry.poses import invert
from ipoly_ros.geometry.raster import render
from ipoly_ros.geometry.vectors import dot, moved, rotated, row_of
from ipoly_ros.kernels import kernel, step
from ipoly_ros.perception.pinhole_image import cropped
from ipoly_ros.recognition.models.model import Model
from ipoly_ros.recognition.observation.object_image import ObjectImage

NOTHING, FITS, SEEN_THROUGH, UNEXPLAINED, BLANK, HIDDEN, BESIDE = range(PIXEL_KINDS := 7)
"""What a pixel says. The sensor saw through the model; or the object has surface there that the
model lacks; or a face that it should have measured gave no return; or something else is in front;
or the mask has surface beside the model that does not continue it, as a neighbour's would not."""

FAR, NO_RETURN = 1e3, 2e3
"""Residuals that stand for a ray that met nothing or, if negative, no model; and for a blank."""

GRAZING = 0.4
"""Sensors may lose surface whose cosine of incidence is below this."""

BORDER = 5


class ResidualImage(NamedTuple):
    """A window of an `ObjectImage` that holds both the object and the model.

    Attributes:
        residuals: How far the measurement is behind the model, along its normal. NaN is no news.
        rendered: The model's depth.
        triangles: The triangle of each pixel, or -1.
        top: The window's first row.
        left: Its first column.
        outside: The share of the model's outline that the image does not reach.
        sunk: The depth to which the model goes under the support.
    """

    residuals: np.ndarray
    rendered: np.ndarray
    triangles: np.ndarray
    top: int
    left: int
    outside: float
    sunk: float

    @property
    def window(self) -> tuple[slice, slice]:
        rows, columns = self.residuals.shape
        return slice(self.top, self.top + rows), slice(self.left, self.left + columns)


def residual_image(model: Model, seen: ObjectImage, T_model_image: np.ndarray) -> ResidualImage:
    """Render a model where an image is, and subtract."""
    depth, camera, T_image_model = seen.image.depth, seen.image.camera, invert(T_model_image)
    top, left, bottom, right, outside, sunk = _extent(
        model.surface.surfels[:400], T_image_model, camera.lens, depth.shape, seen.box, seen.support
    )
    window = cropped(camera, slice(top, bottom), slice(left, right))
    rendered, triangles = render(model.solid.mesh, T_image_model, window)
    residuals = _subtract(
        depth,
        seen.own,
        top,
        left,
        rendered,
        triangles,
        model.solid.planes,
        T_model_image,
        window.lens,
    )
    return ResidualImage(residuals, rendered, triangles, top, left, outside, sunk)


@step
def kind_of(residual: float, own: bool, tolerance: float) -> int:
    """Return what a pixel says."""
    if residual > tolerance:
        return BLANK if residual == NO_RETURN else SEEN_THROUGH
    if residual < -tolerance:
        return UNEXPLAINED if own else HIDDEN
    return NOTHING if math.isnan(residual) else FITS


@kernel
def _extent(
    surfels: np.ndarray,
    pose: np.ndarray,
    lens: tuple,
    shape: tuple,
    box: tuple,
    support: np.ndarray,
) -> tuple[int, int, int, int, float, float]:
    top, left, bottom, right = float(box[0]), float(box[1]), float(box[2]), float(box[3])
    outside, sunk = 0, 0.0
    for i in range(len(surfels)):
        x, y, z = moved(pose, row_of(surfels, i))
        sunk = max(sunk, -(x * support[0] + y * support[1] + z * support[2] + support[3]))
        z = max(z, 1e-6)
        column, row = x / z * lens[0] + lens[2], y / z * lens[1] + lens[3]
        outside += not (0 <= column < shape[1] and 0 <= row < shape[0])
        top, bottom, left, right = (
            min(top, row),
            max(bottom, row),
            min(left, column),
            max(right, column),
        )
    border = BORDER + 0.03 * max(min(bottom - top, shape[0]), min(right - left, shape[1]))
    return (
        int(max(top - border, 0.0)),
        int(max(left - border, 0.0)),
        int(min(bottom + border, shape[0])),
        int(min(right + border, shape[1])),
        outside / len(surfels),
        sunk,
    )


@kernel
def _subtract(
    depth: np.ndarray,
    own: np.ndarray,
    top: int,
    left: int,
    rendered: np.ndarray,
    triangles: np.ndarray,
    planes: np.ndarray,
    turn: np.ndarray,
    lens: tuple,
) -> np.ndarray:
    residuals = np.empty(rendered.shape, np.float32)
    for row in range(rendered.shape[0]):
        for column in range(rendered.shape[1]):
            measured, triangle = depth[top + row, left + column], triangles[row, column]
            residual = -FAR if own[top + row, left + column] and measured > 0 else np.nan
            if triangle >= 0:
                ray = rotated(turn, ((column - lens[2]) / lens[0], (row - lens[3]) / lens[1], 1.0))
                facing = abs(dot(row_of(planes, triangle), ray))
                residual = NO_RETURN if facing > GRAZING else np.nan
                if measured > 0:
                    residual = min((measured - rendered[row, column]) * max(facing, 0.2), FAR)
            residuals[row, column] = residual
    return residuals
