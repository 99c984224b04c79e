"""The stop rule, and the reasons for which a run ends."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from ipoly_ros.planning.settings import StopSettings
from ipoly_ros.recognition.result import Result
from ipoly_ros.tracking.track import Reason

REASONS: tuple[Reason, ...] = (
    "sure",
    "unknown",
    "nothing left to see",
    "out of budget",
    "enough parts",
)
"""Of several objects' reasons, the run has the last in this order."""

SHAPELESS_DIRECTIONS = 4
"""The scale of f and the three shifts change no shape, so they are no part of the volume."""


def uncertainty_volume(variances: np.ndarray) -> float:
    """Return det(Psi) ** (-1 / d), in m², from the principal variances, largest first."""
    return float(np.exp(np.log(np.maximum(variances[:-SHAPELESS_DIRECTIONS], 1e-300)).mean()))


def shape_is_known(variances: np.ndarray, scale: float, settings: StopSettings) -> bool:
    """Return whether the rule asks no more of the shape of an object of this radius."""
    if settings.rule == "volume":
        return uncertainty_volume(variances) < settings.volume_limit(scale)
    return settings.rule == "confidence" or bool(variances[0] < settings.variance_limit(scale))


def verdict(result: Result, settings: StopSettings, confidence: float) -> Reason | None:
    """Return `sure` or `unknown` if the rule holds for an object whose shape is known."""
    shape_only = settings.rule in ("variance", "volume")
    if result.state == "unknown":
        return "unknown" if shape_only or result.unknown_probability >= confidence else None
    return "sure" if shape_only or result.state == "recognized" else None


def overall(reasons: Iterable[Reason | None]) -> Reason | None:
    """Return the run's reason from those of its objects, or None while one is open."""
    ranks = [len(REASONS) if reason is None else REASONS.index(reason) for reason in reasons]
    return (*REASONS, None)[max(ranks, default=len(REASONS))]
