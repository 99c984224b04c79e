"""Scenery: a bin, a vise and a gripper, as simple meshes in metres."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.geometry.poses import make_pose, rotation_about
from ipoly_ros.simulation.solids import block, joined, lathe, skin

_HALF_TURN = rotation_about((0, 0, 1), np.pi)


def open_bin(inside: ArrayLike, wall: float) -> Mesh:
    """Return a bin that stands on z = 0 about the origin. Its floor is `wall` above that."""
    length, width, depth = np.asarray(inside, float)
    corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
    levels = [(wall, 0.0), (wall, depth + wall), (0.0, depth + wall), (0.0, wall)]
    rings = [np.c_[corners * (length / 2 + out, width / 2 + out), [z] * 4] for out, z in levels]
    return skin(np.array(rings))


def vise(opening: float = 0.04) -> Mesh:
    """Return a vise on z = 0. Its jaws close along x about the origin, from z = 0.04 to 0.06."""
    half = opening / 2
    screw = lathe([(0.008, half + 0.025), (0.008, half + 0.09)])
    return joined(
        block((-half - 0.04, -0.05, 0.0), (half + 0.07, 0.05, 0.04)),
        block((-half - 0.035, -0.045, 0.04), (-half, 0.045, 0.06)),
        block((half, -0.045, 0.04), (half + 0.025, 0.045, 0.06)),
        screw.transformed(
            make_pose(translation=(0, 0, 0.05)) @ rotation_about((0, 1, 0), np.pi / 2)
        ),
    )


def gripper(opening: float = 0.04) -> Mesh:
    """Return a parallel gripper that points along z, with fingers that close along x.

    The fingers reach from z = -0.045 to their tips at z = 0.
    """
    half = opening / 2
    finger = block((half, -0.01, -0.045), (half + 0.008, 0.01, 0.0))
    reach = max(half + 0.015, 0.04)
    palm = block((-reach, -0.02, -0.085), (reach, 0.02, -0.045))
    wrist = lathe([(0.03, -0.14), (0.03, -0.085)])
    return joined(finger, finger.transformed(_HALF_TURN), palm, wrist)
