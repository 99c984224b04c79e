"""A depth image's camera, from the command line or as ROS, OpenCV, Open3D or BOP write it."""

from __future__ import annotations

import json
import logging
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from ipoly_ros.errors import InputError
from ipoly_ros.io.calibration import Calibration, calibration_of
from ipoly_ros.io.config import MAX_CONFIG_BYTES
from ipoly_ros.io.reading import parsing, reading

SUFFIXES = (".yaml", ".yml", ".json", ".txt")

STEPS = (5e-6, 0.02)
"""Metres. Finer steps of 16 bits reach no farther than 0.3 m, and coarser ones show no shape."""


@dataclass(frozen=True)
class StatedCamera:
    """What a source says of a camera, by lower-case keys."""

    source: str
    entries: dict[str, Any]

    def calibration(self, width: int, height: int) -> Calibration:
        """Return the calibration, which must be for images of this size if it names one."""
        with parsing(self.source):
            roi = self._first("roi") or {}
            region = [int(roi.get(key, 0)) for key in ("x_offset", "y_offset", "width", "height")]
            for index, side, size in ((2, "width", width), (3, "height", height)):
                region[index] = region[index] or int(self._first(f"image_{side}", side) or size)
            found = calibration_of(
                region,
                [int(self._first(key) or 0) for key in ("binning_x", "binning_y")],
                self._matrix(),
                _numbers(self._first("projection_matrix", "p") or [0] * 12),
                self._first("distortion_model") or "",
                _numbers(self._first("distortion_coefficients", "dist_coeffs", "d") or []),
            )
            if (found.raw.width, found.raw.height) != (width, height):
                stated = f"{found.raw.width}x{found.raw.height}"
                raise InputError(f"is for {stated} pixels, not {width}x{height}")
            return found

    def depth_step(self, values: np.ndarray) -> float | None:
        """Return the metres in one step of an image's values, if `depth_scale` is stated."""
        if "depth_scale" not in self.entries:
            return None
        with parsing(self.source):
            scale = float(self.entries["depth_scale"])
            if not 1e-6 < scale < 1e6:
                raise InputError(f"depth_scale must be a positive number, not {scale}")
            return _whole_number_step(scale) if values.itemsize == 2 else scale / 1000

    def _first(self, *keys: str) -> Any:
        return next((self.entries[key] for key in keys if key in self.entries), None)

    def _matrix(self) -> np.ndarray:
        if by_columns := self._first("intrinsic_matrix"):
            return _numbers(by_columns).reshape(3, 3).T
        if by_rows := self._first("camera_matrix", "cam_k", "k"):
            return _numbers(by_rows)
        if self._first("projection_matrix", "p"):
            return np.zeros(9)
        if "fx" not in self.entries:
            raise InputError("has no camera_matrix, k, cam_K, intrinsic_matrix, or fx, fy, cx, cy")
        fx, fy, cx, cy = (float(self.entries[name]) for name in ("fx", "fy", "cx", "cy"))
        return np.array([fx, 0, cx, 0, fy, cy, 0, 0, 1])


def stated_camera(source: object, entries: dict[str, Any]) -> StatedCamera:
    """Return the camera in a mapping, such as an image's entry in a BOP scene."""
    return StatedCamera(str(source), {key.lower(): value for key, value in entries.items()})


def read_camera(text: str) -> StatedCamera:
    """Return the camera in `FX,FY,CX,CY`, or in a file of that name."""
    suffix = Path(text).suffix.lower()
    if suffix not in SUFFIXES:
        try:
            entries = dict(zip(("fx", "fy", "cx", "cy"), map(float, text.split(",")), strict=True))
        except ValueError as error:
            raise InputError(
                f"--camera takes FX,FY,CX,CY or a file ({' '.join(SUFFIXES)}), not {text!r}"
            ) from error
        return StatedCamera("--camera", entries)
    with reading(text, MAX_CONFIG_BYTES) as file:
        return stated_camera(text, _parse(file.read_text("utf-8-sig"), suffix))


def _parse(text: str, suffix: str) -> dict[str, Any]:
    if suffix == ".json":
        return json.loads(text)
    if suffix == ".txt":
        return {"k": text.replace(",", " ").split()}
    import yaml

    # OpenCV's first line is no YAML. BaseLoader passes over its tags, and leaves numbers as text.
    return next(yaml.load_all(text.removeprefix("%YAML:1.0"), yaml.BaseLoader))


def _numbers(entry: Any) -> np.ndarray:
    return np.array(entry["data"] if isinstance(entry, dict) else entry, float).ravel()


@lru_cache
def _whole_number_step(scale: float) -> float:
    """BOP, RealSense and Open3D each mean another thing by `depth_scale`; one is plausible."""
    if STEPS[0] <= scale / 1000 <= STEPS[1]:
        return scale / 1000
    step, meaning = (scale, "metres in a step") if scale < 1 else (1 / scale, "steps in a metre")
    if not STEPS[0] <= step <= STEPS[1]:
        raise InputError(f"depth_scale {scale:g} is implausible; give --depth-scale")
    logging.getLogger("ipoly_ros").warning(
        "depth_scale %g is implausible in millimetres, and is read as %s.", scale, meaning
    )
    return step
