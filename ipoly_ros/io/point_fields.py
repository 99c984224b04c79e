"""Arrays from sensor_msgs messages. Any object with their fields will do: no ROS is needed."""

from __future__ import annotations

from typing import Any

import numpy as np

from ipoly_ros.errors import InputError
from ipoly_ros.io.reading import check_counts

FIELD_TYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 8: "f8"}
DEPTH_TYPES = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4", "64FC1": "f8"}
IMAGE_TYPES = DEPTH_TYPES | {"8UC1": "u1", "mono8": "u1", "16SC1": "i2", "32SC1": "i4"}


def decode_cloud(message: Any, scale: float | None = None) -> np.ndarray:
    """Return a PointCloud2's points: (rows, columns, 3) if it is organised, otherwise (n, 3).

    They are float32 unless that would lose digits. Invalid points stay in. `scale` is the metres
    in their unit.
    """
    grid, row_size = _checked_bytes(message, message.point_step, "row_step")
    fields = [_coordinate_field(message, name) for name in "xyz"]
    spans = sorted((offset, offset + kind.itemsize) for kind, offset in fields)
    if spans[0][1] > spans[1][0] or spans[1][1] > spans[2][0]:
        raise InputError("the fields x, y and z overlap")
    shape = (message.height, message.width)
    points = np.empty((*shape, 3), np.result_type(np.float32, *(kind for kind, _ in fields)))
    if points.size:
        strides = (row_size, message.point_step)
        with np.errstate(over="ignore", invalid="ignore"):
            for axis, (kind, offset) in enumerate(fields):
                points[..., axis] = np.ndarray(shape, kind, grid, offset, strides)
            if scale:
                points *= scale
    return points if min(shape) > 1 else points.reshape(-1, 3)


def decode_image(message: Any) -> np.ndarray:
    """Return the pixels (rows, columns) of an Image with one channel."""
    if message.encoding not in IMAGE_TYPES:
        raise InputError(f"the encoding {message.encoding!r} is none of {', '.join(IMAGE_TYPES)}")
    kind = _in_byte_order(IMAGE_TYPES[message.encoding], message)
    grid, row_size = _checked_bytes(message, kind.itemsize, "step")
    if not (message.height and message.width):
        raise InputError("the image has no pixels")
    shape, strides = (message.height, message.width), (row_size, kind.itemsize)
    return np.ndarray(shape, kind, grid, 0, strides).astype(kind.newbyteorder("="))


def decode_depth(image: Any, step: float | None = None) -> np.ndarray:
    """Return the metres (rows, columns) of a depth Image or a compressedDepth CompressedImage."""
    if hasattr(image, "format"):
        from ipoly_ros.io.compressed_depth import decompress_depth

        return in_metres(decompress_depth(image), step)
    if image.encoding not in DEPTH_TYPES:
        raise InputError(f"depth is encoded as {', '.join(DEPTH_TYPES)}, not {image.encoding!r}")
    return in_metres(decode_image(image), step)


def in_metres(values: np.ndarray, step: float | None) -> np.ndarray:
    """Scale depths. Unless `step` says, whole numbers are millimetres, floats metres (REP 118)."""
    step = step or (1.0 if values.dtype.kind == "f" else 0.001)
    with np.errstate(over="ignore", invalid="ignore"):
        return values if step == 1 else values * np.float32(step)


def _checked_bytes(message: Any, item_size: int, row_name: str) -> tuple[np.ndarray, int]:
    """Return the data and the length of its rows. Data with no room for padding has none."""
    check_counts(points=max(message.width * message.height, message.width, message.height))
    data, row_size = np.frombuffer(message.data, np.uint8), getattr(message, row_name)
    if len(data) == message.width * item_size * message.height:
        return data, message.width * item_size
    if row_size < message.width * item_size:
        raise InputError(
            f"{row_name} is {row_size}, too small for {message.width} items of {item_size} bytes"
        )
    if len(data) != row_size * message.height:
        raise InputError(
            f"the data has {len(data)} bytes, but {row_name} x height is "
            f"{row_size * message.height}"
        )
    return data, row_size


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
