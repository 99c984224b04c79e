"""OFF. trimesh would fill in concave faces, and takes a file that is cut short for a whole one."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np

from ipoly_ros.errors import InputError
from ipoly_ros.io.formats.polygons import triangulate
from ipoly_ros.io.reading import Geometry, check_complete, check_counts, open_text


def read_off(file: Path) -> Geometry:
    """Return a mesh or a cloud. Colours and normals are passed over."""
    with open_text(file) as stream:
        text, found = re.subn(r"\A\s*(ST)?C?N?OFF", "", re.sub("#.*", "", stream.read()))
    if not found:
        raise InputError("an OFF file begins with `OFF`")
    counts, *rows = filter(None, map(str.split, text.splitlines()))
    vertex_count, face_count = map(int, counts[:2])
    check_counts(vertex_count, face_count)
    check_complete(len(rows), vertex_count + face_count, "vertices and faces")
    vertices = np.array([row[:3] for row in rows[:vertex_count]], float).reshape(vertex_count, 3)
    sizes = np.array([row[0] for row in rows[vertex_count:]], int)
    corners = [corner for row in rows[vertex_count:] for corner in row[1 : 1 + int(row[0])]]
    check_complete(len(corners), int(sizes.sum()), "corners")
    return Geometry(vertices, triangulate(vertices, sizes, np.array(corners, int)))
