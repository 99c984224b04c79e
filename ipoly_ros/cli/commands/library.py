"""List a library's objects, checking each for damage; or remove, rename, change or export some."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

from ipoly_ros.cli.objects import add_lookalikes, detail_text, kind_text, length_text, object_record
from ipoly_ros.cli.options import check_output, millimetres
from ipoly_ros.cli.output import (
    BAD_INPUT,
    print_error,
    print_line,
    print_record,
    progress,
    table_lines,
)
from ipoly_ros.errors import InputError, LibraryError
from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.io.geometry_files import write_mesh
from ipoly_ros.io.grasp_files import grasp_lines, read_grasps, save_grasps, stored_model
from ipoly_ros.io.library.store import LibraryStore
from ipoly_ros.io.meshing import fused_mesh
from ipoly_ros.recognition.models.grasps import Grasps
from ipoly_ros.recognition.models.library import Library

HEADINGS = ("name", "kind", "size", "degree", "fit error", "detail", "symmetry", "look-alikes")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("library", type=Path, metavar="LIBRARY")
    change = parser.add_mutually_exclusive_group()
    change.add_argument("--remove", nargs="+", metavar="NAME", help="delete objects")
    change.add_argument("--rename", nargs=2, metavar=("OLD", "NEW"), help="rename an object")
    change.add_argument(
        "--detail", nargs=2, metavar=("NAME", "MM"), help="change a detail; MM may be `default`"
    )
    change.add_argument("--grasps", metavar="NAME", help="print an object's grasps as YAML")
    change.add_argument("--set-grasps", nargs=2, metavar=("NAME", "YAML"), help="replace them")
    change.add_argument(
        "--export", nargs=2, metavar=("NAME", "FILE"), help="write an object as a mesh, in metres"
    )


def run(args: argparse.Namespace) -> int:
    store = LibraryStore(args.library)
    if args.remove:
        store.remove(*args.remove)
        for name in args.remove:
            print_record({"removed": name}, args.json, f"removed {name}")
    elif args.rename:
        old, new = args.rename
        store.rename(old, new)
        print_record({"renamed": old, "name": new}, args.json, f"renamed {old} to {new}")
    elif args.detail:
        name, length = args.detail
        model = store.set_detail(name, None if length == "default" else millimetres(length))
        record = object_record(model, store.entries()[name].kind)
        text = f"{name}: detail {detail_text(record)}, symmetry {record['symmetry_description']}"
        print_record(record, args.json, text)
    elif args.set_grasps:
        name, file = args.set_grasps
        save_grasps(store, name, grasps := read_grasps(file))
        text = f"{name}: {len(grasps.T_model_grasps)} grasps"
        print_record({"name": name} | grasps.to_json(), args.json, text)
    elif args.grasps is not None:
        grasps = stored_model(store, args.grasps).grasps or Grasps()
        print_record({"name": args.grasps} | grasps.to_json(), args.json, grasp_lines(grasps))
    elif args.export:
        _export(store, args.export[0], Path(args.export[1]), args.json)
    else:
        return _list(store, args.json)
    return 0


def _export(store: LibraryStore, name: str, file: Path, as_json: bool) -> None:
    check_output(file, (".ply", ".stl", ".obj", ".glb"))
    if file.exists():
        raise InputError(f"{file}: already exists, and may be the only copy of some CAD")
    mesh = store.source(name)
    if not isinstance(mesh, Mesh):
        raise InputError(f"{name!r} is a 2D contour, which has no mesh")
    write_mesh(file, mesh := mesh if len(mesh.triangles) else fused_mesh(mesh))
    record = {"exported": name, "file": str(file), "triangles": len(mesh.triangles)}
    print_record(record, as_json, f"wrote {name} to {file}: {len(mesh.triangles):,} triangles")


def _list(store: LibraryStore, as_json: bool) -> int:
    """List every sound object, and name every damaged one."""
    records, solids, status = [], [], 0
    for stored in progress(store.objects(), "checking", len(store.entries())):
        try:
            stored.source()
            model = stored.model()
        except LibraryError as error:
            print_error(error)
            status = BAD_INPUT
            continue
        records.append(object_record(model, stored.entry.kind))
        if stored.entry.kind != "contour":
            solids.append(model)
    add_lookalikes(records, Library(solids))
    heading, *lines = table_lines([HEADINGS, *map(_cells, records)])
    if not as_json:
        print_line(heading)
    for record, line in zip(records, lines, strict=True):
        print_record(record, as_json, line)
    return status


def _cells(record: dict[str, Any]) -> list[object]:
    size, error = (length_text(record[key], record["kind"]) for key in ("size", "fit_error"))
    named = [
        detail_text(record),
        record["symmetry_description"] or "",
        ", ".join(record["lookalikes"]),
    ]
    return [record["name"], kind_text(record), size, record["degree"], error, *named]
