"""Finding the view that tells rival objects, and rival poses, apart."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ipoly_ros.estimation.posterior.patches import Patches
from ipoly_ros.geometry.poses import invert, transform_points
from ipoly_ros.geometry.sensor import SensorModel
from ipoly_ros.planning.camera.differences import Difference, differences
from ipoly_ros.planning.visibility import visibility
from ipoly_ros.recognition.models.model import Model
from ipoly_ros.recognition.result import Candidate, Result
from ipoly_ros.tracking.track import Track

MOST_RIVALS = 6
LEAST_PROBABILITY = 1e-3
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
    sides: list[tuple[Candidate, Difference]] = []
    for rival in rivals:
        models, motion = (library[best.label], library[rival.label]), invert(rival.pose) @ best.pose
        sides += zip((best, rival), differences(*models, motion, noise), strict=True)
    placed = [side.patches.transformed(own.pose) for own, side in sides]
    everywhere = np.concatenate([poses, np.array(track.looks)])
    # Its own body is too coarse to say what shows in a keyway: with no normals, it hides nothing.
    own_body = replace(track.expected, normals=np.zeros_like(track.expected.normals))
    quality = visibility(sensor, everywhere, placed, [*others, own_body])
    each = np.split(quality, np.cumsum(list(map(len, placed)))[:-1], axis=1)
    totals = np.zeros(len(rivals))
    for number, ((own, side), seen) in enumerate(zip(sides, each, strict=True)):
        eyes = transform_points(invert(own.pose), everywhere[:, :3, 3])
        shown = _unhidden(library[own.label], side.patches, eyes, seen)
        tests[:, number // 2] += _novelty(shown[: len(poses)], shown[len(poses) :]) @ side.weights
        totals[number // 2] += side.weights.sum()
    return 1.0 - np.exp(-tests / np.maximum(ENOUGH * totals, 1e-300))


def _novelty(offered: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    """Return what each look at a patch is worth: less for each earlier one, unless better."""
    looks = np.count_nonzero(earlier, axis=0)
    return np.maximum(offered - earlier.max(axis=0), offered * SECOND_LOOK**looks)


def _unhidden(model: Model, patches: Patches, eyes: np.ndarray, quality: np.ndarray) -> np.ndarray:
    """Return the quality (eyes, patches), with 0 where a model hides its own patch.

    Each ray is traced in steps of its distance from the surface, until it touches or is clear.
    """
    (views, targets), spacing = np.nonzero(quality), patches.spacing
    starts = (patches.points + LIFT * spacing * patches.normals)[targets]
    rays = eyes[views] - starts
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
