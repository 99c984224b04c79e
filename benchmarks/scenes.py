"""Finding and recognising objects with no masks, in a real cloud and in simulated scenes."""

from __future__ import annotations

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.data import ycb_library, ycb_meshes
from ipoly_ros.geometry.camera import DepthImage
from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.geometry.poses import look_at
from ipoly_ros.geometry.view import Frame, View
from ipoly_ros.io.geometry_files import read_geometry
from ipoly_ros.perception.extract import extract_views
from ipoly_ros.recognition.belief import recognize
from ipoly_ros.recognition.metrics import REAL
from ipoly_ros.recognition.models.enrolment import enroll
from ipoly_ros.recognition.models.library import Library
from ipoly_ros.recognition.result import Result
from ipoly_ros.simulation.rangefinder import Rangefinder, RangefinderSettings
from ipoly_ros.simulation.tabletop import arrange

MATCH = 0.75
"""A view finds an object when the intersection over union of their points is at least this."""
FEWEST_PIXELS = 150


def is_right(library: Library, result: Result, name: str, pose: np.ndarray) -> bool:
    """Return whether a result has this label, and a pose that is right for a real truth."""
    return result.label == name and REAL.holds(library[name].mesh, result.pose, pose)


def random_scene(
    data: Path, seed: int, centre: tuple[float, float] = (0.0, 0.0)
) -> tuple[list[str], list[np.ndarray], list[Mesh]]:
    """Return the names, poses and placed meshes of three to six YCB objects on a table."""
    rng, meshes = np.random.default_rng(seed), ycb_meshes(data)
    names = rng.choice(list(meshes), rng.integers(3, 7), replace=False).tolist()
    poses = arrange([meshes[name] for name in names], rng, centre)
    return names, poses, [meshes[n].transformed(p) for n, p in zip(names, poses, strict=True)]


def simulated_frame(data: Path, seed: int) -> Frame:
    """Return a view of a random scene from 0.6 m, 30 to 80 degrees up, with its true mask."""
    rng = np.random.default_rng([seed, 1])
    turn, rise = rng.uniform(0, 2 * np.pi), np.radians(rng.uniform(30, 80))
    eye = 0.6 * np.array([np.cos(rise) * np.cos(turn), np.cos(rise) * np.sin(turn), np.sin(rise)])
    sensor = Rangefinder(random_scene(data, seed)[2], RangefinderSettings(table=True), seed)
    return sensor.capture(look_at(eye, np.zeros(3)))


def real_clouds(data: Path) -> dict[str, np.ndarray]:
    """Return the organised tabletop clouds by name."""
    paths = [path for path in sorted((data / "tabletop").glob("*.pcd")) if path.stem != "milk"]
    return {p.stem: read_geometry(p).points.astype(np.float32).reshape(480, 640, 3) for p in paths}


def overlap(view: View, points: np.ndarray) -> float:
    """Return the intersection over union of a view's points and others of the same frame."""
    first, second = (
        np.float32(each[:, :2]).copy().view(np.int64) for each in (view.points, points)
    )
    shared = len(np.intersect1d(first, second))
    return shared / (len(first) + len(second) - shared)


def milk(data: Path) -> Iterator[str]:
    """Report on the carton: its segment, and its recognition among the YCB objects."""
    carton = read_geometry(data / "tabletop" / "milk.pcd").finite_points()
    library = Library([*ycb_library(data), enroll("milk", Mesh(carton))])
    frame = Frame(real_clouds(data)["milk_cartoon_all_small_clorox"])
    view = max(extract_views(frame, library=library), key=lambda view: overlap(view, carton))
    result = recognize(library, view)
    verdict = "right" if is_right(library, result, "milk", np.eye(4)) else "not right"
    yield f"milk carton: overlap {overlap(view, carton):.2f}; {result.state}, {verdict}"


def simulated(data: Path, count: int) -> Iterator[str]:
    """Report how many visible objects come out whole and alone, with and without the library."""
    frames = [simulated_frame(data, seed) for seed in range(1000, 1000 + count)]
    for method, library in (("geometry alone", None), ("with the library", ycb_library(data))):
        matched, views_found, seconds = [], 0, []
        for frame in frames:
            assert isinstance(frame.data, DepthImage) and frame.mask is not None
            start = time.process_time()
            views = extract_views(Frame(frame.data, frame.T_world_sensor), library=library)
            seconds.append(time.process_time() - start)
            views_found += len(views)
            for label in range(1, frame.mask.max() + 1):
                if len(points := frame.data.points(frame.mask == label)) >= FEWEST_PIXELS:
                    matched.append(any(overlap(view, points) >= MATCH for view in views))
        yield (
            f"simulated, {method}: {sum(matched)} of {len(matched)} objects found, "
            f"in {views_found} views; median {np.median(seconds) * 1000:.1f} ms a frame"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data")
    parser.add_argument("--scenes", type=int, default=100, help="simulated scenes")
    args = parser.parse_args()
    for report in (milk(args.data), simulated(args.data, args.scenes)):
        for line in report:
            print(line, flush=True)


if __name__ == "__main__":
    main()
