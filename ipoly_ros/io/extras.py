"""The large libraries that only some features need."""

from __future__ import annotations

import importlib
from typing import Any

from ipoly_ros.errors import SettingsError

EXTRAS = {"open3d": "open3d", "cascadio": "step"}
EXTRAS |= dict.fromkeys(("cv2", "manifold3d", "mujoco"), "simulation")
"""Each module's extra in setup.py."""


def import_extra(module: str) -> Any:
    """Return an optional module, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        advice = f"run `pip install '.[{EXTRAS[module]}]'` in ipoly_ros's folder"
        raise SettingsError(f"this needs {module} ({error}); {advice}") from error
