"""The derivatives that ICP steps by are those of its residuals under its own motion."""

import numba
import numpy as np
import pytest

from ipoly_ros.geometry.poses import from_motions, invert, transform_points
from ipoly_ros.recognition.registration import residuals
from ipoly_ros.recognition.registration.residuals import apply_motion, load, surface_residuals
from ipoly_ros.simulation.stage import demo_library

COUNT, STEPS = 300, np.repeat([4e-4, 2e-5], 3)


@numba.njit
def linearised(surface, points, pose, motion):
    """Return a row for each point, after a motion: six derivatives, then the residual."""
    pose, table = pose.copy(), np.zeros(residuals.TABLE, np.float32)
    apply_motion(pose, (motion[0], motion[1], motion[2]), (motion[3], motion[4], motion[5]))
    load(table, points, surface.surfels[:0])
    nearest = np.empty(len(points), np.uint16)
    surface_residuals(surface, table, nearest, pose, 0.0, True)
    return table[: residuals.RESIDUAL + 1, : len(points)], nearest


@pytest.mark.parametrize(("name", "height"), [("mouse_1", 0.002), ("bracket", 0.01)])
def test_jacobians_agree_with_central_differences(name, height):
    model, rng = demo_library()[name], np.random.default_rng(0)
    pose = from_motions(rng.normal(size=(1, 6)) * np.repeat([1, 0.02], 3))[0]
    places = model.points[:COUNT] - model.centre + height * model.normals[:COUNT]
    points = np.c_[transform_points(invert(pose), places), np.ones(COUNT)].astype(np.float32)
    rows, surfels = linearised(model.surface, points, pose, np.zeros(6))
    for axis, motion in enumerate(np.diag(STEPS)):
        (ahead, first), (behind, second) = (
            linearised(model.surface, points, pose, sign * motion) for sign in (1, -1)
        )
        smooth = (first == surfels) & (second == surfels) & (rows[-1] > 5e-4)
        slopes = (ahead[-1] - behind[-1]) / (2 * STEPS[axis])
        assert smooth.mean() > 0.7
        assert slopes[smooth] == pytest.approx(rows[axis, smooth], abs=0.01 * slopes[smooth].std())
