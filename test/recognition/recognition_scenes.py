"""Parts, and views of them with known poses."""

import numpy as np
import trimesh

from ipoly_ros import Camera, DepthImage, Mesh, View
from ipoly_ros.geometry.poses import invert, look_at, make_pose, random_rotation
from ipoly_ros.geometry.raster import render
from ipoly_ros.recognition.metrics import add_s
from ipoly_ros.simulation.objects import demo_objects


def solid(*meshes):
    joined = trimesh.util.concatenate(meshes)
    return Mesh(joined.vertices, joined.faces)


def block(sides, at=(0, 0, 0)):
    return trimesh.creation.box(sides).apply_translation(at)


STEP = (block((0.1, 0.06, 0.03)), block((0.03, 0.04, 0.03), (0.03, 0.005, 0.025)))
PARTS = {**demo_objects(), "step": solid(*STEP)}


def random_eye(mesh, rng, distance=0.5):
    """Return a sensor's pose in the mesh's frame."""
    turn = random_rotation(rng)
    return make_pose(turn, mesh.centre - distance * turn[:, 2])


def eye_at(mesh, offset):
    return look_at(mesh.centre + offset, mesh.centre)


def shoot(mesh, eye, rng, noise=0.001, hidden=0.0, posed=False):
    """Return a view from `eye`, and the mesh's true pose in the view's fixed frame."""
    depth = render(mesh, invert(eye), Camera())[0]
    mask = np.isfinite(depth)
    depth[~mask] = np.nan
    if hidden:
        columns = np.indices(depth.shape)[1]
        board = columns > np.quantile(columns[mask], 1 - hidden)
        depth[board], mask = 0.3, mask & ~board
    depth += noise * rng.standard_normal(depth.shape)
    view = View.from_depth(DepthImage(depth, Camera()), mask, eye if posed else None)
    return view, np.eye(4) if posed else invert(eye)


def is_right(library, result, name, truth):
    model = library[name]
    return result.label == name and add_s(model.points, result.pose, truth) < 0.05 * model.size
