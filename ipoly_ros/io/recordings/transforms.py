"""The transforms of a recording, looked up at a stamp by tf2's rules: never extrapolated."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections import defaultdict
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ipoly_ros.errors import InputError
from ipoly_ros.geometry.poses import between, from_quaternion, invert

SECOND = 10**9
"""Stamps are whole nanoseconds, which compare exactly."""

MAX_GAP = 10 * SECOND
"""No pose is interpolated between transforms farther apart than tf2's default cache is long."""

CLOCK_JUMP = SECOND
"""A transform this much older than the one before it shows that the clock was set back."""


class _Sample(NamedTuple):
    stamp: int
    parent: str
    position: tuple[float, ...]
    xyzw: tuple[float, ...]

    def pose(self) -> np.ndarray:
        return from_quaternion(self.position, self.xyzw)


def stamp_of(header: Any) -> int:
    """Return a header's stamp in nanoseconds."""
    return header.stamp.sec * SECOND + header.stamp.nanosec


def frame_of(header: Any) -> str:
    """Return a header's frame, without the leading slash that ROS 1 allows."""
    return header.frame_id.lstrip("/")


class TransformTree:
    """Each frame's poses in its parent, through time."""

    def __init__(self) -> None:
        self._moving: dict[str, list[_Sample]] = defaultdict(list)
        self._static: dict[str, _Sample] = {}
        self._replayed: set[str] = set()

    def add(self, header: Any, child: str, place: Any, turn: Any, static: bool = False) -> None:
        """Note a child's position and quaternion in the header's frame."""
        position, xyzw = (place.x, place.y, place.z), (turn.x, turn.y, turn.z, turn.w)
        sample = _Sample(stamp_of(header), frame_of(header), position, xyzw)
        child = child.lstrip("/")
        if static:
            self._static[child] = sample
            return
        samples = self._moving[child]
        if samples and sample.stamp < samples[-1].stamp - CLOCK_JUMP:
            self._replayed.add(child)
        insort(samples, sample)

    def holds(self, frame: str) -> bool:
        """Say whether any transform names a frame."""
        latest = self._static | {child: samples[-1] for child, samples in self._moving.items()}
        return frame in latest or any(sample.parent == frame for sample in latest.values())

    def root(self, frame: str) -> str:
        """Return the top of the tree that holds a frame."""
        return self._lineage(frame)[-1]

    def lookup(self, target: str, source: str, stamp: int) -> np.ndarray:
        """Return `T_target_source` at a stamp in nanoseconds."""
        ups, downs = self._lineage(source), self._lineage(target)
        shared = next((frame for frame in ups if frame in downs), None)
        if shared is None:
            raise InputError(f"no transforms join {source!r} to {target!r}")
        T_shared_source = self._chain(ups[: ups.index(shared) + 1], stamp)
        return invert(self._chain(downs[: downs.index(shared) + 1], stamp)) @ T_shared_source

    def _lineage(self, frame: str) -> list[str]:
        frames = [frame]
        while frame in self._static or frame in self._moving:
            frame = (self._static.get(frame) or self._moving[frame][-1]).parent
            if frame in frames:
                raise InputError(f"the transforms form a loop through {frame!r}")
            frames.append(frame)
        return frames

    def _chain(self, lineage: list[str], stamp: int) -> np.ndarray:
        pose = np.eye(4)
        for child, parent in pairwise(lineage):
            pose = self._pose_in_parent(child, parent, stamp) @ pose
        return pose

    def _pose_in_parent(self, child: str, parent: str, stamp: int) -> np.ndarray:
        if child in self._static:
            return self._static[child].pose()
        if child in self._replayed:
            raise InputError(f"the clock of {child!r} jumps back during the recording")
        samples = self._moving[child]
        index = bisect_left(samples, (stamp,))
        exact = index < len(samples) and samples[index].stamp == stamp
        around = [samples[index]] * 2 if exact else samples[max(index - 1, 0) : index + 1]
        if (
            len(around) < 2
            or around[1].stamp - around[0].stamp > MAX_GAP
            or any(sample.parent != parent for sample in around)
        ):
            raise InputError(
                f"no transform from {child!r} to {parent!r} covers the stamp {stamp / SECOND:.3f}"
            )
        share = 0.0 if exact else (stamp - around[0].stamp) / (around[1].stamp - around[0].stamp)
        return between(around[0].pose(), around[1].pose(), share)
