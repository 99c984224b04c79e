"""Three-vectors as tuples, which kernels keep in registers."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from ipoly_ros.kernels import step

Vector = tuple[float, float, float]

float32: Callable[[float], float] = np.float32  # type: ignore[assignment]
uint32: Callable[[float], int] = np.uint32  # type: ignore[assignment]
int64: Callable[[float], int] = np.int64  # type: ignore[assignment]
"""Casts for kernels, typed as the Python numbers that they stand for."""


@step
def row_of(rows: np.ndarray, index: int) -> Vector:
    """Return the first three numbers of a row."""
    return rows[index, 0], rows[index, 1], rows[index, 2]


@step
def set_row(rows: np.ndarray, index: int, vector: Vector) -> None:
    """Write the first three numbers of a row."""
    rows[index, 0], rows[index, 1], rows[index, 2] = vector


@step
def column_of(table: np.ndarray, line: int, index: int) -> Vector:
    """Return three numbers of a column, from a line on."""
    return table[line, index], table[line + 1, index], table[line + 2, index]


@step
def set_column(table: np.ndarray, line: int, index: int, vector: Vector) -> None:
    """Write three numbers of a column, from a line on."""
    table[line, index], table[line + 1, index], table[line + 2, index] = vector


@step
def single(a: Vector) -> Vector:
    """Return a vector in single precision."""
    return float32(a[0]), float32(a[1]), float32(a[2])


@step
def plus(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@step
def minus(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@step
def times(a: Vector, factor: float) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@step
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@step
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@step
def length(a: Vector) -> float:
    return math.sqrt(dot(a, a))


@step
def unit(a: Vector) -> Vector:
    return times(a, 1.0 / max(length(a), 1e-30))


@step
def rotated(pose: np.ndarray, a: Vector) -> Vector:
    """Return a direction turned by a pose."""
    return dot(row_of(pose, 0), a), dot(row_of(pose, 1), a), dot(row_of(pose, 2), a)


@step
def moved(pose: np.ndarray, a: Vector) -> Vector:
    """Return a point mapped by a pose."""
    return plus(rotated(pose, a), (pose[0, 3], pose[1, 3], pose[2, 3]))
