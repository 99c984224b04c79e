"""Damage small valid files at random, and check that each is read or refused, quickly.

Run with `python -m benchmarks.fuzz`. The exit status is 1 if any run was faulty.
"""

from __future__ import annotations

import argparse
import io
import random
import re
import resource
import sys
import tempfile
import time
import warnings
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
import trimesh
from pypcd4 import Encoding, PointCloud

from ipoly_ros.cli.output import print_line, table_lines
from ipoly_ros.errors import IpolyError
from ipoly_ros.io.geometry_files import read_geometry
from ipoly_ros.io.library.array_file import load_arrays, pack_arrays
from ipoly_ros.io.library.manifest import FILE_NAME, Entry, read_manifest, write_manifest

MEMORY_CAP = 2 << 30
TOO_SLOW = 1.0
WORDS = (b"", b"0", b"-1", b"255", b"19999999", b"9" * 30, b"1e308", b"nan", b"inf", b"0.5", b"\n")
MARKS = b'\0\xff\r\n\t ,;"#/\\-.'
ENTRIES = {"mug": Entry("mug", "mesh", "0" * 32, 100)}
ARRAY = np.arange(40.0)


def seeds(folder: Path) -> dict[str, bytes]:
    """Return a valid file for each parser, by a name that selects it."""
    box, cloud = trimesh.creation.box(), np.random.default_rng(0).normal(size=(20, 3)).round(3)
    rows = [" ".join(map(str, point)) for point in cloud]
    write_manifest(folder, ENTRIES.values())
    files = {
        "text.ply": box.export(file_type="ply", encoding="ascii"),
        "binary.ply": box.export(file_type="ply"),
        "text.stl": box.export(file_type="stl_ascii").encode(),
        "binary.stl": box.export(file_type="stl"),
        "mesh.obj": box.export(file_type="obj").encode() + b"f -1 -2 -5 -3 -8\n",
        "scan.pts": "\n".join(["20", *rows]).encode(),
        "table.csv": "\n".join(["Title", "x y z", *rows]).translate({32: ";", 46: ","}).encode(),
        FILE_NAME: (folder / FILE_NAME).read_bytes(),
        "object.index": pack_arrays({"values": ARRAY}, {}),
    }
    for encoding in (Encoding.ASCII, Encoding.BINARY, Encoding.BINARY_COMPRESSED):
        PointCloud.from_xyz_points(np.tile(cloud, (3, 1))).save(buffer := io.BytesIO(), encoding)
        files[f"{encoding.value}.pcd"] = buffer.getvalue()
    return files


def damaged(data: bytes, rng: random.Random) -> bytes:
    """Return the data with one to three bytes, words or spans changed."""
    for _ in range(rng.randint(1, 3)):
        start = rng.randrange(len(data) + 1)
        end = start + rng.randrange(40)
        words = [word.span() for word in re.finditer(rb"[\w.-]+", data)] or [(0, 0)]
        (start, end), middle = rng.choice(
            [
                ((start, start + 1), rng.randbytes(1)),
                ((start, start), bytes([rng.choice(MARKS)])),
                ((start, end), data[start:end] * rng.choice((0, 2, 200))),
                ((start, len(data)), b""),
                (rng.choice(words), rng.choice(WORDS)),
                (rng.choice(words[:40]), rng.choice(WORDS)),
            ]
        )
        data = data[:start] + middle + data[end:]
    return data


def outcome(file: Path) -> str:
    """Return `read`, `refused`, or what was faulty."""
    check = {".json": _check_manifest, ".index": _check_index}.get(file.suffix, _check_geometry)
    start = time.process_time()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = _attempt(check, file)
    if time.process_time() - start > TOO_SLOW:
        return "too slow"
    return f"warned: {caught[0].message}" if caught else result


def _attempt(check: Callable[[Path], bool], file: Path) -> str:
    try:
        return "read" if check(file) else "misread"
    except IpolyError as error:
        if isinstance(error.__cause__, MemoryError):
            return "out of memory"
        return "refused" if str(file.parent) in str(error) and "\n" not in str(error) else "unclear"
    except Exception as error:
        return f"crashed: {error!r}"


def _check_geometry(file: Path) -> bool:
    geometry = read_geometry(file)
    in_range = (geometry.triangles >= 0) & (geometry.triangles < len(geometry.points))
    return len(geometry.finite_points()) > 0 and bool(in_range.all())


def _check_manifest(file: Path) -> bool:
    return read_manifest(file.parent) == ENTRIES


def _check_index(file: Path) -> bool:
    try:
        return np.array_equal(load_arrays(file)[0]["values"], ARRAY)
    except ValueError as error:
        raise IpolyError(str(file)) from error


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10_000, help="for each parser")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    rng, rows, faults = random.Random(args.seed), [("file", "read", "refused", "faults")], []
    with tempfile.TemporaryDirectory() as folder:
        for name, data in seeds(Path(folder)).items():
            file, counts = Path(folder, name), Counter()
            for _ in range(args.runs):
                file.write_bytes(damaged(data, rng))
                counts[outcome(file)] += 1
            rows.append((name, counts.pop("read", 0), counts.pop("refused", 0), counts.total()))
            faults += [f"{name}: {count} x {fault}" for fault, count in counts.items()]
    for line in table_lines(rows) + faults:
        print_line(line)
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
