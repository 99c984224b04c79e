"""Poses that the unexplained surface of a cluttered frame proposes, with the support of each."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ipoly_ros.errors import InputError
from ipoly_ros.geometry.cells import cell_labels
from ipoly_ros.geometry.view import View
from ipoly_ros.perception.oriented_points import oriented_points
from ipoly_ros.perception.parts import cells_by_label
from ipoly_ros.perception.support import diameter
from ipoly_ros.recognition.models.library import Library
from ipoly_ros.recognition.models.model import Model
from ipoly_ros.recognition.observation.observation import observe
from ipoly_ros.recognition.proposals.point_pairs import voted_poses
from ipoly_ros.recognition.registration.cluttered import (
    CONFIRMED,
    SEEN_THROUGH,
    STANDS_OUT,
    TAKEN,
    align_in_clutter,
    support_of,
)
from ipoly_ros.recognition.registration.hypotheses import distinct
from ipoly_ros.recognition.scene.explanation import Explanation
from ipoly_ros.recognition.search import rough_search

MOST_SAMPLES = 16_000
SAMPLES_ACROSS = 14
"""The lattice has this many points across the smallest model, if that is not too many in all."""

PAIR_SPACING = 0.05
"""A model votes with the scene's points thinned to this share of its size apart."""

FLAT, WIDER = 0.9, 1.15
"""A patch is flat if most normals have this cosine with their median. If it is also this many times
wider than every model, it is a wall."""

PATCH_REACH = 10.0
"""Of the poses that a patch proposes, those that cost this much more than the best are dropped."""

FEWEST_IN_PATCH = 12
LEAST_SUPPORT = 0.15
VIOLATION = 3.0
"""A share of the surface in free space outweighs this many times as much that is confirmed."""


class Proposal(NamedTuple):
    """A roughly registered pose."""

    support: float
    model_id: int
    T_model_image: np.ndarray


