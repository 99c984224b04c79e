"""The stop rule and the next view, for all the objects that a camera sees."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ipoly_ros.geometry.sensor import SensorModel, distances_between
from ipoly_ros.perception.obstacles import ObstacleMap
from ipoly_ros.planning.camera.candidates import (
    Reachable,
    candidate_poses,
    in_workspace,
    is_blind_to,
    is_fresh,
    target_of,
    within_reach,
)
from ipoly_ros.planning.camera.criteria import score
from ipoly_ros.planning.camera.prediction import Prediction, predict
from ipoly_ros.planning.settings import PlanningSettings, StopSettings
from ipoly_ros.planning.stop import shape_is_known, verdict
from ipoly_ros.tracking.history import ViewHistory
from ipoly_ros.tracking.track import Reason, Track
from ipoly_ros.tracking.tracker import Tracker

NO_POSES = np.empty((0, 4, 4))
SPARE_PARTS = 2
"""Beyond the parts that are still wanted, this many more are looked at, as some will not do."""


class CameraPlanner:
    """Plans for every open track at once.

    Attributes:
        is_fixed: Whether the camera stays where it is, so that no view is offered.
    """

    def __init__(
        self,
        planning: PlanningSettings,
        stop: StopSettings,
        confidence: float,
        tracker: Tracker,
        obstacles: ObstacleMap,
        reachable: Reachable | None,
    ) -> None:
        self._planning, self._confidence, self._reachable = planning, confidence, reachable
        self._stop = stop.in_force()
        self._tracker, self._obstacles = tracker, obstacles
        self._rng = np.random.default_rng(planning.seed)
        self._rejected: list[np.ndarray] = []
        self._is_blind_nearer = False
        self.is_fixed = planning.sensor == "fixed"

    def reject(self, pose: np.ndarray) -> None:
        """Never offer this pose again in this run, nor any that shows the same."""
        self._rejected.append(pose)

    def reopen(self, tracks: Sequence[Track]) -> None:
        """Begin a run on a scene that has changed. What was settled, and has not moved, stays."""
        self._rejected.clear()
        for track in tracks:
            if track.reason not in ("sure", "unknown"):
                track.reason = None

    def plan(self, tracks: Sequence[Track], history: ViewHistory) -> tuple[np.ndarray, np.ndarray]:
        """Give a reason to each track that needs no more; return poses and gains for the rest."""
        path, wanting = np.array(history.path), list[Prediction]()
        for track in () if self._has_enough(tracks) else tracks:
            track.reason = None if track.reason == "enough parts" else track.reason
        while not wanting and (batch := self._next_batch(tracks)):
            sensor = self._sensor(tracks, path[-1])
            poses = self._candidates(batch, tracks, path, sensor)
            for prediction in predict(batch, tracks, poses, sensor):
                prediction.track.variance = float(prediction.variances[0])
                prediction.track.reason = self._reason(prediction, history.views, len(tracks))
                wanting += [prediction] * (prediction.track.reason is None)
        if not wanting or self._has_enough(tracks):
            for track in tracks:
                track.reason = track.reason or ("sure" if track.is_recognised else "enough parts")
            return NO_POSES, np.empty(0)
        gains = score(wanting, path, self._planning, self._stop, self._rng)
        steps = distances_between(poses, path[-1:])[:, 0]
        near = steps <= max(self._planning.max_step, steps.min())
        return poses[near], gains[near]

    def is_clear(self, poses: np.ndarray, tracks: Sequence[Track]) -> np.ndarray:
        """Return which poses are neither inside an obstacle nor behind one."""
        if not len(poses):
            return np.zeros(0, bool)
        objects = [np.vstack([track.points, track.expected.points]) for track in tracks]
        return self._obstacles.allows(poses, objects)

    def _has_enough(self, tracks: Sequence[Track]) -> bool:
        return 0 < self._stop.parts <= sum(track.is_recognised for track in tracks)

    def _next_batch(self, tracks: Sequence[Track]) -> list[Track]:
        """Return the open tracks; if only some parts are wanted, those nearest to being sure."""
        batch = [track for track in tracks if track.reason is None]
        if not self._stop.parts:
            return batch
        sure = [track for track in batch if track.is_recognised]
        if self._has_enough(tracks):
            return sure
        doubtful = [track for track in batch if not track.is_recognised]
        doubtful.sort(key=lambda track: -sum(h.probability for h in track.result.hypotheses[:1]))
        lacking = self._stop.parts - sum(track.is_recognised for track in tracks)
        return sure + doubtful[: lacking + SPARE_PARTS]

    def _sensor(self, tracks: Sequence[Track], here: np.ndarray) -> SensorModel:
        """Once the sensor proves blind close up, its range begins where it has measured."""
        sensor = self._tracker.sensor
        if not self.is_fixed:
            self._is_blind_nearer |= any(is_blind_to(track, here, sensor) for track in tracks)
        if not self._is_blind_nearer:
            return sensor
        return replace(sensor, min_range=max(sensor.min_range, sensor.nearest))

    def _candidates(
        self, batch: Sequence[Track], tracks: Sequence[Track], path: np.ndarray, sensor: SensorModel
    ) -> np.ndarray:
        """Return where the sensor may go: not where it has been, nor in or behind an obstacle."""
        if self.is_fixed:
            return NO_POSES
        planning, support = self._planning, self._tracker.support
        targets, bodies = list(map(target_of, batch)), [track.expected.points for track in tracks]
        poses = candidate_poses(targets, bodies, path[-1], support, sensor, planning)
        poses = poses[
            in_workspace(poses, planning) & is_fresh(poses, [*self._rejected, *path], sensor)
        ]
        return within_reach(poses[self.is_clear(poses, tracks)], self._reachable)[0]

    def _reason(self, prediction: Prediction, views: int, objects: int) -> Reason | None:
        stop, track = self._stop, prediction.track
        is_known = shape_is_known(prediction.variances, prediction.scale, stop)
        reason = verdict(track.belief.result, stop, self._confidence)
        has_budget = views < stop.max_views
        # A lone stranger may be saved, and is then known only from the sides that were seen.
        goes_round = reason == "unknown" and stop.rule == "both" and objects == 1 and has_budget
        if reason and is_known and not (goes_round and prediction.has_unseen_side):
            return reason
        is_stuck = stop.rule in ("both", "confidence") and prediction.is_stuck(self._confidence)
        if is_stuck or not prediction.has_more_to_show(not is_known):
            return reason if reason and stop.asks_what_views_can_give else "nothing left to see"
        return None if has_budget else "out of budget"
