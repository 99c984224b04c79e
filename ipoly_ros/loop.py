"""The active sensing loop: a frame goes in; what is known, and where to look next, comes out."""

from __future__ import annotations

import itertools
import time
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from ipoly_ros.errors import InputError
from ipoly_ros.estimation.posterior.views import PosteriorSettings
from ipoly_ros.geometry.view import Frame, View
from ipoly_ros.perception.extract import PerceptionSettings, extract_views
from ipoly_ros.planning.camera.candidates import (
    REPEAT_ANGLE,
    REPEAT_DISTANCE,
    Reachable,
    allowed,
    candidate_poses,
    close_poses,
    distances_between,
    is_too_close,
    within_reach,
)
from ipoly_ros.planning.camera.planners import score
from ipoly_ros.planning.camera.prediction import Prediction, predict
from ipoly_ros.planning.probe.lines import Lines
from ipoly_ros.planning.probe.run import ProbeRun
from ipoly_ros.planning.settings import PlanningSettings, StopSettings
from ipoly_ros.planning.status import Status, ViewHistory
from ipoly_ros.planning.stop import Reason, shape_is_known, verdict
from ipoly_ros.planning.visibility import Sight, optical_pose
from ipoly_ros.recognition.belief import RecognitionSettings
from ipoly_ros.recognition.methods.registry import METHODS, make_belief
from ipoly_ros.recognition.models.library import Library
from ipoly_ros.settings import SettingsGroup, setting
from ipoly_ros.tracking.association import (
    assign,
    continues,
    has_changed,
    is_gone,
    is_part_of,
    joined,
)
from ipoly_ros.tracking.track import Track

__all__ = ["Loop", "Settings", "Status", "Track"]

DISAGREEMENT = 0.5
"""Views earn a warning if they disagree by this share of the stated pose error.

Only a part of a hand-eye error shows as disagreement; the rest moves all views alike.
"""


@dataclass(frozen=True)
class Settings(SettingsGroup):
    """Every setting of the loop, in groups."""

    method: str = setting("cascade", "The recognition method.", choices=tuple(METHODS))
    recognition: RecognitionSettings = field(default_factory=RecognitionSettings)
    perception: PerceptionSettings = field(default_factory=PerceptionSettings)
    posterior: PosteriorSettings = field(default_factory=PosteriorSettings)
    planning: PlanningSettings = field(default_factory=PlanningSettings)
    stop: StopSettings = field(default_factory=StopSettings)


