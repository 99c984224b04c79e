"""The symmetries of a designed part, exact to within its detail, and those that it just misses."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ipoly_ros.estimation.samples import thinned
from ipoly_ros.geometry.cells import farthest_first
from ipoly_ros.geometry.poses import from_motions, invert, rotation_about, transform_points
from ipoly_ros.geometry.proximity import are_within, distances_to_mesh, nearest_triangles
from ipoly_ros.recognition.models.global_registration import (
    MOSTLY,
    NEAR,
    gaps,
    near_overlays,
    refine,
    share_near,
    spread_rotations,
)
from ipoly_ros.recognition.models.solid import Solid
from ipoly_ros.recognition.models.surface import EVEN_PREFIX, Surface
from ipoly_ros.recognition.models.symmetry import (
    TRIAL_ANGLES,
    Symmetry,
    axis_of,
    grown_group,
    is_among,
    sliding_axes,
)
from ipoly_ros.recognition.registration.hypotheses import distinct

SAME_ANGLE = 0.02
LARGEST_GROUP = 320
MOST_FLIPS = 3
MOST_TESTED = 24
MARKS_OF_POSE = 48
MOST_PROBES = 256


class NearSymmetry(NamedTuple):
    """The motions that lay a part nearly on itself, and where they fail to.

    Attributes:
        near_poses: The motions (n, 4, 4), less their symmetric equivalents: the identity, then the
            subtlest. Turns about an axis are sampled in steps of a few times the detail.
        marks: Points of the surface that one of the motions takes off it.
        voids: Points off the surface that one of the motions takes onto it, as over a hole, and
            their distance from it (m, 4).
    """

    near_poses: np.ndarray
    marks: np.ndarray
    voids: np.ndarray


NO_NEAR_SYMMETRY = NearSymmetry(
    np.eye(4, dtype=np.float32)[None], np.empty((0, 3), np.float32), np.empty((0, 4), np.float32)
)


def strict_symmetry(
    solid: Solid, surface: Surface, size: float, detail: float
) -> tuple[Symmetry, NearSymmetry]:
    """Return the motions that take no point off the surface by `detail`, and the near ones."""
    part = _Part(solid, surface, size, detail)
    overlays = list(near_overlays(surface, surface, size))
    axes = part.turning_axes()
    if not axes:
        return part.sorted_out(overlays, np.empty((0, 4, 4)), [])
    axis, through = axes[0]
    trials = [rotation_about(axis, angle, through) for angle in TRIAL_ANGLES]
    flips = part.flips(axis, through)
    if failed := [turn for turn in trials if not part.holds(turn)][-2:]:
        turns = part.turns(axis, through)
        family = np.concatenate([turns, *(turns @ flip for flip in flips)])
        aligned = part.best_aligned(family, part.marks_of([failed[0], invert(failed[-1])]))
        if len(axes) > 1:
            family = np.concatenate([family, _about(spread_rotations(200, 24), through)])
        gross = [flip for flip in flips if not part.holds(flip)]
        others = [pose for pose in overlays if abs(axis @ pose[:3, :3] @ axis) < 0.95]
        return part.sorted_out([*aligned, *others], family, failed + gross)
    for other, point in axes[1:]:
        if all(part.holds(rotation_about(other, angle, point)) for angle in TRIAL_ANGLES):
            middle = through + axis * (axis @ (point - through))
            return Symmetry(np.eye(4)[None], np.eye(3), middle, 0.0), NO_NEAR_SYMMETRY
    true = [flip for flip in flips if part.holds(flip)][:1]
    symmetry = Symmetry(np.array([np.eye(4), *true]), axis[None], through, 0.0)
    missed = [pose for pose in [*flips, *overlays[:MOST_TESTED]] if not part.holds(pose)]
    missed = list(_reduced(symmetry, np.array([np.eye(4), *missed]), size, 0.1)[1:])
    return symmetry, part.near_symmetry(symmetry, np.array([np.eye(4), *missed]), missed)


def _about(rotations: np.ndarray, point: np.ndarray) -> np.ndarray:
    poses = np.tile(np.eye(4), (len(rotations), 1, 1))
    poses[:, :3, :3], poses[:, :3, 3] = rotations, point - rotations @ point
    return poses


def _reduced(symmetry: Symmetry, poses: np.ndarray, size: float, apart: float) -> np.ndarray:
    """Keep the first of the poses that are the same but for a symmetry."""
    plain = symmetry.nearest(poses, rotation_about((1.0, 2.0, 3.0), 0.01))
    order, count = np.arange(len(poses)), len(poses)
    return poses[distinct(np.zeros(count, np.int64), plain, order, size / 2, apart, count, count)]


class _Part:
    """Tests motions against a part's exact surface."""

    def __init__(self, solid: Solid, surface: Surface, size: float, detail: float) -> None:
        self.mesh, self.surface, self.size, self.detail = solid.mesh, surface, size, detail
        self.samples = solid.samples(detail)
        self.few = thinned(self.samples, 200)[:, :3]
        self.step = float(np.clip(5 * detail / size, np.pi / 360, np.pi / 36))

    def _share_near(self, pose: np.ndarray) -> float:
        return share_near(self.surface, self.surface, pose, self.size)

    def _off(self, pose: np.ndarray, points: np.ndarray) -> np.ndarray:
        return ~are_within(self.mesh, transform_points(pose, points[:, :3]), self.detail)

    def holds(self, pose: np.ndarray) -> bool:
        tests = (pose, self.few), (pose, self.samples), (invert(pose), self.samples)
        return not any(self._off(*test).any() for test in tests)

    def marks_of(self, poses: list[np.ndarray]) -> np.ndarray:
        """Return a spread of the samples that the motions take off the surface.

        Where they take much of it off, the samples of a small feature get their turn all the same.
        """
        off = [self.samples[self._off(pose, self.samples)] for pose in poses]
        return _spread(np.vstack([np.empty((0, 6)), *off]), MARKS_OF_POSE * len(poses))

    def refined(self, pose: np.ndarray, marks: np.ndarray | None = None) -> np.ndarray:
        """Register the surface with itself exactly, ever less heeding the points that stay off."""
        points = self.few if marks is None else np.vstack([self.few, marks[:, :3]])
        for scale in np.geomspace(max(0.01 * self.size, self.detail), 0.3 * self.detail, 5):
            moved = transform_points(pose, points)
            corners, distances = nearest_triangles(self.mesh, moved)
            normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
            normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-300)
            rows = np.hstack([np.cross(moved, normals) / self.size, normals])
            weighed = rows.T / (1 + (distances / scale) ** 2) ** 2
            heights = np.sum((moved - corners[:, 0]) * normals, axis=1)
            motion = -np.linalg.solve(weighed @ rows + 0.02 * np.eye(6), weighed @ heights)
            pose = from_motions(motion[None] / ([self.size] * 3 + [1.0] * 3))[0] @ pose
            if np.linalg.norm(motion) < 0.02 * self.detail and distances.max() < self.detail:
                break
        return pose

    def turning_axes(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return the axes about which any turn nearly holds, best first, with their points."""
        even = self.surface.surfels[:EVEN_PREFIX, :3].astype(float)
        sliding = sliding_axes(refine(self.surface, self.surface, np.eye(4)[None])[1][0])
        principal = [(axis, even.mean(axis=0)) for axis in np.linalg.eigh(np.cov(even.T))[1].T]
        found = []
        for axis, point in [*zip(*sliding, strict=True), *principal]:
            turn = rotation_about(axis, TRIAL_ANGLES[2], point)
            if self._share_near(turn) > MOSTLY / 2:
                axis, point = axis_of(self.refined(self.refined(turn)), point)
                trials = (rotation_about(axis, angle, point) for angle in TRIAL_ANGLES)
                found.append((min(map(self._share_near, trials)), axis, point))
        axes: list[tuple[np.ndarray, np.ndarray]] = []
        for share, axis, point in sorted(found, key=lambda each: -each[0]):
            if share > MOSTLY and all(abs(axis @ other) < 0.9 for other, _ in axes):
                axes.append((axis, point))
        return axes

    def flips(self, axis: np.ndarray, through: np.ndarray) -> list[np.ndarray]:
        """Return the ways of turning the part end for end, which differ in where along its axis."""
        across = np.cross(axis, np.eye(3)[np.argmin(np.abs(axis))])
        along = (self.surface.surfels[:EVEN_PREFIX, :3] - through) @ axis
        middles = np.median([along.min(), along.max()]) + np.ptp(along) * np.linspace(-0.4, 0.4, 41)
        flips = [rotation_about(across, np.pi, through + axis * middle) for middle in middles]
        distances = np.array([gaps(self.surface, self.surface, flip, 256) for flip in flips])
        shares = np.mean(np.maximum(1 - distances / (NEAR * self.size), 0.0), axis=1)
        is_peak = (shares >= np.roll(shares, 1)) & (shares > np.roll(shares, -1))
        peaks = [n for n in np.argsort(-shares) if is_peak[n] and shares[n] > MOSTLY / 2]
        return [self.refined(flips[n]) for n in peaks[:MOST_FLIPS]]

    def turns(self, axis: np.ndarray, through: np.ndarray) -> np.ndarray:
        angles = np.arange(0.0, 2 * np.pi, self.step)
        return _about(from_motions(np.outer(angles, [*axis, 0, 0, 0]))[:, :3, :3], through)

    def best_aligned(self, family: np.ndarray, marks: np.ndarray) -> list[np.ndarray]:
        """Return the turns at which the features that break a free turn best meet their like."""
        if not len(marks):
            return []
        placed = np.einsum("nij,kj->kni", family[:, :3, :3], marks[:, :3]) + family[:, :3, 3]
        distances = distances_to_mesh(self.mesh, placed.reshape(-1, 3)).reshape(len(marks), -1)
        costs = np.minimum(distances, NEAR * self.size).mean(axis=0)
        dips = np.flatnonzero((costs <= np.roll(costs, 1)) & (costs < np.roll(costs, -1)))
        return [self.refined(pose, marks) for pose in family[dips[np.argsort(costs[dips])][:12]]]

    def sorted_out(
        self, poses: list[np.ndarray], family: np.ndarray, trials: list[np.ndarray]
    ) -> tuple[Symmetry, NearSymmetry]:
        """Grow the group from the poses that hold, and keep the rest as near-symmetries."""

        def checked(product: np.ndarray) -> tuple[np.ndarray, float]:
            product = self.refined(product)
            return product, 0.0 if self.holds(product) else np.inf

        group, missed = [np.eye(4)], list[np.ndarray]()
        for pose in poses:
            if len(missed) < MOST_TESTED and not is_among(pose, group + missed, SAME_ANGLE):
                pose = self.refined(pose)
                group, error = grown_group(group, pose, SAME_ANGLE, LARGEST_GROUP, checked)
                missed += [pose] * (error == np.inf)
        symmetry = Symmetry(np.array(group), np.empty((0, 3)), np.zeros(3), 0.0)
        missed.sort(key=lambda pose: np.count_nonzero(self._off(pose, self.samples[::8])))
        products = [pose @ member for pose in missed for member in group[:MOST_TESTED]]
        near = np.concatenate([[np.eye(4), *products], family])
        telling = _reduced(symmetry, np.array([np.eye(4), *missed]), self.size, 0.1)[1:]
        return symmetry, self.near_symmetry(
            symmetry, near, [*trials, *_most_telling(list(telling))]
        )

    def near_symmetry(
        self, symmetry: Symmetry, poses: np.ndarray, telling: list[np.ndarray]
    ) -> NearSymmetry:
        """Gather the places at which the `telling` poses differ from the identity.

        Each pose has an equal share, so that one small hole counts as much as a whole flank.
        """
        if not telling:
            return NO_NEAR_SYMMETRY
        rng, marks, voids = np.random.default_rng(0), [], []
        quota = min(MOST_PROBES // (2 * len(telling)), MARKS_OF_POSE)
        for pose in (*telling, *map(invert, telling)):
            off = self.marks_of([pose])
            empty = np.vstack([transform_points(pose, off[:, :3]), self._over(off, pose, rng)])
            marks.append(off[:quota, :3])
            voids.append(_spread(empty[~are_within(self.mesh, empty, self.detail)], quota))
        voids = [np.c_[each, distances_to_mesh(self.mesh, each)] for each in voids]
        poses = _reduced(symmetry, poses, self.size, 0.6 * self.step)
        return NearSymmetry(
            *(each.astype(np.float32) for each in (poses, *map(np.vstack, (marks, voids))))
        )

    def _over(self, marks: np.ndarray, pose: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return points of the moved surface beside some marks: the lid of a hole, for its wall."""
        beside = marks[:, :3] + marks[:, 3:] * rng.uniform(2, 6, (len(marks), 1)) * self.detail
        beside = transform_points(pose, beside)
        corners = nearest_triangles(self.mesh, beside)[0]
        normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        heights = np.sum((beside - corners[:, 0]) * normals, axis=1, keepdims=True)
        beside -= normals * heights / np.maximum(np.sum(normals**2, axis=1, keepdims=True), 1e-300)
        return transform_points(
            invert(pose), beside[are_within(self.mesh, beside, self.detail / 4)]
        )


def _most_telling(poses: list[np.ndarray]) -> list[np.ndarray]:
    """Of poses in the order of how much they displace, keep the subtlest few and the grossest."""
    return poses if len(poses) <= 6 else [*poses[:4], poses[len(poses) // 2], poses[-1]]


def _spread(rows: np.ndarray, count: int) -> np.ndarray:
    """Return the rows whose points lie farthest apart."""
    if not len(rows):
        return rows
    return rows[farthest_first(np.ascontiguousarray(rows[:, :3].T, np.float32), count)]
