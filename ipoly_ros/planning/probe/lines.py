"""The lines along which a probe approaches a surface, and which of them it may take."""

from __future__ import annotations

import numpy as np

from ipoly_ros.estimation.posterior.contacts import ContactPosterior
from ipoly_ros.estimation.posterior.patches import NO_PATCHES, Patches
from ipoly_ros.geometry.poses import look_at
from ipoly_ros.geometry.sensor import distances_between
from ipoly_ros.planning.camera.candidates import Reachable, in_workspace, within_reach
from ipoly_ros.planning.probe.steps import step_lines
from ipoly_ros.planning.settings import PlanningSettings

BACKTRACK = 30
"""When no step is left, the probe tries again from at most this many earlier contacts."""


class Lines:
    """A line is a patch: the point that the probe aims at, and the direction that it comes from.

    Attributes:
        floor: The height of a level table in the fixed frame, or -inf.
        tried: The lines that were measured, in order.
        refused: Those that met nothing, or that the caller gave up.
    """

    def __init__(
        self, planning: PlanningSettings, floor: float, reachable: Reachable | None
    ) -> None:
        self.floor, self.tried, self.refused = floor, NO_PATCHES, NO_PATCHES
        self._planning, self._probe, self._reachable = planning, planning.probe, reachable
        self._here, self._ruled_out = np.eye(4), np.empty((0, 4, 4))

    def take(self, pose: np.ndarray) -> Patches:
        """Note that the probe has measured from a pose, and return that line."""
        self._here, line = pose, self.of(pose[None])
        self.tried += line
        return line

    def refuse(self, pose: np.ndarray) -> None:
        """Rule a pose out, with those within half a step of it."""
        self._ruled_out = np.concatenate([self._ruled_out, pose[None]])
        self.refused += self.of(pose[None])

    def of(self, poses: np.ndarray) -> Patches:
        """Return the lines that start at these poses."""
        axes = poses[:, :3, 2]
        return Patches(poses[:, :3, 3] + self._probe.approach * axes, -axes, self._probe.step)

    def permitted(self, lines: Patches) -> np.ndarray:
        """Return which lines start in the workspace, and stay above the table."""
        poses = self._starts(lines)
        lowest = np.minimum(poses[:, 2, 3], lines.points[:, 2])
        clearance = self._probe.step / 4 + 2 * self._probe.noise
        return in_workspace(poses, self._planning) & (lowest > self.floor + clearance)

    def poses(self, lines: Patches) -> tuple[np.ndarray, np.ndarray]:
        """Return the starts of the lines that are permitted and in reach, and which those are."""
        usable = self.permitted(lines)
        poses, reached = within_reach(self._starts(lines[usable]), self._reachable)
        usable[np.flatnonzero(usable)] = reached
        return poses, usable

    def local_poses(self, posterior: ContactPosterior) -> np.ndarray:
        """Return the starts of the open steps from the latest contact that has any."""
        step, contacts = self._probe.step, posterior.patches[::-1][:BACKTRACK]
        closed = np.concatenate([self._here[None], self._ruled_out])
        for contact, outward in zip(contacts.points, contacts.normals, strict=True):
            lines = step_lines(posterior, contact, outward, step)
            gaps = distances_between(self._starts(lines), closed).min(axis=1)
            poses, _ = self.poses(lines[gaps > step / 2])
            if len(poses):
                break
        return poses

    def _starts(self, lines: Patches) -> np.ndarray:
        starts = lines.points + self._probe.approach * lines.normals
        return look_at(starts, lines.points, -self._here[:3, 1])
