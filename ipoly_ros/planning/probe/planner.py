"""The stop rule and the next step, for a touch probe or single beam."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ipoly_ros.errors import InputError
from ipoly_ros.estimation.posterior.contacts import ContactPosterior
from ipoly_ros.estimation.posterior.patches import NO_PATCHES, Patches
from ipoly_ros.geometry.camera import DepthImage
from ipoly_ros.geometry.poses import transform_points
from ipoly_ros.geometry.sensor import distances_between
from ipoly_ros.geometry.view import Frame, valid_points
from ipoly_ros.perception.settings import PerceptionSettings
from ipoly_ros.planning.camera.candidates import Reachable
from ipoly_ros.planning.probe.lines import Lines
from ipoly_ros.planning.probe.route import Route
from ipoly_ros.planning.probe.steps import Search, line_gains
from ipoly_ros.planning.settings import PlanningSettings, StopSettings
from ipoly_ros.planning.stop import shape_is_known, verdict
from ipoly_ros.recognition.result import Result
from ipoly_ros.recognition.touch import FEWEST_CONTACTS, TouchBelief, Touches
from ipoly_ros.tracking.history import ViewHistory
from ipoly_ros.tracking.track import SAMPLES, Reason, Track, model_patches
from ipoly_ros.tracking.tracker import Tracker

MOST_POINTS = 64
"""A probe's frame may hold this many readings of one contact."""
REVISIT = 0.1
"""How much each earlier measurement within a step of a line lowers its gain."""
WAY_POINTS = 16
MOST_RIVALS = 4
BASELINES = ("farthest", "random")


