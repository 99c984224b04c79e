"""Why a result is not `recognized`, in a user's words."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ipoly_ros.recognition.verification.fit import Fit
from ipoly_ros.recognition.verification.pixel_statistics import LARGEST
from ipoly_ros.recognition.verification.residual_image import (
    BESIDE,
    BLANK,
    SEEN_THROUGH,
    UNEXPLAINED,
)

_FAULTS = {
    SEEN_THROUGH: "the sensor sees through {name} where it is solid",
    UNEXPLAINED: "there is surface that {name} does not have",
    BESIDE: "something is joined to {name}, or touches it",
    BLANK: "there is no depth where {name} has a face",
}


class Doubts(NamedTuple):
    """The probabilities of a stranger, of the nearest rival, of another pose and of a loose one."""

    stranger: float
    rival_name: str
    rival: float
    other_pose: float
    loose_pose: float


def reason_for(fits: Sequence[Fit], doubts: Doubts) -> str:
    """Name the greatest doubt about the best hypothesis, whose fits these are."""
    if doubts.other_pose > doubts.loose_pose / 3:  # Rival poses are what make it loose.
        doubts = doubts._replace(other_pose=max(doubts.other_pose, doubts.loose_pose))
    greatest = max(doubts.stranger, doubts.rival, doubts.other_pose, doubts.loose_pose)
    if greatest == doubts.stranger:
        return _fault_of(max(fits, key=lambda each: each.odds))
    if greatest == doubts.rival:
        return f"it may be {doubts.rival_name}: what tells the two apart has not been seen"
    if greatest == doubts.other_pose:
        return "it may lie turned or flipped: what tells the poses apart has not been seen"
    return "the pose is loose: the faces and edges that would fix it have not been seen"


def _fault_of(fit: Fit) -> str:
    name, pixel = fit.model.name, fit.seen.pixel
    if fit.registration.scale > 4 * fit.seen.noise.total + 0.3 * pixel:
        return f"the nearest model, {name}, is {1000 * fit.residual:.2g} mm off all over"
    sides = {kind: fit.squares[kind, LARGEST] / (4 if kind == BLANK else 1) for kind in _FAULTS}
    kind = max(sides, key=sides.__getitem__)
    if sides[kind] * pixel < fit.resolution / 2:
        return f"too little is seen to tell {name} from an object that is not in the library"
    width = 1000 * fit.squares[kind, LARGEST] * pixel
    return f"{_FAULTS[kind].format(name=name)}, over {width:.2g} mm"
