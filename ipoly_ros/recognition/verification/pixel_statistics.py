"""Counts of what the pixels of a residual image say, alone or beside a rival's.

Every sensor misplaces edges a little, which leaves slivers of contradiction. A missing hole leaves
a patch. So contradictions are counted as the squares, of several sides, that fit inside them.
"""

from __future__ import annotations

import math

import numpy as np

from ipoly_ros.kernels import kernel, step
from ipoly_ros.recognition.verification.residual_image import (
    FAR,
    FITS,
    NOTHING,
    PIXEL_KINDS,
    kind_of,
)

SIDES = (1, 2, 3, 5, 8)
LARGEST = len(SIDES)
"""The column of `squares` that holds the side of the largest square."""

STEP, FLUSH, IN_FRONT, NO_DEPTH = range(OUTLINE_KINDS := 4)
"""What lies just beyond the model's outline, where the model fits just inside it."""

BEYOND = 4
BLOCK = 6


@kernel
def kinds_of(
    residuals: np.ndarray, own: np.ndarray, top: int, left: int, tolerance: float
) -> np.ndarray:
    """Return what each pixel says."""
    kinds = np.empty(residuals.shape, np.uint8)
    for row in range(residuals.shape[0]):
        for column in range(residuals.shape[1]):
            is_own = own[top + row, left + column]
            kinds[row, column] = kind_of(residuals[row, column], is_own, tolerance)
    return kinds


@kernel
def squares(kinds: np.ndarray) -> np.ndarray:
    """Return for each kind the number of squares of each of the `SIDES`, and the largest side."""
    counts = np.zeros((PIXEL_KINDS, LARGEST + 1))
    above, here = np.zeros(kinds.shape[1], np.int32), np.zeros(kinds.shape[1], np.int32)
    fitting = 0
    for row in range(1, kinds.shape[0]):
        above, here = here, above
        for column in range(1, kinds.shape[1]):
            kind = kinds[row, column]
            fitting += kind == FITS
            if kind in (NOTHING, FITS):
                continue
            side = 1
            if (
                kinds[row - 1, column]
                == kinds[row, column - 1]
                == kinds[row - 1, column - 1]
                == kind
            ):
                side += min(above[column], above[column - 1], here[column - 1])
            here[column] = side
            for slot in range(LARGEST):
                counts[kind, slot] += side >= SIDES[slot]
            counts[kind, LARGEST] = max(counts[kind, LARGEST], side)
    counts[FITS, 0] = fitting
    return counts


