"""Taking the error of the camera's mount out of the results of a run."""

from __future__ import annotations

from collections.abc import Sequence

from ipoly_ros.recognition.belief import Belief
from ipoly_ros.recognition.hand_eye import Mount, estimate_mount
from ipoly_ros.recognition.hand_eye_targets import Target
from ipoly_ros.tracking.track import Track


def correct_for_mount(tracks: Sequence[Track], pose_error: float) -> Mount | None:
    """Give each named track its corrected result, and return the mount's error.

    That takes one recognised object seen from two places. Beliefs stay as the stated poses have
    them, so a poor estimate never feeds back.
    """
    for track in tracks:
        track.corrected = None
    if not (pose_error and any(track.is_fused and track.is_recognised for track in tracks)):
        return None
    targets = {}
    for track in tracks:
        if isinstance(belief := track.belief, Belief) and (label := belief.result.label):
            pose = belief.result.candidates[0].pose
            if fits := belief.sightings:
                targets[track] = Target(track.library[label], pose, fits, track.is_recognised)
    if not any(target.sure and len(target.fits) > 1 for target in targets.values()):
        return None
    mount, corrections = estimate_mount(list(targets.values()), pose_error)
    for track, correction in zip(targets, corrections, strict=True):
        track.corrected = correction.applied_to(track.belief.result)
    return mount
