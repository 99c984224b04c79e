"""The public meshes, and the models and frames that are kept in build/ between runs."""

from __future__ import annotations

import hashlib
import pickle
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import TypeVar

import trimesh

from ipoly_ros import Library, Mesh, enroll
from ipoly_ros.recognition.models.model import Model

ROOT = Path(__file__).parents[1]
KEPT_IN = ROOT / "build" / "benchmarks"
ENROLLING = ("ipoly_ros/recognition/models/*.py", "ipoly_ros/recognition/proposals/*.py")

KeptT = TypeVar("KeptT")


def kept(key: object, sources: tuple[str, ...], make: Callable[[], KeptT]) -> KeptT:
    """Return what `make` gave for this key before, unless one of its source files has changed."""
    file, version = KEPT_IN / f"{_digest(repr(key).encode())}.pickle", _version(sources)
    if file.exists():
        with file.open("rb") as stream:
            if pickle.load(stream) == version:
                return pickle.load(stream)
    made = make()
    KEPT_IN.mkdir(parents=True, exist_ok=True)
    file.with_suffix(".partial").write_bytes(pickle.dumps(version) + pickle.dumps(made))
    file.with_suffix(".partial").replace(file)
    return made


def fingerprint(mesh: Mesh) -> str:
    return _digest(mesh.vertices.tobytes() + mesh.triangles.tobytes())


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]


@cache
def _version(sources: tuple[str, ...]) -> str:
    files = sorted(file for pattern in sources for file in ROOT.glob(pattern))
    return _digest(b"".join(file.read_bytes() for file in files))


def model_of(name: str, mesh: Mesh, scenery: bool = False) -> Model:
    """Return a mesh, enrolled with default settings."""
    key = (name, fingerprint(mesh), scenery)
    return kept(key, ENROLLING, lambda: enroll(name, mesh, scenery=scenery))


def library_of(meshes: Mapping[str, Mesh]) -> Library:
    return Library(model_of(name, mesh) for name, mesh in meshes.items())


@cache
def meshes_in(folder: Path) -> dict[str, Mesh]:
    """Return the PLY meshes in and under a folder, by name."""
    loaded = {path.stem: trimesh.load(path) for path in sorted(folder.rglob("*.ply"))}
    if not loaded:
        raise SystemExit(f"{folder}: has no PLY meshes; see docs/benchmarks.md")
    return {name: Mesh(mesh.vertices, mesh.faces) for name, mesh in loaded.items()}


def ycb_meshes(data: Path) -> dict[str, Mesh]:
    return meshes_in(data / "meshes")


@cache
def ycb_library(data: Path) -> Library:
    return library_of(ycb_meshes(data))
