"""Which part of a scene to pick first."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ipoly_ros.geometry.poses import transform_points
from ipoly_ros.recognition.models.library import Library
from ipoly_ros.recognition.result import Result

HIDDEN_DEPTH = 10.0
"""A part that is a tenth hidden ranks as one that lies its own size lower."""


def ranked(results: Sequence[Result], library: Library, up: np.ndarray) -> list[Result]:
    """Return the results in the same order, each with its `rank`: sure, uncovered and on top first.

    `up` is the unit vector along which parts are lifted, in the frame of the poses: the support's
    normal if one is known, and otherwise towards the sensor.
    """

    def merit(result: Result) -> tuple[bool, float]:
        if result.label is None or result.label not in library:
            return False, -np.inf
        model = library[result.label]
        height = float(transform_points(result.candidates[0].pose, model.centre) @ up)
        hidden = 1.0 - (result.visible or 0.0)
        return result.state == "recognized", height - HIDDEN_DEPTH * hidden * model.size

    order = sorted(range(len(results)), key=lambda row: merit(results[row]), reverse=True)
    return [replace(result, rank=order.index(row) + 1) for row, result in enumerate(results)]
