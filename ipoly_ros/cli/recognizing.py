"""Recognition of shots, one by one or fused, for `recognize` and `evaluate`."""

from __future__ import annotations

import argparse
import copy
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ipoly_ros.cli.options import add_settings_options, load_settings
from ipoly_ros.cli.output import print_note
from ipoly_ros.cli.shots import frame_of_shot, views_of, views_to_fuse
from ipoly_ros.errors import InputError
from ipoly_ros.geometry.view import Frame, View
from ipoly_ros.io.kinds import RUN_SETTINGS
from ipoly_ros.io.library.store import LibraryStore
from ipoly_ros.io.shots import Shot
from ipoly_ros.loop import Loop, Track
from ipoly_ros.recognition.belief import Belief, RecognitionSettings
from ipoly_ros.recognition.methods.registry import METHODS, make_belief
from ipoly_ros.recognition.recogniser import Recogniser
from ipoly_ros.recognition.result import Result
from ipoly_ros.recognition.scene.pick_order import ranked
from ipoly_ros.tracking.tracker import Tracker

if TYPE_CHECKING:
    from ipoly_ros.recognition.contours.model import ContourModel
    from ipoly_ros.recognition.models.library import Library


@dataclass(frozen=True, eq=False)
class Finding:
    """One object's result, the views behind it, and further fields to print."""

    result: Result
    views: list[View] = field(default_factory=list)
    fields: dict[str, Any] = field(default_factory=dict)


