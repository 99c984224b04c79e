"""Add meshes, whole-object clouds or 2D contours to a library, each named by its file's stem.

A BOP scene or a bag is taken as posed views of one object.
"""

from __future__ import annotations

import argparse
import dataclasses
from pathlib import Path
from typing import Any

from ipoly_ros.cli.objects import (
    detail_text,
    kind_text,
    length_text,
    object_record,
    warn_of_lookalikes,
)
from ipoly_ros.cli.options import add_settings_options, load_settings, millimetres
from ipoly_ros.cli.output import for_each, print_line, print_record
from ipoly_ros.cli.shots import add_input_options, for_each_shot, read_options, views_to_fuse
from ipoly_ros.errors import InputError, SettingsError
from ipoly_ros.geometry.view import View
from ipoly_ros.io.geometry_files import in_metres, read_geometry
from ipoly_ros.io.grasp_files import read_grasps, with_grasps
from ipoly_ros.io.kinds import kind_of_input, kinds_of
from ipoly_ros.io.library.store import LibraryStore
from ipoly_ros.io.library.stored_object import Source, enroll_source, kind_of
from ipoly_ros.io.reading import naming
from ipoly_ros.io.shots import Shot
from ipoly_ros.recognition.models.enrolment import enroll_views


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("library", type=Path, metavar="LIBRARY", help="a folder; made if needed")
    parser.add_argument("files", type=Path, nargs="+", metavar="FILE")
    parser.add_argument("--name", help="of the one object, in place of the file's stem")
    parser.add_argument("--replace", action="store_true", help="overwrite objects of these names")
    parser.add_argument(
        "--detail",
        type=millimetres,
        metavar="MM",
        help="the smallest difference of surface that matters (default: 0.5, or the roughness)",
    )
    parser.add_argument(
        "--scenery", action="store_true", help="a bin, fixture or gripper, which is never reported"
    )
    parser.add_argument("--grasps", type=Path, metavar="YAML", help="of the one object")
    parser.add_argument(
        "--views", action="store_true", help="take all the files as posed views of one object"
    )
    parser.add_argument("--instance", type=int, metavar="N", help="the mask to follow in a scene")
    add_input_options(parser)
    add_settings_options(parser)


def run(args: argparse.Namespace) -> int:
    groups = [args.files] if args.views else [[file] for file in args.files]
    if args.name is not None and len(groups) > 1:
        raise SettingsError("--name names one object: give one file, or add --views")
    if args.grasps and len(groups) > 1:
        raise SettingsError("--grasps is for one object: give one file, or add --views")
    store, grasps = LibraryStore(args.library), args.grasps and read_grasps(args.grasps)
    records: dict[str, dict[str, Any]] = {}

    def enroll_group(files: list[Path]) -> None:
        name = _default_name(files[0]) if args.name is None else args.name
        with naming(files[0]):
            if name in records:
                raise InputError(f"{records[name]['source']} has just taken the name {name!r}")
            store.check_name(name, args.replace)
            model, source = _model_and_source(name, files, args)
            store.add(with_grasps(model, grasps) if grasps else model, source, args.replace)
        records[name] = {"source": str(files[0])} | object_record(model, kind_of(source))
        if not args.json:
            print_line(describe_enrolled(records[name]))

    try:
        status = for_each(groups, enroll_group, "enrolling")
        warn_of_lookalikes(list(records.values()), store)
    finally:
        for record in records.values():
            print_record(record, args.json, ())
    return status


def describe_enrolled(record: dict[str, Any]) -> str:
    """Return the line that shows a wrong unit or a poor fit at a glance."""
    size, error = (length_text(record[key], record["kind"]) for key in ("size", "fit_error"))
    line = f"enrolled {record['name']}: {kind_text(record)}, size {size}, fit error {error}"
    if record["kind"] == "contour":
        return line
    return f"{line}, detail {detail_text(record)}, symmetry {record['symmetry_description']}"


def _default_name(path: Path) -> str:
    return path.resolve().name if path.is_dir() else path.stem


def _model_and_source(name: str, files: list[Path], args: argparse.Namespace) -> tuple[Any, Source]:
    if args.views or kind_of_input(files[0]) != "geometry":
        return enroll_views(name, _posed_views(files, args), args.detail, args.scenery)
    geometry, kinds = read_geometry(files[0]), kinds_of(args.files)
    flat = geometry.dimension == 2
    options = read_options(args, posed=False).among("geometry", kinds)
    options.check("a contour" if flat else "a whole object")
    if kinds == {"geometry"} and (args.instance is not None or args.config or args.set):
        raise InputError("--instance, --config and --set can be used only on posed views")
    source = geometry.finite_points() if flat else in_metres(geometry, args.units)
    return enroll_source(name, source, args.detail, args.scenery), source


def _posed_views(files: list[Path], args: argparse.Namespace) -> list[View]:
    settings = load_settings(args).perception
    views: list[View] = []

    def keep(_: Path, shot: Shot) -> None:
        found = views_to_fuse(shot, settings)
        if args.instance is not None:
            if shot.masks is None:
                raise InputError("has no masks for --instance to choose from")
            found = {key: view for key, view in found.items() if key == args.instance}
        if len(found) > 1:
            raise InputError(f"has {len(found)} masks; choose one with --instance")
        views.extend(dataclasses.replace(view, scene=None) for view in found.values())

    if for_each_shot(files, read_options(args, posed=True), keep, kinds_of(args.files)):
        raise InputError("not enrolled, as some of its views cannot be used")
    return views
