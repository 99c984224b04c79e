"""Machined parts whose details are their orientation, and a scanner's frames of them."""

import manifold3d
import numpy as np

from ipoly_ros import Frame, Mesh, extract_views, recognize
from ipoly_ros.geometry.poses import look_at, make_pose, rotation_about
from ipoly_ros.recognition.metrics import gap
from ipoly_ros.simulation.rangefinder import Rangefinder, RangefinderSettings

Solid = manifold3d.Manifold


def in_metres(solid, scale=0.001):
    mesh = solid.to_mesh64()
    return Mesh(scale * np.array(mesh.vert_properties)[:, :3], np.array(mesh.tri_verts))


def rod(radius, length, at=(0, 0, 0)):
    return Solid.cylinder(length, radius, -1, 64).translate(at)


def flange(holes=4, dowel=True):
    solid = rod(40, 8) + rod(16, 16) - rod(8, 20, (0, 0, -1))
    for angle in np.arange(holes) * 2 * np.pi / max(holes, 1):
        solid -= rod(3.5, 20, (29 * np.cos(angle), 29 * np.sin(angle), -1))
    return solid - rod(2.5, 20, (25, 15, -1)) if dowel else solid


def keyed_shaft():
    return rod(10, 60) + rod(7, 80) - Solid.cube((6, 5, 24)).translate((6.5, -2.5, 8))


def sheet():
    return Solid.cube((70, 45, 2)) - rod(4, 4, (15, 12, -1)) - rod(6, 4, (50, 28, -1))


def lying(turn, at=(0, 0, 0)):
    return make_pose(None, at) @ rotation_about((0, 0, 1), turn)


def scan(surfaces, scale=1.0, eye=(0.08, -0.1, 0.45), scenery=(), seed=0):
    """Return a frame of a table, with no mask."""
    narrow = {"width": 640, "height": 480, "field_of_view": 0.65, "table": True}
    settings = RangefinderSettings.of_kind("structured_light", 0.5 * scale).updated(narrow)
    pose = look_at(scale * np.array(eye), np.zeros(3))
    return Frame(Rangefinder(surfaces, settings, seed, scenery).capture(pose).data, pose)


def results_in(frame, library):
    return [recognize(library, view) for view in extract_views(frame, library=library)]


def gap_of(result, mesh, truth):
    return gap(mesh, result.pose, truth, 0.002)
