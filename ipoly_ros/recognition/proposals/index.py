"""The index: signatures of whole and of partly hidden views, which propose objects and poses."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ipoly_ros.estimation.samples import thinned
from ipoly_ros.geometry.vectors import row_of, set_row
from ipoly_ros.kernels import kernel, step
from ipoly_ros.recognition.models.scans import VIEW_COUNT, VIEW_ROTATIONS, Scan
from ipoly_ros.recognition.proposals.moments import ORDERS, REAL_TERMS, TERMS, describe

KEPT_SHARES = (0.8, 0.6, 0.4)
CUTS_PER_SHARE = 9
CROPS = len(KEPT_SHARES) * CUTS_PER_SHARE
POINTS_PER_CROP = 300
ROLLS = 32
_PHASES = np.outer(np.arange(1, 5), np.arange(ROLLS) * 2 * np.pi / ROLLS)
_COSINES, _SINES = np.cos(_PHASES).astype(np.float32), np.sin(_PHASES).astype(np.float32)


class Templates(NamedTuple):
    """Signatures (terms, n) and centroids (n, 3). Template i is of scan i % `VIEW_COUNT`."""

    signatures: np.ndarray
    centroids: np.ndarray


class Seeds(NamedTuple):
    """Proposals, best first: the object's number, and the pose from the data to the model."""

    model_ids: np.ndarray
    poses: np.ndarray

    @classmethod
    def joined(cls, parts: Iterable[Seeds]) -> Seeds:
        """Put several sets of proposals end to end."""
        return cls(*(np.concatenate(column) for column in zip(*parts, strict=True)))


def build_templates(scans: list[Scan]) -> Templates:
    """Describe each scan whole, then with parts cut away along straight edges."""
    signatures = np.zeros((1 + CROPS, VIEW_COUNT, TERMS))
    centroids = np.zeros((1 + CROPS, VIEW_COUNT, 3))
    rng, shares = np.random.default_rng(0), np.tile(KEPT_SHARES, CUTS_PER_SHARE)
    for view, scan in enumerate(scans):
        areas = np.full(len(scan.points), scan.pixel_area, np.float32)
        signatures[0, view], centroids[0, view] = describe(scan.points, areas)
        if not len(areas):
            continue
        sample = thinned(scan.points, POINTS_PER_CROP)
        areas = areas[: len(sample)] * np.float32(len(areas) / len(sample))
        angles = (np.arange(CROPS) + rng.random()) * 2 * np.pi / CROPS
        levels = np.column_stack([np.cos(angles), np.sin(angles)]) @ sample[:, :2].T
        kept = np.ceil(shares * len(sample)).astype(int)
        edges = np.sort(levels)[np.arange(CROPS), kept - 1]
        signatures[1:, view], centroids[1:, view] = _describe_crops(
            sample, areas, levels <= edges[:, None]
        )
    packed = np.clip(np.rint(signatures.reshape(-1, TERMS).T), -127, 127).astype(np.int8, "C")
    return Templates(packed, centroids.reshape(-1, 3).astype(np.float16))


