"""What a CameraInfo says of a depth image, and which of a topic's messages goes with a frame."""

from __future__ import annotations

import math
import re
from bisect import bisect_right, insort
from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import numpy as np

from ipoly_ros.errors import InputError
from ipoly_ros.geometry.camera import Camera
from ipoly_ros.geometry.lens import COEFFICIENT_COUNTS, Lens

LENSES = ("raw", "rectified")

MODELS = {
    "": "brown_conrady",
    "plumb_bob": "brown_conrady",
    "rational_polynomial": "brown_conrady",
    "equidistant": "equidistant",
    "brown conrady": "brown_conrady",
    "modified brown conrady": "modified_brown_conrady",
    "inverse brown conrady": "modified_brown_conrady",
    "kannala brandt4": "equidistant",
}
"""By the names of ROS, then of librealsense, whose projection treats "inverse" as "modified"."""

NEGLIGIBLE_SHIFT = 0.5
"""Pixels. If raw and rectified images differ by less, nobody need say which one it is."""


@dataclass(frozen=True)
class Calibration:
    """A camera both ways: K and D hold for its raw images, and P for its rectified ones."""

    raw: Camera
    rectified: Camera
    model: str = ""
    coefficients: tuple[float, ...] = ()

    def lens(self, kind: str | None) -> Lens:
        """Return the lens of `raw` or `rectified` images. None will do if they are alike."""
        if kind == "rectified":
            return Lens(self.rectified)
        lens = self._raw_lens()
        if kind is None and (shift := _largest_shift(lens, self.rectified)) > NEGLIGIBLE_SHIFT:
            raise InputError(
                f"this camera's raw and rectified images differ by up to {shift:.1f} pixels; "
                "say which the image is with --lens raw or --lens rectified"
            )
        return lens if kind else Lens(self.rectified)

    def _raw_lens(self) -> Lens:
        if not any(self.coefficients):
            return Lens(self.raw)
        model = MODELS.get(self.model.lower())
        if model is None or any(self.coefficients[COEFFICIENT_COUNTS[model] :]):
            raise InputError(
                f"the distortion model {self.model!r} with {len(self.coefficients)} coefficients "
                "is not known; give rectified images, with `lens` set to rectified"
            )
        if not math.isfinite(sum(self.coefficients)):
            raise InputError("a distortion coefficient is not finite")
        return Lens(self.raw, model, self.coefficients)


def lens_of_topic(topic: str) -> str:
    """Return what ROS's naming says of a topic's images: `image_rect_raw` is rectified."""
    return "rectified" if re.search("(?<![a-z])rect", topic.lower()) else "raw"


def calibration_of(
    region: Sequence[int], binning: Sequence[int], k: Any, p: Any, model: str, d: Any
) -> Calibration:
    """Crop and then bin K and P as image_geometry does. One that is all zeros is the other.

    Args:
        region: The first column and row, the width and the height, in unbinned pixels.
        binning: Across and down; 0 is 1.
    """
    left, top, width, height = region
    across, down = (each or 1 for each in binning)
    k, p = np.ravel(k), np.reshape(p, (3, 4))[:, :3].ravel()

    def camera(matrix: np.ndarray) -> Camera:
        fx, fy, cx, cy = Camera.from_matrix(width, height, matrix).lens
        lens = fx / across, fy / down, (cx - left) / across, (cy - top) / down
        return Camera(width // across, height // down, *lens)

    raw, rectified = camera(k if k.any() else p), camera(p if p[0] else k)
    return Calibration(raw, rectified, model, tuple(map(float, d)))


def decode_calibration(info: Any) -> Calibration:
    """Return the calibration in a CameraInfo of ROS 1 or ROS 2."""
    k, p, d = (info.k, info.p, info.d) if hasattr(info, "k") else (info.K, info.P, info.D)
    roi = info.roi
    region = roi.x_offset, roi.y_offset, roi.width or info.width, roi.height or info.height
    return calibration_of(region, (info.binning_x, info.binning_y), k, p, info.distortion_model, d)


class CalibrationHistory:
    """A topic's CameraInfo messages. Most drivers stamp one like each frame; some send just one."""

    def __init__(self, length: float = math.inf) -> None:
        self._length = length
        self._infos: list[tuple[int, Any]] = []
        self._is_in_step: bool | None = None

    def add(self, stamp: int, info: Any) -> None:
        """Note a message."""
        insort(self._infos, (stamp, info), key=itemgetter(0))
        if len(self._infos) > self._length:
            del self._infos[0]

    def restart(self) -> None:
        """Keep only the newest message, for any stamp, as time has jumped back."""
        self._infos = [(0, info) for _, info in self._infos[-1:]]

    def at(self, stamp: int, may_wait: bool = False) -> Calibration | None:
        """Return a frame's calibration, or None while its own message may yet come."""
        index = bisect_right(self._infos, stamp, key=itemgetter(0))
        before, after = self._infos[index - 1 : index], self._infos[index : index + 1]
        if before and before[0][0] == stamp:
            self._is_in_step = True
            return decode_calibration(before[0][1])
        if not after:
            if not before or (may_wait and self._is_in_step is not False):
                return None
            self._is_in_step = False
        first, *rest = (decode_calibration(info) for _, info in before + after)
        if self._is_in_step and rest and rest[0] != first:
            raise InputError("the calibration changed, and this frame's own CameraInfo is missing")
        return first


def _largest_shift(lens: Lens, pinhole: Camera) -> float:
    columns = np.linspace(0, pinhole.width - 1, 9)
    rows = np.linspace(0, pinhole.height - 1, 9)[:, None]
    raw = lens.pixels((columns - pinhole.cx) / pinhole.fx, (rows - pinhole.cy) / pinhole.fy)
    return float(np.hypot(raw[0] - columns, raw[1] - rows).max())
