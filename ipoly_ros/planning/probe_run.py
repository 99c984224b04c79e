"""A run with a touch probe or single beam."""

from __future__ import annotations

import numpy as np

from ipoly_ros.errors import InputError
from ipoly_ros.estimation.posterior_contacts import ContactPosterior
from ipoly_ros.estimation.posterior_patches import NO_PATCHES, Patches
from ipoly_ros.geometry.camera import DepthImage
from ipoly_ros.geometry.poses import look_at, transform_points
from ipoly_ros.geometry.view import Frame, valid_points
from ipoly_ros.planning.candidates import Reachable, allowed, distances_between, within_reach
from ipoly_ros.planning.probe import Search, line_gains, step_lines
from ipoly_ros.planning.probe_match import NO_CLAIM, Rivals, Touches
from ipoly_ros.planning.probe_route import Route
from ipoly_ros.planning.settings import PlanningSettings, StopSettings
from ipoly_ros.planning.status import Journey, Status
from ipoly_ros.planning.stop import Reason, shape_is_known
from ipoly_ros.planning.track import SAMPLES, Track, model_patches
from ipoly_ros.recognition.result import Result, State

MOST_POINTS = 64
"""A probe's frame may hold this many readings of one contact."""
REVISIT = 0.1
"""How much each earlier measurement within a step of a line lowers its gain."""
WAY_POINTS = 16
MOST_RIVALS = 4
BACKTRACK = 30
"""When no step is left, the probe tries again from at most this many earlier contacts."""
BASELINES = ("farthest", "random")
ENDINGS: dict[State, Reason] = {
    "recognized": "sure",
    "unknown": "unknown",
    "ambiguous": "nothing left to see",
}


