"""Which of a part's near-symmetric poses are worth verifying, judged at the places that differ."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ipoly_ros.geometry.vectors import moved, row_of
from ipoly_ros.kernels import kernel, step
from ipoly_ros.recognition.registration.hypotheses import distinct
from ipoly_ros.recognition.verification.fit import Fit

BORNE_OUT = 0.002
"""A probe that is contradicted costs 1. One that is borne out earns only enough to break a tie."""

MARGINS = (6.0, 3.0)
"""The true pose may score this much under the best, if edges are smeared and if they are not."""

APART = 10.0
"""Turns that move the part's rim by less than this many details lead to the same fit."""


def likely_motions(
    fits: Sequence[Fit], count: int, among: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the near-symmetries that fit best, and how far each falls short, in margins.

    The fits are of one model at one pose, each in a view of its own.
    `among` leaves only the first so many near-symmetries, which are the subtlest.
    """
    model = fits[0].model
    motions, marks, voids = model.near_symmetry
    if len(motions) == 1:
        return np.eye(4)[None], np.zeros(1)
    motions = motions[:among].astype(float)
    scores = (
        np.arange(len(motions)) * 0.618034 % 1.0 * -10 * BORNE_OUT
    )  # Spreads the choice among ties.
    for fit in fits:
        seen, registration = fit.seen, fit.registration
        reach = fit.tolerance + 0.5 * seen.pixel
        blur = round(1 + min(1.5 * registration.shared / seen.pixel, 2.0))
        poses = np.linalg.inv(motions @ fit.T_model_image)
        clear = voids[voids[:, 3] > 0.7 * reach]
        scores += _scores(
            poses, marks, clear, seen.image.depth, seen.own, seen.image.camera.lens, reach, blur
        )
    margin = math.hypot(*(np.interp(fit.sharpness, (0.0, 1.0), MARGINS) for fit in fits))
    apart = max(APART * model.detail / model.size, 0.02) * math.sqrt(2)
    poses = model.symmetry.nearest(motions, motions[scores.argmax()])
    order, same = np.argsort(-scores), np.zeros(len(motions), np.int64)
    best = distinct(same, poses, order, model.size / 2, apart, count, count)
    return motions[best], (scores[best[0]] - scores[best]) / margin


@step
def _all_round(
    depth: np.ndarray, row: int, column: int, blur: int, low: float, high: float
) -> bool:
    """Return whether the four pixels `blur` away are all in a range of depth, or have none."""
    for down, across in ((0, blur), (0, -blur), (blur, 0), (-blur, 0)):
        measured = depth[row + down, column + across]
        if measured > 0 and not low < measured <= high:
            return False
    return True


@kernel
def _scores(
    poses: np.ndarray,
    marks: np.ndarray,
    voids: np.ndarray,
    depth: np.ndarray,
    own: np.ndarray,
    lens: tuple,
    reach: float,
    blur: int,
) -> np.ndarray:
    """Score each pose by whether surface was measured at its marks, and none at its voids."""
    scores = np.zeros(len(poses))
    for k in range(len(poses)):
        for solid, probes in ((True, marks), (False, voids)):
            for i in range(len(probes)):
                x, y, z = moved(poses[k], row_of(probes, i))
                across, down = x / z * lens[0] + lens[2] + 0.5, y / z * lens[1] + lens[3] + 0.5
                if not (
                    blur <= across < depth.shape[1] - blur and blur <= down < len(depth) - blur
                ):
                    continue
                row, column = int(down), int(across)
                if abs(depth[row, column] - z) < (reach if solid else 0.5 * reach):
                    if solid:
                        scores[k] += BORNE_OUT
                    elif own[row, column]:
                        scores[k] -= _all_round(depth, row, column, blur, -np.inf, z + reach)
                elif solid and depth[row, column] > z:
                    scores[k] -= _all_round(depth, row, column, blur, z + reach, np.inf)
    return scores
