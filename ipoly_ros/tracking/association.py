"""Deciding which track each view of a frame belongs to.

Each step pairs views and tracks one to one, at the least total cost, so that touching copies of
one part keep their own tracks. Tolerances come from the sensor's errors and the object's size.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.optimize import linear_sum_assignment

from ipoly_ros.estimation.samples import thinned
from ipoly_ros.geometry.range_image import RangeImage
from ipoly_ros.geometry.sensor import SAME_VIEW
from ipoly_ros.geometry.view import View
from ipoly_ros.tracking.background import scene_range
from ipoly_ros.tracking.motion import GONE, STIRRED, Motion, absence, slack
from ipoly_ros.tracking.track import Sighting, Track

SAMPLE = 48
MOST = 0.8
"""The share of a piece that must lie on an object, to be a part of it."""
TIE = 0.1
"""The weight of the distance between centres, which decides between tracks that both fit."""


@dataclass
class Matches:
    """One frame's views, shared out.

    Attributes:
        image: The frame.
        sightings: Each track's view.
        motions: How each of those differs from the track.
        pieces: Further views that lie on a track, as when something hides its middle.
        strays: The views of no track.
        background: Those among them that lie far behind the scene, and are not in `strays`.
        absences: For each track with no view, the shares that the frame refutes and fails to show.
    """

    image: RangeImage
    sightings: dict[Track, Sighting] = field(default_factory=dict)
    motions: dict[Track, Motion] = field(default_factory=dict)
    pieces: dict[Track, list[Sighting]] = field(default_factory=dict)
    strays: list[Sighting] = field(default_factory=list)
    background: list[Sighting] = field(default_factory=list)
    absences: dict[Track, tuple[float, float]] = field(default_factory=dict)

    @property
    def has_news(self) -> bool:
        """Whether something has come, gone or moved."""
        gone = any(sum(shares) > GONE for t, shares in self.absences.items() if not t.missed)
        return bool(self.strays) or gone or any(each.is_move for each in self.motions.values())

    def pair(self, track: Track, sighting: Sighting, motion: Motion) -> None:
        """Give a stray view to a track that had none."""
        self.sightings[track], self.motions[track] = sighting, motion
        self.strays.remove(sighting)
        self.absences.pop(track, None)


def associate(
    views: Sequence[View], tracks: Sequence[Track], image: RangeImage, support: np.ndarray | None
) -> Matches:
    """Pair views with the tracks that they lie on, and then with those that have moved to them."""
    sightings = [Sighting(view, image) for view in views]
    matches = Matches(image, strays=list(sightings))
    gaps = gap_table(sightings, tracks)
    tolerances = np.array([tolerance(track, image) for track in tracks])
    costs = np.median(gaps, axis=2) / tolerances
    for row, column in assignment(
        costs + TIE * (1 - costs.clip(max=1)) * _apart(sightings, tracks)
    ):
        motion = Motion.of(tracks[column], sightings[row])
        if motion.vacated < GONE:  # Otherwise this is what lay under it.
            matches.pair(tracks[column], sightings[row], motion)
    matches.absences = {t: absence(t, image, support) for t in tracks if t not in matches.sightings}
    _pair_moved(matches)
    for row, sighting in enumerate(sightings if tracks else ()):
        if sighting in matches.strays:
            apart = np.sort(gaps[row], axis=1)[:, int(MOST * SAMPLE)] / tolerances
            if apart.min() < 1 and (track := tracks[int(apart.argmin())]) in matches.sightings:
                matches.pieces.setdefault(track, []).append(sighting)
                matches.strays.remove(sighting)
    if matches.strays and image.frame.mask is None:
        limit = scene_range(image, matches.strays[0].view.support)
        matches.background = [each for each in matches.strays if each.distance > limit]
        matches.strays = [each for each in matches.strays if each.distance <= limit]
    return matches


def assignment(costs: np.ndarray) -> list[tuple[int, int]]:
    """Return the pairs of rows and columns, each costing under 1, that save the most in all."""
    rows, columns = linear_sum_assignment(np.minimum(costs, 1.0))
    return [(r, c) for r, c in zip(rows.tolist(), columns.tolist(), strict=True) if costs[r, c] < 1]


def tolerance(track: Track, image: RangeImage) -> float:
    """Return how far (m) a view of a track may lie from it: never as far as a touching copy's."""
    return track.noise + min(slack(track, image)[0], track.posterior.ellipsoid.radii[0] / 2)


def adds_nothing(track: Track, sighting: Sighting) -> bool:
    """Return whether a view is from about where the last was, and lies on what is known.

    An object that is still in doubt has every view weighed.
    """
    sensor, poses = sighting.image.sensor, (sighting.image.pose, track.weighed_from)
    if sensor.parallax(poses[0][None], poses[1][None])[0, 0] > SAME_VIEW:
        return False
    if not track.is_recognised:
        return track.belief.result.state == "unknown"
    gaps = np.sort(track.gaps(thinned(sighting.points, 4 * SAMPLE)))
    return bool(gaps[int(0.98 * len(gaps))] < track.noise)


def _pair_moved(matches: Matches) -> None:
    """Pair tracks whose surface has gone with views whose surface has come, the nearest first.

    A lone pair may be any way apart. Among several, each must have moved by less than its size.
    """
    left = [track for track, shares in matches.absences.items() if sum(shares) > STIRRED]
    strays = list(matches.strays)
    if not left or not strays:
        return
    costs = _apart(strays, left)
    is_lone = costs.size == 1 and sum(matches.absences[left[0]]) > GONE
    for row, column in [(0, 0)] if is_lone else assignment(costs):
        motion = Motion.of(left[column], strays[row])
        if is_lone and motion.independence == 1:  # Its new place may never have been in sight.
            motion = Motion(1.0, 1.0, 1.0, 1.0)
        if motion.is_move and motion.arrived > STIRRED:
            matches.pair(left[column], strays[row], motion)


def _apart(sightings: Sequence[Sighting], tracks: Sequence[Track]) -> np.ndarray:
    """Return how far (views, tracks) the centres are apart, in the track's size, up to 1."""
    centres, radii = spheres(tracks)
    offsets = np.reshape([each.centre for each in sightings], (-1, 1, 3)) - centres
    return np.asarray(np.minimum(np.linalg.norm(offsets, axis=2) / radii, 1.0))


def spheres(tracks: Sequence[Track]) -> tuple[np.ndarray, np.ndarray]:
    """Return the centre of each track, and a radius that holds all that it may be."""
    centres = np.reshape([track.posterior.ellipsoid.centre for track in tracks], (-1, 3))
    radii = [
        max(
            2.0 * track.posterior.ellipsoid.radii[2],
            track.library[label].size if (label := track.belief.result.label) else 0.0,
        )
        for track in tracks
    ]
    return centres, np.array(radii)


def gap_table(sightings: Sequence[Sighting], tracks: Sequence[Track]) -> np.ndarray:
    """Return the distances (views, tracks, SAMPLE) of each view's points from each near track."""
    gaps = np.full((len(sightings), len(tracks), SAMPLE), np.inf)
    if not gaps.size:
        return gaps
    samples = np.array([np.resize(thinned(s.points, SAMPLE), (SAMPLE, 3)) for s in sightings])
    centres, radii = spheres(tracks)
    near = np.linalg.norm(samples.mean(axis=1)[:, None] - centres, axis=2) < 1.5 * radii
    for column, track in enumerate(tracks):
        rows = np.flatnonzero(near[:, column])
        gaps[rows, column] = track.gaps(samples[rows].reshape(-1, 3)).reshape(-1, SAMPLE)
    return gaps
