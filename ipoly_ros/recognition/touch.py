"""Which objects of a library pass through a probe's contacts, and at which poses (eq. 8)."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ipoly_ros.estimation.posterior.patches import Patches
from ipoly_ros.geometry.poses import invert, make_pose, transform_points
from ipoly_ros.recognition.models.global_registration import THOROUGH, global_registrations, refine
from ipoly_ros.recognition.models.library import Library
from ipoly_ros.recognition.models.model import Model
from ipoly_ros.recognition.models.scan_symmetry import looks_the_same
from ipoly_ros.recognition.models.surface import Surface
from ipoly_ros.recognition.result import Candidate, Result, state_of

NO_CLAIM = Result("ambiguous")
"""What a probe reports until it has finished."""

FEWEST_CONTACTS = 20
SEARCH_AGAIN = 1.4
"""While nothing fits, the library is searched whenever the contacts have grown by this factor."""
MODEL_ERROR = 0.003
"""Of an enrolled surface, as a share of its size."""
STRAY = 4.0
"""No contact counts as more than this many standard deviations off a surface."""
CROSSING_COST = 4.0
"""What a surface pays if the probe passed through it."""
NEIGHBOURS = 4
REFUTED = 5.0
"""The log-odds of a stranger at which a fit is not worth testing further."""
OUT_OF_REACH = 25.0
MOST_FITS, POSES_PER_OBJECT = 12, 6


@dataclass(frozen=True, eq=False)
class Touches:
    """What a probe has found, in the fixed frame.

    Attributes:
        contacts: With the directions from which they were made.
        ways: Points (lines, n, 3) that it passed, on lines aimed well inside a model's face.
        noise: The standard deviation of a contact (m).
    """

    contacts: Patches
    ways: np.ndarray
    noise: float

    @cached_property
    def neighbours(self) -> np.ndarray:
        """The indices (n, NEIGHBOURS) of each contact and of those nearest to it."""
        from scipy.spatial import cKDTree

        return cKDTree(self.contacts.points).query(self.contacts.points, NEIGHBOURS)[1]

    @cached_property
    def T_world_middle(self) -> np.ndarray:
        """The frame at the contacts' mean."""
        return make_pose(None, self.contacts.points.mean(axis=0))

    @cached_property
    def _surfels(self) -> np.ndarray:
        mixed = np.random.default_rng(0).permutation(self.contacts.points)
        return np.pad(mixed - self.T_world_middle[:3, 3], ((0, 0), (0, 3))).astype(np.float32)

    def fits(self, model: Model, poses: np.ndarray | None = None) -> list[Fit]:
        """Return a model's fits, best first: from these `T_world_model`, or from all round."""
        cloud: Surface = model.surface._replace(surfels=self._surfels)
        T_model_centre = make_pose(None, model.centre)
        if poses is None:
            centred = global_registrations(model.surface, cloud)
        else:
            centred = np.linalg.inv(poses @ T_model_centre) @ self.T_world_middle
        refine(model.surface, cloud, centred, THOROUGH)
        placed = self.T_world_middle @ np.linalg.inv(T_model_centre @ centred)
        return sorted((Fit(model, pose, self) for pose in placed), key=lambda fit: fit.cost)


@dataclass(frozen=True, eq=False)
class Fit:
    """A model at a pose `T_world_model`, against all that was touched."""

    model: Model
    pose: np.ndarray
    touches: Touches

    @cached_property
    def sigma(self) -> float:
        """The standard deviation (m) of a contact from the model, if this is the object."""
        return math.hypot(self.touches.noise, MODEL_ERROR * self.model.size, self.model.tolerance)

    def offsets(self, points: np.ndarray) -> np.ndarray:
        """Return how far points of the fixed frame are off the surface, in units of `sigma`."""
        return self.model.distances(transform_points(invert(self.pose), points)) / self.sigma

    @cached_property
    def squares(self) -> np.ndarray:
        """Each contact's squared offset, up to that of a stray.

        From inside a wall, the look-up may find its far side. So it is also tried from further out.
        """
        contacts = self.touches.contacts
        further_out = self.offsets(contacts.points + 2.0 * self.sigma * contacts.normals) + 2.0
        return np.minimum(self.offsets(contacts.points), further_out).clip(max=STRAY) ** 2

    @cached_property
    def crossings(self) -> int:
        """How many times the probe passed through the surface. Running along it is not that."""
        ways = self.touches.ways
        offsets = self.offsets(ways.reshape(-1, 3)).reshape(ways.shape[:2])
        near = np.count_nonzero(offsets < 1.0, axis=1)
        return int(np.count_nonzero((near > 0) & (near < 4)))

    @cached_property
    def cost(self) -> float:
        """The negative log-likelihood, up to a constant."""
        spread = len(self.squares) * math.log(self.sigma / self.touches.noise)
        return float(self.squares.sum() / 2 + spread + CROSSING_COST * self.crossings)

    @cached_property
    def stranger_odds(self) -> float:
        """The log-odds of another object, by the worst of three tests.

        The contacts may be off the surface all over, or in one place; or surface may be missing.
        The first two are chi-squared, and reach even odds in about one true fit of a thousand.
        """
        count = len(self.squares)
        all_over = 3.0 * ((self.squares.sum() - count) / math.sqrt(2 * count) - 3.0)
        in_one_place = self.squares[self.touches.neighbours].sum(axis=1).max() - 26.0
        return max(all_over, in_one_place, 2.0 * (self.crossings - 3 - 0.015 * count))

    def same_pose(self, other: Fit) -> bool:
        """Return whether another fit of the model puts its surface in the same place."""
        centre = make_pose(None, self.model.centre)
        motion = invert(other.pose @ centre) @ self.pose @ centre
        return looks_the_same(self.model.surface, self.model.size, motion)

    def covariance(self) -> np.ndarray:
        """Return the covariance of the pose (REP 103), with half of the contacts independent."""
        from scipy.spatial import cKDTree

        model, points, rotation = self.model, self.touches.contacts.points, self.pose[:3, :3]
        nearest = cKDTree(transform_points(self.pose, model.points)).query(points)[1]
        normals = model.normals[nearest] @ rotation.T
        rows = np.hstack([normals, np.cross(points - self.pose[:3, 3], normals)]) / self.sigma
        covariance = np.linalg.inv(rows.T @ rows / 2 + np.linalg.inv(_vague(model)))
        lever = -rotation @ (model.centre + model.symmetry.through)
        axes = model.symmetry.axes @ rotation.T
        free = np.hstack([np.cross(axes, lever), axes])
        return covariance + np.pi**2 / 3 * free.T @ free


