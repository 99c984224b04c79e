"""Several invariant vectors for each shape (sections 7.1 and 10), and distances to them.

A fit to one side of an object says little about the invariants of the whole. So each object keeps
those of the parts that a sensor can see, and each contour those of itself with an arc missing.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ipoly_ros.algebra.invariants import (
    form_weights,
    rotation_invariant_values,
    rotation_invariants,
)
from ipoly_ros.algebra.polynomial import Polynomial
from ipoly_ros.estimation.fits import assess, gradient_one_system
from ipoly_ros.estimation.mahalanobis import invariant_information
from ipoly_ros.estimation.samples import frame_of, thinned, whitening
from ipoly_ros.estimation.starts import smooth_taubin
from ipoly_ros.geometry.poses import look_at, make_pose, rotation_about, sphere_directions
from ipoly_ros.geometry.range_image import depth_buffer
from ipoly_ros.recognition.methods.shapes import Shape, per_shape

DEGREE = 4
DIRECTIONS = sphere_directions(120)
CUTS = (0.1, 0.2, 0.3, 0.45)
STEADYING = 0.15
"""The length, in radii, below which a part's fit does not follow the data."""

_ROLLS = np.array([rotation_about((0, 0, 1), turn * np.pi / 3) for turn in range(6)])


@dataclass(frozen=True, eq=False)
class Parts:
    """The stored vectors of a shape.

    Attributes:
        vectors: For each part, its invariants and the log of its radius.
        centres: The centres of an object's parts.
        spread: The covariance of a vector between one stored part and the next.
    """

    vectors: np.ndarray
    centres: np.ndarray
    spread: np.ndarray


@dataclass(frozen=True, eq=False)
class Description:
    """The vector of some data, its information matrix (eq. 18), and their centre."""

    vector: np.ndarray
    information: np.ndarray
    centre: np.ndarray

    def distances(self, parts: Parts) -> np.ndarray:
        """Return the squared Mahalanobis distance to each part, which is uncertain too."""
        widened = np.eye(len(self.vector)) + self.information @ parts.spread
        differences = parts.vectors - self.vector
        weighted = differences @ np.linalg.solve(widened, self.information)
        return np.maximum((weighted * differences).sum(axis=1), 0.0)


def describe(points: np.ndarray, normals: np.ndarray | None, matching: str) -> Description:
    """Return the description of a curve, or of a surface with normals towards the sensor."""
    shaped = _shaped(points, matching)
    polynomial = _steady_fit(shaped, normals)
    invariants = rotation_invariants(polynomial)
    information = np.zeros((len(invariants.values) + 1,) * 2)
    information[:-1, :-1] = invariant_information(
        _steady_information(polynomial, shaped), invariants.jacobian
    )
    information[-1, -1] = len(points) * 20.0 * (matching == "rigid")
    vector = np.append(invariants.values, np.log(polynomial.scale))
    return Description(vector, information, points.mean(axis=0))


@per_shape
def parts_of(shape: Shape, matching: str) -> Parts:
    """Return the parts of an object, one for each of `DIRECTIONS`, or those of a contour."""
    points = shape.points
    pieces = list(
        _sides(points[:3000], shape.normals[:3000]) if points.shape[1] == 3 else _arcs(points)
    )
    fits = [_steady_fit(_shaped(piece, matching), normals) for piece, normals in pieces]
    values = rotation_invariant_values(
        np.array([fit.coefficients for fit in fits]), DEGREE, points.shape[1]
    )
    vectors = np.column_stack([values, np.log([fit.scale for fit in fits])])
    following = np.roll(np.arange(len(fits)), 1)
    if points.shape[1] == 3:
        following = np.argsort(DIRECTIONS @ DIRECTIONS.T)[:, -2]
    steps = vectors - vectors[following]
    spread = steps.T @ steps / len(steps) / 4
    spread += np.diag(
        0.02 * spread.diagonal() + (0.01 * np.abs(vectors).mean(axis=0).clip(0, 1)) ** 2 + 1e-10
    )
    return Parts(vectors, np.array([fit.centre for fit in fits]), spread)


