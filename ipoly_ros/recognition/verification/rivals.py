"""Weighing rival fits of one view against each other, on the pixels where they differ.

Rivals that the view cannot tell apart then tie, however many pixels they share.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ipoly_ros.recognition.verification import pixel_statistics as pixels
from ipoly_ros.recognition.verification.fit import Fit
from ipoly_ros.recognition.verification.residual_image import (
    BLANK,
    HIDDEN,
    SEEN_THROUGH,
    UNEXPLAINED,
    ResidualImage,
)
from ipoly_ros.recognition.verification.weights import weights

COUNTED = (
    [SEEN_THROUGH] * 4 + [UNEXPLAINED] * 4 + [BLANK] * 2,
    [0, 1, 2, 3] * 2 + [1, 3],
)
"""The kinds of pixel, and the sides of square, that are counted for and against a rival."""

BY_CHANCE = np.array([20.0, 2.0, 1.0, 1.0] * 2 + [10.0, 3.0])
"""About so many of each arise between two fits of the same thing."""

DIFFERENCES = 2 * len(BY_CHANCE) + 8

INSIGNIFICANT = 2.0
"""Differences in cost below this come as often from the fits' own errors as from the object."""


def relative_costs(fits: Sequence[Fit]) -> np.ndarray:
    """Return how much more each fit of one view costs than the best, as a log-likelihood."""
    if len(fits) == 1:
        return np.zeros(1)
    reference = min(fits, key=lambda fit: fit.misfit)
    costs = np.array([differences(fit, reference) for fit in fits]) @ weights().rivals
    if costs.min() < -INSIGNIFICANT:
        reference = fits[int(costs.argmin())]
        costs = np.array([differences(fit, reference) for fit in fits]) @ weights().rivals
    return discounted(costs - costs.min(), INSIGNIFICANT)


def discounted(costs: np.ndarray, insignificant: float | np.ndarray) -> np.ndarray:
    """Shrink the differences that are small, and leave large ones as they are."""
    return costs * (0.1 + 0.9 * costs**2 / (costs**2 + insignificant**2))


def differences(fit: Fit, reference: Fit) -> np.ndarray:
    """Return the ways in which a fit is worse than another; negative where it is better."""
    if fit is reference:
        return np.zeros(DIFFERENCES)
    if reference not in fit.contrasts:
        fit.contrasts[reference] = _differences(fit, reference)
        reference.contrasts[fit] = -fit.contrasts[reference]
    return fit.contrasts[reference]


def _differences(first: Fit, second: Fit) -> np.ndarray:
    """A sensor that smears edges, and one that does not, each have their own weights."""
    finer, seen = min(first, second, key=lambda fit: fit.registration.scale), first.seen
    images = first.image, second.image
    window = tuple(
        slice(min(each.start for each in spans), max(each.stop for each in spans))
        for spans in zip(*(image.window for image in images), strict=True)
    )
    a, b = (_padded(image, window) for image in images)
    scale, sharp = finer.registration.scale, finer.sharpness
    worse, excess = pixels.contrast(
        a, b, seen.own[window].copy(), seen.unclaimed[window].copy(), scale, finer.tolerance
    )
    counts = [np.log1p(pixels.squares(kinds)[COUNTED] / BY_CHANCE) for kinds in worse]
    contradicted = counts[0] - counts[1]
    squares = math.log((excess[0] + 0.05 * seen.area) / (excess[1] + 0.05 * seen.area))
    spread = math.log(first.registration.scale / second.registration.scale)
    smooth = np.array([squares, squares * math.log1p(seen.area / 300), math.asinh(10 * spread)])
    unseen = [
        (
            math.log1p(5 * (fit.squares[HIDDEN, 0] / seen.area + fit.image.outside)),
            math.log1p(fit.image.sunk / finer.tolerance),
        )
        for fit in (first, second)
    ]
    gated = np.concatenate([contradicted, smooth])
    return np.concatenate([sharp * gated, (1 - sharp) * gated, np.subtract(unseen[0], unseen[1])])


def _padded(image: ResidualImage, window: tuple[slice, ...]) -> np.ndarray:
    """Return the residuals in a larger window."""
    padded = np.full([span.stop - span.start for span in window], np.nan, np.float32)
    (rows, columns), top, left = image.residuals.shape, image.top, image.left
    padded[top - window[0].start :, left - window[1].start :][:rows, :columns] = image.residuals
    return padded