class TouchBelief:
    """The fits of a library to a probe's contacts. It makes no claim until asked to conclude.

    Attributes:
        fits: Best first.
        searched: How many contacts there were when the whole library was last searched.
    """

    def __init__(self, library: Library) -> None:
        self.library, self.searched = library, 0
        self.fits: list[Fit] = []
        self.result, self.noise, self.restarted, self.disagreement = NO_CLAIM, 0.0, False, 0.0

    @property
    def best(self) -> Fit | None:
        """The best fit, unless it is refuted."""
        return self.fits[0] if self.fits and self.fits[0].stranger_odds < REFUTED else None

    @property
    def chances(self) -> np.ndarray:
        """Each fit's probability, given that the object is one of them.

        A model's error is shared by many contacts, so a small lead in cost counts for nothing,
        unless it comes from passing through a rival. An object is as probable as its best pose: it
        gains nothing from an open pose.
        """
        costs = np.array([(fit.cost, CROSSING_COST * fit.crossings) for fit in self.fits])
        leads, by_crossings = (costs - costs[0]).T
        discounted = (leads - 0.02 * len(self.fits[0].squares)) / 2
        chances = np.exp(-np.maximum(discounted, by_crossings.clip(0.0, leads)))
        names = np.array([fit.model.name for fit in self.fits])
        for name in set(names):
            own = chances[names == name]
            chances[names == name] = own * own.max() / max(own.sum(), 1e-300)
        return chances / chances.sum()

    def update(self, touches: Touches) -> Result:
        """Refine the fits that are in reach. If none holds, search again now and then."""
        if self.best is not None:
            near = [f for f in self.fits[:MOST_FITS] if f.cost < self.best.cost + OUT_OF_REACH]
            refined = [touches.fits(fit.model, fit.pose[None])[0] for fit in near]
            self.fits = sorted(refined, key=lambda fit: fit.cost)
        if self.best is None and len(touches.contacts) >= SEARCH_AGAIN * self.searched:
            self.search(touches)
        self.noise = touches.noise
        return self.result

    def search(self, touches: Touches) -> None:
        """Fit every model from all round, and from where it lies now."""
        if len(touches.contacts) >= FEWEST_CONTACTS:
            found = [fit for model in self.library for fit in self._distinct(model, touches)]
            self.fits = sorted(found, key=lambda fit: fit.cost)
            self.searched = len(touches.contacts)

    def conclude(self, is_tested: bool, confidence: float) -> Result:
        """Return the belief. Only a best fit that was tested all over is `recognized`."""
        if not self.fits:
            return NO_CLAIM
        best = self.fits[0]
        unknown = 0.5 + 0.5 * math.tanh(best.stranger_odds / 2)
        pairs = zip(self.fits, ((1.0 - unknown) * self.chances).tolist(), strict=True)
        hypotheses = tuple(Candidate(fit.model.name, chance, fit.pose) for fit, chance in pairs)
        by_label: dict[str, list[Candidate]] = {}
        for each in hypotheses:
            by_label.setdefault(each.label, []).append(each)
        pooled = (
            Candidate(label, sum(each.probability for each in own), own[0].pose)
            for label, own in by_label.items()
        )
        first, *others = pooled
        candidates = (first, *sorted(others, key=lambda each: -each.probability))
        is_sure = is_tested and hypotheses[0].probability >= confidence
        result = Result(
            state_of(first.probability, unknown, is_sure),
            candidates,
            _vague(best.model),
            unknown,
            hypotheses,
            pose_probability=hypotheses[0].probability / max(first.probability, 1e-300),
            residual=best.sigma * math.sqrt(best.squares.mean()),
        )
        if result.state != "recognized":
            doubt = "another object or pose fits as well" if is_tested else "too little was touched"
            return replace(result, reason=doubt if result.label else "no model fits the contacts")
        axes = best.model.symmetry.axes @ best.pose[:3, :3].T
        return replace(result, covariance=best.covariance(), free_axes=axes)

    def _distinct(self, model: Model, touches: Touches) -> Iterator[Fit]:
        """Yield a model's best fit, and those at other poses that could be right."""
        fits = touches.fits(model)
        if poses := [fit.pose for fit in self.fits if fit.model is model]:
            fits = sorted(touches.fits(model, np.array(poses)) + fits, key=lambda fit: fit.cost)
        kept: list[Fit] = []
        for fit in fits:
            if kept and (fit.cost > kept[0].cost + OUT_OF_REACH or kept[0].stranger_odds > REFUTED):
                return
            if len(kept) < POSES_PER_OBJECT and not any(map(fit.same_pose, kept)):
                kept.append(fit)
                yield fit


def _vague(model: Model) -> np.ndarray:
    """Return a covariance that makes no claim on the pose."""
    return np.diag([model.size**2] * 3 + [np.pi**2 / 3] * 3)