def poses_from_parts(
    parts: Parts, chosen: np.ndarray, centre: np.ndarray, eye: np.ndarray
) -> np.ndarray:
    """Return poses, at several rolls, that show the chosen parts to `eye` from `centre`."""
    centres = parts.centres[chosen]
    from_model = np.linalg.inv(look_at(centres, centres - DIRECTIONS[chosen]))
    towards = make_pose(look_at(eye, centre)[:3, :3], centre)
    return (towards @ _ROLLS[:, None] @ from_model).reshape(-1, 4, 4)


def _sides(points: np.ndarray, normals: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield what each direction shows: the nearest point in each cell of a coarse image."""
    centre, radius = frame_of(points)
    for axes in look_at(DIRECTIONS, (0, 0, 0))[:, :3, :3]:
        facing = np.flatnonzero(normals @ axes[:, 2] < -0.1)
        facing = facing if len(facing) > 60 else np.arange(len(points))
        seen = (points[facing] - centre) @ axes
        area = np.prod(np.linalg.eigvalsh(seen[:, :2].T @ seen[:, :2] / len(seen)))
        cell = abs(area) ** 0.25 / 5 + 1e-3 * radius
        pixels = np.floor(seen[:, :2] / cell).astype(int)
        pixels -= pixels.min(axis=0)
        (rows, columns), depths = (
            pixels.T.astype("f", order="C"),
            (seen[:, 2] + 8 * radius).astype("f"),
        )
        nearest = depth_buffer(rows, columns, depths, tuple((pixels.max(axis=0) + 1).tolist()))
        slant = np.abs(normals[facing] @ axes[:, 2])
        visible = depths < nearest[tuple(pixels.T)] + cell * (1 + 1.5 / np.maximum(slant, 0.1))
        kept = facing[visible & (slant > np.arange(len(facing)) * 0.618034 % 1)]
        kept = (kept if len(kept) > 40 else facing)[:1200]
        yield points[kept], normals[kept]


def _arcs(points: np.ndarray) -> Iterator[tuple[np.ndarray, None]]:
    """Yield the contour whole, and with arcs of several lengths cut from all around it."""
    samples = thinned(points, 256)
    yield samples, None
    for cut in CUTS:
        for start in np.arange(24) * len(samples) // 24:
            yield np.roll(samples, -start, axis=0)[int(cut * len(samples)) :], None


def _shaped(points: np.ndarray, matching: str) -> np.ndarray:
    """Take out all of an affine map but its turn, by making the points round."""
    return points @ whitening(points) if matching == "affine" else points


def _steady_fit(points: np.ndarray, normals: np.ndarray | None) -> Polynomial:
    """Return a quartic that changes little when the points do."""
    centre, scale = frame_of(points)
    local = (points - centre) / scale
    if normals is None:
        coefficients = smooth_taubin(local, DEGREE, STEADYING)
    else:
        matrix, target = gradient_one_system(local, normals, DEGREE, 2 * STEADYING)
        coefficients = np.linalg.solve(matrix + _ridge(3) * len(points), target)
    return Polynomial(coefficients, DEGREE, centre, scale)


def _ridge(dimension: int) -> np.ndarray:
    return STEADYING**4 * 4 * np.diag(form_weights(DEGREE, dimension) ** 2)


def _steady_information(polynomial: Polynomial, points: np.ndarray) -> np.ndarray:
    """Return Psi, with what the steadying of the fit adds to it."""
    fit = assess(polynomial, points)
    ridge = _ridge(polynomial.dimension) * len(points) * (polynomial.scale / fit.sigma) ** 2
    return fit.information + ridge / (
        polynomial.coefficients @ fit.metric @ polynomial.coefficients
    )
