"""The tracks of a scene: begun, updated, started again and withdrawn as frames come."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ipoly_ros.errors import InputError
from ipoly_ros.geometry.range_image import RangeImage
from ipoly_ros.geometry.sensor import SensorModel
from ipoly_ros.geometry.view import Frame, View
from ipoly_ros.recognition.scene.pick_order import ranked
from ipoly_ros.tracking.association import Matches, adds_nothing, assignment, associate
from ipoly_ros.tracking.merging import (
    continues,
    held_several,
    loose_costs,
    may_be_one,
    parts_of_others,
)
from ipoly_ros.tracking.motion import GONE, Motion, is_uncovered
from ipoly_ros.tracking.track import Sighting, Track

REMEMBERED = 30
"""A withdrawn track keeps its id for this many frames, in case its depth only dropped out."""


@dataclass
class Changes:
    """What one frame did to the tracks.

    Attributes:
        is_updated: Whether any result or surface changed.
        is_rearranged: Whether an object came, went or moved.
        restarted: The tracks that lost earlier views to it.
        lost: Those that have moved, and whose new view shows too little to go on with.
    """

    is_updated: bool = False
    is_rearranged: bool = False
    restarted: list[Track] = field(default_factory=list)
    lost: list[Track] = field(default_factory=list)


class Tracker:
    """Follows every object in sight.

    Attributes:
        tracks: The objects that are there, oldest first.
        sensor: With what the frames have shown of it.
        support: The plane (a, b, c, d) that the objects stand on, once one has been seen.
    """

    def __init__(
        self,
        new_track: Callable[[], Track],
        sensor: SensorModel,
        ids: Iterator[int] | None = None,
    ) -> None:
        self._new_track, self.sensor, self._ids = new_track, sensor, ids or itertools.count(1)
        self.tracks: list[Track] = []
        self.support: np.ndarray | None = None
        self._withdrawn: list[Track] = []
        self._unshown_from: dict[Track, np.ndarray] = {}

    def associate(self, views: Sequence[View], frame: Frame) -> Matches:
        """Share a frame's views out among the tracks. This changes nothing."""
        image = RangeImage(frame, self.sensor.after(frame, views))
        return associate(views, [*self.tracks, *self._withdrawn], image, self.support)

    def update(self, matches: Matches) -> Changes:
        """Give each track its view, begin tracks for the rest, and withdraw what has gone."""
        changes, before = Changes(), set(self.tracks)
        sightings = [*matches.sightings.values(), *matches.strays]
        planes = (each.view.support for each in sightings if each.view.support is not None)
        self.support = next(planes, self.support)
        split = self._join_pieces(matches)
        begun = self._adopt_strays(matches)
        for track, sighting in matches.sightings.items():
            was_several = track in split or held_several(track, begun)
            try:
                self._take(track, sighting, matches.motions[track], changes, was_several)
            except InputError:  # The view shows too little of its object.
                if was_several or matches.motions[track].is_move:
                    changes.lost.append(track)
        self._renew(matches, begun, changes)
        changes.is_rearranged |= before != set(self.tracks)
        noises = [track.belief.noise for track in self.tracks if not track.missed]
        self.sensor = replace(matches.image.sensor, noise=float(np.median(noises or [0.0])))
        for track in self.tracks:
            if track not in self._unshown_from:
                track.look_from(matches.image.pose, self.sensor)
        return changes

    def rank(self) -> None:
        """Put the tracks in pick order: up from the support, or else towards the sensor."""
        if self.tracks:
            up = -self.tracks[-1].looks[-1][:3, 2] if self.support is None else self.support[:3]
            results = ranked([track.result for track in self.tracks], self.tracks[0].library, up)
            for track, result in zip(self.tracks, results, strict=True):
                track.rank = result.rank

    def begin(self) -> Track:
        """Add an empty track, for a caller that measures its one object itself."""
        self.tracks.append(track := self._new_track())
        track.id = next(self._ids)
        return track

    def follow(self, track: Track | None, view: View, frame: Frame) -> tuple[Track, bool]:
        """Take in a view whose object the caller knows, as from a mask: a track, or None if new.

        Returns the track, and whether it lost its earlier views. An unusable view raises.
        """
        self.sensor = self.sensor.after(frame, [view])
        sighting, changes = Sighting(view, RangeImage(frame, self.sensor)), Changes()
        if track is None:
            (track := self._new_track()).update(sighting)
        else:
            self._take(track, sighting, Motion.of(track, sighting), changes)
        return track, bool(changes.restarted)

    def _take(
        self,
        track: Track,
        sighting: Sighting,
        motion: Motion,
        changes: Changes,
        afresh: bool = False,
    ) -> None:
        """Update a track. One that was seen from a single pose follows its newest frame."""
        afresh = afresh or motion.is_move
        changes.is_rearranged |= afresh
        is_lossy = track.is_fused or motion.independence == 1
        if motion.independence < 1 and not afresh:
            is_richer = is_uncovered(track, sighting)
            is_stirred = motion.is_stir and track.belief.result.label is not None
            afresh = not track.is_fused and (is_stirred or is_richer)
            if not (afresh or is_richer):
                return
        elif not afresh and adds_nothing(track, sighting):
            track.key = sighting.kept()
            return
        changes.is_updated |= track.update(sighting, afresh)
        if is_lossy and (afresh or track.belief.restarted):
            changes.restarted.append(track)
            changes.is_rearranged = True

    def _alone(self, sighting: Sighting) -> Track | None:
        """Return a track of one view, unless that shows too little."""
        try:
            (track := self._new_track()).update(sighting)
        except InputError:
            return None
        return track

    def _join_pieces(self, matches: Matches) -> set[Track]:
        """Join each doubtful track's pieces, and return the tracks that prove to be several.

        An unknown object that falls into pieces, one of them recognisable, was several objects.
        """
        split = set()
        for track, pieces in matches.pieces.items():
            every = [matches.sightings[track], *pieces]
            if track.is_recognised:
                continue
            is_new = matches.motions[track].independence == 1 or not track.is_fused
            alone = map(self._alone, every if is_new and not track.belief.result.label else ())
            if any(each is not None and each.is_recognised for each in alone):
                split.add(track)
                matches.strays += pieces
            else:
                first, points = every[0].view, np.vstack([each.view.points for each in every])
                whole = View(points, first.T_world_sensor, first.scene, first.support)
                matches.sightings[track] = Sighting(whole, matches.image)
        return split

    def _adopt_strays(self, matches: Matches) -> list[Track]:
        """Return tracks for the stray views, but for those that show another side of an old one.

        Of the background, only what is recognised is an object.
        """
        open_tracks = [t for t in self.tracks if matches.absences.get(t, (1.0,))[0] < GONE]
        strays, begun = list(matches.strays), {}
        if strays and open_tracks:
            costs, is_lone = loose_costs(strays, open_tracks), len(strays) == len(self.tracks) == 1
            if is_lone and continues(strays[0], open_tracks[0]):
                costs[:] = 0.0
            for row, column in assignment(costs):
                track, stray = open_tracks[column], strays[row]
                new = begun[stray] = None if is_lone else self._alone(stray)
                if new is None or may_be_one(track, new):
                    matches.pair(track, stray, Motion.of(track, stray))
        tracks = (begun[each] if each in begun else self._alone(each) for each in matches.strays)
        far = (self._alone(s) for s in matches.background if s.distance < self.sensor.max_range)
        return [*filter(None, tracks), *(t for t in far if t is not None and t.is_recognised)]

    def _renew(self, matches: Matches, begun: list[Track], changes: Changes) -> None:
        """Drop what the frame refutes, withdraw what it fails to show, and add the new tracks."""
        tracks, withdrawn, unshown_from, pose = [], [], {}, matches.image.pose
        for track in [*self.tracks, *self._withdrawn]:
            refuted, unshown = matches.absences.get(track, (0.0, 0.0))
            is_shown = track in matches.sightings
            track.shown += is_shown
            track.missed = 0 if is_shown else track.missed + 1
            if refuted > GONE or track in changes.lost:
                continue
            if is_shown or (track in self.tracks and refuted + unshown <= GONE):
                tracks.append(track)
            elif track in self.tracks and self._may_show_again(track, pose):
                tracks.append(track)
                unshown_from[track] = self._unshown_from.get(track, pose)
            elif track in self.tracks or track.missed < REMEMBERED:
                withdrawn.append(track)
        for track in begun:
            track.id = next(self._ids)
        tracks += begun
        if begun or changes.is_updated:
            parts = parts_of_others(tracks, [t for t in tracks if t.missed or not t.is_recognised])
            tracks = [track for track in tracks if track not in parts]
        self.tracks, self._withdrawn = sorted(tracks, key=lambda track: track.id), withdrawn
        self._unshown_from = unshown_from

    def _may_show_again(self, track: Track, pose: np.ndarray) -> bool:
        """A shiny part may give no depth from one new pose, which a run that goes on can bear."""
        from_key = self.sensor.independence(pose, track.key.image.pose)
        from_last = self.sensor.independence(pose, self._unshown_from.get(track, pose))
        return track.reason is None and from_key == 1 and from_last < 1
