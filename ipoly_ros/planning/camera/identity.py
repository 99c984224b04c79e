"""Finding the view that tells rival objects, and rival poses, apart."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ipoly_ros.estimation.posterior.patches import Patches
from ipoly_ros.geometry.poses import invert, transform_points
from ipoly_ros.geometry.sensor import SensorModel
from ipoly_ros.planning.visibility import visibility
from ipoly_ros.recognition.models.library import Library
from ipoly_ros.recognition.models.model import Model
from ipoly_ros.recognition.result import Candidate, Result
from ipoly_ros.tracking.track import Track, model_patches

MOST_RIVALS = 6
LEAST_PROBABILITY = 1e-3
EVERY = 1 << 16
"""More surfels than a model has: a small hole holds only a few."""
KEPT = 24
"""Patches that stand for one side of a difference."""
TELLING = 4.0
"""A difference of this many times the noise says no more for being larger."""
SECOND_LOOK = 0.35
"""The worth of another look at a difference, as a share of the look before."""
ENOUGH = 1 / 3
"""A square-on view of this share of a difference tests a rival to 1 - 1/e."""
LIFT, TOUCHING, MOST_STEPS = 0.6, 0.3, 24
"""In surfel spacings: a ray starts this far off its surface, and ends this near to any."""


def rivals_of(result: Result) -> list[Candidate]:
    """Return the objects and poses that keep an `ambiguous` result's best from being sure."""
    others = result.hypotheses[1:] if result.state == "ambiguous" else ()
    return [each for each in others[:MOST_RIVALS] if each.probability > LEAST_PROBABILITY]


def rival_tests(
    track: Track,
    rivals: Sequence[Candidate],
    poses: np.ndarray,
    others: Sequence[Patches],
    sensor: SensorModel,
) -> np.ndarray:
    """Return how well each pose would test each rival (poses, rivals), from 0 to 1.

    A rival differs from the most probable hypothesis where the surface of either is farther from
    the other's than the model's `detail`. A view tests it by as much of that as it shows anew.
    """
    tests = np.zeros((len(poses), len(rivals)))
    if not tests.size:
        return tests
    best, library = track.belief.result.hypotheses[0], track.library
    noise = sensor.noise_at(track.key.distance)
    pairs = [pair for rival in rivals for pair in ((best, rival), (rival, best))]
    sides = [_difference(library, *pair, noise) for pair in pairs]
    everywhere = np.concatenate([poses, np.array(track.looks)])
    # The object's own body is too coarse to say what shows in a keyway, so it only sets the scale.
    bodies = [
        *others,
        Patches(track.expected.points, 0 * track.expected.normals, track.expected.spacing),
    ]
    quality = visibility(sensor, everywhere, [patches for patches, _ in sides], bodies)
    each = np.split(quality, np.cumsum([len(weights) for _, weights in sides])[:-1], axis=1)
    totals = np.zeros(len(rivals))
    for side, ((own, _), (patches, weights)) in enumerate(zip(pairs, sides, strict=True)):
        shown = _unhidden(library[own.label], own.pose, patches, everywhere, each[side])
        tests[:, side // 2] += _novelty(shown[: len(poses)], shown[len(poses) :]) @ weights
        totals[side // 2] += weights.sum()
    return 1.0 - np.exp(-tests / np.maximum(ENOUGH * totals, 1e-300))


def _novelty(offered: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    """Return what each look at a patch is worth: less for each earlier one, unless better."""
    looks = np.count_nonzero(earlier, axis=0)
    return np.maximum(offered - earlier.max(axis=0), offered * SECOND_LOOK**looks)


def _difference(
    library: Library, own: Candidate, other: Candidate, noise: float
) -> tuple[Patches, np.ndarray]:
    """Return patches of one hypothesis that are off the other, and the evidence in each."""
    model, rival = library[own.label], library[other.label]
    patches, detail = model_patches(model, EVERY), min(model.detail, rival.detail)
    distances = rival.distances(transform_points(invert(other.pose) @ own.pose, patches.points))
    apart = np.flatnonzero(distances > detail)
    evidence = patches.spacing**2 * np.minimum(distances[apart], TELLING * max(noise, detail)) ** 2
    # Drawn by their evidence, so that a hole is not lost among many slight differences.
    shares = (np.arange(KEPT) + 0.5) / KEPT * evidence.sum() if len(apart) else np.empty(0)
    chosen, counts = np.unique(np.searchsorted(np.cumsum(evidence), shares), return_counts=True)
    return patches[apart[chosen]].transformed(own.pose), counts * evidence.sum() / KEPT


def _unhidden(
    model: Model, pose: np.ndarray, patches: Patches, poses: np.ndarray, quality: np.ndarray
) -> np.ndarray:
    """Return the quality (poses, patches), with 0 where a model hides its own patch.

    Each ray is traced in steps of its distance from the surface, until it touches or is clear.
    """
    to_model, spacing = invert(pose), patches.spacing
    views, targets = np.nonzero(quality)
    starts = transform_points(to_model, patches.points + LIFT * spacing * patches.normals)[targets]
    rays = transform_points(to_model, poses[:, :3, 3])[views] - starts
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    live, ways, shown = np.arange(len(rays)), np.full(len(rays), LIFT * spacing), quality.copy()
    for _ in range(MOST_STEPS):
        gaps = model.distances(starts[live] + ways[live, None] * rays[live])
        blocked = gaps < TOUCHING * spacing
        shown[views[live[blocked]], targets[live[blocked]]] = 0.0
        ways[live] += np.maximum(gaps, LIFT * spacing)
        if not len(live := live[~blocked & (ways[live] < model.size)]):
            break
    return shown
