"""The `compressedDepth` transport of image_transport, in both its codecs."""

from __future__ import annotations

import io
import struct
from typing import Any

import numpy as np

from ipoly_ros.errors import InputError
from ipoly_ros.io.images import read_pixels
from ipoly_ros.io.reading import check_counts, parsing
from ipoly_ros.kernels import kernel, step

_HEADER = struct.Struct("<iff")
_RVL_SIZE = struct.Struct("<II")


def is_compressed_depth(message: Any) -> bool:
    """Say whether a CompressedImage holds depth."""
    return "compressedDepth" in message.format


def decompress_depth(message: Any) -> np.ndarray:
    """Return the pixels of the Image that was compressed: 16-bit as they were, or else float."""
    if not is_compressed_depth(message):
        raise InputError(f"the format {message.format!r} is not compressedDepth")
    with parsing("the compressedDepth image"):
        data = memoryview(message.data)
        _, gain, offset = _HEADER.unpack_from(data)
        body = data[_HEADER.size :]
        pixels = _rvl(body) if message.format.endswith("rvl") else read_pixels(io.BytesIO(body))
        if pixels.ndim != 2 or pixels.itemsize < 2:
            raise InputError("is not of one 16-bit channel")
    if not message.format.startswith("32"):
        return pixels
    with np.errstate(all="ignore"):  # Floats are sent as quantised inverse depth.
        return np.where(pixels > 0, gain / (pixels.astype(np.float32) - offset), np.float32("nan"))


def _rvl(body: memoryview) -> np.ndarray:
    width, height = _RVL_SIZE.unpack_from(body)
    check_counts(points=width * height)
    words = np.frombuffer(body, "<u4", len(body) // 4 - 2, _RVL_SIZE.size).copy()
    pixels = np.zeros(width * height, np.uint16)
    if not _decode_rvl(words, pixels):
        raise InputError("is cut short or damaged")
    return pixels.reshape(height, width)


@step
def _number_at(words: np.ndarray, nibble: int) -> tuple[int, int]:
    """Return a number and the next nibble, or -1. Each holds three bits, and one for "more"."""
    value = 0
    for shift in range(0, 33, 3):
        if nibble >= 8 * len(words):
            break
        bits = np.int64(words[nibble >> 3]) >> (28 - 4 * (nibble & 7))
        value |= int(bits & 7) << shift
        nibble += 1
        if not bits & 8:
            return value, nibble
    return -1, nibble


@kernel
def _decode_rvl(words: np.ndarray, pixels: np.ndarray) -> bool:
    """Runs of zeros alternate with runs of differences (Wilson, "Fast Lossless Depth Image
    Compression")."""
    nibble = filled = value = 0
    while filled < len(pixels):
        zeros, nibble = _number_at(words, nibble)
        count, nibble = _number_at(words, nibble)
        if min(zeros, count) < 0 or filled + zeros + count > len(pixels):
            return False
        for pixel in range(filled + zeros, filled + zeros + count):
            zigzag, nibble = _number_at(words, nibble)
            if zigzag < 0:
                return False
            value += (zigzag >> 1) ^ -(zigzag & 1)
            pixels[pixel] = value
        filled += zeros + count
    return True
