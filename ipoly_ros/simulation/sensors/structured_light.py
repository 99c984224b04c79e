"""A structured-light scanner: it measures only what both its camera and its projector see."""

from __future__ import annotations

import numpy as np

from ipoly_ros.simulation.sensors.optics import GRAZING, Exposure, illumination


def scan(exposure: Exposure, baseline: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the depth, NaN in the projector's shadows, and the light that each pixel gets."""
    (light,) = illumination(baseline, exposure)
    decoded = (light > GRAZING) & (exposure.incidence(0.0) > GRAZING)
    return np.where(decoded, exposure.depth, np.nan), light
