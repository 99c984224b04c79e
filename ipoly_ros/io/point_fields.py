"""Arrays from sensor_msgs messages. Any object with their fields will do: no ROS is needed."""

from __future__ import annotations

from typing import Any

import numpy as np

from ipoly_ros.errors import InputError
from ipoly_ros.geometry.camera import Camera, DepthImage
from ipoly_ros.io.reading import check_counts

FIELD_TYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 8: "f8"}
DEPTH_TYPES = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4", "64FC1": "f8"}
IMAGE_TYPES = DEPTH_TYPES | {"8UC1": "u1", "mono8": "u1", "16SC1": "i2", "32SC1": "i4"}


def decode_cloud(message: Any) -> np.ndarray:
    """Return a PointCloud2's points: (rows, columns, 3) if it is organised, otherwise (n, 3).

    They are float32 unless that would lose digits. Invalid points stay in.
    """
    grid = _checked_bytes(message, message.point_step, message.row_step, "row_step")
    fields = [_coordinate_field(message, name) for name in "xyz"]
    spans = sorted((offset, offset + kind.itemsize) for kind, offset in fields)
    if spans[0][1] > spans[1][0] or spans[1][1] > spans[2][0]:
        raise InputError("the fields x, y and z overlap")
    shape = (message.height, message.width)
    points = np.empty((*shape, 3), np.result_type(np.float32, *(kind for kind, _ in fields)))
    if points.size:
        strides = (message.row_step, message.point_step)
        with np.errstate(invalid="ignore"):
            for axis, (kind, offset) in enumerate(fields):
                points[..., axis] = np.ndarray(shape, kind, grid, offset, strides)
    return points if min(shape) > 1 else points.reshape(-1, 3)


def decode_image(message: Any) -> np.ndarray:
    """Return the pixels (rows, columns) of an Image with one channel."""
    if message.encoding not in IMAGE_TYPES:
        raise InputError(f"the encoding {message.encoding!r} is none of {', '.join(IMAGE_TYPES)}")
    kind = _in_byte_order(IMAGE_TYPES[message.encoding], message)
    grid = _checked_bytes(message, kind.itemsize, message.step, "step")
    if not (message.height and message.width):
        raise InputError("the image has no pixels")
    shape, strides = (message.height, message.width), (message.step, kind.itemsize)
    return np.ndarray(shape, kind, grid, 0, strides).astype(kind.newbyteorder("="))


def decode_depth(image: Any, camera_info: Any) -> DepthImage:
    """Return a rectified depth Image, of float metres or 16-bit millimetres (REP 118)."""
    if image.encoding not in DEPTH_TYPES:
        raise InputError(f"depth is encoded as {', '.join(DEPTH_TYPES)}, not {image.encoding!r}")
    pixels = decode_image(image)
    with np.errstate(over="ignore", invalid="ignore"):
        metres = pixels * np.float32(0.001) if pixels.dtype.kind == "u" else pixels
        return DepthImage(metres, decode_camera(camera_info))


def decode_camera(info: Any) -> Camera:
    """Return the rectified camera of a CameraInfo, after its region of interest and binning."""
    matrix, projection = (info.k, info.p) if hasattr(info, "k") else (info.K, info.P)
    if projection[0]:
        matrix = np.reshape(projection, (3, 4))[:, :3]
    full = Camera.from_matrix(info.width, info.height, matrix)
    across, down, region = info.binning_x or 1, info.binning_y or 1, info.roi
    return Camera(
        (region.width or full.width) // across,
        (region.height or full.height) // down,
        full.fx / across,
        full.fy / down,
        (full.cx - region.x_offset) / across,
        (full.cy - region.y_offset) / down,
    )


def _checked_bytes(message: Any, item_size: int, row_size: int, row_name: str) -> np.ndarray:
    check_counts(points=max(message.width * message.height, message.width, message.height))
    data = np.frombuffer(message.data, np.uint8)
    if row_size < message.width * item_size:
        raise InputError(
            f"{row_name} is {row_size}, too small for {message.width} items of {item_size} bytes"
        )
    if len(data) != row_size * message.height:
        raise InputError(
            f"the data has {len(data)} bytes, but {row_name} x height is "
            f"{row_size * message.height}"
        )
    return data


def _coordinate_field(message: Any, name: str) -> tuple[np.dtype, int]:
    found = [field for field in message.fields if field.name == name]
    if len(found) != 1:
        raise InputError(f"the cloud needs one field named {name}, and has {len(found)}")
    field = found[0]
    if field.datatype not in FIELD_TYPES or field.count > 1:
        raise InputError(f"the field {name} has datatype {field.datatype} and count {field.count}")
    kind = _in_byte_order(FIELD_TYPES[field.datatype], message)
    if field.offset + kind.itemsize > message.point_step:
        raise InputError(f"the field {name} ends past point_step, {message.point_step}")
    return kind, field.offset


def _in_byte_order(code: str, message: Any) -> np.dtype:
    return np.dtype((">" if message.is_bigendian else "<") + code)