def add_recognition_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that a `Recognizer` reads."""
    parser.add_argument("--segment", action="store_true", help="ignore masks; find the objects")
    parser.add_argument("--method", choices=METHODS, help="how to recognise (default: cascade)")
    add_settings_options(parser)


class Recognizer:
    """A library and its settings. Meshes and contours are each loaded when first needed."""

    def __init__(self, args: argparse.Namespace) -> None:
        self.args = args
        self.settings = load_settings(args, {"method": args.method})
        self.store = LibraryStore(args.library)
        self._kinds = {each.kind for each in self.store.entries().values() if not each.scenery}
        self.has_contours = "contour" in self._kinds

    def for_run(self, run: Path) -> Recognizer:
        """Return a recognizer that segments, with the settings of a saved run."""
        other = copy.copy(self)
        other.args = argparse.Namespace(**vars(self.args) | {"segment": True})
        other.settings = load_settings(self.args, {"method": self.args.method}, run / RUN_SETTINGS)
        return other

    @cached_property
    def library(self) -> Library:
        """The 3D objects."""
        if not self._kinds - {"contour"}:
            raise InputError(f"is 3D, and the library {self.store.path} has no 3D objects")
        library = self.store.load()
        _load_kernels(library, self.settings.recognition)
        return library

    @cached_property
    def contours(self) -> list[ContourModel]:
        """The 2D objects."""
        if not self.has_contours:
            raise InputError(f"is a 2D contour, and the library {self.store.path} has none")
        return self.store.contours()

    def new_belief(self) -> Recogniser[View]:
        """Return a belief that has seen nothing."""
        return make_belief(self.settings.method, self.library, self.settings.recognition)

    def findings(self, shot: Shot) -> list[Finding]:
        """Return a result for each object. Their `seconds` share the time of finding them."""
        if isinstance(shot.data, np.ndarray):
            return [self._contour_finding(shot.data)]
        return self.ranked(list(self._solid_findings(shot)), shot.data)

    def ranked(self, findings: list[Finding], frame: Frame) -> list[Finding]:
        """Add the pick order: parts are lifted off their support, or else towards the sensor."""
        views = [view for finding in findings for view in finding.views]
        up = next((view.support[:3] for view in views if view.support is not None), None)
        if up is None:
            places = [each.result.pose[:3, 3] for each in findings if each.result.pose is not None]
            seen = [view.world_points()[::50].mean(axis=0) for view in views if len(view.points)]
            up = frame.T_world_sensor[:3, 3] - np.mean(seen or places or [np.zeros(3)], axis=0)
        results = ranked([each.result for each in findings], self.library, up)
        return [
            replace(each, result=result) for each, result in zip(findings, results, strict=True)
        ]

    def _solid_findings(self, shot: Shot) -> Iterator[Finding]:
        library, start = self.library, time.perf_counter()
        views = views_of(shot, self.settings.perception, library)
        shared = (time.perf_counter() - start) / max(len(views), 1)
        for instance, view in views.items():
            start, fields = time.perf_counter(), {**shot.fields, "instance": instance}
            try:
                result = self.new_belief().update(view)
            except InputError as error:
                if shot.whole:
                    raise
                result = Result("unknown", unknown_probability=1.0, reason=str(error))
            yield Finding(
                result, [view], fields | {"seconds": shared + time.perf_counter() - start}
            )

    def _contour_finding(self, points: np.ndarray) -> Finding:
        from ipoly_ros.recognition.contours.matching import recognize_contour

        models, start = self.contours, time.perf_counter()
        result = recognize_contour(
            models,
            points,
            matching=self.args.matching or "rigid",
            method=self.settings.method,
            confidence=self.settings.recognition.confidence,
            tolerance=self.args.tolerance,
        )
        return Finding(result, fields={"seconds": time.perf_counter() - start})


def _load_kernels(library: Library, settings: RecognitionSettings) -> None:
    """Recognise one side of a model, so that start-up is not counted in the first `seconds`."""
    model = next(iter(library))
    facing = model.points[model.normals[:, 2] < 0] - model.centre + (0, 0, 4 * model.size)
    with suppress(InputError):
        Belief(library, settings).update(View(facing))


class Fusion:
    """Beliefs over posed shots. Objects are tracked by their masks or, to segment, by the loop."""

    def __init__(self, recognizer: Recognizer) -> None:
        self._recognizer = recognizer
        self._tracks: dict[int | None, Track] = {}
        self._fields: dict[str, Any] = {"frames": 0, "seconds": 0.0}
        self.last_frame: Frame | None = None

    @cached_property
    def _loop(self) -> Loop:
        return Loop(self._recognizer.library, self._recognizer.settings)

    @cached_property
    def _tracker(self) -> Tracker:
        settings = self._recognizer.settings
        return Tracker(settings.track_maker(self._recognizer.library), settings.sensor_model())

    def add(self, shot: Shot) -> None:
        """Take in one shot."""
        frame, library, start = frame_of_shot(shot), self._recognizer.library, time.perf_counter()
        if self._recognizer.args.segment:
            for warning in self._loop.update(frame).warnings:
                print_note(f"warning: {warning}")
        else:
            found = views_to_fuse(shot, self._recognizer.settings.perception, library)
            for instance, view in found.items():
                self._add_view(instance, view, shot)
        self._fields |= {
            key: shot.fields[key] for key in ("topic", "frame_id") if key in shot.fields
        }
        self.last_frame = frame
        self._fields["frames"] += 1
        self._fields["seconds"] += time.perf_counter() - start

    def findings(self) -> list[Finding]:
        """Return a result for each object."""
        tracks = self._tracks
        if self._recognizer.args.segment and self._fields["frames"]:
            tracks = {track.id: track for track in self._loop.status.tracks}
        findings = [
            Finding(track.belief.result, track.views, self._fields | {"instance": key})
            for key, track in tracks.items()
        ]
        return self._recognizer.ranked(findings, self.last_frame) if self.last_frame else []

    def _add_view(self, instance: int | None, view: View, shot: Shot) -> None:
        try:
            track = self._tracks.get(instance)
            track, restarted = self._tracker.follow(track, view, frame_of_shot(shot))
        except InputError:
            if shot.whole:
                raise
            return
        self._tracks[instance] = track
        if restarted:
            place = f"frame {shot.fields['frame']}" if shot.fields else "a view"
            print_note(f"warning: {place} contradicts the earlier ones, so fusion starts again")
