"""The libraries that only some simulations need."""

from __future__ import annotations

import importlib
from typing import Any

from ipoly_ros.errors import IpolyError


def extra(module: str, purpose: str) -> Any:
    """Import a module of the `simulation` extra, or say how to get it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        advice = "install the package with its extra, as in pip install '.[simulation]'"
        raise IpolyError(f"{purpose} needs {module}: {advice} ({error})") from error
