"""Arrays as sensor messages. `ipoly_ros.io.point_fields` reads them back."""

from __future__ import annotations

import array

import numpy as np
from sensor_msgs.msg import CameraInfo, Image, PointCloud2, PointField
from std_msgs.msg import Header

from ipoly_ros.geometry.camera import Camera

ENCODINGS = {"float32": "32FC1", "uint8": "mono8", "uint16": "16UC1"}


def to_cloud(points: np.ndarray, header: Header) -> PointCloud2:
    """Return a float32 cloud of points (n, 3), or of organised points (rows, columns, 3)."""
    height, width = (1, *points.shape[:-1])[-2:]
    fields = [
        PointField(name=name, offset=4 * index, datatype=PointField.FLOAT32, count=1)
        for index, name in enumerate("xyz")
    ]
    return PointCloud2(
        header=header,
        height=height,
        width=width,
        fields=fields,
        point_step=12,
        row_step=12 * width,
        data=array.array("B", np.asarray(points, np.float32).tobytes()),
    )


def to_image(pixels: np.ndarray, header: Header) -> Image:
    """Return an image of RGB bytes, or of one channel whose type is one of `ENCODINGS`."""
    return Image(
        header=header,
        height=pixels.shape[0],
        width=pixels.shape[1],
        encoding="rgb8" if pixels.ndim == 3 else ENCODINGS[pixels.dtype.name],
        step=pixels[0].nbytes,
        data=array.array("B", pixels.tobytes()),
    )


def to_camera_info(camera: Camera, header: Header) -> CameraInfo:
    """Return the calibration of a camera with no distortion."""
    fx, fy, cx, cy = camera.lens
    matrix = np.array([[fx, 0.0, cx], [0.0, fy, cy], [0.0, 0.0, 1.0]])
    return CameraInfo(
        header=header,
        height=camera.height,
        width=camera.width,
        distortion_model="plumb_bob",
        d=[0.0] * 5,
        k=matrix.ravel(),
        r=np.eye(3).ravel(),
        p=(matrix @ np.eye(3, 4)).ravel(),
    )
