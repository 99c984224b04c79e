"""Say what each object is and where, in clouds, contours, depth images, BOP scenes or bags."""

from __future__ import annotations

import argparse
from pathlib import Path

from ipoly_ros.cli.objects import object_record, warn_of_lookalikes
from ipoly_ros.cli.output import print_note, print_result
from ipoly_ros.cli.recognizing import Finding, Fusion, Recognizer, add_recognition_options
from ipoly_ros.cli.shots import add_input_options, for_each_shot, read_options
from ipoly_ros.errors import InputError
from ipoly_ros.io.kinds import is_series
from ipoly_ros.io.reading import naming
from ipoly_ros.io.shots import Shot
from ipoly_ros.recognition.models.enrolment import enroll_views


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("library", type=Path, metavar="LIBRARY")
    parser.add_argument("inputs", type=Path, nargs="+", metavar="INPUT")
    add_recognition_options(parser)
    parser.add_argument(
        "--fuse", action="store_true", help="take the frames as views of one object"
    )
    parser.add_argument("--save-as", metavar="NAME", help="enrol the one object that is unknown")
    add_input_options(parser)
    contours = parser.add_argument_group("contours")
    contours.add_argument(
        "--matching",
        choices=("rigid", "similarity", "affine"),
        default="rigid",
        help="how a contour may differ from its model; similarity is scale-free",
    )
    contours.add_argument(
        "--tolerance", type=float, metavar="SHARE", help="the misfit allowed, as a share of size"
    )


def run(args: argparse.Namespace) -> int:
    job = _Job(args)
    if args.save_as is not None:
        job.recognizer.store.check_name(args.save_as)
    status = job.fuse_inputs() if args.fuse else job.recognize_inputs()
    if args.save_as is not None and not status:
        job.save_unknown(args.save_as)
    return status


class _Job:
    def __init__(self, args: argparse.Namespace) -> None:
        self.args, self.recognizer = args, Recognizer(args)
        self._options = read_options(args, posed=args.fuse)
        self._unknown: list[Finding] = []

    def recognize_inputs(self) -> int:
        def take(path: Path, shot: Shot) -> None:
            self._report(path, list(self.recognizer.findings(shot)), shot.fields.get("frame"))

        return for_each_shot(self.args.inputs, self._options, take)

    def fuse_inputs(self) -> int:
        """Fuse each scene or bag by itself, and all the single files together."""
        groups = [[path] for path in self.args.inputs if is_series(path)]
        singles = [path for path in self.args.inputs if not is_series(path)]
        return max(self._fuse(paths) for paths in [*groups, singles] if paths)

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

    def _fuse(self, paths: list[Path]) -> int:
        fusion = Fusion(self.recognizer, keep_views=self.args.save_as is not None)
        status = for_each_shot(paths, self._options, lambda _, shot: fusion.add(shot))
        if (findings := fusion.findings()) or not status:
            self._report(paths[0], findings)
        return status

    def _report(self, path: Path, findings: list[Finding], frame: int | None = None) -> None:
        if not findings:
            print_note(f"{path}{'' if frame is None else f' frame {frame}'}: no object found")
        for finding in findings:
            result = finding.result
            print_result(result, self.args.json, source=str(path), **finding.fields)
            if result.state == "unknown" and result.candidates and finding.views:
                # Two are enough to know that there are too many to save.
                self._unknown = [*self._unknown[:1], finding]
