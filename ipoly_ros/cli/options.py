"""Options that several commands share."""

from __future__ import annotations

import argparse
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ipoly_ros.errors import InputError, SettingsError
from ipoly_ros.io.units import UNITS

if TYPE_CHECKING:
    from ipoly_ros.loop import Settings


def check_output(path: Path | None, suffixes: Sequence[str], inputs: Sequence[Path] = ()) -> None:
    """Refuse, before any work, a file that cannot be written or that is an input."""
    if path is None:
        return
    if path.suffix.lower() not in suffixes:
        raise InputError(f"{path}: the name must end in {', '.join(suffixes)}")
    if not path.parent.is_dir():
        raise InputError(f"{path}: its folder does not exist")
    if path.exists() and any(each.exists() and path.samefile(each) for each in inputs):
        raise InputError(f"{path}: is an input, and would be overwritten")


def millimetres(text: str) -> float:
    """Return an option's positive length in metres."""
    with suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text) / 1000
    raise SettingsError(f"--detail takes a positive number of millimetres, not {text!r}")


def add_units_option(parser: argparse.ArgumentParser) -> None:
    """Add `--units`, which is None when the user has not said."""
    parser.add_argument("--units", choices=UNITS, help="the files' unit of length (default: m)")


def add_settings_options(parser: argparse.ArgumentParser) -> None:
    """Add `--config` and `--set`, which `load_settings` reads."""
    parser.add_argument("--config", type=Path, metavar="FILE", help="a YAML file of settings")
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="change one setting, such as recognition.confidence=0.99",
    )


def load_settings(
    args: argparse.Namespace, overrides: Mapping[str, Any] | None = None, saved: Path | None = None
) -> Settings:
    """Return the defaults, changed by a saved file, `--config`, `--set`, then the overrides."""
    from ipoly_ros.io.config import parse_yaml, read_config
    from ipoly_ros.loop import Settings

    settings = Settings()
    for file in filter(None, (saved, args.config)):
        settings = read_config(file, settings)
    changes = {}
    for assignment in args.set:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise SettingsError(f"--set takes NAME=VALUE, not {assignment!r}")
        changes[name.strip()] = parse_yaml(value)
    changes |= {name: value for name, value in (overrides or {}).items() if value is not None}
    return settings.updated(changes)
