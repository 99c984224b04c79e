"""Checking, thinning and framing the points that a fit is given."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import lapack

from ipoly_ros.algebra.basis import term_count
from ipoly_ros.errors import InputError
from ipoly_ros.geometry.remesh import neighbourhoods
from ipoly_ros.kernels import kernel, step

MAX_DEGREE = 12
MAX_POINTS = 20_000_000
LARGEST_COORDINATE = 1e30
GAP_PROBES = 41


def finite_rows(points: ArrayLike) -> np.ndarray:
    """Return the finite rows of an array of two or three columns, as float64."""
    array = np.asarray(points)
    if array.ndim < 2 or array.shape[-1] not in (2, 3) or array.dtype.kind not in "fiu":
        raise InputError(f"points must be numbers in 2 or 3 columns, not of shape {array.shape}")
    if array.size // array.shape[-1] > MAX_POINTS:
        raise InputError(f"there are more than {MAX_POINTS:,} points")
    rows = np.ascontiguousarray(array.reshape(-1, array.shape[-1]), np.float64)
    if rows.size and rows.min() > -LARGEST_COORDINATE and rows.max() < LARGEST_COORDINATE:
        return rows
    return rows[(np.abs(rows) < LARGEST_COORDINATE).all(axis=1)]


def checked_degree(degree: int) -> int:
    """Return `degree`, or raise if it is past the limit."""
    if not (isinstance(degree, (int, np.integer)) and 1 <= degree <= MAX_DEGREE):
        raise InputError(f"the degree must be a whole number from 1 to {MAX_DEGREE}, not {degree}")
    return int(degree)


def checked_points(points: ArrayLike, degree: int) -> np.ndarray:
    """Return the finite points, or raise if they are too few for this degree."""
    rows = finite_rows(points)
    needed = term_count(checked_degree(degree), rows.shape[1])
    if len(rows) < needed:
        raise InputError(f"degree {degree} needs at least {needed} points; there are {len(rows)}")
    return rows


def frame_of(points: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the points' mean, and their RMS distance from it."""
    centre, scale = _mean_and_radius(np.array(points.T, np.float64, order="C"))
    if not scale > max(1e-12 * math.hypot(*centre), 1 / LARGEST_COORDINATE):
        raise InputError("the points are all the same")
    return centre, scale


def whitening(points: np.ndarray) -> np.ndarray:
    """Return the symmetric map that gives points their widest spread in every direction."""
    spreads, axes = np.linalg.eigh(np.cov(points.T))
    return axes / np.sqrt(spreads / spreads[-1] + 1e-6) @ axes.T


def spanned_dimensions(local: np.ndarray) -> int:
    """Return 1 for centred points on a line, 2 on a plane, and otherwise 3."""
    spreads = lapack.dsyev(local.T @ local, compute_v=0)[0]
    return int(np.count_nonzero(spreads > 1e-11 * spreads[-1]))


def even_indices(total: int, count: int) -> np.ndarray:
    """Return at most `count` rising indices below `total`: one from each of so many equal runs.

    The golden ratio places each in its run, so that a sample of an image forms no stripes.
    """
    if total <= count:
        return np.arange(total)
    steps = np.arange(count)
    jitter = steps * 0.6180339887
    stride = total / count
    return (steps * stride + (jitter - np.floor(jitter)) * (stride - 1)).astype(np.int64)


def thinned(points: np.ndarray, count: int) -> np.ndarray:
    """Return at most `count` evenly spread rows, in order."""
    return points if len(points) <= count else points.take(even_indices(len(points), count), axis=0)


def crowded(points: np.ndarray) -> np.ndarray:
    """Return which of a few hundred points have neighbours about as near as most do."""
    return _crowded(np.array(points.T, order="C"))


def densest(points: np.ndarray, share: float) -> np.ndarray:
    """Return this share of the points: those whose tenth neighbours are nearest."""
    from scipy.spatial import cKDTree

    gaps = cKDTree(points).query(points, [11])[0][:, 0]
    return points[gaps <= np.quantile(gaps, share)]


def local_normals(points: np.ndarray, neighbours: int) -> np.ndarray:
    """Return unit normals, to either side, of the planes or lines through nearest neighbours."""
    return neighbourhoods(points, min(neighbours, len(points)))[1][:, :, 0]


@kernel
def _mean_and_radius(axes: np.ndarray) -> tuple[np.ndarray, float]:
    count = axes.shape[1]
    centre, squares = np.zeros(len(axes)), 0.0
    for axis in range(len(axes)):
        total = 0.0
        for i in range(count):
            total += axes[axis, i]
        centre[axis] = mean = total / count
        for i in range(count):
            squares += (axes[axis, i] - mean) ** 2
    return centre, np.sqrt(squares / count)


@step
def _fill_squares(axes: np.ndarray, point: int, squares: np.ndarray) -> None:
    """Write the squared distance from one point to each."""
    for j in range(len(squares)):
        squares[j] = 0.0
    for axis in range(len(axes)):
        coordinate, own = axes[axis], axes[axis, point]
        for j in range(len(squares)):
            squares[j] += (coordinate[j] - own) ** 2


@step
def _third_smallest(squares: np.ndarray) -> float:
    """Return the third smallest that is not zero."""
    first = second = third = np.inf
    for square in squares:
        if square < third and square > 0.0:
            third = max(second, square)
            second = max(first, min(second, square))
            first = min(first, square)
    return third


@step
def _count_up_to(values: np.ndarray, limit: float) -> int:
    count = 0
    for j in range(len(values)):
        count += values[j] <= limit
    return count


@kernel
def _crowded(axes: np.ndarray) -> np.ndarray:
    """Keep the points with three neighbours within 2.5 times the usual gap to the third."""
    count = axes.shape[1]
    squares, gaps, usual = np.empty(count), np.empty(GAP_PROBES), np.inf
    for probe in range(GAP_PROBES):
        _fill_squares(axes, probe * count // GAP_PROBES, squares)
        gaps[probe] = _third_smallest(squares)
    for gap in gaps:
        if 2 * _count_up_to(gaps, gap) > GAP_PROBES:
            usual = min(usual, gap)
    kept = np.empty(count, np.bool_)
    for point in range(count):
        _fill_squares(axes, point, squares)
        kept[point] = _count_up_to(squares, 2.5**2 * usual) > 3
    return kept
