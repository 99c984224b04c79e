"""STEP solids, tessellated by OpenCASCADE."""

from __future__ import annotations

import io
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import trimesh

from ipoly_ros.errors import InputError
from ipoly_ros.io.extras import import_extra
from ipoly_ros.io.formats.cad import scene_geometry
from ipoly_ros.io.reading import Geometry
from ipoly_ros.io.units import UNITS

DEFLECTION_MM = 0.02
"""How far a facet may stray from the true surface: a 25th of the default detail."""

FACET_ANGLE = 0.25
"""Radians between neighbouring facets, so that even a small hole has 25 sides."""

_UNIT_MARKS = {"in": rb"'INCH'", "mm": rb"\.MILLI\.", "cm": rb"\.CENTI\."}


def read_step(file: Path) -> Geometry:
    """Return all the solids of a part or an assembly, where it puts them, in its own unit."""
    cascadio, data = import_extra("cascadio"), file.read_bytes()
    with _captured_stdout() as log:
        glb = cascadio.load(data, "step", DEFLECTION_MM, FACET_ANGLE, use_parallel=False)
        log.seek(0)
        # After an error OpenCASCADE goes on, and leaves out the faces that it could not read.
        if error := re.search(r"ERR [^:]*: ([^*\n]*)", log.read()):
            raise InputError(f"the STEP file is damaged: {error[1].strip()}")
    if not glb:
        raise InputError("the STEP file holds no surfaces")
    metres = scene_geometry(trimesh.load(io.BytesIO(glb), "glb", force="scene", process=False))
    unit = next((name for name, mark in _UNIT_MARKS.items() if re.search(mark, data, re.I)), "m")
    return Geometry(metres.points / UNITS[unit], metres.triangles, units=unit)


@contextmanager
def _captured_stdout() -> Iterator[IO[str]]:
    """OpenCASCADE reports only by printing, and standard output is for results."""
    sys.stdout.flush()
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        saved = os.dup(1)
        try:
            os.dup2(log.fileno(), 1)
            yield log
        finally:
            os.dup2(saved, 1)
            os.close(saved)
