"""Grasps in YAML files, and in a library."""

from __future__ import annotations

import json
from dataclasses import replace
from pathlib import Path

from ipoly_ros.errors import InputError
from ipoly_ros.io.config import MAX_CONFIG_BYTES, parse_yaml
from ipoly_ros.io.library.store import LibraryStore
from ipoly_ros.io.library.stored_object import StoredObject
from ipoly_ros.io.reading import reading
from ipoly_ros.recognition.models.grasps import Grasps
from ipoly_ros.recognition.models.model import Model


def read_grasps(path: str | Path) -> Grasps:
    """Return the grasps and the gripper of a YAML file."""
    with reading(path, MAX_CONFIG_BYTES) as file:
        return Grasps.from_json(parse_yaml(file.read_bytes()))


def grasp_lines(grasps: Grasps) -> list[str]:
    """Return the lines of a file that `read_grasps` takes."""
    content = grasps.to_json()
    return [
        "gripper:",
        *(f"  {name}: {json.dumps(value)}" for name, value in content["gripper"].items()),
        "grasps:" if content["grasps"] else "grasps: []",
        *(f"  - {json.dumps(pose)}" for pose in content["grasps"]),
    ]


def stored_model(store: LibraryStore, name: str) -> Model:
    """Return one object of a library, if it is of a kind that can be gripped."""
    if (entry := store.entries().get(name)) is None:
        raise InputError(f"{store.path}: has no object {name!r}")
    return _grippable(StoredObject(store.path, entry).model())


def _grippable(model: object) -> Model:
    if not isinstance(model, Model) or model.scenery:
        raise InputError("a 2D contour or scenery takes no grasps")
    return model


def with_grasps(model: object, grasps: Grasps) -> Model:
    """Return a model with these grasps, if they are on it."""
    grasps.check_near((solid := _grippable(model)).points)
    return replace(solid, grasps=grasps)


def save_grasps(store: LibraryStore, name: str, grasps: Grasps) -> None:
    """Give an object of a library these grasps, in place of any that it has."""
    with_grasps(stored_model(store, name), grasps)
    store.set_grasps(name, grasps.to_json())
