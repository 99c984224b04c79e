"""Depth images and masks in image files."""

from __future__ import annotations

import warnings
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image

from ipoly_ros.errors import InputError
from ipoly_ros.io.reading import check_counts, reading


def read_depth(path: str | Path) -> np.ndarray:
    """Return a depth image's values (rows, columns) as they are stored; 0 is no depth."""
    with reading(path) as file:
        pixels = read_pixels(file)
        if pixels.ndim != 2 or pixels.itemsize < 2:
            raise InputError("a depth image has one 16-bit channel; this is an 8-bit picture")
        return pixels


def read_mask(path: str | Path) -> np.ndarray:
    """Return where an image is not black."""
    with reading(path) as file:
        pixels = read_pixels(file)
        if pixels.ndim == 2:
            return pixels != 0
        colours = pixels[..., : 3 if pixels.shape[2] > 2 else 1]
        return colours.max(axis=2) != 0


def write_png(path: Path, pixels: np.ndarray) -> None:
    """Write one channel of 8 or 16 bits."""
    Image.fromarray(pixels).save(path)


def read_pixels(file: Path | BinaryIO) -> np.ndarray:
    """Return the pixels of a PNG or a TIFF."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)
        with Image.open(file, formats=["PNG", "TIFF"]) as image:
            check_counts(points=image.width * image.height)
            # The Pillow of Ubuntu 22.04 widens a 16-bit PNG to 32 bits.
            return np.asarray(
                image, np.uint16 if (image.format, image.mode) == ("PNG", "I") else None
            )
