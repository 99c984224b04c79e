"""Finding the view that tells rival objects, and rival poses, apart."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ipoly_ros.estimation.posterior.patches import Patches
from ipoly_ros.estimation.samples import thinned
from ipoly_ros.geometry.poses import invert, transform_points
from ipoly_ros.planning.visibility import Sight
from ipoly_ros.recognition.models.library import Library
from ipoly_ros.recognition.result import Candidate
from ipoly_ros.tracking.track import Track, model_patches

MOST_RIVALS = 4
LEAST_PROBABILITY = 1e-3
COMPARED = 2048
"""Patches of each model that are compared with the other."""
KEPT = 24
OCCLUDERS = 640
LEAST_DIFFERENCE = 0.0008
"""Smaller differences, in metres, are as likely to come from the models' poses."""
SECOND_LOOK = 0.35
"""The worth of another look at a difference, as a share of the look before."""


def identity_gains(
    track: Track, poses: np.ndarray, others: Sequence[Patches], sight: Sight
) -> np.ndarray:
    """Return, for each pose, the share of the rivals' probability that it would put to the test.

    A rival differs from the most probable hypothesis where the surface of either is far from
    the other's. A view tests it by as much of that difference as it would show anew.
    """
    result = track.belief.result
    rivals = [h for h in result.hypotheses[1:][:MOST_RIVALS] if h.probability > LEAST_PROBABILITY]
    if result.state != "ambiguous" or not rivals or not len(poses):
        return np.zeros(len(poses))
    best, noise = result.hypotheses[0], max(track.belief.noise, LEAST_DIFFERENCE)
    sides = [
        _difference(track.library, *pair, noise)
        for rival in rivals
        for pair in ((best, rival), (rival, best))
    ]
    bodies = [track.expected_surface(OCCLUDERS), *others]
    everywhere = np.concatenate([poses, np.array(track.looks)])
    quality = sight.visibility(everywhere, [patches for patches, _ in sides], bodies)
    better = _novelty(quality[: len(poses)], quality[len(poses) :])
    weights = np.concatenate([weight for _, weight in sides])
    rival_of = np.repeat(np.arange(len(sides)) // 2, [len(weight) for _, weight in sides])
    shares = weights[:, None] * (rival_of[:, None] == np.arange(len(rivals)))
    shares /= np.maximum(shares.sum(axis=0), 1e-30)
    probabilities = np.array([rival.probability for rival in rivals])
    return (1.0 - np.exp(-3.0 * better @ shares)) @ probabilities / probabilities.sum()


def _novelty(offered: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    """Return what each look at a patch is worth: less for each earlier one, unless better."""
    looks = np.count_nonzero(earlier, axis=0)
    return np.maximum(offered - earlier.max(axis=0), offered * SECOND_LOOK**looks)


def _difference(
    library: Library, own: Candidate, other: Candidate, noise: float
) -> tuple[Patches, np.ndarray]:
    """Return patches of one hypothesis that are off the other, and the evidence in each."""
    patches = model_patches(library[own.label], COMPARED)
    local = transform_points(invert(other.pose) @ own.pose, patches.points)
    distances = library[other.label].distances(local) / noise
    apart = np.flatnonzero(distances > 1.0)
    chosen = thinned(apart, KEPT)
    area = patches.spacing**2 * len(apart) / max(len(chosen), 1)
    return patches[chosen].transformed(own.pose), area * np.minimum(distances[chosen], 4.0) ** 2
