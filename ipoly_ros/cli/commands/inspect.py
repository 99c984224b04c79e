"""Say what was read from files, BOP scenes or bags. The extent is in the file's own units."""

from __future__ import annotations

import argparse
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ipoly_ros.cli.output import for_each, print_record, progress
from ipoly_ros.errors import InputError
from ipoly_ros.geometry.camera import DepthImage
from ipoly_ros.io.geometry_files import read_geometry
from ipoly_ros.io.kinds import kind_of_input, kinds_of
from ipoly_ros.io.reading import Geometry, naming
from ipoly_ros.io.shots import ReadOptions


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", type=Path, nargs="+", metavar="FILE")
    parser.add_argument("--topic", help="a bag's clouds or depth images, if there are several")


def run(args: argparse.Namespace) -> int:
    options, kinds = ReadOptions(topic=args.topic), kinds_of(args.files)

    def inspect(path: Path) -> None:
        with naming(path):
            record = {"source": str(path), "triangles": 0} | _facts(
                path, options.among(kind_of_input(path), kinds)
            )
        print_record(record, args.json, _describe(record))

    return for_each(args.files, inspect, "reading")


def _facts(path: Path, options: ReadOptions) -> dict[str, Any]:
    kind = kind_of_input(path)
    if options.topic and kind != "bag":
        raise InputError("--topic can be used only on a bag")
    if kind == "geometry":
        return _geometry_facts(read_geometry(path))
    if kind == "depth":
        from ipoly_ros.io.images import read_depth

        values = read_depth(path)
        rows, columns = np.nonzero((values > 0) & np.isfinite(values))
        pixels = np.column_stack([columns, rows, values[rows, columns]])
        return {"kind": "depth image", "shape": values.shape} | _spread([pixels])
    if kind == "scene":
        from ipoly_ros.io.recordings.bop import BopScene

        scene = BopScene(path)
        masks = sum(len(scene.mask_files(number)) for number in scene.numbers)
        clouds = (scene.image(number).points() for number in progress(scene.numbers, path.name))
        return {"kind": "BOP scene", "frames": len(scene.numbers), "masks": masks} | _spread(clouds)
    from ipoly_ros.io.recordings.bag_reader import open_bag

    with open_bag(path, options) as bag:
        data = (bag.decode(raw)[1] for raw in progress(bag.raw_messages(), path.name, bag.count))
        return {"kind": "bag", "topic": bag.topic, "frames": bag.count} | _spread(_points(data))


def _geometry_facts(geometry: Geometry) -> dict[str, Any]:
    kind = "mesh" if len(geometry.triangles) else "cloud" if geometry.dimension == 3 else "contour"
    facts: dict[str, Any] = {"kind": kind, "triangles": len(geometry.triangles)}
    if geometry.points.ndim == 3:
        facts["shape"] = geometry.points.shape[:2]
    if geometry.viewpoint.any():
        facts["viewpoint"] = geometry.viewpoint.tolist()
    if geometry.units:
        facts["units"] = geometry.units
    return facts | _spread([geometry.finite_points()])


def _points(frames: Iterable[DepthImage | np.ndarray]) -> Iterator[np.ndarray]:
    for data in frames:
        yield data.points() if isinstance(data, DepthImage) else Geometry(data).finite_points()


def _spread(clouds: Iterable[np.ndarray]) -> dict[str, Any]:
    """Return the number of points and the sides of their box. A contour's third side is 0."""
    count, corners = 0, []
    for cloud in filter(len, clouds):
        count += len(cloud)
        corners += [[pick(column) for column in cloud.T] for pick in (np.min, np.max)]
    if not count:
        raise InputError("holds no valid points")
    return {
        "points": count,
        "extent": [*np.ptp(np.array(corners, float), axis=0).tolist(), 0.0][:3],
    }


def _describe(record: dict[str, Any]) -> str:
    counts = [
        f"{record[key]:,} {key}"
        for key in ("frames", "masks", "points", "triangles")
        if record.get(key)
    ]
    extent = " x ".join(f"{side:.6g}" for side in record["extent"])
    others = [
        f"{key} {record[key]}" for key in ("topic", "shape", "viewpoint", "units") if key in record
    ]
    return f"{record['source']}: " + ", ".join(
        [record["kind"], *counts, f"extent {extent}", *others]
    )
