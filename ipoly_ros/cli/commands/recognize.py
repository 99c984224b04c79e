"""Say what each object is and where, in clouds, contours, depth images, BOP scenes or bags.

A run that the recognizer node saved is replayed through the loop, with its own settings.
"""

from __future__ import annotations

import argparse
from dataclasses import replace
from pathlib import Path

from ipoly_ros.cli.objects import object_record, warn_of_lookalikes
from ipoly_ros.cli.output import print_note, print_result
from ipoly_ros.cli.recognizing import Finding, Fusion, Recognizer, add_recognition_options
from ipoly_ros.cli.result_pictures import Pictures, add_picture_options
from ipoly_ros.cli.shots import add_input_options, for_each_shot, read_options
from ipoly_ros.errors import InputError, SettingsError
from ipoly_ros.geometry.view import Frame
from ipoly_ros.io.diagnosis import Diagnosis
from ipoly_ros.io.inputs import open_input
from ipoly_ros.io.kinds import is_saved_run, is_series, kind_of_input, kinds_of
from ipoly_ros.io.reading import naming
from ipoly_ros.io.shots import Shot
from ipoly_ros.recognition.models.enrolment import enroll_views
from ipoly_ros.recognition.result import Result
from ipoly_ros.robot.grasping import clear_grasps


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("library", type=Path, metavar="LIBRARY")
    parser.add_argument("inputs", type=Path, nargs="+", metavar="INPUT")
    add_recognition_options(parser)
    parser.add_argument(
        "--fuse", action="store_true", help="take the frames as views of one object"
    )
    parser.add_argument("--save-as", metavar="NAME", help="enrol the one object that is unknown")
    add_picture_options(parser)
    add_input_options(parser)
    contours = parser.add_argument_group("contours")
    contours.add_argument(
        "--matching",
        choices=("rigid", "similarity", "affine"),
        help="how a contour may differ from its model (default: rigid); similarity is scale-free",
    )
    contours.add_argument(
        "--tolerance", type=float, metavar="SHARE", help="the misfit allowed, as a share of size"
    )


def run(args: argparse.Namespace) -> int:
    job = _Job(args)
    if args.save_as is not None:
        job.recognizer.store.check_name(args.save_as)
    status = job.recognize_inputs()
    if args.save_as is not None and not status:
        job.save_unknown(args.save_as)
    return status


class _Job:
    def __init__(self, args: argparse.Namespace) -> None:
        self.args, self.recognizer, self._pictures = args, Recognizer(args), Pictures(args)
        self._options, self._kinds = read_options(args, posed=args.fuse), kinds_of(args.inputs)
        self._unknown: list[Finding] = []
        self._diagnoses: dict[Path, Diagnosis] = {}
        if not self.recognizer.has_contours and (args.matching or args.tolerance is not None):
            raise SettingsError("--matching and --tolerance are for a library with contours")

    def recognize_inputs(self) -> int:
        """Replay each saved run. Fuse each scene or bag by itself, and all single files as one."""
        args = self.args
        fused = [[p] for p in args.inputs if is_saved_run(p) or (args.fuse and is_series(p))]
        rest = [path for path in args.inputs if [path] not in fused]
        if args.fuse and rest:
            fused, rest = [*fused, rest], []
        if self._pictures.takes_one and len(fused) + sum(map(self._frames_in, rest)) > 1:
            raise SettingsError(
                f"{args.picture}: there are several frames; give --picture a folder"
            )
        status = for_each_shot(rest, self._options, self._take, self._kinds)
        return max([status, *map(self._fuse, fused)])

    def save_unknown(self, name: str) -> None:
        if len(self._unknown) != 1:
            count = "no object is" if not self._unknown else "several results are"
            advice = "; --fuse joins the views of one object" if self._unknown else ""
            raise InputError(f"{name!r} was not saved: {count} unknown in 3D{advice}")
        with naming(f"{name!r} was not saved"):
            model, cloud = enroll_views(name, self._unknown[0].views)
        self.recognizer.store.add(model, cloud)
        print_note(f"saved {name} in {self.args.library}")
        warn_of_lookalikes([object_record(model, "cloud")], self.recognizer.store)

    def _frames_in(self, path: Path) -> int:
        if not is_series(path):
            return 1
        return open_input(path, self._options.among(kind_of_input(path), self._kinds)).count

    def _take(self, path: Path, shot: Shot) -> None:
        args, frame = self.args, shot.data if isinstance(shot.data, Frame) else None
        if frame is None and (args.picture or args.show):
            raise InputError("--picture and --show cannot be used on a contour")
        if (
            frame
            and "geometry" not in self._kinds
            and (args.matching or args.tolerance is not None)
        ):
            raise InputError("--matching and --tolerance can be used only on contours")
        try:
            findings = self.recognizer.findings(shot)
        except InputError as error:
            if frame and (cause := self._diagnosis(path, frame, [])):
                raise InputError(f"{error}; {cause}") from error
            raise
        self._report(path, findings, frame, shot.fields.get("frame"))

    def _fuse(self, paths: list[Path]) -> int:
        recognizer = (
            self.recognizer.for_run(paths[0]) if is_saved_run(paths[0]) else self.recognizer
        )
        fusion = Fusion(recognizer)
        options = replace(self._options, posed=True)
        status = for_each_shot(paths, options, lambda _, shot: fusion.add(shot), self._kinds)
        if (findings := fusion.findings()) or not status:
            self._report(paths[0], findings, fusion.last_frame)
        return status

    def _report(
        self, path: Path, findings: list[Finding], frame: Frame | None, number: int | None = None
    ) -> None:
        title = f"{path}{'' if number is None else f' frame {number}'}"
        results = [finding.result for finding in findings]
        if not findings:
            print_note(f"{title}: no object found")
        if frame and (cause := self._diagnosis(path, frame, results)):
            print_note(f"{title}: {cause}")
            results = [replace(result, reason=cause) for result in results]
        for finding, result in zip(findings, results, strict=True):
            fields = finding.fields | self._grasps(finding, frame)
            print_result(result, self.args.json, source=str(path), **fields)
            if result.state == "unknown" and result.candidates and finding.views:
                # Two are enough to know that there are too many to save.
                self._unknown = [*self._unknown[:1], finding]
        if frame:
            self._pictures.add(path, number, frame, results, self.recognizer.library)

    def _grasps(self, finding: Finding, frame: Frame | None) -> dict[str, list]:
        """Return the JSON field `grasps`, for a 3D object."""
        if frame is None or not self.args.json:
            return {}
        support = next((view.support for view in finding.views if view.support is not None), None)
        poses = clear_grasps(finding.result, self.recognizer.library, frame, support)
        return {"grasps": poses.tolist()}

    def _diagnosis(self, path: Path, frame: Frame, results: list[Result]) -> str | None:
        if path not in self._diagnoses:
            self._diagnoses[path] = Diagnosis(self.recognizer.library)
        return self._diagnoses[path].update(frame, results)
