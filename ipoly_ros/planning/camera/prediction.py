"""What is left to see of an object, and which candidate views would show it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ipoly_ros.estimation.posterior.patches import NO_PATCHES, SAME_PATCH, Patches
from ipoly_ros.geometry.sensor import SensorModel
from ipoly_ros.planning.camera.identity import rival_tests, rivals_of
from ipoly_ros.planning.gains import added_information, log_det_rises
from ipoly_ros.planning.visibility import visibility
from ipoly_ros.tracking.track import Track

OBSERVABLE = 0.2
"""A patch counts as observable if some view's cosine of incidence has this much to spare."""
FRINGE = 0.25
"""Past `max_incidence`, a sensor's points thin out over about this angle (rad).

The stop rule does not count on them. A forecast must: the variance is largest where nothing was
measured, and a few points there lower it severalfold.
"""
FIRST_TRUST, LATER_TRUST = (-0.27, -0.12), (-0.12, 0.08)
"""Surface counts in a forecast from not at all to fully, between these margins of its cosine.

Once a view has been spent and the run is still open, the fringe is hardly trusted.
"""
LEAST_DET_GAIN = 0.1
"""A view that raises log det Psi by less lowers no variance by a tenth."""
WORTH_A_VIEW = 0.015
"""The least share of an object's surface, or of a difference from a rival, worth a view."""


@dataclass(frozen=True, eq=False)
class Prediction:
    """One track against the candidate poses.

    Attributes:
        pending: The expected surface that no view has looked at.
        glimpses: The cosine of incidence (poses, pending), fringe included, or 0 where a patch
            is not visible.
        others: The surfaces of the other objects, which may be in the way.
    """

    track: Track
    poses: np.ndarray
    pending: Patches
    glimpses: np.ndarray
    others: Sequence[Patches]
    sensor: SensorModel

    @cached_property
    def unseen(self) -> Patches:
        """The pending surface that some pose would surely measure."""
        return self.pending[self._observable]

    @cached_property
    def quality(self) -> np.ndarray:
        """The cosine of incidence (poses, unseen), or 0 where a patch may not be measured."""
        cosines = self.glimpses[:, self._observable]
        return cosines * (cosines >= self.sensor.grazing)

    @cached_property
    def shares(self) -> np.ndarray:
        """The share (poses, pending) of each patch's area that would be new to the posterior."""
        known = self.track.posterior.patches
        fresh = known.gaps(self.pending.points, self.pending.normals) > SAME_PATCH * known.spacing
        none, full = FIRST_TRUST if len(self.track.looks) == 1 else LATER_TRUST
        trust = (self.glimpses - (self.sensor.grazing + none)) / (full - none)
        return self.glimpses * trust.clip(0, 1) * fresh

    @cached_property
    def _observable(self) -> np.ndarray:
        return self.glimpses.max(axis=0, initial=0.0) > min(self.sensor.grazing + OBSERVABLE, 0.97)

    @cached_property
    def principal(self) -> tuple[np.ndarray, np.ndarray]:
        """The principal variances (m²) over the observable surface, and their directions."""
        return self.track.posterior.principal(self.track.posterior.gram(self.unseen))

    @property
    def scale(self) -> float:
        """The object's RMS radius."""
        return self.track.posterior.ellipsoid.scale

    @property
    def variances(self) -> np.ndarray:
        """The principal variances, largest first."""
        return self.principal[0]

    @cached_property
    def added(self) -> np.ndarray:
        """The term (poses, k, k) that each pose would add to Psi, in the first k directions."""
        posterior, axes = self.track.posterior, self.principal[1]
        return added_information(posterior, self.pending, self.shares, axes)

    @cached_property
    def det_gains(self) -> np.ndarray:
        """The rise in log det Psi that each pose would bring."""
        return log_det_rises(self.added)

    def variance_after(self, tour: np.ndarray) -> float:
        """Return the largest variance (m²) that views from these of the poses should leave.

        Unlike a sum of `added`, this counts shared surface once, and lets the estimate move.
        """
        shares = self.shares[tour].max(axis=0)
        later = self.track.posterior.forecast(self.pending, shares)
        return later.variance(self.unseen[~self.quality[tour].any(axis=0)])

    @cached_property
    def coverage(self) -> np.ndarray:
        """The share of the surface that each pose would show for the first time."""
        return self.quality.sum(axis=1, dtype=float) / len(self.track.expected)

    @cached_property
    def _rival_tests(self) -> tuple[np.ndarray, np.ndarray]:
        """Each rival's probability, and how well (poses, rivals) each pose would test it."""
        rivals = rivals_of(self.track.belief.result)
        tests = rival_tests(self.track, rivals, self.poses, self.others, self.sensor)
        return np.array([rival.probability for rival in rivals]), tests

    @cached_property
    def identity(self) -> np.ndarray:
        """The share of the rivals' probability that each pose would put to the test."""
        probabilities, tests = self._rival_tests
        return tests @ probabilities / max(probabilities.sum(), 1e-300)

    def is_stuck(self, confidence: float) -> bool:
        """Return whether rivals that no pose can test leave too much doubt, whatever is seen."""
        probabilities, tests = self._rival_tests
        untestable = probabilities[tests.max(axis=0, initial=0.0) <= WORTH_A_VIEW].sum()
        best = sum(each.probability for each in self.track.belief.result.hypotheses[:1])
        return bool(untestable > (1.0 - confidence) * (best + untestable))

    @property
    def has_unseen_side(self) -> bool:
        """Whether some pose would show enough new surface to be worth a view."""
        return bool(self.coverage.max(initial=0.0) > WORTH_A_VIEW)

    def has_more_to_show(self, needs_shape: bool) -> bool:
        """Return whether any pose could help the stop rule."""
        if not len(self.poses):
            return False
        if needs_shape and len(self.unseen) and self.det_gains.max() > LEAST_DET_GAIN:
            return True
        return self.has_unseen_side or self.identity.max() > WORTH_A_VIEW


def predict(
    batch: Sequence[Track], tracks: Sequence[Track], poses: np.ndarray, sensor: SensorModel
) -> list[Prediction]:
    """Return what the poses would show of a batch of the tracks.

    Surface that an earlier view looked at is done with, even if nothing came back: where the
    estimate is wrong, it would otherwise keep promising points that never come.
    """
    if not len(poses):
        return [
            Prediction(track, poses, NO_PATCHES, np.empty((0, 0)), (), sensor) for track in batch
        ]
    bodies = [track.expected for track in tracks]
    looks = {pose.tobytes(): pose for track in batch for pose in track.looks}
    rows = {key: row for row, key in enumerate(looks)}
    looked = _each(sensor, np.array([*looks.values()]), [t.expected for t in batch], bodies)
    pending = [
        track.expected[own[[rows[pose.tobytes()] for pose in track.looks]].sum(axis=0) == 0]
        for track, own in zip(batch, looked, strict=True)
    ]
    glimpses = _each(sensor, poses, pending, bodies, FRINGE)
    return [
        Prediction(
            track, poses, patches, own, [b for b in bodies if b is not track.expected], sensor
        )
        for track, patches, own in zip(batch, pending, glimpses, strict=True)
    ]


def _each(
    sensor: SensorModel,
    poses: np.ndarray,
    targets: Sequence[Patches],
    bodies: Sequence[Patches],
    fringe: float = 0.0,
) -> list[np.ndarray]:
    """Return the visibility of each target apart, having drawn the bodies once for all."""
    ends = np.cumsum([len(patches) for patches in targets])
    return np.split(visibility(sensor, poses, targets, bodies, fringe), ends[:-1], axis=1)
