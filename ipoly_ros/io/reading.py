"""What all readers share: their result, their limits, and errors that name the file."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path
from typing import BinaryIO, TextIO

import numpy as np

from ipoly_ros.errors import InputError, SettingsError
from ipoly_ros.geometry.mesh import Mesh

MAX_POINTS = 20_000_000
MAX_TRIANGLES = 10_000_000
MAX_FILE_BYTES = 2 << 30
MAX_HEADER_LINES = 1000


@dataclass(frozen=True, eq=False)
class Geometry:
    """What a file holds, in its own frame and units.

    Attributes:
        points: Float64 (n, 3), organised (rows, columns, 3), or (n, 2) for a contour. A cloud's
            invalid points stay in.
        triangles: Indices (m, 3) into the points; none for a cloud or a contour.
        viewpoint: Where the sensor stood, in the points' frame.
        units: The unit of length, if the file states one.
    """

    points: np.ndarray
    triangles: np.ndarray = field(default_factory=lambda: np.empty((0, 3), np.int32))
    viewpoint: np.ndarray = field(default_factory=lambda: np.zeros(3))
    units: str | None = None

    @property
    def dimension(self) -> int:
        """2 for a contour, otherwise 3."""
        return self.points.shape[-1]

    def finite_points(self) -> np.ndarray:
        """Return the points (n, dimension) that have no NaN or infinite coordinate."""
        rows = self.points.reshape(-1, self.dimension)
        finite = np.isfinite(rows)
        return rows if finite.all() else rows.compress(reduce(np.logical_and, finite.T), axis=0)

    def mesh(self) -> Mesh:
        """Return the mesh, or a cloud's measured points as a mesh with no triangles."""
        if len(self.triangles):
            return Mesh(self.points, self.triangles)
        points = self.finite_points()
        return Mesh(points[points.any(axis=1)])

    def unit_name(self, given: str | None) -> str | None:
        """Return the unit that the user or the file names. They may not disagree."""
        if given and self.units and given != self.units:
            raise InputError(f"its header says {self.units}, but --units says {given}")
        return given or self.units


def check_counts(points: int = 0, triangles: int = 0) -> None:
    """Refuse input past the limits. Readers call this before they take the memory for it."""
    if points > MAX_POINTS:
        raise InputError(f"{points:,} points are past the limit of {MAX_POINTS:,}")
    if triangles > MAX_TRIANGLES:
        raise InputError(f"{triangles:,} triangles are past the limit of {MAX_TRIANGLES:,}")


def check_complete(found: int, stated: int, what: str) -> None:
    """Refuse a file that holds more or less than its header states."""
    if found != stated:
        cause = "is cut short" if found < stated else "is too long"
        raise InputError(f"the file {cause}: its header states {stated:,} {what}, not {found:,}")


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Put the name of the source before the message of any error about it."""
    try:
        yield
    except (InputError, SettingsError) as error:
        if str(error).startswith(str(source)) and ": " in str(error):
            raise
        raise type(error)(f"{source}: {error}") from error


@contextmanager
def parsing(source: object) -> Iterator[None]:
    """Turn whatever a parser raises on damaged data into an `InputError` that names the source."""
    with naming(source):
        try:
            yield
        except (InputError, SettingsError):
            raise
        except Exception as error:
            cause = getattr(error, "strerror", None) or " ".join(str(error).split())[:200]
            if isinstance(error, KeyError):
                cause = f"{cause} is missing or not known"
            raise InputError(f"cannot be read: {cause or type(error).__name__}") from error


@contextmanager
def reading(path: str | Path, max_bytes: int = MAX_FILE_BYTES) -> Iterator[Path]:
    """Check that `path` is a file of a usable size, for `parsing` it."""
    file = Path(path)
    with parsing(path):
        size = file.stat().st_size
        if not file.is_file():
            raise InputError("is a folder" if file.is_dir() else "is not a regular file")
        if size == 0:
            raise InputError("the file is empty")
        if size > max_bytes:
            raise InputError(f"{size:,} bytes are past the limit of {max_bytes:,}")
        yield file


def open_text(file: Path) -> TextIO:
    """Open UTF-8 text. Other bytes, as in a title from an old code page, do no harm to numbers."""
    return file.open(encoding="utf-8-sig", errors="replace")


def count_in_file(file: Path, marker: bytes) -> int:
    """Return about how often a marker occurs, quickly and in little memory."""
    with file.open("rb") as stream:
        return sum(block.count(marker) for block in iter(lambda: stream.read(1 << 20), b""))


def header_lines(stream: BinaryIO, last_word: str) -> list[str]:
    """Read a text header up to the line that begins with `last_word`, leaving out blank lines."""
    lines = []
    for _ in range(MAX_HEADER_LINES):
        if line := stream.readline(1 << 16).decode("utf-8-sig", "replace").strip():
            lines.append(line)
            if line.split()[0] == last_word:
                return lines
    raise InputError(f"the header has no line `{last_word}`: the file is cut short or misnamed")
