"""Whether two things are one object, where no view lies closely on a track to say so."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ipoly_ros.estimation.samples import thinned
from ipoly_ros.geometry.poses import transform_points
from ipoly_ros.geometry.view import View
from ipoly_ros.tracking.association import MOST, SAMPLE, gap_table, spheres, tolerance
from ipoly_ros.tracking.motion import ESTABLISHED, slack
from ipoly_ros.tracking.track import Sighting, Track

MODEL_SLACK, GUESS_SLACK = 0.25, 1.2
"""How far a posed model, and a guessed far side, may be from the truth, in the object's radii."""
NAMED = 0.9
"""An object with this probability is known well enough to be told from its neighbour."""


def loose_costs(strays: Sequence[Sighting], tracks: Sequence[Track]) -> np.ndarray:
    """Return how far views are from tracks, with 1 for as far as a view of another side may be."""
    allowed = [
        slack(track, strays[0].image)[1]
        + (MODEL_SLACK if track.is_recognised else GUESS_SLACK) * track.posterior.ellipsoid.scale
        for track in tracks
    ]
    return np.asarray(np.median(gap_table(strays, tracks), axis=2) / allowed)


def may_be_one(track: Track, new: Track) -> bool:
    """Return whether a track begun by a stray view may show the same object as an older one.

    Two posed copies of a model are one if they are nearer than it is thick. Otherwise a model
    that the view surely shows must hold what the older track has seen.
    """
    old, found = track.belief.result, new.belief.result
    if found.label is not None and found.label == old.label:
        model = track.library[found.label]
        first, second = (transform_points(r.candidates[0].pose, model.centre) for r in (old, found))
        if np.linalg.norm(first - second) < np.ptp(model.mesh.vertices, axis=0).min():
            return True
    elif not new.is_recognised:
        return not track.is_recognised or found.label is None
    return bool(np.median(new.gaps(thinned(track.points, SAMPLE))) < slack(track, new.key.image)[1])


def held_several(track: Track, begun: Sequence[Track]) -> bool:
    """Return whether a doubtful track holds surface that a newly named object explains."""
    points = thinned(track.points, SAMPLE)
    sure = (new for new in begun if new.result.probability > NAMED and not track.is_recognised)
    return any(np.mean(new.gaps(points) < new.noise) > 1 - MOST for new in sure)


def continues(sighting: Sighting, track: Track) -> bool:
    """Return whether a view and all of a track's overflow the field of view.

    Such views show too little to tell where an object ends, so they are taken as of one object.
    """
    sensor = sighting.image.sensor

    def overflows(view: View) -> bool:
        rays = thinned(view.points, 256)
        cosines = rays @ sensor.T_sensor_optical[:3, 2] / np.linalg.norm(rays, axis=1)
        return bool(cosines.min() < math.cos(sensor.half_angle))

    return all(map(overflows, (sighting.view, *track.views)))


def parts_of_others(tracks: Sequence[Track], suspects: Sequence[Track]) -> set[Track]:
    """Return the suspects that lie on a larger track, as pieces once taken for objects do."""
    centres, radii = spheres(tracks)
    parts = set()
    for track in suspects:
        points, size = thinned(track.points, SAMPLE), (track.posterior.area, -track.id)
        near = np.linalg.norm(centres - track.posterior.ellipsoid.centre, axis=1) < radii
        for other in (tracks[n] for n in np.flatnonzero(near).tolist()):
            may_hold = other.is_recognised or track.shown < ESTABLISHED
            if may_hold and (other.posterior.area, -other.id) > size:
                gap = np.sort(other.gaps(points))[int(MOST * len(points))]
                if gap < tolerance(other, track.key.image) / 2:
                    parts.add(track)
    return parts
