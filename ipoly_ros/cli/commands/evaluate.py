"""Score recognition against a BOP scene's ground truth, and write plots and BOP's CSV."""

from __future__ import annotations

import argparse
import math
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ipoly_ros.cli.evaluation.bop_recall import THRESHOLDS, frame_recalls
from ipoly_ros.cli.evaluation.bop_results import object_ids, write_results
from ipoly_ros.cli.evaluation.plots import draw_confusion, draw_reliability
from ipoly_ros.cli.evaluation.scores import Trial, score, summary
from ipoly_ros.cli.output import BAD_INPUT, for_each, print_note, print_record, table_lines
from ipoly_ros.cli.recognizing import Finding, Recognizer, add_recognition_options
from ipoly_ros.errors import InputError
from ipoly_ros.geometry.camera import Camera
from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.io.inputs import scene_shot
from ipoly_ros.io.reading import naming
from ipoly_ros.io.recordings.bop import BopScene
from ipoly_ros.io.shots import ReadOptions
from ipoly_ros.recognition.metrics import FOUND, REAL, SCANNER, STEREO, Criterion
from ipoly_ros.recognition.result import Result

FILES = {"csv": "results.csv", "confusion": "confusion.png", "reliability": "reliability.png"}
CRITERIA = {"scanner": SCANNER, "stereo": STEREO, "found": FOUND, "real": REAL}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("library", type=Path, metavar="LIBRARY")
    parser.add_argument("scene", type=Path, metavar="SCENE", help="with scene_gt.json and masks")
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("ipoly_evaluation"),
        metavar="FOLDER",
        help=f"for {', '.join(FILES.values())} (default: %(default)s)",
    )
    parser.add_argument(
        "--limit",
        type=_criterion,
        default="stereo",
        metavar="MM",
        help="the gap under which a pose is right; or scanner (1 mm), stereo (3 mm, the default), "
        "found (a tenth of the size), or real (for a truth that is itself millimetres off)",
    )
    add_recognition_options(parser)


def _criterion(text: str) -> Criterion:
    if text in CRITERIA:
        return CRITERIA[text]
    with suppress(ValueError):
        if 0 < float(text) < math.inf:
            return Criterion(float(text) / 1000)
    raise argparse.ArgumentTypeError(f"give millimetres, or one of {', '.join(CRITERIA)}")


def run(args: argparse.Namespace) -> int:
    recognizer, scene = Recognizer(args), BopScene(args.scene)
    with naming(args.scene):
        truths = {number: scene.truth(number) for number in scene.numbers}
        library = recognizer.library
        if not scene.has_masks:
            raise InputError("has no mask_visib, which ties each result to its true object")
    names = {each.name for frame in truths.values() for each in frame if each.name in library}
    meshes = {name: _surface(recognizer, name) for name in names}
    judge = partial(score, library=library, meshes=meshes, criterion=args.limit)
    recalls: dict[str, list[float]] = {key: [] for key in THRESHOLDS}
    trials: list[Trial] = []
    findings: dict[int, list[Finding]] = {}

    def evaluate(number: int) -> None:
        with naming(args.scene):
            shot = scene_shot(scene, number, ReadOptions(segment=args.segment))
            found = list(recognizer.findings(shot))
            pairs = _by_overlap(found, scene, number) if args.segment else _by_instance(found)
        results = {key: result for key, result in pairs if key in range(len(truths[number]))}
        trials.extend(judge(each, results.get(key)) for key, each in enumerate(truths[number]))
        trials.extend(judge(None, result) for key, result in pairs if key not in results)
        estimates = [each.result.candidates[0] for each in found if each.result.label]
        camera = scene.image(number).camera
        for key, each in frame_recalls(estimates, truths[number], camera, library, meshes).items():
            recalls[key] += each
        findings[number] = [Finding(each.result, fields=each.fields) for each in found]

    status = for_each(scene.numbers, evaluate, "evaluating")
    if not trials:
        print_note(f"{args.scene}: nothing to score")
        return BAD_INPUT
    record: dict[str, Any] = {"source": str(args.scene)} | summary(trials)
    record["limit"] = asdict(args.limit)
    record |= {f"{key}_recall": np.mean(each) if each else None for key, each in recalls.items()}
    files = {key: args.out / name for key, name in FILES.items()}
    args.out.mkdir(parents=True, exist_ok=True)
    ids = object_ids(library.names, (each for frame in truths.values() for each in frame))
    write_results(files["csv"], scene, findings, ids)
    draw_confusion(record["confusion"], files["confusion"])
    draw_reliability(record["reliability"], files["reliability"])
    record |= {"files": {key: str(file) for key, file in files.items()}, "object_ids": ids}
    print_record(record, args.json, _describe(record))
    return status