class ProbeRun:
    """Steps over one object's surface until the stop rule holds.

    The steps follow the estimated polynomial or, while one fits the contacts, a model.

    Args:
        track: Receives the posterior, the reason and, at the end, the ranked objects.
        confidence: The probability that one object and pose need.
        floor: The height of a level table in the fixed frame, or -inf.
    """

    def __init__(
        self,
        track: Track,
        planning: PlanningSettings,
        stop: StopSettings,
        confidence: float,
        floor: float,
        reachable: Reachable | None,
    ) -> None:
        self.track, self.planning, self.stop = track, planning, stop
        self.confidence, self.floor, self.reachable = confidence, floor, reachable
        probe = planning.probe
        self.posterior = ContactPosterior(probe.degree, probe.radius, probe.noise)
        track.posterior = self.posterior  # type: ignore[assignment]
        track.belief.result = NO_CLAIM
        self._journey, self._status = Journey(), Status()
        self._search, self._rivals = Search(probe), Rivals(track.library)
        self._route: Route | None = None
        self._on_route = False
        self._tried, self._refused = NO_PATCHES, NO_PATCHES
        self._touches = Touches(NO_PATCHES, np.empty((0, WAY_POINTS, 3)), probe.noise)
        self._tests = stop.rule in ("both", "confidence")
        self._rng = np.random.default_rng(planning.seed)

    def update(self, frame: Frame) -> Status:
        """Take in one measurement. A miss rules its line out."""
        pose, contact = frame.T_world_sensor, self._contact(frame)
        started = len(self.posterior.patches) > 0
        repeated = self._journey.repeats(pose, 0.02 * self.planning.probe.step, 0.02)
        if self._status.done or repeated or (contact is None and not started):
            return self._status
        self._journey.visit(pose)
        self._take_in(pose, contact)
        if self._tests:
            self._rivals.follow(self._touches)
        return self._plan()

    def reject_view(self) -> Status:
        """Give up the next step, and plan again."""
        if self._status.next_view is None:
            return self._status
        self._refuse(self._status.next_view)
        return self._plan()

    def _take_in(self, pose: np.ndarray, contact: np.ndarray | None) -> None:
        probe, start, line = self.planning.probe, pose[:3, 3], self._lines(pose[None])
        end = line.points[0] - probe.radius / 2 * line.normals[0] if contact is None else contact
        depth, ways = float(np.linalg.norm(end - start)), self._touches.ways
        if contact is None:
            self._refuse(pose)
            self.posterior.add_miss(line.points[0], line.normals[0], probe.step / 3)
        else:
            self.posterior.add(contact, (start - contact) / depth)
        if self._on_route:
            free = min(depth - 5 * probe.noise - probe.step / 6, probe.approach)
            way = np.linspace(start, start + max(free, 0.0) * pose[:3, 2], WAY_POINTS)
            ways = np.concatenate([ways, way[None]])
        self._search.note(start, end)
        self._tried += line
        self._touches = Touches(self.posterior.patches, ways, probe.noise)

    def _refuse(self, pose: np.ndarray) -> None:
        self._journey.rejected.append(pose)
        self._refused += self._lines(pose[None])

    def _contact(self, frame: Frame) -> np.ndarray | None:
        """Return the measured point in the fixed frame, unless it is a miss or the table."""
        data = frame.data
        points = data.points() if isinstance(data, DepthImage) else valid_points(data)
        if len(points) > MOST_POINTS:
            raise InputError(f"a probe gives one point, not {len(points)}; set planning.sensor")
        if not len(points) or (frame.mask is not None and not np.any(frame.mask)):
            return None
        contact = transform_points(frame.T_world_sensor, np.median(points, axis=0))
        return contact if contact[2] > self.floor + 3 * self.planning.probe.noise else None

    def _plan(self) -> Status:
        """Apply the stop rule, and rank the next steps. No run ends without a fresh search."""
        poses, gains = self._decide()
        if self.track.reason and self._rivals.searched < len(self._touches.contacts):
            self._rivals.search(self._touches)
            poses, gains = self._decide()
        if self.track.reason:
            self.track.belief.result, gains = self._result(), np.empty(0)
        self._status = self._journey.status([self.track], poses, gains)
        return self._status

    def _decide(self) -> tuple[np.ndarray, np.ndarray]:
        """Set the track's variance and reason, and return the next poses and their gains."""
        route, goals = self._follow_model(), NO_PATCHES
        if route is None:
            guess = self.posterior.closed_surface(SAMPLES)
            self.track.expected = guess + self.posterior.patches[-1:]
            guess, wanted = self._search.untried(guess[self._permitted(guess)])
            observable = guess + self.posterior.patches.coarsened(self.planning.probe.step)
            goals, is_open = guess[wanted], wanted.any()
        else:
            self.track.expected = model_patches(route.fit.model, SAMPLES).transformed(
                route.fit.pose
            )
            observable = route.places[:SAMPLES] + self.posterior.patches[-1:]
            is_open = route.goals.any()
        variances = self.posterior.principal(self.posterior.gram(observable))[0]
        is_known = shape_is_known(variances, self.stop)
        poses, gains = self._next_steps(route, goals, is_known)
        self.track.variance = float(variances[0])
        self.track.reason = self._reason(is_known and not (is_open and self._tests), len(poses))
        return poses, gains

    def _follow_model(self) -> Route | None:
        """Return the route over the model that fits best, if the rule asks for a test of it."""
        best = self._rivals.best
        if best is None or not self._tests:
            self._route = None
            return None
        if self._route is None or not self._route.leads_over(best):
            self._route = Route(best, self.planning.probe, self._approachable)
        others = zip(self._rivals.fits[1:], self._rivals.chances[1:], strict=True)
        rivals = [fit for fit, chance in others if chance > (1 - self.confidence) / 10]
        self._route.update(best, rivals[:MOST_RIVALS], self._tried, self._refused)
        return self._route

    def _result(self) -> Result:
        is_tested = self._route is not None and self._route.is_tested
        return self._rivals.result(is_tested, self.confidence)

    def _reason(self, is_finished: bool, steps: int) -> Reason | None:
        if is_finished and self._tests and len(self.track.library):
            return ENDINGS[self._result().state]
        if is_finished:
            return "sure"
        if not steps:
            return "nothing left to see"
        return "out of budget" if self._journey.views >= self.planning.probe.max_contacts else None

    def _next_steps(
        self, route: Route | None, goals: Patches, is_known: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """The paper's criteria are local, and head for what is untested only after their work."""
        planner = self.planning.planner
        heads = planner in ("auto", "identity") or (is_known and planner not in BASELINES)
        self._on_route = False
        if heads and route is not None and route.goals.any():
            lines, gains = route.next_steps(self._tried[-1:])
            poses, reached = within_reach(self._poses(lines), self.reachable)
            if len(poses):
                self._on_route = True
                return poses, gains[reached]
        poses = self._local_poses()
        if not len(poses):
            return poses, np.empty(0)
        lines = self._lines(poses)
        gains = self._gains(poses, lines)
        if heads and len(goals):
            headway = self._search.headway(self.posterior, goals, lines)
            gains = gains / max(gains.max(), 1e-12) + headway
        return poses, gains

    def _lines(self, poses: np.ndarray) -> Patches:
        probe, axes = self.planning.probe, poses[:, :3, 2]
        return Patches(poses[:, :3, 3] + probe.approach * axes, -axes, probe.step)

    def _approachable(self, lines: Patches) -> np.ndarray:
        permitted = self._permitted(lines)
        permitted[permitted] = within_reach(self._poses(lines[permitted]), self.reachable)[1]
        return permitted

    def _poses(self, lines: Patches) -> np.ndarray:
        starts = lines.points + self.planning.probe.approach * lines.normals
        return look_at(starts, lines.points, -self._journey.path[-1][:3, 1])

    def _permitted(self, lines: Patches) -> np.ndarray:
        """Return which lines start in the workspace, and stay above the table."""
        poses = self._poses(lines)
        lowest = np.minimum(poses[:, 2, 3], lines.points[:, 2])
        clearance = self.planning.probe.step / 4 + 2 * self.planning.probe.noise
        return allowed(poses, (), self.planning) & (lowest > self.floor + clearance)

    def _local_poses(self) -> np.ndarray:
        """Return the open steps from the latest contact that has any."""
        probe, contacts = self.planning.probe, self.posterior.patches[::-1][:BACKTRACK]
        for contact, outward in zip(contacts.points, contacts.normals, strict=True):
            lines = step_lines(self.posterior, contact, outward, probe.step)
            poses = self._poses(lines)[self._permitted(lines)]
            gaps = distances_between(
                poses, np.array([self._journey.path[-1], *self._journey.rejected])
            )
            poses, _ = within_reach(poses[gaps.min(axis=1) > probe.step / 2], self.reachable)
            if len(poses):
                break
        return poses

    def _gains(self, poses: np.ndarray, lines: Patches) -> np.ndarray:
        if self.planning.planner == "random":
            return self._rng.random(len(lines))
        if self.planning.planner == "farthest":
            return self.posterior.patches.gaps(lines.points)
        # Where the estimate is wrong it keeps promising, so lines already tried count for less.
        tried = distances_between(poses, np.array(self._journey.path)) < lines.spacing
        return line_gains(self.posterior, lines, self.planning.planner) / (
            1 + REVISIT * tried.sum(axis=1)
        )
