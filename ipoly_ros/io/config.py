"""Settings from YAML."""

from __future__ import annotations

import json
from collections.abc import Container, Iterator
from pathlib import Path
from typing import Any

from ipoly_ros.errors import SettingsError
from ipoly_ros.io.reading import reading
from ipoly_ros.settings import GroupT, SettingsGroup

MAX_CONFIG_BYTES = 1 << 20


def read_config(path: str | Path, defaults: GroupT) -> GroupT:
    """Return `defaults` changed by a YAML file of nested or dotted names."""
    with reading(path, MAX_CONFIG_BYTES) as file:
        tree = parse_yaml(file.read_bytes()) or {}
        if not isinstance(tree, dict):
            raise SettingsError("expected lines of the form `name: value`")
        changes: dict[str, Any] = {}
        for name, value in _leaves(tree):
            if name in changes:
                raise SettingsError(f"{name} is set twice")
            defaults.updated({name: value})
            changes[name] = value
        return defaults.updated(changes)


def write_config(path: Path, settings: SettingsGroup, names: Container[str]) -> None:
    """Write some of the settings for `read_config`, one to a line."""
    values = {name: value for name, value, _ in settings.flattened() if name in names}
    path.write_text("".join(f"{name}: {json.dumps(value)}\n" for name, value in values.items()))


def parse_yaml(text: str | bytes) -> Any:
    """Parse YAML 1.2, in which 1e-3 is a number and a repeated key is an error."""
    from ruamel.yaml import YAML, YAMLError

    try:
        return YAML(typ="safe", pure=True).load(text)
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f" on line {mark.line + 1}" if mark else ""
        cause = " ".join(str(getattr(error, "problem", None) or error).split())
        raise SettingsError(f"invalid YAML{place}: {cause}") from error


def _leaves(tree: dict, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if isinstance(value, dict) and value:
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