def _surface(recognizer: Recognizer, name: str) -> Mesh:
    """Return the mesh that an object was enrolled from, or the cover of its cloud."""
    source = recognizer.store.source(name)
    if isinstance(source, Mesh) and len(source.triangles):
        return source
    return recognizer.library[name].mesh


def _by_instance(found: list[Finding]) -> list[tuple[int | None, Result]]:
    return [(finding.fields["instance"], finding.result) for finding in found]


def _by_overlap(
    found: list[Finding], scene: BopScene, number: int
) -> list[tuple[int | None, Result]]:
    """Give each true mask to the most probable result that lies mostly under it."""
    camera, masks = scene.image(number).camera, scene.masks(number)
    pairs: list[tuple[int | None, Result]] = []
    for finding in sorted(found, key=lambda each: -each.result.probability):
        pixels = _pixels(finding.views[0].points, camera)
        instance = next((key for key, mask in masks.items() if mask[pixels].mean() > 0.5), None)
        if instance is not None:
            del masks[instance]
        if instance is not None or finding.result.label is not None:
            pairs.append((instance, finding.result))
    return pairs


def _pixels(points: np.ndarray, camera: Camera) -> tuple[np.ndarray, np.ndarray]:
    last = (camera.width - 1, camera.height - 1)
    columns, rows = np.clip(np.rint(camera.project(points)), 0, last).astype(int).T
    return rows, columns


def _describe_limit(metres: float, share_of_size: float, coverage: float) -> str:
    limits = [f"{1000 * metres:g} mm"] * bool(metres)
    limits += [f"{share_of_size:.0%} of the size"] * bool(share_of_size)
    where = "all" if coverage == 1 else f"{coverage:.0%}"
    return f"with {where} of the surface within {' or '.join(limits)}"


def _describe(record: dict[str, Any]) -> list[str]:
    states = ", ".join(f"{count} {state}" for state, count in sorted(record["states"].items()))
    rows = [
        (
            "right",
            f"{record['right']} of {record['objects']}, {_describe_limit(**record['limit'])}",
        ),
        ("states", states),
        ("recognized and wrong", record["recognized_and_wrong"]),
        ("not in the library", record["strangers"]),
        ("missed", record["missed"]),
        ("false detections", record["false_detections"]),
    ]
    for key, spread in record["pose_errors"].items():
        factor, unit = (math.degrees(1), "deg") if key == "rotation" else (1000, "mm")
        median, high = (f"{spread[level] * factor:.2f} {unit}" for level in ("median", "p95"))
        title = {"gap": "gap", "add_s": "ADD-S error"}.get(key, f"{key} error")
        rows.append((title, f"median {median}, 95% {high}"))
    for key in THRESHOLDS:
        if (recall := record[f"{key}_recall"]) is not None:
            rows.append((f"{key.upper()} recall", f"{recall:.3f}"))
    if record["calibration_error"] is not None:
        rows.append(("calibration error", f"{record['calibration_error']:.3f}"))
    for truth, answers in record["confusion"].items():
        rows += [
            ("confused", f"{truth} as {name}: {n}") for name, n in answers.items() if name != truth
        ]
    return table_lines([*rows, ("wrote", ", ".join(record["files"].values()))])
