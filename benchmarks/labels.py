"""Whether a verified fit is right, quickly enough for the thousands that calibration has."""

from __future__ import annotations

import numpy as np
from scipy.ndimage import binary_erosion

from ipoly_ros import Mesh
from ipoly_ros.geometry.poses import invert, make_pose, transform_points
from ipoly_ros.geometry.proximity import are_within
from ipoly_ros.geometry.raster import render
from ipoly_ros.perception.pinhole_image import cropped
from ipoly_ros.recognition.models.global_registration import gaps
from ipoly_ros.recognition.verification.fit import Fit


def is_at(fit: Fit, T_sensor_model: np.ndarray, limit: float | None) -> bool:
    """Return whether a fit is within a gap of a pose; with no limit, by the rule for real truth."""
    model = fit.model
    true = make_pose(None, -model.centre) @ invert(T_sensor_model)
    motion = fit.T_model_sensor @ invert(true)
    if limit is None or not model.exact:
        reach = max(0.1 * model.size, 0.01 * (limit is None))
        return bool(np.quantile(gaps(model.surface, model.surface, motion, 512), 0.95) < reach)
    if model.displacement(true[None], fit.T_model_sensor)[0] < limit:
        return True
    points = np.vstack([model.near_symmetry.marks, model.surface.surfels[:2000, :3]])
    return all(
        are_within(model.solid.mesh, transform_points(each, some), limit).all()
        for some in (points[::16], points)
        for each in (motion, invert(motion))
    )


def difference_shows(fit: Fit, mesh: Mesh, T_sensor_model: np.ndarray, least: float) -> bool:
    """Return whether the true object differs from a fit over a patch that has a depth."""
    image, window = fit.seen.image, fit.image.window
    true = render(
        mesh, invert(image.T_sensor_image) @ T_sensor_model, cropped(image.camera, *window)
    )
    true, fitted = np.minimum(true[0], 1e3), np.minimum(fit.image.rendered, 1e3)
    unhidden = image.depth[window] > np.minimum(true, fitted) - 2 * fit.tolerance
    return bool(binary_erosion((np.abs(true - fitted) > least) & unhidden, np.ones((3, 3))).any())
