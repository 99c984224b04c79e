"""Results in the CSV format of the BOP benchmark. It holds only numbers."""

from __future__ import annotations

import csv
import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from ipoly_ros.cli.recognizing import Finding
from ipoly_ros.io.recordings.bop import MILLIMETRE, BopScene, Truth

HEADER = ("scene_id", "im_id", "obj_id", "score", "R", "t", "time")


def object_ids(names: Iterable[str], truths: Iterable[Truth]) -> dict[str, int]:
    """Number objects as the truth does, or as obj_000012 does, and the rest after those."""
    ids = {name: int(name[4:]) for name in names if re.fullmatch(r"obj_[0-9]{1,9}", name)}
    ids |= {truth.name: truth.object_id for truth in truths}
    spare = itertools.count(max(ids.values(), default=0) + 1)
    return {name: ids[name] if name in ids else next(spare) for name in names}


def write_results(
    file: Path, scene: BopScene, findings: Mapping[int, Sequence[Finding]], ids: Mapping[str, int]
) -> None:
    """Write a row for each named object. BOP wants the whole image's time on each."""
    folder = scene.path.resolve().name
    scene_id = int(folder) if folder.isdecimal() else 0
    with file.open("w", newline="") as stream:
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow(HEADER)
        for number, found in findings.items():
            seconds = sum(finding.fields["seconds"] for finding in found)
            for best in (each.result.candidates[0] for each in found if each.result.label):
                rotation = " ".join(f"{value:.9f}" for value in best.pose[:3, :3].ravel())
                position = " ".join(f"{value:.4f}" for value in best.pose[:3, 3] / MILLIMETRE)
                row = (scene_id, number, ids[best.label], best.probability, rotation, position)
                writer.writerow((*row, f"{seconds:.6f}"))
