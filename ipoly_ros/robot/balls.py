"""An arm's solids as trees of balls, and which of those trees could ever meet."""

from __future__ import annotations

import numpy as np

from ipoly_ros.geometry.cells import cell_labels, label_means
from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.geometry.splits import median_splits
from ipoly_ros.robot.chain import Chain

LEAVES = 1024
"""Of each tree."""
LEAF = 0.008
"""A leaf holds the surface in a cube of this side, or larger if leaves run out (m). It then stands
out by less than the 9 mm that a UR5's shoulder has to spare above its table's clearance."""
PITCH = 0.0025
"""Between samples of a surface (m). Balls are padded by half of it."""
_MOST_SAMPLES = 100_000
"""Of one solid; a larger one is sampled more coarsely."""
_SAMPLES = 3000
"""Enough to choose how a solid is sliced."""
_SMALLEST_SLICE = 0.03
"""Smaller slices only add pairs to check (m)."""
_POSTURES = 400
"""Random postures that stand for all, in choosing the pairs to check."""
_NEAR = 0.01
"""Links that are usually closer than this are built close together (m)."""


def cover(solid: Mesh) -> np.ndarray:
    """Return trees (n, 2 * LEAVES, 4) of centres and radii, each holding a slice of a surface.

    Node 1 is a tree's root, and the children of node k are 2k and 2k + 1.
    """
    rng = np.random.default_rng(0)
    sparse = solid.sample(_SAMPLES, rng)[0]
    cuts = [
        (axes, across)
        for axes in (np.eye(3), np.linalg.eigh(np.cov(sparse.T))[1])
        for across in range(3)
    ]
    axes, across = min(cuts, key=lambda cut: _bulk(sparse @ cut[0], cut[1]))
    area = np.linalg.norm(solid.area_vectors(), axis=1).sum()
    pitch = max(PITCH, np.sqrt(area / _MOST_SAMPLES))
    dense = solid.sample(int(area / pitch**2) + 1, rng)[0]
    points = np.concatenate([solid.vertices, dense]) @ axes
    slices = _slices(points, across)
    trees = np.array([_tree(_leaves(points[slices == each], pitch)) for each in np.unique(slices)])
    trees[..., :3] = trees[..., :3] @ axes.T
    return trees


def whole_ball(centre: np.ndarray, radius: float) -> np.ndarray:
    """Return the trees (1, 2 * LEAVES, 4) of a solid that is itself a ball: it has no children."""
    trees = np.full((1, 2 * LEAVES, 4), -np.inf)
    trees[0, :, :3], trees[0, 1, 3] = centre, radius
    return trees


def _slices(points: np.ndarray, across: int) -> np.ndarray:
    """Number thin slices across one axis, with flat slices cut into squares."""
    extent = np.maximum(np.ptp(points, axis=0), 1e-9)
    side = max(1.3 * extent.min(), extent.max() / 8, _SMALLEST_SLICE)
    counts = np.ceil(extent / side).astype(int)
    counts[across] = np.ceil(extent[across] / (0.4 * side))
    slots = np.minimum((points - points.min(axis=0)) / extent * counts, counts - 1)
    return np.ravel_multi_index(tuple(slots.astype(int).T), tuple(counts))


def _bulk(points: np.ndarray, across: int) -> float:
    """Return the cost of a way to slice: fat roots are opened often, and many make many pairs."""
    slices = _slices(points, across)
    diagonals = [
        np.linalg.norm(np.ptp(points[slices == each], axis=0)) for each in np.unique(slices)
    ]
    return float(max(diagonals) * len(diagonals) ** 0.5)


def _leaves(points: np.ndarray, pitch: float) -> np.ndarray:
    """Return at most LEAVES balls (n, 4), each round the samples in one cube."""
    side = LEAF
    while (count := (cubes := cell_labels(points, side)).max() + 1) > LEAVES:
        side *= max(np.sqrt(count / LEAVES), 1.05)
    centres, radii = label_means(points, cubes), np.zeros(count)
    np.maximum.at(radii, cubes, np.linalg.norm(points - centres[cubes], axis=1))
    return np.c_[centres, radii + pitch / 2]


def _tree(leaves: np.ndarray) -> np.ndarray:
    nodes = [np.zeros((1, 4))]
    for groups in median_splits(leaves[:, :3], LEAVES):
        balls = leaves.T[:, groups]
        centres, radii = balls[:3], balls[3]
        middles = (centres.min(axis=2) + centres.max(axis=2)) / 2
        reaches = np.linalg.norm(centres - middles[..., None], axis=0) + radii
        nodes.append(np.c_[middles.T, reaches.max(axis=1)])
    return np.concatenate(nodes)


def pairs_to_check(chain: Chain, balls: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Return the pairs of roots (m, 2) whose meeting could mean that the arm has hit itself.

    Neighbouring links are left out, as in MoveIt. So are the balls that overlap in the ordinary
    postures of two links that are built close together.
    """
    pairs = np.argwhere(owners[:, None] + 1 < owners)
    first, second = pairs.T
    centres = np.c_[balls[:, :3], np.ones(len(balls))]
    gaps = np.empty((_POSTURES, len(pairs)))
    for gap, joints in zip(gaps, chain.random(np.random.default_rng(0), _POSTURES), strict=True):
        placed = np.einsum("nij,nj->ni", chain.frames(joints)[owners, :3], centres)
        gap[:] = np.linalg.norm(placed[first] - placed[second], axis=1)
    gaps -= balls[pairs, 3].sum(axis=1)
    needed = gaps.min(axis=0) < 2 * _NEAR + 0.5 * np.ptp(gaps, axis=0)
    links = owners[first] * (owners.max() + 1) + owners[second]
    for between in (links == each for each in np.unique(links)):
        closest = gaps[:, between].min(axis=1)
        if (usual := np.median(closest)) < _NEAR:
            needed[between] &= gaps[closest > usual - _NEAR][:, between].min(axis=0) > _NEAR
    return np.ascontiguousarray(pairs[needed])
