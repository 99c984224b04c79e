"""`library.json`, the list of a library's objects. Replacing it is what commits a change."""

from __future__ import annotations

import json
import re
import zlib
from collections.abc import Iterable
from dataclasses import asdict, astuple, dataclass
from pathlib import Path

from ipoly_ros.errors import LibraryError
from ipoly_ros.io.atomic import write_atomically

FORMAT = 1
FILE_NAME = "library.json"
KINDS = ("mesh", "cloud", "contour")
KEY_PATTERN = "[0-9a-f]{32}"


@dataclass(frozen=True)
class Entry:
    """One object. Its files are named by `key`, the hash of its source file, never by `name`."""

    name: str
    kind: str
    key: str
    source_bytes: int


def read_manifest(folder: Path) -> dict[str, Entry]:
    """Return the entries by name."""
    file = folder / FILE_NAME
    try:
        content = json.loads(file.read_bytes())
        if content["format"] > FORMAT:
            raise LibraryError(
                f"{folder}: the library has format {content['format']}, newer than the "
                f"{FORMAT} that this version reads; upgrade ipoly_ros"
            )
        entries = [Entry(**fields) for fields in content["objects"]]
        if content["checksum"] != _checksum(entries) or not all(map(_is_sound, entries)):
            raise ValueError("its checksum or an entry is wrong")
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        cause = " ".join(str(error).split())
        raise LibraryError(f"{file}: the library's list of objects is damaged: {cause}") from error
    return {entry.name: entry for entry in entries}


def write_manifest(folder: Path, entries: Iterable[Entry]) -> None:
    """Replace the list of objects."""
    ordered = sorted(entries, key=lambda entry: entry.name)
    objects = [asdict(entry) for entry in ordered]
    content = {"format": FORMAT, "checksum": _checksum(ordered), "objects": objects}
    write_atomically(folder / FILE_NAME, json.dumps(content, indent=1).encode() + b"\n")


def _checksum(entries: list[Entry]) -> int:
    return zlib.crc32(json.dumps([astuple(each) for each in entries]).encode())


def _is_sound(entry: Entry) -> bool:
    return (
        isinstance(entry.name, str)
        and entry.kind in KINDS
        and bool(re.fullmatch(KEY_PATTERN, entry.key))
    )
