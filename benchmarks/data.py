"""The public meshes, and a library of them that is kept between runs."""

from __future__ import annotations

from functools import cache
from pathlib import Path

import trimesh

from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.io.library.store import LibraryStore
from ipoly_ros.recognition.models.enrolment import enroll
from ipoly_ros.recognition.models.library import Library

KEPT_IN = Path(__file__).parents[1] / "build" / "ycb-library"


@cache
def ycb_meshes(data: Path) -> dict[str, Mesh]:
    """Return the meshes of `data`/meshes by name."""
    loaded = {path.stem: trimesh.load(path) for path in sorted((data / "meshes").glob("*.ply"))}
    return {name: Mesh(mesh.vertices, mesh.faces) for name, mesh in loaded.items()}


@cache
def ycb_library(data: Path) -> Library:
    """Return those meshes, enrolled."""
    store, meshes = LibraryStore(KEPT_IN), ycb_meshes(data)
    kept = store.entries() if KEPT_IN.exists() else ()
    for name, mesh in meshes.items():
        if name not in kept:
            store.add(enroll(name, mesh), mesh)
    library = store.load()
    return Library(library[name] for name in meshes)
