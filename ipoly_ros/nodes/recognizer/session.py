"""The library and the loop that the recognizer drives."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from ipoly_ros.errors import InputError, LibraryError
from ipoly_ros.geometry.poses import transform_points
from ipoly_ros.geometry.view import Frame
from ipoly_ros.io.library.store import LibraryStore
from ipoly_ros.loop import Loop
from ipoly_ros.nodes.recognizer.detections import UNKNOWN, Sighting
from ipoly_ros.nodes.recognizer.record import Record
from ipoly_ros.nodes.recognizer.region import shows_region
from ipoly_ros.nodes.recognizer.settings import RecognizerSettings
from ipoly_ros.perception.obstacles import IsRobot
from ipoly_ros.precompile import precompile
from ipoly_ros.recognition.contours.matching import recognize_contour
from ipoly_ros.recognition.contours.model import ContourModel
from ipoly_ros.recognition.contours.scans import spatial_result, split_scan
from ipoly_ros.recognition.models.enrolment import enroll_views
from ipoly_ros.recognition.models.library import Library
from ipoly_ros.simulation.stage import demo_library

if TYPE_CHECKING:
    from ipoly_ros.robot.arm import Arm


class Session:
    """A loaded library, with its kernels compiled, and the current run on it."""

    def __init__(self, settings: RecognizerSettings) -> None:
        self._path, self._is_bolted = settings.library, False
        self.library, self.contours = _load(settings.library)
        if UNKNOWN in [*self.library.names, *(contour.name for contour in self.contours)]:
            raise LibraryError(f"{self._path}: rename {UNKNOWN!r}, the class of strange objects")
        self.arm = _arm(settings, self.library)
        self.is_robot: IsRobot | None = None
        self._reachable = self.arm.reachable if self.arm else None
        precompile()
        self.restart(settings)

    def restart(self, settings: RecognizerSettings) -> None:
        """Begin a new run with these settings."""
        self.loop = Loop(self.library, self._adapted(settings), self._reachable, self.is_robot)
        self._settings, self.record, self._is_resumed = settings, Record(), False

    @property
    def is_fixed(self) -> bool:
        """Whether the camera never moves."""
        return self.loop.settings.planning.sensor == "fixed"

    def set_bolted(self, is_bolted: bool) -> None:
        """Say whether the camera's pose is static, so that it could reach no view."""
        if is_bolted != self._is_bolted:
            self._is_bolted = is_bolted
            self.restart(self._settings)

    def _adapted(self, settings: RecognizerSettings) -> RecognizerSettings:
        is_fixed = self._is_bolted and settings.planning.sensor == "camera"
        return settings.updated({"planning.sensor": "fixed"}) if is_fixed else settings

    def resume(self, settings: RecognizerSettings) -> bool:
        """Let the last run's result stand for a new one if a frame confirms it, or return False."""
        self._is_resumed = self._settings == settings and self.loop.status.done
        return self._is_resumed

    def update(self, frame: Frame) -> bool:
        """Take in a frame, and return whether it shows objects, or that there are none.

        A camera that can move begins afresh if the frame does not confirm a resumed run.
        """
        before, status = self.loop.status, self.loop.update(frame)
        if self._is_resumed and self.loop.has_data:
            self._is_resumed = False
            if self.is_fixed:
                self.record = Record()
            elif not status.done or any(track.missed for track in status.tracks):
                self.restart(self._settings)
                status = self.loop.update(frame)
        self.record.add(frame, is_news=status is not before)
        is_seen = bool(status.tracks) or shows_region(frame, self.loop.settings.perception)
        return self.loop.has_data and is_seen

    def sightings(self) -> list[Sighting]:
        """Return the objects of the run, in pick order."""
        sightings = []
        for track in self.loop.status.tracks:
            result = track.result
            model = None if result.label is None else self.library[result.label].mesh
            sightings.append(Sighting(track.id, result, track.points, model, track.missed))
        return sorted(sightings, key=lambda sighting: sighting.result.rank or 0)

    def recognize_scan(self, points: np.ndarray, T_world_scan: np.ndarray) -> list[Sighting]:
        """Return the objects in a planar scan (n, 2), numbered in the order of its beams."""
        if not self.contours:
            raise InputError("it is a LaserScan, and the library has no contours")
        settings = self.loop.settings
        sightings: list[Sighting] = []
        for piece in split_scan(points)[: settings.perception.max_objects]:
            with suppress(InputError):  # A straight wall is no contour.
                result = recognize_contour(
                    self.contours,
                    piece,
                    method=settings.method,
                    confidence=settings.recognition.confidence,
                )
                placed = transform_points(T_world_scan, np.pad(piece, ((0, 0), (0, 1))))
                number = len(sightings) + 1
                sightings.append(Sighting(number, spatial_result(result, T_world_scan), placed))
        return sightings

    def save_unknown(self, name: str, wanted_id: int) -> None:
        """Add an unknown object of this run to the library on disk."""
        if not self._path:
            raise InputError("set the parameter library: the built-in objects are not on disk")
        if name in ("", UNKNOWN):
            raise InputError(f"set the parameter save.name, to anything but {UNKNOWN!r}")
        unknown = [track for track in self.loop.status.tracks if track.result.state == "unknown"]
        chosen = [track for track in unknown if wanted_id in (0, track.id)]
        if len(chosen) != 1:
            ids = [track.id for track in unknown]
            raise InputError(f"save.id must pick one unknown object, and their ids are {ids}")
        store = LibraryStore(self._path)
        store.check_name(name)
        store.add(*enroll_views(name, chosen[0].views))


def _load(path: str) -> tuple[Library, list[ContourModel]]:
    """Return the objects and contours at a path. An empty folder is a library to be filled."""
    if not path:
        return demo_library(), []
    store = LibraryStore(path)
    if store.path.is_dir() and not any(store.path.iterdir()):
        return Library([]), []
    return store.load(), store.contours()


def _arm(settings: RecognizerSettings, library: Library) -> Arm | None:
    if not settings.arm.urdf:
        return None
    from ipoly_ros.robot.arm import Arm

    arm = Arm(settings.arm)
    if gripper := next((model.grasps.gripper for model in library if model.grasps), None):
        arm.can_grasp(arm.sensor_pose[None], gripper)  # A wrong tool_link is refused now.
    return arm