@kernel
def _describe_crops(
    points: np.ndarray, areas: np.ndarray, masks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the signature and the centroid of the points under each mask. Areas are all equal."""
    signatures, centroids = np.empty((len(masks), TERMS)), np.empty((len(masks), 3))
    kept = np.empty((len(points), 3), np.float32)
    for crop in range(len(masks)):
        count = 0
        for i in range(len(points)):
            set_row(kept, count, row_of(points, i))
            count += masks[crop, i]
        signature, centroid = describe(kept[:count], areas)
        set_row(centroids, crop, (centroid[0], centroid[1], centroid[2]))
        for term in range(TERMS):
            signatures[crop, term] = signature[term]
    return signatures, centroids


class Index:
    """One range of templates of every model, side by side."""

    def __init__(self, templates: Sequence[Templates], part: slice) -> None:
        self._signatures = np.hstack([each.signatures[:, part] for each in templates])
        self._centroids = np.vstack([each.centroids[part] for each in templates])
        self._each = len(self._centroids) // len(templates)

    def propose(
        self,
        signature: np.ndarray,
        centroid: np.ndarray,
        count: int,
        per_object: int,
        only: int | None = None,
    ) -> Seeds:
        """Return the poses of the `count` nearest templates, of all objects or of one."""
        query = np.clip(signature, -127, 127).astype(np.float32)
        start = 0 if only is None else only * self._each
        stop = len(self._centroids) if only is None else start + self._each
        bounds = _invariant_distances(self._signatures, query, start, stop)
        stride = 1 + 2 * (len(bounds) // 8000)
        sample = bounds[::stride]
        rank = min(6 * count // stride, len(sample) - 1)
        near = start + np.flatnonzero(bounds <= np.partition(sample, rank)[rank])
        distances, rolls = _best_rolls(self._signatures, query, near)
        order = np.argsort(distances)
        chosen = order[_first_of_each(near[order // 2] // self._each, count, per_object)]
        templates = near[chosen // 2]
        anchors = self._centroids[templates].astype(float)
        turns = VIEW_ROTATIONS.take(templates % VIEW_COUNT, axis=0)
        return Seeds(templates // self._each, _poses(turns, anchors, rolls[chosen], centroid))


@kernel
def _invariant_distances(
    signatures: np.ndarray, query: np.ndarray, start: int, stop: int
) -> np.ndarray:
    """Compare invariants only, which bounds the squared distance at the best roll from below."""
    distances = np.zeros(stop - start, np.float32)
    for block in range(start, stop, 4096):
        end = min(block + 4096, stop)
        sums = distances[block - start : end - start]
        for term in range(REAL_TERMS):
            values, wanted = signatures[term][block:end], query[term]
            for i in range(len(sums)):
                sums[i] += (np.float32(values[i]) - wanted) ** 2
        for term in range(REAL_TERMS, TERMS, 2):
            real, imaginary = signatures[term][block:end], signatures[term + 1][block:end]
            wanted = np.sqrt(query[term] ** 2 + query[term + 1] ** 2)
            for i in range(len(sums)):
                size = np.sqrt(np.float32(real[i]) ** 2 + np.float32(imaginary[i]) ** 2)
                sums[i] += (size - wanted) ** 2
    return distances


@step
def _distance_by_roll(
    column: np.ndarray, query: np.ndarray, products: np.ndarray, curve: np.ndarray
) -> None:
    base = np.float32(0.0)
    for term in range(REAL_TERMS):
        base += (np.float32(column[term]) - query[term]) ** 2
    for order in range(4):
        products[order, 0] = products[order, 1] = 0.0
    for moment in range(len(ORDERS)):
        term = REAL_TERMS + 2 * moment
        real, imaginary = np.float32(column[term]), np.float32(column[term + 1])
        base += real**2 + imaginary**2 + query[term] ** 2 + query[term + 1] ** 2
        products[ORDERS[moment] - 1, 0] += real * query[term] + imaginary * query[term + 1]
        products[ORDERS[moment] - 1, 1] += imaginary * query[term] - real * query[term + 1]
    for roll in range(ROLLS):
        curve[roll] = base
    for order in range(4):
        even, odd = products[order, 0], products[order, 1]
        for roll in range(ROLLS):
            agreement = even * _COSINES[order, roll] + odd * _SINES[order, roll]
            curve[roll] -= agreement + agreement


@kernel
def _best_rolls(
    signatures: np.ndarray, query: np.ndarray, templates: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the squared distance and the angle of each template's two best rolls."""
    distances = np.full(2 * len(templates), np.inf, np.float32)
    rolls = np.zeros(2 * len(templates))
    products, curve = np.empty((4, 2), np.float32), np.empty(ROLLS, np.float32)
    for i in range(len(templates)):
        _distance_by_roll(signatures[:, templates[i]], query, products, curve)
        for roll in range(ROLLS):
            before, here, after = curve[roll - 1], curve[roll], curve[(roll + 1) % ROLLS]
            if here <= before and here < after and here < distances[2 * i + 1]:
                slot = 2 * i + 1
                if here < distances[2 * i]:
                    distances[slot], rolls[slot] = distances[2 * i], rolls[2 * i]
                    slot = 2 * i
                between = 0.5 * (before - after) / (before - 2 * here + after)
                distances[slot], rolls[slot] = here, (roll + between) * 2 * math.pi / ROLLS
    return distances, rolls


@kernel
def _first_of_each(model_ids: np.ndarray, count: int, per_object: int) -> np.ndarray:
    """Return the first `count` places, skipping an object once it has had its share."""
    taken = np.zeros(model_ids.max() + 1, np.int64)
    places = np.empty(count, np.int64)
    found = 0
    for place in range(len(model_ids)):
        if found < count and taken[model_ids[place]] < per_object:
            taken[model_ids[place]] += 1
            places[found] = place
            found += 1
    return places[:found]


def _poses(
    turns: np.ndarray, anchors: np.ndarray, rolls: np.ndarray, centroid: np.ndarray
) -> np.ndarray:
    """Roll the data about its centroid, put that on the template's, and turn into the model."""
    in_scan = np.zeros((len(rolls), 3, 4))
    in_scan[:, 0, 0] = in_scan[:, 1, 1] = np.cos(rolls)
    in_scan[:, 1, 0] = np.sin(rolls)
    in_scan[:, 0, 1] = -in_scan[:, 1, 0]
    in_scan[:, 2, 2] = 1.0
    in_scan[:, :, 3] = anchors - in_scan[:, :, :3] @ centroid
    poses = np.zeros((len(rolls), 4, 4))
    poses[:, :3] = turns @ in_scan
    poses[:, 3, 3] = 1.0
    return poses