class ProbePlanner:
    """Steps over one object's surface until the stop rule holds.

    The steps follow the estimated polynomial or, while one fits the contacts, a model.
    """

    track: Track

    def __init__(
        self,
        planning: PlanningSettings,
        stop: StopSettings,
        confidence: float,
        tracker: Tracker,
        perception: PerceptionSettings,
        reachable: Reachable | None,
    ) -> None:
        self.planning, self.confidence, self._tracker = planning, confidence, tracker
        self.stop = stop.in_force()
        floor = perception.table_height if perception.support == "level" else -np.inf
        self.lines, probe = Lines(planning, floor, reachable), planning.probe
        self.posterior = ContactPosterior(probe.degree, probe.radius, probe.noise)
        self._search = Search(probe)
        self._route: Route | None = None
        self._touches = Touches(NO_PATCHES, np.empty((0, WAY_POINTS, 3)), probe.noise)
        self._tests = self.stop.rule in ("both", "confidence")
        self._rng = np.random.default_rng(planning.seed)

    def take(self, frame: Frame, history: ViewHistory) -> bool:
        """Take in one measurement, and return whether it was new. A miss rules its line out."""
        pose, contact = frame.T_world_sensor, self._contact(frame)
        started = len(self.posterior.patches) > 0
        if (contact is None and not started) or not history.visit(pose, self.planning.probe.step):
            return False
        if not started:
            self.track = self._tracker.begin()
            self.track.posterior = self.posterior  # type: ignore[assignment]
            self.track.belief = self._belief = TouchBelief(self.track.library)
        self.track.looks.append(pose)
        self._take_in(pose, contact)
        if self._tests:
            self._belief.update(self._touches)
        return True

    def reject(self, pose: np.ndarray) -> None:
        """Never offer this line again, nor any within half a step of it."""
        self.lines.refuse(pose)

    def plan(self, tracks: Sequence[Track], history: ViewHistory) -> tuple[np.ndarray, np.ndarray]:
        """Apply the stop rule, and rank the next steps. No run ends without a fresh search."""
        poses, gains = self._decide(history)
        if self.track.reason and self._belief.searched < len(self._touches.contacts):
            self._belief.search(self._touches)
            poses, gains = self._decide(history)
        if self.track.reason:
            self._belief.result = self._result()
            return poses[:0], gains[:0]
        return poses, gains

    def _take_in(self, pose: np.ndarray, contact: np.ndarray | None) -> None:
        probe, start, line = self.planning.probe, pose[:3, 3], self.lines.take(pose)
        end = line.points[0] - probe.radius / 2 * line.normals[0] if contact is None else contact
        depth, ways = float(np.linalg.norm(end - start)), self._touches.ways
        if contact is None:
            self.lines.refuse(pose)
            self.posterior.add_miss(line.points[0], line.normals[0], probe.step / 3)
        else:
            self.posterior.add(contact, (start - contact) / depth)
        if self._route is not None and self._route.must_meet(line):
            free = min(depth - 5 * probe.noise - probe.step / 6, probe.approach)
            way = np.linspace(start, start + max(free, 0.0) * pose[:3, 2], WAY_POINTS)
            ways = np.concatenate([ways, way[None]])
        self._search.note(start, end)
        self._touches = Touches(self.posterior.patches, ways, probe.noise)

    def _contact(self, frame: Frame) -> np.ndarray | None:
        """Return the measured point in the fixed frame, unless it is a miss or the table."""
        data = frame.data
        points = data.points() if isinstance(data, DepthImage) else valid_points(data)
        if len(points) > MOST_POINTS:
            raise InputError(f"a probe gives one point, not {len(points)}; set planning.sensor")
        if not len(points) or (frame.mask is not None and not np.any(frame.mask)):
            return None
        contact = transform_points(frame.T_world_sensor, np.median(points, axis=0))
        return contact if contact[2] > self.lines.floor + 3 * self.planning.probe.noise else None

    def _decide(self, history: ViewHistory) -> tuple[np.ndarray, np.ndarray]:
        """Set the track's variance and reason, and return the next poses and their gains."""
        route = self._follow_model()
        observable, goals = self._guess() if route is None else self._model(route)
        variances = self.posterior.principal(self.posterior.gram(observable))[0]
        is_known = shape_is_known(variances, self.planning.probe.radius, self.stop)
        poses, gains = self._next_steps(goals, is_known, history)
        is_open = len(goals) > 0 or len(self.posterior.patches) < 2 * FEWEST_CONTACTS
        self.track.variance = float(variances[0])
        if is_known and not (is_open and self._tests):
            self.track.reason = self._ending()
        elif not len(poses):
            self.track.reason = "nothing left to see"
        else:
            spent = history.views >= self.planning.probe.max_contacts
            self.track.reason = "out of budget" if spent else None
        return poses, gains

    def _guess(self) -> tuple[Patches, Patches]:
        """Return the observable surface, and what is untested of it, by the polynomial."""
        contacts, guess = self.posterior.patches, self.posterior.closed_surface(SAMPLES)
        self.track.expected = guess + contacts[-1:]
        guess, wanted = self._search.untried(guess[self.lines.permitted(guess)])
        return guess + contacts.coarsened(self.planning.probe.step), guess[wanted]

    def _model(self, route: Route) -> tuple[Patches, Patches]:
        """Return the same, by the model that fits."""
        self.track.expected = model_patches(route.fit.model, SAMPLES).transformed(route.fit.pose)
        return route.places[:SAMPLES] + self.posterior.patches[-1:], route.places[route.goals]

    def _follow_model(self) -> Route | None:
        """Return the route over the model that fits best, if the rule asks for a test of it."""
        best = self._belief.best
        if best is None or not self._tests:
            self._route = None
            return None
        if self._route is None or not self._route.leads_over(best):
            self._route = Route(best, self.planning.probe, self.lines)
        others = zip(self._belief.fits[1:], self._belief.chances[1:], strict=True)
        rivals = [fit for fit, chance in others if chance > max(1 - self.confidence, 1e-3) / 10]
        self._route.update(best, rivals[:MOST_RIVALS], self.lines)
        return self._route

    def _result(self) -> Result:
        is_tested = self._route is not None and self._route.is_tested
        return self._belief.conclude(is_tested, self.confidence)

    def _ending(self) -> Reason:
        """Return the reason of a run that has done all that the rule asks."""
        if not self._tests or not len(self.track.library):
            return "sure"
        reason = verdict(self._result(), self.stop, self.confidence)
        return reason or "nothing left to see"

    def _next_steps(
        self, goals: Patches, is_known: bool, history: ViewHistory
    ) -> tuple[np.ndarray, np.ndarray]:
        """The paper's criteria are local, and head for what is untested only after their work."""
        planner = self.planning.planner
        heads = planner in ("auto", "identity") or (is_known and planner not in BASELINES)
        if heads and len(goals) and self._route is not None:
            lines, gains = self._route.next_steps(self.lines.tried[-1:])
            poses, usable = self.lines.poses(lines)
            if len(poses):
                return poses, gains[usable]
        poses = self.lines.local_poses(self.posterior)
        if not len(poses):
            return poses, np.empty(0)
        lines = self.lines.of(poses)
        gains = self._gains(poses, lines, np.array(history.path))
        if heads and len(goals):
            headway = self._search.headway(self.posterior, goals, lines)
            gains = gains / max(gains.max(), 1e-12) + headway
        return poses, gains

    def _gains(self, poses: np.ndarray, lines: Patches, path: np.ndarray) -> np.ndarray:
        if self.planning.planner == "random":
            return self._rng.random(len(lines))
        if self.planning.planner == "farthest":
            return self.posterior.patches.gaps(lines.points)
        # Where the estimate is wrong it keeps promising, so lines already tried count for less.
        tried = distances_between(poses, path) < lines.spacing
        gains = line_gains(self.posterior, lines, self.planning.planner)
        return gains / (1 + REVISIT * tried.sum(axis=1))
