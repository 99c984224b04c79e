"""Active sensing: what an object is, where it is, and where to look next.

The names here are imported on first use, so that the command line starts at once.
"""

from __future__ import annotations

import importlib
from typing import Any

_NAMES_BY_MODULE = {
    "algebra.polynomial": "Polynomial",
    "errors": "InputError IpolyError LibraryError SettingsError",
    "estimation.fits": "fit_gradient_one fit_maximum_likelihood fit_taubin",
    "estimation.quadrics": "fit_quadric",
    "geometry.camera": "Camera DepthImage",
    "geometry.mesh": "Mesh",
    "geometry.view": "Frame View",
    "io.frames": "read_frame",
    "io.grasp_files": "read_grasps save_grasps",
    "io.geometry_files": "read_mesh write_mesh",
    "io.meshing": "fused_mesh",
    "io.pictures.results": "draw_results",
    "io.library.store": "LibraryStore",
    "loop": "Loop Settings",
    "perception.extract": "extract_views",
    "recognition.belief": "Belief RecognitionSettings recognize",
    "recognition.contours.enrolment": "enroll_contour",
    "recognition.contours.matching": "recognize_contour",
    "recognition.models.enrolment": "enroll enroll_views",
    "recognition.models.grasps": "Grasps Gripper",
    "recognition.models.library": "Library",
    "recognition.methods.registry": "make_belief",
    "recognition.result": "Candidate Result",
    "robot.grasping": "clear_grasps",
    "threads": "limit_threads",
}
_HOMES = {name: home for home, names in _NAMES_BY_MODULE.items() for name in names.split()}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
