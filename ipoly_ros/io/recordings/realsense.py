"""How the RealSense Viewer's bags differ from those of ROS."""

from __future__ import annotations

import re
import struct

FRAME = "depth_optical_frame"
"""The Viewer uses `frame_id` for a version number, so its depth gets this name."""

_STREAM = re.compile(r"(/device_\d+/sensor_\d+)/(\w+)/image/data")
_VERSION_1 = b"\x01\x00\x00\x001"
_FRAME_ID_OFFSET = 12


def stream_of(topic: str) -> str | None:
    """Return the stream of one of the Viewer's image topics, such as `Depth_0`."""
    found = _STREAM.fullmatch(topic)
    return found[2] if found else None


def camera_info_topic(topic: str) -> str:
    """Return where a stream's one CameraInfo is."""
    return _STREAM.sub(r"\1/\2/info/camera_info", topic)


def depth_units_topics(topic: str) -> list[str]:
    """Return where older and newer recordings state the metres in one step of depth."""
    return [_STREAM.sub(rf"\1/option/Depth{gap}Units/value", topic) for gap in " _"]


def split_image(raw: bytes) -> tuple[bytes, float | None]:
    """Return a standard Image, and the depth unit that version 1 appends without declaring it."""
    if raw[_FRAME_ID_OFFSET : _FRAME_ID_OFFSET + len(_VERSION_1)] != _VERSION_1:
        return raw, None
    return raw[:-4], struct.unpack("<f", raw[-4:])[0]
