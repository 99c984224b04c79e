"""The active sensing loop: a frame goes in; what is known, and where to look next, comes out."""

from __future__ import annotations

import itertools
import time

import numpy as np

from ipoly_ros.geometry.sensor import SAME_VIEW
from ipoly_ros.geometry.view import Frame
from ipoly_ros.geometry.viewpoint import require_viewpoint
from ipoly_ros.loop_settings import Settings
from ipoly_ros.perception.extract import extract_views
from ipoly_ros.perception.obstacles import IsRobot, ObstacleMap
from ipoly_ros.planning.camera.candidates import Reachable
from ipoly_ros.planning.camera.planner import CameraPlanner
from ipoly_ros.planning.notices import Notices
from ipoly_ros.planning.planner import Planner
from ipoly_ros.planning.probe.planner import ProbePlanner
from ipoly_ros.planning.status import Status
from ipoly_ros.planning.stop import overall
from ipoly_ros.recognition.models.library import Library
from ipoly_ros.tracking.association import Matches
from ipoly_ros.tracking.history import ViewHistory
from ipoly_ros.tracking.mount import correct_for_mount
from ipoly_ros.tracking.track import Reason, Track
from ipoly_ros.tracking.tracker import Tracker

__all__ = ["Loop", "Settings", "Status", "Track"]


class Loop:
    """Follows every object in sight, and plans for all of them together.

    Args:
        library: The objects that can be recognised.
        settings: Of every stage.
        reachable: Given poses (n, 4, 4), says which the sensor can reach.
        is_robot: Given points (n, 3), says which are on the robot, and so are no obstacles.

    Attributes:
        status: What the last call returned. It is the same object for as long as nothing changes.
        obstacles: All that has been measured above the support.
        has_data: Whether the last frame held any measurement.
        seconds: The wall time of the last update.
    """

    status: Status
    obstacles: ObstacleMap
    _tracker: Tracker
    _camera: CameraPlanner
    _notices: Notices
    has_data: bool

    def __init__(
        self,
        library: Library,
        settings: Settings | None = None,
        reachable: Reachable | None = None,
        is_robot: IsRobot | None = None,
    ) -> None:
        self.library, self.settings = library, settings or Settings()
        self.reachable, self.is_robot = reachable, is_robot
        self.seconds, self._ids = 0.0, itertools.count(1)
        self.reset()

    def update(self, frame: Frame) -> Status:
        """Take in one frame. An unusable one raises InputError, and changes nothing."""
        start = time.perf_counter()
        if self._touch(frame) if self._probe else self._look(frame):
            self._plan()
        self.seconds = time.perf_counter() - start
        return self.status

    def _look(self, frame: Frame) -> bool:
        """Observe, associate, and update each object's belief and Psi. Say if anything changed."""
        require_viewpoint(frame, self._tracker.sensor.max_range)
        matches = self._observe(frame)
        had_data, self.has_data = self.has_data, matches.image.has_data
        if had_data and not self.has_data:  # One blank frame is a dropout, and says nothing.
            return False
        changes = self._tracker.update(matches)
        self.obstacles.update(frame, self.support)
        self._notices.review(self._tracks, changes.restarted, self._tracker.sensor)
        if self.status.done and changes.is_rearranged:
            self._history = ViewHistory()
            self._camera.reopen(self._tracks)
        if not self._tracks:
            return self._report_empty()
        is_new_view = self._history.visit(matches.image.pose, self._tracker.sensor.distance)
        is_blocked = not self._camera.is_clear(self.status.candidates[:1], self._tracks).all()
        return is_new_view or changes.is_updated or changes.is_rearranged or is_blocked

    def _touch(self, frame: Frame) -> bool:
        """Update the one object's belief and Psi by a contact. Say if anything changed."""
        assert self._probe is not None
        return not self.status.done and self._probe.take(frame, self._history)

    def _plan(self) -> None:
        """Apply the stop rule to each object, and rank the poses that could come next."""
        poses, gains = self._planner.plan(self._tracks, self._history)
        mount = correct_for_mount(self._tracks, self.settings.recognition.pose_error)
        self._tracker.rank()
        best_first, history = np.argsort(-gains, kind="stable"), self._history
        self.status = Status(
            tracks=tuple(self._tracks),
            reason=overall(track.reason for track in self._tracks),
            candidates=poses[best_first],
            gains=gains[best_first],
            views=history.views,
            travel=history.travel,
            path=np.array(history.path),
            mount=mount,
            warnings=self._notices.take(),
            obstacle_map=self.obstacles,
        )

    def reject_view(self) -> Status:
        """Give up `next_view` for the rest of the run, and plan again."""
        if self.status.next_view is not None:
            self._planner.reject(self.status.next_view)
            self._plan()
        return self.status

    def give_up_views(self) -> Status:
        """Take the camera as fixed until the next reset, which ends the run with what is known."""
        self._camera.is_fixed = True
        if self._probe is None and self.status.next_view is not None:
            self._plan()
        return self.status

    def reset(self) -> None:
        """Forget everything, and begin a new run."""
        settings, confidence = self.settings, self.settings.recognition.confidence
        self._history, self._notices, self.has_data = ViewHistory(), Notices(), True
        self.obstacles = ObstacleMap(settings.perception, self.is_robot)
        self.status = Status(obstacle_map=self.obstacles)
        self._tracker = Tracker(
            settings.track_maker(self.library), settings.sensor_model(), self._ids
        )
        rules = settings.planning, settings.stop, confidence, self._tracker
        self._camera = CameraPlanner(*rules, self.obstacles, self.reachable)
        self._probe: ProbePlanner | None = None
        if settings.planning.sensor == "probe":
            self._probe = ProbePlanner(*rules, settings.perception, self.reachable)
        self._planner: Planner = self._probe or self._camera
        self._searched_from: np.ndarray | None = None

    @property
    def support(self) -> np.ndarray | None:
        """The plane (a, b, c, d) that the objects stand on, once one has been seen."""
        return self._tracker.support

    @property
    def _tracks(self) -> list[Track]:
        return self._tracker.tracks

    def _observe(self, frame: Frame) -> Matches:
        """Find the objects, and their tracks. A scene that is as it was needs no new search."""
        known = [t.belief.result.candidates[0] for t in self._tracks if t.belief.result.label]
        perception, sensor = self.settings.perception, self._tracker.sensor
        here, last = frame.T_world_sensor, self._searched_from
        is_familiar = last is not None and sensor.parallax(here[None], last[None]) < SAME_VIEW
        for search in (False, True) if is_familiar and self._tracks else (True,):
            views = extract_views(frame, perception, self.library, self.support, known, search)
            matches = self._tracker.associate(views, frame)
            if not search:
                matches.background.clear()
            if not (has_news := matches.has_news):
                break
        if search:  # While things keep moving, the first pass would only be wasted.
            self._searched_from = None if has_news and self._tracks else here
        if len(views) >= perception.max_objects:
            line = f"a frame shows {len(views)} objects or more: raise perception.max_objects"
            self._notices.add("max_objects", f"{line}, or the rest go unreported")
        return matches

    def _report_empty(self) -> bool:
        """A frame with no object is an answer, unless it holds no measurement at all."""
        reason: Reason | None = "nothing there" if self.has_data else None
        if self.status.tracks or self.status.reason != reason:
            self.status = Status(reason=reason, obstacle_map=self.obstacles)
            self._history = ViewHistory()
        return False
