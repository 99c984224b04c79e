"""Paths round obstacles, by RRT-Connect in joint space."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import numpy as np

from ipoly_ros.robot.chain import Chain

LineTest = Callable[[np.ndarray, np.ndarray], bool]
STRIDE = 0.6
"""The longest step of a tree in joint space."""


class _Tree:
    def __init__(self, root: np.ndarray) -> None:
        self.nodes, self.parents = [root], [-1]

    def step_towards(self, target: np.ndarray, is_clear: LineTest) -> np.ndarray | None:
        """Add and return a node on the way from the nearest one to `target`, if that is clear."""
        distances = np.linalg.norm(np.array(self.nodes) - target, axis=1)
        nearest = int(np.argmin(distances))
        start, distance = self.nodes[nearest], distances[nearest]
        end = target if distance <= STRIDE else start + (target - start) * STRIDE / distance
        if not is_clear(start, end):
            return None
        self.nodes.append(end)
        self.parents.append(nearest)
        return end

    def newest_to_root(self) -> list[np.ndarray]:
        path, node = [], len(self.nodes) - 1
        while node >= 0:
            path.append(self.nodes[node])
            node = self.parents[node]
        return path


def find_detour(
    start: np.ndarray, goal: np.ndarray, samples: Iterable[np.ndarray], is_clear: LineTest
) -> np.ndarray | None:
    """Return waypoints from `start` to `goal` joined by clear lines, or None if samples run out."""
    outward, inward = _Tree(start), _Tree(goal)
    for number, sample in enumerate(samples):
        growing, following = (outward, inward) if number % 2 else (inward, outward)
        if (target := growing.step_towards(sample, is_clear)) is None:
            continue
        while (reached := following.step_towards(target, is_clear)) is not None:
            if reached is target:
                path = outward.newest_to_root()[::-1] + inward.newest_to_root()[1:]
                return np.array(_shortened(path, is_clear))
    return None


def locate(path: np.ndarray, joints: np.ndarray, chain: Chain) -> tuple[float, np.ndarray]:
    """Return how far the worst joint is off a path (n, joints), and the rest of the path."""
    starts, lines = path[:-1], np.diff(path, axis=0)
    turned = chain.nearest_turns(joints, starts + lines / 2)
    shares = ((turned - starts) * lines).sum(axis=1) / ((lines**2).sum(axis=1) + 1e-18)
    nearest = starts + np.clip(shares, 0.0, 1.0)[:, None] * lines
    deviations = np.abs(nearest - turned).max(axis=1)
    line = int(np.argmin(deviations))
    return float(deviations[line]), np.vstack([nearest[line], path[line + 1 :]])


def _shortened(path: list[np.ndarray], is_clear: LineTest) -> list[np.ndarray]:
    """Go from each kept waypoint straight to the last one that it can."""
    kept = [0]
    while (here := kept[-1]) < len(path) - 1:
        later = range(len(path) - 1, here + 1, -1)
        kept.append(next((i for i in later if is_clear(path[here], path[i])), here + 1))
    return [path[i] for i in kept]
