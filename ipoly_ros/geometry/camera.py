"""The pinhole camera and its depth image, in the optical frame: z forward, x right, y down."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ipoly_ros.errors import InputError
from ipoly_ros.geometry.adapters import as_array


@dataclass(frozen=True)
class Camera:
    """Pinhole intrinsics in pixels. Pixel centres have whole coordinates."""

    width: int = 640
    height: int = 480
    fx: float = 525.0
    fy: float = 525.0
    cx: float = 319.5
    cy: float = 239.5

    def __post_init__(self) -> None:
        positive = all(0 < value < math.inf for value in (self.width, self.height, *self.lens[:2]))
        if not (positive and math.isfinite(self.cx + self.cy)):
            raise InputError(f"the camera needs a positive size and focal length: {self}")

    @classmethod
    def from_matrix(cls, width: int, height: int, matrix: ArrayLike) -> Camera:
        """Build from the nine numbers of a row-major camera matrix K."""
        k = np.asarray(matrix, dtype=float).ravel().tolist()
        if len(k) != 9:
            raise InputError(f"a camera matrix has 9 numbers, not {len(k)}")
        return cls(width, height, k[0], k[4], k[2], k[5])

    @classmethod
    def from_field_of_view(cls, width: int, height: int, horizontal: float) -> Camera:
        """Build a centred camera with square pixels from its horizontal field of view."""
        focal = width / 2 / math.tan(horizontal / 2)
        return cls(width, height, focal, focal, (width - 1) / 2, (height - 1) / 2)

    @property
    def lens(self) -> tuple[float, float, float, float]:
        """fx, fy, cx and cy, as kernels take them."""
        return float(self.fx), float(self.fy), float(self.cx), float(self.cy)

    def project(self, points: np.ndarray) -> np.ndarray:
        """Return the (column, row) of points (..., 3) in front of the camera."""
        return points[..., :2] / points[..., 2:] * (self.fx, self.fy) + (self.cx, self.cy)

    def unproject(self, columns: np.ndarray, rows: np.ndarray, depth: np.ndarray) -> np.ndarray:
        """Return the float32 points (..., 3) at these pixels and depths."""
        points = np.empty((*depth.shape, 3), np.float32)
        with np.errstate(invalid="ignore"):
            points[..., 0] = ((columns - self.cx) / self.fx).astype(np.float32) * depth
            points[..., 1] = ((rows - self.cy) / self.fy).astype(np.float32) * depth
        points[..., 2] = depth
        return points


@dataclass(frozen=True, eq=False)
class DepthImage:
    """Depth along z in metres (REP 118).

    NaN, zero and negative values are invalid, and no evidence. +Inf is a ray that met nothing,
    and so is free space (REP 117). Open3D's images and intrinsics may be given as they are, and
    unsigned 16-bit values are taken for millimetres.
    """

    depth: np.ndarray
    camera: Camera

    def __post_init__(self) -> None:
        pixels = np.asarray(as_array(self.depth))
        pixels = pixels * np.float32(0.001) if pixels.dtype == np.uint16 else pixels
        depth = np.ascontiguousarray(pixels, dtype=np.float32)
        if not isinstance(self.camera, Camera):
            object.__setattr__(self, "camera", _as_camera(self.camera, depth.shape))
        if depth.shape != (self.camera.height, self.camera.width):
            raise InputError(
                f"the depth image has shape {depth.shape}, but its camera has "
                f"{self.camera.height} rows and {self.camera.width} columns"
            )
        object.__setattr__(self, "depth", depth)

    def organised_points(self) -> np.ndarray:
        """Return a point (height, width, 3) for every pixel, valid or not."""
        rows, columns = np.ogrid[: self.camera.height, : self.camera.width]
        return self.camera.unproject(columns, rows, self.depth)

    def points(self, mask: np.ndarray | None = None) -> np.ndarray:
        """Return the valid points (n, 3), of the whole image or under a mask."""
        if mask is not None and mask.shape != self.depth.shape:
            raise InputError(f"the mask has shape {mask.shape}, the depth {self.depth.shape}")
        pixels = np.flatnonzero(self.depth > 0 if mask is None else mask.astype(bool, copy=False))
        depth = self.depth.ravel()[pixels]
        valid = (depth > 0) & (depth < np.inf)
        rows, columns = np.divmod(pixels[valid].astype(np.int32), self.camera.width)
        return self.camera.unproject(columns, rows, depth[valid])


def _as_camera(intrinsics: Any, shape: tuple[int, ...]) -> Camera:
    """Take Open3D's PinholeCameraIntrinsic, or a 3x3 matrix for an image of this shape."""
    if hasattr(intrinsics, "intrinsic_matrix"):
        return Camera.from_matrix(intrinsics.width, intrinsics.height, intrinsics.intrinsic_matrix)
    return Camera.from_matrix(shape[-1], shape[0], as_array(intrinsics))