class Loop:
    """Follows every object in sight, and plans for all of them together.

    Args:
        library: The objects that can be recognised.
        settings: Of every stage.
        reachable: Given poses (n, 4, 4), says which the sensor can reach.

    Attributes:
        status: What the last call returned.
        support: The plane (a, b, c, d) that the objects stand on, once one has been seen.
        seconds: The wall time of the last update.
    """

    def __init__(
        self, library: Library, settings: Settings | None = None, reachable: Reachable | None = None
    ) -> None:
        self.library, self.settings, self.reachable = library, settings or Settings(), reachable
        self.seconds = 0.0
        self._ids = itertools.count(1)
        self.reset()

    def reset(self) -> None:
        """Forget everything, and begin a new run."""
        self.status = Status()
        self.support: np.ndarray | None = None
        self._tracks: list[Track] = []
        self._history = ViewHistory()
        self._may_come_close = not self.settings.planning.standoff
        self._rng = np.random.default_rng(self.settings.planning.seed)
        self._probe: ProbeRun | None = None
        if self.settings.planning.sensor == "probe":
            self._probe = self._probe_run()

    def update(self, frame: Frame) -> Status:
        """Take in one frame. An unusable one raises InputError, and changes nothing."""
        start = time.perf_counter()
        self.status = self._probe.update(frame) if self._probe else self._look(frame)
        self.seconds = time.perf_counter() - start
        return self.status

    def reject_view(self) -> Status:
        """Give up `next_view` for the rest of the run, and plan again."""
        if self._probe is not None:
            self.status = self._probe.reject_view()
        elif self.status.next_view is not None:
            self._history.rejected.append(self.status.next_view)
            self._plan()
        return self.status

    def _look(self, frame: Frame) -> Status:
        views = self._views_of(frame)
        pose, sight = optical_pose(frame, views), Sight.of(frame, self.settings.planning)
        changed = self._follow(views, frame, pose, sight)
        if not self._tracks:
            if changed:
                self.reset()
            return self.status
        self.support = next((v.support for v in views if v.support is not None), self.support)
        if self.status.done and any(not track.looks for track in self._tracks):
            self._history = ViewHistory()
        if self._record(pose) or changed:
            self._sight = sight
            if self._may_come_close and self._tracks[0].result.label:
                self._may_come_close = not is_too_close(pose, self._tracks[0].expected, views)
            self._plan()
        return self.status

    def _views_of(self, frame: Frame) -> list[View]:
        """Segment a frame, with the help of what is known. A repeat needs no new search."""
        known = [track.result.candidates[0] for track in self._tracks if track.result.label]
        search = not self._history.repeats(frame.T_world_sensor, REPEAT_DISTANCE, np.pi)
        perception = self.settings.perception
        return extract_views(frame, perception, self.library, self.support, known, search)

    def _new_track(self) -> Track:
        settings = self.settings
        new_belief = partial(make_belief, settings.method, self.library, settings.recognition)
        return Track(self.library, new_belief, settings.posterior)

    def _probe_run(self) -> ProbeRun:
        settings = self.settings
        track = self._new_track()
        track.id = next(self._ids)
        level = settings.perception.support == "level"
        floor = settings.perception.table_height if level else -np.inf
        lines = Lines(settings.planning, floor, self.reachable)
        return ProbeRun(
            track, settings.planning, settings.stop, settings.recognition.confidence, lines
        )

    def _follow(self, views: list[View], frame: Frame, pose: np.ndarray, sight: Sight) -> bool:
        """Bring the tracks up to date with a frame's views, and return whether any changed."""
        owned, strays, afresh = self._share_out(views, frame, pose, sight)
        missed = [track for track in self._tracks if track not in owned]
        gone = [track for track in missed if is_gone(track, frame)]
        if len(strays) == len(gone) == 1:
            afresh.add(gone[0])
            owned[gone.pop()] = strays.pop()
        elif len(strays) == len(missed) == 1 and continues(strays[0], missed[0], pose, sight):
            owned[missed[0]] = strays.pop()
        changes = [
            _offer(track, view, pose, sight, track in afresh) for track, view in owned.items()
        ]
        tracks = [track for track in self._tracks if track not in gone]
        for view in strays[: self.settings.perception.max_objects - len(tracks)]:
            if _offer(track := self._new_track(), view, pose, sight):
                track.id = next(self._ids)
                tracks.append(track)
        if any(changes) or tracks != self._tracks:
            whole = [t for t in tracks if not any(is_part_of(t, other) for other in tracks)]
            self._tracks = sorted(whole, key=lambda track: track.id)
            return True
        return False

    def _share_out(
        self, views: list[View], frame: Frame, pose: np.ndarray, sight: Sight
    ) -> tuple[dict[Track, View], list[View], set[Track]]:
        """Return each track's view, the views of no track, and the tracks that must start again.

        An unknown object that falls into pieces, one of them recognisable, was several objects.
        """
        assigned, strays = assign(views, self._tracks)
        owned, afresh = {}, set()
        repeat = self._history.repeats(pose, REPEAT_DISTANCE, REPEAT_ANGLE)
        for track, pieces in assigned.items():
            doubtful = len(pieces) > 1 and track.result.state == "unknown" and not repeat
            several = doubtful and any(self._is_recognisable(p, pose, sight) for p in pieces)
            owned[track] = pieces[0] if several else joined(pieces)
            strays += pieces[1:] if several else []
            if several or has_changed(track, owned[track], frame):
                afresh.add(track)
        return owned, strays, afresh

    def _is_recognisable(self, view: View, pose: np.ndarray, sight: Sight) -> bool:
        track = self._new_track()
        return _offer(track, view, pose, sight) and track.result.state == "recognized"

    def _record(self, pose: np.ndarray) -> bool:
        """Note where the sensor is, and return whether that makes a new view."""
        is_new = not self._history.repeats(pose, REPEAT_DISTANCE, REPEAT_ANGLE)
        if is_new:
            self._history.visit(pose)
        for track in self._tracks:
            if is_new or not track.looks:
                track.looks.append(pose)
        return is_new

    def _plan(self) -> None:
        """Apply the stop rule to each object, and rank the views for those that are open."""
        planning, path = self.settings.planning, np.array(self._history.path)
        poses = self._candidates(path)
        predictions = predict(self._tracks, poses, self._sight)
        for prediction in predictions:
            prediction.track.variance = float(prediction.variances[0])
            prediction.track.reason = self._reason(prediction)
        wanting = [prediction for prediction in predictions if prediction.track.reason is None]
        gains, near = np.empty(0), np.empty(0, int)
        if wanting:
            gains = score(wanting, path, planning, self.settings.stop, self._rng)
            steps = distances_between(poses, path[-1:])[:, 0]
            near = np.flatnonzero(steps <= max(planning.max_step, steps.min()))
        self.status = self._history.status(self._tracks, poses[near], gains[near], self._warnings())

    def _candidates(self, path: np.ndarray) -> np.ndarray:
        """Return where the sensor may go. It comes close only to a shape that is no guess."""
        planning, surfaces = self.settings.planning, [track.expected for track in self._tracks]
        poses = candidate_poses(surfaces, path[-1], self.support, self._sight)
        outline = self._tracks[0].outline() if len(surfaces) == 1 else None
        if outline is not None and self._may_come_close:
            poses = np.concatenate([poses, close_poses(poses, outline, self._sight)])
        poses = poses[allowed(poses, [*self._history.rejected, *path], planning)]
        return within_reach(poses, self.reachable)[0]

    def _reason(self, prediction: Prediction) -> Reason | None:
        stop, confidence = self.settings.stop, self.settings.recognition.confidence
        reason = verdict(prediction.track.belief.result, prediction.variances, stop, confidence)
        if reason and not (reason == "unknown" and self._goes_round(prediction)):
            return reason
        if not prediction.has_more_to_show(not shape_is_known(prediction.variances, stop)):
            return "nothing left to see"
        return "out of budget" if self._history.views >= stop.max_views else None

    def _goes_round(self, prediction: Prediction) -> bool:
        """A lone stranger may be saved, and is then known only from the sides that were seen."""
        stop = self.settings.stop
        may_go_on = stop.rule == "both" and self._history.views < stop.max_views
        return may_go_on and len(self._tracks) == 1 and prediction.has_unseen_side

    def _warnings(self) -> list[str]:
        lines, limit = [], DISAGREEMENT * max(self.settings.recognition.pose_error, 0.001)
        for track in self._tracks:
            apart = track.belief.disagreement if track.result.state == "recognized" else 0.0
            if track.restarted:
                lines.append(f"object {track.id} contradicts the earlier views, so it starts again")
            elif apart > limit:
                lines.append(
                    f"views of object {track.id} disagree by {apart * 1000:.1f} mm; "
                    "check the hand-eye calibration"
                )
        return lines


def _offer(track: Track, view: View, pose: np.ndarray, sight: Sight, afresh: bool = False) -> bool:
    """Update a track, passing over a view that shows too little of its object."""
    try:
        return track.update(view, pose, sight, afresh)
    except InputError:
        return False
