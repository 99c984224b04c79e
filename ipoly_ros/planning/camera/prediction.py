"""What is left to see of an object, and which candidate views would show it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ipoly_ros.estimation.posterior.patches import SAME_PATCH, Patches
from ipoly_ros.planning.camera.identity import identity_gains
from ipoly_ros.planning.gains import added_information
from ipoly_ros.planning.visibility import Sight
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
    sight: Sight

    @cached_property
    def unseen(self) -> Patches:
        """The pending surface that some pose would surely measure."""
        return self.pending[self._observable]

    @cached_property
    def quality(self) -> np.ndarray:
        """The cosine of incidence (poses, unseen), or 0 where a patch may not be measured."""
        cosines = self.glimpses[:, self._observable]
        return cosines * (cosines >= self.sight.grazing)

    @cached_property
    def shares(self) -> np.ndarray:
        """The share (poses, pending) of each patch's area that would be new to the posterior."""
        known = self.track.posterior.patches
        fresh = known.gaps(self.pending.points, self.pending.normals) > SAME_PATCH * known.spacing
        none, full = FIRST_TRUST if len(self.track.looks) == 1 else LATER_TRUST
        trust = (self.glimpses - (self.sight.grazing + none)) / (full - none)
        return self.glimpses * trust.clip(0, 1) * fresh

    @cached_property
    def _observable(self) -> np.ndarray:
        return self.glimpses.max(axis=0, initial=0.0) > min(self.sight.grazing + OBSERVABLE, 0.97)

    @cached_property
    def principal(self) -> tuple[np.ndarray, np.ndarray]:
        """The principal variances (m²) over the observable surface, and their directions."""
        return self.track.posterior.principal(self.track.posterior.gram(self.unseen))

    @property
    def variances(self) -> np.ndarray:
        """The principal variances, largest first."""
        return self.principal[0]

    @cached_property
    def added(self) -> np.ndarray:
        """The term (poses, k, k) that each pose would add to Psi, in the first k directions."""
        posterior, axes = self.track.posterior, self.principal[1]
        return added_information(posterior, self.pending, self.shares, axes)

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
    def identity(self) -> np.ndarray:
        """How much of what tells the rivals apart each pose would show, from 0 to 1."""
        return identity_gains(self.track, self.poses, self.others, self.sight)

    @property
    def has_unseen_side(self) -> bool:
        """Whether some pose would show enough new surface to be worth a view."""
        return bool(self.coverage.max(initial=0.0) > WORTH_A_VIEW)

    def has_more_to_show(self, needs_shape: bool) -> bool:
        """Return whether any pose could help the stop rule."""
        if needs_shape and len(self.unseen):
            return True
        if not len(self.poses):
            return False
        return self.has_unseen_side or self.identity.max() > WORTH_A_VIEW


def predict(tracks: Sequence[Track], poses: np.ndarray, sight: Sight) -> list[Prediction]:
    """Return each track's outlook.

    Surface that an earlier view looked at is done with, even if nothing came back: where the
    estimate is wrong, it would otherwise keep promising points that never come.
    """
    bodies = [track.expected for track in tracks]
    pending = []
    for track in tracks:
        looked = sight.visibility(np.array(track.looks), [track.expected], bodies).any(axis=0)
        pending.append(track.expected[np.flatnonzero(~looked)])
    ends = np.cumsum([len(patches) for patches in pending])
    glimpses = np.split(sight.visibility(poses, pending, bodies, FRINGE), ends[:-1], axis=1)
    predictions = []
    for track, patches, own in zip(tracks, pending, glimpses, strict=True):
        others = [body for body in bodies if body is not track.expected]
        predictions.append(Prediction(track, poses, patches, own, others, sight))
    return predictions
