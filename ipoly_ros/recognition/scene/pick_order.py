"""Which part of a scene to pick first."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ipoly_ros.geometry.poses import transform_points
from ipoly_ros.recognition.models.library import Library
from ipoly_ros.recognition.result import Result


def ranked(results: Sequence[Result], library: Library, up: np.ndarray) -> list[Result]:
    """Return the results in the same order, each with its `rank`: sure, uncovered and on top first.

    `up` is the unit vector along which parts are lifted, in the frame of the poses: the support's
    normal if one is known, and otherwise towards the sensor.
    """

    def merit(result: Result) -> tuple[bool, float, float]:
        if result.label is None or result.label not in library:
            return False, -np.inf, 0.0
        centre = transform_points(result.candidates[0].pose, library[result.label].centre)
        return result.state == "recognized", round(result.visible or 0.0, 1), float(centre @ up)

    order = sorted(range(len(results)), key=lambda row: merit(results[row]), reverse=True)
    return [replace(result, rank=order.index(row) + 1) for row, result in enumerate(results)]
