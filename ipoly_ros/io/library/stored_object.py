"""One object's two files: its source geometry, and the index that is derived from it."""

from __future__ import annotations

import io
import logging
import zipfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ipoly_ros.errors import InputError, LibraryError, SettingsError
from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.io.atomic import write_atomically
from ipoly_ros.io.library.array_file import load_arrays, pack_arrays
from ipoly_ros.io.library.manifest import Entry, key_of

FOLDER = "objects"
Source = Mesh | np.ndarray
_log = logging.getLogger("ipoly_ros")


@dataclass(frozen=True)
class Indexer:
    """How one kind of object is enrolled and restored."""

    version: int
    enroll: Callable[..., Any]
    restore: Callable[[str, dict[str, np.ndarray]], Any]


def indexer(kind: str) -> Indexer:
    """Return the indexer of contours, or that of meshes and clouds."""
    if kind == "contour":
        from ipoly_ros.recognition.contours import enrolment as contours
        from ipoly_ros.recognition.contours.model import ContourModel

        return Indexer(contours.INDEX_VERSION, contours.enroll_contour, ContourModel.from_arrays)
    from ipoly_ros.recognition.models import enrolment
    from ipoly_ros.recognition.models.model import Model

    return Indexer(enrolment.INDEX_VERSION, enrolment.enroll, Model.from_arrays)


def kind_of(source: Source) -> str:
    """Return `mesh`, `cloud` or `contour`."""
    if not isinstance(source, Mesh):
        return "contour"
    return "mesh" if len(source.triangles) else "cloud"


def enroll_source(
    name: str, source: Source, detail: float | None = None, scenery: bool = False
) -> Any:
    """Return the model of a mesh, a cloud or a contour."""
    enroll = indexer(kind_of(source)).enroll
    if kind_of(source) != "contour":
        return enroll(name, source, detail, scenery)
    if detail is not None or scenery:
        raise InputError("a 2D contour has no detail, and cannot be scenery")
    return enroll(name, source)


def pack_source(model: Any, source: Source) -> tuple[Entry, bytes]:
    """Return an object's entry and its source as NPZ. Equal sources give equal bytes."""
    arrays = (
        {"vertices": np.asarray(source, float)} if kind_of(source) == "contour" else vars(source)
    )
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for key, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{key}.npy"), "w") as member:
                np.save(member, array, allow_pickle=False)
    data = buffer.getvalue()
    entry = Entry(model.name, kind_of(source), key_of(data), len(data))
    if entry.kind != "contour":
        detail = None if model.stated_detail is None else float(model.stated_detail)
        grasps = model.grasps and model.grasps.to_json()
        entry = replace(entry, detail=detail, scenery=bool(model.scenery), grasps=grasps)
    return entry, data


class StoredObject:
    """The files of one entry of a library."""

    def __init__(self, library: Path, entry: Entry) -> None:
        self.entry = entry
        self.source_file = library / FOLDER / f"{entry.key}.npz"
        self.index_file = library / FOLDER / f"{entry.index_key}.index"
        self._title = f"{library}: the object {entry.name!r}"

    def write(self, source_data: bytes, model: Any) -> None:
        """Write both files."""
        self.source_file.parent.mkdir(exist_ok=True)
        write_atomically(self.source_file, source_data)
        self._write_index(model)

    def source(self) -> Source:
        """Return the geometry that was enrolled, after checking every byte of it."""
        self._check_source_size()
        data = self.source_file.read_bytes()
        if key_of(data) != self.entry.key:
            raise self._damaged("its source geometry has changed")
        with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
            if self.entry.kind == "contour":
                return arrays["vertices"]
            return Mesh(arrays["vertices"], arrays["triangles"])

    def model(self) -> Any:
        """Return the model, rebuilt from the source if the index is out of date or damaged."""
        self._check_source_size()
        maker = indexer(self.entry.kind)
        try:
            arrays, notes = load_arrays(self.index_file)
            if notes["key"] != self.entry.index_key:
                raise ValueError("it is another object's")
            if notes["version"] == maker.version:
                return self._as_listed(maker.restore(self.entry.name, arrays))
            cause = "has an index of another version"
        except FileNotFoundError:
            cause = "has no index"
        except (ValueError, KeyError, TypeError):
            cause = "has a damaged index"
        return self._as_listed(self._rebuild(cause))

    def _as_listed(self, model: Any) -> Any:
        if self.entry.kind == "contour":
            return model
        from ipoly_ros.recognition.models.grasps import Grasps

        entry = self.entry
        try:
            grasps = Grasps.from_json(entry.grasps) if entry.grasps else None
        except (InputError, SettingsError) as error:
            raise self._damaged(f"its grasps: {error}") from error
        return replace(model, stated_detail=entry.detail, scenery=entry.scenery, grasps=grasps)

    def _rebuild(self, cause: str) -> Any:
        source = self.source()
        _log.warning("%s %s; rebuilding it from the stored geometry.", self._title, cause)
        try:
            model = enroll_source(self.entry.name, source, self.entry.detail, self.entry.scenery)
        except InputError as error:
            raise self._damaged(f"it cannot be enrolled again: {error}") from error
        try:
            self._write_index(model)
        except OSError as error:
            _log.warning(
                "%s keeps its new index for this run only: %s.", self._title, error.strerror
            )
        return model

    def _write_index(self, model: Any) -> None:
        notes = {"key": self.entry.index_key, "version": indexer(self.entry.kind).version}
        write_atomically(self.index_file, pack_arrays(model.to_arrays(), notes))

    def _check_source_size(self) -> None:
        if not self.source_file.is_file():
            raise self._damaged(f"{self.source_file.name} is missing")
        if self.source_file.stat().st_size != self.entry.source_bytes:
            raise self._damaged(f"{self.source_file.name} has the wrong length")

    def _damaged(self, cause: str) -> LibraryError:
        return LibraryError(
            f"{self._title} is damaged ({cause}); enrol it again with --replace, or remove it"
        )
