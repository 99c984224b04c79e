"""`library.json`, the list of a library's objects. Replacing it is what commits a change."""

from __future__ import annotations

import hashlib
import json
import re
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ipoly_ros.errors import LibraryError
from ipoly_ros.io.atomic import write_atomically

FORMAT = 2
FILE_NAME = "library.json"
KINDS = ("mesh", "cloud", "contour")
KEY_PATTERN = "[0-9a-f]{32}"
_FIELD_COUNTS = {1: 4, 2: 7}


@dataclass(frozen=True)
class Entry:
    """One object. Its files are named by `key`, the hash of its source file, never by `name`.

    Attributes:
        detail: The smallest difference of surface that matters, in metres; None is the default.
        scenery: Whether it is explained and never reported.
        grasps: How it may be gripped, as JSON values; None if nobody has said.
    """

    name: str
    kind: str
    key: str
    source_bytes: int
    detail: float | None = None
    scenery: bool = False
    grasps: dict[str, Any] | None = None

    @property
    def index_key(self) -> str:
        """Names the index, which depends on the detail as well as on the source."""
        return self.key if self.detail is None else key_of(f"{self.key} {self.detail!r}".encode())


def key_of(data: bytes) -> str:
    """Return the hash that names a file."""
    return hashlib.sha256(data).hexdigest()[:32]


def read_manifest(folder: Path) -> dict[str, Entry]:
    """Return the entries by name. Those of format 1 have the defaults for the later fields."""
    file = folder / FILE_NAME
    try:
        content = json.loads(file.read_bytes())
        if content["format"] > FORMAT:
            raise LibraryError(
                f"{folder}: the library has format {content['format']}, newer than the "
                f"{FORMAT} that this version reads; upgrade ipoly_ros"
            )
        entries = [Entry(**fields) for fields in content["objects"]]
        checksum = _checksum(entries, content["format"])
        if content["checksum"] != checksum or not all(map(_is_sound, entries)):
            raise ValueError("its checksum or an entry is wrong")
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        cause = " ".join(str(error).split())
        raise LibraryError(f"{file}: the library's list of objects is damaged: {cause}") from error
    return {entry.name: entry for entry in entries}


def write_manifest(folder: Path, entries: Iterable[Entry]) -> None:
    """Replace the list of objects."""
    ordered = sorted(entries, key=lambda entry: entry.name)
    objects = [vars(entry) for entry in ordered]
    content = {"format": FORMAT, "checksum": _checksum(ordered, FORMAT), "objects": objects}
    write_atomically(folder / FILE_NAME, json.dumps(content, indent=1).encode() + b"\n")


def _checksum(entries: list[Entry], format_number: int) -> int:
    rows = [list(vars(each).values())[: _FIELD_COUNTS[format_number]] for each in entries]
    return zlib.crc32(json.dumps(rows, sort_keys=True).encode())


def _is_sound(entry: Entry) -> bool:
    return (
        isinstance(entry.name, str)
        and entry.kind in KINDS
        and bool(re.fullmatch(KEY_PATTERN, entry.key))
    )
