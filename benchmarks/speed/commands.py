"""Every command as a process, on usual inputs, on ten times those, and on very large ones."""

from __future__ import annotations

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.data import ycb_library, ycb_meshes
from benchmarks.timing import Row, time_repeated
from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.geometry.poses import make_pose, rotation_about
from ipoly_ros.io.geometry_files import write_mesh
from ipoly_ros.io.library.store import LibraryStore
from ipoly_ros.simulation.rangefinder import Rangefinder, RangefinderSettings

IPOLY = (sys.executable, "-m", "ipoly_ros.cli")
PART = "ycb_power_drill"
CAMERAS = {"0.3 MP": (640, 480), "3 MP": (2024, 1518), "5 MP": (2592, 1944)}
TRIANGLES = (50_000, 500_000, 5_000_000)

# A child's peak memory counts its parent's at the fork, so a small process starts the command.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def measure(data: Path) -> Iterator[Row]:
    """Yield the rows. The inputs are written to a temporary folder, which needs 1 GB."""
    data = data.resolve()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        store = LibraryStore(folder / "ycb")
        for model in ycb_library(data):
            store.add(model, ycb_meshes(data)[model.name])
        yield Row(f"Load a library of {len(store.entries())}", time_repeated(store.load, 7))
        yield from _start_up(data, folder)
        yield from _usual(data, folder)
        yield from _large_clouds(ycb_meshes(data)[PART], folder)
        yield from _large_meshes(folder)


def _start_up(data: Path, folder: Path) -> Iterator[Row]:
    write_mesh(folder / "small.ply", Mesh(_cloud(ycb_meshes(data)[PART], 640, 480, whole=False)))
    for command, module in [("--help", "numpy"), ("recognize ycb small.ply", "numba")]:
        ours, peer = (*IPOLY, *command.split()), (sys.executable, "-c", f"import {module}")
        runs = [(_run(ours, folder), _run(peer, folder)) for _ in range(8)][1:]
        yield Row(
            f"`ipoly {command}`",
            [each[0] for each, _ in runs],
            f'`python -c "import {module}"`',
            [each[0] for _, each in runs],
            _peak([each for each, _ in runs]),
        )


def _usual(data: Path, folder: Path) -> Iterator[Row]:
    (folder / "ycbv_frames").symlink_to(data / "ycbv_frames")
    (folder / "part.ply").symlink_to(data / "meshes" / f"{PART}.ply")
    yield _row("samples samples", folder)
    for command in [
        "demo",
        "inspect small.ply",
        "enroll one part.ply --replace",
        "library ycb",
        "recognize ycb ycbv_frames",
        "recognize ycb ycbv_frames --segment",
        "recognize ycb samples/table_bag",
        "evaluate ycb ycbv_frames",
        "simulate ycb part.ply",
        "fit small.ply",
        "quadric small.ply",
    ]:
        _run((*IPOLY, *command.split()), folder)
        yield _row(command, folder, repeats=3)


def _large_clouds(part: Mesh, folder: Path) -> Iterator[Row]:
    for size, (width, height) in CAMERAS.items():
        cloud = _cloud(part, width, height, whole=True)
        np.save(folder / "scene.npy", cloud)
        np.savetxt(folder / "scene.csv", cloud.reshape(-1, 3), "%.5f", ",")
        write_mesh(folder / "object.ply", Mesh(_surface_scan(part, width * height)))
        for command in [
            "inspect scene.csv",
            "recognize ycb scene.npy --segment",
            "recognize ycb object.ply",
            "enroll one object.ply --replace",
            "fit object.ply",
            "quadric object.ply",
        ]:
            yield _row(command, folder, size)


def _large_meshes(folder: Path) -> Iterator[Row]:
    for count in TRIANGLES:
        for name in ("ring.ply", "ring.stl", "ring.obj"):
            write_mesh(folder / name, _ring(count))
            yield _row(f"enroll one {name} --replace", folder, f"{count:,} triangles")


def _cloud(part: Mesh, width: int, height: int, whole: bool) -> np.ndarray:
    """Return the organised cloud of a part on a table, or only the part's points."""
    placed = part.transformed(make_pose(translation=-part.vertices.min(axis=0)))
    settings = RangefinderSettings(width=width, height=height, table=whole)
    pose = rotation_about((1, 0, 0), np.pi + 0.4) @ make_pose(translation=(0.1, -0.1, -0.6))
    image = Rangefinder([placed], settings).capture(pose).data
    return image.organised_points() if whole else image.points()


def _surface_scan(part: Mesh, count: int) -> np.ndarray:
    """Return `count` noisy points of the side of a part that faces the sensor."""
    rng, seen = np.random.default_rng(0), _cloud(part, 1280, 960, whole=False)
    return rng.choice(seen, count) + rng.normal(0, 0.0003, (count, 3))


def _ring(triangles: int) -> Mesh:
    """Return a dented torus."""
    side = round((triangles / 2) ** 0.5)
    around, across = np.meshgrid(*[np.arange(side) * 2 * np.pi / side] * 2)
    tube = 0.02 + 0.005 * np.sin(around + 1) * np.cos(2 * around + across)
    radius = 0.06 + tube * np.cos(across)
    points = np.stack([radius * np.cos(around), radius * np.sin(around), tube * np.sin(across)], -1)
    here = np.arange(side * side).reshape(side, side)
    right, down, both = np.roll(here, 1, 1), np.roll(here, 1, 0), np.roll(here, (1, 1), (0, 1))
    faces = np.stack([here, right, both, here, both, down], -1)
    return Mesh(points.reshape(-1, 3), faces.reshape(-1, 3))


def _row(command: str, folder: Path, size: str = "", repeats: int = 1) -> Row:
    runs = [_run((*IPOLY, *command.split()), folder) for _ in range(repeats)]
    work = f"`ipoly {command}`" + (f", {size}" if size else "")
    return Row(work, [seconds for seconds, _ in runs], note=_peak(runs))


def _run(command: tuple[str, ...], folder: Path) -> tuple[float, float]:
    """Return a command's wall time in seconds and its peak memory in megabytes."""
    done = subprocess.run(
        [sys.executable, "-c", _MEASURE, *command], cwd=folder, capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(f"{' '.join(command)} failed:\n{done.stderr}")
    seconds, kilobytes = map(float, done.stdout.split())
    return seconds, kilobytes / 1024


def _peak(runs: list[tuple[float, float]]) -> str:
    return f"peak {max(megabytes for _, megabytes in runs):.0f} MB"