@step
def _block_means(values: np.ndarray, kinds: np.ndarray, block: int) -> np.ndarray:
    """Return the mean of the fitting pixels of each block, or NaN where most do not fit."""
    sums = np.zeros((values.shape[0] // block + 1, values.shape[1] // block + 1))
    counts = np.zeros_like(sums)
    for row in range(values.shape[0]):
        for across in range(sums.shape[1]):
            for column in range(across * block, min((across + 1) * block, values.shape[1])):
                if kinds[row, column] == FITS:
                    sums[row // block, across] += values[row, column]
                    counts[row // block, across] += 1
    return np.where(3 * counts > 2 * block * block, sums / counts, np.nan)


@kernel
def spread_of(residuals: np.ndarray, kinds: np.ndarray) -> tuple[float, float, float]:
    """Return the fitting residuals' root-mean-square, and the usual and worst mean of a block."""
    total, count = 0.0, 1e-9
    for row in range(residuals.shape[0]):
        for column in range(residuals.shape[1]):
            if kinds[row, column] == FITS:
                total, count = total + residuals[row, column] ** 2, count + 1
    usual, worst, blocks = 0.0, 0.0, 1e-9
    for mean in _block_means(residuals, kinds, BLOCK).ravel():
        if not math.isnan(mean):
            usual, worst, blocks = usual + abs(mean), max(worst, abs(mean)), blocks + 1
    return math.sqrt(total / count), usual / blocks, worst


@kernel
def relief_explained(
    rendered: np.ndarray, residuals: np.ndarray, kinds: np.ndarray, block: int, scale: float
) -> float:
    """Return how many times more the model bends, from block to block, than its residuals do.

    A flat face fits many models. Steps and curves that the residuals do not show fit few.
    """
    depths, errors = _block_means(rendered, kinds, block), _block_means(residuals, kinds, block)
    relief = left = 5.0 * scale
    for row in range(1, depths.shape[0] - 1):
        for column in range(1, depths.shape[1] - 1):
            for down, across in ((0, 1), (1, 0)):
                before, after = (row - down, column - across), (row + down, column + across)
                error = abs(errors[before] + errors[after] - 2.0 * errors[row, column])
                if not math.isnan(error):
                    bend = abs(depths[before] + depths[after] - 2.0 * depths[row, column])
                    relief, left = relief + error + min(bend, 12.0 * scale), left + error
    return relief / left


@step
def _beyond(measured: float, continued: float, last: float, tolerance: float) -> int:
    if not measured > 0:
        return NO_DEPTH
    if abs(measured - continued) < tolerance:
        return FLUSH
    return STEP if measured > min(continued, last) else IN_FRONT


@kernel
def outline_counts(
    rendered: np.ndarray,
    kinds: np.ndarray,
    depth: np.ndarray,
    top: int,
    left: int,
    tolerance: float,
) -> np.ndarray:
    """Count what lies beyond the model's outline. A real object ends there; a wall goes on."""
    counts = np.zeros(OUTLINE_KINDS + 1)
    for row in range(BEYOND, rendered.shape[0] - BEYOND):
        for column in range(BEYOND, rendered.shape[1] - BEYOND):
            last = rendered[row, column]
            if last == np.inf:
                continue
            for down, across in ((0, 1), (0, -1), (1, 0), (-1, 0)):
                if rendered[row + down, column + across] == np.inf:
                    counts[OUTLINE_KINDS] += 1
                    inner = row - (BEYOND - 1) * down, column - (BEYOND - 1) * across
                    if kinds[inner] == FITS:
                        measured = depth[top + row + BEYOND * down, left + column + BEYOND * across]
                        continued = last + (last - rendered[inner]) * BEYOND / (BEYOND - 1)
                        counts[_beyond(measured, continued, last, tolerance)] += 1
    return counts


@kernel
def contrast(
    first: np.ndarray,
    second: np.ndarray,
    own: np.ndarray,
    unclaimed: np.ndarray,
    scale: float,
    tolerance: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Compare two residual images of one window.

    An unclaimed pixel that either fits closely is the object's, and the other must explain it too.

    Returns:
        For each, the pixels' kinds where the other is clearly better, and its summed excess of
        squared error, in scales, where both fit.
    """
    worse, excess = np.zeros((2, *first.shape), np.uint8), np.zeros(2)
    for row in range(first.shape[0]):
        for column in range(first.shape[1]):
            a, b = first[row, column], second[row, column]
            if math.isnan(a) and math.isnan(b):
                continue
            is_close = abs(a) < 0.6 * tolerance or abs(b) < 0.6 * tolerance
            is_own = own[row, column] or (unclaimed[row, column] and is_close)
            if is_own and is_close:
                a, b = -FAR if math.isnan(a) else a, -FAR if math.isnan(b) else b
            kinds = kind_of(a, is_own, tolerance), kind_of(b, is_own, tolerance)
            if abs(a) < 2 * tolerance and abs(b) < 2 * tolerance:
                more = min(a * a, tolerance**2) - min(b * b, tolerance**2)
                excess[0 if more > 0 else 1] += abs(more) / scale**2
            if kinds[0] != kinds[1] and not abs(a - b) < 0.6 * tolerance:
                worse[0, row, column], worse[1, row, column] = kinds
    return worse, excess
