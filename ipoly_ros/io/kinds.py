"""Which kind of input a path is."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Literal

from ipoly_ros.errors import InputError

DEPTH_SUFFIXES = (".png", ".tif", ".tiff")
BAG_SUFFIXES = (".bag", ".mcap", ".db3")
RUN_SETTINGS = "settings.yaml"


def kind_of_input(path: Path) -> Literal["geometry", "depth", "scene", "bag"]:
    """Tell a file by its extension, and a folder by what it holds."""
    if not path.is_dir():
        suffix = path.suffix.lower()
        return (
            "bag" if suffix in BAG_SUFFIXES else "depth" if suffix in DEPTH_SUFFIXES else "geometry"
        )
    if bag_files(path):
        return "bag"
    if (path / "depth").is_dir() or (path / "scene_camera.json").exists():
        return "scene"
    raise InputError(
        f"{path}: is a folder, but no BOP scene (scene_camera.json) or ROS 2 bag (.mcap, .db3)"
    )


def kinds_of(paths: Iterable[Path]) -> set[str]:
    """Return the kinds in a batch. What is of none is refused in its turn."""
    kinds: set[str] = set()
    for path in paths:
        with suppress(InputError):
            kinds.add(kind_of_input(path))
    return kinds


def bag_files(path: Path) -> list[Path]:
    """Return what to open of a bag. A recorder that was killed leaves its files no metadata."""
    if not path.is_dir() or (path / "metadata.yaml").exists():
        return [path]
    return sorted(file for file in path.iterdir() if file.suffix in (".mcap", ".db3"))


def is_saved_run(path: Path) -> bool:
    """Say whether a path is a bag that holds the settings of the run that it records."""
    return (path / RUN_SETTINGS).is_file() and bool(bag_files(path))


def is_series(path: Path) -> bool:
    """Say whether a path may hold many frames, as scenes and bags do."""
    return path.is_dir() or path.suffix.lower() in BAG_SUFFIXES
