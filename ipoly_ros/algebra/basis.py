"""The monomial basis, of any degree and dimension.

Terms are ordered by degree, then by falling powers of x, then of y: 1, x, y, x², xy, y², ...
So the basis of a lower degree is a prefix of that of a higher one.
"""

from __future__ import annotations

import itertools
import math
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ipoly_ros.kernels import kernel, step


class Tables(NamedTuple):
    """How the terms relate, as kernels need it.

    Attributes:
        powers: The exponents (terms, dimension).
        lowered: The term (terms, dimension) with one power less of each axis, or else 0.
        last_axis: For each term, an axis whose power is positive.
    """

    powers: np.ndarray
    lowered: np.ndarray
    last_axis: np.ndarray


def term_count(degree: int, dimension: int) -> int:
    """Return the number of monomials of at most this degree."""
    return math.comb(degree + dimension, dimension)


@cache
def tables(degree: int, dimension: int) -> Tables:
    """Return the tables of a basis. They are shared: do not write to them."""
    terms = [
        axes
        for order in range(degree + 1)
        for axes in itertools.combinations_with_replacement(range(dimension), order)
    ]
    powers = np.array([[axes.count(axis) for axis in range(dimension)] for axes in terms], np.int64)
    index = {tuple(row): term for term, row in enumerate(powers.tolist())}
    below = powers[:, None] - np.eye(dimension, dtype=np.int64)
    lowered = np.array([[index.get(tuple(row), 0) for row in rows] for rows in below.tolist()])
    return Tables(powers, lowered, np.array([axes[-1] if axes else 0 for axes in terms]))


def exponents(degree: int, dimension: int) -> np.ndarray:
    """Return each term's power of each axis (terms, dimension)."""
    return tables(degree, dimension).powers.copy()


@cache
def derivative_matrices(degree: int, dimension: int) -> np.ndarray:
    """Return D (dimension, terms, terms): D[k] @ coefficients are the coefficients of df/dx_k."""
    powers, lowered, _ = tables(degree, dimension)
    matrices = np.zeros((dimension, len(powers), len(powers)))
    for axis in range(dimension):
        matrices[axis, lowered[:, axis], np.arange(len(powers))] = powers[:, axis]
    matrices.flags.writeable = False
    return matrices


def monomials(points: ArrayLike, degree: int) -> np.ndarray:
    """Return every monomial at points (n, dimension), as (n, terms) in column-major order."""
    axes = np.array(np.asarray(points).T, np.float64, order="C")
    _, lowered, last_axis = tables(degree, len(axes))
    return _monomial_rows(axes, lowered, last_axis).T


def monomial_gradients(points: ArrayLike, degree: int) -> np.ndarray:
    """Return every monomial's gradient at points (n, dimension), as (n, dimension, terms)."""
    powers, lowered, _ = tables(degree, np.shape(points)[1])
    return monomials(points, degree)[:, lowered.T] * powers.T


def substitution_matrix(affine: np.ndarray, degree: int) -> np.ndarray:
    """Return S such that monomials(A x + t) = S @ monomials(x), for a homogeneous [A t; 0 1].

    The coefficients of f(A x + t) are therefore S.T @ coefficients.
    """
    terms = term_count(degree, len(affine) - 1)
    return substituted(np.eye(terms), affine[None], degree)[0]


def substituted(coefficients: np.ndarray, affines: np.ndarray, degree: int) -> np.ndarray:
    """Return the coefficients (maps, polynomials, terms) of f(A x + t), for stacks of both."""
    rows, maps = (np.require(array, np.float64, ["C", "W"]) for array in (coefficients, affines))
    return _substitute(rows, maps, *tables(degree, affines.shape[-1] - 1))


@step
def add_multiple(total: np.ndarray, factor: float, row: np.ndarray) -> None:
    """Add `factor` times the start of `row` to `total`."""
    for i in range(len(total)):
        total[i] += factor * row[i]


@step
def fill_monomials(
    axes: np.ndarray, lowered: np.ndarray, last_axis: np.ndarray, rows: np.ndarray
) -> None:
    """Write each term's values at the points `axes` (dimension, n) to its row."""
    for i in range(axes.shape[1]):
        rows[0, i] = 1.0
    for term in range(1, len(lowered)):
        axis = last_axis[term]
        row, parent, coordinate = rows[term], rows[lowered[term, axis]], axes[axis]
        for i in range(len(coordinate)):
            row[i] = parent[i] * coordinate[i]


@kernel
def _monomial_rows(axes: np.ndarray, lowered: np.ndarray, last_axis: np.ndarray) -> np.ndarray:
    rows = np.empty((len(lowered), axes.shape[1]))
    fill_monomials(axes, lowered, last_axis, rows)
    return rows


@step
def _fill_substitution(
    affine: np.ndarray,
    powers: np.ndarray,
    lowered: np.ndarray,
    last_axis: np.ndarray,
    matrix: np.ndarray,
) -> None:
    """Each row is an earlier row times the affine form of one axis.

    It ends with the terms of its own degree: the power of x rises only where a degree begins.
    """
    terms, dimension = powers.shape
    matrix[0, 0], width = 1.0, 1
    for term in range(1, terms):
        while width < terms and (width <= term or powers[width, 0] <= powers[width - 1, 0]):
            width += 1
        form, parent = affine[last_axis[term]], matrix[lowered[term, last_axis[term]]]
        for column in range(width):
            total = form[dimension] * parent[column]
            for axis in range(dimension):
                if powers[column, axis] > 0:
                    total += form[axis] * parent[lowered[column, axis]]
            matrix[term, column] = total


@kernel
def _substitute(
    coefficients: np.ndarray,
    affines: np.ndarray,
    powers: np.ndarray,
    lowered: np.ndarray,
    last_axis: np.ndarray,
) -> np.ndarray:
    terms = len(powers)
    matrix, results = np.zeros((terms, terms)), np.zeros((len(affines), len(coefficients), terms))
    for index in range(len(affines)):
        _fill_substitution(affines[index], powers, lowered, last_axis, matrix)
        for which in range(len(coefficients)):
            for term in range(terms):
                if coefficients[which, term] != 0.0:
                    add_multiple(results[index, which], coefficients[which, term], matrix[term])
    return results
