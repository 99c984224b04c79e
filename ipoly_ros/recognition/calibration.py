"""Hand-eye calibration from posed views of enrolled parts, and of the table that they lie on."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from ipoly_ros.errors import InputError
from ipoly_ros.geometry.poses import invert, look_at, make_pose, rotation_angle
from ipoly_ros.geometry.sensor import POSE_ERROR
from ipoly_ros.geometry.twists import adjoints, to_twists
from ipoly_ros.geometry.view import View
from ipoly_ros.recognition.belief import Belief, RecognitionSettings, Sighting
from ipoly_ros.recognition.fusion import LEVER
from ipoly_ros.recognition.hand_eye import Mount, estimate_mount
from ipoly_ros.recognition.hand_eye_targets import Target
from ipoly_ros.recognition.models.library import Library
from ipoly_ros.recognition.models.model import Model
from ipoly_ros.recognition.result import Result

MOUNT_ERROR = 0.05
"""What is assumed of the mount (m, or its angle times `LEVER`): so little that the views decide."""

SAME_WAY = 2 * MOUNT_ERROR / LEVER
"""Two views through such a mount may turn a part by this much (rad)."""

OPEN = 0.005
"""A mount that is less sure than this is no calibration."""

NEW_VIEW, STILL = 0.02, 0.0003
"""How far the camera moves for a new view, and from frame to frame while it is still."""

TABLE_DEVIATIONS = np.array([1.0, 1.0, 0.001, 0.002, 0.002, 1.0])
"""Of a plane's fit: free along itself, and as true in height and tilt as a depth camera is flat."""

FEWEST_VIEWS, MOST_VIEWS = 3, 100


@dataclass(eq=False)
class Stop:
    """One place of the camera, with the parts and the support plane that it saw there."""

    pose: np.ndarray
    is_still: bool
    results: list[tuple[Result, Sighting]] = field(default_factory=list)
    support: np.ndarray | None = None


class Survey:
    """Recognises each view by itself, so that a large error of the mount hides nothing."""

    def __init__(self, library: Library, settings: RecognitionSettings) -> None:
        self.library, self.settings = library, settings
        self.stops: list[Stop] = []
        self._last: np.ndarray | None = None

    def add(self, pose: np.ndarray, views: Callable[[], Iterable[View]]) -> None:
        """Take a frame from a new place, or one that is still where the one before was not."""
        is_still, self._last = self._last is not None and _apart(self._last, pose) < STILL, pose
        near = [stop for stop in self.stops if _apart(stop.pose, pose) < NEW_VIEW]
        if near and (not is_still or any(stop.is_still for stop in near)):
            return
        stop = Stop(pose, is_still)
        for view in views():
            with suppress(InputError):
                if (belief := Belief(self.library, self.settings)).update(view).label:
                    stop.results.append((belief.result, belief.sightings[0]))
                    stop.support = view.support
        self.stops = [*(each for each in self.stops if each not in near), stop]

    def mount(self) -> Mount:
        """Return the mount's error, or raise `InputError` if the views leave it open.

        A moving camera's frames may lag its poses, so they are used only for want of others.
        """
        stops = [stop for stop in self.stops if stop.results]
        still = [stop for stop in stops if stop.is_still]
        stops = still if len(still) >= 2 * FEWEST_VIEWS else stops
        stops = stops[:: len(stops) // (MOST_VIEWS + 1) + 1]
        parts = self._parts(stops)
        if not parts:
            raise InputError(
                f"calibration needs one part recognised from {FEWEST_VIEWS} camera poses or more; "
                f"there are {len(self.stops)} poses, and {len(stops)} show an enrolled part"
            )
        targets = [*parts, *_table(stops, parts[0].T_world_model[:3, 3])]
        mount, _ = estimate_mount(targets, POSE_ERROR, np.array([MOUNT_ERROR / POSE_ERROR]))
        # A camera's bias repeats in every view, so their errors are not taken to average out.
        mount = replace(mount, covariance=mount.covariance * mount.views)
        shift, turn = mount.deviations
        if max(shift, turn * LEVER) > OPEN:
            raise InputError(
                f"its {mount.views} views leave the mount open by {1000 * shift:.0f} mm and "
                f"{np.degrees(turn):.1f} degrees; turn the camera farther, about all three axes"
            )
        return mount

    def _parts(self, stops: list[Stop]) -> list[Target]:
        """Group the fits that put one model in one pose.

        A part that several views fit the same wrong way round is as fixed a frame as any.
        """
        targets: list[Target] = []
        seen = [each for stop in stops for each in stop.results]
        for result, fit in sorted(seen, key=lambda each: each[0].state != "recognized"):
            model, pose = self.library[result.candidates[0].label], result.candidates[0].pose
            distances = [_distance(each, model, pose, fit) for each in targets]
            if min(distances, default=np.inf) < model.size / 2 + MOUNT_ERROR:
                nearest = targets.pop(int(np.argmin(distances)))
                targets.append(nearest._replace(fits=[*nearest.fits, fit]))
            else:
                targets.append(Target(model, pose, [fit]))
        return [target for target in targets if len(target.fits) >= FEWEST_VIEWS]


def _distance(target: Target, model: Model, pose: np.ndarray, fit: Sighting) -> float:
    """Return how far a part is from a target, which takes only one fit from each view."""
    is_taken = any(np.array_equal(each.T_world_sensor, fit.T_world_sensor) for each in target.fits)
    if target.model is not model or is_taken:
        return np.inf
    T_model_world = make_pose(None, -model.centre) @ invert(pose)
    wanted = invert(target.T_world_model)
    if rotation_angle(model.symmetry.nearest(T_model_world[None], wanted)[0], wanted) > SAME_WAY:
        return np.inf
    return float(np.linalg.norm((pose - target.T_world_model) @ (*model.centre, 1)))


def _table(stops: list[Stop], near: np.ndarray) -> list[Target]:
    """Return the support as a frame under a point. Its tilt is far surer than a small part's."""
    planes = [(stop, stop.support) for stop in stops if stop.support is not None]
    if len(planes) < FEWEST_VIEWS:
        return []
    usual = np.median([plane for _, plane in planes], axis=0)
    along = np.eye(3)[np.abs(usual[:3]).argmin()]

    def frame_on(plane: np.ndarray) -> np.ndarray:
        foot = near - plane[:3] * (plane @ (*near, 1))
        return look_at(foot, foot + plane[:3], along)

    fits = []
    for stop, plane in planes:
        T_sensor_table = invert(stop.pose) @ frame_on(plane)
        spread = adjoints(make_pose(T_sensor_table[:3, :3])[None])[0] * TABLE_DEVIATIONS
        fits.append(Sighting(stop.pose, T_sensor_table, spread @ spread.T))
    return [Target(None, frame_on(usual), fits)]


def _apart(first: np.ndarray, second: np.ndarray) -> float:
    twist = to_twists(invert(first) @ second)
    return float(max(np.linalg.norm(twist[:3]), LEVER * np.linalg.norm(twist[3:])))
