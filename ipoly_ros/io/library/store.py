"""A library on disk: a folder that only ever changes by whole objects."""

from __future__ import annotations

import dataclasses
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ipoly_ros.errors import InputError, LibraryError
from ipoly_ros.geometry.adapters import as_mesh
from ipoly_ros.io.atomic import PARTIAL, locked
from ipoly_ros.io.library.manifest import (
    FILE_NAME,
    KEY_PATTERN,
    Entry,
    read_manifest,
    write_manifest,
)
from ipoly_ros.io.library.stored_object import (
    FOLDER,
    Source,
    StoredObject,
    enroll_source,
    pack_source,
)

if TYPE_CHECKING:
    from ipoly_ros.recognition.contours.model import ContourModel
    from ipoly_ros.recognition.models.library import Library
    from ipoly_ros.recognition.models.model import Model

MAX_NAME_LENGTH = 255
_OWN_FILE = re.compile(rf"({KEY_PATTERN})(\.npz|\.index|{re.escape(PARTIAL)})")


class NameTakenError(LibraryError, InputError):
    """The library is sound and refuses this one object, so a batch can go on."""


class LibraryStore:
    """Reads and changes the library at a path. Any number of processes may share it."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()

    def entries(self) -> dict[str, Entry]:
        """Return what the library lists, by name, without opening the objects."""
        with self._opened() as entries:
            return entries

    def load(self) -> Library:
        """Return the meshes and clouds, ready for recognition."""
        from ipoly_ros.recognition.models.library import Library

        return Library(self._models(("mesh", "cloud")))

    def contours(self) -> list[ContourModel]:
        """Return the 2D objects."""
        return self._models(("contour",))

    def objects(self) -> Iterator[StoredObject]:
        """Yield every object's files. Writers wait until the last has been taken."""
        with self._opened() as entries:
            yield from (StoredObject(self.path, entry) for entry in entries.values())

    def source(self, name: str) -> Source:
        """Return the geometry that an object was enrolled from."""
        with self._opened() as entries:
            return StoredObject(self.path, self._entry(entries, name)).source()

    def check_name(self, name: str, replace: bool = False) -> None:
        """Raise what `add` would for this name, before the work of enrolling."""
        self._check_name(self.entries() if self._exists() else {}, name, replace)

    def add(self, model: Model | ContourModel, source: Source, replace: bool = False) -> None:
        """Save a model with its mesh, cloud or contour (n, 2). Creates the library if needed.

        An object that is replaced keeps its grasps if its geometry is the same.
        """
        from ipoly_ros.recognition.models.library import MAX_OBJECTS

        entry, data = pack_source(model, as_mesh(source))
        with self._changed(create=True) as entries:
            self._check_name(entries, model.name, replace)
            entries[model.name] = _with_grasps_of(entries.get(model.name, entry), entry)
            if len(entries) > MAX_OBJECTS:
                raise LibraryError(f"{self.path}: a library holds at most {MAX_OBJECTS:,} objects")
            StoredObject(self.path, entry).write(data, model)

    def set_detail(self, name: str, detail: float | None) -> Model:
        """Enrol an object again with another detail, in metres. None is the default."""
        with self._changed() as entries:
            old = self._entry(entries, name)
            if old.kind == "contour":
                raise LibraryError(f"{self.path}: {name!r} is a 2D contour, which has no detail")
            source = StoredObject(self.path, old).source()
            model = enroll_source(name, source, detail, old.scenery)
            entry, data = pack_source(model, source)
            entries[name] = dataclasses.replace(entry, grasps=old.grasps)
            StoredObject(self.path, entry).write(data, model)
        return model

    def set_grasps(self, name: str, grasps: dict[str, Any] | None) -> None:
        """Replace an object's grasps, which `entries` gives back. They must be JSON values."""
        with self._changed() as entries:
            entries[name] = dataclasses.replace(self._entry(entries, name), grasps=grasps)

    def remove(self, *names: str) -> None:
        """Remove objects, damaged or not: all of them or, if a name is unknown, none."""
        with self._changed() as entries:
            for name in dict.fromkeys(names):
                del entries[self._entry(entries, name).name]

    def rename(self, old: str, new: str) -> None:
        """Give an object a name that no other has."""
        with self._changed() as entries:
            entry = self._entry(entries, old)
            if new in entries:
                raise LibraryError(f"{self.path}: already has an object {new!r}")
            self._check_name(entries, new, replace=False)
            del entries[old]
            entries[new] = dataclasses.replace(entry, name=new)

    def _models(self, kinds: tuple[str, ...]) -> list:
        with self._opened() as entries:
            chosen = [entry for entry in entries.values() if entry.kind in kinds]
            return [StoredObject(self.path, entry).model() for entry in chosen]

    def _entry(self, entries: dict[str, Entry], name: str) -> Entry:
        if name not in entries:
            raise LibraryError(f"{self.path}: has no object {name!r}")
        return entries[name]

    def _check_name(self, entries: dict[str, Entry], name: str, replace: bool) -> None:
        has_control = re.search(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", name)
        if has_control or not name.strip() or len(name) > MAX_NAME_LENGTH:
            raise InputError(f"a name is 1 to {MAX_NAME_LENGTH} printable characters, not {name!r}")
        if name in entries and not replace:
            raise NameTakenError(f"{self.path} already has an object {name!r}; use --replace")

    def _exists(self) -> bool:
        """Say whether there is a library here. Objects with no list are damage, not absence."""
        if self.path.exists() and not self.path.is_dir():
            raise LibraryError(f"{self.path}: a library is a folder, and this is a file")
        if (self.path / FILE_NAME).exists():
            return True
        has_objects = any(_OWN_FILE.fullmatch(file.name) for file in self.path.glob(f"{FOLDER}/*"))
        if has_objects and not (self.path / FILE_NAME).exists():  # A writer may have come since.
            raise LibraryError(f"{self.path}: the library is damaged: {FILE_NAME} is missing")
        return False

    @contextmanager
    def _opened(self, exclusive: bool = False, create: bool = False) -> Iterator[dict[str, Entry]]:
        try:
            if not self._exists():
                if not create:
                    raise LibraryError(f"{self.path}: no library is here; `ipoly enroll` makes one")
                self.path.mkdir(parents=True, exist_ok=True)
            with locked(self.path, exclusive):
                if create and not self._exists():
                    write_manifest(self.path, [])
                yield read_manifest(self.path)
        except OSError as error:
            raise LibraryError(f"{self.path}: {error.strerror or error}") from error

    @contextmanager
    def _changed(self, create: bool = False) -> Iterator[dict[str, Entry]]:
        """Yield the entries to edit, and commit them unless the edit raises."""
        with self._opened(exclusive=True, create=create) as entries:
            try:
                yield entries
                write_manifest(self.path, entries.values())
            finally:
                self._sweep()

    def _sweep(self) -> None:
        """Delete the files of removed objects, and what a failed or killed writer left behind."""
        entries = read_manifest(self.path).values()
        kept = {f"{each.key}.npz" for each in entries}
        kept |= {f"{each.index_key}.index" for each in entries}
        for file in [*self.path.glob(f"{FOLDER}/*"), *self.path.glob(f"*{PARTIAL}")]:
            if _OWN_FILE.fullmatch(file.name) and file.name not in kept:
                file.unlink()


def _with_grasps_of(old: Entry, new: Entry) -> Entry:
    if new.grasps:
        return new
    if old.key == new.key:
        return dataclasses.replace(new, grasps=old.grasps)
    if old.grasps:
        logging.getLogger("ipoly_ros").warning(
            "%r has new geometry, which its grasps may not fit: give them again.", new.name
        )
    return new