class Proposer:
    """Samples the free pixels once, and proposes poses for whichever of them are still free."""

    def __init__(self, explanation: Explanation, smallest: float, largest: float) -> None:
        self.explanation, ground = explanation, explanation.foreground
        finest = smallest / SAMPLES_ACROSS / ground.pixel
        fewest = math.sqrt(np.count_nonzero(explanation.is_free) / MOST_SAMPLES)
        stride, noise = (
            max(round(finest), math.ceil(fewest), 2),
            ground.error / ground.distance,
        )
        self.points = oriented_points(ground.image, explanation.is_free, stride, noise)
        numbers = np.unique(self.points.patches, return_inverse=True)[1] + 1
        self.patches = cells_by_label(np.arange(len(numbers)), numbers)
        widths = np.zeros(len(numbers))
        for patch in (patch for patch in self.patches if len(patch) >= 3 * FEWEST_IN_PATCH):
            faces = self.points.faces[patch[:: len(patch) // 300 + 1]]
            flat = faces[faces[:, 3:] @ np.median(faces[:, 3:], axis=0) > FLAT]
            widths[patch] = diameter(flat[:, :3]) if 2 * len(flat) > len(faces) else 0.0
        self.is_wall = widths > WIDER * largest
        self.patches = [
            p for p in self.patches if len(p) >= FEWEST_IN_PATCH and not self.is_wall[p[0]]
        ]
        self._widths = np.zeros(np.floor_divide(ground.wanted.shape, stride) + 1, np.float32)
        self._widths[tuple(self.points.pixels.T // stride)] = widths
        self._rng = np.random.default_rng(0)

    def open_points(self) -> np.ndarray:
        """Return which face points are neither explained nor of a wall."""
        return self.explanation.is_free[tuple(self.points.pixels.T)] & ~self.is_wall

    def open_patches(self) -> Iterator[np.ndarray]:
        """Yield what is unexplained of each smooth patch, if that is much; the largest first."""
        for patch in self.patches:
            rest = patch[self.explanation.is_free[tuple(self.points.pixels[patch].T)]]
            if len(rest) >= max(FEWEST_IN_PATCH, 0.3 * len(patch)):
                yield rest

    def from_patch(self, library: Library, patch: np.ndarray) -> list[Proposal]:
        """Look a smooth patch up in the index, as a view of which the rest is hidden."""
        ground, stride = self.explanation.foreground, self.points.stride
        step = 1 + int(stride * math.sqrt(len(patch) / 3000))
        offsets = np.arange(0, stride, step) - (stride - 1) // 2
        rows, columns = (at[:, None, None] for at in self.points.pixels[patch].T)
        rows, columns = np.broadcast_arrays(rows + offsets[:, None], columns + offsets)
        shape = ground.image.depth.shape
        rows, columns = (
            np.minimum(rows.ravel(), shape[0] - 1),
            np.minimum(columns.ravel(), shape[1] - 1),
        )
        view = View(ground.image.camera.unproject(columns, rows, ground.image.depth[rows, columns]))
        support = ground.floor if ground.floor.any() else None
        view = View(view.points, scene=ground.image.as_depth_image(), support=support)
        proposals: list[Proposal] = []
        with suppress(InputError):
            observation = observe(view)
            found = rough_search(library, observation).best(8, 3, observation.radius, 0.1)
            found = found[found.costs < found.costs[0] + PATCH_REACH]
            poses = found.poses @ observation.T_data_image
            for model_id in dict.fromkeys(found.model_ids.tolist()):
                proposals += self.refined(library, model_id, poses[found.model_ids == model_id])
        return proposals

    def from_pairs(self, library: Library, model_id: int, references: int) -> list[Proposal]:
        """Let pairs of the unexplained points vote for poses of one model."""
        model = library.models[model_id]
        points, faces = self._thinned(model)
        if faces < FEWEST_IN_PATCH // 2:
            return []
        chosen = self._rng.permutation(faces)[:references]
        poses = voted_poses(model, points, chosen)
        rough = self._support(model, poses, 64, 2.5)
        best = poses[np.argsort(-rough)[: max(len(poses) // 3, 24)]]
        return self.refined(library, model_id, best, points)

    def refined(
        self, library: Library, model_id: int, poses: np.ndarray, points: np.ndarray | None = None
    ) -> list[Proposal]:
        """Register poses with the unexplained points, and return those that find support."""
        model, surface = library.models[model_id], tuple(library.models[model_id].surface)
        if points is not None:
            gate = self.explanation.tolerance_of(model)
            align_in_clutter(surface, model.size, points, poses, 7, gate)
        support = self._support(model, poses, 256, 1.0)
        order = np.argsort(-support)[: np.count_nonzero(support > LEAST_SUPPORT)]
        plain, count = model.symmetry.nearest(poses, np.eye(4)), len(poses)
        plain[:, :3, 3] = np.linalg.inv(plain)[:, :3, 3]
        rows = distinct(np.zeros(count, np.int64), plain, order, model.size / 2, 0.25, count, count)
        return [Proposal(float(support[row]), model_id, poses[row]) for row in rows]

    def support(self, library: Library, proposal: Proposal) -> float:
        """Return a proposal's support, now that more of the frame may be explained."""
        model = library.models[proposal.model_id]
        return float(self._support(model, proposal.T_model_image[None], 256, 1.0)[0])

    def _support(self, model: Model, poses: np.ndarray, surfels: int, slack: float) -> np.ndarray:
        explanation, ground = self.explanation, self.explanation.foreground
        shares = support_of(
            model.surface.surfels[:surfels],
            np.linalg.inv(poses),
            ground.image.depth,
            explanation.is_free,
            self._widths > WIDER * model.size,
            self.points.stride,
            ground.image.camera.lens,
            ground.floor,
            slack * explanation.tolerance_of(model),
        )
        net = shares[:, CONFIRMED] - VIOLATION / slack * shares[:, SEEN_THROUGH] - shares[:, TAKEN]
        return net * np.interp(shares[:, STANDS_OUT], (0.0, 0.5), (0.15, 1.0))

    def _thinned(self, model: Model) -> tuple[np.ndarray, int]:
        """Return the open face points and then their edges, thinned for a model, and how many of
        them are faces."""
        is_open, spacing = self.open_points(), PAIR_SPACING * model.size
        kinds = [self.points.faces[is_open], self.points.edges[is_open[self.points.edge_owners]]]
        for number, points in enumerate(kinds):
            if len(points):
                facing = (np.rint(points[:, 3:]) @ (9, 3, 1)).astype(int) + 13
                labels = cell_labels(points[:, :3], spacing, facing)
                first = np.empty(labels.max() + 1, int)
                first[labels] = np.arange(len(points))
                kinds[number] = points[first]
        return np.vstack(kinds), len(kinds[0])
